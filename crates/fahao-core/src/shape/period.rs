//! Resets. One rising counter holds `period × span + n`, so a new period is only an advance.

use jiff::civil::{Date, DateTime, ISOWeekDate, Weekday, date};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Span, ToSpan};

use super::calendar::YearStart;
use crate::definition::Reset;
use crate::limits::MAX_ID;
use crate::notation::instant;
use crate::{Result, error, refuse};

/// Periods are counted from here, which is also the first date that `%y` can stand for.
const ORIGIN: Date = date(2000, 1, 1);
/// The Monday of that year's first ISO week.
const FIRST_MONDAY: Date = date(2000, 1, 3);

/// The periods of one sequence. They go by the clocks of its zone: an hour that those show twice is one period.
#[derive(Clone, Debug)]
pub struct Periods {
    reset: Reset,
    zone: TimeZone,
    year_start: YearStart,
    span: u64,
    count: u64,
}

impl Periods {
    /// Periods of `span` numbers each. With `short_year`, they end before a year is printed twice.
    pub(super) fn new(
        (reset, year_start): (Reset, YearStart),
        zone: TimeZone,
        span: u64,
        short_year: bool,
    ) -> Result<Self> {
        let mut periods = Self { reset, zone, year_start, span, count: 0 };
        if span > periods.widest() {
            let most_digits = periods.widest().ilog10();
            refuse!(
                BadRequest,
                "reset needs an ID of at most {most_digits} digits; give a width, as in {{id:6}}"
            );
        }
        periods.count =
            periods.of(date(if short_year { 2100 } else { 9999 }, 1, 1).into()).min(MAX_ID / span);
        Ok(periods)
    }

    /// The most numbers in a period with which a counter has room for all periods until the year 2252.
    pub fn widest(&self) -> u64 {
        10_u64.pow(if self.reset == Reset::Hourly { 12 } else { 14 })
    }

    /// The latest period to have begun at `unix_ms`, and the times at which it begins and is over.
    pub fn at(&self, unix_ms: i64) -> (u64, std::ops::Range<i64>) {
        let mut period = self.of(self.zone.to_datetime(instant(unix_ms)));
        // Clocks that are put back can show a period that is over.
        while period < self.count && self.begins_ms(period + 1) <= unix_ms {
            period += 1;
        }
        (period, self.begins_ms(period)..self.begins_ms(period + 1))
    }

    /// When `period` begins.
    pub fn begins_ms(&self, period: u64) -> i64 {
        let time = self.zone.to_ambiguous_timestamp(self.beginning(period));
        let begins = match time.offset() {
            AmbiguousOffset::Gap { .. } => {
                time.earlier().ok().and_then(|before| Some(self.zone.following(before).next()?.timestamp()))
            }
            _ => time.earlier().ok(),
        };
        begins.map_or(i64::MAX, |begins| begins.as_millisecond())
    }

    /// The time of day that an ID of `period` shows at `unix_ms`: the nearest within that period.
    pub(crate) fn time_within(&self, period: u64, unix_ms: i64) -> DateTime {
        let time = self.zone.to_datetime(instant(unix_ms));
        match self.of(time) {
            later if later > period => self.beginning(period + 1).saturating_sub(1.second()),
            _ => time.max(self.beginning(period)),
        }
    }

    /// The counter's value for number `n` of `period`, if there is such a period.
    pub fn join(&self, period: u64, n: u64) -> Option<u64> {
        (period < self.count).then(|| period * self.span + n)
    }

    /// The period of a counter's value, and its number within that.
    pub fn split(&self, value: u64) -> (u64, u64) {
        (value / self.span, value % self.span)
    }

    /// What the zone's clocks show when `period` begins.
    pub fn beginning(&self, period: u64) -> DateTime {
        let (period, span) = (period as i64, Span::new());
        let (origin, span) = match self.reset {
            Reset::Hourly => (ORIGIN, span.try_hours(period)),
            Reset::Daily => (ORIGIN, span.try_days(period)),
            Reset::Weekly => (FIRST_MONDAY, span.try_weeks(period)),
            Reset::Monthly => (ORIGIN, span.try_months(period)),
            Reset::Yearly => {
                (self.year_start.first_day(ORIGIN.year()).unwrap_or(ORIGIN), span.try_years(period))
            }
        };
        span.map_or(DateTime::MAX, |span| DateTime::from(origin).saturating_add(span))
    }

    /// What people call `period`, such as `2026`, `2026-W53` or `2026-12-29T07`.
    pub fn name(&self, period: u64) -> String {
        let pattern = match self.reset {
            Reset::Hourly => "%Y-%m-%dT%H",
            Reset::Daily => "%Y-%m-%d",
            Reset::Weekly => "%G-W%V",
            Reset::Monthly => "%Y-%m",
            Reset::Yearly => "%Y",
        };
        self.beginning(period).strftime(pattern).to_string()
    }

    /// The period of that name, with any separators. A day stands for the period that holds it.
    pub fn named(&self, name: &str) -> Result<u64> {
        let digits: String = name.chars().filter(char::is_ascii_digit).collect();
        let part = |from: usize| digits.get(from..from + 2).and_then(|part| part.parse::<i8>().ok());
        let time = || {
            let year = digits.get(..4)?.parse::<i16>().ok().filter(|year| *year >= ORIGIN.year())?;
            let day = match (self.reset, digits.len()) {
                (Reset::Hourly, 10) => {
                    return DateTime::new(year, part(4)?, part(6)?, part(8)?, 0, 0, 0).ok();
                }
                (Reset::Hourly, _) => return None,
                (_, 8) => Date::new(year, part(4)?, part(6)?).ok()?,
                (Reset::Weekly, 6) => ISOWeekDate::new(year, part(4)?, Weekday::Monday).ok()?.date(),
                (Reset::Monthly, 6) => Date::new(year, part(4)?, 1).ok()?,
                (Reset::Yearly, 4) => self.year_start.first_day(year)?,
                (Reset::Yearly, 6) if i16::from(part(4)?) == (year + 1) % 100 => {
                    self.year_start.first_day(year)?
                }
                _ => return None,
            };
            Some(day.into())
        };
        let example = || self.name(self.of(date(2026, 12, 1).into()));
        let period = time().map(|time| self.of(time)).filter(|period| *period < self.count);
        period.ok_or_else(|| error!(BadRequest, "{name:?} names no period; write it like {}", example()))
    }

    /// The period of `time`; the first for a time before all periods.
    pub(crate) fn of(&self, time: DateTime) -> u64 {
        let days_since = |origin| i64::from(time.date().since(origin).unwrap_or(0.days()).get_days());
        let period = match self.reset {
            Reset::Hourly => days_since(ORIGIN) * 24 + i64::from(time.hour()),
            Reset::Daily => days_since(ORIGIN),
            Reset::Weekly => days_since(FIRST_MONDAY) / 7,
            Reset::Monthly => i64::from(time.year() - ORIGIN.year()) * 12 + i64::from(time.month()) - 1,
            Reset::Yearly => (self.year_start.year_of(time.date()) - ORIGIN.year()).into(),
        };
        period.max(0).unsigned_abs()
    }
}
