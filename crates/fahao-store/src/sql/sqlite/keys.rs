//! Keys. Each call is one transaction on the [`Log`], in one visit to SQLite's thread.

use std::ops::Range;

use async_trait::async_trait;
use rusqlite::Connection;

use super::Sqlite;
use super::log::{Access, Log};
use crate::sql::Sql;
use crate::sql::schema::KEYS;
use crate::{Addition, ErrorKind, KeyName, KeyRow, KeySwap, Keys, Overwrite, Result, Rows, Stamped, Sweep};

/// A call's keys, each with what goes with it, as another thread can own them.
struct Asked<T> {
    space: String,
    bytes: Vec<u8>,
    keys: Vec<(Range<usize>, T)>,
}

impl<T: Copy> Asked<T> {
    fn new<'a>(space: &str, keys: impl ExactSizeIterator<Item = (&'a KeyName, T)>) -> Self {
        let mut bytes = Vec::with_capacity(16 * keys.len());
        let add = |(key, with): (&KeyName, T)| {
            let start = bytes.len();
            bytes.extend_from_slice(key.stored());
            (start..bytes.len(), with)
        };
        let keys = keys.map(add).collect();
        Self { space: space.into(), bytes, keys }
    }

    fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.keys.iter().map(|(range, _)| &self.bytes[range.clone()])
    }

    fn values(&self) -> impl Iterator<Item = T> {
        self.keys.iter().map(|(_, with)| *with)
    }

    fn read(&self, log: &Log, connection: &Connection) -> rusqlite::Result<Rows> {
        log.rows(connection, &self.space, self.names())
    }

    /// Writes those of `rows` that there are.
    fn write(
        &self,
        log: &mut Log,
        connection: &Connection,
        rows: impl Iterator<Item = Option<KeyRow>>,
    ) -> rusqlite::Result<()> {
        log.write(connection, &self.space, self.names().zip(rows).filter(|(_, row)| row.is_some()))
    }
}

fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

impl Sql<Sqlite> {
    async fn on_log<T: Send + 'static>(
        &self,
        access: Access,
        work: impl Fn(&mut Log, &Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<Stamped<T>> {
        let (loan, log) = (self.pool.take().await?, self.pool.dialer.log.clone());
        let visit = move |connection: &Connection| {
            log.lock().transact(connection, access, |log| work(log, connection))
        };
        let outcome = Self::sort(loan.connection.thread.visit(visit).await);
        self.end_loan(KEYS, loan, outcome).await.map(|value| Stamped { value, stamp: None })
    }

    /// Replaces the row of each key by what `change` makes of it, if anything.
    async fn change_keys<T: Copy + Send + 'static>(
        &self,
        space: &str,
        given: &[(&KeyName, T)],
        change: impl Fn(Option<KeyRow>, T, i64) -> Option<KeyRow> + Send + 'static,
    ) -> Result<Stamped<Rows>> {
        let asked = Asked::new(space, given.iter().copied());
        self.on_log(Access::Write, move |log, connection| {
            let (mut rows, now_ms) = (asked.read(log, connection)?, now_ms());
            rows.iter_mut().zip(asked.values()).for_each(|(row, with)| *row = change(*row, with, now_ms));
            asked.write(log, connection, rows.iter().copied()).map(|()| rows)
        })
        .await
    }

    pub(super) async fn next_logged_space(&self, after: &str) -> Result<Option<String>> {
        let after = after.to_owned();
        match self
            .on_log(Access::Read, move |log, connection| log.next_space(connection, after.clone()))
            .await
        {
            Err(error) if error.kind == ErrorKind::Missing => Ok(None),
            outcome => outcome.map(|space| space.value),
        }
    }
}

#[async_trait]
impl Keys for Sql<Sqlite> {
    async fn create_keys(&self) -> Result<()> {
        self.create_tables(KEYS).await
    }

    async fn add_to_keys(
        &self,
        space: &str,
        addition: Addition,
        widths: &[(&KeyName, u64)],
    ) -> Result<Stamped<Rows>> {
        self.change_keys(space, widths, move |found, width, now_ms| addition.apply(found, width, now_ms))
            .await
    }

    async fn read_keys(&self, space: &str, keys: &[&KeyName]) -> Result<Stamped<(Rows, i64)>> {
        let asked = Asked::new(space, keys.iter().map(|key| (*key, ())));
        self.on_log(Access::Read, move |log, connection| Ok((asked.read(log, connection)?, now_ms()))).await
    }

    async fn write_keys(
        &self,
        space: &str,
        overwrite: Overwrite,
        rows: &[(&KeyName, KeyRow)],
    ) -> Result<Stamped<Rows>> {
        self.change_keys(space, rows, move |found, row, now_ms| overwrite.apply(found, row, now_ms)).await
    }

    async fn swap_keys(&self, spaces: &[(&str, &[KeySwap<'_>])]) -> Result<Stamped<bool>> {
        let ask = |(space, swaps): &(&str, &[KeySwap<'_>])| {
            Asked::new(space, swaps.iter().map(|&(key, expected, new)| (key, (expected, new))))
        };
        let spaces: Vec<_> = spaces.iter().map(ask).collect();
        self.on_log(Access::Write, move |log, connection| {
            for asked in &spaces {
                if !asked.values().map(|(expected, _)| expected).eq(asked.read(log, connection)?) {
                    return Ok(false);
                }
            }
            for asked in &spaces {
                asked.write(log, connection, asked.values().map(|(_, new)| new))?;
            }
            Ok(true)
        })
        .await
    }

    async fn list_keys(&self, space: &str, after: &KeyName, limit: usize) -> Result<Vec<(KeyName, KeyRow)>> {
        let (space, after) = (space.to_owned(), after.clone());
        let list =
            move |log: &mut Log, connection: &Connection| log.list(connection, &space, after.stored(), limit);
        self.on_log(Access::Read, list).await.map(|page| page.value)
    }

    async fn sweep_keys(&self, space: &str, sweep: Sweep, keys: &[&KeyName]) -> Result<()> {
        let asked = Asked::new(space, keys.iter().map(|key| (*key, ())));
        let delete = move |log: &mut Log, connection: &Connection| {
            let found = asked.names().zip(asked.read(log, connection)?);
            let taken = found.filter(|(_, row)| row.is_some_and(|row| sweep.takes(&row)));
            log.write(connection, &asked.space, taken.map(|(key, _)| (key, None)))
        };
        self.on_log(Access::Write, delete).await.map(drop)
    }
}
