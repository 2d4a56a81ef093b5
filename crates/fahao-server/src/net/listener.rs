//! Accepting connections, and dealing them out to threads.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Result, error};
use fahao_runtime::Host;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Handle;

use super::aside::Pair;
use super::budget::{Purpose, Share};
use super::connection::{self, CONNECTION_BYTES, Counted, Protocol};
use super::spare::Spares;
use super::tls::{TLS_BYTES, Tls};
use crate::app::App;

const BACKLOG: u32 = 4096;
const MOST_DEFAULT_THREADS: usize = 8;

/// One single-threaded runtime a thread. A connection stays on its thread, which costs less CPU
/// than work stealing.
#[derive(Clone)]
pub struct Threads(Arc<[Arc<Pair>]>);

impl Threads {
    /// The current thread and as many more as make `count`, and one beside each.
    pub fn start(count: Option<usize>) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let pair = |index| {
            let serving = if index == 0 { Handle::current() } else { start_thread("serve", true)? };
            serving.spawn(async { Host::lend_this_thread() });
            Ok(Arc::new(Pair { serving, aside: start_thread("aside", false)? }))
        };
        (0..count.unwrap_or(cores.min(MOST_DEFAULT_THREADS))).map(pair).collect::<Result<_>>().map(Self)
    }
}

/// A runtime on a thread of its own. It ends only with the process, since other threads may wait on its timers to the last.
pub fn start_thread(name: &str, has_sockets: bool) -> Result<Handle> {
    let failed = |error| error!(Unavailable, "cannot start a thread: {error}; lower --threads");
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime =
        if has_sockets { builder.enable_all() } else { builder.enable_time() }.build().map_err(failed)?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name(name.into())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))
        .map_err(failed)?;
    Ok(handle)
}

/// The address that a setting's `HOST:PORT` stands for.
pub async fn resolve(address: &str) -> Option<SocketAddr> {
    tokio::net::lookup_host(address).await.ok()?.min_by_key(SocketAddr::is_ipv6)
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Arc<Tls>>,
}

impl Listener {
    /// Listens on the `address` of the setting `key`.
    pub async fn bind(key: &str, address: &str, tls: Option<Arc<Tls>>) -> Result<Self> {
        let found = resolve(address).await.ok_or_else(|| {
            error!(
                BadRequest,
                "{key}: {address:?} is no address; write HOST:PORT, such as 127.0.0.1:8080 or [::]:8080"
            )
        })?;
        let listen = || {
            let socket = if found.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(found)?;
            let socket = socket.listen(BACKLOG)?;
            Ok(Self { address: socket.local_addr()?, socket, tls })
        };
        listen().map_err(|error: std::io::Error| match error.kind() {
            ErrorKind::AddrInUse => error!(
                Conflict,
                "{found} is already in use; stop the program that has that port, or choose another \
                 with --{key}"
            ),
            _ => error!(BadRequest, "cannot listen on {found}: {error}; choose another address with --{key}"),
        })
    }

    /// Where a program on this host reaches it.
    pub fn url(&self, scheme: &str) -> String {
        let secure = if self.tls.is_some() { "s" } else { "" };
        match self.address {
            address if address.ip().is_unspecified() => {
                format!("{scheme}{secure}://localhost:{}", address.port())
            }
            address => format!("{scheme}{secure}://{address}"),
        }
    }

    pub async fn accept<P: Protocol>(self, app: Arc<App>, threads: Threads) {
        let mut spares = Spares::default();
        for pair in threads.0.iter().cycle() {
            let (stream, peer) = match self.socket.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let bytes = CONNECTION_BYTES + if self.tls.is_some() { TLS_BYTES } else { 0 };
            let room = app.service.budget.reserve(Purpose::Connections, bytes, Share::Connection).ok();
            let room = room.filter(|_| app.connections.load(Relaxed) < app.max_connections);
            let admitted = room.is_some();
            let (Ok(()), Ok(stream)) = (stream.set_nodelay(true), stream.into_std()) else { continue };
            let (app, tls) = (app.clone(), self.tls.clone());
            let counted = Counted::new(app.clone(), |app| &app.connections, admitted.into());
            let connection = Box::pin(async move {
                let _counted = (counted, room);
                let Ok(stream) = TcpStream::from_std(stream) else { return };
                let protocol = P::new(app.clone(), peer);
                match tls {
                    None => connection::run(stream, protocol, &app, admitted).await,
                    Some(tls) => {
                        let secure = async {
                            if let Ok(Ok(stream)) =
                                tokio::time::timeout(app.request_timeout, tls.accept(stream)).await
                            {
                                connection::run(stream, protocol, &app, admitted).await;
                            }
                        };
                        Box::pin(secure).await;
                    }
                }
            });
            if admitted { pair.spawn(false, connection) } else { spares.run(connection).await }
        }
    }
}
