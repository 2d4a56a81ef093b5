//! The one stopped state of a counter, of the keys in a store, or of a ledger.
//!
//! Invariant: a hold ends only together with a floor, or with the period that it is about.

use serde::{Deserialize, Serialize};

use super::{Family, Location, SequenceRecord};
use crate::counter::Value;
use crate::protocol::numbering::Numbering;
use crate::{Error, error};

/// Orders the holds of one location. It follows a clock, so that a new hold outranks a release that its maker has not heard of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HoldId(u64);

/// Why a location is held, from the least to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// It is below what a node was granted, and no failover explains that.
    Rewound,
    /// A node did not answer for it after a loss, and it may not or cannot skip.
    Unanswered,
    /// So too, and a ledger may have entries that nobody was shown, whose numbers another server has given out.
    Diverged,
}

/// Nothing is granted at a location while it has one.
#[serde_with::skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    /// Which one it is.
    pub id: HoldId,
    /// Why it was made.
    pub reason: Reason,
    /// A counter is known to have granted up to this.
    pub least: Value,
    /// It does not concern periods that begin with this value or later.
    pub until: Option<Value>,
}

/// From where a location goes on when it is released.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Floor {
    /// A counter, from this value.
    Counter(Value),
    /// Each key `by` so much further, in the period from `start`.
    Keys { by: u64, start: Value },
    /// A ledger, after the entries that an operator has put into it.
    Entries,
}

impl Location {
    /// A hold that outranks all that it has had.
    pub fn new_hold(&self, reason: Reason, least: Value, now_ms: i64) -> Hold {
        let HoldId(last) = self.hold.map_or(self.released, |hold| hold.id);
        Hold { id: HoldId(now_ms.max(0).unsigned_abs().max(last + 1)), reason, least, until: None }
    }

    /// Takes `hold` on, unless that has been released. Two holds become one that stops as much as both.
    pub fn take_hold(&mut self, hold: Hold) {
        let both = |other: Hold| Hold {
            reason: hold.reason.max(other.reason),
            least: hold.least.max(other.least),
            until: hold.until.zip(other.until).map(|(one, other)| one.max(other)),
            ..if hold.id > other.id { hold } else { other }
        };
        if hold.id > self.released {
            self.hold = Some(self.hold.map_or(hold, both));
        }
    }

    /// Raises it to `floor`, and ends the hold that an operator has `seen`, but no later one.
    pub fn release(&mut self, seen: Option<Hold>, floor: Floor) {
        match floor {
            Floor::Counter(Value(floor)) => self.floor = self.floor.max(floor),
            Floor::Keys { by, start } => self.keys.skip(by, start.0),
            Floor::Entries => {}
        }
        self.take_release(seen.map_or(self.released, |hold| hold.id));
    }

    pub(super) fn take_release(&mut self, released: HoldId) {
        self.released = self.released.max(released);
        self.hold = self.hold.filter(|hold| hold.id > self.released);
    }

    /// Whether not even the entries that its ledger has can be trusted.
    pub fn has_diverged(&self) -> bool {
        self.hold.is_some_and(|hold| hold.reason == Reason::Diverged)
    }

    /// Its hold, if that concerns the period from `start`.
    pub fn hold_from(&self, start: Value) -> Option<Hold> {
        self.hold.filter(|hold| hold.until.is_none_or(|until| start < until))
    }
}

impl SequenceRecord {
    /// What callers of the sequence `name` are told at `now_ms`, if `location` is held.
    pub fn stoppage_at(&self, name: &str, location: &Location, now_ms: i64) -> Option<Error> {
        location.hold?;
        let numbering = Numbering::of(&self.plan().ok()?)?;
        let hold = location.hold_from(Value(numbering.values(numbering.period_at(now_ms)).start))?;
        Some(self.refusal(name, location, hold.reason))
    }

    /// The same for any of its locations.
    pub fn stoppage(&self, name: &str, now_ms: i64) -> Option<Error> {
        self.active().find_map(|location| self.stoppage_at(name, location, now_ms))
    }

    /// What callers are told while `location` is held for `reason`.
    pub fn refusal(&self, name: &str, location: &Location, reason: Reason) -> Error {
        let store = &location.store;
        let why = match (self.family(), reason) {
            (Family::Ledger, _) => {
                return error!(
                    StoreRewound,
                    "the ledger {name:?} has stopped, since store {store:?} may have lost entries that no running node \
                     remembers. Find the last numbers that your applications were given, and run `fahao ledger resume {name:?} --from FILE`"
                );
            }
            (_, Reason::Rewound) => "has lost grants, as after a restore or a failover",
            (_, Reason::Unanswered | Reason::Diverged) => {
                "may have lost grants, and may not skip them or has too few numbers left for that"
            }
        };
        error!(
            StoreRewound,
            "the counter of {name:?} in store {store:?} {why}. Run `fahao sequence advance {name:?} --by MARGIN`, with a \
             margin above what other nodes may have reserved since"
        )
    }
}
