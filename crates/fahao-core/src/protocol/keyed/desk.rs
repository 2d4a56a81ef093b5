//! The rows that one transaction works on, and the hashes among them.
//!
//! What is worked out here is written only if every row that it rests on is still just as it was read.
//!
//! A hash is its key's own row, which has the expiry, and a row for each field. A field exists while it has the
//! generation of a living hash, so that all of them end at once.
//!
//! Work that finds no key takes its first number for 1. Where that is wrong, as after a skip, the work is taken back,
//! and done again with the key there.

use std::collections::{BTreeMap, BTreeSet};

use super::settle::{at_once, wrong_kind};
use super::{Answer, Bounds, Command, Expiry, Only, When};
use crate::Result;
use crate::counter::COUNTER_END;
use crate::keys::{KeyName, KeyRow};

/// One key that has been touched.
#[derive(Clone, Copy, Debug, Default)]
pub struct Touched {
    /// Its row in the store. One that has not been read is taken to be absent.
    pub found: Option<KeyRow>,
    /// Its row now.
    row: Option<KeyRow>,
    /// By how much that has been raised,
    pub raised: u64,
    /// and how many IDs of that were drawn.
    pub drawn: u64,
    /// If the present work has counted it from 1 and should not have: the highest number that it set, or 0.
    miscounted: Option<u64>,
}

/// A key that has to be there before some work is done again.
#[derive(Debug)]
pub struct Miscounted {
    name: KeyName,
    last: u64,
    expiry: Expiry,
}

impl Touched {
    /// What to write, if anything.
    pub fn changed(&self) -> Option<KeyRow> {
        let revision = self.found.map_or(0, |found| found.revision) + 1;
        self.row.filter(|_| self.row != self.found).map(|row| KeyRow { revision, ..row })
    }
}

/// Keys of one store and period.
#[derive(Debug)]
pub struct Desk {
    bounds: Bounds,
    now_ms: i64,
    read: BTreeMap<KeyName, Option<KeyRow>>,
    touched: BTreeMap<KeyName, Touched>,
    /// Each key as it was before a change.
    changes: Vec<(KeyName, Touched)>,
    /// The keys that the present work has found absent, although they begin above 1.
    missed: BTreeSet<KeyName>,
}

impl Desk {
    /// A desk with nothing read.
    pub fn new(bounds: Bounds) -> Self {
        let (now_ms, read, touched, changes, missed) = Default::default();
        Self { bounds, now_ms, read, touched, changes, missed }
    }

    /// Takes in `rows` that were read at `now_ms`, and forgets all work, which has to be done again.
    pub fn take_in(&mut self, rows: impl IntoIterator<Item = (KeyName, Option<KeyRow>)>, now_ms: i64) {
        self.read.extend(rows);
        self.now_ms = self.now_ms.max(now_ms);
        self.touched.clear();
        self.changes.clear();
    }

    /// The keys that were touched, in order.
    pub fn touched(&self) -> impl Iterator<Item = (&KeyName, &Touched)> {
        self.touched.iter()
    }

    /// Those of them that have not been read.
    pub fn unread(&self) -> Vec<KeyName> {
        self.touched.keys().filter(|key| !self.read.contains_key(key)).cloned().collect()
    }

    /// A place to go [back](Self::undo) to.
    pub fn mark(&self) -> usize {
        self.changes.len()
    }

    /// Takes back the changes since `mark`.
    pub fn undo(&mut self, mark: usize) {
        self.touched.extend(self.changes.drain(mark..).rev());
    }

    fn row(&mut self, key: &KeyName) -> Option<KeyRow> {
        let found = self.read.get(key).copied().flatten();
        self.touched.entry(key.clone()).or_insert(Touched { found, row: found, ..Touched::default() }).row
    }

    fn put(&mut self, key: &KeyName, row: KeyRow, raised: u64, drawn: u64) {
        let Some(touched) = self.touched.get_mut(key) else { return };
        self.changes.push((key.clone(), *touched));
        touched.row = Some(row);
        touched.raised = touched.raised.saturating_add(raised);
        touched.drawn = touched.drawn.saturating_add(drawn);
    }

    /// Does `command` to `key`.
    pub fn command(&mut self, key: &KeyName, command: Command) -> Result<Answer> {
        let found = self.row(key);
        let (answer, changed) = at_once(key, found, command, &self.bounds, self.now_ms)?;
        changed.inspect(|(row, raised)| self.put(key, *row, *raised, command.count()));
        self.check_count(key, key, command, &answer);
        Ok(answer)
    }

