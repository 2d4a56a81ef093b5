//! A store's roster: one numbered seat for each process that takes grants.
//!
//! Invariant: a seat's beat only rises, whoever sits in it. So a lower one proves a loss.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Past, Term};
use crate::clock::StoreTime;
use crate::health::Ailment;
use crate::record::{Unknown, is_default};

/// A member that has not beaten for this long is silent.
const SILENT_MS: i64 = 5000;
/// A process that joins may strike off a member that has been silent for this long.
const ABANDONED_MS: i64 = 120_000;

/// Whether a seat's member has to answer in a recovery.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// It has to.
    #[default]
    Member,
    /// It signed off.
    Left,
    /// Another struck it off.
    Struck,
}

/// What a member says of itself.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Its node's name.
    pub name: String,
    /// Where it listens, if it is a server.
    pub address: Option<String>,
    /// Its release.
    pub version: String,
    /// When it started.
    pub started_ms: i64,
    /// The IDs that it issues in a thousand seconds, at its present pace.
    pub rate: u64,
    /// Those of them that need no token.
    pub open_rate: u64,
    /// Its `outage_budget`, if that is set.
    pub budget_ms: Option<u64>,
    /// Whether it has been given a witness.
    #[serde(skip_serializing_if = "is_default")]
    pub has_witness: bool,
    /// What ails it, once it has looked.
    pub ailments: Option<Vec<Ailment>>,
}

/// A moment before which all that was confirmed to a member is in any store that has this beat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Covered {
    /// By the member's own count of what it has learnt.
    pub activity: u64,
    /// By the store's clock.
    #[serde(rename = "store_ms")]
    pub at: StoreTime,
}

/// What a member says once it has put back what it knows.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    /// The term that it answers.
    pub term: u64,
    /// What it or its state file knew of the store.
    pub past: Option<Past>,
    /// Whether that is this very process's.
    pub has_run: bool,
    /// The first of the sequences that it could not put back in full, and has left a skip on.
    pub short: Vec<String>,
    /// Whether there is any that it could do neither for.
    pub is_partial: bool,
}

/// The record.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    /// The random identity of the process.
    pub member: u64,
    /// Rises with every write.
    pub beat: u64,
    /// The store's time at the member's last beat.
    #[serde(rename = "store_ms")]
    pub at: StoreTime,
    /// The count of joins in the term that the member is in. Absent in format 1.
    pub joins: Option<u64>,
    /// Whether the member has to answer.
    pub presence: Presence,
    /// What the store is sure to have. It trails the beat, which may land on a server that lost writes.
    pub covered: Covered,
    /// The member's answer, until the term is open again.
    pub answer: Option<Answer>,
    /// What the member says of itself.
    pub profile: Profile,
    /// What a later release has added.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Seat {
    /// Whether `member` sits here.
    pub fn is_held_by(&self, member: u64) -> bool {
        self.member == member && self.presence == Presence::Member
    }

    /// Whether its member still beats at `now`.
    pub fn is_up(&self, now: StoreTime) -> bool {
        self.presence == Presence::Member && now.since(self.at) <= SILENT_MS
    }

    /// Whether its member has been silent for so long that a process which joins may strike it off.
    pub fn is_abandoned(&self, now: StoreTime) -> bool {
        self.presence == Presence::Member && now.since(self.at) > ABANDONED_MS
    }

    /// Its answer to `term`, if it has one.
    pub fn answer_to(&self, term: &Term) -> Option<&Answer> {
        self.answer.as_ref().filter(|answer| answer.term == term.id)
    }

    /// The next write by someone who only changes the presence.
    pub fn with_presence(&self, presence: Presence) -> Self {
        Self { beat: self.beat + 1, presence, ..self.clone() }
    }
}

/// The seat for `member`: its own, one that a node of its name has left, the one vacant longest, or a new one.
pub fn choose_seat(seats: &BTreeMap<u64, Seat>, member: u64, name: &str) -> u64 {
    let open = seats.iter().filter(|(_, seat)| seat.member == member || seat.presence != Presence::Member);
    let best = open.min_by_key(|(_, seat)| (!seat.is_held_by(member), seat.profile.name != name, seat.at));
    best.map_or_else(|| seats.keys().next_back().map_or(0, |last| last + 1), |(number, _)| *number)
}
