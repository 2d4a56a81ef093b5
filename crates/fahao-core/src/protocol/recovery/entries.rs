//! What a process remembers of the ledger rows that it has shown to callers.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use crate::ledger::{Bytes, Row};

const MOST_BYTES: usize = 32 << 20;

/// A ledger's space, a series and a value.
type Place = (Arc<str>, Bytes, u64);

fn bytes(row: &Row) -> usize {
    let texts = row.id.len() + row.void.as_ref().map_or(0, |void| void.reason.len());
    let reference = row.reference.as_ref().map_or(0, |bytes| bytes.len());
    2 * size_of::<(Place, Row)>() + row.series.len() + reference + texts
}

/// The latest rows, within a fixed size. Showing one again takes no more.
#[derive(Debug, Default)]
pub struct EntryMemory {
    /// Each with when it was last news, by the process's count of what it has learnt.
    rows: BTreeMap<Place, (Row, u64)>,
    /// Oldest first.
    order: VecDeque<Place>,
    bytes: usize,
    /// For each space, the latest activity that is forgotten.
    forgotten: HashMap<Arc<str>, u64>,
}

impl EntryMemory {
    /// Remembers that `row` of the ledger `space` was shown.
    pub fn note(&mut self, space: &Arc<str>, row: &Row, activity: u64) {
        // A row is only claimed, voided or erased, and replies may be noted in any order.
        let rank = |row: &Row| (row.is_claimed(), row.void.is_some(), row.notes.erased);
        let place = (space.clone(), row.series.clone(), row.value);
        match self.rows.get(&place) {
            Some((known, _)) if known == row || rank(row) < rank(known) => return,
            Some((known, _)) => self.bytes -= bytes(known),
            None => self.order.push_back(place.clone()),
        }
        self.bytes += bytes(row);
        self.rows.insert(place, (row.clone(), activity));
        while let Some(oldest) = self.order.pop_front_if(|_| self.bytes > MOST_BYTES) {
            if let Some(activity) = self.remove(&oldest) {
                let forgotten = self.forgotten.entry(oldest.0).or_default();
                *forgotten = activity.max(*forgotten);
            }
        }
    }

    fn remove(&mut self, place: &Place) -> Option<u64> {
        let (row, activity) = self.rows.remove(place)?;
        self.bytes -= bytes(&row);
        Some(activity)
    }

    /// The highest value that is remembered of `series`, `below` that one.
    pub fn head(&self, space: &Arc<str>, series: &Bytes, below: u64) -> Option<u64> {
        let all: Range<Place> = (space.clone(), series.clone(), 0)..(space.clone(), series.clone(), below);
        self.rows.range(all).next_back().map(|(_, (row, _))| row.value)
    }

    /// The rows of `space` that were news at the moment `since` or later, in order, and whether that is all of them.
    pub fn since(&self, space: &str, since: u64) -> (Vec<Row>, bool) {
        let recent =
            self.rows.iter().filter(|(place, (_, activity))| *activity >= since && *place.0 == *space);
        let is_all = self.forgotten.get(space).is_none_or(|forgotten| *forgotten < since);
        (recent.map(|(_, (row, _))| row.clone()).collect(), is_all)
    }

    /// Erases the rows of `space` that `is_due`.
    pub fn erase(&mut self, space: &str, is_due: impl Fn(&Row) -> bool) {
        for (_, (row, _)) in
            self.rows.iter_mut().filter(|(place, (row, _))| *place.0 == *space && is_due(row))
        {
            self.bytes -= bytes(row);
            *row = row.clone().erased();
            self.bytes += bytes(row);
        }
    }

    /// Drops `rows`, which a store has settled otherwise.
    pub fn disown(&mut self, space: &str, rows: &[Row]) {
        rows.iter().for_each(|row| _ = self.remove(&(space.into(), row.series.clone(), row.value)));
    }
}
