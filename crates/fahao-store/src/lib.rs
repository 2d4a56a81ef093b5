//! The stores that fahao keeps its grants in: two small traits, and one module per backend.
//!
//! This crate is a part of `fahao` and promises no stable API of its own.
//!
//! Every backend keeps these rules, which the contract suite checks on a real server:
//!
//! - A write that returns `Ok` is committed. After an error its outcome is unknown.
//! - Every call ends within [`Options::timeout`], and any call may be dropped half-way without
//!   harming a later one.
//! - A backend reconnects by itself, and no message holds a password.

mod counters;
mod error;
mod records;
mod store;

use std::sync::Arc;
use std::time::Duration;

pub use counters::{Bump, Bumped, COUNTER_END, Counter, Counters, Table};
pub use error::{Error, ErrorKind, Result};
pub use records::{Record, Records, Version};
pub use store::{Finding, LeafWorker, Neighbours, Severity, Store};

/// How to open a store.
#[derive(Clone, Debug)]
pub struct Options {
    /// The longest that one call may take, connecting included.
    pub timeout: Duration,
    /// Write nothing, not even fahao's own tables: where those are missing, reads find nothing.
    pub read_only: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(3), read_only: false }
    }
}

/// Checks `url` and returns its store, which connects at its first call.
///
/// Must be called within a Tokio runtime.
pub fn open(url: &str, options: &Options) -> Result<Arc<dyn Store>> {
    let _ = (url, options);
    Err(Error::new(ErrorKind::Config, "no backend is built in"))
}
