//! Leases as the supply of a buffer. Every reply is checked before an ID of it is used.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use fahao_core::delivery::{Lease, Problem};
use fahao_core::limits::{MAX_BATCH, MAX_LEASE};
use fahao_core::range::IdRange;
use fahao_core::step::{Sizing, low_water};
use fahao_core::{Code, Error, Result};
use fahao_runtime::{Buffer, Demand, Refill, Supply};
use parking_lot::Mutex;

use super::identity::StoreIdentity;
use super::transport::Transport;

/// How many earlier ranges a new one is checked against.
const REMEMBERED_RANGES: usize = 1024;

pub(super) struct Leases {
    transport: Arc<Transport>,
    path: String,
    parameters: String,
    sizing: Sizing,
    store: StoreIdentity,
    recent: Mutex<VecDeque<IdRange>>,
    /// The server's hint for snowflakes; 0 for counters.
    fresh_ms: AtomicU64,
    leased_at_ms: AtomicU64,
}

/// Calls `fetch` with `count`, and with less for as long as the sequence or a quota has too few IDs left.
pub(super) async fn shrinking<T, F: Future<Output = std::result::Result<T, Problem>>>(
    mut count: u64,
    fetch: impl Fn(u64) -> F,
) -> std::result::Result<T, Problem> {
    loop {
        match fetch(count).await {
            Err(problem) if problem.code == Code::Exhausted && count > 1 => count = count.div_ceil(8),
            Err(Problem { fits: Some(fits @ 1..), .. }) if u64::from(fits) < count => count = fits.into(),
            outcome => return outcome,
        }
    }
}

impl Leases {
    /// A buffer that holds a first lease, or the server's reason for refusing one.
    pub async fn buffer(
        transport: Arc<Transport>,
        (name, shard): (&str, Option<u64>),
        sizing: Sizing,
    ) -> std::result::Result<Arc<Buffer>, Problem> {
        let shard = shard.map(|shard| format!("&shard={shard}")).unwrap_or_default();
        let (host, parameters) = (transport.host.clone(), shard + &transport.wait_parameter());
        let path = format!("/v1/leases/{name}");
        let (store, recent, fresh_ms, leased_at_ms) = Default::default();
        let leases =
            Arc::new(Self { transport, path, parameters, sizing, store, recent, fresh_ms, leased_at_ms });
        let first = leases.lease(sizing.step, true).await?;
        let buffer = Buffer::new(host.clone(), leases.clone());
        first.ranges.iter().for_each(|range| buffer.ring.push(*range, first.low_water));
        if leases.fresh_ms.load(Relaxed) > 0 {
            host.spawn(leases.keep_fresh(Arc::downgrade(&buffer)));
        }
        Ok(buffer)
    }

    async fn keep_fresh(self: Arc<Self>, buffer: Weak<Buffer>) {
        let host = &self.transport.host;
        while let Some(buffer) = buffer.upgrade() {
            let fresh_ms = self.fresh_ms.load(Relaxed);
            if host.mono_ms().saturating_sub(self.leased_at_ms.load(Relaxed)) >= fresh_ms * 3 / 4 {
                buffer.replace();
            }
            drop(buffer);
            host.sleep(Duration::from_millis((fresh_ms / 4).max(10))).await;
        }
    }

    /// With `or_held`, fewer will do that a server holds while its store is down.
    async fn lease(&self, count: u64, or_held: bool) -> std::result::Result<Refill, Problem> {
        let request = |count| async move {
            let path = format!("{}?count={count}&or_held={or_held}{}", self.path, self.parameters);
            let counts = if or_held { 1..=count } else { count..=count };
            self.transport.send("POST", &path, None, |lease| self.accept(&lease, &counts)).await
        };
        shrinking(count, request).await
    }

    fn accept(&self, lease: &Lease, counts: &RangeInclusive<u64>) -> std::result::Result<Refill, String> {
        self.store.check(lease.store.as_deref())?;
        let mut recent = self.recent.lock();
        let mut ranges: Vec<IdRange> = Vec::new();
        for written in &lease.ranges {
            let range = written.checked().ok_or("a malformed range")?;
            let rises = ranges.last().is_none_or(|last| last.last() < range.first);
            if recent
                .iter()
                .chain(if rises { &[][..] } else { &ranges })
                .any(|earlier| earlier.overlaps(&range))
            {
                return Err(format!("the range {}..={} overlaps an earlier one", range.first, range.last()));
            }
            ranges.insert(ranges.partition_point(|earlier| earlier.last() < range.last()), range);
        }
        let count = ranges.iter().map(|range| range.count).fold(0, u64::saturating_add);
        if !counts.contains(&count) {
            return Err(format!("a lease of {count} IDs where {} were asked for", counts.end()));
        }
        self.store.accept(lease.store.as_deref())?;
        recent.extend(&ranges);
        let forgotten = recent.len().saturating_sub(REMEMBERED_RANGES);
        recent.drain(..forgotten);
        self.fresh_ms.store(lease.fresh_ms.unwrap_or(0).min(u32::MAX.into()), Relaxed);
        self.leased_at_ms.store(self.transport.host.mono_ms(), Relaxed);
        Ok(Refill { ranges, low_water: low_water(count) })
    }
}

#[async_trait]
impl Supply for Leases {
    async fn fetch(&self, demand: Demand) -> Result<Refill> {
        let sizing = match self.fresh_ms.load(Relaxed) {
            0 => Sizing { max_step: MAX_LEASE, ..self.sizing },
            fresh_ms => Sizing {
                max_step: MAX_BATCH,
                runway_ms: self.sizing.runway_ms.min(fresh_ms / 2),
                ..self.sizing
            },
        };
        let is_short = demand.waiting > 0 || demand.held < sizing.step;
        Ok(self.lease(sizing.next(demand.then, demand.now, demand.waiting), is_short).await?)
    }

    fn too_slow(&self) -> Error {
        self.transport.too_slow("granted a lease")
    }
}
