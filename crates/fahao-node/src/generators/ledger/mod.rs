//! Ledgers. [`fahao_core::protocol::ledger`] has the rules.

mod callers;
mod claims;
mod erase;
mod latest;
mod listing;
mod put_back;
mod summary;
mod trip;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, Weak};

use fahao_core::ledger::{Act, Sheet};
use fahao_core::protocol::ledger::{Answer, Ask, Rules};
use fahao_core::protocol::recovery::Ticket;
use fahao_core::record::SequenceRecord;
use fahao_core::{Result, error};
use fahao_runtime::Host;
use fahao_store::Version;
use parking_lot::Mutex;

pub(crate) use self::put_back::LatestEntries;
use self::trip::may_be_lost;
use super::Generators;
use super::batcher::{Batcher, Carrier, Waiter, is_worth_repeating};
use super::site::Confirmed;
use crate::catalog::Catalog;
use crate::context::Context;

/// The most callers in one transaction.
const ASKS_A_TRIP: usize = 512;
/// How often a transaction is begun for a period that turns out not to be the store's.
const MOST_GUESSES: usize = 3;

/// How often work is begun again because the ledger's record has changed.
const MOST_CHANGES: usize = 8;

/// What a node knows of a ledger's record.
#[derive(Clone)]
struct Known {
    record: Arc<SequenceRecord>,
    rules: Arc<Rules>,
    /// A version of the copy in the ledger's store that `record` has all of.
    version: Option<Version>,
}

pub(crate) struct Ledger {
    this: Weak<Self>,
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    name: String,
    known: Mutex<Known>,
    confirmed: Confirmed,
    issued: AtomicU64,
    /// The value after the highest that it has read or assigned; 0 before that.
    reached: AtomicU64,
    /// The store's time at its last transaction, by which it guesses the period of the next.
    store_ms: AtomicI64,
    /// The latest time that it knows its store to have a note of.
    noted: Mutex<Option<(Ticket, i64)>>,
    is_watching_erasures: AtomicBool,
}

