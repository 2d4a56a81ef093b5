//! A definition, checked once and with every default decided.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use crate::definition::{Access, ClockPolicy, Definition, Kind, Layout, WhenEmpty, Workers, change};
use crate::layout::Bits;
use crate::limits::{MAX_DESCRIPTION_CHARS, MAX_ID};
use crate::notation::millis;
use crate::protocol::pool::{Pool, parse_reserved};
use crate::quota::Quota;
use crate::shape::Form;
use crate::step::Sizing;
use crate::uuids::UuidPlan;
use crate::{Result, refuse};

const MAX_STRIDE: u64 = 1024;
const DAY: Duration = Duration::from_secs(86_400);

/// How to make a sequence's IDs.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Where the raw numbers come from.
    pub source: Source,
    /// What they become before a caller sees them.
    pub form: Form,
    /// How many a server gives out.
    pub quota: Option<Quota>,
}

/// Where raw numbers come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A counter in a store.
    Counter(CounterPlan),
    /// Ticks on a worker number.
    Snowflake(FlakePlan),
    /// The UUID algorithms.
    Uuid(UuidPlan),
}

/// The settings of a counter.
#[derive(Clone, Copy, Debug)]
pub struct CounterPlan {
    /// The first number, in each period if there are periods.
    pub start: u64,
    /// The number after the last, likewise.
    pub end: u64,
    /// The distance between the IDs of one stripe.
    pub stride: u64,
    /// How much to prefetch; `None` for a strict counter.
    pub sizing: Option<Sizing>,
}

/// The settings of a snowflake.
#[derive(Clone, Debug)]
pub struct FlakePlan {
    /// Its layout, as its IDs are read.
    pub layout: Bits,
    /// The same as a node issues it, with all the worker numbers that it holds as one.
    pub bits: Bits,
    /// Where new worker numbers come from.
    pub workers: Workers,
    /// The numbers that are left to other generators.
    pub reserved: Vec<Range<u64>>,
    /// How many ticks IDs may run ahead.
    pub max_lead: u64,
    /// Overrides the node's policy.
    pub on_clock_back: Option<ClockPolicy>,
    /// The ring, if it is cached.
    pub cache: Option<CachePlan>,
}

impl FlakePlan {
    /// The worker numbers that the nodes of `datacenter` may claim.
    pub fn pool(&self, datacenter: u64) -> Pool {
        Pool::new(self.bits.workers(), datacenter, &self.reserved)
    }
}

/// The settings of a cached snowflake's ring.
#[derive(Clone, Copy, Debug)]
pub struct CachePlan {
    /// How many IDs it holds when full.
    pub capacity: u64,
    /// How many are left when it is refilled.
    pub low_water: u64,
    /// How often stale ticks are dropped.
    pub interval: Duration,
    /// What a caller who finds it empty does.
    pub when_empty: WhenEmpty,
}

/// `definition` with the defaults that decide its IDs written out, so that they stay as they are
/// whatever a later release does, and so that two spellings of one definition compare equal.
pub fn filled(definition: &Definition) -> Definition {
    let mut filled = definition.clone();
    filled.access = filled.access.filter(|access| *access != Access::Open);
    filled.shard_bits = filled.shard_bits.filter(|bits| *bits != 0);
    filled.reserved_workers.take_if(|list| list.trim().is_empty());
    filled.workers_each.take_if(|count| *count == 1);
    filled.keyed = filled.keyed.filter(|is_on| *is_on);
    filled.expire = filled.expire.filter(|is_on| *is_on);
    match filled.kind {
        Kind::Segment | Kind::Strict | Kind::Ledger => _ = filled.start.get_or_insert(1),
        Kind::Snowflake => {
            filled.layout.get_or_insert(Layout::LEAF);
            filled.workers.get_or_insert_default();
            filled.cached.get_or_insert(false);
        }
        Kind::Uuid => {
            filled.prefix.take_if(|prefix| prefix.is_empty());
            filled.version.get_or_insert(7);
            filled.encoding.get_or_insert_default();
        }
    }
    if filled.kind == Kind::Segment && filled.step.is_none() {
        let sizing = Form::new(&filled, None)
            .and_then(|form| counter(&filled, &form))
            .ok()
            .and_then(|plan| plan.sizing);
        filled.step = sizing.map(|sizing| sizing.step);
    }
    filled
}

