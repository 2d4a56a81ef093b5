//! A connection on a thread of its own, which alone waits for the disk. A call is one visit to it.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};

use parking_lot::Mutex;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Batch, Connection, ErrorCode, Statement, params_from_iter};
use sqlx::error::{DatabaseError, ErrorKind};
use tokio::sync::oneshot;

use super::BUSY_RETRY;
use super::log::Log;
use crate::sql::driver::{Reply, Row};

/// Leaf's and TinyID's tables have several statements each.
const KEPT_STATEMENTS: usize = 64;

type Job = Box<dyn FnOnce(&Connection) + Send>;

/// Dropping it closes the connection, once the thread has done what it is doing.
pub(super) struct Thread(mpsc::Sender<Job>);

fn ended() -> sqlx::Error {
    std::io::Error::other("SQLite's thread has ended").into()
}

impl Thread {
    /// Starts a thread with the connection that `open` makes there. Between calls it folds `log`.
    pub async fn start(
        open: impl FnOnce() -> rusqlite::Result<Connection> + Send + 'static,
        log: Arc<Mutex<Log>>,
    ) -> sqlx::Result<Self> {
        let ((jobs, queue), (report, opened)) = (mpsc::channel(), oneshot::channel());
        let work = move || match open() {
            Ok(connection) => {
                connection.set_prepared_statement_cache_capacity(KEPT_STATEMENTS);
                _ = report.send(Ok(()));
                serve(&connection, &queue, &log);
            }
            Err(error) => _ = report.send(Err(error)),
        };
        std::thread::Builder::new().name("fahao-sqlite".into()).spawn(work)?;
        opened.await.map_err(|_| ended())?.map_err(convert)?;
        Ok(Self(jobs))
    }

    /// Runs `work`, and again for as long as it finds the file locked, when it must have done nothing.
    pub async fn visit<T: Send + 'static>(
        &self,
        mut work: impl FnMut(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> sqlx::Result<T> {
        loop {
            let (report, done) = oneshot::channel();
            let job = move |connection: &Connection| {
                if !report.is_closed() {
                    _ = report.send((work(connection), work));
                }
            };
            self.0.send(Box::new(job)).map_err(|_| ended())?;
            match done.await.map_err(|_| ended())? {
                (Err(error), again) if is_busy(&error) => work = again,
                (outcome, _) => return outcome.map_err(convert),
            }
            tokio::time::sleep(BUSY_RETRY).await;
        }
    }
}

fn serve(connection: &Connection, queue: &mpsc::Receiver<Job>, log: &Mutex<Log>) {
    // A caller may be in the middle of a transaction, and a thread that was given up on may still have the log.
    let free_log = || log.try_lock().filter(|_| connection.is_autocommit());
    loop {
        let pause = free_log().and_then(|mut log| log.keep_up(connection));
        match pause.map_or_else(|| Ok(queue.recv()?), |pause| queue.recv_timeout(pause)) {
            Ok(job) => job(connection),
            Err(RecvTimeoutError::Timeout) => _ = free_log().map(|mut log| log.use_lull(connection)),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

pub(super) fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

/// Runs one statement with `args`, or several without. The count of changed rows is the first one's.
pub(super) fn run(connection: &Connection, sql: &str, args: &[Value]) -> rusqlite::Result<Reply> {
    let (mut rows, mut affected) = (Vec::new(), None);
    let mut fetch = |statement: &mut Statement<'_>| -> rusqlite::Result<()> {
        let is_read = statement.readonly();
        let mut found = statement.query(params_from_iter(args))?;
        while let Some(row) = found.next()? {
            let cells = (0..row.as_ref().column_count()).map(|column| row.get_ref(column).map(text));
            rows.push(Row(cells.collect::<Result<_, _>>()?));
        }
        affected.get_or_insert(if is_read { 0 } else { connection.changes() });
        Ok(())
    };
    if args.is_empty() {
        Batch::new(connection, sql).for_each(|mut statement| fetch(&mut statement))?;
    } else {
        fetch(&mut *connection.prepare_cached(sql)?)?;
    }
    Ok(Reply { rows, affected: affected.unwrap_or(0), ..Reply::default() })
}

fn text(cell: ValueRef<'_>) -> Option<String> {
    match cell {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(format!("{number:?}")),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
    }
}

/// An error of SQLite's, in the form that those of the servers have.
#[derive(Debug)]
pub(super) struct Refusal {
    pub code: Option<ErrorCode>,
    message: String,
}

fn convert(error: rusqlite::Error) -> sqlx::Error {
    let code = error.sqlite_error_code();
    match error {
        rusqlite::Error::SqlInputError { msg: message, .. } => Refusal { code, message }.into(),
        rusqlite::Error::FromSqlConversionFailure(.., cause) => sqlx::Error::Decode(cause),
        rusqlite::Error::IntegralValueOutOfRange(..) | rusqlite::Error::InvalidColumnType(..) => {
            sqlx::Error::Decode(error.into())
        }
        _ => Refusal { code, message: error.to_string() }.into(),
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

impl DatabaseError for Refusal {
    fn message(&self) -> &str {
        &self.message
    }

    fn as_error(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        self
    }

    fn as_error_mut(&mut self) -> &mut (dyn std::error::Error + Send + Sync + 'static) {
        self
    }

    fn into_error(self: Box<Self>) -> Box<dyn std::error::Error + Send + Sync + 'static> {
        self
    }

    fn kind(&self) -> ErrorKind {
        ErrorKind::Other
    }
}
