//! The loop of one connection: read, answer all that has arrived, write once.

use std::net::SocketAddr;
use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Error, error};
use futures_util::future::{Either, select};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, sleep_until, timeout};

use super::budget::{Purpose, Room, Share};
use super::sending::{KEPT_BYTES, send};
use super::spare;
use super::waiting::Watched;
use crate::app::App;

/// The least room that a read is given.
const READ_BYTES: usize = 1024;
/// The most.
const MOST_READ_BYTES: usize = 32 * 1024;
/// So much of a connection's buffers is part of what every connection is taken to cost,
const FREE_BYTES: usize = 2 * READ_BYTES;
/// which is this.
pub(super) const CONNECTION_BYTES: usize = 3 * 1024 + FREE_BYTES;
/// Replies to pipelined requests are sent once there is this much.
const FLUSH_BYTES: usize = 64 * 1024;
/// A connection that has made this much of replies without a pause lets the others have a turn.
const TURN_BYTES: usize = 8 * 1024;
/// How long a closing connection goes on reading, since unread bytes would reset it and take the
/// last reply with them.
const LINGER: Duration = Duration::from_millis(500);

/// How many copies of one request are answered in one step.
const MOST_COPIES: usize = 256;

/// How often the first `length` bytes of `input` stand there in a row. Most pipelines repeat one request,
/// which then needs to be read only once.
#[inline]
pub fn copies(input: &[u8], length: usize) -> usize {
    let (first, rest) = input.split_at(length);
    1 + rest.chunks_exact(length).take(MOST_COPIES - 1).take_while(|next| *next == first).count()
}

/// What came of the bytes at the front of the input.
pub enum Step {
    /// So many of them were requests, which have been answered.
    Answered(usize),
    /// They are the start of one.
    Partial,
    /// Their reply goes on with the next step, once the output is sent.
    Unfinished,
    /// The connection is to be closed once the output is sent.
    Close,
}

/// What a request is to a node that is short of room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// Too little of it has arrived to tell.
    Partial,
    /// It asks how the node is, and is answered beyond the limit on connections too.
    Probe,
    /// It changes something, and is finished even if its caller goes.
    Change,
    Ordinary,
}

pub trait Protocol: Send + Sized + 'static {
    /// How long a connection may sit between requests.
    const IDLE_TIMEOUT: Duration;
    /// What every reply begins with.
    const OPENING: &[u8] = &[];

    /// What the first request in `input` is.
    fn nature(_input: &[u8]) -> Nature {
        Nature::Ordinary
    }

    /// Whether the connection has yet to give a token that is required.
    fn is_stranger(&self) -> bool;

    /// What it keeps between requests.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Learns that the next reply is the last.
    fn expect_close(&mut self) {}

    fn new(app: Arc<App>, peer: SocketAddr) -> Self;

    /// Answers the first request in `input` into `output`. If that has to wait, it may be dropped.
    fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> impl Future<Output = Step> + Send;

    /// Writes a last word. `status` is what HTTP calls the reason.
    fn refuse(&mut self, status: u16, error: Error, output: &mut Vec<u8>);
}

/// Adds to one of the app's gauges for as long as it lives.
pub struct Counted<A: Deref<Target = App>>(A, fn(&App) -> &AtomicUsize, usize);

impl<A: Deref<Target = App>> Counted<A> {
    pub fn new(app: A, gauge: fn(&App) -> &AtomicUsize, amount: usize) -> Self {
        gauge(&app).fetch_add(amount, Relaxed);
        Self(app, gauge, amount)
    }
}

impl<A: Deref<Target = App>> Drop for Counted<A> {
    fn drop(&mut self) {
        self.1(&self.0).fetch_sub(self.2, Relaxed);
    }
}

