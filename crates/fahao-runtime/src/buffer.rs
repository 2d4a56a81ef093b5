//! A ring, and the one background refill that all who find it low or empty share.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fahao_core::limits::MAX_WAITERS;
use fahao_core::range::IdRange;
use fahao_core::ring::{Ring, Ticket};
use fahao_core::step::Usage;
use fahao_core::{Error, Result, ensure, refuse};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::engine::{DEADLINE, is_transient};
use crate::host::Host;

/// How long a caller waits once refills are known to be failing.
const PROMPT: Duration = Duration::from_millis(250);
/// The least pause between two failing refills, however many callers wait.
const LEAST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// One failure may be a stale connection, so callers sit it out.
const FAILURES_TO_GIVE_UP: u32 = 2;

/// What is known of demand when a refill begins.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    /// The usage at the last refill that succeeded.
    pub then: Usage,
    /// The usage now.
    pub now: Usage,
    /// How many IDs the ring holds.
    pub held: u64,
    /// How many IDs callers are waiting for.
    pub waiting: u64,
}

/// Granted ranges for the ring.
pub struct Refill {
    /// In the order in which to issue them.
    pub ranges: Vec<IdRange>,
    /// The level at which to refill next.
    pub low_water: u64,
}

impl Refill {
    fn checked(self) -> Result<Self> {
        let rises = self.ranges.iter().all(|range| range.count > 0 && range.stride > 0)
            && self.ranges.is_sorted_by(|earlier, later| earlier.last() < later.last());
        ensure!(rises && !self.ranges.is_empty(), "a refill is empty or does not rise: {:?}", self.ranges);
        Ok(self)
    }
}

/// Where a buffer's ranges come from.
#[async_trait]
pub trait Supply: Send + Sync {
    /// Gets at least one ID.
    async fn fetch(&self, demand: Demand) -> Result<Refill>;

    /// The error for a caller whose deadline passed with no refill having failed.
    fn too_slow(&self) -> Error;
}

/// A ring that refills itself.
pub struct Buffer {
    /// The IDs held.
    pub ring: Ring,
    host: Host,
    supply: Arc<dyn Supply>,
    state: Mutex<State>,
    /// A refill has ended, well or badly.
    attempted: Notify,
    /// A caller is waiting, so the back-off should end.
    hurry: Notify,
}

#[derive(Default)]
struct State {
    refilling: bool,
    /// A caller has found too little since the last refill.
    starved: bool,
    /// What is held should be dropped as soon as there is something newer.
    stale: bool,
    /// Nothing is fetched until a caller waits.
    resting: bool,
    waiters: usize,
    waiting: u64,
    waits: u64,
    usage: Usage,
    failures: u32,
    error: Option<Error>,
    closed: bool,
    floor: u64,
    /// Rises when all that was granted is disowned, which includes a refill under way.
    generation: u64,
}

/// Counts a caller in the size of the next refill for as long as it waits.
struct Waiter<'a>(&'a Buffer, u64);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.waiters -= 1;
        state.waiting -= self.1;
    }
}

impl Buffer {
    /// An empty buffer, which is filled when first asked.
    pub fn new(host: Host, supply: Arc<dyn Supply>) -> Arc<Self> {
        let (ring, state, attempted, hurry) = Default::default();
        Arc::new(Self { ring, host, supply, state, attempted, hurry })
    }

    /// One ID, if one is held.
    #[inline]
    pub fn try_next(self: &Arc<Self>) -> Option<u64> {
        match self.ring.take() {
            Ok(id) => Some(id),
            Err(ticket) => self.redeem(ticket),
        }
    }

    #[cold]
    fn redeem(self: &Arc<Self>, ticket: Ticket) -> Option<u64> {
        self.try_take(|ring| ring.redeem(ticket))
    }

    /// Applies `take` to the ring, and starts a refill if that leaves it low.
    pub fn try_take<T>(self: &Arc<Self>, take: impl FnOnce(&Ring) -> T) -> T {
        let taken = take(&self.ring);
        if self.ring.level().low {
            self.start_refill(&mut self.state.lock());
        }
        taken
    }

    /// `count` IDs, waiting for a refill if need be.
    pub async fn take_many(self: &Arc<Self>, count: u64) -> Result<Vec<IdRange>> {
        self.take(count, |ring| ring.take_many(count)).await
    }

    /// Applies `take`, which needs `count` IDs, to the ring until it succeeds or refills fail.
    pub async fn take<T>(self: &Arc<Self>, count: u64, take: impl Fn(&Ring) -> Option<T>) -> Result<T> {
        if let Some(taken) = self.try_take(&take) {
            return Ok(taken);
        }
        let (_waiter, failures_before) = self.enlist(count)?;
        let wait = async {
            loop {
                let attempted = self.attempted.notified();
                if let Some(outcome) = self.try_waiting(&take, failures_before) {
                    return outcome;
                }
                attempted.await;
            }
        };
        let limit = if failures_before >= FAILURES_TO_GIVE_UP { PROMPT } else { DEADLINE };
        let outcome = self.host.within(limit, wait).await;
        outcome.unwrap_or_else(|| Err(self.trouble().unwrap_or_else(|| self.supply.too_slow())))
    }

