//! Ledgers over HTTP, the command line and the library.

use fahao::{EntryState, Fahao, block_on};
use fahao_testkit::{Node, Server};
use serde_json::json;

use crate::common::*;

const INVOICES: &str = r#"{"kind":"ledger","format":"INV-{id:4}","start":41}"#;

fn node() -> Node {
    let node = launch().start();
    node.create("inv", INVOICES);
    node
}

#[test]
fn a_reference_keeps_its_number_through_a_void_and_a_restart() {
    let node = node();
    let path = "/v1/ledgers/inv/entries/order%2F1";
    assert_eq!(node.get(path).code(), "unknown_key");
    let (first, again) = (node.send("PUT", path, ""), node.send("PUT", path, ""));
    assert_eq!((first.status, again.status, &first.body), (201, 200, &again.body));
    let time = first.json()["time"].as_str().unwrap().to_owned();
    assert_eq!(
        first.json(),
        json!({"ref": "order/1", "id": "INV-0041", "number": "41", "state": "issued", "time": time, "date": time[..10]})
    );

    let void = |reason: &str| {
        node.admin().send("POST", &format!("{path}/void"), &json!({"reason": reason}).to_string())
    };
    assert_eq!(void(" ").code(), "bad_request");
    assert_eq!([void("typo"), void("other")].map(|reply| reply.json()["reason"].clone()), ["typo", "typo"]);
    node.kill();
    node.start();
    assert_eq!(node.send("PUT", path, "").json()["state"], "void");
    assert_eq!(node.run(&["ledger", "assign", "inv", "order/2"]), "INV-0042\n");
    assert_eq!(
        node.admin().get("/v1/ledgers/inv").json()["periods"],
        json!([{"period": null, "first": "41", "last": "42", "last_id": "INV-0042", "issued": 1, "void": 1}])
    );
    assert_has(&node.run(&["ledger", "show", "inv", "--id", "inv 0042"]), "order/2");
    assert_has(&node.run(&["ledger", "verify", "inv"]), "1 issued, 1 void");
}

