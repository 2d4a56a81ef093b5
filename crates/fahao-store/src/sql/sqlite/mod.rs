//! SQLite: a file that the processes of one host may share.

mod column;
mod keys;
mod log;
mod marker;
mod thread;

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use self::log::Log;
use self::thread::{Refusal, Thread};
use super::column::Place;
use super::driver::{Arg, Fault, Reply, explain};
use super::schema::Types;
use super::tables::{Catalogue, Tables};
use super::{Dialect, Sql};
use crate::pool::Dial;
use crate::{Error, Finding, Keys, Options, OwnCounter, Result, Store, Stripe, redact};

/// SQLite's own wait for a lock backs off to 100 ms, and so starves beside a busy process.
const BUSY_RETRY: Duration = Duration::from_millis(1);

const DURABLE: &str =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -256; PRAGMA secure_delete = ON";

pub(crate) fn open(url: &str, options: &Options) -> Result<Box<dyn Store>> {
    let refuse = |problem: &str| Error::config(format!("{}: {problem}; write sqlite:PATH", redact(url)));
    let path = url.split_once(':').map_or("", |(_, path)| path);
    let path = path.strip_prefix("//").unwrap_or(path);
    if path.contains(":memory:") || path.contains("mode=memory") {
        return Err(refuse("an in-memory database forgets what it granted"));
    }
    if path.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
        return Err(refuse("SQLite takes no parameters"));
    }
    if path.is_empty() || path.contains('\0') {
        return Err(refuse("no file is named"));
    }
    let path = std::path::absolute(path).map_err(|error| refuse(&error.to_string()))?;
    refuse_a_fork()?;
    let log = Arc::new(Log::new(options.key_memory, options.read_only).into());
    Ok(Sql::open(
        format!("sqlite:{}", path.display()),
        Tables::default(),
        Sqlite { path, read_only: options.read_only, tagged: None.into(), log },
        options,
    ))
}

/// A fork inherits SQLite's record of its file locks but not the locks, so its commits could be lost.
fn refuse_a_fork() -> Result<()> {
    static FIRST_USER: OnceLock<u32> = OnceLock::new();
    match *FIRST_USER.get_or_init(std::process::id) {
        first if first == std::process::id() => Ok(()),
        first => Err(Error::config(format!(
            "this is a fork of process {first}, which has used SQLite; open the store only after the fork"
        ))),
    }
}

struct Sqlite {
    path: PathBuf,
    read_only: bool,
    /// When this process last made a tag.
    tagged: Mutex<Option<Instant>>,
    /// It outlasts the connections.
    log: Arc<Mutex<Log>>,
}

struct Handle {
    thread: Thread,
    file: Option<u64>,
}

/// Tells a file from one that later took its place.
fn file_identity(path: &Path) -> Option<u64> {
    path.metadata().ok().as_ref().map(inode)
}

fn inode(metadata: &Metadata) -> u64 {
    #[cfg(unix)]
    return std::os::unix::fs::MetadataExt::ino(metadata);
    #[cfg(not(unix))]
    return metadata.is_file().into();
}

#[async_trait]
impl Dial for Sqlite {
    type Connection = Handle;

    // Each connection is a thread, and writers take turns anyway.
    const CONNECTIONS: usize = 1;
    // Writes to a deleted file succeed, and are lost.
    const TRUSTED_FOR: Duration = Duration::ZERO;

    async fn dial(&self) -> Result<Handle> {
        let failed = |error| explain::<Self>(&error);
        let is_new = self.path.try_exists().is_ok_and(|exists| !exists);
        let absent = self.read_only && is_new;
        let path = if absent { ":memory:".into() } else { self.path.clone() };
        let flags = match self.read_only {
            true => OpenFlags::SQLITE_OPEN_READ_ONLY,
            false => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
        };
        let open = move || {
            let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
            connection.busy_timeout(Duration::ZERO).map(|()| connection)
        };
        let thread = Thread::start(open, self.log.clone()).await.map_err(|error| {
            Error::config(format!(
                "cannot open the file: {error}; check that its directory exists and is writable"
            ))
        })?;
        let mut handle = Handle { thread, file: file_identity(&self.path).filter(|_| !absent) };
        // It may come to hold scrambling keys. The log, which is made next, takes the same mode.
        #[cfg(unix)]
        if is_new && !self.read_only {
            _ = std::fs::set_permissions(&self.path, std::os::unix::fs::PermissionsExt::from_mode(0o600));
        }
        if !self.read_only {
            Self::run(&mut handle, DURABLE, &[]).await.map_err(failed)?;
            let mode = Self::run(&mut handle, "PRAGMA journal_mode = WAL", &[]).await.map_err(failed)?;
            if mode.rows.first().and_then(|row| row.optional(0)) != Some("wal") {
                return Err(Error::config("the file cannot have a write-ahead log; move it to a local disk"));
            }
        }
        Ok(handle)
    }

