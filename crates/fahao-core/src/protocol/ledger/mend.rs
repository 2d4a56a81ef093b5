//! Putting rows back into a ledger that has lost them.
//!
//! No step leaves a hole: a number below one that is put back becomes a void without a reference,
//! which gives way if that number's own row comes later.

use std::collections::{BTreeMap, VecDeque};

use serde::Deserialize;

use super::Rules;
use crate::counter::COUNTER_END;
use crate::ledger::{Bytes, Lookup, Row, Sheet, Void, reference};
use crate::{Result, refuse};

/// How many values one transaction goes through, in how many series at most.
const VALUES_A_STEP: u64 = 512;
const SERIES_A_STEP: usize = 32;
/// An operator who names a number so far beyond the last has mistyped it.
const MOST_UNCLAIMED: u64 = 100_000;
const UNCLAIMED: &str = "nobody claimed this number after the store had lost writes";

/// An operator's word that a number was given out.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Claim {
    /// The ID.
    pub id: String,
    /// The reference that it was given for. Without one, the number becomes void unless it has an entry.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// Its key, if the ledger has keys and the ID does not show it.
    pub key: Option<String>,
}

/// The way through one period of one series.
#[derive(Clone, Debug)]
struct Walk {
    series: Bytes,
    first: u64,
    /// The next value to look at.
    at: u64,
    /// The rows still to put back, by value.
    due: VecDeque<Row>,
}

/// Rows on their way back.
#[derive(Clone, Debug)]
pub struct Mending {
    walks: VecDeque<Walk>,
    /// Whether these rows take the place of others, which then can have been answered to nobody.
    prevails: bool,
    /// The rows that the store contradicts, and has not taken.
    pub conflicts: Vec<Row>,
}

impl Mending {
    /// Puts back `rows`, of which no two have one place.
    pub fn new(rows: impl IntoIterator<Item = Row>, prevails: bool) -> Self {
        let mut periods: BTreeMap<(Bytes, u64), Vec<Row>> = BTreeMap::new();
        rows.into_iter()
            .for_each(|row| periods.entry((row.series.clone(), row.first)).or_default().push(row));
        let walk = |((series, first), mut due): (_, Vec<Row>)| {
            due.sort_by_key(|row| row.value);
            Walk { series, first, at: due[0].value, due: due.into() }
        };
        Self { walks: periods.into_iter().map(walk).collect(), prevails, conflicts: Vec::new() }
    }

    /// What the next step has to read; nothing once all is done.
    pub fn lookups(&self) -> Vec<Lookup> {
        let of_walk = |walk: &Walk| {
            let values = walk.at..walk.at.saturating_add(self.stride()).min(COUNTER_END);
            let due = walk.due.iter().take_while(|row| values.contains(&row.value));
            let references = due.filter_map(|row| row.reference.clone()).collect();
            [
                Lookup::Last(walk.series.clone(), walk.at),
                Lookup::Range(walk.series.clone(), values, VALUES_A_STEP as usize),
                Lookup::References(walk.series.clone(), references),
            ]
        };
        self.walks.iter().take(SERIES_A_STEP).flat_map(of_walk).collect()
    }

    fn stride(&self) -> u64 {
        VALUES_A_STEP / self.walks.len().clamp(1, SERIES_A_STEP) as u64
    }

    /// Takes one step on the `sheet` of its [`lookups`](Self::lookups). Returns what remains once that is committed.
    pub fn step(mut self, rules: &Rules, sheet: &mut Sheet) -> Self {
        let (stride, count) = (self.stride(), self.walks.len().min(SERIES_A_STEP));
        for mut walk in self.walks.drain(..count).collect::<Vec<_>>() {
            if self.go(&mut walk, stride, rules, sheet) {
                self.walks.push_back(walk);
            }
        }
        self
    }

