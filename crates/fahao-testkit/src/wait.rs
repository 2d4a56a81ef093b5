//! Waiting for a state instead of a time, so that a busy machine only makes a test slower.

use std::fmt::Debug;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(40);

/// Blocks until `attempt` succeeds. Panics with its last error after two minutes.
pub fn wait_until<T, E: Debug>(what: &str, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let started = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}: {error:?}"),
        }
        std::thread::sleep(POLL);
    }
}

/// The same as [`wait_until`], for async code.
pub async fn eventually<T, E: Debug, F: Future<Output = Result<T, E>>>(mut attempt: impl FnMut() -> F) -> T {
    let started = Instant::now();
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => assert!(started.elapsed() < PATIENCE, "never succeeded: {error:?}"),
        }
        tokio::time::sleep(POLL).await;
    }
}

pub(crate) fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime")
}

/// Runs on a thread of its own, because the caller's may belong to a runtime already.
pub(crate) fn block_on<T: Send>(task: impl AsyncFnOnce() -> T + Send) -> T {
    let outcome = std::thread::scope(|scope| scope.spawn(|| runtime().block_on(task())).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
