//! Which worker numbers a node may claim, and where new ones come from.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use fahao_core::definition::Workers;
use fahao_core::notation::instant;
use fahao_core::plan::FlakePlan;
use fahao_core::protocol::pool::Pool;
use fahao_core::protocol::recovery::Skip;
use fahao_core::protocol::slot::{self, Grant, Slot};
use fahao_core::{Error, Result, error, refuse};

use super::Snowflake;
use crate::config::Config;
use crate::stores::Link;

/// How many numbers one claim tries before it reads the slots again.
const NUMBERS_A_CLAIM: usize = 64;

pub(crate) struct Numbers {
    pub datacenter: u64,
    source: Workers,
    /// The number that the configuration insists on.
    pinned: Option<u64>,
    /// A number from another system that showed its source to have been reset.
    from_reset_source: OnceLock<u64>,
}

impl Numbers {
    /// Checks that the node's datacenter and pinned number fit their fields.
    pub fn new(config: &Config, name: &str, plan: &FlakePlan) -> Result<Self> {
        let (bits, mut datacenter) = (plan.bits, config.datacenter);
        if bits.datacenters() == 1 && datacenter > 0 {
            tracing::warn!(
                "{name:?} has no datacenter field, so it is unique only among nodes that share its store"
            );
            datacenter = 0;
        }
        if datacenter >= bits.datacenters() {
            let last = bits.datacenters() - 1;
            refuse!(
                BadRequest,
                "this node's datacenter is {datacenter}, and {name:?} has room for 0 to {last}; lower it"
            );
        }
        let pinned = match (&plan.workers, config.worker) {
            (Workers::Auto | Workers::Pinned, Some(worker)) if worker >= bits.workers() => {
                let last = bits.workers() - 1;
                refuse!(
                    NoWorker,
                    "this node's worker is {worker}, and {name:?} has room for 0 to {last}; lower it"
                )
            }
            (Workers::Pinned, None) => {
                refuse!(
                    NoWorker,
                    "{name:?} takes only pinned numbers; set worker in this node's configuration"
                )
            }
            (Workers::Auto | Workers::Pinned, pinned) => pinned,
            _ => None,
        };
        check_not_reserved(name, pinned, &plan.pool(datacenter))?;
        Ok(Self { datacenter, source: plan.workers.clone(), pinned, from_reset_source: OnceLock::new() })
    }

    /// Whether a grant from an earlier run fits this node's configuration.
    pub fn allow(&self, grant: &Grant, plan: &FlakePlan) -> bool {
        grant.datacenter == self.datacenter
            && self.pinned.is_none_or(|pinned| pinned == grant.worker)
            && plan.pool(self.datacenter).has(grant.worker)
    }
}

fn check_not_reserved(name: &str, pinned: Option<u64>, pool: &Pool) -> Result<()> {
    if let Some(worker) = pinned.filter(|worker| !pool.has(*worker)) {
        refuse!(
            NoWorker,
            "this node's worker is {worker}, which is among the reserved_workers of {name:?}; pin another"
        );
    }
    Ok(())
}

/// The error for a `number` from another system that is not below `pool`.
pub(crate) fn past_the_field(name: &str, source: &Workers, number: u64, pool: u64) -> Error {
    let adopt =
        if matches!(source, Workers::Leaf(_)) { "free one with `fahao sequence adopt`, or " } else { "" };
    error!(
        NoWorker,
        "the next worker number is {number}, and {name:?} has room for 0 to {}; {adopt}define a new sequence with \
         more worker_bits",
        pool - 1
    )
}

impl Snowflake {
    pub(super) fn pool(&self) -> Pool {
        self.state.lock().plan.pool(self.numbers.datacenter)
    }

    /// The numbers to try, best first; never none.
    pub(super) async fn numbers_to_try(&self, link: &Link, slots: &BTreeMap<u64, Slot>) -> Result<Vec<u64>> {
        let Numbers { source, pinned, from_reset_source, .. } = &self.numbers;
        let last = self.state.lock().worker.last_number();
        let (pool, now) = (self.pool(), self.now_in(link));
        check_not_reserved(&self.name, *pinned, &pool)?;
        if let Some(pinned) = *pinned {
            return match slots.get(&pinned).filter(|slot| !slot.is_free(now)) {
                Some(slot) => Err(self.pinned_is_taken(pinned, slot)),
                None => Ok(vec![pinned]),
            };
        }
        if let Some(skip) = self.recent_skip(link).filter(|_| *source == Workers::Auto) {
            let careful =
                slot::careful_candidates(slots, skip.term, now, (&pool, self.context.host.random()));
            let free: Vec<u64> = careful.take(NUMBERS_A_CLAIM).collect();
            return if free.is_empty() { Err(self.may_be_taken(skip)) } else { Ok(free) };
        }
        let free: Vec<u64> = match source {
            Workers::WorkerNode => {
                last.filter(|last| pool.has(*last) && !slots.contains_key(last)).into_iter().collect()
            }
            _ => slot::candidates(slots, last, now, (&pool, *source == Workers::Auto))
                .take(NUMBERS_A_CLAIM)
                .collect(),
        };
        let number = match (source, from_reset_source.get().copied().or(last.filter(|last| !pool.has(*last))))
        {
            _ if !free.is_empty() => return Ok(free),
            // Asking again would only use up more of the other system's numbers.
            (Workers::Leaf(_) | Workers::WorkerNode, Some(unusable)) => unusable,
            (Workers::Leaf(leaf), _) => link.call(link.store.new_leaf_worker(leaf)).await?,
            (Workers::WorkerNode, _) => link.call(link.store.new_worker_node(&self.context.label)).await?,
            _ => return Err(self.all_are_taken(slots)),
        };
        self.check_given(number, slots).map(|()| vec![number])
    }

    /// Checks a number that another system has handed out.
    fn check_given(&self, number: u64, slots: &BTreeMap<u64, Slot>) -> Result<()> {
        // The slots were read first, so a source that has never been reset is above them all.
        if slots.range(number..).next().is_some() {
            _ = self.numbers.from_reset_source.set(number);
            refuse!(
                NoWorker,
                "the new worker number {number} is not above all earlier ones, so its source has been reset; \
                 restore that, and restart this node"
            );
        }
        self.state.lock().worker.was_given(number);
        if number >= self.bits.workers() {
            return Err(past_the_field(&self.name, &self.numbers.source, number, self.bits.workers()));
        }
        Ok(())
    }

    fn all_are_taken(&self, slots: &BTreeMap<u64, Slot>) -> Error {
        let soonest = slots.values().map(|slot| slot.horizon).min().unwrap_or(0);
        error!(
            NoWorker,
            "all {} worker numbers of {:?} are held, the first until {} unless it is renewed; stop nodes with \
             --release-on-stop, or use a layout with more worker_bits",
            self.pool().size(),
            self.name,
            instant(self.bits.start_ms(soonest + 1))
        )
    }

    fn may_be_taken(&self, skip: Skip) -> Error {
        error!(
            NoWorker,
            "the store has lost writes, and a node that did not answer may hold any free worker number of {:?} until {}; \
             wait for that, or use a layout with more worker_bits",
            self.name,
            instant(self.bits.start_ms(skip.last_tick(&self.state.lock().plan) + 1))
        )
    }

    fn pinned_is_taken(&self, pinned: u64, slot: &Slot) -> Error {
        error!(
            NoWorker,
            "worker {pinned} of {:?} is held by {} until {}; pin another number, or stop that node with \
             --release-on-stop",
            self.name,
            slot.label,
            instant(self.bits.start_ms(slot.horizon + 1))
        )
    }
}
