//! A hash map for millions of short names, with no allocation for each.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// The number of a space, and a key in it of less than 64 KiB.
pub type Name<'a> = (u32, &'a [u8]);

/// Where an entry lies. It stays there until entries are removed.
pub type Spot = u32;

/// How many names [`PackedMap::prefetch`] takes at once.
pub const PREFETCHED: usize = 64;

/// Up to this size a map grows in steps.
const SMALL: usize = 32 << 10;

/// The bytes of a key's length and of its space's number.
const HEAD: usize = 6;

/// `WORDS` numbers for each name. It holds up to 4 GiB.
#[derive(Debug, Default)]
pub struct PackedMap<const WORDS: usize> {
    /// The entries as they were added: each is its head, its key and its words.
    bytes: Vec<u8>,
    index: HashTable<Spot>,
    hasher: RandomState,
}

#[inline]
fn name_at(bytes: &[u8], spot: Spot) -> Name<'_> {
    let (head, rest) = bytes[spot as usize..].split_at(HEAD);
    let length = u16::from_le_bytes([head[0], head[1]]);
    (u32::from_le_bytes([head[2], head[3], head[4], head[5]]), &rest[..length.into()])
}

impl<const WORDS: usize> PackedMap<WORDS> {
    /// The size of an entry without its key.
    pub const ENTRY_BYTES: usize = HEAD + 8 * WORDS;

    /// How many entries it has.
    pub fn count(&self) -> usize {
        self.index.len()
    }

    /// The size of all entries. The next new one gets this as its spot.
    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// The name of the entry at `spot`.
    #[inline]
    pub fn name(&self, spot: Spot) -> Name<'_> {
        name_at(&self.bytes, spot)
    }

    /// The words of the entry at `spot`.
    #[inline]
    pub fn words(&self, spot: Spot) -> [u64; WORDS] {
        let start = spot as usize + HEAD + self.name(spot).1.len();
        let (words, _) = self.bytes[start..start + 8 * WORDS].as_chunks();
        std::array::from_fn(|index| u64::from_le_bytes(words[index]))
    }

    /// The words of `name`.
    #[inline]
    pub fn get(&self, name: Name<'_>) -> Option<[u64; WORDS]> {
        let spot = self.index.find(self.hasher.hash_one(name), |spot| self.name(*spot) == name)?;
        Some(self.words(*spot))
    }

    /// Brings the entries of some names, each in its map, into the processor's cache. In a large map a look-up
    /// waits for memory three times, and here the waits of all overlap.
    pub fn prefetch<'a>(wanted: impl Iterator<Item = (&'a Self, Name<'a>)>) {
        let mut hashes = [None; PREFETCHED];
        for (hash, (map, name)) in hashes.iter_mut().zip(wanted) {
            *hash = Some((map, map.hasher.hash_one(name), name.1.len()));
        }
        let entries = hashes.map(|hash| {
            let (map, hash, length) = hash?;
            Some((map, *map.index.iter_hash(hash).next()? as usize, length))
        });
        for (map, spot, length) in entries.into_iter().flatten() {
            let ends = [spot, spot + Self::ENTRY_BYTES + length - 1];
            std::hint::black_box(ends.map(|at| map.bytes.get(at).copied()));
        }
    }

    /// Sets the words of `name`, and returns whether it is new.
    #[inline]
    pub fn insert(&mut self, name @ (space, key): Name<'_>, words: [u64; WORDS]) -> bool {
        let (Self { bytes, index, hasher }, words) = (self, words.map(u64::to_le_bytes));
        let rehash = |spot: &Spot| hasher.hash_one(name_at(bytes, *spot));
        match index.entry(hasher.hash_one(name), |spot| name_at(bytes, *spot) == name, rehash) {
            Entry::Occupied(entry) => {
                let start = *entry.get() as usize + HEAD + key.len();
                bytes[start..start + 8 * WORDS].copy_from_slice(words.as_flattened());
                false
            }
            Entry::Vacant(entry) => {
                entry.insert(bytes.len() as Spot);
                bytes.extend((key.len() as u16).to_le_bytes());
                bytes.extend(space.to_le_bytes());
                bytes.extend_from_slice(key);
                bytes.extend_from_slice(words.as_flattened());
                true
            }
        }
    }

    /// Says how many bytes it may come to hold. Once it is no longer small it takes all that room, which costs
    /// nothing until it is used. Growing in steps would leave as much again behind in the heap.
    pub fn expect(&mut self, bytes: usize) {
        if self.bytes.len() > SMALL {
            _ = self.bytes.try_reserve_exact(bytes.saturating_sub(self.bytes.len()));
        }
    }

    /// The spots from `first` on, oldest first.
    pub fn spots(&self, first: Spot) -> impl Iterator<Item = Spot> {
        let held = |spot: usize| (spot < self.bytes.len()).then_some(spot as Spot);
        let next = move |spot: &Spot| held(*spot as usize + Self::ENTRY_BYTES + self.name(*spot).1.len());
        std::iter::successors(held(first as usize), next)
    }

    /// All entries, oldest first.
    pub fn entries(&self) -> impl Iterator<Item = (Name<'_>, [u64; WORDS])> {
        self.spots(0).map(|spot| (self.name(spot), self.words(spot)))
    }

    /// Removes the entries whose words are not to be kept. The room stays, for later ones.
    pub fn retain(&mut self, keep: impl Fn([u64; WORDS]) -> bool) {
        self.index.clear();
        let (mut from, mut to) = (0, 0);
        while from < self.bytes.len() {
            let size = Self::ENTRY_BYTES + self.name(from as Spot).1.len();
            if keep(self.words(from as Spot)) {
                self.bytes.copy_within(from..from + size, to);
                let hash = |spot: &Spot| self.hasher.hash_one(name_at(&self.bytes, *spot));
                self.index.insert_unique(hash(&(to as Spot)), to as Spot, hash);
                to += size;
            }
            from += size;
        }
        self.bytes.truncate(to);
    }

    /// Removes all entries. The room stays.
    pub fn clear(&mut self) {
        self.index.clear();
        self.bytes.clear();
    }
}
