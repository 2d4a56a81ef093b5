//! How many IDs to reserve next.

/// A reservation is at most this many times what the process has issued, so that a burst or a
/// crash loop cannot burn the number space.
const GROWTH: u64 = 4;

/// The bounds on a reservation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizing {
    /// The least reserved.
    pub step: u64,
    /// The most reserved.
    pub max_step: u64,
    /// How long the IDs held should last.
    pub runway_ms: u64,
}

/// How many IDs a process had issued at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The monotonic time.
    pub at_ms: u64,
    /// IDs issued until then.
    pub issued: u64,
}

impl Sizing {
    /// The size of the next reservation, given the usage at the last one and now, and how many IDs
    /// callers are waiting for.
    pub fn next(&self, then: Usage, now: Usage, waiting: u64) -> u64 {
        let used = u128::from(now.issued.saturating_sub(then.issued));
        let elapsed_ms = u128::from(now.at_ms.saturating_sub(then.at_ms).max(1));
        // The ring is lowest with nine tenths of a range left, so a quarter more covers the runway.
        let for_runway = used * u128::from(self.runway_ms) * 5 / (4 * elapsed_ms);
        let paced = u64::try_from(for_runway).unwrap_or(u64::MAX).min(now.issued.saturating_mul(GROWTH));
        paced.max(waiting).max(self.step).min(self.max_step)
    }
}

/// The level at which to fetch the range after one of `size` IDs: when a tenth of it is used.
pub fn low_water(size: u64) -> u64 {
    size - size.div_ceil(10)
}
