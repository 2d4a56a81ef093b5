//! One data directory, with the binary replaced under it.

use fahao_testkit::Node;

use crate::common::assert_no_error;
use crate::installed::Installed;
use crate::{LAST_RELEASE, SEQUENCES, assert_no_repeat, draw};

fn draw_all(node: &Node) -> Vec<String> {
    SEQUENCES.iter().flat_map(|(kind, _)| draw(node, &format!("old-{kind}"))).collect()
}

fn upgrade_after(end: fn(&Node)) {
    let installed = Installed::of(LAST_RELEASE);
    let node = installed.launch().start();
    for (kind, definition) in SEQUENCES {
        node.create(&format!("old-{kind}"), definition);
    }
    node.create("closed", r#"{"access":"token"}"#);
    let token = node.run(&["token", "create", "app", "--sequence", "closed"]);
    let mut ids = [draw_all(&node), draw(&node.with_token(token.trim()), "closed")].concat();
    let (counted, snowflake) = (node.id("old-strict"), node.id("old-snowflake"));
    end(&node);

    installed.upgrade();
    node.start();
    assert_eq!(node.id("old-strict"), counted + 1);
    let next = node.id("old-snowflake");
    assert!(next > snowflake);
    assert_eq!((next >> 12) % 1024, (snowflake >> 12) % 1024, "the worker number changed");
    assert_eq!(node.get("/v1/ids/closed").code(), "unauthorized");
    ids.extend(draw(&node.with_token(token.trim()), "closed"));
    ids.extend(draw_all(&node));

    // Now it starts from the files that it has rewritten itself.
    node.stop();
    node.start();
    ids.extend(draw_all(&node));
    assert_no_repeat(ids);
    assert_no_error(&node.log());
}

#[test]
fn after_a_clean_stop() {
    upgrade_after(Node::stop);
}

#[test]
fn after_a_crash() {
    upgrade_after(Node::kill);
}
