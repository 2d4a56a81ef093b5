//! The stores that fahao keeps its grants in: a few small traits, and one module per backend.
//!
//! This crate is a part of `fahao` and promises no stable API of its own.
//!
//! Every backend keeps these rules, which the contract suite checks on a real server:
//!
//! - A write that returns `Ok` is committed. After an error its outcome is unknown.
//! - A bump, a swap or a key's row comes back with the stamp of the server that made it.
//! - Every call ends within [`Options::timeout`], or a search within [`SEARCH_TIMEOUTS`] of those, and
//!   any call may be dropped half-way without harming a later one.
//! - A backend reconnects by itself, and no message holds a password.

// Each backend uses only a part of the shared plumbing.
#![cfg_attr(
    not(all(
        feature = "mysql",
        feature = "postgres",
        feature = "sqlite",
        feature = "redis",
        feature = "etcd"
    )),
    allow(dead_code)
)]

mod archive;
mod column;
mod counters;
mod error;
#[cfg(feature = "etcd")]
mod etcd;
mod gate;
mod keys;
mod ledgers;
mod location;
mod pool;
#[cfg(any(feature = "etcd", feature = "zookeeper"))]
mod record_counters;
mod records;
#[cfg(feature = "redis")]
mod redis;
#[cfg(any(feature = "mysql", feature = "postgres", feature = "sqlite"))]
mod sql;
mod store;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::sync::Arc;
use std::time::Duration;

pub use archive::{Archive, SEARCH_TIMEOUTS, Section};
pub use column::{Column, ColumnName, OwnCounter, Stripe};
pub use counters::{Counter, Counters};
pub use error::{Error, ErrorKind, Result};
pub use fahao_core::counter::{Bump, Bumped, COUNTER_END, Table};
pub use fahao_core::keys::{Addition, KeyName, KeyRow, Overwrite, Sweep};
pub use fahao_core::ledger;
pub use fahao_core::stamp::{ServerFacts, Stamp, Stamping};
pub use keys::{KeySwap, Keys, Rows};
pub use ledgers::{Decide, Ledgers};
pub use location::redact;
pub use records::{Record, Records, Version};
pub use store::{Act, Finding, LeafWorker, Neighbours, Severity, Stamped, Store};

/// How to open a store.
#[derive(Clone, Debug)]
pub struct Options {
    /// The longest that one call may take, connecting included.
    pub timeout: Duration,
    /// Write nothing, not even fahao's own tables: where those are missing, reads find nothing.
    pub read_only: bool,
    /// The bytes in which a SQLite store keeps keys. Its log grows to half as much.
    pub key_memory: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(3), read_only: false, key_memory: 96 << 20 }
    }
}

/// Checks `url` and returns its store, which connects at its first call.
///
/// Must be called within a Tokio runtime.
pub fn open(url: &str, options: &Options) -> Result<Arc<dyn Store>> {
    let backend = backend(url.trim(), options)?;
    Ok(Arc::new(gate::Gate::new(backend, options.clone())))
}

/// Whether `url` names a server, and not a file or nothing.
pub fn is_networked(url: &str) -> bool {
    !matches!(location::scheme(url.trim()).as_str(), "sqlite" | "")
}

#[allow(unused_variables, reason = "a build may have no backend")]
fn backend(url: &str, options: &Options) -> Result<Box<dyn Store>> {
    let feature = match location::scheme(url).as_str() {
        "sqlite" => "sqlite",
        "mysql" | "mariadb" => "mysql",
        "postgres" | "postgresql" => "postgres",
        "redis" | "rediss" | "redis+sentinel" | "rediss+sentinel" | "redis+cluster" | "rediss+cluster" => {
            "redis"
        }
        "etcd" | "etcds" => "etcd",
        "zk" => "zookeeper",
        "jdbc" => {
            return Err(Error::config(
                "a store URL is not a JDBC URL; write mysql://USER:PASSWORD@HOST/DATABASE",
            ));
        }
        _ => {
            return Err(Error::config(format!(
                "{} is not a store URL; start it with sqlite:, mysql://, postgres://, redis://, etcd:// or zk://",
                redact(url)
            )));
        }
    };
    match feature {
        #[cfg(feature = "sqlite")]
        "sqlite" => sql::sqlite::open(url, options),
        #[cfg(feature = "mysql")]
        "mysql" => sql::mysql::open(url, options),
        #[cfg(feature = "postgres")]
        "postgres" => sql::postgres::open(url, options),
        #[cfg(feature = "redis")]
        "redis" => redis::open(url, options),
        #[cfg(feature = "etcd")]
        "etcd" => etcd::open(url, options),
        #[cfg(feature = "zookeeper")]
        "zookeeper" => zookeeper::open(url, options),
        _ => Err(Error::config(format!(
            "this build cannot open {}; build it with the feature `{feature}`",
            redact(url)
        ))),
    }
}
