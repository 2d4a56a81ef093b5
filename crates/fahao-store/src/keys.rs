//! The rows of keyed counters.

use async_trait::async_trait;

use crate::{Addition, Error, KeyName, KeyRow, Overwrite, Result, Stamped, Sweep};

/// One for each key that was asked for, in the same order.
pub type Rows = Vec<Option<KeyRow>>;

/// A key, the row that it must have (`None`: no row), and the row to give it (`None`: leave it alone).
pub type KeySwap<'a> = (&'a KeyName, Option<KeyRow>, Option<KeyRow>);

/// Keys, in spaces that are named like counters. A call takes one trip, and its keys, of which there is at least one, are distinct
/// and in order, so that no two calls can deadlock. Those that add or read fail with `Missing` if the
/// table of keys does not exist.
#[async_trait]
pub trait Keys: Send + Sync {
    /// How many calls on different keys are worth making at once.
    fn calls_at_once(&self) -> usize {
        1
    }

    /// Creates the table of keys, unless it exists.
    async fn create_keys(&self) -> Result<()>;

    /// Applies `addition` to each key with its width, which must fit. Returns the rows that it changed.
    async fn add_to_keys(
        &self,
        space: &str,
        addition: Addition,
        widths: &[(&KeyName, u64)],
    ) -> Result<Stamped<Rows>>;

    /// Reads rows, seeing every write confirmed before the call, and the store's clock.
    async fn read_keys(&self, space: &str, keys: &[&KeyName]) -> Result<Stamped<(Rows, i64)>>;

    /// Writes the rows that `overwrite` allows, and returns those as they then are.
    async fn write_keys(
        &self,
        space: &str,
        overwrite: Overwrite,
        rows: &[(&KeyName, KeyRow)],
    ) -> Result<Stamped<Rows>>;

    /// If every key has exactly the row that is expected, writes all the new rows as they are given.
    /// Otherwise it writes nothing, and answers false. No other write comes between the check and the commit.
    /// The spaces too are distinct and in order.
    async fn swap_keys(&self, spaces: &[(&str, &[KeySwap<'_>])]) -> Result<Stamped<bool>>;

    /// The first `limit` rows whose keys sort after `after`, in byte order.
    async fn list_keys(&self, space: &str, after: &KeyName, limit: usize) -> Result<Vec<(KeyName, KeyRow)>>;

    /// Deletes those of `keys` that `sweep` takes.
    async fn sweep_keys(&self, space: &str, sweep: Sweep, keys: &[&KeyName]) -> Result<()>;
}

/// Reads a row's five numbers, with a space between each two.
pub(crate) fn parse_row(text: &str) -> Result<KeyRow> {
    let mut numbers = text.split(' ').map(|number| number.parse::<i64>().ok().filter(|number| *number >= 0));
    let mut number = || numbers.next().flatten().ok_or_else(|| Error::bad_row(text, "is no row of a key"));
    Ok(KeyRow {
        generation: number()?.cast_unsigned(),
        revision: number()?.cast_unsigned(),
        next: number()?.cast_unsigned(),
        skipped: number()?.cast_unsigned(),
        expires_ms: number()?,
    })
}
