//! The library's own thread.

use std::thread::JoinHandle;
use std::time::Duration;

use fahao_core::{Result, error};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{oneshot, watch};

use crate::{Host, Origin, Task};

/// The threads that were dropped without waiting. Each channel closes when its thread has ended.
static ENDING: Mutex<Vec<(Origin, watch::Receiver<()>)>> = Mutex::new(Vec::new());

/// The thread that does the background work. Dropping it runs a last task and ends the thread.
pub struct Background {
    /// What runs on the thread.
    pub host: Host,
    /// The process that has the thread.
    pub origin: Origin,
    /// How often the IDs held were dropped, by which a thread's own block knows that it is stale.
    pub drops: std::sync::atomic::AtomicU64,
    thread: Option<Thread>,
    last_task: Mutex<Option<Task>>,
}

struct Thread {
    stop: oneshot::Sender<Option<Task>>,
    ended: watch::Receiver<()>,
    joiner: Joiner,
}

/// Waits for a thread when dropped. A runtime that shuts down may drop a blocking task instead of running it.
struct Joiner(Option<JoinHandle<()>>);

impl Drop for Joiner {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

impl Background {
    /// Starts the thread. Dropping this waits until it has ended. In a Tokio runtime the waiting is left to that
    /// runtime's blocking pool, so that no task stalls and `main` still does not end before the last task.
    pub fn start() -> Result<Self> {
        let origin = Origin::here()?;
        let failed = |error| error!(Unavailable, "cannot start fahao's background thread: {error}");
        let (stop, stopped) = oneshot::channel::<Option<Task>>();
        let (running, ended) = watch::channel(());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let host = Host::real(runtime.handle().clone());
        let work = move || {
            runtime.block_on(async {
                if let Ok(Some(last_task)) = stopped.await {
                    last_task.await;
                }
            });
            runtime.shutdown_timeout(Duration::from_secs(1));
            drop(running);
        };
        let thread = std::thread::Builder::new().name("fahao".into()).spawn(work).map_err(failed)?;
        let thread = Some(Thread { stop, ended, joiner: Joiner(Some(thread)) });
        Ok(Self { host, origin, drops: 0.into(), thread, last_task: None.into() })
    }

    /// Waits for the threads that have been dropped, which may still hold a state file or worker numbers.
    pub async fn wait_for_dropped() {
        let ending = ENDING.lock().clone();
        for (_, mut ended) in ending.into_iter().filter(is_running) {
            _ = ended.changed().await;
        }
    }

    /// Runs `task` to its end when this is dropped.
    pub fn finish_with(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        *self.last_task.get_mut() = Some(Box::pin(task));
    }
}

fn is_running((origin, ended): &(Origin, watch::Receiver<()>)) -> bool {
    !origin.is_forked() && ended.has_changed().is_ok()
}

impl Drop for Background {
    fn drop(&mut self) {
        if self.origin.is_forked() {
            // A fork has no such thread, and the files and sockets that the last task closes are the parent's.
            std::mem::forget((self.thread.take(), self.last_task.get_mut().take()));
        } else if let Some(Thread { stop, ended, joiner }) = self.thread.take() {
            _ = stop.send(self.last_task.get_mut().take());
            match Handle::try_current() {
                Ok(runtime) => {
                    let mut ending = ENDING.lock();
                    ending.retain(is_running);
                    ending.push((self.origin.clone(), ended));
                    drop(ending);
                    runtime.spawn_blocking(move || drop(joiner));
                }
                Err(_) => drop(joiner),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    /// A thread whose last task waits for the sender to go, takes a while, and then reports.
    fn waiting() -> (Background, oneshot::Sender<()>, mpsc::Receiver<()>) {
        let ((hold, held), (report, finished)) = (oneshot::channel(), mpsc::channel());
        let mut background = Background::start().unwrap();
        background.finish_with(async move {
            if tokio::time::timeout(Duration::from_secs(120), held).await.is_ok() {
                tokio::time::sleep(Duration::from_millis(50)).await;
                _ = report.send(());
            }
        });
        (background, hold, finished)
    }

    fn runtime() -> tokio::runtime::Runtime {
        tokio::runtime::Builder::new_current_thread().build().unwrap()
    }

    #[test]
    fn a_plain_thread_waits_for_the_last_task() {
        let (background, hold, finished) = waiting();
        drop((hold, background));
        assert_eq!(finished.try_recv(), Ok(()));
    }

    #[test]
    fn a_task_does_not_wait_but_the_end_of_its_runtime_does() {
        let (background, hold, finished) = waiting();
        runtime().block_on(async { drop((background, hold)) });
        assert_eq!(finished.try_recv(), Ok(()));
    }

    #[test]
    fn a_runtime_that_drops_its_tasks_waits_too() {
        let (background, _, finished) = waiting();
        runtime().spawn(async move { std::future::pending::<()>().map(|()| drop(background)).await });
        assert_eq!(finished.try_recv(), Ok(()));
    }

    #[tokio::test]
    async fn a_successor_can_wait_for_the_last_task() {
        let (background, hold, finished) = waiting();
        drop(background);
        assert_eq!(Background::wait_for_dropped().now_or_never(), None);
        drop(hold);
        Background::wait_for_dropped().await;
        assert_eq!(finished.try_recv(), Ok(()));
    }
}
