//! Calls to a ledger's store under one ticket.
//!
//! Invariant: nothing is committed or shown unless the ticket holds for the server that read it,
//! and all that is shown is remembered first, and counted by the witness. Each call reads the
//! ledger's record too if that has changed, so no node acts on one that it has yet to hear of.

use std::collections::HashSet;
use std::sync::Arc;

use fahao_core::counter::{COUNTER_END, Value};
use fahao_core::ledger::{Bytes, Changes, Lookup, Row, Sheet};
use fahao_core::protocol::ledger::Rules;
use fahao_core::protocol::numbering::is_far_ahead;
use fahao_core::protocol::recovery::{Ceiling, LONGEST_LOSS_MS, Line, Ticket};
use fahao_core::record::{Location, Phase, Reason, SequenceRecord};
use fahao_core::{Code, Error, Result, error, refuse};
use fahao_store::{Stamped, Version};

use super::{Known, Ledger};
use crate::catalog::{SEQUENCES, retired};
use crate::generators::site::Site;
use crate::stores::Link;

pub(super) struct Trip<'a> {
    ledger: &'a Ledger,
    pub link: &'a Link,
    pub ticket: Ticket,
    pub record: Arc<SequenceRecord>,
    pub rules: Arc<Rules>,
    version: Option<Version>,
    pub location: Location,
    space: Arc<str>,
}

/// The highest `value` of a series that this node remembers `below` another.
struct Head<'a> {
    series: &'a Bytes,
    below: u64,
    value: u64,
}

fn location(name: &str, record: &SequenceRecord) -> Result<Location> {
    record.locations.first().cloned().ok_or_else(|| error!(Conflict, "the record of {name:?} names no store"))
}

/// Whether `row` is so recent at `now_ms` that a failover could still take it. Older ones would only crowd those out of memory.
pub(super) fn may_be_lost(row: &Row, now_ms: i64) -> bool {
    now_ms - row.void.as_ref().map_or(row.time_ms, |void| void.time_ms) <= LONGEST_LOSS_MS
}

impl Ledger {
    fn site<'a>(&'a self, link: &'a Link, record: &'a SequenceRecord, location: &'a Location) -> Site<'a> {
        Site { context: &self.context, catalog: &self.catalog, link, name: &self.name, record, location }
    }

    pub(super) async fn begin(&self) -> Result<Trip<'_>> {
        let known = self.record();
        let at = location(&self.name, &known)?;
        let link = self.context.stores.of(&at).await?;
        let (site, ticket) = (self.site(link, &known, &at), link.ticket().await?);
        // Its ceiling only tells the other members that it is in use, in case its definition is lost.
        if self.confirmed.line(&site, ticket).await?.ceiling.value == Value(0) {
            self.confirmed.change(&site, ticket, |line: &mut Line, _| line.ceiling.value = Value(1)).await?;
        }
        let Known { record, rules, version } = self.known.lock().clone();
        let location = location(&self.name, &record)?;
        Ok(Trip {
            ledger: self,
            link,
            ticket,
            record,
            rules,
            version,
            space: location.space().into(),
            location,
        })
    }
}

/// Commits what `decide` makes of the rows of `lookups`, unless it fails. The store's error is left as it gave it.
pub(super) async fn transact<T: Send>(
    (link, location): (&Link, &Location),
    lookups: &[Lookup],
    mut decide: impl FnMut(&mut Sheet, Option<fahao_store::Stamp>) -> Result<T> + Send,
) -> fahao_store::Result<Result<T>> {
    let mut outcome = Err(fahao_runtime::stopped());
    let mut changes = |Stamped { value: mut sheet, stamp }| {
        outcome = decide(&mut sheet, stamp);
        if outcome.is_ok() { sheet.changes() } else { Changes::default() }
    };
    link.try_call(link.timeout, link.store.ledgers()?.change_rows(&location.key, lookups, &mut changes))
        .await?;
    Ok(outcome)
}

