//! The runtime, the clocks and chance: all that the library takes from its surroundings.

use std::cell::OnceCell;
use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fahao_core::notation::millis;
use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, oneshot};
use tokio::time::Sleep;

use crate::uptime::uptime;

/// The pauses before a task that has died is started again.
const FIRST_RESTART: Duration = Duration::from_millis(100);
const SLOWEST_RESTART: Duration = Duration::from_secs(10);

thread_local! {
    static LENT: OnceCell<Handle> = const { OnceCell::new() };
}

/// Background work.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// What a simulation replaces.
pub trait World: Send + Sync {
    /// Unix time, which may step.
    fn wall_ms(&self) -> i64;
    /// Time that never steps, and goes on while the machine sleeps.
    fn mono_ms(&self) -> u64;
    /// A random number.
    fn random(&self) -> u64;
    /// What names this boot of the host, where the system tells.
    fn boot(&self) -> Option<String> {
        None
    }
    /// Wraps a task before it is spawned, so that it can be paused or killed.
    fn adopt(&self, task: Task) -> Task {
        task
    }
}

/// It holds the uptime at its start.
struct RealWorld(Duration);

impl World for RealWorld {
    fn wall_ms(&self) -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| millis(since).cast_signed())
    }

    fn mono_ms(&self) -> u64 {
        let elapsed = uptime().saturating_sub(self.0);
        elapsed.as_secs() * 1000 + u64::from(elapsed.subsec_millis())
    }

    fn boot(&self) -> Option<String> {
        std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
    }

    fn random(&self) -> u64 {
        rand::random()
    }
}

/// A runtime and a world. Whatever it makes may be polled by any executor.
#[derive(Clone)]
pub struct Host {
    runtime: Handle,
    world: Arc<dyn World>,
    restarts: Arc<AtomicU64>,
}

impl std::ops::Deref for Host {
    type Target = dyn World;

    fn deref(&self) -> &Self::Target {
        &*self.world
    }
}

impl Host {
    /// A host on `runtime`.
    pub fn new(runtime: Handle, world: Arc<dyn World>) -> Self {
        Self { runtime, world, restarts: Arc::default() }
    }

    /// The real world, on `runtime`.
    pub fn real(runtime: Handle) -> Self {
        Self::new(runtime, Arc::new(RealWorld(uptime())))
    }

    /// Offers this thread's runtime to [`Host::nearby`]. It must run for as long as any node, and never block.
    pub fn lend_this_thread() {
        LENT.with(|lent| _ = lent.get_or_init(Handle::current));
    }

    /// A host whose tasks run on this thread, if that is lent, so that they and their callers wake no other.
    pub fn nearby(&self) -> Self {
        let runtime = LENT.with(|lent| lent.get().unwrap_or(&self.runtime).clone());
        Self { runtime, world: self.world.clone(), restarts: self.restarts.clone() }
    }

    /// Runs `task` in the background.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.world.adopt(Box::pin(task)));
    }

    /// Runs `task` on `owner` in the background until it returns. If it panics, that is logged and
    /// counted, and it is started again.
    pub fn supervise<T, F>(
        &self,
        what: &'static str,
        owner: Arc<T>,
        task: impl Fn(Arc<T>) -> F + Send + 'static,
    ) where
        T: Send + Sync + 'static,
        F: Future<Output = ()> + Send,
    {
        let host = self.clone();
        self.spawn(async move {
            let mut deaths = 0u32;
            while AssertUnwindSafe(task(owner.clone())).catch_unwind().await.is_err() {
                deaths = deaths.saturating_add(1);
                host.restarts.fetch_add(1, Relaxed);
                tracing::error!("the task that {what} has died and is started again; please report this");
                host.sleep(host.backoff(deaths, FIRST_RESTART, SLOWEST_RESTART)).await;
            }
        });
    }

    /// How often a supervised task has died.
    pub fn restarts(&self) -> u64 {
        self.restarts.load(Relaxed)
    }

    /// A timer.
    pub fn sleep(&self, duration: Duration) -> Sleep {
        let _entered = self.runtime.enter();
        tokio::time::sleep(duration)
    }

    /// Awaits `future`, giving up after `limit`.
    pub async fn within<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            value = future => Some(value),
            () = self.sleep(limit) => None,
        }
    }

    /// Awaits `turn` and then `work`, giving up after `limit`. Work that has begun goes on in the
    /// background if the caller leaves. Otherwise callers less patient than the store would never get it done.
    pub async fn in_turn<T: Send + 'static>(
        &self,
        turn: &Arc<Mutex<()>>,
        limit: Duration,
        work: Pin<Box<impl Future<Output = T> + Send + 'static>>,
    ) -> Option<T> {
        let in_turn = async {
            let turn = turn.clone().lock_owned().await;
            let (host, (done, outcome)) = (self.clone(), oneshot::channel());
            self.spawn(async move {
                _ = done.send(host.within(limit, work).await);
                drop(turn);
            });
            outcome.await.ok()?
        };
        self.within(limit, in_turn).await?
    }

    /// Awaits `future` with its sockets, timers and tasks bound to this host's runtime.
    pub async fn enter<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        poll_fn(|context| {
            let _entered = self.runtime.enter();
            future.as_mut().poll(context)
        })
        .await
    }

    /// The pause after `failures` failures in a row: it doubles from `least` to `most`, and is
    /// jittered so that a fleet does not retry in step.
    pub fn backoff(&self, failures: u32, least: Duration, most: Duration) -> Duration {
        let full_ms = millis(least.saturating_mul(1 << failures.saturating_sub(1).min(16)).min(most));
        Duration::from_millis(full_ms - self.random() % (full_ms / 2 + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_dies_is_counted_and_started_again() {
        let host = Host::real(Handle::current());
        let (runs, finished) = (AtomicU64::new(0), tokio::sync::Notify::new());
        let owner = Arc::new((runs, finished));
        host.supervise("dies twice", owner.clone(), |owner| async move {
            assert!(owner.0.fetch_add(1, Relaxed) >= 2);
            owner.1.notify_one();
        });
        owner.1.notified().await;
        assert_eq!((owner.0.load(Relaxed), host.restarts()), (3, 2));
    }
}
