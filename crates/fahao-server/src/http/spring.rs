//! What Leaf's and TinyID's routes have in common, because both run on Spring MVC.

use std::borrow::Cow;

use askama::Template;
use fahao_core::token::Role;
use serde::Serialize;
use url::form_urlencoded;

use super::call::{Call, negotiate};
use super::reply::{Reply, retry_after};
use super::wire::reason;
use super::{leaf, tinyid};
use crate::service::Need;

pub const TEXT: &str = "text/plain;charset=UTF-8";
pub const JSON: &str = "application/json;charset=UTF-8";
pub const HTML: &str = "text/html;charset=UTF-8";
const XML: &str = "application/xml;charset=UTF-8";
const ALLOW: &str = "Allow: GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS\r\n";

#[derive(Clone, Copy)]
enum Handler {
    Segment,
    Snowflake,
    Decode,
    Rows,
    Ranges,
    TinyId,
}

/// Each route's directory, its name unless any will do, and what it needs on the sequence that it names.
const ROUTES: &[(&str, Option<&str>, Need, Handler)] = &[
    (leaf::SEGMENT, None, Need::Draw, Handler::Segment),
    (leaf::SNOWFLAKE, None, Need::Draw, Handler::Snowflake),
    ("/", Some("decodeSnowflakeId"), Need::Entry, Handler::Decode),
    ("/", Some("db"), Need::Entry, Handler::Rows),
    ("/", Some("cache"), Need::Entry, Handler::Ranges),
    (tinyid::DIRECTORY, Some("nextId"), Need::Role(Role::Draw), Handler::TinyId),
    (tinyid::DIRECTORY, Some("nextIdSimple"), Need::Role(Role::Draw), Handler::TinyId),
    (tinyid::DIRECTORY, Some("nextSegmentId"), Need::Role(Role::Draw), Handler::TinyId),
    (tinyid::DIRECTORY, Some("nextSegmentIdSimple"), Need::Role(Role::Draw), Handler::TinyId),
];

/// The reply, if the path is one of Leaf's or TinyID's. Any method but OPTIONS counts alike.
pub async fn answer(call: &mut Call<'_>) -> Option<Reply> {
    let path = single_slashes(call.request.path);
    let (directory, name) = split(&path)?;
    let is_named = |only: &Option<&str>| only.map_or(!name.is_empty(), |only| only == name);
    let Some(&(.., need, handler)) =
        ROUTES.iter().find(|(known, only, ..)| *known == directory && is_named(only))
    else {
        let is_theirs = directory.starts_with("/api/") || directory.starts_with("/tinyid/");
        return is_theirs.then(|| failure(call, 404, None, "No message available"));
    };
    if call.request.method == "OPTIONS" {
        return Some(Reply { headers: ALLOW.into(), ..Reply::new(TEXT, "") });
    }
    let token = parameter(call, "token").filter(|_| matches!(handler, Handler::TinyId));
    call.identify(token.as_deref().or(call.request.token)).await;
    Some(match (handler, call.authorize(Need::Entry, "").await) {
        (Handler::TinyId, _) => tinyid::answer(call, name, need).await,
        (_, Err(error)) => refusal(call, &error),
        (Handler::Segment, _) => leaf::segment(call, name, need).await,
        (Handler::Snowflake, _) => leaf::snowflake(call, need).await,
        (Handler::Decode, _) => leaf::decode(call).await,
        (Handler::Rows, _) => Box::pin(leaf::monitor(call, false)).await,
        (Handler::Ranges, _) => Box::pin(leaf::monitor(call, true)).await,
    })
}

/// Spring Boot's error body for an error of fahao's own.
pub fn refusal(call: &Call<'_>, error: &fahao_core::Error) -> Reply {
    noting(call, error, failure(call, error.code().status(), None, error.message()))
}

/// Spring takes doubled slashes for one, so callers whose base URL ends in a slash have never noticed.
fn single_slashes(path: &str) -> Cow<'_, str> {
    let mut path = Cow::from(path);
    while path.contains("//") {
        path = path.replace("//", "/").into();
    }
    path
}

/// A path's directory and last name, as Spring reads it: what follows `;` is dropped, and so is
/// what follows the last dot unless a slash ends the path.
fn split(path: &str) -> Option<(&str, &str)> {
    let bare = path.strip_suffix('/');
    let (directory, last) = bare.unwrap_or(path).split_at(bare.unwrap_or(path).rfind('/')? + 1);
    let last = last.split(';').next().unwrap_or(last);
    let dot = [".", "%2e", "%2E"].iter().filter_map(|dot| last.rfind(dot)).max();
    Some((directory, dot.filter(|_| bare.is_none()).map_or(last, |dot| &last[..dot])))
}

/// A parameter from the query or a form. Several values are joined by commas.
pub fn parameter(call: &Call<'_>, key: &str) -> Option<String> {
    let request = call.request;
    let is_form =
        request.method == "POST" && request.content_type.starts_with("application/x-www-form-urlencoded");
    let pairs = form_urlencoded::parse(request.query.as_bytes()).chain(form_urlencoded::parse(if is_form {
        &request.body
    } else {
        &[]
    }));
    let values: Vec<Cow<'_, str>> = pairs.filter(|(given, _)| given == key).map(|(_, value)| value).collect();
    (!values.is_empty()).then(|| values.join(","))
}

/// Bare text, under whichever type the path's suffix names or the caller prefers.
/// Only digits are safe under any.
pub fn text(call: &Call<'_>, body: impl Into<Vec<u8>>) -> Reply {
    let body = body.into();
    let is_inert = body.iter().all(|byte| byte.is_ascii_digit() || matches!(byte, b',' | b'-'));
    let preferred = match call.request.path.rsplit('.').next() {
        Some("json") => Some(JSON),
        Some("html") => Some(HTML),
        Some("xml") => Some(XML),
        _ => negotiate(call.request.accept, &[TEXT, JSON, HTML, XML, "text/xml;charset=UTF-8"]),
    };
    Reply::new(preferred.filter(|_| is_inert).unwrap_or(TEXT), body)
}

pub fn json(value: &impl Serialize) -> Reply {
    Reply { content_type: JSON, ..Reply::json(value) }
}

#[derive(Serialize, Template)]
#[template(
    source = "<!doctype html><title>{{ error }}</title><h1>{{ status }} {{ error }}</h1><p>{{ message }}</p>",
    ext = "html"
)]
struct Failure<'a> {
    timestamp: i64,
    status: u16,
    error: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    exception: Option<&'a str>,
    message: &'a str,
    path: &'a str,
}

/// Spring Boot's error body.
pub fn failure(call: &Call<'_>, status: u16, exception: Option<&str>, message: &str) -> Reply {
    let timestamp = jiff::Timestamp::now().as_millisecond();
    let failure =
        Failure { timestamp, status, error: reason(status), exception, message, path: call.request.path };
    let reply = match negotiate(call.request.accept, &[JSON, HTML]) {
        Some(HTML) => Reply::page(HTML, failure.render().unwrap_or_default()),
        _ => json(&failure),
    };
    Reply { status, ..reply }
}

/// Counts `error`, and names its code in a header, since the old bodies have no room for it.
pub fn noting(call: &Call<'_>, error: &fahao_core::Error, mut reply: Reply) -> Reply {
    call.app.count(error.code());
    reply.headers.push_str(&format!("Fahao-Error: {}\r\n", error.code()));
    reply.headers.extend(error.retry().map(|retry| retry_after(retry.seconds.get())));
    reply
}
