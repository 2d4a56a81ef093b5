//! Taking a request to its route: access, parameters, memory, and the audit.

use fahao_core::delivery::Problem;
use fahao_core::limits::MAX_PAGE;
use fahao_core::{Result, error, refuse};
use url::form_urlencoded;

use super::audit;
use super::call::{Call, decode_segment};
use super::reply::Reply;
use super::route::{Outcome, Route};
use super::routes::ROUTES;
use super::wire::Request;
use crate::net::{Nature, Purpose, Share};
use crate::service::Need;

/// JSON takes up to this many times its bytes once it is parsed.
const PARSED_TIMES: usize = 40;

/// The method of the route that answers `request`.
fn method<'a>(request: &Request<'a>) -> &'a str {
    match (request.method, request.path) {
        // HEAD stands for GET except where that would use up an ID.
        ("HEAD", path) if !path.starts_with("/v1/ids/") => "GET",
        // HAProxy checks with OPTIONS unless it is told otherwise.
        ("OPTIONS", "/healthz" | "/readyz") => "GET",
        (method, _) => method,
    }
}

fn find<'a>(method: &str, path: &'a str) -> Option<(&'static Route, Vec<&'a str>)> {
    ROUTES.iter().filter(|route| route.method == method).find_map(|route| Some((route, route.capture(path)?)))
}

pub fn nature(request: &Request<'_>) -> Nature {
    match find(method(request), request.path) {
        Some((route, _)) if matches!(route.path, "/healthz" | "/readyz" | "/metrics") => Nature::Probe,
        Some((route, _)) if route.changes(route.need) => Nature::Change,
        _ => Nature::Ordinary,
    }
}

pub async fn answer(mut call: Call<'_>) -> Reply {
    let (method, path) = (method(call.request), call.request.path);
    let Some((route, parts)) = find(method, path) else { return no_route(method, path) };
    let outcome = async {
        call.parts = parts.into_iter().map(decode_segment).collect::<Result<_>>()?;
        if route.need != Need::Nothing {
            call.identify(call.request.token).await;
        }
        let need = route.need_of(&call);
        if let Err(refusal) = call.authorize(need, call.name()).await {
            // Strangers must not fill the log.
            if route.changes(need) && call.caller.rights().is_some() {
                audit::log(route, &call, Some(refusal.code()));
            }
            return Err(refusal.into());
        }
        check_understood(route, call.request)?;
        run(route, need, &call).await
    };
    outcome.await.unwrap_or_else(|problem| {
        // A client that is told how to fetch instead has met no error, and neither has a probe.
        if problem.delivery.is_none() && path != "/readyz" {
            call.app.count(problem.code);
        }
        Reply::problem(&problem)
    })
}

async fn run(route: &Route, need: Need, call: &Call<'_>) -> Outcome {
    let budget = call.service().budget;
    let _body = budget.reserve(Purpose::Waiting, call.request.body.len() * PARSED_TIMES, Share::Small)?;
    let _page = match route.is_paged {
        true if route.knows("limit") => Some(budget.room_for_page(call.limit()?).await?),
        true => Some(budget.room_for_page(MAX_PAGE / 4).await?),
        false => None,
    };
    match route.changes(need) {
        true => Box::pin(audit::run(route, call)).await,
        false => (route.handler)(call).await,
    }
}

/// A caller who is ignored would take the answer for the one that they asked for.
fn check_understood(route: &Route, request: &Request<'_>) -> Result<()> {
    let mut given = form_urlencoded::parse(request.query.as_bytes());
    if let Some((unknown, _)) = given.find(|(key, _)| !route.knows(key)) {
        let known: Vec<_> = route.query.iter().map(|(key, ..)| *key).collect();
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        let unknown: String = unknown.chars().take(32).collect();
        refuse!(BadRequest, "this route has no parameter {unknown:?}; leave it out. It takes {known}");
    }
    if route.body.is_none() && !matches!(request.body.trim_ascii(), b"" | b"{}" | b"null") {
        refuse!(BadRequest, "this route takes no body; leave it out, and put any parameter in the URL");
    }
    Ok(())
}

fn no_route(method: &str, path: &str) -> Reply {
    let allowed: Vec<_> =
        ROUTES.iter().filter(|route| route.capture(path).is_some()).map(|route| route.method).collect();
    if allowed.is_empty() {
        let error = error!(
            BadRequest,
            "there is no route {path:?}; /openapi.json lists them, and a / in a name is written %2F"
        );
        return Reply::problem(&Problem { status: 404, ..error.into() });
    }
    let allowed = allowed.join(", ");
    let problem =
        Problem { status: 405, ..error!(BadRequest, "this route takes {allowed}, not {method}").into() };
    Reply { headers: format!("Allow: {allowed}\r\n"), ..Reply::problem(&problem) }
}
