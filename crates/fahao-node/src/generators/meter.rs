//! How fast a generator issues.

use std::time::Duration;

/// How often a reading is kept, and how many. A rate is measured from the oldest: over 6 to 8 seconds.
pub(super) const INTERVAL: Duration = Duration::from_secs(2);
const KEPT: usize = 4;
/// A trickle is measured over 30 to 60 seconds instead, where one ID more or less matters little. It is
/// fewer than so many IDs in the short time, and ten times that in the long.
const TRICKLE: u64 = 10;
const LONG_MS: u64 = 30_000;

/// How many IDs a generator had issued at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub at_ms: u64,
    pub issued: u64,
    /// Those of them that came from its ring, as leases do not.
    pub from_ring: u64,
}

/// What a meter shows.
pub(crate) struct Rates {
    /// The count, which never falls even where a reading is a little off.
    pub issued: u64,
    pub per_second: f64,
    pub from_ring_per_second: f64,
}

pub(crate) struct Meter {
    /// Oldest first.
    readings: [Reading; KEPT],
    earlier: [Reading; 2],
    highest: u64,
    /// The rate that was last shown.
    shown: f64,
}

impl Meter {
    pub fn new(at_ms: u64) -> Self {
        let first = Reading { at_ms, issued: 0, from_ring: 0 };
        Self { readings: [first; KEPT], earlier: [first; 2], highest: 0, shown: 0.0 }
    }

    pub fn keep(&mut self, now: Reading) {
        self.readings[0] = now;
        self.readings.rotate_left(1);
        if now.at_ms.saturating_sub(self.earlier[1].at_ms) >= LONG_MS {
            self.earlier = [self.earlier[1], now];
        }
    }

    pub fn read(&mut self, now: Reading) -> Rates {
        // The longer time of a trickle must not bring back a rate that has fallen.
        let most = if now.issued > self.highest { f64::INFINITY } else { self.shown };
        self.highest = self.highest.max(now.issued);
        let since = |then: Reading| now.issued.saturating_sub(then.issued);
        let is_trickle = since(self.readings[0]) < TRICKLE && since(self.earlier[0]) < 10 * TRICKLE;
        let then = if is_trickle { self.earlier[0] } else { self.readings[0] };
        let seconds = now.at_ms.saturating_sub(then.at_ms).max(1000) as f64 / 1000.0;
        self.shown = most.min(since(then) as f64 / seconds);
        Rates {
            issued: self.highest,
            per_second: self.shown,
            from_ring_per_second: now.from_ring.saturating_sub(then.from_ring) as f64 / seconds,
        }
    }
}

impl super::Generator {
    pub(crate) fn rates(&self) -> Rates {
        self.meter.lock().read(self.reading())
    }

    pub(crate) fn reading(&self) -> Reading {
        let from_ring = self.buffer().map_or(0, |buffer| buffer.ring.level().issued);
        Reading { at_ms: self.context.host.mono_ms(), issued: self.issued(), from_ring }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_only_falls_once_drawing_has_stopped() {
        let (mut meter, mut rates) = (Meter::new(0), Vec::new());
        for second in (2..90).step_by(2) {
            let now = Reading { at_ms: second * 1000, issued: 5 * second.min(14), from_ring: 0 };
            meter.keep(now);
            rates.push(meter.read(now).per_second);
        }
        assert_eq!((rates[6], rates.last()), (5.0, Some(&0.0)));
        assert!(rates[6..].is_sorted_by(|earlier, later| earlier >= later), "{rates:?}");
    }
}