impl Trip<'_> {
    /// Why no number may be assigned while the store's clock shows `store_ms`, if there is a reason.
    pub fn hindrance(&self, store_ms: i64) -> Option<Error> {
        let name = &self.ledger.name;
        let retired = (self.record.phase == Phase::Retired).then(|| retired(name));
        retired.or_else(|| self.record.stoppage(name, store_ms)).or_else(|| self.wrong_date(store_ms))
    }

    /// Why `store_ms` must not get into a row, if there is a reason.
    pub fn wrong_date(&self, store_ms: i64) -> Option<Error> {
        let (clock, store) = (&self.ledger.context.clock, &self.link.name);
        match self.link.store.is_local() {
            true => clock.check_date().err(),
            // Times never fall, so a ledger would never come back from that date.
            false => is_far_ahead(store_ms, clock.now_ms()).then(|| {
                error!(
                    Clock,
                    "the clock of store {store:?} is days ahead of this node's; set the wrong one right"
                )
            }),
        }
    }

    fn with_record(&self, lookups: &[Lookup]) -> Vec<Lookup> {
        [lookups, &[Lookup::Record(SEQUENCES, self.ledger.name.clone(), self.version)]].concat()
    }

    pub async fn read(&self, lookups: &[Lookup]) -> Result<Sheet> {
        let (heads, lookups) = (self.heads(lookups), self.with_record(lookups));
        let read = self.link.call(self.link.ledgers()?.read_rows(&self.location.key, &lookups)).await;
        let checked = read
            .and_then(|Stamped { mut value, stamp }| self.check(&mut value, stamp, &heads).map(|()| value));
        let sheet = self.unless_lost(checked).await?;
        self.confirm(sheet.count).await.map(|()| sheet)
    }

    /// Succeeds once the witness, if there is one, knows that the ledger has come to `count`.
    async fn confirm(&self, count: u64) -> Result<()> {
        if self.link.witness().is_none() {
            return Ok(());
        }
        let key = self.ledger.site(self.link, &self.record, &self.location).key();
        self.link.confirm_ceiling(self.ticket, &key, Ceiling { reach: count, ..Ceiling::default() }).await
    }

    /// Commits what `decide` does to the rows of `lookups`, unless it fails.
    pub async fn change<T: Send>(
        &self,
        lookups: &[Lookup],
        decide: impl Fn(&mut Sheet) -> Result<T> + Sync,
    ) -> Result<T> {
        let (heads, lookups) = (self.heads(lookups), self.with_record(lookups));
        let checked = |sheet: &mut Sheet, stamp| {
            self.check(sheet, stamp, &heads)?;
            Ok((decide(sheet)?, sheet.count))
        };
        let committed = transact((self.link, &self.location), &lookups, checked).await;
        let committed = committed.unwrap_or_else(|error| Err(self.link.explain(&error)));
        let (decided, count) = self.unless_lost(committed).await?;
        self.confirm(count).await.map(|()| decided)
    }

    /// Succeeds if `rows` may be shown, and keeps them for a recovery.
    pub fn remember<'r>(&self, rows: impl Iterator<Item = &'r Row>) -> Result<()> {
        let state = &self.ledger.context.state;
        self.link.redeem(self.ticket, None, || {
            let (activity, mut memory) = (state.note_activity(&self.ledger.name), state.entries.lock());
            rows.for_each(|row| memory.note(&self.space, row, activity));
        })
    }

    /// How far the series whose last rows are asked for had come before this call, below each value that is asked about.
    fn heads<'l>(&self, lookups: &'l [Lookup]) -> Vec<Head<'l>> {
        let lasts = lookups.iter().filter_map(|lookup| match lookup {
            Lookup::Last(series, below) => Some((series, *below)),
            _ => None,
        });
        let asked: HashSet<_> = lasts.clone().filter(|(_, below)| *below == COUNTER_END).collect();
        let memory = self.ledger.context.state.entries.lock();
        let head =
            |(series, below)| Some(Head { series, below, value: memory.head(&self.space, series, below)? });
        lasts.filter(|(series, _)| asked.contains(&(*series, COUNTER_END))).filter_map(head).collect()
    }

    /// Takes in the store's `copy` of the record, and fails if this trip has gone by an earlier one.
    fn follow(&self, copy: (String, Version)) -> Result<()> {
        let (Ledger { catalog, name, known, .. }, version) = (self.ledger, copy.1);
        let copy = catalog.parse_copy(self.link, name, copy, &self.record)?;
        let take_in = |record: &Arc<SequenceRecord>| {
            if let Some(difference) = self.record.redefinition(record) {
                refuse!(Conflict, "{name:?} was defined anew in the store: {difference}");
            }
            self.ledger.update(record.clone())?;
            known.lock().version = Some(version);
            if *record != self.record {
                refuse!(StoreUnavailable, "{name:?} is being changed; try again");
            }
            Ok(())
        };
        catalog.accept_with(name, &copy, take_in)
    }

    /// Makes `sheet` fit to be acted on, or fails.
    fn check(&self, sheet: &mut Sheet, stamp: Option<fahao_store::Stamp>, heads: &[Head<'_>]) -> Result<()> {
        self.link.redeem(self.ticket, stamp, || ())?;
        sheet.record.take().map_or(Ok(()), |copy| self.follow(copy))?;
        self.rules.veil(sheet);
        let is_kept = |head: &Head<'_>| {
            sheet.last(head.series, head.below).is_some_and(|last| last.value >= head.value)
        };
        if heads.iter().all(is_kept) {
            Ok(())
        } else {
            Err(self.record.refusal(&self.ledger.name, &self.location, Reason::Rewound))
        }
    }

    /// Stops a ledger that has lost rows, unless a recovery is going to put them back.
    async fn unless_lost<T>(&self, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(|error| error.code() == Code::StoreRewound) {
            return Err(Box::pin(
                self.ledger.site(self.link, &self.record, &self.location).give_up(self.ticket),
            )
            .await);
        }
        outcome
    }
}
