//! Ceilings, slices, skips, holds and seats. What members do together is the simulator's to test.

use std::collections::BTreeMap;

use fahao_core::clock::StoreTime;
use fahao_core::counter::Value;
use fahao_core::keys::KeyName;
use fahao_core::protocol::numbering::{Numbering, Period};
use fahao_core::protocol::recovery::{
    Allowance, Ceiling, Line, Need, Presence, Profile, Repair, Seat, Server, Skip, Subject, Term, choose_seat,
};
use fahao_core::record::{Floor, Hold, Location, Reason, SequenceRecord};
use proptest::prelude::*;

use crate::{record, seeded, unix_ms};

const MINUTE_MS: i64 = 60_000;
const SMALL_MARGIN: &str = r#"{"margin":100}"#;
const KEYED: &str = r#"{"kind":"strict","keyed":true,"margin":160}"#;

struct Sequence(SequenceRecord, Numbering);

impl Sequence {
    fn new(definition: &str) -> Self {
        let record = record(definition);
        let numbering = Numbering::of(&record.plan().unwrap()).unwrap();
        Self(record, numbering)
    }

    fn subject(&self) -> Subject<'_> {
        Subject { record: &self.0, numbering: &self.1, location: &self.0.locations[0] }
    }

    /// Makes room for `width` numbers of a counter at `value`. Returns the ceiling.
    fn raise(&self, line: &mut Line, value: u64, width: u64, now_ms: i64) -> u64 {
        let need = Need { value: Value(value), end: Value(value + width), width, is_refill: false };
        line.raise(&self.subject(), need, StoreTime(now_ms));
        line.ceiling.value.0
    }

    fn keys_skip(&self, line: &Line, skip: &Skip) -> u64 {
        match line.repair_keys(&self.subject(), skip) {
            Repair::Keys { by, .. } => by,
            other => panic!("{other:?}"),
        }
    }
}

fn term(skips: u64) -> Term {
    Term { skips, recoveries: skips, ..Term::first(1, Server::default(), StoreTime(0)) }
}

fn ceiling(value: u64) -> Ceiling {
    Ceiling { value: Value(value), reach: 0 }
}

fn line_up_to(value: u64) -> Line {
    let mut line = Line::default();
    line.ceiling = ceiling(value);
    line
}

#[test]
fn a_ceiling_rises_only_once_half_of_its_room_is_used() {
    let (counter, mut line) = (Sequence::new(SMALL_MARGIN), Line::default());
    let ceilings = [1, 51, 52].map(|value| counter.raise(&mut line, value, 1, value as i64 * 60 * MINUTE_MS));
    assert_eq!(ceilings, [102, 102, 153]);
}

#[test]
fn the_room_lasts_twenty_minutes_at_the_rate_that_the_counter_shows() {
    // A burst counts as a minute's use.
    for (elapsed_ms, room) in [(10 * MINUTE_MS, 160), (MINUTE_MS, 1600), (1, 1600), (99 * MINUTE_MS, 100)] {
        let (counter, mut line) = (Sequence::new(SMALL_MARGIN), Line::default());
        counter.raise(&mut line, 1, 1, 0);
        assert_eq!(counter.raise(&mut line, 82, 0, elapsed_ms), 82 + room, "{elapsed_ms}");
    }
}

