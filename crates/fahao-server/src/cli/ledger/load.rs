//! `fahao ledger import` and `fahao ledger resume`. Each checks all, shows what it will do, and only then writes.

use std::ffi::OsStr;
use std::path::PathBuf;

use fahao_client::RemoteLedger;
use fahao_core::protocol::ledger::Claim;
use fahao_core::{Error, Result, error};
use serde_json::{Value, json};

use super::Consent;
use super::file::{Entries, Layout};
use super::review::{Review, Source, batches};
use crate::cli::client::Client;
use crate::cli::output::progress_bar;

#[derive(clap::Args)]
struct Options {
    /// Only check, and show what would be written
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    layout: Layout,
}

#[derive(clap::Args)]
pub struct Import {
    pub name: String,
    /// A CSV file with the columns id and ref, and perhaps date and key
    file: PathBuf,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("where").required(true).multiple(true))]
pub struct Resume {
    pub name: String,
    /// The last ID that was given out; numbers up to it that have no entry become void. Repeat it for each series and period
    #[arg(long, value_name = "ID", group = "where")]
    last: Vec<String>,
    /// A CSV file of what your applications were given lately, with the columns id and ref, and perhaps date and key
    #[arg(long, value_name = "FILE", group = "where")]
    from: Option<PathBuf>,
    /// The ledger lacks nothing
    #[arg(long, group = "where", conflicts_with_all = ["last", "from"])]
    as_is: bool,
    #[command(flatten)]
    options: Options,
}

fn as_text(key: Option<&OsStr>) -> Result<Option<&str>> {
    key.map(|key| key.to_str().ok_or_else(|| error!(BadRequest, "this takes only a key that is UTF-8")))
        .transpose()
}

impl Options {
    /// Shows `review`, and returns whether to write.
    fn may_write(&self, client: &Client, review: &Review) -> Result<bool> {
        if self.dry_run {
            client.show(&json!(review), |_| format!("{}\nNothing was written.", review.text()));
            return Ok(false);
        }
        client.say(&review.text());
        if review.counts.changes() > 0 { self.consent.ask("Write this?") } else { Ok(()) }.map(|()| true)
    }
}

/// Posts `claims`, which have been checked, to the route `action`.
async fn write(
    source: &Source,
    claims: impl Iterator<Item = Result<Claim>>,
    (ledger, action): (&RemoteLedger, &str),
    body: impl Fn(&[Claim]) -> Value,
) -> Result<()> {
    let bar = progress_bar(Some(source.count())).with_message("writing");
    let cut_off = |error: Error| {
        let cause = source.blame(error);
        let message =
            format!("{}. A part may be written; running this again adds only the rest", cause.message());
        Error::new(cause.code(), message)
    };
    for batch in batches(claims) {
        let batch = batch.map_err(cut_off)?;
        ledger.post::<serde::de::IgnoredAny>(action, body(&batch)).await.map_err(cut_off)?;
        bar.inc(batch.len() as u64);
    }
    Ok(())
}

impl Import {
    pub async fn run(&self, client: &Client, ledger: &RemoteLedger, key: Option<&OsStr>) -> Result<()> {
        let file = Entries::read(&self.file, &self.options.layout, as_text(key)?)?;
        let source = Source { file: Some(file), typed: Vec::new() };
        let review =
            Review::of(&source, ledger, "import", |batch| json!({"entries": batch, "dry_run": true})).await?;
        if !self.options.may_write(client, &review)? {
            return Ok(());
        }
        let changes = review.counts.changes();
        if changes > 0 {
            // The last of each period goes first, so that callers who assign meanwhile take no number of the rest.
            let lasts = source.pick(review.lasts())?.into_values().map(Ok);
            write(
                &source,
                lasts.chain(source.claims()?),
                (ledger, "import"),
                |batch| json!({"entries": batch}),
            )
            .await?;
        }
        client.show(&json!(review), |_| format!("Imported {changes} into {:?}.", self.name));
        Ok(())
    }
}

impl Resume {
    pub async fn run(&self, client: &Client, ledger: &RemoteLedger, key: Option<&OsStr>) -> Result<()> {
        let key = as_text(key)?;
        let file =
            self.from.as_deref().map(|file| Entries::read(file, &self.options.layout, key)).transpose()?;
        let typed = |id: &String| Claim { id: id.clone(), key: key.map(Into::into), ..Claim::default() };
        let source = Source { file, typed: self.last.iter().map(typed).collect() };
        // A request is sent again after an outage, which may itself have stopped the ledger anew.
        let stop = &ledger.post::<Value>("resume/preview", json!({"issued": []})).await?["stop"];
        let review = Review::of(&source, ledger, "resume/preview", |batch| json!({"issued": batch})).await?;
        if (self.options.dry_run || !self.as_is) && !self.options.may_write(client, &review)? {
            return Ok(());
        }
        // Upwards, so that no number is void for a while before its own claim comes.
        let mut claims = source.pick(review.in_order())?;
        let upwards = review.in_order().filter_map(|index| claims.remove(&index)).map(Ok);
        write(
            &source,
            upwards,
            (ledger, "resume"),
            |batch| json!({"issued": batch, "more": true, "stop": stop}),
        )
        .await?;
        let reply: Value = ledger.post("resume", json!({"issued": [], "stop": stop})).await?;
        client.show(&reply, |reply| format!("The ledger {} is running.", reply["name"]));
        Ok(())
    }
}
