//! The fixtures of the last release's surface are true to its binary.

use std::fs;
use std::path::Path;

use fahao_testkit::Launch;

use crate::surface::{facts_of, snapshot, start_with_every_key};
use crate::{LAST_RELEASE, released_binary};

#[test]
fn the_snapshot_is_the_releases_own() {
    let facts = facts_of(Launch::new(released_binary(LAST_RELEASE)));
    let found = Path::new(env!("CARGO_TARGET_TMPDIR")).join("surface.txt");
    fs::write(&found, facts.iter().map(|fact| format!("{fact}\n")).collect::<String>()).unwrap();
    assert!(facts == snapshot(), "surface.txt differs from {}", found.display());
}

#[test]
fn the_release_takes_the_file_with_every_key() {
    start_with_every_key(Launch::new(released_binary(LAST_RELEASE)));
}
