//! The handle that callers take IDs from.

use std::fmt;
use std::sync::Arc;

use fahao_core::decode::Decoded;
use fahao_core::delivery::{Ids, Request};
use fahao_core::keys::KeyName;
use fahao_core::{Result, error};
use fahao_runtime::{Background, Buffer, Engine, Origin};

use crate::local::LocalSequence;

/// A sequence to take IDs from. Clones are cheap and share all state; keep one rather than asking
/// for it by name each time.
///
/// While the process holds IDs, a call returns at once. Otherwise it waits up to five seconds.
#[derive(Clone)]
pub struct Sequence {
    /// The buffer, if its numbers are the IDs as they stand.
    pub(crate) buffer: Option<Arc<Buffer>>,
    /// A copy of the background's, so that a draw follows no pointer for it.
    pub(crate) origin: Origin,
    engine: Arc<dyn Engine>,
    shard: Option<u64>,
    key: Option<Arc<[u8]>>,
    pub(crate) background: Arc<Background>,
}

impl Sequence {
    pub(crate) fn new(
        engine: Arc<dyn Engine>,
        buffer: Option<Arc<Buffer>>,
        background: Arc<Background>,
    ) -> Self {
        Self { buffer, origin: background.origin.clone(), engine, shard: None, key: None, background }
    }

    /// The next ID. For a sequence whose IDs are text, use [`next_text`](Self::next_text).
    #[inline]
    pub async fn next(&self) -> Result<u64> {
        match self.try_next() {
            Some(id) => Ok(id),
            None => Box::pin(self.wait_for_one()).await,
        }
    }

    /// The next ID, blocking the thread in the rare case that it has to wait.
    #[inline]
    pub fn next_blocking(&self) -> Result<u64> {
        match self.try_next() {
            Some(id) => Ok(id),
            None => self.block_for_one(),
        }
    }

    /// The next `count` IDs, up to 100,000. They need not be consecutive.
    pub async fn next_batch(&self, count: usize) -> Result<Vec<u64>> {
        self.draw(Request { numeric: true, ..Request::of(count as u64) }).await?.numbers()
    }

    /// The next ID as text. This works for every kind of sequence.
    pub async fn next_text(&self) -> Result<String> {
        only(self.next_text_batch(1).await?)
    }

    /// The next `count` IDs as text, up to 100,000.
    pub async fn next_text_batch(&self, count: usize) -> Result<Vec<String>> {
        Ok(self.draw(Request::of(count as u64)).await?.texts())
    }

    /// The next `count` UUIDs of a `uuid` sequence as numbers, for `Uuid::from_u128`.
    pub async fn next_uuid_batch(&self, count: usize) -> Result<Vec<u128>> {
        self.draw(Request::of(count as u64)).await?.uuids()
    }

    /// The UUID of `name`, from a sequence of version 3 or 5.
    pub async fn uuid_of(&self, name: &str) -> Result<String> {
        only(self.draw(Request { name: Some(name), ..Request::of(1) }).await?.texts())
    }

    /// A handle whose IDs carry `shard` in their lowest bits, for a sequence with `shard_bits`.
    pub fn with_shard(&self, shard: u64) -> Self {
        Self { shard: Some(shard), buffer: None, ..self.clone() }
    }

    /// A handle that counts for `key`, of 1 to 512 bytes, in a keyed sequence. It is cheap to make.
    pub fn with_key(&self, key: impl AsRef<[u8]>) -> Self {
        Self { key: Some(key.as_ref().into()), buffer: None, ..self.clone() }
    }

    /// A handle for one thread, which takes IDs in blocks and so shares nothing per ID.
    pub fn local(&self) -> LocalSequence {
        LocalSequence::new(self.clone())
    }

    /// Checks an ID, as a person may have typed it, and takes it apart.
    pub async fn decode(&self, id: &str) -> Result<Decoded> {
        self.origin.enter()?;
        self.engine.decode(id).await
    }

    #[inline]
    fn try_next(&self) -> Option<u64> {
        match &self.buffer {
            _ if self.origin.is_forked() => None,
            Some(buffer) => buffer.try_next(),
            None if self.shard.is_none() && self.key.is_none() => self.engine.try_next(),
            None => None,
        }
    }

    #[cold]
    fn block_for_one(&self) -> Result<u64> {
        crate::block_on(self.wait_for_one())
    }

    async fn wait_for_one(&self) -> Result<u64> {
        only(self.next_batch(1).await?)
    }

    async fn draw(&self, request: Request<'_>) -> Result<Ids> {
        self.origin.enter()?;
        let key = self.key.as_ref().map(|key| KeyName::new(0, key)).transpose()?;
        self.engine.draw(Request { shard: self.shard, key: key.as_ref(), ..request }).await
    }
}

fn only<T>(mut ids: Vec<T>) -> Result<T> {
    ids.pop().ok_or_else(|| error!(Unavailable, "no ID came back"))
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence").field("shard", &self.shard).finish_non_exhaustive()
    }
}
