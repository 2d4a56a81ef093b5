//! The latest change of each key that the log has named, by hash and in order.
//!
//! It is in parts, so that growing or sorting one holds nobody up for long.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::hash::BuildHasher;

use fahao_core::packed::{Name, PackedMap, Spot};
use foldhash::fast::RandomState;

use crate::KeyRow;

pub(super) const PARTS: usize = 64;
/// What a key costs besides its own bytes. The hash table takes up to 12, and the order 4.
pub(super) const KEY_COST: usize = PackedMap::<6>::ENTRY_BYTES + 16;

/// What a row of the log has made of a key.
#[derive(Clone, Copy)]
pub(super) struct Change {
    /// That row's position.
    pub position: i64,
    /// `None` once it is swept.
    pub row: Option<KeyRow>,
}

impl Change {
    fn pack(self) -> [u64; 6] {
        let KeyRow { generation, revision, next, skipped, expires_ms } = self.row.unwrap_or_default();
        let head = self.position.cast_unsigned() << 1 | u64::from(self.row.is_some());
        [head, generation, revision, next, skipped, expires_ms.cast_unsigned()]
    }

    fn unpack([head, generation, revision, next, skipped, expires_ms]: [u64; 6]) -> Self {
        let row = KeyRow { generation, revision, next, skipped, expires_ms: expires_ms.cast_signed() };
        Self { position: (head >> 1).cast_signed(), row: (head & 1 == 1).then_some(row) }
    }
}

#[derive(Default)]
struct Part {
    changes: PackedMap<6>,
    /// In the order of their names: the spots below `sorted_to`.
    order: Vec<Spot>,
    sorted_to: Spot,
}

impl Part {
    /// Takes the entries that have come since the last time into the order.
    fn sort(&mut self) {
        let Self { changes, order, sorted_to } = self;
        let mut new: Vec<_> = changes.spots(*sorted_to).map(|spot| (changes.name(spot), spot)).collect();
        new.sort_unstable();
        let mut end = order.len();
        order.reserve_exact(new.len());
        order.resize(end + new.len(), 0);
        for (earlier, (name, spot)) in new.into_iter().enumerate().rev() {
            let at = order[..end].partition_point(|old| changes.name(*old) < name);
            order.copy_within(at..end, at + earlier + 1);
            (order[at + earlier], end) = (spot, at);
        }
        *sorted_to = changes.bytes() as Spot;
    }
}

#[derive(Default)]
pub(super) struct Memory {
    /// There are none before the first key.
    parts: Vec<Part>,
    hasher: RandomState,
    /// By their numbers.
    spaces: Vec<String>,
    numbers: HashMap<String, u32>,
    bytes: usize,
}

impl Memory {
    /// What all its keys cost.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn spaces(&self) -> &[String] {
        &self.spaces
    }

    pub fn number_of(&self, space: &str) -> Option<u32> {
        self.numbers.get(space).copied()
    }

    /// The number of `space`, which gets one if need be.
    pub fn add_space(&mut self, space: &str) -> u32 {
        self.number_of(space).unwrap_or_else(|| {
            let number = self.spaces.len() as u32;
            self.parts.resize_with(PARTS, Part::default);
            self.spaces.push(space.into());
            self.numbers.insert(space.into(), number);
            number
        })
    }

    fn part_of(&self, name: Name<'_>) -> usize {
        self.hasher.hash_one(name) as usize % PARTS
    }

    /// Makes the next use of these keys quick.
    pub fn prefetch<'a>(&self, space: u32, keys: impl Iterator<Item = &'a [u8]>) {
        PackedMap::prefetch(keys.map(|key| (&self.parts[self.part_of((space, key))].changes, (space, key))));
    }

    pub fn get(&self, name: Name<'_>) -> Option<Change> {
        self.parts[self.part_of(name)].changes.get(name).map(Change::unpack)
    }

    /// All keys together are to take no more than `room`.
    pub fn put(&mut self, name: Name<'_>, change: Change, room: usize) {
        let part = self.part_of(name);
        if self.parts[part].changes.insert(name, change.pack()) {
            self.bytes += KEY_COST + name.1.len();
            self.parts[part].changes.expect(room / PARTS);
        }
    }

    /// Forgets the keys whose latest change lies before `position`.
    pub fn forget_before(&mut self, position: i64) {
        self.bytes = 0;
        for Part { changes, order, sorted_to } in &mut self.parts {
            changes.retain(|words| Change::unpack(words).position >= position);
            (*order, *sorted_to) = (Vec::new(), 0);
            self.bytes += changes.bytes() + changes.count() * (KEY_COST - PackedMap::<6>::ENTRY_BYTES);
        }
    }

    /// Does one part's share of the work of [`Memory::after`] ahead of it.
    pub fn sort(&mut self, part: usize) {
        self.parts.get_mut(part).map(Part::sort);
    }

    /// The keys after `start`, in order, whose change is `wanted`. The names of the spaces come with them.
    pub fn after(
        &mut self,
        start: Option<Name<'_>>,
        wanted: impl Fn(&Change) -> bool + Copy,
    ) -> (impl Iterator<Item = (Name<'_>, Change)>, &[String]) {
        self.parts.iter_mut().for_each(Part::sort);
        let mut runs: Vec<_> = (self.parts.iter())
            .map(|Part { changes, order, .. }| {
                let later = &order[order.partition_point(|spot| Some(changes.name(*spot)) <= start)..];
                let entries =
                    later.iter().map(|spot| (changes.name(*spot), Change::unpack(changes.words(*spot))));
                entries.filter(move |(_, change)| wanted(change)).peekable()
            })
            .collect();
        let mut heads: BinaryHeap<_> = runs
            .iter_mut()
            .enumerate()
            .filter_map(|(run, entries)| Some(Reverse((entries.peek()?.0, run))))
            .collect();
        let merged = std::iter::from_fn(move || {
            let Reverse((_, run)) = heads.pop()?;
            let entry = runs[run].next();
            heads.extend(runs[run].peek().map(|(name, _)| Reverse((*name, run))));
            entry
        });
        (merged, &self.spaces)
    }
}
