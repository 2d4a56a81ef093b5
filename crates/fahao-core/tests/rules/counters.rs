//! Reserving, advancing and moving.

use fahao_core::Code;
use fahao_core::counter::{COUNTER_END, Table, Value};
use fahao_core::notation::Big;
use fahao_core::protocol::advance::{Advance, CounterFacts, plan_advance};
use fahao_core::protocol::numbering::{Numbering, Period};
use fahao_core::protocol::recovery::{Line, Subject};
use fahao_core::protocol::relocate;
use fahao_core::protocol::reserve::{Outcome, Reservation, Want};
use fahao_core::record::{Location, Move, Redating, SequenceRecord};

use crate::{record, unix_ms};

const DAILY: &str = r#"{"format":"{date:%Y%m%d}{id:3}","reset":"daily"}"#;

fn numbering(record: &SequenceRecord) -> Numbering {
    Numbering::of(&record.plan().unwrap()).unwrap()
}

/// The period of the day `day` of January 2000, in which values are `(day - 1) * 1000 + number`.
fn day(day: u8) -> Period {
    numbering(&record(DAILY)).period_at(unix_ms(&format!("2000-01-{day:02}T12:00:00Z")))
}

fn line_up_to(ceiling: u64) -> Line {
    let mut line = Line::default();
    line.ceiling.value = Value(ceiling);
    line
}

fn subject<'a>(record: &'a SequenceRecord, numbering: &'a Numbering) -> Subject<'a> {
    Subject { record, numbering, location: &record.locations[0] }
}

/// What comes of asking a counter that stands at `value`, in a few words.
fn reserve(record: &SequenceRecord, period: Period, high_water: u64, value: u64, want: Want) -> String {
    let numbering = numbering(record);
    let reservation =
        Reservation::plan(&subject(record, &numbering), &line_up_to(COUNTER_END), period, high_water, want);
    match reservation.judge(reservation.bump.outcome(value)).unwrap() {
        Outcome::Granted(reserved) => format!("{}..={}", reserved.ids.first, reserved.ids.last()),
        other => format!("{other:?}"),
    }
}

