//! What a process remembers of keys and of ledgers' rows, and how keys are put back.

use fahao_core::keys::{KEPT_DEAD_MS, KeyName, KeyRow, Overwrite};
use fahao_core::ledger::{Notes, Row, Void};
use fahao_core::protocol::recovery::{EntryMemory, KeyMemory, Seen};

use crate::keys::{NOW_MS, row};

fn seen(row: KeyRow) -> Seen {
    Seen { row, activity: 1, mono_ms: 0 }
}

fn entry(value: u64) -> Row {
    let (series, reference, notes) = (b"a"[..].into(), Some(b"order"[..].into()), Notes::default());
    Row { series, value, first: 1, reference, id: value.to_string(), time_ms: 0, void: None, notes }
}

#[test]
fn putting_back_takes_the_later_generation_only_where_that_can_be_told() {
    let (short, long, open) = (Some(5000), Some(KEPT_DEAD_MS), None);
    let (soon, long_ago) = (NOW_MS + 9, NOW_MS - KEPT_DEAD_MS - 1);
    let dated = KeyRow::DATED_GENERATIONS;
    // What the node has, what the store has, how much may be lost, and what is written.
    let cases = [
        (row(0, 1, 9, 0), None, short, Some(row(0, 1, 9, 0))),
        (row(0, 1, 9, 0), Some(row(0, 2, 5, soon)), short, Some(row(0, 2, 9, soon))),
        (row(0, 3, 4, 0), Some(row(0, 2, 5, soon)), short, Some(row(0, 3, 5, 0))),
        (row(0, 1, 4, 0), Some(row(0, 1, 5, 0)), short, None),
        (row(0, 1, 4, soon), Some(row(0, 1, 5, 0)), short, None),
        (row(2, 3, 0, NOW_MS), Some(row(0, 1, 0, NOW_MS)), long, None),
        (
            KeyRow { skipped: 7, ..row(0, 1, 4, 0) },
            Some(row(0, 1, 5, 0)),
            short,
            Some(KeyRow { skipped: 7, ..row(0, 1, 5, 0) }),
        ),
        (row(2, 3, 4, 0), Some(row(0, 1, 50, 0)), short, Some(row(2, 3, 4, 0))),
        (row(0, 1, 50, 0), Some(row(2, 3, 4, 0)), short, None),
        (row(0, 1, 50, 0), Some(row(2, 3, 4, 0)), open, None),
        (row(2, 3, 4, 0), Some(row(0, 1, 50, 0)), open, None),
        (row(0, 1, 50, 0), Some(row(2, 3, 4, 0)), long, Some(row(2, 3, 50, 0))),
        (row(0, 1, 50, 0), Some(row(2, 3, 0, NOW_MS)), long, Some(row(3, 4, 50, 0))),
        (row(0, 1, 7, 0), Some(row(5, 9, 0, long_ago)), short, Some(row(0, 10, 7, 0))),
        (row(5, 9, 0, long_ago), Some(row(0, 1, 7, 0)), short, None),
        // The rows of a hash keep the generation that ties them together.
        (row(dated + 9, 3, 4, 0), Some(row(dated, 1, 50, 0)), long, Some(row(dated + 9, 3, 4, 0))),
        (row(dated, 1, 50, 0), Some(row(dated + 9, 3, 4, 0)), long, None),
        (row(dated + 9, 3, 4, 0), Some(row(dated, 1, 0, NOW_MS)), open, Some(row(dated + 9, 3, 4, 0))),
        (row(dated, 3, 4, 0), Some(row(1, 2, 0, NOW_MS)), long, Some(row(dated, 3, 4, 0))),
    ];
    for (ours, found, lost_ms, expected) in cases {
        let written = seen(ours).put_back(found, lost_ms, (1000, NOW_MS));
        assert_eq!(written, expected, "{ours:?} over {found:?}, {lost_ms:?}");
        assert_eq!(written.and_then(|row| Overwrite::Later.apply(found, row, NOW_MS)), expected);
    }
}

#[test]
fn the_memory_says_when_it_no_longer_reaches_back() {
    let mut memory = KeyMemory::default();
    let [busy, quiet] = ["busy", "quiet"].map(|space| memory.space(space));
    let early = KeyName::before(0, b"early");
    for activity in 1..=45_000u64 {
        if activity % 15_000 == 1 {
            memory.note(quiet, &early, Seen { activity, ..seen(row(0, 1, 2, 0)) });
        }
        let key = KeyName::before(0, &activity.to_be_bytes().repeat(64));
        memory.note(busy, &key, Seen { activity, ..seen(row(0, 1, 2, 0)) });
    }
    let reach = |memory: &mut KeyMemory, space, since| {
        let (keys, is_all) = memory.since(space, since);
        (keys.len(), is_all)
    };
    assert_eq!(reach(&mut memory, busy, 25_001), (20_000, true));
    let (kept, is_all) = reach(&mut memory, busy, 1);
    assert!((20_000..41_000).contains(&kept) && !is_all);
    let first_kept = 45_001 - kept as u64;
    assert_eq!([first_kept, first_kept - 1].map(|since| reach(&mut memory, busy, since).1), [true, false]);
    assert_eq!(reach(&mut memory, quiet, 0), (1, true));
}

