//! The per-thread handle.

use std::sync::atomic::Ordering::Acquire;

use fahao_core::Result;
use fahao_core::range::IdRange;

use crate::Sequence;

const FIRST_BLOCK: u64 = 16;
const LARGEST_BLOCK: u64 = 4096;

/// A handle for one thread. It takes blocks of up to 4,096 IDs from its [`Sequence`], so an ID costs
/// no atomic operation.
///
/// The price is order and freshness: IDs rise only within this handle, and a block that is in hand
/// is used up even if the sequence has since been advanced or retired. Sequences that keep no ring
/// of plain numbers are served one ID at a time.
///
/// ```
/// # #[cfg(feature = "sqlite")]
/// # fn main() -> fahao::Result<()> {
/// # let dir = tempfile::tempdir().unwrap();
/// # let fahao = fahao::block_on(fahao::Fahao::open(&format!("sqlite:{}/ids.db", dir.path().display())))?;
/// let mut ids = fahao::block_on(fahao.sequence("default"))?.local();
/// for expected in 1..=5000 {
///     assert_eq!(ids.next_blocking()?, expected);
/// }
/// # Ok(())
/// # }
/// # #[cfg(not(feature = "sqlite"))]
/// # fn main() {}
/// ```
#[derive(Debug)]
pub struct LocalSequence {
    shared: Sequence,
    current: IdRange,
    /// The rest of a block that spans ranges.
    rest: std::vec::IntoIter<IdRange>,
    block: u64,
    /// How many drops there had been when the block was taken.
    drops: u64,
}

impl LocalSequence {
    pub(crate) fn new(shared: Sequence) -> Self {
        Self { shared, current: IdRange::EMPTY, rest: Vec::new().into_iter(), block: FIRST_BLOCK, drops: 0 }
    }

    /// The next ID.
    #[inline]
    pub async fn next(&mut self) -> Result<u64> {
        match self.try_next() {
            Some(id) => Ok(id),
            None => self.shared.next().await,
        }
    }

    /// The next ID, blocking the thread in the rare case that it has to wait.
    #[inline]
    pub fn next_blocking(&mut self) -> Result<u64> {
        match self.try_next() {
            Some(id) => Ok(id),
            None => self.shared.next_blocking(),
        }
    }

    #[inline]
    fn try_next(&mut self) -> Option<u64> {
        if self.shared.origin.is_forked() {
            return None;
        }
        if self.current.count == 0 || self.drops != self.shared.background.drops.load(Acquire) {
            self.current = self.next_range()?;
        }
        Some(self.current.split_off_front(1).first)
    }

    #[cold]
    fn next_range(&mut self) -> Option<IdRange> {
        let drops = self.shared.background.drops.load(Acquire);
        if self.drops != drops {
            *self = Self { drops, ..Self::new(self.shared.clone()) };
        }
        if self.rest.len() == 0 {
            let take = |ring: &fahao_core::ring::Ring| ring.take_many(self.block.min(ring.level().held));
            self.rest = self.shared.buffer.as_ref()?.try_take(take)?.into_iter();
            self.block = (self.block * 2).min(LARGEST_BLOCK);
        }
        self.rest.next()
    }
}
