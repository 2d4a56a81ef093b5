//! The sequences in use on this node: opened when first asked for, and closed when retired or idle.

mod batcher;
pub(crate) mod counter;
mod generator;
mod integers;
pub(crate) mod keyed;
mod leases;
pub(crate) mod ledger;
mod meter;
mod near;
mod quota;
mod refusals;
pub(crate) mod shape;
pub(crate) mod site;
pub(crate) mod snowflake;
mod upkeep;
mod uuids;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fahao_core::decode::{Decoded, decode};
use fahao_core::plan::Plan;
use fahao_core::record::{Phase, SequenceRecord, Terms};
use fahao_core::{Error, Result, error};
use fahao_runtime::{DEADLINE, stopped};
use futures_util::future::join_all;
use parking_lot::RwLock;

pub use self::generator::Generator;
pub(crate) use self::generator::Numbers;
pub use self::quota::Limiter;
use self::snowflake::Marker;
use self::uuids::UuidMark;
use crate::catalog::{Catalog, Meaning, Subscriber, hash, retired};
use crate::context::Context;

/// How many names are looked up at once.
const LANES: usize = 16;

/// The generators of a node.
pub struct Generators {
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    marker: Arc<Marker>,
    uuid_mark: Arc<UuidMark>,
    open: RwLock<HashMap<String, Arc<Generator>>>,
    /// Callers who ask for one name at once share one look-up.
    lanes: [Arc<tokio::sync::Mutex<()>>; LANES],
    unopened: parking_lot::Mutex<BTreeMap<String, refusals::Unopened>>,
    /// By store.
    transactions: parking_lot::Mutex<HashMap<String, Arc<batcher::Batcher<keyed::Transactions>>>>,
}

/// What checks a sequence's IDs and takes them apart. It needs no grant, and works for a retired sequence too.
pub struct Decoder {
    record: Arc<SequenceRecord>,
}

impl Decoder {
    /// What its definition allows callers without a token.
    pub fn terms(&self) -> Terms {
        self.record.terms()
    }

    /// Takes an ID apart. Without `reveal`, what scrambling hides is left out.
    pub fn decode(&self, id: &str, reveal: bool) -> Result<Decoded> {
        let by = |plan: &Plan| decode(&plan.source, &shape::of(&self.record, plan)?, id, reveal);
        let by_earlier =
            |error| self.record.earlier_plans()?.iter().find_map(|plan| by(plan).ok()).ok_or(error);
        by(&self.record.plan()?).or_else(by_earlier)
    }
}

impl Generators {
    pub(crate) fn new(context: Arc<Context>, catalog: Arc<Catalog>) -> Arc<Self> {
        let marker = Marker::start(context.clone());
        let uuid_mark = UuidMark::start(context.clone());
        let (open, lanes, unopened, transactions) = Default::default();
        let generators =
            Arc::new(Self { context, catalog, marker, uuid_mark, open, lanes, unopened, transactions });
        generators.catalog.subscribe(Arc::downgrade(&generators) as _);
        generators
    }

    /// The generator of `name`, if that is in use.
    pub fn get(&self, name: &str) -> Option<Arc<Generator>> {
        self.open.read().get(name).cloned()
    }

    /// All that are in use, by name.
    pub fn all(&self) -> Vec<Arc<Generator>> {
        let open: BTreeMap<_, _> =
            self.open.read().iter().map(|(name, generator)| (name.clone(), generator.clone())).collect();
        open.into_values().collect()
    }

