//! Looking at the keys of a sequence, and importing them.

use fahao_client::path_segment;
use fahao_core::definition::change::Change;
use fahao_core::keys::KeyName;
use fahao_core::notation::Big;
use fahao_core::protocol::keyed::Standing;
use fahao_node::{Event, Imported, RedisCounter};
use percent_encoding::{percent_decode, percent_decode_str};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::reply::Reply;
use super::route::Outcome;

/// A key that exists.
#[serde_with::skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct KeyView {
    /// The key, or the field in a list of a hash's fields.
    key: String,
    /// Set if the key is not UTF-8, and is therefore escaped as in a URL.
    escaped: Option<bool>,
    /// Set if it is a hash of counters.
    hash: Option<bool>,
    /// Its last number, within this period if the sequence has `reset`. A hash has 0.
    last: Big,
    /// How long it has left, if it expires.
    ttl_ms: Option<i64>,
}

/// One page of keys.
#[serde_with::skip_serializing_none]
#[derive(Serialize, JsonSchema)]
pub struct KeyList {
    /// In byte order. Keys that have ended make a page shorter, or empty.
    keys: Vec<KeyView>,
    /// Pass this as `after` for the next page. Absent on the last.
    next: Option<String>,
}

/// Counters of a Redis.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImportBody {
    keys: Vec<ImportedKey>,
    /// Only say what would happen.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ImportedKey {
    /// Its key in Redis, escaped as in a URL.
    key: String,
    /// Its field, escaped likewise, if that key is a hash.
    field: Option<String>,
    /// Its value.
    last: Big,
    /// How long it has left, if it expires.
    ttl_ms: Option<u64>,
}

/// What became of them.
#[derive(Default, Serialize, JsonSchema)]
pub struct ImportView {
    /// How many were new or lower here.
    raised: u64,
    /// How many were that high already.
    unchanged: u64,
    /// The others.
    left_out: Vec<LeftOut>,
}

#[derive(Serialize, JsonSchema)]
struct LeftOut {
    /// As it was given.
    key: String,
    /// Why, and what to do.
    detail: String,
}

/// What callers name `key` by.
fn own_bytes(key: &KeyName) -> &[u8] {
    key.in_hash().map_or(key.bytes(), |(_, field)| field)
}

impl KeyView {
    fn new(key: &KeyName, Standing { last, is_hash, ttl_ms }: Standing) -> Self {
        let text = str::from_utf8(own_bytes(key)).ok();
        let key = text.map_or_else(|| path_segment(own_bytes(key)), String::from);
        Self {
            key,
            escaped: text.is_none().then_some(true),
            hash: is_hash.then_some(true),
            last: Big(last),
            ttl_ms,
        }
    }
}

pub async fn show_key(call: &Call<'_>) -> Outcome {
    let key = KeyName::new(call.database()?.into(), &call.bytes())?;
    let generator = call.generator().await?;
    Ok(Reply::json(&KeyView::new(&key, generator.look_up_key(&key).await?)))
}

pub async fn list_keys(call: &Call<'_>) -> Outcome {
    let after: Vec<u8> = percent_decode(&call.query_bytes("after")?.unwrap_or_default()).collect();
    let (generator, database) = (call.generator().await?, call.database()?);
    let page = match call.query_bytes("hash")? {
        Some(hash) => {
            let hash = (generator, KeyName::new(database.into(), &hash)?);
            call.node().generators.list_fields(hash, &after, call.limit()?).await?
        }
        None => generator.list_keys(&KeyName::before(database, &after), call.limit()?).await?,
    };
    // Most keys are their own cursors.
    let cursor = |key: KeyName| match str::from_utf8(own_bytes(&key)) {
        Ok(text) if !text.contains('%') => text.into(),
        _ => path_segment(own_bytes(&key)),
    };
    let keys = page.keys.iter().map(|(key, standing)| KeyView::new(key, *standing)).collect();
    Ok(Reply::json(&KeyList { keys, next: page.next.map(cursor) }))
}

pub async fn import_keys(call: &Call<'_>) -> Outcome {
    let ImportBody { keys, dry_run } = call.body()?;
    let counter = |given: &ImportedKey| RedisCounter {
        word: percent_decode_str(&given.key).collect(),
        field: given.field.as_ref().map(|field| percent_decode_str(field).collect()),
        last: given.last.0,
        ttl_ms: given.ttl_ms.map(|ttl_ms| ttl_ms.try_into().unwrap_or(i64::MAX)),
    };
    let counters: Vec<_> = keys.iter().map(counter).collect();
    let outcomes = call.node().admin.import(call.name(), call.database()?.into(), &counters, dry_run).await?;
    let mut view = ImportView::default();
    for (ImportedKey { key, .. }, outcome) in keys.into_iter().zip(outcomes) {
        match outcome {
            Imported::Raised => view.raised += 1,
            Imported::Unchanged => view.unchanged += 1,
            Imported::LeftOut(error) => view.left_out.push(LeftOut { key, detail: error.message().into() }),
        }
    }
    if view.raised > 0 {
        call.note(Event { changes: vec![Change::new("keys_raised", (), view.raised)], ..Event::default() });
    }
    Ok(Reply::json(&view))
}
