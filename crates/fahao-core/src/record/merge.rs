//! Joining two copies of one record, such as a store's and the one that a node remembers.
//!
//! Invariant: no floor, hold, stripe, move or maximum of either copy is lost, nor anything in a ledger's
//! books, and merging again changes nothing. Of the rest, the later change wins.

use super::{CounterId, Location, Origin, Revisions, SequenceRecord};
use crate::limits::MAX_ID;
use crate::{Result, refuse};

/// How many counters that it has left, and how many leaps, a record keeps.
const KEPT: usize = 16;

impl SequenceRecord {
    /// Both copies as one. Where nothing decides, `self` stands. Fails if they are not one sequence.
    pub fn merged(&self, other: &Self) -> Result<Self> {
        if self == other {
            return Ok(self.clone());
        }
        if let Some(difference) = other.redefinition(self) {
            refuse!(Conflict, "{difference}");
        }
        let (ahead, behind) = if self.has_moved_on_from(other)? { (self, other) } else { (other, self) };
        let mut merged = ahead.clone();
        merged.take_locations(behind, other.created_unix_ms < self.created_unix_ms)?;
        merged.take_moves(behind);
        merged.take_settings(self, other);
        for (key, value) in &behind.unknown {
            if behind.revision > ahead.revision || !merged.unknown.contains_key(key) {
                merged.unknown.insert(key.clone(), value.clone());
            }
        }
        merged.needs.extend(behind.needs.iter().cloned());
        merged.setbacks.extend(&behind.setbacks);
        merged.books.merge(&behind.books);
        if let Some((_, format)) = merged.books.formats.last() {
            merged.definition.format.clone_from(format);
        }
        merged.created_unix_ms = self.created_unix_ms.min(other.created_unix_ms);
        Ok(merged)
    }

    /// Whether a store that once confirmed this record, and now has the unrelated `stored`, has
    /// forgotten it and had another sequence created in its place.
    pub fn was_displaced_by(&self, stored: &Self) -> bool {
        self.origin == Origin::Fahao && self.created_unix_ms < stored.created_unix_ms
    }

    /// Whether its location is at least as recent as that of `other`.
    fn has_moved_on_from(&self, other: &Self) -> Result<bool> {
        let is_striped = self.definition.stripes.is_some();
        let (Some(ours), Some(theirs), false) = (self.locations.first(), other.locations.first(), is_striped)
        else {
            return Ok(true);
        };
        if ours.id() == theirs.id() {
            Ok(self.era >= other.era)
        } else if self.left.contains(&theirs.id()) {
            Ok(true)
        } else if other.left.contains(&ours.id()) {
            Ok(false)
        } else if self.created_unix_ms == other.created_unix_ms {
            // A stored record may not say what it has left.
            Ok(self.revision >= other.revision)
        } else {
            refuse!(Conflict, "numbers come from another counter, in store {:?}", theirs.store)
        }
    }

    fn take_locations(&mut self, behind: &Self, is_older: bool) -> Result<()> {
        let is_striped = self.definition.stripes.is_some();
        let is_spread = self.definition.spread.is_some();
        let (is_rows, is_keyed) = (self.origin == Origin::TinyId, self.is_keyed());
        for theirs in &behind.locations {
            let is_same = |ours: &&mut Location| match is_rows {
                true => ours.store == theirs.store,
                false => ours.offset == theirs.offset,
            };
            match self.locations.iter_mut().find(is_same) {
                Some(ours) if (is_striped || is_spread) && !is_rows && ours.id() != theirs.id() => refuse!(
                    Conflict,
                    "offset {} belongs to store {:?}, not to {:?}",
                    ours.offset,
                    theirs.store,
                    ours.store
                ),
                Some(ours) if self.era == behind.era => ours.take_limits_of(theirs),
                Some(ours) if is_keyed => ours.take_past_keys(theirs, behind.era),
                Some(_) => {}
                None => self.add_stripe(theirs, behind)?,
            }
        }
        // The first stripe's store decides among nodes, so all must have the same one first.
        if is_older && is_striped {
            let place = |ours: &Location| behind.locations.iter().position(|theirs| theirs.id() == ours.id());
            self.locations.sort_by_key(|ours| place(ours).unwrap_or(usize::MAX));
        }
        Ok(())
    }

