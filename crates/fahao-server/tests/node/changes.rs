//! Changes that meet a file, a retired sequence, a half-done one, or a newer release's record.

use fahao_testkit::{Node, Server};

use crate::common::*;

fn shown(node: &Node, name: &str) -> serde_json::Value {
    node.admin().get(&format!("/v1/sequences/{name}")).ok().json()
}

#[test]
fn what_was_changed_through_the_api_never_stops_the_next_start() {
    let stores = Server::sqlite();
    let tables = ["a", "b"].map(|name| format!("[stores.{name}]\nurl = {:?}\n", stores.fresh_url())).concat();
    let sequences =
        "[sequences.s]\nmax = 1000\nstep = 50\n[sequences.t]\nstride = 2\nstripes = { a = 0, b = 1 }";
    let node = launch().toml(&tables).toml(sequences).start();
    node.run(&["sequence", "set", "s", "--max", "5000", "--step", "5", "--max-step", "10"]);
    node.run(&["sequence", "set", "t", "--remove-stripe", "a"]);
    node.start();
    assert_eq!((&shown(&node, "s")["max"], &shown(&node, "s")["step"]), (&"5000".into(), &5.into()));
    assert_eq!(node.ids("t", 3), [1, 3, 5]);
    assert_has(&node.log(), "\"s\" keeps the max that the store has");
}

#[test]
fn a_revived_sequence_keeps_what_the_request_leaves_out_and_says_so() {
    let node = launch().start();
    node.create("s", r#"{"kind":"strict","access":"token","start":100,"description":"old"}"#);
    assert_eq!(node.admin().id("s"), 100);
    node.run(&["sequence", "retire", "s"]);
    let revived = node.admin().send("PUT", "/v1/sequences/s", r#"{"description":"new"}"#);
    assert_eq!(
        (revived.status, &revived.json()["revived"], &revived.json()["description"]),
        (201, &true.into(), &"new".into())
    );
    assert_eq!((node.get("/v1/ids/s").status, node.admin().id("s")), (401, 101));
    assert!(shown(&node, "s")["revived"].is_null());

    node.run(&["sequence", "retire", "s"]);
    assert_eq!(node.admin().send("PUT", "/v1/sequences/s", r#"{"start":1}"#).code(), "conflict");
    assert_has(&node.run(&["sequence", "create", "s", "--access", "open"]), "revived");
    assert_eq!(node.id("s"), 102);
}

#[test]
fn decoding_claims_no_slot_and_works_for_a_retired_sequence() {
    let node = launch().start();
    let path = "/v1/decode/snowflake/1724551110456250426";
    assert_eq!(node.get(path).json()["worker"], 1);
    assert_eq!(shown(&node, "snowflake")["slots"], serde_json::json!([]));
    assert_eq!(node.get("/v1/node").json()["sequences_in_use"], 0);
    node.run(&["sequence", "retire", "snowflake"]);
    assert_eq!(node.get(path).json()["worker"], 1);
}

#[test]
fn a_sequence_whose_counter_could_not_be_created_can_be_retired_and_revived() {
    let store = Server::sqlite();
    let node = launch().store(&store.url()).start();
    store.sql("CREATE TRIGGER no BEFORE INSERT ON leaf_alloc BEGIN SELECT RAISE(ABORT, 'no'); END");
    assert_eq!(node.admin().send("PUT", "/v1/sequences/s", "{}").status, 503);
    assert_eq!(node.admin().send("DELETE", "/v1/sequences/s", "").ok().json()["retired"], true);
    assert_eq!(node.get("/v1/ids/s").code(), "unknown_sequence");
    store.sql("DROP TRIGGER no");
    node.create("s", "{}");
    assert_eq!(node.id("s"), 1);
}

#[test]
fn a_move_to_a_store_that_takes_no_counter_is_called_off() {
    let (main, other) = (Server::sqlite(), Server::sqlite());
    let node = launch().store(&main.url()).toml(&format!("[stores.other]\nurl = {:?}", other.url())).start();
    other.sql("CREATE TRIGGER no BEFORE INSERT ON fahao_counters BEGIN SELECT RAISE(ABORT, 'no'); END");
    assert!(!node.cli(&["sequence", "move", "default", "--to", "other"]).status.success());
    assert_eq!(shown(&node, "default")["moving_to"], "other");
    node.run(&["sequence", "move", "default", "--abort"]);
    assert!(shown(&node, "default")["moving_to"].is_null() && node.id("default") < 10);
    assert_eq!(main.sql("SELECT max_id < 5000 FROM leaf_alloc WHERE biz_tag = 'default'"), [["1"]]);
}

#[test]
fn a_newer_releases_record_stops_only_its_own_sequence_and_its_fields_are_kept() {
    let store = Server::sqlite();
    let node = launch().store(&store.url()).toml("[sequences.new]\n[sequences.kept]").start();
    let token = node.run(&["token", "create", "app", "--sequence", "*"]);
    node.run(&["token", "create", "newer", "--sequence", "*"]);
    ["new", "kept", "default", "snowflake"].iter().for_each(|name| _ = node.id(name));
    node.stop();
    for (path, which) in [
        ("definition.telepathy", "name IN ('new', 'default')"),
        ("rights.telepathy", "name = 'newer'"),
        ("later", "1"),
    ] {
        store.sql(&format!("UPDATE fahao_records SET value = json_set(value, '$.{path}', 7) WHERE {which}"));
    }
    let state = node.dir().join("data/sequences.state");
    let json = std::fs::read_to_string(&state)
        .unwrap()
        .split_once('\n')
        .unwrap()
        .1
        .replace(r#""new":{"definition":{"#, r#""new":{"definition":{"telepathy":7,"#);
    std::fs::write(&state, format!("fahao-state 1 {:08x}\n{json}", crc32fast::hash(json.as_bytes())))
        .unwrap();

    node.start();
    ["new", "default"]
        .iter()
        .for_each(|name| assert_has(&node.get(&format!("/v1/ids/{name}")).body, "upgrade this node"));
    node.run(&["sequence", "set", "kept", "--access", "token"]);
    assert!(node.with_token(token.trim()).id("kept") > 1000 && node.id("snowflake") > 0);
    node.run(&["token", "revoke", "app"]);
    node.stop();
    let dropped = "SELECT name FROM fahao_records WHERE json_extract(value, '$.later') IS NULL \
 AND space NOT IN ('members', 'calls') AND 'audit' NOT IN (space, name)";
    assert_eq!(store.sql(dropped), [[""; 1]; 0]);
    assert_has(&std::fs::read_to_string(&state).unwrap(), "telepathy");
    assert!(!node.log().contains("damaged"));
}
