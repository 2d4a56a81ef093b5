//! What callers can do with a ledger.

use std::sync::Arc;

use async_trait::async_trait;
use fahao_core::ledger::{self, Act, Entry, EntryPage, Listing, SeriesPage, Summary};
use fahao_core::limits::check_limit;
use fahao_core::protocol::ledger::Ask;
use fahao_core::record::Phase;
use fahao_core::{Error, Result, error, refuse};
use fahao_runtime::Book;

use super::Ledger;
use crate::catalog::retired;
use crate::generators::batcher::Batcher;
use crate::generators::{Generator, Numbers};

impl Generator {
    pub(crate) fn ledger(&self) -> Result<&Arc<Batcher<Ledger>>> {
        self.check_live()?;
        match &self.numbers {
            Numbers::Ledger(ledger) => Ok(ledger),
            _ => refuse!(BadRequest, "{0:?} is no ledger; get its IDs from /v1/ids/{0}", self.name),
        }
    }

    /// What a caller is told who draws from a ledger.
    pub(crate) fn ledger_refusal(&self) -> Error {
        error!(
            BadRequest,
            "{0:?} is a ledger, and binds each number to a reference; use PUT /v1/ledgers/{0}/entries/REF, \
             `fahao ledger assign`, or a client's assign",
            self.name
        )
    }

    /// Does `act` for a reference. Returns its entry, and whether that is new.
    pub async fn enter(&self, key: Option<&[u8]>, reference: &[u8], act: Act) -> Result<(Entry, bool)> {
        let batcher = self.ledger()?;
        act.check()?;
        if act != Act::Find && batcher.carrier.record().phase == Phase::Retired {
            return Err(retired(&self.name));
        }
        let ask = Ask {
            series: batcher.carrier.rules().series(key)?,
            reference: ledger::reference(reference)?,
            act,
        };
        let answer = self.watched(batcher.take(ask)).await?;
        Ok((batcher.carrier.rules().entry(&answer.row), answer.is_new))
    }
}

#[async_trait]
impl Book for Generator {
    async fn act(&self, key: Option<&[u8]>, reference: &[u8], act: Act) -> Result<Entry> {
        self.enter(key, reference, act).await.map(|(entry, _)| entry)
    }

    async fn entries(&self, key: Option<&[u8]>, listing: Listing<'_>) -> Result<EntryPage> {
        let ledger = &self.ledger()?.carrier;
        check_limit(listing.limit as u64)?;
        let series = ledger.rules().series_to_read(key)?;
        ledger.afresh(|| ledger.page(series.as_ref(), listing)).await
    }

    async fn summary(&self, key: Option<&[u8]>, before: Option<&str>, limit: usize) -> Result<Summary> {
        let ledger = &self.ledger()?.carrier;
        let (series, limit) = (ledger.rules().series_to_read(key)?, check_limit(limit as u64)?);
        ledger.afresh(|| ledger.summary(series.as_ref(), before, limit)).await
    }

    async fn series(&self, after: Option<&str>, limit: usize) -> Result<SeriesPage> {
        let (ledger, limit) = (&self.ledger()?.carrier, check_limit(limit as u64)?);
        if ledger.rules().series_to_read(None)?.is_some() {
            refuse!(BadRequest, "{:?} has no keys, and so only one series", self.name);
        }
        ledger.afresh(|| ledger.series(after, limit)).await
    }
}
