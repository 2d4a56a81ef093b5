//! The working tree beside the binaries of earlier releases. `scripts/check-upgrades` builds those, and runs this.

#[path = "../common/mod.rs"]
#[allow(dead_code, reason = "these tests need only some of it")]
mod common;
mod in_place;
mod installed;
mod rolling;
mod snapshot;
mod steps;
#[path = "../released/surface/facts/mod.rs"]
mod surface;

use std::path::{Path, PathBuf};

use fahao_testkit::Http;

const FIRST_RELEASE: &str = "3020caa";
const LAST_RELEASE: &str = "14218c4";

/// One sequence of each way of counting, with steps so small that nodes keep going to the store.
const SEQUENCES: [(&str, &str); 5] = [
    ("segment", r#"{"step":10,"max_step":10}"#),
    ("strict", r#"{"kind":"strict"}"#),
    ("snowflake", r#"{"kind":"snowflake"}"#),
    ("daily", r#"{"step":10,"max_step":10,"format":"{date:%Y%m%d}-{id:8}","reset":"daily"}"#),
    ("scrambled", r#"{"step":10,"max_step":10,"scramble":{"digits":12}}"#),
];

fn released_binary(release: &str) -> PathBuf {
    let binary =
        Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("released").join(release).join("fahao");
    assert!(binary.is_file(), "there is no {}; run scripts/check-upgrades", binary.display());
    binary
}

/// Takes a few IDs, each behind its sequence's name, so that one list can hold those of many sequences.
#[track_caller]
fn draw(node: &Http, name: &str) -> Vec<String> {
    let reply = node.get(&format!("/v1/ids/{name}?count=7"));
    assert_eq!(reply.status, 200, "{name}: {}", reply.body);
    assert_eq!(reply.body.lines().count(), 7, "{name}: {}", reply.body);
    reply.body.lines().map(|id| format!("{name} {id}")).collect()
}

#[track_caller]
fn assert_no_repeat(mut ids: Vec<String>) {
    assert!(!ids.is_empty());
    ids.sort_unstable();
    assert_eq!(ids.windows(2).find(|pair| pair[0] == pair[1]), None, "an ID repeated");
}
