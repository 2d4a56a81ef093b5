//! Ceilings, which make a skip a bound and not a guess.
//!
//! Invariant: no grant passes a ceiling that the store and the granted node's state file do not both have.

use serde::{Deserialize, Serialize};

use super::slices::Slices;
use super::{GRACE_MS, LONGEST_LOSS_MS, Repair, Subject, Term};
use crate::clock::StoreTime;
use crate::counter::Value;
use crate::protocol::numbering::Numbering;
use crate::record::{Unknown, is_default};

/// A ceiling leaves room for this long at the rate of the whole fleet.
pub(super) const ROOM_MINUTES: u64 = 20;
/// A burst that is shorter than this does not pass for a rate.
pub(super) const MINUTE_MS: u64 = 60_000;

/// How far grants may go on one line. Each part only rises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ceiling {
    /// A counter grants only below this. Keys use no period that begins above it.
    pub value: Value,
    /// The slices of keys add up to no more than this. A ledger's count has come to this.
    #[serde(skip_serializing_if = "is_default")]
    pub reach: u64,
}

impl Ceiling {
    /// Takes in `other`, and returns whether that raised it.
    pub fn raise_to(&mut self, other: Self) -> bool {
        let highest = Self { value: self.value.max(other.value), reach: self.reach.max(other.reach) };
        std::mem::replace(self, highest) != highest
    }
}

/// What the store of a counter, of keys or of a ledger has about it for recovery. It outlives a lost definition.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    /// Its ceiling.
    pub ceiling: Ceiling,
    /// Where skips have taken its counter, or what was put back under a seal.
    pub floor: Value,
    /// What its last skip came to.
    pub repair: Option<Repair>,
    /// Whether a member could not put all of it back, so that it skips even if nothing else does.
    #[serde(skip_serializing_if = "is_default")]
    pub is_short: bool,
    /// When its ceiling last jumped.
    pub(super) jumped: Option<StoreTime>,
    /// How many of the store's skips lie behind it.
    pub(super) skips: u64,
    /// The room that the last raise left, and from which value at what time.
    pub(super) room: u64,
    pub(super) raised: Option<(Value, StoreTime)>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) slices: Slices,
    #[serde(flatten)]
    unknown: Unknown,
}

/// What a counter's ceiling is to allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    /// Where the counter stands.
    pub value: Value,
    /// The value that has to be reached,
    pub end: Value,
    /// and how many below that are to be granted at once.
    pub width: u64,
    /// Whether they go into a ring, which gives them out only by and by.
    pub is_refill: bool,
}

impl Line {
    /// A line that the store lacks. Until a skip has been swept, it may be one that the store has lost.
    pub fn new(term: &Term) -> Self {
        Self { skips: term.skips.saturating_sub(term.is_sweeping().into()), ..Self::default() }
    }

    /// A sequence's first line. Soon after a skip, an application may be creating again what the store has lost.
    pub fn first(term: &Term, now: StoreTime) -> Self {
        // A skip of format 1 has no windows. It was taken by sequences that have no line to show for it.
        let guessed = term.last_skip.filter(|skip| !skip.is_witnessed && skip.windows > 0);
        match guessed.filter(|skip| now.since(skip.at) <= LONGEST_LOSS_MS) {
            Some(_) => Self { skips: term.skips.saturating_sub(1), ..Self::default() },
            None => Self::new(term),
        }
    }

    /// Whether it has to skip before anything is granted in `term`.
    pub fn owes_skip(&self, term: &Term) -> bool {
        self.is_short || self.skips < term.skips
    }

    /// Takes in a `ceiling` that a member puts back, which knows of so many `skips`. A later one has fallen short of it.
    pub fn put_back(&mut self, ceiling: Ceiling, skips: u64, term: &Term) {
        self.is_short |= self.ceiling.raise_to(ceiling) && self.skips.max(term.skips) > skips;
    }

    /// Takes in the ceiling that the witness has. A line that the store has lost altogether skips.
    pub fn take_witnessed(&mut self, ceiling: Ceiling, is_stored: bool) {
        self.ceiling.raise_to(ceiling);
        self.is_short |= !is_stored;
    }

    /// How long to wait before using it, so that the other members see a ceiling that has jumped.
    pub fn wait_ms(&self, now: StoreTime) -> u64 {
        self.jumped.map_or(0, |at| GRACE_MS.unsigned_abs().saturating_sub(now.since(at).unsigned_abs()))
    }

    /// Whether a counter that has come to `value` has used more than half of its room, and could have more.
    pub fn is_low(&self, numbering: &Numbering, value: Value) -> bool {
        self.ceiling.value.above(value) < self.room.div_ceil(2).max(1)
            && self.ceiling.value.0 < numbering.values(numbering.period_of(value.0)).end
    }

    /// Raises the ceiling of a counter, if `need` would leave it low.
    pub fn raise(&mut self, subject: &Subject<'_>, need: Need, now: StoreTime) {
        let (numbering, old) = (subject.numbering, self.ceiling.value);
        if !self.is_low(numbering, need.end) {
            return;
        }
        let period_of = |value: Value| numbering.period_of(value.0);
        let values = numbering.values(period_of(need.end));
        let left = Value(values.end).above(need.end);
        let by_rate = self.raised.filter(|(from, _)| period_of(*from) == period_of(need.value)).map_or(
            0,
            |(from, at)| {
                let elapsed_ms = now.since(at).unsigned_abs().max(MINUTE_MS);
                need.value.above(from).saturating_mul(ROOM_MINUTES * MINUTE_MS) / elapsed_ms
            },
        );
        let has_run_out =
            need.width > 0 && self.floor < old && old < need.end && period_of(old) == period_of(need.end);
        let doubled = need.width.max(if has_run_out { self.room } else { 0 }).saturating_mul(2);
        // A quarter, so that a skip to the ceiling leaves most of the numbers.
        self.room = by_rate.max(doubled).min(left / 4).max(subject.margin(left)).min(left);
        self.raised = Some((need.end, now));
        self.ceiling.value = old.max(need.end.plus(self.room));
        // A skip by the margin alone would not cover this, should no other member see it.
        let is_jump =
            need.end.above(need.value.max(self.floor).max(Value(values.start))) > subject.margin(left);
        if is_jump && old < need.end && !need.is_refill {
            self.jumped = Some(now);
        }
    }
}
