//! Keyed counters: their definitions, formats, commands, and putting rows back.

use fahao_core::keys::{KEPT_DEAD_MS, KeyName, KeyRow, Overwrite};
use fahao_core::protocol::keyed::{Bounds, Command, Expiry, Only, settle};
use fahao_core::protocol::numbering::{Numbering, Period};
use fahao_core::protocol::recovery::{KeyMemory, Seen};
use fahao_core::record::KeyLimits;
use proptest::prelude::*;

use crate::{plan, refused, seeded, shape};

const NOW_MS: i64 = 1_800_000_000_000;

fn keyed(keys: &str) -> String {
    format!(r#"{{"kind":"strict","keyed":true,{keys}}}"#)
}

fn row(generation: u64, revision: u64, next: u64, expires_ms: i64) -> KeyRow {
    KeyRow { generation, revision, next, skipped: 0, expires_ms }
}

fn seen(row: KeyRow) -> Seen {
    Seen { row, activity: 1, mono_ms: 0 }
}

#[test]
fn definitions_that_could_repeat_or_would_be_ignored_are_refused() {
    refused(r#"{"keyed":true}"#, "strict");
    refused(r#"{"kind":"strict","expire":true}"#, "keyed = true");
    refused(r#"{"kind":"strict","format":"{key}-{id}"}"#, "keyed = true");
    refused(&keyed(r#""stride":2,"stripes":{"a":0}"#), "spread");
    refused(&keyed(r#""spread":[]"#), "from 1");
    refused(&keyed(r#""spread":["a","a"]"#), "once");
    refused(&keyed(r#""spread":["a"],"store":"b""#), "once");
    for format in ["{key}{id}", "{key}0{id}", "{id}{date:%Y}{key}", "{key}-{id:4}-{key}"] {
        refused(&keyed(&format!(r#""format":"{format}""#)), "two keys could print the same text");
    }
    plan(r#"{"keyed":false,"expire":false}"#).unwrap();
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_id_tells_its_key_and_number(key in "[0-9a店 -]{1,6}", number in 1u64..10_000) {
        for format in ["{key}{id:4}", "{key}-{id}", "{id}-{key}", "N{key}/{date:%y}{id}{check}"] {
            let (shape, mut id) = (shape(&keyed(&format!(r#""format":"{format}""#))), String::new());
            shape.write_keyed(&key, number, 0, NOW_MS, &mut id);
            let parts = shape.read(&id).unwrap();
            prop_assert_eq!((parts.key, parts.raw, parts.text), (Some(key.clone()), number, id));
        }
    }
}

#[test]
fn a_write_grants_only_of_a_key_that_nobody_can_be_adding_to() {
    use Command::{Add, Delete, Read, Set};
    let numbering = Numbering::of(&plan(&keyed(r#""start":0"#)).unwrap()).unwrap();
    let bounds = Bounds::new(&numbering, &KeyLimits::default(), Period::default());
    let (live, ended, set) = (row(3, 7, 50, 0), row(3, 7, 50, NOW_MS), Set(60, Only::Any, Expiry::Never));
    // The row that is found, the commands, the row to write, and each answer's next value.
    type Case<'a> = (Option<KeyRow>, &'a [Command], Option<KeyRow>, &'a [Option<u64>]);
    let cases: [Case<'_>; 6] = [
        (Some(live), &[Add(1), Read], None, &[None, None]),
        (Some(ended), &[Add(2), Add(1), Read], Some(row(4, 8, 3, 0)), &[Some(2), Some(3), Some(3)]),
        (None, &[Add(1)], Some(row(0, 1, 1, 0)), &[Some(1)]),
        (Some(live), &[set, Read], Some(row(3, 8, 61, 0)), &[Some(61), Some(61)]),
        (Some(live), &[Delete, set], Some(row(4, 8, 0, NOW_MS)), &[Some(0), None]),
        (Some(ended), &[Delete, Read], None, &[Some(0), Some(0)]),
    ];
    for (found, commands, written, answers) in cases {
        let settled = settle(&KeyName::before(0, b"k"), found, commands, &bounds, NOW_MS);
        let nexts: Vec<_> = settled.answers.into_iter().map(|answer| Some(answer?.unwrap().next)).collect();
        assert_eq!((settled.row, &nexts[..]), (written, answers), "{found:?} {commands:?}");
    }
}

#[test]
fn a_restart_does_not_replace_a_key_that_was_swept_and_born_again_meanwhile() {
    let restart = row(1, 3, 2, 0);
    assert_eq!(Overwrite::Next.apply(Some(row(0, 2, 9, NOW_MS)), restart, NOW_MS), Some(restart));
    assert_eq!(Overwrite::Next.apply(Some(row(0, 2, 9, NOW_MS + 1)), restart, NOW_MS), None);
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
    for activity in 1..=45_000u64 {
        let key = KeyName::before(0, &activity.to_be_bytes().repeat(64));
        memory.note(busy, &key, Seen { activity, ..seen(row(0, 1, 2, 0)) });
    }
    let reach = |memory: &mut KeyMemory, space, since| {
        let (keys, is_all) = memory.since(space, since);
        (keys.len(), is_all)
    };
    assert_eq!(reach(&mut memory, busy, 25_001), (20_000, true));
    assert!(matches!(reach(&mut memory, busy, 1), (20_000..41_000, false)));
    assert_eq!(reach(&mut memory, quiet, 0), (0, true));
}
