//! Creating, changing and retiring a sequence.

use fahao_core::counter::Table;
use fahao_core::definition::{Definition, Kind, Workers, change};
use fahao_core::limits::check_name;
use fahao_core::plan::{self, Plan, Source};
use fahao_core::record::{Location, Phase, SequenceRecord};
use fahao_core::shape::Key;
use fahao_core::{Result, notation, refuse};
use fahao_store::Act;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Admin;
use crate::catalog::{Reach, disagreement};
use crate::generators::counter::moving::numbering;
use crate::generators::shape::named_key;
use crate::stores::MAIN;

const FIRST_KEYS: &str = "pins";

/// The scrambling key that was generated first for a name, kept beside its counter or slots.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct FirstKey {
    key: Option<Key>,
}

/// What came of creating a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Created {
    /// It is new, at least to this node's main store.
    New,
    /// It was retired, and goes on where it stopped.
    Revived,
    /// It exists just so already.
    Unchanged,
}

impl Admin {
    /// Creates a sequence from the `keys` of its definition, or revives a retired one, which keeps
    /// what they leave out.
    pub async fn create(&self, name: &str, mut keys: Map<String, Value>) -> Result<Created> {
        check_name(name)?;
        keys.retain(|_, value| !value.is_null());
        let definition: Definition = notation::from_value(keys.clone().into())?;
        let record = match self.catalog.refresh(name).await? {
            Some(record) => record,
            None if self.create_new(name, &definition).await? => {
                if self.catalog.known(name).is_none_or(|record| record.phase != Phase::Retired) {
                    return self.retune(name, &definition, keys).await.map(|()| Created::New);
                }
                self.catalog.look_up(name).await?
            }
            None => self.catalog.look_up(name).await?,
        };
        if record.phase == Phase::Retired {
            warn_of_overtaken(name, record.drop_overtaken(&mut keys, &definition));
            self.redefine(name, &record, &keys.into(), revive).await?;
            return self.catalog.live(name).await.map(|_| Created::Revived);
        }
        Plan::new(&definition)?;
        let definition = change::with_zone_of(&record.definition, definition);
        let wanted = SequenceRecord { definition: plan::filled(&definition), ..(*record).clone() };
        if let Some((_, difference)) = change::differences(&record.effective(), &wanted.effective()).first() {
            let can_be_set = change::check_change(&record.effective(), &wanted.effective()).is_ok();
            let way = if can_be_set { "`fahao sequence set`, or " } else { "" };
            refuse!(Conflict, "{name:?} exists, and its {difference}; use {way}another name");
        }
        self.catalog.make_live(name, record).await.map(|_| Created::Unchanged)
    }

    /// Applies a JSON merge patch to the keys of a definition that may change.
    pub async fn patch(&self, name: &str, patch: &Value) -> Result<()> {
        self.patch_from(name, patch, None).await
    }

    /// The same, only if the definition still has that `revision`.
    pub async fn patch_from(&self, name: &str, patch: &Value, revision: Option<&str>) -> Result<()> {
        let check = |record: &mut SequenceRecord| {
            // A copy in another store may have this very change already.
            let mut patched = record.clone();
            patched.patch(patch)?;
            if revision
                .is_some_and(|revision| ![revision, &patched.revision()].contains(&&*record.revision()))
            {
                refuse!(Conflict, "someone else has changed {name:?} meanwhile; look at it again");
            }
            Ok(())
        };
        self.redefine(name, &*self.catalog.live(name).await?, patch, check).await
    }

    /// Stops every node from serving a sequence. Its counters and slots stay, so it cannot start over.
    pub async fn retire(&self, name: &str) -> Result<()> {
        let record = self.catalog.existing(name).await?;
        let retire = |record: &mut SequenceRecord| {
            record.retire();
            Ok(())
        };
        self.catalog.change(name, &record, Reach::Any, retire).await.map(drop)
    }

    /// Gives a sequence the `keys` that a file or a first request has for it. What an operator has
    /// changed for good meanwhile stays, and only a difference in a frozen key is an error.
    pub(super) async fn retune(
        &self,
        name: &str,
        file: &Definition,
        mut keys: Map<String, Value>,
    ) -> Result<()> {
        let record = self.catalog.live(name).await?;
        warn_of_overtaken(name, record.drop_overtaken(&mut keys, file));
        let patch = Value::Object(keys);
        let current = record.effective();
        let wanted = plan::filled(&change::patched(&current, &patch)?);
        if wanted == current {
            return Ok(());
        }
        match record.as_ref().clone().patch(&patch) {
            Err(error)
                if change::frozen_difference(&current, &wanted).is_none()
                    && wanted.stripes == current.stripes =>
            {
                tracing::warn!("{name:?} keeps the settings that the store has for it: {}", error.message());
            }
            _ => {
                self.redefine(name, &record, &patch, |_| Ok(())).await?;
                tracing::info!("{name:?} now has the settings of the configuration");
            }
        }
        Ok(())
    }