#[test]
fn a_range_is_granted_only_at_or_above_the_high_water_and_within_the_bounds() {
    let small = record(r#"{"max":100}"#);
    for (high_water, value, want, expected) in [
        (0, 1, Want::UpTo(10), "1..=10"),
        (50, 50, Want::UpTo(10), "50..=59"),
        (50, 49, Want::UpTo(10), "Rewound"),
        (0, 95, Want::UpTo(10), "95..=100"),
        (0, 95, Want::Exactly(6), "95..=100"),
        (0, 95, Want::Exactly(7), "TooFew"),
        (0, 1, Want::Exactly(500), "TooFew"),
        (0, 101, Want::UpTo(1), "TooFew"),
        (0, COUNTER_END, Want::UpTo(1), "Sealed"),
    ] {
        assert_eq!(reserve(&small, Period::default(), high_water, value, want), expected, "{value} {want:?}");
    }
}

#[test]
fn a_reservation_follows_the_later_of_its_period_the_counters_and_the_floors() {
    let mut daily = record(DAILY);
    for (value, expected) in
        [(1, "2001..=2005"), (2500, "2500..=2504"), (3000, "TooFew"), (3001, "LaterPeriod(Period(3))")]
    {
        assert_eq!(reserve(&daily, day(3), 0, value, Want::UpTo(5)), expected);
    }
    daily.locations[0].floor = 7100;
    assert_eq!(reserve(&daily, day(3), 0, 2500, Want::UpTo(5)), "7100..=7104");
}

#[test]
fn a_reservation_that_would_pass_the_ceiling_takes_nothing_and_asks_for_more() {
    let (record, line) = (record("{}"), line_up_to(50));
    let numbering = numbering(&record);
    let reservation =
        Reservation::plan(&subject(&record, &numbering), &line, Period::default(), 0, Want::UpTo(10));
    let judge = |value| reservation.judge(reservation.bump.outcome(value)).unwrap();
    assert!(matches!(judge(40), Outcome::Granted(reserved) if reserved.span == (40..50)));
    assert!(matches!(judge(41), Outcome::AtCeiling(need) if need.end == Value(51)));
    assert_eq!(reservation.bump.apply(41), 41);
}

#[test]
fn a_store_that_did_something_else_than_it_was_asked_grants_nothing() {
    let (record, want) = (record("{}"), Want::UpTo(10));
    let numbering = numbering(&record);
    let reservation =
        Reservation::plan(&subject(&record, &numbering), &line_up_to(99), Period::default(), 0, want);
    let mut bumped = reservation.bump.outcome(5);
    bumped.after += 1;
    assert_eq!(reservation.judge(bumped).unwrap_err().code(), Code::Unavailable);
}

#[test]
fn headroom_is_that_of_the_later_of_the_counters_period_and_the_clocks() {
    let (daily, noon_ms) = (numbering(&record(DAILY)), unix_ms("2000-01-03T12:00:00Z"));
    for (value, held, left) in
        [(0, 0, 999), (1999, 0, 999), (2901, 0, 99), (3000, 0, 0), (3000, 9, 9), (3002, 0, 998)]
    {
        assert_eq!(daily.headroom(value, held, noon_ms), f64::from(left) / 999.0, "{value}");
    }
}

#[test]
fn raising_max_is_advised_only_where_it_gives_more_numbers() {
    for (definition, helps) in [
        (r#"{"max":1000}"#, true),
        (r#"{"max":1000,"scramble":{"digits":6}}"#, true),
        (r#"{"max":999999,"scramble":{"digits":6}}"#, false),
        (r#"{"scramble":{"digits":6}}"#, false),
        (r#"{"format":"{id:3}"}"#, false),
        (r#"{"shard_bits":4}"#, false),
        ("{}", false),
    ] {
        assert_eq!(numbering(&record(definition)).remedy().contains("raise max"), helps, "{definition}");
    }
}

#[test]
fn an_advance_never_lowers_and_never_stops_short_of_what_was_granted() {
    let at = |value| CounterFacts { value, ..CounterFacts::default() };
    let (to, by) = (|number| Advance::To(Big(number)), |margin| Advance::By(Big(margin)));
    let small = r#"{"max":1000}"#;
    for (definition, counter, request, expected) in [
        (small, at(1), by(100), Ok((101, 101))),
        (small, at(50), to(50), Ok((50, 50))),
        (small, at(50), to(49), Err(Code::Conflict)),
        (small, CounterFacts { floor: 40, ..at(50) }, to(40), Ok((40, 40))),
        (small, at(1), to(1000), Ok((1000, 1000))),
        (small, at(1), to(1001), Err(Code::BadRequest)),
        (small, at(1), by(500), Ok((501, 501))),
        (small, at(1), by(501), Err(Code::BadRequest)),
        (small, CounterFacts { high_water: 300, ..at(10) }, by(5), Ok((305, 305))),
        (small, CounterFacts { high_water: 300, floor: 20, ..at(10) }, to(20), Err(Code::Conflict)),
        (DAILY, at(1), by(100), Ok((2101, 101))),
        (DAILY, at(1500), by(1), Ok((2002, 2))),
        (DAILY, at(2000), by(0), Ok((2001, 1))),
        (DAILY, at(5400), to(500), Ok((5500, 500))),
        (DAILY, at(3000), by(0), Ok((3000, 1000))),
    ] {
        let today = if definition == DAILY { day(3) } else { Period::default() };
        let floors = plan_advance("s", &numbering(&record(definition)), &[counter], today, request);
        let found = floors.map(|floors| (floors.each[0], floors.number)).map_err(|error| error.code());
        assert_eq!(found, expected, "{counter:?} {request:?}");
    }
}

#[test]
fn a_stripe_that_is_past_the_target_gets_the_floor_of_the_others() {
    let counters = [10, 90].map(|value| CounterFacts { value, ..CounterFacts::default() });
    let floors =
        plan_advance("s", &numbering(&record("{}")), &counters, Period::default(), Advance::To(Big(50)));
    assert_eq!(floors.map(|floors| (floors.each, floors.least)), Ok((vec![50, 50], 50)));
}

#[test]
fn the_stores_clock_picks_the_period_and_the_nodes_tells_when_that_ends() {
    let at = |day: u8| unix_ms(&format!("2000-01-{day:02}T12:00:00Z"));
    for (node, store) in [(3, 3), (4, 3), (10, 3), (3, 20)] {
        let (period, times) = numbering(&record(DAILY)).today(at(node), at(store));
        assert_eq!((period, times), (day(store), at(node) - 43_200_000..at(node) + 43_200_000));
    }
}

fn target(store: &str, redating: Option<Redating>) -> Move {
    Move {
        handover: None,
        redating,
        to: Location::new(store, store, Table::Private, format!("s@m{store}"), 0),
    }
}

/// `record` in a move to `to` that has got as far as offering `handover`.
fn offered(record: &SequenceRecord, to: &Move, handover: u64) -> SequenceRecord {
    let mut moving = record.clone();
    relocate::begin("s", &mut moving, &record.locations[0], to.clone()).unwrap();
    relocate::offer("s", &mut moving, &to.to, handover).unwrap();
    moving
}

fn finished(mut record: SequenceRecord) -> SequenceRecord {
    let (numbering, moving) = (numbering(&record), record.moving.clone().unwrap());
    relocate::finish(&mut record, &numbering, &moving, 0);
    record
}

#[test]
fn of_two_movers_the_later_takes_over_with_the_handover_and_the_earlier_can_do_nothing_more() {
    let (start, first, second) = (record("{}"), target("b", None), target("c", None));
    let begun = offered(&start, &first, 70);
    let mut turned = offered(&begun, &second, 60);
    assert_eq!(turned.moving.as_ref().and_then(relocate::first_value), Some(70));

    assert!(relocate::offer("s", &mut turned, &first.to, 99).is_err());
    assert!(relocate::begin("s", &mut turned, &start.locations[0], first).is_err());
    relocate::finish(&mut turned, &numbering(&start), begun.moving.as_ref().unwrap(), 0);
    let moved = finished(turned);
    assert_eq!((moved.locations[0].store.as_str(), moved.store_identity()), ("c", start.store_identity()));
    for stale in [&start, &begun] {
        let merged = stale.merged(&moved).unwrap();
        assert_eq!((&merged.locations, &merged.moving), (&moved.locations, &None));
    }
}

#[test]
fn a_move_is_called_off_or_finished_only_as_it_was_read() {
    let (start, to) = (record("{}"), target("b", None));
    let read = offered(&start, &to, 70).moving.unwrap();
    let mut later = offered(&start, &to, 80);
    relocate::call_off(&mut later, &read);
    relocate::finish(&mut later, &numbering(&start), &read, 0);
    let current = later.moving.clone().unwrap();
    let stale = later.clone();
    relocate::call_off(&mut later, &current);
    assert_eq!((&later.locations, &stale.merged(&later).unwrap().moving), (&start.locations, &None));
}

#[test]
fn a_move_is_finished_only_with_a_handover_that_has_reached_the_floor_of_the_line() {
    let start = record("{}");
    let mut moving = offered(&start, &target("b", None), 70);
    let read = moving.moving.clone().unwrap();
    relocate::finish(&mut moving, &numbering(&start), &read, 71);
    assert_eq!(moving.locations, start.locations);
    let raised = moving.moving.clone().unwrap();
    relocate::finish(&mut moving, &numbering(&start), &raised, 71);
    assert_eq!((moving.locations[0].store.as_str(), moving.locations[0].begins), ("b", 71));
}

#[test]
fn a_counter_that_reached_its_end_before_any_handover_was_not_sealed_by_the_move() {
    let mut begun = record("{}");
    relocate::begin("s", &mut begun, &record("{}").locations[0], target("b", None)).unwrap();
    assert_eq!(relocate::first_value(&begun.moving.unwrap()), None);
}

#[test]
fn a_handover_leaves_room_for_others_within_the_period() {
    let daily = numbering(&record(DAILY));
    for (earlier, value, expected) in
        [(None, 50, 50), (Some(40), 50, 70), (Some(100), 900, 1000), (Some(900), 1005, 1005)]
    {
        assert_eq!(relocate::next_handover("s", &daily, earlier, value), Ok(expected));
    }
    assert!(relocate::next_handover("s", &numbering(&record("{}")), None, COUNTER_END - 5).is_err());
}

#[test]
fn a_counter_comes_back_from_a_wrong_date_and_passes_over_what_it_granted_there() {
    let mut daily = record(DAILY);
    let numbering = numbering(&daily);
    let plan = |daily: &SequenceRecord, today, number| {
        relocate::plan_redating("s", daily, &numbering, 19_030, day(today), number)
    };
    assert_eq!(plan(&daily, 3, None).unwrap_err().code(), Code::Conflict);
    assert_eq!(plan(&daily, 3, Some(200)), Ok(Redating { starts_at: 2200, spent_from: 19_001 }));
    assert_eq!(plan(&daily, 20, None).unwrap_err().code(), Code::BadRequest);

    daily.note_leap(2040..9001);
    daily.note_leap(9020..19_001);
    assert_eq!(plan(&daily, 4, None), Ok(Redating { starts_at: 3001, spent_from: 9001 }));
    let back = finished(offered(&daily, &target("main", plan(&daily, 3, None).ok()), 19_030));
    assert!(back.line(&back.locations[0]) != daily.line(&daily.locations[0]) && !back.needs.is_empty());
    for (today, value, expected) in [
        (3, 2040, "2040..=2040"),
        (10, 2041, "9020..=9020"),
        (11, 9021, "10001..=10001"),
        (20, 10_002, "19030..=19030"),
    ] {
        assert_eq!(reserve(&back, day(today), 0, value, Want::UpTo(1)), expected);
    }
}
