//! A ledger's rows in a store, how they are asked for, and the entries that callers see.

mod entry;
mod notes;
mod setback;
mod sheet;

use std::ops::Range;
use std::sync::Arc;

pub use jiff::civil::Date;

pub use self::entry::{Entry, EntryPage, EntryState, PeriodSummary, Series, SeriesPage, Summary};
pub use self::notes::Notes;
pub use self::setback::Setback;
pub use self::sheet::{Changes, Sheet};
use crate::counter::COUNTER_END;
use crate::limits::{MAX_REASON_BYTES, MAX_REFERENCE_BYTES};
use crate::{Result, error, refuse};

/// A key or a reference, compared exactly.
pub type Bytes = Arc<[u8]>;

/// One number of a ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The key; empty in a ledger without keys.
    pub series: Bytes,
    /// The period and the number, as a counter holds them.
    pub value: u64,
    /// From this value up to its own, all have rows. Unless some were imported, its period began there.
    pub first: u64,
    /// `None` once it is erased, and for a void that nobody claimed after a loss.
    pub reference: Option<Bytes>,
    /// As it was printed.
    pub id: String,
    /// When it was assigned or imported, by the store's clock.
    pub time_ms: i64,
    /// Set once it is void.
    pub void: Option<Void>,
    /// What only some rows have.
    pub notes: Notes,
}

impl Row {
    /// Whether it is more than a void that stands in for a lost row, and gives way to that.
    pub fn is_claimed(&self) -> bool {
        self.reference.is_some() || self.notes.erased || self.notes.imported
    }

    /// The same without its reference and its reason.
    pub fn erased(self) -> Self {
        let void = self.void.map(|void| Void { reason: String::new(), ..void });
        Self { reference: None, void, notes: Notes { erased: true, ..self.notes }, ..self }
    }
}

/// When and why a number became void.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Void {
    /// By the store's clock.
    pub time_ms: i64,
    /// In an operator's words.
    pub reason: String,
}

/// Something that a transaction reads: mostly, some rows of one series.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// Those with these references.
    References(Bytes, Vec<Bytes>),
    /// Those with these values.
    Values(Bytes, Vec<u64>),
    /// The highest below this value.
    Last(Bytes, u64),
    /// The lowest so many within these values.
    Range(Bytes, Range<u64>, usize),
    /// The lowest with this ID within these values, all of which the store has to read.
    Id(Bytes, Range<u64>, String),
    /// The first so many rows of the series after this one.
    Later(Bytes, usize),
    /// The record with this space and key, unless it has this version.
    Record(&'static str, String, Option<u64>),
}

impl Lookup {
    /// The last row of `series`.
    pub fn head(series: &Bytes) -> Self {
        Self::Last(series.clone(), COUNTER_END)
    }
}

/// The first rows within some values of a series, counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// How many there are; never 0.
    pub count: u64,
    /// The value of the first.
    pub lowest: u64,
    /// That of the last.
    pub highest: u64,
}

/// What a caller wants for a reference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Act {
    /// Its entry, which is made as wished if there is none.
    Assign(Wishes),
    /// Its entry.
    Find,
    /// That its entry be void, for this reason.
    Void(String),
}

/// How a caller wants a new entry to be made. They mean nothing to a reference that has one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wishes {
    /// The number with which its series is to begin.
    pub start: Option<u64>,
    /// Its date, if that may not be today.
    pub date: Option<Date>,
    /// The text for the format's `{label}`.
    pub label: Option<String>,
}

impl Act {
    /// An assignment without wishes.
    pub const ASSIGN: Self = Self::Assign(Wishes { start: None, date: None, label: None });

    /// Refuses a reason that is empty or too long.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Void(reason) if reason.trim().is_empty() || reason.len() > MAX_REASON_BYTES => {
                refuse!(
                    BadRequest,
                    "a reason has 1 to {MAX_REASON_BYTES} bytes, not all blank; this one has {}",
                    reason.len()
                )
            }
            _ => Ok(()),
        }
    }
}

/// Checks a caller's reference.
pub fn reference(bytes: &[u8]) -> Result<Bytes> {
    if !(1..=MAX_REFERENCE_BYTES).contains(&bytes.len()) {
        refuse!(
            BadRequest,
            "a reference has 1 to {MAX_REFERENCE_BYTES} bytes, and this one has {}",
            bytes.len()
        );
    }
    Ok(bytes.into())
}

/// Reads a caller's date.
pub fn date(text: &str) -> Result<Date> {
    let date = text.parse::<Date>().ok().filter(|date| date.to_string() == text);
    date.ok_or_else(|| {
        error!(BadRequest, "{text:?} is no date; write the year, month and day as in 2026-12-31")
    })
}

/// Which entries to list.
#[derive(Clone, Copy, Debug, Default)]
pub struct Listing<'a> {
    /// Only those of this period.
    pub period: Option<&'a str>,
    /// Only the one with this ID, or with this number in the period.
    pub id: Option<&'a str>,
    /// The `next` of the previous page.
    pub after: Option<&'a str>,
    /// How many at most.
    pub limit: usize,
}
