//! A sequence in use on this node: its source of raw numbers, joined with its transforms.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use async_trait::async_trait;
use fahao_core::decode::{Decoded, decode};
use fahao_core::delivery::{Ids, Request};
use fahao_core::keys::KeyName;
use fahao_core::limits::{MAX_BATCH, check_count};
use fahao_core::plan::Source;
use fahao_core::protocol::keyed::Command;
use fahao_core::protocol::numbering::Numbering;
use fahao_core::range::IdRange;
use fahao_core::record::{Location, SequenceRecord, Terms};
use fahao_core::shape::Shape;
use fahao_core::uuids::{UuidMaker, UuidPlan};
use fahao_core::{Error, Result, error, refuse};
use fahao_runtime::{Buffer, Engine};
use parking_lot::Mutex;

use super::batcher::Batcher;
use super::counter::Counter;
use super::keyed::Keyed;
use super::ledger::Ledger;
use super::meter::Meter;
use super::snowflake::Snowflake;
use super::uuids::UuidMark;
use super::{Decoder, Generators, Limiter, shape};
use crate::context::Context;

/// A sequence in use on this node.
pub struct Generator {
    pub(crate) context: Arc<Context>,
    pub(crate) name: String,
    pub(crate) numbers: Numbers,
    pub(crate) shape: Shape,
    pub(crate) meter: Mutex<Meter>,
    pub(super) failed_draw: Mutex<Option<super::refusals::FailedDraw>>,
    uuid_mark: Arc<UuidMark>,
    source: Source,
    record: Mutex<Arc<SequenceRecord>>,
    needs_token: AtomicBool,
    /// Its quota, which a server holds its callers to.
    pub limiter: Limiter,
    /// Why it issues no more, once it has been retired or closed.
    ended: Mutex<Option<Error>>,
}

pub(crate) enum Numbers {
    Counter(Counter),
    Keyed(Keyed),
    Ledger(Arc<Batcher<Ledger>>),
    Snowflake(Arc<Snowflake>, Option<Arc<Buffer>>),
    Uuid(UuidPlan, Mutex<UuidMaker>, AtomicU64),
}

impl Generator {
    pub(super) fn new(generators: &Generators, name: &str, record: Arc<SequenceRecord>) -> Result<Arc<Self>> {
        let context = generators.context.clone();
        let plan = record.plan()?;
        let shape = shape::of(&record, &plan)?;
        let numbers = match (plan.source.clone(), Numbering::of(&plan)) {
            (Source::Snowflake(flake), _) => {
                let is_cached = flake.cache.is_some();
                let snowflake = Snowflake::new(generators, name, record.clone(), flake)?;
                let buffer = is_cached.then(|| snowflake.start_cache());
                Numbers::Snowflake(snowflake, buffer)
            }
            (Source::Uuid(uuid), _) => {
                let maker = UuidMaker::new(uuid.clone(), context.config.uuid_node, &mut rand::rng());
                Numbers::Uuid(uuid, maker.into(), 0.into())
            }
            _ if record.is_ledger() => Numbers::Ledger(Ledger::start(generators, name, record.clone())?),
            (_, Some(numbering)) if record.is_keyed() => {
                Numbers::Keyed(Keyed::new(generators, name, record.clone(), numbering))
            }
            (_, numbering) => {
                let numbering = numbering.ok_or_else(|| error!(BadRequest, "{name:?} has no counter"))?;
                Numbers::Counter(Counter::new(generators, name, record.clone(), numbering))
            }
        };
        Ok(Arc::new(Self {
            name: name.into(),
            meter: Meter::new(context.host.mono_ms()).into(),
            uuid_mark: generators.uuid_mark.clone(),
            limiter: Limiter::new(context.host.clone(), plan.quota),
            source: plan.source,
            needs_token: record.terms().is_closed.into(),
            record: record.into(),
            ended: None.into(),
            failed_draw: None.into(),
            context,
            numbers,
            shape,
        }))
    }

    /// Takes in a changed record. Fails if that needs a new generator.
    pub(super) fn update(&self, record: Arc<SequenceRecord>) -> Result<()> {
        if let Some(difference) = self.record().redefinition(&record) {
            refuse!(Conflict, "{:?} was defined anew in the store: {difference}", self.name);
        }
        let plan = record.plan()?;
        match (&self.numbers, Numbering::of(&plan), plan.source) {
            (Numbers::Counter(counter), Some(numbering), _) => {
                counter.reserver.update(record.clone(), numbering)
            }
            (Numbers::Keyed(keyed), Some(numbering), _) => keyed.update(record.clone(), numbering),
            (Numbers::Ledger(ledger), ..) => ledger.carrier.update(record.clone())?,
            (Numbers::Snowflake(snowflake, _), _, Source::Snowflake(plan)) => {
                if record.locations.first().map(Location::id) != Some(snowflake.location.id()) {
                    refuse!(Unavailable, "the worker slots of {:?} have moved; try again", self.name);
                }
                snowflake.update(record.clone(), plan);
            }
            _ => {}
        }
        self.limiter.set(plan.quota);
        self.needs_token.store(record.terms().is_closed, Relaxed);
        *self.record.lock() = record;
        Ok(())
    }

