//! The fields of a date that a template prints, and the day on which a sequence's year begins.

use std::str::FromStr;

use jiff::civil::{Date, DateTime, Time};

use crate::{Error, error};

/// One field. Each has a fixed width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Year(Year, Digits),
    Month,
    Week,
    Day,
    DayOfYear,
    Hour,
    Minute,
    Second,
}

/// Which year a date belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Year {
    /// The one in which the sequence's year began.
    Begun,
    /// The one after that, in which a fiscal year ends.
    Ending,
    /// That of its ISO week.
    OfWeek,
}

/// How much of a year is printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digits {
    Two,
    Four,
}

/// What stands after a `%` for each field.
pub const FIELDS: [(&str, Field); 13] = [
    ("Y", Field::Year(Year::Begun, Digits::Four)),
    ("y", Field::Year(Year::Begun, Digits::Two)),
    ("+Y", Field::Year(Year::Ending, Digits::Four)),
    ("+y", Field::Year(Year::Ending, Digits::Two)),
    ("G", Field::Year(Year::OfWeek, Digits::Four)),
    ("g", Field::Year(Year::OfWeek, Digits::Two)),
    ("m", Field::Month),
    ("V", Field::Week),
    ("d", Field::Day),
    ("j", Field::DayOfYear),
    ("H", Field::Hour),
    ("M", Field::Minute),
    ("S", Field::Second),
];

/// The days within which every combination of a year's fields comes up.
const DAYS_TO_SEARCH: usize = 3 * 366;
/// Without a year, a day may be in any of its weeks. Those come round in 28 years.
const DAYS_OF_ALL_CALENDARS: usize = 28 * 366;

impl Field {
    pub fn width(self) -> usize {
        match self {
            Self::Year(_, Digits::Four) => 4,
            Self::DayOfYear => 3,
            _ => 2,
        }
    }
}

/// The month and day on which a year begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct YearStart(i8, i8);

impl FromStr for YearStart {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let day = Date::strptime("%Y-%m-%d", format!("2001-{text}")).map_err(|_| {
            error!(
                BadRequest,
                "year_starts is a month and a day that every year has, such as 04-01, not {text:?}"
            )
        })?;
        Ok(Self(day.month(), day.day()))
    }
}

impl YearStart {
    pub const JANUARY: Self = Self(1, 1);

    /// The calendar year in which the year of `day` began.
    pub fn year_of(self, day: Date) -> i16 {
        day.year() - i16::from((day.month(), day.day()) < (self.0, self.1))
    }

    /// The first day of the year that begins in `year`.
    pub fn first_day(self, year: i16) -> Option<Date> {
        Date::new(year, self.0, self.1).ok()
    }

    /// What `field` prints at `time`.
    pub fn value(self, field: Field, time: DateTime) -> u64 {
        let value = match field {
            Field::Year(year, digits) => {
                let year = match year {
                    Year::Begun => self.year_of(time.date()),
                    Year::Ending => self.year_of(time.date()) + 1,
                    Year::OfWeek => time.date().iso_week_date().year(),
                };
                year % if digits == Digits::Two { 100 } else { 10_000 }
            }
            Field::Month => time.month().into(),
            Field::Week => time.date().iso_week_date().week().into(),
            Field::Day => time.day().into(),
            Field::DayOfYear => time.day_of_year(),
            Field::Hour => time.hour().into(),
            Field::Minute => time.minute().into(),
            Field::Second => time.second().into(),
        };
        value.unsigned_abs().into()
    }

    /// The earliest time at which all `fields` print their values. Two digits stand for a year from 2000 on.
    pub fn find(self, fields: &[(Field, u64)]) -> Option<DateTime> {
        let given =
            |wanted| fields.iter().find(|(field, _)| *field == wanted).map_or(0, |(_, value)| *value as i8);
        let time = Time::new(given(Field::Hour), given(Field::Minute), given(Field::Second), 0).ok()?;
        let years = fields.iter().filter_map(|(field, value)| match field {
            Field::Year(_, Digits::Four) => Some((0, *value as i16)),
            Field::Year(_, Digits::Two) => Some((1, 2000 + *value as i16)),
            _ => None,
        });
        let (year, count) =
            years.min().map_or((2000, DAYS_OF_ALL_CALENDARS), |(_, year)| (year, DAYS_TO_SEARCH));
        let days = std::iter::successors(Date::new(year - 1, 1, 1).ok(), |day| day.tomorrow().ok());
        days.take(count)
            .map(|day| day.to_datetime(time))
            .find(|time| fields.iter().all(|(field, value)| self.value(*field, *time) == *value))
    }
}