    /// Returns whether the walk has further to go.
    fn go(&mut self, walk: &mut Walk, stride: u64, rules: &Rules, sheet: &mut Sheet) -> bool {
        let period = rules.split(walk.at).0;
        let is_in_period = |row: &&Row| rules.split(row.value).0 == period;
        let before = sheet.last(&walk.series, walk.at).filter(is_in_period).cloned();
        let first = before.as_ref().map_or(walk.first, |before| before.first);
        let from = before.as_ref().map_or(first, |before| before.value + 1).min(walk.at);
        let mut time_ms = before.map(|before| before.time_ms);
        let (end, mut is_moving_times) = (from.saturating_add(stride), false);
        for value in from..end {
            let stored = sheet.at(&walk.series, value).filter(is_in_period).cloned();
            let ours = walk.due.pop_front_if(|row| row.value == value);
            let is_ours = ours.is_some();
            let earliest_ms = time_ms.unwrap_or(rules.earliest_ms(period));
            let mut row = match (self.settle(ours, stored.as_ref(), rules, sheet), stored) {
                (Some(row), _) | (None, Some(row)) => row,
                (None, None) if walk.due.is_empty() && !is_ours => return false,
                (None, None) => rules.unclaimed(&walk.series, (first, value), earliest_ms, sheet.now_ms),
            };
            let least_ms = match row.time_ms == 0 || row.reference.is_none() {
                true => earliest_ms,
                false => time_ms.filter(|before_ms| !rules.may_fall(*before_ms, row.time_ms)).unwrap_or(0),
            };
            is_moving_times = is_ours || row.time_ms < least_ms;
            row.time_ms = row.time_ms.max(least_ms);
            time_ms = Some(row.time_ms).filter(|_| row.reference.is_some() || time_ms.is_some());
            sheet.put(Row { first, ..row });
        }
        match walk.due.front() {
            _ if is_moving_times || end <= walk.at => walk.at = walk.at.max(end),
            Some(next) => walk.at = next.value,
            None => return false,
        }
        rules.split(walk.at).0 == period
    }

    /// The row that `ours` makes of the one `stored` in its place, if it changes that.
    fn settle(
        &mut self,
        ours: Option<Row>,
        stored: Option<&Row>,
        rules: &Rules,
        sheet: &mut Sheet,
    ) -> Option<Row> {
        let ours = ours?;
        let Some(reference) = &ours.reference else {
            return (stored.is_none() && ours.void.is_some()).then_some(ours);
        };
        if let Some(stored) = stored.filter(|stored| stored.reference == ours.reference) {
            return Some(Row { void: stored.void.clone().or(ours.void), ..stored.clone() });
        }
        let elsewhere = sheet.of(&ours.series, reference).cloned();
        let is_contradicted = elsewhere.is_some() || stored.is_some_and(|stored| stored.reference.is_some());
        if is_contradicted && !self.prevails {
            self.conflicts.push(ours);
            return None;
        }
        if let Some(other) = elsewhere {
            sheet.put(rules.unclaimed(
                &other.series,
                (other.first, other.value),
                other.time_ms,
                sheet.now_ms,
            ));
        }
        Some(ours)
    }
}

impl Rules {
    /// The time of a period's first numbers, if that is lost.
    fn earliest_ms(&self, period: u64) -> i64 {
        self.periods().map_or(self.created_ms, |periods| periods.begins_ms(period))
    }

    fn unclaimed(&self, series: &Bytes, (first, value): (u64, u64), time_ms: i64, now_ms: i64) -> Row {
        Row {
            series: series.clone(),
            id: self.print(series, value, time_ms),
            reference: None,
            void: Some(Void { time_ms: now_ms.max(time_ms), reason: UNCLAIMED.into() }),
            value,
            first,
            time_ms,
        }
    }

    /// The row that an operator means. It takes the time of the one before it.
    pub fn claimed(&self, claim: &Claim) -> Result<Row> {
        let (value, parts) = self.read(&claim.id)?;
        if parts.key.is_some() && claim.key.is_some() && parts.key != claim.key {
            refuse!(BadRequest, "{:?} shows another key than the one given with it", claim.id);
        }
        let period = self.split(value).0;
        Ok(Row {
            series: self.series(claim.key.as_ref().or(parts.key.as_ref()).map(String::as_bytes))?,
            reference: claim.reference.as_ref().map(|text| reference(text.as_bytes())).transpose()?,
            id: parts.text,
            value,
            first: self.join(period, self.first_number(period))?.min(value),
            time_ms: 0,
            void: None,
        })
    }

    /// Refuses a claim that cannot be meant, given the `sheet` with the last row at or below it.
    pub fn check_claim(&self, row: &Row, sheet: &Sheet) -> Result<()> {
        let period = self.split(row.value).0;
        let latest_ms = self.setbacks.iter().map(|setback| setback.from_unix_ms).fold(sheet.now_ms, i64::max);
        if period > self.period_at(latest_ms) {
            refuse!(BadRequest, "the period of {:?} has not begun; look for a typo", row.id);
        }
        let last = sheet.last(&row.series, row.value + 1).filter(|last| self.split(last.value).0 == period);
        let unclaimed = row.value - last.map_or(row.first, |last| last.value);
        if unclaimed > MOST_UNCLAIMED {
            refuse!(
                BadRequest,
                "{:?} would make {unclaimed} numbers void; look for a typo, or go up to it in steps of {MOST_UNCLAIMED}",
                row.id
            );
        }
        Ok(())
    }
}
