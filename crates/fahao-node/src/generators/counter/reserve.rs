//! Reserving from a sequence's counters: its period, its stripes, and what to do about each outcome.

use std::ops::Range;
use std::sync::{Arc, Weak};
use std::time::Duration;

use fahao_core::counter::{Bump, Bumped, COUNTER_END, Value};
use fahao_core::plan::CounterPlan;
use fahao_core::protocol::numbering::{Numbering, Period};
use fahao_core::protocol::recovery::{Need, Ticket};
use fahao_core::protocol::reserve::{Outcome, Reservation, Reserved, Want, exhausted};
use fahao_core::record::{CounterId, Location, Origin, SequenceRecord};
use fahao_core::{Code, Result, error, refuse};
use fahao_runtime::Buffer;
use parking_lot::Mutex;

use super::moving::Mover;
use crate::catalog::{Catalog, Reach};
use crate::context::Context;
use crate::generators::Generators;
use crate::generators::site::{Confirmed, Site};
use crate::stores::{Link, PATIENCE};

/// How many moves, new periods and raises one reservation follows.
const MOST_DETOURS: u32 = 16;

pub(crate) struct Reserver {
    pub context: Arc<Context>,
    catalog: Arc<Catalog>,
    name: String,
    buffer: Option<Arc<Buffer>>,
    state: Mutex<State>,
    lines: Mutex<Vec<(CounterId, Arc<Confirmed>)>>,
    me: Weak<Self>,
}

#[derive(Clone)]
struct State {
    record: Arc<SequenceRecord>,
    numbering: Numbering,
    /// The period to reserve in: the later of the clock's and the counter's.
    period: Period,
    /// The times, on this node's clock, for which the clock's period has been taken in.
    settled: Range<i64>,
    /// The highest value seen on any of the counters.
    highest: u64,
    /// Which stripe goes first.
    turn: usize,
}

/// One call to a counter.
struct Draw {
    ticket: Ticket,
    bump: Bump,
    /// As it was before the call.
    high_water: u64,
    limit: Duration,
}

/// The present period of a counter, and the times on this node's clock for which that stands.
/// A store on another host chooses it, so that no node goes ahead into a period that a skip does not cover.
pub(crate) async fn today(
    context: &Context,
    record: &SequenceRecord,
    numbering: &Numbering,
) -> Result<(Period, Range<i64>)> {
    if !numbering.resets() {
        return Ok(numbering.today(0, 0));
    }
    context.clock.check_date()?;
    let links = record.active().filter_map(|location| context.stores.named(&location.store).ok());
    let link = links
        .max_by_key(|link| (link.is_healthy(), !link.store.is_local(), context.is_near(&link.name)))
        .unwrap_or(&context.stores.main);
    let store_ms = link.unix_ms().await?;
    let node_ms = context.clock.now_ms();
    Ok(numbering.today(node_ms, if link.store.is_local() { node_ms } else { store_ms }))
}

impl Reserver {
    pub fn new(
        generators: &Generators,
        name: &str,
        record: Arc<SequenceRecord>,
        numbering: Numbering,
        buffer: Option<Arc<Buffer>>,
        me: Weak<Self>,
    ) -> Self {
        let (context, catalog) = (generators.context.clone(), generators.catalog.clone());
        let turn = usize::from(context.host.random() as u16);
        let state = State { record, numbering, period: Period::default(), settled: 0..0, highest: 0, turn };
        Self { context, catalog, name: name.into(), buffer, state: state.into(), lines: Mutex::default(), me }
    }

    pub fn plan(&self) -> CounterPlan {
        self.state.lock().numbering.plan
    }

    /// Its numbering, and the highest value that it has seen on any of the counters.
    pub fn progress(&self) -> (Numbering, u64) {
        let state = self.state.lock();
        (state.numbering.clone(), state.highest)
    }

