//! Raising counters. [`plan_advance`] decides how far.

use std::sync::Arc;

use fahao_core::counter::{COUNTER_END, Value};
use fahao_core::notation::Big;
use fahao_core::protocol::advance::{Advance, CounterFacts, plan_advance};
use fahao_core::protocol::recovery::Need;
use fahao_core::protocol::relocate::overtaken;
use fahao_core::record::{Floor, Location, Phase, SequenceRecord};
use fahao_core::{Code, Error, Result, error};
use futures_util::future::join_all;
use serde::Serialize;

use super::Admin;
use crate::catalog::Reach;
use crate::generators::counter::moving::numbering;
use crate::generators::counter::today;

/// How many moves one advance follows.
const MOST_MOVES: u32 = 4;

/// A counter that was raised.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Advanced {
    /// The sequence.
    pub name: String,
    /// Within seconds, the counter gives no node a number below this.
    pub floor: Big,
    /// Why that is not the lowest ID, for a scrambled or sharded sequence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'static str>,
    /// The stripes whose stores are down. They go on from the floor when they are back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreached: Vec<String>,
}

/// A sequence that a command for all had to leave out.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Skipped {
    /// The error that it met.
    pub code: Code,
    /// Its name.
    pub sequence: String,
    /// What happened and what to do.
    pub detail: String,
}

impl Skipped {
    pub(super) fn new(sequence: String, error: &Error) -> Self {
        Self { code: error.code(), sequence, detail: error.message().into() }
    }
}

/// What became of every counter.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AdvancedAll {
    /// Those that were raised.
    pub sequences: Vec<Advanced>,
    /// Those that were not, each with the reason.
    pub skipped: Vec<Skipped>,
}

/// A sequence's counters as they were read.
struct Counters {
    record: Arc<SequenceRecord>,
    /// Each as it was once it had taken any skip.
    reached: Vec<(Location, CounterFacts)>,
    unreached: Vec<String>,
}

impl Admin {
    /// Raises the counters of one sequence.
    pub async fn advance(&self, name: &str, advance: Advance) -> Result<Advanced> {
        self.raise(name, self.catalog.live(name).await?, advance).await
    }

    /// Raises every counter that can be, retired ones too.
    pub async fn advance_all(&self, advance: Advance) -> Result<AdvancedAll> {
        self.context.stores.main.ready().await?;
        let (mut all, now_ms) = (AdvancedAll::default(), self.context.clock.now_ms());
        let mut pages = self.catalog.pages();
        while let Some(page) = pages.next().await? {
            for (name, listed) in page {
                let is_running_ledger =
                    |record: &SequenceRecord| record.is_ledger() && record.stoppage(&name, now_ms).is_none();
                if listed.is_ok_and(|record| {
                    !record.is_counter() || record.unfinished || is_running_ledger(&record)
                }) {
                    continue;
                }
                match self.raise_listed(&name, advance).await {
                    Ok(advanced) => all.sequences.push(advanced),
                    Err(error) => all.skipped.push(Skipped::new(name, &error)),
                }
            }
        }
        Ok(all)
    }

    async fn raise_listed(&self, name: &str, advance: Advance) -> Result<Advanced> {
        let mut record = self.catalog.existing(name).await?;
        if record.phase == Phase::Creating {
            record = self.catalog.make_live(name, record).await?;
        }
        self.raise(name, record, advance).await
    }

