//! One sequence over several stores, and sequences moved between stores.

use std::collections::BTreeSet;

use fahao_testkit::{Node, Server, wait_until};

use crate::common::*;
use crate::with_stores;

fn wait_for_stripe(node: &Node, name: &str, stride: u64, offset: u64) {
    wait_until("the stripe is used", || {
        node.ids(name, 10).iter().find(|id| *id % stride == offset).map(drop).ok_or("not yet")
    });
}

#[test]
fn five_redis_servers_give_interleaved_ids_and_a_dead_or_hanging_one_is_passed_over() {
    let (main, servers) = (Server::sqlite(), [(); 5].map(|()| Server::redis()));
    let stores: Vec<_> = ["a", "b", "c", "d", "e"].into_iter().zip(servers.iter().map(Server::url)).collect();
    let nodes = [(); 4].map(|()| with_stores(&main.url(), &stores).start());
    let stripes = r#""stride":5,"stripes":{"a":1,"b":2,"c":3,"d":4,"e":5}"#;
    nodes[0].create("strict", &format!(r#"{{"kind":"strict",{stripes}}}"#));
    nodes[0].create("segment", &format!(r#"{{"step":10,"max_step":10,{stripes}}}"#));
    assert!((0..10).map(|_| nodes[0].id("strict")).collect::<BTreeSet<_>>().into_iter().eq(1..=10));

    let draw = |node: &Node| {
        [node.ids("strict", 3), node.ids("segment", 8).iter().map(|id| id + (1 << 40)).collect()].concat()
    };
    let faults = || {
        servers[0].kill();
        servers[1].pause();
        wait_until("both are missed", || {
            (nodes[0].get("/v1/node").body.matches("\"healthy\":false").count() == 2)
                .then_some(())
                .ok_or("up")
        });
        servers[0].start();
        servers[1].resume();
        [1, 2].into_iter().for_each(|offset| wait_for_stripe(&nodes[0], "strict", 5, offset));
    };
    assert_distinct(under_load(&nodes, draw, faults));
    assert!(nodes.iter().all(|node| !node.log().contains("ERROR")));
}

#[test]
fn a_store_is_added_on_a_spare_offset_and_a_node_whose_names_point_elsewhere_is_refused() {
    let server = Server::mariadb();
    let (main, a, b) = (server.url(), server.fresh_url(), server.fresh_url());
    let nodes = [(); 2].map(|()| with_stores(&main, &[("a", a.clone()), ("b", b.clone())]).start());
    nodes[0].create("orders", r#"{"step":10,"max_step":10,"stride":2,"stripes":{"a":1}}"#);
    assert_eq!(nodes[1].ids("orders", 3), [1, 3, 5]);
    assert!(!nodes[0].cli(&["sequence", "set", "orders", "--stripe", "b=1"]).status.success());
    let add = || {
        nodes[0].run(&["sequence", "set", "orders", "--stripe", "b=0"]);
        wait_for_stripe(&nodes[1], "orders", 2, 0);
    };
    assert_distinct(under_load(&nodes, |node| node.ids("orders", 7), add));

    let swapped = with_stores(&main, &[("a", b), ("b", a)]).start();
    assert_has(&swapped.get("/v1/ids/orders").body, "is not the store that the sequence was created on");
    assert_has(&with_stores(&main, &[]).start().get("/v1/ids/orders").body, "add [stores.");
}

#[test]
fn a_counter_moves_between_stores_and_back_while_it_is_served() {
    let (main, other) = (Server::postgres(), Server::redis());
    let nodes = [(); 2].map(|()| with_stores(&main.url(), &[("other", other.url())]).start());
    for (name, definition) in [("segment", r#"{"step":5,"max_step":5}"#), ("strict", r#"{"kind":"strict"}"#)]
    {
        nodes[0].create(name, definition);
        let moves = || {
            ["other", "main", "other"]
                .into_iter()
                .for_each(|store| _ = nodes[0].run(&["sequence", "move", name, "--to", store]))
        };
        let ids = under_load(&nodes, |node| node.ids(name, 3), moves);
        assert!(nodes[1].ids(name, 20).last() > ids.iter().max());
        assert_distinct(ids);
    }
    assert_eq!(main.sql("SELECT max_id FROM leaf_alloc WHERE biz_tag = 'segment'"), [[i64::MAX.to_string()]]);
    main.kill();
    assert_distinct([nodes[1].ids("segment", 100), nodes[0].ids("segment", 100)].concat());
}
