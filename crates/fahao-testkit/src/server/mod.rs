//! One throwaway store.

mod dump;
mod files;
mod programs;
mod raw;

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use rustix::process::Signal;
use tempfile::TempDir;

pub use self::raw::Rows;
use crate::port::Port;
use crate::process::{self, Process, Program};
use crate::{Certificates, wait_until};

/// Which program a [`Server`] runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Kind {
    Sqlite,
    Mariadb,
    Mysql,
    Postgres,
    Redis,
    Etcd,
    Zookeeper,
}

impl Kind {
    /// A URL for the database or prefix `name` on these loopback ports.
    pub(crate) fn url(self, ports: &[u16], name: &str) -> String {
        let hosts = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect::<Vec<_>>().join(",");
        match self {
            Self::Sqlite => format!("sqlite:{name}"),
            Self::Mariadb | Self::Mysql => format!("mysql://root@{hosts}/{name}"),
            Self::Postgres => format!("postgres://postgres@{hosts}/{name}"),
            Self::Redis => format!("redis://{hosts}/?prefix={name}"),
            Self::Etcd => format!("etcd://{hosts}/{name}"),
            Self::Zookeeper => format!("zk://{hosts}/{name}"),
        }
    }
}

pub(crate) fn fresh_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("fahao{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A store with its own directory and ports. Each constructor returns once it really serves.
pub struct Server {
    kind: Kind,
    /// `None` for SQLite, which has no process to start, kill or pause.
    program: Option<Program>,
    process: Mutex<Option<Process>>,
    url: OnceLock<String>,
    certificates: Option<Certificates>,
    /// For clients, then two for peers or TLS.
    ports: [Port; 3],
    dir: TempDir,
}

impl Server {
    /// A directory for SQLite files.
    pub fn sqlite() -> Self {
        Self::new(Kind::Sqlite, &[])
    }

    /// MariaDB, whose `root` has no password.
    pub fn mariadb() -> Self {
        Self::new(Kind::Mariadb, &[])
    }

    /// MySQL 8.4, whose `root` has no password.
    pub fn mysql() -> Self {
        Self::new(Kind::Mysql, &[])
    }

    /// PostgreSQL, which asks every user but `postgres` for a password.
    pub fn postgres() -> Self {
        Self::new(Kind::Postgres, &[])
    }

    /// Redis, syncing every write.
    pub fn redis() -> Self {
        Self::redis_with(&[])
    }

    /// Redis with arguments that override those of [`Server::redis`], such as `["--appendonly", "no"]`.
    pub fn redis_with(args: &[&str]) -> Self {
        Self::new(Kind::Redis, args)
    }

    /// One etcd member.
    pub fn etcd() -> Self {
        Self::new(Kind::Etcd, &[])
    }

    /// One ZooKeeper server.
    pub fn zookeeper() -> Self {
        Self::new(Kind::Zookeeper, &[])
    }

    /// Any kind, with further arguments for its program. For ZooKeeper they are lines of its configuration.
    pub fn new(kind: Kind, args: &[&str]) -> Self {
        Self::blank(kind).installed(args).started()
    }

    /// Like [`Server::new`], and also serving TLS at [`Server::tls_url`]. Not for SQLite or ZooKeeper.
    pub fn with_tls(kind: Kind, args: &[&str]) -> Self {
        let mut server = Self::blank(kind);
        server.certificates = Some(Certificates::write(server.dir()));
        server.installed(args).started()
    }

    pub(crate) fn blank(kind: Kind) -> Self {
        Self {
            kind,
            program: None,
            process: Mutex::default(),
            url: OnceLock::new(),
            certificates: None,
            ports: std::array::from_fn(|_| Port::claim()),
            dir: TempDir::with_prefix("fahao-store-").expect("a temporary directory"),
        }
    }

    pub(crate) fn running(mut self, program: Program) -> Self {
        self.program = Some(program);
        self
    }

    pub(crate) fn started(self) -> Self {
        self.start();
        self
    }

    /// Makes [`Server::url`] name this server's copy of the store that `original`'s names.
    pub(crate) fn copy_of(self, original: &Self) -> Self {
        let host = |server: &Self| format!("127.0.0.1:{}", server.port());
        self.url.get_or_init(|| original.url().replace(&host(original), &host(&self)));
        self
    }

    /// Which program this is.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The port that clients use.
    pub fn port(&self) -> u16 {
        self.ports[0].number
    }

    pub(crate) fn peer_ports(&self) -> (u16, u16) {
        (self.ports[1].number, self.ports[2].number)
    }

    /// The directory that holds its data and its `log`.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// The URL of a store that is empty at the first call, and the same store at every later one.
    pub fn url(&self) -> String {
        self.url.get_or_init(|| self.fresh_url()).clone()
    }

    /// The URL of a new, empty database, prefix or file.
    pub fn fresh_url(&self) -> String {
        let mut name = fresh_name();
        match self.kind {
            Kind::Sqlite => name = format!("{}/{name}.db", self.dir().display()),
            Kind::Mariadb | Kind::Mysql | Kind::Postgres => {
                self.admin_sql(&format!("CREATE DATABASE {name}"));
            }
            Kind::Redis | Kind::Etcd | Kind::Zookeeper => {}
        }
        self.kind.url(&[self.port()], &name)
    }

    fn admin_url(&self) -> String {
        self.kind.url(&[self.port()], if self.kind == Kind::Postgres { "postgres" } else { "mysql" })
    }

    /// The store of [`Server::url`] over TLS, ending in the parameter that names the CA.
    pub fn tls_url(&self) -> String {
        let mut url = self.url();
        if matches!(self.kind, Kind::Redis | Kind::Etcd) {
            let secure = format!("s://127.0.0.1:{}", self.peer_ports().1);
            url = url.replace(&format!("://127.0.0.1:{}", self.port()), &secure);
        }
        format!(
            "{url}{}ssl-ca={}",
            if url.contains('?') { '&' } else { '?' },
            self.certificates().ca.display()
        )
    }

    /// The certificates of a server made by [`Server::with_tls`].
    pub fn certificates(&self) -> &Certificates {
        self.certificates.as_ref().expect("a server made by Server::with_tls")
    }

    /// Ends the server as `kill -9` does.
    pub fn kill(&self) {
        self.process.lock().take();
    }

    /// Starts a killed server on its old data and ports, and waits until it serves.
    pub fn start(&self) {
        self.spawn();
        self.wait_until_serving();
    }

    pub(crate) fn spawn(&self) {
        if let Some(program) = &self.program {
            self.process.lock().get_or_insert_with(|| program.spawn(self.dir()));
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.process.lock().as_mut().is_some_and(|process| !process.has_ended())
    }

    pub(crate) fn wait_until_serving(&self) {
        // PostgreSQL will not start while a killed backend still holds its shared memory.
        let mut restarts = if self.kind == Kind::Postgres { 50 } else { 0 };
        wait_until(&format!("{:?} serves", self.kind), || {
            if self.program.is_some() && !self.is_running() {
                assert!(restarts > 0, "{:?} ended:\n{}", self.kind, process::log(self.dir()));
                restarts -= 1;
                self.kill();
                self.spawn();
            }
            self.probe()
        });
    }

    /// Freezes the server, whose connections stay open.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
    }

    /// Thaws a paused server.
    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        if let Some(process) = self.process.lock().as_mut() {
            process.signal(signal);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{:?} on port {} wrote:\n{}", self.kind, self.port(), process::log(self.dir()));
        }
        if self.kind == Kind::Postgres
            && let Some(process) = self.process.get_mut().take()
        {
            process.quit();
        }
    }
}
