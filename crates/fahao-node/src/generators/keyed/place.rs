//! The keys of a sequence in one store, and the trips that all their callers share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use fahao_core::keys::{KeyName, KeyRow, Overwrite};
use fahao_core::protocol::keyed::{Answer, Command, Footing, settle};
use fahao_core::protocol::numbering::Period;
use fahao_core::protocol::recovery::Ticket;
use fahao_core::record::{Location, Shelf};
use fahao_core::{Code, Result};
use fahao_runtime::{Host, stopped};
use fahao_store::Stamped;
use futures_util::future::join_all;

use super::memory::{self, Sighting};
use super::slices::OwnSlice;
use super::{KeyAsk, Shared, State};
use crate::generators::batcher::{Carrier, Waiter, is_worth_repeating};
use crate::generators::site::{Confirmed, Site};
use crate::stores::Link;

/// The most keys in one call to a store.
pub(super) const KEYS_A_CALL: usize = 1024;

/// The fewest for which a further call at the same time gains more than its commit costs.
const FEWEST_A_CALL: usize = 16;

pub(super) struct Place {
    pub shared: Arc<Shared>,
    pub offset: u64,
    pub confirmed: Confirmed,
    pub slice: tokio::sync::Mutex<OwnSlice>,
    /// When to look again whether a sweep is due.
    pub sweep_at_ms: AtomicU64,
}

struct Job {
    key: KeyName,
    command: Command,
    /// Its place among the jobs of the batch, as they arrived.
    number: usize,
    /// Where its key was found, if that is past the period that it was tried in.
    ahead: Option<Ahead>,
    answer: Option<Result<Answer>>,
}

/// The period and the shelf of a row that another clock has taken further.
pub(super) type Ahead = (Period, Shelf);

/// Some calls under one ticket.
pub(super) struct Trip<'a> {
    pub place: &'a Place,
    pub link: &'a Link,
    pub ticket: Ticket,
    pub state: State,
    pub location: Location,
    pub footing: Footing,
    /// The name of its shelf in the store.
    pub space: String,
    /// The node's activity when it began. What was learnt before is in the store, or lost.
    pub began: u64,
}

impl Carrier for Place {
    type Ask = Vec<KeyAsk>;
    type Answer = Vec<Result<Answer>>;

    fn host(&self) -> &Host {
        &self.shared.context.host
    }

    async fn carry(&self, mut batch: Vec<Waiter<Self>>) {
        let sizes: Vec<usize> = batch.iter().map(|waiter| waiter.ask.len()).collect();
        let asks = batch.iter_mut().flat_map(|waiter| waiter.ask.drain(..));
        let job = |(number, (key, command))| Job { key, command, number, ahead: None, answer: None };
        let mut jobs: Vec<Job> = asks.enumerate().map(job).collect();
        let comes_later = |job: &Job| job.command.count() == 0;
        jobs.sort_by(|one, other| {
            one.key.cmp(&other.key).then_with(|| comes_later(one).cmp(&comes_later(other)))
        });

        let mut answers = vec![None; jobs.len()];
        let failure = self.work_off(&mut jobs, &mut answers).await.err().unwrap_or_else(stopped);
        let mut answers = answers.into_iter().map(|answer| answer.unwrap_or_else(|| Err(failure.clone())));
        for (waiter, size) in batch.into_iter().zip(sizes) {
            _ = waiter.reply.send(Ok(answers.by_ref().take(size).collect()));
        }
    }
}

impl Place {
    pub fn new(shared: Arc<Shared>, offset: u64) -> Self {
        let (confirmed, slice, sweep_at_ms) = Default::default();
        Self { shared, offset, confirmed, slice, sweep_at_ms }
    }

    /// Makes trips until all `jobs` have their `answers`, or the store fails.
    async fn work_off(&self, jobs: &mut Vec<Job>, answers: &mut [Option<Result<Answer>>]) -> Result<()> {
        let began_ms = self.host().mono_ms();
        let (mut has_failed, mut fruitless) = (false, 0);
        while !jobs.is_empty() {
            let (outcome, before) = (self.go(jobs).await, jobs.len());
            for job in jobs.extract_if(.., |job| job.answer.is_some()) {
                answers[job.number] = job.answer;
            }
            fruitless = if jobs.len() < before { 0 } else { fruitless + 1 };
            match outcome {
                Err(error) if has_failed || !is_worth_repeating(self.host(), began_ms, &error) => {
                    return Err(error);
                }
                Err(_) => has_failed = true,
                Ok(link) if fruitless > 1 => link.stand_back("a key", fruitless).await?,
                Ok(_) => {}
            }
        }
        Ok(())
    }

