//! Putting back the rows that this node has shown, and those that an operator knows of.

use async_trait::async_trait;
use fahao_core::counter::{Bump, Value};
use fahao_core::ledger::{Lookup, Row, Sheet};
use fahao_core::protocol::ledger::{Claim, Mending, Rules};
use fahao_core::protocol::recovery::{Line, Repair, Skip};
use fahao_core::record::Location;
use fahao_core::{Result, refuse};

use super::trip::transact;
use super::{ASKS_A_TRIP, Ledger};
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
        let Site { context, link, name, record, location, .. } = *site;
        if !record.has_counters() {
            return Ok(true);
        }
        // The counter is the ledger's lock.
        HighWaters.put_back(site, recall).await?;
        // While the store has stayed closed, no other rows can have been answered to anybody.
        let (since, prevails) = (recall.since, recall.lost_ms.is_some());
        let (remembered, is_all) = context.state.entries.lock().since(&location.space(), since);
        link.create_ledgers().await?;
        let rules = Rules::new(name, record)?;
        let mut mending = Mending::new(lacking(link, location, &remembered).await?, prevails);
        while let lookups @ [_, ..] = &mending.lookups()[..] {
            let step =
                |sheet: &mut Sheet, stamp| link.admit(stamp).map(|()| mending.clone().step(&rules, sheet));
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

fn describe(row: &Row) -> String {
    format!(
        "{:?} for the reference {:?}",
        row.id,
        String::from_utf8_lossy(row.reference.as_deref().unwrap_or_default())
    )
}

/// Those of `rows`, which are in order, that the store does not have just so.
async fn lacking(link: &Link, location: &Location, rows: &[Row]) -> Result<Vec<Row>> {
    let mut lacking = Vec::new();
    for part in rows.chunks(ASKS_A_TRIP) {
        let references = |rows: &[Row]| {
            Lookup::References(
                rows[0].series.clone(),
                rows.iter().filter_map(|row| row.reference.clone()).collect(),
            )
        };
        let lookups: Vec<_> =
            part.chunk_by(|one, other| one.series == other.series).map(references).collect();
        let sheet = link.mend_rows(link.ledgers()?.read_rows(&location.key, &lookups)).await?;
        lacking.extend(part.iter().filter(|row| sheet.at(&row.series, row.value) != Some(row)).cloned());
    }
    Ok(lacking)
}

impl Ledger {
    /// Puts an operator's `claims` into a stopped ledger.
    pub async fn restore(&self, claims: &[Claim]) -> Result<()> {
        let trip = self.begin().await?;
        let mut rows = claims.iter().map(|claim| trip.rules.claimed(claim)).collect::<Result<Vec<_>>>()?;
        rows.sort_by_key(|row| (row.series.clone(), row.value, row.reference.is_none()));
        rows.dedup_by(|later, earlier| {
            (&later.series, later.value) == (&earlier.series, earlier.value)
                && (later.reference.is_none() || later.reference == earlier.reference)
        });
        if let Some([_, second]) =
            rows.array_windows().find(|[one, two]| (&one.series, one.value) == (&two.series, two.value))
        {
            refuse!(Conflict, "{:?} is given with two references; keep the right one", second.id);
        }
        for part in rows.chunks(ASKS_A_TRIP) {
            let lookups: Vec<_> =
                part.iter().map(|row| Lookup::Last(row.series.clone(), row.value + 1)).collect();
            let sheet = trip.read(&lookups).await?;
            part.iter().try_for_each(|row| trip.rules.check_claim(row, &sheet))?;
        }
        // A witness lets only one side show a number, so an entry that contradicts a claim was never shown.
        let mut mending = Mending::new(rows, trip.location.has_diverged() && trip.link.witness().is_some());
        while let lookups @ [_, ..] = &mending.lookups()[..] {
            let step = |sheet: &mut Sheet| (mending.clone().step(&trip.rules, sheet), sheet.changes());
            let (rest, changes) = trip.change(lookups, step).await?;
            trip.remember(changes.changed.iter().chain(&changes.added))?;
            mending = rest;
        }
        match mending.conflicts.first() {
            None => Ok(()),
            Some(row) => refuse!(
                Conflict,
                "{} of these contradict the ledger, first {}; the others are in, and the ledger stays stopped",
                mending.conflicts.len(),
                describe(row)
            ),
        }
    }
}
