//! Claiming, extending and releasing a worker slot in its store.
//!
//! Invariant: the worker is told of a grant only after the store confirmed a swap from the version
//! that was read, and a grant is extended only while that version still names its holder.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::layout::Bits;
use fahao_core::notation::millis;
use fahao_core::protocol::recovery::{Skip, Ticket};
use fahao_core::protocol::slot::{self, Grant, Now, Slot, Standing};
use fahao_core::{Code, Result};
use fahao_store::Version;

use super::Snowflake;
use crate::context::Context;
use crate::stores::Link;

pub(crate) const SLOTS: &str = "slots";
/// How often a node reports its time and extends its grant.
const REPORT_MS: u64 = 3000;
const RETRY: Duration = Duration::from_millis(500);
/// How many reports pass between two counts of the free slots.
const REPORTS_A_COUNT: u64 = 20;

/// A name has no control characters, so a tab ends it.
pub(crate) fn slot_key(name: &str, datacenter: u64, worker: u64) -> String {
    format!("{name}\t{datacenter}.{worker}")
}

/// The time by which this node judges the slots in `link`.
pub(crate) fn now_in(context: &Context, link: &Link, bits: &Bits, max_lead: u64) -> Now {
    Now { own: bits.tick_at(context.clock.now_ms()), store: bits.tick_at(link.now().0), max_lead }
}

/// The slots of a sequence, by datacenter and worker.
pub(crate) async fn read_slots(link: &Link, name: &str) -> Result<BTreeMap<(u64, u64), (Slot, Version)>> {
    let prefix = format!("{name}\t");
    let mut slots = BTreeMap::new();
    for record in link.all(SLOTS, &prefix).await? {
        let numbers = record.key.strip_prefix(&prefix).and_then(|numbers| numbers.split_once('.'));
        if let Some((Ok(datacenter), Ok(worker))) =
            numbers.map(|(datacenter, worker)| (datacenter.parse(), worker.parse()))
        {
            slots.insert((datacenter, worker), (link.parse(SLOTS, &record)?, record.version));
        }
    }
    Ok(slots)
}

impl Snowflake {
    pub(super) async fn keep_slot(self: Arc<Self>) {
        let host = &self.context.host;
        for round in 0.. {
            let renewing = self.renewing.lock().await;
            if self.state.lock().worker.stopped().is_some() {
                return;
            }
            let trouble = self.renew(round % REPORTS_A_COUNT == 1).await.err();
            drop(renewing);
            let before = std::mem::replace(&mut self.state.lock().slot_trouble, trouble.clone());
            if let Some(error) = &trouble
                && before.is_none_or(|before| before.code() != error.code())
            {
                tracing::warn!("{:?} cannot renew its worker slot: {}", self.name, error.message());
            }
            if self.is_mark_due() {
                self.marker.wake();
            }
            self.changed.notify_waiters();
            let pause = if trouble.is_some() { RETRY } else { Duration::ZERO };
            let period = Duration::from_millis(REPORT_MS.min(self.budget_ms(0) / 3));
            host.sleep(pause).await;
            host.within(period.saturating_sub(pause), self.renew_now.notified()).await;
        }
    }

    async fn renew(&self, count_slots: bool) -> Result<()> {
        self.context.clock.check_date()?;
        let link = self.context.stores.of(&self.location).await.inspect_err(|error| {
            if matches!(error.code(), Code::Conflict | Code::StoreRewound) {
                self.disown();
            }
        })?;
        if !self.extend(link).await? {
            self.claim(link).await?;
        } else if count_slots {
            self.slots(link).await?;
        }
        Ok(())
    }

    /// Returns whether the slot is still this node's.
    async fn extend(&self, link: &Link) -> Result<bool> {
        let Some(grant) = self.state.lock().worker.grant().cloned() else { return Ok(false) };
        if !self.pool().has(grant.worker) {
            self.disown();
            return Ok(false);
        }
        let (key, clock) = (slot_key(&self.name, grant.datacenter, grant.worker), &self.context.clock);
        let mut attempt = 0;
        loop {
            let ticket = link.ticket().await?;
            link.check_witnessed()?;
            let (slot, version) = link.get::<Slot>(SLOTS, &key).await?.unzip();
            let is_known =
                |slot: &Slot| self.recent_skip(link).is_none_or(|skip| slot.after_skip == Some(skip.term));
            let slot = match (grant.standing(slot.as_ref()), slot) {
                (Standing::Held, Some(slot)) if is_known(&slot) => slot,
                (Standing::Held | Standing::Superseded, _) => return Ok(false),
                _ => return self.lose(link, ticket, &grant).await.map(|()| false),
            };
            clock.recall(slot.reported_unix_ms, slot.reported_unix_ms);
            let age_ms = (clock.now_ms() - self.context.state.born_unix_ms()).max(0).unsigned_abs();
            let wanted = self.horizon(0, age_ms);
            let horizon = wanted.max(slot.horizon);
            let renewed = self.signed(link, Slot { horizon, ..slot });
            if link.swap(SLOTS, &key, version, &renewed).await? {
                // What lies beyond that is an earlier renewal's, or a skip's.
                self.cover(link, ticket, &key, wanted).await?;
                link.redeem(ticket, None, || self.state.lock().worker.extended(&grant.holder, horizon))?;
                return Ok(true);
            }
            attempt += 1;
            link.stand_back(&key, attempt).await?;
        }
    }

    pub(super) fn now_in(&self, link: &Link) -> Now {
        now_in(&self.context, link, &self.bits, self.max_lead.load(Relaxed))
    }

