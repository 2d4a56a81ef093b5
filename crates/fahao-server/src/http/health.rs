//! Whether the node lives, is ready, and what ails it.

use serde_json::json;

use super::call::{Call, negotiate};
use super::reply::{JSON, Reply, TEXT};
use super::route::Outcome;

pub async fn live(_: &Call<'_>) -> Outcome {
    Ok(Reply::new(TEXT, "ok\n"))
}

pub async fn ready(call: &Call<'_>) -> Outcome {
    match call.node().report.unready() {
        Some(error) => Err(error.into()),
        None if negotiate(call.request.accept, &[TEXT, JSON]) == Some(JSON) => {
            Ok(Reply::json(&json!({"ready": true, "health": call.node().report.health()})))
        }
        None => Ok(Reply::new(TEXT, "ready\n")),
    }
}

pub async fn node(call: &Call<'_>) -> Outcome {
    let report = &call.node().report;
    Ok(Reply::json(&report.view(&report.check_up(), call.viewer())))
}
