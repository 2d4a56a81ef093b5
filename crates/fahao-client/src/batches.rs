//! Ready IDs as the supply of a buffer, for sequences that cannot be leased.
//!
//! The ring holds only the serial numbers of the IDs, so refills, waiting and back-off are the
//! same as for ranges.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use fahao_core::delivery::{Problem, Request};
use fahao_core::range::IdRange;
use fahao_core::step::{Sizing, low_water};
use fahao_core::{Error, Result};
use fahao_runtime::{Buffer, Demand, Refill, Supply};
use parking_lot::Mutex;
use serde::Deserialize;

use super::identity::StoreIdentity;
use super::leases::shrinking;
use super::transport::{Transport, path_segment};

/// Ready IDs often come from a small domain, such as six digits a day, so the first batch is small.
const FIRST_BATCH: u64 = 16;

/// Fetches exactly the IDs of `request` from the sequence whose escaped name is `name`.
pub(super) async fn fetch(
    transport: &Transport,
    name: &str,
    store: &StoreIdentity,
    request: Request<'_>,
) -> std::result::Result<Vec<String>, Problem> {
    #[derive(Deserialize)]
    struct Reply {
        ids: Vec<String>,
    }
    let shard = request.shard.map(|shard| format!("&shard={shard}")).unwrap_or_default();
    let named = request.name.map(|name| format!("&name={}", path_segment(name))).unwrap_or_default();
    let key = request.key.map(|key| format!("&key={}", path_segment(key.bytes()))).unwrap_or_default();
    let accept = |Reply { ids }, identity: Option<&str>| {
        let distinct = ids.iter().filter(|id| !id.is_empty() && !id.contains(char::is_control));
        let sound = ids.len() as u64 == request.count
            && distinct.collect::<std::collections::HashSet<_>>().len() == ids.len();
        if sound {
            store.accept(identity).map(|()| ids)
        } else {
            Err(format!("a reply that does not hold {} distinct IDs", request.count))
        }
    };
    transport
        .send_for_ids(
            "POST",
            &format!(
                "/v1/ids/{name}?count={}{shard}{named}{key}{}",
                request.count,
                transport.wait_parameter()
            ),
            None,
            accept,
        )
        .await
}

pub(super) struct Batches {
    transport: Arc<Transport>,
    name: String,
    shard: Option<u64>,
    store: StoreIdentity,
    sizing: Sizing,
    fresh_ms: u64,
    shelf: Mutex<Shelf>,
}

#[derive(Default)]
struct Shelf {
    next_serial: u64,
    /// Each ID by its serial number, with the time until which it may be used.
    ids: HashMap<u64, (String, u64)>,
}

impl Batches {
    pub fn new(
        transport: Arc<Transport>,
        (name, shard): (&str, Option<u64>),
        sizing: Sizing,
        fresh_ms: Option<u64>,
    ) -> Arc<Self> {
        let fresh_ms = fresh_ms.unwrap_or(u64::MAX);
        let sizing = Sizing {
            step: sizing.step.min(FIRST_BATCH),
            runway_ms: sizing.runway_ms.min(fresh_ms / 3),
            ..sizing
        };
        Arc::new(Self {
            transport,
            name: name.into(),
            shard,
            store: StoreIdentity::default(),
            sizing,
            fresh_ms,
            shelf: Mutex::default(),
        })
    }

    pub fn clear(&self) {
        self.shelf.lock().ids.clear();
    }

    /// Takes `count` IDs from `buffer`, which these batches supply, passing over stale ones.
    pub async fn take(&self, buffer: &Arc<Buffer>, count: u64) -> Result<Vec<String>> {
        let asked_at_ms = self.transport.host.mono_ms();
        let mut ids = Vec::new();
        while let missing @ 1.. = count - ids.len() as u64 {
            let serials = buffer.take_many(missing).await?;
            let mut shelf = self.shelf.lock();
            let taken =
                serials.iter().flat_map(|range| range.ids()).filter_map(|serial| shelf.ids.remove(&serial));
            ids.extend(taken.filter(|(_, until_ms)| *until_ms >= asked_at_ms).map(|(id, _)| id));
            if ids.len() as u64 != count {
                // Dropped at once, so that they do not count as demand.
                shelf.ids.retain(|_, (_, until_ms)| *until_ms >= asked_at_ms);
                buffer.ring.drop_below(shelf.ids.keys().copied().min().unwrap_or(shelf.next_serial));
            }
        }
        Ok(ids)
    }
}

#[async_trait]
impl Supply for Batches {
    async fn fetch(&self, demand: Demand) -> Result<Refill> {
        let count = self.sizing.next(demand.then, demand.now, demand.waiting);
        let ids = shrinking(count, |count| {
            fetch(
                &self.transport,
                &self.name,
                &self.store,
                Request { shard: self.shard, ..Request::of(count) },
            )
        })
        .await?;
        let until_ms = self.transport.host.mono_ms().saturating_add(self.fresh_ms);
        let mut shelf = self.shelf.lock();
        let serials = IdRange::run(shelf.next_serial, ids.len() as u64);
        shelf.next_serial += serials.count;
        shelf.ids.extend(serials.ids().zip(ids.into_iter().map(|id| (id, until_ms))));
        Ok(Refill { ranges: vec![serials], low_water: low_water(serials.count) })
    }

    fn too_slow(&self) -> Error {
        self.transport.too_slow("sent IDs")
    }
}
