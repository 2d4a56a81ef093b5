//! Creating and changing records.
//!
//! A change is decided by a compare-and-swap on one copy, and then merged into the others.

use std::sync::Arc;

use fahao_core::protocol::numbering::Numbering;
use fahao_core::record::{Origin, Phase, SequenceRecord};
use fahao_core::{Result, error};

use super::copies::{disagreement, holders};
use super::{Catalog, SEQUENCES};
use crate::stores::{Link, MAIN, is_outage};

/// Which of a sequence's stores a change has to reach before it counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Any, the main store too. The others learn of it when they are back.
    Any,
    /// One that holds a counter, which all who draw from it follow.
    OneLocation,
    /// All, and the first decides, so that of two nodes only one can make such a change.
    AllLocations,
}

impl Catalog {
    /// Records a new sequence, in the main store last. `None` if that has got one meanwhile.
    pub async fn create(
        &self,
        name: &str,
        mut record: SequenceRecord,
    ) -> Result<Option<Arc<SequenceRecord>>> {
        let stores = &self.context.stores;
        for holder in holders(&record.clone()).filter(|holder| holder.store != MAIN) {
            record = self.put(stores.of(holder).await?, name, &record).await?;
        }
        let write = stores.main.swap(SEQUENCES, name, None, &record);
        // One that has counters is announced when they have been made.
        let is_created = match record.phase {
            Phase::Creating => write.await?,
            _ => Box::pin(self.announcing(&stores.main, name, write)).await?,
        };
        Ok(is_created.then(|| self.accept(name, &record)))
    }

    /// Creates the counters of a record that was just written. The record comes first, so that a
    /// crash in between never leaves a row that is served without its definition.
    pub(super) async fn finish_creating(
        &self,
        name: &str,
        record: &SequenceRecord,
    ) -> Result<Arc<SequenceRecord>> {
        if let Some(numbering) = Numbering::of(&record.plan()?).filter(|_| !record.is_keyed()) {
            for location in record.active() {
                self.context.stores.of(location).await?.raise_counter(location, &numbering, 0).await?;
            }
        }
        let finish = |record: &mut SequenceRecord| {
            record.finish_creating();
            Ok(())
        };
        self.change(name, record, Reach::Any, finish).await
    }

    /// Applies `change` to the latest state of `known`, and tells all nodes.
    pub async fn change(
        &self,
        name: &str,
        known: &SequenceRecord,
        reach: Reach,
        change: impl Fn(&mut SequenceRecord) -> Result<()>,
    ) -> Result<Arc<SequenceRecord>> {
        let (mut record, decider) = Box::pin(self.decide(name, known, reach, change)).await?;
        self.accept(name, &record);
        let stores = &self.context.stores;
        let mut others = Vec::new();
        for holder in holders(&record).filter(|holder| holder.store != MAIN) {
            others.push(stores.at_hand(holder).await);
        }
        others.push(stores.main.trouble().map_or(Ok(&stores.main), Err));
        for link in others {
            let merged = match link {
                Ok(link) if link.name == decider => continue,
                Ok(link) => self.put(link, name, &record).await,
                Err(error) => Err(error),
            };
            match merged {
                Ok(merged) => record = merged,
                Err(error) if is_outage(&error) => _ = self.unsettled.lock().insert(name.into()),
                Err(error) => return Err(error),
            }
        }
        Ok(self.accept(name, &record))
    }

    /// Applies `change` to the copy in `link`, which alone decides it. The other copies follow through the feed.
    pub async fn change_in(
        &self,
        link: &Link,
        name: &str,
        known: &SequenceRecord,
        change: impl Fn(&mut SequenceRecord) -> Result<()>,
    ) -> Result<Arc<SequenceRecord>> {
        let revise =
            |found| self.joined(link, name, found, known)?.revised(self.context.clock.now_ms(), &change);
        Ok(self.accept(name, &self.write(link, name, known, revise).await?))
    }

    /// Makes the change in the first store that `reach` allows. Returns the record, and that store's name.
    async fn decide(
        &self,
        name: &str,
        known: &SequenceRecord,
        reach: Reach,
        change: impl Fn(&mut SequenceRecord) -> Result<()>,
    ) -> Result<(SequenceRecord, String)> {
        let stores = &self.context.stores;
        let mut candidates = Vec::new();
        for location in known.active().filter(|_| known.origin == Origin::Fahao) {
            candidates.push(match reach {
                Reach::AllLocations => Ok(stores.of(location).await?),
                _ => stores.at_hand(location).await,
            });
        }
        if reach == Reach::AllLocations {
            candidates.truncate(1);
        }
        if reach == Reach::Any || candidates.is_empty() {
            candidates.push(stores.main.ready().await.map(|_| &stores.main));
        }
        let mut outage = error!(StoreUnavailable, "no store of {name:?} can be reached; try again");
        for candidate in candidates {
            let decided = async {
                let link = candidate?;
                let revise = |found| {
                    self.joined(link, name, found, known)?.revised(self.context.clock.now_ms(), &change)
                };
                Result::Ok((self.write(link, name, known, revise).await?, link.name.clone()))
            };
            match decided.await {
                Err(error) if is_outage(&error) => outage = error,
                decided => return decided,
            }
        }
        Err(outage)
    }

    /// Merges `record` into the copy in `link`, and returns the result.
    pub async fn put(&self, link: &Link, name: &str, record: &SequenceRecord) -> Result<SequenceRecord> {
        let written =
            Box::pin(self.write(link, name, record, |found| self.joined(link, name, found, record))).await?;
        Ok(record.merged(&written).unwrap_or(written))
    }

    /// The copy that was `found` in `link`, with all that `record` has besides.
    fn joined(
        &self,
        link: &Link,
        name: &str,
        found: Option<SequenceRecord>,
        record: &SequenceRecord,
    ) -> Result<SequenceRecord> {
        let Some(mut found) = found else { return Ok(record.clone()) };
        if found.origin != Origin::Fahao && found.origin == record.origin {
            found.take_rows_from(record);
        }
        match found.merged(record) {
            Err(_) if link.name == MAIN && record.was_displaced_by(&found) => Ok(record.clone()),
            merged => merged.map_err(|error| disagreement(name, &link.name, &error)),
        }
    }

    /// Replaces the copy in `link` by what `change` makes of it, between two announcements.
    async fn write(
        &self,
        link: &Link,
        name: &str,
        ours: &SequenceRecord,
        change: impl Fn(Option<SequenceRecord>) -> Result<SequenceRecord>,
    ) -> Result<SequenceRecord> {
        let changed = |stored: Option<SequenceRecord>| {
            let found = stored.clone().map(|stored| self.import(link, stored, Some(ours)));
            let new = change(found.clone())?;
            Ok(stored.filter(|_| found.as_ref() == Some(&new)).unwrap_or_else(|| self.export(link, &new)))
        };
        let stored: Option<SequenceRecord> = link.read(SEQUENCES, name).await?;
        let mut written = changed(stored.clone())?;
        // Nobody follows a copy that does not exist, except that of a row.
        let is_first = stored.is_none() && written.origin == Origin::Fahao;
        let is_done = stored.as_ref() == Some(&written)
            || (is_first && link.swap(SEQUENCES, name, None, &written).await?);
        if !is_done {
            written = self.announcing(link, name, link.update(SEQUENCES, name, changed)).await?;
        }
        Ok(self.import(link, written, Some(ours)))
    }
}
