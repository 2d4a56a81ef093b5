//! Keyed counters: their definitions, formats, commands, and putting rows back.

use fahao_core::keys::{KeyName, KeyRow, Overwrite};
use fahao_core::protocol::keyed::{Bounds, Command, Expiry, Only, settle};
use fahao_core::protocol::numbering::{Numbering, Period};
use fahao_core::record::KeyLimits;
use proptest::prelude::*;

use crate::{plan, refused, seeded, shape};

pub const NOW_MS: i64 = 1_800_000_000_000;

fn keyed(keys: &str) -> String {
    format!(r#"{{"kind":"strict","keyed":true,{keys}}}"#)
}

pub fn row(generation: u64, revision: u64, next: u64, expires_ms: i64) -> KeyRow {
    KeyRow { generation, revision, next, skipped: 0, expires_ms }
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

/// The bounds of plain keys after a skip by 7,000.
fn skipped() -> Bounds {
    let (numbering, mut limits) =
        (Numbering::of(&plan(&keyed(r#""expire":true"#)).unwrap()).unwrap(), KeyLimits::default());
    limits.skip(7000, 1);
    Bounds::new(&numbering, &limits, Period::default())
}

#[test]
fn a_new_key_that_is_set_below_a_skip_turns_out_to_be_there() {
    // What is set, whether that is done, and the key's next number.
    for (last, only, is_done, next) in [
        (1, Only::Any, None, 7001),
        (1, Only::Absent, Some(false), 7001),
        (0, Only::Absent, Some(true), 7001),
        (9000, Only::Absent, Some(true), 9001),
    ] {
        let set = Command::Set(last, only, Expiry::In(5));
        let mut settled = settle(&KeyName::before(0, b"k"), None, &[set], &skipped(), NOW_MS);
        assert_eq!(settled.answers.remove(0).unwrap().ok().map(|answer| answer.is_done), is_done, "{set:?}");
        assert_eq!(settled.row.map(|row| (row.next, row.expires_ms)), Some((next, NOW_MS + 5)));
    }
}
