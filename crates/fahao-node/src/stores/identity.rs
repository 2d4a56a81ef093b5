//! A store's format and random identity, by which a node tells that it is still the same store.

use std::time::Duration;

use fahao_core::protocol::recovery::GRACE_MS;
use fahao_core::record::Unknown;
use fahao_core::{Error, Result, error, refuse};
use fahao_store::{Act, Severity};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::belonging::START_OVER;
use super::{Link, MAIN, META};

/// The newest format of a store that this release reads, and the one that it writes.
pub(crate) const FORMAT: u32 = 2;
const KEY: &str = "store";
/// Begins the key of a warning. The rest is random, so that it is in the way of no dump that is being loaded.
const EMPTIED: &str = "emptied-";

/// Whether `key`, among a store's records about itself, says which store it is or was.
pub(crate) fn is_about_identity(key: &str) -> bool {
    key == KEY || key.starts_with(EMPTIED)
}

/// The record that every store holds about itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Meta {
    pub format: u32,
    pub identity: String,
    /// Identities that an operator has said this store now stands for.
    pub former: Vec<String>,
    /// Whether it was empty at first, rather than another generator's.
    pub brand_new: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) fork: Option<Fork>,
    #[serde(flatten)]
    unknown: Unknown,
}

/// How a store came to be one of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Fork {
    /// The identities of the original.
    from: Vec<String>,
    /// The term in which it was held for that.
    pub term: u64,
}

impl Meta {
    pub fn answers_to(&self, identity: &str) -> bool {
        self.identities().any(|own| own == identity)
    }

    pub fn identities(&self) -> impl Iterator<Item = &String> {
        self.former.iter().chain([&self.identity])
    }

    pub(super) fn is_fork_of(&self, identity: &str) -> bool {
        self.fork.as_ref().is_some_and(|fork| fork.from.iter().any(|original| original == identity))
    }

    /// This store once it has been forked in `term`. A fork that was cut off comes to the same identity again.
    pub fn forked(&self, term: u64) -> Self {
        if self.fork.as_ref().is_some_and(|fork| fork.term == term) {
            return self.clone();
        }
        let identity = const_hex::encode(&Sha256::digest(format!("{} {term}", self.identity))[..16]);
        let fork = Some(Fork { from: self.identities().cloned().collect(), term });
        Self { identity, former: Vec::new(), fork, ..self.clone() }
    }
}

/// What this process knows of a store.
#[derive(Clone, Default)]
pub(crate) enum Standing {
    #[default]
    Unseen,
    Known(Meta),
    /// It is not the store that this node knew at that address.
    Lost(Error),
    /// It has been forked, and all that this process knows is of the original.
    Forked(Error),
}

impl Link {
    /// The store's record of itself, once the store is open.
    pub async fn ready(&self) -> Result<Meta> {
        self.ticket().await?;
        let standing = self.standing.lock().clone();
        match standing {
            Standing::Unseen => self.verify().await,
            Standing::Known(meta) => Ok(meta),
            Standing::Lost(error) | Standing::Forked(error) => Err(error),
        }
    }

    /// The identity that this node remembers at the store's address, unless that is of another store than it needs.
    pub fn remembered_identity(&self) -> Option<String> {
        let own = self.own_identities();
        self.memory
            .identity_at(self.store.address())
            .filter(|identity| own.is_empty() || own.contains(identity))
    }

    /// The same, once it has been verified.
    pub fn identity(&self) -> String {
        self.remembered_identity().unwrap_or_default()
    }

    /// Makes releases that know only an older format refuse the store.
    pub async fn raise_format(&self) -> Result<()> {
        let raised =
            |found: Option<Meta>| Ok(Meta { format: FORMAT, ..found.ok_or_else(|| self.not_open())? });
        self.update(META, KEY, raised).await.map(drop)
    }

