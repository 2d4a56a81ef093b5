//! When each token was last used. A node writes that at a token's first call, and then once a minute.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::Result;
use fahao_core::token::TokenRecord;
use serde::{Deserialize, Serialize};

use super::Tokens;

const CALLS: &str = "calls";
const MINUTE_MS: i64 = 60_000;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Call {
    /// Tells the token from an earlier one of the same name.
    created_unix_ms: i64,
    pub unix_ms: i64,
}

impl Call {
    pub fn is_of(&self, token: &TokenRecord) -> bool {
        self.created_unix_ms == token.created_unix_ms
    }
}

/// By a token's name: its last call on this node, and the last that the store has of that.
pub(super) type Calls = BTreeMap<String, (Call, Call)>;

impl Tokens {
    /// Takes in the calls since the last time, and returns all that it knows.
    fn collect_calls(&self) -> Calls {
        let (known, mut calls) = (self.known.read(), self.calls.lock());
        let unix_ms = self.context.host.wall_ms();
        for entry in known.values().filter(|entry| entry.holder.has_called.swap(false, Relaxed)) {
            if let Some(created_unix_ms) = entry.created_unix_ms {
                calls.entry(entry.holder.rights.name.clone()).or_default().0 =
                    Call { created_unix_ms, unix_ms };
            }
        }
        calls.clone()
    }

    pub(super) async fn write_calls(&self) -> Result<()> {
        let (main, now_ms) = (&self.context.stores.main, self.context.host.wall_ms());
        for (name, (call, written)) in self.collect_calls() {
            let is_first = call.created_unix_ms != written.created_unix_ms;
            if call > written && (is_first || now_ms - written.unix_ms >= MINUTE_MS) {
                main.ticket().await?;
                main.update(CALLS, &name, |found: Option<Call>| Ok(found.unwrap_or_default().max(call)))
                    .await?;
                self.calls.lock().entry(name).or_default().1 = call;
            }
        }
        Ok(())
    }

    /// The last call with each token that this node or the store knows of.
    pub(super) async fn last_calls(&self) -> Result<BTreeMap<String, Call>> {
        let main = &self.context.stores.main;
        let mut calls: BTreeMap<_, _> =
            self.collect_calls().into_iter().map(|(name, (call, _))| (name, call)).collect();
        for record in main.all(CALLS, "").await? {
            let stored = main.parse(CALLS, &record).unwrap_or_default();
            let call = calls.entry(record.key).or_default();
            *call = (*call).max(stored);
        }
        Ok(calls)
    }
}
