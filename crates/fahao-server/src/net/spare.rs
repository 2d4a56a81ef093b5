//! Connections beyond the limit. A probe is answered, since a node that fails one gets restarted and
//! loses the IDs that it holds. Any other caller is told of the limit.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::error;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::connection::{Nature, Protocol};
use crate::app::App;

/// How many such connections one listener keeps.
const MAX_SPARE: usize = 64;
/// How long one has to show that it is a probe.
const PATIENCE: Duration = Duration::from_secs(1);

/// The tasks of one listener's spare connections, oldest first.
#[derive(Default)]
pub(super) struct Spares(VecDeque<AbortHandle>);

impl Spares {
    /// Runs `connection` in place of the oldest if need be, so that no crowd can keep a probe out.
    pub async fn run(&mut self, connection: impl Future<Output = ()> + Send + 'static) {
        self.0.retain(|task| !task.is_finished());
        if self.0.len() >= MAX_SPARE {
            self.0.pop_front().inspect(AbortHandle::abort);
        }
        self.0.push_back(tokio::spawn(connection).abort_handle());
        // It runs on this thread, so it gets its turn before later ones can push it out.
        tokio::task::yield_now().await;
    }
}

/// Puts the connection's one reply into `output`.
pub(super) async fn answer<P: Protocol>(
    stream: &mut (impl AsyncRead + Unpin),
    protocol: &mut P,
    app: &App,
    output: &mut Vec<u8>,
) {
    let mut input = Vec::with_capacity(1024);
    let request = async {
        while P::nature(&input) == Nature::Partial && matches!(stream.read_buf(&mut input).await, Ok(1..)) {}
    };
    _ = timeout(PATIENCE, request).await;
    if P::nature(&input) == Nature::Probe {
        protocol.expect_close();
        protocol.step(&input, output).await;
    } else {
        let full = error!(
            Overloaded,
            "this node has {} connections, which is all that max_connections or max_memory allows; use another, \
             or raise those",
            app.connections.load(Relaxed)
        );
        protocol.refuse(503, full, output);
    }
}
