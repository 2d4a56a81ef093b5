//! The shelves of keys, and the times of a ledger, around a wrong date.

use fahao_core::ledger::{Act, Setback, Sheet};
use fahao_core::protocol::keyed::{Footing, Opening, Survey, WayBack};
use fahao_core::protocol::ledger::{Ask, Audit, Rules};
use fahao_core::protocol::numbering::{Numbering, Period};
use fahao_core::protocol::recovery::Subject;
use fahao_core::record::{SequenceRecord, Shelf};
use proptest::prelude::*;
use serde_json::json;

use crate::{record, seeded, unix_ms};

const KEYS: &str = r#"{"kind":"strict","keyed":true,"format":"{date:%Y%m%d}{id:3}","reset":"daily"}"#;
const HOUR_MS: i64 = 3_600_000;

fn numbering() -> Numbering {
    Numbering::of(&record(KEYS).plan().unwrap()).unwrap()
}

fn noon_ms(day: i64) -> i64 {
    unix_ms("2026-01-01T12:00:00Z") + day * 24 * HOUR_MS
}

fn period(day: i64) -> Period {
    numbering().period_at(noon_ms(day))
}

fn footing(record: &SequenceRecord, day: i64) -> Footing {
    Footing::new(&Subject { record, numbering: &numbering(), location: &record.locations[0] }, period(day))
}

/// Begins the period of `now_ms`, and returns its shelf.
fn open(record: &mut SequenceRecord, now_ms: i64, recoveries: u64) -> Option<Shelf> {
    let period = numbering().period_at(now_ms);
    Opening { period, found_on: None, recoveries, now_ms }.apply(
        &numbering(),
        &mut record.locations[0],
        record.era,
    );
    record.locations[0].shelves.shelf_of(period)
}

fn take_back(record: &mut SequenceRecord, day: i64) {
    let way = WayBack { today: period(day), from: None, unrecorded: Survey::default(), recoveries: 0 };
    way.apply(&numbering(), &mut record.locations[0], record.era);
    record.era += 1;
}

#[test]
fn only_a_period_that_follows_closely_stays_on_the_shelf_of_the_last() {
    for (after_midnight_ms, stays) in [(0, true), (599_999, true), (600_000, false), (24 * HOUR_MS, false)] {
        let mut record = record(KEYS);
        let first = open(&mut record, noon_ms(0), 0);
        assert_eq!(open(&mut record, noon_ms(0) + 12 * HOUR_MS + after_midnight_ms, 0) == first, stays);
    }
}

#[test]
fn a_shelf_that_a_store_has_lost_gives_way_to_the_one_chosen_after_its_recovery() {
    let (mut lost, mut kept) = (record(KEYS), record(KEYS));
    take_back(&mut lost, 0);
    let shelves = [open(&mut lost, noon_ms(1), 0), open(&mut kept, noon_ms(1), 1)];
    assert_ne!(shelves[0], shelves[1]);
    for merged in [lost.merged(&kept), kept.merged(&lost)].map(Result::unwrap) {
        assert_eq!((merged.era, Some(footing(&merged, 1).shelf)), (1, shelves[1]));
    }
}

#[test]
fn keys_whose_rows_of_today_are_swept_stay_ahead_for_today_alone() {
    for wrong_day in [Some(300), None] {
        let mut record = record(KEYS);
        [Some(0), wrong_day].into_iter().flatten().for_each(|day| _ = open(&mut record, noon_ms(day), 0));
        record.locations[0].keys.floor = numbering().values(period(298)).start;
        take_back(&mut record, 0);
        let [today, tomorrow] = [0, 1].map(|day| footing(&record, day));
        assert_eq!((today.period, today.is_placed), (period(wrong_day.unwrap_or(298)), true));
        assert_eq!((tomorrow.period, tomorrow.shelf), (period(1), Shelf::first_of(1)));
    }
}

#[test]
fn periods_that_were_swept_with_no_record_of_them_are_not_taken_for_unused() {
    let mut record = record(KEYS);
    record.locations[0].keys.floor = numbering().values(period(298)).start;
    take_back(&mut record, 0);
    assert_eq!([0, 1, 299].map(|day| footing(&record, day).period), [298, 298, 299].map(period));
}

#[test]
fn a_period_that_the_record_has_forgotten_is_never_begun_again() {
    let mut record = record(KEYS);
    (0..40).for_each(|day| _ = open(&mut record, noon_ms(2 * day), 0));
    take_back(&mut record, 0);
    assert_eq!(json!(record)["homes"][0]["shelves"]["stretches"].as_array().unwrap().len(), 64);
    assert_eq!((footing(&record, 0).period, footing(&record, 0).is_placed), (period(16), true));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

    #[test]
    fn a_period_keeps_its_shelf_through_any_dates_and_any_merge_with_an_earlier_copy(
        steps in prop::collection::vec((0..12i64, prop::bool::weighted(0.3)), 1..16),
    ) {
        let (mut record, mut copies, mut placed) = (record(KEYS), Vec::new(), Vec::new());
        for (day, goes_back) in steps {
            copies.push(record.clone());
            if goes_back {
                take_back(&mut record, day);
            } else {
                placed.push((day, open(&mut record, noon_ms(day), 0)));
            }
            for (day, shelf) in &placed {
                prop_assert_eq!(record.locations[0].shelves.shelf_of(period(*day)), *shelf);
            }
        }
        prop_assert_eq!(&serde_json::from_value::<SequenceRecord>(json!(record)).unwrap(), &record);
        for copy in copies {
            prop_assert_eq!(&copy.merged(&record).unwrap(), &record);
            prop_assert_eq!(&record.merged(&copy).unwrap(), &record);
        }
    }
}

#[test]
fn an_audit_allows_only_the_fall_that_a_setback_explains() {
    let mut record = record(r#"{"kind":"ledger"}"#);
    assert_eq!(Setback::new(noon_ms(10) + HOUR_MS, noon_ms(10)), None);
    record.setbacks.extend(Setback::new(noon_ms(300), noon_ms(10)));
    let (rules, mut sheet) = (Rules::new("s", &record).unwrap(), Sheet::default());
    let rows = [b"a", b"b"].map(|reference| {
        let ask = Ask { series: Default::default(), reference: reference[..].into(), act: Act::ASSIGN };
        rules.answer(&mut sheet, &ask, None).unwrap().row
    });
    for (times_ms, faults) in [
        ([noon_ms(300), noon_ms(10)], 0),
        ([noon_ms(300) + 1, noon_ms(10)], 1),
        ([noon_ms(300), noon_ms(9)], 1),
        ([noon_ms(20) + HOUR_MS, noon_ms(20)], 1),
    ] {
        let (mut audit, mut rows) = (Audit::default(), rows.clone());
        audit.begin(&rules.summary(&rows[1], 0, None));
        for (row, time_ms) in rows.iter_mut().zip(times_ms) {
            row.time_ms = time_ms;
            audit.add(&rules.entry(row));
        }
        assert_eq!(audit.faults.count, faults, "{times_ms:?}");
    }
}
