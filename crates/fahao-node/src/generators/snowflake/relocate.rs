//! Moving a snowflake's worker slots to a coordinator that was added after its creation.
//!
//! Invariant: each slot in the coordinator reaches at least as far as it did in the old store
//! before the record says that they have moved.

use std::sync::Arc;

use fahao_core::counter::Table;
use fahao_core::definition::{Kind, Workers};
use fahao_core::protocol::slot::Slot;
use fahao_core::record::{Location, SequenceRecord};
use fahao_core::{Result, refuse};

use super::{SLOTS, read_slots, slot_key};
use crate::catalog::{Catalog, Reach};
use crate::context::Context;
use crate::stores::{COORDINATOR, MAIN};

/// Whether `record` is a snowflake that would keep its slots in this node's coordinator, had that
/// been there at its creation.
pub(crate) fn ignores_coordinator(context: &Context, record: &SequenceRecord) -> bool {
    let definition = &record.definition;
    let is_in_main = |location: &Location| {
        location.store == MAIN && !context.stores.coordinator().is_known_as(&location.identity)
    };
    context.config.coordinator.is_some()
        && definition.kind == Kind::Snowflake
        && definition.store.is_none()
        && matches!(definition.workers, None | Some(Workers::Auto | Workers::Pinned))
        && record.locations.iter().any(is_in_main)
}

/// Whether its slots are, besides, in a file that the coordinator's other nodes do not see.
pub(crate) fn has_private_slots(context: &Context, record: &SequenceRecord) -> bool {
    context.stores.main.store.is_local() && ignores_coordinator(context, record)
}

/// Carries the slots of `record` over from the main store, and then points the record at them.
pub(crate) async fn move_to_coordinator(
    context: &Context,
    catalog: &Catalog,
    name: &str,
    record: &SequenceRecord,
) -> Result<Arc<SequenceRecord>> {
    if !ignores_coordinator(context, record) {
        refuse!(
            BadRequest,
            "a snowflake's slots can move only from the main store to a coordinator that was added later"
        );
    }
    let coordinator = context.stores.coordinator();
    let to = Location::new(COORDINATOR, &coordinator.ready().await?.identity, Table::Private, name.into(), 0);
    let moved = |record: &mut SequenceRecord| {
        record.move_slots(to.clone());
        Ok(())
    };
    let planned = record.revised(context.clock.now_ms(), moved)?;
    catalog.check_copy(coordinator, name, &planned).await?;

    // A number stays parked, since a node that has not been restarted yet may still use it. Only a
    // pinned one, which no other node of the coordinator may have, is given back at once.
    let own = context.state.saved_slot(name).filter(|_| context.config.worker.is_some());
    let own = own.and_then(|(_, marked)| Some((marked.grant?, marked.mark)));
    // A server that has just lost writes may lack a claim.
    let main = &context.stores.main;
    let ticket = main.ticket().await?;
    let slots = read_slots(main, name).await?;
    main.confirm(ticket).await?;
    for ((datacenter, worker), (mut old, _)) in slots {
        if let Some((grant, mark)) =
            own.as_ref().filter(|(grant, _)| old.holder.as_ref() == Some(&grant.holder))
        {
            old = Slot { holder: None, horizon: grant.released_horizon(*mark), ..old };
        }
        let carry = |found: Option<Slot>| match found {
            Some(found) => Ok(Slot { horizon: found.horizon.max(old.horizon), ..found }),
            None => Ok(old.clone()),
        };
        coordinator.update(SLOTS, &slot_key(name, datacenter, worker), carry).await?;
    }
    let record = catalog.change(name, record, Reach::AllLocations, moved).await?;
    tracing::warn!("the worker slots of {name:?} have moved from the main store to the coordinator");
    Ok(record)
}
