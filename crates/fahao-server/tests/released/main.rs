//! The working tree against what earlier releases stored, and what the last one accepted.

#[path = "../common/mod.rs"]
#[allow(dead_code, reason = "these tests need only some of it")]
mod common;
mod fixture;
mod stored;
mod surface;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
