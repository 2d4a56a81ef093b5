//! Remembering the rows that a store has confirmed, and putting them back.

use async_trait::async_trait;
use fahao_core::Result;
use fahao_core::keys::{KeyName, KeyRow, Overwrite};
use fahao_core::packed::PREFETCHED;
use fahao_core::protocol::recovery::{Line, Repair, Seen, Skip};
use fahao_core::record::Shelf;

use super::place::{KEYS_A_CALL, Trip};
use crate::generators::site::{Memory, Recall, Site};

/// What a reply has shown of one key.
pub(super) struct Sighting<'a> {
    pub key: &'a KeyName,
    /// What the store had before the call, if the reply tells.
    pub found: Option<Option<KeyRow>>,
    /// The row to remember.
    pub kept: Option<KeyRow>,
}

/// Takes in a reply that counts. Returns false if it shows that the store has lost a row.
pub(super) fn note<'a>(trip: &Trip<'_>, sightings: impl Iterator<Item = Sighting<'a>>) -> bool {
    let (context, name) = (&trip.place.shared.context, &trip.place.shared.name);
    let (activity, mono_ms) = (context.state.note_activity(name), context.host.mono_ms());
    let can_end = trip.state.record.definition.expire.is_some();
    let mut memory = context.state.keys.lock();
    let space = memory.space(&trip.location.shelf_space(trip.footing.shelf));
    let mut is_whole = true;
    let sightings: Vec<_> = sightings.collect();
    for (index, &Sighting { key, found, kept }) in sightings.iter().enumerate() {
        if index % PREFETCHED == 0 {
            memory.prefetch(space, sightings[index..].iter().map(|sighting| sighting.key));
        }
        let known = memory.get(space, key);
        // The rows of past periods are swept.
        let binding =
            known.filter(|known| known.activity < trip.began && known.row.next > trip.footing.bounds.zero);
        if binding.zip(found).is_some_and(|(known, found)| known.is_lost_in(found, can_end, mono_ms)) {
            is_whole = false;
        } else if let Some(row) = kept {
            memory.note(space, key, Seen { row, activity, mono_ms });
        }
    }
    is_whole
}

pub(crate) struct LatestKeys;

#[async_trait]
impl Memory for LatestKeys {
    async fn put_back(&self, site: &Site<'_>, recall: &Recall) -> Result<bool> {
        site.link.create_keys().await?;
        let mut is_all = true;
        for shelf in Shelf::all(site.record.era) {
            is_all &= put_back(site, shelf, recall).await?;
        }
        Ok(is_all)
    }

    async fn plan_skip(&self, site: &Site<'_>, line: &Line, skip: &Skip) -> Result<Option<Repair>> {
        Ok(Some(line.repair_keys(&site.subject(&site.numbering()?), skip)))
    }
}

/// Returns whether all of `recall` was remembered.
async fn put_back(site: &Site<'_>, shelf: Shelf, recall: &Recall) -> Result<bool> {
    let (remembered, is_all) = {
        let mut memory = site.context.state.keys.lock();
        let space = memory.space(&site.location.shelf_space(shelf));
        memory.since(space, recall.since)
    };
    for part in remembered.chunks(KEYS_A_CALL) {
        let mut due: Vec<_> = part.iter().collect();
        for attempt in 1.. {
            due = write(site, shelf, due, recall.lost_ms).await?;
            if due.is_empty() {
                break;
            }
            site.link.stand_back("a key", attempt).await?;
        }
    }
    Ok(is_all)
}

/// Returns those that another member has written meanwhile.
async fn write<'a>(
    site: &Site<'_>,
    shelf: Shelf,
    due: Vec<&'a (KeyName, Seen)>,
    lost_ms: Option<i64>,
) -> Result<Vec<&'a (KeyName, Seen)>> {
    let (Site { context, link, location, .. }, shelf_key) = (site, site.location.shelf_key(shelf));
    let keys: Vec<&KeyName> = due.iter().map(|(key, _)| key).collect();
    let (rows, now_ms) = link.mend_rows(link.keys()?.read_keys(&shelf_key, &keys)).await?;
    let times = (context.host.mono_ms(), now_ms);
    let (mut lacking, mut writes, mut settled) = (Vec::new(), Vec::new(), Vec::new());
    for (entry @ (key, seen), found) in due.into_iter().zip(rows) {
        match seen.put_back(found, lost_ms, times) {
            Some(row) => {
                lacking.push(entry);
                writes.push((key, row));
            }
            None => settled.extend(found.map(|row| (entry, row))),
        }
    }
    if !writes.is_empty() {
        let written = link.mend_rows(link.keys()?.write_keys(&shelf_key, Overwrite::Later, &writes)).await?;
        let mut written = written.into_iter();
        lacking.retain(|entry| written.next().flatten().map(|row| settled.push((*entry, row))).is_none());
    }
    // Where the store has kept an earlier generation, the remembered one would later look like a loss.
    let mut memory = context.state.keys.lock();
    let space = memory.space(&location.shelf_space(shelf));
    for ((key, _), row) in settled.into_iter().filter(|((_, seen), row)| row.generation < seen.row.generation)
    {
        memory.correct(space, key, row);
    }
    Ok(lacking)
}
