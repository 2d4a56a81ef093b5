//! IDs for tests, with no server or store.

mod ledger;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use fahao_core::decode::Decoded;
use fahao_core::definition::Definition;
use fahao_core::delivery::{Ids, Request};
use fahao_core::limits::{MAX_BATCH, check_count};
use fahao_core::plan::Plan;
use fahao_core::range::IdRange;
use fahao_core::{Result, refuse};
use fahao_runtime::{Background, Book, Buffer, Directory, Engine, stopped};
use parking_lot::Mutex;

use self::ledger::Entries;
use crate::Fahao;

/// A [`Fahao`] in which each name, and each key of a name, counts from 1. **Two of these repeat each other's IDs.**
///
/// A name needs no [`create`](Fahao::create), and of a definition only `shard_bits` has an effect. So an ID is its
/// number, after the label if there is one.
///
/// ```
/// # fahao::block_on(async {
/// let fahao = fahao::testing::in_memory()?;
/// assert_eq!(fahao.sequence("tickets").await?.with_key("acme").next_batch(2).await?, [1, 2]);
///
/// let invoices = fahao.ledger("invoices").await?;
/// assert_eq!(invoices.with_label("CRN").assign("order-7").await?.id, "CRN1");
/// invoices.void("order-7", "cancelled").await?;
/// assert_eq!(invoices.entries(None, None).await?.entries[0].state, fahao::EntryState::Void);
/// assert_eq!(invoices.summary().await?[0].void, 1);
/// # fahao::Result::Ok(())
/// # }).unwrap();
/// ```
pub fn in_memory() -> Result<Fahao> {
    Ok(Fahao::new(Arc::new(Memory::default()), Background::start()?))
}

#[derive(Default)]
struct Memory {
    names: Mutex<HashMap<String, Arc<Named>>>,
    is_closed: Arc<AtomicBool>,
}

/// All that was asked under one name.
struct Named {
    state: Mutex<State>,
    is_closed: Arc<AtomicBool>,
}

#[derive(Default)]
struct State {
    shard_bits: u32,
    /// The last number of each key.
    counts: HashMap<Option<Vec<u8>>, u64>,
    entries: Entries,
}

impl Memory {
    fn named(&self, name: &str) -> Arc<Named> {
        let new = || Arc::new(Named { state: Mutex::default(), is_closed: self.is_closed.clone() });
        self.names.lock().entry(name.into()).or_insert_with(new).clone()
    }
}

impl Named {
    fn with<T>(&self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        if self.is_closed.load(Relaxed) { Err(stopped()) } else { work(&mut self.state.lock()) }
    }
}

#[async_trait]
impl Directory for Memory {
    async fn find(&self, name: &str) -> Result<(Arc<dyn Engine>, Option<Arc<Buffer>>)> {
        Ok((self.named(name), None))
    }

    async fn book(&self, name: &str) -> Result<Arc<dyn Book>> {
        Ok(self.named(name))
    }

    async fn define(&self, name: &str, definition: &Definition) -> Result<()> {
        self.named(name).with(|state| {
            state.shard_bits = Plan::new(definition)?.form.shard_bits();
            Ok(())
        })
    }

    fn drop_held(&self) -> Result<()> {
        Ok(())
    }

    async fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }
}

#[async_trait]
impl Engine for Named {
    fn try_next(&self) -> Option<u64> {
        None
    }

    async fn draw(&self, Request { count, shard, key, .. }: Request<'_>) -> Result<Ids> {
        check_count(count, MAX_BATCH)?;
        self.with(|State { shard_bits: bits, counts, .. }| {
            if shard.map_or(*bits > 0, |shard| *bits == 0 || shard >> *bits != 0) {
                refuse!(
                    BadRequest,
                    "the shard is {shard:?}, and the sequence was created with {bits} shard_bits"
                );
            }
            let last = counts.entry(key.map(|key| key.bytes().to_vec())).or_default();
            let numbers = IdRange::run(*last + 1, count);
            *last += count;
            Ok(Ids::Ranges(vec![numbers.sharded(*bits, shard.unwrap_or(0))]))
        })
    }

    async fn decode(&self, id: &str) -> Result<Decoded> {
        let mut decoded = Decoded::default();
        decoded.id = id.into();
        Ok(decoded)
    }
}