    /// Tries each of `jobs` once. Returns their store.
    async fn go(&self, jobs: &mut [Job]) -> Result<&Link> {
        let slice = &mut *self.slice.lock().await;
        let mut by_key: Vec<&mut [Job]> = jobs.chunk_by_mut(|one, other| one.key == other.key).collect();
        by_key.sort_by_key(|jobs| jobs[0].ahead);
        let mut link = Err(stopped());
        for group in by_key.chunk_by_mut(|one, other| one[0].ahead == other[0].ahead) {
            let ahead = group[0][0].ahead;
            let mut trip = self.begin_in(ahead.map(|(period, _)| period).unwrap_or_default()).await?;
            let only_reads = |jobs: &&mut [Job]| jobs.iter().all(|job| matches!(job.command, Command::Read));
            if !trip.footing.is_placed && !group.iter().all(only_reads) {
                trip = Box::pin(self.open(trip, ahead)).await?;
            }
            trip.add(slice, group).await?;
            let mut rest: Vec<_> = group.iter_mut().filter_map(|jobs| unanswered(jobs)).collect();
            for keys in rest.chunks_mut(KEYS_A_CALL) {
                Box::pin(trip.settle(slice, keys)).await?;
            }
            slice.end_trip(&trip).await;
            link = Ok(trip.link);
        }
        link
    }

    pub async fn begin(&self) -> Result<Trip<'_>> {
        self.begin_in(Period::default()).await
    }

    /// A trip in the period `least` or a later one.
    pub async fn begin_in(&self, least: Period) -> Result<Trip<'_>> {
        let Shared { context, catalog, name, state } = &*self.shared;
        let known = state.lock().clone();
        let (record, location) = (&*known.record, known.location(self.offset)?);
        let link = context.stores.of(location).await?;
        let ticket = link.ticket().await?;
        self.confirmed.line(&Site { context, catalog, link, name, record, location }, ticket).await?;
        let state = self.shared.current().await?;
        let location = state.location(self.offset)?.clone();
        let (footing, began) = (state.footing(&location, least), context.state.activity());
        if let Some(hold) = footing.hold {
            return Err(state.record.refusal(name, &location, hold.reason));
        }
        let space = location.shelf_key(footing.shelf);
        Ok(Trip { place: self, link, ticket, state, location, footing, space, began })
    }
}

/// The jobs of one key from the first that has no answer.
fn unanswered(jobs: &mut [Job]) -> Option<&mut [Job]> {
    let first = jobs.iter().position(|job| job.answer.is_none())?;
    Some(&mut jobs[first..])
}

fn width(jobs: &[Job]) -> u64 {
    jobs.iter().map(|job| job.command.count()).fold(0, u64::saturating_add)
}

fn widths<'a>(keys: &'a [&mut [Job]]) -> Vec<(&'a KeyName, u64)> {
    keys.iter().map(|jobs| (&jobs[0].key, width(jobs))).collect()
}

