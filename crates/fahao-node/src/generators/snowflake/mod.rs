//! A node's worker in one snowflake sequence.
//!
//! `slot` holds a grant from the store, and `marks` syncs the state file and only then lets the
//! generator use more ticks. Callers touch neither the store nor the disk.

mod cache;
mod marks;
mod memory;
mod numbers;
mod relocate;
mod skip;
mod slot;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once, OnceLock, Weak};
use std::time::Duration;

use fahao_core::definition::ClockPolicy;
use fahao_core::flake::{Blocked, Flake};
use fahao_core::layout::Bits;
use fahao_core::notation::{instant, millis};
use fahao_core::plan::FlakePlan;
use fahao_core::protocol::slot::Grant;
use fahao_core::protocol::worker::{Marked, Worker};
use fahao_core::range::IdRange;
use fahao_core::record::{Location, SequenceRecord};
use fahao_core::{Error, Result, error, refuse};
use fahao_runtime::{Buffer, DEADLINE};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) use self::marks::Marker;
pub(crate) use self::memory::Grants;
pub(crate) use self::numbers::{Numbers, past_the_field};
pub(crate) use self::relocate::{has_private_slots, ignores_coordinator, move_to_coordinator};
pub(crate) use self::skip::{catch_up_slot, extend_slots};
pub(crate) use self::slot::{SLOTS, now_in, read_slots, slot_key};
use super::Generators;
use crate::catalog::Catalog;
use crate::context::Context;

pub(crate) struct Snowflake {
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    marker: Arc<Marker>,
    name: String,
    pub location: Location,
    pub bits: Bits,
    numbers: Numbers,
    pub flake: Flake,
    max_lead: AtomicU64,
    pub waits: AtomicU64,
    pub leased: AtomicU64,
    /// The ring of a cached sequence.
    ring: OnceLock<Weak<Buffer>>,
    started: Once,
    state: Mutex<State>,
    /// The generator or its trouble has changed.
    changed: Notify,
    renew_now: Notify,
    /// Held while the slot is being renewed, so that a release can wait that out.
    renewing: tokio::sync::Mutex<()>,
}

struct State {
    record: Arc<SequenceRecord>,
    plan: FlakePlan,
    worker: Worker,
    slot_trouble: Option<Error>,
    mark_trouble: Option<Error>,
    free_slots: Option<u64>,
}

/// What a snowflake can say of itself.
pub(crate) struct Report {
    pub grant: Option<Grant>,
    pub lead_ms: i64,
    pub free_slots: Option<u64>,
    pub trouble: Option<Error>,
}

impl Snowflake {
    /// Resumes from the state file if that holds a grant for this very sequence. No slot is claimed
    /// before [`start`](Self::start).
    pub fn new(
        generators: &Generators,
        name: &str,
        record: Arc<SequenceRecord>,
        plan: FlakePlan,
    ) -> Result<Arc<Self>> {
        let context = generators.context.clone();
        let location = record.locations.first().cloned();
        let location = location.ok_or_else(|| error!(Conflict, "the record of {name:?} names no store"))?;
        let numbers = Numbers::new(&context.config, name, &plan)?;
        let numbering = |record: &SequenceRecord| (record.definition.layout, record.definition.workers_each);
        let (is_same_store, marked) = match context.state.saved_slot(name) {
            Some((saved, marked)) if numbering(&saved) == numbering(&record) => {
                (saved.locations.first().map(Location::id) == Some(location.id()), marked)
            }
            _ => (false, Marked::default()),
        };
        let worker = Worker::resume(plan.bits, marked, |grant| is_same_store && numbers.allow(grant, &plan));
        let (waits, leased, ring, changed, renew_now, renewing) = Default::default();
        Ok(Arc::new(Self {
            catalog: generators.catalog.clone(),
            marker: generators.marker.clone(),
            name: name.into(),
            location,
            bits: plan.bits,
            numbers,
            flake: Flake::new(plan.bits, context.host.random()),
            max_lead: plan.max_lead.into(),
            state: Mutex::new(State {
                record,
                plan,
                worker,
                slot_trouble: None,
                mark_trouble: None,
                free_slots: None,
            }),
            started: Once::new(),
            context,
            waits,
            leased,
            ring,
            changed,
            renew_now,
            renewing,
        }))
    }

    /// Claims a slot and keeps it, unless that has begun.
    pub fn start(self: &Arc<Self>) {
        self.started.call_once(|| {
            self.context.host.supervise("renews a worker slot", self.clone(), Self::keep_slot);
            if self.ring.get().is_some() {
                self.context.host.supervise("drops stale ticks", self.clone(), Self::keep_fresh);
            }
            self.marker.add(self);
        });
    }

    pub fn update(&self, record: Arc<SequenceRecord>, plan: FlakePlan) {
        self.max_lead.store(plan.max_lead, Relaxed);
        let mut state = self.state.lock();
        state.record = record;
        state.plan = plan;
    }