    /// The store's last skip, while members that it missed may hold slots that nobody saw them claim.
    pub(super) fn recent_skip(&self, link: &Link) -> Option<Skip> {
        link.last_skip().filter(|skip| self.now() <= skip.last_tick(&self.state.lock().plan))
    }

    /// Gives up a grant that the store has forgotten, unless a recovery is going to put it back.
    async fn lose(&self, link: &Link, ticket: Ticket, grant: &Grant) -> Result<()> {
        link.confirm(ticket).await?;
        self.disown();
        link.slot_rewinds.fetch_add(1, Relaxed);
        tracing::error!(
            "store {:?} has forgotten the grant on worker {} of {:?}; claiming afresh",
            link.name,
            grant.worker,
            self.name
        );
        link.verify().await.map(drop)
    }

    /// This datacenter's slots and their versions.
    async fn slots(&self, link: &Link) -> Result<(BTreeMap<u64, Slot>, BTreeMap<u64, Version>)> {
        let all = read_slots(link, &self.name).await?.into_iter();
        let ours = all.filter(|((datacenter, _), _)| *datacenter == self.numbers.datacenter);
        let (slots, versions): (BTreeMap<_, _>, _) =
            ours.map(|((_, worker), (slot, version))| ((worker, slot), (worker, version))).unzip();
        let (pool, now) = (self.pool(), self.now_in(link));
        let taken = slots.iter().filter(|(worker, slot)| pool.has(**worker) && !slot.is_free(now));
        self.state.lock().free_slots = Some(pool.size() - taken.count() as u64);
        Ok((slots, versions))
    }

    async fn claim(&self, link: &Link) -> Result<()> {
        let mut attempt = 0;
        loop {
            let ticket = link.ticket().await?;
            link.check_witnessed()?;
            let (mut slots, versions) = self.slots(link).await?;
            for slot in slots.values().filter(|slot| slot.label == self.context.label) {
                self.context.clock.recall(slot.reported_unix_ms, slot.reported_unix_ms);
            }
            {
                let state = self.state.lock();
                self.check_clock(&state.plan)?;
                state.worker.discount_unconfirmed(&mut slots, ticket.term);
            }
            for number in self.numbers_to_try(link, &slots).await? {
                let slot = slots.get(&number).cloned().unwrap_or_default();
                if self.claim_number((link, ticket), number, slot, versions.get(&number).copied()).await? {
                    return Ok(());
                }
            }
            attempt += 1;
            link.stand_back(&self.name, attempt).await?;
        }
    }

    /// Returns whether the slot was still at `version`, and is now this node's.
    async fn claim_number(
        &self,
        (link, ticket): (&Link, Ticket),
        worker: u64,
        slot: Slot,
        version: Option<Version>,
    ) -> Result<bool> {
        let datacenter = self.numbers.datacenter;
        let holder = format!("{:016x}", self.context.host.random());
        let floor = slot.horizon;
        // Short at first: until the state file has it, a crash would park the slot.
        let horizon = self.horizon(floor, 0);
        let claimed = self.signed(link, Slot { holder: Some(holder.clone()), horizon, ..slot });
        let grant = Grant { datacenter, worker, holder, floor, horizon };
        // A number that was chosen before a skip must not be written as known since.
        link.redeem(ticket, None, || self.state.lock().worker.claiming(grant, ticket.term))?;
        let key = slot_key(&self.name, datacenter, worker);
        if !link.swap(SLOTS, &key, version, &claimed).await? {
            return Ok(false);
        }
        if let Some(record) = self.context.state.record(&self.name) {
            self.context.stores.main.confirm_record(&self.name, &record).await?;
        }
        link.confirm_claim(ticket, &key, &claimed).await?;
        self.cover(link, ticket, &key, horizon).await?;
        link.redeem(ticket, None, || self.state.lock().worker.claimed(&self.flake))?;
        tracing::info!("{:?} issues as worker {worker}", self.name);
        let mut state = self.state.lock();
        state.free_slots = state.free_slots.map(|free| free.saturating_sub(1));
        Ok(true)
    }

    /// Gives back the ticks above `used`. The grant must be out of the state file by now.
    pub(super) async fn release(&self, grant: &Grant, used: u64) -> Result<()> {
        let _renewing = self.renewing.lock().await;
        let link = self.context.stores.of(&self.location).await?;
        let key = slot_key(&self.name, grant.datacenter, grant.worker);
        let mut attempt = 0;
        while let Some((slot, version)) = link.get::<Slot>(SLOTS, &key).await?
            && grant.standing(Some(&slot)) == Standing::Held
        {
            let after_skip = slot.after_skip;
            let released =
                self.signed(link, Slot { holder: None, horizon: grant.released_horizon(used), ..slot });
            if link.swap(SLOTS, &key, Some(version), &Slot { after_skip, ..released }).await? {
                break;
            }
            attempt += 1;
            link.stand_back(&key, attempt).await?;
        }
        Ok(())
    }

    fn budget_ms(&self, age_ms: u64) -> u64 {
        slot::budget_ms(age_ms, self.context.config.outage_budget.map(millis), self.bits.workers())
    }

    /// How far a grant above `floor` should reach for a node of this age.
    fn horizon(&self, floor: u64, age_ms: u64) -> u64 {
        let budget = self.bits.ticks_in(self.budget_ms(age_ms));
        self.state.lock().worker.horizon(&self.flake, self.now(), floor, budget)
    }

    /// `slot`, with this node's label and time.
    fn signed(&self, link: &Link, slot: Slot) -> Slot {
        Slot {
            label: self.context.label.clone(),
            reported_unix_ms: self.context.clock.observe().highest_wall_ms(),
            skew_ms: *link.skew_ms.lock(),
            after_skip: link.last_skip().map(|skip| skip.term),
            ..slot
        }
    }
}
