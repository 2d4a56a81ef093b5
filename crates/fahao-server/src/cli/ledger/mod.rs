//! `fahao ledger …`

mod file;
mod load;
mod review;
mod verify;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::sync::Arc;

use clap::Subcommand;
use fahao_client::{RemoteLedger, path_segment};
use fahao_core::ledger::{self, Act, Entry, EntryPage, Listing, Wishes};
use fahao_core::limits::MAX_PAGE;
use fahao_core::{Result, error, refuse};
use fahao_runtime::Book;
use serde_json::{Value, json};

use super::client::Client;
use super::output::{aligned, cell, confirm, pairs, table};
use crate::spreadsheet;

#[derive(clap::Args)]
#[command(after_help = "To begin:  fahao sequence create invoices --kind ledger --format 'INV-{id:6}'\n\
    Then:      fahao ledger assign invoices order-17")]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    /// The series, in a ledger with keys. Without it, list, summary and verify go through all
    #[arg(long, global = true, allow_hyphen_values = true)]
    key: Option<OsString>,
    #[command(flatten)]
    client: Client,
}

#[derive(Subcommand)]
enum Action {
    /// Give a reference the next number, or print the one that it has
    Assign {
        name: String,
        reference: OsString,
        /// The first number of a series that has no entries yet
        #[arg(long, value_name = "N")]
        start: Option<u64>,
        /// Its date, such as 2026-12-31. It gets the next number of that date's period [default: today]
        #[arg(long)]
        date: Option<String>,
        /// The text for the format's {label}
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        label: Option<String>,
    },
    /// Show the entry of a reference, or of an ID
    Show {
        name: String,
        #[arg(required_unless_present = "id")]
        reference: Option<OsString>,
        /// Find it by its ID, or by its number in the present period
        #[arg(long, conflicts_with = "reference")]
        id: Option<String>,
    },
    /// Make an entry void. Its number is never used again
    Void {
        name: String,
        reference: OsString,
        /// Why, for the auditor
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
    },
    /// List entries in the order of their numbers
    List(List),
    /// Show each period's first and last number, and how many are issued and void
    Summary { name: String },
    /// List the keys of a ledger's series
    Series { name: String },
    /// Read every entry, and fail if there is a hole or a double
    Verify(verify::Verify),
    /// Load an earlier system's entries, and go on above them
    Import(load::Import),
    /// Let no series have a further entry in a period, for good
    Close {
        name: String,
        /// Such as 2026 or 2026-12
        #[arg(long)]
        period: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Remove the references and reasons of a series for good. Its numbers are never given again
    Erase {
        name: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Tell a ledger that has stopped after a loss where it stands
    Resume(load::Resume),
}

#[derive(clap::Args)]
struct Consent {
    /// Do not ask first at a terminal
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    fn ask(&self, question: &str) -> Result<()> {
        if self.yes || !std::io::stdin().is_terminal() { Ok(()) } else { confirm(question) }
    }
}

#[derive(clap::Args)]
struct List {
    name: String,
    /// Only this period, such as 2026 or 2026-12
    #[arg(long)]
    period: Option<String>,
    /// Begin after this, which an earlier list has named
    #[arg(long, value_name = "NEXT")]
    after: Option<String>,
    /// How many entries at most [default: 1000, or with --csv all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Print CSV, in which references and reasons stay text
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Begin the CSV with the mark by which Excel knows UTF-8
    #[arg(long, requires = "csv")]
    bom: bool,
}

impl Command {
    fn key(&self) -> Option<&[u8]> {
        self.key.as_ref().map(|key| key.as_encoded_bytes())
    }

    fn book(&self, name: &str) -> Result<RemoteLedger> {
        Ok(RemoteLedger::new(Arc::new(self.client.transport()?), name))
    }

    pub async fn run(self) -> Result<()> {
        let act = async |name, reference: &OsString, act| {
            self.book(name)?.act(self.key(), reference.as_encoded_bytes(), act).await
        };
        let entry = match &self.action {
            Action::Assign { name, reference, start, date, label } => {
                let date = date.as_deref().map(ledger::date).transpose()?;
                let entry =
                    act(name, reference, Act::Assign(Wishes { start: *start, date, label: label.clone() }))
                        .await?;
                self.client.show(&json!(entry), |entry| cell(&entry["id"]));
                entry.reason.inspect(|reason| eprintln!("fahao: this number is void: {reason:?}"));
                return Ok(());
            }
            Action::Show { name, reference: Some(reference), .. } => act(name, reference, Act::Find).await?,
            Action::Show { name, id, .. } => {
                let listing = Listing { id: id.as_deref(), limit: 1, ..Listing::default() };
                let found = self.book(name)?.entries(self.key(), listing).await?.entries.pop();
                found.ok_or_else(|| error!(UnknownKey, "{name:?} has no entry with that ID"))?
            }
            Action::Void { name, reference, reason } => {
                act(name, reference, Act::Void(reason.clone())).await?
            }
            Action::List(list) => return self.list(list).await,
            Action::Summary { name } => return self.summary(name).await,
            Action::Series { .. } | Action::Close { .. } if self.key.is_some() => {
                refuse!(BadRequest, "this is about all series; leave --key out")
            }
            Action::Series { name } => return self.series(name).await,
            Action::Close { name, period, consent } => return self.close(name, period, consent).await,
            Action::Erase { name, consent } => return self.erase(name, consent).await,
            Action::Verify(verify) => {
                return verify.run(&self.client, &self.book(&verify.name)?, self.key()).await;
            }
            Action::Import(import) => {
                return import.run(&self.client, &self.book(&import.name)?, self.key.as_deref()).await;
            }
            Action::Resume(resume) => {
                return resume.run(&self.client, &self.book(&resume.name)?, self.key.as_deref()).await;
            }
        };
        self.client.show(&json!(entry), |_| aligned(pairs(&json!(entry.clone().in_its_zone()), |_| true)));
        Ok(())
    }

    async fn list(&self, list: &List) -> Result<()> {
        let (book, mut all) = (self.book(&list.name)?, EntryPage::default());
        let mut left = list.limit.unwrap_or(if list.csv { u64::MAX } else { MAX_PAGE as u64 });
        let write = |bytes: &[u8]| {
            std::io::stdout()
                .write_all(bytes)
                .map_err(|error| error!(Unavailable, "not all entries were printed: {error}"))
        };
        all.next = list.after.clone();
        for is_first in std::iter::once(true).chain(std::iter::repeat(false)) {
            let (period, after) = (list.period.as_deref(), all.next.as_deref());
            let listing = Listing { period, after, limit: left.min(MAX_PAGE as u64) as usize, id: None };
            let page = book.entries(self.key(), listing).await?;
            left = left.saturating_sub(page.entries.len() as u64);
            if list.csv {
                write(if list.bom && is_first { "\u{feff}".as_bytes() } else { b"" })?;
                write(&spreadsheet::lines(&page.entries, is_first))?;
            } else {
                all.entries.extend(page.entries);
            }
            all.next = page.next;
            if all.next.is_none() || left == 0 {
                break;
            }
        }
        let columns = [
            ("KEY", "/key"),
            ("ID", "/id"),
            ("STATE", "/state"),
            ("DATE", "/date"),
            ("TIME", "/time"),
            ("REF", "/ref"),
            ("REASON", "/reason"),
        ];
        if !list.csv {
            let local = || all.entries.iter().cloned().map(Entry::in_its_zone).collect::<Vec<_>>();
            self.client.show(&json!(all), |_| table_without(&["/key"], &columns, &json!(local())));
        }
        all.next.inspect(|next| eprintln!("fahao: there are more; go on with --after {next}"));
        Ok(())
    }

    async fn summary(&self, name: &str) -> Result<()> {
        const COLUMNS: &[(&str, &str)] = &[
            ("KEY", "/key"),
            ("PERIOD", "/period"),
            ("FIRST", "/first"),
            ("LAST", "/last"),
            ("ISSUED", "/issued"),
            ("VOID", "/void"),
            ("HOLES", "/holes"),
            ("LAST ID", "/last_id"),
            ("CLOSED", "/closed"),
        ];
        let periods = self.book(name)?.periods(self.key()).await?;
        self.client.show(&json!({"periods": periods}), |reply| {
            table_without(&["/key", "/holes", "/closed"], COLUMNS, &reply["periods"])
        });
        Ok(())
    }

    async fn series(&self, name: &str) -> Result<()> {
        let book = self.book(name)?;
        let mut all = book.series(None, MAX_PAGE).await?;
        while let Some(after) = all.next.take() {
            let page = book.series(Some(&after), MAX_PAGE).await?;
            all.series.extend(page.series);
            all.next = page.next;
        }
        self.client.show(&json!(all), |all| table(&[("KEY", "/key")], &all["series"]));
        Ok(())
    }

    async fn close(&self, name: &str, period: &str, consent: &Consent) -> Result<()> {
        consent.ask(&format!("No series of {name:?} will ever get another entry in {period}. Close it?"))?;
        let reply: Value = self.book(name)?.post("close", json!({"period": period})).await?;
        self.client
            .show(&reply, |reply| format!("The period {} of {name:?} is closed.", cell(&reply["period"])));
        Ok(())
    }

    async fn erase(&self, name: &str, consent: &Consent) -> Result<()> {
        let series =
            self.key.as_ref().map_or(format!("{name:?}"), |key| format!("the series {key:?} of {name:?}"));
        consent.ask(&format!("Every reference and reason in {series} will be gone for good. Erase them?"))?;
        let query = self.key().map(|key| format!("?key={}", path_segment(key))).unwrap_or_default();
        // Not repeated by itself, since that would also erase what has been assigned meanwhile.
        let reply = self
            .client
            .send("POST", &format!("/v1/ledgers/{}/erase{query}", path_segment(name)), None)
            .await?;
        self.client.show(&reply, |reply| format!("Erased the references of {} entries.", reply["erased"]));
        Ok(())
    }
}

/// A table of `items` without those of the `optional` columns that none of them has.
fn table_without(optional: &[&str], columns: &[(&str, &str)], items: &Value) -> String {
    let is_used =
        |pointer: &str| items.as_array().into_iter().flatten().any(|item| item.pointer(pointer).is_some());
    let shown = columns.iter().filter(|(_, pointer)| !optional.contains(pointer) || is_used(pointer));
    table(&shown.copied().collect::<Vec<_>>(), items)
}
