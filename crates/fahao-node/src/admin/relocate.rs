//! Moving a counter to another store or back to the right date, and calling a move off.

use fahao_core::counter::{Bump, COUNTER_END, Table};
use fahao_core::definition::Kind;
use fahao_core::protocol::relocate::{self, overtaken};
use fahao_core::record::{Move, Redating, SequenceRecord};
use fahao_core::{Result, refuse};

use super::Admin;
use crate::generators::counter::moving::{Mover, numbering};
use crate::generators::counter::today;
use crate::generators::snowflake;
use crate::stores::COORDINATOR;

/// How often an abort is tried while a mover keeps going on.
const MOST_ABORTS: u32 = 8;

impl Admin {
    /// Seals the counter of `name` in its store, and goes on above it in `store`.
    pub async fn relocate(&self, name: &str, store: &str) -> Result<()> {
        let outcome = Box::pin(self.move_counter(name, store)).await;
        self.unless_done(name, outcome, |record| relocate::is_at_rest_in(record, store)).await
    }

    /// Any node that meets the seal finishes a move, and so may overtake its mover. That is no conflict.
    async fn unless_done(
        &self,
        name: &str,
        outcome: Result<()>,
        is_done: impl Fn(&SequenceRecord) -> bool,
    ) -> Result<()> {
        match outcome {
            Err(error) if error == overtaken(name) && is_done(&*self.catalog.live(name).await?) => Ok(()),
            outcome => outcome,
        }
    }

    async fn move_counter(&self, name: &str, store: &str) -> Result<()> {
        let record = self.catalog.live(name).await?;
        if record.definition.kind == Kind::Snowflake && store == COORDINATOR {
            if record.active().any(|location| location.store != store) {
                snowflake::move_to_coordinator(&self.context, &self.catalog, name, &record).await?;
            }
            return Ok(());
        }
        let from = relocate::source(&record)?.clone();
        if from.store == store {
            return self.abort_move(name).await;
        }
        let to = self.target(name, store, None).await?;
        let mover = self.mover(name);
        let value = mover.value(&record, &from).await?;
        if value < COUNTER_END {
            relocate::next_handover(name, &numbering(name, &record)?, None, value)?;
        } else if record.moving.is_none() {
            mover.moved(&record).await?;
            return Err(overtaken(name));
        }
        self.catalog.check_copy(self.context.stores.named(store)?, name, &record).await?;
        mover.run(&record, to).await.map(drop)
    }

    /// Calls off a move that was left half-way, so that the counter stays in its store. This needs
    /// nothing of the target.
    pub async fn abort_move(&self, name: &str) -> Result<()> {
        let mover = self.mover(name);
        let mut record = self.catalog.live(name).await?;
        let from = relocate::source(&record)?.clone();
        for _ in 0..MOST_ABORTS {
            if relocate::source(&record)?.id() != from.id() {
                return Err(overtaken(name));
            }
            let Some(moving) = record.moving.clone() else { return Ok(()) };
            let fence = Bump::advance(moving.handover.map_or(0, |handover| handover + 1));
            let link = self.context.stores.of(&from).await?;
            if link.bump(&from, fence).await?.is_some_and(|bumped| bumped.before == COUNTER_END) {
                // A seal is for good, so the counter goes on under a new name in the same store.
                let moved = mover.run(&record, self.target(name, &from.store, None).await?).await;
                let stays = |record: &SequenceRecord| relocate::is_at_rest_in(record, &from.store);
                return self.unless_done(name, moved.map(drop), stays).await;
            }
            let call_off = |record: &mut SequenceRecord| {
                relocate::call_off(record, &moving);
                Ok(())
            };
            record = mover.step(&record, call_off).await?;
        }
        Err(overtaken(name))
    }

    /// Takes a counter that a wrong date has carried into the future back to today. The numbers that
    /// were granted under that date are passed over when it comes.
    pub(super) async fn redate_counter(&self, name: &str, from_number: Option<u64>) -> Result<()> {
        let mover = self.mover(name);
        let mut record = self.catalog.live(name).await?;
        let numbering = numbering(name, &record)?;
        if !numbering.resets() || record.definition.stripes.is_some() {
            refuse!(
                BadRequest,
                "only a counter with reset and without stripes can be taken back from a date"
            );
        }
        let mut value = mover.value(&record, relocate::source(&record)?).await?;
        if value == COUNTER_END {
            let era = record.era;
            record = mover.follow(&record).await?.ok_or_else(|| overtaken(name))?;
            if record.era > era {
                return Ok(());
            }
            value = mover.value(&record, relocate::source(&record)?).await?;
        }
        let (today, _) = today(&self.context, &record, &numbering).await?;
        let redating = relocate::plan_redating(name, &record, &numbering, value, today, from_number)?;
        let to = self.target(name, &relocate::source(&record)?.store, Some(redating)).await?;
        let moved = mover.run(&record, to).await;
        self.unless_done(name, moved.map(drop), |latest| latest.era > record.era).await
    }

    /// A counter with a name of its own, since a sealed one stays sealed if the sequence ever moves back.
    async fn target(&self, name: &str, store: &str, redating: Option<Redating>) -> Result<Move> {
        let key = format!("{name}@m{:08x}", self.context.host.random() as u32);
        Ok(Move { handover: None, redating, to: self.location(store, Table::Private, key, 0).await? })
    }

    pub(super) fn mover<'a>(&'a self, name: &'a str) -> Mover<'a> {
        Mover { context: &self.context, catalog: &self.catalog, name }
    }
}
