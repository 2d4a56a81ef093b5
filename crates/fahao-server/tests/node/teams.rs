//! The audit, definitions in files, the life of a token, and certificates.

use fahao_testkit::{Certificates, Http, Server, wait_until};
use serde_json::{Value, json};

use crate::common::*;

/// The audit, oldest first, without what differs from run to run.
fn events(http: &Http, query: &str) -> Vec<Value> {
    let page = http.get(&format!("/v1/audit{query}")).ok().json();
    let brief = |event: &Value| {
        let of = event.get("subject").or(event.get("key")).unwrap_or(&event["sequence"]);
        let last = event["changes"].as_array().unwrap().last().cloned().unwrap_or_default();
        json!([event["by"], event["action"], of, last["key"], last["from"], last["to"]])
    };
    page["events"].as_array().unwrap().iter().rev().map(brief).collect()
}

#[test]
fn the_audit_says_who_changed_what_on_any_node() {
    let store = Server::sqlite();
    let node = launch().store(&store.url()).toml("[sequences.a]\nstep = 5").start();
    let other = launch().store(&store.url()).start();
    node.create("bills", r#"{"kind":"ledger"}"#);
    let billing = node.run(&["token", "create", "billing", "--role", "write", "--sequence", "bills"]);
    let billing = other.with_token(billing.trim());
    billing.send("PUT", "/v1/ledgers/bills/entries/r", "").ok();
    for _ in 0..2 {
        billing.send("POST", "/v1/ledgers/bills/entries/r/void", r#"{"reason":"twice"}"#).ok();
        node.run(&["sequence", "set", "a", "--step", "7"]);
    }
    assert!(!node.cli(&["sequence", "set", "a", "--start", "7"]).status.success());
    node.run(&["sequence", "advance", "a", "--to", "50"]);
    node.admin().send("POST", "/v1/stores/main/close", r#"{"dry_run":true}"#).ok();
    node.run(&["sequence", "retire", "a"]);

    let voided = json!(["billing", "void", "1", "reason", null, "twice"]);
    let expected = [
        json!(["configuration", "create", "a", "step", null, 5]),
        json!(["admin", "create", "bills", "start", null, "1"]),
        json!(["admin", "create_token", "billing", "sequences", null, ["bills"]]),
        voided.clone(),
        json!(["admin", "patch", "a", "step", 5, 7]),
        json!(["admin", "advance", "a", "next", "1", "50"]),
        json!(["admin", "retire", "a", "retired", null, true]),
    ];
    wait_until("all are written", || {
        Some(events(&other.admin(), "")).filter(|all| *all == expected).ok_or(events(&other.admin(), ""))
    });
    assert_eq!(events(&billing, ""), [expected[1].clone(), voided]);
    assert_eq!(events(&node.admin(), "?sequence=a&limit=1&after=7"), [expected[5].clone()]);
    assert_has(&node.run(&["audit", "--sequence", "a"]), "step: 5 -> 7");

    node.run(&["store", "close", "main", "--yes"]);
    node.run(&["store", "reopen", "main", "--as-is", "--yes"]);
    let actions =
        || events(&node.admin(), "?limit=2").iter().map(|event| event[1].clone()).collect::<Vec<_>>();
    wait_until("what a closed store did not take follows", || {
        (actions() == ["close_store", "reopen"]).then_some(()).ok_or(actions())
    });
}

#[test]
fn a_void_that_takes_too_long_is_in_the_audit_and_a_forbidden_change_in_the_log() {
    let node = launch().start();
    node.create("bills", r#"{"kind":"ledger"}"#);
    for wait_ms in 0..8 {
        let entry = format!("/v1/ledgers/bills/entries/r{wait_ms}");
        node.send("PUT", &entry, "").ok();
        for query in [&format!("?wait_ms={}", wait_ms / 2), ""] {
            node.admin().send("POST", &format!("{entry}/void{query}"), r#"{"reason":"late"}"#);
        }
    }
    wait_until("each is written", || {
        let all = events(&node.admin(), "");
        let has = |id: u64| all.contains(&json!(["admin", "void", id.to_string(), "reason", null, "late"]));
        (1..=8).all(has).then_some(()).ok_or(all.clone())
    });
    let reader = node.run(&["token", "create", "reader", "--role", "read", "--sequence", "*"]);
    assert_eq!(node.with_token(reader.trim()).send("DELETE", "/v1/sequences/bills", "").code(), "forbidden");
    assert_has(&node.log(), "forbidden");
}

#[test]
fn a_start_that_takes_too_long_is_in_the_audit() {
    let node = launch().start();
    node.create("bills", r#"{"kind":"ledger","keyed":true}"#);
    let starts = 100..108;
    for start in starts.clone() {
        let entry = format!("/v1/ledgers/bills/entries/r{start}?key=k{start}&start={start}");
        for wait in [&format!("&wait_ms={}", start % 2), ""] {
            node.admin().send("PUT", &format!("{entry}{wait}"), "");
        }
    }
    wait_until("each is written", || {
        let all = events(&node.admin(), "");
        let has =
            |start: u64| all.iter().any(|event| event[3] == "start" && event[5] == json!(start.to_string()));
        starts.clone().all(has).then_some(()).ok_or(all.clone())
    });
}

#[test]
fn a_page_ends_at_no_name_that_its_reader_may_not_see() {
    let node = launch().args(&["--require-token"]).start();
    (10..40).for_each(|client| node.create(&format!("secret.{client}"), r#"{"kind":"uuid"}"#));
    let token = node.run(&["token", "create", "shop", "--role", "read", "--sequence", "shop.*"]);
    for path in ["/v1/sequences?limit=1", "/v1/definitions?limit=1"] {
        assert!(!node.with_token(token.trim()).get(path).ok().body.contains("secret"), "{path}");
    }
}

#[test]
fn the_audit_keeps_the_latest_ten_thousand() {
    let store = Server::sqlite();
    let node = launch().store(&store.url()).start();
    node.create("first", "{}");
    store.sql("UPDATE fahao_records SET value = '9998' WHERE space = 'meta' AND name = 'audit'");
    ["b", "c", "d", "e"].iter().for_each(|name| node.create(name, "{}"));
    let names = || events(&node.admin(), "").iter().map(|event| event[2].clone()).collect::<Vec<_>>();
    wait_until("the first has given way", || (names() == ["b", "c", "d", "e"]).then_some(()).ok_or(names()));
    assert_eq!(node.run(&["audit", "-n", "3"]).lines().count(), 4);
}

#[test]
fn a_file_of_definitions_is_compared_and_applied_whole_or_not_at_all() {
    let [node, copy] = [(); 2].map(|()| launch().start());
    node.create("o%22x.y", r#"{"start":"9007199254740993","access":"token","description":"a \"b\"\n订单"}"#);
    node.create("daily", r#"{"format":"{date:%Y%m%d}{id:4}","reset":"daily"}"#);
    node.create("codes", r#"{"scramble":{"code":8}}"#);
    let exported = node.run(&["sequence", "export"]);
    let dry_run = |node: &fahao_testkit::Node, text: &str| {
        node.write("ids.toml", text);
        let ended = node.cli(&["sequence", "apply", "ids.toml", "--dry-run"]);
        (ended.status.success(), String::from_utf8(ended.stdout).unwrap())
    };
    let as_windows_saves_it = format!("\u{feff}{}", exported.replace('\n', "\r\n"));
    assert_eq!(dry_run(&node, &as_windows_saves_it), (true, "No difference.\n".into()));
    assert!(!dry_run(&copy, &exported).0 && copy.get("/v1/sequences/daily").status == 404);
    copy.run(&["sequence", "apply", "ids.toml"]);
    assert_eq!(copy.run(&["sequence", "export"]), exported);

    node.run(&["sequence", "set", "daily", "--quota", "5/1h"]);
    node.run(&["sequence", "retire", "codes"]);
    assert_eq!(
        dry_run(&node, &exported),
        (false, "codes\n  retired: true -> -\ndaily\n  quota: 5/1h -> -\n".into())
    );
    node.write("ids.toml", "[sequences.added]\n[sequences.default]\nstart = 5");
    assert!(!node.cli(&["sequence", "apply", "ids.toml"]).status.success());
    assert_eq!(node.get("/v1/sequences/added").status, 404);
    node.write("ids.toml", &exported);
    node.run(&["sequence", "apply", "ids.toml"]);
    assert!(dry_run(&node, &exported).0);
}

#[test]
fn a_token_shows_its_last_use_on_any_node_and_ends_at_its_expiry() {
    let store = Server::sqlite();
    let [node, other] = [(); 2].map(|()| launch().store(&store.url()).start());
    let token = |name, time| node.run(&["token", "create", name, "--sequence", "def*", "--expires", time]);
    let [brief, lasting] =
        [token("brief", "1s"), token("lasting", "90d")].map(|token| other.with_token(token.trim()));
    let last_used =
        || node.admin().get("/v1/tokens").json()["tokens"][1]["last_used"].as_str().map(String::from);
    assert_eq!(last_used(), None);
    lasting.id("default");
    wait_until("its use is written", || last_used().ok_or("not yet"));
    wait_until("it has expired", || {
        Some(brief.get("/v1/ids/default").status).filter(|status| *status == 401).ok_or("works")
    });
    assert_has(&brief.get("/v1/node").body, "expired at");
    assert_eq!(lasting.get("/v1/token").json()["sequences"], json!(["def*"]));
}

#[test]
fn sighup_reads_the_certificate_again() {
    let tls = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"];
    let node = launch().args(&tls).prepare();
    Certificates::write(node.dir());
    node.start();
    let hang_up = |logged: &str| {
        node.hang_up();
        wait_until(logged, || node.log().contains(logged).then_some(()).ok_or("not yet"));
        node.run(&["next", "default", "--ca-file", "ca.pem", "-n", "20000"]);
    };
    assert_has(&node.run(&[&["doctor"][..], &tls].concat()), "the certificate expires at 4096-01-01");
    node.write("cert.pem", "half written");
    hang_up("the old certificate stays");
    Certificates::write(node.dir());
    assert!(!node.cli(&["next", "default", "--ca-file", "ca.pem"]).status.success());
    hang_up("the certificate was read again");
}

#[test]
fn a_json_log_has_plain_values() {
    let node = launch().args(&["--log-format", "json"]).start();
    node.create("orders", r#"{"step":5}"#);
    let line: Value =
        node.log().lines().find(|line| line.contains("administrative")).unwrap().parse().unwrap();
    assert_eq!(
        ["by", "name", "action", "body"].map(|key| &line[key]),
        ["admin", "orders", "create", r#"{"step":5}"#]
    );
}
