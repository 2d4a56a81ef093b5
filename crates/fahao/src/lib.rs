//! Unique IDs that no crash, clock or redeploy can repeat.
//!
//! An ID leaves a process only from a range that a durable store has already granted to that
//! process alone. Gaps are allowed, repeats never.
//!
//! ```
//! # #[cfg(feature = "sqlite")]
//! # #[tokio::main]
//! # async fn main() -> fahao::Result<()> {
//! # let dir = tempfile::tempdir().unwrap();
//! # let url = format!("sqlite:{}/ids.db", dir.path().display());
//! use fahao::{Definition, Fahao, Kind};
//!
//! let fahao = Fahao::open(&url).await?; // or mysql://…, postgres://…, redis://…, etcd://…, zk://…
//! let orders = fahao.create("orders", &Definition::new(Kind::Segment)).await?;
//! assert_eq!(orders.next().await?, 1);
//! assert_eq!(orders.next_batch(3).await?, [2, 3, 4]);
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "sqlite"))]
//! # fn main() {}
//! ```
//!
//! fahao does its background work on a thread of its own, so its futures run on any executor, and
//! [`block_on`] runs them on a plain thread:
//!
//! ```
//! # #[cfg(feature = "sqlite")]
//! # fn main() -> fahao::Result<()> {
//! # let dir = tempfile::tempdir().unwrap();
//! # let url = format!("sqlite:{}/ids.db", dir.path().display());
//! let fahao = fahao::block_on(fahao::Fahao::open(&url))?;
//! let keys = fahao::block_on(fahao.sequence("snowflake"))?;
//! let first = keys.next_blocking()?;
//! let second = std::thread::spawn(move || keys.next_blocking()).join().unwrap()?;
//! assert!(second > first);
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "sqlite"))]
//! # fn main() {}
//! ```
//!
//! # Features
//!
//! `sqlite` (the default), `mysql`, `postgres`, `redis`, `etcd` and `zookeeper` each add a store for
//! `Fahao::open`. `client` adds `Fahao::connect`, which fills the same handles from fahao servers
//! and needs no store driver.

#[cfg(not(any(feature = "embedded", feature = "client")))]
compile_error!("turn on a store feature, such as `sqlite`, or `client`");

mod handle;
mod ledger;
mod local;
mod sequence;
pub mod testing;

#[cfg(feature = "client")]
pub use fahao_client::ClientConfig;
pub use fahao_core::decode::Decoded;
pub use fahao_core::definition::{
    Access, ClockPolicy, Definition, Encoding, Kind, Layout, LayoutField, OnLoss, Reset, Scramble, WhenEmpty,
    Workers,
};
pub use fahao_core::ledger::{Entry, EntryPage, EntryState, PeriodSummary, Series, SeriesPage, Setback};
pub use fahao_core::{Code, Error, Result};
#[cfg(feature = "embedded")]
pub use fahao_node::Config;

pub use crate::handle::Fahao;
pub use crate::ledger::Ledger;
pub use crate::local::LocalSequence;
pub use crate::sequence::Sequence;

/// Runs a future of this crate to its end on the current thread.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    pollster::block_on(future)
}
