//! Counters that only rise.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The highest value of a counter. One that stands here grants nothing more, to fahao or to Leaf.
pub const COUNTER_END: u64 = i64::MAX as u64;

/// Where a counter is kept. Each is a name space of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Table {
    /// Plain counters. In SQL this is Leaf's `leaf_alloc`, which a real Leaf may serve too.
    Plain,
    /// Counters whose raw numbers no other program may serve. In SQL this is `fahao_counters`.
    Private,
    /// TinyID's `tiny_id_info`. fahao never creates this table or its rows.
    TinyId,
}

/// A counter, as it stands in its table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The name, as the store spells it.
    pub name: String,
    /// The first number not yet granted: Leaf's `max_id`, or TinyID's `max_id + 1`.
    pub value: i64,
    /// The row's `step`; 0 where it is NULL or the backend keeps none.
    pub step: i64,
    /// TinyID's `delta`; 1 elsewhere.
    pub stride: i64,
    /// TinyID's `remainder`; 0 elsewhere.
    pub offset: i64,
    /// Leaf's `description`.
    pub description: Option<String>,
    /// When the row last changed, where the table records it.
    pub updated_unix_ms: Option<i64>,
}

impl Counter {
    /// A counter in a backend that keeps nothing but the value. Text that is no number reads as -1,
    /// so that one damaged counter does not hide the others.
    pub(crate) fn bare(name: String, value: &str) -> Self {
        let value = parse_value(&name, value).map_or(-1, u64::cast_signed);
        Self { name, value, step: 0, stride: 1, offset: 0, description: None, updated_unix_ms: None }
    }
}

/// Reads a counter kept as text. Only the one spelling that Redis can increment is accepted.
pub(crate) fn parse_value(name: &str, text: &str) -> Result<u64> {
    let value = text.parse().ok().filter(|value: &u64| *value <= COUNTER_END && value.to_string() == text);
    value.ok_or_else(|| {
        Error::bad_row(name, format!("holds {text:.32}, not a number from 0 to {COUNTER_END}"))
    })
}

/// One atomic change to a counter: a reservation, an advance or a seal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bump {
    /// Leave the counter alone if it stands above this.
    pub at_most: u64,
    /// First raise it to this,
    pub floor: u64,
    /// then add this,
    pub width: u64,
    /// but stop at this, which is at most [`COUNTER_END`].
    pub ceiling: u64,
}

impl Bump {
    /// Takes up to `width` numbers at or above `floor` and below `ceiling`.
    pub fn reserve(width: u64, floor: u64, ceiling: u64) -> Self {
        Self { at_most: COUNTER_END, floor, width, ceiling: ceiling.min(COUNTER_END) }
    }

    /// Raises the counter to `to`, unless it is already there.
    pub fn advance(to: u64) -> Self {
        Self::reserve(0, to, COUNTER_END)
    }

    /// Ends the counter for good, unless it has passed `at_most`.
    pub fn seal(at_most: u64) -> Self {
        Self { at_most, ..Self::advance(COUNTER_END) }
    }

    /// What a counter at `value` becomes. It is never less than `value`.
    pub fn apply(&self, value: u64) -> u64 {
        if value > self.at_most {
            return value;
        }
        value.max(self.floor).saturating_add(self.width).min(self.ceiling).max(value)
    }

    /// The outcome on an unstriped counter that stood at `before`.
    pub(crate) fn outcome(&self, before: u64) -> Bumped {
        Bumped { before, after: self.apply(before), stride: 1, offset: 0 }
    }
}

/// A committed [`Bump`]. The numbers in `before..after` were granted to this caller alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bumped {
    /// The counter's value before.
    pub before: u64,
    /// Its value after.
    pub after: u64,
    /// TinyID's `delta` at that moment; 1 elsewhere.
    pub stride: u64,
    /// TinyID's `remainder` at that moment; 0 elsewhere.
    pub offset: u64,
}

/// Named counters. Names are as free as the keys of records, and at most 128 characters in
/// [`Table::Plain`]. A table that does not exist reads as empty.
#[async_trait]
pub trait Counters: Send + Sync {
    /// Creates a counter at `value`, with its table if need be. One that exists is left as it is.
    ///
    /// `step` is for a real Leaf that serves the same row. Fails with `Spelling` if the table's
    /// collation already has the name in another spelling.
    async fn create(&self, table: Table, name: &str, value: u64, step: u32) -> Result<()>;

    /// Applies `bump` in one atomic, committed step.
    ///
    /// Fails with `Missing` unless a counter has exactly this name, and with `BadRow` if its value
    /// is negative or, in Leaf's and TinyID's SQL tables, `step`, `delta` or `remainder` is unusable.
    async fn bump(&self, table: Table, name: &str, bump: Bump) -> Result<Bumped>;

    /// Reads the counter that the store takes `name` to mean, which may be spelled otherwise.
    async fn read(&self, table: Table, name: &str) -> Result<Option<Counter>>;

    /// The first `limit` counters whose names sort after `after`, in byte order.
    async fn counters(&self, table: Table, after: &str, limit: usize) -> Result<Vec<Counter>>;
}