pub async fn run<P: Protocol>(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    mut protocol: P,
    app: &App,
    admitted: bool,
) {
    let mut output = Vec::new();
    if admitted {
        if converse(&mut stream, &mut protocol, app, &mut output).await.is_err() {
            return;
        }
    } else {
        Box::pin(spare::answer(&mut stream, &mut protocol, app, &mut output)).await;
    }
    if send(&mut stream, app, purpose(&protocol, Purpose::Replies), &mut output).await.is_ok() {
        let linger = async {
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        _ = Box::pin(timeout(LINGER, linger)).await;
    }
}

fn purpose(protocol: &impl Protocol, usual: Purpose) -> Purpose {
    if protocol.is_stranger() { Purpose::Strangers } else { usual }
}

/// Counts a connection's buffers, which take `bytes` with what the protocol holds.
#[inline]
fn count(held: &mut Room, protocol: &impl Protocol, bytes: usize) -> fahao_core::Result<()> {
    let bytes = (bytes + protocol.held_bytes()).saturating_sub(FREE_BYTES);
    held.resize(purpose(protocol, Purpose::Connections), bytes, Share::Small)
}

/// Serves requests until the connection is to be closed. What is left in `output` is still to be sent.
async fn converse<P: Protocol>(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    protocol: &mut P,
    app: &App,
    output: &mut Vec<u8>,
) -> std::io::Result<()> {
    let (mut input, mut busy, mut room) = (Vec::new(), None, READ_BYTES);
    let (mut watched, mut made, mut held) = (Watched::default(), 0, app.service.budget.empty());
    // One timer, set again only when it fires, spares every request a trip to the timer wheel.
    let mut since = Instant::now();
    let mut timer = pin!(sleep_until(since + app.request_timeout));
    loop {
        input.reserve(room);
        if let Err(refusal) = count(&mut held, protocol, input.capacity() + output.capacity()) {
            protocol.refuse(503, refusal, output);
            return Ok(());
        }
        let was_idle = input.is_empty();
        tokio::select! {
            biased;
            () = async {}, if !watched.ahead.is_empty() => input.append(&mut std::mem::take(&mut watched.ahead)),
            read = stream.read_buf(&mut input) => if read? == 0 { return Ok(()) },
            () = async { made = 0; timer.as_mut().await } => {
                let (limit, now) = (if was_idle { P::IDLE_TIMEOUT } else { app.request_timeout }, Instant::now());
                if now < since + limit {
                    timer.as_mut().reset((since + limit).min(now + app.request_timeout));
                    continue;
                }
                if !was_idle {
                    protocol.refuse(408, error!(BadRequest, "the request did not arrive within {limit:?}; send it in one go"), output);
                }
                return Ok(());
            }
        }
        busy.get_or_insert_with(|| Counted::new(app, |app| &app.busy, 1));
        // A caller that fills the buffer sends a long pipeline, whose commands on keys should share trips.
        let is_long = input.len() == input.capacity() && !protocol.is_stranger();
        room = if is_long { (2 * room).min(MOST_READ_BYTES) } else { READ_BYTES };

        let mut answered = 0;
        while answered < input.len() {
            if made >= TURN_BYTES {
                made = 0;
                tokio::task::yield_now().await;
            }
            let earlier = output.len();
            let step = step(stream, protocol, app, &mut watched, &input[answered..], output).await?;
            made += output.len().saturating_sub(earlier);
            watched.is_mid_reply = matches!(step, Step::Unfinished);
            match step {
                Step::Answered(length) => answered += length,
                Step::Unfinished => {}
                Step::Partial => break,
                Step::Close => return Ok(()),
            }
            if output.len() >= FLUSH_BYTES || watched.is_mid_reply {
                send(stream, app, purpose(protocol, Purpose::Replies), output).await?;
            }
        }
        send(stream, app, purpose(protocol, Purpose::Replies), output).await?;
        input.drain(..answered);
        if was_idle || answered > 0 {
            since = Instant::now();
        }
        if input.is_empty() && watched.ahead.is_empty() {
            busy = None;
            input.shrink_to(KEPT_BYTES);
            let is_grown = input.capacity() + output.capacity() > FREE_BYTES;
            if is_grown && (protocol.is_stranger() || !app.service.budget.is_within(Share::Spare)) {
                (input, *output, room) = (Vec::new(), Vec::new(), READ_BYTES);
            }
        }
    }
}

/// Answers the first request in `input`, under watch if it has to wait.
async fn step<P: Protocol>(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    protocol: &mut P,
    app: &App,
    watched: &mut Watched,
    input: &[u8],
    output: &mut Vec<u8>,
) -> std::io::Result<Step> {
    let (earlier, unsent) = (output.len(), (output.len(), purpose(protocol, Purpose::Waiting)));
    let outcome = {
        let watch = pin!(async { Box::pin(watched.watch::<P>(stream, app, input, unsent)).await });
        match select(pin!(protocol.step(input, output)), watch).await {
            Either::Left((step, _)) => Ok(step),
            Either::Right((ending, _)) => Err(ending?),
        }
    };
    let step = outcome.unwrap_or_else(|refusal| {
        output.truncate(earlier);
        protocol.refuse(503, refusal, output);
        Step::Close
    });
    if watched.sent > 0 {
        output.drain(..std::mem::take(&mut watched.sent).min(output.len()));
    }
    Ok(step)
}
