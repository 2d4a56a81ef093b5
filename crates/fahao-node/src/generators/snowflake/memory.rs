//! What a node remembers of a snowflake: its grant, or the ticks that it has used of one that it has given up.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use fahao_core::Result;
use fahao_core::plan::{Plan, Source};
use fahao_core::protocol::recovery::{Line, Repair, Skip};
use fahao_core::protocol::slot::Slot;
use fahao_core::protocol::worker::Marked;

use super::{SLOTS, read_slots, slot_key};
use crate::catalog::Catalog;
use crate::generators::site::{Memory, Recall, Site};
use crate::stores::witness::CLAIMS;
use crate::stores::{Link, is_outage};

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

    /// Slots have no line. [`extend_slots`] is their skip.
    async fn plan_skip(&self, _: &Site<'_>, _: &Line, _: &Skip) -> Result<Option<Repair>> {
        Ok(None)
    }
}

/// Takes `skip` to every slot in `link`.
pub(crate) async fn extend_slots(catalog: &Catalog, link: &Link, skip: Skip) -> Result<()> {
    let claims = BTreeMap::from_iter(link.witnessed::<Slot>(CLAIMS).await?);
    let slots = link.all(SLOTS, "").await?;
    let names: BTreeSet<_> = slots.iter().filter_map(|slot| Some(slot.key.split_once('\t')?.0)).collect();
    for name in names {
        let extend = async {
            let record = catalog.copy(link, name, None).await?.or_else(|| catalog.known(name));
            let Some(Plan { source: Source::Snowflake(plan), .. }) =
                record.map(|record| record.plan()).transpose()?
            else {
                return Ok(());
            };
            for ((datacenter, worker), (slot, _)) in read_slots(link, name).await? {
                let key = slot_key(name, datacenter, worker);
                let extended = |slot: Slot| skip.extend(slot, claims.get(&key), &plan);
                if extended(slot.clone()) != slot {
                    link.update(SLOTS, &key, |found| Ok(extended(found.unwrap_or(slot.clone())))).await?;
                }
            }
            Ok(())
        };
        extend.await.or_else(|error| if is_outage(&error) { Err(error) } else { Ok(()) })?;
    }
    Ok(())
}
