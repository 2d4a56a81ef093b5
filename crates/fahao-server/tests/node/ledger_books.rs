//! A ledger's dates, labels, series, closed periods, formats and erasures, over HTTP, the command line and the library.

use fahao::{Fahao, block_on};
use fahao_testkit::{Node, Server};
use serde_json::{Value, json};

use crate::common::*;

const SHOPS: &str = r#"{"kind":"ledger","keyed":true,"format":"{key}-{date:%Y%m}-{id:2}","reset":"yearly","zone":"Asia/Shanghai"}"#;

fn refusal(node: &Node, args: &[&str]) -> String {
    let output = node.cli(args);
    assert!(!output.status.success(), "{args:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn assign(node: &Node, key: &str, reference: &str, date: &str) -> Value {
    node.send("PUT", &format!("/v1/ledgers/shops/entries/{reference}?key={key}&date={date}"), "").json()
}

/// All `items` of the pages of `path`, which are chained by the field `next` and the parameter `after`.
fn paged(node: &Node, path: &str, [items, next, after]: [&str; 3]) -> Vec<Value> {
    let mut page = node.admin().get(path).ok().json();
    let mut all = page[items].as_array().unwrap().clone();
    while let Some(cursor) = page[next].as_str() {
        page = node.admin().get(&format!("{path}&{after}={cursor}")).ok().json();
        all.extend(page[items].as_array().unwrap().clone());
    }
    all
}

#[test]
fn every_node_heeds_a_closed_period_and_a_new_format_at_once() {
    let store = Server::sqlite();
    let [one, two] = [(); 2].map(|()| launch().store(&store.url()).start());
    one.create("shops", SHOPS);
    let entry = assign(&two, "bj", "a", "2024-12-31");
    assert_eq!([&entry["id"], &entry["date"], &entry["period"]], ["bj-202412-01", "2024-12-31", "2024"]);
    assert_eq!(assign(&two, "bj", "b", "2999-01-01")["code"], "bad_request");
    assert_eq!(assign(&two, "bj", "b", "31.12.2024")["code"], "bad_request");
    assert_eq!(assign(&two, "bj", "b", "2024-11-30")["id"], "bj-202411-02");
    assert_has(
        &one.run(&["ledger", "verify", "shops"]),
        "\"bj-202411-02\" is dated 2024-11-30, after one of 2024-12-31",
    );

    one.run(&["ledger", "close", "shops", "--period", "2024"]);
    assert_eq!(assign(&two, "sh", "c", "2024-06-01")["code"], "conflict");
    assert_eq!(assign(&two, "bj", "a", "2024-06-01"), entry);
    assert_has(
        &refusal(&one, &["sequence", "set", "shops", "--format", "b{key}-{date:%Y%m}-{id:2}"]),
        "again",
    );
    one.run(&["sequence", "set", "shops", "--format", "{key}/{label}/{date:%Y}/{id:4}"]);
    let ledger = block_on(block_on(Fahao::connect(&two.url())).unwrap().ledger("shops")).unwrap();
    let credit =
        block_on(ledger.with_key("bj").with_date("2025-01-01").with_label("贷 &").assign("c")).unwrap();
    assert_eq!(credit.id, "bj/贷 &/2025/0001");
    assert_eq!(two.admin().get("/v1/ledgers/shops").json()["periods"][0]["closed"], true);
    for (id, reference) in [("bj-202412-01", "a"), (&credit.id, "c")] {
        let shown = two.run(&["ledger", "show", "shops", "--id", id, "--json"]);
        assert_eq!(shown.parse::<Value>().unwrap()["ref"], reference);
    }
    for id in ["sh-202412-01", "bj-202410-01", "bj/INV/2025/0001"] {
        assert_has(&refusal(&two, &["ledger", "show", "shops", "--key", "bj", "--id", id]), "unknown_key");
    }
}

#[test]
fn without_a_key_every_series_is_listed_even_once_the_ledger_is_retired() {
    let node = launch().start();
    node.create("shops", SHOPS);
    let mut ids = Vec::new();
    for (key, count) in [("a", 2), ("b", 70), ("c", 1), ("d", 3)] {
        for number in 0..count {
            let date = if number == 0 && key != "c" { "2024-05-05" } else { "2025-05-05" };
            ids.push(assign(&node, key, &number.to_string(), date)["id"].clone());
        }
    }
    node.run(&["sequence", "retire", "shops"]);
    assert_eq!(assign(&node, "a", "new", "2025-05-05")["code"], "unknown_sequence");
    let column =
        |items: Vec<Value>, field: &str| items.iter().map(|item| item[field].clone()).collect::<Vec<_>>();
    let listed = |query: &str| {
        column(
            paged(&node, &format!("/v1/ledgers/shops/entries?{query}"), ["entries", "next", "after"]),
            "id",
        )
    };
    assert_eq!([listed("limit=1000"), listed("limit=7")], [ids.clone(), ids]);
    assert_eq!(listed("limit=2&period=2024"), ["a-202405-01", "b-202405-01", "d-202405-01"]);
    let series = paged(&node, "/v1/ledgers/shops/series?limit=1", ["series", "next", "after"]);
    assert_eq!(series, ["a", "b", "c", "d"].map(|key| json!({"key": key})));
    assert_eq!(
        column(paged(&node, "/v1/ledgers/shops?limit=1", ["periods", "earlier", "before"]), "issued"),
        [1, 1, 69, 1, 1, 2, 1]
    );

    assert_eq!(node.run(&["ledger", "series", "shops"]), "KEY\na\nb\nc\nd\n");
    assert_has(
        &node.run(&["ledger", "summary", "shops"]),
        "KEY  PERIOD  FIRST  LAST  ISSUED  VOID  LAST ID\na    2024",
    );
    assert_has(&node.run(&["ledger", "verify", "shops"]), "76 issued");
    assert_has(&node.run(&["ledger", "verify", "shops", "--period", "2024"]), "3 issued");
    assert_has(&refusal(&node, &["ledger", "verify", "shops", "--key", "e"]), "no series");
    let csv = node.admin().with_header("Accept", "text/csv").get("/v1/ledgers/shops/entries").ok().body;
    assert_eq!((csv.lines().count(), &csv), (77, &node.run(&["ledger", "list", "shops", "--csv"])));
    for shown in [
        csv,
        node.run(&["ledger", "list", "shops"]),
        node.run(&["ledger", "show", "shops", "0", "--key", "a"]),
    ] {
        assert_has(&shown, "+08:00");
    }
    assert_eq!(node.get("/v1/ledgers/shops/entries/0?key=c").json()["id"], "c-202505-01");
    assert_has(&node.run(&["ledger", "erase", "shops", "--key", "b"]), "70 entries");
    assert_has(
        &refusal(&node, &["ledger", "void", "shops", "0", "--key", "c", "--reason", "late"]),
        "retired",
    );
}

#[test]
fn erasing_a_series_leaves_its_references_nowhere_and_the_others_alone() {
    let store = Server::sqlite();
    let node = launch().store(&store.url()).start();
    node.create("shops", SHOPS);
    for (key, reference) in [("a", "private-1"), ("a", "private-2"), ("b", "kept")] {
        assign(&node, key, reference, "2025-05-05");
        node.run(&[
            "ledger",
            "void",
            "shops",
            reference,
            "--key",
            key,
            "--reason",
            &format!("why {reference}"),
        ]);
    }
    node.write("earlier.csv", &node.run(&["ledger", "list", "shops", "--csv"]));
    assert_has(&refusal(&node, &["ledger", "erase", "shops", "--key", "c"]), "unknown_key");
    assert_has(&refusal(&node, &["ledger", "erase", "shops"]), "--key");
    assert_has(&node.run(&["ledger", "erase", "shops", "--key", "a"]), "2 entries");
    assert_has(&node.run(&["ledger", "import", "shops", "earlier.csv"]), "Imported 0");
    node.run(&["backup", "after.backup"]);
    let backup = std::fs::read_to_string(node.dir().join("after.backup")).unwrap();
    assert_eq!((backup.matches("private-").count(), backup.matches("why kept").count()), (0, 2));
    let restored = store.fresh_url();
    node.run(&["restore", "after.backup", "--store", &restored]);
    node.run(&["store", "reopen", "main", "--as-is", "--yes", "--store", &restored]);
    let export = |node: &Node| node.admin().get("/v1/ledgers/shops/entries").ok().body;
    assert_eq!(export(&launch().store(&restored).start()), export(&node));
    assert_eq!(node.get("/v1/ledgers/shops/entries/private-1?key=a").code(), "unknown_key");
    assert_eq!(assign(&node, "a", "private-1", "2025-05-05")["id"], "a-202505-03");
    assert_has(&node.run(&["ledger", "verify", "shops"]), "1 issued, 3 void");
}

#[test]
fn a_ledger_that_is_full_is_widened_and_its_old_configuration_does_not_undo_that() {
    let node = launch().toml("[sequences.sub]\nkind = 'ledger'\nformat = 'SUB-{id:3}'\nstart = 999").start();
    node.run(&["ledger", "assign", "sub", "a"]);
    assert_has(&refusal(&node, &["ledger", "assign", "sub", "b"]), "widen the format");
    node.run(&["sequence", "set", "sub", "--format", "SUB-{id:4}"]);
    node.stop();
    node.start();
    assert_eq!(
        ["a", "b"].map(|name| node.run(&["ledger", "assign", "sub", name])),
        ["SUB-999\n", "SUB-1000\n"]
    );
}
