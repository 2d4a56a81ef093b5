//! The library's handles, beside the primitives that bound them.

use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use fahao::{Config, Fahao, Sequence, block_on};
use fahao_testkit::Launch;
use fpe::ff1::{FF1, FlexibleNumeralString};

use crate::machine;
use crate::report::Report;

const RUN: Duration = Duration::from_millis(200);
const MILLIONS: &str = "million/s";
/// Wide enough that no rate here is capped.
const WIDE: &str = r#""layout":{"tick":"1s","epoch":"2026-01-01T00:00:00Z","time_bits":31,"worker_bits":8,"sequence_bits":24}"#;

/// Millions of calls a second, summed over `threads` that each call what `make` gives them.
fn rate<T, F: FnMut() -> T>(threads: usize, run: Duration, make: impl Fn() -> F + Sync) -> f64 {
    let start = Barrier::new(threads);
    let work = |core| {
        machine::pin(&[core]);
        let (mut call, mut calls) = (make(), 0);
        start.wait();
        let began = Instant::now();
        while began.elapsed() < run {
            (0..1000).for_each(|_| _ = black_box(call()));
            calls += 1000;
        }
        f64::from(calls) / began.elapsed().as_secs_f64() / 1e6
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|core| scope.spawn(move || work(core))).collect();
        workers.into_iter().map(|worker| worker.join().expect("no error while measuring")).sum()
    })
}

/// Fails unless the IDs that pass through it rise, which shows that they are real and distinct.
fn rising(mut next: impl FnMut() -> fahao::Result<u64>) -> impl FnMut() -> u64 {
    let mut last = 0;
    move || {
        let id = next().expect("an ID");
        assert!(id > last, "an ID did not rise");
        last = id;
        id
    }
}

fn shared(threads: usize, sequence: &Sequence) -> f64 {
    rate(threads, RUN, || rising(|| sequence.next_blocking()))
}

fn lead_seconds(sequence: &Sequence) -> f64 {
    let id = sequence.next_blocking().expect("an ID").to_string();
    let unix_ms = block_on(sequence.decode(&id)).expect("a snowflake").unix_ms.expect("its time");
    (unix_ms as f64 / 1e3 - UNIX_EPOCH.elapsed().expect("a clock").as_secs_f64()).max(0.0)
}

pub fn library(launch: &Launch, report: &mut Report) {
    let dir = tempfile::tempdir().expect("a directory");
    let mut config = Config::new(&format!("sqlite:{}/ids.db", dir.path().display()));
    config.state_dir = Some(dir.path().into());
    let fahao = block_on(Fahao::open_with(config)).expect("a store");
    let create = |name, definition: &str| {
        block_on(fahao.create(name, &definition.parse().expect("a definition"))).expect("a sequence")
    };
    let segment = create("segment", "{}");
    let cached = create("cached", &format!(r#"{{"kind":"snowflake","cached":true,"max_lead":"1h",{WIDE}}}"#));

    #[repr(align(64))]
    struct Alone(AtomicU64);
    let counter = Alone(AtomicU64::new(0));
    let bare = |threads| rate(threads, RUN, || || counter.0.fetch_add(1, Relaxed));
    for (work, sequence, threads) in [
        ("Segment, shared handle, 1 thread", &segment, 1),
        ("Segment, shared handle, 2 threads", &segment, 2),
        ("Cached snowflake, 1 thread", &cached, 1),
        ("Cached snowflake, 2 threads", &cached, 2),
    ] {
        report.compare([work, "`fetch_add`", MILLIONS], || shared(threads, sequence), || bare(threads));
    }
    report.fact(
        "Lead of the cached snowflake (1 s ticks, 24 sequence bits) after its runs",
        format!("{:.0} s", lead_seconds(&cached)),
    );
    for (work, threads) in [("Per-thread handle, 1 thread", 1), ("Per-thread handle, 2 threads", 2)] {
        let local = || {
            let mut local = segment.local();
            rising(move || local.next_blocking())
        };
        report.compare([work, "`fetch_add`", MILLIONS], || rate(threads, RUN, local), || bare(threads));
    }

    let node = launch.start();
    let client = block_on(Fahao::connect(&node.url())).expect("a client");
    let remote = block_on(client.sequence("default")).expect("a sequence");
    report.compare(
        ["Rust client, 1 thread", "embedded handle", MILLIONS],
        || shared(1, &remote),
        || shared(1, &segment),
    );

    let uncached = create("uncached", &format!(r#"{{"kind":"snowflake","max_lead":"1h",{WIDE}}}"#));
    let work = ["Uncached snowflake, layout not capping", "`SystemTime::now`", "ns"];
    report.compare(work, || 1e3 / shared(1, &uncached), || 1e3 / rate(1, RUN, || SystemTime::now));
    report.fact(
        "Lead of the uncached snowflake (same layout) after its runs",
        format!("{:.0} s", lead_seconds(&uncached)),
    );
    full_layout("Uncached 41/10/12 snowflake, flat out", &create("leaf", r#"{"kind":"snowflake"}"#), report);
    let four = create("four", r#"{"kind":"snowflake","workers_each":4}"#);
    full_layout("The same with `workers_each = 4`", &four, report);

    let uuids = block_on(fahao.sequence("uuid")).expect("a sequence");
    let batch = || assert!(block_on(uuids.next_uuid_batch(1000)).expect("UUIDs").is_sorted_by(|a, b| a < b));
    let work = ["UUIDv7 in batches of 1,000", "`Uuid::now_v7`", MILLIONS];
    report.compare(work, || 1000.0 * rate(1, RUN, || batch), || rate(1, RUN, || uuid::Uuid::now_v7));

    for (work, domain, radix, length) in
        [("Scrambled, 12 digits", "digits", 10, 12), ("Scrambled, 63 bits", "bits", 2, 63)]
    {
        let ours = create(domain, &format!(r#"{{"scramble":{{"{domain}":{length}}}}}"#));
        let theirs = FF1::<aes::Aes256>::new(&[7; 32], radix).expect("a radix");
        let numeral = FlexibleNumeralString::from(vec![1; length]);
        let ours = || rate(1, RUN, || || ours.next_blocking().expect("an ID"));
        report.compare([work, "`fpe` crate", MILLIONS], ours, || {
            rate(1, RUN, || || theirs.encrypt(&[], &numeral))
        });
    }
}

/// Draws flat out from Leaf's layout, once the lead that it may borrow is used up.
fn full_layout(work: &'static str, sequence: &Sequence, report: &mut Report) {
    let draw = |seconds| {
        let (mut next, mut count, began) = (rising(|| sequence.next_blocking()), 0, Instant::now());
        while began.elapsed() < Duration::from_secs(seconds) {
            (0..1000).for_each(|_| _ = next());
            count += 1000;
        }
        f64::from(count) / began.elapsed().as_secs_f64() / 1e6
    };
    // The layout's cap holds only once the lead is used up.
    draw(4);
    let before = machine::cpu_time(std::process::id());
    let millions = draw(3);
    let busy = machine::cpu_time(std::process::id()).saturating_sub(before).as_secs_f64() / 3.0;
    let figure = format!(
        "{millions:.3} million/s, {:.0}% of a core, lead {:.1} s",
        busy * 100.0,
        lead_seconds(sequence)
    );
    report.fact(work, figure);
}
