//! Ranges for clients that issue locally, and what those are told of a sequence that has none.

use fahao_core::delivery::{Delivery, Lease, LeaseRequest, Problem};
use fahao_core::limits::{MAX_BATCH, MAX_LEASE, check_count};
use fahao_core::protocol::reserve::Reserved;
use fahao_core::{Result, error, refuse};

use super::counter::Counter;
use super::{Generator, Numbers};

/// For how long a client may keep IDs that show a time or a date.
const FRESH_MS: u64 = 2000;

impl Generator {
    /// Refuses a lease that no store could grant.
    pub fn check_lease(
        &self,
        LeaseRequest { count, shard, .. }: LeaseRequest,
    ) -> std::result::Result<(), Problem> {
        shard.map(|shard| self.shape.form().check_shard(Some(shard))).transpose()?;
        self.check_leasable(shard.is_some())?;
        Ok(check_count(count, if self.snowflake().is_some() { MAX_BATCH } else { MAX_LEASE })?)
    }

    /// Ranges for a client to issue from.
    pub async fn lease(&self, request: LeaseRequest) -> std::result::Result<Lease, Problem> {
        self.check_lease(request)?;
        let (LeaseRequest { count, shard, or_held }, form) = (request, self.shape.form());
        let (ranges, fresh_ms) = match &self.numbers {
            Numbers::Counter(counter) => (counter.lease(count, or_held).await?, None),
            Numbers::Snowflake(snowflake, _) => {
                (snowflake.take(count, true).await?, Some(FRESH_MS.max(snowflake.bits.tick_ms())))
            }
            Numbers::Keyed(_) | Numbers::Ledger(_) | Numbers::Uuid(..) => (Vec::new(), None),
        };
        let ranges = ranges.into_iter().map(|range| range.sharded(form.shard_bits(), shard.unwrap_or(0)));
        Ok(Lease { ranges: ranges.map(Into::into).collect(), fresh_ms, store: self.store_identity() })
    }

    /// One step of a counter's numbers, for TinyID's client.
    pub async fn lease_span(&self) -> Result<Reserved> {
        self.segmented()?.take_span(self.record().origin).await
    }

    /// The most IDs in that.
    pub fn span_step(&self) -> Result<u64> {
        self.segmented().map(Counter::step)
    }

    fn segmented(&self) -> Result<&Counter> {
        self.check_leasable(false)?;
        match &self.numbers {
            Numbers::Counter(counter) => Ok(counter),
            _ => refuse!(BadRequest, "{:?} is no counter, so it has no segments", self.name),
        }
    }

    fn check_leasable(&self, has_shard: bool) -> std::result::Result<(), Problem> {
        self.check_live()?;
        let form = self.shape.form();
        let mut shard_bits = None;
        let (delivery, is_timed, why) = match &self.numbers {
            Numbers::Counter(counter) if counter.buffer.is_none() => (Delivery::Direct, false, "is strict"),
            Numbers::Keyed(_) => (Delivery::Direct, false, "counts by key"),
            Numbers::Ledger(_) => {
                let refusal = self.ledger_refusal().into();
                return Err(Problem { delivery: Some(Delivery::Direct), numeric: Some(true), ..refusal });
            }
            _ if form.shard_bits() > 0 && form.is_textual() => (Delivery::Direct, false, "prints a shard"),
            _ if form.shard_bits() > 0 && !has_shard => {
                shard_bits = Some(form.shard_bits());
                (Delivery::Direct, false, "needs a shard for each ID")
            }
            Numbers::Uuid(plan, ..) if plan.is_named() => {
                (Delivery::Direct, false, "needs a name for each ID")
            }
            Numbers::Uuid(plan, ..) => (Delivery::Batch, plan.is_timed(), "is made of UUIDs"),
            _ if form.keeps_ranges() => return Ok(()),
            raw => (
                Delivery::Batch,
                form.is_dated() || matches!(raw, Numbers::Snowflake(..)),
                "is scrambled, formatted or in a layout of another order",
            ),
        };
        let refusal =
            error!(BadRequest, "{:?} {why}, so it cannot be leased; get its IDs from /v1/ids", self.name);
        Err(Problem {
            delivery: Some(delivery),
            numeric: Some(self.is_numeric()),
            fresh_ms: is_timed.then_some(FRESH_MS),
            shard_bits,
            ..refusal.into()
        })
    }
}
