//! Watching over a request that has to wait: it ends when its caller has gone, or when too many wait.

use std::future::pending;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Error, error};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::sleep;

use super::budget::{Purpose, Share};
use super::connection::{Counted, Nature, Protocol};
use crate::app::App;

/// A request counts among the waiters after this long. So one that a healthy store answers is not turned away.
const PATIENCE: Duration = Duration::from_millis(100);
/// What a request that waits takes, besides its input and the replies before it.
const WAITER_BYTES: usize = 16 * 1024;
/// How much of a caller's further requests is read meanwhile, to see the end behind them.
const MAX_AHEAD_BYTES: usize = 8 * 1024;
/// The pause before the first byte that tests whether a caller is there. It doubles with each.
const FIRST_KNOCK: Duration = Duration::from_millis(10);
/// How many waiters are kept whose callers may have gone, but cannot be tested.
const MAX_DOUBTFUL: usize = 16;

/// What watching has taken from a connection and put into it.
#[derive(Default)]
pub(super) struct Watched {
    /// Input that follows what the connection has read itself.
    pub ahead: Vec<u8>,
    /// How many bytes of the reply have been sent already.
    pub sent: usize,
    /// Whether earlier steps have sent a part of it.
    pub is_mid_reply: bool,
}

impl Watched {
    /// Returns if the first request in `input` is to be dropped: with the refusal, or with an error if
    /// the caller has gone. `unsent` bytes of earlier replies wait with it.
    pub async fn watch<P: Protocol>(
        &mut self,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
        app: &App,
        input: &[u8],
        (unsent, purpose): (usize, Purpose),
    ) -> io::Result<Error> {
        let opening = if unsent == 0 && !self.is_mid_reply { P::OPENING } else { &[] };
        let ending = tokio::select! {
            biased;
            ending = self.watch_caller(stream, app, opening) => ending,
            refusal = watch_crowd(app, purpose, WAITER_BYTES + 2 * unsent) => Ok(refusal),
        };
        if P::nature(input) == Nature::Change && purpose != Purpose::Strangers {
            pending().await
        } else {
            ending
        }
    }

    /// The end of the input comes from a caller that has gone, and also from one that has only finished
    /// sending, as `nc -N` does. Writing tells them apart, so the reply's `opening` is sent ahead, byte by byte.
    async fn watch_caller(
        &mut self,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
        app: &App,
        opening: &[u8],
    ) -> io::Result<Error> {
        loop {
            if self.ahead.len() >= MAX_AHEAD_BYTES {
                return pending().await;
            }
            if stream.read_buf(&mut self.ahead).await? == 0 {
                break;
            }
        }
        if opening.is_empty() {
            return Ok(doubt(app).await);
        }
        for (index, byte) in opening.iter().enumerate() {
            sleep(FIRST_KNOCK * (1 << index)).await;
            stream.write_u8(*byte).await?;
            self.sent += 1;
            stream.flush().await?;
        }
        pending().await
    }
}

/// Keeps one of the few places for callers that may have gone, or refuses.
async fn doubt(app: &App) -> Error {
    sleep(PATIENCE).await;
    if app.doubtful.load(Relaxed) >= MAX_DOUBTFUL {
        return error!(
            Overloaded,
            "{MAX_DOUBTFUL} callers that have ended their input are waiting already; keep the connection open \
             until the reply comes"
        );
    }
    let _place = Counted::new(app, |app| &app.doubtful, 1);
    pending().await
}

/// Keeps `bytes` of the budget and a place among the waiters, or refuses. They get half of the connections at most.
async fn watch_crowd(app: &App, purpose: Purpose, bytes: usize) -> Error {
    let _room = match app.service.budget.reserve(purpose, bytes, Share::Small) {
        Ok(room) => room,
        Err(refusal) => return refusal,
    };
    sleep(PATIENCE).await;
    let most = app.max_connections.div_ceil(2).min(app.service.budget.limit / 4 / WAITER_BYTES);
    if app.waiters.load(Relaxed) >= most {
        return error!(
            Overloaded,
            "this request has to wait, and {most} are waiting already; see whether the store answers, and try again"
        );
    }
    let _place = Counted::new(app, |app| &app.waiters, 1);
    pending().await
}
