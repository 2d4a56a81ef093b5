//! One line of a sequence in its store: its ceiling, its skips, and what is done when it has lost grants.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fahao_core::counter::{Bump, Value};
use fahao_core::protocol::numbering::Numbering;
use fahao_core::protocol::recovery::{Ceiling, Line, Repair, Skip, Subject, Term, Ticket};
use fahao_core::protocol::slot::Grant;
use fahao_core::record::{Family, Location, SequenceRecord};
use fahao_core::{Error, Result};
use parking_lot::Mutex;

use super::counter::moving::Mover;
use super::{counter, keyed, ledger, snowflake};
use crate::catalog::Catalog;
use crate::context::Context;
use crate::stores::Link;

pub(crate) const LINES: &str = "lines";

/// What a loss means to one family of sequences.
#[async_trait]
pub(crate) trait Memory: Sync {
    /// Makes sure that the store has the rows of `site`, with all of `recall`. Returns whether that is still remembered in full.
    async fn put_back(&self, site: &Site<'_>, recall: &Recall) -> Result<bool>;

    /// What `skip` comes to on `line`. It writes nothing.
    async fn plan_skip(&self, site: &Site<'_>, line: &Line, skip: &Skip) -> Result<Option<Repair>>;

    /// What its counter is raised to once `line` has skipped.
    fn after_skip(&self, line: &Line) -> Option<Value> {
        // For other programs that draw from the same row. Nodes go by the line.
        if let Some(Repair::Counter { to, .. }) = line.repair { Some(to) } else { None }
    }
}

impl Link {
    /// Makes `change` to the line `key`, whatever skip it owes in `term`.
    pub(crate) async fn amend_line(&self, key: &str, term: &Term, change: impl Fn(&mut Line)) -> Result<()> {
        let amended = |found: Option<Line>| {
            let mut line = found.unwrap_or_else(|| Line::new(term));
            change(&mut line);
            Ok(line)
        };
        self.update(LINES, key, amended).await.map(drop)
    }
}

/// What a node is to put back.
#[derive(Clone, Default)]
pub(crate) struct Recall {
    /// All that it has learnt since this moment.
    pub since: u64,
    /// How much the store may have lost; `None` if it may have been open since.
    pub lost_ms: Option<i64>,
    /// The ticks that a snowflake has in hand.
    pub grant: Option<Grant>,
}

#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub context: &'a Context,
    pub catalog: &'a Catalog,
    pub link: &'a Link,
    pub name: &'a str,
    pub record: &'a SequenceRecord,
    pub location: &'a Location,
}

impl<'a> Site<'a> {
    pub fn memory(&self) -> &'static dyn Memory {
        match self.record.family() {
            Family::Counter => &counter::HighWaters,
            Family::Keys => &keyed::LatestKeys,
            Family::Ledger => &ledger::LatestEntries,
            // A UUID has no location, and so no site.
            Family::Snowflake | Family::Uuid => &snowflake::Grants,
        }
    }

    pub fn numbering(&self) -> Result<Numbering> {
        counter::moving::numbering(self.name, self.record)
    }

