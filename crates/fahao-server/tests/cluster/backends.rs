//! Each backend as the only store.

use std::time::{Duration, Instant};

use fahao_testkit::{Cluster, Node, Proxy, Server, wait_until};

use crate::common::*;
use crate::worker;

/// Sixteen nodes start together on an empty store, and get sixteen workers.
fn start_together(url: &str) -> Vec<Node> {
    let mut nodes =
        in_parallel(&[(); 16], |()| launch().store(url).args(&["--store-timeout", "30s"]).start());
    assert_distinct(in_parallel(&nodes, |node| {
        worker(node, wait_until("a worker", || node.try_ids("snowflake", 1))[0])
    }));
    nodes.truncate(3);
    nodes
}

/// Every ID is above every ID that had been returned before it was asked for, and there is no gap.
fn strict_history(nodes: &[Node]) {
    nodes[0].create("strict", r#"{"kind":"strict"}"#);
    let call = |node: &Node| (Instant::now(), node.id("strict"), Instant::now());
    let callers: Vec<&Node> = nodes.iter().cycle().take(12).collect();
    let mut history = in_parallel(&callers, |node| (0..25).map(|_| call(node)).collect::<Vec<_>>()).concat();
    history.sort_by_key(|(_, id, _)| *id);
    assert!(history.iter().map(|(_, id, _)| *id).eq(1..=300));
    for (index, (asked, id, _)) in history.iter().enumerate() {
        assert!(
            history[index..].iter().all(|(_, _, returned)| returned >= asked),
            "a higher ID was returned before {id} was asked for"
        );
    }
}

/// With the store dead a node serves all it holds, restarts on its worker, and then recovers.
fn outage(server: &Server, node: &Node) {
    node.create("held", r#"{"step":500,"max_step":500}"#);
    let (mut ids, snowflake) = (node.ids("held", 1), node.id("snowflake"));
    server.kill();
    assert_eq!(node.get("/readyz").status, 200);
    ids.extend((1..500).map(|_| node.id("held")));
    assert!(ids.iter().copied().eq(1..=500));
    assert_eq!(node.get("/v1/ids/held").code(), "store_unavailable");

    node.start();
    let resumed = node.id("snowflake");
    assert!(resumed > snowflake && worker(node, resumed) == worker(node, snowflake));
    assert_eq!(node.get("/readyz").status, 200);
    server.start();
    assert!(wait_until("the node recovers", || node.try_ids("held", 1))[0] > 500);
}

#[test]
fn a_node_that_serves_only_uuids_stays_ready_without_its_store() {
    let server = Server::redis();
    let nodes = ["uuid", "strict"].map(|name| {
        let node = launch().store(&server.url()).toml("[sequences.strict]\nkind = 'strict'").start();
        ["uuid", name].iter().for_each(|name| _ = node.get(&format!("/v1/ids/{name}")).ok());
        node
    });
    server.kill();
    for node in &nodes {
        wait_until("the outage is noticed", || {
            (node.get("/v1/node").json()["stores"][0]["healthy"] == false).then_some(()).ok_or("healthy")
        });
        node.get("/v1/ids/uuid").ok();
    }
    assert_eq!(nodes.each_ref().map(|node| node.get("/readyz").status), [200, 503]);
}

fn lost_replies(server: &Server, url: &str, direct: &Node) {
    let proxy = Proxy::to(server.port());
    let node = launch().store(&proxy.url(url)).args(&["--store-timeout", "2s"]).prepare();
    wait_until("the node starts", || node.try_start());
    let draw = |node: &&Node| node.try_ids("default", 700).unwrap_or_default();
    let lose = || {
        proxy.drop_replies();
        wait_until("replies are missed", || {
            Some(node.get("/v1/node").body).filter(|body| body.contains("store_unavailable")).ok_or("none")
        });
        proxy.pass();
        wait_until("the node recovers", || node.try_ids("default", 100_000));
    };
    assert_distinct(under_load(&[&node, direct], draw, lose));
}

fn check(server: Server) {
    let url = server.url();
    let nodes = start_together(&url);
    strict_history(&nodes);
    lost_replies(&server, &url, &nodes[1]);
    outage(&server, &nodes[0]);
    assert!(nodes.iter().all(|node| !node.log().contains("ERROR")), "{}", nodes[0].log());
}

#[test]
fn mariadb() {
    check(Server::mariadb());
}

#[test]
fn mysql() {
    check(Server::mysql());
}

#[test]
fn postgres() {
    check(Server::postgres());
}

#[test]
fn redis() {
    check(Server::redis());
}

#[test]
fn etcd() {
    check(Server::etcd());
}

#[test]
fn zookeeper() {
    check(Server::zookeeper());
}

#[test]
fn sqlite() {
    strict_history(&start_together(&Server::sqlite().url()));
}

#[test]
fn a_cold_burst_on_a_slow_store_gives_no_error() {
    let server = Server::mariadb();
    let proxy = Proxy::to(server.port());
    let node = launch().store(&proxy.url(&server.url())).start();
    node.create("burst", r#"{"step":10}"#);
    proxy.delay(Duration::from_millis(10));
    assert_distinct(
        in_parallel(&[(); 200], |()| (0..10).map(|_| node.id("burst")).collect::<Vec<_>>()).concat(),
    );
}

#[test]
fn nodes_with_private_stores_share_a_coordinator_through_a_change_of_leader() {
    for cluster in [Cluster::etcd, Cluster::zookeeper] {
        let cluster = cluster();
        let launch = launch().args(&["--coordinator", &cluster.url(), "--store-timeout", "10s"]);
        let nodes = [launch.start(), launch.start()];
        assert_eq!(nodes[0].get("/v1/ids/default").code(), "unknown_sequence");
        let other_layout =
            launch.clone().toml("[sequences.snowflake]\nkind = \"snowflake\"\nlayout = \"twitter\"");
        assert_has(&other_layout.prepare().try_start().unwrap_err(), "define it as they do");

        let late = launch.prepare();
        let fail_over = || {
            cluster.kill_leader();
            wait_until("a new node starts", || late.try_start());
            wait_until("it gets a worker", || late.try_ids("snowflake", 1));
        };
        assert_distinct(
            [under_load(&nodes, |node| node.ids("snowflake", 50), fail_over), late.ids("snowflake", 50)]
                .concat(),
        );
        assert_distinct([&nodes[0], &nodes[1], &late].map(|node| worker(node, node.id("snowflake"))).into());
        cluster.members.iter().for_each(Server::kill);
        assert_has(&launch.prepare().try_start().unwrap_err(), "store_unavailable");
    }
}

#[test]
fn a_table_with_a_trigger_is_served() {
    let server = Server::mariadb();
    let node = launch().store(&server.url()).start();
    server.sql("CREATE TABLE audit (n BIGINT)");
    server.sql("CREATE TRIGGER audited AFTER UPDATE ON leaf_alloc FOR EACH ROW INSERT INTO audit VALUES (NEW.max_id)");
    assert_distinct([node.ids("default", 3000), node.ids("default", 30_000)].concat());
}
