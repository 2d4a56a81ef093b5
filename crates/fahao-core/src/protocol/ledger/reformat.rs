//! Changing a ledger's format. Its numbers go on, so the new one has only to keep clear of the IDs that there are.

use super::Rules;
use crate::ledger::Row;
use crate::limits::MAX_FORMATS;
use crate::record::SequenceRecord;
use crate::{Result, refuse};

/// A period that begins this soon may get entries before the change is written.
const SOON_MS: i64 = 10_000;

/// A change of format, while all rows are checked against it.
pub struct Reformatting {
    /// The rules with the new format, on the values as they are.
    new: Rules,
    old_format: Option<String>,
    /// The latest period that has a row.
    latest: u64,
}

impl Reformatting {
    /// The change from `record` to the format of `planned`.
    pub fn new(name: &str, record: &SequenceRecord, planned: &SequenceRecord) -> Result<Self> {
        let (old, new) = (Rules::new(name, record)?, Rules::new(name, planned)?);
        if record.books.formats.len() >= MAX_FORMATS {
            refuse!(Conflict, "{name:?} has had {MAX_FORMATS} formats; go on in a new ledger");
        }
        if old.form().shows_key() && !new.form().shows_key() {
            refuse!(Conflict, "without {{key}}, the series of {name:?} would print the same IDs; keep it");
        }
        let old_format = record.definition.format.clone();
        Ok(Self { new: Rules { grid: old.grid, ..new }, old_format, latest: 0 })
    }

    /// The change that `record` has just had, to check the rows again.
    pub fn made(name: &str, record: &SequenceRecord) -> Result<Self> {
        Ok(Self { new: Rules::new(name, record)?, old_format: None, latest: 0 })
    }

    /// Refuses if the new format could print the ID of `row` for another number, or cannot go on after it at `now_ms`.
    pub fn check(&mut self, row: &Row, now_ms: i64) -> Result<()> {
        let (new, id) = (&self.new, &row.id);
        let (period, number) = new.split(row.value);
        self.latest = self.latest.max(period);
        if number >= new.form().room() && period >= new.period_at(now_ms) {
            refuse!(Conflict, "this format has no room for the number of {id:?}; widen its {{id:WIDTH}}");
        }
        let Some(parts) = new.shape.read(id).ok().filter(|parts| parts.text == *id) else { return Ok(()) };
        let is_its_series = parts.key.is_none_or(|key| *key.as_bytes() == *row.series);
        if !(is_its_series && parts.period.unwrap_or(0) == period && parts.raw == number) {
            refuse!(
                Conflict,
                "this format could print {id:?} again, for number {}; choose one with other text or another width",
                parts.raw
            );
        }
        Ok(())
    }

    /// Notes the change in `record`, which has just got the new format, while its store shows `now_ms`.
    pub fn note(&self, record: &mut SequenceRecord, now_ms: i64) {
        let books = &mut record.books;
        let since_ms = now_ms.max(books.reformatted_ms().unwrap_or(0) + 1);
        if books.formats.is_empty() {
            books.formats.insert((0, self.old_format.clone()));
        }
        books.formats.insert((since_ms, record.definition.format.clone()));
        if !self.new.grid.holds(self.new.form().room()) {
            // Even in a ledger that was found empty, which may have got an entry since.
            books.wide_from.get_or_insert(self.latest.max(self.new.period_at(now_ms + SOON_MS)));
        }
    }
}
