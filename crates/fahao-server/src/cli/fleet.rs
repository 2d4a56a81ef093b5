//! `fahao ready`, `fahao nodes` and `fahao recoveries`

use fahao_core::{Result, error};
use serde_json::Value;

use super::client::Client;
use super::output::{cell, table};

pub async fn ready(client: Client) -> Result<()> {
    // The probe needs no token.
    let ready = client.send("GET", "/readyz", None).await;
    ready.map_err(|error| error!(Unavailable, "the node is not ready: {}", error.message()))?;
    let node = if client.json { client.send("GET", "/v1/node", None).await? } else { Value::Null };
    client.show(&node, |_| "ready".into());
    Ok(())
}

pub async fn nodes(client: Client) -> Result<()> {
    const COLUMNS: &[(&str, &str)] = &[
        ("NAME", "/name"),
        ("STATE", "/state"),
        ("HEALTH", "/health"),
        ("ADDRESS", "/address"),
        ("VERSION", "/version"),
        ("STARTED", "/started"),
        ("IDS/S", "/rate"),
        ("CAUSES", "/causes"),
    ];
    let reply = client.send("GET", "/v1/nodes", None).await?;
    let mut nodes = reply["nodes"].clone();
    for node in nodes.as_array_mut().into_iter().flatten() {
        let causes = node["causes"].as_array().into_iter().flatten();
        node["causes"] =
            causes.map(|cause| format!("{} ({})", cell(&cause["topic"]), cause["count"])).collect();
    }
    client.show(&reply, |_| table(COLUMNS, &nodes));
    if reply["partial_rates"] == true {
        eprintln!("fahao: the rates leave out private sequences; a token for * shows all");
    }
    Ok(())
}

pub async fn recoveries(client: Client) -> Result<()> {
    const COLUMNS: &[(&str, &str)] = &[
        ("STORE", "/store"),
        ("CLOSED", "/closed"),
        ("CAUSE", "/cause"),
        ("OUTCOME", "/outcome"),
        ("LOST MS", "/lost_ms"),
        ("SKIPPED", "/counters_skipped"),
        ("REFUSED", "/counters_refused"),
        ("MISSING", "/missing"),
        ("ANSWERED", "/answered"),
    ];
    client.show(&client.send("GET", "/v1/recoveries", None).await?, |reply| match &reply["recoveries"] {
        none if none[0].is_null() => "No store has needed a recovery.".into(),
        recoveries => table(COLUMNS, recoveries),
    });
    Ok(())
}
