//! Deleting the rows of keys that have ended and of past periods, a page at a time.
//!
//! A record in the store says how far the sweep has come and when the next step is due, so the load
//! is that of one node however many there are.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::Result;
use fahao_core::keys::{KeyName, KeyRow, Sweep};
use fahao_core::record::{SequenceRecord, Shelf, Unknown, is_default};
use serde::{Deserialize, Serialize};

use super::Keyed;
use super::place::{KEYS_A_CALL, Place, Trip};
use crate::catalog::Reach;
use crate::stores::is_outage;

const SWEEPS: &str = "sweeps";
/// The pause after a page with little to delete,
const STEP_MS: i64 = 5000;
/// and after the last page or a failure.
const REST_MS: i64 = 60_000;
/// How many pages follow each other while a tenth of each is deleted, and the pause between them.
const MOST_PAGES: usize = 40;
const BETWEEN_PAGES: Duration = Duration::from_millis(50);
/// How long after its end a period is swept.
const PAST_MS: i64 = 2 * 86_400_000;
/// A longer time between two steps may be a wrong date.
const JUMP_MS: i64 = 86_400_000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Progress {
    /// The shelf that is being looked at,
    #[serde(skip_serializing_if = "is_default")]
    shelf: Shelf,
    /// and the last key on it that was.
    after: Vec<u8>,
    /// By the store's clock.
    due_ms: i64,
    /// The last jump between two steps.
    jump_ms: Range<i64>,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Progress {
    /// The time to sweep periods by. A jump counts only once it has lasted, so that a wrong date leaves today's rows.
    fn trusted_ms(&mut self, now_ms: i64) -> i64 {
        if now_ms - self.due_ms > JUMP_MS {
            self.jump_ms = self.due_ms..now_ms;
        }
        let Range { start, end } = self.jump_ms;
        if (end - JUMP_MS..end + PAST_MS).contains(&now_ms) { start.min(now_ms) } else { now_ms }
    }
}

impl Keyed {
    /// Takes a step in each store where one is due.
    pub async fn sweep(&self) {
        let (context, record) = (&self.shared.context, self.shared.state.lock().record.clone());
        for place in self.places.iter().filter(|_| context.stores.are_usable(record.active())) {
            _ = place.carrier.tidy().await;
        }
        if record.definition.expire.is_none() && record.definition.reset.is_none() {
            return;
        }
        for place in self.places.iter().map(|batcher| &batcher.carrier) {
            if context.host.mono_ms() < place.sweep_at_ms.load(Relaxed)
                || !context.stores.are_usable(record.active())
            {
                continue;
            }
            let pause_ms = place.sweep().await.unwrap_or_else(|error| {
                if !is_outage(&error) {
                    tracing::warn!("{:?}: {}", self.shared.name, error.message());
                }
                REST_MS
            });
            place.sweep_at_ms.store(context.host.mono_ms() + pause_ms.unsigned_abs(), Relaxed);
        }
    }
}

impl Place {
    /// Returns the time until the next step.
    async fn sweep(&self) -> Result<i64> {
        let trip = self.begin().await?;
        let (link, space, clock) = (trip.link, &trip.location.key, &self.shared.context.clock);
        clock.check_date()?;
        let (progress, version) = link.get::<Progress>(SWEEPS, space).await?.unzip();
        let (mut progress, store_ms) = (progress.unwrap_or_default(), link.unix_ms().await?);
        if (1..=REST_MS).contains(&(progress.due_ms - store_ms)) {
            return Ok(progress.due_ms - store_ms);
        }
        let now_ms = store_ms.min(clock.now_ms());
        let pause_ms = match trip.plan_sweep(now_ms, progress.trusted_ms(store_ms).min(now_ms)).await? {
            Some(sweep) => trip.sweep_pages(sweep, &mut progress).await?,
            None => REST_MS,
        };
        progress.due_ms = store_ms + pause_ms;
        link.swap(SWEEPS, space, version, &progress).await.map(|_| pause_ms)
    }
}

impl Trip<'_> {
    /// What may go at `now_ms`, with the periods as at `trusted_ms`.
    ///
    /// A period goes only after the floor has been above it for a while, so that
    /// a node whose clock is behind cannot begin it again. `None` if the floor has just been raised.
    async fn plan_sweep(&self, now_ms: i64, trusted_ms: i64) -> Result<Option<Sweep>> {
        let numbering = &self.state.numbering;
        if !numbering.resets() {
            return Ok(Some(Sweep::at(now_ms)));
        }
        let below = numbering.values(numbering.period_at(trusted_ms - PAST_MS)).start;
        if below <= self.location.keys.floor {
            return Ok(Some(Sweep { below, ..Sweep::at(now_ms) }));
        }
        let raise = |record: &mut SequenceRecord| {
            let below = if record.era == self.state.record.era { below } else { 0 };
            record
                .locations
                .iter_mut()
                .for_each(|location| location.keys.floor = location.keys.floor.max(below));
            Ok(())
        };
        self.place
            .shared
            .catalog
            .change(&self.place.shared.name, &self.state.record, Reach::OneLocation, raise)
            .await
            .map(|_| None)
    }

    /// Ends the fields in `page` whose hashes are gone, so that a later sweep takes them.
    async fn end_orphans(&self, sweep: Sweep, page: &[(KeyName, KeyRow)]) -> Result<()> {
        let fields: Vec<_> =
            page.iter().filter_map(|(name, row)| Some((name.in_hash()?.0, name, row))).collect();
        let hashes = Vec::from_iter(BTreeSet::from_iter(fields.iter().map(|(hash, ..)| hash)));
        let (rows, now_ms) = self.read(&hashes).await?;
        let rows = BTreeMap::from_iter(hashes.into_iter().zip(rows));
        let orphans = fields.iter().filter(|(hash, _, row)| sweep.is_orphan(row, rows[hash]));
        let ended: Vec<_> = orphans
            .map(|(_, name, row)| (*name, KeyRow { revision: row.revision + 1, expires_ms: now_ms, ..**row }))
            .collect();
        if ended.is_empty() { Ok(()) } else { self.write(&ended).await.map(drop) }
    }

    async fn sweep_pages(&self, sweep: Sweep, progress: &mut Progress) -> Result<i64> {
        let (link, record) = (self.link, &self.state.record);
        for _ in 0..MOST_PAGES {
            let space = &self.location.shelf_key(progress.shelf);
            let after = KeyName::from_stored(&progress.after);
            let page = link.call(link.keys()?.list_keys(space, &after, KEYS_A_CALL)).await?;
            let ended: Vec<_> = page
                .iter()
                .filter(|(_, row)| sweep.takes(row) && !self.footing.bounds.may_live_on(row))
                .map(|(key, _)| key)
                .collect();
            if !ended.is_empty() {
                link.call(link.keys()?.sweep_keys(space, sweep, &ended)).await?;
            }
            self.end_orphans(sweep, &page).await?;
            let last = page.get(KEYS_A_CALL - 1);
            progress.after = last.map(|(key, _)| key.stored().to_vec()).unwrap_or_default();
            if last.is_none() {
                let next = Shelf::all(record.era)
                    .find(|shelf| *shelf > progress.shelf && self.state.numbering.resets());
                progress.shelf = next.unwrap_or_default();
                if next.is_none() {
                    return Ok(REST_MS);
                }
                continue;
            }
            if ended.len() < page.len() / 10 || !self.place.shared.context.pause(BETWEEN_PAGES).await {
                break;
            }
        }
        Ok(STEP_MS)
    }
}