    async fn is_alive(&self, handle: &mut Handle) -> bool {
        handle.file == file_identity(&self.path)
    }
}

#[async_trait]
impl Dialect for Sqlite {
    const TYPES: Types = Types {
        space: "TEXT",
        key: "TEXT",
        bytes: "BLOB",
        long_bytes: "BLOB",
        tag: "VARCHAR(128)",
        value: "TEXT",
        update_time: "TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP",
        table_options: " WITHOUT ROWID",
    };
    const IS_LOCAL: bool = true;
    const TABLE_EXISTS: &str = "SELECT 1 FROM sqlite_schema WHERE name = ? COLLATE NOCASE";
    const CATALOGUE: Catalogue = Catalogue {
        quote: '"',
        named: "SELECT name FROM sqlite_schema WHERE name = ? COLLATE NOCASE",
        columns: "SELECT name, type, NULL, \"notnull\" AND dflt_value IS NULL AND NOT (pk AND type LIKE 'integer'), \
                  2 * (pk > 0) FROM pragma_table_info(?)",
        with_columns: "SELECT NULL, t.name FROM sqlite_schema t, pragma_table_info(t.name) c \
                       WHERE t.type = 'table' AND lower(c.name) IN (?, ?)",
    };
    const FIND_COLUMN: &str = column::FIND;
    const NEXT_ID: &str = "SELECT seq + 1 FROM sqlite_sequence WHERE name = ?";
    const NOW_UNIX_MS: &str = "CAST(unixepoch('subsec') * 1000 AS INTEGER)";
    const BEGIN: &[&str] = &["BEGIN IMMEDIATE"];
    const LOCKING: &str = "";
    const SERIAL: &str = "INTEGER";

    fn keys(store: &Sql<Self>) -> &dyn Keys {
        store
    }

    async fn next_key_space(store: &Sql<Self>, after: &str) -> Result<Option<String>> {
        store.next_logged_space(after).await
    }

    fn bytewise(text: &str) -> String {
        format!("{text} COLLATE BINARY")
    }

    fn to_unix_ms(timestamp: &str) -> String {
        format!("unixepoch({timestamp}) * 1000")
    }

    fn name_literal(name: &str) -> String {
        format!("CAST({} AS TEXT)", Self::literal(name.as_bytes()))
    }

    fn creation_check(_definition: &str) -> String {
        "SELECT 1 WHERE false".into()
    }

    async fn run(handle: &mut Handle, sql: &str, args: &[Arg<'_>]) -> sqlx::Result<Reply> {
        let value = |arg: &Arg<'_>| match *arg {
            Arg::Number(number) => Value::Integer(number),
            Arg::Text(text) => Value::Text(text.into()),
        };
        let (sql, args): (_, Vec<_>) = (sql.to_owned(), args.iter().map(value).collect());
        handle.thread.visit(move |connection| thread::run(connection, &sql, &args)).await
    }

    fn fault(error: &dyn sqlx::error::DatabaseError) -> Option<Fault> {
        match error.message() {
            message if message.starts_with("no such table") => Some(Fault::NoTable),
            message if message.starts_with("no such column") => Some(Fault::Shape),
            _ => matches!(
                error.try_downcast_ref::<Refusal>()?.code?,
                ErrorCode::ReadOnly | ErrorCode::NotADatabase
            )
            .then_some(Fault::Shape),
        }
    }

    async fn file_marker(store: &Sql<Self>, is_leaving: bool) -> Result<Option<String>> {
        marker::look(store, is_leaving).await
    }

    async fn own_counter(store: &Sql<Self>, place: &Place, _: Stripe) -> Result<Option<OwnCounter>> {
        column::own_counter(store, place).await
    }

    async fn inspect(store: &Sql<Self>) -> Result<Vec<Finding>> {
        store.run("SELECT count(*) FROM sqlite_schema", &[]).await?;
        Ok(vec![Finding::ok("fahao writes with journal_mode = WAL, synchronous = FULL and fullfsync = ON")])
    }
}
