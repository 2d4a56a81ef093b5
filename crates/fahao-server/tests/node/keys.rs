//! Keyed counters over HTTP, the command line and the library.

use fahao::{Code, Fahao, block_on};
use fahao_store::KeyName;
use fahao_testkit::contract::open;
use fahao_testkit::{Server, wait_until};
use serde_json::json;

use crate::common::*;

const KEYED: &str = r#"{"kind":"strict","keyed":true}"#;

#[test]
fn keys_are_bytes_and_each_is_dense() {
    let node = launch().start();
    node.create("chat", KEYED);
    let draw = |query: &str| node.send("POST", &format!("/v1/ids/chat?{query}"), "");
    let long = format!("key={}", "k".repeat(512));
    for query in [
        "key=a",
        "key=A",
        "key=a+",
        "key=a%2B",
        "key=a/b",
        "key=%FF",
        "key=%FE",
        "key=%25FF",
        "key=a&db=1",
        &long,
    ] {
        assert_eq!(draw(&format!("{query}&count=2")).body, "1\n2\n", "{query}");
    }
    assert_eq!(draw("key=a%20").body, "3\n");
    for query in ["", "key=", "key=a&key=b", "key=a&db=16", &format!("{long}k")] {
        assert_eq!(draw(query).code(), "bad_request", "{query}");
    }
    assert_eq!(
        node.admin().send("POST", "/v1/sequences/chat/import?db=16", r#"{"keys":[]}"#).code(),
        "bad_request"
    );
    for path in ["ids/default", "ids/snowflake", "ids/uuid", "leases/default", "leases/chat"] {
        assert_eq!(node.send("POST", &format!("/v1/{path}?key=a"), "").code(), "bad_request", "{path}");
    }

    let show = |key: &str| node.get(&format!("/v1/sequences/chat/keys/{key}"));
    assert_eq!(show("a%2Fb").json(), json!({"key": "a/b", "last": "2"}));
    assert_eq!(show("%FF").json(), json!({"key": "%FF", "escaped": true, "last": "2"}));
    assert_eq!((show("b").status, show("b").code()), (404, "unknown_key".into()));
    let (mut listed, mut after) = (Vec::new(), Some(String::new()));
    while let Some(from) = after {
        let page = node
            .admin()
            .get(&format!("/v1/sequences/chat/keys?limit=1&after={}", fahao_client::path_segment(&from)))
            .json();
        listed.extend(
            page["keys"].as_array().unwrap().iter().map(|key| format!("{:.3}", key["key"].as_str().unwrap())),
        );
        after = page["next"].as_str().map(String::from);
    }
    assert_eq!(listed, ["%FF", "A", "a", "a ", "a+", "a/b", "kkk", "%FE", "%FF"]);
    assert!(!node.get("/metrics").body.contains("a/b"));
}

#[test]
fn keys_are_advanced_alone_or_all_together_and_outlast_a_kill() {
    let node = launch().start();
    node.run(&["sequence", "create", "tickets", "--keyed", "--max", "1000"]);
    let next = |key: &str| node.run(&["next", "tickets", "--key", key]).trim().parse::<u64>().unwrap();
    assert_eq!([next("acme"), next("acme"), next("-x")], [1, 2, 1]);
    let advance = |body: &str| node.admin().send("POST", "/v1/sequences/tickets/advance", body);
    assert_eq!(advance(r#"{"key":"acme","to":"500"}"#).json()["floor"], "500");
    assert_eq!(
        [advance(r#"{"key":"acme","to":"7"}"#).code(), advance(r#"{"key":"acme","to":"1001"}"#).code()],
        ["conflict", "bad_request"]
    );
    node.run(&["sequence", "advance", "tickets", "--key", "new", "--by", "9"]);
    assert_eq!([next("acme"), next("new"), next("-x")], [500, 10, 2]);

    node.run(&["sequence", "advance", "tickets", "--to", "20"]);
    node.start();
    assert_eq!([next("acme"), next("new"), next("newer")], [501, 20, 20]);
    node.run(&["sequence", "advance", "--all", "--by", "100"]);
    assert_eq!([next("acme"), next("newest")], [602, 120]);
    assert_has(&node.run(&["sequence", "show", "tickets"]), "fahao sequence lift");
    node.run(&["sequence", "lift", "tickets"]);
    assert_eq!([next("lifted"), next("newer")], [20, 121]);
    assert_has(&node.run(&["sequence", "keys", "tickets", "acme"]), "602");
    assert_eq!(node.run(&["sequence", "keys", "tickets"]).lines().count(), 7);

    assert_eq!(node.get("/v1/ids/tickets?key=acme&count=399").code(), "exhausted");
    node.run(&["sequence", "set", "tickets", "--max", "1001", "--expire"]);
    assert_eq!(node.get("/v1/ids/tickets?key=acme&count=399").body.lines().last(), Some("1001"));
    for patch in [r#"{"expire":false}"#, r#"{"keyed":false,"expire":null}"#, r#"{"spread":["main"]}"#] {
        assert_eq!(node.admin().send("PATCH", "/v1/sequences/tickets", patch).code(), "conflict", "{patch}");
    }
}

#[test]
fn a_format_prints_the_key_and_a_token_covers_all_keys() {
    let node = launch().start();
    node.create("orders", r#"{"kind":"strict","keyed":true,"access":"token","format":"{key}-{date:%Y}-{id:4}","reset":"yearly"}"#);
    let caller = node.with_token(node.run(&["token", "create", "shop", "--sequence", "orders"]).trim());
    let id = caller.get("/v1/ids/orders?key=%E5%BA%97-1").ok().body;
    assert!(id.starts_with("店-1-20") && id.ends_with("-0001\n"), "{id}");
    let decoded = caller.get(&format!("/v1/decode/orders/{}", fahao_client::path_segment(id.trim()))).json();
    assert_eq!((&decoded["key"], &decoded["counter"]), (&json!("店-1"), &json!("1")));
    assert_eq!(caller.get("/v1/sequences/orders/keys").json()["keys"], json!([{"key": "店-1", "last": "1"}]));
    for key in ["a%0Ab", "%FF"] {
        assert_eq!(caller.get(&format!("/v1/ids/orders?key={key}")).code(), "bad_request");
    }
    for path in ["/v1/ids/orders?key=k", "/v1/sequences/orders/keys", "/v1/sequences/orders/keys/k"] {
        assert_eq!(node.get(path).code(), "unauthorized", "{path}");
    }
    assert!(crate::exchange(node.resp_port, "GET orders:k\r\n").starts_with("-NOAUTH"));
}

/// How many keys of the sequence `name` the store has, of which it is the first or second.
fn count_keys(url: &str, name: &str) -> usize {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let (store, start, mut count) = (open(url), KeyName::from_stored(&[]), 0);
        for space in [format!("{name}@0"), format!("{name}@1")] {
            count += store.keys().unwrap().list_keys(&space, &start, usize::MAX).await.unwrap().len();
        }
        count
    })
}

#[test]
fn keys_beyond_the_memory_stay_dense_through_kills_on_two_nodes_that_share_a_file() {
    const KEYS: usize = 4000;
    let store = Server::sqlite();
    let with_memory =
        |size| launch().store(&store.url()).args(&["--resp-keys", "keys", "--key-memory-mb", size]);
    let nodes = [with_memory("1").start(), with_memory("1").start()];
    for round in 1..=4 {
        let node = &nodes[round % 2];
        for part in 0..4 {
            let commands: String =
                (part..KEYS).step_by(4).map(|key| format!("INCR {key:0400}\r\n")).collect();
            assert_eq!(crate::exchange(node.resp_port, commands), format!(":{round}\r\n").repeat(KEYS / 4));
        }
        node.kill();
        node.start();
        wait_until("it serves keys", || {
            crate::exchange(node.resp_port, "GET k\r\n").strip_prefix('$').map(drop).ok_or(())
        });
    }
    assert_ne!(store.sql("SELECT count(*) FROM fahao_keys"), [["0"]]);
    assert_eq!(count_keys(&store.url(), "keys"), KEYS);
    assert_has(&with_memory("0").prepare().try_start().unwrap_err(), "from 1 to 65536");
}

#[test]
fn keys_are_spread_over_stores_and_stay_dense_across_nodes_and_libraries() {
    let (main, stores) = (Server::sqlite(), [Server::sqlite(), Server::sqlite()]);
    let tables = format!("[stores.a]\nurl = {:?}\n[stores.b]\nurl = {:?}", stores[0].url(), stores[1].url());
    let nodes = [(); 2].map(|()| launch().store(&main.url()).toml(&tables).start());
    nodes[0].run(&["sequence", "create", "chat", "--keyed", "--spread", "a,b"]);
    let callers: Vec<_> = nodes.iter().cycle().take(6).collect();
    let draw = |node: &&fahao_testkit::Node| {
        (0..20).map(|key| (key, node.get(&format!("/v1/ids/chat?key={key}")).ok().body)).collect::<Vec<_>>()
    };
    let mut drawn = in_parallel(&callers, draw).concat();
    drawn.sort();
    let expected: Vec<_> = (0..20).flat_map(|key| (1..=6).map(move |id| (key, format!("{id}\n")))).collect();
    assert_eq!(drawn, expected);
    // These numbers pin the hash, which is a part of the stored format.
    assert_eq!(stores.each_ref().map(|store| count_keys(&store.url(), "chat")), [12, 8]);
    assert_eq!(nodes[1].admin().get("/v1/sequences/chat/keys?limit=5").json()["next"], "12");

    let client = block_on(Fahao::connect(&nodes[1].url())).unwrap();
    let chat = block_on(client.sequence("chat")).unwrap();
    assert_eq!(block_on(chat.with_key("7").next_batch(2)), Ok(vec![7, 8]));
    assert_eq!(chat.with_key(b"\xff&x=1").next_blocking(), Ok(1));
    assert_eq!(chat.next_blocking().unwrap_err().code(), Code::BadRequest);

    let embedded = block_on(Fahao::open(&main.url())).unwrap();
    let local = block_on(embedded.create("local", &KEYED.parse().unwrap())).unwrap();
    let mut handle = local.with_key("k").local();
    assert_eq!([handle.next_blocking(), handle.next_blocking()], [Ok(1), Ok(2)]);
    assert_eq!(nodes[0].get("/v1/ids/local?key=k").body, "3\n");
    let default = block_on(embedded.sequence("default")).unwrap();
    assert_eq!(default.with_key("k").next_blocking().unwrap_err().code(), Code::BadRequest);
}