    /// Takes in a changed record, dropping what it no longer allows.
    pub fn update(&self, record: Arc<SequenceRecord>, numbering: Numbering) {
        let mut state = self.state.lock();
        let last_hold = |record: &SequenceRecord| record.active().filter_map(|at| Some(at.hold?.id)).max();
        let is_redated = record.era != state.record.era;
        if is_redated {
            state.period = Period::default();
            state.settled = 0..0;
            state.highest = 0;
        }
        if let Some(buffer) = &self.buffer {
            if is_redated {
                buffer.start_over();
            } else if last_hold(&record) > last_hold(&state.record) {
                buffer.disown();
            }
            buffer.raise_floor(record.floor());
            buffer.retry_now();
        }
        state.record = record;
        state.numbering = numbering;
    }

    pub fn is_period_settled(&self) -> bool {
        let state = self.state.lock();
        !state.numbering.resets() || state.settled.contains(&self.context.clock.now_ms())
    }

    /// Moves on to the clock's period. The counter follows with the next reservation.
    pub async fn settle_period(&self) -> Result<()> {
        if self.is_period_settled() {
            return Ok(());
        }
        let asked = self.state.lock().clone();
        let (period, times) = today(&self.context, &asked.record, &asked.numbering).await?;
        let mut state = self.state.lock();
        state.period = state.period.max(period);
        state.settled = times;
        if let Some(buffer) = &self.buffer {
            buffer.raise_floor(state.numbering.value(period, 0));
        }
        Ok(())
    }

    /// Reserves from the next healthy stripe, a near one first, or failing that from any.
    pub async fn reserve(&self, want: Want) -> Result<Reserved> {
        for _ in 0..MOST_DETOURS {
            // A counter that has been taken back from a wrong date needs today's.
            if self.state.lock().settled.is_empty() {
                self.settle_period().await?;
            }
            let asked = {
                let mut state = self.state.lock();
                state.turn += 1;
                state.clone()
            };
            match self.ask_stripes(&asked, want).await? {
                Outcome::Granted(reserved) => return Ok(reserved),
                Outcome::LaterPeriod(period) => {
                    self.note(&asked, |state| state.period = state.period.max(period))
                }
                Outcome::Sealed if Box::pin(self.follow_move(&asked.record)).await? => {}
                _ => return Err(exhausted(&self.name, &asked.numbering, want)),
            }
        }
        refuse!(
            StoreUnavailable,
            "{:?} has moved {MOST_DETOURS} times during one request; try again",
            self.name
        )
    }

    async fn ask_stripes(&self, asked: &State, want: Want) -> Result<Outcome> {
        let is_healthy = |location: &&Location| self.is_healthy(location);
        let is_near = |location: &&Location| self.context.is_near(&location.store);
        let (healthy, mut sick): (Vec<_>, Vec<_>) = asked.record.active().partition(is_healthy);
        let (mut near, mut far): (Vec<_>, Vec<_>) = healthy.into_iter().partition(is_near);
        for stripes in [&mut near, &mut far] {
            let first = asked.turn % stripes.len().max(1);
            stripes.rotate_left(first);
        }
        sick.sort_by_key(|location| !is_near(location));
        let stripes = [near, far, sick].concat();

        let mut last = Ok(Outcome::TooFew);
        for (index, location) in stripes.iter().enumerate() {
            let limit = if index + 1 < stripes.len() { PATIENCE } else { self.context.config.store_timeout };
            match (self.ask(asked, location, want, limit).await, &last) {
                (Ok(outcome @ (Outcome::Granted(_) | Outcome::LaterPeriod(_))), _) => return Ok(outcome),
                // A node that is set up wrongly should say so, not quietly use fewer stripes.
                (Err(error), _) if error.code() == Code::Conflict && asked.record.origin == Origin::Fahao => {
                    return Err(error);
                }
                (Err(error), _) if error.code() == Code::StoreRewound => last = Err(error),
                (outcome, Ok(_)) => last = outcome,
                (_, Err(_)) => {}
            }
        }
        last
    }

