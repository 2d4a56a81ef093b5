//! The keys of a keyed counter, their rows in a store, and the writes that change those.

use sha2::{Digest, Sha256};

use crate::counter::COUNTER_END;
use crate::limits::{KEY_DATABASES, MAX_KEY_BYTES};
use crate::{Result, refuse};

/// A row stays for so long after its key has ended. Within that time, its generation only rises.
pub const KEPT_DEAD_MS: i64 = 15 * 60_000;

/// A key as it is stored: the number of its database in one byte, and then the caller's bytes.
///
/// A hash's field has 16 more in that byte, and then the length of the hash's key in two, that key, and its own bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyName(Box<[u8]>);

impl KeyName {
    /// Checks a key of `database`, which is 0 unless a Redis client has selected another.
    pub fn new(database: u64, key: &[u8]) -> Result<Self> {
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            refuse!(BadRequest, "a key has 1 to {MAX_KEY_BYTES} bytes, and this one has {}", key.len());
        }
        Ok(Self([&[check_database(database)?], key].concat().into()))
    }

    /// The place in `database` before every key that starts with `prefix` and is longer.
    pub fn before(database: u8, prefix: &[u8]) -> Self {
        Self([&[database], prefix].concat().into())
    }

    /// The row of `field`, if this key is a hash.
    pub fn field(&self, field: &[u8]) -> Result<Self> {
        let (key, most) = (self.bytes(), MAX_KEY_BYTES - 2);
        if key.len() + field.len() > most {
            refuse!(
                BadRequest,
                "a hash's key and field have at most {most} bytes, and these have {}",
                key.len() + field.len()
            );
        }
        let length = (key.len() as u16).to_be_bytes();
        Ok(Self([&[self.database() + KEY_DATABASES], &length[..], key, field].concat().into()))
    }

    /// The hash and the field, if this is the row of one.
    pub fn in_hash(&self) -> Option<(Self, &[u8])> {
        let database = self.database().checked_sub(KEY_DATABASES)?;
        let (length, rest) = self.bytes().split_first_chunk()?;
        let (key, field) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
        Some((Self::before(database, key), field))
    }

    /// The key that a store has under these bytes.
    pub fn from_stored(stored: &[u8]) -> Self {
        Self(stored.into())
    }

    /// The bytes that a store compares.
    pub fn stored(&self) -> &[u8] {
        &self.0
    }

    /// Its database.
    pub fn database(&self) -> u8 {
        self.0.first().copied().unwrap_or_default()
    }

    /// The caller's bytes.
    pub fn bytes(&self) -> &[u8] {
        self.0.get(1..).unwrap_or_default()
    }

    /// Which of `stores` holds it. This is a part of the stored format.
    pub fn spread_over(&self, stores: usize) -> u64 {
        if stores < 2 {
            return 0;
        }
        let hash = Sha256::digest(self.bytes()).first_chunk().copied().unwrap_or_default();
        u64::from_be_bytes(hash) % stores as u64
    }
}

impl std::fmt::Display for KeyName {
    /// Enough of it for a message.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shown = |bytes| String::from_utf8_lossy(bytes).chars().take(64).collect::<String>();
        match self.in_hash() {
            Some((hash, field)) => write!(f, "{hash}, field {:?},", shown(field)),
            None => write!(f, "{:?}", shown(self.bytes())),
        }
    }
}

/// Checks the number of a database.
pub fn check_database(database: u64) -> Result<u8> {
    match u8::try_from(database) {
        Ok(database) if database < KEY_DATABASES => Ok(database),
        _ => refuse!(BadRequest, "DB index is out of range; use 0 to {}", KEY_DATABASES - 1),
    }
}

/// What a store has of one key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyRow {
    /// Rises when the key is deleted or starts over. Within one, `next` only rises.
    pub generation: u64,
    /// Rises with every change but an [`Addition`].
    pub revision: u64,
    /// The first value not yet granted; 0 once the key is deleted.
    pub next: u64,
    /// How much of its store's skips it has taken.
    pub skipped: u64,
    /// When it ends, by the store's clock; 0 for never.
    pub expires_ms: i64,
}

