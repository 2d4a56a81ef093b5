//! Ledgers. A node locks the ledger, reads the rows that its callers concern, works out the answers
//! here, and commits them.
//!
//! Invariant: every value from a row's `first` to its own has one row, and no reference has two in a series.
//! So only an import leaves holes. Within a period, the times of assigning never fall as values rise, except
//! by a [`Setback`].

mod assign;
mod audit;
mod claims;
mod erase;
mod grid;
mod mend;
mod reformat;
mod setback;
mod show;

use std::ops::Range;

use jiff::civil::{Date, DateTime};

pub use self::assign::{Answer, Ask};
pub use self::audit::{Audit, Findings};
pub use self::claims::{Claim, Claims, Effect, Placed, Purpose, check_unclaimed};
use self::grid::Grid;
pub use self::mend::{Mending, places};
pub use self::reformat::Reformatting;
pub use self::show::Cursor;
use crate::keys::KeyName;
use crate::ledger::{Bytes, Setback};
use crate::notation::instant;
use crate::protocol::numbering::Numbering;
use crate::record::{Books, SequenceRecord};
use crate::shape::{Form, Parts, Periods, Shape, Texts};
use crate::{Result, error, refuse};

/// What one ledger's record makes of its rows.
pub struct Rules {
    name: String,
    shape: Shape,
    /// Those of its earlier formats, the latest first.
    earlier: Vec<Shape>,
    numbering: Numbering,
    grid: Grid,
    has_keys: bool,
    zone_name: Option<String>,
    /// The first number of its first period.
    start: u64,
    created_ms: i64,
    setbacks: Vec<Setback>,
    books: Books,
}

impl Rules {
    /// The rules of the ledger `name`.
    pub fn new(name: &str, record: &SequenceRecord) -> Result<Self> {
        let plan = record.plan()?;
        let Some(numbering) = Numbering::of(&plan).filter(|_| record.is_ledger()) else {
            refuse!(BadRequest, "{name:?} is no ledger")
        };
        let earlier = record.earlier_plans()?.into_iter().map(|plan| Shape::new(plan.form, None));
        let (shape, earlier) = (Shape::new(plan.form, None)?, earlier.collect::<Result<Vec<_>>>()?);
        Ok(Self {
            name: name.into(),
            grid: Grid::new(earlier.last().unwrap_or(&shape).form(), record.books.wide_from),
            shape,
            earlier,
            numbering,
            has_keys: record.definition.keyed == Some(true),
            zone_name: record.definition.zone.clone(),
            start: record.definition.start.unwrap_or(1),
            created_ms: record.created_unix_ms,
            setbacks: record.setbacks.iter().copied().collect(),
            books: record.books.clone(),
        })
    }

    /// The series that a caller means by `key`.
    pub fn series(&self, key: Option<&[u8]>) -> Result<Bytes> {
        match (key, self.has_keys) {
            (None, false) => Ok(Bytes::default()),
            (Some(key), true) => KeyName::new(0, key).map(|_| key.into()),
            (None, true) => refuse!(
                BadRequest,
                "{:?} has a series for each key; give one, as in ?key=K or --key K",
                self.name
            ),
            (Some(_), false) => refuse!(BadRequest, "{:?} has no keys; leave the key out", self.name),
        }
    }

    /// The same for one who reads, or `None` for all the series of a ledger with keys.
    pub fn series_to_read(&self, key: Option<&[u8]>) -> Result<Option<Bytes>> {
        if key.is_none() && self.has_keys { Ok(None) } else { self.series(key).map(Some) }
    }

    /// The period with this name, if it can be closed at `now_ms`.
    pub fn closable(&self, name: &str, now_ms: i64) -> Result<u64> {
        let period = self.period_named(name)?;
        // Closing is for good, so nothing is guessed.
        if let Some(exact) = self.period_name(period).filter(|exact| !exact.eq_ignore_ascii_case(name.trim()))
        {
            refuse!(
                BadRequest,
                "{name:?} is not the exact name of a period; to close all of {exact}, give that"
            );
        }
        if period > self.period_at(now_ms) {
            refuse!(BadRequest, "the period {name} of {:?} has not begun; look for a typo", self.name);
        }
        Ok(period)
    }

