//! Definitions as a file keeps them: exporting, comparing and applying.

use std::collections::BTreeMap;

use fahao_core::definition::Definition;
use fahao_core::definition::change::Change;
use fahao_node::Filter;
use schemars::JsonSchema;
use serde::Serialize;

use super::call::Call;
use super::reply::Reply;
use super::route::Outcome;

/// One page of definitions.
#[serde_with::skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct DefinitionPage {
    /// By name.
    sequences: BTreeMap<String, Definition>,
    /// Pass this as `after` for the next page. Absent on the last.
    next: Option<String>,
}

/// How a sequence differs from a definition.
#[serde_with::skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct Difference {
    /// From what it has, or had, to what the definition says.
    changes: Vec<Change>,
    /// Why it cannot be made so, if it cannot.
    refusal: Option<String>,
}

pub async fn export(call: &Call<'_>) -> Outcome {
    let viewer = call.viewer();
    let page = call.node().report.list(&call.after()?, Filter::default(), call.limit()?, viewer).await;
    if page.partial {
        Err(fahao_core::error!(
            StoreUnavailable,
            "the store is out of use, so sequences would be missing; try again"
        ))?;
    }
    let is_covered = |name: &str| viewer.rights.is_none_or(|rights| rights.covers(name));
    let usable = page.sequences.into_iter().filter(|view| !view.is_unreadable && is_covered(&view.name));
    let sequences = usable.map(|view| (view.name, view.definition)).collect();
    Ok(Reply::json(&DefinitionPage { sequences, next: page.next }))
}

pub async fn compare(call: &Call<'_>) -> Outcome {
    let comparison = call.node().admin.compare(call.name(), &call.body()?).await?;
    let refusal = comparison.refusal.map(|error| error.message().into());
    Ok(Reply::json(&Difference { changes: comparison.changes, refusal }))
}

pub async fn apply(call: &Call<'_>) -> Outcome {
    let changes = call.node().admin.apply(call.name(), &call.body()?).await?;
    Ok(Reply::json(&Difference { changes, refusal: None }))
}
