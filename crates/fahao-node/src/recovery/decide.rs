//! Giving the verdict on a closed term, and taking a skip to every sequence afterwards.

use std::collections::BTreeSet;
use std::sync::Arc;

use fahao_core::Result;
use fahao_core::protocol::recovery::{Presence, Roll, Seat, Term, Verdict};
use futures_util::future::try_join_all;

use super::Keeper;
use super::history::{self, RecoveryView, SequenceSkip};
use super::roster::{Desk, read_roster};
use super::round::Read;
use crate::generators::snowflake::extend_slots;
use crate::stores::{META, TERM, is_outage};

impl Keeper {
    /// Returns whether the term has changed.
    pub(super) async fn judge(self: &Arc<Self>, desk: &mut Desk, read: &mut Read) -> Result<bool> {
        let (link, closed) = (&self.link, read.term.clone());
        let testimony = self.testimony_of(&closed).await?;
        let roster = read_roster(link).await?;
        let seats: Vec<Seat> = roster.iter().map(|found| found.seat.clone()).collect();
        let Some(roll) = Roll::call(&closed, &seats, testimony.as_ref().map(|(found, _)| found)) else {
            return Ok(false);
        };
        if let Some(term) = roll.to_call_again() {
            let again =
                self.closed(&term, (roll.closing.cause, term.server.clone()), testimony.clone()).await?;
            return self.write_term(read, again).await.map(|_| true);
        }
        let Some(verdict) = roll.verdict(&mut desk.patience, link.now(), self.context.host.mono_ms()) else {
            return Ok(false);
        };
        if !matches!(verdict, Verdict::Hold(_)) && !self.make_present(read, testimony.clone()).await? {
            return Ok(true);
        }
        let concluded = roll.conclude(verdict, self.member, link.now());
        if let Some(skip) = concluded.last_skip.filter(|_| verdict == Verdict::Skip) {
            self.put_back_witnessed().await?;
            extend_slots(&self.catalog, link, skip).await?;
        }
        // Confirmed before the term opens, so that a server which lacks the answers refuses that.
        if !self.write_term(read, closed.clone().amended(|closing| closing.judged = Some(link.now()))).await?
        {
            return Ok(true);
        }
        let view = RecoveryView::new(link, &roll, &concluded, verdict);
        history::write(link, &view).await?;
        if !self.write_term(read, concluded.clone()).await? {
            return Ok(true);
        }
        view.log();
        let short: BTreeSet<String> = roll.answers().flat_map(|answer| answer.short.clone()).collect();
        if verdict == Verdict::Exact && !short.is_empty() {
            self.start_sweep(concluded, Some(short));
        } else if verdict == Verdict::Skip {
            self.start_sweep(concluded, None);
            let missing = roster.iter().filter(|found| roll.missing.contains(&&found.seat));
            try_join_all(missing.map(|found| self.dismiss(found.clone(), Presence::Struck))).await?;
        }
        Ok(true)
    }

    /// Has all sequences take the skip of `term`, or `only` these theirs, unless that is under way. Each would
    /// take it at its next use anyway; this is for the recovery's record, and for other programs on the same rows.
    pub(super) fn start_sweep(self: &Arc<Self>, term: Term, only: Option<BTreeSet<String>>) {
        let (keeper, Ok(turn)) = (self.clone(), self.sweeping.clone().try_lock_owned()) else { return };
        self.context.host.spawn(async move {
            if let Err(error) = keeper.sweep(&term, only).await {
                tracing::warn!("the skip has not reached every sequence yet: {}", error.message());
            }
            drop(turn);
        });
    }

    async fn sweep(&self, term: &Term, only: Option<BTreeSet<String>>) -> Result<()> {
        let (link, mut skips) = (&self.link, Vec::new());
        let records = self.catalog.all_in(link).await?;
        let is_meant = |name: &String| only.as_ref().is_none_or(|only| only.contains(name));
        for (name, record) in records.iter().filter(|(name, record)| record.has_counters() && is_meant(name))
        {
            for site in self.sites(name, record) {
                if link.term_of(link.ticket().await?)?.skips != term.skips || self.context.is_stopped() {
                    return Ok(());
                }
                match site.take_skip(term).await {
                    Ok(line) => skips.extend(SequenceSkip::of(name, line.repair)),
                    Err(error) if is_outage(&error) => return Err(error),
                    Err(error) => tracing::error!("{name:?} skips only at its next use: {}", error.message()),
                }
            }
        }
        let of_skip = term.last_skip.filter(|_| only.is_none()).map(|skip| skip.recovery);
        history::add(link, of_skip.unwrap_or(term.recoveries), skips).await?;
        let swept = |found: Option<Term>| {
            let mut found = found.ok_or_else(|| link.not_open())?;
            let skip = found.last_skip.as_mut().filter(|_| only.is_none() && found.skips == term.skips);
            skip.into_iter().for_each(|skip| skip.sweeper = None);
            Ok(found)
        };
        link.update(META, TERM, swept).await.map(drop)
    }
}
