//! `fahao ledger verify`

use fahao_client::RemoteLedger;
use fahao_core::ledger::{Listing, PeriodSummary};
use fahao_core::limits::MAX_PAGE;
use fahao_core::protocol::ledger::{Audit, Findings};
use fahao_core::{Result, refuse};
use fahao_runtime::Book;
use serde_json::json;

use crate::cli::client::Client;

#[derive(clap::Args)]
pub struct Verify {
    pub name: String,
    /// Only this period, such as 2026 or 2026-12
    #[arg(long)]
    period: Option<String>,
}

/// Goes up to the period's last number as `summary` has it, so callers can go on meanwhile.
async fn go_through(book: &RemoteLedger, summary: &PeriodSummary, audit: &mut Audit) -> Result<()> {
    let (key, period, mut after) = (summary.series.bytes(), summary.period.as_deref(), Some(String::new()));
    audit.begin(summary);
    while after.is_some() {
        let listing = Listing { period, after: after.as_deref(), limit: MAX_PAGE, id: None };
        let page = book.entries(key.as_deref(), listing).await?;
        let numbers = summary.first..=summary.last;
        page.entries
            .iter()
            .filter(|entry| numbers.contains(&entry.number))
            .for_each(|entry| audit.add(entry));
        after = page.next.filter(|_| page.entries.last().is_some_and(|last| last.number < summary.last));
    }
    audit.end(summary);
    Ok(())
}

fn listed(heading: &str, Findings { count, first }: &Findings) -> String {
    if *count == 0 { String::new() } else { format!("\n{heading}: {count}\n  {}", first.join("\n  ")) }
}

impl Verify {
    pub async fn run(&self, client: &Client, book: &RemoteLedger, key: Option<&[u8]>) -> Result<()> {
        let (name, mut periods, mut audit) = (&self.name, book.periods(key).await?, Audit::default());
        if key.is_some() && periods.is_empty() {
            refuse!(UnknownKey, "{name:?} has no series with that key; see `fahao ledger series {name:?}`");
        }
        if self.period.is_some() {
            let only = self.period_name(book, key).await?;
            periods.retain(|summary| summary.period == only);
        }
        for summary in &periods {
            go_through(book, summary, &mut audit).await?;
        }
        let Audit { faults, holes, falling_dates, issued, void, .. } = audit;
        let remarks = listed("Holes that an earlier system has left", &holes)
            + &listed("Dates that fall", &falling_dates);
        if faults.count > 0 {
            refuse!(Conflict, "{name:?} is not whole.{}{remarks}", listed("Faults", &faults));
        }
        let verdict =
            if holes.count == 0 { "No hole and no double" } else { "No double, and no hole of its own" };
        let found = json!({
            "periods": periods.len(), "issued": issued, "void": void, "holes": holes, "falling_dates": falling_dates
        });
        client.show(&found, |_| format!("{verdict}: {issued} issued, {void} void.{remarks}"));
        Ok(())
    }

    /// What the ledger calls the period that was asked for, if that has any entry.
    async fn period_name(&self, book: &RemoteLedger, key: Option<&[u8]>) -> Result<Option<String>> {
        let mut after = None;
        loop {
            let listing =
                Listing { period: self.period.as_deref(), after: after.as_deref(), limit: 1, id: None };
            let mut page = book.entries(key, listing).await?;
            match (page.entries.pop(), page.next) {
                (None, next @ Some(_)) => after = next,
                (entry, _) => return Ok(entry.and_then(|entry| entry.period)),
            }
        }
    }
}
