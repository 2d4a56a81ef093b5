//! What operators do to a ledger: import, close, erase, change its format, and tell it where it stands.

use std::sync::Arc;

use fahao_core::protocol::ledger::{Claim, Placed, Reformatting};
use fahao_core::record::{Floor, HoldId, SequenceRecord};
use fahao_core::{Code, Result, refuse};
use serde_json::json;

use super::Admin;
use crate::catalog::Reach;
use crate::generators::counter::moving::numbering;
use crate::stores::Link;

/// How far one request takes the resumption of a ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumption {
    /// Its claims are only checked.
    DryRun,
    /// They are put in, and more will come.
    More,
    /// They are put in, and the ledger assigns again.
    Last,
}

impl Admin {
    /// Makes a `change` that every transaction of the ledger `name` has to heed once this returns.
    pub(super) async fn change_books(
        &self,
        name: &str,
        known: &SequenceRecord,
        change: impl Fn(&mut SequenceRecord) -> Result<()>,
    ) -> Result<()> {
        let record = self.catalog.change(name, known, Reach::AllLocations, change).await?;
        self.context.stores.main.confirm_record(name, &record).await?;
        let generator = self.generators.open_to_read(name).await?;
        Box::pin(generator.ledger()?.carrier.wait_for_transactions()).await.map(drop)
    }

    /// The change of format from `record` to `planned`, if there is one, checked against all entries; and their store.
    pub(super) async fn reformatting(
        &self,
        name: &str,
        record: &SequenceRecord,
        planned: &SequenceRecord,
    ) -> Result<Option<(Reformatting, &Link)>> {
        let is_changed = planned.definition.format != record.definition.format;
        let Some(location) = record.locations.first().filter(|_| is_changed) else { return Ok(None) };
        let mut reformatting = Reformatting::new(name, record, planned)?;
        let generator = self.generators.open_to_read(name).await?;
        generator.ledger()?.carrier.check_all(&mut reformatting).await?;
        Ok(Some((reformatting, self.context.stores.of(location).await?)))
    }

    /// Checks the entries again, since more came while they were checked, and goes back to the old format for one
    /// that the new one could repeat.
    pub(super) async fn confirm_format(&self, name: &str, before: &SequenceRecord) -> Result<()> {
        let (record, generator) = (self.catalog.live(name).await?, self.generators.open_to_read(name).await?);
        let checked = generator.ledger()?.carrier.check_all(&mut Reformatting::made(name, &record)?).await;
        if checked.as_ref().is_err_and(|error| error.code() == Code::Conflict) {
            self.redefine(name, &record, &json!({"format": before.definition.format}), |_| Ok(())).await?;
        }
        checked
    }

    /// Loads an earlier system's entries into the ledger `name`: all of `claims`, or none.
    pub async fn import_entries(&self, name: &str, claims: &[Claim], dry_run: bool) -> Result<Vec<Placed>> {
        let generator = self.generators.open(name).await?;
        let (ledger, record) = (&generator.ledger()?.carrier, generator.record());
        if !dry_run && !record.books.has_imports {
            ledger.import(claims, true).await?;
            let note = |record: &mut SequenceRecord| {
                record.books.has_imports = true;
                Ok(())
            };
            self.change_books(name, &record, note).await?;
        }
        ledger.import(claims, dry_run).await
    }

    /// Lets no series of the ledger `name` have a further entry in `period`. Returns what that is called.
    pub async fn close_period(&self, name: &str, period: &str) -> Result<String> {
        let generator = self.generators.open(name).await?;
        let ledger = &generator.ledger()?.carrier;
        let (now_ms, rules) = (ledger.wait_for_transactions().await?, ledger.rules());
        let period = rules.closable(period, now_ms)?;
        let close = |record: &mut SequenceRecord| {
            record.books.close(period..period + 1);
            Ok(())
        };
        self.change_books(name, &generator.record(), close).await?;
        Ok(rules.period_name(period).unwrap_or_default())
    }

    /// Removes the references and reasons of one series for good. Returns how many entries have none now.
    pub async fn erase(&self, name: &str, key: Option<&[u8]>) -> Result<u64> {
        let generator = self.generators.open_to_read(name).await?;
        let ledger = &generator.ledger()?.carrier;
        let series = ledger.rules().series(key)?;
        let (below, now_ms) = ledger.end_of(&series).await?;
        let erase = |record: &mut SequenceRecord| {
            record.books.erase(&series, below, now_ms);
            Ok(())
        };
        self.change_books(name, &generator.record(), erase).await?;
        self.audit.forget_reasons(name, &[(&series, i64::MAX)]).await?;
        ledger.sweep(&series).await
    }

    /// Takes `claims` for the stopped ledger `name` as far as `step` says, unless it has stopped anew since the stop
    /// that was `seen`. Returns the present stop too.
    pub async fn resume(
        &self,
        name: &str,
        claims: &[Claim],
        step: Resumption,
        seen: Option<HoldId>,
    ) -> Result<(HoldId, Vec<Placed>)> {
        let (record, generator) = (self.catalog.live(name).await?, self.generators.open(name).await?);
        let ledger = &generator.ledger()?.carrier;
        for location in record.active() {
            self.settle(name, &record, location).await?;
        }
        let record = self.catalog.known(name).map_or(record, Arc::new);
        let Some(location) = record.active().find(|location| location.hold.is_some()) else {
            if claims.is_empty() {
                return Ok(Default::default());
            }
            refuse!(
                Conflict,
                "{name:?} is not stopped, and may have gone on since; compare its entries with yours, or load an \
                 earlier system's with `fahao ledger import`"
            )
        };
        let stop = location.hold.map(|hold| hold.id).unwrap_or_default();
        if seen.is_some_and(|seen| seen != stop) {
            refuse!(
                Conflict,
                "{name:?} has stopped anew since this was checked, and may lack later entries; fetch the numbers \
                 that were given out afresh, and run this again"
            );
        }
        let link = self.context.stores.of(location).await?;
        link.create_ledgers().await?;
        link.raise_counter(location, &numbering(name, &record)?, 0).await?;
        let placed = ledger.restore(claims, step == Resumption::DryRun).await?;
        if step != Resumption::Last {
            return Ok((stop, placed));
        }
        // Its table alone may have gone back, which begins no new term.
        ledger.sweep_all(true).await?;
        let clear = |record: &mut SequenceRecord| {
            record.locations.iter_mut().for_each(|ours| ours.release(location.hold, Floor::Entries));
            Ok(())
        };
        let record = self.catalog.change(name, &record, Reach::OneLocation, clear).await?;
        record.stoppage(name, self.context.clock.now_ms()).map_or(Ok((stop, placed)), Err)
    }
}
