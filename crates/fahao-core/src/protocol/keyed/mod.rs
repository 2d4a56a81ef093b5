//! Counting by key. An [`Addition`] serves most requests in one trip. For the rest a node reads the
//! key's row, works out the answers here, and writes the result on condition that nobody else has.
//!
//! Invariant: within a generation no value is granted twice, and a generation ends only by a
//! deletion or an expiry that the definition allows.

mod command;
mod desk;
mod footing;
mod settle;
mod way_back;

pub use self::command::{Answer, Command, Expiry, Only, Standing, When};
pub use self::desk::{Desk, Touched};
pub use self::footing::{Footing, Opening};
pub use self::settle::{Settled, is_wrong_kind, settle, wrong_kind};
pub use self::way_back::{Survey, WayBack};
use super::advance::Advance;
use super::numbering::{Numbering, Period};
use crate::counter::Value;
use crate::keys::{Addition, KeyRow};
use crate::notation::Big;
use crate::record::{Floor, Hold, KeyLimits, Location};
use crate::{Result, refuse};

/// What holds for all the keys in one store, in one period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// How numbers are granted.
    pub addition: Addition,
    /// The value of the period's number 0.
    pub zero: u64,
    /// Where a key would begin if nothing had been skipped.
    start: u64,
    /// Whether any key may have had numbers that the store has lost.
    is_skipping: bool,
    /// What can be done for more numbers.
    remedy: &'static str,
}

impl Bounds {
    /// The bounds in `period`, or in that of the floor if that is later.
    pub fn new(numbering: &Numbering, limits: &KeyLimits, period: Period) -> Self {
        let period = period.max(numbering.period_of(limits.floor));
        let values = numbering.values(period);
        let unlifted = limits.unlifted(values.start);
        let start = values.start.max(limits.floor);
        let floor = start.saturating_add(unlifted).min(values.end);
        Self {
            addition: Addition { floor, ceiling: values.end, skipped: limits.skipped },
            zero: numbering.value(period, 0),
            start,
            is_skipping: unlifted > 0,
            remedy: numbering.remedy(),
        }
    }

    /// How many numbers a new key has.
    pub fn room(&self) -> u64 {
        self.addition.ceiling - self.addition.floor
    }

    /// The first value that `row` may grant, with the skips that it has yet to take.
    pub fn next_of(&self, row: &KeyRow) -> u64 {
        let Addition { floor, ceiling, skipped } = self.addition;
        if row.next <= self.zero {
            return floor;
        }
        let skip = skipped.saturating_sub(row.skipped);
        row.next.max(self.start).saturating_add(skip).min(ceiling).max(floor).max(row.next)
    }

    /// Whether the key of `row`, though it seems to have ended, may have been kept alive in the lost time.
    pub fn may_live_on(&self, row: &KeyRow) -> bool {
        self.is_skipping && row.skipped < self.addition.skipped && row.next > self.zero && !row.is_hash()
    }

    /// What a caller sees of `row`, unless its key has ended.
    pub fn standing(&self, row: &KeyRow, now_ms: i64) -> Option<Standing> {
        (row.is_live(now_ms) && row.next > self.zero).then(|| Standing {
            last: if row.is_hash() { 0 } else { self.next_of(row) - 1 - self.zero },
            is_hash: row.is_hash(),
            ttl_ms: (row.expires_ms != 0).then(|| row.expires_ms - now_ms),
        })
    }
}

/// Raises all the keys of `name` at `location`: to a floor, or each by a margin, which ends the hold that was `seen`.
pub fn advance_all(
    name: &str,
    numbering: &Numbering,
    (location, seen): (&mut Location, Option<Hold>),
    today: Period,
    advance: Advance,
) -> Result<()> {
    let bounds = Bounds::new(numbering, &location.keys, today);
    let (start, last) = (Value(bounds.zero + numbering.plan.start), numbering.plan.end - 1);
    match advance {
        Advance::To(Big(number)) if number > last => {
            refuse!(BadRequest, "{name:?} ends at {last}, so it cannot advance to {number}")
        }
        Advance::By(Big(margin)) if margin > bounds.room() / 2 => refuse!(
            BadRequest,
            "a margin of {margin} is more than half of the {} numbers that a key of {name:?} has; give a smaller one",
            bounds.room()
        ),
        Advance::To(_) | Advance::By(Big(0)) if location.hold_from(start).is_some() => refuse!(
            Conflict,
            "the keys of {name:?} have lost grants, and each stands elsewhere; advance them by a margin"
        ),
        Advance::To(Big(number)) => location.keys.floor = location.keys.floor.max(bounds.zero + number),
        Advance::By(Big(by)) => location.release(seen, Floor::Keys { by, start }),
    }
    Ok(())
}
