//! The changelog's steps, from each release.

use fahao_testkit::{Node, Server, wait_until};

use crate::common::assert_has;
use crate::installed::Installed;
use crate::{FIRST_RELEASE, LAST_RELEASE, SEQUENCES, assert_no_repeat, draw};

fn draw_all(node: &Node, token: &str) -> Vec<String> {
    let caller = node.with_token(token);
    wait_until("the store is open", || {
        let reply = caller.get("/v1/ids/old-strict");
        if reply.status == 200 { Ok(()) } else { Err(reply.body) }
    });
    SEQUENCES.iter().flat_map(|(kind, _)| draw(&caller, &format!("old-{kind}"))).collect()
}

fn follow(release: &str) {
    let (installed, store) = (Installed::of(release), Server::postgres());
    let launch = installed.launch().store(&store.url());
    let nodes = [launch.start(), launch.start()];
    let mut create_token = vec!["token".to_owned(), "create".into(), "app".into()];
    for (kind, definition) in SEQUENCES {
        nodes[0].create(&format!("old-{kind}"), definition);
        create_token.push(format!("--sequence=old-{kind}"));
    }
    let token = nodes[0].run(&Vec::from_iter(create_token.iter().map(String::as_str)));
    let token = token.trim();
    let mut ids: Vec<_> = nodes.iter().flat_map(|node| draw_all(node, token)).collect();
    let counted = nodes[1].id("old-strict");

    installed.upgrade();
    if release == FIRST_RELEASE {
        nodes.iter().for_each(Node::stop);
    }
    for node in &nodes {
        node.stop();
        node.write("fahao.toml", "require_token = true");
        node.start();
        ids.extend(draw_all(node, token));
        assert_eq!(node.get("/v1/ids/old-strict").code(), "unauthorized");
    }
    let node = &nodes[0];
    assert_eq!(node.admin().id("old-strict"), counted + 2 * 8 + 1, "a number was skipped");

    let scraper = node.run(&["token", "create", "prometheus", "--role", "read", "--sequence", "*"]);
    assert_has(&node.with_token(scraper.trim()).get("/metrics").ok().body, "old-strict");
    assert_has(&node.run(&["token", "list"]), "draw");
    node.run(&["sequence", "set", "old-segment", "--quota", "900000000/1h"]);
    node.run(&["backup", "ids.backup"]);
    ids.extend(nodes.iter().flat_map(|node| draw_all(node, token)));
    assert_no_repeat(ids);
}

#[test]
fn from_the_first_release_with_all_nodes_stopped() {
    follow(FIRST_RELEASE);
}

#[test]
fn from_the_last_release_one_node_at_a_time() {
    follow(LAST_RELEASE);
}