    fn enlist(&self, count: u64) -> Result<(Waiter<'_>, u32)> {
        let mut state = self.state.lock();
        if state.waiters >= MAX_WAITERS {
            refuse!(
                Overloaded,
                "{MAX_WAITERS} callers are already waiting for this sequence; try again shortly"
            );
        }
        state.resting = false;
        state.waiters += 1;
        state.waiting += count;
        state.waits += 1;
        Ok((Waiter(self, count), state.failures))
    }

    /// One try by a waiting caller. It holds the lock so that no refill lands between finding too
    /// little and asking for more.
    fn try_waiting<T>(
        self: &Arc<Self>,
        take: impl Fn(&Ring) -> Option<T>,
        failures_before: u32,
    ) -> Option<Result<T>> {
        let mut state = self.state.lock();
        if let Some(taken) = take(&self.ring) {
            if self.ring.level().low {
                self.start_refill(&mut state);
            }
            return Some(Ok(taken));
        }
        let is_final = |error: &&Error| {
            let lasting = state.failures >= FAILURES_TO_GIVE_UP || !is_transient(error);
            state.closed || (lasting && state.failures != failures_before)
        };
        if let Some(error) = state.error.as_ref().filter(is_final) {
            return Some(Err(error.clone()));
        }
        state.starved = true;
        self.start_refill(&mut state);
        self.hurry.notify_one();
        None
    }

    fn start_refill(self: &Arc<Self>, state: &mut State) {
        if !state.refilling && !state.closed && !state.resting {
            state.refilling = true;
            self.host.supervise("refills a ring", self.clone(), Self::refill);
        }
    }

    async fn refill(self: Arc<Self>) {
        while let Some((demand, generation)) = self.demand() {
            let fetched = self.supply.fetch(demand).await.and_then(Refill::checked);
            let failures = self.stock(fetched, demand, generation);
            self.attempted.notify_waiters();
            if failures > 0 {
                self.host.sleep(LEAST_PAUSE).await;
                self.host
                    .within(self.host.backoff(failures, LEAST_PAUSE, LONGEST_PAUSE), self.hurry.notified())
                    .await;
            }
        }
    }

    /// What to fetch for, or `None` when the refill has nothing more to do.
    fn demand(&self) -> Option<(Demand, u64)> {
        let mut state = self.state.lock();
        let level = self.ring.level();
        state.refilling = !state.closed
            && !state.resting
            && (level.low || state.stale || (state.starved && state.waiters > 0));
        let now = Usage { at_ms: self.host.mono_ms(), issued: level.issued };
        let demand = Demand { then: state.usage, now, held: level.held, waiting: state.waiting };
        state.refilling.then_some((demand, state.generation))
    }

    /// Records the outcome of a fetch, and returns how many have failed in a row.
    fn stock(&self, fetched: Result<Refill>, demand: Demand, generation: u64) -> u32 {
        let mut state = self.state.lock();
        match fetched {
            _ if state.generation != generation => {}
            Ok(refill) => {
                if std::mem::take(&mut state.stale) {
                    self.ring.clear();
                }
                for mut range in refill.ranges {
                    range.split_off_front(range.count_below(state.floor));
                    self.ring.push(range, refill.low_water);
                }
                (state.usage, state.starved, state.failures, state.error) = (demand.now, false, 0, None);
            }
            Err(error) => (state.failures, state.error) = (state.failures.wrapping_add(1), Some(error)),
        }
        state.failures
    }

    /// Why the last refill failed, if it did.
    pub fn trouble(&self) -> Option<Error> {
        self.state.lock().error.clone()
    }

    /// Answers `error` from now on.
    pub fn close(&self, error: Error) {
        let mut state = self.state.lock();
        (state.closed, state.error, state.generation) = (true, Some(error), state.generation + 1);
        self.ring.clear();
        self.attempted.notify_waiters();
    }

    /// Fetches new ranges in place of those held, which are served until then.
    pub fn replace(self: &Arc<Self>) {
        let mut state = self.state.lock();
        state.stale = true;
        self.start_refill(&mut state);
    }

    /// Serves no ID below `floor` from now on. Returns whether any was dropped.
    pub fn raise_floor(&self, floor: u64) -> bool {
        let mut state = self.state.lock();
        state.floor = state.floor.max(floor);
        self.ring.drop_below(floor)
    }

    /// Drops all that is held or on its way, because the store no longer stands behind it.
    pub fn disown(&self) {
        let mut state = self.state.lock();
        state.generation += 1;
        self.ring.clear();
    }

    /// Drops all that is held or on its way, and fetches nothing but for a caller.
    pub fn rest(&self) {
        let mut state = self.state.lock();
        state.resting = state.waiters == 0;
        state.generation += 1;
        self.ring.clear();
    }

    /// Drops all that is held and forgets the floor, because the counter has gone back to an earlier date.
    pub fn start_over(&self) {
        self.state.lock().floor = 0;
        self.disown();
    }

    /// Ends a back-off, because what made refills fail may have been mended.
    pub fn retry_now(&self) {
        self.hurry.notify_one();
    }

    /// How many callers have had to wait.
    pub fn waits(&self) -> u64 {
        self.state.lock().waits
    }
}
