//! Putting in the entries that an operator knows of: an earlier system's, or those that the store has lost.

use fahao_core::ledger::Sheet;
use fahao_core::protocol::ledger::{Claim, Claims, Mending, Placed, Purpose};
use fahao_core::{Result, refuse};

use super::put_back::describe;
use super::trip::{Trip, may_be_lost};
use super::{ASKS_A_TRIP, Ledger};

impl Trip<'_> {
    /// All that `claims` concern, without a lock.
    async fn read_for(&self, claims: &Claims<'_>) -> Result<Sheet> {
        let (mut rows, mut now_ms) = (Vec::new(), 0);
        for lookups in claims.lookups().chunks(ASKS_A_TRIP) {
            let sheet = self.read(lookups).await?;
            rows.extend(sheet.rows().cloned());
            now_ms = sheet.now_ms;
        }
        Ok(Sheet::new(rows, now_ms))
    }
}

impl Ledger {
    /// Imports all of `claims` in one transaction, or none. A `dry_run` only says what that would do.
    pub async fn import(&self, claims: &[Claim], dry_run: bool) -> Result<Vec<Placed>> {
        let import = || async {
            let trip = self.begin().await?;
            let claims = Claims::new(&trip.rules, claims, Purpose::Import)?;
            if dry_run {
                return claims.review(&trip.read_for(&claims).await?).map(|(placed, _)| placed);
            }
            let put_in = |sheet: &mut Sheet| match trip.wrong_date(sheet.now_ms) {
                Some(error) => Err(error),
                // Not only the new rows: this may be a second attempt, after the first was committed.
                None => Ok((claims.import(sheet)?, sheet.rows().cloned().collect::<Vec<_>>(), sheet.now_ms)),
            };
            let (placed, rows, now_ms) = trip.change(&claims.lookups(), put_in).await?;
            trip.remember(rows.iter().filter(|row| may_be_lost(row, now_ms)))?;
            Ok(placed)
        };
        self.afresh(import).await
    }

    /// Puts `claims` back into a stopped ledger, once all have been checked. A `dry_run` only says what that would do.
    pub async fn restore(&self, claims: &[Claim], dry_run: bool) -> Result<Vec<Placed>> {
        self.afresh(|| self.restore_once(claims, dry_run)).await
    }

    async fn restore_once(&self, claims: &[Claim], dry_run: bool) -> Result<Vec<Placed>> {
        let trip = self.begin().await?;
        // A witness lets only one side show a number, so an entry that contradicts a claim was never shown.
        let prevails = trip.location.has_diverged() && trip.link.witness().is_some();
        let claims =
            Claims::new(&trip.rules, claims, if prevails { Purpose::Overrule } else { Purpose::Resume })?;
        let (placed, rows) = claims.review(&trip.read_for(&claims).await?)?;
        if dry_run {
            return Ok(placed);
        }
        claims.check_unclaimed(&placed)?;
        let mut mending = Mending::new(rows, prevails);
        while let lookups @ [_, ..] = &mending.lookups()[..] {
            let step = |sheet: &mut Sheet| Ok((mending.clone().step(&trip.rules, sheet), sheet.changes()));
            let (rest, changes) = trip.change(lookups, step).await?;
            trip.remember(changes.changed.iter().chain(&changes.added))?;
            mending = rest;
        }
        match mending.conflicts.first() {
            None => Ok(placed),
            Some(row) => refuse!(
                Conflict,
                "a node has just put back entries that {} of these contradict, first {}; the others are in, and the \
                 ledger stays stopped",
                mending.conflicts.len(),
                describe(row)
            ),
        }
    }
}
