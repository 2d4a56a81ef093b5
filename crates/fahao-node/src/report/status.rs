//! How a sequence in use is doing. Worked out when asked, never per ID.
//!
//! A generator knows only how far its counter was at its own last grant. So these take `seen`, the value
//! at which a report has read the furthest counter, if one has.

use std::sync::atomic::Ordering::Relaxed;

use fahao_core::Error;
use fahao_core::notation::Big;
use fahao_core::protocol::numbering::Numbering;
use fahao_core::range::IdRange;

use super::ending::{Ending, is_sealed};
use super::health::sequence_trouble;
use super::preview::unlifted_skip;
use super::views::{HeldRange, Status, Trouble};
use crate::generators::{Generator, Numbers};

const MOST_RANGES: usize = 16;

impl Generator {
    /// How near its end it is, for this node.
    fn ending(&self, seen: Option<u64>) -> Option<Ending> {
        let now_ms = self.context.clock.now_ms();
        match &self.numbers {
            Numbers::Counter(counter) => {
                let (numbering, highest) = counter.reserver.progress();
                let held = counter.buffer.as_ref().map_or(0, |buffer| buffer.ring.level().held);
                let seen = seen.filter(|value| !is_sealed(&self.record(), &numbering, *value));
                Some(Ending::of_counter(&self.name, &numbering, highest.max(seen.unwrap_or(0)), held, now_ms))
            }
            Numbers::Snowflake(snowflake, _) => Some(Ending::of_layout(&self.name, &snowflake.bits, now_ms)),
            // Each key has an end of its own.
            Numbers::Ledger(ledger) if self.record().definition.keyed != Some(true) => {
                let numbering = Numbering::of(&self.record().plan().ok()?)?;
                Some(Ending::of_counter(&self.name, &numbering, ledger.carrier.reached()?, 0, now_ms))
            }
            Numbers::Keyed(_) | Numbers::Ledger(_) | Numbers::Uuid(..) => None,
        }
    }

    /// Its figures.
    pub fn status(&self, seen: Option<u64>) -> Status {
        let now_ms = self.context.clock.now_ms();
        let level = self.buffer().map(|buffer| buffer.ring.level());
        let mut status = Status { held: level.map(|level| Big(level.held)), ..Status::default() };
        status.waits = self.buffer().map_or(0, |buffer| buffer.waits());
        match &self.numbers {
            Numbers::Snowflake(snowflake, _) => {
                let (report, bits) = (snowflake.report(), snowflake.bits);
                let seconds_until = |unix_ms: i64| unix_ms.saturating_sub(now_ms).max(0) as f64 / 1000.0;
                let granted_until_ms =
                    report.grant.as_ref().map_or(0, |grant| bits.start_ms(grant.horizon + 1));
                status.runway_seconds = Some(seconds_until(granted_until_ms));
                status.worker = report.grant.map(|grant| grant.worker);
                status.free_slots = report.free_slots;
                status.lead_ms = Some(report.lead_ms);
                if level.is_none() {
                    status.waits = snowflake.waits.load(Relaxed);
                }
            }
            Numbers::Counter(_) | Numbers::Keyed(_) | Numbers::Ledger(_) | Numbers::Uuid(..) => {}
        }
        if let Some(ending) = self.ending(seen) {
            (status.headroom, status.ends_in_seconds) = (Some(ending.headroom), ending.ends_in_seconds);
        }
        status.failing = self.is_failing(seen);
        let rates = self.rates();
        (status.issued.0, status.rate) = (rates.issued, rates.per_second);
        if let (Numbers::Counter(_), Some(level)) = (&self.numbers, level) {
            status.runway_seconds = match rates.from_ring_per_second {
                _ if status.failing => Some(0.0),
                0.0 => None,
                rate => Some(level.held as f64 / rate),
            };
        }
        status
    }

    /// The first ranges in its ring.
    pub fn held_ranges(&self) -> Option<Vec<HeldRange>> {
        let ranges = self.buffer()?.ring.ranges().into_iter().take(MOST_RANGES);
        let numbering = match &self.numbers {
            Numbers::Counter(counter) => Some(counter.reserver.progress().0),
            _ => None,
        };
        let held = |(range, left): (IdRange, u64)| {
            let (period, first) = numbering.as_ref().map_or((None, range.first), |numbering| {
                let period = numbering.period_of(range.first + 1);
                (numbering.name(period), numbering.number(period, range.first))
            });
            HeldRange { period, range: IdRange { first, ..range }.into(), left: Big(left) }
        };
        Some(ranges.map(held).collect())
    }

    /// Whether its callers get an error now.
    pub(super) fn is_failing(&self, seen: Option<u64>) -> bool {
        !self.holds_any() && self.trouble(seen).is_some()
    }

    /// The error that callers get or soon will, if there is one.
    pub fn trouble(&self, seen: Option<u64>) -> Option<Error> {
        let trouble = match &self.numbers {
            Numbers::Counter(_) | Numbers::Keyed(_) | Numbers::Ledger(_) => {
                let own = self
                    .record()
                    .stoppage(&self.name, self.context.clock.now_ms())
                    .or_else(|| self.buffer()?.trouble());
                own.or_else(|| self.outage().filter(|_| !self.holds_any())).or_else(|| self.stall())
            }
            Numbers::Snowflake(snowflake, _) => snowflake.report().trouble,
            Numbers::Uuid(..) => None,
        };
        trouble.or_else(|| self.ending(seen)?.error)
    }

    pub(crate) fn troubles(&self, seen: Option<u64>) -> Vec<Trouble> {
        let skip = || unlifted_skip(&self.name, &self.record(), self.context.clock.now_ms());
        let warning = self.ending(seen).and_then(|ending| ending.warning).or_else(skip);
        self.trouble(seen)
            .map(|error| sequence_trouble(&self.context, &self.record(), error))
            .into_iter()
            .chain(warning)
            .collect()
    }

    /// The trouble of the first store of its counters, if all of them have one.
    fn outage(&self) -> Option<Error> {
        let trouble_of =
            |store: &str| self.context.stores.named(store).map_or_else(Some, |link| link.trouble());
        let troubles: Option<Vec<_>> = self.record().active().map(|at| trouble_of(&at.store)).collect();
        troubles?.into_iter().next()
    }

    /// Whether it could give callers what they ask for now without any store.
    fn holds_any(&self) -> bool {
        match &self.numbers {
            Numbers::Snowflake(snowflake, _) => snowflake.can_issue(),
            Numbers::Uuid(..) => true,
            _ => self.buffer().is_some_and(|buffer| buffer.ring.level().held > 0) && !self.has_refused(),
        }
    }

    /// Whether it could issue an ID now without the main store; `None` for UUIDs, which always can.
    pub(super) fn stands_alone(&self) -> Option<bool> {
        match &self.numbers {
            Numbers::Snowflake(..) => Some(self.holds_any()),
            Numbers::Uuid(..) => None,
            _ => Some(self.holds_any() || self.outage().is_none()),
        }
    }
}