    /// Applies `first` and `patch` in one step, having made a counter for each stripe that it adds.
    pub(super) async fn redefine(
        &self,
        name: &str,
        record: &SequenceRecord,
        patch: &Value,
        first: impl Fn(&mut SequenceRecord) -> Result<()>,
    ) -> Result<()> {
        let mut planned = record.clone();
        planned.patch(patch)?;
        let reformatting = Box::pin(self.reformatting(name, record, &planned)).await?;
        let mut added = Vec::new();
        for (store, offset) in planned.unplaced_stripes() {
            let mut stripe = self.stripe(name, &planned.definition, &store, offset).await?;
            stripe.floor = record.floor();
            let link = self.context.stores.of(&stripe).await?;
            self.catalog.check_copy(link, name, &planned).await?;
            link.raise_counter(&stripe, &numbering(name, &planned)?, 0).await?;
            added.push(stripe);
        }
        let change = |record: &mut SequenceRecord| {
            let format = record.definition.format.clone();
            first(record)?;
            record.patch(patch)?;
            match &reformatting {
                _ if record.definition.format == format => {}
                Some((reformatting, link)) => reformatting.note(record, link.now().0),
                None => refuse!(
                    Conflict,
                    "the format of {name:?} has just been changed; look at it, and try again"
                ),
            }
            let unplaced = record.unplaced_stripes();
            let is_unplaced = |stripe: &&Location| unplaced.iter().any(|(store, _)| *store == stripe.store);
            record.locations.extend(added.iter().filter(is_unplaced).cloned());
            Ok(())
        };
        if reformatting.is_some() {
            self.change_books(name, record, change).await?;
            return Box::pin(self.confirm_format(name, record)).await;
        }
        let reach = if added.is_empty() { Reach::Any } else { Reach::AllLocations };
        self.catalog.change(name, record, reach, change).await.map(drop)
    }

    /// Records a sequence that the main store lacks: as other nodes have it in a store that they
    /// share with this one, or else anew. Returns false if the main store has got it meanwhile.
    pub(super) async fn create_new(&self, name: &str, definition: &Definition) -> Result<bool> {
        let plan = Plan::new(definition)?;
        let record = self.new_record(name, &plan::filled(definition), &plan).await?;
        for location in record.locations.iter().filter(|_| record.is_keyed()) {
            self.context.stores.of(location).await?.create_keys().await?;
        }
        for location in record.locations.iter().filter(|_| record.is_ledger()) {
            self.context.stores.of(location).await?.create_ledgers().await?;
        }
        Box::pin(self.under_name(name, record.is_keyed(), self.record_new(name, record))).await
    }

    async fn record_new(&self, name: &str, mut record: SequenceRecord) -> Result<bool> {
        if let (Some(key), Some(first)) = (&record.key, record.locations.first()) {
            // Nodes with main stores of their own may be creating it at once, and the first key stands.
            let ours = FirstKey { key: Some(key.clone()) };
            let link = self.context.stores.of(first).await?;
            let first =
                link.update(FIRST_KEYS, name, |found| Ok(found.unwrap_or_else(|| ours.clone()))).await?;
            record.key = first.key.or(ours.key);
            record.fingerprint = record.key.as_ref().map(Key::fingerprint);
        }
        for location in record.locations.clone().iter().filter(|location| location.store != MAIN) {
            let link = self.context.stores.of(location).await?;
            if let Some(shared) = self.catalog.copy(link, name, Some(&record)).await? {
                record = joined(name, &link.name, shared, &record)?;
                break;
            }
        }
        Ok(self.catalog.create(name, record).await?.is_some())
    }

    async fn new_record(&self, name: &str, definition: &Definition, plan: &Plan) -> Result<SequenceRecord> {
        let named = named_key(definition)?;
        let key = (named.is_none() && plan.form.is_scrambled()).then(|| Key::generate(&mut rand::rng()));
        Ok(SequenceRecord {
            definition: definition.clone(),
            phase: if matches!(plan.source, Source::Counter(_)) { Phase::Creating } else { Phase::Live },
            locations: self.locations(name, definition, plan).await?,
            fingerprint: named.as_ref().or(key.as_ref()).map(Key::fingerprint),
            key,
            created_unix_ms: self.context.clock.now_ms(),
            ..SequenceRecord::default()
        })
    }

