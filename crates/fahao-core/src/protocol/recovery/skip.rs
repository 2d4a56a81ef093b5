//! What a skip does to each line, at its next use or when the sweep comes to it.

use serde::{Deserialize, Serialize};

use super::{Line, Term};
use crate::clock::StoreTime;
use crate::counter::Value;
use crate::definition::OnLoss;
use crate::protocol::keyed::Bounds;
use crate::protocol::numbering::{Numbering, Period};
use crate::protocol::reserve;
use crate::record::{Hold, Location, Reason, SequenceRecord};

const DEFAULT_MARGIN: u64 = 1_000_000;
const DEFAULT_KEY_MARGIN: u64 = 1000;

/// An operator's word to reopen a held store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    /// The least that every counter skips, in place of its margin.
    pub by: Option<u64>,
    /// That nothing is lost, so that nothing skips.
    pub as_is: bool,
}

/// A store's latest skip.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Skip {
    /// The term that it opened.
    pub term: u64,
    /// The number of its recovery.
    pub recovery: u64,
    /// When.
    #[serde(rename = "at_ms")]
    pub at: StoreTime,
    /// A later time that the store's clock is known to have shown, on this server or another.
    pub shown: Option<StoreTime>,
    /// The longest `outage_budget` that a member has set,
    pub budget_ms: Option<u64>,
    /// and whether another has the default, which may be longer.
    pub has_default_budget: bool,
    /// What an operator has given as the margin of all.
    pub by: Option<u64>,
    /// For how many times ten minutes nobody could answer. Ceilings may have risen unseen in each.
    pub windows: u64,
    /// Whether the witness has every ceiling that may have been lost.
    pub is_witnessed: bool,
    /// Whether the store may have writes that its last open term did not, as after a fail-back.
    pub has_diverged: bool,
    /// The member that is taking it to every sequence, until that is done.
    pub sweeper: Option<u64>,
}

impl Skip {
    /// This skip, standing for an `earlier` one too.
    pub(super) fn and(self, earlier: Self) -> Self {
        Self {
            shown: self.shown.max(earlier.shown),
            by: self.by.max(earlier.by),
            windows: self.windows.max(earlier.windows),
            is_witnessed: self.is_witnessed && earlier.is_witnessed,
            has_diverged: self.has_diverged || earlier.has_diverged,
            ..self
        }
    }
}

impl Term {
    /// Whether its last skip has yet to reach every sequence.
    pub fn is_sweeping(&self) -> bool {
        self.last_skip.is_some_and(|skip| skip.sweeper.is_some())
    }
}

/// Whose line it is.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The sequence.
    pub record: &'a SequenceRecord,
    /// Its numbering.
    pub numbering: &'a Numbering,
    /// The line's location.
    pub location: &'a Location,
}

impl Subject<'_> {
    /// The least that is skipped of it, with `left` numbers to go.
    pub(super) fn margin(&self, left: u64) -> u64 {
        let default = if self.record.is_keyed() { DEFAULT_KEY_MARGIN } else { DEFAULT_MARGIN };
        self.record.definition.margin.unwrap_or(default.min(left / 10)).max(1)
    }

    /// A hold until the end of `period`, if it has periods, or else until an advance to `least` or more.
    fn hold(&self, least: Value, period: Period, skip: &Skip) -> Repair {
        let until = self.numbering.resets().then(|| Value(self.numbering.values(period).end));
        Repair::Hold(Hold { until, ..self.location.new_hold(Reason::Unanswered, least, skip.at.0) })
    }
}

/// What a skip comes to on one line. Applying it again changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Repair {
    /// The counter gives up `by` numbers, and goes on from `to`.
    Counter { by: u64, to: Value },
    /// Each key gives up `by` numbers, which makes `total` with earlier skips, in the period from `start`.
    Keys { by: u64, total: u64, start: Value },
    /// It stops.
    Hold(Hold),
}

