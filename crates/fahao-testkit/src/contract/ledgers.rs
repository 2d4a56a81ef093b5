//! The contract of ledgers: rows come back as they were written, and a lock lets one writer in at a time.

use fahao_store::ledger::{Bytes, Date, Lookup, Notes, Row, Sheet, Stretch, Void};
use fahao_store::{COUNTER_END, ErrorKind, Ledgers, Stamped, Store, Table};
use futures_util::future::join_all;

use super::{ODD_NAMES, open, refusal, stamp_of};

const SPACE: &str = "发票's?@0";

async fn change(
    ledgers: &dyn Ledgers,
    lookups: &[Lookup],
    edit: impl Fn(&mut Sheet) + Sync,
) -> fahao_store::Result<()> {
    let mut decide = |Stamped { value: mut sheet, .. }| {
        edit(&mut sheet);
        sheet.changes()
    };
    ledgers.change_rows(SPACE, lookups, &mut decide).await
}

fn row(series: &Bytes, value: u64, reference: &[u8]) -> Row {
    let (series, reference) = (series.clone(), Some(reference.into()));
    Row {
        series,
        value,
        first: 1,
        reference,
        id: "é?'".repeat(270),
        time_ms: 7,
        void: None,
        notes: Notes::default(),
    }
}

pub(super) async fn check(url: &str) {
    let store = open(url);
    if ["etcd", "zk", "redis"].iter().any(|scheme| url.starts_with(scheme)) {
        let error = refusal(ErrorKind::Unsupported, store.ledgers().map(drop));
        return assert!(error.message.contains("SQLite, MySQL or PostgreSQL"), "{error}");
    }
    let (ledgers, head) = (store.ledgers().unwrap(), [Lookup::head(&Bytes::default())]);
    store.create(Table::Private, "other", 1, 1).await.unwrap();
    refusal(ErrorKind::Missing, ledgers.read_rows(SPACE, &head).await);
    refusal(ErrorKind::Missing, change(ledgers, &head, |_| ()).await);
    ledgers.create_ledgers().await.unwrap();
    refusal(ErrorKind::Missing, change(ledgers, &head, |_| ()).await);
    store.create(Table::Private, SPACE, 1, 1).await.unwrap();

    let (stamp, mut stamps) = (stamp_of(&store.facts().await.unwrap()), Vec::new());
    // Each store is new, and so has yet to meet its connection's sign.
    let mut note = |sheet: Stamped<Sheet>| (stamps.push(sheet.stamp), sheet.value.changes()).1;
    open(url).ledgers().unwrap().change_rows(SPACE, &head, &mut note).await.unwrap();
    stamps.push(open(url).ledgers().unwrap().read_rows(SPACE, &head).await.unwrap().stamp);
    assert_eq!(stamps, [stamp; 2]);
    rows_come_back_as_they_were_written(ledgers).await;
    a_record_is_read_only_once_it_has_changed(&*store).await;
    racing_nodes_take_turns(url).await;
}

