use std::collections::BTreeMap;

use fahao_core::plan::{Plan, Source};
use fahao_core::protocol::pool::Pool;
use fahao_core::protocol::slot::{Grant, Now, Slot, Standing, budget_ms, candidates, careful_candidates};

const NOW: Now = Now { own: 100, store: 100, max_lead: 10 };

fn slot(holder: Option<&str>, horizon: u64) -> Slot {
    Slot { holder: holder.map(String::from), horizon, ..Slot::default() }
}

fn grant() -> Grant {
    Grant { datacenter: 0, worker: 1, holder: "me".into(), floor: 50, horizon: 100 }
}

#[test]
fn a_grant_grows_only_while_its_slot_names_it_and_remembers_it() {
    for (found, standing) in [
        (Some(slot(Some("me"), 100)), Standing::Held),
        (Some(slot(Some("me"), 150)), Standing::Held),
        (Some(slot(Some("other"), 150)), Standing::Superseded),
        (Some(slot(None, 100)), Standing::Superseded),
        (Some(slot(Some("me"), 99)), Standing::Rewound),
        (Some(slot(Some("other"), 99)), Standing::Rewound),
        (None, Standing::Rewound),
    ] {
        assert_eq!(grant().standing(found.as_ref()), standing, "{found:?}");
    }
}

#[test]
fn a_release_gives_back_neither_used_ticks_nor_those_of_earlier_holders() {
    assert_eq!([0, 70, 999].map(|used| grant().released_horizon(used)), [50, 70, 100]);
}

#[test]
fn a_holder_loses_its_slot_to_the_claim_of_another_that_reaches_further() {
    let held = slot(Some("a"), 100);
    assert_eq!(held.clone().with_claim(&slot(Some("b"), 101)), slot(None, 101));
    for claim in [slot(Some("b"), 100), slot(Some("a"), 101), slot(None, 101)] {
        assert_eq!(held.clone().with_claim(&claim), held, "{claim:?}");
    }
    assert_eq!(slot(None, 100).with_claim(&slot(Some("b"), 101)), slot(None, 100));
}

#[test]
fn a_held_slot_is_free_only_once_it_has_passed_by_both_clocks() {
    let (held, released) = (slot(Some("a"), 100), slot(None, 100));
    for (own, store, are_free) in [
        (101, 101, [true, true]),
        (500, 100, [false, true]),
        (100, 500, [false, true]),
        (90, 500, [false, false]),
    ] {
        let now = Now { own, store, ..NOW };
        assert_eq!([held.is_free(now), released.is_free(now)], are_free, "{now:?}");
    }
}

#[test]
fn the_own_slot_comes_first_then_passed_then_unused_then_just_released() {
    let slots = BTreeMap::from([
        (0, slot(Some("a"), 100)),
        (1, slot(None, 100)),
        (2, slot(Some("b"), 99)),
        (4, slot(None, 20)),
        (5, slot(None, 110)),
        (7, slot(None, 0)),
    ]);
    let pool = Pool::new(7, 0, &[]);
    let numbers = |last, unused| candidates(&slots, last, NOW, (&pool, unused)).collect::<Vec<_>>();
    assert_eq!(numbers(None, true), [2, 4, 3, 6, 1]);
    assert_eq!(numbers(Some(4), true), [4, 2, 3, 6, 1]);
    assert_eq!(numbers(Some(0), false), [2, 4, 1]);
    assert_eq!(numbers(Some(6), false), [6, 2, 4, 1]);
}

#[test]
fn the_budget_grows_with_age_and_is_less_in_a_small_pool() {
    let (minute, day) = (60_000, 86_400_000);
    assert_eq!([0, minute, day].map(|age_ms| budget_ms(age_ms, None, 1024)), [2 * minute, 10 * minute, day]);
    assert_eq!([1, 4, 32].map(|pool| budget_ms(day, None, pool)), [2 * minute, 6 * minute, 48 * minute]);
    assert_eq!([5000, 2 * day].map(|outage_ms| budget_ms(day, Some(outage_ms), 4)), [5000, 2 * day]);
}

fn pool(keys: &str, datacenter: u64) -> fahao_core::Result<Pool> {
    let plan = Plan::new(&format!(r#"{{"kind":"snowflake",{keys}}}"#).parse().unwrap())?;
    let Source::Snowflake(flake) = plan.source else { panic!("no snowflake") };
    Ok(flake.pool(datacenter))
}

#[test]
fn reserved_numbers_are_never_candidates() {
    let pool = pool(r#""reserved_workers":" 3, 0 - 1,20-1023,1,""#, 0).unwrap();
    let slots = BTreeMap::from([(0, Slot { after_skip: Some(9), ..slot(None, 0) })]);
    assert_eq!(candidates(&slots, Some(3), NOW, (&pool, true)).take(3).collect::<Vec<_>>(), [2, 4, 5]);
    assert_eq!(
        careful_candidates(&slots, 9, NOW, (&pool, 7)).collect::<Vec<_>>(),
        [18, 19, 11, 12, 13, 14, 15, 16, 17]
    );
}

#[test]
fn a_reserved_number_holds_its_datacenter() {
    let pools = [0, 1, 2]
        .map(|datacenter| pool(r#""layout":"twitter","reserved_workers":"30-33""#, datacenter).unwrap());
    assert_eq!(pools.map(|pool| (pool.at(0), pool.size())), [(Some(0), 30), (Some(2), 30), (Some(0), 32)]);
}

#[test]
fn a_list_of_reserved_numbers_is_checked() {
    for list in ["1024", "5-3", "-1", "1 2", "1，2", "a", "0-18446744073709551615", "0-1023"] {
        let refusal = pool(&format!(r#""reserved_workers":"{list}""#), 0).unwrap_err();
        assert!(refusal.message().contains("reserved_workers"), "{list}");
    }
    assert!(pool(r#""workers":"worker_node","reserved_workers":"1""#, 0).is_err());
}

#[test]
fn after_a_skip_only_high_unused_numbers_and_slots_written_since_are_claimed() {
    let slots = BTreeMap::from([(0, Slot::default()), (1, Slot { after_skip: Some(9), ..Slot::default() })]);
    let numbers = |pool, random| {
        careful_candidates(&slots, 9, Now { max_lead: 0, ..NOW }, (&Pool::new(pool, 0, &[]), random))
            .take(3)
            .collect::<Vec<_>>()
    };
    assert_eq!([numbers(1024, 0), numbers(1024, 511)], [[1, 512, 513], [1, 1023, 512]]);
    assert_eq!([numbers(8, 0), numbers(11, 5)], [vec![1], vec![1, 10]]);
}