impl KeyRow {
    /// Generations from here on begin at a time in milliseconds, so that none comes twice after a sweep.
    pub const DATED_GENERATIONS: u64 = 1 << 40;

    /// Whether it is that of a hash. Such a row has no number left, so no [`Addition`] applies to it.
    pub fn is_hash(&self) -> bool {
        self.next == COUNTER_END && self.generation >= Self::DATED_GENERATIONS
    }

    /// Whether the key exists at `now_ms`.
    pub fn is_live(&self, now_ms: i64) -> bool {
        self.next > 0 && (self.expires_ms == 0 || self.expires_ms > now_ms)
    }
}

/// Grants numbers of several keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addition {
    /// First raise each to this, which is also where a new one begins,
    pub floor: u64,
    /// and then add its width, unless that would pass this.
    pub ceiling: u64,
    /// Leave alone a row that has skipped less.
    pub skipped: u64,
}

impl Addition {
    /// Whether a new key would have room for `width`. A store is asked for no more.
    pub fn fits(&self, width: u64) -> bool {
        width <= self.ceiling.saturating_sub(self.floor)
    }

    /// The row of a new key.
    pub fn first(&self, width: u64) -> KeyRow {
        KeyRow { revision: 1, next: self.floor + width, skipped: self.skipped, ..KeyRow::default() }
    }

    /// What a store makes of the row that it `found`; `None` if it leaves that alone.
    pub fn apply(&self, found: Option<KeyRow>, width: u64, now_ms: i64) -> Option<KeyRow> {
        let Some(row) = found else { return Some(self.first(width)) };
        let next = row.next.max(self.floor) + width;
        let applies = row.is_live(now_ms) && row.skipped >= self.skipped && next <= self.ceiling;
        applies.then_some(KeyRow { next, ..row })
    }
}

/// On what condition a row replaces the one that a store has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overwrite {
    /// It is the next revision, and starts over only a key that has ended.
    Next,
    /// It is a later revision, or the same.
    Later,
}

impl Overwrite {
    /// What a store makes of the row that it `found`; `None` if it leaves that alone.
    ///
    /// Additions go on between a read and a write, so within a generation the higher `next` stays.
    pub fn apply(self, found: Option<KeyRow>, new: KeyRow, now_ms: i64) -> Option<KeyRow> {
        let Some(row) = found else { return Some(new) };
        let is_same = row.generation == new.generation;
        let applies = match self {
            Self::Next => {
                row.revision + 1 == new.revision && (is_same || new.next == 0 || !row.is_live(now_ms))
            }
            Self::Later => row.revision < new.revision || (row.revision == new.revision && is_same),
        };
        applies.then_some(KeyRow { next: if is_same { row.next.max(new.next) } else { new.next }, ..new })
    }
}

/// Which rows may be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sweep {
    /// Those that ended before this time,
    pub ended_before_ms: i64,
    /// and those of past periods, whose `next` is below this.
    pub below: u64,
}

impl Sweep {
    /// The rows that have ended long enough before `now_ms`.
    pub fn at(now_ms: i64) -> Self {
        Self { ended_before_ms: now_ms - KEPT_DEAD_MS, below: 0 }
    }

    /// Whether `row` is one.
    pub fn takes(&self, row: &KeyRow) -> bool {
        (row.expires_ms != 0 && row.expires_ms < self.ended_before_ms) || row.next < self.below
    }

    /// Whether the row of a `field` has outlived that of its `hash`, which was read later.
    pub fn is_orphan(&self, field: &KeyRow, hash: Option<KeyRow>) -> bool {
        field.expires_ms == 0
            && hash.is_none_or(|hash| hash.generation != field.generation || self.takes(&hash))
    }
}
