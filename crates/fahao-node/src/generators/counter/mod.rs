//! Sequences that count: from a ring of prefetched ranges, or strictly from the store.

mod direct;
mod memory;
pub(crate) mod moving;
mod reserve;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use fahao_core::protocol::numbering::Numbering;
use fahao_core::protocol::reserve::{Reserved, Want};
use fahao_core::range::IdRange;
use fahao_core::record::{Origin, SequenceRecord};
use fahao_core::ring::Ring;
use fahao_core::step::low_water;
use fahao_core::{Code, Error, Result, refuse};
use fahao_runtime::{Buffer, DEADLINE, Demand, Refill, Supply};

pub(crate) use self::memory::HighWaters;
pub(crate) use self::reserve::{Reserver, today};
use super::Generators;
use super::batcher::{Batcher, too_slow};
use crate::stores::PATIENCE;

/// One lease takes at most one part in this many of the ring, which leaves the rest to other callers.
const SHARES: u64 = 8;

pub(crate) struct Counter {
    pub reserver: Arc<Reserver>,
    /// `None` for a strict sequence.
    pub buffer: Option<Arc<Buffer>>,
    batcher: Arc<Batcher<Reserver>>,
    /// IDs that went past the buffer.
    direct: AtomicU64,
    /// Lets one caller at a time go to the store outside a batch or a refill.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Counter {
    pub fn new(
        generators: &Generators,
        name: &str,
        record: Arc<SequenceRecord>,
        numbering: Numbering,
    ) -> Self {
        let is_buffered = numbering.plan.sizing.is_some();
        let mut buffer = None;
        let reserver = Arc::new_cyclic(|reserver| {
            let supply = Arc::new(Refiller(reserver.clone()));
            buffer = is_buffered.then(|| Buffer::new(generators.context.host.clone(), supply));
            Reserver::new(generators, name, record, numbering, buffer.clone(), reserver.clone())
        });
        let (direct, turn) = Default::default();
        Self { batcher: Batcher::new(reserver.clone()), reserver, buffer, direct, turn }
    }

    pub async fn take(&self, count: u64) -> Result<Vec<IdRange>> {
        self.settle_period().await?;
        match &self.buffer {
            Some(buffer) => buffer.take_many(count).await,
            None => Ok(vec![self.take_direct(count).await?]),
        }
    }

    /// `count` consecutive IDs.
    pub async fn take_run(&self, count: u64) -> Result<IdRange> {
        let plan = self.reserver.plan();
        let most = if plan.stride > 1 { 1 } else { plan.sizing.map_or(count, |sizing| sizing.max_step) };
        if count > most {
            refuse!(
                BadRequest,
                "this sequence has at most {most} consecutive IDs at a time; use FAHAO.NEXT for {count}"
            );
        }
        self.settle_period().await?;
        match &self.buffer {
            Some(buffer) => buffer.take(count, |ring| ring.take_run(count)).await,
            None => self.take_direct(count).await,
        }
    }

    /// Leaves the ring alone, so that no lease can take what this node's other callers rely on.
    async fn take_direct(&self, count: u64) -> Result<IdRange> {
        self.batcher.take(count).await.inspect(|range| _ = self.direct.fetch_add(range.count, Relaxed))
    }

    /// `count` IDs from the store. With `or_held`, a share of the ring stands in for a store that is down.
    pub async fn lease(&self, count: u64, or_held: bool) -> Result<Vec<IdRange>> {
        let granted = async { self.take_direct(count).await.map(|range| vec![range]) };
        let Some(buffer) = self.buffer.as_ref().filter(|buffer| or_held && buffer.ring.level().held > 0)
        else {
            return granted.await;
        };
        let patience = if self.reserver.has_healthy_store() { PATIENCE } else { Duration::ZERO };
        let share = |ring: &Ring| ring.take_many(count.min(ring.level().held.div_ceil(SHARES)).max(1));
        match self.reserver.context.host.within(patience, granted).await.unwrap_or_else(|| Err(too_slow())) {
            Err(error) if error.code() == Code::StoreUnavailable => buffer.try_take(share).ok_or(error),
            outcome => outcome,
        }
    }

    pub fn step(&self) -> u64 {
        self.reserver.plan().sizing.map_or(1, |sizing| sizing.step)
    }

    /// One step of numbers, as TinyID leases them.
    pub async fn take_span(&self, origin: Origin) -> Result<Reserved> {
        let step = self.step();
        // TinyID's step is the width of a span; fahao's is a number of IDs.
        let want = if origin == Origin::TinyId { Want::Width(step) } else { Want::UpTo(step) };
        let reserved = self.in_turn(|reserver| async move { reserver.reserve(want).await }).await?;
        self.direct.fetch_add(reserved.ids.count, Relaxed);
        Ok(reserved)
    }

    pub fn issued(&self) -> u64 {
        self.direct.load(Relaxed) + self.buffer.as_ref().map_or(0, |buffer| buffer.ring.level().issued)
    }

    async fn settle_period(&self) -> Result<()> {
        if self.reserver.is_period_settled() {
            Ok(())
        } else {
            self.in_turn(|reserver| async move { reserver.settle_period().await }).await
        }
    }

    async fn in_turn<T, F>(&self, work: impl FnOnce(Arc<Reserver>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let work = Box::pin(work(self.reserver.clone()));
        self.reserver
            .context
            .host
            .in_turn(&self.turn, DEADLINE, work)
            .await
            .unwrap_or_else(|| Err(too_slow()))
    }
}

/// Fills a counter's buffer. The reserver owns that, so that an evicted counter is freed.
struct Refiller(Weak<Reserver>);

#[async_trait]
impl Supply for Refiller {
    async fn fetch(&self, demand: Demand) -> Result<Refill> {
        let reserver = self.0.upgrade().ok_or_else(fahao_runtime::stopped)?;
        let size =
            reserver.plan().sizing.map_or(1, |sizing| sizing.next(demand.then, demand.now, demand.waiting));
        let ids = reserver.reserve(Want::UpTo(size)).await?.ids;
        Ok(Refill { ranges: vec![ids], low_water: low_water(ids.count) })
    }

    fn too_slow(&self) -> Error {
        too_slow()
    }
}
