//! Going on after entries that were made under a wrong date.
//!
//! Those entries stay as they are. The record only says that their times bind no later entry, so each
//! series goes on after its last entry in the clock's period. No number can repeat, whatever a node knows of this.

use super::Rules;
use crate::counter::COUNTER_END;
use crate::ledger::{Bytes, Row, Setback, Sheet};
use crate::notation::instant;
use crate::{Result, refuse};

impl Rules {
    /// Whether an entry at `later_ms` may follow one at `earlier_ms`, although that is far ahead of it.
    pub fn may_fall(&self, earlier_ms: i64, later_ms: i64) -> bool {
        self.setbacks.iter().any(|setback| setback.explains(earlier_ms, later_ms))
    }

    /// The value after the period of `now_ms`, if entries of a wrong date may lie beyond it.
    pub fn horizon(&self, now_ms: i64) -> Option<u64> {
        self.periods().filter(|_| self.setbacks.iter().any(|setback| now_ms < setback.from_unix_ms))?;
        Some(self.values_of(self.period_at(now_ms)).end)
    }

    /// The time of what is done at `now_ms` after `row`.
    pub(super) fn time_after(&self, row: &Row, now_ms: i64) -> i64 {
        if self.may_fall(row.time_ms, now_ms) { now_ms } else { now_ms.max(row.time_ms) }
    }

    /// The row that the next of `series` follows. The `sheet` has its last, and its last below the [horizon](Self::horizon).
    pub(super) fn head<'a>(&self, sheet: &'a Sheet, series: &Bytes) -> Result<Option<&'a Row>> {
        let (Some(last), now_ms) = (sheet.last(series, COUNTER_END), sheet.now_ms) else { return Ok(None) };
        if self.may_fall(last.time_ms, now_ms) {
            return Ok(sheet.last(series, self.horizon(now_ms).unwrap_or(COUNTER_END)));
        }
        let is_behind = |setback: &&Setback| {
            now_ms < setback.to_unix_ms && setback.explains(last.time_ms, setback.to_unix_ms)
        };
        match self.setbacks.iter().find(is_behind) {
            None => Ok(Some(last)),
            Some(setback) => refuse!(
                Clock,
                "the clock says {:.0}, and {:?} was taken back from a wrong date at {:.0}; fix the clock, or if it is \
                 right run `fahao clock accept`",
                instant(now_ms),
                self.name,
                instant(setback.to_unix_ms)
            ),
        }
    }
}
