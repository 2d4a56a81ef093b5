//! Rows as entries, and the values that a caller means by a period, an ID or a cursor.

use std::ops::Range;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};

use super::Rules;
use crate::clock::NEAR_MS;
use crate::counter::COUNTER_END;
use crate::ledger::{
    Bytes, Entry, EntryPage, EntryState, Listing, PeriodSummary, Row, Series, Setback, Stretch,
};
use crate::notation::instant;
use crate::{Error, Result, error};

fn time(unix_ms: i64) -> String {
    format!("{:.3}", instant(unix_ms))
}

/// `bytes` as text, and whether they had to be escaped for that.
fn as_text(bytes: &[u8]) -> (String, Option<bool>) {
    match str::from_utf8(bytes) {
        Ok(text) => (text.to_owned(), None),
        Err(_) => (percent_encode(bytes, NON_ALPHANUMERIC).to_string(), Some(true)),
    }
}

fn bad_cursor() -> Error {
    error!(BadRequest, "this is not where the previous page said to go on; pass that on unchanged")
}

/// A place among the rows of all series. The default is before the first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    /// Its series.
    pub series: Bytes,
    /// Its value.
    pub value: u64,
}

impl Cursor {
    /// The place just after `row`.
    pub fn after(row: &Row) -> Self {
        Self { series: row.series.clone(), value: row.value + 1 }
    }

    /// Reads what [`text`](Self::text) has written. Nothing stands for the beginning.
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(Self::default()) };
        let read = |(series, value): (&str, &str)| {
            let value = value.parse().ok().filter(|value| *value <= COUNTER_END)?;
            Some(Self { series: const_hex::decode(series).ok()?.into(), value })
        };
        text.split_once('.').and_then(read).ok_or_else(bad_cursor)
    }

    /// As a caller passes it back.
    pub fn text(&self) -> String {
        format!("{}.{}", const_hex::encode(&self.series), self.value)
    }
}

impl Rules {
    /// What a caller sees of `row`.
    pub fn entry(&self, row: &Row) -> Entry {
        let (reference, escaped) = row.reference.as_deref().map(as_text).unzip();
        let (period, number) = self.split(row.value);
        let its_day = || (!row.notes.imported).then(|| self.time_shown(row.value, row.time_ms).date());
        Entry {
            reference,
            escaped: escaped.flatten(),
            key: self.series_name(&row.series).key,
            id: row.id.clone(),
            number,
            state: if row.void.is_some() { EntryState::Void } else { EntryState::Issued },
            time: time(row.time_ms),
            date: row.notes.date.or_else(its_day).map(|date| date.to_string()),
            zone: self.zone_name.clone(),
            period: self.period_name(period),
            voided: row.void.as_ref().map(|void| time(void.time_ms)),
            reason: row.void.as_ref().filter(|_| !row.notes.erased).map(|void| void.reason.clone()),
            imported: row.notes.imported.then_some(true),
            erased: row.notes.erased.then_some(true),
        }
    }

    /// What a caller sees of the name of `series`.
    pub fn series_name(&self, series: &Bytes) -> Series {
        let (key, escaped) = self.has_keys.then(|| as_text(series)).unzip();
        Series { key, escaped: escaped.flatten() }
    }

    /// The values of the period that has `row`.
    pub fn values_around(&self, row: &Row) -> Range<u64> {
        self.values_of(self.split(row.value).0)
    }

    /// The period whose last row is `last`, and of which `void` rows are void. Only an import leaves rows `below`
    /// the run that ends with `last`.
    pub fn summary(&self, last: &Row, void: u64, below: Option<Stretch>) -> PeriodSummary {
        let (period, number) = (self.split(last.value).0, |value| self.split(value).1);
        let concerns = |setback: &Setback| {
            let since_ms = setback.to_unix_ms - NEAR_MS;
            // An entry that is dated back takes its time into an earlier period.
            let is_reached = self.period_at(since_ms) <= period || since_ms <= last.time_ms;
            is_reached && period <= self.period_at(setback.from_unix_ms)
        };
        let (lowest, count) = below.map_or((last.first, 0), |below| (below.lowest, below.count));
        PeriodSummary {
            series: self.series_name(&last.series),
            period: self.period_name(period),
            first: number(lowest),
            last: number(last.value),
            last_id: last.id.clone(),
            issued: ((last.value + 1).saturating_sub(last.first) + count).saturating_sub(void),
            void,
            holes: last.first.saturating_sub(lowest).saturating_sub(count),
            whole_from: below.map(|_| number(last.first)),
            closed: self.books.is_closed(period),
            setbacks: self.setbacks.iter().copied().filter(concerns).collect(),
        }
    }

    /// The values of the period with this name, or all.
    pub fn values(&self, period: Option<&str>) -> Result<Range<u64>> {
        period.map_or(Ok(0..COUNTER_END), |name| Ok(self.values_of(self.period_named(name)?)))
    }

    /// The values of one series that `listing` asks for.
    pub fn listed(&self, listing: &Listing<'_>) -> Result<Range<u64>> {
        let values = self.values(listing.period)?;
        let Some(after) = listing.after.filter(|after| !after.is_empty()) else { return Ok(values) };
        let after: u64 = after.parse().map_err(|_| bad_cursor())?;
        Ok(values.start.saturating_add(after).saturating_add(1).min(values.end)..values.end)
    }

    /// The page of one series for `listing`, from up to one more of its `rows` than it asks for.
    pub fn page(&self, listing: &Listing<'_>, rows: &[Row]) -> EntryPage {
        let (shown, more) = rows.split_at(rows.len().min(listing.limit));
        let cursor = |row: &Row| if listing.period.is_some() { self.split(row.value).1 } else { row.value };
        self.page_of(shown, shown.last().filter(|_| !more.is_empty()).map(|last| cursor(last).to_string()))
    }

    /// The page with all of `rows`.
    pub fn page_of(&self, rows: &[Row], next: Option<String>) -> EntryPage {
        EntryPage { entries: rows.iter().map(|row| self.entry(row)).collect(), next }
    }

    /// Where the ID that was `typed` is if a format has printed it, each with the text that it has there.
    /// Without a `series`, that is the one that it shows.
    pub fn whereabouts(&self, series: Option<&Bytes>, typed: &str) -> Result<Vec<(Cursor, String)>> {
        let mut places = Vec::new();
        for (parts, _) in self.read(typed)? {
            let shown = || self.series(parts.key.as_ref().map(String::as_bytes));
            let series = series.cloned().map_or_else(shown, Ok)?;
            let value = self.grid.join(parts.period.unwrap_or(0), parts.raw);
            places.extend(value.map(|value| (Cursor { series, value }, parts.text)));
        }
        Ok(places)
    }

    /// The value of `number` in the `period` with that name, or else in that of `now_ms`.
    pub fn numbered(&self, number: u64, period: Option<&str>, now_ms: i64) -> Result<Option<u64>> {
        let period = period.map_or(Ok(self.period_at(now_ms)), |name| self.period_named(name))?;
        Ok(self.grid.join(period, number))
    }
}
