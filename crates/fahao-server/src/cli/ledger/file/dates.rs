//! Dates as people and spreadsheets write them. All in one file have their day, month and year in one order.

use jiff::ToSpan;
use jiff::civil::Date;

use crate::spreadsheet::month_named;

/// Words that say nothing more of a date.
const FILLERS: [&str; 13] = [
    "st",
    "nd",
    "rd",
    "th",
    "t",
    "at",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// The order of a date's parts, where it does not begin with a year of four digits.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    Ymd,
    Dmy,
    Mdy,
}

const ORDERS: [Order; 3] = [Order::Ymd, Order::Dmy, Order::Mdy];

/// The orders that all dates so far allow.
pub struct Dates {
    orders: Vec<Order>,
    /// No year of two digits stands for a later day. One that is a little ahead must not rule the true order out.
    latest: Date,
}

impl Dates {
    pub fn new(order: Option<Order>) -> Self {
        let today = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date();
        Self {
            orders: order.map_or(ORDERS.into(), |order| vec![order]),
            latest: today.saturating_add(1.year()),
        }
    }

    /// Takes in a date of the file, which may rule out some orders.
    pub fn learn(&mut self, text: &str) -> Result<(), String> {
        if ORDERS.iter().all(|order| self.read_as(text, *order).is_none()) {
            let is_serial = text.parse::<f64>().is_ok_and(|days| days < 100_000.0);
            let cause = if is_serial { ", but a spreadsheet's count of days" } else { "" };
            return Err(format!("{text:?} is no date{cause}; write it as in 2026-12-31"));
        }
        let orders = std::mem::take(&mut self.orders);
        self.orders = orders.into_iter().filter(|order| self.read_as(text, *order).is_some()).collect();
        if self.orders.is_empty() {
            return Err(format!(
                "{text:?} has its day and month in another order than the other dates; write it as in 2026-12-31"
            ));
        }
        Ok(())
    }

    /// One of the dates, once all have been taken in.
    pub fn read(&self, text: &str) -> Result<Date, String> {
        let mut readings = self.orders.iter().filter_map(|order| self.read_as(text, *order));
        let date = readings.next().ok_or_else(|| format!("{text:?} is no date"))?;
        match readings.find(|other| *other != date) {
            None => Ok(date),
            Some(other) => Err(format!(
                "the date {text:?} is ambiguous: it may be {date} or {other}; give --date-order dmy, mdy or ymd"
            )),
        }
    }

    fn read_as(&self, text: &str, order: Order) -> Option<Date> {
        let is_digit = |symbol: char| symbol.is_ascii_digit();
        let text = text.split_once(':').map_or(text, |(until_hour, _)| until_hour.trim_end_matches(is_digit));
        let numbers: Vec<_> = text.split(|symbol| !is_digit(symbol)).filter(|run| !run.is_empty()).collect();
        let mut named = None;
        for word in text.split(|symbol: char| !symbol.is_ascii_alphabetic()).filter(|word| !word.is_empty()) {
            let word = word.to_ascii_lowercase();
            let is_meant = |name: &&str| *name == word || (word.len() >= 3 && name.starts_with(&word));
            if !FILLERS.iter().any(is_meant) {
                named = Some(month_named(&word)?.to_string());
            }
        }
        let has_dots = text.contains('.');
        let (year, month, day) = match (&numbers[..], named.as_deref(), order) {
            (&[all], None, _) if all.len() == 8 => (&all[..4], &all[4..6], &all[6..]),
            (&[year, day], Some(month), _) if year.len() == 4 => (year, month, day),
            (&[day, year], Some(month), _) => (year, month, day),
            (&[year, month, day], None, _) if year.len() == 4 => (year, month, day),
            (&[day, month, year], None, Order::Ymd | Order::Dmy) if has_dots && year.len() == 4 => {
                (year, month, day)
            }
            (&[year, month, day], None, Order::Ymd) | (&[day, month, year], None, Order::Dmy) => {
                (year, month, day)
            }
            (&[month, day, year], None, Order::Mdy) if !has_dots || self.orders == [order] => {
                (year, month, day)
            }
            _ => return None,
        };
        let on = |year| Date::new(year, month.parse().ok()?, day.parse().ok()?).ok();
        match year.len() {
            4 => on(year.parse().ok()?),
            2 => on(2000 + year.parse::<i16>().ok()?).filter(|date| *date <= self.latest),
            _ => None,
        }
    }
}