impl Trip<'_> {
    pub fn site(&self) -> Site<'_> {
        let Shared { context, catalog, name, .. } = &*self.place.shared;
        Site { context, catalog, link: self.link, name, record: &self.state.record, location: &self.location }
    }

    /// The period that a skip has to reach. One of a past era takes every skip, and must not draw it there.
    pub fn period(&self) -> Period {
        if self.footing.shelf.era() < self.state.record.era { self.state.period } else { self.footing.period }
    }

    /// Grants what additions can. Several calls may be under way at once, but no key is in two of them.
    async fn add(&self, slice: &mut OwnSlice, keys: &mut [&mut [Job]]) -> Result<()> {
        let addition = self.footing.bounds.addition;
        let is_asked = |jobs: &&mut [Job]| width(jobs) > 0 && addition.fits(width(jobs));
        let mut asked: Vec<&mut [Job]> = keys.iter_mut().map(|jobs| &mut **jobs).filter(is_asked).collect();
        let most_calls = self.link.keys()?.calls_at_once();
        for asked in asked.chunks_mut(most_calls * KEYS_A_CALL) {
            slice.charge(self, &widths(asked)).await?;
            let share = asked.len().div_ceil((asked.len() / FEWEST_A_CALL).clamp(1, most_calls));
            let outcomes = join_all(asked.chunks_mut(share).map(|asked| self.add_in_one_call(asked))).await;
            outcomes.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    async fn add_in_one_call(&self, asked: &mut [&mut [Job]]) -> Result<()> {
        let (addition, widths) = (self.footing.bounds.addition, widths(asked));
        let Stamped { value: rows, stamp } =
            self.call(self.link.keys()?.add_to_keys(&self.space, addition, &widths)).await?;
        let sighting = |(&(key, drawn), row): (&_, &Option<KeyRow>)| {
            let row = (*row)?;
            let found = KeyRow { next: row.next.saturating_sub(drawn), ..row };
            Some(Sighting { key, found: Some(Some(found)), kept: Some(row) })
        };
        self.redeem(stamp, widths.iter().zip(&rows).filter_map(sighting)).await?;

        for (jobs, row) in asked.iter_mut().zip(rows).filter_map(|(jobs, row)| Some((jobs, row?))) {
            let mut next = row.next.saturating_sub(width(jobs));
            fahao_core::ensure!(
                next >= addition.floor && row.next <= addition.ceiling,
                "{addition:?} gave {row:?}"
            );
            for job in jobs.iter_mut().take_while(|job| job.command.count() > 0) {
                next += job.command.count();
                job.answer = Some(Ok(Answer::granted(next)));
            }
        }
        Ok(())
    }

    /// Reads the rows, and writes what the commands make of them.
    async fn settle(&self, slice: &mut OwnSlice, keys: &mut [&mut [Job]]) -> Result<()> {
        let names: Vec<&KeyName> = keys.iter().map(|jobs| &jobs[0].key).collect();
        let (rows, now_ms) = self.read(&names).await?;
        if self.follow(keys, &rows) {
            return Ok(());
        }

        let names: Vec<&KeyName> = keys.iter().map(|jobs| &jobs[0].key).collect();
        let work_out = |(jobs, row): (&&mut [Job], &Option<KeyRow>)| {
            let commands: Vec<_> = jobs.iter().map(|job| job.command).collect();
            settle(&jobs[0].key, *row, &commands, &self.footing.bounds, now_ms)
        };
        let settled: Vec<_> = keys.iter().zip(&rows).map(work_out).collect();
        let writes: Vec<_> =
            names.iter().zip(&settled).filter_map(|(key, settled)| Some((*key, settled.row?))).collect();
        let raised = names.iter().zip(&settled).filter(|(_, settled)| settled.raised > 0);
        let raises: Vec<_> = raised.map(|(key, settled)| (*key, settled.raised)).collect();
        if !raises.is_empty() {
            slice.charge(self, &raises).await?;
        }
        let outcome = if writes.is_empty() { Ok(Vec::new()) } else { self.write(&writes).await };

        let mut written = outcome.iter().flatten();
        for (jobs, settled) in keys.iter_mut().zip(settled) {
            match (&outcome, settled.row) {
                // Such a write may have been made, so it is not tried again.
                (Err(error), Some(_)) => {
                    jobs.iter_mut().for_each(|job| job.answer = Some(Err(error.clone())))
                }
                (_, Some(_)) if written.next().is_none_or(Option::is_none) => {}
                _ => jobs.iter_mut().zip(settled.answers).for_each(|(job, answer)| job.answer = answer),
            }
        }
        outcome.map(drop)
    }

    /// The rows of `keys`, and the store's time.
    pub async fn read(&self, keys: &[&KeyName]) -> Result<(Vec<Option<KeyRow>>, i64)> {
        if keys.is_empty() {
            return Ok(Default::default());
        }
        let Stamped { value: (rows, now_ms), stamp } =
            self.call(self.link.keys()?.read_keys(&self.space, keys)).await?;
        let sighting = |(&key, row): (&_, &Option<KeyRow>)| Sighting {
            key,
            found: Some(*row),
            kept: row.filter(|row| row.is_live(now_ms)),
        };
        self.redeem(stamp, keys.iter().zip(&rows).map(sighting)).await?;
        Ok((rows, now_ms))
    }

    /// Where `row` is, if that is past this trip's period.
    pub fn ahead(&self, row: &Option<KeyRow>) -> Option<Ahead> {
        let period = self.state.numbering.period_of(row.map_or(0, |row| row.next));
        (period > self.footing.period).then_some((period, self.footing.shelf))
    }

    pub async fn write(&self, writes: &[(&KeyName, KeyRow)]) -> Result<Vec<Option<KeyRow>>> {
        let write = self.link.keys()?.write_keys(&self.space, Overwrite::Next, writes);
        let Stamped { value: rows, stamp } = self.call(write).await?;
        let sighting = |(&(key, _), row): (&_, &Option<KeyRow>)| Sighting { key, found: None, kept: *row };
        self.redeem(stamp, writes.iter().zip(&rows).map(sighting)).await?;
        Ok(rows)
    }

    /// Sends each key on to the later period that its row is in, if it is. Returns whether any is.
    fn follow(&self, keys: &mut [&mut [Job]], rows: &[Option<KeyRow>]) -> bool {
        let mut is_any_ahead = false;
        for (jobs, ahead) in
            keys.iter_mut().zip(rows).filter_map(|(jobs, row)| Some((jobs, self.ahead(row)?)))
        {
            jobs.iter_mut().for_each(|job| job.ahead = Some(ahead));
            is_any_ahead = true;
        }
        is_any_ahead
    }

    /// Awaits a call. A store that lacks the table has lost grants.
    pub async fn call<T>(&self, call: impl Future<Output = fahao_store::Result<T>>) -> Result<T> {
        match self.link.call(call).await {
            Err(error) if error.code() == Code::StoreRewound => Box::pin(self.give_up()).await,
            outcome => outcome,
        }
    }

    /// Succeeds if a reply counts, and shows no loss.
    pub async fn redeem(
        &self,
        stamp: Option<fahao_store::Stamp>,
        sightings: impl Iterator<Item = Sighting<'_>>,
    ) -> Result<()> {
        let is_whole = self.link.redeem(self.ticket, stamp, || memory::note(self, sightings))?;
        if is_whole { Ok(()) } else { Box::pin(self.give_up()).await }
    }

    async fn give_up<T>(&self) -> Result<T> {
        Err(self.site().give_up(self.ticket).await)
    }
}
