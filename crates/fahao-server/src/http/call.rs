//! A request as a handler sees it.

use std::borrow::Cow;
use std::net::SocketAddr;
use std::sync::Arc;

use fahao_core::keys::{KeyName, check_database};
use fahao_core::limits::{MAX_NAME_CHARS, check_limit};
use fahao_core::{Result, error, notation, refuse};
use fahao_node::{Event, Generator, Node, Viewer};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::form_urlencoded;

use super::wire::Request;
use crate::app::App;
use crate::service::{Caller, Need, Service};

const DEFAULT_PAGE: u64 = 100;

pub struct Call<'a> {
    pub app: &'a App,
    pub request: &'a Request<'a>,
    pub peer: SocketAddr,
    /// What stood for the `{…}` parts of the route, decoded. A `{key}` or `{ref}` is left out, since it need not be text.
    pub parts: Vec<Cow<'a, str>>,
    pub caller: Caller,
    /// What the handler has changed, for the audit.
    pub noted: Mutex<Vec<Event>>,
}

pub fn decode_segment(segment: &str) -> Result<Cow<'_, str>> {
    percent_decode_str(segment)
        .decode_utf8()
        .map_err(|_| error!(BadRequest, "the path is not UTF-8 once decoded; escape names as UTF-8"))
}

impl<'a> Call<'a> {
    pub fn new(app: &'a App, request: &'a Request<'a>, peer: SocketAddr) -> Self {
        Self { app, request, peer, parts: Vec::new(), caller: Caller::default(), noted: Mutex::default() }
    }

    /// The route's first part.
    pub fn name(&self) -> &str {
        self.parts.first().map_or("", |name| name)
    }

    /// The bytes of the route's `{key}` or `{ref}`, which both stand fifth.
    pub fn bytes(&self) -> Vec<u8> {
        percent_decode_str(self.request.path.split('/').nth(5).unwrap_or_default()).collect()
    }

    pub fn service(&self) -> &Service {
        &self.app.service
    }

    pub fn node(&self) -> &Node {
        &self.app.service.node
    }

    /// Finds out who has sent it with `token`.
    pub async fn identify(&mut self, token: Option<&str>) {
        self.caller = self.service().caller(token, self.request.source()).await;
    }

    pub async fn authorize(&self, need: Need, name: &str) -> Result<()> {
        self.service().authorize(&self.caller, need, name).await
    }

    pub fn viewer(&self) -> Viewer<'_> {
        self.service().viewer(&self.caller)
    }

    /// The generator that the route names.
    pub async fn generator(&self) -> Result<Arc<Generator>> {
        self.node().generators.open(self.name()).await
    }

    /// The same, or for a retired ledger one that only reads.
    pub async fn generator_to_read(&self) -> Result<Arc<Generator>> {
        self.node().generators.open_to_read(self.name()).await
    }

    /// Has the audit keep `event`. The router adds who, when, and the route's name.
    pub fn note(&self, event: Event) {
        self.noted.lock().push(event);
    }

    /// The query parameter `key`, which may be given once.
    pub fn query(&self, key: &str) -> Result<Option<Cow<'_, str>>> {
        let values = form_urlencoded::parse(self.request.query.as_bytes()).filter(|(given, _)| given == key);
        only(key, values.map(|(_, value)| value))
    }

    /// The same as bytes, which need not be text.
    pub fn query_bytes(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let pairs = self.request.query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let values = pairs.filter(|(given, _)| *given == key);
        only(key, values.map(|(_, value)| percent_decode_str(&value.replace('+', " ")).collect()))
    }

    /// The key of a keyed sequence that the query names, if it names one.
    pub fn key(&self) -> Result<Option<KeyName>> {
        let database = self.database()?.into();
        self.query_bytes("key")?.map(|key| KeyName::new(database, &key)).transpose()
    }

    /// The space of keys that the query names.
    pub fn database(&self) -> Result<u8> {
        check_database(self.number("db")?.unwrap_or(0))
    }

    /// How many entries a page is to have.
    pub fn limit(&self) -> Result<usize> {
        check_limit(self.number("limit")?.unwrap_or(DEFAULT_PAGE))
    }

    pub fn number(&self, key: &str) -> Result<Option<u64>> {
        let parse = |text: Cow<'_, str>| {
            text.parse().map_err(|_| error!(BadRequest, "{key} must be a whole number, not {text:?}"))
        };
        self.query(key)?.map(parse).transpose()
    }

    pub fn switch(&self, key: &str) -> Result<bool> {
        self.query(key)?
            .map_or(Ok(false), |given| given.parse())
            .map_err(|_| error!(BadRequest, "{key} is true or false"))
    }

    /// The name after which a page begins.
    pub fn after(&self) -> Result<Cow<'_, str>> {
        let after = self.query("after")?.unwrap_or_default();
        if after.contains('\0') || after.chars().count() > MAX_NAME_CHARS {
            refuse!(BadRequest, "after must be the name of a sequence; pass the `next` of the previous page");
        }
        Ok(after)
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T> {
        let body: Value = notation::from_json(&self.request.body)?;
        // serde would fill a struct from a list, by the order of its fields.
        if !body.is_object() {
            refuse!(BadRequest, "the body must be a JSON object; write its keys between {{ and }}");
        }
        notation::from_value(body)
    }
}

fn only<T>(key: &str, mut values: impl Iterator<Item = T>) -> Result<Option<T>> {
    match (values.next(), values.next()) {
        (_, Some(_)) => refuse!(BadRequest, "{key} is given more than once; give it once"),
        (first, None) => Ok(first),
    }
}

/// The one of `offers` that `accept` ranks highest, the earliest among equals; `None` if it rules all out.
pub fn negotiate<'a>(accept: &str, offers: &[&'a str]) -> Option<&'a str> {
    let rank = |offer: &str| {
        let essence = offer.split(';').next().unwrap_or(offer);
        let ranges = accept.split(',').filter_map(|range| {
            let mut parts = range.split(';').map(str::trim);
            let exactness = match parts.next()? {
                "*/*" | "" => 0,
                range if range.strip_suffix('*').is_some_and(|kind| essence.starts_with(kind)) => 1,
                range if range.eq_ignore_ascii_case(essence) => 2,
                _ => return None,
            };
            let quality = parts.find_map(|part| part.strip_prefix("q=")?.parse::<f32>().ok()).unwrap_or(1.0);
            Some((exactness, (quality * 1000.0) as u32))
        });
        ranges.max().filter(|(_, quality)| *quality > 0).map(|(exactness, quality)| (quality, exactness))
    };
    offers
        .iter()
        .rev()
        .filter_map(|offer| Some((rank(offer)?, *offer)))
        .max_by_key(|(rank, _)| *rank)
        .map(|(_, offer)| offer)
}
