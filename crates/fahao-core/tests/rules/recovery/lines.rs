//! Ceilings, and what a skip comes to.

use fahao_core::clock::StoreTime;
use fahao_core::counter::Value;
use fahao_core::protocol::recovery::{Ceiling, Line, Need, Repair, Skip, Term};
use fahao_core::record::Reason;

use super::{MINUTE_MS, Sequence, ceiling, term};
use crate::unix_ms;

const SMALL_MARGIN: &str = r#"{"margin":100}"#;
const DAILY: &str = r#"{"format":"{date:%Y%m%d}{id:3}","reset":"daily","margin":10}"#;

impl Sequence {
    /// Makes room for `width` numbers of a counter at `value`. Returns the ceiling.
    fn raise(&self, line: &mut Line, value: u64, width: u64, now_ms: i64) -> u64 {
        let need = Need { value: Value(value), end: Value(value + width), width, is_refill: false };
        line.raise(&self.subject(), need, StoreTime(now_ms));
        line.ceiling.value.0
    }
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
    let daily = Sequence::new(DAILY);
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
fn a_ceiling_says_whether_another_has_raised_it() {
    let mut both = ceiling(5);
    let raised =
        [ceiling(4), Ceiling { reach: 1, ..ceiling(4) }, ceiling(6)].map(|other| both.raise_to(other));
    assert_eq!((raised, both), ([false, true, true], Ceiling { reach: 1, ..ceiling(6) }));
}

#[test]
fn a_ceiling_at_the_end_of_the_numbers_is_never_low() {
    let small = Sequence::new(r#"{"max":1000}"#);
    assert_eq!([1000, 1001].map(|at| line_up_to(at).is_low(&small.1, Value(1000))), [true, false]);
    assert!(!line_up_to(1001).is_low(&small.1, Value(1001)));
}

#[test]
fn the_room_does_not_double_unless_grants_have_run_into_the_ceiling() {
    const LATER_MS: i64 = 999 * MINUTE_MS;
    let (counter, mut line) = (Sequence::new(SMALL_MARGIN), Line::default());
    counter.raise(&mut line, 1, 1, 0);
    assert_eq!(counter.raise(&mut line.clone(), 101, 1, LATER_MS), 102 + 100);
    assert_eq!(counter.raise(&mut line.clone(), 103, 0, LATER_MS), 103 + 100);
    line.floor = line.ceiling.value;
    assert_eq!(counter.raise(&mut line, 102, 1, LATER_MS), 103 + 100);

    let (daily, mut line) = (Sequence::new(DAILY), Line::default());
    daily.raise(&mut line, 1001, 1, 0);
    assert_eq!(daily.raise(&mut line, 2001, 1, 1), 2002 + 10);
}

#[test]
fn a_jump_below_the_ceiling_does_not_wait_and_one_above_it_waits_two_seconds() {
    let counter = Sequence::new(SMALL_MARGIN);
    for (at, waits_ms) in [(500, 0), (499, 1500)] {
        let mut line = line_up_to(at);
        counter.raise(&mut line, 1, 499, 0);
        assert_eq!(line.wait_ms(StoreTime(500)), waits_ms);
    }
}

#[test]
fn a_witness_raises_a_line_and_one_that_the_store_has_lost_skips() {
    for (was_short, is_stored, owes) in [(false, true, false), (false, false, true), (true, false, true)] {
        let mut line = Line::default();
        line.is_short = was_short;
        line.take_witnessed(ceiling(9), is_stored);
        assert_eq!((line.ceiling, line.owes_skip(&term(0))), (ceiling(9), owes));
    }
}

#[test]
fn a_line_is_new_to_skips_that_have_been_swept_or_had_no_ceilings() {
    let after = |skip| Term { last_skip: Some(skip), ..term(2) };
    let (swept, unswept) = (after(Skip::default()), after(Skip { sweeper: Some(7), ..Skip::default() }));
    assert_eq!([&swept, &unswept].map(|term| Line::new(term).owes_skip(term)), [false, true]);
    assert!(!Line::first(&swept, StoreTime(0)).owes_skip(&swept));
    let guessed = after(Skip { windows: 1, ..Skip::default() });
    assert!(!Line::first(&guessed, StoreTime(0)).owes_skip(&term(1)));
}

#[test]
fn a_line_owes_the_stores_skip_or_else_one_of_its_own() {
    let skip = Skip { windows: 3, at: StoreTime(5), ..Skip::default() };
    let term = Term { last_skip: Some(skip), ..term(1) };
    let mut line = Line::default();
    assert_eq!(line.owed_skip(&term, StoreTime(9)), skip);
    line.is_short = true;
    assert_eq!(line.owed_skip(&term, StoreTime(9)), Skip { at: StoreTime(9), ..skip });
    line.take(None, &term);
    line.is_short = true;
    assert_eq!(line.owed_skip(&term, StoreTime(9)), Skip { at: StoreTime(9), ..Skip::default() });
}

#[test]
fn only_a_skip_over_several_windows_counts_the_room_of_each() {
    let (counter, mut line) = (Sequence::new(SMALL_MARGIN), Line::default());
    let at = counter.raise(&mut line, 1, 150, 0);
    for (windows, by) in [(1, 100), (2, 600)] {
        let repair = line.repair_counter(&counter.subject(), Value(at), &Skip { windows, ..Skip::default() });
        assert_eq!(repair, Some(Repair::Counter { by, to: Value(at + by) }));
    }
}

#[test]
fn a_counter_that_resets_is_held_only_until_its_period_ends() {
    let repair =
        line_up_to(1900).repair_counter(&Sequence::new(DAILY).subject(), Value(1040), &Skip::default());
    assert!(matches!(repair, Some(Repair::Hold(hold)) if hold.until == Some(Value(2000))), "{repair:?}");
}

#[test]
fn a_repair_changes_a_record_once() {
    let mut keyed = Sequence::new(r#"{"kind":"strict","keyed":true}"#);
    let repair = Line::default().repair_keys(&keyed.subject(), &Skip::default());
    let location = &mut keyed.0.locations[0];
    location.keys.skip(300, 1);
    for repair in [repair, repair, Repair::Keys { by: 9, total: 9, start: Value(1) }] {
        repair.apply(location);
        assert_eq!(location.keys.skipped, 1000);
    }
    Repair::Keys { by: 1000, total: 1000, start: Value(5000) }.apply(location);
    assert_eq!(location.keys.unlifted(1), 1000);
    let hold = location.new_hold(Reason::Unanswered, Value(0), 1);
    Repair::Hold(hold).apply(location);
    assert_eq!(location.hold, Some(hold));
}

#[test]
fn a_ledger_goes_on_only_if_the_witness_shows_it_whole() {
    let (ledger, mut line) = (Sequence::new(r#"{"kind":"ledger"}"#), Line::default());
    line.ceiling.reach = 7;
    for (is_witnessed, has_diverged, count, expected) in [
        (true, false, 7, None),
        (true, false, 6, Some(Reason::Unanswered)),
        (false, false, 7, Some(Reason::Unanswered)),
        (true, true, 7, Some(Reason::Diverged)),
    ] {
        let (skip, mut location) =
            (Skip { is_witnessed, has_diverged, ..Skip::default() }, ledger.0.locations[0].clone());
        line.repair_ledger(&location, count, &skip).inspect(|repair| repair.apply(&mut location));
        assert_eq!(location.hold.map(|hold| hold.reason), expected);
    }
}
