//! The ceilings of slots, which only a node whose time is ahead of the store's needs, and the skip of all slots.

use std::collections::{BTreeMap, BTreeSet};

use fahao_core::Result;
use fahao_core::notation::millis;
use fahao_core::plan::{FlakePlan, Plan, Source};
use fahao_core::protocol::recovery::{Line, Skip, Ticket};
use fahao_core::protocol::slot::Slot;

use super::{SLOTS, Snowflake};
use crate::catalog::Catalog;
use crate::generators::site::LINES;
use crate::stores::witness::CLAIMS;
use crate::stores::{Link, is_outage};

/// Goes before a slot's key to make that of its line, so that a skip can list these lines alone.
const SLOT_LINE: &str = "\t";

impl Snowflake {
    /// Succeeds once any later skip would take the slot `key` past `horizon`.
    pub(super) async fn cover(&self, link: &Link, ticket: Ticket, key: &str, horizon: u64) -> Result<()> {
        let (state, line_key) = (&self.context.state, format!("{SLOT_LINE}{key}"));
        let known = state.ceiling(&link.identity(), &line_key);
        let budget_ms = self.context.config.outage_budget.map(millis);
        let Some(ceiling) = known.for_horizon(horizon, link.now(), budget_ms, &self.state.lock().plan) else {
            return Ok(());
        };
        link.amend_line(&line_key, &link.term_of(ticket)?, |line| _ = line.ceiling.raise_to(ceiling)).await?;
        link.confirm_claim(ticket, key, &Slot { horizon: ceiling.value.0, ..Slot::default() }).await?;
        // Last, since a node relies on any ceiling that it knows.
        self.catalog.queue_ceiling(link, &line_key, ceiling);
        let saved = state.note_ceiling(&link.identity(), &line_key, ceiling);
        tokio::join!(saved, link.hurried(self.catalog.announce_queued(link))).0
    }
}

/// Takes `skip` to every slot that `link` has, or of which a line or the witness tells.
pub(crate) async fn extend_slots(catalog: &Catalog, link: &Link, skip: Skip) -> Result<()> {
    // By key: the slot as the store has it, or as it stands in for one that is lost, and its ceiling.
    let mut slots: BTreeMap<String, (Slot, u64)> = BTreeMap::new();
    for (key, claim) in link.witnessed::<Slot>(CLAIMS).await? {
        let ceiling = claim.horizon;
        slots.insert(key, (Slot { after_skip: None, ..claim }, ceiling));
    }
    for stored in link.all(LINES, SLOT_LINE).await? {
        let (_, ceiling) = slots.entry(stored.key[SLOT_LINE.len()..].into()).or_default();
        *ceiling = link.parse::<Line>(LINES, &stored).unwrap_or_default().ceiling.value.0.max(*ceiling);
    }
    let mut kept = BTreeSet::new();
    for stored in link.all(SLOTS, "").await? {
        let Ok(slot) = link.parse(SLOTS, &stored) else { continue };
        slots.entry(stored.key.clone()).or_default().0 = slot;
        kept.insert(stored.key);
    }

    let mut plans = BTreeMap::new();
    for (key, (slot, ceiling)) in &slots {
        let Some((name, _)) = key.split_once('\t') else { continue };
        if !plans.contains_key(name) {
            plans.insert(name, unless_damaged(plan_of(catalog, link, name).await)?);
        }
        let extended = |slot: Slot| match &plans[name] {
            Some(plan) => skip.extend(slot, *ceiling, plan),
            // Its definition is lost too, and may be made again.
            None => slot.with_mark(*ceiling),
        };
        if !kept.contains(key) || extended(slot.clone()) != *slot {
            let extend = |found: Option<Slot>| Ok(extended(found.unwrap_or(slot.clone())));
            unless_damaged(link.update(SLOTS, key, extend).await.map(drop))?;
        }
    }
    Ok(())
}

async fn plan_of(catalog: &Catalog, link: &Link, name: &str) -> Result<Option<FlakePlan>> {
    let record = catalog.copy(link, name, None).await?.or_else(|| catalog.known(name));
    match record.map(|record| record.plan()).transpose()? {
        Some(Plan { source: Source::Snowflake(plan), .. }) => Ok(Some(plan)),
        _ => Ok(None),
    }
}

/// A damaged record must not keep the store closed. An outage is worth trying again.
fn unless_damaged<T: Default>(outcome: Result<T>) -> Result<T> {
    outcome.or_else(|error| if is_outage(&error) { Err(error) } else { Ok(T::default()) })
}
