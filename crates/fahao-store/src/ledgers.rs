//! The rows of ledgers.

use std::ops::Range;

use async_trait::async_trait;
use fahao_core::ledger::{Changes, Lookup, Sheet, Stretch};

use crate::{Result, Stamped};

/// Says what to write, given what was read. It is asked again if the server rolls its answer back.
pub type Decide<'a> = &'a mut (dyn FnMut(Stamped<Sheet>) -> Changes + Send);

/// Ledgers, each named like the private counter that is its lock and its count. A call fails with `Missing` if
/// the table of ledgers does not exist, or the lock that it needs.
#[async_trait]
pub trait Ledgers: Send + Sync {
    /// Creates the table of ledgers, unless it exists.
    async fn create_ledgers(&self) -> Result<()>;

    /// Reads rows, seeing every write confirmed before the call.
    async fn read_rows(&self, space: &str, lookups: &[Lookup]) -> Result<Stamped<Sheet>>;

    /// Locks the ledger, reads rows, and commits what `decide` makes of them, all on one server.
    async fn change_rows(&self, space: &str, lookups: &[Lookup], decide: Decide<'_>) -> Result<()>;

    /// How many rows of `series` with these `values` are void.
    async fn count_voids(&self, space: &str, series: &[u8], values: Range<u64>) -> Result<u64>;

    /// Counts the lowest rows of `series` with these `values`, up to `limit`.
    async fn stretch(
        &self,
        space: &str,
        series: &[u8],
        values: Range<u64>,
        limit: usize,
    ) -> Result<Option<Stretch>>;
}
