//! Sequences with a counter for each key. [`fahao_core::protocol::keyed`] has the rules.

mod callers;
mod hashes;
mod listing;
mod memory;
mod opening;
mod place;
mod slices;
mod sweep;
mod transaction;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::keys::KeyName;
use fahao_core::limits::MAX_LEASE;
use fahao_core::protocol::keyed::{Answer, Command, Footing};
use fahao_core::protocol::numbering::{Numbering, Period};
use fahao_core::protocol::recovery::Subject;
use fahao_core::record::{Location, SequenceRecord};
use fahao_core::{Result, error};
use futures_util::future::join_all;
use parking_lot::Mutex;

pub use self::callers::KeyReply;
pub use self::listing::KeyPage;
pub(crate) use self::memory::LatestKeys;
use self::place::Place;
pub(crate) use self::transaction::Transactions;
pub use self::transaction::{SequenceKey, Transaction};
use super::Generators;
use super::batcher::Batcher;
use super::counter::today;
use crate::catalog::Catalog;
use crate::context::Context;
use crate::stores::is_outage;

/// A command and its key.
pub type KeyAsk = (KeyName, Command);

pub(crate) struct Keyed {
    shared: Arc<Shared>,
    /// One for each store, by its location's offset.
    places: Vec<Arc<Batcher<Place>>>,
    issued: AtomicU64,
}

/// What the places of a sequence have in common.
struct Shared {
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    name: String,
    state: Mutex<State>,
}

#[derive(Clone)]
struct State {
    record: Arc<SequenceRecord>,
    numbering: Numbering,
    /// The clock's period. The record may name a later one.
    period: Period,
    /// The times, on this node's clock, for which the clock's period has been taken in.
    settled: Range<i64>,
}

impl State {
    fn location(&self, offset: u64) -> Result<&Location> {
        let location = self.record.active().find(|location| location.offset == offset);
        location.ok_or_else(|| {
            error!(Conflict, "the sequence's record lacks store number {offset} of its spread")
        })
    }

    fn footing(&self, location: &Location, least: Period) -> Footing {
        let subject = Subject { record: &self.record, numbering: &self.numbering, location };
        Footing::new(&subject, self.period.max(least))
    }
}

impl Shared {
    /// The state, in the clock's period.
    async fn current(&self) -> Result<State> {
        let state = self.state.lock().clone();
        if !state.numbering.resets() || state.settled.contains(&self.context.clock.now_ms()) {
            return Ok(state);
        }
        let (period, times) = today(&self.context, &state.record, &state.numbering).await?;
        let mut state = self.state.lock();
        state.period = period;
        state.settled = times;
        Ok(state.clone())
    }
}

impl Keyed {
    pub fn new(
        generators: &Generators,
        name: &str,
        record: Arc<SequenceRecord>,
        numbering: Numbering,
    ) -> Self {
        let stores = record.definition.spread.as_ref().map_or(1, Vec::len) as u64;
        let shared = Arc::new(Shared {
            context: generators.context.clone(),
            catalog: generators.catalog.clone(),
            name: name.into(),
            state: State { record, numbering, period: Period::default(), settled: 0..0 }.into(),
        });
        let place = |offset| Batcher::new(Arc::new(Place::new(shared.clone(), offset)));
        Self { places: (0..stores).map(place).collect(), shared, issued: 0.into() }
    }

    pub fn update(&self, record: Arc<SequenceRecord>, numbering: Numbering) {
        let mut state = self.shared.state.lock();
        if record.era != state.record.era {
            state.settled = 0..0;
        }
        state.record = record;
        state.numbering = numbering;
    }

    pub fn issued(&self) -> u64 {
        self.issued.load(Relaxed)
    }

    fn place_of(&self, key: &KeyName) -> &Arc<Place> {
        &self.places[key.spread_over(self.places.len()) as usize].carrier
    }

    /// Answers one command.
    pub async fn ask(&self, key: &KeyName, command: Command) -> Result<Answer> {
        self.run(vec![(key.clone(), command)]).await.pop().unwrap_or_else(|| Err(fahao_runtime::stopped()))
    }

    /// Answers `asks` as if in turn. Each may fail alone.
    pub async fn run(&self, mut asks: Vec<KeyAsk>) -> Vec<Result<Answer>> {
        let mut answers: Vec<Result<Answer>> = Vec::with_capacity(asks.len());
        while !asks.is_empty() {
            let later = asks.split_off(first_wave(&asks));
            let wave = self.run_wave(std::mem::replace(&mut asks, later)).await;
            // The rest would each wait for the store as long again.
            let outage = wave
                .iter()
                .find_map(|answer| answer.as_ref().err().filter(|error| is_outage(error)))
                .cloned();
            answers.extend(wave);
            if let Some(outage) = outage {
                answers.extend(asks.drain(..).map(|_| Err(outage.clone())));
            }
        }
        answers
    }

    async fn run_wave(&self, wave: Vec<KeyAsk>) -> Vec<Result<Answer>> {
        if let [place] = &self.places[..] {
            return self.send(place, wave).await;
        }
        let offsets: Vec<_> =
            wave.iter().map(|(key, _)| key.spread_over(self.places.len()) as usize).collect();
        let mut parts = vec![Vec::new(); self.places.len()];
        offsets.iter().zip(wave).for_each(|(offset, ask)| parts[*offset].push(ask));
        let answers =
            join_all(self.places.iter().zip(parts).map(|(place, part)| self.send(place, part))).await;
        let mut answers: Vec<_> = answers.into_iter().map(Vec::into_iter).collect();
        offsets.iter().filter_map(|offset| answers[*offset].next()).collect()
    }

    async fn send(&self, place: &Arc<Batcher<Place>>, asks: Vec<KeyAsk>) -> Vec<Result<Answer>> {
        // INCRBY can take any step, and the figures must not overflow.
        let counts: Vec<u64> = asks.iter().map(|(_, command)| command.count().min(MAX_LEASE)).collect();
        let answers = if asks.is_empty() { Ok(Vec::new()) } else { place.take(asks).await };
        let answers = answers.unwrap_or_else(|error| vec![Err(error); counts.len()]);
        let granted = counts.iter().zip(&answers).filter(|(_, answer)| answer.is_ok());
        self.issued.fetch_add(granted.map(|(count, _)| count).sum(), Relaxed);
        answers
    }
}

/// How many of `asks` can go together. A trip does a key's additions first, so one that follows
/// another command on its key has to wait.
fn first_wave(asks: &[KeyAsk]) -> usize {
    let mut touched = HashSet::new();
    for (index, (key, command)) in asks.iter().enumerate() {
        match command {
            Command::Add(_) if touched.contains(key) => return index,
            Command::Add(_) => {}
            _ => _ = touched.insert(key),
        }
    }
    asks.len()
}
