//! The ring of granted ranges that every buffered kind of ID is taken from.
//!
//! A caller draws a *ticket* from a counter that is never reset. The current range is bound to a
//! *window* of tickets, which maps each ticket in it to one ID.
//!
//! Invariant: windows never share a ticket, and a ticket is drawn once; so no ID is taken twice.

use std::collections::VecDeque;

use crate::range::IdRange;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicU64, fence};
use crate::sync::{Mutex, MutexGuard};

/// Keeps the counter that every thread writes off the cache line that every thread reads.
#[derive(Debug, Default)]
#[repr(align(64))]
struct Alone(AtomicU64);

/// Granted ranges, taken in the order in which they were pushed.
#[derive(Debug, Default)]
pub struct Ring {
    tickets: Alone,
    // The current window, published for `take`. `start` doubles as its version: it is written
    // first and read last, and a newer `start` lies above every ticket of an older window.
    start: AtomicU64,
    limit: AtomicU64,
    base: AtomicU64,
    stride: AtomicU64,
    stock: Mutex<Stock>,
}

/// A ticket that [`Ring::take`] could not map without the lock. Pass it to [`Ring::redeem`].
#[derive(Debug)]
pub struct Ticket(u64);

/// What a ring holds at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    /// IDs ready to be taken.
    pub held: u64,
    /// IDs taken so far.
    pub issued: u64,
    /// Whether `held` has fallen to the low-water mark.
    pub low: bool,
}

#[derive(Clone, Copy, Debug)]
struct Window {
    start: u64,
    range: IdRange,
}

impl Default for Window {
    fn default() -> Self {
        Self { start: 0, range: IdRange::EMPTY }
    }
}

impl Window {
    fn end(&self) -> u64 {
        self.start + self.range.count
    }

    /// The IDs of the tickets from `ticket` on.
    fn rest(&self, ticket: u64) -> IdRange {
        let mut rest = self.range;
        rest.split_off_front(ticket - self.start);
        rest
    }

    fn id(&self, ticket: u64) -> Option<u64> {
        (self.start..self.end()).contains(&ticket).then(|| self.rest(ticket).first)
    }
}

#[derive(Debug, Default)]
struct Stock {
    current: Window,
    /// Lets a caller who was overtaken by a change of range still use its ticket, leaving no gap.
    previous: Window,
    queue: VecDeque<IdRange>,
    queued: u64,
    low_water: u64,
    /// IDs pushed, less those dropped.
    stocked: u64,
}

impl Stock {
    fn held(&self, ticket: u64) -> u64 {
        self.current.end().saturating_sub(ticket) + self.queued
    }

    fn ranges(&self, ticket: u64) -> impl Iterator<Item = IdRange> {
        std::iter::once(self.current.rest(ticket))
            .chain(self.queue.iter().copied())
            .filter(|range| range.count > 0)
    }

    /// How many IDs come before the first run of `count` consecutive ones.
    fn before_run(&self, ticket: u64, count: u64) -> Option<u64> {
        let (mut skipped, mut run) = (0, IdRange::EMPTY);
        self.ranges(ticket).find_map(|range| {
            if run.leads_into(&range) {
                run.count += range.count;
            } else {
                skipped += run.count;
                run = range;
            }
            (run.count >= count).then_some(skipped)
        })
    }
}

impl Ring {
    /// Takes one ID with one atomic read-modify-write, except at the low-water mark and at the end
    /// of a range.
    #[inline]
    pub fn take(&self) -> Result<u64, Ticket> {
        let ticket = self.tickets.0.fetch_add(1, Relaxed);
        let limit = self.limit.load(Acquire);
        let id = self.base.load(Relaxed).wrapping_add(ticket.wrapping_mul(self.stride.load(Relaxed)));
        fence(Acquire);
        if ticket < limit && ticket >= self.start.load(Relaxed) { Ok(id) } else { Err(Ticket(ticket)) }
    }

    /// Finishes a [`take`](Self::take) under the lock. `None` means that the ring is empty.
    pub fn redeem(&self, Ticket(mut ticket): Ticket) -> Option<u64> {
        let mut stock = self.lock();
        loop {
            if let Some(id) = stock.current.id(ticket).or_else(|| stock.previous.id(ticket)) {
                self.settle(&mut stock);
                return Some(id);
            }
            if self.settle(&mut stock) == 0 {
                return None;
            }
            ticket = self.tickets.0.fetch_add(1, Relaxed);
        }
    }

    /// Takes exactly `count` IDs, or nothing.
    pub fn take_many(&self, count: u64) -> Option<Vec<IdRange>> {
        let mut ranges = Vec::new();
        let enough = |stock: &Stock, ticket| (stock.held(ticket) >= count).then_some((0, count));
        self.remove(enough, |range| range.append_to(&mut ranges)).then_some(ranges)
    }

