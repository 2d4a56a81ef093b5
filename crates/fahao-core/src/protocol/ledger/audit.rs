//! Proving from the entries of a series that it has no hole of its own making, and no double.

use std::collections::HashSet;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::ledger::{Entry, EntryState, PeriodSummary, Series, Setback};
use crate::notation::parse_instant;

/// How many findings of one kind are spelt out.
const MOST_SPELT_OUT: usize = 100;

/// What an audit has found of one kind.
#[derive(Debug, Default, Serialize)]
pub struct Findings {
    /// How many there are.
    pub count: u64,
    /// The first of them.
    pub first: Vec<String>,
}

impl Findings {
    fn add(&mut self, count: u64, place: &str, finding: impl FnOnce() -> String) {
        self.count += count;
        if self.first.len() < MOST_SPELT_OUT {
            self.first.push(format!("{place}{}", finding()));
        }
    }
}

/// Goes through series and their periods, and through the entries of each in order.
#[derive(Debug, Default)]
pub struct Audit {
    /// What must not be.
    pub faults: Findings,
    /// The numbers that an earlier system has left out.
    pub holes: Findings,
    /// The entries with an earlier date than the one before them.
    pub falling_dates: Findings,
    /// The entries in use.
    pub issued: u64,
    /// The others.
    pub void: u64,
    series: Series,
    references: HashSet<[u8; 16]>,
    period: Period,
}

/// Where an audit stands in one period.
#[derive(Debug, Default)]
struct Period {
    /// Names it before a finding.
    place: String,
    next: u64,
    whole_from: u64,
    setbacks: Vec<Setback>,
    is_after_import: bool,
    /// Of the last entry that was assigned, unless an imported one has come since.
    time: String,
    date: Option<String>,
}

impl Audit {
    /// Begins a period.
    pub fn begin(&mut self, summary: &PeriodSummary) {
        if self.series != summary.series {
            (self.series, self.references) = (summary.series.clone(), HashSet::new());
        }
        let key = summary.series.key.as_ref().map(|key| format!("{key:?}"));
        self.period = Period {
            place: key.iter().chain(&summary.period).map(|name| format!("{name}: ")).collect(),
            next: summary.first,
            whole_from: summary.whole_from.unwrap_or(0),
            setbacks: summary.setbacks.clone(),
            ..Period::default()
        };
    }

    /// Takes in the next entry.
    pub fn add(&mut self, entry: &Entry) {
        let (id, is_imported) = (&entry.id, entry.imported.is_some());
        if entry.number < self.period.next {
            self.fault(format!("{id:?} has number {}, which has come before", entry.number));
        }
        if is_imported || self.period.is_after_import {
            let until = entry.number.min(self.period.whole_from);
            if let Some((count, numbers)) = self.pass(until) {
                self.holes.add(count, &self.period.place, || format!("{numbers} not in what was imported"));
            }
        }
        self.reach(entry.number);
        self.period.next = self.period.next.max(entry.number + 1);
        self.period.is_after_import = is_imported;
        *if entry.state == EntryState::Void { &mut self.void } else { &mut self.issued } += 1;
        match &entry.reference {
            Some(reference) => {
                let hash = Sha256::digest(format!("{:?}{reference}", entry.escaped));
                if !self.references.insert(hash.first_chunk().copied().unwrap_or_default()) {
                    self.fault(format!("{id:?} is the second number of the reference {reference:?}"));
                }
            }
            None if entry.erased.is_some() => {}
            None if entry.state == EntryState::Void => return,
            None => return self.fault(format!("{id:?} has no reference, and is not void")),
        }
        self.check_order(entry);
    }

    fn check_order(&mut self, entry: &Entry) {
        let (id, period) = (&entry.id, &mut self.period);
        if let Some(date) = &entry.date
            && let Some(before) = period.date.replace(date.clone()).filter(|before| before > date)
        {
            self.falling_dates
                .add(1, &period.place, || format!("{id:?} is dated {date}, after one of {before}"));
        }
        if entry.imported.is_some() {
            return period.time.clear();
        }
        let before = std::mem::replace(&mut period.time, entry.time.clone());
        if before > entry.time && !self.was_set_back(&before, &entry.time) {
            self.fault(format!("{id:?} has an earlier time than the number before it"));
        }
    }

    /// Ends the period.
    pub fn end(&mut self, summary: &PeriodSummary) {
        self.reach(summary.last + 1);
    }

    fn was_set_back(&self, earlier: &str, later: &str) -> bool {
        let (Ok(earlier_ms), Ok(later_ms)) = (parse_instant(earlier), parse_instant(later)) else {
            return false;
        };
        self.period.setbacks.iter().any(|setback| setback.explains(earlier_ms, later_ms))
    }

    /// Goes on to `number`. If that passes over any, returns how many, and the beginning of a sentence about them.
    fn pass(&mut self, number: u64) -> Option<(u64, String)> {
        let next = self.period.next;
        self.period.next = next.max(number);
        match number.saturating_sub(next) {
            0 => None,
            1 => Some((1, format!("number {next} is"))),
            count => Some((count, format!("numbers {next} to {} are", number - 1))),
        }
    }

    fn reach(&mut self, number: u64) {
        if let Some((_, numbers)) = self.pass(number) {
            self.fault(format!("{numbers} missing"));
        }
    }

    fn fault(&mut self, fault: String) {
        self.faults.add(1, &self.period.place, || fault);
    }
}
