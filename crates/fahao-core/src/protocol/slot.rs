//! Worker slots: who may use which ticks on one worker number.
//!
//! Invariant: a process uses only ticks in `(floor, horizon]` of a [`Grant`] whose swap the store
//! confirmed. A slot's horizon falls only when its holder gives back ticks that it can never use.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::pool::Pool;
use crate::record::Unknown;

/// How far ahead a new node's grant reaches.
const FIRST_BUDGET_MS: u64 = 120_000;
/// How far ahead an old node's grant reaches, unless `outage_budget` says otherwise.
const FULL_BUDGET_MS: u64 = 24 * 3_600_000;
/// A crashed node parks its slot for its budget, so a small pool gets this much a slot and no more.
const BUDGET_PER_SLOT_MS: u64 = 90_000;

/// Missing members take the lowest unused numbers, so that many are left to them.
const LEFT_TO_THE_MISSING: usize = 8;

/// The record in the store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    /// A random name for the latest claim; none once released.
    pub holder: Option<String>,
    /// Ticks up to this one may have been used.
    pub horizon: u64,
    /// Who wrote the record last. Only a label: nothing is granted by it.
    pub label: String,
    /// That node's wall clock at the time.
    pub reported_unix_ms: i64,
    /// How far that clock was ahead of the store's, if the node knew.
    pub skew_ms: Option<i64>,
    /// The term of the store's last skip when this was written. No missing member holds more here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_skip: Option<u64>,
    /// What a later release has added.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// Ticks that the store has granted to this node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The slot's datacenter.
    pub datacenter: u64,
    /// The slot's worker number.
    pub worker: u64,
    /// The name of the claim.
    pub holder: String,
    /// The horizon found at the claim. Ticks up to it belong to others.
    pub floor: u64,
    /// The last tick granted.
    pub horizon: u64,
}

/// The ticks by which a node tells whether a slot is free.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// By its own time,
    pub own: u64,
    /// and by the store's.
    pub store: u64,
    /// How many it may borrow.
    pub max_lead: u64,
}

/// What a slot, as read from the store, says of a grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Nobody has claimed the slot since, so the grant may be extended.
    Held,
    /// Another claim followed. The grant stays valid, but cannot grow.
    Superseded,
    /// The store has forgotten the grant, and may give its ticks to another.
    Rewound,
}

impl Grant {
    /// Judges the grant by its slot.
    pub fn standing(&self, slot: Option<&Slot>) -> Standing {
        match slot {
            Some(slot) if slot.horizon < self.horizon => Standing::Rewound,
            Some(slot) if slot.holder.as_ref() == Some(&self.holder) => Standing::Held,
            Some(_) => Standing::Superseded,
            None => Standing::Rewound,
        }
    }

    /// The horizon to leave behind on release, when no tick above `last_used` was or will be used.
    pub fn released_horizon(&self, last_used: u64) -> u64 {
        self.floor.max(last_used.min(self.horizon))
    }
}

impl Slot {
    /// This slot, with `grant` again if the store has forgotten it.
    pub fn with_grant(self, grant: &Grant) -> Self {
        match grant.standing(Some(&self)) {
            Standing::Rewound => Self { holder: Some(grant.holder.clone()), horizon: grant.horizon, ..self },
            _ => self,
        }
    }

    /// This slot, past the ticks up to `mark` that a former holder has used.
    pub fn with_mark(self, mark: u64) -> Self {
        if self.horizon < mark { Self { holder: None, horizon: mark, ..self } } else { self }
    }

    /// This slot, without its holder if the `claim` of another reaches further.
    pub fn with_claim(self, claim: &Self) -> Self {
        let is_rival =
            self.holder.as_ref().zip(claim.holder.as_ref()).is_some_and(|(ours, other)| ours != other);
        if is_rival { self.with_mark(claim.horizon) } else { self }
    }

    /// Whether the slot may be claimed `now`.
    pub fn is_free(&self, now: Now) -> bool {
        match self.holder {
            // A skip leaves a slot to its holder until the store's clock has passed it.
            Some(_) => self.horizon < now.own.min(now.store),
            None => self.horizon < now.own.saturating_add(now.max_lead),
        }
    }
}

/// The numbers of `pool` that may be claimed, best first: this node's last, those whose horizon
/// has passed, unused ones if `unused` allows, and those released a little ahead.
pub fn candidates(
    slots: &BTreeMap<u64, Slot>,
    last: Option<u64>,
    now: Now,
    (pool, unused): (&Pool, bool),
) -> impl Iterator<Item = u64> {
    let free = move |passed: bool| {
        let fits = move |slot: &Slot| slot.is_free(now) && (slot.horizon < now.own) == passed;
        slots.iter().filter(move |(_, slot)| fits(slot)).map(|(number, _)| *number)
    };
    let own = last.filter(|number| slots.get(number).is_none_or(|slot| slot.is_free(now)));
    let never_used =
        unused.then(|| pool.numbers()).into_iter().flatten().filter(|number| !slots.contains_key(number));
    let others = free(true).chain(never_used).chain(free(false)).filter(move |number| Some(*number) != own);
    own.into_iter().chain(others).filter(|number| pool.has(*number))
}

/// The same while members that went missing in the skip of term `skip` may hold slots that nobody
/// saw them claim: free ones that were written since, and then high unused ones from a `random` place on.
pub fn careful_candidates(
    slots: &BTreeMap<u64, Slot>,
    skip: u64,
    now: Now,
    (pool, random): (&Pool, u64),
) -> impl Iterator<Item = u64> {
    let is_known = move |slot: &Slot| slot.after_skip == Some(skip) && slot.is_free(now);
    let known = slots.iter().filter(move |(_, slot)| is_known(slot)).map(|(number, _)| *number);
    let is_unused = |number: &u64| !slots.contains_key(number);
    let spared = pool.numbers().filter(is_unused).nth(LEFT_TO_THE_MISSING).unwrap_or(u64::MAX);
    let high = pool.without(0..spared.max(pool.at(pool.size() / 2).unwrap_or(0)));
    let first = random.checked_rem(high.size()).and_then(|index| high.at(index)).unwrap_or(0);
    let in_turn = high.without(0..first).numbers().chain(high.without(first..u64::MAX).numbers());
    known.filter(|number| pool.has(*number)).chain(in_turn.filter(is_unused))
}

/// How far ahead to keep a grant. It grows with the node's age, so that a crash loop parks a slot
/// only briefly while a settled node outlasts a long outage.
pub fn budget_ms(age_ms: u64, outage_budget_ms: Option<u64>, pool: u64) -> u64 {
    let by_pool = pool.saturating_mul(BUDGET_PER_SLOT_MS).clamp(FIRST_BUDGET_MS, FULL_BUDGET_MS);
    age_ms.saturating_mul(10).max(FIRST_BUDGET_MS).min(outage_budget_ms.unwrap_or(by_pool))
}