impl Ledger {
    pub fn start(
        generators: &Generators,
        name: &str,
        record: Arc<SequenceRecord>,
    ) -> Result<Arc<Batcher<Self>>> {
        let rules = Arc::new(Rules::new(name, &record)?);
        let ledger = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            context: generators.context.clone(),
            catalog: generators.catalog.clone(),
            name: name.into(),
            known: Known { record, rules, version: None }.into(),
            confirmed: Confirmed::default(),
            issued: 0.into(),
            reached: 0.into(),
            store_ms: generators.context.clock.now_ms().into(),
            noted: None.into(),
            is_watching_erasures: false.into(),
        });
        ledger.heed_erasures();
        Ok(Batcher::new(ledger))
    }

    pub fn update(&self, record: Arc<SequenceRecord>) -> Result<()> {
        let old = self.record();
        if old == record {
            return Ok(());
        }
        let rules = Arc::new(Rules::new(&self.name, &record)?);
        if old.setbacks != record.setbacks {
            self.reached.store(0, Relaxed);
        }
        *self.known.lock() = Known { record, rules, version: None };
        self.heed_erasures();
        Ok(())
    }

    pub fn issued(&self) -> u64 {
        self.issued.load(Relaxed)
    }

    /// The value after its last entry, once a caller has made it read that.
    pub fn reached(&self) -> Option<u64> {
        self.reached.load(Relaxed).checked_sub(1).map(|last| self.rules().as_counter(last) + 1)
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.known.lock().rules.clone()
    }

    fn record(&self) -> Arc<SequenceRecord> {
        self.known.lock().record.clone()
    }

    /// Does `work`, which is safe to repeat, and again if it fails while the record changes.
    async fn afresh<T, F: Future<Output = Result<T>>>(&self, work: impl Fn() -> F) -> Result<T> {
        for _ in 0..MOST_CHANGES {
            let before = self.record();
            match work().await {
                Err(_) if !Arc::ptr_eq(&before, &self.record()) => {}
                outcome => return outcome,
            }
        }
        work().await
    }

    /// Waits for every transaction that has read the record before now. Returns the store's time.
    pub async fn wait_for_transactions(&self) -> Result<i64> {
        self.afresh(|| async { self.begin().await?.change(&[], |sheet| Ok(sheet.now_ms)).await }).await
    }

    /// Answers `waiters` in one transaction. Each may fail alone.
    async fn answer(&self, waiters: &[Waiter<Self>]) -> Result<Vec<Result<Answer>>> {
        for _ in 0..MOST_GUESSES {
            if let Some(answers) = self.afresh(|| self.answer_if_guessed(waiters)).await? {
                return Ok(answers);
            }
        }
        Err(error!(Clock, "the clock of the store of {:?} keeps changing its date; set it right", self.name))
    }

    /// Does nothing if the store's clock shows another period than it has read the rows for.
    async fn answer_if_guessed(&self, waiters: &[Waiter<Self>]) -> Result<Option<Vec<Result<Answer>>>> {
        let (trip, asks) = (self.begin().await?, || waiters.iter().map(|waiter| &waiter.ask));
        let horizon = trip.rules.horizon(self.store_ms.load(Relaxed));
        let answer_all = |sheet: &mut Sheet| {
            self.store_ms.store(sheet.now_ms, Relaxed);
            if trip.rules.horizon(sheet.now_ms) != horizon {
                return Ok(None);
            }
            let hindrance = trip.hindrance(sheet.now_ms);
            let answer = |ask: &Ask| match (&hindrance, &ask.act) {
                (Some(error), Act::Assign(_) | Act::Find) if trip.location.has_diverged() => {
                    Err(error.clone())
                }
                _ => trip.rules.answer(sheet, ask, hindrance.as_ref()),
            };
            let answers: Vec<_> = asks().map(answer).collect();
            let present = sheet.rows().filter(|row| horizon.is_none_or(|horizon| row.value < horizon));
            present.last().inspect(|row| _ = self.reached.fetch_max(row.value + 1, Relaxed));
            Ok(Some((answers, sheet.now_ms, latest::time_ms(sheet))))
        };
        let lookups = trip.rules.lookups(asks(), horizon);
        let answered = match asks().all(|ask| ask.act == Act::Find) {
            true => answer_all(&mut trip.read(&lookups).await?)?,
            false => trip.change(&lookups, answer_all).await?,
        };
        let Some((answers, now_ms, latest_ms)) = answered else { return Ok(None) };
        let rows = answers.iter().flatten().map(|answer| (&answer.row, answer.is_new));
        trip.remember(rows.filter(|(row, is_new)| *is_new || may_be_lost(row, now_ms)).map(|(row, _)| row))?;
        self.issued
            .fetch_add(answers.iter().flatten().filter(|answer| answer.is_new).count() as u64, Relaxed);
        self.note_time(&trip, latest_ms).await;
        Ok(Some(answers))
    }
}

impl Carrier for Ledger {
    type Ask = Ask;
    type Answer = Answer;

    fn host(&self) -> &Host {
        &self.context.host
    }

    async fn carry(&self, mut batch: Vec<Waiter<Self>>) {
        while !batch.is_empty() {
            let (part, began_ms) = (&batch[..batch.len().min(ASKS_A_TRIP)], self.host().mono_ms());
            let answers = match self.answer(part).await {
                Err(error) if is_worth_repeating(self.host(), began_ms, &error) => self.answer(part).await,
                answers => answers,
            };
            // The rest would each wait for the store as long again.
            let answers = answers.unwrap_or_else(|error| vec![Err(error); batch.len()]);
            for (waiter, answer) in batch.drain(..answers.len()).zip(answers) {
                _ = waiter.reply.send(answer);
            }
        }
    }
}
