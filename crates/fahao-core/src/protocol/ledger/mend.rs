//! Putting rows back into a ledger that has lost them.
//!
//! No step leaves a hole: a number below one that is put back becomes a void without a reference,
//! which gives way if that number's own row comes later. An imported row stands alone, and has none put below it.

use std::collections::{BTreeMap, VecDeque};

use super::Rules;
use crate::counter::COUNTER_END;
use crate::ledger::{Bytes, Lookup, Notes, Row, Sheet, Void};

/// How many values one transaction goes through, in how many series at most.
const VALUES_A_STEP: u64 = 512;
const SERIES_A_STEP: usize = 32;
const UNCLAIMED: &str = "nobody claimed this number after the store had lost writes";
/// The label in the ID of such a number.
const NO_LABEL: &str = "VOID";

/// How a row that is to be put in stands to those that are there.
pub(super) enum Relation<'a> {
    /// Its place is free, and so is its reference.
    Free,
    /// The row in its place is the same entry.
    Same(&'a Row),
    /// This row has its number or its reference.
    Contradicted(&'a Row),
}

impl<'a> Relation<'a> {
    pub fn of(ours: &Row, sheet: &'a Sheet) -> Self {
        let elsewhere = ours.reference.as_ref().and_then(|reference| sheet.of(&ours.series, reference));
        match sheet.at(&ours.series, ours.value) {
            Some(stored) if !ours.is_claimed() => Self::Same(stored),
            Some(stored) if stored.is_claimed() => {
                let was_erased = stored.notes.erased && ours.notes.era <= stored.notes.era;
                let is_same = was_erased || ours.notes.erased || stored.reference == ours.reference;
                if is_same { Self::Same(stored) } else { Self::Contradicted(stored) }
            }
            _ => elsewhere.map_or(Self::Free, Self::Contradicted),
        }
    }
}

/// The `stored` row with what `ours`, which is the same entry, has gained.
pub(super) fn joined(stored: &Row, ours: &Row) -> Row {
    let void = stored.void.clone().or(ours.void.clone().filter(|_| ours.is_claimed()));
    let row = Row { void, ..stored.clone() };
    let is_erased = stored.notes.erased || (ours.notes.erased && stored.notes.era <= ours.notes.era);
    if is_erased { row.erased() } else { row }
}

/// Whether both gave one reference the same number, but printed it otherwise, as at another time.
fn is_other_try(stored: &Row, ours: &Row) -> bool {
    let is_erased = stored.notes.erased || ours.notes.erased;
    !is_erased && ours.reference.is_some() && stored.reference == ours.reference && stored.id != ours.id
}

/// What shows how each of `rows` stands to those that are there.
pub fn places<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<Lookup> {
    let mut of_series: BTreeMap<&Bytes, (Vec<u64>, Vec<Bytes>)> = BTreeMap::new();
    for row in rows {
        let (values, references) = of_series.entry(&row.series).or_default();
        values.push(row.value);
        references.extend(row.reference.clone());
    }
    let lookups = |(series, (values, references)): (&Bytes, _)| {
        [Lookup::Values(series.clone(), values), Lookup::References(series.clone(), references)]
    };
    of_series.into_iter().flat_map(lookups).collect()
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
    /// These come first, since the others may go on from them.
    imported: VecDeque<Row>,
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
        let (imported, assigned): (VecDeque<_>, _) = rows.into_iter().partition(|row| row.notes.imported);
        assigned
            .into_iter()
            .for_each(|row| periods.entry((row.series.clone(), row.first)).or_default().push(row));
        let walk = |((series, first), mut due): (_, Vec<Row>)| {
            due.sort_by_key(|row| row.value);
            Walk { series, first, at: due[0].value, due: due.into() }
        };
        Self { imported, walks: periods.into_iter().map(walk).collect(), prevails, conflicts: Vec::new() }
    }

    /// What the next step has to read; nothing once all is done.
    pub fn lookups(&self) -> Vec<Lookup> {
        if !self.imported.is_empty() {
            return places(self.imported.iter().take(VALUES_A_STEP as usize));
        }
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
        if !self.imported.is_empty() {
            let rest = self.imported.split_off(self.imported.len().min(VALUES_A_STEP as usize));
            for ours in std::mem::replace(&mut self.imported, rest) {
                self.settle(ours, rules, sheet).into_iter().for_each(|row| sheet.put(row));
            }
            return self;
        }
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
        // Further below lie the holes of an import.
        let is_in_reach = |row: &&Row| row.value + 1 >= walk.first;
        let before = sheet.last(&walk.series, walk.at).filter(is_in_period).filter(is_in_reach).cloned();
        let first = before.as_ref().map_or(walk.first, |before| before.first);
        let from = before.as_ref().map_or(first, |before| before.value + 1).min(walk.at);
        let mut is_after_import = before.as_ref().is_some_and(|before| before.notes.imported);
        let mut time_ms = before.map(|before| before.time_ms);
        let (end, mut is_moving_times) = (from.saturating_add(stride), false);
        for value in from..end {
            let stored = sheet.at(&walk.series, value).filter(is_in_period).cloned();
            let ours = walk.due.pop_front_if(|row| row.value == value);
            let is_ours = ours.is_some();
            let earliest_ms = time_ms.unwrap_or(rules.earliest_ms(period));
            let mut row = match (ours.and_then(|ours| self.settle(ours, rules, sheet)), stored) {
                (Some(row), _) | (None, Some(row)) => row,
                (None, None) if walk.due.is_empty() && !is_ours => return false,
                (None, None) => rules.unclaimed(&walk.series, (first, value), earliest_ms, sheet.now_ms),
            };
            let least_ms = match row.time_ms == 0 || !row.is_claimed() {
                true => earliest_ms,
                false if is_after_import || row.notes.imported => 0,
                false => time_ms.filter(|before_ms| !rules.may_fall(*before_ms, row.time_ms)).unwrap_or(0),
            };
            is_moving_times = is_ours || row.time_ms < least_ms;
            row.time_ms = row.time_ms.max(least_ms);
            time_ms = Some(row.time_ms).filter(|_| row.is_claimed() || time_ms.is_some());
            is_after_import = row.notes.imported;
            sheet.put(Row { first, ..row });
        }
        match walk.due.front() {
            _ if is_moving_times || end <= walk.at => walk.at = walk.at.max(end),
            Some(next) => walk.at = next.value,
            None => return false,
        }
        rules.split(walk.at).0 == period
    }

    /// The row that `ours` makes of the one in its place, if it changes that.
    fn settle(&mut self, ours: Row, rules: &Rules, sheet: &mut Sheet) -> Option<Row> {
        let ours = rules.veiled(ours);
        match Relation::of(&ours, sheet) {
            Relation::Same(stored) if self.prevails && is_other_try(stored, &ours) => {
                Some(joined(&ours, stored))
            }
            Relation::Same(stored) => Some(joined(stored, &ours)),
            Relation::Free => Some(ours).filter(|ours| ours.is_claimed() || ours.void.is_some()),
            Relation::Contradicted(_) if self.prevails => {
                let elsewhere =
                    ours.reference.as_ref().and_then(|reference| sheet.of(&ours.series, reference));
                if let Some(other) = elsewhere.cloned() {
                    let place = (other.first, other.value);
                    sheet.put(rules.unclaimed(&other.series, place, other.time_ms, sheet.now_ms));
                }
                Some(ours)
            }
            Relation::Contradicted(_) => {
                self.conflicts.push(ours);
                None
            }
        }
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
            id: self.print(series, NO_LABEL, value, self.time_shown(value, time_ms)),
            reference: None,
            void: Some(Void { time_ms: now_ms.max(time_ms), reason: UNCLAIMED.into() }),
            value,
            first,
            time_ms,
            notes: Notes::default(),
        }
    }
}
