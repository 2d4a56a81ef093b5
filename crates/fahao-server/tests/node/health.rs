//! The probes, the metrics, the list of nodes and the doctor tell one story.

use fahao_testkit::{Proxy, Server, wait_until};
use serde_json::{Value, json};

use crate::common::{assert_has, launch};
use crate::metric;

fn sees(node: &fahao_testkit::Node, path: &str, pointer: &str, expected: Value) {
    wait_until(&format!("{path} has {expected} at {pointer}"), || {
        let reply = node.admin().get(path).json();
        if reply.pointer(pointer) == Some(&expected) { Ok(()) } else { Err(reply) }
    });
}

#[test]
fn a_node_that_is_cut_off_from_a_named_store_is_failing_wherever_one_looks() {
    let (main, far) = (Server::sqlite(), Server::redis());
    let proxy = Proxy::to(far.port());
    let start = |name, url: String| {
        launch()
            .store(&main.url())
            .args(&["--name", name])
            .toml(&format!("[stores.far]\nurl = \"{url}\""))
            .start()
    };
    let (one, two) = (start("one", far.url()), start("two", proxy.url(&far.url())));
    sees(&one, "/v1/nodes", "/nodes/1/health", json!("ok"));
    proxy.cut();
    sees(
        &one,
        "/v1/nodes",
        "/nodes/1/causes",
        json!([{"topic": "store_down", "health": "failing", "count": 1}]),
    );
    assert_eq!(one.get("/v1/nodes").json()["health"], "failing");
    assert_eq!(one.get("/v1/node").json()["health"], "ok");
    assert_eq!(metric(&two, "health"), Some(2.0));
    assert_eq!(metric(&two, r#"troubles{topic="store_down",health="failing"}"#), Some(1.0));
    assert_has(&one.run(&["nodes"]), "store_down (1)");
    let doctor = one.cli(&["doctor", "--store", &main.url()]);
    assert_has(&String::from_utf8_lossy(&doctor.stdout), "its health is failing: store_down (1)");
    proxy.pass();
    sees(&one, "/v1/nodes", "/health", json!("ok"));
}

#[test]
fn a_node_that_holds_fewer_ids_than_callers_ask_for_is_not_ready() {
    let store = Server::redis();
    let node = launch().store(&store.url()).toml("[sequences.few]\nstep = 10\nmax_step = 10").start();
    node.id("few");
    store.kill();
    sees(&node, "/v1/node", "/stores/0/healthy", json!(false));
    assert_eq!(node.get("/readyz").status, 200);
    assert_eq!(node.get("/v1/ids/few?count=300&wait_ms=50").status, 503);
    sees(&node, "/v1/node", "/sequences_failing", json!(1));
    assert_eq!(node.get("/readyz").status, 503);
    node.id("few");
    assert_eq!(node.get("/readyz").status, 200, "it still serves those who ask for less");
}

#[test]
fn a_closed_store_is_named_once_by_every_node() {
    let store = Server::sqlite();
    let [one, _two] = ["one", "two"].map(|name| launch().store(&store.url()).args(&["--name", name]).start());
    one.id("default");
    one.run(&["store", "close", "main", "--yes"]);
    let held = json!([{"topic": "store_held", "health": "failing", "count": 1}]);
    for index in 0..2 {
        sees(&one, "/v1/nodes", &format!("/nodes/{index}/causes"), held.clone());
    }
}

#[test]
fn a_ledger_at_its_end_is_reported_where_it_was_never_used() {
    let store = Server::sqlite();
    let one = launch().store(&store.url()).start();
    one.create("short", r#"{"kind":"ledger","format":"S{id:3}","start":990}"#);
    one.create("roomy", r#"{"kind":"ledger","format":"R{id:3}"}"#);
    for name in ["short", "roomy"] {
        one.admin().send("PUT", &format!("/v1/ledgers/{name}/entries/a"), "").ok();
    }
    (0..8)
        .for_each(|turn| _ = one.admin().send("PUT", &format!("/v1/ledgers/short/entries/{turn}"), "").ok());
    one.admin().send("PUT", "/v1/ledgers/short/entries/last", "").ok();
    let two = launch().store(&store.url()).start();
    sees(&two, "/v1/node", "/troubles/0/sequence", json!("short"));
    assert_eq!(
        two.get("/v1/node").json()["causes"][0],
        json!({"topic": "exhausted", "health": "failing", "count": 1})
    );
}
