//! What a caller can ask of one key.

use crate::protocol::advance::Advance;

/// One request for one key.
#[derive(Clone, Copy, Debug)]
pub enum Command {
    /// Grant this many numbers, at least one.
    Add(u64),
    /// Change nothing.
    Read,
    /// Make this the last number, unless that is lower.
    Set(u64, Only, Expiry),
    /// Change when the key ends.
    Expire(Expiry, When),
    /// End the key.
    Delete,
    /// Raise its next number.
    Advance(Advance),
    /// Take over another system's last number and expiry, as far as that lowers nothing.
    Import(u64, Expiry),
}

impl Command {
    /// How many numbers it asks for.
    pub fn count(&self) -> u64 {
        if let Self::Add(count) = self { *count } else { 0 }
    }

    /// Whether it can lead to a key starting over.
    pub fn can_remove(&self) -> bool {
        match self {
            Self::Set(_, _, expiry) | Self::Expire(expiry, _) | Self::Import(_, expiry) => {
                matches!(expiry, Expiry::In(_) | Expiry::At(_))
            }
            Self::Delete => true,
            Self::Add(_) | Self::Read | Self::Advance(_) => false,
        }
    }
}

/// Which keys are set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Only {
    /// Any.
    Any,
    /// One that does not exist.
    Absent,
    /// One that does.
    Present,
}

/// When a key is to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    /// As before.
    Keep,
    /// Never.
    Never,
    /// After so many milliseconds.
    In(i64),
    /// At this time on the store's clock.
    At(i64),
}

/// On what conditions an expiry changes. Having none counts as the latest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct When {
    /// Whether the key must have one, or must not.
    pub has_one: Option<bool>,
    /// How the new one must compare with the old.
    pub new_is: Option<std::cmp::Ordering>,
}

/// A key that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    /// Its last number; 0 for a hash.
    pub last: u64,
    /// Whether it is a hash of counters.
    pub is_hash: bool,
    /// How long it has left, if it ends.
    pub ttl_ms: Option<i64>,
}

/// What came of a [`Command`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Answer {
    /// The key before. [`Command::Add`] need not tell.
    pub before: Option<Standing>,
    /// Whether the command's conditions held.
    pub is_done: bool,
    /// The key's next value after it. What was granted lies just below.
    pub next: u64,
}

impl Answer {
    /// The grant of the values below `next`.
    pub fn granted(next: u64) -> Self {
        Self { before: None, is_done: true, next }
    }
}
