//! The surface of a binary, one fact a line, and the last release's.

mod commands;
mod metrics;
mod routes;

use std::collections::BTreeSet;
use std::fs;

use fahao_testkit::{Certificates, Launch, wait_until};

type Facts = BTreeSet<String>;

pub fn read(name: &str) -> String {
    fs::read_to_string(format!("{}/tests/fixtures/14218c4/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn snapshot() -> Facts {
    read("surface.txt").lines().map(String::from).collect()
}

pub fn facts_of(launch: Launch) -> Facts {
    let node = launch.start();
    let mut facts = routes::facts(&node);
    facts.extend(commands::facts(&node));
    facts.extend(wait_until("every figure is known", || metrics::facts(&node)));
    facts
}

pub fn start_with_every_key(launch: Launch) {
    let node = launch.toml(&read("every-key.toml")).env("SCRAMBLE_KEY", &"5a".repeat(32)).prepare();
    Certificates::write(node.dir());
    node.write("scramble.key", &"a5".repeat(32));
    node.start();
}