    /// The names of the snowflakes in use.
    pub(crate) fn snowflakes(&self) -> Vec<String> {
        let open = self.open.read();
        open.iter()
            .filter(|(_, generator)| generator.snowflake().is_some())
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// How many IDs those in use issue a second: all, and those whose figures anyone may see.
    pub(crate) fn rates(&self) -> [f64; 2] {
        self.open.read().values().fold([0.0, 0.0], |[all, open], generator| {
            let rate = generator.rates().per_second;
            [all + rate, if generator.terms().is_private { open } else { open + rate }]
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.open.read().len()
    }

    /// The generator of `name`, opened if this is its first use here.
    pub async fn open(self: &Arc<Self>, name: &str) -> Result<Arc<Generator>> {
        if let Some(generator) = self.get(name) {
            return Ok(generator);
        }
        let (generators, owned) = (self.clone(), name.to_owned());
        let open = Box::pin(async move { generators.open_first(&owned).await });
        let lane = &self.lanes[hash(name) as usize % LANES];
        self.context.host.in_turn(lane, DEADLINE, open).await.unwrap_or_else(|| Err(late(name)))
    }

    /// The same, or for a retired ledger one that only reads.
    pub async fn open_to_read(self: &Arc<Self>, name: &str) -> Result<Arc<Generator>> {
        match self.open(name).await {
            Err(error) if error == retired(name) => {
                let record = self.in_time(name, Box::pin(self.catalog.look_up(name))).await?;
                if record.is_ledger() { Generator::new(self, name, record) } else { Err(error) }
            }
            opened => opened,
        }
    }

    /// What a Redis client means by `word`, where `fallback` takes the keys that no other sequence does.
    pub async fn meaning<'a>(&self, word: &'a [u8], fallback: Option<&'a str>) -> Result<Meaning<'a>> {
        if str::from_utf8(word).is_ok_and(|name| self.open.read().contains_key(name)) {
            return Ok(Meaning::Sequence);
        }
        self.catalog.meaning(word, fallback).await
    }

    /// The decoder of `name`.
    pub async fn decoder(&self, name: &str) -> Result<Decoder> {
        let record = match self.get(name) {
            Some(generator) => generator.record(),
            None => self.in_time(name, Box::pin(self.catalog.look_up(name))).await?,
        };
        Ok(Decoder { record })
    }

    async fn in_time<T>(&self, name: &str, look_up: impl Future<Output = Result<T>>) -> Result<T> {
        self.context.host.within(DEADLINE, look_up).await.unwrap_or_else(|| Err(late(name)))
    }

    async fn open_first(&self, name: &str) -> Result<Arc<Generator>> {
        if let Some(generator) = self.get(name) {
            return Ok(generator);
        }
        let mut record = self.catalog.make_live(name, self.catalog.look_up(name).await?).await?;
        if snowflake::has_private_slots(&self.context, &record) {
            record = snowflake::move_to_coordinator(&self.context, &self.catalog, name, &record).await?;
        }
        let clock_sequence = uuids::clock_sequence(&self.context, name, &record).await;
        self.catalog.accept_with(name, &record, |record| {
            // Checked under the lock, so that a stop finds every generator that gets opened.
            let mut open = self.open.write();
            if self.context.is_stopped() {
                return Err(stopped());
            }
            if record.phase == Phase::Retired {
                return Err(retired(name));
            }
            let generator = Generator::new(self, name, record.clone())
                .inspect_err(|error| self.note_unopened(name, record, error))?;
            clock_sequence.inspect(|granted| generator.set_clock_sequence(*granted));
            open.insert(name.into(), generator.clone());
            Ok(generator)
        })
    }

    /// Stops serving `name`, and gives its worker number back. Returns once that is done.
    pub(crate) fn close(&self, name: &str, reason: Error) -> impl Future<Output = ()> + use<> {
        let generator = self.open.write().remove(name);
        let ending = generator.map(|generator| generator.end(reason, true));
        async move {
            if let Some(ending) = ending {
                ending.await;
            }
        }
    }

    /// Stops all for good. With `release`, their worker numbers are given back.
    pub(crate) async fn stop(&self, release: bool) {
        join_all(self.all().iter().map(|generator| generator.end(stopped(), release))).await;
        self.stop_uuids().await;
    }
}

fn late(name: &str) -> Error {
    error!(StoreUnavailable, "the store did not say within {DEADLINE:?} whether {name:?} exists")
}

impl Subscriber for Generators {
    fn changed(&self, name: &str, record: Result<&Arc<SequenceRecord>>) {
        let Some(generator) = self.get(name) else { return };
        let updated = record.and_then(|record| match record.phase {
            Phase::Retired => Err(retired(name)),
            _ => generator.update(record.clone()),
        });
        if let Err(reason) = updated {
            tracing::info!("no longer serving {name:?}: {}", reason.message());
            self.context.host.spawn(self.close(name, reason));
        }
    }

    fn names_in_use(&self) -> Vec<String> {
        let mut names: Vec<String> = self.open.read().keys().cloned().collect();
        names.sort_unstable();
        names
    }
}
