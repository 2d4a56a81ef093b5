//! Putting back the rows that this node has shown.

use async_trait::async_trait;
use fahao_core::Result;
use fahao_core::counter::{Bump, Value};
use fahao_core::ledger::{Row, Sheet};
use fahao_core::protocol::ledger::{Mending, Rules, places};
use fahao_core::protocol::recovery::{Line, Repair, Skip};
use fahao_core::record::Location;

use super::ASKS_A_TRIP;
use super::trip::transact;
use crate::generators::counter::HighWaters;
use crate::generators::site::{Memory, Recall, Site};
use crate::stores::Link;

pub(crate) struct LatestEntries;

#[async_trait]
impl Memory for LatestEntries {
    async fn plan_skip(&self, site: &Site<'_>, line: &Line, skip: &Skip) -> Result<Option<Repair>> {
        let count = site.link.mend(site.location, Bump::READ).await?.map_or(0, |bumped| bumped.after);
        Ok(line.repair_ledger(site.location, count, skip))
    }

    /// What it has lost is the operator's to find, and not to be missed again.
    fn after_skip(&self, line: &Line) -> Option<Value> {
        Some(Value(line.ceiling.reach))
    }

    async fn put_back(&self, site: &Site<'_>, recall: &Recall) -> Result<bool> {
        let Site { context, catalog, link, name, record, location, .. } = *site;
        if !record.has_counters() {
            return Ok(true);
        }
        // The counter is the ledger's lock.
        HighWaters.put_back(site, recall).await?;
        // While the store has stayed closed, no other rows can have been answered to anybody.
        let (since, prevails) = (recall.since, recall.lost_ms.is_some());
        let (remembered, is_all) = context.state.entries.lock().since(&location.space(), since);
        link.create_ledgers().await?;
        // The store may know of an erasure that this node has missed.
        let copy = catalog.copy(link, name, Some(record)).await?;
        let rules =
            Rules::new(name, copy.and_then(|copy| record.merged(&copy).ok()).as_ref().unwrap_or(record))?;
        let mut mending = Mending::new(lacking(link, location, &remembered).await?, prevails);
        while let lookups @ [_, ..] = &mending.lookups()[..] {
            let step = |sheet: &mut Sheet, stamp| {
                rules.veil(sheet);
                link.admit(stamp).map(|()| mending.clone().step(&rules, sheet))
            };
            mending = transact((link, location), lookups, step)
                .await
                .map_err(|error| link.explain_mending(&error))??;
        }
        for row in &mending.conflicts {
            tracing::error!(
                "{name:?} has lost {}, and has given that number or its reference out again",
                describe(row)
            );
        }
        context.state.entries.lock().disown(&location.space(), &mending.conflicts);
        Ok(is_all)
    }
}

pub(super) fn describe(row: &Row) -> String {
    format!(
        "{:?} for the reference {:?}",
        row.id,
        String::from_utf8_lossy(row.reference.as_deref().unwrap_or_default())
    )
}

/// Those of `rows` that the store does not have just so.
async fn lacking(link: &Link, location: &Location, rows: &[Row]) -> Result<Vec<Row>> {
    let mut lacking = Vec::new();
    for part in rows.chunks(ASKS_A_TRIP) {
        let lookups = places(part);
        let sheet = link.mend_rows(link.ledgers()?.read_rows(&location.key, &lookups)).await?;
        lacking.extend(part.iter().filter(|row| sheet.at(&row.series, row.value) != Some(row)).cloned());
    }
    Ok(lacking)
}
