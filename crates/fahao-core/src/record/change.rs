//! The changes that operators and rows make to a record.

use serde_json::{Map, Value};

use super::{Location, Origin, Phase, Revisions, SequenceRecord};
use crate::definition::{Definition, change};
use crate::limits::MAX_ID;
use crate::{Result, refuse};

impl SequenceRecord {
    /// This record after `change`, under a new revision if that changed anything.
    pub fn revised(&self, now_ms: i64, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        let mut new = self.clone();
        change(&mut new)?;
        if new != *self {
            let revision = now_ms.max(self.revision + 1);
            let Revisions { definition, phase } = self.revisions();
            new.revision = revision;
            new.revisions = Some(Revisions {
                definition: if new.definition == self.definition { definition } else { revision },
                phase: if new.phase == self.phase { phase } else { revision },
            });
        }
        Ok(new)
    }

    /// The same for a change to the counter of `location`, if that is still in use.
    pub fn with_location(
        &self,
        now_ms: i64,
        location: &Location,
        change: impl Fn(&mut Location),
    ) -> Result<Self> {
        self.revised(now_ms, |record| {
            record.locations.iter_mut().filter(|other| other.id() == location.id()).for_each(change);
            Ok(())
        })
    }

    /// Applies a JSON merge patch to the definition, if that is safe. A stripe that the patch
    /// takes out is removed; the caller gives a location to each that it adds.
    pub fn patch(&mut self, patch: &Value) -> Result<()> {
        let old = self.effective();
        let stored_stripes = self.definition.stripes.clone().unwrap_or_default();
        self.definition = change::patched(&self.definition, patch)?;
        if let Some(stripes) = &mut self.definition.stripes {
            for (store, offset) in stored_stripes {
                let is_taken_out = !stripes.contains_key(&store);
                if *stripes.entry(store.clone()).or_insert(offset) != offset {
                    refuse!(
                        Conflict,
                        "the stripe {store:?} keeps offset {offset} for good; add another instead"
                    );
                }
                let location = self.locations.iter_mut().find(|location| location.store == store);
                location.into_iter().for_each(|location| location.removed |= is_taken_out);
            }
        }
        let new = self.effective();
        if self.origin != Origin::Fahao && new.stripes != old.stripes {
            refuse!(Conflict, "it takes its stripes from TinyID's rows; change tinyid_stores instead");
        }
        if old.stripes.is_some() && self.active().next().is_none() {
            refuse!(Conflict, "its last stripe cannot be removed; add another first, or retire the sequence");
        }
        self.check_stripes_named_in(patch)?;
        change::check_change(&old, &new)?;
        // With the removed stripes, whose offsets are never given out again.
        crate::plan::Plan::new(&Definition { stripes: self.definition.stripes.clone(), ..new }).map(drop)
    }

    fn check_stripes_named_in(&self, patch: &Value) -> Result<()> {
        let mut named = patch["stripes"].as_object().into_iter().flatten();
        match named.find(|(store, offset)| !offset.is_null() && self.removed_stripe(store).is_some()) {
            Some((store, _)) => refuse!(
                Conflict,
                "the stripe {store:?} was removed for good; add that store under another name, on a spare offset"
            ),
            None => Ok(()),
        }
    }

    /// The stripes of the definition that have no location yet.
    pub fn unplaced_stripes(&self) -> Vec<(String, u64)> {
        let is_placed = |store: &String| self.locations.iter().any(|location| location.store == *store);
        let stripes = self.definition.stripes.iter().flatten();
        stripes
            .filter(|(store, _)| !is_placed(store))
            .map(|(store, offset)| (store.clone(), *offset))
            .collect()
    }

    /// Takes out of a file's `keys` those that an operator has since overtaken for good, and names them.
    pub fn drop_overtaken(&self, keys: &mut Map<String, Value>, file: &Definition) -> Vec<&'static str> {
        let mut overtaken = Vec::new();
        if file.max.is_some_and(|max| max < self.definition.max.unwrap_or(MAX_ID)) {
            keys.remove("max");
            overtaken.push("max");
        }
        if file.format != self.definition.format
            && self.books.earlier_formats().any(|old| *old == file.format)
        {
            overtaken.extend(keys.remove("format").map(|_| "format"));
        }
        if let Some(store) = file.store.as_ref().filter(|_| self.is_counter()) {
            keys.remove("store");
            overtaken.extend(self.active().any(|location| location.store != *store).then_some("store"));
        }
        if let Some(Value::Object(stripes)) = keys.get_mut("stripes") {
            let named = stripes.len();
            stripes.retain(|store, _| self.removed_stripe(store).is_none());
            overtaken.extend((stripes.len() < named).then_some("stripes"));
        }
        overtaken
    }

    /// Says that a snowflake's slots are at `to` from now on.
    pub fn move_slots(&mut self, to: Location) {
        for from in std::mem::take(&mut self.locations).iter().filter(|from| from.id() != to.id()) {
            self.leave(from.id());
        }
        self.locations.push(to);
    }

    /// Notes that its counters exist.
    pub fn finish_creating(&mut self) {
        if self.phase == Phase::Creating {
            self.phase = Phase::Live;
        }
    }

    /// Stops it from being served.
    pub fn retire(&mut self) {
        self.unfinished |= self.phase == Phase::Creating;
        self.phase = Phase::Retired;
    }

    /// Lets a retired sequence be served again.
    pub fn revive(&mut self) {
        if self.phase == Phase::Retired {
            self.phase = if std::mem::take(&mut self.unfinished) { Phase::Creating } else { Phase::Live };
        }
    }

    /// Takes over what the rows of `fresh` say, and keeps what fahao has recorded.
    pub fn take_rows_from(&mut self, fresh: &Self) {
        self.row_step = fresh.row_step;
        if self.origin != Origin::TinyId {
            return;
        }
        self.definition.stride = fresh.definition.stride;
        for row in &fresh.locations {
            self.definition.stripes.get_or_insert_default().insert(row.store.clone(), row.offset);
            match self.locations.iter_mut().find(|known| known.store == row.store) {
                Some(known) => known.offset = row.offset,
                None => self.locations.push(row.clone()),
            }
        }
    }

    /// The record as a node would have it that calls each location's store by `name_of`.
    pub fn renamed(&self, name_of: impl Fn(&Location) -> String) -> Self {
        let mut record = self.clone();
        let mut stripes = self.definition.stripes.clone();
        let mut renamed_stripes = Vec::new();
        for location in &mut record.locations {
            let name = name_of(location);
            match &mut stripes {
                _ if name == location.store => {}
                Some(stripes) => {
                    renamed_stripes
                        .extend(stripes.remove(&location.store).map(|offset| (name.clone(), offset)));
                }
                None if self.definition.spread.is_some() => {}
                None if self.is_counter() || self.definition.store.is_some() => {
                    record.definition.store = Some(name.clone());
                }
                None => {}
            }
            location.store = name;
        }
        record.definition.stripes =
            stripes.map(|stripes| stripes.into_iter().chain(renamed_stripes).collect());
        if let Some(moving) = &mut record.moving {
            moving.to.store = name_of(&moving.to);
        }
        record
    }
}
