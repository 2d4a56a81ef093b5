//! What the release's users may have written into programs, scripts and dashboards.
//!
//! The snapshot has one fact a line. The working tree may add facts, and must keep all of these.

mod facts;

use self::facts::{facts_of, read, snapshot, start_with_every_key};
use crate::common::{assert_has, launch};

/// Two flags that are no keys, the names of stripes, and `workers.leaf`, which needs a ZooKeeper.
const NOT_IN_THE_FILE: [&str; 4] = ["config", "help", "*", "leaf"];

#[test]
fn no_route_field_flag_variable_or_metric_is_gone() {
    let (released, current) = (snapshot(), facts_of(launch()));
    let gone: Vec<_> = released.difference(&current).collect();
    assert!(gone.is_empty(), "the release had these: {gone:#?}");
}

#[test]
fn a_file_with_every_key_of_the_release_starts_a_node() {
    start_with_every_key(launch());
}

#[test]
fn that_file_has_every_key() {
    let (file, snapshot) = (read("every-key.toml"), snapshot());
    for start in ["fahao serve --", "PUT /v1/sequences/{name} takes application/json ."] {
        let rests = snapshot.iter().filter_map(|fact| fact.strip_prefix(start));
        let keys: Vec<_> = rests.filter_map(|rest| rest.split(' ').next()?.rsplit('.').next()).collect();
        assert!(keys.len() > 20, "{start}: {keys:?}");
        for key in keys.into_iter().filter(|key| !NOT_IN_THE_FILE.contains(key)) {
            assert_has(&file, &format!("{} = ", key.trim_end_matches("[]").replace('-', "_")));
        }
    }
}
