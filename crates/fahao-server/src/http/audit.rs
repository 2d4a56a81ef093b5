//! Recording changes in the log and the audit, and reading that.

use fahao_core::Code;
use fahao_core::definition::change::{self, Change};
use fahao_node::Event;
use serde_json::{Map, Value};

use super::call::Call;
use super::reply::Reply;
use super::route::{Outcome, Route, Trace};

/// How much of a request's body is logged, and of one value is kept.
const MOST_BYTES: usize = 2048;

fn sender<'a>(call: &'a Call<'_>) -> &'a str {
    call.caller.rights().map_or("", |rights| &rights.name)
}

fn kept_body<'a>(route: &Route, call: &'a Call<'_>) -> &'a [u8] {
    // Other bodies hold callers' references, or a store's password.
    if route.trace == Trace::Noted { &[] } else { &call.request.body }
}

/// Logs a change, or an attempt at one.
pub fn log(route: &Route, call: &Call<'_>, failed: Option<Code>) {
    let (action, path, name, by, from) =
        (route.id, route.path, call.name(), sender(call), call.peer.to_string());
    let body = kept_body(route, call);
    let body = String::from_utf8_lossy(&body[..body.len().min(MOST_BYTES)]);
    let failed = failed.map(|code| code.as_str());
    tracing::info!(action, name, by, from, path, body = &*body, failed, "administrative change");
}

/// Runs the handler of a change, and records what it did.
pub async fn run(route: &Route, call: &Call<'_>) -> Outcome {
    let (admin, name) = (&call.node().admin, call.name());
    let before = if route.trace == Trace::Settings { admin.settings(name).await? } else { Map::new() };
    let outcome = (route.handler)(call).await;

    let failed = outcome.as_ref().err().map(|problem| problem.code);
    let (by, action, path, body) = (sender(call), route.id, route.path, kept_body(route, call));
    log(route, call, failed);

    let keys: Map<String, Value> = serde_json::from_slice(body).unwrap_or_default();
    let mut events = std::mem::take(&mut *call.noted.lock());
    let of_changes = |changes| Event { changes, ..Event::default() };
    match route.trace {
        _ if call.body::<Value>().is_ok_and(|body| body["dry_run"] == true) => events.clear(),
        // One that the store has failed may have been carried out in part.
        _ if failed.is_some_and(|code| code.status() < 500) => {}
        Trace::Settings if failed.is_none() => {
            let changes = change::between(&before, &admin.known_settings(name));
            events.extend((!changes.is_empty()).then(|| of_changes(changes)));
        }
        Trace::Noted if failed.is_none() || !events.is_empty() => {}
        _ => events.push(of_changes(change::between(&Map::new(), &keys))),
    }
    let names_sequence = ["/v1/sequences/", "/v1/ledgers/"].iter().any(|start| path.starts_with(start));
    for mut event in events {
        let named = if names_sequence { &mut event.sequence } else { &mut event.subject };
        *named = named.take().or(call.parts.first().map(|name| name.to_string()));
        event.changes.iter_mut().for_each(shorten);
        let (by, action, address) = (by.into(), action.into(), Some(call.peer.ip().to_string()));
        admin.audit.record(Event { by, action, address, failed, ..event }).await;
    }
    outcome
}

fn shorten(Change { from, to, .. }: &mut Change) {
    for value in [from, to] {
        let text = value.to_string();
        if text.len() > MOST_BYTES {
            *value = format!("{}…", &text[..text.floor_char_boundary(MOST_BYTES)]).into();
        }
    }
}

pub async fn audit(call: &Call<'_>) -> Outcome {
    let (before, sequence) = (call.number("after")?.unwrap_or(u64::MAX), call.query("sequence")?);
    let may_see = |event: &Event| {
        let rights = call.caller.rights();
        rights.is_some_and(|rights| {
            event.sequence.as_ref().map_or(rights.allows_all(), |name| rights.covers(name))
        })
    };
    let wanted = |event: &Event| {
        may_see(event) && (sequence.is_none() || event.sequence.as_deref() == sequence.as_deref())
    };
    Ok(Reply::json(&call.node().admin.audit.page(before, call.limit()?, wanted).await?))
}
