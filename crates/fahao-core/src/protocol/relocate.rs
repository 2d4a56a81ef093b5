//! Moving a counter to another, in any store, while it is being served.
//!
//! Each step is a change to the record in the old counter's store, so of two movers one wins.
//!
//! Invariant: the old counter is sealed only at or below the handover in the record, and nobody
//! reserves from the new one before it has reached that. So a move can be broken off anywhere, and
//! anyone can finish it, turn it to another target, or call it off.
//!
//! A seal speaks only for the grants of its own server. A recovery keeps those of others as the floor
//! of the line, which the handover must have reached before the move is finished.

use std::ops::Range;

use super::numbering::{Numbering, Period};
use crate::counter::COUNTER_END;
use crate::record::{Location, Move, Origin, REDATED, Redating, SequenceRecord};
use crate::{Error, Result, error, refuse};

/// Nearer to its end than this, a counter that is used up could be taken for a sealed one.
const MOVABLE_BELOW: u64 = COUNTER_END - (1 << 42);

/// The refusal when another move or abort has come first.
pub fn overtaken(name: &str) -> Error {
    error!(Conflict, "{name:?} has just been moved by someone else; look at it again")
}

/// The one counter of a sequence that can move.
pub fn source(record: &SequenceRecord) -> Result<&Location> {
    match record.locations.as_slice() {
        _ if record.is_keyed() => {
            refuse!(BadRequest, "keys stay in the stores that they were created in; use a new sequence")
        }
        _ if record.is_ledger() => refuse!(BadRequest, "a ledger stays in the store that it was created in"),
        [location] if record.is_counter() && record.definition.stripes.is_none() => Ok(location),
        _ => refuse!(
            BadRequest,
            "only a counter without stripes can move; a striped one takes a further stripe instead"
        ),
    }
}

/// Whether the counter is in `store`, with no move under way.
pub fn is_at_rest_in(record: &SequenceRecord, store: &str) -> bool {
    record.moving.is_none() && source(record).is_ok_and(|location| location.store == store)
}

/// Begins to move the counter `from`, or turns a move that has begun toward `to`.
pub fn begin(name: &str, record: &mut SequenceRecord, from: &Location, to: Move) -> Result<()> {
    if source(record)?.id() != from.id() || record.left.contains(&to.to.id()) {
        return Err(overtaken(name));
    }
    let handover = match record.moving.clone() {
        Some(begun) if begun.to.identity == to.to.identity && begun.redating == to.redating => return Ok(()),
        Some(Move { handover: None, to: begun, .. }) => refuse!(
            Conflict,
            "a move of {name:?} to {0:?} was left half-way with no handover on record; move it to {0:?} first",
            begun.store
        ),
        Some(begun) => {
            record.leave(begun.to.id());
            begun.handover
        }
        None => Some(0),
    };
    record.moving = Some(Move { handover, ..to });
    Ok(())
}

/// Where to try to seal a counter that stands at `value`. If it stood at `earlier` before the
/// last try, others are reserving, and this leaves room for them.
pub fn next_handover(name: &str, numbering: &Numbering, earlier: Option<u64>, value: u64) -> Result<u64> {
    if value >= MOVABLE_BELOW {
        refuse!(Exhausted, "{name:?} is too near the highest ID to be moved");
    }
    let period = numbering.period_of(value);
    // The jump to a new period is not use, and doubling it would carry the date ahead.
    let earlier = earlier.filter(|earlier| numbering.period_of(*earlier) == period);
    let room = earlier.map_or(0, |earlier| value.saturating_sub(earlier).saturating_mul(2));
    Ok(value.saturating_add(room).min(numbering.values(period).end).max(value).max(1))
}

/// Allows the old counter to be sealed at or below `handover`.
pub fn offer(name: &str, record: &mut SequenceRecord, to: &Location, handover: u64) -> Result<()> {
    let moving = record.moving.as_mut().filter(|moving| moving.to.id() == to.id());
    let moving = moving.ok_or_else(|| overtaken(name))?;
    moving.handover = moving.handover.max(Some(handover));
    Ok(())
}

