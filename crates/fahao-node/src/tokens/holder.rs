//! A token as one node knows it, and how much it has been used there.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use fahao_core::quota::Quota;
use fahao_core::token::Rights;
use fahao_runtime::Host;
use parking_lot::Mutex;

use crate::generators::Limiter;

/// How many tokens are counted under their own names.
const MOST_NAMED: usize = 100;
/// Under which the rest are counted. No token's name has an outer space.
const OTHERS: &str = " others";

/// Whoever has one secret.
pub struct Holder {
    /// What they may do.
    pub rights: Rights,
    /// Their quota.
    pub limiter: Limiter,
    host: Host,
    pub(super) is_revoked: AtomicBool,
    /// Whether they have called since that was last noted.
    pub(super) has_called: AtomicBool,
    usages: Usages,
    usage: OnceLock<Arc<Usage>>,
}

/// What a token has had of this node.
#[derive(Default)]
pub struct Usage {
    /// The IDs that it was given.
    pub ids: AtomicU64,
    /// Its requests that a quota refused.
    pub refusals: AtomicU64,
}

/// By the name of the token.
pub(super) type Usages = Arc<Mutex<BTreeMap<String, Arc<Usage>>>>;

impl Holder {
    pub(super) fn new(host: Host, rights: Rights, usages: Usages) -> Self {
        let quota = rights.quota.as_deref().and_then(|quota| Quota::parse(quota).ok()?);
        let (is_revoked, has_called, usage) = Default::default();
        Self {
            limiter: Limiter::new(host.clone(), quota),
            rights,
            host,
            is_revoked,
            has_called,
            usages,
            usage,
        }
    }

    /// Notes a call, and returns whether the token still works.
    #[inline]
    pub fn call(&self) -> bool {
        let has_expired = self.rights.expires_unix_ms.is_some_and(|at_ms| self.host.wall_ms() >= at_ms);
        if has_expired || self.is_revoked.load(Relaxed) {
            return false;
        }
        // Read first, so that the threads of a busy token do not write to one place.
        if !self.has_called.load(Relaxed) {
            self.has_called.store(true, Relaxed);
        }
        true
    }

    /// Where its use is counted.
    #[inline]
    pub fn usage(&self) -> &Usage {
        self.usage.get_or_init(|| {
            let (mut usages, name) = (self.usages.lock(), &self.rights.name);
            let has_place = usages.len() < MOST_NAMED || usages.contains_key(name);
            usages.entry(if has_place { name } else { OTHERS }.into()).or_default().clone()
        })
    }
}
