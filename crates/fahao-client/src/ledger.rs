//! One ledger on the servers. Asking again is safe, so a call that meets an outage is repeated.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fahao_core::Result;
use fahao_core::ledger::{self, Act, Entry, EntryPage, Listing, SeriesPage, Summary, Wishes};
use fahao_core::notation::millis;
use fahao_runtime::{Book, is_transient};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::identity::StoreIdentity;
use super::transport::{Transport, path_segment};

/// A call is repeated for this many times the time-out, and at most for [`LONGEST_RETRY`].
const TIMEOUTS_TO_RETRY: u32 = 5;
const LONGEST_RETRY: Duration = Duration::from_secs(15);
const PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));

/// A ledger on the servers.
pub struct RemoteLedger {
    transport: Arc<Transport>,
    path: String,
    store: Arc<StoreIdentity>,
}

/// A query of the parameters that are given.
fn query(parameters: &[(&str, Option<&[u8]>)]) -> String {
    let given = parameters
        .iter()
        .filter_map(|(name, value)| Some(format!("{name}={}", path_segment(value.as_ref()?))));
    given.collect::<Vec<_>>().join("&")
}

impl RemoteLedger {
    /// The ledger `name`. No server is contacted.
    pub fn new(transport: Arc<Transport>, name: &str) -> Self {
        Self::sharing(transport, name, Arc::default())
    }

    pub(crate) fn sharing(transport: Arc<Transport>, name: &str, store: Arc<StoreIdentity>) -> Self {
        Self { transport, path: format!("/v1/ledgers/{}", path_segment(name)), store }
    }

    /// Posts `body` to the ledger's route `action`, which must be safe to repeat.
    pub async fn post<T: DeserializeOwned>(&self, action: &str, body: Value) -> Result<T> {
        self.send(("POST", format!("/{action}"), Some(body)), |_, _| Ok(())).await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        (method, path, body): (&str, String, Option<Value>),
        check: impl Fn(&T, Option<&str>) -> std::result::Result<(), String>,
    ) -> Result<T> {
        let (host, path) = (&self.transport.host, format!("{}{path}", self.path));
        let end_ms = host.mono_ms()
            + millis(self.transport.timeout.saturating_mul(TIMEOUTS_TO_RETRY).min(LONGEST_RETRY));
        let accept = |reply: T, store: Option<&str>| check(&reply, store).map(|()| reply);
        let mut failures = 0;
        loop {
            match self.transport.send_for_ids(method, &path, body.clone(), accept).await.map_err(Into::into) {
                Err(error) if is_transient(&error) && host.mono_ms() < end_ms => failures += 1,
                outcome => return outcome,
            }
            host.sleep(host.backoff(failures, PAUSES.0, PAUSES.1)).await;
        }
    }
}

#[async_trait]
impl Book for RemoteLedger {
    async fn act(&self, key: Option<&[u8]>, reference: &[u8], act: Act) -> Result<Entry> {
        // A proxy would take a segment of dots for a step in the path.
        let segment = path_segment(&ledger::reference(reference)?).replace('.', "%2E");
        let (method, action, Wishes { start, date, label }, body) = match act {
            Act::Assign(wishes) => ("PUT", "", wishes, None),
            Act::Find => ("GET", "", Wishes::default(), None),
            Act::Void(reason) => ("POST", "/void", Wishes::default(), Some(json!({"reason": reason}))),
        };
        let wishes = [start.map(|start| start.to_string()), date.map(|date| date.to_string()), label];
        let [start, date, label] = wishes.each_ref().map(|text| text.as_deref().map(str::as_bytes));
        let query = query(&[("key", key), ("start", start), ("date", date), ("label", label)]);
        let path = format!("/entries/{segment}{action}?{query}{}", self.transport.wait_parameter());
        let is_its_own = |entry: &Entry, store: Option<&str>| match &entry.reference {
            Some(given) if given.as_bytes() == reference || entry.escaped == Some(true) => {
                self.store.accept(store)
            }
            other => Err(format!("an entry for another reference, {other:?}")),
        };
        self.send((method, path, body), is_its_own).await
    }

    async fn entries(&self, key: Option<&[u8]>, listing: Listing<'_>) -> Result<EntryPage> {
        let [period, id, after] =
            [listing.period, listing.id, listing.after].map(|text| text.map(str::as_bytes));
        let query = query(&[("key", key), ("period", period), ("id", id), ("after", after)]);
        self.send(("GET", format!("/entries?limit={}&{query}", listing.limit), None), |_, _| Ok(())).await
    }

    async fn summary(&self, key: Option<&[u8]>, before: Option<&str>, limit: usize) -> Result<Summary> {
        let query = query(&[("key", key), ("before", before.map(str::as_bytes))]);
        self.send(("GET", format!("?limit={limit}&{query}"), None), |_, _| Ok(())).await
    }

    async fn series(&self, after: Option<&str>, limit: usize) -> Result<SeriesPage> {
        let query = query(&[("after", after.map(str::as_bytes))]);
        self.send(("GET", format!("/series?limit={limit}&{query}"), None), |_, _| Ok(())).await
    }
}
