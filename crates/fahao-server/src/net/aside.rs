//! Keeping large requests off the threads that serve small ones.
//!
//! Each serving thread has a second one beside it. A connection's whole task moves there while it
//! makes a large reply, so no front end has to cut its work into slices.

use std::cell::Cell;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use fahao_runtime::Task;
use tokio::runtime::Handle;

thread_local! {
    /// Whether the task that is being polled should be aside.
    static WANTS_ASIDE: Cell<bool> = const { Cell::new(false) };
}

/// A serving thread, and the one for its large requests.
pub(super) struct Pair {
    pub serving: Handle,
    pub aside: Handle,
}

impl Pair {
    /// Runs `task` on one of the two, and moves it to the other whenever it pauses and wants that.
    pub fn spawn(self: &Arc<Self>, is_aside: bool, mut task: Task) {
        let pair = self.clone();
        let thread = if is_aside { &self.aside } else { &self.serving };
        thread.spawn(async move {
            let must_move = poll_fn(|context| {
                WANTS_ASIDE.set(is_aside);
                match task.as_mut().poll(context) {
                    Poll::Ready(()) => Poll::Ready(false),
                    Poll::Pending if WANTS_ASIDE.get() != is_aside => Poll::Ready(true),
                    Poll::Pending => Poll::Pending,
                }
            });
            if must_move.await {
                pair.spawn(!is_aside, task);
            }
        });
    }
}

/// Keeps a connection aside. Once it is dropped, the connection goes back at its next pause, which
/// comes after the reply has been put together.
pub struct Aside(());

impl Aside {
    pub async fn enter() -> Self {
        let aside = Self(());
        if !WANTS_ASIDE.replace(true) {
            tokio::task::yield_now().await;
        }
        aside
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        WANTS_ASIDE.set(false);
    }
}
