//! The most that one node gives out in a time.
//!
//! Invariant: in no stretch of a quota's time does a [`Ration`] allow more than the quota.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use crate::error::Retry;
use crate::notation::{millis, parse_duration, show_duration};
use crate::{Error, Result, error};

const HOUR_MS: u64 = 3_600_000;
const LEAST_DEFAULT: u64 = 20_000_000;
/// What is taken within one part in this many of the time comes free together.
const PARTS: u64 = 64;
/// So many IDs are few. No node gives a hundred million in a millisecond by such requests.
pub const FEW: u64 = 256;
const MOST_A_MS: u64 = 100_000_000;

/// So many IDs in so long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    count: u64,
    per_ms: u64,
}

impl Quota {
    /// Reads `5000000/1h`, or `none`.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(None);
        }
        let read = |(count, time): (&str, &str)| {
            let (count, per_ms) = (count.trim().parse().ok()?, millis(parse_duration(time).ok()?));
            (count > 0 && per_ms > 0).then_some(Self { count, per_ms })
        };
        text.split_once('/').and_then(read).map(Some).ok_or_else(|| {
            error!(BadRequest, "{text:?} is no quota; write a count and a time, as in 5000000/1h, or none")
        })
    }

    /// The default of a counter with so many `numbers`.
    pub fn of_counter(numbers: u64) -> Self {
        Self { count: (numbers / 100).max(LEAST_DEFAULT), per_ms: HOUR_MS }
    }

    /// Whether requests for a [`FEW`] IDs each could ever use it up.
    pub fn limits_few(&self) -> bool {
        self.count / self.per_ms < MOST_A_MS
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, show_duration(Duration::from_millis(self.per_ms)))
    }
}

/// What has lately been taken under a quota.
#[derive(Debug, Default)]
pub struct Ration {
    /// Oldest first.
    parts: VecDeque<Part>,
    taken: u64,
}

#[derive(Debug)]
struct Part {
    first_ms: u64,
    last_ms: u64,
    count: u64,
}

impl Ration {
    /// How many `quota` allows at `now_ms`.
    pub fn left(&mut self, quota: Quota, now_ms: u64) -> u64 {
        while let Some(part) =
            self.parts.pop_front_if(|part| now_ms.saturating_sub(part.last_ms) > quota.per_ms)
        {
            self.taken -= part.count;
        }
        quota.count.saturating_sub(self.taken)
    }

    /// Takes `count`, if `quota` allows that. `whose` names its owner in the refusal.
    pub fn take(&mut self, quota: Quota, count: u64, now_ms: u64, whose: fmt::Arguments<'_>) -> Result<()> {
        let left = self.left(quota, now_ms);
        if count > left {
            return Err(self.refusal(quota, count, left, now_ms, whose));
        }
        self.taken += count;
        match self.parts.back_mut() {
            Some(part) if now_ms.saturating_sub(part.first_ms) <= quota.per_ms / PARTS => {
                part.last_ms = part.last_ms.max(now_ms);
                part.count += count;
            }
            _ => self.parts.push_back(Part { first_ms: now_ms, last_ms: now_ms, count }),
        }
        Ok(())
    }

    /// Forgets `count` of those that were taken at `taken_ms`, and not given out after all.
    pub fn give_back(&mut self, count: u64, taken_ms: u64) {
        if let Some(part) = self.parts.iter_mut().rfind(|part| part.first_ms <= taken_ms) {
            let count = count.min(part.count);
            part.count -= count;
            self.taken -= count;
        }
    }

    #[cold]
    fn refusal(&self, quota: Quota, count: u64, left: u64, now_ms: u64, whose: fmt::Arguments<'_>) -> Error {
        let mut taken = self.taken;
        let makes_room = |part: &&Part| {
            taken -= part.count;
            quota.count.saturating_sub(taken) >= count
        };
        let age_ms = self.parts.iter().find(makes_room).map_or(0, |part| now_ms.saturating_sub(part.last_ms));
        let seconds = quota.per_ms.saturating_sub(age_ms) / 1000 + 1;
        let cure = match count > quota.count {
            true => "ask for fewer".into(),
            false => format!("try again in {seconds} s"),
        };
        let error = error!(
            Overloaded,
            "{whose} has the quota {quota} on this node, which leaves {left} IDs now, not {count}; {cure}, or have \
             the quota raised"
        );
        // Half, so that one client does not take all that is left to several.
        error.with_retry(Retry::new(seconds, left.div_ceil(2)))
    }
}
