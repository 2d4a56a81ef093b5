//! The one budget for all memory that callers can make a node hold.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Result, error};
use fahao_runtime::DEADLINE;
use tokio::time::{Instant, sleep};

use super::aside::Aside;

/// A request for more IDs than this is large.
const LARGE_COUNT: u64 = 1000;
/// A reply up to this size is part of what every waiting request is taken to cost.
const SMALL_REPLY_BYTES: usize = 4096;
/// The most that JSON or RESP puts around one ID.
const FRAMING_BYTES: usize = 8;
/// What one row of a page takes at most: as the store sends it, as it is parsed, and as it is written.
const ROW_BYTES: usize = 8 * 1024;
/// Callers who have yet to give a token that is required get one part in this many.
const STRANGERS_PART: usize = 32;
const PAUSE: Duration = Duration::from_millis(10);

/// What memory is held for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Open connections, and their buffers.
    Connections,
    /// The buffers and replies of those that have yet to give a token that is required.
    Strangers,
    /// Requests that wait.
    Waiting,
    /// Replies that have been promised, or that wait for slow readers.
    Replies,
}

impl Purpose {
    pub const ALL: [(Self, &str); 4] = [
        (Self::Connections, "connections"),
        (Self::Strangers, "strangers"),
        (Self::Waiting, "waiting"),
        (Self::Replies, "replies"),
    ];
}

/// Up to how many eighths of the budget something is admitted, so that what is larger gives way first.
#[derive(Clone, Copy)]
pub enum Share {
    /// A buffer that is only kept for the next request.
    Spare = 2,
    Large = 6,
    Connection = 7,
    Small = 8,
}

pub struct Budget {
    pub limit: usize,
    total: AtomicUsize,
    by_purpose: [AtomicUsize; Purpose::ALL.len()],
}

/// Some of the budget, until it is dropped.
pub struct Room {
    budget: &'static Budget,
    purpose: Purpose,
    bytes: usize,
}

impl Room {
    /// Makes it `bytes`, unless that is more than it has and than `share` allows.
    #[inline]
    pub fn resize(&mut self, purpose: Purpose, bytes: usize, share: Share) -> Result<()> {
        if bytes != self.bytes || (purpose != self.purpose && bytes > 0) {
            let kept = if purpose == self.purpose { self.bytes.min(bytes) } else { 0 };
            self.budget.take(purpose, bytes - kept, share)?;
            self.budget.give_back(self.purpose, self.bytes - kept);
            (self.purpose, self.bytes) = (purpose, bytes);
        }
        Ok(())
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.budget.give_back(self.purpose, self.bytes);
    }
}

impl Budget {
    /// It lasts as long as the process.
    pub fn new(limit: usize) -> &'static Self {
        Box::leak(Box::new(Self { limit, total: 0.into(), by_purpose: Default::default() }))
    }

    pub fn bytes(&self, purpose: Purpose) -> usize {
        self.by_purpose[purpose as usize].load(Relaxed)
    }

    /// Whether less is taken than `share`.
    pub fn is_within(&self, share: Share) -> bool {
        self.total.load(Relaxed) < self.most(share)
    }

    fn most(&self, share: Share) -> usize {
        self.limit / 8 * share as usize
    }

    /// No room yet.
    pub fn empty(&'static self) -> Room {
        Room { budget: self, purpose: Purpose::Connections, bytes: 0 }
    }

    pub fn reserve(&'static self, purpose: Purpose, bytes: usize, share: Share) -> Result<Room> {
        self.take(purpose, bytes, share).map(|()| Room { budget: self, purpose, bytes })
    }

    /// Room for `count` IDs of up to `id_bytes` each, to be held until they are drawn. A large
    /// request goes on [aside](super::aside).
    pub async fn room_for_ids(&'static self, count: u64, id_bytes: usize) -> Result<(Room, Option<Aside>)> {
        let (bytes, is_large) = (count as usize * (id_bytes + FRAMING_BYTES), count > LARGE_COUNT);
        let bytes = if bytes <= SMALL_REPLY_BYTES { 0 } else { bytes };
        let room =
            self.reserve(Purpose::Replies, bytes, if is_large { Share::Large } else { Share::Small })?;
        Ok((room, if is_large { Some(Aside::enter().await) } else { None }))
    }

    /// Room to make a page of so many `rows`. That takes only a moment, so pages wait for each other.
    pub async fn room_for_page(&'static self, rows: usize) -> Result<Room> {
        let deadline = Instant::now() + DEADLINE;
        loop {
            // Few at once, since the allocator keeps much of what they free.
            let share = if self.bytes(Purpose::Replies) == 0 { Share::Small } else { Share::Spare };
            let share = if Instant::now() + DEADLINE / 2 < deadline { share } else { Share::Large };
            match self.reserve(Purpose::Replies, rows * ROW_BYTES, share) {
                Err(_) if Instant::now() < deadline => sleep(PAUSE).await,
                outcome => return outcome,
            }
        }
    }

    fn take(&self, purpose: Purpose, bytes: usize, share: Share) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        if purpose == Purpose::Strangers && self.bytes(purpose) + bytes > self.limit / STRANGERS_PART {
            return Err(error!(
                Overloaded,
                "callers who have given no token hold all the memory that such may"
            ));
        }
        let add = |taken: usize| Some(taken + bytes).filter(|all| *all <= self.most(share));
        self.total.fetch_update(Relaxed, Relaxed, add).map_err(|taken| {
            error!(
                Overloaded,
                "callers hold {} of the {} MiB that max_memory allows, which leaves no room for {} KiB more; ask \
                 for less, or try again",
                taken >> 20,
                self.limit >> 20,
                bytes.div_ceil(1024)
            )
        })?;
        self.by_purpose[purpose as usize].fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn give_back(&self, purpose: Purpose, bytes: usize) {
        if bytes > 0 {
            self.total.fetch_sub(bytes, Relaxed);
            self.by_purpose[purpose as usize].fetch_sub(bytes, Relaxed);
        }
    }
}
