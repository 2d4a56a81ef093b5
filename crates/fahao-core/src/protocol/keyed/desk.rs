//! The rows that one transaction works on, and the hashes among them.
//!
//! What is worked out here is written only if every row that it rests on is still just as it was read.
//!
//! A hash is its key's own row, which has the expiry, and a row for each field. A field exists while it has the
//! generation of a living hash, so that all of them end at once.
//!
//! Work that finds no key takes its first number for 1. Where that is wrong, as after a skip, the work is done again.
//! Only the keys that it has created stay from the first time, since it may have given them a start of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::settle::{at_once, wrong_kind};
use super::{Answer, Bounds, Command, Only};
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
    /// The keys that the present work has found absent, although they begin above 1,
    missed: BTreeSet<KeyName>,
    /// and those that it may have counted from 1.
    miscounted: BTreeSet<KeyName>,
}

impl Desk {
    /// A desk with nothing read.
    pub fn new(bounds: Bounds) -> Self {
        let (now_ms, read, touched, changes, missed, miscounted) = Default::default();
        Self { bounds, now_ms, read, touched, changes, missed, miscounted }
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
        self.check_count(key, key, found, command);
        let (answer, changed) = at_once(key, found, command, &self.bounds, self.now_ms)?;
        changed.inspect(|(row, raised)| self.put(key, *row, *raised, command.count()));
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
        self.check_count(key, &name, found, command);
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
        Ok(answer)
    }

    /// Notes whether `command` may count from 1 in vain. `name` is `key` itself, or a field of it.
    fn check_count(&mut self, key: &KeyName, name: &KeyName, found: Option<KeyRow>, command: Command) {
        let read = at_once(name, found, Command::Read, &self.bounds, self.now_ms).ok();
        let first = read
            .filter(|(read, _)| read.before.is_none())
            .map_or(0, |(read, _)| read.next - self.bounds.zero);
        let tells_absence = !matches!(command, Command::Add(_) | Command::Set(_, Only::Any, _));
        if first > 1 && tells_absence {
            self.missed.insert(name.clone());
        }
        let was_missed = self.missed.contains(key) || self.missed.contains(name);
        let is_miscounted = match command {
            Command::Add(_) => was_missed,
            Command::Set(last @ 1.., ..) => was_missed || last < first,
            _ => false,
        };
        self.miscounted.extend(is_miscounted.then(|| name.clone()));
    }

    /// Begins one caller's work, and returns its mark.
    pub fn begin_work(&mut self) -> usize {
        self.missed.clear();
        self.miscounted.clear();
        self.mark()
    }

    /// Whether the work since `mark` has to be done again, after [`keep_created`](Self::keep_created).
    pub fn has_miscounted(&self, mark: usize) -> bool {
        !self.miscounted.is_empty()
            && self.created(mark).iter().any(|(name, _)| self.miscounted.contains(name))
    }

    /// Takes back the work since `mark`, but for the keys that it has created. Their numbers so far are a gap.
    pub fn keep_created(&mut self, mark: usize) {
        let created = self.created(mark);
        self.undo(mark);
        self.touched
            .extend(created.into_iter().map(|(name, touched)| (name, Touched { drawn: 0, ..touched })));
    }

    /// The keys and fields that exist now, and did not at `mark`.
    fn created(&self, mark: usize) -> Vec<(KeyName, Touched)> {
        let earlier: BTreeMap<_, _> =
            self.changes[mark..].iter().rev().map(|(name, then)| (name, then)).collect();
        let now = |name: &KeyName| self.touched.get(name)?.row;
        let then = |name: &KeyName| earlier.get(name).map_or_else(|| now(name), |then| then.row);
        let exists = |name: &KeyName, row_of: &dyn Fn(&KeyName) -> Option<KeyRow>| {
            let generation =
                |name| row_of(name).filter(|row| row.is_live(self.now_ms)).map(|row| row.generation);
            let hash = name.in_hash().map(|(hash, _)| hash);
            generation(name).is_some() && generation(name) == generation(hash.as_ref().unwrap_or(name))
        };
        let is_new = |name: &&KeyName| exists(name, &now) && !exists(name, &then);
        earlier.keys().copied().filter(is_new).map(|name| (name.clone(), self.touched[name])).collect()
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
            // A new one may stand just below a skip.
            let floor = self.bounds.addition.floor;
            if !is_new || (floor > self.bounds.zero + 1 && self.row(key).is_some_and(|row| row.next <= floor))
            {
                self.command(key, Command::Add(1))?;
            }
            let row = self.row(key).unwrap_or_default();
            self.put(key, KeyRow { generation: self.fresh_generation(Some(row)), ..row }, 0, 0);
        }
        Ok(())
    }
}
