//! Importing files of entries, as systems export them and people save them.

use fahao_testkit::Node;
use serde_json::{Value, json};

use crate::common::*;

const CLEAN: &str = "id,ref,date,customer\n\
    INV-001,order-1,2025-12-28,\"Oak, Ltd\"\nINV-002,订单-2,2025-12-29,Elm\nINV-003,order-3,2026-01-02,Ash\n";

fn node() -> Node {
    let node = launch().start();
    node.create("inv", r#"{"kind":"ledger","format":"INV-{id:3}"}"#);
    node
}

/// Standard output if the import of `bytes` succeeds, and else standard error.
fn import(node: &Node, bytes: impl AsRef<[u8]>, flags: &[&str]) -> Result<String, String> {
    std::fs::write(node.dir().join("old.csv"), bytes).unwrap();
    let output = node.cli(&[&["ledger", "import", "inv", "old.csv"], flags].concat());
    let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() { Ok(out) } else { Err(error) }
}

fn entries(node: &Node) -> Value {
    let page = node.admin().get("/v1/ledgers/inv/entries").ok().json();
    page["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| json!([entry["id"], entry["ref"], entry["date"]]))
        .collect()
}

fn with_dates(dates: [&str; 3]) -> String {
    let clean = ["2025-12-28", "2025-12-29", "2026-01-02"];
    clean.iter().zip(dates).fold(CLEAN.into(), |text, (old, new)| text.replace(old, new))
}

#[test]
fn a_file_gives_the_same_entries_however_it_was_saved() {
    let node = node();
    let parted_by =
        |delimiter: &str| CLEAN.replace(',', delimiter).replace(&format!("Oak{delimiter}"), "Oak,");
    let wide: Vec<u8> =
        format!("\u{feff}{}", parted_by("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let renamed = CLEAN.replace("id,ref,date", "Invoice No,Order,Issued On");
    let columns = ["--id-column", "invoice no", "--ref-column", "Order", "--date-column", "Issued On"];
    let files: Vec<(Vec<u8>, &[&str])> = vec![
        (format!("\u{feff}{}", parted_by(";").replace('\n', "\r\n")).into(), &[]),
        (parted_by(", ").into(), &[]),
        (CLEAN.replace("Elm", "\"Elm \"\"&\"\" Co\n1, High St, Leeds, UK\"").into(), &[]),
        (CLEAN.replace('\n', "\r").into(), &[]),
        (wide, &[]),
        (encoding_rs::GBK.encode(CLEAN).0.into(), &["--encoding", "gbk"]),
        (
            format!("Invoices; all\n\n{}\n,,,\n{CLEAN}", CLEAN.trim_end()).replace("id,ref", "ID,Ref").into(),
            &[],
        ),
        (renamed.into(), &columns),
        (with_dates(["28.12.2025", "29.12.25", "2.1.2026"]).into(), &[]),
        (with_dates(["12/28/2025 9:30 PM", "12/29/25", "1/2/2026"]).into(), &[]),
        (with_dates(["2025年12月28日", "20251229", "2026-01-02T10:00:00+08:00"]).into(), &[]),
        (
            with_dates(["28-Dec-25", "\"Mon, December 29th, 2025\"", "02/01/2026"]).into(),
            &["--date-order", "dmy"],
        ),
    ];
    for (index, (bytes, flags)) in files.iter().enumerate() {
        let name = format!("inv{index}");
        node.create(&name, r#"{"kind":"ledger","format":"INV-{id:3}"}"#);
        std::fs::write(node.dir().join("old.csv"), bytes).unwrap();
        node.run(&[&["ledger", "import", &name, "old.csv"], *flags].concat());
        let page = node.admin().get(&format!("/v1/ledgers/{name}/entries")).json();
        let show =
            |entry: &Value| ["id", "ref", "date"].map(|field| entry[field].as_str().unwrap()).join(" ");
        assert_eq!(
            page["entries"].as_array().unwrap().iter().map(show).collect::<Vec<_>>(),
            ["INV-001 order-1 2025-12-28", "INV-002 订单-2 2025-12-29", "INV-003 order-3 2026-01-02"],
            "file {index}"
        );
    }
}

#[test]
fn a_refusal_names_the_line_and_the_cause_and_nothing_is_written() {
    let node = node();
    let long = CLEAN.replace("order-1", "3100450000000010000");
    for (text, cause) in [
        (format!("{CLEAN}Total,,,3\n"), "old.csv: line 5: \"Total\" has an empty reference"),
        (format!("{CLEAN}\n,,,3").replace('\n', "\r\n"), "line 6: it has no ID"),
        (format!("{CLEAN}INV-004,x,,\"two\nlines\"\nTotal,3,,\n"), "line 7: \"Total\" has no number"),
        (CLEAN.replace("\"", ""), "line 2 has 5 cells, and the heading 4"),
        (CLEAN.replace("order-3", "\"3,10045E+18\""), "line 4: \"3,10045E+18\" is a long number"),
        (long, "line 2: \"3100450000000010000\" has only zeros"),
        (
            "id,ref,key\nINV-001,a,3100450000000010000".into(),
            "line 2: \"3100450000000010000\" has only zeros",
        ),
        (CLEAN.replace("Elm", "\"27 inch"), "line 3 opens a quote that takes in the next row"),
        (CLEAN.replace("Elm", "\"27 inch").replace("Ash", "\"Ash\""), "line 3 opens a quote"),
        (with_dates(["15/03/26", "20/04/26", "04/01/27"]), "is ambiguous"),
        (CLEAN.replace("order-3", "order-1"), "line 4: \"INV-003\" has the same reference as line 2"),
        (CLEAN.replace("INV-003", "INV-001"), "line 4: \"INV-001\" has the same number as line 2"),
        (CLEAN.replace("2026-01-02", "02/01/2026"), "line 4: the date \"02/01/2026\" is ambiguous"),
        (
            with_dates(["28/12/2025", "12/29/2025", ""]),
            "line 3: \"12/29/2025\" has its day and month in another",
        ),
        (CLEAN.replace("2026-01-02", "46024"), "line 4: \"46024\" is no date"),
        (CLEAN.replace("2026-01-02", "2999-01-02"), "line 4: the date or the period"),
        (CLEAN.replace("ref", "order"), "--ref-column"),
        (CLEAN.replace("customer", "ID"), "two columns named \"id\""),
        (String::new(), "it is empty"),
    ] {
        assert_has(&import(&node, text, &[]).unwrap_err(), cause);
    }
    assert_has(&import(&node, encoding_rs::GBK.encode(CLEAN).0, &[]).unwrap_err(), "--encoding");
    assert_has(&import(&node, CLEAN, &["--date-column", "day"]).unwrap_err(), "\"day\"");
    assert_has(&import(&node, CLEAN, &["--dry-run"]).unwrap(), "New entries: 3.");
    assert_eq!(entries(&node), json!([]));
}

#[test]
fn a_file_of_several_requests_is_checked_whole_and_the_series_goes_on_above_it() {
    let node = launch().start();
    node.create("inv", r#"{"kind":"ledger","format":"INV-{id:6}"}"#);
    let rows: String = (1..=1500).rev().map(|number| format!("R/{},order-{number}\n", 2 * number)).collect();
    for (last, cause) in [
        ("R/1,order-1500", "line 1502: \"R/1\" has the same reference as line 2"),
        ("R/3000,other", "line 1502: \"R/3000\" has the same number as line 2"),
    ] {
        assert_has(&import(&node, format!("id,ref\n{rows}{last}"), &[]).unwrap_err(), cause);
    }
    assert_eq!(entries(&node), json!([]));
    let file = format!("id,ref\n{rows}R/3000,order-1500");
    assert_has(&import(&node, &file, &[]).unwrap(), "Imported 1500");
    assert_eq!(
        ["order-2", "new"].map(|name| node.run(&["ledger", "assign", "inv", name])),
        ["R/4\n", "INV-003001\n"]
    );
    assert_has(&import(&node, &file, &[]).unwrap(), "New entries: 0. There already: 1500.");
    assert_has(&node.run(&["ledger", "show", "inv", "--id", "R/2998"]), "order-1499");
    assert_eq!(
        node.admin().get("/v1/ledgers/inv").json()["periods"],
        json!([{
            "period": null, "first": "2", "last": "3001", "last_id": "INV-003001", "issued": 1501, "void": 0,
            "holes": 1499, "whole_from": "3000"
        }])
    );
    let verified = node.run(&["ledger", "verify", "inv"]);
    assert_has(
        &verified,
        "no hole of its own: 1501 issued, 0 void.\nHoles that an earlier system has left: 1499",
    );
}

#[test]
fn a_ledgers_own_export_is_imported_as_it_was() {
    let node = launch().start();
    for name in ["inv", "old"] {
        node.create(name, r#"{"kind":"ledger","keyed":true}"#);
    }
    for (key, reference) in
        [("007", "=1+1"), ("007", " edge "), ("cr\r", "r"), ("b", "1.5E+18"), ("b", "3100450000000010000")]
    {
        node.run(&["ledger", "assign", "old", "--key", key, "--date", "2025-03-04", "--", reference]);
    }
    let texts = ["k;=1+1;", "a\n @b", "x;'=y", "OCT-17", "TRUE", "€5", "#N/A"];
    texts.iter().for_each(|text| {
        _ = node.run(&["ledger", "assign", "old", "--key", "b", "--date", "2025-03-04", text])
    });
    let exported = node.run(&["ledger", "list", "old", "--csv"]);
    for cell in ["k;'=1+1;", "a\n' @b", "x;''=y", "'OCT-17", "'TRUE", "'€5", "'#N/A"] {
        assert_has(&exported, &format!("\"{cell}\""));
    }
    node.run(&["ledger", "void", "old", "--key", "007", "=1+1", "--reason", "-typo"]);
    let export = |name| node.run(&["ledger", "list", name, "--csv", "--bom"]);
    assert_has(&import(&node, export("old"), &[]).unwrap(), "void: \"1\" (line 2)");
    let timeless = |name| -> Vec<Vec<String>> {
        let rows = csv::Reader::from_reader(std::io::Cursor::new(export(name))).into_records();
        rows.map(Result::unwrap)
            .map(|row| [0, 1, 3, 7, 8, 9].map(|column| row[column].into()).into())
            .collect()
    };
    assert_eq!(timeless("inv"), timeless("old"));
}
