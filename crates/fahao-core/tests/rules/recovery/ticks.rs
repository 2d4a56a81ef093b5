//! The ceilings of slots, and how far a skip takes a snowflake.

use fahao_core::clock::StoreTime;
use fahao_core::counter::Value;
use fahao_core::plan::{FlakePlan, Source};
use fahao_core::protocol::recovery::{Ceiling, Skip};
use fahao_core::protocol::slot::Slot;

use crate::{plan, unix_ms};

const BUDGET_MS: Option<u64> = Some(200_000);
/// That budget, the lead, the mark and a little skew.
const USUAL: u64 = 208_000;

/// A snowflake of millisecond ticks, a time, and its tick.
fn flake() -> (FlakePlan, StoreTime, u64) {
    let Source::Snowflake(plan) = plan(r#"{"kind":"snowflake","max_lead":"3s"}"#).unwrap().source else {
        panic!("no snowflake")
    };
    let at = StoreTime(unix_ms("2026-12-01T00:00:00Z"));
    let now = plan.bits.tick_at(at.0);
    (plan, at, now)
}

#[test]
fn a_snowflake_skips_a_missing_members_budget_its_renewal_and_its_lead() {
    let (plan, at, now) = flake();
    for (is_witnessed, renewing) in [(false, 10_000), (true, 70_000)] {
        let skip = Skip { at, budget_ms: BUDGET_MS, is_witnessed, ..Skip::default() };
        assert_eq!(skip.last_tick(&plan), now + USUAL + renewing);
    }
}

#[test]
fn a_skip_goes_by_the_longest_budget_and_the_latest_time() {
    let (plan, at, _) = flake();
    let skip = Skip { at, budget_ms: BUDGET_MS, ..Skip::default() };
    let further = |other: Skip| other.last_tick(&plan) - skip.last_tick(&plan);
    assert_eq!(further(Skip { has_default_budget: true, ..skip }), 86_400_000 - 200_000);
    assert_eq!(further(Skip { has_default_budget: true, budget_ms: Some(90_200_000), ..skip }), 90_000_000);
    assert_eq!(further(Skip { shown: Some(StoreTime(at.0 + 500)), ..skip }), 500);
}

#[test]
fn a_grant_that_reaches_further_than_usual_needs_a_ceiling_with_room() {
    let (plan, at, now) = flake();
    let needed = |known, horizon, budget_ms| {
        let known = Ceiling { value: Value(known), reach: 0 };
        known.for_horizon(now + horizon, at, budget_ms, &plan).map(|ceiling| ceiling.value.0 - now - horizon)
    };
    assert_eq!(needed(0, USUAL, BUDGET_MS), None);
    assert_eq!(needed(0, USUAL + 1, BUDGET_MS), Some(200_000));
    assert_eq!(needed(now + 900_000, 900_000, BUDGET_MS), None);
    assert_eq!(needed(now + 900_000, 900_001, BUDGET_MS), Some(200_000));
    assert_eq!(needed(0, 90_000_000, None), Some(1_200_000));
}

#[test]
fn a_skip_keeps_a_held_slot_for_its_holder_and_takes_any_slot_past_its_ceiling() {
    let (plan, at, now) = flake();
    let skip = Skip { term: 7, at, budget_ms: BUDGET_MS, ..Skip::default() };
    let last = skip.last_tick(&plan);
    let released = |horizon| Slot { horizon, ..Slot::default() };
    let held = |horizon| Slot { holder: Some("a".into()), ..released(horizon) };
    let kept = |horizon| Slot { after_skip: Some(7), ..held(horizon) };
    let skewed = |skew_ms, slot| Slot { skew_ms: Some(skew_ms), ..slot };
    for (found, ceiling, extended) in [
        (skewed(-500, held(now)), 0, skewed(-500, kept(last))),
        (skewed(500, held(now)), 0, skewed(500, kept(last + 500))),
        (held(now), 0, kept(last)),
        (held(last + 9), 0, kept(last + 9)),
        (held(now), now + USUAL + 5, kept(last + 5)),
        (held(now - 1), now + USUAL, held(now - 1)),
        (held(now - 1), now + USUAL + 5, released(last + 5)),
        (released(now), now + USUAL, released(now)),
        (released(now), now + USUAL + 1, released(last + 1)),
        (released(last + 9), now + USUAL + 1, released(last + 9)),
    ] {
        assert_eq!(skip.extend(found.clone(), ceiling, &plan), extended, "{found:?}, {ceiling}");
    }
}