#[test]
fn generations_tell_no_order_once_a_sweep_may_have_come_between() {
    let (ours, stored) = (Seen { mono_ms: 7000, ..seen(row(0, 1, 50, 0)) }, Some(row(2, 3, 4, 0)));
    let written = [906_999, 907_000].map(|mono_ms| ours.put_back(stored, None, (mono_ms, NOW_MS)));
    assert_eq!(written, [None, Some(row(2, 3, 50, 0))]);
    let after_a_loss = |lost_ms| ours.put_back(stored, Some(lost_ms), (7000, NOW_MS));
    assert_eq!([KEPT_DEAD_MS - 1, KEPT_DEAD_MS].map(after_a_loss), written);
}

#[test]
fn a_key_that_is_found_lower_is_lost_unless_it_may_have_been_swept() {
    let known = Seen { mono_ms: 7000, ..seen(row(1, 1, 9, 0)) };
    for (found, can_end, mono_ms, is_lost) in [
        (Some(row(1, 1, 9, 0)), false, 7000, false),
        (Some(row(2, 1, 1, 0)), false, 7000, false),
        (Some(row(1, 1, 8, 0)), false, 7000, true),
        (None, false, 9_000_000, true),
        (None, true, 847_000, true),
        (None, true, 847_001, false),
    ] {
        assert_eq!(known.is_lost_in(found, can_end, mono_ms), is_lost, "{found:?} at {mono_ms}");
    }
}

#[test]
fn a_key_is_remembered_in_its_space_and_a_correction_is_no_news() {
    let (mut memory, key) = (KeyMemory::default(), KeyName::before(0, b"k"));
    let [one, other, again] = ["one", "other", "one"].map(|space| memory.space(space));
    let known = Seen { activity: 6, mono_ms: 7, row: KeyRow { skipped: 4, ..row(1, 2, 3, 5) } };
    memory.note(one, &key, known);
    assert_eq!([again, other].map(|space| memory.get(space, &key)), [Some(known), None]);
    memory.correct(one, &key, row(0, 1, 2, 0));
    assert_eq!(memory.since(one, 6), (vec![(key, Seen { row: row(0, 1, 2, 0), ..known })], true));
}

#[test]
fn a_memory_of_entries_that_has_overflowed_says_how_far_back_it_reaches() {
    let (mut memory, space) = (EntryMemory::default(), "s".into());
    let text = "x".repeat(25_000);
    let large = |value| Row {
        series: text.as_bytes().into(),
        reference: Some(text.as_bytes().into()),
        id: text.clone(),
        ..entry(value)
    };
    for value in 0..400 {
        memory.note(&space, &large(value), value);
        let void = Some(Void { time_ms: 1, reason: text.clone() });
        memory.note(&space, &Row { void, ..large(value) }, value);
    }
    let reach = |memory: &EntryMemory, since| {
        let (rows, is_all) = memory.since("s", since);
        (rows.len(), is_all)
    };
    assert_eq!([65, 66, 300].map(|since| reach(&memory, since)), [(334, false), (334, true), (100, true)]);
    assert_eq!(memory.since("other", 0), (vec![], true));
    let heads = [399, 66].map(|below| memory.head(&space, &text.as_bytes().into(), below));
    assert_eq!(heads, [Some(398), None]);

    // That halves them.
    memory.erase("s", |_| true);
    (400..800).for_each(|value| memory.note(&space, &large(value).erased(), value));
    assert_eq!(reach(&memory, 0).0, 666);
}

#[test]
fn a_remembered_row_keeps_its_void_and_is_no_news_when_it_is_shown_again() {
    let (mut memory, space, row) = (EntryMemory::default(), "s".into(), entry(1));
    let void = Row { void: Some(Void { time_ms: 1, reason: "wrong".into() }), ..row.clone() };
    let later = Row { time_ms: 9, ..void.clone() };
    for (activity, shown) in [(1, &row), (1, &later), (2, &void), (3, &row), (4, &void)] {
        memory.note(&space, shown, activity);
    }
    assert_eq!([2, 3].map(|since| memory.since("s", since).0), [vec![void], vec![]]);
    memory.disown("s", &[row]);
    assert_eq!(memory.since("s", 0), (vec![], true));
}

#[test]
fn an_erasure_reaches_only_the_rows_that_are_due_in_its_ledger() {
    let mut memory = EntryMemory::default();
    for (space, value) in [("s", 1), ("s", 2), ("t", 1)] {
        memory.note(&space.into(), &entry(value), 1);
    }
    memory.erase("s", |row| row.value == 1);
    assert_eq!(
        ["s", "t"].map(|space| memory.since(space, 0).0),
        [vec![entry(1).erased(), entry(2)], vec![entry(1)]]
    );
}
