//! A ledger's dates, labels, imports, closed periods, formats and erasures.

use fahao_core::ledger::{self, Act, Row, Sheet, Stretch, Wishes};
use fahao_core::notation::Big;
use fahao_core::protocol::ledger::{Ask, Audit, Claim, Claims, Effect, Purpose, Reformatting, Rules};
use fahao_core::record::SequenceRecord;
use fahao_core::{Code, Result};
use serde_json::json;

use crate::ledgers::mend;
use crate::{record, refused, unix_ms};

const FISCAL: &str =
    r#""format":"{date:%Y/%m%d}-{id:3}","reset":"yearly","year_starts":"04-01","zone":"Asia/Kolkata""#;
const YEARLY: &str = r#""format":"{date:%Y}-{id:3}","reset":"yearly""#;
const PLAIN: &str = r#""format":"INV-{id:3}""#;

/// A ledger with all of its rows, at 01:30 on 3 April 2026 in India.
struct Ledger {
    record: SequenceRecord,
    sheet: Sheet,
}

impl Ledger {
    fn new(keys: &str) -> Self {
        let (mut record, now_ms) =
            (record(&format!(r#"{{"kind":"ledger",{keys}}}"#)), unix_ms("2026-04-02T20:00:00Z"));
        record.created_unix_ms = now_ms;
        Self { record, sheet: Sheet::new([], now_ms) }
    }

    fn rules(&self) -> Rules {
        Rules::new("s", &self.record).unwrap()
    }

    fn ask(&mut self, key: &str, reference: &str, wishes: Wishes) -> Result<String> {
        let ask = Ask {
            series: key.as_bytes().into(),
            reference: reference.as_bytes().into(),
            act: Act::Assign(wishes),
        };
        self.rules().veil(&mut self.sheet);
        self.rules().answer(&mut self.sheet, &ask, None).map(|answer| answer.row.id)
    }

    fn assign(&mut self, reference: &str) -> Result<String> {
        self.ask("", reference, Wishes::default())
    }

    fn dated(&mut self, reference: &str, date: &str) -> Result<String> {
        self.ask("", reference, Wishes { date: Some(ledger::date(date)?), ..Wishes::default() })
    }

    fn import(&mut self, claims: &[Claim]) -> Result<Vec<Effect>> {
        let placed = Claims::new(&self.rules(), claims, Purpose::Import)?.import(&mut self.sheet)?;
        Ok(placed.iter().map(|placed| placed.effect).collect())
    }

    fn reformat(&mut self, format: &str) -> Result<()> {
        let mut planned = self.record.clone();
        planned.patch(&json!({"format": format}))?;
        let mut reformatting = Reformatting::new("s", &self.record, &planned)?;
        self.sheet.rows().try_for_each(|row| reformatting.check(row, self.sheet.now_ms))?;
        reformatting.note(&mut planned, self.sheet.now_ms);
        self.record = planned;
        Ok(())
    }

    /// Of a ledger with one period.
    fn audit(&self) -> Audit {
        let (rules, rows, mut audit) = (self.rules(), Vec::from_iter(self.sheet.rows()), Audit::default());
        let last = rows[rows.len() - 1];
        let count = rows.iter().filter(|row| row.value < last.first).count() as u64;
        let below = (count > 0).then(|| Stretch { count, lowest: rows[0].value, highest: 0 });
        let summary = rules.summary(last, 0, below);
        audit.begin(&summary);
        rows.iter().for_each(|row| audit.add(&rules.entry(row)));
        audit.end(&summary);
        audit
    }
}

fn claim(id: &str, reference: &str) -> Claim {
    Claim { id: id.into(), reference: Some(reference.into()), ..Claim::default() }
}

fn on(date: &str, claim: Claim) -> Claim {
    Claim { date: Some(date.into()), ..claim }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, code: Code, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.code() == code && error.message().contains(words), "{error}");
}

#[test]
fn a_date_takes_the_next_number_of_its_period_and_a_retry_keeps_the_first() {
    let mut ledger = Ledger::new(&format!(r#"{FISCAL},"start":50"#));
    for (reference, date, id) in [
        ("a", "2026-03-31", "2025/0331-001"),
        ("b", "2026-04-03", "2026/0403-050"),
        ("c", "2026-03-30", "2025/0330-002"),
        ("d", "2026-04-01", "2026/0401-051"),
        ("a", "2026-04-03", "2025/0331-001"),
        ("a", "2030-01-01", "2025/0331-001"),
    ] {
        assert_eq!(ledger.dated(reference, date).unwrap(), id);
    }
    for (date, words) in [("2026-04-04", "it is 2026-04-03"), ("1999-12-31", "typo"), ("2026-4-1", "no date")]
    {
        assert_refused(ledger.dated("e", date), Code::BadRequest, words);
    }
    let closed = ledger.rules().closable("2025", ledger.sheet.now_ms).unwrap();
    ledger.record.books.close(closed..closed + 1);
    assert_refused(ledger.dated("e", "2026-03-31"), Code::Conflict, "closed");
    assert_refused(ledger.import(&[claim("2025/0101-009", "e")]), Code::Conflict, "closed");
    assert_refused(
        ledger.rules().closable("2026-03-31", ledger.sheet.now_ms),
        Code::BadRequest,
        "all of 2025",
    );
    assert_refused(ledger.rules().closable("2027", ledger.sheet.now_ms), Code::BadRequest, "not begun");
    assert_eq!(
        [ledger.assign("c").unwrap(), ledger.assign("e").unwrap()],
        ["2025/0330-002", "2026/0403-052"]
    );
    let entry = ledger.rules().entry(ledger.sheet.rows().last().unwrap());
    assert_eq!((entry.date.as_deref(), &*entry.time), (Some("2026-04-03"), "2026-04-02T20:00:00.000Z"));
    assert_eq!(entry.in_its_zone().time, "2026-04-03T01:30:00.000+05:30");
}

#[test]
fn labels_share_a_count_and_cannot_make_one_id_of_two() {
    let mut ledger = Ledger::new(r#""keyed":true,"format":"{key}-{label}-{id}""#);
    let mut ask = |key, reference, label: Option<&str>| {
        ledger.ask(key, reference, Wishes { label: label.map(Into::into), ..Wishes::default() })
    };
    assert_eq!(ask("a-b", "1", Some("INV")).unwrap(), "a-b-INV-1");
    assert_eq!(ask("a-b", "2", Some("红字")).unwrap(), "a-b-红字-2");
    assert_eq!(ask("a-b", "2", None).unwrap(), "a-b-红字-2");
    for label in [None, Some(""), Some("b-INV"), Some("x\n"), Some(&"x".repeat(33))] {
        assert_refused(ask("a", "1", label), Code::BadRequest, "label");
    }
    assert!(ask("a", "1", Some(&"x".repeat(32))).is_ok());
    let (place, _) = &ledger.rules().whereabouts(None, "a-b-红字-2").unwrap()[0];
    assert_eq!((&*place.series, place.value), (&b"a-b"[..], 2));

    let unwanted = Wishes { label: Some("x".into()), ..Wishes::default() };
    assert_refused(Ledger::new(PLAIN).ask("", "1", unwanted), Code::BadRequest, "no {label}");
    refused(r#"{"format":"{label}-{id}"}"#, "ledger");
    for format in ["{label}{id}", "{key}{label}-{id}", "{key}x{label}{id:3}", "{label}-{label}-{id}"] {
        refused(&format!(r#"{{"kind":"ledger","keyed":true,"format":"{format}"}}"#), "the same text");
    }
}

#[test]
fn an_import_keeps_its_ids_and_holes_and_changes_nothing_the_second_time() {
    let mut ledger = Ledger::new(PLAIN);
    let claims =
        [on("2025-02-01", claim("9/2025", "c")), claim("INV-002", "a"), on("2025-03-01", claim("R 5", "b"))];
    assert_eq!(ledger.import(&claims).unwrap(), [Effect::Issued; 3]);
    assert_eq!([ledger.assign("b").unwrap(), ledger.assign("d").unwrap()], ["R 5", "INV-010"]);
    let before: Vec<Row> = ledger.sheet.rows().cloned().collect();
    assert_eq!(ledger.import(&claims).unwrap(), [Effect::Known; 3]);
    for (wrong, code, words) in [
        (claim("INV-010", "e"), Code::Conflict, "entry 2: \"INV-010\" with the reference \"e\" contradicts"),
        (claim("INV-004", "d"), Code::Conflict, "contradicts"),
        (claim("S 5", "b"), Code::Conflict, "contradicts"),
        (claim("INV-004", "new"), Code::Conflict, "same reference as entry 1"),
        (claim("Total", "e"), Code::BadRequest, "no number"),
        (claim("R 1000", "e"), Code::BadRequest, "widen"),
        (on("2026-04-03", claim("R 4", "e")), Code::BadRequest, "not begun"),
    ] {
        assert_refused(ledger.import(&[claim("INV-003", "new"), wrong]), code, words);
    }
    assert!(ledger.sheet.rows().eq(&before));
    let audit = ledger.audit();
    assert_eq!((audit.faults.count, audit.holes.count), (0, 5));
    assert_eq!(audit.falling_dates.first, ["\"9/2025\" is dated 2025-02-01, after one of 2025-03-01"]);

    ledger.assign("e").unwrap();
    ledger.sheet = Sheet::new(ledger.sheet.rows().filter(|row| row.value != 10).cloned(), 0);
    assert_eq!(ledger.audit().faults.first, ["number 10 is missing"]);
}

#[test]
fn an_import_below_the_start_leaves_that_as_it_is_and_needs_a_date_to_tell_a_period() {
    let mut ledger = Ledger::new(&format!(r#"{YEARLY},"start":700"#));
    assert_refused(ledger.import(&[claim("X-1-b", "a")]), Code::BadRequest, "--date-column");
    let numbered = Claim { number: Some(Big(8)), ..on("2025-05-05", claim("X-1-b", "a")) };
    ledger.import(&[numbered, claim("2026-003", "b")]).unwrap();
    assert_eq!(
        [ledger.assign("c").unwrap(), ledger.dated("d", "2025-12-31").unwrap()],
        ["2026-700", "2025-009"]
    );
    let rows: Vec<Row> = ledger.sheet.rows().cloned().collect();
    let mut table = Sheet::default();
    mend(&ledger.rules(), &mut table, rows.clone());
    assert!(table.rows().eq(&rows));
}

#[test]
fn an_imported_id_is_in_the_ledgers_format_only_if_that_prints_it_so() {
    let mut ledger = Ledger::new(PLAIN);
    ledger.import(&[claim("INV-25-7", "a")]).unwrap();
    assert_eq!(ledger.assign("b").unwrap(), "INV-008");

    let mut ledger = Ledger::new(r#""keyed":true,"format":"{key}-{id:3}""#);
    let claims = [Claim { key: Some("bj".into()), ..claim("OLD-007", "a") }];
    assert_refused(ledger.import(&claims), Code::BadRequest, "set a format");
    ledger.reformat("{key}/{id:3}").unwrap();
    ledger.import(&claims).unwrap();
    assert_eq!(ledger.ask("bj", "b", Wishes::default()).unwrap(), "bj/008");
}

#[test]
fn a_resumption_says_beforehand_what_becomes_void() {
    let mut ledger = Ledger::new(PLAIN);
    ledger.assign("a").unwrap();
    let last = Claim { id: "inv 009".into(), ..Claim::default() };
    let (rules, claims) = (ledger.rules(), [last, claim("INV-004", "d"), claim("INV-001", "a")]);
    let (placed, _) = Claims::new(&rules, &claims, Purpose::Resume).unwrap().review(&ledger.sheet).unwrap();
    assert_eq!(
        placed.iter().map(|placed| (placed.effect, placed.unclaimed)).collect::<Vec<_>>(),
        [(Effect::Void, 4), (Effect::Issued, 2), (Effect::Known, 0)]
    );
}

#[test]
fn a_resumption_puts_nothing_below_the_number_that_a_period_began_with() {
    let mut ledger = Ledger::new(&format!(r#"{PLAIN},"start":711"#));
    ledger.assign("a").unwrap();
    let (rules, claims) = (ledger.rules(), [claim("INV-700", "old"), claim("INV-712", "b")]);
    let review = Claims::new(&rules, &claims, Purpose::Resume).unwrap().review(&ledger.sheet);
    assert_refused(review, Code::Conflict, "entry 1: \"INV-700\" lies below \"INV-711\"");
}

#[test]
fn a_year_at_the_end_of_an_imported_id_is_never_taken_for_its_number() {
    let number = |id: &str| {
        let mut ledger = Ledger::new(r#""format":"N{date:%Y}-{id:4}","reset":"yearly""#);
        ledger.import(&[on("2026-01-02", claim(id, "a"))]).and_then(|_| ledger.assign("b"))
    };
    assert_refused(number("17/2025"), Code::BadRequest, "--number-column");
    for (id, next) in
        [("17/2026", "0018"), ("2026-2025", "2026"), ("2026-A1-2026", "2027"), ("R2025", "2026")]
    {
        assert_eq!(number(id).unwrap(), format!("N2026-{next}"));
    }
}

#[test]
fn an_entry_that_comes_while_an_empty_ledger_is_widened_keeps_its_number() {
    let (mut widened, mut assigning) = (Ledger::new(YEARLY), Ledger::new(YEARLY));
    widened.reformat("{date:%Y}-{id:5}").unwrap();
    assigning.assign("a").unwrap();
    widened.sheet = assigning.sheet;
    assert_eq!(widened.assign("b").unwrap(), "2026-00002");
}

#[test]
fn no_entry_is_dated_back_past_an_erasure() {
    let mut ledger = Ledger::new(YEARLY);
    ledger.assign("a").unwrap();
    let below = ledger.sheet.rows().last().unwrap().value + 1;
    ledger.record.books.erase(b"", below, 0);
    assert_refused(ledger.dated("b", "2025-12-31"), Code::Conflict, "was erased");
    assert_eq!(ledger.dated("b", "2026-01-01").unwrap(), "2026-002");
}

#[test]
fn a_full_ledger_says_what_helps_and_that_does() {
    let mut ledger = Ledger::new(&format!(r#"{YEARLY},"start":998,"max":998"#));
    ledger.dated("old", "2025-01-01").unwrap();
    ledger.assign("a").unwrap();
    assert_refused(ledger.assign("b"), Code::Exhausted, "raise max");
    ledger.record.patch(&json!({"max": null})).unwrap();
    ledger.assign("b").unwrap();
    assert_refused(ledger.assign("c"), Code::Exhausted, "widen the format");
    ledger.reformat("{date:%Y}-{id:5}").unwrap();
    assert_eq!(
        [ledger.assign("c").unwrap(), ledger.dated("d", "2025-01-02").unwrap()],
        ["2026-01000", "2025-00002"]
    );
    ledger.sheet.now_ms = unix_ms("2027-01-01T00:00:00Z");
    assert_eq!(ledger.assign("e").unwrap(), "2027-00001");
    let rules = ledger.rules();
    for row in ledger.sheet.rows() {
        let entry = rules.entry(row);
        assert!(row.id.starts_with(&entry.period.unwrap()) && row.id.ends_with(&entry.number.to_string()));
        assert_eq!(rules.whereabouts(None, &row.id).unwrap()[0].0.value, row.value);
    }
}

#[test]
fn a_format_is_refused_if_it_could_print_an_id_again() {
    for (old, new, refusal) in [
        ("INV-{id:3}", "RE-{id:3}", None),
        ("INV-{id:3}", "INV-{id}", None),
        ("INV-{id:3}", "INV-0{id:2}", None),
        ("A{id}", "A2{id}", None),
        ("A{id}", "A1{id}", Some("for number 2")),
        ("A1{id}", "A{id}", Some("\"A112\" again, for number 112")),
        ("1{id:3}", "{id:4}", Some("again")),
        ("{date:%y}{id:3}", "{id:5}", Some("again")),
        ("X{id:3}9", "{label}{id:3}", Some("again")),
    ] {
        let mut ledger = Ledger::new(&format!(r#""format":"{old}","start":12"#));
        ledger.assign("a").unwrap();
        match refusal {
            None => ledger.reformat(new).unwrap(),
            Some(words) => assert_refused(ledger.reformat(new), Code::Conflict, words),
        }
    }
    let mut ledger = Ledger::new(r#""keyed":true,"format":"{key}-{id:3}""#);
    ledger.ask("xa", "1", Wishes::default()).unwrap();
    assert_refused(ledger.reformat("x{key}-{id:3}"), Code::Conflict, "again");
    assert_refused(ledger.reformat("x-{id:3}"), Code::Conflict, "{key}");
    assert_refused(
        record(r#"{"format":"A{id}"}"#).patch(&json!({"format": "B{id}"})),
        Code::Conflict,
        "frozen",
    );
}

#[test]
fn an_erased_reference_comes_back_from_no_memory_and_no_file() {
    let mut ledger = Ledger::new(PLAIN);
    ledger.assign("a").unwrap();
    ledger.assign("b").unwrap();
    let remembered: Vec<Row> = ledger.sheet.rows().cloned().collect();
    ledger.record.books.erase(b"", 3, 0);
    assert_eq!(ledger.assign("a").unwrap(), "INV-003");
    let mut emptied = Sheet::default();
    for table in [&mut ledger.sheet.clone(), &mut emptied] {
        mend(&ledger.rules(), table, remembered.clone());
        assert!(
            table.rows().take(2).all(|row| row.reference.is_none() && row.notes.erased && row.void.is_none())
        );
    }
    assert_eq!(ledger.import(&[claim("INV-002", "b")]).unwrap(), [Effect::Known]);
    assert_eq!(ledger.audit().faults.count, 0);
    ledger.sheet = Sheet::new([], ledger.sheet.now_ms);
    assert_eq!(
        ledger.import(&[claim("INV-002", "b"), claim("INV-003", "a")]).unwrap(),
        [Effect::Erased, Effect::Issued]
    );
}

#[test]
fn a_merge_loses_nothing_of_the_books_whichever_copy_changed_last() {
    let mut ledger = Ledger::new(YEARLY);
    let describe = |record: &mut SequenceRecord| {
        record.books.close(24..25);
        record.patch(&json!({"description": "later"}))
    };
    let other = ledger.record.revised(i64::MAX - 1, describe).unwrap();
    ledger.reformat("R{date:%Y}-{id:4}").unwrap();
    ledger.record.books.close(25..26);
    ledger.record.books.erase(b"k", 7, 1);
    for merged in [ledger.record.merged(&other).unwrap(), other.merged(&ledger.record).unwrap()] {
        assert_eq!(merged.definition.format, ledger.record.definition.format);
        assert_eq!([23, 24, 25, 26].map(|period| merged.books.is_closed(period)), [false, true, true, false]);
        assert_eq!(merged.books.erasure(b"k").map(|erasure| erasure.below), Some(7));
        assert_eq!(merged.merged(&other).unwrap(), merged);
    }
}

#[test]
fn a_record_keeps_its_latest_erasures_within_its_size() {
    let mut record = Ledger::new(PLAIN).record;
    (0..700)
        .for_each(|tenant| record.books.erase(format!("tenant-{tenant}").as_bytes(), u64::MAX >> 1, 1 << 41));
    assert!(serde_json::to_string(&record).unwrap().len() < 48 * 1024);
    assert_eq!(
        [0, 250, 699].map(|tenant| record.books.erasure(format!("tenant-{tenant}").as_bytes()).is_some()),
        [false, true, true]
    );
}
