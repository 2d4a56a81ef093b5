//! The store calls of a move. [`relocate`] has its rules.

use std::sync::Arc;

use fahao_core::counter::{Bump, COUNTER_END};
use fahao_core::protocol::numbering::Numbering;
use fahao_core::protocol::recovery::Ticket;
use fahao_core::protocol::relocate::{self, overtaken};
use fahao_core::record::{Location, Move, SequenceRecord};
use fahao_core::{Error, Result, error, refuse};

use crate::catalog::{Catalog, Reach};
use crate::context::Context;
use crate::generators::site::Site;
use crate::stores::Link;

/// How often a mover tries to seal a counter that others keep ahead of it. The room doubles each time.
const MOST_TRIES: u32 = 32;

pub(crate) struct Mover<'a> {
    pub context: &'a Context,
    pub catalog: &'a Catalog,
    pub name: &'a str,
}

pub(crate) fn numbering(name: &str, record: &SequenceRecord) -> Result<Numbering> {
    let kind = record.definition.kind;
    Numbering::of(&record.plan()?)
        .ok_or_else(|| error!(BadRequest, "{name:?} is a {kind} sequence and has no counter"))
}

impl Mover<'_> {
    /// The value of the counter that is to be moved, which must have lost no grants.
    pub async fn value(&self, record: &SequenceRecord, from: &Location) -> Result<u64> {
        let high_water = self.context.state.high_water(self.name, record.line(from));
        let value = self.context.stores.of(from).await?.value(from).await?;
        value
            .filter(|value| {
                *value >= high_water && record.stoppage(self.name, self.context.clock.now_ms()).is_none()
            })
            .ok_or_else(|| self.rewound())
    }

    /// Moves the counter of `record` to that of `to`, taking over any move that has begun.
    pub async fn run(&self, record: &SequenceRecord, to: Move) -> Result<Arc<SequenceRecord>> {
        let (name, stores) = (self.name, &self.context.stores);
        let numbering = numbering(name, record)?;
        let from = relocate::source(record)?;
        let mut record = self.step(record, |record| relocate::begin(name, record, from, to.clone())).await?;
        let to = record.moving.clone().ok_or_else(|| overtaken(name))?.to;
        let mut earlier = None;
        for _ in 0..MOST_TRIES {
            let value = self.value(&record, from).await?;
            if value == COUNTER_END {
                let moved = self.moved(&record).await?;
                return if relocate::source(&moved)?.identity == to.identity {
                    Ok(moved)
                } else {
                    Err(overtaken(name))
                };
            }
            let handover = relocate::next_handover(name, &numbering, earlier.replace(value), value)?;
            record = self.step(&record, |record| relocate::offer(name, record, &to, handover)).await?;
            // Before the seal, so that a target which is down or forbidden stops nobody.
            let first =
                record.moving.as_ref().and_then(relocate::first_value).ok_or_else(|| overtaken(name))?;
            stores.of(&to).await?.raise_counter(&to, &numbering, first).await?;
            stores.of(from).await?.bump(from, Bump::seal(handover)).await?;
        }
        refuse!(Overloaded, "other nodes kept ahead of the move of {name:?} {MOST_TRIES} times; run it again")
    }

    /// Goes on from a counter of `asked` that was found at its end, finishing its move if that was
    /// left undone. `None` if it has not been moved, but used up.
    pub async fn follow(&self, asked: &SequenceRecord) -> Result<Option<Arc<SequenceRecord>>> {
        let Ok(sealed) = relocate::source(asked) else { return Ok(None) };
        // Read from the store itself, which has the latest handover even while it is being hurried.
        let link = self.context.stores.of(sealed).await?;
        let copy = self.catalog.copy(link, self.name, Some(asked)).await?;
        let mut record = self.catalog.accept(self.name, copy.as_ref().unwrap_or(asked));
        for _ in 0..MOST_TRIES {
            if relocate::source(&record)?.id() != sealed.id() {
                return Ok(Some(record));
            }
            let Some((moving, first)) =
                record.moving.clone().zip(record.moving.as_ref().and_then(relocate::first_value))
            else {
                return Ok(None);
            };
            let ticket = link.ticket().await?;
            let floor = self.floor_of_sealed(link, &record, ticket).await?;
            let numbering = numbering(self.name, &record)?;
            self.context.stores.of(&moving.to).await?.raise_counter(&moving.to, &numbering, first).await?;
            let finish = |record: &mut SequenceRecord| {
                link.redeem(ticket, None, || relocate::finish(record, &numbering, &moving, floor))
            };
            record = self.step(&record, finish).await?;
        }
        Err(overtaken(self.name))
    }

    /// Where recoveries have taken the line of the old counter, whose seal holds as long as `ticket` does.
    async fn floor_of_sealed(&self, link: &Link, record: &SequenceRecord, ticket: Ticket) -> Result<u64> {
        let Self { context, catalog, name } = *self;
        let location = relocate::source(record)?;
        if link.value(location).await? != Some(COUNTER_END) {
            refuse!(StoreUnavailable, "a failover has undone the move of {name:?}; try again");
        }
        let site = Site { context, catalog, link, name, record, location };
        Ok(site.take_skip(&link.term_of(ticket)?).await?.floor.0)
    }

    /// The same for one who is moving it, and so is refused if it is used up.
    pub async fn moved(&self, asked: &SequenceRecord) -> Result<Arc<SequenceRecord>> {
        self.follow(asked).await?.ok_or_else(|| error!(Exhausted, "{:?} has no IDs left to move", self.name))
    }

    /// Makes one step, which the store of the old counter decides.
    pub async fn step(
        &self,
        record: &SequenceRecord,
        step: impl Fn(&mut SequenceRecord) -> Result<()>,
    ) -> Result<Arc<SequenceRecord>> {
        self.catalog.change(self.name, record, Reach::AllLocations, step).await
    }

    fn rewound(&self) -> Error {
        error!(
            StoreRewound,
            "the counter of {:?} has lost grants; run `fahao sequence advance` before moving it", self.name
        )
    }
}