    async fn locations(&self, name: &str, definition: &Definition, plan: &Plan) -> Result<Vec<Location>> {
        let context = &self.context;
        let mut locations = Vec::new();
        let is_in_main =
            definition.stripes.is_none() && definition.store.as_ref().is_none_or(|store| store == MAIN);
        let is_plain = definition.kind == Kind::Segment && plan.form.is_plain();
        // For a plain counter in the main store, `takes_plain` sees to this.
        if matches!(plan.source, Source::Counter(_)) && !(is_in_main && is_plain) {
            context.stores.main.call(context.stores.main.store.rehearse(Act::Create(name))).await?;
        }
        match (&plan.source, &definition.stripes) {
            (Source::Uuid(_), _) => {}
            (Source::Snowflake(flake), _) => {
                flake.bits.check_current(context.clock.now_ms())?;
                let store = definition.store.as_deref().unwrap_or(&context.stores.coordinator().name);
                locations.push(self.location(store, Table::Private, name.into(), 0).await?);
                self.check_workers(store, &flake.workers).await?;
            }
            (Source::Counter(_), Some(stripes)) => {
                for (store, offset) in stripes {
                    locations.push(self.stripe(name, definition, store, *offset).await?);
                }
            }
            (Source::Counter(_), None) if let Some(stores) = &definition.spread => {
                for (offset, store) in (0..).zip(stores) {
                    locations.push(
                        self.location(store, Table::Private, format!("{name}@{offset}"), offset).await?,
                    );
                }
            }
            (Source::Counter(_), None) => {
                let store = definition.store.as_deref().unwrap_or(MAIN);
                locations.push(if is_plain && self.takes_plain(store, name).await? {
                    self.location(store, Table::Plain, name.into(), 0).await?
                } else {
                    self.stripe(name, definition, store, 0).await?
                });
            }
        }
        Ok(locations)
    }

    async fn stripe(
        &self,
        name: &str,
        definition: &Definition,
        store: &str,
        offset: u64,
    ) -> Result<Location> {
        let offset = offset % definition.stride.unwrap_or(1);
        self.location(store, Table::Private, format!("{name}@{offset}"), offset).await
    }

    pub(super) async fn location(
        &self,
        store: &str,
        table: Table,
        key: String,
        offset: u64,
    ) -> Result<Location> {
        let identity = self.context.stores.named(store)?.ready().await?.identity;
        Ok(Location::new(store, &identity, table, key, offset))
    }

    /// Whether Leaf's table has or would take the row of a plain counter. Asked before anything is
    /// written, so that no sequence is left without its counter.
    async fn takes_plain(&self, store: &str, name: &str) -> Result<bool> {
        let link = self.context.stores.named(store)?;
        match link.call(link.store.read(Table::Plain, name)).await? {
            Some(row) if row.name == name => Ok(true),
            Some(row) => refuse!(
                Conflict,
                "the collation of leaf_alloc takes {name:?} for {:?}, which exists; choose another name",
                row.name
            ),
            None => {
                let obstacles = link.call(link.store.rehearse(Act::Create(name))).await?;
                for obstacle in &obstacles {
                    tracing::warn!(
                        "{name:?} is kept in fahao_counters, where {}: {}",
                        obstacle.risk,
                        obstacle.found
                    );
                }
                Ok(obstacles.is_empty())
            }
        }
    }

    /// Refuses a store that cannot give worker numbers of this kind.
    async fn check_workers(&self, store: &str, workers: &Workers) -> Result<()> {
        let link = self.context.stores.named(store)?;
        match workers {
            Workers::Leaf(leaf) => _ = link.call(link.store.leaf_workers(leaf)).await?,
            Workers::WorkerNode if !link.call(link.store.neighbours()).await?.worker_node => {
                refuse!(
                    BadRequest,
                    "store {store:?} has no table WORKER_NODE; name UidGenerator's database as the store, or its \
                     table by worker-table in the URL"
                )
            }
            _ => {}
        }
        Ok(())
    }
}

fn warn_of_overtaken(name: &str, keys: Vec<&str>) {
    for key in keys {
        tracing::warn!("{name:?} keeps the {key} that the store has for it; bring the definition in line");
    }
}

/// The record that other nodes have in `store`, if it is the sequence that `ours` describes.
fn joined(name: &str, store: &str, shared: SequenceRecord, ours: &SequenceRecord) -> Result<SequenceRecord> {
    match ours.merged(&shared) {
        Ok(_) => Ok(shared),
        Err(error) => Err(disagreement(name, store, &error)),
    }
}

pub(super) fn revive(record: &mut SequenceRecord) -> Result<()> {
    record.revive();
    Ok(())
}
