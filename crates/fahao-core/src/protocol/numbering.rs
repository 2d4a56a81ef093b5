//! A counter's values, as periods and the numbers within them. A counter without `reset` has one period.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::counter::COUNTER_END;
use crate::limits::MAX_ID;
use crate::plan::{CounterPlan, Plan, Source};
use crate::shape::Periods;

/// A store's clock that is ahead of a node's by more than this may be the wrong one.
const MOST_AHEAD_MS: i64 = 6 * 86_400_000;
/// The longest day, at a change of daylight saving time.
const LONGEST_DAY_MS: i64 = 25 * 3_600_000;

/// One period, counted from the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Period(u64);

impl Period {
    /// The one after it.
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// The one before it, or else the first.
    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

/// How one counter's values become numbers.
#[derive(Clone, Debug)]
pub struct Numbering {
    /// The numbers of each period.
    pub plan: CounterPlan,
    periods: Option<Periods>,
    /// How many numbers its transforms have room for.
    room: u64,
    can_widen: bool,
}

impl Numbering {
    /// The numbering of `plan`, if it is a counter's.
    pub fn of(plan: &Plan) -> Option<Self> {
        let Source::Counter(counter) = plan.source else { return None };
        let form = &plan.form;
        Some(Self {
            plan: counter,
            periods: form.periods().cloned(),
            room: form.room(),
            can_widen: form.can_widen(),
        })
    }

    /// Whether it has more than one period.
    pub fn resets(&self) -> bool {
        self.periods.is_some()
    }

    /// The period of a counter that stands at `value`. One that has used up a period is still in it.
    pub fn period_of(&self, value: u64) -> Period {
        Period(self.periods.as_ref().map_or(0, |periods| periods.split(value.saturating_sub(1)).0))
    }

    /// The name of `period`, if it has more than one.
    pub fn name(&self, period: Period) -> Option<String> {
        self.periods.as_ref().map(|periods| periods.name(period.0))
    }

    /// The value of `number` in `period`. Past the last period, all are the counter's end.
    pub fn value(&self, period: Period, number: u64) -> u64 {
        let value = self.periods.as_ref().map_or(Some(number), |periods| periods.join(period.0, number));
        value.unwrap_or(COUNTER_END)
    }

    /// The values that `period` can grant.
    pub fn values(&self, period: Period) -> Range<u64> {
        self.value(period, self.plan.start)..self.value(period, self.plan.end)
    }

    /// The number that `value` is in `period`; 0 if it lies before that.
    pub fn number(&self, period: Period, value: u64) -> u64 {
        value.saturating_sub(self.value(period, 0))
    }

    /// The share of its numbers that is left at `unix_ms` to a node that holds `held` of them, if the
    /// counter stands at `value`. With resets, it is the share of the present period.
    pub fn headroom(&self, value: u64, held: u64, unix_ms: i64) -> f64 {
        let CounterPlan { start, end, .. } = self.plan;
        let period = self.period_of(value).max(self.period_at(unix_ms));
        let granted = self.number(period, value).clamp(start, end);
        (((end - granted) as f64 + held as f64) / (end - start) as f64).min(1.0)
    }

    /// What can be done for more numbers.
    pub fn remedy(&self) -> &'static str {
        if self.plan.end < self.room.min(MAX_ID) {
            "raise max, or move callers to a wider sequence"
        } else if self.can_widen {
            "widen the format's {id:WIDTH}, with `fahao sequence set NAME --format`"
        } else {
            "move callers to a wider sequence, since this one's IDs have no room for more"
        }
    }

    /// The period that holds `unix_ms`.
    pub fn period_at(&self, unix_ms: i64) -> Period {
        Period(self.periods.as_ref().map_or(0, |periods| periods.at(unix_ms).0))
    }

    /// The period at `unix_ms`, and the times for which that stands on a node's clock that shows `node_ms`.
    pub fn today(&self, node_ms: i64, unix_ms: i64) -> (Period, Range<i64>) {
        let Some(periods) = &self.periods else { return (Period(0), i64::MIN..i64::MAX) };
        let (period, times) = periods.at(unix_ms);
        let [start, end] = [times.start, times.end].map(|time_ms| time_ms.saturating_add(node_ms - unix_ms));
        (Period(period), start..end)
    }

    /// Whether going from one period to the other is more than the next day's beginning.
    pub fn is_leap(&self, from: Period, to: Period) -> bool {
        let begins_ms =
            |period: Period| self.periods.as_ref().map_or(0, |periods| periods.begins_ms(period.0));
        begins_ms(to).saturating_sub(begins_ms(from)) > LONGEST_DAY_MS
    }

    /// The first day of `period`, for messages.
    pub fn date(&self, period: Period) -> String {
        self.periods
            .as_ref()
            .map(|periods| periods.beginning(period.0).date().to_string())
            .unwrap_or_default()
    }
}

/// Whether one clock is days ahead of another.
pub fn is_far_ahead(one_ms: i64, other_ms: i64) -> bool {
    one_ms - other_ms > MOST_AHEAD_MS
}
