//! What a process remembers of the keys that it has answered for lately, and how that is put back.

use std::collections::HashMap;

use crate::keys::{KEPT_DEAD_MS, KeyName, KeyRow, Sweep};
use crate::packed::PackedMap;

/// The keys in each half of the memory, which just fill a hash table of 2^17 places,
const MOST_KEYS: usize = 114_688;
/// and the bytes of their entries.
const MOST_BYTES: usize = 11 << 20;
/// For how long a key that can end is sure to keep its row, even if the store's clock jumps a little.
const SURELY_KEPT_MS: u64 = KEPT_DEAD_MS.unsigned_abs() - 60_000;

/// A row as a store confirmed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seen {
    /// The row.
    pub row: KeyRow,
    /// When, by the process's count of what it has learnt,
    pub activity: u64,
    /// and by its monotonic clock.
    pub mono_ms: u64,
}

impl Seen {
    fn pack(self) -> [u64; 7] {
        let KeyRow { generation, revision, next, skipped, expires_ms } = self.row;
        [generation, revision, next, skipped, expires_ms.cast_unsigned(), self.activity, self.mono_ms]
    }

    fn unpack([generation, revision, next, skipped, expires_ms, activity, mono_ms]: [u64; 7]) -> Self {
        let row = KeyRow { generation, revision, next, skipped, expires_ms: expires_ms.cast_signed() };
        Self { row, activity, mono_ms }
    }

    /// Whether the store has lost this row, if a call that began later has `found` that one.
    pub fn is_lost_in(&self, found: Option<KeyRow>, can_end: bool, mono_ms: u64) -> bool {
        let may_be_swept = can_end && mono_ms - self.mono_ms > SURELY_KEPT_MS;
        let place = |row: KeyRow| (row.generation, row.next);
        !may_be_swept && found.map(place) < Some(place(self.row))
    }

    /// What to write with [`Overwrite::Later`](crate::keys::Overwrite::Later) over the row that was
    /// `found`, if that lacks anything. The store may have lost the last `lost_ms`.
    pub fn put_back(
        &self,
        found: Option<KeyRow>,
        lost_ms: Option<i64>,
        (mono_ms, now_ms): (u64, i64),
    ) -> Option<KeyRow> {
        let (ours, sweep) = (self.row, Sweep::at(now_ms));
        let stored = match found {
            _ if sweep.takes(&ours) => return None,
            Some(stored) => stored,
            None => return Some(ours),
        };
        // A sweep makes generations begin anew, so they tell the order only over a shorter time.
        let is_recent = mono_ms - self.mono_ms < KEPT_DEAD_MS.unsigned_abs();
        // Dated ones always do, and a hash's rows must keep theirs to belong together.
        let dated =
            |row: KeyRow| Some(row.generation).filter(|generation| *generation >= KeyRow::DATED_GENERATIONS);
        let is_ordered = (is_recent && lost_ms.is_none_or(|lost_ms| lost_ms < KEPT_DEAD_MS))
            || dated(ours).and(dated(stored)).is_some();
        let over = |row: KeyRow| KeyRow { revision: row.revision.max(stored.revision + 1), ..row };
        let highest = |row: KeyRow| KeyRow {
            next: ours.next.max(stored.next),
            skipped: ours.skipped.max(stored.skipped),
            ..row
        };
        let new = match () {
            () if sweep.takes(&stored) => over(ours),
            () if ours.generation == stored.generation => {
                highest(if ours.revision > stored.revision { ours } else { stored })
            }
            () if is_ordered && ours.generation < stored.generation => stored,
            // Without a known loss the store is open, and others may have drawn from its generation since.
            () if is_ordered && lost_ms.is_some() => over(ours),
            () if !ours.is_live(now_ms) => stored,
            () if stored.is_live(now_ms) => highest(stored),
            () => over(KeyRow { generation: dated(ours).unwrap_or(0).max(stored.generation + 1), ..ours }),
        };
        (new != stored).then_some(new)
    }
}

/// The latest keys, within a fixed size. When the newer half is full, the older one is forgotten.
#[derive(Debug, Default)]
pub struct KeyMemory {
    newer: PackedMap<7>,
    older: PackedMap<7>,
    spaces: HashMap<String, u32>,
    /// For each space, the latest activity that is forgotten.
    forgotten: Vec<Option<u64>>,
}

impl KeyMemory {
    /// The number under which the keys of `space` are kept.
    pub fn space(&mut self, space: &str) -> u32 {
        if let Some(number) = self.spaces.get(space) {
            return *number;
        }
        let number = self.forgotten.len() as u32;
        self.forgotten.push(None);
        self.spaces.insert(space.into(), number);
        number
    }

    /// Makes the next use of a few `keys` quick.
    pub fn prefetch<'a>(&self, space: u32, keys: impl Iterator<Item = &'a KeyName> + Clone) {
        for half in [&self.newer, &self.older] {
            PackedMap::prefetch(keys.clone().map(|key| (half, (space, key.stored()))));
        }
    }

    /// What is remembered of `key`.
    pub fn get(&self, space: u32, key: &KeyName) -> Option<Seen> {
        let name = (space, key.stored());
        self.newer.get(name).or_else(|| self.older.get(name)).map(Seen::unpack)
    }

    /// Remembers `seen` of `key`.
    pub fn note(&mut self, space: u32, key: &KeyName, seen: Seen) {
        let (name, is_full) =
            ((space, key.stored()), self.newer.count() >= MOST_KEYS || self.newer.bytes() >= MOST_BYTES);
        if is_full && self.newer.get(name).is_none() {
            self.forget_older();
        }
        self.newer.expect(MOST_BYTES + 1024);
        self.newer.insert(name, seen.pack());
    }

    /// Remembers `row` for `key`, as that which a store has settled on, as if it had been seen all along.
    pub fn correct(&mut self, space: u32, key: &KeyName, row: KeyRow) {
        let name = (space, key.stored());
        for half in [&mut self.newer, &mut self.older] {
            if let Some(seen) = half.get(name).map(Seen::unpack) {
                half.insert(name, Seen { row, ..seen }.pack());
                return;
            }
        }
    }

    /// The keys of `space` that were seen at the moment `since` or later, in order, and whether that is all of them.
    pub fn since(&self, space: u32, since: u64) -> (Vec<(KeyName, Seen)>, bool) {
        let older = self.older.entries().filter(|(name, _)| self.newer.get(*name).is_none());
        let entries = self.newer.entries().chain(older).map(|(name, words)| (name, Seen::unpack(words)));
        let wanted = entries.filter(|((of, _), seen)| *of == space && seen.activity >= since);
        let mut keys: Vec<_> = wanted.map(|((_, key), seen)| (KeyName::from_stored(key), seen)).collect();
        keys.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        (keys, self.forgotten[space as usize].is_none_or(|forgotten| forgotten < since))
    }

    fn forget_older(&mut self) {
        for (name @ (space, _), words) in self.older.entries() {
            let (activity, forgotten) =
                (Some(Seen::unpack(words).activity), &mut self.forgotten[space as usize]);
            if activity > *forgotten && self.newer.get(name).is_none() {
                *forgotten = activity;
            }
        }
        self.older.clear();
        std::mem::swap(&mut self.newer, &mut self.older);
    }
}
