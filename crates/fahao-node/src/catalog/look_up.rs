//! Finding a sequence for a caller, at a bounded cost to the store however many names are unknown.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use fahao_core::limits::MAX_NAME_CHARS;
use fahao_core::record::SequenceRecord;
use fahao_core::{Result, refuse};
use parking_lot::Mutex;

use super::Catalog;

/// How many look-ups a second may find nothing before names are checked against a listing instead.
const MISSES_A_SECOND: u64 = 100;
/// The least time for which such a listing is trusted. A slow one is trusted ten times as long as it took.
const LISTING_MS: u64 = 2000;

#[derive(Default)]
pub(super) struct Misses {
    /// The current second, and the misses in it.
    count: Mutex<(u64, u64)>,
    /// The hashes of all names at the last listing.
    listed: Mutex<HashSet<u64>>,
    /// The time until which that is trusted. Held while listing.
    trusted_until_ms: tokio::sync::Mutex<u64>,
}

pub(crate) fn hash(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}

impl Misses {
    /// Adds `more` to this second's misses, and returns them.
    fn add(&self, now_ms: u64, more: u64) -> u64 {
        let (second, count) = &mut *self.count.lock();
        if std::mem::replace(second, now_ms / 1000) != *second {
            *count = 0;
        }
        *count += more;
        *count
    }

    /// Stops taking `name` for unknown.
    pub fn forget(&self, name: &str) {
        let mut listed = self.listed.lock();
        if !listed.is_empty() {
            listed.insert(hash(name));
        }
    }
}

impl Catalog {
    /// The record of `name`, retired or not: the stores', or while they are out of use the one known.
    pub async fn look_up(&self, name: &str) -> Result<Arc<SequenceRecord>> {
        if name.chars().count() > MAX_NAME_CHARS {
            refuse!(BadRequest, "a name has at most {MAX_NAME_CHARS} characters");
        }
        let is_worth_it = self.known(name).is_some() || self.may_exist(name).await?;
        let found = if is_worth_it { self.refresh(name).await } else { Ok(None) };
        found
            .and_then(|record| record.ok_or_else(|| self.absent(name)))
            .inspect_err(|_| _ = self.misses.add(self.context.host.mono_ms(), 1))
    }

    /// Under a flood of unknown names, only listed ones may exist.
    async fn may_exist(&self, name: &str) -> Result<bool> {
        let host = &self.context.host;
        if self.misses.add(host.mono_ms(), 0) < MISSES_A_SECOND {
            return Ok(true);
        }
        if let Some(error) = self.context.stores.main.trouble() {
            return Err(error);
        }
        let mut trusted_until_ms = self.misses.trusted_until_ms.lock().await;
        let began_ms = host.mono_ms();
        if began_ms >= *trusted_until_ms {
            let mut listed = HashSet::new();
            let mut pages = self.pages();
            while let Some(page) = pages.next().await? {
                listed.extend(page.keys().map(|name| hash(name)));
            }
            *self.misses.listed.lock() = listed;
            *trusted_until_ms = host.mono_ms() + LISTING_MS.max(10 * (host.mono_ms() - began_ms));
        }
        Ok(self.misses.listed.lock().contains(&hash(name)))
    }
}
