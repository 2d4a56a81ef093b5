//! How a ledger's values divide into periods and numbers.
//!
//! Invariant: a wider format moves no row. Each period has as many values as the first format has numbers, until
//! one is wider. From the period of that change on, each has as many as any format can have.

use std::ops::Range;

use crate::counter::COUNTER_END;
use crate::shape::Form;

pub(super) struct Grid {
    /// How many values each period before `wide_from` has, and each from there on.
    narrow: u64,
    wide: u64,
    wide_from: u64,
}

impl Grid {
    /// That of a ledger whose format was `first` when it was created.
    pub fn new(first: &Form, wide_from: Option<u64>) -> Self {
        let (narrow, wide) = match first.periods() {
            None => (COUNTER_END, COUNTER_END),
            Some(periods) => (first.room(), wide_from.map_or(first.room(), |_| periods.widest())),
        };
        Self { narrow, wide, wide_from: wide_from.unwrap_or(0) }
    }

    /// Whether its latest periods have values for so many numbers.
    pub fn holds(&self, room: u64) -> bool {
        room <= self.wide
    }

    fn zero(&self, period: u64) -> u64 {
        let narrow = period.min(self.wide_from).saturating_mul(self.narrow);
        narrow
            .saturating_add(period.saturating_sub(self.wide_from).saturating_mul(self.wide))
            .min(COUNTER_END)
    }

    pub fn values(&self, period: u64) -> Range<u64> {
        self.zero(period)..self.zero(period.saturating_add(1))
    }

    pub fn join(&self, period: u64, number: u64) -> Option<u64> {
        let values = self.values(period);
        values.start.checked_add(number).filter(|value| values.contains(value))
    }

    pub fn split(&self, value: u64) -> (u64, u64) {
        match value.checked_sub(self.zero(self.wide_from)) {
            None => (value / self.narrow, value % self.narrow),
            Some(beyond) => (self.wide_from + beyond / self.wide, beyond % self.wide),
        }
    }
}
