//! Keeping erased references and reasons out of a ledger.
//!
//! Invariant: a row that is older than the last erasure of its series is neither shown nor written as it was,
//! whether it comes from the store, a backup or a node's memory.

use super::Rules;
use crate::ledger::{Row, Sheet};
use crate::{Result, refuse};

impl Rules {
    /// The era of a row that is made now in `series`.
    pub(super) fn era(&self, series: &[u8]) -> i64 {
        self.books.erasure(series).map_or(0, |erasure| erasure.unix_ms)
    }

    /// Whether `value` lies in the part of `series` that was erased. That tells the age of a claim, which has no era.
    pub(super) fn is_erased(&self, series: &[u8], value: u64) -> bool {
        self.books.erasure(series).is_some_and(|erasure| value < erasure.below)
    }

    /// Refuses a new entry there, whose reference a resumption would drop.
    pub(super) fn check_unerased(&self, series: &[u8], value: u64) -> Result<()> {
        if self.is_erased(series, value) {
            refuse!(
                Conflict,
                "this series of {:?} was erased in a later period; give a date in that one, or none",
                self.name
            );
        }
        Ok(())
    }

    /// Whether `row` has yet to be erased.
    pub fn is_to_be_erased(&self, row: &Row) -> bool {
        row.notes.era < self.era(&row.series) && row.is_claimed() && !row.notes.erased
    }

    /// `row` as it may be shown and written.
    pub fn veiled(&self, row: Row) -> Row {
        if self.is_to_be_erased(&row) { row.erased() } else { row }
    }

    /// Makes all rows of `sheet` so. This comes before anything else is done with it.
    pub fn veil(&self, sheet: &mut Sheet) {
        let due: Vec<_> = sheet.rows().filter(|row| self.is_to_be_erased(row)).cloned().collect();
        due.into_iter().for_each(|row| sheet.put(row.erased()));
    }
}
