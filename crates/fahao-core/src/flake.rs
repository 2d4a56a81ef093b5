//! The snowflake generator: one atomic word that holds the last ID taken.
//!
//! Invariant: the word only rises, and never into a tick above `limit`. Its keeper raises `limit`
//! only to ticks that the store has granted and the state file has marked.

use crate::layout::{Bits, Fields};
use crate::range::IdRange;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// Stands in for the last ID while the generator has no worker. No ID has its top bit set.
const CLOSED: u64 = u64::MAX;
/// A tick's first ID gets a sequence number below this, so that slow IDs spread evenly under `id % n`.
/// It is well above `n`, since a span of 256 would favour some remainders of 100 by half.
pub const SPREAD: u64 = 4096;
/// The same where a tick that begins near its end cannot be made up for by borrowing the next.
const SPREAD_WITHOUT_LEAD: u64 = 256;

/// Why no ID can be taken now. A refused call changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocked {
    /// The generator has no worker, or is paused.
    Closed,
    /// The next tick is not yet granted and marked.
    Unmarked,
    /// The next tick lies too far ahead; it may be used from this time on.
    Until(i64),
    /// The layout has no ticks left.
    Ended,
}

/// Turns ticks on one worker number into IDs, for any number of threads.
#[derive(Debug)]
pub struct Flake {
    bits: Bits,
    salt: u64,
    last: AtomicU64,
    limit: AtomicU64,
    /// IDs taken, less the position within the current tick. Kept so that only a change of tick counts.
    carried: AtomicU64,
}

impl Flake {
    /// A closed generator. `salt` is any random number.
    pub fn new(bits: Bits, salt: u64) -> Self {
        Self {
            bits,
            salt,
            last: AtomicU64::new(CLOSED),
            limit: AtomicU64::new(0),
            carried: AtomicU64::new(0),
        }
    }

    /// Takes 1 to `wanted` IDs from one tick, at most `max_lead` ticks ahead of `now_ms`.
    #[inline]
    pub fn take(&self, now_ms: i64, wanted: u64, max_lead: u64) -> Result<IdRange, Blocked> {
        let (shift, top) = (self.bits.time_shift(), self.bits.per_tick() - 1);
        let mut last = self.last.load(Acquire);
        loop {
            // The tick of `last` was within the limit and the lead when it was begun.
            let same_tick = last & top != top && now_ms < self.bits.start_ms((last >> shift) + 1);
            let first = if same_tick { last + 1 } else { self.begin_tick(last, now_ms, max_lead)? };
            let count = wanted.min(top - (first & top) + 1);
            match self.last.compare_exchange_weak(last, first + count - 1, AcqRel, Acquire) {
                Ok(_) if same_tick => return Ok(IdRange::run(first, count)),
                Ok(_) => {
                    self.carried.fetch_add(((last & top) + 1).wrapping_sub(first & top), Relaxed);
                    return Ok(IdRange::run(first, count));
                }
                Err(newer) => last = newer,
            }
        }
    }

    /// The first ID of the tick that follows `last`.
    #[cold]
    fn begin_tick(&self, last: u64, now_ms: i64, max_lead: u64) -> Result<u64, Blocked> {
        if last == CLOSED {
            return Err(Blocked::Closed);
        }
        let (old, now) = (self.bits.split(last), self.bits.tick_at(now_ms));
        let tick = now.max(old.tick + 1);
        if tick > self.bits.last_tick() {
            return Err(Blocked::Ended);
        }
        if tick - now > max_lead {
            return Err(Blocked::Until(self.bits.start_ms(tick - max_lead)));
        }
        if tick > self.limit.load(Acquire) {
            return Err(Blocked::Unmarked);
        }
        // Under full load every sequence number is needed, and they spread by themselves.
        let saturated = tick == old.tick + 1 && old.sequence == self.bits.per_tick() - 1;
        let spread = if max_lead == 0 { SPREAD_WITHOUT_LEAD } else { SPREAD }.min(self.bits.per_tick());
        let sequence = if saturated { 0 } else { mix(tick ^ self.salt) % spread };
        Ok(self.bits.join(Fields { tick, sequence, ..old }))
    }

    /// Starts a closed generator on a worker, with the ticks above `after` and up to `limit`.
    /// `after` must be at least what [`close`](Self::close) last returned.
    pub fn open(&self, datacenter: u64, worker: u64, after: u64, limit: u64) {
        let (tick, sequence) = (after.min(self.bits.last_tick()), self.bits.per_tick() - 1);
        self.carried.fetch_sub(self.bits.per_tick(), Relaxed);
        self.limit.store(limit, Release);
        self.last.store(self.bits.join(Fields { tick, datacenter, worker, sequence }), Release);
    }

    /// Lets the open generator use the ticks up to `limit`.
    pub fn allow(&self, limit: u64) {
        self.limit.store(limit, Release);
    }

    /// The last tick that may be used.
    pub fn limit(&self) -> u64 {
        self.limit.load(Acquire)
    }

    /// Stops all issuing at once, and returns the last tick used if the generator was open.
    pub fn close(&self) -> Option<u64> {
        let last = self.fields(self.last.swap(CLOSED, AcqRel))?;
        self.carried.fetch_add(last.sequence + 1, Relaxed);
        Some(last.tick)
    }

    /// The last tick used, if the generator is open.
    pub fn last_tick(&self) -> Option<u64> {
        self.fields(self.last.load(Acquire)).map(|last| last.tick)
    }

    /// How many IDs were taken. While others take, it may be off by one tick's worth.
    pub fn issued(&self) -> u64 {
        let carried = self.carried.load(Acquire);
        let in_tick = self.fields(self.last.load(Acquire)).map_or(0, |last| last.sequence + 1);
        carried.wrapping_add(in_tick).cast_signed().max(0).unsigned_abs()
    }

    fn fields(&self, last: u64) -> Option<Fields> {
        (last != CLOSED).then(|| self.bits.split(last))
    }
}

/// Scatters neighbouring numbers, so that no calling rhythm lines up with the starts of ticks.
fn mix(number: u64) -> u64 {
    let fold = |number: u64| {
        let product = u128::from(number) * 0x9E37_79B9_7F4A_7C15;
        (product >> 64) as u64 ^ product as u64
    };
    fold(fold(number))
}
