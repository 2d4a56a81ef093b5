//! The nodes that share this one's stores, and the stores' recoveries.

use fahao_node::{ClosedStore, Counted, RecoveryView};
use schemars::JsonSchema;
use serde::Serialize;

use super::call::Call;
use super::reply::Reply;
use super::route::Outcome;

#[derive(Serialize, JsonSchema)]
pub struct RecoveryList {
    recoveries: Vec<RecoveryView>,
    /// The stores that are closed now.
    closed: Vec<ClosedStore>,
}

pub async fn nodes(call: &Call<'_>) -> Outcome {
    let counted = match call.caller.rights() {
        Some(rights) if rights.covers_all() => Counted::All,
        _ if call.viewer().all_closed => Counted::Nothing,
        _ => Counted::Open,
    };
    Ok(Reply::json(&call.node().report.nodes(counted).await?))
}

pub async fn recoveries(call: &Call<'_>) -> Outcome {
    let (caller, mut recoveries) = (&call.caller, call.node().report.recoveries().await?);
    // A skip tells how busy a sequence is.
    let may_see = |name: &str| caller.rights().is_some_and(|rights| rights.covers(name));
    recoveries.iter_mut().for_each(|recovery| recovery.sequences.retain(|skip| may_see(&skip.sequence)));
    Ok(Reply::json(&RecoveryList { recoveries, closed: call.node().report.closed_stores().await }))
}
