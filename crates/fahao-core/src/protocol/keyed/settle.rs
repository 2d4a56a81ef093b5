//! Working out commands against a row that was read.

use super::{Answer, Bounds, Command, Expiry, Only, When};
use crate::keys::{KeyName, KeyRow};
use crate::notation::Big;
use crate::protocol::advance::Advance;
use crate::{Error, Result, error, refuse};

/// What to write for one key, and what to answer once that is confirmed.
#[derive(Debug, PartialEq, Eq)]
pub struct Settled {
    /// For [`Overwrite::Next`](crate::keys::Overwrite::Next); `None` if nothing changes.
    pub row: Option<KeyRow>,
    /// By how much that raises the key.
    pub raised: u64,
    /// One for each command; `None` for those that have to be tried again after the write.
    pub answers: Vec<Option<Result<Answer>>>,
}

/// Works out `commands` in turn, for the row that was `found` at `now_ms` on the store's clock.
pub fn settle(
    key: &KeyName,
    found: Option<KeyRow>,
    commands: &[Command],
    bounds: &Bounds,
    now_ms: i64,
) -> Settled {
    let old = found.unwrap_or_default();
    let was_live = old.is_live(now_ms);
    let mut draft = Draft { key, row: old, has_row: found.is_some(), was_live, bounds, now_ms, put_off: 0 };
    let before = draft.next();
    let mut answers = Vec::with_capacity(commands.len());
    for command in commands {
        // A deletion is a write of its own, so that only a key which has ended can start over.
        let is_deleted = draft.row != old && draft.row.next == 0;
        answers.push(match *command {
            _ if is_deleted => None,
            Command::Add(count) => draft.add(count),
            _ if draft.put_off > 0 => None,
            command => Some(draft.create_if_passed(command).and_then(|()| draft.apply(command))),
        });
    }
    let row = (draft.row != old).then_some(KeyRow { revision: old.revision + 1, ..draft.row });
    Settled { row, raised: draft.row.next.saturating_sub(before), answers }
}

/// Works out `command` for a row that nobody else changes meanwhile. Also returns any new row, and by how much that is raised.
pub(super) fn at_once(
    key: &KeyName,
    found: Option<KeyRow>,
    command: Command,
    bounds: &Bounds,
    now_ms: i64,
) -> Result<(Answer, Option<(KeyRow, u64)>)> {
    let row = found.unwrap_or_default();
    let mut draft = Draft { key, row, has_row: found.is_some(), was_live: false, bounds, now_ms, put_off: 0 };
    let before = draft.next();
    let added = if let Command::Add(count) = command { draft.add(count) } else { None };
    let answer = added.unwrap_or_else(|| draft.apply(command))?;
    Ok((answer, (draft.row != row).then_some((draft.row, draft.row.next.saturating_sub(before)))))
}

const WRONG_KIND: &str = "the wrong kind of value";

/// The refusal of a command on a `key` that is `what`.
pub fn wrong_kind(key: &dyn std::fmt::Display, what: &str) -> Error {
    error!(Conflict, "{WRONG_KIND}: the key {key} is {what}; use another key")
}

/// Whether `error` is such a refusal.
pub fn is_wrong_kind(error: &Error) -> bool {
    error.message().starts_with(WRONG_KIND)
}

struct Draft<'a> {
    key: &'a KeyName,
    row: KeyRow,
    has_row: bool,
    /// Then other nodes may be adding to it meanwhile, and only an addition can grant.
    was_live: bool,
    bounds: &'a Bounds,
    now_ms: i64,
    /// How many numbers are left for an addition to grant.
    put_off: u64,
}

