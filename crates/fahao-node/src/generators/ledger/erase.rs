//! Taking erased references and reasons out of a ledger's rows, and out of the audit.
//!
//! The record's word alone keeps them from being shown. The rows are swept once in each term, since a
//! failover or a restore may have brought earlier ones back.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use fahao_core::counter::COUNTER_END;
use fahao_core::ledger::{Bytes, Lookup, Sheet};
use fahao_core::protocol::recovery::Ticket;
use fahao_core::record::SequenceRecord;
use fahao_core::{Result, refuse};
use fahao_runtime::Host;
use serde::{Deserialize, Serialize};

use super::{ASKS_A_TRIP, Ledger};
use crate::audit::Audit;

const SWEPT: &str = "erasures";
const PAUSE: Duration = Duration::from_secs(2);

/// The erasures whose rows were swept in one term, by their times.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Swept {
    term: u64,
    unix_ms: BTreeSet<i64>,
}

async fn watch(ledger: Weak<Ledger>, host: Host) {
    let mut done: Option<(Ticket, Arc<SequenceRecord>)> = None;
    loop {
        host.sleep(PAUSE).await;
        let Some(ledger) = ledger.upgrade().filter(|ledger| !ledger.context.is_stopped()) else { return };
        let Ok(present) = ledger.begin().await.map(|trip| Some((trip.ticket, trip.record))) else { continue };
        if present != done && ledger.sweep_all(false).await.is_ok() {
            done = present;
        }
    }
}

impl Ledger {
    /// Forgets what is erased, and from now on sees to it that the store does too.
    pub(super) fn heed_erasures(&self) {
        let (record, rules) = (self.record(), self.rules());
        let Some(location) = record.locations.first().filter(|_| record.books.erasures().next().is_some())
        else {
            return;
        };
        self.context.state.entries.lock().erase(&location.space(), |row| rules.is_to_be_erased(row));
        if !self.is_watching_erasures.swap(true, Relaxed) {
            self.context.host.spawn(watch(self.this.clone(), self.context.host.clone()));
        }
    }

    /// The value after the last of `series`, and the store's time.
    pub async fn end_of(&self, series: &Bytes) -> Result<(u64, i64)> {
        let read = || async { self.begin().await?.read(&[Lookup::head(series)]).await };
        let sheet = self.afresh(read).await?;
        let Some(last) = sheet.last(series, COUNTER_END) else {
            refuse!(UnknownKey, "{:?} has no entry in that series; see `fahao ledger summary`", self.name)
        };
        Ok((last.value + 1, sheet.now_ms))
    }

    /// Sweeps each erased series that has not been in this term, or with `again` all.
    pub async fn sweep_all(&self, again: bool) -> Result<()> {
        let trip = self.begin().await?;
        let (term, key, erasures) =
            (trip.ticket.term, &trip.location.key, Vec::from_iter(trip.record.books.erasures()));
        if erasures.is_empty() {
            return Ok(());
        }
        let swept = trip.link.read::<Swept>(SWEPT, key).await?.filter(|swept| swept.term == term && !again);
        let due = erasures.iter().map(|(series, erasure)| (&series[..], erasure.unix_ms));
        let due: Vec<_> = due
            .filter(|(_, unix_ms)| swept.as_ref().is_none_or(|swept| !swept.unix_ms.contains(unix_ms)))
            .collect();
        if due.is_empty() {
            return Ok(());
        }
        self.wait_for_transactions().await?;
        for (series, _) in &due {
            self.sweep(&(*series).into()).await?;
        }
        Audit::new(self.context.clone()).forget_reasons(&self.name, &due).await?;
        let swept = Swept { term, unix_ms: erasures.iter().map(|(_, erasure)| erasure.unix_ms).collect() };
        trip.link.update(SWEPT, key, |_| Ok(swept.clone())).await.map(drop)
    }

    /// Writes the rows of `series` as they are shown. Returns how many of them are erased.
    pub async fn sweep(&self, series: &Bytes) -> Result<u64> {
        let (mut from, mut erased) = (0, 0);
        loop {
            let step = || async move {
                let (trip, lookups) =
                    (self.begin().await?, [Lookup::Range(series.clone(), from..COUNTER_END, ASKS_A_TRIP)]);
                match trip.read(&lookups).await? {
                    sheet if sheet.changes().is_empty() => Ok(sheet),
                    _ => trip.change(&lookups, |sheet: &mut Sheet| Ok(sheet.clone())).await,
                }
            };
            let sheet = self.afresh(step).await?;
            let Some(last) = sheet.rows().last() else { return Ok(erased) };
            erased += sheet.rows().filter(|row| row.notes.erased).count() as u64;
            from = last.value + 1;
        }
    }
}
