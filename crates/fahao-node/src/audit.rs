//! Who changed what. The main store keeps the latest events in a ring of records.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::definition::change::Change;
use fahao_core::limits::MAX_PAGE;
use fahao_core::notation::{instant, parse_instant};
use fahao_core::{Code, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::stores::{META, PATIENCE};

const AUDIT: &str = "audit";
/// How many events a store keeps,
const KEPT: u64 = 10_000;
/// and a node while its store takes none.
const MOST_UNWRITTEN: usize = 1000;
const RETRY: Duration = Duration::from_secs(1);

/// One change, or one attempt that may have been carried out in part.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Event {
    /// Counts the store's events.
    pub number: u64,
    /// When, by the node's clock.
    pub time: String,
    /// The name of the token, or `configuration` for a node's own file.
    pub by: String,
    /// Where the request came from.
    pub address: Option<String>,
    /// The node that carried it out.
    pub node: String,
    /// The `operationId` of its route, such as `patch` or `void`.
    pub action: String,
    /// The sequence that it concerns.
    pub sequence: Option<String>,
    /// The key or series within that.
    pub key: Option<String>,
    /// The entry's ID, the token or the store that it concerns.
    pub subject: Option<String>,
    /// What was different afterwards.
    pub changes: Vec<Change>,
    /// The error, if it failed.
    pub failed: Option<Code>,
}

/// Some events, newest first.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EventPage {
    /// The events.
    pub events: Vec<Event>,
    /// Pass this as `after` for earlier ones. Absent on the last page.
    pub next: Option<String>,
}

/// A node's way to the events of its main store.
pub struct Audit {
    context: Arc<Context>,
    unwritten: Mutex<VecDeque<Event>>,
    writing: Arc<tokio::sync::Mutex<()>>,
}

/// Later events have earlier keys, so that a listing begins with the newest.
fn key(number: u64) -> String {
    format!("{:04}", KEPT - 1 - number % KEPT)
}

impl Audit {
    pub(crate) fn new(context: Arc<Context>) -> Arc<Self> {
        Arc::new(Self { context, unwritten: Mutex::default(), writing: Arc::default() })
    }

    /// Adds `event` as of now. If the store does not take it at once, it is written when that is open again.
    pub async fn record(self: &Arc<Self>, event: Event) {
        let Context { host, name, .. } = &*self.context;
        let event = Event { time: format!("{:.3}", instant(host.wall_ms())), node: name.clone(), ..event };
        let is_first = {
            let mut unwritten = self.unwritten.lock();
            if unwritten.len() >= MOST_UNWRITTEN {
                return tracing::error!(
                    "{MOST_UNWRITTEN} events wait for the store, so the audit lacks this one"
                );
            }
            unwritten.push_back(event);
            unwritten.len() == 1
        };
        if is_first {
            let (audit, turn) = (self.clone(), self.writing.clone().lock_owned().await);
            host.spawn(async move {
                while audit.write_all().await.is_err() && audit.context.pause(RETRY).await {}
                drop(turn);
            });
        }
        if self.context.stores.main.trouble().is_none() {
            host.within(PATIENCE, self.writing.lock()).await;
        }
    }

    async fn write_all(&self) -> Result<()> {
        let main = &self.context.stores.main;
        let mut next = self.unwritten.lock().front().cloned();
        while let Some(mut event) = next {
            // A store that is being copied or restored must not change.
            main.ticket().await?;
            // It keeps its number through a retry, so that it is not there twice.
            if event.number == 0 {
                event.number =
                    main.update(META, AUDIT, |last: Option<u64>| Ok(last.unwrap_or(0) + 1)).await?;
                self.unwritten.lock()[0].number = event.number;
            }
            let value = serde_json::to_value(&event).unwrap_or_default();
            main.update(AUDIT, &key(event.number), |_| Ok(value.clone())).await?;
            let mut unwritten = self.unwritten.lock();
            unwritten.pop_front();
            next = unwritten.front().cloned();
        }
        Ok(())
    }

    /// The latest `limit` events that are `wanted`, of those before the number `before`.
    pub async fn page(
        &self,
        before: u64,
        limit: usize,
        wanted: impl Fn(&Event) -> bool,
    ) -> Result<EventPage> {
        let main = &self.context.stores.main;
        let last: u64 = main.read(META, AUDIT).await?.unwrap_or(0);
        let (oldest, mut page) = (last.saturating_sub(KEPT) + 1, EventPage::default());
        let mut before = before.min(last + 1);
        while before > oldest {
            // Down to the end of the keys, where the ring wraps.
            let count = ((before - 1) % KEPT + 1).min(before - oldest).min(limit.max(MAX_PAGE / 4) as u64);
            let after = if before.is_multiple_of(KEPT) { String::new() } else { key(before) };
            let records = main.call(main.store.list(AUDIT, "", &after, count as usize)).await?;
            let events = records.iter().filter_map(|record| main.parse::<Event>(AUDIT, record).ok());
            for event in
                events.filter(|event| (before - count..before).contains(&event.number) && wanted(event))
            {
                if page.events.len() == limit {
                    page.next = Some((event.number + 1).to_string());
                    return Ok(page);
                }
                page.events.push(event);
            }
            before -= count;
        }
        Ok(page)
    }

    /// Takes the reasons out of the voids in some `series` of the ledger `name`, each up to a time.
    pub(crate) async fn forget_reasons(&self, name: &str, series: &[(&[u8], i64)]) -> Result<()> {
        let is_meant = |event: &Event| {
            let (key, time_ms) =
                (event.key.as_deref().unwrap_or_default(), parse_instant(&event.time).unwrap_or(0));
            event.sequence.as_deref() == Some(name)
                && event.changes.iter().any(|change| change.key == "reason")
                && series
                    .iter()
                    .any(|(series, until_ms)| String::from_utf8_lossy(series) == key && time_ms <= *until_ms)
        };
        self.blank(is_meant).await
    }

    /// Takes what changed out of the stored events that are `meant`, for good.
    async fn blank(&self, meant: impl Fn(&Event) -> bool) -> Result<()> {
        let main = &self.context.stores.main;
        drop(main.hurried(async { Ok(self.writing.lock().await) }).await?);
        for event in self.page(u64::MAX, KEPT as usize, meant).await?.events {
            let blanked = |found: Option<Event>| match found {
                Some(other) if other.number != event.number => Ok(other),
                _ => Ok(Event { changes: Vec::new(), ..event.clone() }),
            };
            main.update(AUDIT, &key(event.number), blanked).await?;
        }
        Ok(())
    }
}
