//! Folding the older part of the log into `fahao_keys`, in small steps between the calls.
//!
//! A step writes only the present rows of keys, in their order, so any step may be lost, repeated, or made by two
//! processes. The last one deletes that part of the log. A key that a later row names is left for a later fold.

use std::time::Duration;

use rusqlite::{Connection, Result, ffi, params};

use super::super::BUSY_RETRY;
use super::super::thread::is_busy;
use super::memory::{Change, KEY_COST, PARTS};
use super::{Access, Log};
use crate::KeyRow;

/// A fold goes so many times as fast as the writes, and so it ends before they have filled one such part of memory.
pub(super) const PACE: usize = 8;
/// A step takes a key for each kilobyte of memory, up to this.
const KEYS_A_STEP: usize = 1024;
/// A fold goes on by itself once no key has changed for this long,
const SHORT_LULL: Duration = Duration::from_millis(100);
/// and after this long one of the whole log begins.
pub(super) const LONG_LULL: Duration = Duration::from_secs(10);
/// The pause between two such steps, in which another process can get the file.
const BETWEEN_STEPS: Duration = BUSY_RETRY.saturating_mul(2);

#[derive(Default)]
pub(super) struct Folding {
    fold: Option<Fold>,
    /// How much to fold before the next call, in bytes of memory. A step may do more.
    owed: isize,
    /// Why the last step failed, if it did.
    failure: Option<String>,
}

impl Folding {
    /// Takes in a write of keys that `cost` so much memory.
    pub fn owe(&mut self, cost: usize) {
        self.owed += (cost * PACE).cast_signed();
    }
}

#[derive(Clone)]
struct Fold {
    /// The last position that it takes in.
    end: i64,
    /// How many parts of memory have been sorted for it.
    sorted: usize,
    /// The last key that it has written.
    written: Option<(u32, Box<[u8]>)>,
}

fn delete_up_to(connection: &Connection, position: i64) -> Result<()> {
    // What ledgers need for erasing would write all the freed pages once more.
    connection.pragma_update(None, "secure_delete", "FAST")?;
    let deleted = connection.execute("DELETE FROM fahao_key_log WHERE position <= ?", [position]);
    connection.pragma_update(None, "secure_delete", "ON").and(deleted.map(drop))
}

impl Log {
    /// Folds in proportion to the latest writes. Returns after how long a lull to call [`Log::use_lull`].
    pub fn keep_up(&mut self, connection: &Connection) -> Option<Duration> {
        while self.folding.owed > 0 {
            if !(self.folding.fold.is_some() || self.is_crowded()) {
                self.folding.owed = 0;
            } else if self.step(connection).is_err() {
                break;
            }
        }
        let (_, changed) = self.changed.filter(|_| self.has_changes() && !self.is_read_only)?;
        let lull = if self.folding.fold.is_some() { SHORT_LULL } else { LONG_LULL };
        let least = if self.folding.failure.is_some() { LONG_LULL } else { BETWEEN_STEPS };
        Some(lull.saturating_sub(changed.elapsed()).max(least))
    }

    pub fn use_lull(&mut self, connection: &Connection) {
        _ = self.step(connection);
        self.folding.owed = 0;
    }

    /// Fails if there is no room for more keys, because they cannot be folded.
    pub(super) fn check_room(&self) -> Result<()> {
        let is_over = self.memory.bytes() > self.room || self.length() > self.room;
        let Some(failure) = self.folding.failure.as_ref().filter(|_| is_over) else { return Ok(()) };
        let message =
            format!("key_memory_mb is full, and the keys cannot be written to fahao_keys: {failure}");
        Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_FULL), Some(message)))
    }

    pub(super) fn length(&self) -> usize {
        (self.last.unwrap_or_default().position - self.first).try_into().unwrap_or(0)
    }

    /// The log's length is what a start has to read.
    fn is_crowded(&self) -> bool {
        self.is_full() || self.length() > self.room / 2
    }

    /// Takes a step of the fold that is under way or due.
    pub(super) fn step(&mut self, connection: &Connection) -> Result<()> {
        let outcome = self.transact(connection, Access::Write, |log| {
            let Some(mut fold) = log.due_fold() else { return Ok((None, None, 0)) };
            if fold.sorted < PARTS {
                log.memory.sort(fold.sorted);
                fold.sorted += 1;
                return Ok((Some(fold), None, log.memory.bytes() / PARTS / PACE));
            }
            // This row is the proof, at the next step, that the file still has this one.
            let anchor = log.append(connection, "", &[])?;
            let (cost, is_done) = log.write_next(connection, &mut fold)?;
            if is_done {
                delete_up_to(connection, fold.end)?;
            }
            Ok(((!is_done).then_some(fold), Some(anchor), cost))
        });
        match outcome {
            Ok((fold, anchor, cost)) => {
                let owed = fold.as_ref().map_or(0, |_| self.folding.owed - cost.cast_signed());
                (self.folding, self.last) = (Folding { fold, owed, failure: None }, anchor.or(self.last));
                Ok(())
            }
            Err(error) if is_busy(&error) => Err(error),
            Err(error) => {
                (self.folding.failure, self.folding.owed) = (Some(error.to_string()), 0);
                Err(error)
            }
        }
    }

    fn due_fold(&self) -> Option<Fold> {
        let begun = self.folding.fold.clone().filter(|fold| fold.end >= self.first);
        let (_, changed) = self.changed.filter(|_| self.has_changes())?;
        let last = self.last?.position;
        let end = match (changed.elapsed() >= LONG_LULL, self.is_crowded()) {
            (true, _) => Some(last),
            (false, true) => Some(self.first.midpoint(last)),
            (false, false) => None,
        };
        begun.or(end.map(|end| Fold { end, sorted: 0, written: None }))
    }

    /// Writes the next keys. Returns what they cost, and whether they were the last.
    fn write_next(&mut self, connection: &Connection, fold: &mut Fold) -> Result<(usize, bool)> {
        let mut put = connection.prepare_cached("REPLACE INTO fahao_keys VALUES (?, ?, ?, ?, ?, ?, ?, 0)")?;
        let mut delete = connection.prepare_cached("DELETE FROM fahao_keys WHERE space = ? AND name = ?")?;
        let (start, first, end) = (fold.written.take(), self.first, fold.end);
        let is_due = move |change: &Change| (first..=end).contains(&change.position);
        let (mut due, spaces) =
            self.memory.after(start.as_ref().map(|(space, key)| (*space, &**key)), is_due);
        let (mut cost, mut last) = (0, None);
        for (name @ (space, key), change) in due.by_ref().take(KEYS_A_STEP.min(self.room >> 10)) {
            let space = &spaces[space as usize];
            match change.row {
                Some(KeyRow { generation, revision, next, skipped, expires_ms }) => {
                    let [generation, revision, next, skipped] =
                        [generation, revision, next, skipped].map(u64::cast_signed);
                    put.execute(params![space, key, generation, revision, next, skipped, expires_ms])?
                }
                None => delete.execute((space, key))?,
            };
            (cost, last) = (cost + KEY_COST + key.len(), Some(name));
        }
        fold.written = last.map(|(space, key)| (space, key.into()));
        Ok((cost, due.next().is_none()))
    }
}
