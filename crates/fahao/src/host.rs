//! The runtime, the clocks and chance: all that the library takes from its surroundings.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use fahao_core::notation::millis;
use fahao_core::{Result, error};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::Sleep;

/// Background work.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// What a simulation replaces.
pub trait World: Send + Sync {
    /// Unix time, which may step.
    fn wall_ms(&self) -> i64;
    /// Time that never steps.
    fn mono_ms(&self) -> u64;
    /// A random number.
    fn random(&self) -> u64;
    /// Wraps a task before it is spawned, so that it can be paused or killed.
    fn adopt(&self, task: Task) -> Task {
        task
    }
}

struct RealWorld(Instant);

impl World for RealWorld {
    fn wall_ms(&self) -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| millis(since).cast_signed())
    }

    fn mono_ms(&self) -> u64 {
        let elapsed = self.0.elapsed();
        elapsed.as_secs() * 1000 + u64::from(elapsed.subsec_millis())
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
        Self { runtime, world }
    }

    /// The real world, on `runtime`.
    pub fn real(runtime: Handle) -> Self {
        Self::new(runtime, Arc::new(RealWorld(Instant::now())))
    }

    /// Runs `task` in the background.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(self.world.adopt(Box::pin(task)));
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

/// The thread that does the background work. Dropping it runs a last task and ends the thread.
pub(crate) struct Background {
    pub host: Host,
    thread: Option<(oneshot::Sender<Option<Task>>, JoinHandle<()>)>,
    pub last_task: parking_lot::Mutex<Option<Task>>,
}

impl Background {
    pub fn start() -> Result<Self> {
        let failed = |error| error!(Unavailable, "cannot start fahao's background thread: {error}");
        let (stop, stopped) = oneshot::channel::<Option<Task>>();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let host = Host::real(runtime.handle().clone());
        let work = move || {
            runtime.block_on(async {
                if let Ok(Some(last_task)) = stopped.await {
                    last_task.await;
                }
            });
            runtime.shutdown_timeout(Duration::from_secs(1));
        };
        let thread = std::thread::Builder::new().name("fahao".into()).spawn(work).map_err(failed)?;
        Ok(Self { host, thread: Some((stop, thread)), last_task: None.into() })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            _ = stop.send(self.last_task.get_mut().take());
            _ = thread.join();
        }
    }
}
