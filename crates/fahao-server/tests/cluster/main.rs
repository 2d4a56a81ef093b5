//! Real fahao processes on real database servers, with faults.

mod backends;
mod clocks;
#[path = "../common/mod.rs"]
mod common;
mod failovers;
mod fleet;
mod life;
mod lossless;
mod missing_nodes;
mod operations;
mod regions;
mod restarts;
mod restores;
mod rewinds;
mod stripes;
mod support;
mod tables;
mod two_primaries;
mod witness;

use fahao_testkit::{Launch, Node};

fn worker(node: &Node, id: u64) -> u64 {
    node.get(&format!("/v1/decode/snowflake/{id}")).ok().json()["worker"].as_u64().unwrap()
}

/// A node on `main` with further stores by name.
fn with_stores(main: &str, stores: &[(&str, String)]) -> Launch {
    let tables: String =
        stores.iter().map(|(name, url)| format!("[stores.{name}]\nurl = {url:?}\n")).collect();
    common::launch().store(main).toml(&tables)
}