    fn add_stripe(&mut self, stripe: &Location, from: &Self) -> Result<()> {
        let offset = from.definition.stripes.as_ref().and_then(|stripes| stripes.get(&stripe.store));
        let stripes = self.definition.stripes.get_or_insert_default();
        if let Some(ours) = stripes.insert(stripe.store.clone(), *offset.unwrap_or(&stripe.offset)) {
            refuse!(Conflict, "stripe {:?} has offset {}, not {ours}", stripe.store, stripe.offset);
        }
        self.locations.push(stripe.clone());
        Ok(())
    }

    fn take_moves(&mut self, behind: &Self) {
        let here: Vec<CounterId> = self.locations.iter().map(Location::id).collect();
        let is_moved = self.definition.stripes.is_none();
        let moved_from = behind.locations.first().filter(|from| is_moved && !here.contains(&from.id()));
        let left: Vec<CounterId> = self.left.iter().chain(&behind.left).cloned().collect();
        let (older, newer) = match behind.revision > self.revision {
            true => (std::mem::take(&mut self.left), behind.left.clone()),
            false => (behind.left.clone(), std::mem::take(&mut self.left)),
        };
        let older = older.into_iter().filter(|id| !newer.contains(id));
        older.chain(newer.clone()).chain(moved_from.map(Location::id)).for_each(|id| self.leave(id));
        if self.is_counter() && self.born_in.is_none() {
            self.born_in = behind.born_in.clone().or(moved_from.map(|from| from.identity.clone()));
        }

        let is_open = |id: CounterId| !left.contains(&id) && !here.contains(&id);
        let ours = self.moving.take().filter(|moving| is_open(moving.to.id()));
        let theirs = behind.moving.clone().filter(|moving| moved_from.is_none() && is_open(moving.to.id()));
        self.moving = match (ours, theirs) {
            (Some(ours), Some(theirs))
                if ours.to.id() == theirs.to.id() && ours.handover < theirs.handover =>
            {
                Some(theirs)
            }
            (ours, theirs) => ours.or(theirs),
        };
        if self.era == behind.era {
            behind.leaps.iter().for_each(|leap| self.note_leap(leap.clone()));
        }
    }

    /// Takes the tunable keys and the phase from whichever copy changed each last.
    fn take_settings(&mut self, ours: &Self, theirs: &Self) {
        let (our_revisions, their_revisions) = (ours.revisions(), theirs.revisions());
        let tuned = if their_revisions.definition > our_revisions.definition { theirs } else { ours };
        let placed = std::mem::replace(&mut self.definition, tuned.definition.clone());
        if self.origin != tuned.origin {
            self.definition = tuned.effective();
        }
        self.definition.store = placed.store;
        self.definition.stride = placed.stride;
        self.definition.stripes = placed.stripes;
        self.definition.database_offset =
            [tuned, ours, theirs].iter().find_map(|copy| copy.definition.database_offset);
        let highest = [tuned, ours, theirs].map(|copy| copy.definition.max);
        self.definition.max = highest.into_iter().rev().max_by_key(|max| max.unwrap_or(MAX_ID)).flatten();

        let is_theirs = (their_revisions.phase, theirs.phase) > (our_revisions.phase, ours.phase);
        let phased = if is_theirs { theirs } else { ours };
        self.phase = phased.phase;
        self.unfinished = phased.unfinished;

        self.revision = ours.revision.max(theirs.revision);
        let revisions = Revisions {
            definition: our_revisions.definition.max(their_revisions.definition),
            phase: our_revisions.phase.max(their_revisions.phase),
        };
        let implied = Revisions { definition: self.revision, phase: self.revision };
        self.revisions = Some(revisions).filter(|_| ours.revisions.is_some() || revisions != implied);
    }

    /// Notes that the counter `id` is not used, and never will be again.
    pub(crate) fn leave(&mut self, id: CounterId) {
        if !self.left.contains(&id) {
            self.left.push(id);
            self.left.drain(..self.left.len().saturating_sub(KEPT));
        }
    }

    /// Notes that the counter has passed `leap` without granting it.
    pub fn note_leap(&mut self, leap: std::ops::Range<u64>) {
        if !self.leaps.contains(&leap) {
            self.leaps.push(leap);
            self.leaps.sort_by_key(|leap| (leap.start, leap.end));
            self.leaps.drain(..self.leaps.len().saturating_sub(KEPT / 4));
        }
    }
}

impl Location {
    fn take_limits_of(&mut self, other: &Self) {
        self.take_stops_of(other);
        self.keys.merge(&other.keys);
        self.shelves.merge(&other.shelves);
        self.removed |= other.removed;
        for (key, value) in &other.unknown {
            self.unknown.entry(key).or_insert_with(|| value.clone());
        }
    }
}