    /// `value` as a counter of the present format would hold it.
    pub fn as_counter(&self, value: u64) -> u64 {
        let (period, number) = self.split(value);
        let number = number.min(self.form().room() - 1);
        self.periods().and_then(|periods| periods.join(period, number)).unwrap_or(number)
    }

    fn form(&self) -> &Form {
        self.shape.form()
    }

    fn periods(&self) -> Option<&Periods> {
        self.form().periods()
    }

    fn period_at(&self, unix_ms: i64) -> u64 {
        self.periods().map_or(0, |periods| periods.at(unix_ms).0)
    }

    /// The period in which `date` begins.
    fn period_on(&self, date: Date) -> Result<u64> {
        let Some(periods) = self.periods() else { return Ok(0) };
        let first = periods.beginning(0).date();
        if date < first {
            refuse!(BadRequest, "the periods of {:?} begin on {first}, which is after {date}", self.name);
        }
        Ok(periods.of(date.into()))
    }

    fn period_named(&self, name: &str) -> Result<u64> {
        let none = || error!(BadRequest, "{:?} has no reset, and so no periods", self.name);
        self.periods().ok_or_else(none)?.named(name)
    }

    /// What people call `period`, in a ledger that has several.
    pub fn period_name(&self, period: u64) -> Option<String> {
        self.periods().map(|periods| periods.name(period))
    }

    fn check_open(&self, period: u64) -> Result<()> {
        match self.period_name(period).filter(|_| self.books.is_closed(period)) {
            Some(period) => refuse!(
                Conflict,
                "the period {period} of {:?} is closed for good; an entry needs a date in an open one",
                self.name
            ),
            None => Ok(()),
        }
    }

    /// The period and the number of `value`.
    fn split(&self, value: u64) -> (u64, u64) {
        self.grid.split(value)
    }

    fn values_of(&self, period: u64) -> Range<u64> {
        self.grid.values(period)
    }

    /// The value of `number` in `period`, if an entry may have that.
    fn join(&self, period: u64, number: u64) -> Result<u64> {
        let (name, end) = (&self.name, self.numbering.plan.end);
        if number >= end {
            refuse!(Exhausted, "the numbers of {name:?} end at {}; {}", end - 1, self.numbering.remedy());
        }
        let values = self.values_of(period);
        if values.is_empty() || self.periods().is_some_and(|periods| periods.join(period, 0).is_none()) {
            refuse!(Exhausted, "the periods of {name:?} have come to their end; go on in a new ledger");
        }
        self.grid.join(period, number).ok_or_else(|| {
            error!(
                Exhausted,
                "this period of {name:?} was over when its format was widened, and ends at {}; an entry needs a \
                 date in a later one, or a new ledger",
                values.end - values.start - 1
            )
        })
    }

    /// The number with which `period` begins, unless a caller names another.
    fn first_number(&self, period: u64) -> u64 {
        if period == self.period_at(self.created_ms) { self.start } else { 1 }
    }

    fn day_at(&self, unix_ms: i64) -> Date {
        self.form().zone().to_datetime(instant(unix_ms)).date()
    }

    /// What the ID of `value` shows of `time_ms`.
    fn time_shown(&self, value: u64, time_ms: i64) -> DateTime {
        match self.periods() {
            Some(periods) => periods.time_within(self.split(value).0, time_ms),
            None => self.form().zone().to_datetime(instant(time_ms)),
        }
    }

    fn print(&self, series: &Bytes, label: &str, value: u64, time: DateTime) -> String {
        self.form().print(Texts { key: &String::from_utf8_lossy(series), label }, time, self.split(value).1)
    }

    /// What each format that it has had makes of an ID as it was typed; first those that print just that.
    fn read(&self, typed: &str) -> Result<Vec<(Parts, &Form)>> {
        let shapes = [&self.shape].into_iter().chain(&self.earlier);
        let mut readings: Vec<_> =
            shapes.filter_map(|shape| Some((shape.read(typed).ok()?, shape.form()))).collect();
        readings.sort_by_key(|(parts, _)| parts.text != typed);
        if readings.is_empty() { self.shape.read(typed).map(|_| readings) } else { Ok(readings) }
    }
}