impl Plan {
    /// Checks `definition`.
    pub fn new(definition: &Definition) -> Result<Self> {
        change::check_keys(definition)?;
        let description = definition.description.as_deref().unwrap_or_default();
        if description.chars().count() > MAX_DESCRIPTION_CHARS {
            refuse!(BadRequest, "a description has at most {MAX_DESCRIPTION_CHARS} characters; shorten it");
        }
        let flake = (definition.kind == Kind::Snowflake).then(|| snowflake(definition)).transpose()?;
        let form = Form::new(definition, flake.as_ref().map(|flake| flake.bits))?;
        let source = match flake {
            Some(flake) => Source::Snowflake(flake),
            None if definition.kind == Kind::Uuid => Source::Uuid(UuidPlan::new(definition)?),
            None => Source::Counter(counter(definition, &form)?),
        };
        let quota = match (&definition.quota, &source) {
            (Some(given), _) => Quota::parse(given)?,
            // Callers who may draw from keys that expire may set them too, so no quota would protect those.
            (None, Source::Counter(counter))
                if definition.kind != Kind::Ledger && definition.expire != Some(true) =>
            {
                Some(Quota::of_counter((counter.end - counter.start) / counter.stride))
            }
            (None, _) => None,
        };
        Ok(Self { source, form, quota })
    }
}

/// The plan of `definition`, if its IDs are one counter's numbers as they stand, which is what a table's key has.
pub fn plain_counter(definition: &Definition) -> Result<CounterPlan> {
    let Plan { source, form, .. } = Plan::new(definition)?;
    match source {
        Source::Counter(counter)
            if form.is_plain() && definition.kind != Kind::Ledger && definition.keyed != Some(true) =>
        {
            Ok(counter)
        }
        _ => refuse!(
            BadRequest,
            "only a segment or strict sequence without keys, format, scrambling or shards can be fitted to a column"
        ),
    }
}

fn within<T: PartialOrd + std::fmt::Debug>(key: &str, value: T, least: T, most: T) -> Result<T> {
    if value < least || value > most {
        refuse!(BadRequest, "{key} must be from {least:?} to {most:?}, not {value:?}");
    }
    Ok(value)
}

fn counter(definition: &Definition, form: &Form) -> Result<CounterPlan> {
    let max = within("max", definition.max.unwrap_or(MAX_ID), 0, MAX_ID + 1)?;
    let end = (max + 1).min(form.room());
    let start = within("start", definition.start.unwrap_or(1), 0, end - 1)?;
    let start = match definition.reset {
        None => start,
        Some(_) if start == 1 || definition.kind == Kind::Ledger => 1,
        Some(_) => refuse!(BadRequest, "with reset, each period starts from 1; remove start"),
    };
    within("margin", definition.margin.unwrap_or(1), 1, MAX_ID)?;
    check_spread(definition)?;
    let stride = stride(definition)?;
    let space = (end - start) / stride;
    let most = definition.max_step.unwrap_or(u64::MAX);
    let step = definition.step.unwrap_or((space / 1000).clamp(1, 1000).min(most.max(1)));
    // Leaf reads a row's step as a 32-bit number.
    let step = within("step", step, 1, i32::MAX as u64)?;
    let max_step = definition.max_step.unwrap_or((space / 100).min(100_000_000).max(step));
    let sizing = Sizing {
        step,
        max_step: within("max_step", max_step, step, 1 << 40)?,
        runway_ms: millis(within(
            "runway",
            definition.runway.unwrap_or(Duration::from_secs(600)),
            Duration::ZERO,
            DAY * 7,
        )?),
    };
    Ok(CounterPlan { start, end, stride, sizing: (definition.kind == Kind::Segment).then_some(sizing) })
}

fn check_spread(definition: &Definition) -> Result<()> {
    if definition.keyed == Some(true) && (definition.stripes.is_some() || definition.stride.is_some()) {
        refuse!(
            BadRequest,
            "a key's numbers are dense, so they have no stripes; name several stores in spread"
        );
    }
    let Some(stores) = &definition.spread else { return Ok(()) };
    within("the number of stores in spread", stores.len() as u64, 1, MAX_STRIDE)?;
    if stores.iter().collect::<BTreeSet<_>>().len() < stores.len() || definition.store.is_some() {
        refuse!(BadRequest, "spread names each store once, and takes the place of store");
    }
    Ok(())
}