    async fn ask(&self, asked: &State, location: &Location, want: Want, limit: Duration) -> Result<Outcome> {
        let (site, ticket) = self.enter(asked, location, limit).await?;
        let (record, subject) = (&asked.record, site.subject(&asked.numbering));
        let confirmed = self.confirmed(location);
        for _ in 0..MOST_DETOURS {
            let (line, high_water) = (confirmed.line(&site, ticket).await?, site.high_water());
            // A skip may have held it just now.
            self.check_not_held(asked, location)?;
            let reservation = Reservation::plan(&subject, &line, asked.period, high_water, want);
            let take = |bumped| {
                let outcome = reservation.judge(bumped)?;
                if let Outcome::Granted(Reserved { span, .. }) = &outcome {
                    self.context.state.raise_high_water(&self.name, record.line(location), span.end);
                }
                Ok(outcome)
            };
            let draw = Draw { ticket, bump: reservation.bump, high_water, limit };
            let (bumped, outcome) = self.bump(asked, &site, draw, take).await?;
            match &outcome {
                Outcome::AtCeiling(need) => {
                    confirmed
                        .change(&site, ticket, |line, _| line.raise(&subject, *need, site.link.now()))
                        .await?;
                    continue;
                }
                Outcome::Granted(Reserved { span, .. }) => {
                    let (end, width) = (Value(span.end), span.end - span.start);
                    if line.is_low(&asked.numbering, end) && !confirmed.is_changing() {
                        self.raise_ahead(asked, location, Need { value: end, end, width, is_refill: true });
                    }
                    if let Some(leap) =
                        reservation.leap(bumped).filter(|_| record.definition.stripes.is_none())
                    {
                        Box::pin(self.note_leap(record, leap)).await;
                    }
                }
                _ => {}
            }
            return Ok(outcome);
        }
        refuse!(StoreUnavailable, "other nodes kept using up the ceiling of {:?}; try again", self.name)
    }

    /// Raises a ceiling in the background. If that fails, the grant that meets the ceiling does it.
    fn raise_ahead(&self, asked: &State, location: &Location, need: Need) {
        let (Some(me), asked, location) = (self.me.upgrade(), asked.clone(), location.clone()) else {
            return;
        };
        self.context.host.spawn(async move {
            let confirmed = me.confirmed(&location);
            if let Ok((site, ticket)) = me.enter(&asked, &location, PATIENCE).await
                && confirmed.under(ticket).is_some_and(|line| line.is_low(&asked.numbering, need.end))
                && !confirmed.is_changing()
            {
                let subject = site.subject(&asked.numbering);
                _ = confirmed
                    .change(&site, ticket, |line, _| line.raise(&subject, need, site.link.now()))
                    .await;
            }
        });
    }

    fn confirmed(&self, location: &Location) -> Arc<Confirmed> {
        let mut lines = self.lines.lock();
        let index = lines.iter().position(|(id, _)| location.is(id)).unwrap_or_else(|| {
            lines.push((location.id(), Arc::default()));
            lines.len() - 1
        });
        lines[index].1.clone()
    }

    /// Reads every counter without changing it, to notice a rewind while IDs are still held.
    pub async fn probe(&self) {
        let asked = self.state.lock().clone();
        for location in asked.record.active().filter(|location| self.is_healthy(location)) {
            let Ok((site, ticket)) = self.enter(&asked, location, PATIENCE).await else { continue };
            // A skip that is still owed makes up for what the counter lacks.
            if self.confirmed(location).line(&site, ticket).await.is_ok() {
                let draw = Draw { ticket, bump: Bump::READ, high_water: site.high_water(), limit: PATIENCE };
                _ = self.bump(&asked, &site, draw, |_| Ok(())).await;
            }
        }
    }

