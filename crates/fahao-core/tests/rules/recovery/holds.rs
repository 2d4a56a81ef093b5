//! Holds, and what ends them.

use fahao_core::counter::Value;
use fahao_core::record::{Floor, Hold, Location, Reason};
use proptest::prelude::*;

use crate::{record, seeded};

fn holds() -> impl Strategy<Value = Vec<Hold>> {
    let parts = (any::<bool>(), 0..100u64, prop::option::of(0..100u64));
    prop::collection::vec(parts, 1..5).prop_map(|parts| {
        let hold = |(now_ms, (is_rewound, least, until)): (i64, (bool, u64, Option<u64>))| {
            let reason = if is_rewound { Reason::Rewound } else { Reason::Unanswered };
            Hold { until: until.map(Value), ..location().new_hold(reason, Value(least), now_ms) }
        };
        (1..).zip(parts).map(hold).collect()
    })
}

fn location() -> Location {
    record("{}").locations.remove(0)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn holds_come_to_the_same_in_any_order_and_stop_as_much_as_each(holds in holds().prop_shuffle()) {
        let take = |holds: &[Hold]| {
            let mut location = location();
            holds.iter().for_each(|hold| location.take_hold(*hold));
            location
        };
        let (shuffled, mut sorted) = (take(&holds), holds.clone());
        sorted.sort_by_key(|hold| hold.id);
        prop_assert_eq!(&shuffled, &take(&sorted));
        for hold in holds {
            let last_stopped = hold.until.map_or(Some(u64::MAX), |until| until.0.checked_sub(1));
            prop_assert!(last_stopped.is_none_or(|start| shuffled.hold_from(Value(start)).is_some()));
            prop_assert!(shuffled.hold.unwrap().least >= hold.least);
        }
    }
}

#[test]
fn a_release_sets_a_floor_and_ends_only_the_hold_that_was_seen() {
    let mut location = location();
    let first = location.new_hold(Reason::Rewound, Value(50), 9000);
    location.take_hold(first);
    location.release(None, Floor::Counter(Value(60)));
    assert_eq!((location.hold, location.floor), (Some(first), 60));

    // By a clock that is behind.
    let second = location.new_hold(Reason::Unanswered, Value(70), 5);
    location.take_hold(second);
    location.release(Some(first), Floor::Counter(Value(55)));
    assert_eq!((location.hold, location.floor), (Some(second), 60));

    location.release(Some(second), Floor::Keys { by: 30, start: Value(1) });
    [first, second].into_iter().for_each(|hold| location.take_hold(hold));
    assert_eq!((location.hold, location.keys.unlifted(1)), (None, 30));
}

#[test]
fn a_hold_with_an_end_leaves_later_periods_alone() {
    let mut location = location();
    location
        .take_hold(Hold { until: Some(Value(2000)), ..location.new_hold(Reason::Unanswered, Value(0), 1) });
    assert_eq!([1001, 2001].map(|start| location.hold_from(Value(start)).is_some()), [true, false]);
}