    /// Answers `reason` from now on. The future saves a snowflake's mark, and with `release` gives its number back.
    pub(super) fn end(&self, reason: Error, release: bool) -> impl Future<Output = ()> + use<> {
        *self.ended.lock() = Some(reason.clone());
        self.buffer().inspect(|buffer| buffer.close(reason.clone()));
        // Boxed, since a stop awaits one of these for every sequence at once.
        let stopping = self.snowflake().map(|snowflake| Box::pin(snowflake.clone().stop(reason, release)));
        async move {
            if let Some(stopping) = stopping {
                stopping.await;
            }
        }
    }

    /// Gets ready to issue before anyone asks.
    pub(crate) fn warm(&self) {
        self.snowflake().inspect(|snowflake| snowflake.start());
    }

    /// Drops all that it was granted.
    pub(super) fn disown(&self) {
        match self.snowflake() {
            Some(snowflake) => snowflake.disown(),
            None => _ = self.buffer().inspect(|buffer| buffer.disown()),
        }
    }

    /// How many IDs it has issued or leased.
    pub(crate) fn issued(&self) -> u64 {
        match &self.numbers {
            Numbers::Counter(counter) => counter.issued(),
            Numbers::Keyed(keyed) => keyed.issued(),
            Numbers::Ledger(ledger) => ledger.carrier.issued(),
            Numbers::Snowflake(snowflake, None) => snowflake.flake.issued(),
            Numbers::Snowflake(snowflake, Some(buffer)) => {
                buffer.ring.level().issued + snowflake.leased.load(Relaxed)
            }
            Numbers::Uuid(_, _, issued) => issued.load(Relaxed),
        }
    }

    pub(crate) fn snowflake(&self) -> Option<&Arc<Snowflake>> {
        if let Numbers::Snowflake(snowflake, _) = &self.numbers { Some(snowflake) } else { None }
    }

    /// The same on all nodes that keep their IDs of this sequence apart. UUIDs need none.
    pub fn store_identity(&self) -> Option<String> {
        self.record().store_identity().map(String::from)
    }

    pub(crate) fn record(&self) -> Arc<SequenceRecord> {
        self.record.lock().clone()
    }

    pub(crate) fn buffer(&self) -> Option<&Arc<Buffer>> {
        match &self.numbers {
            Numbers::Counter(counter) => counter.buffer.as_ref(),
            Numbers::Snowflake(_, buffer) => buffer.as_ref(),
            Numbers::Keyed(_) | Numbers::Ledger(_) | Numbers::Uuid(..) => None,
        }
    }

    /// The sequence's name.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its definition closes it to callers without a token.
    #[inline]
    pub fn needs_token(&self) -> bool {
        self.needs_token.load(Relaxed)
    }

    /// What its definition allows callers without a token.
    pub fn terms(&self) -> Terms {
        self.record.lock().terms()
    }

    /// Whether a store of its has stopped answering or granting.
    pub fn is_cut_off(&self) -> bool {
        let is_out = |store| self.context.stores.named(store).is_ok_and(|link| link.trouble().is_some());
        self.record().active().any(|location| is_out(&location.store))
    }

    /// The most bytes in one of its IDs for `key`.
    pub fn longest_id(&self, key: Option<&KeyName>) -> usize {
        let form = self.shape.form();
        if let Numbers::Uuid(plan, ..) = &self.numbers {
            plan.longest()
        } else {
            form.longest() + form.check_key(key).map_or(0, str::len)
        }
    }

    /// One ID whose text is just this number, if it can be had without waiting.
    #[inline]
    pub fn try_plain(&self) -> Option<u64> {
        if self.shape.form().is_plain() { self.try_raw() } else { None }
    }

    pub(super) fn is_numeric(&self) -> bool {
        !self.shape.form().is_textual() && !matches!(self.numbers, Numbers::Uuid(..))
    }

    /// Refuses a ledger, before a request's other faults can hide that.
    pub(super) fn check_drawable(&self) -> Result<()> {
        if let Numbers::Ledger(_) = self.numbers { Err(self.ledger_refusal()) } else { Ok(()) }
    }