impl Draft<'_> {
    fn is_live(&self) -> bool {
        self.row.is_live(self.now_ms)
    }

    fn next(&self) -> u64 {
        let goes_on = self.is_live() || self.bounds.may_live_on(&self.row);
        if goes_on { self.bounds.next_of(&self.row) } else { self.bounds.addition.floor }
    }

    fn skipped(&self) -> u64 {
        self.bounds.addition.skipped
    }

    /// Makes the key exist, with `least` or more as its next value.
    fn raise(&mut self, least: u64) {
        let next = self.next().max(least);
        if !self.is_live() {
            self.row.generation += u64::from(self.has_row);
            self.row.expires_ms = 0;
        }
        self.row.next = next;
        self.row.skipped = self.row.skipped.max(self.skipped());
    }

    fn add(&mut self, count: u64) -> Option<Result<Answer>> {
        if self.is_live() && self.row.is_hash() {
            return Some(Err(wrong_kind(self.key, "a hash")));
        }
        let left = self.bounds.addition.ceiling.saturating_sub(self.next()).saturating_sub(self.put_off);
        if count > left {
            return Some(Err(self.exhausted(left)));
        }
        if !self.was_live {
            self.raise(self.next() + count);
            return Some(Ok(Answer::granted(self.row.next)));
        }
        if self.row.skipped < self.skipped() {
            self.raise(0);
        }
        self.put_off += count;
        None
    }

    /// Whoever sets a new key may take that number for an ID. So if keys begin above it, the key has to be there already.
    fn create_if_passed(&mut self, command: Command) -> Result<()> {
        if let Command::Set(last @ 1.., Only::Any | Only::Absent, expiry) = command
            && self.value(last)? < self.next()
        {
            self.apply(Command::Set(0, Only::Absent, expiry))?;
        }
        Ok(())
    }

    fn apply(&mut self, command: Command) -> Result<Answer> {
        let before = self.bounds.standing(&self.row, self.now_ms);
        let is_done = match command {
            Command::Add(_) | Command::Read => true,
            Command::Set(_, Only::Absent, _) if before.is_some() => false,
            Command::Set(_, Only::Present, _) | Command::Expire(..) | Command::Delete if before.is_none() => {
                false
            }
            Command::Set(..) | Command::Advance(_) | Command::Import(..)
                if before.is_some_and(|before| before.is_hash) =>
            {
                return Err(wrong_kind(self.key, "a hash"));
            }
            Command::Set(last, ..) if let Some(before) = before.filter(|before| last < before.last) => {
                refuse!(
                    Conflict,
                    "the key {} stands at {}, and lowering it to {last} would repeat numbers; set that or more",
                    self.key,
                    before.last
                )
            }
            Command::Set(last, _, expiry) => {
                self.raise(self.value(last)? + 1);
                self.expire(expiry, When::default());
                true
            }
            Command::Expire(expiry, when) => self.expire(expiry, when),
            Command::Delete => self.expire(Expiry::In(0), When::default()),
            Command::Advance(advance) => {
                self.advance(advance)?;
                true
            }
            Command::Import(last, expiry) => {
                // Where callers have gone on here, the other system no longer says when the key ends.
                let is_overtaken = before.is_some_and(|before| before.last > last);
                self.raise(self.value(last)? + 1);
                self.expire(if is_overtaken { Expiry::Keep } else { expiry }, When::default())
            }
        };
        Ok(Answer { before, is_done, next: self.next() })
    }

    fn advance(&mut self, advance: Advance) -> Result<()> {
        let reached = self.next() - self.bounds.zero;
        let number = match advance {
            Advance::To(Big(number)) => number,
            Advance::By(Big(margin)) => reached.saturating_add(margin),
        };
        if number < reached {
            refuse!(
                Conflict,
                "the key {} stands at {reached} and never moves down; advance to that or more",
                self.key
            );
        }
        if number > reached {
            self.raise(self.value(number)?);
        }
        Ok(())
    }

    /// Returns whether the conditions held.
    fn expire(&mut self, expiry: Expiry, when: When) -> bool {
        const NEVER: i64 = i64::MAX;
        let old_ms = if self.row.expires_ms == 0 { NEVER } else { self.row.expires_ms };
        let new_ms = match expiry {
            Expiry::Keep => old_ms,
            Expiry::Never => NEVER,
            Expiry::In(ttl_ms) => self.now_ms.saturating_add(ttl_ms),
            Expiry::At(at_ms) => at_ms,
        };
        let holds = when.has_one.is_none_or(|has_one| has_one == (old_ms != NEVER))
            && when.new_is.is_none_or(|order| new_ms.cmp(&old_ms) == order);
        if holds && new_ms <= self.now_ms {
            self.row.generation += 1;
            self.row.next = 0;
            self.row.expires_ms = self.now_ms;
        } else if holds {
            self.row.expires_ms = if new_ms == NEVER { 0 } else { new_ms };
        }
        holds
    }

    fn last_number(&self) -> u64 {
        (self.bounds.addition.ceiling - self.bounds.zero).saturating_sub(1)
    }

    fn value(&self, number: u64) -> Result<u64> {
        if number > self.last_number() {
            refuse!(
                BadRequest,
                "this sequence's keys end at {}, which is below {number}",
                self.last_number()
            );
        }
        Ok(self.bounds.zero + number)
    }

    fn exhausted(&self, left: u64) -> Error {
        let cure = if self.bounds.zero > 0 { "wait for the next period, " } else { "" };
        error!(
            Exhausted,
            "the key {} has {left} numbers left up to its last, {}; ask for fewer, {cure}or {}",
            self.key,
            self.last_number(),
            self.bounds.remedy
        )
    }
}