fn stride(definition: &Definition) -> Result<u64> {
    let (stride, stripes) = match (definition.stride, &definition.stripes) {
        (None, None) if definition.database_offset.is_some() => refuse!(
            BadRequest,
            "database_offset is for a striped sequence, such as \"stride\":2,\"stripes\":{{\"main\":1}}"
        ),
        (None, None) => return Ok(1),
        (Some(stride), Some(stripes)) if !stripes.is_empty() => {
            (within("stride", stride, 1, MAX_STRIDE)?, stripes)
        }
        _ => refuse!(
            BadRequest,
            "stride and stripes go together, as in \"stride\":2,\"stripes\":{{\"a\":0,\"b\":1}}"
        ),
    };
    if definition.store.is_some() {
        refuse!(BadRequest, "a striped sequence names its stores in stripes; remove store");
    }
    let mut taken = BTreeSet::new();
    for (store, &offset) in stripes {
        // People who count stripes from 1 call the last one `stride`, which is the same as 0.
        if !taken.insert(within("a stripe's offset", offset, 0, stride)? % stride) {
            refuse!(
                BadRequest,
                "the stripe {store:?} shares offset {offset} with another and would repeat its IDs; give \
                 each its own"
            );
        }
    }
    if let Some(offset) = definition.database_offset
        && !taken.insert(within("database_offset", offset, 0, stride)? % stride)
    {
        refuse!(BadRequest, "a stripe and the database would both have offset {offset}; give each its own");
    }
    Ok(stride)
}

fn snowflake(definition: &Definition) -> Result<FlakePlan> {
    let layout =
        Bits::new(&definition.layout.unwrap_or(Layout::LEAF), definition.shard_bits.unwrap_or(0).into())?;
    let each = definition.workers_each.unwrap_or(1);
    let bits = layout.with_workers_each(each)?;
    let cached = definition.cached == Some(true);
    let max_lead = definition.max_lead.unwrap_or(Duration::from_secs(if cached { 600 } else { 1 }));
    let workers = definition.workers.clone().unwrap_or_default();
    if matches!(&workers, Workers::Leaf(name) if name.is_empty() || name.contains(char::is_control)) {
        refuse!(BadRequest, "workers.leaf must be the leaf.name of the Leaf servers");
    }
    let reserved = parse_reserved(definition.reserved_workers.as_deref().unwrap_or_default(), layout)?;
    let reserved: Vec<_> =
        reserved.iter().map(|numbers| numbers.start / each..numbers.end.div_ceil(each)).collect();
    if (!reserved.is_empty() || each > 1) && !matches!(workers, Workers::Auto | Workers::Pinned) {
        let key = if each > 1 { "workers_each" } else { "reserved_workers" };
        refuse!(BadRequest, "another system hands out these worker numbers; remove {key}");
    }
    if Pool::new(bits.datacenters() * bits.workers(), 0, &reserved).size() == 0 {
        refuse!(
            BadRequest,
            "reserved_workers leaves fahao no number; reserve fewer, or use an earlier epoch"
        );
    }
    let boost_power = within("boost_power", definition.boost_power.unwrap_or(3), 0, 16)?;
    let padding_factor = within("padding_factor", definition.padding_factor.unwrap_or(50), 1, 99)?;
    let interval = definition.schedule_interval.unwrap_or(Duration::from_secs(1));
    let capacity = bits.per_tick().saturating_mul(1 << boost_power);
    let cache = CachePlan {
        capacity,
        low_water: (u128::from(capacity) * u128::from(padding_factor) / 100) as u64,
        interval: within("schedule_interval", interval, Duration::from_millis(10), DAY)?,
        when_empty: definition.when_empty.unwrap_or_default(),
    };
    Ok(FlakePlan {
        layout,
        bits,
        workers,
        reserved,
        max_lead: bits.ticks_in(millis(within("max_lead", max_lead, Duration::ZERO, DAY * 30)?)),
        on_clock_back: definition.on_clock_back,
        cache: cached.then_some(cache),
    })
}
