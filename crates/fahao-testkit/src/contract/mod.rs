//! What every backend must do. Each case runs on an empty store of its own.

mod counters;
mod faults;
mod keys;
mod ledgers;
mod records;
mod stamps;

use std::sync::Arc;
use std::time::Duration;

use fahao_store::{Error, ErrorKind, Options, Store};

pub use self::faults::check_faults;
pub use self::stamps::{stamp_of, stamped_facts};

/// Names that escaping, collations or paths tend to confuse. Each must stay a name of its own.
const ODD_NAMES: &[&str] = &[
    "a",
    "A",
    "á",
    "a b",
    " a",
    "a/b",
    "a%2Fb",
    "/",
    ".",
    "..",
    "%",
    "_",
    "a_",
    "a:b",
    "a-b",
    "{a}",
    "a\nb",
    "'; --",
    "\\",
    "?",
    "$1",
    "*",
    "+",
    "-",
    "(",
    "[a",
    "订单",
    "😀",
    "😁",
    "\u{7f}",
    "\u{fffd}",
    "\u{10ffff}",
    "NULL",
    "1",
    "01",
];

/// Opens `url` with a timeout that a busy machine does not reach.
pub fn open(url: &str) -> Arc<dyn Store> {
    open_with(url, Duration::from_secs(60), false)
}

/// Opens `url` with these options.
pub fn open_with(url: &str, timeout: Duration, read_only: bool) -> Arc<dyn Store> {
    fahao_store::open(url, &Options { timeout, read_only, ..Options::default() }).expect("a well-formed URL")
}

/// The error of a call that must fail with `kind`.
#[track_caller]
pub fn refusal<T: std::fmt::Debug>(kind: ErrorKind, outcome: fahao_store::Result<T>) -> Error {
    let error = outcome.expect_err("the call must fail");
    assert_eq!(error.kind, kind, "{error}");
    error
}

/// Runs the cases that need no fault, calling `fresh_url` for each.
pub async fn check(fresh_url: impl Fn() -> String) {
    records::a_swap_needs_the_current_version(&fresh_url()).await;
    records::keys_are_bytes_and_list_in_order(&fresh_url()).await;
    records::limits_hold_at_their_edges(&fresh_url()).await;
    records::one_of_many_racing_swaps_wins(&fresh_url()).await;
    counters::a_counter_is_never_created_by_a_bump(&fresh_url()).await;
    counters::bumps_are_exact_up_to_the_end(&fresh_url()).await;
    counters::names_are_bytes_and_list_in_order(&fresh_url()).await;
    counters::racing_nodes_share_no_number(&fresh_url()).await;
    counters::a_reader_writes_nothing(&fresh_url()).await;
    keys::check(&fresh_url()).await;
    ledgers::check(&fresh_url()).await;
    faults::a_dropped_call_harms_no_later_one(&fresh_url()).await;
    stamps::every_write_has_the_servers_stamp(&fresh_url()).await;
    the_store_describes_itself(&fresh_url()).await;
}

/// Runs the cases of keys and of ledgers, on a store that has neither yet.
pub async fn check_keys_and_ledgers(url: &str) {
    keys::check(url).await;
    ledgers::check(url).await;
}

async fn the_store_describes_itself(url: &str) {
    let store = open(url);
    assert_eq!(store.address(), open(url).address());
    assert!(!store.address().contains('@'), "{}", store.address());
    assert_eq!(store.is_local(), url.starts_with("sqlite:"));
    assert_eq!(store.tiny_id_tokens().await.unwrap(), []);
    refusal(ErrorKind::Unsupported, store.new_worker_node("host").await);

    let now_ms = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let (before_ms, store_ms, after_ms) = (now_ms(), store.unix_ms().await.unwrap(), now_ms());
    assert!((before_ms - 1000..=after_ms + 1000).contains(&store_ms), "{store_ms} at {after_ms}");

    store.swap("space", "key", None, "value").await.unwrap();
    store.create(fahao_store::Table::Private, "private", 1, 1).await.unwrap();
    assert_eq!(store.neighbours().await.unwrap(), fahao_store::Neighbours::default());
    let findings = store.inspect().await.unwrap();
    assert!(!findings.is_empty());
    for finding in findings {
        assert_ne!(finding.severity, fahao_store::Severity::Unsafe, "{finding:?}");
        assert_eq!(finding.fix.is_empty(), finding.severity == fahao_store::Severity::Ok, "{finding:?}");
    }
}
