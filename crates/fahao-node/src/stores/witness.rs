//! What a store's members confirm with its witness, and read there. [`Testimony`] has the rules.

use std::collections::HashMap;
use std::sync::Arc;

use fahao_core::protocol::recovery::{Ceiling, Testimony, Ticket, WITNESSED_MS};
use fahao_core::protocol::slot::Slot;
use fahao_core::record::SequenceRecord;
use fahao_core::{Error, Result, error};
use fahao_store::Version;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::Link;
use super::identity::Standing;

pub(crate) const TERMS: &str = "witnessed-terms";
/// The keys in these begin with a store's identity and a tab.
const CEILINGS: &str = "witnessed-ceilings";
pub(crate) const CLAIMS: &str = "witnessed-claims";
pub(crate) const RECORDS: &str = "witnessed-sequences";

/// The witness of all of a node's stores.
pub(crate) struct Witness {
    pub link: Link,
    /// By key: the term under which this node has confirmed a ceiling, and the record as it was then.
    ceilings: Mutex<HashMap<String, (u64, Ceiling, Version)>>,
}

impl Witness {
    pub fn new(link: Link) -> Arc<Self> {
        Arc::new(Self { link, ceilings: Mutex::default() })
    }

    /// Raises the ceiling under `key`, which was `known` so, and returns that record.
    async fn raise(
        &self,
        key: &str,
        ceiling: Ceiling,
        mut known: Option<(Ceiling, Version)>,
    ) -> Result<(Ceiling, Version)> {
        for attempt in 1.. {
            if known.is_none() {
                known = self.link.get(CEILINGS, key).await?;
            }
            let (found, version) = known.take().unzip();
            let mut highest = found.unwrap_or_default();
            let written = match highest.raise_to(ceiling) {
                false if version.is_some() => version,
                _ => self.link.write(CEILINGS, key, version, &highest).await?,
            };
            match written {
                Some(version) => return Ok((highest, version)),
                None if attempt > 1 => self.link.stand_back(key, attempt).await?,
                None => {}
            }
        }
        Err(fahao_runtime::stopped())
    }
}

impl Link {
    /// This node's witness, if the store has one.
    pub fn witness(&self) -> Option<&Witness> {
        self.witness
            .as_deref()
            .filter(|_| self.gate.lock().member.term().is_some_and(|term| term.witness.is_some()))
    }

    /// The identity under which the witness knows the store. It is the first, which all nodes agree on.
    pub fn witnessed_as(&self) -> String {
        let former = match &*self.standing.lock() {
            Standing::Known(meta) => meta.former.first().cloned(),
            _ => None,
        };
        former.unwrap_or_else(|| self.identity())
    }

    /// What it is to the witness besides, and its address.
    pub fn place(&self) -> (Option<&str>, &str) {
        ((!self.store.is_local()).then_some(&self.name), self.store.address())
    }

    fn witnessed_key(&self, key: &str) -> String {
        format!("{}\t{key}", self.witnessed_as())
    }

    /// What this node's witness has of the store's term.
    pub async fn testimony(&self) -> Result<Option<(Testimony, Version)>> {
        let Some(witness) = &self.witness else { return Ok(None) };
        witness.link.get(TERMS, &self.witnessed_as()).await
    }

    /// The identity of the store that the witness knows in the place of this one.
    pub(super) async fn witnessed_identity(&self) -> Result<Option<String>> {
        let Some(Witness { link, .. }) = self.witness.as_deref() else { return Ok(None) };
        let (role, address) = self.place();
        let is_ours =
            |found: Testimony| found.address == address || (role.is_some() && found.role.as_deref() == role);
        let is_here = |record: &fahao_store::Record| link.parse(TERMS, record).is_ok_and(is_ours);
        Ok(link.all(TERMS, "").await?.into_iter().find(is_here).map(|record| record.key))
    }

    /// Succeeds if the witness, if there is one, names `term` as the present one.
    pub async fn check_present(&self, term: u64) -> Result<()> {
        if self.witness().is_none() {
            return Ok(());
        }
        match self.testimony().await? {
            Some((testimony, _)) if testimony.present == Some(term) => Ok(()),
            _ => Err(self.contradicted()),
        }
    }

    /// Takes no more grants until the keeper has been to the witness.
    pub fn contradicted(&self) -> Error {
        let mut state = self.gate.lock();
        state.witnessed = None;
        state.member.leave();
        drop(state);
        self.doubt()
    }

