//! The one owner of sequences' records: reading them, changing them, and following changes.
//!
//! A record has a copy in the main store and in each store that holds its counters or slots, which
//! is where nodes with other main stores meet. All that this node learns passes through
//! [`Catalog::accept`], which merges it with what was known and tells the one subscriber.

mod copies;
mod feed;
mod holds;
mod listing;
mod look_up;
mod names;
mod read;
mod recovering;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use fahao_core::record::{Origin, Phase, SequenceRecord};
use fahao_core::{Error, Result, error};
use parking_lot::Mutex;

pub(crate) use self::copies::disagreement;
pub(crate) use self::feed::News;
use self::feed::Outbox;
pub(crate) use self::listing::Page;
use self::look_up::Misses;
pub(crate) use self::look_up::hash;
pub use self::names::Meaning;
use self::names::Names;
pub(crate) use self::names::TRUSTED;
pub(crate) use self::write::Reach;
use crate::context::Context;
use crate::stores::Link;

pub(crate) const SEQUENCES: &str = "sequences";

/// Sequences that are rows of other systems' tables, and need no record.
#[async_trait]
pub(crate) trait Rows: Send + Sync {
    /// The sequence that the rows named exactly `name` make.
    async fn sequence(&self, name: &str, known: Option<&SequenceRecord>) -> Result<Option<SequenceRecord>>;

    /// At least the first `limit` such sequences after the name `after`.
    async fn page(&self, after: &str, limit: usize) -> Result<BTreeMap<String, Result<SequenceRecord>>>;

    /// Every row of `link` as a sequence of its own, whether or not this node serves it.
    async fn all_in(&self, link: &Link) -> Result<Vec<(String, SequenceRecord)>>;

    /// Makes it safe to serve `now`, whose rows may have been edited since `before`.
    async fn prepare(&self, before: &SequenceRecord, now: &SequenceRecord) -> Result<()>;
}

/// Whoever acts on records.
pub(crate) trait Subscriber: Send + Sync {
    /// The record of `name` is now this, or the sequence can no longer be served for this reason.
    fn changed(&self, name: &str, record: Result<&Arc<SequenceRecord>>);

    fn names_in_use(&self) -> Vec<String>;
}

pub(crate) struct Catalog {
    context: Arc<Context>,
    rows: Arc<dyn Rows>,
    subscriber: OnceLock<Weak<dyn Subscriber>>,
    /// Held while a record is merged and passed on, so that the subscriber never goes back.
    accepting: Mutex<()>,
    /// The sequences to read again, because a copy could not be read or written.
    unsettled: Mutex<BTreeSet<String>>,
    /// What this node has to say in each store's feed.
    announcing: BTreeMap<String, Outbox>,
    /// Kept only on a node with near stores, which takes it each second.
    news: Mutex<News>,
    misses: Misses,
    names: Names,
}

pub(crate) fn unknown(name: &str) -> Error {
    error!(
        UnknownSequence,
        "no sequence is named {name:?}; see `fahao sequence list`, or create it with `fahao sequence create`"
    )
}

pub(crate) fn retired(name: &str) -> Error {
    error!(UnknownSequence, "the sequence {name:?} is retired; creating it again goes on where it stopped")
}

impl Catalog {
    pub fn new(context: Arc<Context>, rows: Arc<dyn Rows>) -> Arc<Self> {
        let announcing = context.stores.all().map(|link| (link.name.clone(), Default::default())).collect();
        let (subscriber, accepting, unsettled, misses, names) = Default::default();
        Arc::new(Self {
            context,
            rows,
            subscriber,
            accepting,
            unsettled,
            announcing,
            news: Mutex::default(),
            misses,
            names,
        })
    }

    pub fn subscribe(&self, subscriber: Weak<dyn Subscriber>) {
        _ = self.subscriber.set(subscriber);
    }

    /// The record of `name` as this node last learnt it.
    pub fn known(&self, name: &str) -> Option<SequenceRecord> {
        self.context.state.record(name)
    }

    /// The error for a name that the stores lack. One that the configuration has is about to be created.
    fn absent(&self, name: &str) -> Error {
        if self.context.config.sequences.contains_key(name) {
            return error!(
                StoreUnavailable,
                "an outage has held up the creation of {name:?}; try again shortly"
            );
        }
        unknown(name)
    }

    /// The sequence `name` as the stores have it now, which must exist.
    pub async fn existing(&self, name: &str) -> Result<Arc<SequenceRecord>> {
        self.refresh(name).await?.ok_or_else(|| self.absent(name))
    }

    /// The same, which must not be retired either. Its counters are created if that was left undone.
    pub async fn live(&self, name: &str) -> Result<Arc<SequenceRecord>> {
        self.make_live(name, self.existing(name).await?).await
    }

    /// `record`, unless it is retired, with its counters created if that was left undone.
    pub async fn make_live(&self, name: &str, record: Arc<SequenceRecord>) -> Result<Arc<SequenceRecord>> {
        let record =
            if record.phase == Phase::Creating { self.finish_creating(name, &record).await? } else { record };
        if record.phase == Phase::Retired { Err(retired(name)) } else { Ok(record) }
    }

    /// Merges `record` with what is known, keeps the result, and passes it on if it is news.
    pub fn accept(&self, name: &str, record: &SequenceRecord) -> Arc<SequenceRecord> {
        self.accept_with(name, record, Arc::clone)
    }

    /// The same, and calls `then` with the result before any later one is passed on.
    pub fn accept_with<T>(
        &self,
        name: &str,
        record: &SequenceRecord,
        then: impl FnOnce(&Arc<SequenceRecord>) -> T,
    ) -> T {
        let _turn = self.accepting.lock();
        let known = self.known(name);
        let merged = match &known {
            // Rows say all that there is to say of a sequence that has no record.
            Some(known) if known.origin != Origin::Fahao && known.revision == 0 => record.clone(),
            Some(known) => record.merged(known).unwrap_or_else(|_| {
                if known.was_displaced_by(record) { known.clone() } else { record.clone() }
            }),
            None => record.clone(),
        };
        let merged = Arc::new(merged);
        if known.as_ref() != Some(&merged) {
            self.context.state.remember(name, &merged);
            self.misses.forget(name);
            self.tell(name, Ok(&merged));
        }
        then(&merged)
    }

    fn tell(&self, name: &str, record: Result<&Arc<SequenceRecord>>) {
        if let Some(subscriber) = self.subscriber() {
            subscriber.changed(name, record);
        }
    }

    fn subscriber(&self) -> Option<Arc<dyn Subscriber>> {
        self.subscriber.get()?.upgrade()
    }
}