    pub(super) fn check_live(&self) -> Result<()> {
        self.ended.lock().clone().map_or(Ok(()), Err)
    }

    #[inline]
    fn try_raw(&self) -> Option<u64> {
        match &self.numbers {
            Numbers::Snowflake(snowflake, None) => snowflake.try_next(),
            Numbers::Snowflake(_, Some(buffer)) | Numbers::Counter(Counter { buffer: Some(buffer), .. }) => {
                buffer.try_next()
            }
            _ => None,
        }
    }

    /// `count` raw numbers.
    pub(super) async fn take(&self, count: u64, key: Option<&KeyName>) -> Result<Vec<IdRange>> {
        match (&self.numbers, key) {
            (Numbers::Ledger(_), _) => Err(self.ledger_refusal()),
            (_, Some(key)) => {
                let granted = self.watched(Box::pin(self.keyed()?.ask(key, Command::Add(count)))).await?;
                Ok(vec![IdRange::run(granted.next - count, count)])
            }
            (Numbers::Counter(counter), _) => self.watched(counter.take(count)).await,
            (Numbers::Snowflake(snowflake, None), _) => snowflake.take(count, false).await,
            (Numbers::Snowflake(snowflake, Some(buffer)), _) => snowflake.take_cached(buffer, count).await,
            (Numbers::Keyed(_), _) => {
                refuse!(BadRequest, "{0:?} counts by key; give one, as in ?key=K or {0}:K", self.name)
            }
            (Numbers::Uuid(..), _) => refuse!(BadRequest, "{:?} makes UUIDs, not numbers", self.name),
        }
    }

    fn write(&self, key: &str, ranges: &[IdRange], shard: u64) -> String {
        let now_ms = if self.shape.form().is_dated() { self.context.clock.now_ms() } else { 0 };
        let count: u64 = ranges.iter().map(|range| range.count).sum();
        let mut lines = String::with_capacity(count as usize * (self.shape.form().longest() + key.len() + 1));
        for raw in ranges.iter().flat_map(|range| range.ids()) {
            self.shape.write_keyed(key, raw, shard, now_ms, &mut lines);
            lines.push('\n');
        }
        lines
    }

    fn uuids(&self, plan: &UuidPlan, maker: &Mutex<UuidMaker>, request: Request<'_>) -> Result<Ids> {
        if plan.is_named() && (request.name.is_none() || request.count > 1) {
            refuse!(BadRequest, "{:?} makes one UUID from each name; give a name and no count", self.name);
        }
        let (mut rng, name) = (rand::rng(), request.name.unwrap_or_default());
        let (mut maker, now_ms) = (maker.lock(), self.uuid_mark.now_ms());
        Ok(Ids::Uuids(
            (0..request.count).map(|_| maker.make(now_ms, name, &mut rng).as_u128()).collect(),
            plan.clone(),
        ))
    }
}

#[async_trait]
impl Engine for Generator {
    fn try_next(&self) -> Option<u64> {
        match self.shape.form() {
            form if form.is_plain() => self.try_raw(),
            form if form.is_textual() || form.shard_bits() > 0 => None,
            _ => self.try_raw().map(|raw| self.shape.number(raw, 0)),
        }
    }

    async fn draw(&self, request: Request<'_>) -> Result<Ids> {
        check_count(request.count, MAX_BATCH)?;
        self.check_drawable()?;
        request.check_numeric(self.is_numeric())?;
        let shard = self.shape.form().check_shard(request.shard)?;
        if request.name.is_some() && !matches!(&self.numbers, Numbers::Uuid(plan, ..) if plan.is_named()) {
            refuse!(BadRequest, "only UUIDs of versions 3 and 5 are made from a name; leave it out");
        }
        self.check_live()?;
        if self.shape.form().is_dated() {
            self.context.clock.check_date()?;
        }
        if let (Numbers::Uuid(plan, maker, issued), None) = (&self.numbers, request.key) {
            if plan.is_timed() {
                self.uuid_mark.cover().await;
            }
            return self
                .uuids(plan, maker, request)
                .inspect(|_| _ = issued.fetch_add(request.count, Relaxed));
        }
        let key = self.shape.form().check_key(request.key)?;
        let ranges = self.take(request.count, request.key).await?;
        Ok(if self.shape.form().is_plain() {
            Ids::Ranges(ranges)
        } else {
            Ids::Lines(self.write(key, &ranges, shard))
        })
    }

    async fn decode(&self, id: &str) -> Result<Decoded> {
        match self.numbers {
            // Its format may have changed.
            Numbers::Ledger(_) => Decoder { record: self.record() }.decode(id, true),
            _ => decode(&self.source, &self.shape, id, true),
        }
    }
}
