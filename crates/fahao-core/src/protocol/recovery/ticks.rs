//! What a skip does to the slots of a snowflake.
//!
//! Invariant: a slot is granted no further than a skip would take it, or else than its ceiling.

use super::ceiling::{MINUTE_MS, ROOM_MINUTES};
use super::{Ceiling, LEASE_MS, Skip, WITNESSED_MS};
use crate::clock::StoreTime;
use crate::counter::Value;
use crate::plan::FlakePlan;
use crate::protocol::slot::{self, Slot};
use crate::protocol::worker::AHEAD_MS;

/// A node's time may be this far ahead of the store's before its slot needs a ceiling.
const USUAL_SKEW_MS: u64 = 3000;

fn longest_budget_ms(outage_budget_ms: Option<u64>, plan: &FlakePlan) -> u64 {
    slot::budget_ms(u64::MAX, outage_budget_ms, plan.bits.workers())
}

/// How far a grant reaches that is made `at` that time, by a node whose clock is right.
fn usual_reach(at: StoreTime, budget_ms: u64, plan: &FlakePlan) -> u64 {
    let ahead = [USUAL_SKEW_MS, AHEAD_MS, budget_ms].map(|ms| plan.bits.ticks_in(ms));
    ahead.into_iter().chain([plan.max_lead]).fold(plan.bits.tick_at(at.0), u64::saturating_add)
}

impl Ceiling {
    /// What a slot with this ceiling needs in its place before it is granted up to `horizon`, if anything.
    pub fn for_horizon(
        self,
        horizon: u64,
        now: StoreTime,
        outage_budget_ms: Option<u64>,
        plan: &FlakePlan,
    ) -> Option<Self> {
        let budget_ms = longest_budget_ms(outage_budget_ms, plan);
        let is_covered = horizon <= usual_reach(now, budget_ms, plan).max(self.value.0);
        let room_ms = budget_ms.min(ROOM_MINUTES * MINUTE_MS);
        (!is_covered).then(|| Self { value: Value(horizon).plus(plan.bits.ticks_in(room_ms)), ..self })
    }
}

impl Skip {
    /// The last tick that a missing member may have been granted on a slot without a ceiling.
    pub fn last_tick(&self, plan: &FlakePlan) -> u64 {
        self.past(self.usual_reach(plan), plan)
    }

    fn usual_reach(&self, plan: &FlakePlan) -> u64 {
        let default_ms = if self.has_default_budget { longest_budget_ms(None, plan) } else { 0 };
        let latest = self.shown.unwrap_or_default().max(self.at);
        usual_reach(latest, longest_budget_ms(self.budget_ms, plan).max(default_ms), plan)
    }

    /// `reach`, and as much more as an old primary may still grant.
    fn past(&self, reach: u64, plan: &FlakePlan) -> u64 {
        let renewing_ms = if self.is_witnessed { WITNESSED_MS + LEASE_MS } else { LEASE_MS };
        reach.saturating_add(plan.bits.ticks_in(renewing_ms)).min(plan.bits.last_tick())
    }

    /// `slot`, past all that a missing member may hold on it under its `ceiling`.
    ///
    /// One that is held is kept for its holder, since nobody else can have claimed it in the lost time.
    /// Any other is not known since this skip, and so is not claimed before [`last_tick`](Self::last_tick).
    pub fn extend(&self, slot: Slot, ceiling: u64, plan: &FlakePlan) -> Slot {
        let usual = self.usual_reach(plan);
        let past = |reach: u64| slot.horizon.max(self.past(reach.max(ceiling), plan));
        if slot.holder.is_some() && slot.horizon >= plan.bits.tick_at(self.at.0) {
            // An old copy of the store has only an old ceiling.
            let skew = plan.bits.ticks_in(slot.skew_ms.unwrap_or(0).max(0).unsigned_abs());
            Slot { horizon: past(usual.saturating_add(skew)), after_skip: Some(self.term), ..slot }
        } else if ceiling > usual {
            Slot { horizon: past(usual), holder: None, ..slot }
        } else {
            slot
        }
    }
}
