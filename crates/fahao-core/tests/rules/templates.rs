use fahao_core::decode::decode;
use proptest::prelude::*;

use crate::{plan, refused, shape, text, unix_ms};

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, ..crate::seeded() })]

    #[test]
    fn the_check_catches_every_typo_and_every_swap_of_neighbours(raw in 0..1_000_000u64) {
        for (definition, symbols) in [
            (r#"{"format":"{date:%Y%m%d}{id:6}{check}"}"#, "0123456789"),
            (r#"{"format":"{id}{check}","scramble":{"code":6}}"#, "0123456789ABCDEFGHJKMNPQRSTVWXYZ"),
        ] {
            let shape = shape(definition);
            let right: Vec<char> = text(&shape, raw).chars().collect();
            for place in 0..right.len() {
                let typos = symbols.chars().map(|symbol| [&right[..place], &[symbol], &right[place + 1..]].concat());
                let mut swapped = right.clone();
                swapped.swap(place, place.saturating_sub(1));
                for wrong in typos.chain([swapped]).filter(|wrong| *wrong != right) {
                    let error = shape.read(&wrong.iter().collect::<String>()).unwrap_err();
                    prop_assert!(error.message().contains("check character"), "{error}");
                }
            }
        }
    }

    #[test]
    fn what_is_written_reads_back(n in 1..6250u64, period in 0..99u64, shard in 0..16u64) {
        for format in [r#""{{O-1}}{date:%y%j}/{id:5}","reset":"daily""#, r#""订单{id:5}.{date:%m%%%Y}{check}!","reset":"monthly""#, r#""{date:%Y}{id:5}","reset":"yearly""#,
            r#""{date:%g%V}{id:5}{check:mod97-10}","reset":"weekly""#, r#""{date:%y%j%H}{id:5}{check:mod11-2}","reset":"hourly""#,
            r#""INV4/{date:%Y-%+y/%m%d}/{id:5}{check:luhn}","reset":"yearly","year_starts":"04-06""#] {
            let shape = shape(&format!(r#"{{"shard_bits":4,"format":{format}}}"#));
            let (periods, mut text) = (shape.form().periods().unwrap(), String::new());
            shape.write(periods.join(period, n).unwrap(), shard, 0, &mut text);
            let parts = shape.read(&text).unwrap();
            prop_assert_eq!((parts.text, parts.raw, parts.shard, parts.period), (text, n, Some(shard), Some(period)));
        }
    }
}

#[test]
fn a_code_is_read_as_a_person_types_it() {
    let shape = shape(r#"{"format":"GIFT-{id}{check}","scramble":{"code":8}}"#);
    let (raw, code) = (0..)
        .map(|raw| (raw, text(&shape, raw)))
        .find(|(_, code)| code.contains('0') && code.contains('1'))
        .unwrap();
    let wide = code.chars().map(|symbol| char::from_u32(u32::from(symbol) + 0xFEE0).unwrap()).collect();
    for typed in [
        code.to_lowercase(),
        code.replace('0', "o").replace('1', "l"),
        format!(" {}\u{2013}{} \n", &code[..8], &code[8..]),
        code.replace('-', ""),
        wide,
    ] {
        let parts = shape.read(&typed).unwrap();
        assert_eq!((parts.raw, &parts.text), (raw, &code), "{typed}");
    }
    for (typed, because) in [
        (&code[1..], "should have 13"),
        (&code.replacen('G', "X", 1), "'G' is missing"),
        ("GIFT-UUUUUUUU0", "'U' cannot"),
    ] {
        assert!(shape.read(typed).unwrap_err().message().contains(because), "{typed}");
    }
}

#[test]
fn a_period_begins_at_midnight_in_the_named_zone() {
    let shape = shape(r#"{"format":"ORD{date:%Y%m%d}{id:6}","reset":"daily","zone":"Asia/Shanghai"}"#);
    let (periods, midnight) = (shape.form().periods().unwrap(), unix_ms("2026-12-25T16:00:00Z"));
    let printed = |unix_ms| text(&shape, periods.join(periods.at(unix_ms).0, 1).unwrap());
    assert_eq!([printed(midnight - 1), printed(midnight)], ["ORD20261225000001", "ORD20261226000001"]);
    assert_eq!(periods.at(midnight + 5).1, midnight..midnight + 86_400_000);
    assert!(shape.read("ORD20260230000001").unwrap_err().message().contains("does not exist"));
}

#[test]
fn a_two_digit_year_ends_before_it_would_repeat() {
    let form = plan(r#"{"format":"{date:%y}{id:4}","reset":"yearly"}"#).unwrap().form;
    assert_eq!([99, 100].map(|period| form.periods().unwrap().join(period, 1)), [Some(990_001), None]);
}

#[test]
fn a_two_digit_year_is_read_in_this_century() {
    let shape = shape(r#"{"format":"{date:%V-%y%m%d}-{id:4}"}"#);
    // The third of June is in week 22 in 2083, and in week 23 a century later.
    assert_eq!(shape.read("22-830603-0001").map(|parts| parts.raw), Ok(1));
    assert!(shape.read("23-830603-0001").unwrap_err().message().contains("does not exist"));
}

#[test]
fn a_day_and_its_week_are_read_back_without_a_year() {
    for format in ["%j-%V", "%m%d-%V"] {
        let shape = shape(&format!(r#"{{"format":"{{date:{format}}}-{{id:4}}"}}"#));
        for day in (0..28 * 366).step_by(61) {
            let mut id = String::new();
            shape.write(1, 0, unix_ms("2026-07-01T00:00:00Z") + day * 86_400_000, &mut id);
            assert_eq!(shape.read(&id).map(|parts| parts.raw), Ok(1), "{id}");
        }
    }
}

#[test]
fn without_a_reset_the_date_is_the_clocks_or_the_snowflakes() {
    let (mut text, now_ms) = (String::new(), unix_ms("2026-03-04T05:06:07Z"));
    shape(r#"{"format":"{date:%Y-%m-%d %H%M%S}#{id} "}"#).write(42, 0, now_ms, &mut text);
    shape(r#"{"kind":"snowflake","format":"{date:%Y%m%d}#{id}"}"#).write(
        1_724_551_110_456_250_426,
        0,
        now_ms,
        &mut text,
    );
    assert_eq!(text, "2026-03-04 050607#42 20231114#1724551110456250426");
}

#[test]
fn a_width_bounds_the_numbers() {
    let room = |definition| plan(definition).unwrap().form.room();
    assert_eq!(
        [
            room(r#"{"format":"{id:3}"}"#),
            room(r#"{"format":"{id:3}","shard_bits":2}"#),
            room(r#"{"shard_bits":4}"#)
        ],
        [1000, 250, 1 << 59]
    );
}

#[test]
fn a_template_that_could_print_a_text_twice_is_refused() {
    for (keys, because) in [
        (r#""format":"ORD{date:%Y%m%d}""#, "same text twice"),
        (r#""format":"{id}{id}""#, "exactly one"),
        (r#""format":"{id:6}","reset":"daily""#, "two periods"),
        (r#""format":"{date:%m%d}{id:6}","reset":"daily""#, "two periods"),
        (r#""format":"{date:%Y%d}{id:6}","reset":"daily""#, "two periods"),
        (r#""format":"{date:%Y}{id:6}","reset":"monthly""#, "two periods"),
        (r#""reset":"yearly""#, "two periods"),
        (r#""format":"{date:%Y%V}{id:6}","reset":"weekly""#, "two periods"),
        (r#""format":"{date:%G%m%d}{id:6}","reset":"daily""#, "two periods"),
        (r#""format":"{date:%Y%m%d%M}{id:6}","reset":"hourly""#, "two periods"),
        (r#""format":"{date:%Y%m%d%H}{id:13}","reset":"hourly""#, "at most 12 digits"),
        (r#""format":"{date:%Y%m}{id:6}","reset":"monthly","year_starts":"04-01""#, "yearly"),
        (r#""format":"{date:%Y}{id:6}","reset":"yearly","year_starts":"02-29""#, "every year"),
        (r#""format":"{date:%+y}{id:6}","reset":"yearly""#, "set year_starts"),
        (r#""format":"{id}{check:crc}""#, "no check"),
        (r#""format":"{id}{check:luhn}","scramble":{"code":6}"#, "only digits"),
        (r#""format":"{date:%Y%m%d}{id}","reset":"daily""#, "give a width"),
        (r#""format":"{date:%Y%m%d}{id:6}","reset":"daily","start":5"#, "remove start"),
        (r#""format":"{date:%-d}{id}""#, "widths are fixed"),
        (r#""format":"{check}{id}""#, "last field"),
        (r#""format":"{id:0}""#, "width"),
        (r#""format":"{id""#, "lone {"),
        (r#""format":"{serial}""#, "no field"),
        (r#""format":"a\n{id}""#, "control"),
        (r#""format":"{date:%Y}{id}","zone":"Mars/Olympus""#, "no time zone"),
        (r#""zone":"UTC""#, "zone needs"),
    ] {
        refused(&format!("{{{keys}}}"), because);
    }
}

#[test]
fn a_shard_must_be_given_and_fit() {
    let (sharded, plain) = (shape(r#"{"shard_bits":4}"#), shape("{}"));
    assert_eq!(
        [None, Some(15), Some(16)].map(|shard| sharded.form().check_shard(shard).ok()),
        [None, Some(15), None]
    );
    assert_eq!([None, Some(0)].map(|shard| plain.form().check_shard(shard).ok()), [Some(0), None]);
    assert_eq!(sharded.number(3, 5), 0x35);
    assert!(plain.read("-5").is_err() && plain.read("9223372036854775808").is_err());
}

#[test]
fn a_form_says_what_it_does_to_a_number() {
    for (definition, expected) in [
        ("{}", (true, false, false, false, 0)),
        (r#"{"shard_bits":4}"#, (false, false, false, false, 4)),
        (r#"{"scramble":{"bits":40}}"#, (false, false, true, false, 0)),
        (r#"{"format":"N{id}"}"#, (false, true, false, false, 0)),
        (r#"{"format":"{date:%Y}-{id}"}"#, (false, true, false, true, 0)),
    ] {
        let form = plan(definition).unwrap().form;
        let found =
            (form.is_plain(), form.is_textual(), form.is_scrambled(), form.is_dated(), form.shard_bits());
        assert_eq!(found, expected, "{definition}");
    }
}

#[test]
fn a_scrambled_number_is_read_back_in_every_kind_of_period() {
    for (reset, date, printed) in
        [("daily", "%y%j", "26063"), ("monthly", "%y%m", "2603"), ("yearly", "%Y", "2026")]
    {
        let shape = shape(&format!(
            r#"{{"format":"{{date:{date}}}{{id:6}}","reset":"{reset}","scramble":{{"digits":6}}}}"#
        ));
        let periods = shape.form().periods().unwrap();
        let id = text(&shape, periods.join(periods.at(unix_ms("2026-03-04T05:06:07Z")).0, 42).unwrap());
        let parts = shape.read(&id).unwrap();
        assert_eq!((&id[..id.len() - 6], parts.raw), (printed, 42));
        assert_eq!(periods.beginning(parts.period.unwrap()).year(), 2026);
    }
}

#[test]
fn decoding_shows_what_is_scrambled_only_when_told_to() {
    let decoded = |definition, raw, reveal| {
        let shape = shape(definition);
        decode(&plan(definition).unwrap().source, &shape, &text(&shape, raw), reveal).unwrap()
    };
    let scrambled = r#"{"scramble":{"digits":6}}"#;
    assert_eq!([false, true].map(|reveal| decoded(scrambled, 42, reveal).counter), [None, Some(42)]);
    let last = decoded("{}", i64::MAX as u64, false);
    assert_eq!((last.counter, last.shard), (Some(i64::MAX as u64), None));
    let flake = decoded(r#"{"kind":"snowflake"}"#, 1_724_551_110_456_250_426, false);
    assert_eq!((flake.worker, flake.sequence, flake.counter), (Some(1), Some(58), None));
}

#[test]
fn published_checks_give_their_published_values() {
    for (format, number, printed) in [
        ("{id}{check:luhn}", 7_992_739_871, "79927398713"),
        ("4111 1111 1111 {id:3}{check:luhn}", 111, "4111 1111 1111 1111"),
        ("{id}{check:mod97-10}", 794, "79444"),
        ("{id:4}{check:mod11-2}", 794, "07940"),
        ("{id:3}{check:mod11-2}", 79, "079X"),
        ("0000-0002-1825-{id:3}{check:MOD 11-2}", 9, "0000-0002-1825-0097"),
        ("IO-{id}{check:mod97-10}", 794, "IO-79444"),
    ] {
        let shape = shape(&format!(r#"{{"format":"{format}"}}"#));
        assert_eq!(text(&shape, number), printed);
        assert_eq!(shape.read(&printed.to_lowercase()).unwrap().raw, number);
        let mistyped = format!("{}5", &printed[..printed.len() - 1]);
        assert!(shape.read(&mistyped).unwrap_err().message().contains("check character"), "{format}");
    }
    assert!(!shape(r#"{"format":"{id}{check:mod11-2}"}"#).makes_integers(""));
}
