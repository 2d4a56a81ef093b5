//! Runs whose sequences, machines and faults are chosen by a seed.

use fahao_sim::{Tally, run};

use crate::size;

#[test]
fn no_seeded_run_breaks_a_promise() {
    let (runs, mut total) = (size(20, 100), Tally::default());
    for seed in 0..runs {
        total += run(seed, false).unwrap_or_else(|failure| panic!("{failure}")).tally;
    }
    // Runs in which nothing was issued, refused or restarted would pass and prove nothing.
    assert!(
        total.ids > 100 * runs
            && total.refusals > 5 * runs
            && total.starts > 5 * runs
            && total.losses > runs / 2,
        "{total:?}"
    );
}

#[test]
fn runs_that_need_a_rare_rule_pass() {
    for (seed, rule) in [
        (57_700, "a node starts although a failover loses a configured sequence between two readings"),
        (1_205_070_868, "a store that another node founds meanwhile is not emptied"),
        (1_205_077_221, "the ID that was answered prevails over an unanswered one with its number"),
        (3_100_042_092, "only its own store tells a counter that has moved from one that is used up"),
        (3_100_057_720, "a member that has read a held term takes no grant, even if its next call fails"),
    ] {
        run(seed, false).unwrap_or_else(|failure| panic!("{rule}: {failure}"));
    }
}

#[test]
fn a_seed_replays_event_for_event() {
    for seed in 0..6 {
        let [first, again, other] = [seed, seed, seed + 1].map(|seed| run(seed, true).unwrap());
        assert_eq!(first, again);
        assert_ne!(first.trace, other.trace);
        assert_eq!(first.tally, run(seed, false).unwrap().tally, "tracing changed the run");
    }
}
