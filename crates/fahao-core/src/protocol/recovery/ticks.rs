//! What a skip does to the slots of a snowflake.
//!
//! Invariant: a slot is granted no further than a skip would take it, or else than its ceiling.

use super::ceiling::{MINUTE_MS, ROOM_MINUTES};
use super::{Ceiling, LEASE_MS, Skip, WITNESSED_MS};
use crate::clock::StoreTime;
use crate::counter::Value;
use crate::plan::FlakePlan;
use crate::protocol::slot::{self, Slot};

fn longest_budget_ms(outage_budget_ms: Option<u64>, plan: &FlakePlan) -> u64 {
    slot::budget_ms(u64::MAX, outage_budget_ms, plan.bits.workers())
}

/// How far a grant reaches that is made `at` that time, by a node whose clock is the store's.
fn usual_reach(at: StoreTime, outage_budget_ms: Option<u64>, plan: &FlakePlan) -> u64 {
    let budget = plan.bits.ticks_in(longest_budget_ms(outage_budget_ms, plan));
    plan.bits.tick_at(at.0).saturating_add(budget).saturating_add(plan.max_lead)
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
        let is_covered = horizon <= usual_reach(now, outage_budget_ms, plan).max(self.value.0);
        let room_ms = longest_budget_ms(outage_budget_ms, plan).min(ROOM_MINUTES * MINUTE_MS);
        (!is_covered).then(|| Self { value: Value(horizon).plus(plan.bits.ticks_in(room_ms)), ..self })
    }
}

impl Skip {
    /// The last tick that a missing member may have been granted on a slot without a ceiling.
    pub fn last_tick(&self, plan: &FlakePlan) -> u64 {
        self.past(usual_reach(self.at, self.budget_ms, plan), plan)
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
        let usual = usual_reach(self.at, self.budget_ms, plan);
        let horizon = slot.horizon.max(self.past(usual.max(ceiling), plan));
        if slot.holder.is_some() && slot.horizon >= plan.bits.tick_at(self.at.0) {
            Slot { horizon, after_skip: Some(self.term), ..slot }
        } else if ceiling > usual {
            Slot { horizon, holder: None, ..slot }
        } else {
            slot
        }
    }
}
