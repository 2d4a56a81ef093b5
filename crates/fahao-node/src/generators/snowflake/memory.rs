//! What a node remembers of a snowflake: its grant, or the ticks that it has used of one that it has given up.

use async_trait::async_trait;
use fahao_core::Result;
use fahao_core::plan::Source;
use fahao_core::protocol::recovery::{Line, Repair, Skip};
use fahao_core::protocol::slot::Slot;
use fahao_core::protocol::worker::Marked;

use super::{SLOTS, slot_key};
use crate::generators::site::{Memory, Recall, Site};

pub(crate) struct Grants;

#[async_trait]
impl Memory for Grants {
    async fn put_back(&self, site: &Site<'_>, recall: &Recall) -> Result<bool> {
        let Site { context, name, location, .. } = site;
        let Source::Snowflake(flake) = site.record.plan()?.source else { return Ok(true) };
        let saved = context.state.saved_slot(name);
        let saved = saved.filter(|(record, _)| record.active().any(|saved| saved.id() == location.id()));
        let Marked { worker, mark, grant } = saved.map(|(_, marked)| marked).unwrap_or_default();
        let grant = recall.grant.clone().or(grant);
        let key = match (&grant, worker) {
            (Some(grant), _) => slot_key(name, grant.datacenter, grant.worker),
            (None, Some(worker)) => {
                slot_key(name, context.config.datacenter % flake.bits.datacenters(), worker)
            }
            (None, None) => return Ok(true),
        };
        let put_back = |found: Option<Slot>| {
            let slot = found.unwrap_or_else(|| Slot { label: context.label.clone(), ..Slot::default() });
            Ok(if let Some(grant) = &grant { slot.with_grant(grant) } else { slot.with_mark(mark) })
        };
        site.link.update(SLOTS, &key, put_back).await.map(|_| true)
    }

    /// Slots skip all at once, in [`extend_slots`](super::extend_slots).
    async fn plan_skip(&self, _: &Site<'_>, _: &Line, _: &Skip) -> Result<Option<Repair>> {
        Ok(None)
    }
}
