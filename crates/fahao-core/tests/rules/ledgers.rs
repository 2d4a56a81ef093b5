use fahao_core::ledger::{Act, Lookup, Row, Sheet};
use fahao_core::protocol::ledger::{Ask, Audit, Mending, Rules};
use proptest::prelude::*;

use crate::{record, refused, unix_ms};

fn rules() -> Rules {
    Rules::new(
        "s",
        &record(r#"{"kind":"ledger","keyed":true,"format":"{date:%Y%m%d}-{id:4}","reset":"daily"}"#),
    )
    .unwrap()
}

/// `count` rows in each of two series, a minute apart.
fn history(count: i64) -> Vec<Row> {
    let (rules, mut sheet) = (rules(), Sheet::default());
    for (number, series) in (0..count).flat_map(|number| [(number, "a"), (number, "b")]) {
        sheet.now_ms = unix_ms("2026-12-28T12:00:00Z") + number * 60_000;
        let reference = number.to_string().as_bytes().into();
        rules
            .answer(&mut sheet, &Ask { series: series.as_bytes().into(), reference, act: Act::ASSIGN }, None)
            .unwrap();
    }
    sheet.rows().cloned().collect()
}

/// Puts `rows` back into `table`, of which each step sees only what it asks for.
pub fn mend(rules: &Rules, table: &mut Sheet, rows: Vec<Row>) {
    let mut mending = Mending::new(rows, false);
    while let lookups @ [_, ..] = &mending.lookups()[..] {
        let find = |lookup: &Lookup| -> Vec<&Row> {
            match lookup {
                Lookup::References(series, all) => {
                    all.iter().filter_map(|one| table.of(series, one)).collect()
                }
                Lookup::Values(series, values) => {
                    values.iter().filter_map(|value| table.at(series, *value)).collect()
                }
                Lookup::Last(series, below) => table.last(series, *below).into_iter().collect(),
                Lookup::Range(series, values, _) => {
                    values.clone().filter_map(|value| table.at(series, value)).collect()
                }
                other => unreachable!("mending does not ask for {other:?}"),
            }
        };
        let mut sheet = Sheet::new(lookups.iter().flat_map(find).cloned(), 0);
        mending = mending.step(rules, &mut sheet);
        let changes = sheet.changes();
        assert!(changes.added.iter().all(|row| table.at(&row.series, row.value).is_none()));
        changes.changed.into_iter().chain(changes.added).for_each(|row| table.put(row));
    }
    assert_eq!(mending.conflicts, []);
}

fn faults(rows: &[Row]) -> Vec<String> {
    let (rules, mut faults) = (rules(), Vec::new());
    for series in rows.chunk_by(|one, other| one.series == other.series) {
        let mut audit = Audit::default();
        for period in series.chunk_by(|one, other| one.first == other.first) {
            let summary = rules.summary(period.last().unwrap(), 0, None);
            audit.begin(&summary);
            period.iter().for_each(|row| audit.add(&rules.entry(row)));
            audit.end(&summary);
        }
        faults.extend(audit.faults.first);
    }
    faults
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, ..crate::seeded() })]

    #[test]
    fn members_in_any_order_leave_no_hole_and_alter_no_row(
        kept in 0..300usize,
        runs in prop::collection::vec((0..4usize, 1..400usize), 12),
    ) {
        let rows = history(1000);
        let members: Vec<usize> = runs.iter().flat_map(|(member, length)| vec![*member; *length]).collect();
        let member_of = |index: usize| members[index % members.len()];
        let mut table = Sheet::new(rows[..kept].iter().cloned(), 0);
        for member in 0..3 {
            let own = rows.iter().enumerate().filter(|(index, _)| member_of(*index) == member);
            mend(&rules(), &mut table, own.map(|(_, row)| row.clone()).collect());
            let now: Vec<Row> = table.rows().cloned().collect();
            prop_assert_eq!(faults(&now), [""; 0]);
            prop_assert!(now.array_windows().all(|[one, next]| one.series != next.series || one.time_ms <= next.time_ms));
        }
        for (index, row) in rows.iter().enumerate() {
            let found = table.at(&row.series, row.value).filter(|found| found.reference.is_some());
            prop_assert_eq!(found, (index < kept || member_of(index) < 3).then_some(row));
        }
    }
}

#[test]
fn an_audit_names_each_kind_of_fault() {
    let mut rows = history(9)[..9].to_vec();
    rows[8].reference = rows[7].reference.clone();
    rows[6].time_ms = 0;
    rows.drain(2..5);
    rows.remove(0);
    assert_eq!(
        faults(&rows),
        [
            "\"a\": 2026-12-28: number 1 is missing",
            "\"a\": 2026-12-28: numbers 3 to 5 are missing",
            "\"a\": 2026-12-28: \"20261228-0007\" has an earlier time than the number before it",
            "\"a\": 2026-12-28: \"20261228-0009\" is the second number of the reference \"7\"",
        ]
    );
}

#[test]
fn a_clock_that_goes_back_takes_neither_the_time_nor_the_period_back() {
    let rows = history(800);
    let (last, mut sheet) = (rows[799].clone(), Sheet::new(rows.clone(), rows[0].time_ms));
    let ask = Ask { series: last.series.clone(), reference: [b'x'].into(), act: Act::ASSIGN };
    let row = rules().answer(&mut sheet, &ask, None).unwrap().row;
    assert_eq!((row.id.as_str(), row.time_ms), ("20261229-0081", last.time_ms));
}

#[test]
fn a_ledger_has_no_key_that_would_make_a_gap() {
    for keys in
        [r#""scramble":{"digits":8}"#, r#""margin":5"#, r#""keyed":true,"expire":true"#, r#""shard_bits":2"#]
    {
        refused(&format!(r#"{{"kind":"ledger",{keys}}}"#), "a ledger sequence has no");
    }
}

#[test]
fn a_row_that_is_put_back_with_too_early_a_time_follows_the_one_before_it() {
    let rows = history(3);
    let mut table = Sheet::new(rows[..2].to_vec(), 0);
    mend(&rules(), &mut table, vec![Row { time_ms: rows[0].time_ms, ..rows[2].clone() }]);
    let times: Vec<_> = table.rows().map(|row| row.time_ms).collect();
    assert_eq!(times, [rows[0].time_ms, rows[1].time_ms, rows[1].time_ms]);
}