    async fn raise(&self, name: &str, record: Arc<SequenceRecord>, advance: Advance) -> Result<Advanced> {
        if record.is_ledger() {
            let no_gaps = || {
                error!(BadRequest, "{name:?} is a ledger, and passes over no number; begin one with start")
            };
            return Err(record.stoppage(name, self.context.clock.now_ms()).unwrap_or_else(no_gaps));
        }
        if record.is_keyed() {
            return Box::pin(self.raise_keys(name, record, advance)).await;
        }
        let numbering = numbering(name, &record)?;
        let Counters { record, reached, unreached } = self.read_counters(name, record).await?;
        let (today, _) = today(&self.context, &record, &numbering).await?;
        let facts: Vec<CounterFacts> = reached.iter().map(|(_, facts)| *facts).collect();
        let floors = plan_advance(name, &numbering, &facts, today, advance)?;

        for ((location, facts), floor) in reached.iter().zip(&floors.each) {
            let (site, ticket, _) = self.settle(name, &record, location).await?;
            let need = Need { value: Value(facts.value), end: Value(*floor), width: 0, is_refill: false };
            site.change(ticket, |line, _| line.raise(&site.subject(&numbering), need, site.link.now()))
                .await?;
            site.link.raise_counter(location, &numbering, *floor).await?;
        }
        let record_floors = |current: &mut SequenceRecord| {
            if current.era != record.era {
                return Err(overtaken(name));
            }
            for location in &mut current.locations {
                let index = reached.iter().position(|(raised, _)| raised.offset == location.offset);
                let seen = index.and_then(|index| reached[index].0.hold);
                location.release(
                    seen,
                    Floor::Counter(Value(index.map_or(floors.least, |index| floors.each[index]))),
                );
            }
            Ok(())
        };
        self.catalog.change(name, &record, Reach::OneLocation, record_floors).await?;
        Ok(Advanced { name: name.into(), floor: Big(floors.number), note: floor_note(&record), unreached })
    }

    /// Reads the counters that can be reached, of which there must be one, following any move.
    async fn read_counters(&self, name: &str, mut record: Arc<SequenceRecord>) -> Result<Counters> {
        for _ in 0..MOST_MOVES {
            let facts =
                join_all(record.active().map(|location| self.read_counter(name, &record, location))).await;
            let (mut reached, mut unreached, mut outage) = (Vec::new(), Vec::new(), None);
            for (location, facts) in record.active().zip(facts) {
                match facts {
                    Ok(counter) => reached.push(counter),
                    Err(error) if error.code() == Code::StoreUnavailable => {
                        unreached.push(location.store.clone());
                        outage = Some(error);
                    }
                    Err(error) => return Err(error),
                }
            }
            if let Some(outage) = outage.filter(|_| reached.is_empty()) {
                return Err(outage);
            }
            if reached.iter().all(|(_, facts)| facts.value < COUNTER_END) {
                return Ok(Counters { record, reached, unreached });
            }
            let used_up = || error!(Conflict, "the counter of {name:?} is used up, and cannot be advanced");
            record = self.mover(name).follow(&record).await?.ok_or_else(used_up)?;
        }
        Err(overtaken(name))
    }

    async fn read_counter(
        &self,
        name: &str,
        record: &SequenceRecord,
        location: &Location,
    ) -> Result<(Location, CounterFacts)> {
        let (site, _, line) = self.settle(name, record, location).await?;
        let known = self.catalog.known(name);
        let latest = known.iter().flat_map(|known| known.active()).find(|known| known.id() == location.id());
        let location = latest.unwrap_or(location).clone();
        // Taken before the read, so that a grant in between is not mistaken for a loss.
        let high_water = site.high_water().max(location.hold.map_or(0, |hold| hold.least.0));
        let value = site.link.value(&location).await?.unwrap_or(0).max(line.floor.0);
        let facts =
            CounterFacts { value, high_water, floor: location.floor, is_held: location.hold.is_some() };
        Ok((location, facts))
    }
}

pub(super) fn floor_note(record: &SequenceRecord) -> Option<&'static str> {
    let form = record.plan().ok()?.form;
    if form.is_scrambled() {
        return Some(
            "the floor is that of the hidden counter; scrambled IDs still fall anywhere in their domain",
        );
    }
    (form.shard_bits() > 0)
        .then_some("the floor is that of the hidden counter; an ID is its number followed by the shard bits")
}
