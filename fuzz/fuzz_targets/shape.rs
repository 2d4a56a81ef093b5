//! Any template is accepted or refused, any typed code is read or refused, and an ID reads back as
//! the number that it was written from.
#![no_main]

use fahao_core::definition::Definition;
use fahao_core::plan::Plan;
use fahao_core::shape::{Key, Shape};

const BASES: [&str; 9] = [
    "{}",
    r#"{"shard_bits":3}"#,
    r#"{"scramble":{"code":6}}"#,
    r#"{"scramble":{"digits":6}}"#,
    r#"{"reset":"daily","zone":"Asia/Shanghai"}"#,
    r#"{"reset":"weekly"}"#,
    r#"{"reset":"yearly","year_starts":"04-06"}"#,
    r#"{"kind":"snowflake"}"#,
    r#"{"kind":"snowflake","layout":"sonyflake"}"#,
];
/// What the bytes from 128 on stand for, so that the fuzzer soon finds sound templates.
const FIELDS: [&str; 11] = [
    "{id}",
    "{id:6}",
    "{id:19}",
    "{check}",
    "{check:luhn}",
    "{check:mod11-2}",
    "{date:%G%V}",
    "{date:%Y%m%d}",
    "{date:%y%m%d}",
    "{date:",
    "é",
];
const NOW_MS: i64 = 1_782_864_000_000;

fn text(bytes: &[u8]) -> String {
    let piece = |byte: &u8| match *byte {
        ascii @ ..128 => char::from(ascii).to_string(),
        other => FIELDS[usize::from(other) % FIELDS.len()].into(),
    };
    bytes.iter().map(piece).collect()
}

libfuzzer_sys::fuzz_target!(|input: (u8, u64, &[u8], &str)| {
    let (base, number, template, typed) = input;
    let mut definition: Definition = BASES[usize::from(base) % BASES.len()].parse().unwrap();
    definition.format = (!template.is_empty()).then(|| text(template));
    let Ok(Plan { form, .. }) = Plan::new(&definition) else { return };
    let key = Key::try_from("0f".repeat(16)).unwrap();
    let shape = Shape::new(form.clone(), Some(&key)).unwrap();
    if let Ok(parts) = shape.read(typed) {
        assert_eq!(shape.read(&parts.text), Ok(parts));
    }

    // A Sonyflake outlasts the century in which two digits of a year are read.
    let number = number % (form.room() / if definition.layout.is_some() { 4 } else { 1 });
    let raw = form.periods().and_then(|periods| periods.join(periods.at(NOW_MS).0, number)).unwrap_or(number);
    let mut id = String::new();
    shape.write(raw, 0, NOW_MS, &mut id);
    assert_eq!(shape.read(&id).map(|parts| parts.raw), Ok(number), "{id:?} from {:?}", definition.format);
});
