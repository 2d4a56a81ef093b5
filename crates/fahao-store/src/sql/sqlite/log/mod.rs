//! Keys in memory, over a log. A trip appends one row to `fahao_key_log`, with the new rows of its keys.
//!
//! Invariant: a key's row is the one in the last row of the log that names it, and else the one in
//! `fahao_keys`. Memory has every key that the log names, and learns only from committed rows of it.
//!
//! Each transaction first reads the log's tail, from the last row that this process has seen. If that row is
//! gone, then another process has folded past it or the file was put back, and all is read anew.

mod fold;
mod memory;
#[cfg(test)]
mod tests;

use std::time::Instant;

use fahao_core::packed::PREFETCHED;
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Result, params};

use self::fold::Folding;
use self::memory::{Change, KEY_COST, Memory};
use crate::{KeyName, KeyRow, Rows};

const CREATE: &str = "CREATE TABLE IF NOT EXISTS fahao_key_log \
    (position INTEGER PRIMARY KEY, mark INTEGER NOT NULL, space TEXT NOT NULL, changes BLOB NOT NULL)";
const READ_ONE: &str = "SELECT generation, revision, next_value, skipped, expires_ms FROM fahao_keys WHERE space = ? AND name = ?";
/// A row's position is the one before it plus this and the size of its changes. So positions measure the log.
const ROW_COST: i64 = 64;

/// A key and its new row, if it has one. `changes` is a run of these in postcard's encoding, which is a
/// part of the stored format.
type Logged<'a> = (&'a [u8], Option<(u64, u64, u64, u64, i64)>);

/// A row of the log. Its random mark tells it from any other that has had its position.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Anchor {
    position: i64,
    mark: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) struct Log {
    /// The most that memory may take.
    room: usize,
    is_read_only: bool,
    /// The file's count of changes to its schema, when all that follows was begun.
    schema: Option<i64>,
    exists: bool,
    memory: Memory,
    /// The position of the log's first row. Changes before it are in `fahao_keys`.
    first: i64,
    /// What that was when memory last forgot those.
    forgotten: i64,
    last: Option<Anchor>,
    /// The position of the last row, with those that the present transaction has added.
    end: i64,
    /// The position of the last row that changed a key, and when this process learnt of it.
    changed: Option<(i64, Instant)>,
    folding: Folding,
}

fn anchor_of(cells: &rusqlite::Row<'_>) -> Result<Anchor> {
    Ok(Anchor { position: cells.get(0)?, mark: cells.get(1)? })
}

fn row_of(cells: &rusqlite::Row<'_>) -> Result<KeyRow> {
    let number = |column| {
        let number: i64 = cells.get(column)?;
        u64::try_from(number).map_err(|_| rusqlite::Error::IntegralValueOutOfRange(column, number))
    };
    let (generation, revision, next, skipped) = (number(0)?, number(1)?, number(2)?, number(3)?);
    Ok(KeyRow { generation, revision, next, skipped, expires_ms: number(4)?.cast_signed() })
}

fn execute(connection: &Connection, sql: &str) -> Result<()> {
    connection.prepare_cached(sql)?.execute([]).map(drop)
}

impl Log {
    pub fn new(room: usize, is_read_only: bool) -> Self {
        let (schema, exists, memory, first, forgotten, last, end, changed, folding) = Default::default();
        Self { room, is_read_only, schema, exists, memory, first, forgotten, last, end, changed, folding }
    }