async fn rows_come_back_as_they_were_written(ledgers: &dyn Ledgers) {
    let binary: [&[u8]; 4] = [b"a ", b"a\0", b"\xff\xfe", &[0xff; 512]];
    let references: Vec<Bytes> =
        ODD_NAMES.iter().map(|name| name.as_bytes()).chain(binary).map(Bytes::from).collect();
    for series in [&references[0], &references[1], &references[references.len() - 1]] {
        let all = [Lookup::Range(series.clone(), 0..COUNTER_END, 1000)];
        let read = async |lookups: &[Lookup]| -> Vec<Row> {
            ledgers.read_rows(SPACE, lookups).await.unwrap().value.rows().cloned().collect()
        };
        let mut rows: Vec<_> =
            (COUNTER_END - 100..).zip(&references).map(|(value, name)| row(series, value, name)).collect();
        change(ledgers, &all, |sheet| rows.iter().for_each(|row| sheet.put(row.clone()))).await.unwrap();
        assert_eq!(read(&all).await, rows);

        let [one, two, three, ..] = &mut rows[..] else { unreachable!() };
        std::mem::swap(&mut one.reference, &mut two.reference);
        one.notes.date = Date::new(2026, 12, 31).ok();
        two.id = "it's".into();
        three.notes = Notes { date: one.notes.date, imported: true, erased: true, era: i64::MAX };
        three.reference = None;
        three.void = Some(Void { time_ms: 9, reason: "\0因".repeat(256) });
        change(ledgers, &all, |sheet| rows.iter().for_each(|row| sheet.put(row.clone()))).await.unwrap();
        assert_eq!(read(&all).await, rows);
        assert_eq!(read(&[Lookup::References(series.clone(), references[..1].into())]).await, rows[1..2]);
        assert_eq!(read(&[Lookup::Last(series.clone(), rows[5].value)]).await, rows[4..5]);
        assert_eq!(read(&[Lookup::Range(series.clone(), rows[2].value..rows[9].value, 3)]).await, rows[2..5]);
        let (first, last) = (rows[0].value, rows[rows.len() - 1].value);
        assert_eq!(read(&[Lookup::Values(series.clone(), vec![1, first + 3, first + 4])]).await, rows[3..5]);
        assert_eq!(read(&[Lookup::Id(series.clone(), 0..COUNTER_END, "it's".into())]).await, rows[1..2]);
        for (values, limit, expected) in [
            (0..COUNTER_END, 3, Some(Stretch { count: 3, lowest: first, highest: first + 2 })),
            (last..COUNTER_END, 3, Some(Stretch { count: 1, lowest: last, highest: last })),
            (0..first, 3, None),
        ] {
            assert_eq!(ledgers.stretch(SPACE, series, values, limit).await.unwrap(), expected);
        }
        for (values, count) in [(0..COUNTER_END, 1), (0..rows[2].value, 0), (rows[2].value..rows[3].value, 1)]
        {
            assert_eq!(ledgers.count_voids(SPACE, series, values).await.unwrap(), count);
        }
    }
    let mut all = [&references[0], &references[1], &references[references.len() - 1]];
    all.sort();
    let of_each = |series: &Bytes| {
        [
            Lookup::Values(series.clone(), vec![COUNTER_END - 91]),
            Lookup::References(series.clone(), references[..1].into()),
        ]
    };
    assert_eq!(ledgers.read_rows(SPACE, &all.map(of_each).concat()).await.unwrap().value.rows().count(), 6);
    for (after, expected) in [(&Bytes::default(), &all[..1]), (all[1], &all[2..]), (all[2], &[])] {
        let sheet = ledgers.read_rows(SPACE, &[Lookup::Later(after.clone(), 1)]).await.unwrap().value;
        assert_eq!(sheet.rows().map(|row| &row.series).collect::<Vec<_>>(), expected);
    }
}

async fn a_record_is_read_only_once_it_has_changed(store: &dyn Store) {
    let read = async |known| {
        let lookups = [Lookup::Record("books", SPACE.into(), known)];
        store.ledgers().unwrap().read_rows(SPACE, &lookups).await.unwrap().value.record
    };
    assert_eq!(read(None).await, None);
    let version = store.swap("books", SPACE, None, "发票").await.unwrap().unwrap().value;
    for known in [None, Some(version ^ 1)] {
        assert_eq!(read(known).await, Some(("发票".into(), version)));
    }
    assert_eq!(read(Some(version)).await, None);
}

async fn racing_nodes_take_turns(url: &str) {
    let (series, stores) = (Bytes::default(), [(); 3].map(|()| open(url)));
    let head = [Lookup::head(&series)];
    let append = |sheet: &mut Sheet| {
        let value = sheet.last(&series, COUNTER_END).map_or(1, |last| last.value + 1);
        sheet.put(row(&series, value, value.to_string().as_bytes()));
    };
    let racers = stores.iter().cycle().take(30).map(|store| change(store.ledgers().unwrap(), &head, append));
    join_all(racers).await.into_iter().for_each(Result::unwrap);
    let sheet = stores[0].ledgers().unwrap().read_rows(SPACE, &head).await.unwrap().value;
    assert_eq!(sheet.rows().map(|row| row.value).collect::<Vec<_>>(), [30]);
}
