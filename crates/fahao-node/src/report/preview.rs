//! What follows from a definition alone: its capacity, its end, and how its IDs look.

use fahao_core::Result;
use fahao_core::definition::Definition;
use fahao_core::health::Topic;
use fahao_core::layout::Fields;
use fahao_core::notation::{Big, instant};
use fahao_core::plan::{Plan, Source};
use fahao_core::protocol::numbering::Numbering;
use fahao_core::range::IdRange;
use fahao_core::record::SequenceRecord;
use fahao_core::shape::{DEFAULT_ZONE, Key, Shape};
use fahao_core::uuids::UuidMaker;

use super::Report;
use super::ending::Ending;
use super::views::{BitField, Capacity, Preview, Trouble};

const PREVIEW_IDS: usize = 3;

/// The warning for a new sequence whose dates are in a zone that nobody chose.
pub fn unnamed_zone(definition: &Definition) -> Option<Trouble> {
    let is_dated = Plan::new(definition).is_ok_and(|plan| plan.form.is_dated());
    (is_dated && definition.zone.is_none()).then(|| {
        Trouble::warning(Topic::Zone, format!(
            "its dates are in {DEFAULT_ZONE}, since it names no zone. A zone is frozen, so for local dates create \
             a sequence with one, such as Asia/Shanghai"
        ))
    })
}

/// The warning while new keys begin above a skip.
pub(super) fn unlifted_skip(name: &str, record: &SequenceRecord, now_ms: i64) -> Option<Trouble> {
    let numbering = Numbering::of(&record.is_keyed().then(|| record.plan())?.ok()?)?;
    let start = numbering.values(numbering.period_at(now_ms)).start;
    let skip =
        record.active().map(|location| location.keys.unlifted(start)).max().filter(|skip| *skip > 0)?;
    Some(Trouble::warning(
        Topic::Skip,
        format!(
            "new keys begin {skip} above their start, since all keys were advanced or skipped by that much; once no \
             key from before can come back, run `fahao sequence lift {name:?}`"
        ),
    ))
}

pub(super) fn capacity(plan: &Plan, stripes: usize) -> Capacity {
    let mut capacity = Capacity { quota: plan.quota.map(|quota| quota.to_string()), ..Capacity::default() };
    let mut widths = Vec::new();
    match &plan.source {
        Source::Counter(counter) => {
            capacity.ids = Some(Big((counter.end - counter.start) / counter.stride * stripes.max(1) as u64));
            widths.extend((plan.form.shard_bits() > 0).then(|| ("counter", 63 - plan.form.shard_bits())));
        }
        Source::Snowflake(flake) => {
            capacity.ends_at = Some(instant(flake.bits.last_ms()).to_string());
            (capacity.workers, capacity.datacenters) =
                (Some(flake.bits.workers()), Some(flake.bits.datacenters()));
            capacity.ids_per_second_per_worker = Some(flake.bits.per_second());
            widths.extend(flake.layout.widths());
        }
        Source::Uuid(_) => {}
    }
    let fields = widths.into_iter().chain([("shard", plan.form.shard_bits())]).filter(|(_, bits)| *bits > 0);
    let fields: Vec<_> = fields.map(|(name, bits)| BitField { name: name.into(), bits }).collect();
    capacity.fields = Some(fields).filter(|fields| !fields.is_empty() && !plan.form.is_scrambled());
    capacity
}

impl Report {
    /// What `definition` would give. Nothing is written.
    pub fn preview(&self, definition: &Definition) -> Result<Preview> {
        let (plan, now_ms, mut rng) = (Plan::new(definition)?, self.context.clock.now_ms(), rand::rng());
        let shape = Shape::new(plan.form.clone(), Some(&Key::generate(&mut rng)))?;
        let offsets: Vec<u64> = definition.stripes.iter().flatten().map(|(_, offset)| *offset).collect();
        let mut preview = Preview { capacity: capacity(&plan, offsets.len()), ..Preview::default() };
        preview.troubles.extend(unnamed_zone(definition));
        let raws = match &plan.source {
            Source::Counter(counter) => {
                let base = plan.form.periods().and_then(|periods| periods.join(periods.at(now_ms).0, 0));
                let [start, end] =
                    [definition.start.unwrap_or(counter.start), counter.end].map(|n| base.unwrap_or(0) + n);
                let offset = offsets.first().map_or(0, |offset| offset % counter.stride);
                IdRange::stripe(start, end, counter.stride, offset)
            }
            Source::Snowflake(flake) => {
                flake.bits.check_current(now_ms)?;
                preview.troubles.extend(Ending::of_layout("", &flake.bits, now_ms).warning);
                let first =
                    Fields { tick: flake.bits.tick_at(now_ms), datacenter: 0, worker: 0, sequence: 0 };
                IdRange::run(flake.bits.join(first), flake.bits.per_tick())
            }
            Source::Uuid(uuid) => {
                let mut maker = UuidMaker::new(uuid.clone(), None, &mut rng);
                preview.ids = vec![String::new(); if uuid.is_named() { 1 } else { PREVIEW_IDS }];
                preview.ids.iter_mut().for_each(|id| uuid.write(maker.make(now_ms, "example", &mut rng), id));
                IdRange::EMPTY
            }
        };
        for raw in raws.ids().take(PREVIEW_IDS) {
            let mut id = String::new();
            shape.write_keyed("KEY", raw, 0, now_ms, &mut id);
            preview.ids.push(id);
        }
        Ok(preview)
    }
}
