//! Whether the node lives, is ready, and what ails it.

use std::sync::atomic::Ordering::Relaxed;

use fahao_core::error;
use serde_json::json;

use super::call::{Call, negotiate};
use super::reply::{JSON, Reply, TEXT};
use super::route::Outcome;

pub async fn live(_: &Call<'_>) -> Outcome {
    Ok(Reply::new(TEXT, "ok\n"))
}

pub async fn ready(call: &Call<'_>) -> Outcome {
    let draining =
        call.app.draining.load(Relaxed).then(|| error!(Unavailable, "this node is stopping; use another"));
    match draining.or_else(|| call.node().report.unready()) {
        Some(error) => Err(error.into()),
        None if negotiate(call.request.accept, &[TEXT, JSON]) == Some(JSON) => {
            Ok(Reply::json(&json!({"ready": true})))
        }
        None => Ok(Reply::new(TEXT, "ready\n")),
    }
}

pub async fn node(call: &Call<'_>) -> Outcome {
    let mut view = call.node().report.view(Some(call.viewer()));
    view.ready &= !call.app.draining.load(Relaxed);
    view.troubles.extend(call.node().report.private_store().filter(|_| call.app.is_exposed));
    Ok(Reply::json(&view))
}
