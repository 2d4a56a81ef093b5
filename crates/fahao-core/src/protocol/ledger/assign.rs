//! Answering callers from the rows that their transaction has read.

use std::collections::{BTreeMap, BTreeSet};

use super::Rules;
use crate::keys::KeyName;
use crate::ledger::{Act, Bytes, Date, Lookup, Notes, Row, Sheet, Void, Wishes};
use crate::shape::DEFAULT_ZONE;
use crate::{Error, Result, error, refuse};

/// The first that `%y` can stand for.
const FIRST_YEAR: i16 = 2000;

/// What one caller wants.
#[derive(Clone, Debug)]
pub struct Ask {
    /// In which series.
    pub series: Bytes,
    /// For which reference.
    pub reference: Bytes,
    /// What.
    pub act: Act,
}

/// What a caller gets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// The reference's row.
    pub row: Row,
    /// Whether this caller has made it.
    pub is_new: bool,
}

impl Rules {
    /// The rows that `asks` concern, in a ledger with this [horizon](Self::horizon).
    pub fn lookups<'a>(&self, asks: impl Iterator<Item = &'a Ask>, horizon: Option<u64>) -> Vec<Lookup> {
        let mut of_series: BTreeMap<&Bytes, (Vec<Bytes>, BTreeSet<u64>)> = BTreeMap::new();
        for ask in asks {
            let (references, ends) = of_series.entry(&ask.series).or_default();
            references.push(ask.reference.clone());
            if let Act::Assign(Wishes { date: Some(date), .. }) = ask.act {
                ends.extend(self.period_on(date).map(|period| self.values_of(period).end));
            }
        }
        let lookups = |(series, (references, ends)): (&'a Bytes, (_, BTreeSet<u64>))| {
            let lasts = ends.into_iter().chain(horizon).map(|end| Lookup::Last(series.clone(), end));
            [Lookup::head(series), Lookup::References(series.clone(), references)].into_iter().chain(lasts)
        };
        of_series.into_iter().flat_map(lookups).collect()
    }

    /// Answers `ask`. With a `hindrance` nothing is assigned, and no reference is said to be unknown.
    pub fn answer(&self, sheet: &mut Sheet, ask: &Ask, hindrance: Option<&Error>) -> Result<Answer> {
        let (row, is_new) = match (sheet.of(&ask.series, &ask.reference).cloned(), &ask.act, hindrance) {
            (Some(mut row), Act::Void(reason), _) => {
                let time_ms = self.time_after(&row, sheet.now_ms);
                row.void.get_or_insert_with(|| Void { time_ms, reason: reason.clone() });
                (row, false)
            }
            (Some(row), ..) => return Ok(Answer { row, is_new: false }),
            (None, _, Some(error)) => return Err(error.clone()),
            (None, Act::Assign(wishes), _) => (self.next_row(sheet, ask, wishes)?, true),
            (None, ..) => {
                let reference = String::from_utf8_lossy(&ask.reference);
                return Err(error!(
                    UnknownKey,
                    "{:?} has no entry for the reference {reference:?}", self.name
                ));
            }
        };
        sheet.put(row.clone());
        Ok(Answer { row, is_new })
    }

    fn next_row(&self, sheet: &Sheet, ask: &Ask, wishes: &Wishes) -> Result<Row> {
        let (series, head) = (&ask.series, self.head(sheet, &ask.series)?);
        let label = self.form().check_label(wishes.label.as_deref())?;
        if self.has_keys {
            self.form().check_key(Some(&KeyName::new(0, series)?))?;
        }
        let present_ms = head.map_or(sheet.now_ms, |head| self.time_after(head, sheet.now_ms));
        let date = wishes.date.map_or(Ok(None), |date| self.earlier_day(date, present_ms))?;
        let period = match date {
            Some(date) => self.period_on(date)?,
            None => self.period_at(present_ms).max(head.map_or(0, |head| self.split(head.value).0)),
        };
        self.check_open(period)?;
        let values = self.values_of(period);
        let last = if date.is_some() { sheet.last(series, values.end) } else { head };
        let last = last.filter(|last| values.contains(&last.value));
        // The clock that the ledger was created by may have been a period ahead of its store's.
        let is_early = head.is_none() && date.is_none() && period < self.period_at(self.created_ms);
        let begins = wishes.start.unwrap_or(if is_early { self.start } else { self.first_number(period) });
        let number = match last.map(|last| (self.split(last.value).1 + 1, last.notes.imported)) {
            None => begins,
            Some((next, true)) => next.max(begins),
            Some((next, false)) => next,
        };
        if wishes.start.is_some_and(|start| start != number) {
            refuse!(
                Conflict,
                "this series of {:?} has begun, and its next number is {number}; leave start out",
                self.name
            );
        }
        let value = self.join(period, number)?;
        if date.is_some() {
            self.check_unerased(series, value)?;
        }
        let time_ms = last.map_or(present_ms, |last| self.time_after(last, sheet.now_ms));
        Ok(Row {
            id: self.print(
                series,
                label,
                value,
                date.map_or_else(|| self.time_shown(value, time_ms), Into::into),
            ),
            series: series.clone(),
            reference: Some(ask.reference.clone()),
            value,
            first: last.filter(|last| last.value + 1 == value).map_or(value, |last| last.first),
            time_ms,
            void: None,
            notes: Notes { date, era: self.era(series), ..Notes::default() },
        })
    }

    /// A caller's `date`, unless that is the day of `present_ms`.
    fn earlier_day(&self, date: Date, present_ms: i64) -> Result<Option<Date>> {
        let (name, today) = (&self.name, self.day_at(present_ms));
        if date > today {
            let zone = self.zone_name.as_deref().unwrap_or(DEFAULT_ZONE);
            refuse!(BadRequest, "{date} has not come: in {zone}, the zone of {name:?}, it is {today}");
        }
        if date.year() < FIRST_YEAR {
            refuse!(BadRequest, "{date} is before the year {FIRST_YEAR}; look for a typo");
        }
        Ok(Some(date).filter(|date| *date < today))
    }
}
