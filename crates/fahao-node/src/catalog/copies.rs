//! The stores that hold a copy of a record, and the names that each copy has for stores.

use std::sync::Arc;

use fahao_core::record::{Location, Origin, SequenceRecord};
use fahao_core::{Error, Result, error};
use fahao_store::{Record, Version};

use super::{Catalog, SEQUENCES};
use crate::stores::{Link, MAIN};

/// The locations whose stores hold a copy of `record`. The first is that of the deciding store.
pub(super) fn holders(record: &SequenceRecord) -> impl Iterator<Item = &Location> {
    let target = record.moving.iter().map(|moving| &moving.to);
    // A row belongs to the nodes of its own database.
    record.active().chain(target).filter(|location| record.origin == Origin::Fahao || location.store == MAIN)
}

/// Says that the copy in `store` is of another sequence than this node's.
pub(crate) fn disagreement(name: &str, store: &str, error: &Error) -> Error {
    error!(
        Conflict,
        "other nodes use {name:?} in store {store:?}, where its {}; define it as they do",
        error.message().trim_start_matches("its ")
    )
}

impl Catalog {
    /// The copy of `name` in `link`, with this node's names for the stores.
    pub async fn copy(
        &self,
        link: &Link,
        name: &str,
        ours: Option<&SequenceRecord>,
    ) -> Result<Option<SequenceRecord>> {
        Ok(link.read(SEQUENCES, name).await?.map(|copy| self.import(link, copy, ours)))
    }

    /// The same, from the value and the version that `link` has given.
    pub fn parse_copy(
        &self,
        link: &Link,
        name: &str,
        (value, version): (String, Version),
        ours: &SequenceRecord,
    ) -> Result<SequenceRecord> {
        let copy = link.parse(SEQUENCES, &Record { key: name.into(), value, version })?;
        Ok(self.import(link, copy, Some(ours)))
    }

    /// Refuses if `link` has another sequence under the name of `record`.
    pub async fn check_copy(&self, link: &Link, name: &str, record: &SequenceRecord) -> Result<()> {
        let copy = self.copy(link, name, Some(record)).await?;
        copy.map_or(Ok(()), |copy| record.merged(&copy).map(drop))
            .map_err(|error| disagreement(name, &link.name, &error))
    }

    /// `copy`, which is from `link`, with the names that `ours` or this node's configuration has.
    pub(super) fn import(
        &self,
        link: &Link,
        copy: SequenceRecord,
        ours: Option<&SequenceRecord>,
    ) -> SequenceRecord {
        if link.name == MAIN {
            return copy;
        }
        let stores = &self.context.stores;
        copy.renamed(|location| {
            let mut locations = ours.into_iter().flat_map(|ours| &ours.locations);
            let in_record = locations.find(|ours| ours.identity == location.identity).map(|ours| &ours.store);
            let same_name = stores.named(&location.store).ok().filter(|_| location.store != MAIN);
            let mut candidates =
                same_name.into_iter().map(Arc::as_ref).chain([link]).chain(stores.all().map(Arc::as_ref));
            let configured = candidates.find(|candidate| candidate.is_known_as(&location.identity));
            in_record.or(configured.map(|link| &link.name)).unwrap_or(&location.store).clone()
        })
    }

    /// `record` as `link` is to hold it: right for nodes that have that store as their main one.
    pub(super) fn export(&self, link: &Link, record: &SequenceRecord) -> SequenceRecord {
        if link.name == MAIN {
            return record.clone();
        }
        record.renamed(|location| match location.store.as_str() {
            _ if link.is_known_as(&location.identity) => MAIN.into(),
            MAIN => format!("{MAIN}-{:.8}", location.identity),
            name => name.into(),
        })
    }
}
