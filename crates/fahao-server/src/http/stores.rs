//! Closing, reopening, copying, forking and backing up a store, and changing its witness.

use fahao_core::definition::change::Change;
use fahao_core::notation::Big;
use fahao_core::protocol::recovery::Order;
use fahao_node::Event;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::reply::Reply;
use super::route::Outcome;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReopenBody {
    /// The least that every counter skips. Default: its own margin, for every ten minutes that may be lost.
    by: Option<Big>,
    /// Skip nothing: your word that the store has lost nothing.
    as_is: bool,
    /// Only say what would be done.
    dry_run: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DryRun {
    /// Only say what would be done.
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CopyBody {
    /// The URL of an empty store, as this node reaches it.
    to: String,
    /// Only check that it could be done.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Witnessed {
    /// The store's name.
    store: String,
    /// The address of its witness, if it has one now.
    witness: Option<String>,
}

pub async fn reopen(call: &Call<'_>) -> Outcome {
    let ReopenBody { by, as_is, dry_run } = call.body()?;
    let order = Order { by: by.map(|by| by.0), as_is };
    Ok(Reply::json(&call.node().recovery.reopen_by(call.name(), order, dry_run).await?))
}

pub async fn close_store(call: &Call<'_>) -> Outcome {
    let DryRun { dry_run } = call.body()?;
    Ok(Reply::json(&call.node().recovery.close(call.name(), dry_run).await?))
}

pub async fn copy_store(call: &Call<'_>) -> Outcome {
    let CopyBody { to, dry_run } = call.body()?;
    let copying = call.node().transfer.copy(call.name(), &to, dry_run).await?;
    if copying.done {
        call.note(Event {
            changes: vec![Change::new("to", (), fahao_store::redact(&to))],
            ..Event::default()
        });
    }
    Ok(Reply::json(&copying))
}

pub async fn fork_store(call: &Call<'_>) -> Outcome {
    let DryRun { dry_run } = call.body()?;
    Ok(Reply::json(&call.node().transfer.fork(call.name(), dry_run).await?))
}

pub async fn change_witness(call: &Call<'_>) -> Outcome {
    let witness = call.node().recovery.change_witness(call.name()).await?;
    Ok(Reply::json(&Witnessed { store: call.name().into(), witness }))
}

pub async fn backup(call: &Call<'_>) -> Outcome {
    let after = call.query("after")?;
    if after.is_none() {
        let by = call.caller.rights().map(|rights| &*rights.name);
        tracing::info!(by, from = call.peer.to_string(), "a backup is being read");
    }
    Ok(Reply::json(&call.node().transfer.backup_page(after.as_deref()).await?))
}
