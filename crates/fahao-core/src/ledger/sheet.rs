//! The rows that one transaction has read, and what it makes of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Bytes, Row};

/// What a transaction writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// Rows that exist. A reference may pass from one of them to another row.
    pub changed: Vec<Row>,
    /// New rows.
    pub added: Vec<Row>,
    /// By how much they raise the ledger's count.
    pub counted: u64,
}

impl Changes {
    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.added.is_empty()
    }
}

/// Rows at hand.
#[derive(Clone, Debug, Default)]
pub struct Sheet {
    /// The store's time when they were read.
    pub now_ms: i64,
    /// The ledger's count, which rises whenever a reference gets a number or is voided.
    pub count: u64,
    /// The record that was asked for, with its version.
    pub record: Option<(String, u64)>,
    counted: u64,
    rows: BTreeMap<(Bytes, u64), Row>,
    values: HashMap<(Bytes, Bytes), u64>,
    changed: BTreeSet<(Bytes, u64)>,
    added: BTreeSet<(Bytes, u64)>,
}

impl Sheet {
    /// The `rows` that a store gave at `now_ms`, in any order.
    pub fn new(rows: impl IntoIterator<Item = Row>, now_ms: i64) -> Self {
        let mut sheet = Self { now_ms, ..Self::default() };
        rows.into_iter().for_each(|row| _ = sheet.keep(row));
        sheet
    }

    /// All, by series and value.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.values()
    }

    /// The row of `series` with `value`.
    pub fn at(&self, series: &Bytes, value: u64) -> Option<&Row> {
        self.rows.get(&(series.clone(), value))
    }

    /// Its highest row below `value`.
    pub fn last(&self, series: &Bytes, below: u64) -> Option<&Row> {
        self.rows.range((series.clone(), 0)..(series.clone(), below)).next_back().map(|(_, row)| row)
    }

    /// Its row with `reference`.
    pub fn of(&self, series: &Bytes, reference: &Bytes) -> Option<&Row> {
        let row = self.at(series, *self.values.get(&(series.clone(), reference.clone()))?)?;
        (row.reference.as_ref() == Some(reference)).then_some(row)
    }

    /// Writes `row`. If the store has one in its place, that must have been read.
    pub fn put(&mut self, row: Row) {
        let place = (row.series.clone(), row.value);
        if self.rows.get(&place) == Some(&row) {
            return;
        }
        let weight = |row: &Row| u64::from(row.is_claimed()) << u8::from(row.void.is_some());
        let counted = weight(&row).saturating_sub(self.rows.get(&place).map_or(0, weight));
        (self.count, self.counted) = (self.count + counted, self.counted + counted);
        let is_new = self.keep(row).is_none() || self.added.contains(&place);
        if is_new { &mut self.added } else { &mut self.changed }.insert(place);
    }

    /// What has been written.
    pub fn changes(&self) -> Changes {
        let rows = |places: &BTreeSet<_>| places.iter().map(|place| self.rows[place].clone()).collect();
        Changes { changed: rows(&self.changed), added: rows(&self.added), counted: self.counted }
    }

    fn keep(&mut self, row: Row) -> Option<Row> {
        if let Some(reference) = &row.reference {
            self.values.insert((row.series.clone(), reference.clone()), row.value);
        }
        self.rows.insert((row.series.clone(), row.value), row)
    }
}