    /// Takes `count` evenly spaced IDs. Shorter runs before them are dropped, so that IDs still rise.
    pub fn take_run(&self, count: u64) -> Option<IdRange> {
        let mut run = None;
        let find = |stock: &Stock, ticket| stock.before_run(ticket, count).map(|skip| (skip, count));
        self.remove(find, |range| _ = run.get_or_insert(IdRange { count, ..range }));
        run
    }

    /// Drops the next `count` IDs, or all if there are fewer.
    pub fn skip(&self, count: u64) {
        self.remove(|stock, ticket| Some((count.min(stock.held(ticket)), 0)), |_| {});
    }

    /// Drops every ID below `floor`, and returns whether there was one.
    pub fn drop_below(&self, floor: u64) -> bool {
        let mut stock = self.lock();
        let edge = stock.current.start + stock.current.range.count_below(floor);
        let mut dropped = edge.saturating_sub(self.tickets.0.fetch_max(edge, Relaxed));
        for range in &mut stock.queue {
            dropped += range.split_off_front(range.count_below(floor)).count;
        }
        stock.queue.retain(|range| range.count > 0);
        stock.queued = stock.queue.iter().map(|range| range.count).sum();
        stock.stocked -= dropped;
        self.settle(&mut stock);
        dropped > 0
    }

    /// Drops every ID.
    pub fn clear(&self) {
        self.drop_below(u64::MAX);
    }

    /// Adds a granted range. The ring counts as low once it holds no more than `low_water` IDs.
    pub fn push(&self, range: IdRange, low_water: u64) {
        let mut stock = self.lock();
        if range.count > 0 {
            stock.queue.push_back(range);
        }
        stock.queued += range.count;
        stock.stocked += range.count;
        stock.low_water = low_water;
        self.settle(&mut stock);
    }

    /// What the ring holds now.
    pub fn level(&self) -> Level {
        let stock = self.lock();
        let held = stock.held(self.tickets.0.load(Relaxed));
        Level { held, issued: stock.stocked - held, low: held <= stock.low_water }
    }

    /// The ranges held, each as it was granted and with the number of its IDs that are left.
    pub fn ranges(&self) -> Vec<(IdRange, u64)> {
        let stock = self.lock();
        let current = (stock.current.range, stock.current.rest(self.tickets.0.load(Relaxed)).count);
        let queued = stock.queue.iter().map(|range| (*range, range.count));
        std::iter::once(current).chain(queued).filter(|(_, left)| *left > 0).collect()
    }

    /// Drops and then takes as many IDs from the front as `plan` says, given the next ticket.
    fn remove(
        &self,
        plan: impl Fn(&Stock, u64) -> Option<(u64, u64)>,
        mut taken: impl FnMut(IdRange),
    ) -> bool {
        let mut stock = self.lock();
        // Single takers pass the lock by, so the plan holds only if no ticket was drawn meanwhile.
        let mut ticket = self.tickets.0.load(Relaxed);
        let (mut skip, take, mut piece) = loop {
            let Some((skip, take)) = plan(&stock, ticket) else { return false };
            let piece = stock.current.rest(ticket).split_off_front(skip + take);
            match self.tickets.0.compare_exchange(ticket, ticket + piece.count, Relaxed, Relaxed) {
                Ok(_) => break (skip, take, piece),
                Err(drawn) => ticket = drawn,
            }
        };
        stock.stocked -= skip;
        let mut wanted = skip + take;
        loop {
            wanted -= piece.count;
            skip -= piece.split_off_front(skip).count;
            if piece.count > 0 {
                taken(piece);
            }
            let Some(front) = stock.queue.front_mut().filter(|_| wanted > 0) else { break };
            piece = front.split_off_front(wanted);
            stock.queue.pop_front_if(|front| front.count == 0);
            stock.queued -= piece.count;
        }
        self.settle(&mut stock);
        true
    }

    /// Moves on to the next range if the current one is used up, sets the ticket at which a taker
    /// will next come for the lock, and returns how many IDs are held.
    fn settle(&self, stock: &mut Stock) -> u64 {
        let ticket = self.tickets.0.load(Relaxed);
        if ticket >= stock.current.end()
            && let Some(range) = stock.queue.pop_front()
        {
            stock.queued -= range.count;
            stock.previous = std::mem::replace(&mut stock.current, Window { start: ticket, range });
            self.start.store(ticket, Relaxed);
            fence(Release);
            self.base.store(range.first.wrapping_sub(ticket.wrapping_mul(range.stride)), Relaxed);
            self.stride.store(range.stride, Relaxed);
        }
        let held = stock.held(ticket);
        let reaches_low_water =
            held.checked_sub(stock.low_water + 1).map_or(u64::MAX, |spare| ticket + spare);
        self.limit.store(reaches_low_water.min(stock.current.end()), Release);
        held
    }

    fn lock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