    /// Runs `work` in a transaction, with all of the log in memory.
    pub fn transact<T>(
        &mut self,
        connection: &Connection,
        access: Access,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        execute(connection, if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
        let outcome = self.catch_up(connection).and_then(|()| work(self));
        let outcome = outcome.and_then(|value| execute(connection, "COMMIT").map(|()| value));
        if !connection.is_autocommit() {
            execute(connection, "ROLLBACK")?;
        }
        outcome
    }

    fn catch_up(&mut self, connection: &Connection) -> Result<()> {
        let schema = connection.prepare_cached("PRAGMA schema_version")?.query_row([], |row| row.get(0))?;
        if self.schema != Some(schema) {
            self.start_over(connection, schema)?;
        }
        if self.exists && !self.read_tail(connection)? {
            self.start_over(connection, schema)?;
            self.read_tail(connection)?;
        }
        self.end = self.last.unwrap_or_default().position;
        Ok(())
    }

    /// Fails if there is no `fahao_keys`.
    fn start_over(&mut self, connection: &Connection, schema: i64) -> Result<()> {
        *self = Self::new(self.room, self.is_read_only);
        self.exists =
            connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'fahao_key_log'")?.exists([])?;
        connection.prepare(READ_ONE)?;
        self.schema = Some(schema);
        Ok(())
    }

    /// Returns false if the last row that was seen is not there.
    fn read_tail(&mut self, connection: &Connection) -> Result<bool> {
        let mut first = connection.prepare_cached("SELECT ifnull(min(position), 0) FROM fahao_key_log")?;
        self.first = first.query_row([], |row| row.get(0))?;
        let mut tail = connection.prepare_cached(
            "SELECT position, mark, space, changes FROM fahao_key_log WHERE position >= ? ORDER BY position",
        )?;
        let mut rows = tail.query([self.last.unwrap_or_default().position])?;
        if self.last.is_some() && rows.next()?.map(anchor_of).transpose()? != self.last {
            return Ok(false);
        }
        loop {
            if self.is_full() && self.forgotten < self.first {
                self.memory.forget_before(self.first);
                self.forgotten = self.first;
            }
            let Some(row) = rows.next()? else { return Ok(true) };
            let anchor = anchor_of(row)?;
            self.take_in(anchor.position, row.get_ref(2)?.as_str()?, row.get_ref(3)?.as_blob()?)?;
            self.last = Some(anchor);
        }
    }

    fn take_in(&mut self, position: i64, space: &str, mut changes: &[u8]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let space = self.memory.add_space(space);
        let flaw = |_| {
            let flaw = format!("the row of fahao_key_log at position {position} cannot be read");
            rusqlite::Error::FromSqlConversionFailure(3, Type::Blob, flaw.into())
        };
        let mut some: Vec<Logged<'_>> = Vec::new();
        while !changes.is_empty() {
            while !changes.is_empty() && some.len() < PREFETCHED {
                let (logged, rest) = postcard::take_from_bytes(changes).map_err(flaw)?;
                some.push(logged);
                changes = rest;
            }
            self.memory.prefetch(space, some.iter().map(|(key, _)| *key));
            for (key, row) in some.drain(..) {
                let row = row.map(|(generation, revision, next, skipped, expires_ms)| KeyRow {
                    generation,
                    revision,
                    next,
                    skipped,
                    expires_ms,
                });
                self.memory.put((space, key), Change { position, row }, self.room);
            }
        }
        self.changed = Some((position, Instant::now()));
        Ok(())
    }

    /// Whether it is time to make room. The rest is for what comes meanwhile.
    fn is_full(&self) -> bool {
        self.memory.bytes() > self.room - self.room / fold::PACE
    }

    /// Whether `fahao_keys` may lack anything.
    fn has_changes(&self) -> bool {
        self.changed.is_some_and(|(position, _)| position >= self.first)
    }

    /// The rows of `keys`. One that is not in memory costs a read.
    pub fn rows<'a>(
        &self,
        connection: &Connection,
        space: &str,
        keys: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Rows> {
        let (number, keys): (_, Vec<_>) = (self.memory.number_of(space), keys.collect());
        let (mut select, mut rows) = (connection.prepare_cached(READ_ONE)?, Vec::with_capacity(keys.len()));
        for keys in keys.chunks(PREFETCHED) {
            number.inspect(|number| self.memory.prefetch(*number, keys.iter().copied()));
            for key in keys {
                rows.push(match number.and_then(|number| self.memory.get((number, key))) {
                    Some(change) => change.row,
                    None => select.query_row((space, key), row_of).optional()?,
                });
            }
        }
        Ok(rows)
    }

    /// Gives keys new rows, or takes theirs away. Reads see that only in a later transaction.
    pub fn write<'a>(
        &mut self,
        connection: &Connection,
        space: &str,
        changes: impl Iterator<Item = (&'a [u8], Option<KeyRow>)>,
    ) -> Result<()> {
        let (mut encoded, mut cost) = (Vec::with_capacity(1024), 0);
        for (key, row) in changes {
            let row = row.map(|row| (row.generation, row.revision, row.next, row.skipped, row.expires_ms));
            encoded = postcard::to_extend::<Logged<'_>, _>(&(key, row), encoded)
                .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.to_string().into()))?;
            cost += KEY_COST + key.len();
        }
        if !encoded.is_empty() {
            self.folding.owe(cost);
            self.check_room()?;
            self.changed = Some((self.append(connection, space, &encoded)?.position, Instant::now()));
        }
        Ok(())
    }

    fn append(&mut self, connection: &Connection, space: &str, changes: &[u8]) -> Result<Anchor> {
        if !self.exists {
            connection.execute_batch(CREATE)?;
        }
        self.end += ROW_COST + changes.len() as i64;
        let (position, mark) = (self.end, rand::random());
        let mut insert = connection.prepare_cached("INSERT INTO fahao_key_log VALUES (?, ?, ?, ?)")?;
        insert.execute(params![position, mark, space, changes]).map(|_| Anchor { position, mark })
    }

    /// The first `limit` rows whose keys sort after `after`.
    pub fn list(
        &mut self,
        connection: &Connection,
        space: &str,
        after: &[u8],
        limit: usize,
    ) -> Result<Vec<(KeyName, KeyRow)>> {
        let mut select = connection.prepare_cached(
            "SELECT generation, revision, next_value, skipped, expires_ms, name FROM fahao_keys \
             WHERE space = ? AND name > ? ORDER BY name",
        )?;
        let mut stored = select.query_map((space, after), |cells| {
            Ok((KeyName::from_stored(cells.get_ref(5)?.as_bytes()?), row_of(cells)?))
        })?;
        let Some(number) = self.memory.number_of(space).filter(|_| self.has_changes()) else {
            return stored.take(limit).collect();
        };
        let (logged, _) = self.memory.after(Some((number, after)), |_| true);
        let mut logged = logged.take_while(|((space, _), _)| *space == number).peekable();
        let (mut page, mut next) = (Vec::new(), stored.next().transpose()?);
        while page.len() < limit {
            let bound = next.as_ref().map(|(key, _)| key.stored());
            match logged.next_if(|((_, key), _)| bound.is_none_or(|bound| *key <= bound)) {
                Some(((_, key), change)) => {
                    page.extend(change.row.map(|row| (KeyName::from_stored(key), row)));
                    if bound != Some(key) {
                        continue;
                    }
                }
                None if next.is_none() => break,
                None => page.extend(next),
            }
            next = stored.next().transpose()?;
        }
        Ok(page)
    }

    /// The first space after `after` that has a row.
    pub fn next_space(&mut self, connection: &Connection, mut after: String) -> Result<Option<String>> {
        loop {
            let mut select =
                connection.prepare_cached("SELECT min(space) FROM fahao_keys WHERE space > ?")?;
            let stored: Option<String> = select.query_row([&after], |row| row.get(0))?;
            let spaces = self.memory.spaces().iter().chain(&stored);
            let Some(space) = spaces.filter(|space| **space > after).min().cloned() else { return Ok(None) };
            if !self.list(connection, &space, &[], 1)?.is_empty() {
                return Ok(Some(space));
            }
            after = space;
        }
    }
}