#[test]
fn the_room_doubles_when_callers_wait_and_leaves_most_of_the_numbers() {
    let (counter, mut line) = (Sequence::new(SMALL_MARGIN), Line::default());
    counter.raise(&mut line, 1, 1, 0);
    assert_eq!(counter.raise(&mut line, 102, 1, 999 * MINUTE_MS), 103 + 200);

    let small = Sequence::new(r#"{"max":1000,"margin":10}"#);
    assert_eq!(small.raise(&mut Line::default(), 1, 600, 0), 601 + 100);
    assert_eq!(small.raise(&mut Line::default(), 1, 995, 0), 1001);
}

#[test]
fn only_a_jump_past_the_margin_waits_for_the_other_members() {
    let counter = Sequence::new(SMALL_MARGIN);
    for (width, is_refill, waits) in [(100, false, false), (101, false, true), (101, true, false)] {
        let (mut line, need) =
            (Line::default(), Need { value: Value(1), end: Value(1 + width), width, is_refill });
        line.raise(&counter.subject(), need, StoreTime(0));
        assert_eq!(
            (line.wait_ms(StoreTime(0)) > 0, line.wait_ms(StoreTime(MINUTE_MS))),
            (waits, 0),
            "{width}"
        );
    }
}

#[test]
fn a_counter_skips_to_its_ceiling_or_by_its_margin_and_is_held_rather_than_halved() {
    let (plain, by, windows) =
        (Skip::default(), Skip { by: Some(5), ..Skip::default() }, Skip { windows: 3, ..Skip::default() });
    for (definition, ceiling, skip, expected) in [
        ("{}", 0, plain, Some(1_000_000)),
        ("{}", 2_000_101, plain, Some(2_000_000)),
        (r#"{"max":1100}"#, 0, plain, Some(100)),
        (r#"{"max":1100}"#, 601, plain, Some(500)),
        (r#"{"max":1100}"#, 602, plain, None),
        (r#"{"on_loss":"refuse"}"#, 0, plain, None),
        (SMALL_MARGIN, 0, windows, Some(300)),
        (SMALL_MARGIN, 0, by, Some(5)),
        (SMALL_MARGIN, 151, by, Some(50)),
    ] {
        let repair =
            line_up_to(ceiling).repair_counter(&Sequence::new(definition).subject(), Value(101), &skip);
        match (repair.unwrap(), expected) {
            (repair, Some(by)) => assert_eq!(repair, Repair::Counter { by, to: Value(101 + by) }),
            (Repair::Hold(hold), None) => assert_eq!((hold.least, hold.until), (Value(101), None)),
            (repair, None) => panic!("{definition} came to {repair:?}"),
        }
    }
    let used_up = Sequence::new(r#"{"max":100}"#);
    assert_eq!(Line::default().repair_counter(&used_up.subject(), Value(101), &plain), None);
}

#[test]
fn a_skip_goes_to_the_later_of_the_ceilings_period_and_the_clocks() {
    let daily = Sequence::new(r#"{"format":"{date:%Y%m%d}{id:3}","reset":"daily","margin":10}"#);
    let skip = Skip { at: StoreTime(unix_ms("2000-01-03T12:00:00Z")), ..Skip::default() };
    for (ceiling, to) in [(1100, 2011), (2200, 2200), (5050, 5050)] {
        let repair = line_up_to(ceiling).repair_counter(&daily.subject(), Value(1040), &skip);
        assert!(
            matches!(repair, Some(Repair::Counter { to: found, .. }) if found == Value(to)),
            "{repair:?}"
        );
    }
}

#[test]
fn a_line_owes_each_skip_once_and_another_if_a_higher_ceiling_comes_too_late() {
    let mut line = line_up_to(100);
    assert_eq!([0, 1].map(|skips| line.owes_skip(&term(skips))), [false, true]);
    line.take(Some(Repair::Counter { by: 150, to: Value(200) }), &term(1));
    assert_eq!((line.floor, line.ceiling, line.owes_skip(&term(1))), (Value(200), ceiling(200), false));

    for (put_back, skips_known, owes) in [(200, 0, false), (300, 1, false), (300, 0, true)] {
        let mut line = line.clone();
        line.put_back(ceiling(put_back), skips_known, &term(1));
        assert_eq!((line.ceiling, line.owes_skip(&term(1))), (ceiling(put_back), owes));
    }
}

#[test]
fn a_line_that_the_store_lacks_owes_a_skip_that_is_unswept_or_recent_and_unwitnessed() {
    for (sweeper, is_witnessed, age_ms, owes) in [
        (Some(7), true, 600_001, true),
        (None, true, 0, false),
        (None, false, 600_000, true),
        (None, false, 600_001, false),
    ] {
        let skip = Skip { sweeper, is_witnessed, windows: 1, ..Skip::default() };
        let term = Term { last_skip: Some(skip), ..term(1) };
        assert_eq!(Line::first(&term, StoreTime(age_ms)).owes_skip(&term), owes);
    }
}

#[test]
fn a_slice_bounds_each_key_by_itself_and_ends_with_age() {
    let (keyed, [one, other]) = (Sequence::new(KEYED), [b"a", b"b"].map(|key| KeyName::before(0, key)));
    let fresh = || Allowance::default().next(&keyed.subject(), 1, StoreTime(0), 0).0;
    let mut allowance = fresh();
    assert!(allowance.charge(&[(&one, 10), (&other, 10)], 0));
    assert!(!allowance.charge(&[(&one, 1)], 0));
    assert_eq!([299_999, 300_000].map(|mono_ms| fresh().charge(&[(&one, 1)], mono_ms)), [true, false]);
}

#[test]
fn one_large_jump_that_is_written_does_not_enlarge_a_later_skip() {
    let (keyed, mut line) = (Sequence::new(KEYED), Line::default());
    let mut allowance = Allowance::default();
    let skips = [1_000_000, 0].map(|need| {
        let (next, slice) = allowance.next(&keyed.subject(), need, StoreTime(0), 0);
        line.take_slice(&keyed.subject(), &term(0), 0, slice, Period::default());
        allowance = next;
        (allowance.is_for_once(), keyed.keys_skip(&line, &Skip::default()))
    });
    assert_eq!(skips, [(true, 1_000_080), (false, 160)]);
}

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
    fn no_key_is_further_ahead_of_an_earlier_line_than_its_skip_gives_up(
        steps in prop::collection::vec(
            (0..3usize, 0..2usize, prop_oneof![8 => 1..30u64, 1 => 1..5000u64], prop_oneof![8 => 0..2000u64, 1 => 0..400_000u64]),
            1..80,
        ),
    ) {
        let (keyed, keys) = (Sequence::new(KEYED), [b"a", b"b"].map(|key| KeyName::before(0, key)));
        let (mut line, mut members) = (Line::default(), <[Allowance; 3]>::default());
        let (mut values, mut now_ms, mut copies) = ([0; 2], 0, Vec::new());
        for (member, key, by, pause_ms) in steps {
            now_ms += pause_ms;
            copies.push((line.clone(), values));
            while !members[member].charge(&[(&keys[key], by)], now_ms) {
                let (next, slice) = members[member].next(&keyed.subject(), by, StoreTime(now_ms as i64), now_ms);
                line.take_slice(&keyed.subject(), &term(0), member as u64, slice, Period::default());
                members[member] = next;
                copies.push((line.clone(), values));
            }
            values[key] += by;
            for (mut copy, stored) in copies.iter().cloned() {
                copy.put_back(line.ceiling, 0, &term(0));
                // With no margin, which would hide a bound that is too low.
                let skipped = keyed.keys_skip(&copy, &Skip { by: Some(0), ..Skip::default() });
                prop_assert!(values[key] - stored[key] <= skipped, "{stored:?} to {values:?} by {skipped}");
            }
        }
    }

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

#[test]
fn a_member_takes_its_own_seat_then_its_nodes_then_the_longest_vacant_then_a_new_one() {
    let seat = |member, name: &str, presence, at_ms| {
        let profile = Profile { name: name.into(), ..Profile::default() };
        Seat { member, presence, profile, at: StoreTime(at_ms), ..Seat::default() }
    };
    let mut seats = BTreeMap::from([
        (0, seat(10, "a", Presence::Member, 1)),
        (1, seat(11, "b", Presence::Left, 9)),
        (4, seat(12, "c", Presence::Struck, 5)),
    ]);
    let chosen = [(10, "b"), (99, "b"), (99, "a")].map(|(member, name)| choose_seat(&seats, member, name));
    assert_eq!(chosen, [0, 1, 4]);
    seats.values_mut().for_each(|seat| seat.presence = Presence::Member);
    assert_eq!([choose_seat(&seats, 99, "a"), choose_seat(&BTreeMap::new(), 99, "a")], [5, 0]);
}