impl Repair {
    /// Makes the part of it that belongs in the sequence's record.
    pub fn apply(&self, location: &mut Location) {
        match *self {
            Self::Keys { total, start, .. } if total > location.keys.skipped => {
                location.keys.skip(total - location.keys.skipped, start.0);
            }
            Self::Keys { .. } | Self::Counter { .. } => {}
            Self::Hold(hold) => location.take_hold(hold),
        }
    }
}

impl Line {
    /// The skip that it owes in `term`, at `now`.
    pub fn owed_skip(&self, term: &Term, now: StoreTime) -> Skip {
        let of_store = term.last_skip.filter(|_| self.skips < term.skips).unwrap_or_default();
        if self.is_short { Skip { at: now, ..of_store } } else { of_store }
    }

    /// The skip of a counter that stands at `value`; none if it has no number left.
    pub fn repair_counter(&self, subject: &Subject<'_>, value: Value, skip: &Skip) -> Option<Repair> {
        let (Subject { record, numbering, location }, value) = (subject, value.max(self.floor));
        let period = numbering.period_of(value.max(self.ceiling.value).0).max(numbering.period_at(skip.at.0));
        let (period, values) = reserve::open_values(numbering, location.least(), &record.spent, period);
        let reached = value.max(Value(values.start));
        let left = Value(values.end).above(reached);
        let repair = match self.distance(subject, self.ceiling.value.above(reached), left, skip) {
            Some(by) => Repair::Counter { by, to: reached.plus(by) },
            None => subject.hold(reached, period, skip),
        };
        (left > 0).then_some(repair)
    }

    /// The skip of keys.
    pub fn repair_keys(&self, subject: &Subject<'_>, skip: &Skip) -> Repair {
        let Subject { numbering, location, .. } = subject;
        let period = numbering.period_of(self.ceiling.value.0).max(numbering.period_at(skip.at.0));
        let left = Bounds::new(numbering, &location.keys, period).room();
        match self.distance(subject, self.key_bound(), left, skip) {
            Some(by) => {
                let start = Value(numbering.values(period).start);
                Repair::Keys { by, total: location.keys.skipped.saturating_add(by), start }
            }
            None => subject.hold(Value(0), period, skip),
        }
    }

    /// The skip of a ledger that has come to `count`. It passes over no number, and goes on only if it is whole.
    pub fn repair_ledger(&self, location: &Location, count: u64, skip: &Skip) -> Option<Repair> {
        let is_whole = skip.is_witnessed && !skip.has_diverged && count >= self.ceiling.reach;
        let reason = if skip.has_diverged { Reason::Diverged } else { Reason::Unanswered };
        (!is_whole).then(|| Repair::Hold(location.new_hold(reason, Value(0), skip.at.0)))
    }

    /// How many of `left` numbers to give up, where `bound` may have been granted; none if it is held instead.
    fn distance(&self, subject: &Subject<'_>, bound: u64, left: u64, skip: &Skip) -> Option<u64> {
        let margin = subject.margin(left);
        let unseen =
            if skip.windows > 1 { margin.max(self.room).saturating_mul(skip.windows) } else { margin };
        let by = bound.max(skip.by.unwrap_or(unseen));
        (subject.record.definition.on_loss != Some(OnLoss::Refuse) && by <= left / 2).then_some(by)
    }

    /// Notes that it has taken the skip of `term` by `repair`.
    pub fn take(&mut self, repair: Option<Repair>, term: &Term) {
        (self.repair, self.is_short, self.skips) = (repair, false, self.skips.max(term.skips));
        match repair {
            Some(Repair::Counter { by, to }) => {
                self.floor = to;
                self.ceiling.value = self.ceiling.value.max(to);
                // What was skipped does not count towards the fleet's rate.
                self.raised = self.raised.map(|(from, at)| (from.plus(by), at));
            }
            Some(Repair::Keys { by, .. }) => self.close_slices(by),
            Some(Repair::Hold(_)) | None => {}
        }
    }
}