    #[inline]
    pub fn try_next(&self) -> Option<u64> {
        let taken = self.flake.take(self.context.clock.now_ms(), 1, self.max_lead.load(Relaxed));
        taken.ok().map(|range| range.first)
    }

    /// Exactly `count` IDs. A lease may borrow only half the lead, which leaves the rest to others.
    pub async fn take(self: &Arc<Self>, count: u64, is_lease: bool) -> Result<Vec<IdRange>> {
        let max_lead = self.max_lead.load(Relaxed) >> u32::from(is_lease);
        let deadline_ms = self.context.host.mono_ms() + millis(DEADLINE);
        let most = self.bits.per_tick().saturating_mul(max_lead + 1 + self.bits.ticks_in(millis(DEADLINE)));
        if count > most {
            refuse!(
                BadRequest,
                "this layout gives a worker {} IDs a second; ask for at most {most} at once",
                self.bits.per_second()
            );
        }
        let (mut ranges, mut missing) = (Vec::new(), count);
        while missing > 0 {
            let range = self.take_waiting(missing, max_lead, deadline_ms).await?;
            missing -= range.count;
            range.append_to(&mut ranges);
        }
        if is_lease {
            self.leased.fetch_add(count, Relaxed);
        }
        Ok(ranges)
    }

    /// 1 to `wanted` IDs, sleeping rather than spinning while there are none.
    async fn take_waiting(self: &Arc<Self>, wanted: u64, max_lead: u64, deadline_ms: u64) -> Result<IdRange> {
        let host = &self.context.host;
        loop {
            let changed = self.changed.notified();
            let now_ms = self.context.clock.now_ms();
            let blocked = match self.flake.take(now_ms, wanted, max_lead) {
                Ok(range) => return Ok(range),
                Err(blocked) => blocked,
            };
            self.waits.fetch_add(1, Relaxed);
            let left_ms = deadline_ms.saturating_sub(host.mono_ms());
            match blocked {
                Blocked::Ended => refuse!(
                    Exhausted,
                    "the layout of {:?} ran out at {}; move to a new sequence",
                    self.name,
                    instant(self.bits.last_ms())
                ),
                Blocked::Until(free_ms) if free_ms.abs_diff(now_ms) > left_ms => refuse!(
                    Overloaded,
                    "{:?} has borrowed all the time that max_lead allows, at {} IDs a second; try again in {} ms",
                    self.name,
                    self.bits.per_second(),
                    free_ms - now_ms
                ),
                Blocked::Until(free_ms) => host.sleep(Duration::from_millis(free_ms.abs_diff(now_ms))).await,
                Blocked::Closed | Blocked::Unmarked => {
                    self.start();
                    self.marker.wake();
                    if let Some(error) = self.obstacle() {
                        self.renew_now.notify_one();
                        return Err(error);
                    }
                    if host.within(Duration::from_millis(left_ms), changed).await.is_none() {
                        return Err(self.too_slow());
                    }
                }
            }
        }
    }

    /// Why waiting for more ticks would be in vain.
    fn obstacle(&self) -> Option<Error> {
        let state = self.state.lock();
        let reached = state.worker.reached(&self.flake, self.now());
        let has_ticks = state.worker.grant().is_some_and(|grant| grant.horizon > reached);
        let slot_trouble = state.slot_trouble.as_ref().filter(|_| !has_ticks);
        state.worker.stopped().or(state.mark_trouble.as_ref()).or(slot_trouble).cloned()
    }

    fn too_slow(&self) -> Error {
        error!(
            StoreUnavailable,
            "{:?} got no worker number and ticks within {DEADLINE:?}; try again", self.name
        )
    }

    pub fn report(&self) -> Report {
        let state = self.state.lock();
        let lead_ms =
            self.flake.last_tick().map_or(0, |tick| self.bits.start_ms(tick) - self.context.host.wall_ms());
        Report {
            grant: state.worker.grant().cloned(),
            lead_ms: lead_ms.max(0),
            free_slots: state.free_slots,
            trouble: state.mark_trouble.clone().or(state.slot_trouble.clone()),
        }
    }

    /// Whether an ID could be issued now.
    pub fn can_issue(&self) -> bool {
        self.flake.last_tick().is_some() && self.obstacle().is_none()
    }

    /// Gives up the grant and what the ring holds, which the store no longer stands behind.
    pub fn disown(&self) {
        self.state.lock().worker.drop_grant(&self.flake);
        self.empty_ring();
        self.marker.wake();
    }

    fn empty_ring(&self) {
        self.ring.get().and_then(Weak::upgrade).inspect(|ring| ring.disown());
    }

    fn now(&self) -> u64 {
        self.bits.tick_at(self.context.clock.now_ms())
    }

    fn check_clock(&self, plan: &FlakePlan) -> Result<()> {
        self.context.clock.check_date()?;
        match plan.on_clock_back.unwrap_or(self.context.config.on_clock_back) {
            ClockPolicy::Refuse => self.context.clock.check_not_behind(),
            _ => Ok(()),
        }
    }
}
