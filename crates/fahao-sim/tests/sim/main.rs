//! Seeded runs, and scripts of known failures. Every ID that a script draws is also checked for
//! uniqueness, its grant and its order, so a script asserts only what is special to it.

mod books;
mod ceilings;
mod changes;
mod clocks;
mod counters;
mod dates;
mod failovers;
mod keys;
mod ledgers;
mod loads;
mod moves;
mod outcomes;
mod races;
mod rewinds;
mod rosters;
mod seeded;
mod skews;
mod uuids;
mod witnesses;
mod workers;

use fahao_core::{Code, Result};
use fahao_sim::{Cluster, MINUTE, Process, SECOND, sleep};

/// The name of each script's sequence.
const IDS: &str = "ids";
const SNOWFLAKE: &str = r#"{"kind":"snowflake"}"#;

/// The size of a test: quick by default, and full in the soak.
fn size(quick: u64, full: u64) -> u64 {
    if std::env::var_os("FAHAO_SOAK").is_some() { full } else { quick }
}

/// A snowflake of millisecond ticks since 2026, with four IDs to a tick.
fn snowflake(time_bits: u8, worker_bits: u8) -> String {
    let layout = serde_json::json!({
        "tick": "1ms",
        "epoch": "2026-01-01T00:00:00Z",
        "time_bits": time_bits,
        "worker_bits": worker_bits,
        "sequence_bits": 2,
    });
    serde_json::json!({"kind": "snowflake", "layout": layout}).to_string()
}

/// A process on a new machine.
async fn boot(cluster: &Cluster) -> Process {
    cluster.machine().start().await.unwrap()
}

fn code<T>(outcome: Result<T>) -> Option<Code> {
    outcome.err().map(|error| error.code())
}

/// The first ID that `process` issues, which must come within `seconds`.
async fn next_within(process: &Process, seconds: u64) -> u64 {
    for _ in 0..seconds {
        if let Ok(id) = process.next(IDS).await {
            return id;
        }
        sleep(SECOND).await;
    }
    process.next(IDS).await.unwrap()
}

async fn until(is_so: impl Fn() -> bool) {
    for _ in 0..MINUTE {
        if is_so() {
            return;
        }
        sleep(1).await;
    }
    panic!("that has not come about within a minute");
}
