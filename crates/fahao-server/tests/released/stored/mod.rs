//! Stores and state files that a release wrote open whole, and go on above their marks.

mod keys;
mod ledgers;

use fahao_testkit::{Kind, Node, wait_until};
use serde_json::Value;

use crate::common::{assert_no_error, in_parallel};
use crate::fixture::Fixture;

const FIRST: &str = "3020caa";
/// The first release with keys, ledgers and recoveries.
const SECOND: &str = "14218c4";

/// Sequences that a release left in a state in which they refuse. Each has a check of its own.
const STOPPED: [&str; 4] = ["retired", "rewound", "refusing", "move-sealed"];

fn last<'a>(fixture: &'a Fixture, name: &str) -> &'a str {
    fixture.issued["sequences"][name]["last"].as_str().unwrap()
}

fn next_ids(node: &Node, name: &str) -> Vec<String> {
    let shard = if name == "sharded" { "&shard=5" } else { "" };
    let reply = node.admin().get(&format!("/v1/ids/{name}?count=40{shard}"));
    assert_eq!(reply.status, 200, "{name}: {}", reply.body);
    reply.body.lines().map(String::from).collect()
}

fn decode(node: &Node, name: &str, id: &str) -> Value {
    node.admin().get(&format!("/v1/decode/{name}/{id}")).ok().json()
}

/// A number that rises from each ID of a sequence to the next.
fn rank(node: &Node, name: &str, id: &str) -> u64 {
    match name {
        "scrambled" => decode(node, name, id)["counter"].as_str().unwrap().parse().unwrap(),
        _ => id.replace('-', "").parse().unwrap(),
    }
}

fn assert_goes_on(fixture: &Fixture, node: &Node, name: &str) {
    let last = last(fixture, name);
    for id in next_ids(node, name) {
        assert!(rank(node, name, &id) > rank(node, name, last), "{name} gave {id} after {last}");
    }
}

fn assert_defined(node: &Node, name: &str, issued: &Value) {
    let shown = node.admin().get(&format!("/v1/sequences/{name}")).ok().json();
    for (key, value) in issued["definition"].as_object().unwrap() {
        assert_eq!(&shown[key], value, "the {key} of {name}");
    }
}

fn assert_sequences(fixture: &Fixture, node: &Node) {
    let sequences = fixture.issued["sequences"].as_object().unwrap();
    assert!(sequences.len() >= 10);
    for (name, issued) in sequences.iter().filter(|(name, _)| !STOPPED.contains(&name.as_str())) {
        assert_defined(node, name, issued);
        assert_goes_on(fixture, node, name);
    }
    assert!(node.id("advanced") >= 5_000_000);
    assert!(node.ids("striped", 100).iter().all(|id| id % 3 != 0), "offset 0 has no stripe");
    assert_eq!(rank(node, "scrambled", last(fixture, "scrambled")), 25, "the key has changed");
    assert_eq!(node.get("/v1/ids/retired").code(), "unknown_sequence");
}

fn assert_tokens(fixture: &Fixture, node: &Node) {
    let with = |token: &str| node.with_token(fixture.issued["tokens"][token].as_str().unwrap());
    assert_eq!(node.get("/v1/ids/closed").code(), "unauthorized");
    assert_eq!(with("live").get("/v1/ids/closed").code(), "ok");
    assert_eq!(with("live").get("/v1/tokens").code(), "forbidden");
    assert_eq!(with("revoked").get("/v1/ids/closed").code(), "unauthorized");
    assert_eq!(with("operator").get("/v1/tokens").code(), "ok");
}

fn assert_recoveries(fixture: &Fixture, node: &Node) {
    let listed: Value = node.run(&["recoveries", "--json"]).parse().unwrap();
    for past in fixture.issued["recoveries"].as_array().unwrap() {
        let is_it = |recovery: &Value| {
            ["store", "closed", "outcome", "missing"].iter().all(|field| recovery[field] == past[field])
        };
        assert!(listed["recoveries"].as_array().unwrap().iter().any(is_it), "no {past} in {listed}");
    }
}

fn assert_refuses_until_advanced(fixture: &Fixture, node: &Node, name: &str) {
    assert_eq!(node.get(&format!("/v1/ids/{name}")).code(), "store_rewound", "{name}");
    node.run(&["sequence", "advance", name, "--by", "1"]);
    wait_until("it serves again", || node.try_ids(name, 1));
    assert_goes_on(fixture, node, name);
}