    /// Whether the store is, as far as this node has seen, the one that has `identity`.
    pub fn is_known_as(&self, identity: &str) -> bool {
        let is_found = matches!(&*self.standing.lock(), Standing::Known(meta) if meta.answers_to(identity));
        is_found || self.remembered_identity().is_some_and(|remembered| remembered == identity)
    }

    /// The earliest identity that the store stands for, which all nodes agree on. It writes nothing.
    pub async fn first_identity(&self) -> Result<String> {
        let standing = self.standing.lock().clone();
        let meta = if let Standing::Known(meta) = standing { Some(meta) } else { self.meta().await? };
        Ok(meta.and_then(|meta| meta.former.into_iter().chain([meta.identity]).next()).unwrap_or_default())
    }

    /// Why the store may not be used, if it has been emptied or replaced.
    pub fn loss(&self) -> Option<Error> {
        match &*self.standing.lock() {
            Standing::Lost(error) | Standing::Forked(error) => Some(error.clone()),
            Standing::Unseen | Standing::Known(_) => None,
        }
    }

    /// Reads the store's record of itself, without writing one.
    pub async fn meta(&self) -> Result<Option<Meta>> {
        #[derive(Deserialize)]
        struct Format {
            format: u32,
        }
        let Some(record) = self.call(self.store.get(META, KEY)).await? else { return Ok(None) };
        let Format { format } = self.parse(META, &record)?;
        if format > FORMAT {
            refuse!(
                Conflict,
                "the store {:?} has format {format}, and this fahao knows only {FORMAT}; run a newer release",
                self.name
            );
        }
        self.parse(META, &record).map(Some)
    }

    /// The same of a store that must have one.
    pub async fn used_meta(&self) -> Result<Meta> {
        if let Some(meta) = self.meta().await? {
            return Ok(meta);
        }
        let unused = || error!(BadRequest, "fahao has no store at {}; check the URL", self.store.address());
        Err(self.loading().await?.unwrap_or_else(unused))
    }

    pub async fn write_meta(&self, meta: &Meta) -> Result<()> {
        self.update(META, KEY, |_| Ok(meta.clone())).await.map(drop)
    }

    /// Checks that the store is the one this node remembers. A store that nobody has used gets its identity.
    pub async fn verify(&self) -> Result<Meta> {
        if matches!(*self.standing.lock(), Standing::Unseen) {
            self.check_durability().await?;
        }
        let found = self.meta().await?;
        if let Some(meta) = &found {
            self.follow_fork(meta).await?;
        }
        let remembered = self.remembered_identity();
        let (identity, meta) = match (found, remembered.clone()) {
            (Some(meta), Some(identity)) if meta.answers_to(&identity) => (identity, meta),
            (Some(meta), Some(identity)) => return Err(self.lose(self.replaced(&meta, &identity))),
            (None, Some(_)) => {
                return Err(self.lose(self.loading().await?.unwrap_or_else(|| self.gone("emptied"))));
            }
            (found, None) => {
                let known = Box::pin(self.recognise(found.as_ref())).await?;
                let meta = if let Some(meta) = found { meta } else { Box::pin(self.found()).await? };
                (known.unwrap_or(meta.identity.clone()), meta)
            }
        };
        if remembered.is_none() || (self.name == MAIN && self.own_identities() != [identity.as_str()]) {
            self.remember_identity(&identity).await?;
        }
        match &mut *self.standing.lock() {
            Standing::Forked(error) => return Err(error.clone()),
            standing => *standing = Standing::Known(meta.clone()),
        }
        Ok(meta)
    }

    /// The identity that the store had, if a node has left word that it was emptied, or the witness knows it.
    pub async fn emptied_identity(&self) -> Result<Option<String>> {
        match self.all(META, EMPTIED).await?.first() {
            Some(warning) => self.parse(META, warning).map(Some),
            None => self.witnessed_identity().await,
        }
    }

    /// Leaves that word, so that no new node takes the store for new.
    pub async fn warn_if_emptied(&self) -> Result<()> {
        if self.meta().await?.is_none() && self.emptied_identity().await?.is_none() {
            let key = format!("{EMPTIED}{:016x}", self.host.random());
            self.swap(META, &key, None, &self.identity()).await?;
        }
        Ok(())
    }

