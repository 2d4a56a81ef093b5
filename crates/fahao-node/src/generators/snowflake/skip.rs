//! The ceilings of slots, which only a node whose time is ahead of the store's needs, and the skip of all slots.

use std::collections::BTreeMap;

use fahao_core::Result;
use fahao_core::notation::millis;
use fahao_core::plan::{FlakePlan, Plan, Source};
use fahao_core::protocol::recovery::{Ceiling, Line, Skip, Ticket};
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

/// Takes a slot past a `ceiling` that its line `key` lacked at an earlier skip. Other lines skip at their next use.
pub(crate) async fn catch_up_slot(link: &Link, key: &str, ceiling: Ceiling) -> Result<()> {
    let Some(slot_key) = key.strip_prefix(SLOT_LINE) else { return Ok(()) };
    if link.read::<Line>(LINES, key).await?.unwrap_or_default().ceiling.raise_to(ceiling) {
        let past_it = |found: Option<Slot>| Ok(found.unwrap_or_default().with_mark(ceiling.value.0));
        link.update(SLOTS, slot_key, past_it).await?;
    }
    Ok(())
}

/// What there is of one slot.
#[derive(Default)]
struct Traces {
    stored: Option<Slot>,
    /// The furthest that the witness has.
    claim: Slot,
    ceiling: u64,
}

impl Traces {
    /// The slot after `skip`, if the store has `found`.
    fn extended(&self, found: Option<Slot>, skip: &Skip, plan: Option<&FlakePlan>) -> Slot {
        let slot = found.unwrap_or(Slot { after_skip: None, ..self.claim.clone() }).with_claim(&self.claim);
        let ceiling = self.ceiling.max(self.claim.horizon);
        match plan {
            Some(plan) => skip.extend(slot, ceiling, plan),
            // Its definition is lost too, and may be made again.
            None => slot.with_mark(ceiling),
        }
    }
}

/// Every slot that `link` has, or of which a line or the witness tells, by key.
async fn traces(link: &Link) -> Result<BTreeMap<String, Traces>> {
    let mut all: BTreeMap<String, Traces> = BTreeMap::new();
    for (key, claim) in link.witnessed(CLAIMS).await? {
        all.entry(key).or_default().claim = claim;
    }
    for stored in link.all(LINES, SLOT_LINE).await? {
        let line: Line = link.parse(LINES, &stored).unwrap_or_default();
        all.entry(stored.key[SLOT_LINE.len()..].into()).or_default().ceiling = line.ceiling.value.0;
    }
    for stored in link.all(SLOTS, "").await? {
        all.entry(stored.key.clone()).or_default().stored = link.parse(SLOTS, &stored).ok();
    }
    Ok(all)
}

/// Takes `skip` to all of those.
pub(crate) async fn extend_slots(catalog: &Catalog, link: &Link, skip: Skip) -> Result<()> {
    let mut plans = BTreeMap::new();
    for (key, traces) in &traces(link).await? {
        let Some((name, _)) = key.split_once('\t') else { continue };
        if !plans.contains_key(name) {
            plans.insert(name, unless_damaged(plan_of(catalog, link, name).await)?);
        }
        let extended = |found| traces.extended(found, &skip, plans[name].as_ref());
        if traces.stored != Some(extended(traces.stored.clone())) {
            unless_damaged(link.update(SLOTS, key, |found| Ok(extended(found))).await.map(drop))?;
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