    pub fn subject(&self, numbering: &'a Numbering) -> Subject<'a> {
        Subject { record: self.record, numbering, location: self.location }
    }

    pub fn high_water(&self) -> u64 {
        self.context.state.high_water(self.name, self.record.line(self.location))
    }

    /// The highest ceiling that this node or the witness knows.
    pub async fn known_ceiling(&self) -> Result<Ceiling> {
        let mut ceiling = self.link.witnessed_ceiling(&self.key()).await?.unwrap_or_default();
        ceiling.raise_to(self.context.state.ceiling(&self.link.identity(), &self.key()));
        Ok(ceiling)
    }

    /// Succeeds once the witness, if there is one, has the record and `ceiling`.
    async fn confirm(&self, ticket: Ticket, ceiling: Ceiling) -> Result<()> {
        if self.link.must_confirm(ticket, &self.key(), ceiling) {
            self.context.stores.main.confirm_record(self.name, self.record).await?;
        }
        self.link.confirm_ceiling(ticket, &self.key(), ceiling).await
    }

    /// A name has no control characters, so a tab ends it.
    pub fn key(&self) -> String {
        format!("{}\t{}", self.name, self.record.line(self.location))
    }

    /// The ceiling that its store has.
    pub async fn stored_ceiling(&self) -> Result<Ceiling> {
        Ok(self.link.read::<Line>(LINES, &self.key()).await?.unwrap_or_default().ceiling)
    }

    /// Its line, and the version of that if the store has one.
    pub async fn read(&self, term: &Term) -> Result<(Line, Option<fahao_store::Version>)> {
        let (line, version) = self.link.get(LINES, &self.key()).await?.unzip();
        let new = || if self.record.era == 0 { Line::first(term, self.link.now()) } else { Line::new(term) };
        Ok((line.unwrap_or_else(new), version))
    }

    /// Has it skip once `term` is open, whatever the verdict.
    pub async fn leave_skip(&self, term: &Term) -> Result<()> {
        self.link.amend_line(&self.key(), term, |line| line.is_short = true).await
    }

    /// Has it go on from `floor` at least, whether its store is open or not.
    pub async fn raise_floor(&self, floor: Value) -> Result<()> {
        let term = self.link.gate.lock().member.term().cloned().unwrap_or_default();
        self.link.amend_line(&self.key(), &term, |line| line.floor = line.floor.max(floor)).await
    }

    /// Its line, after any skip that it owes in the open `term`. Of several who try at once, one decides.
    pub async fn take_skip(&self, term: &Term) -> Result<Line> {
        let mut record = self.record.clone();
        for attempt in 1.. {
            let (mut line, version) = self.read(term).await?;
            // Whoever decided the last one may have died before it came to this.
            if let Some(repair) = line.repair {
                record = self.catalog.amend(self.link, (self.name, &record), self.location, &repair).await?;
            }
            if (line.owes_skip(term) || version.is_none())
                && let Some(ceiling) = self.link.witnessed_ceiling(&self.key()).await?
            {
                line.take_witnessed(ceiling, version.is_some());
            }
            if !line.owes_skip(term) {
                return Ok(line);
            }
            let location = record.active().find(|location| location.id() == self.location.id());
            let site = Site { record: &record, location: location.unwrap_or(self.location), ..*self };
            site.memory().put_back(&site, &Recall { since: u64::MAX, ..Recall::default() }).await?;
            let repair =
                site.memory().plan_skip(&site, &line, &line.owed_skip(term, self.link.now())).await?;
            line.take(repair, term);
            if !self.link.swap(LINES, &self.key(), version, &line).await? {
                self.link.stand_back(self.name, attempt).await?;
            } else if let Some(value) = site.memory().after_skip(&line) {
                self.link.mend(self.location, Bump::advance(value.0)).await?;
            }
        }
        Err(fahao_runtime::stopped())
    }

    /// Its line under `ticket`, with the record as the store has it: a recovery may have changed both.
    pub async fn settle(&self, ticket: Ticket) -> Result<Line> {
        let copy = self.catalog.copy(self.link, self.name, Some(self.record)).await?;
        let record = copy.map(|copy| self.catalog.accept(self.name, &copy));
        let site = Site { record: record.as_deref().unwrap_or(self.record), ..*self };
        site.go_on_moving().await;
        let mut line = site.take_skip(&self.link.term_of(ticket)?).await?;
        if let Err(error) = site.confirm(ticket, line.ceiling).await {
            line.ceiling = self.link.confirmed_ceiling(ticket, &self.key()).ok_or(error)?;
        }
        self.context.state.note_ceiling(&self.link.identity(), &self.key(), line.ceiling).await?;
        Ok(line)
    }

    /// Tries to finish a move that may have come to its seal. A server that was left may have finished it,
    /// and after a fail-back the new counter would know nothing of what the old one grants now.
    async fn go_on_moving(&self) {
        let Self { context, catalog, name, record, .. } = *self;
        if let Some(moving) = record.moving.clone().filter(|moving| moving.handover > Some(0)) {
            _ = self.link.hurried(Box::pin(Mover { context, catalog, name }.run(record, moving))).await;
        }
    }

    /// Its settled line after `change`, with the ceiling confirmed and announced.
    pub async fn change(&self, ticket: Ticket, change: impl Fn(&mut Line, &Term)) -> Result<Line> {
        let (link, key, term) = (self.link, self.key(), self.link.term_of(ticket)?);
        for attempt in 1.. {
            let (old, version) = self.read(&term).await?;
            let mut line = old.clone();
            change(&mut line, &term);
            // Before the write, which may land although it fails.
            if line.ceiling != old.ceiling {
                self.catalog.queue_ceiling(link, &key, line.ceiling);
            }
            // What survives of keys' slices is their bound, so a server that has lost some must refuse this.
            let is_written = match self.record.is_keyed() && version.is_some() {
                true => link.swap_after_touch(LINES, &key, version, &old, &line).await?,
                false => line == old || link.swap(LINES, &key, version, &line).await?,
            };
            if is_written {
                let saved = self.context.state.note_ceiling(&link.identity(), &key, line.ceiling);
                let announced = link.hurried(self.catalog.announce_queued(link));
                let (saved, confirmed, _) =
                    tokio::join!(saved, self.confirm(ticket, line.ceiling), announced);
                let is_covered =
                    link.confirmed_ceiling(ticket, &key).is_some_and(|old| line.has_slices_within(old));
                return saved
                    .and(if is_covered { Ok(()) } else { confirmed })
                    .and_then(|()| link.redeem(ticket, None, || line));
            }
            link.stand_back(self.name, attempt).await?;
        }
        Err(fahao_runtime::stopped())
    }

    /// Waits until the other members have had time to see the ceiling of `line`.
    pub async fn let_others_see(&self, line: &Line) {
        let wait_ms = line.wait_ms(self.link.now());
        if wait_ms > 0 && self.link.needs_other_eyes() {
            self.context.host.sleep(Duration::from_millis(wait_ms)).await;
        }
    }

    /// After a reply under `ticket` that shows a loss: holds it, unless a recovery is going to put that back.
    pub async fn give_up(&self, ticket: Ticket) -> Error {
        if let Err(error) = self.link.confirm(ticket).await {
            return error;
        }
        let error = self.catalog.hold(self.name, self.record, self.location, Value(self.high_water())).await;
        // A counter that is put back would look sound to nodes that have not heard of the hold.
        if !self.record.draws_from_counters() {
            _ = self.memory().put_back(self, &Recall::default()).await;
        }
        error
    }
}

/// A line as this node has confirmed it, which holds for one ticket.
#[derive(Default)]
pub(crate) struct Confirmed {
    line: Mutex<Option<(Ticket, Arc<Line>)>>,
    turn: tokio::sync::Mutex<()>,
}

impl Confirmed {
    /// The line, if it is confirmed under `ticket`.
    pub fn under(&self, ticket: Ticket) -> Option<Arc<Line>> {
        self.line.lock().as_ref().filter(|(own, _)| *own == ticket).map(|(_, line)| line.clone())
    }

    /// Whether a change is under way.
    pub fn is_changing(&self) -> bool {
        self.turn.try_lock().is_err()
    }

    /// The line of `site`, which is settled first if `ticket` is new.
    pub async fn line(&self, site: &Site<'_>, ticket: Ticket) -> Result<Arc<Line>> {
        if let Some(line) = self.under(ticket) {
            return Ok(line);
        }
        let _turn = self.turn.lock().await;
        match self.under(ticket) {
            Some(line) => Ok(line),
            None => self.keep(site, ticket, Box::pin(site.settle(ticket)).await?).await,
        }
    }

    /// Makes `change` to that line.
    pub async fn change(
        &self,
        site: &Site<'_>,
        ticket: Ticket,
        change: impl Fn(&mut Line, &Term),
    ) -> Result<()> {
        let _turn = self.turn.lock().await;
        self.keep(site, ticket, Box::pin(site.change(ticket, change)).await?).await.map(drop)
    }

    async fn keep(&self, site: &Site<'_>, ticket: Ticket, line: Line) -> Result<Arc<Line>> {
        site.let_others_see(&line).await;
        let line = Arc::new(line);
        site.link.redeem(ticket, None, || *self.line.lock() = Some((ticket, line.clone())))?;
        Ok(line)
    }
}
