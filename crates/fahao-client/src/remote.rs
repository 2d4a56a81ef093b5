//! One sequence on the servers, fetched in the way that they say it may be.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use fahao_core::Result;
use fahao_core::decode::Decoded;
use fahao_core::delivery::{Delivery, Ids, Problem, Request};
use fahao_core::limits::{MAX_BATCH, check_count};
use fahao_core::notation::millis;
use fahao_core::range::IdRange;
use fahao_core::step::Sizing;
use fahao_runtime::{Buffer, Engine, stopped};

use super::ClientConfig;
use super::batches::{self, Batches};
use super::identity::StoreIdentity;
use super::leases::Leases;
use super::transport::{Transport, path_segment};

pub(super) struct Remote {
    transport: Arc<Transport>,
    /// Escaped for a path.
    name: String,
    /// For the IDs that are fetched for each call.
    store: StoreIdentity,
    mode: Mode,
    numeric: bool,
    /// If the IDs held are those of shard 0: how many of their lowest bits take the caller's.
    shard_bits: Option<u32>,
    closed: AtomicBool,
}

enum Mode {
    Leased(Arc<Buffer>),
    Batched(Arc<Buffer>, Arc<Batches>),
    Direct,
}

impl Mode {
    /// Asks for a first lease. A refusal says how to fetch instead.
    async fn open(
        transport: &Arc<Transport>,
        target: (&str, Option<u64>),
        sizing: Sizing,
    ) -> Result<(Self, Option<Problem>)> {
        let terms = match Leases::buffer(transport.clone(), target, sizing).await {
            Ok(buffer) => return Ok((Self::Leased(buffer), None)),
            Err(terms) => terms,
        };
        let mode = match terms.delivery {
            Some(Delivery::Direct) => Self::Direct,
            Some(Delivery::Batch) => {
                let batches = Batches::new(transport.clone(), target, sizing, terms.fresh_ms);
                Self::Batched(Buffer::new(transport.host.clone(), batches.clone()), batches)
            }
            None => return Err(terms.into()),
        };
        Ok((mode, Some(terms)))
    }
}

impl Remote {
    pub async fn open(transport: Arc<Transport>, name: &str, config: &ClientConfig) -> Result<Arc<Self>> {
        let name = path_segment(name);
        let sizing = Sizing {
            step: config.step.clamp(1, MAX_BATCH),
            max_step: MAX_BATCH,
            runway_ms: millis(config.runway),
        };
        let (mut mode, mut terms) = Mode::open(&transport, (&name, None), sizing).await?;
        let shard_bits = terms.as_ref().and_then(|terms| terms.shard_bits);
        if shard_bits.is_some() {
            (mode, terms) = Mode::open(&transport, (&name, Some(0)), sizing).await?;
        }
        Ok(Arc::new(Self {
            transport,
            name,
            store: StoreIdentity::default(),
            mode,
            numeric: terms.is_none_or(|terms| terms.numeric == Some(true)),
            shard_bits,
            closed: false.into(),
        }))
    }

    /// The buffer, if it holds the IDs themselves.
    pub fn buffer(&self) -> Option<Arc<Buffer>> {
        if let (Mode::Leased(buffer), None) = (&self.mode, self.shard_bits) {
            Some(buffer.clone())
        } else {
            None
        }
    }

    /// Whether the IDs held can serve `request`. The servers answer any other, and say what is wrong with it.
    fn can_serve(&self, request: &Request<'_>) -> bool {
        let has_its_shard = match (request.shard, self.shard_bits) {
            (Some(shard), Some(bits)) => shard.checked_shr(bits) == Some(0),
            (shard, bits) => shard.is_none() && bits.is_none(),
        };
        has_its_shard && request.name.is_none() && request.key.is_none()
    }

    pub fn drop_held(&self) {
        if let Mode::Batched(_, batches) = &self.mode {
            batches.clear();
        }
        if let Mode::Leased(buffer) | Mode::Batched(buffer, _) = &self.mode {
            buffer.rest();
        }
    }

    pub fn close(&self) {
        self.closed.store(true, Relaxed);
        if let Mode::Leased(buffer) | Mode::Batched(buffer, _) = &self.mode {
            buffer.close(stopped());
        }
    }
}

#[async_trait]
impl Engine for Remote {
    fn try_next(&self) -> Option<u64> {
        None
    }

    async fn draw(&self, request: Request<'_>) -> Result<Ids> {
        check_count(request.count, MAX_BATCH)?;
        request.check_numeric(self.numeric)?;
        let shard = request.shard.unwrap_or(0);
        match &self.mode {
            _ if self.closed.load(Relaxed) => return Err(stopped()),
            _ if !self.can_serve(&request) => {}
            Mode::Leased(buffer) => {
                return Ok(Ids::Ranges(with_shard(buffer.take_many(request.count).await?, shard)));
            }
            Mode::Batched(buffer, batches) => {
                let ids = lines(batches.take(buffer, request.count).await?);
                if shard == 0 {
                    return Ok(ids);
                }
                let ranges = ids.numbers()?.into_iter().map(|id| IdRange::run(id, 1)).collect();
                return Ok(Ids::Ranges(with_shard(ranges, shard)));
            }
            Mode::Direct => {}
        }
        Ok(lines(batches::fetch(&self.transport, &self.name, &self.store, request).await?))
    }

    async fn decode(&self, id: &str) -> Result<Decoded> {
        Ok(self
            .transport
            .send("GET", &format!("/v1/decode/{}/{}", self.name, path_segment(id)), None, Ok)
            .await?)
    }
}

fn lines(ids: Vec<String>) -> Ids {
    Ids::Lines(ids.join("\n") + "\n")
}

fn with_shard(mut ranges: Vec<IdRange>, shard: u64) -> Vec<IdRange> {
    ranges.iter_mut().for_each(|range| range.first |= shard);
    ranges
}