#[test]
fn each_request_needs_its_right_and_a_ledger_gives_no_other_ids() {
    let node = node();
    node.create("closed", r#"{"kind":"ledger","access":"token"}"#);
    let token = node.run(&["token", "create", "billing", "--sequence", "inv", "--sequence", "closed"]);
    let holder = node.with_token(token.trim());
    let void = r#"{"reason":"x"}"#;
    for (method, path, body, statuses) in [
        ("PUT", "inv/entries/a", "", [201, 200]),
        ("PUT", "closed/entries/a", "", [401, 201]),
        ("GET", "closed", "", [401, 200]),
        ("GET", "inv/entries", "", [401, 200]),
        ("PUT", "inv/entries/b?start=42", "", [401, 403]),
        ("POST", "inv/entries/a/void", void, [401, 403]),
        ("POST", "inv/resume", r#"{"issued":[]}"#, [401, 403]),
        ("PUT", "inv/entries/a?key=k", "", [400, 400]),
        ("PUT", "default/entries/a", "", [400, 400]),
        ("PUT", &format!("inv/entries/{}", "x".repeat(512)), "", [201, 200]),
        ("PUT", &format!("inv/entries/{}", "x".repeat(513)), "", [400, 400]),
    ] {
        let path = format!("/v1/ledgers/{path}");
        assert_eq!(
            [node.send(method, &path, body).status, holder.send(method, &path, body).status],
            statuses,
            "{path}"
        );
    }
    assert_has(&node.get("/v1/ids/inv").body, "PUT /v1/ledgers/inv/entries/REF");
    for command in
        [&["sequence", "advance", "inv", "--to", "99"], &["sequence", "move", "inv", "--to", "main"]]
    {
        assert_has(&String::from_utf8_lossy(&node.cli(command).stderr), "ledger");
    }
    node.run(&["sequence", "advance", "--all", "--by", "10"]);
    assert_eq!(node.run(&["ledger", "assign", "inv", "c"]), "INV-0043\n");
}

#[test]
fn each_key_has_its_own_series_which_may_begin_elsewhere() {
    let node = launch().start();
    node.create(
        "shops",
        r#"{"kind":"ledger","keyed":true,"format":"{key}/{date:%Y}/{id:3}","reset":"yearly"}"#,
    );
    let assign = |args: &[&str]| node.cli(&[&["ledger", "assign", "shops"], args].concat());
    let number =
        |args: &[&str]| String::from_utf8(assign(args).stdout).unwrap().rsplit('/').next().map(String::from);
    assert_eq!(number(&["r", "--key", "north", "--start", "70"]).unwrap(), "070\n");
    assert_eq!(number(&["s", "--key", "north"]).unwrap(), "071\n");
    assert_eq!(number(&["r", "--key", "south"]).unwrap(), "001\n");
    assert_has(
        &String::from_utf8_lossy(&assign(&["t", "--key", "north", "--start", "90"]).stderr),
        "next number is 72",
    );
    assert_has(&String::from_utf8_lossy(&assign(&["t"]).stderr), "?key=K");
    assert_has(&node.run(&["ledger", "verify", "shops", "--key", "north"]), "2 issued");
}

#[test]
fn the_csv_keeps_text_as_text_and_pages_follow_each_other() {
    let node = node();
    let references = ["=1+1", " @SUM(A1)", "007", "1E5", "12345678901234567", "a,\"b\"\n订单", "17", "'x"];
    for reference in references {
        node.run(&["ledger", "assign", "inv", "--", reference]);
    }
    node.run(&["ledger", "void", "inv", "17", "--reason", "-2+3"]);
    let admin = node.admin().with_header("Accept", "text/csv");
    let csv = admin.get("/v1/ledgers/inv/entries").ok().body;
    assert_eq!(csv, node.run(&["ledger", "list", "inv", "--csv"]));
    let rows: Vec<_> = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!(
        rows.iter().map(|row| &row[0]).collect::<Vec<_>>(),
        ["'=1+1", "' @SUM(A1)", "'007", "'1E5", "'12345678901234567", "a,\"b\"\n订单", "17", "''x"]
    );
    assert_eq!((&rows[6][1], &rows[6][3], &rows[6][7]), ("INV-0047", "void", "'-2+3"));

    let page = admin.get("/v1/ledgers/inv/entries?limit=7");
    let rest =
        node.admin().get(&format!("/v1/ledgers/inv/entries?after={}", page.header("fahao-next"))).json();
    assert_eq!((&rest["entries"][0]["ref"], &rest["next"]), (&json!("'x"), &json!(null)));
}

#[test]
fn verify_fails_for_a_row_that_was_deleted_and_a_lost_end_stops_the_ledger() {
    let store = Server::sqlite();
    let node = launch().store(&store.url()).start();
    node.create("inv", INVOICES);
    for reference in ["a", "b", "007", "d"] {
        node.run(&["ledger", "assign", "inv", reference]);
    }
    node.write("export.csv", &node.run(&["ledger", "list", "inv", "--csv", "--bom"]));
    store.sql("DELETE FROM fahao_ledgers WHERE value = 41");
    let verified = node.cli(&["ledger", "verify", "inv"]);
    assert!(!verified.status.success());
    assert_has(&String::from_utf8_lossy(&verified.stderr), "number 41 is missing");

    node.stop();
    node.start();
    node.run(&["ledger", "assign", "inv", "e"]);
    store.sql("DELETE FROM fahao_ledgers");
    assert_has(&node.send("PUT", "/v1/ledgers/inv/entries/f", "").body, "fahao ledger resume");
    for (rows, cause) in [
        (
            "INV-0041,a\nINV-0042,3.1E+18\n",
            "line 3: \"3.1E+18\" is a long number that a spreadsheet has rounded",
        ),
        ("INV-0041,a\nINV-0042,\n", "line 3: \"INV-0042\" has an empty reference"),
        ("INV-0041,a\nINV-0045,b\n", "line 3: \"INV-0045\" with the reference \"b\" contradicts"),
        ("INV-0043\n", "1 cells"),
        (" \n", "no entries"),
    ] {
        node.write("typed.csv", &format!("id,ref\n{rows}"));
        assert_has(
            &String::from_utf8_lossy(&node.cli(&["ledger", "resume", "inv", "--from", "typed.csv"]).stderr),
            cause,
        );
    }
    let resume = ["ledger", "resume", "inv", "--from", "export.csv", "--last", "INV-0046"];
    let shown = node.run(&[&resume[..], &["--dry-run"]].concat());
    assert_has(&shown, "New entries: 4. There already: 0. To become void: 1.\n  void: \"INV-0046\" (--last)");
    assert_eq!(node.admin().get("/v1/ledgers/inv/entries/a").code(), "store_rewound");
    node.run(&resume);
    assert_eq!(
        ["007", "e", "f"].map(|name| node.run(&["ledger", "assign", "inv", name])),
        ["INV-0043\n", "INV-0045\n", "INV-0047\n"]
    );
    assert_has(&node.run(&["ledger", "verify", "inv"]), "6 issued, 1 void");
}

#[test]
fn two_servers_and_a_library_agree_on_each_reference() {
    let store = Server::sqlite();
    let nodes = [(); 2].map(|()| launch().store(&store.url()).start());
    nodes[0].create("inv", INVOICES);
    let handles = nodes.iter().map(|node| block_on(Fahao::connect(&node.url())));
    let handles = handles.chain([block_on(Fahao::open(&store.url()))]);
    let ledgers: Vec<_> = handles.map(|fahao| block_on(fahao.unwrap().ledger("inv")).unwrap()).collect();
    let references = || (0..30).map(|number| ".".repeat(number + 1));
    let ids = in_parallel(&ledgers, |ledger| {
        references().map(|reference| block_on(ledger.assign(reference)).unwrap().id).collect::<Vec<_>>()
    });
    assert!(ids.iter().all(|own| *own == ids[0]));
    let embedded = &ledgers[2];
    assert_eq!(block_on(embedded.void("..", "why")).unwrap().state, EntryState::Void);
    assert_eq!(block_on(ledgers[0].find("none")), Ok(None));
    assert_eq!(block_on(ledgers[0].assign([0xff])).unwrap().reference.unwrap(), "%FF");
    assert_eq!(block_on(embedded.entries(None, None)).unwrap().entries.len(), 31);
    assert_eq!(block_on(ledgers[1].summary()).unwrap_err().code(), fahao::Code::Unauthorized);
    assert_eq!(block_on(embedded.summary()).unwrap()[0].issued, 30);
}

#[test]
fn a_resumption_that_is_repeated_ends_no_later_stop() {
    let node = launch().start();
    node.create("inv", r#"{"kind":"ledger"}"#);
    let assign = |reference| node.send("PUT", &format!("/v1/ledgers/inv/entries/{reference}"), "");
    let post = |action, body| node.admin().send("POST", &format!("/v1/ledgers/inv/{action}"), body);
    let stop = || {
        node.run(&["store", "close", "main", "--yes"]);
        node.run(&["store", "reopen", "--yes"]);
    };
    assign("a").ok();
    stop();
    let first = &post("resume/preview", r#"{"issued":[]}"#).json()["stop"];
    let resumption = format!(r#"{{"issued":[],"stop":{first}}}"#);
    post("resume", &resumption).ok();
    assign("b").ok();
    stop();
    assert_eq!(post("resume", &resumption).code(), "conflict");
    assert_eq!(assign("c").code(), "store_rewound");
}