/// Checks what every release stored, and then `more`, on the node that wrote it and on a new one.
fn opens_whole(load: impl Fn() -> Fixture + Sync, more: fn(&Fixture, &Node)) {
    in_parallel(&[Fixture::old_node, Fixture::new_node], |start| {
        let fixture = load();
        let node = start(&fixture);
        // A store that is held is an error in the log.
        let excused = if fixture.is_in_doubt { node.log().len() } else { 0 };
        assert_sequences(&fixture, &node);
        assert_tokens(&fixture, &node);
        assert_no_error(&node.log()[excused..]);
        node.create("retired", r#"{"step":10}"#);
        assert_goes_on(&fixture, &node, "retired");
        more(&fixture, &node);
    });
}

fn first_opens_whole(kind: Kind) {
    opens_whole(|| Fixture::load(FIRST, kind), |_, _| {});
}

fn second_opens_whole(load: fn(&str, Kind) -> Fixture, kind: Kind) {
    let more = |fixture: &Fixture, node: &Node| {
        assert_recoveries(fixture, node);
        keys::assert_keys(fixture, node);
        ledgers::assert_ledgers(fixture, node);
        assert_refuses_until_advanced(fixture, node, "rewound");
        assert_refuses_until_advanced(fixture, node, "refusing");
    };
    opens_whole(|| load(SECOND, kind), more);
}

#[test]
fn sqlite_of_the_first_release_opens_whole() {
    first_opens_whole(Kind::Sqlite);
}

#[test]
fn mariadb_of_the_first_release_opens_whole() {
    first_opens_whole(Kind::Mariadb);
}

#[test]
fn postgres_of_the_first_release_opens_whole() {
    first_opens_whole(Kind::Postgres);
}

#[test]
fn redis_of_the_first_release_opens_whole() {
    first_opens_whole(Kind::Redis);
}

#[test]
fn sqlite_of_the_second_release_opens_whole() {
    second_opens_whole(Fixture::load, Kind::Sqlite);
}

#[test]
fn mariadb_of_the_second_release_opens_whole() {
    second_opens_whole(Fixture::load, Kind::Mariadb);
}

#[test]
fn postgres_of_the_second_release_opens_whole() {
    second_opens_whole(Fixture::load, Kind::Postgres);
}

#[test]
fn redis_of_the_second_release_opens_whole() {
    second_opens_whole(Fixture::load, Kind::Redis);
}

#[test]
fn sqlite_that_was_copied_under_a_running_node_opens_whole() {
    second_opens_whole(Fixture::load_running, Kind::Sqlite);
}

#[test]
fn postgres_that_was_copied_under_a_running_node_opens_whole() {
    second_opens_whole(Fixture::load_running, Kind::Postgres);
}

#[test]
fn a_node_keeps_its_worker_number_and_another_does_not_get_it() {
    for release in [FIRST, SECOND] {
        let fixture = Fixture::load(release, Kind::Sqlite);
        let (new, old) = (fixture.new_node(), fixture.old_node());
        for name in ["events", "sharded", "cached"] {
            let worker = |id: &str| decode(&old, name, id)["worker"].as_u64().unwrap();
            assert_ne!(worker(&next_ids(&new, name)[0]), worker(last(&fixture, name)), "{name}");
            assert_eq!(worker(&next_ids(&old, name)[0]), worker(last(&fixture, name)), "{name}");
        }
    }
}

#[test]
fn the_marks_in_the_state_file_expose_a_rewind() {
    let fixture = Fixture::load(FIRST, Kind::Sqlite);
    fixture.server.sql_at(&fixture.url("main"), "UPDATE leaf_alloc SET max_id = 110 WHERE biz_tag = 'plain'");
    assert_eq!(fixture.old_node().get("/v1/ids/plain").code(), "store_rewound");
}

#[test]
fn the_identities_in_the_state_file_expose_an_emptied_store() {
    let fixture = Fixture::load(FIRST, Kind::Sqlite);
    fixture.server.sql_at(&fixture.url("archive"), "DELETE FROM fahao_records");
    assert_eq!(fixture.old_node().get("/v1/ids/archived").code(), "store_rewound");
}

#[test]
fn a_rewind_flag_stops_even_a_new_node_until_an_advance() {
    let fixture = Fixture::load(FIRST, Kind::Sqlite);
    assert_refuses_until_advanced(&fixture, &fixture.new_node(), "rewound");
}

#[test]
fn a_move_that_was_broken_off_can_be_finished() {
    let fixture = Fixture::load(FIRST, Kind::Sqlite);
    let node = fixture.old_node();
    for name in ["move-begun", "move-sealed"] {
        node.run(&["sequence", "move", name, "--to", "archive"]);
        assert_eq!(node.get(&format!("/v1/sequences/{name}")).ok().json()["store"], "archive");
        assert_goes_on(&fixture, &node, name);
    }
}
