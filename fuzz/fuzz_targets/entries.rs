//! Any file of a ledger's entries is read or refused, and what a ledger exports reads back as it was.
#![no_main]

#[allow(dead_code, reason = "only the parser is fuzzed")]
#[path = "../../crates/fahao-server/src/cli/ledger/file/mod.rs"]
mod file;
#[path = "../../crates/fahao-server/src/spreadsheet.rs"]
mod spreadsheet;

use std::io::Write;
use std::sync::LazyLock;

use clap::Parser;
use fahao_core::protocol::ledger::Claim;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    layout: file::Layout,
}

/// Headings that take the fuzzer straight to the rows.
const HEADINGS: [&[u8]; 4] = [b"", b"id,ref\n", b"date;id;ref;key;state;reason\r\n", b"id,ref,date\n1,a,"];

static FLAGS: LazyLock<Flags> = LazyLock::new(|| Flags::parse_from(["fahao"]));

fn read(bytes: &[u8]) -> fahao_core::Result<Vec<Claim>> {
    let mut saved = tempfile::NamedTempFile::new().unwrap();
    saved.write_all(bytes).unwrap();
    let entries = file::Entries::read(saved.path(), &FLAGS.layout, None)?;
    let claims: Vec<_> = entries.claims().unwrap().map(Result::unwrap).collect();
    assert_eq!(claims.len() as u64, entries.count);
    Ok(claims)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choice, rest)) = input.split_first() else { return };
    _ = read(&[HEADINGS[usize::from(*choice) % HEADINGS.len()], rest].concat());

    let Some(text) = str::from_utf8(rest).ok().filter(|text| !text.is_empty()) else { return };
    let entry = serde_json::json!({"ref": text, "key": text, "id": "A-1", "number": "1", "state": "issued", "time": ""});
    match read(&spreadsheet::lines(&[serde_json::from_value(entry).unwrap()], true)) {
        Ok(claims) => assert_eq!([&claims[0].reference, &claims[0].key], [&Some(text.into()); 2]),
        Err(error) => assert!(spreadsheet::damage(text.trim()).is_some(), "{text:?}: {error}"),
    }
});
