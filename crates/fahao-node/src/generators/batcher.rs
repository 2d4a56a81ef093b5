//! Sharing trips to a store: requests that arrive during one trip go together on the next.
//!
//! Invariant: a request's trip is sent after the request arrived, so its IDs lie above every ID
//! that any node had returned by then.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::limits::MAX_WAITERS;
use fahao_core::protocol::gather::Gathering;
use fahao_core::{Error, Result, error, refuse};
use fahao_runtime::{DEADLINE, Host, is_transient, stopped};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

/// A failure that comes within this time may be a stale connection, so it is tried once more.
const QUICK_MS: u64 = 1000;

/// Whoever makes the trips.
pub(crate) trait Carrier: Sized + Send + Sync + 'static {
    type Ask: Send;
    type Answer: Send;

    fn host(&self) -> &Host;

    /// Answers every waiter of `batch`.
    fn carry(&self, batch: Vec<Waiter<Self>>) -> impl Future<Output = ()> + Send;
}

pub(crate) struct Waiter<C: Carrier> {
    pub ask: C::Ask,
    pub reply: oneshot::Sender<Result<C::Answer>>,
}

pub(crate) struct Batcher<C: Carrier> {
    pub carrier: Arc<C>,
    /// `None` while nobody asks.
    queue: Mutex<Option<Box<Queue<C>>>>,
    /// Each unanswered caller holds a copy, so that they can be counted.
    callers: Arc<()>,
}

struct Queue<C: Carrier> {
    /// Those who go on the next trip.
    waiting: Vec<Waiter<C>>,
    gathering: Gathering,
    last_trip_ended: Instant,
    /// Sends off a trip that waits for callers.
    go: Option<oneshot::Sender<()>>,
}

impl<C: Carrier> Default for Queue<C> {
    fn default() -> Self {
        Self {
            waiting: Vec::new(),
            gathering: Gathering::default(),
            last_trip_ended: Instant::now(),
            go: None,
        }
    }
}

pub(crate) fn too_slow() -> Error {
    error!(StoreUnavailable, "the store granted no IDs within {DEADLINE:?}; try again")
}

/// Whether to repeat at once a trip that began at `began_ms` and ended in `error`.
pub(crate) fn is_worth_repeating(host: &Host, began_ms: u64, error: &Error) -> bool {
    is_transient(error) && host.mono_ms() - began_ms < QUICK_MS
}

impl<C: Carrier> Batcher<C> {
    pub fn new(carrier: Arc<C>) -> Arc<Self> {
        Arc::new(Self { carrier, queue: Mutex::default(), callers: Arc::default() })
    }

    pub async fn take(self: &Arc<Self>, ask: C::Ask) -> Result<C::Answer> {
        let _counted = self.callers.clone();
        let (reply, outcome) = oneshot::channel();
        self.enlist(Waiter { ask, reply })?;
        match self.carrier.host().within(DEADLINE, outcome).await {
            Some(outcome) => outcome.unwrap_or_else(|_| Err(stopped())),
            None => Err(too_slow()),
        }
    }

    fn enlist(self: &Arc<Self>, waiter: Waiter<C>) -> Result<()> {
        let mut queue = self.queue.lock();
        if queue.is_none() {
            self.carrier.host().nearby().supervise("batches requests", self.clone(), Self::run);
        }
        let queue = queue.get_or_insert_default();
        // Those who have left must not hold their memory until a slow trip ends.
        if queue.waiting.len() == queue.waiting.capacity() {
            queue.waiting.retain(|waiter| !waiter.reply.is_closed());
        }
        if queue.waiting.len() >= MAX_WAITERS {
            refuse!(
                Overloaded,
                "{MAX_WAITERS} callers are already waiting for this sequence; try again shortly"
            );
        }
        queue.waiting.push(waiter);
        let unanswered = Arc::strong_count(&self.callers) - 1;
        let all_are_back = queue.gathering.arrive(unanswered, queue.last_trip_ended.elapsed());
        if let Some(go) = queue.go.take_if(|_| all_are_back) {
            _ = go.send(());
        }
        Ok(())
    }

    fn next_batch(&self) -> Option<Vec<Waiter<C>>> {
        let mut queue = self.queue.lock();
        let mut batch = std::mem::take(&mut queue.as_mut()?.waiting);
        batch.retain(|waiter| !waiter.reply.is_closed());
        if batch.is_empty() {
            *queue = None;
        }
        queue.is_some().then_some(batch)
    }

    /// How long to wait for callers after a trip that `took` so long, and what ends the wait early.
    fn trip_ended(&self, took: Duration) -> Option<(Duration, oneshot::Receiver<()>)> {
        let mut queue = self.queue.lock();
        let queue = queue.as_mut()?;
        queue.last_trip_ended = Instant::now();
        let patience = queue.gathering.trip_ended(took, queue.waiting.len())?;
        let (go, gathered) = oneshot::channel();
        queue.go = Some(go);
        Some((patience, gathered))
    }

    async fn run(self: Arc<Self>) {
        while let Some(batch) = self.next_batch() {
            let began = Instant::now();
            self.carrier.carry(batch).await;
            if let Some((patience, gathered)) = self.trip_ended(began.elapsed()) {
                self.carrier.host().within(patience, gathered).await;
            }
        }
    }
}