    /// Succeeds unless this member has been out of touch with the witness for a minute.
    pub fn check_witnessed(&self) -> Result<()> {
        let is_recent = |(_, mono_ms): (u64, u64)| self.host.mono_ms() - mono_ms < WITNESSED_MS;
        match self.witness() {
            Some(witness) if !self.gate.lock().witnessed.is_some_and(is_recent) => {
                Err(witness.link.not_open())
            }
            _ => Ok(()),
        }
    }

    /// The ceiling that the witness has for the line `key`.
    pub async fn witnessed_ceiling(&self, key: &str) -> Result<Option<Ceiling>> {
        let Some(witness) = self.witness() else { return Ok(None) };
        witness.link.read(CEILINGS, &self.witnessed_key(key)).await
    }

    /// The highest ceiling of the line `key` that this node has confirmed with the witness in the term of `ticket`.
    pub fn confirmed_ceiling(&self, ticket: Ticket, key: &str) -> Option<Ceiling> {
        let confirmed = self.witness.as_ref()?.ceilings.lock().get(&self.witnessed_key(key)).copied();
        confirmed.filter(|(term, ..)| *term == ticket.term).map(|(_, ceiling, _)| ceiling)
    }

    /// Succeeds once the witness, if there is one, has `ceiling` for the line `key`, and still names the term of `ticket`.
    pub async fn confirm_ceiling(&self, ticket: Ticket, key: &str, ceiling: Ceiling) -> Result<()> {
        let Some(witness) = self.witness().filter(|_| self.must_confirm(ticket, key, ceiling)) else {
            return Ok(());
        };
        let key = self.witnessed_key(key);
        // What this node wrote last spares a read. If another has written since, the swap fails and reads anew.
        let known = witness.ceilings.lock().get(&key).filter(|(term, ..)| *term == ticket.term).copied();
        let (highest, version) =
            witness.raise(&key, ceiling, known.map(|(_, known, version)| (known, version))).await?;
        self.check_present(ticket.term).await?;
        witness.ceilings.lock().insert(key, (ticket.term, highest, version));
        let now = self.now();
        self.gate.lock().raised = Some(now);
        Ok(())
    }

    /// Whether that takes any call.
    pub fn must_confirm(&self, ticket: Ticket, key: &str, ceiling: Ceiling) -> bool {
        self.witness().is_some() && self.confirmed_ceiling(ticket, key).unwrap_or_default().raise_to(ceiling)
    }

    /// The same for the claim of the slot `key`, or for its ceiling.
    pub async fn confirm_claim(&self, ticket: Ticket, key: &str, slot: &Slot) -> Result<()> {
        let Some(witness) = self.witness() else { return Ok(()) };
        let furthest = |found: Option<Slot>| {
            Ok(found.filter(|found| found.horizon > slot.horizon).unwrap_or(slot.clone()))
        };
        witness.link.update(CLAIMS, &self.witnessed_key(key), furthest).await?;
        self.check_present(ticket.term).await
    }

    /// Leaves a record of this main store with the witness, which comes before its ceilings and claims.
    pub async fn confirm_record(&self, name: &str, record: &SequenceRecord) -> Result<()> {
        let Some(witness) = self.witness().filter(|_| record.is_stored()) else { return Ok(()) };
        let merged = |found: Option<SequenceRecord>| {
            Ok(found.and_then(|found| found.merged(record).ok()).unwrap_or(record.clone()))
        };
        witness.link.update(RECORDS, &self.witnessed_key(name), merged).await?;
        // Another store's term does not keep a counter from being moved there from an old primary.
        let term = self.gate.lock().member.past().map(|past| past.term.id);
        match term.filter(|_| !record.left.is_empty()) {
            Some(term) => self.check_present(term).await,
            None => Ok(()),
        }
    }

    /// All that the witness has of this store in `space`, by key.
    pub async fn witnessed<T: DeserializeOwned>(&self, space: &str) -> Result<Vec<(String, T)>> {
        let (Some(Witness { link, .. }), prefix) = (self.witness(), self.witnessed_key("")) else {
            return Ok(Vec::new());
        };
        let records = link.all(space, &prefix).await?;
        records
            .iter()
            .map(|record| Ok((record.key[prefix.len()..].into(), link.parse(space, record)?)))
            .collect()
    }

    /// The error for a store whose witness is not this node's.
    pub fn foreign_witness(&self) -> Error {
        let ours = match &self.witness {
            Some(witness) => format!("{} does not know it", witness.link.store.address()),
            None => "this node has none".into(),
        };
        let name = &self.name;
        error!(
            StoreUnavailable,
            "store {name:?} has a witness, and {ours}. Give this node the --witness of the others. If that one is gone \
             for good, give all nodes a new one or none, and run `fahao store witness {name}`"
        )
    }
}
