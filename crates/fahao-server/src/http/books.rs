//! What operators do to a whole ledger or series: importing, closing, erasing and resuming.

use fahao_core::definition::change::Change;
use fahao_core::protocol::ledger::{Claim, Effect, Placed};
use fahao_core::record::HoldId;
use fahao_node::{Event, Resumption};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::reply::Reply;
use super::route::Outcome;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EntriesBody {
    /// Up to 1,000 entries of an earlier system. All are written, or none.
    entries: Vec<Claim>,
    /// Only say what that would do.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeBody {
    /// The numbers that were given out and that the ledger may lack: at least the last of each series and period.
    issued: Vec<Claim>,
    /// Stay stopped, since another request will bring more.
    #[serde(default)]
    more: bool,
    /// The `stop` of a preview. With it, a request that is late or repeated cannot end a later stop.
    #[schemars(with = "Option<u64>")]
    stop: Option<HoldId>,
}

#[derive(Serialize, JsonSchema)]
pub struct ResumePreview {
    /// One for each in the request, in that order.
    entries: Vec<Placed>,
    /// Which stop of the ledger this is about.
    #[schemars(with = "u64")]
    stop: HoldId,
}

#[derive(Serialize, JsonSchema)]
pub struct Placements {
    /// One for each in the request, in that order.
    entries: Vec<Placed>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClosedPeriod {
    /// Such as `2026` or `2026-12`.
    period: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Erased {
    /// How many entries of the series have no reference now.
    erased: u64,
}

pub async fn import_entries(call: &Call<'_>) -> Outcome {
    let EntriesBody { entries: claims, dry_run } = call.body()?;
    let entries = call.node().admin.import_entries(call.name(), &claims, dry_run).await?;
    let written =
        claims.iter().zip(&entries).filter(|(_, placed)| !dry_run && placed.effect != Effect::Known);
    if let Some((first, placed)) = written.clone().next() {
        let changes = vec![Change::new("entries", (), written.count())];
        call.note(Event {
            key: placed.key.clone(),
            subject: Some(first.id.clone()),
            changes,
            ..Event::default()
        });
    }
    Ok(Reply::json(&Placements { entries }))
}

pub async fn close_period(call: &Call<'_>) -> Outcome {
    let ClosedPeriod { period } = call.body()?;
    Ok(Reply::json(&ClosedPeriod { period: call.node().admin.close_period(call.name(), &period).await? }))
}

pub async fn erase(call: &Call<'_>) -> Outcome {
    let erased = call.node().admin.erase(call.name(), call.query_bytes("key")?.as_deref()).await?;
    let (key, changes) = (call.query("key")?.map(String::from), vec![Change::new("erased", (), erased)]);
    call.note(Event { key, changes, ..Event::default() });
    Ok(Reply::json(&Erased { erased }))
}

pub async fn preview_resume(call: &Call<'_>) -> Outcome {
    let ResumeBody { issued, stop, .. } = call.body()?;
    let (stop, entries) = call.node().admin.resume(call.name(), &issued, Resumption::DryRun, stop).await?;
    Ok(Reply::json(&ResumePreview { entries, stop }))
}

pub async fn resume(call: &Call<'_>) -> Outcome {
    let ResumeBody { issued, more, stop } = call.body()?;
    call.node()
        .admin
        .resume(call.name(), &issued, if more { Resumption::More } else { Resumption::Last }, stop)
        .await?;
    let changes = vec![Change::new("claims", (), issued.len()), Change::new("stopped", true, more)];
    call.note(Event { changes, ..Event::default() });
    super::admin::show(call).await
}