/// The value that the new counter must reach before the move is finished, now that the old one is
/// at its end. `None` if it did not come there by this move.
pub fn first_value(moving: &Move) -> Option<u64> {
    match (moving.handover, moving.redating) {
        (Some(0), _) => None,
        (_, Some(redating)) => Some(redating.starts_at),
        (handover, None) => Some(handover.unwrap_or(0)),
    }
}

/// Makes the target of `moving` the sequence's counter. The old one must be sealed, and the new
/// one at [`first_value`]. Does nothing if the record has gone on meanwhile, and only raises a handover
/// that is below the `floor` of the old counter's line.
pub fn finish(record: &mut SequenceRecord, numbering: &Numbering, moving: &Move, floor: u64) {
    let is_current =
        |current: &mut Move| current.to.id() == moving.to.id() && current.handover == moving.handover;
    let Some(moving) = record.moving.take_if(is_current) else { return };
    if moving.handover.unwrap_or(0) < floor {
        record.moving = Some(Move { handover: Some(floor), ..moving });
        return;
    }
    let Some(from) = record.locations.pop() else { return };
    let (begins, mut to) = (first_value(&moving).unwrap_or(0), moving.to);
    match moving.redating {
        Some(redating) => begin_era(record, numbering, redating.spent_from..moving.handover.unwrap_or(0)),
        None => to.take_stops_of(&from),
    }
    to.begins = to.begins.max(begins);
    record.definition = record.effective();
    record.definition.store = Some(to.store.clone());
    record.origin = Origin::Fahao;
    record.row_step = None;
    record.born_in.get_or_insert_with(|| from.identity.clone());
    record.leave(from.id());
    record.locations.push(to);
}

/// Calls `moving` off. The old counter must stand above its handover, unsealed, so that no seal
/// which is still on its way can land. Does nothing if the record has gone on meanwhile.
pub fn call_off(record: &mut SequenceRecord, moving: &Move) {
    if record.moving.take_if(|current| current == moving).is_some() {
        record.leave(moving.to.id());
    }
}

/// Plans the way back to `today` for a counter that a wrong date has taken to `value`. `number` is
/// the operator's word that today's numbers from it on are unused, and all until the wrong date.
pub fn plan_redating(
    name: &str,
    record: &SequenceRecord,
    numbering: &Numbering,
    value: u64,
    today: Period,
    number: Option<u64>,
) -> Result<Redating> {
    let wrong = numbering.period_of(value);
    if wrong <= today {
        refuse!(
            BadRequest,
            "the counter of {name:?} is not at a date in the future; there is nothing to take back"
        );
    }
    if number.is_some_and(|number| !(1..numbering.plan.end).contains(&number)) {
        refuse!(BadRequest, "the numbers of {name:?} are from 1 to {}", numbering.plan.end - 1);
    }
    let values = numbering.values(today);
    let asked = numbering.value(today, number.unwrap_or(1));
    let leap = record.leaps.iter().rfind(|leap| leap.start <= values.end && values.end <= leap.end);
    match (leap, number) {
        (Some(leap), _) => Ok(Redating { starts_at: asked.max(leap.start), spent_from: leap.end }),
        (None, Some(_)) => Ok(Redating { starts_at: asked, spent_from: numbering.values(wrong).start }),
        (None, None) => refuse!(
            Conflict,
            "the counter of {name:?} is at {}, and fahao has no record of how it came there; look up today's \
             highest number, and run `fahao sequence redate {name:?} --from NUMBER` with a higher one",
            numbering.date(wrong)
        ),
    }
}

/// Records as spent what of `passed` the counter did not leap over.
fn begin_era(record: &mut SequenceRecord, numbering: &Numbering, passed: Range<u64>) {
    // From the start of its period, since a reservation is lifted only if its floor is spent.
    let whole = |from: u64, end: u64| numbering.values(numbering.period_of(from + 1)).start.min(from)..end;
    let mut from = passed.start;
    for leap in std::mem::take(&mut record.leaps) {
        if passed.contains(&leap.start) && from <= leap.start {
            record.spent.push(whole(from, leap.start));
            from = leap.end;
        }
    }
    record.spent.push(whole(from, passed.end));
    record.era += 1;
    record.needs.insert(REDATED.into());
}