    /// Waits at most `limit` for the store of `location` to be open.
    async fn enter<'a>(
        &'a self,
        asked: &'a State,
        location: &'a Location,
        limit: Duration,
    ) -> Result<(Site<'a>, Ticket)> {
        let late = || error!(StoreUnavailable, "store {:?}: no answer within {limit:?}", location.store);
        let opened = async {
            self.check_not_held(asked, location)?;
            let link: &Link = self.context.stores.of(location).await?;
            let (context, catalog, name, record) =
                (&*self.context, &*self.catalog, &*self.name, &*asked.record);
            Ok((Site { context, catalog, link, name, record, location }, link.ticket().await?))
        };
        self.context.host.within(limit, opened).await.ok_or_else(late)?
    }

    /// Sends `draw`, and lets `take` have the outcome if that counts. A counter that is missing or
    /// below the high water has lost grants.
    async fn bump<T>(
        &self,
        asked: &State,
        site: &Site<'_>,
        Draw { ticket, bump, high_water, limit }: Draw,
        take: impl FnOnce(Bumped) -> Result<T>,
    ) -> Result<(Bumped, T)> {
        let Site { link, record, location, .. } = site;
        let drawn = link.draw((ticket, limit), location, bump, |bumped| (bumped, take(bumped))).await?;
        if drawn.is_none() {
            link.verify().await?;
            if record.origin != Origin::Fahao {
                Box::pin(self.catalog.live(&self.name)).await?;
            }
        }
        let Some((bumped, taken)) = drawn.filter(|(bumped, _)| bumped.before >= high_water) else {
            return Err(Box::pin(site.give_up(ticket)).await);
        };
        let stripe = (asked.numbering.plan.stride, location.offset);
        if record.origin == Origin::TinyId && (bumped.stride, bumped.offset) != stripe {
            refuse!(
                StoreUnavailable,
                "delta or remainder of {:?} changed in store {:?}; try again shortly",
                self.name,
                location.store
            );
        }
        // A counter that was sealed for a move says nothing of the one that follows it.
        if bumped.after < COUNTER_END
            || asked.numbering.plan.end == COUNTER_END && bumped.before < COUNTER_END
        {
            self.note(asked, |state| state.highest = state.highest.max(bumped.after));
        }
        Ok((bumped, taken?))
    }

    /// Goes by the latest record, and by the period that was `asked` for.
    fn check_not_held(&self, asked: &State, location: &Location) -> Result<()> {
        let (state, start) = (self.state.lock(), Value(asked.numbering.values(asked.period).start));
        let latest = state.record.active().find(|other| other.offset == location.offset);
        match latest.and_then(|latest| latest.hold_from(start)) {
            Some(hold) => Err(state.record.refusal(&self.name, location, hold.reason)),
            None => Ok(()),
        }
    }

    /// Records a leap, by which a wrong date can be taken back. Without it, that needs an operator's word.
    async fn note_leap(&self, record: &SequenceRecord, leap: Range<u64>) {
        let note = |current: &mut SequenceRecord| {
            if current.era == record.era {
                current.note_leap(leap.clone());
            }
            Ok(())
        };
        _ = self
            .context
            .host
            .within(PATIENCE, self.catalog.change(&self.name, record, Reach::Any, note))
            .await;
    }

    /// After finding a sealed counter: returns whether there is a new one to try.
    async fn follow_move(&self, asked: &SequenceRecord) -> Result<bool> {
        let mover = Mover { context: &self.context, catalog: &self.catalog, name: &self.name };
        mover.follow(asked).await.map(|record| record.is_some())
    }

    /// Applies `change`, unless the counter has been taken back from a wrong date since it was asked.
    fn note(&self, asked: &State, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        if state.record.era == asked.record.era {
            change(&mut state);
        }
    }

    pub fn has_healthy_store(&self) -> bool {
        let record = self.state.lock().record.clone();
        record.active().any(|location| self.is_healthy(location))
    }

    fn is_healthy(&self, location: &Location) -> bool {
        self.context.stores.named(&location.store).is_ok_and(|link| link.trouble().is_none())
    }
}
