//! Nodes with main stores of their own, which meet in a coordinator or a named store.

use fahao_testkit::{Launch, Node, Server, wait_until};

use crate::common::*;

/// Nodes on their own SQLite, with three further stores in common.
fn around(shared: &Server) -> Launch {
    let table = |name| format!("[stores.{name}]\nurl = {:?}\n", shared.fresh_url());
    launch().toml(&["a", "b", "c"].map(table).concat())
}

fn doctor(node: &Node, args: &[&str]) -> String {
    node.run(&[&["doctor", "--config", "fahao.toml"], args].concat())
}

#[test]
fn nodes_that_are_given_a_coordinator_later_move_their_worker_slots_there() {
    let coordinator = Server::sqlite();
    let nodes = [(); 2].map(|()| launch().start());
    for node in &nodes {
        node.id("snowflake");
        node.stop();
        node.write("fahao.toml", &format!("coordinator = {:?}", coordinator.url()));
        assert_has(&doctor(node, &[]), "its worker slots are still in this node's own store");
        assert_has(&doctor(node, &[]), "another node that has this sequence repeats its IDs");
        node.start();
    }
    let worker = |node: &Node| {
        node.get(&format!("/v1/decode/snowflake/{}", node.id("snowflake"))).json()["worker"].clone()
    };
    assert_eq!(nodes.each_ref().map(worker), [1, 2]);
    assert_distinct(in_parallel(&nodes, |node| node.ids("snowflake", 100_000)).concat());
    assert!(!doctor(&nodes[1], &[]).contains("its worker slots"));
}

#[test]
fn moves_at_once_repeat_nothing_and_every_node_follows_them_and_a_later_advance() {
    let shared = Server::sqlite();
    let launch = around(&shared).toml("[sequences.s]\nstore = 'a'\nstep = 5\nmax_step = 5");
    let nodes = [(); 3].map(|()| launch.start());
    let race = || {
        for stores in [["b", "c"], ["a", "b"], ["c", "a"]] {
            let movers = [(&nodes[0], stores[0]), (&nodes[1], stores[1])];
            let moved =
                in_parallel(&movers, |(node, store)| node.cli(&["sequence", "move", "s", "--to", store]));
            assert!(moved.iter().any(|output| output.status.success()), "{moved:?}");
        }
    };
    let lease = |node: &Node| {
        let first = node.send("POST", "/v1/leases/s?count=1", "").ok().json()["ranges"][0]["first"].clone();
        vec![first.as_str().unwrap().parse().unwrap(), node.id("s")]
    };
    let mut ids = under_load(&nodes, lease, race);
    ids.extend(launch.start().ids("s", 20));
    assert_distinct(ids);

    nodes[0].run(&["sequence", "set", "s", "--step", "1000", "--max-step", "1000"]);
    wait_until("the change arrives", || {
        Some(nodes[2].get("/v1/sequences/s").json()).filter(|shown| shown["step"] == 1000).ok_or("no")
    });
    nodes[2].ids("s", 50);
    nodes[0].run(&["sequence", "advance", "s", "--to", "9000000"]);
    wait_until("the held IDs are dropped", || {
        let held = nodes[2].get("/v1/sequences/s").json()["status"]["ranges"][0]["first"].clone();
        held.as_str().is_none_or(|first| first.len() == 7).then_some(()).ok_or(held)
    });
    assert!(nodes[2].id("s") >= 9_000_000);
    nodes[0].run(&["sequence", "retire", "s"]);
    draw_until(&nodes[1], "s", 1, "unknown_sequence");
}

#[test]
fn a_name_in_a_shared_store_has_one_definition_and_an_offset_one_store() {
    let shared = Server::sqlite();
    let launch = around(&shared);
    let nodes = [(); 2].map(|()| launch.start());
    for (name, first, second) in [("x", "segment", "strict"), ("y", "strict", "segment")] {
        nodes[0].create(name, &format!(r#"{{"kind":"{first}","store":"a"}}"#));
        let other = format!(r#"{{"kind":"{second}","store":"a"}}"#);
        assert_has(
            &nodes[1].admin().send("PUT", &format!("/v1/sequences/{name}"), &other).body,
            "define it as they do",
        );
    }
    nodes.iter().for_each(|node| node.create("z", r#"{"kind":"strict","stride":2,"stripes":{"a":0}}"#));
    let adders = [(&nodes[0], "b=1"), (&nodes[1], "c=1")];
    let added = in_parallel(&adders, |(node, stripe)| {
        node.cli(&["sequence", "set", "z", "--stripe", stripe]).status.success()
    });
    assert_eq!(added.iter().filter(|added| **added).count(), 1);
    assert_distinct((0..20).flat_map(|_| nodes.each_ref().map(|node| node.id("z"))).collect());
}

#[test]
fn a_node_that_others_can_reach_says_that_its_store_is_private() {
    let node = launch().prepare();
    let warning = "is private to this host";
    assert_has(
        &doctor(&node, &["--http", "0.0.0.0:0", "--require-token", "--store", "sqlite:ids.db"]),
        warning,
    );
    assert!(!doctor(&node, &[]).contains(warning));
    node.start();
    assert!(!node.log().contains(warning) && !node.get("/v1/node").body.contains(warning));
}

#[test]
fn a_client_refuses_to_mix_two_stores_and_follows_a_counter_that_moves() {
    let (one, other) = (launch().start(), launch().start());
    let mut config = fahao::ClientConfig::new(&format!("{},{}", one.url(), other.url()));
    config.timeout = std::time::Duration::from_secs(30);
    let client = fahao::block_on(fahao::Fahao::connect_with(config)).unwrap();
    let definitions =
        [("leased", "{}"), ("batched", r#"{"format":"T{id}"}"#), ("direct", r#"{"kind":"strict"}"#)];
    for (name, definition) in definitions {
        [&one, &other].iter().for_each(|node| node.create(name, definition));
    }
    // Above all that the first has leased, so that only the identity tells them apart.
    other.run(&["sequence", "advance", "--all", "--by", "1000000"]);
    other.kill();
    let sequences = definitions.map(|(name, _)| fahao::block_on(client.sequence(name)).unwrap());
    sequences.iter().for_each(|sequence| _ = fahao::block_on(sequence.next_text()).unwrap());
    one.kill();
    other.start();
    for sequence in sequences {
        wait_until("the other store is refused", || {
            match fahao::block_on(sequence.next_text_batch(50_000)) {
                Err(error) if error.message().contains("do not share a store") => Ok(()),
                other => Err(other.expect_err("IDs of another store")),
            }
        });
    }

    let shared = Server::sqlite();
    let launch = around(&shared).toml("[sequences.s]\nstore = 'a'");
    let store =
        |node: &Node| node.send("POST", "/v1/leases/s", "").ok().json()["store"].as_str().unwrap().to_owned();
    let mover = launch.start();
    let before = store(&mover);
    mover.run(&["sequence", "move", "s", "--to", "b"]);
    assert_eq!([store(&mover), store(&launch.start())], [before.clone(), before]);
}