    /// Does `command`, which sets no expiry, to a `field` of the hash `key`.
    pub fn command_field(&mut self, key: &KeyName, field: &[u8], command: Command) -> Result<Answer> {
        let (name, old_head) = (key.field(field)?, self.row(key));
        let head = old_head.filter(|head| head.is_live(self.now_ms));
        if head.is_some_and(|head| !head.is_hash()) {
            return Err(wrong_kind(key, "a counter"));
        }
        let as_seen = |row: KeyRow| match head.is_some_and(|head| head.generation == row.generation) {
            true => row,
            false => KeyRow { expires_ms: 1, ..row },
        };
        let found = self.row(&name).map(as_seen);
        let (answer, changed) = at_once(&name, found, command, &self.bounds, self.now_ms)?;
        if let Some((row, raised)) = changed {
            let head = head.unwrap_or_else(|| {
                let generation = self.fresh_generation(old_head).max(row.generation);
                let skipped = self.bounds.addition.skipped;
                let head = KeyRow { generation, next: COUNTER_END, skipped, ..KeyRow::default() };
                self.put(key, head, 0, 0);
                head
            });
            self.put(&name, KeyRow { generation: head.generation, ..row }, raised, command.count());
        }
        self.check_count(key, &name, command, &answer);
        Ok(answer)
    }

    /// Notes whether `command` has counted from 1 in vain. `name` is `key` itself, or a field of it.
    fn check_count(&mut self, key: &KeyName, name: &KeyName, command: Command, answer: &Answer) {
        let is_absent_above =
            |last: u64| answer.before.is_none() && answer.next > self.bounds.zero + last + 1;
        let was_missed = self.missed.contains(key) || self.missed.contains(name);
        let last = match command {
            Command::Read if is_absent_above(0) => {
                self.missed.insert(name.clone());
                return;
            }
            Command::Add(_) if was_missed => 0,
            Command::Set(last @ 1.., ..) if answer.is_done && (was_missed || is_absent_above(last)) => last,
            _ => return,
        };
        if let Some(touched) = self.touched.get_mut(name) {
            touched.miscounted = touched.miscounted.max(Some(last));
        }
    }

    /// Ends the work that began at `mark`. If this returns any keys, undo that, [create](Self::create) them, and do it again.
    pub fn end_work(&mut self, mark: usize) -> Vec<Miscounted> {
        self.missed.clear();
        let miscounted = |(name, _): &(KeyName, Touched)| {
            let last = self.touched.get_mut(name)?.miscounted.take()?;
            let key = name.in_hash().map_or_else(|| name.clone(), |(hash, _)| hash);
            let row =
                self.touched.get(&key)?.row.filter(|row| row.is_live(self.now_ms) && row.expires_ms != 0);
            let expiry = row.map_or(Expiry::Keep, |row| Expiry::At(row.expires_ms));
            Some(Miscounted { name: name.clone(), last, expiry })
        };
        self.changes[mark..].iter().filter_map(miscounted).collect()
    }

    /// Makes a key stand just before its first number, or where the work set it. It ends when the work would have it end.
    pub fn create(&mut self, Miscounted { name, last, expiry }: Miscounted) {
        let mark = self.mark();
        _ = match name.in_hash() {
            None => self.command(&name, Command::Set(last, Only::Absent, expiry)),
            Some((hash, field)) => self
                .command_field(&hash, field, Command::Set(last, Only::Absent, Expiry::Keep))
                .and_then(|_| self.command(&hash, Command::Expire(expiry, When::default()))),
        };
        self.end_work(mark);
    }

    /// One that the key has never had, even if its row was swept since.
    fn fresh_generation(&self, old: Option<KeyRow>) -> u64 {
        let after_old = old.map_or(0, |old| old.generation + 1);
        after_old.max(self.now_ms.unsigned_abs()).max(KeyRow::DATED_GENERATIONS)
    }

    /// Makes `key` hold the next ID of a generator, as in Redis. The first format kept the last one there.
    ///
    /// The generation tells which it holds, so call this also once a new generator has its key, with `is_new`.
    pub fn hold_next(&mut self, key: &KeyName, is_new: bool) -> Result<()> {
        let holds_last =
            |row: &KeyRow, now_ms| row.is_live(now_ms) && row.generation < KeyRow::DATED_GENERATIONS;
        if self.row(key).is_some_and(|row| holds_last(&row, self.now_ms)) {
            if !is_new {
                self.command(key, Command::Add(1))?;
            }
            let row = self.row(key).unwrap_or_default();
            self.put(key, KeyRow { generation: self.fresh_generation(Some(row)), ..row }, 0, 0);
        }
        Ok(())
    }
}
