//! The most that a sequence or a token gets of one node.

use fahao_testkit::wait_until;

use crate::common::*;
use crate::{exchange, metric};

#[test]
fn a_32_bit_sequence_cannot_be_used_up_in_a_moment() {
    let node = launch().start();
    node.create("small", r#"{"max":"2147483647"}"#);
    let lease = || node.send("POST", "/v1/leases/small?count=10000000", "");
    assert_eq!([(); 3].map(|()| lease().code()), ["ok", "ok", "overloaded"]);
    let refusal = lease();
    assert!((3500..=3601).contains(&refusal.header("retry-after").parse().unwrap()));
    assert_eq!(refusal.json()["fits"], 737_418);
    node.id("small");
    node.run(&["sequence", "set", "small", "--quota", "none"]);
    lease().ok();
}

#[test]
fn every_way_to_an_id_counts_and_a_refused_request_does_not() {
    let node = launch().start();
    node.create("few", r#"{"quota":"12/1h","step":2}"#);
    assert_eq!(node.get("/v1/ids/few?count=5&shard=1").code(), "bad_request");
    node.ids("few", 2);
    node.id("few");
    node.get("/api/segment/get/few").ok();
    node.admin().get("/tinyid/id/nextSegmentId?bizType=few").ok();
    node.send("POST", "/v1/leases/few?count=1", "").ok();
    let replies =
        exchange(node.resp_port, format!("INCRBY few 2\r\nFAHAO.NEXT few\r\n{}", "INCR few\r\n".repeat(4)));
    assert_eq!(replies.matches("-ERR overloaded").count(), 2, "{replies}");
    assert_eq!(node.get("/v1/ids/few").code(), "overloaded");
    assert_ne!(node.get("/api/segment/get/few").header("retry-after"), "");

    node.create("bills", r#"{"kind":"ledger","quota":"1/1h"}"#);
    let assign = |reference| node.send("PUT", &format!("/v1/ledgers/bills/entries/{reference}"), "").status;
    assert_eq!(["a", "a", "b", "a"].map(assign), [201, 200, 503, 200]);
}

#[test]
fn a_token_over_its_quota_stops_alone_and_comes_back() {
    let node = launch().start();
    let token = |name, quota| node.run(&["token", "create", name, "--sequence", "*", "--quota", quota]);
    let [busy, brief] =
        [token("busy", "3/1h"), token("brief", "1/300ms")].map(|token| node.with_token(token.trim()));
    assert_eq!([busy.id("default"), busy.id("default")], [1, 2]);
    busy.id("snowflake");
    assert_has(&busy.get("/v1/ids/default").body, r#"the token \"busy\" has the quota 3/1h"#);
    assert_eq!(node.id("default"), 3);
    brief.id("default");
    wait_until("its time has passed", || brief.try_ids("default", 1));

    let figures = [r#"token_ids_total{token="busy"}"#, r#"token_refusals_total{token="busy"}"#];
    assert_eq!(figures.map(|figure| metric(&node.admin(), figure)), [Some(3.0), Some(1.0)]);
    assert!(!node.get("/metrics").body.contains("busy"));
}

#[test]
fn a_client_takes_smaller_leases_and_batches_rather_than_fail() {
    let node = launch().start();
    node.create("plain", r#"{"quota":"40/1h"}"#);
    node.create("text", r#"{"quota":"10/1h","format":"T{id}"}"#);
    let client = fahao::block_on(fahao::Fahao::connect(&node.url())).unwrap();
    let [plain, text] = ["plain", "text"].map(|name| fahao::block_on(client.sequence(name)).unwrap());
    assert_distinct((0..40).map(|_| plain.next_blocking().unwrap()).collect());
    assert!((1..=10).all(|number| fahao::block_on(text.next_text()).unwrap() == format!("T{number}")));
    assert_eq!(plain.next_blocking().unwrap_err().code(), fahao::Code::Overloaded);
}
