//! The slices that bound how far keys can be ahead of a store.

use fahao_core::clock::StoreTime;
use fahao_core::counter::Value;
use fahao_core::keys::KeyName;
use fahao_core::protocol::numbering::Period;
use fahao_core::protocol::recovery::{Allowance, Ceiling, Line, Repair, Skip, Slice};
use proptest::prelude::*;

use super::{MINUTE_MS, Sequence, term};
use crate::seeded;

/// Its least slice is 10, and its least room 80.
const KEYED: &str = r#"{"kind":"strict","keyed":true,"margin":160}"#;
const SMALL: &str = r#"{"kind":"strict","keyed":true,"margin":160,"start":1001,"max":9000}"#;

impl Sequence {
    fn keys_skip(&self, line: &Line, skip: &Skip) -> u64 {
        match line.repair_keys(&self.subject(), skip) {
            Repair::Keys { by, .. } => by,
            other => panic!("{other:?}"),
        }
    }

    /// Returns the ceiling's reach, and the bound of the keys.
    fn take(&self, line: &mut Line, seat: u64, slice: Slice) -> (u64, u64) {
        line.take_slice(&self.subject(), &term(0), seat, slice, Period::default());
        (line.ceiling.reach, line.key_bound())
    }

    /// The allowance after `allowance`, with the size and the pace of its slice.
    fn follow(&self, allowance: &Allowance, need: u64, mono_ms: u64) -> (Allowance, [u64; 2]) {
        let (next, slice) = allowance.next(&self.subject(), need, StoreTime(0), mono_ms);
        let slice = serde_json::to_value(slice).unwrap();
        (next, ["size", "pace"].map(|part| slice[part].as_u64().unwrap()))
    }
}

fn slice(size: u64, pace: u64, at_ms: i64) -> Slice {
    serde_json::from_value(serde_json::json!({"size": size, "pace": pace, "at": at_ms})).unwrap()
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

#[test]
fn the_reach_rises_once_half_of_its_room_is_taken() {
    let (keyed, mut line) = (Sequence::new(KEYED), Line::default());
    let taken = [10, 39, 1].map(|size| keyed.take(&mut line, 0, Slice::once(size, StoreTime(0))));
    assert_eq!(taken, [(90, 90), (90, 80), (130, 81)]);
    line.ceiling.reach = u64::MAX;
    assert_eq!(line.key_bound(), u64::MAX);
}

#[test]
fn the_room_is_twenty_minutes_of_all_members_and_at_most_a_quarter_of_the_numbers() {
    let (small, mut line) = (Sequence::new(SMALL), Line::default());
    assert_eq!(small.take(&mut line, 0, slice(10, 10, 0)).0, 10 + 200);
    assert_eq!(small.take(&mut line, 1, slice(20, 20, 0)).0, 30 + 600);
    assert_eq!(small.take(&mut line, 2, slice(500, 500, 0)).0, 530 + 2000);
}

#[test]
fn a_slice_counts_for_fifteen_minutes_and_not_past_a_recovery() {
    let keyed = Sequence::new(KEYED);
    for (at_ms, recoveries, bound) in [(15 * MINUTE_MS - 1, 0, 90), (15 * MINUTE_MS, 0, 80), (0, 1, 90)] {
        let mut line = Line::default();
        keyed.take(&mut line, 0, slice(10, 0, 0));
        line.take_slice(&keyed.subject(), &term(recoveries), 1, slice(10, 0, at_ms), Period::default());
        assert_eq!((line.key_bound(), line.ceiling.reach), (bound, 90 + 90 * recoveries), "{at_ms}");
    }
}

#[test]
fn a_skip_ends_all_slices_and_passes_the_reach() {
    let (keyed, mut line) = (Sequence::new(KEYED), Line::default());
    keyed.take(&mut line, 0, slice(10, 0, 0));
    line.take(Some(Repair::Keys { by: 500, total: 500, start: Value(1) }), &term(1));
    assert_eq!((line.ceiling.reach, line.key_bound()), (590, 0));
}

#[test]
fn only_a_slice_that_passes_the_reach_the_margin_and_its_pace_waits_for_the_other_members() {
    let keyed = Sequence::new(KEYED);
    for (reach, size, pace, waits) in
        [(0, 161, 0, true), (0, 160, 0, false), (0, 200, 200, false), (161, 161, 9, false)]
    {
        let mut line = Line::default();
        line.ceiling.reach = reach;
        keyed.take(&mut line, 0, slice(size, pace, 0));
        assert_eq!(line.wait_ms(StoreTime(0)) > 0, waits, "{size} at {pace} within {reach}");
    }
}

#[test]
fn a_line_tells_whether_its_slices_lie_within_a_ceiling() {
    let (keyed, mut line) = (Sequence::new(KEYED), Line::default());
    assert!(!line.has_slices_within(line.ceiling));
    keyed.take(&mut line, 0, slice(10, 0, 0));
    let within = [10, 9].map(|reach| line.has_slices_within(Ceiling { reach, ..line.ceiling }));
    assert_eq!(within, [true, false]);
    assert!(!line.has_slices_within(Ceiling { value: Value(1), ..line.ceiling }));
}

#[test]
fn a_line_is_roomy_while_a_slice_or_its_room_is_above_the_least() {
    let keyed = Sequence::new(KEYED);
    for (size, pace, is_roomy) in [(10, 0, false), (11, 0, true), (10, 8, false), (10, 9, true)] {
        let mut line = Line::default();
        keyed.take(&mut line, 0, slice(size, pace, 0));
        assert_eq!(line.is_roomy(&keyed.subject()), is_roomy, "{size} at {pace}");
    }
}

#[test]
fn the_next_slice_is_a_minutes_use_and_keeps_the_pace_of_one_that_ended_early() {
    let (keyed, key) = (Sequence::new(KEYED), KeyName::before(0, b"k"));
    assert_eq!(Allowance::need(&[(&key, 3), (&key, 4)]), 7);
    let (mut first, _) = keyed.follow(&Allowance::default(), 100, 500_000);
    assert!(first.charge(&[(&key, 60)], 500_000));
    assert_eq!([559_999, 560_000].map(|mono_ms| first.is_old(mono_ms)), [false, true]);
    let paces = [501_000, 540_000, 620_000].map(|mono_ms| keyed.follow(&first, 0, mono_ms).1);
    assert_eq!(paces, [[120, 120], [90, 90], [30, 30]]);

    let (unused, _) = keyed.follow(&first, 0, 501_000);
    assert_eq!([502_000, 561_000].map(|mono_ms| keyed.follow(&unused, 0, mono_ms).1), [[120, 120], [10, 0]]);
}

#[test]
fn a_second_jump_within_a_minute_becomes_the_pace() {
    let small = Sequence::new(SMALL);
    assert!(!small.follow(&Allowance::default(), 160, 0).0.is_for_once());
    let (jumped, first) = small.follow(&Allowance::default(), 161, 500_000);
    assert_eq!((jumped.is_for_once(), first), (true, [161, 0]));
    for (need, mono_ms, expected, is_for_once) in [
        (300, 559_999, [300, 300], false),
        (300, 560_000, [300, 0], true),
        (900, 500_000, [900, 500], true),
        (100, 500_000, [100, 0], false),
    ] {
        let (next, slice) = small.follow(&jumped, need, mono_ms);
        assert_eq!((slice, next.is_for_once()), (expected, is_for_once), "{need} at {mono_ms}");
    }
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
}
