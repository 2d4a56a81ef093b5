//! The ceiling of keys, of which there are too many to have one each.
//!
//! Invariant: a member raises no key by more than its slice. Slices are counted against one ceiling,
//! so no key is further ahead of a store than the open slices and what is left below that ceiling.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use super::ceiling::{MINUTE_MS, ROOM_MINUTES};
use super::{Ceiling, Line, Subject, Term};
use crate::clock::StoreTime;
use crate::counter::Value;
use crate::keys::KeyName;
use crate::protocol::numbering::Period;

/// For how long a member uses a slice. The store counts it for three times as long.
const LIFE_MS: u64 = 5 * MINUTE_MS;
/// The smallest slice is one part in this many of the margin.
const SLICES_A_MARGIN: u64 = 16;

/// One member's right to raise keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slice {
    /// By how much, each.
    size: u64,
    /// By how much the member keeps raising its busiest key in a minute.
    pace: u64,
    at: StoreTime,
}

impl Slice {
    /// A slice for raising all keys once, `by` so much.
    pub fn once(by: u64, now: StoreTime) -> Self {
        Self { size: by, pace: 0, at: now }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Slices {
    /// The sum of all so far. It is never put back, since the bound is measured from what survived.
    taken: u64,
    /// The store's count of recoveries when the open ones were taken.
    recoveries: u64,
    /// By seat.
    open: BTreeMap<u64, Slice>,
}

impl Line {
    /// How far any key may be ahead of what this store has of it.
    pub fn key_bound(&self) -> u64 {
        let open = self.slices.open.values().map(|slice| slice.size);
        let untaken = match self.ceiling.reach {
            u64::MAX => u64::MAX,
            reach => reach.saturating_sub(self.slices.taken),
        };
        open.fold(untaken, u64::saturating_add)
    }

    /// Whether its slices and their period lie within `ceiling`, which may be lower than its own.
    pub fn has_slices_within(&self, mut ceiling: Ceiling) -> bool {
        self.slices.taken > 0 && !ceiling.raise_to(Ceiling { reach: self.slices.taken, ..self.ceiling })
    }

    /// Ends all slices, and moves past the ceiling by `skipped`. A server that was left may have counted up to it.
    pub(super) fn close_slices(&mut self, skipped: u64) {
        self.ceiling.reach = self.ceiling.reach.saturating_add(skipped);
        self.slices.taken = self.ceiling.reach;
        self.slices.open.clear();
    }

    /// Whether the bound of keys is above their margin, and may come down with a new slice.
    pub fn is_roomy(&self, subject: &Subject<'_>) -> bool {
        self.slices.open.values().any(|slice| slice.size.max(slice.pace) > least_slice(subject))
            || self.room > subject.margin(span(subject))
    }

    /// Gives the member in `seat` the `slice` for `period`, in place of its last.
    pub fn take_slice(
        &mut self,
        subject: &Subject<'_>,
        term: &Term,
        seat: u64,
        slice: Slice,
        period: Period,
    ) {
        if self.slices.recoveries < term.recoveries {
            self.slices.recoveries = term.recoveries;
            self.close_slices(0);
        }
        let Slices { taken, open, .. } = &mut self.slices;
        open.retain(|_, other| slice.at.since(other.at) < 3 * LIFE_MS.cast_signed());
        open.insert(seat, slice);
        let pace = open.values().map(|slice| slice.pace).fold(0, u64::saturating_add);
        let (span, old) = (span(subject), self.ceiling.reach);
        self.room = pace.saturating_mul(ROOM_MINUTES).min(span / 4).max(subject.margin(span) / 2);
        // A ceiling cannot fall, so room that is no longer needed is used up.
        *taken = taken.saturating_add(slice.size).max(old.saturating_sub(self.room));
        if old.saturating_sub(*taken) <= self.room / 2 {
            self.ceiling.reach = taken.saturating_add(self.room).max(old);
        }
        if *taken > old && slice.size > slice.pace.max(subject.margin(span)) {
            self.jumped = Some(slice.at);
        }
        self.ceiling.value = self.ceiling.value.max(Value(subject.numbering.values(period).end));
    }
}

/// How many numbers a key has in a period.
fn span(subject: &Subject<'_>) -> u64 {
    subject.numbering.plan.end - subject.numbering.plan.start
}

fn least_slice(subject: &Subject<'_>) -> u64 {
    subject.margin(span(subject)).div_ceil(SLICES_A_MARGIN)
}

/// What a member has used of its slice.
#[derive(Debug, Default)]
pub struct Allowance {
    slice: Slice,
    taken_ms: u64,
    /// By a short hash of the key, which bounds the memory. Keys that share one only use a slice up sooner.
    used: HashMap<u16, u64, FixedState>,
    most_used: u64,
    /// When it last needed a jump.
    jumped_ms: Option<u64>,
    is_for_once: bool,
}

impl Allowance {
    /// Counts `raises`, each of one key. Returns whether the slice allows them.
    pub fn charge(&mut self, raises: &[(&KeyName, u64)], mono_ms: u64) -> bool {
        let most_used = tally(&mut self.used, raises).max(self.most_used);
        let is_allowed = most_used <= self.slice.size && mono_ms - self.taken_ms < LIFE_MS;
        self.most_used = if is_allowed { most_used } else { self.most_used };
        is_allowed
    }

    /// The least slice that allows `raises`.
    pub fn need(raises: &[(&KeyName, u64)]) -> u64 {
        tally(&mut HashMap::default(), raises)
    }

    /// Whether its slice was for one jump, and would only enlarge a skip once that is written.
    pub fn is_for_once(&self) -> bool {
        self.is_for_once
    }

    /// Whether its slice is a minute old.
    pub fn is_old(&self, mono_ms: u64) -> bool {
        mono_ms - self.taken_ms >= MINUTE_MS
    }

    /// The allowance to follow this one: about a minute's use, and at least `need`. Take its slice before using it.
    pub fn next(&self, subject: &Subject<'_>, need: u64, now: StoreTime, mono_ms: u64) -> (Self, Slice) {
        let age_ms = (mono_ms - self.taken_ms).max(MINUTE_MS / 2);
        let by_use = self.most_used.saturating_mul(MINUTE_MS) / age_ms;
        // A slice that ended early, as at a recovery, says little of the pace.
        let kept = if self.is_old(mono_ms) { 0 } else { self.slice.pace };
        let lasting = if self.is_for_once { self.slice.pace } else { by_use.max(kept) };
        let is_jump = need > lasting.max(subject.margin(span(subject)));
        let jumps_again = is_jump && self.jumped_ms.is_some_and(|jumped_ms| mono_ms - jumped_ms < MINUTE_MS);
        let pace = if jumps_again { need } else { lasting }.min(span(subject) / SLICES_A_MARGIN);
        let slice = Slice { size: pace.max(need).max(least_slice(subject)), pace, at: now };
        let (jumped_ms, is_for_once) =
            (is_jump.then_some(mono_ms).or(self.jumped_ms), is_jump && need > pace);
        (Self { slice, taken_ms: mono_ms, jumped_ms, is_for_once, ..Self::default() }, slice)
    }
}

/// Adds `raises` to what is `used`, and returns the highest of those sums.
fn tally(used: &mut HashMap<u16, u64, FixedState>, raises: &[(&KeyName, u64)]) -> u64 {
    // Hashed first, so that the next loop's waits for memory overlap.
    let raises: Vec<_> =
        raises.iter().map(|(key, by)| (FixedState::default().hash_one(key) as u16, *by)).collect();
    let mut most = 0;
    for (hash, by) in raises {
        let sum = used.entry(hash).or_default();
        *sum = sum.saturating_add(by);
        most = most.max(*sum);
    }
    most
}