    /// Makes an emptied or replaced store stand for the one that this node remembers.
    pub async fn reinstate(&self) -> Result<()> {
        let Some(identity) = self.remembered_identity() else { return Ok(()) };
        let reinstated = |found: Option<Meta>| {
            let lost = Meta {
                format: FORMAT,
                identity: identity.clone(),
                former: Vec::new(),
                brand_new: false,
                fork: None,
                unknown: Unknown::new(),
            };
            let mut meta = found.unwrap_or(lost);
            meta.former.extend((!meta.answers_to(&identity)).then(|| identity.clone()));
            Ok(meta)
        };
        self.update(META, KEY, reinstated).await?;
        self.verify().await.map(drop)
    }

    /// Gives a store its identity. Tables of other generators are looked for first, since fahao
    /// creates `leaf_alloc` itself only once this record exists.
    async fn found(&self) -> Result<Meta> {
        // A node that knew the store before it was emptied says so within this time.
        if !self.store.is_local() {
            self.host.sleep(Duration::from_millis(GRACE_MS.unsigned_abs())).await;
        }
        if let Some(identity) = self.emptied_identity().await? {
            // Another node may have founded it meanwhile, and told the witness.
            if let Some(meta) = self.meta().await?.filter(|meta| meta.answers_to(&identity)) {
                return Ok(meta);
            }
            self.remember_identity(&identity).await?;
            return Err(self.lose(self.gone("emptied")));
        }
        self.call(self.store.rehearse(Act::Begin)).await?;
        let neighbours = self.call(self.store.neighbours()).await?;
        let meta = Meta {
            format: FORMAT,
            identity: format!("{:016x}{:016x}", self.host.random(), self.host.random()),
            former: Vec::new(),
            brand_new: !(neighbours.leaf_alloc || neighbours.tiny_id || neighbours.worker_node),
            fork: None,
            unknown: Unknown::new(),
        };
        self.update(META, KEY, |found| Ok(found.unwrap_or_else(|| meta.clone()))).await
    }

    fn replaced(&self, found: &Meta, remembered: &str) -> Error {
        if !found.is_fork_of(remembered) {
            return self.gone("replaced by another");
        }
        error!(
            StoreRewound,
            "the store {:?} at {} is a fork of the one that this node used, and gives the same IDs as that. Give the \
             node the original's URL. {START_OVER}",
            self.name,
            self.store.address()
        )
    }

    fn gone(&self, how: &str) -> Error {
        let name = &self.name;
        error!(
            StoreRewound,
            "the store {name:?} at {} has been {how} since it was used. To restore it from what the nodes remember, run \
             `fahao store reopen {name}`. To start over, which may repeat old IDs, stop all nodes, \
             empty the store, and delete the .state files in their data directories",
            self.store.address()
        )
    }

    fn lose(&self, error: Error) -> Error {
        let mut standing = self.standing.lock();
        match &*standing {
            Standing::Forked(forked) => return forked.clone(),
            Standing::Lost(known) if *known == error => {}
            _ => tracing::error!("{}", error.message()),
        }
        *standing = Standing::Lost(error.clone());
        error
    }

    /// Refuses a store that loses acknowledged writes in ordinary operation, unless that is allowed.
    pub async fn check_durability(&self) -> Result<()> {
        for finding in self.call(self.store.inspect()).await? {
            let said = format!("store {:?}: {}: {}; {}", self.name, finding.found, finding.risk, finding.fix);
            match finding.severity {
                Severity::Unsafe if !self.allow_lossy => {
                    refuse!(Conflict, "{said}. To accept the risk, pass --allow-lossy-store")
                }
                Severity::Unsafe | Severity::Warning => tracing::warn!("{said}"),
                Severity::Ok => {}
            }
        }
        Ok(())
    }
}
