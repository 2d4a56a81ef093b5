//! A TCP proxy that misbehaves on command.

use std::net::Ipv4Addr;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::wait::runtime;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Pass,
    Delay(Duration),
    Cut,
    Hang,
    DropReplies,
    Stopped,
}

#[derive(Clone, Copy)]
struct State {
    mode: Mode,
    target: u16,
    /// Rises to close every open connection, however soon the mode changes again.
    cuts: u64,
}

/// Forwards a loopback port to another. A command applies to open connections and new ones alike.
///
/// It runs on its own thread, so it keeps working while a test blocks.
pub struct Proxy {
    port: u16,
    first_target: u16,
    state: watch::Sender<State>,
    thread: Option<JoinHandle<()>>,
}

impl Proxy {
    /// Starts passing traffic to the loopback port `target`.
    pub fn to(target: u16) -> Self {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a loopback port");
        listener.set_nonblocking(true).expect("a listener");
        let port = listener.local_addr().expect("a listener").port();
        let (state, watcher) = watch::channel(State { mode: Mode::Pass, target, cuts: 0 });
        let thread = std::thread::spawn(|| runtime().block_on(serve(listener, watcher)));
        Self { port, first_target: target, state, thread: Some(thread) }
    }

    /// The port that the proxy listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// `url`, which names the port given to [`Proxy::to`], with the proxy's port in its place.
    pub fn url(&self, url: &str) -> String {
        let target = format!("127.0.0.1:{}", self.first_target);
        assert!(url.contains(&target), "{url} does not lead to {target}");
        url.replace(&target, &format!("127.0.0.1:{}", self.port))
    }

    /// Forwards everything, including what a hang held back.
    pub fn pass(&self) {
        self.set(Mode::Pass);
    }

    /// Holds each chunk for `delay`, in both directions.
    pub fn delay(&self, delay: Duration) {
        self.set(Mode::Delay(delay));
    }

    /// Closes every connection, and each new one at once.
    pub fn cut(&self) {
        self.set(Mode::Cut);
    }

    /// Keeps connections open and forwards nothing. What was sent arrives late, when the hang ends.
    pub fn hang(&self) {
        self.set(Mode::Hang);
    }

    /// Lets requests through and discards the replies. Leaving this mode closes every connection,
    /// as TCP would never deliver a stream with a hole in it.
    pub fn drop_replies(&self) {
        self.set(Mode::DropReplies);
    }

    /// Closes every connection and sends new ones to `target`, as a failover does.
    pub fn retarget(&self, target: u16) {
        self.state.send_modify(|state| *state = State { target, cuts: state.cuts + 1, ..*state });
    }

    fn set(&self, mode: Mode) {
        self.state.send_modify(|state| {
            state.cuts +=
                u64::from(mode == Mode::Cut || (state.mode == Mode::DropReplies && mode != state.mode));
            state.mode = mode;
        });
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.set(Mode::Stopped);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn serve(listener: std::net::TcpListener, mut watcher: watch::Receiver<State>) {
    let listener = TcpListener::from_std(listener).expect("a listener");
    let current = watcher.clone();
    loop {
        tokio::select! {
            Ok((client, _)) = listener.accept() => drop(tokio::spawn(connect(client, current.clone()))),
            _ = watcher.wait_for(|state| state.mode == Mode::Stopped) => return,
        }
    }
}

async fn connect(mut client: TcpStream, watcher: watch::Receiver<State>) -> std::io::Result<()> {
    let State { mode, target, cuts } = *watcher.borrow();
    if mode == Mode::Cut {
        return Ok(());
    }
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let mut cut = watcher.clone();
    tokio::select! {
        biased;
        _ = cut.wait_for(|state| state.cuts != cuts) => Ok(()),
        ended = pump(from_client, to_server, false, watcher.clone()) => ended,
        ended = pump(from_server, to_client, true, watcher) => ended,
    }
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    replies: bool,
    mut watcher: watch::Receiver<State>,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 16 * 1024];
    loop {
        let length = from.read(&mut buffer).await?;
        let mode = watcher
            .wait_for(|state| state.mode != Mode::Hang)
            .await
            .map_or(Mode::Stopped, |state| state.mode);
        match mode {
            _ if length == 0 => return Ok(()),
            Mode::Cut | Mode::Stopped => return Ok(()),
            Mode::DropReplies if replies => continue,
            Mode::Delay(delay) => tokio::time::sleep(delay).await,
            _ => {}
        }
        to.write_all(&buffer[..length]).await?;
    }
}
