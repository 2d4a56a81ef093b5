//! Taking, leasing and decoding IDs.

use std::time::Duration;

use fahao_client::path_segment;
use fahao_core::delivery::{LeaseRequest, Request, STORE_HEADER};
use fahao_core::error;
use fahao_core::notation::millis;
use fahao_core::token::Role;
use fahao_runtime::DEADLINE;
use schemars::JsonSchema;
use serde::Serialize;

use super::call::{Call, negotiate};
use super::reply::{JSON, Reply, TEXT};
use super::route::Outcome;
use crate::service::Need;

const DEFAULT_LEASE: u64 = 1000;

/// IDs, as strings so that JavaScript keeps every digit.
#[derive(Serialize, JsonSchema)]
pub struct IdList<'a> {
    ids: Vec<&'a str>,
}

/// Answers within `wait_ms`, so that a caller with a short time-out still learns that the store is the cause.
pub async fn in_time(call: &Call<'_>, answer: impl Future<Output = Outcome>) -> Outcome {
    let Some(wait_ms) = call.number("wait_ms")? else { return answer.await };
    if wait_ms > millis(DEADLINE) {
        Err(error!(BadRequest, "wait_ms is at most {}, not {wait_ms}", millis(DEADLINE)))?;
    }
    let late = |_| error!(StoreUnavailable, "the store granted no IDs within {wait_ms} ms; try again");
    tokio::time::timeout(Duration::from_millis(wait_ms), answer).await.map_err(late)?
}

pub async fn draw(call: &Call<'_>) -> Outcome {
    in_time(call, drawn(call)).await
}

pub async fn lease(call: &Call<'_>) -> Outcome {
    in_time(call, leased(call)).await
}

async fn drawn(call: &Call<'_>) -> Outcome {
    let (name, key) = (call.query("name")?, call.key()?);
    let request = Request {
        shard: call.number("shard")?,
        name: name.as_deref(),
        key: key.as_ref(),
        ..Request::of(call.number("count")?.unwrap_or(1))
    };
    if call.switch("numeric")? {
        call.node().generators.open(call.name()).await?.check_numeric(request.key)?;
    }
    let (ids, generator) = call.service().draw(call.name(), &call.caller, request).await?;
    if negotiate(call.request.accept, &[TEXT, JSON]) != Some(JSON) {
        return Ok(Reply::new(TEXT, ids.into_lines()));
    }
    let reply = Reply::json(&IdList { ids: String::from_utf8_lossy(&ids.into_lines()).lines().collect() });
    Ok(Reply { headers: store_header(generator.store_identity()), ..reply })
}

/// The header by which a client notices servers that do not share a store.
pub fn store_header(store: Option<String>) -> String {
    store.map(|store| format!("{STORE_HEADER}: {}\r\n", path_segment(&store))).unwrap_or_default()
}

async fn leased(call: &Call<'_>) -> Outcome {
    let request = LeaseRequest {
        count: call.number("count")?.unwrap_or(DEFAULT_LEASE),
        shard: call.number("shard")?,
        or_held: call.switch("or_held")?,
    };
    Ok(Reply::json(&call.service().lease(call.name(), &call.caller, request).await?))
}

pub async fn decode(call: &Call<'_>) -> Outcome {
    let reveal = !call.switch("validate")?;
    let id = call.parts.last().map_or("", |id| id);
    let decoder = call.node().generators.decoder(call.name()).await?;
    let decoded = decoder.decode(id, reveal)?;
    // Only now, so that anyone who may check an ID learns of a typo.
    if reveal && decoder.terms().is_scrambled {
        call.authorize(Need::Role(Role::Admin), call.name()).await?;
    }
    Ok(Reply::json(&decoded))
}

pub async fn decode_uuid(call: &Call<'_>) -> Outcome {
    Ok(Reply::json(&fahao_core::decode::decode_uuid(call.name())?))
}
