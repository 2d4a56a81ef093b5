//! What recovery costs: beside the last release, with a witness, and in a store with very many counters.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fahao_testkit::{Kind, Launch, Node, ReplicaPair, Server};

use crate::growth::idle_calls;
use crate::keys::incr;
use crate::load::{Load, get};
use crate::report::Report;

const RUN: Duration = Duration::from_secs(1);
const COUNTERS: u64 = 100_000;

fn with_every_kind(launch: &Launch, store: &Server) -> Node {
    let node = launch.clone().store(&store.url()).start();
    node.create("strict", r#"{"kind":"strict"}"#);
    node.create("keys", r#"{"kind":"strict","keyed":true}"#);
    node.create("inv", r#"{"kind":"ledger"}"#);
    node
}

/// Thousands a second, for 64 callers.
fn rate(node: &Node, kind: usize) -> f64 {
    static REFERENCES: AtomicU64 = AtomicU64::new(0);
    let assign = |_| {
        let reference = REFERENCES.fetch_add(1, Relaxed);
        format!(
            "PUT /v1/ledgers/inv/entries/{reference} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n"
        )
    };
    let key = |_| incr(&format!("keys:{}", rand::random_range(0..10_000)));
    let (port, requests) = match kind {
        0 => (node.port, vec![get("/v1/ids/default")]),
        1 => (node.port, vec![get("/v1/ids/strict")]),
        2 => (node.resp_port, (0..100_000).map(key).collect()),
        _ => (node.port, (0..100_000).map(assign).collect()),
    };
    let load = Load { requests, duration: RUN, distinct: kind != 2, ..Load::new(port, String::new()) };
    load.run(std::process::id()).per_second() / 1e3
}

/// Compares two nodes, each on its own PostgreSQL.
fn compare(report: &mut Report, against: &'static str, launches: [&Launch; 2]) {
    let stores = [Server::postgres(), Server::postgres()];
    let nodes = [0, 1].map(|index| with_every_kind(launches[index], &stores[index]));
    for (kind, work) in ["Segment", "Strict", "Keys", "Ledger"].into_iter().enumerate() {
        let [ours, theirs] = nodes.each_ref().map(|node| move || rate(node, kind));
        report.compare([work, against, "thousand/s"], ours, theirs);
    }
    let [ours, theirs] = nodes.each_ref().map(|node| idle_calls(std::slice::from_ref(node)));
    report.fact(
        format!("Store calls a second when idle, beside {against}"),
        format!("{ours:.1} and {theirs:.1}"),
    );
}

pub fn beside_release(launch: &Launch, report: &mut Report) {
    let Some(released) = std::env::var_os("RELEASED") else {
        return eprintln!("left out, since RELEASED names no optimised binary of the last release");
    };
    compare(report, "the last release", [launch, &Launch::new(released)]);
}

pub fn witness(launch: &Launch, report: &mut Report) {
    let witness = Server::postgres();
    compare(report, "no witness", [&launch.clone().args(&["--witness", &witness.url()]), launch]);
}

/// Fails over while a node is dead, so that every counter skips.
pub fn opening(launch: &Launch, report: &mut Report) {
    let pair = ReplicaPair::new(Kind::Postgres);
    let launch = launch.clone().store(&pair.url());
    let (survivor, dying) = (launch.start(), launch.start());
    survivor.create("strict", r#"{"kind":"strict"}"#);
    pair.primary().sql(&format!(
        "INSERT INTO leaf_alloc (biz_tag, max_id, step) SELECT 's' || n, 1, 1000 FROM generate_series(1, {COUNTERS}) n"
    ));
    let beat_bytes = || {
        pair.primary()
            .sql("SELECT max(length(value)) FROM fahao_records WHERE space = 'members'")
            .concat()
            .concat()
    };
    let idle = beat_bytes();
    (1..=1000).for_each(|number| _ = dying.id(&format!("s{number}")));
    report.fact(
        "Bytes of a beat, with no counter and with 1,000 in use",
        format!("{idle} and {}", beat_bytes()),
    );
    pair.catch_up();
    dying.kill();
    pair.promote();
    let began = Instant::now();
    while survivor.try_ids("strict", 1).is_err() {
        assert!(began.elapsed() < Duration::from_secs(600), "the store stays closed");
    }
    assert!(survivor.id(&format!("s{COUNTERS}")) > 1_000_000, "the last counter has not skipped");
    let figure = format!("{:.1} s", began.elapsed().as_secs_f64());
    report.fact(format!("From a failover with a dead node to an ID, with {COUNTERS} counters"), figure);
}
