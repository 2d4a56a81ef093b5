//! What a node says of its sequences, and whether an operator can act on it.

use fahao_testkit::{Node, Server, wait_until};

use crate::common::*;
use crate::{exchange, metric};

/// All that a command, which must succeed, prints on both streams.
fn said(node: &Node, command: &str) -> String {
    let output = node.cli(&command.split(' ').collect::<Vec<_>>());
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{command}: {text}");
    text
}

#[test]
fn a_node_that_has_drawn_nothing_warns_of_the_sequences_near_their_end() {
    let store = Server::sqlite();
    let first = launch().store(&store.url()).start();
    for (name, definition, count) in [
        ("low", r#"{"kind":"strict","max":100}"#, 95),
        ("spent", r#"{"max":100}"#, 100),
        ("roomy", r#"{"kind":"strict","max":100}"#, 50),
        ("hidden", r#"{"kind":"strict","scramble":{"digits":6},"start":999900}"#, 99),
    ] {
        first.create(name, definition);
        first.ids(name, count);
    }
    let node = launch().store(&store.url()).start();
    assert_has(&said(&node, "sequence show low"), "only 5.0% of its numbers are left; raise max");
    let headroom = |name: &str| metric(&node.admin(), &format!("headroom_ratio{{sequence={name:?}}}"));
    wait_until("the survey is done", || headroom("low").ok_or("no sample"));
    assert_eq!(["low", "spent", "roomy", "hidden"].map(headroom), [Some(0.05), Some(0.0), None, Some(0.01)]);
    assert_eq!(metric(&node, r#"sequence_trouble{sequence="spent",code="exhausted"}"#), Some(1.0));
    for path in ["/v1/node", "/v1/sequences"] {
        let shown = node.get(path).body;
        assert!(
            shown.contains("only 5.0%") && shown.contains("\"exhausted\"") && !shown.contains("only 1.0%"),
            "{shown}"
        );
    }
    assert!(!node.get("/metrics").body.contains("hidden"));
    for advice in [said(&node, "sequence show hidden"), node.get("/v1/ids/hidden?count=2").body] {
        assert!(advice.contains("wider sequence") && !advice.contains("raise max"), "{advice}");
    }
    said(&node, "sequence set low --max 1000");
    assert_eq!(headroom("low"), None);

    first.ids("roomy", 50);
    assert_eq!(metric(&first, r#"sequence_trouble{sequence="roomy",code="exhausted"}"#), Some(1.0));
}

#[test]
fn an_advance_promises_only_what_holds() {
    let node = launch().start();
    for (name, definition) in
        [("scrambled", r#"{"scramble":{"digits":6}}"#), ("sharded", r#"{"shard_bits":4}"#)]
    {
        node.create(name, definition);
        let promise = said(&node, &format!("sequence advance {name} --to 5000"));
        assert!(promise.contains("hidden counter") && !promise.contains("NO ID BELOW"), "{promise}");
    }
    assert_eq!(said(&node, "sequence advance default --to 5000"), "NAME     NO ID BELOW\ndefault  5000\n");
    let past_the_end = node.admin().send("POST", "/v1/sequences/scrambled/advance", r#"{"to":1000000}"#);
    assert_eq!((past_the_end.status, node.get("/v1/ids/scrambled").status), (400, 200));
}

#[test]
fn a_token_for_a_name_that_does_not_exist_is_made_with_a_warning() {
    let node = launch().start();
    let made = said(&node, "token create shop --sequence default --sequence ordres --sequence *");
    assert!(made.contains("named \"ordres\"") && made.matches("no sequence").count() == 1, "{made}");
}

#[test]
fn the_default_zone_is_shown_and_may_be_sent_back() {
    let node = launch().start();
    let create = "sequence create dated --format {date:%Y%m%d}{id:6}";
    assert_has(&said(&node, create), "warning: its dates are in UTC");
    assert!(
        said(&node, "sequence show dated").lines().any(|line| line.split_whitespace().eq(["zone", "UTC"]))
    );
    for again in [&format!("{create} --zone UTC"), "sequence set dated --zone UTC", create] {
        assert!(!said(&node, again).contains("warning"), "{again}");
    }
    assert!(
        !said(&node, "sequence create local --format {date:%Y}{id} --zone Asia/Shanghai").contains("UTC")
    );
    assert!(!said(&node, "sequence show default").contains("zone"));
}

#[test]
fn an_integer_that_javascript_would_round_is_warned_of_once() {
    let node = launch().start();
    node.create("edge", r#"{"start":"9007199254740991"}"#);
    let warnings = || node.log().matches("an ID above 2^53").count();
    exchange(node.resp_port, "INCR edge\r\nFAHAO.NEXT edge\r\n");
    assert_eq!(warnings(), 0);
    assert_eq!(
        exchange(node.resp_port, "INCR edge\r\nINCR edge\r\n"),
        ":9007199254740993\r\n:9007199254740994\r\n"
    );
    assert_eq!(warnings(), 1);
}

#[test]
fn a_ledger_warns_of_its_end() {
    let node = launch().start();
    node.create("invoices", r#"{"kind":"ledger","max":20}"#);
    let assign =
        |reference: u32| node.send("PUT", &format!("/v1/ledgers/invoices/entries/{reference}"), "").ok();
    (1..20).for_each(|reference| _ = assign(reference));
    assert_has(&node.admin().get("/v1/node").body, "only 5.0% of its numbers are left");
    assign(20);
    assert_eq!(node.get("/v1/node").json()["sequences_failing"], 1);
}
