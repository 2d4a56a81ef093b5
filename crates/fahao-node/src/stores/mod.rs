//! The stores of a node, by name.

mod barrier;
mod belonging;
mod counters;
mod gate;
mod identity;
mod link;
mod records;
mod tables;
mod time;
pub(crate) mod witness;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use fahao_core::record::Location;
use fahao_core::{Code, Error, Result, error, refuse};
use fahao_runtime::Host;
use fahao_store::Store;

pub(crate) use self::barrier::barrier;
pub(crate) use self::gate::TERM;
pub(crate) use self::identity::{FORMAT, Meta, is_about_identity};
pub use self::link::{Calls, LATENCY_BUCKETS_MS};
pub(crate) use self::link::{LARGE_SKEW_MS, Link, PATIENCE};
use self::witness::Witness;
use crate::config::Config;
pub(crate) use crate::config::{COORDINATOR, MAIN};

/// The space of the records that a store has about itself.
pub(crate) const META: &str = "meta";

/// What messages and metrics call the witness.
const WITNESS: &str = "witness";

/// Opens the store at a URL, without contacting it.
pub trait Opener: Fn(&str) -> fahao_store::Result<Arc<dyn Store>> {}

impl<F: Fn(&str) -> fahao_store::Result<Arc<dyn Store>>> Opener for F {}

/// What a node remembers of the stores at its addresses.
#[async_trait]
pub(crate) trait StoreMemory: Send + Sync {
    fn identity_at(&self, address: &str) -> Option<String>;

    /// The identity of the main store that the data directory belongs to. One from an earlier release may have several.
    fn own_stores(&self) -> Vec<String>;

    /// Whether `address` is a file in the data directory.
    fn is_beside(&self, address: &str) -> bool;

    async fn save_identity(&self, address: &str, identity: &str, is_main: bool) -> Result<()>;
}

/// Whether `error` says that a store cannot be used for now, rather than that a request is wrong.
pub(crate) fn is_outage(error: &Error) -> bool {
    matches!(error.code(), Code::StoreUnavailable | Code::StoreRewound | Code::Overloaded)
}

pub(crate) struct Stores {
    pub main: Arc<Link>,
    by_name: BTreeMap<String, Arc<Link>>,
}

impl Link {
    /// A link with no witness.
    pub fn new(
        host: &Host,
        config: &Config,
        memory: Arc<dyn StoreMemory>,
        name: &str,
        store: fahao_store::Result<Arc<dyn Store>>,
    ) -> Result<Self> {
        let (standing, gate, calls, skew_ms, slot_rewinds) = Default::default();
        Ok(Self {
            witness: None,
            name: name.into(),
            store: store.map_err(|error| error!(BadRequest, "store {name:?}: {error}"))?,
            host: host.clone(),
            memory,
            timeout: config.store_timeout,
            allow_lossy: config.allow_lossy_store,
            standing,
            gate,
            calls,
            skew_ms,
            slot_rewinds,
        })
    }
}

impl Stores {
    /// Opens every store of `config` with `open`. None is contacted yet.
    pub fn new(
        host: &Host,
        config: &Config,
        memory: Arc<dyn StoreMemory>,
        open: impl Opener,
    ) -> Result<Self> {
        let bare = |name: &str, url: &str, witness| {
            Result::Ok(Link { witness, ..Link::new(host, config, memory.clone(), name, open(url))? })
        };
        let witness =
            config.witness.as_ref().map(|url| bare(WITNESS, url, None).map(Witness::new)).transpose()?;
        let link = |name: &str, url: &str| {
            let link = bare(name, url, witness.clone())?;
            if name == WITNESS && witness.is_some() {
                refuse!(
                    BadRequest,
                    "{WITNESS:?} is what metrics call the witness; give [stores.{name}] another name"
                );
            }
            if witness.as_ref().is_some_and(|witness| witness.link.store.address() == link.store.address()) {
                refuse!(
                    BadRequest,
                    "the witness is the store {name:?} itself; name one on another server or disk"
                );
            }
            Ok(Arc::new(link))
        };
        let main = link(MAIN, &config.store)?;
        let mut by_name = BTreeMap::from([(MAIN.into(), main.clone())]);
        if let Some(url) = &config.coordinator {
            by_name.insert(COORDINATOR.into(), link(COORDINATOR, url)?);
        }
        for (name, url) in &config.stores {
            if [MAIN, COORDINATOR].contains(&name.as_str()) {
                refuse!(
                    BadRequest,
                    "{MAIN:?} and {COORDINATOR:?} are what definitions call the store and the coordinator; \
                     give [stores.{name}] another name"
                );
            }
            by_name.insert(name.clone(), link(name, url)?);
        }
        let stores = Self { main, by_name };
        for name in config.tinyid_stores.iter().chain(&config.near) {
            stores.named(name)?;
        }
        Ok(stores)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Link>> {
        self.by_name.values()
    }

    /// The link to their witness, if this node has one.
    pub fn witness(&self) -> Option<&Link> {
        self.main.witness.as_ref().map(|witness| &witness.link)
    }

    /// The store for worker slots.
    pub fn coordinator(&self) -> &Arc<Link> {
        self.by_name.get(COORDINATOR).unwrap_or(&self.main)
    }

    pub fn named(&self, name: &str) -> Result<&Arc<Link>> {
        self.by_name.get(name).ok_or_else(|| match name {
            COORDINATOR => error!(
                BadRequest,
                "this node has no coordinator; give it the --coordinator of the other nodes"
            ),
            _ => error!(
                BadRequest,
                "this node has no store named {name:?}; add [stores.{name}] with its url to the configuration"
            ),
        })
    }

    /// The store of `location`, unless this node's name for it leads to another.
    pub async fn of(&self, location: &Location) -> Result<&Arc<Link>> {
        let link = self.named(&location.store).map_err(|error| error!(Conflict, "{}", error.message()))?;
        if !link.ready().await?.answers_to(&location.identity)
            && !link.verify().await?.answers_to(&location.identity)
        {
            refuse!(
                Conflict,
                "this node's store {:?}, {}, is not the store that the sequence was created on; give it the same URL as \
                 the other nodes. If that store was emptied, run `fahao store reopen` against a node that used it",
                location.store,
                link.store.address()
            );
        }
        Ok(link)
    }

    /// The same without waiting for a store that is known to be down, or long for a slow one. A
    /// store that this node lacks counts as down; drawing from it says what is wrong.
    pub async fn at_hand(&self, location: &Location) -> Result<&Arc<Link>> {
        let as_outage = |error: Error| error!(StoreUnavailable, "{}", error.message());
        let link = self.named(&location.store).map_err(as_outage)?;
        match link.trouble() {
            Some(trouble) => Err(trouble),
            None => link.hurried(self.of(location)).await.map_err(as_outage),
        }
    }

    /// Whether the main store and those of all `locations` seem fit for use.
    pub fn are_usable<'a>(&self, mut locations: impl Iterator<Item = &'a Location>) -> bool {
        let is_usable = |link: &Arc<Link>| link.trouble().is_none();
        is_usable(&self.main) && locations.all(|location| self.named(&location.store).is_ok_and(is_usable))
    }
}
