//! Assigning, finding, voiding and listing the entries of a ledger.

use std::sync::Arc;

use fahao_core::definition::change::Change;
use fahao_core::ledger::{self, Act, Entry, EntryState, Listing, Wishes};
use fahao_core::limits::MAX_PAGE;
use fahao_core::notation::Big;
use fahao_core::{Code, Result, error};
use fahao_node::{Event, Generator};
use fahao_runtime::Book;
use futures_util::stream;
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::{Call, negotiate};
use super::ids::{in_time, store_header};
use super::reply::{CSV, JSON, Parts, Reply};
use super::route::Outcome;
use crate::net::Budget;
use crate::service::Charge;
use crate::spreadsheet;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VoidBody {
    /// Why, in up to 1,024 bytes.
    reason: String,
}

/// Does `act` for the route's reference. Returns its entry, and whether that is new.
async fn enter(call: &Call<'_>, act: Act) -> Result<(Entry, bool)> {
    let (generator, key) = (call.generator_to_read().await?, call.query_bytes("key")?);
    let count = matches!(act, Act::Assign(_)).into();
    // A retry uses up no number, so no quota keeps a reference from the one that it has.
    let (charge, act) = match Charge::or_refuse(&generator, call.caller.holder(), count) {
        Ok(charge) => (Ok(charge), act),
        Err(refusal) => (Err(refusal), Act::Find),
    };
    let entered = generator.enter(key.as_deref(), &call.bytes(), act).await;
    match (charge, &entered) {
        (Ok(charge), _) => charge.settle(entered.as_ref().map_or(0, |(_, is_new)| u64::from(*is_new))),
        (Err(refusal), Err(error)) if error.code() == Code::UnknownKey => return Err(refusal),
        (Err(_), _) => {}
    }
    entered
}

async fn reply(call: &Call<'_>, entered: impl Future<Output = Result<(Entry, bool)>>) -> Outcome {
    let reply = async {
        let (entry, is_new) = entered.await?;
        let headers = store_header(call.generator_to_read().await?.store_identity());
        Ok(Reply { status: if is_new { 201 } else { 200 }, headers, ..Reply::json(&entry) })
    };
    in_time(call, reply).await
}

/// Has the audit keep `changes` of `entry`, without its reference.
fn note(call: &Call<'_>, entry: Option<&Entry>, changes: Vec<Change>) {
    let key = call.query("key").ok().flatten().map(String::from);
    call.note(Event { key, subject: entry.map(|entry| entry.id.clone()), changes, ..Event::default() });
}

pub async fn assign(call: &Call<'_>) -> Outcome {
    let start = call.number("start")?;
    let date = call.query("date")?.as_deref().map(ledger::date).transpose()?;
    let not_text = |_| error!(BadRequest, "a label is UTF-8; encode it so before you escape it");
    let label = call.query_bytes("label")?.map(String::from_utf8).transpose().map_err(not_text)?;
    let note_start = |entry: Option<&Entry>| {
        start.inspect(|start| note(call, entry, vec![Change::new("start", (), Big(*start))]));
    };
    let assigned = async {
        let (entry, is_new) = enter(call, Act::Assign(Wishes { start, date, label })).await?;
        if is_new {
            note_start(Some(&entry));
        }
        Ok((entry, is_new))
    };
    reply(call, assigned).await.inspect_err(|problem| {
        // A write may be made although it fails or takes too long.
        if problem.code.status() >= 500 {
            note_start(None);
        }
    })
}

pub async fn show_entry(call: &Call<'_>) -> Outcome {
    reply(call, enter(call, Act::Find)).await
}

pub async fn void(call: &Call<'_>) -> Outcome {
    let reason = call.body::<VoidBody>()?.reason;
    let act = Act::Void(reason.clone());
    act.check()?;
    let voided = async {
        // Beforehand, since a write may be made although it fails or takes too long.
        let (before, _) = enter(call, Act::Find).await?;
        if before.state != EntryState::Void {
            let state = Change::new("state", before.state, EntryState::Void);
            note(call, Some(&before), vec![state, Change::new("reason", (), reason)]);
        }
        Ok((enter(call, act).await?.0, false))
    };
    reply(call, voided).await
}

pub async fn list_entries(call: &Call<'_>) -> Outcome {
    let generator = call.generator_to_read().await?;
    let (key, period, id, after) =
        (call.query_bytes("key")?, call.query("period")?, call.query("id")?, call.query("after")?);
    let listing = Listing {
        period: period.as_deref(),
        id: id.as_deref(),
        after: after.as_deref(),
        limit: call.limit()?,
    };
    let is_csv = negotiate(call.request.accept, &[JSON, CSV]) == Some(CSV);
    let page = generator.entries(key.as_deref(), listing).await?;
    if !is_csv {
        return Ok(Reply::json(&page));
    }
    let first = Reply::new(CSV, spreadsheet::lines(&page.entries, true));
    Ok(match page.next {
        Some(next) if call.query("limit")?.is_some() => {
            Reply { headers: format!("Fahao-Next: {next}\r\n"), ..first }
        }
        Some(next) => {
            let export =
                Export { budget: call.service().budget, generator, key, period: period.map(String::from) };
            Reply { rest: Some(export.after(next)), ..first }
        }
        None => first,
    })
}

/// A CSV file that is sent a page at a time.
struct Export {
    budget: &'static Budget,
    generator: Arc<Generator>,
    key: Option<Vec<u8>>,
    period: Option<String>,
}

impl Export {
    fn after(self, cursor: String) -> Parts {
        let page = async |(export, cursor): (Self, Option<String>)| {
            let Some(after) = cursor.as_deref() else { return Ok(None) };
            let _room = export.budget.room_for_page(MAX_PAGE).await?;
            let listing =
                Listing { period: export.period.as_deref(), id: None, after: Some(after), limit: MAX_PAGE };
            let page = export.generator.entries(export.key.as_deref(), listing).await?;
            Ok(Some((spreadsheet::lines(&page.entries, false), (export, page.next))))
        };
        Box::pin(stream::try_unfold((self, Some(cursor)), page))
    }
}

pub async fn summary(call: &Call<'_>) -> Outcome {
    let generator = call.generator_to_read().await?;
    let (key, before) = (call.query_bytes("key")?, call.query("before")?);
    Ok(Reply::json(&generator.summary(key.as_deref(), before.as_deref(), call.limit()?).await?))
}

pub async fn list_series(call: &Call<'_>) -> Outcome {
    let generator = call.generator_to_read().await?;
    Ok(Reply::json(&generator.series(call.query("after")?.as_deref(), call.limit()?).await?))
}
