//! Which keys a kind of sequence has, and which of them may change after its creation.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Definition, Kind};
use crate::limits::MAX_ID;
use crate::shape::DEFAULT_ZONE;
use crate::{Result, notation, refuse};

const COUNTER: &[&str] =
    &["start", "max", "stride", "stripes", "database_offset", "reset", "year_starts", "margin", "on_loss"];
const SEGMENT: &[&str] = &["step", "max_step", "runway"];
const KEYED: &[&str] = &["keyed", "expire", "spread"];
const SNOWFLAKE: &[&str] =
    &["layout", "workers", "workers_each", "reserved_workers", "max_lead", "on_clock_back", "cached"];
const CACHED: &[&str] = &["boost_power", "padding_factor", "schedule_interval", "when_empty"];
const NUMERIC: &[&str] = &["store", "scramble", "format", "zone", "shard_bits"];
const LEDGER: &[&str] = &["start", "max", "reset", "year_starts", "keyed", "store", "format", "zone"];
const UUID: &[&str] = &["version", "namespace", "encoding", "prefix"];
const ANY: &[&str] = &["kind", "description", "access", "quota"];
/// These have no say in which IDs exist. `max` may only rise, `expire` and `database_offset` only come,
/// and a stripe keeps its offset.
const TUNABLE: &[&[&str]] = &[
    SEGMENT,
    CACHED,
    &["description", "access", "quota", "max", "stripes", "database_offset", "margin", "on_loss", "expire"],
    &["reserved_workers", "max_lead", "on_clock_back"],
];

/// The keys that `definition` sets, with their JSON values.
pub fn keys(definition: &Definition) -> Map<String, Value> {
    match serde_json::to_value(definition) {
        Ok(Value::Object(keys)) => keys,
        _ => Map::new(),
    }
}

fn listed(lists: &[&[&str]], key: &str) -> bool {
    lists.iter().any(|list| list.contains(&key))
}

/// Refuses a key that this kind of sequence would ignore.
pub fn check_keys(definition: &Definition) -> Result<()> {
    let known: &[&[&str]] = match definition.kind {
        Kind::Segment => &[ANY, NUMERIC, COUNTER, SEGMENT],
        Kind::Strict if definition.keyed == Some(true) => &[ANY, NUMERIC, COUNTER, KEYED],
        Kind::Strict => &[ANY, NUMERIC, COUNTER],
        Kind::Snowflake if definition.cached == Some(true) => &[ANY, NUMERIC, SNOWFLAKE, CACHED],
        Kind::Snowflake => &[ANY, NUMERIC, SNOWFLAKE],
        Kind::Uuid => &[ANY, UUID],
        Kind::Ledger => &[ANY, LEDGER],
    };
    let is_off = |key: &str, value: &Value| KEYED.contains(&key) && *value == false;
    match keys(definition)
        .iter()
        .find(|(key, value)| !listed(known, key) && !is_off(key, value))
        .map(|(key, _)| key)
    {
        Some(key) if KEYED.contains(&key.as_str()) && definition.kind != Kind::Ledger => {
            refuse!(BadRequest, "{key} is for a sequence with kind = \"strict\" and keyed = true")
        }
        Some(key) if CACHED.contains(&key.as_str()) => {
            refuse!(BadRequest, "{key} is for a snowflake with cached = true")
        }
        Some(key) => refuse!(
            BadRequest,
            "a {} sequence has no {key}; remove it or choose another kind",
            definition.kind
        ),
        None => Ok(()),
    }
}

/// One key with two values. A key that is not set is null.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Change {
    /// The key.
    pub key: String,
    /// Its value before,
    pub from: Value,
    /// and after.
    pub to: Value,
}

impl Change {
    /// `key`, `from` one value `to` another.
    pub fn new(key: &str, from: impl Serialize, to: impl Serialize) -> Self {
        Self { key: key.into(), from: serde_json::json!(from), to: serde_json::json!(to) }
    }
}

/// The keys in which `new` differs from `old`.
pub fn between(old: &Map<String, Value>, new: &Map<String, Value>) -> Vec<Change> {
    let names = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
    let changed = names.filter(|key| old.get(*key) != new.get(*key));
    changed.map(|key| Change::new(key, old.get(key), new.get(key))).collect()
}

/// The keys in which two definitions differ, each with both values.
pub fn differences(old: &Definition, new: &Definition) -> Vec<(String, String)> {
    let show = |value: &Value| if value.is_null() { "unset".into() } else { value.to_string() };
    let worded =
        |Change { key, from, to }| (key.clone(), format!("{key} is {}, not {}", show(&from), show(&to)));
    between(&keys(old), &keys(new)).into_iter().map(worded).collect()
}

/// Applies a JSON merge patch (RFC 7386).
pub fn patched(definition: &Definition, patch: &Value) -> Result<Definition> {
    if !patch.is_object() {
        refuse!(BadRequest, "a change is a JSON object with the keys to set, such as {{\"step\":5000}}");
    }
    let mut value = Value::Object(keys(definition));
    json_patch::merge(&mut value, patch);
    notation::from_value(value).map(|new| with_zone_of(definition, new))
}

/// `new`, without a zone that only spells out the default of `old`. It is shown, so it may come back,
/// and must not pass for a change of a frozen key.
pub fn with_zone_of(old: &Definition, mut new: Definition) -> Definition {
    new.zone.take_if(|zone| old.zone.is_none() && zone == DEFAULT_ZONE);
    new
}

/// One difference that no change may make, if there is any.
pub fn frozen_difference(old: &Definition, new: &Definition) -> Option<String> {
    // A ledger has every ID that it has printed, so a new format is checked against those.
    let is_tunable = |key: &str| listed(TUNABLE, key) || (key == "format" && old.kind == Kind::Ledger);
    differences(old, new).into_iter().find(|(key, _)| !is_tunable(key)).map(|(_, difference)| difference)
}

/// Refuses a change that could repeat an ID. Both definitions must have their defaults filled in.
pub fn check_change(old: &Definition, new: &Definition) -> Result<()> {
    if let Some(difference) = frozen_difference(old, new) {
        refuse!(
            Conflict,
            "{difference}, and is frozen because it decides which IDs exist; use a new sequence"
        );
    }
    if let Some(max) = new.max.filter(|max| *max < old.max.unwrap_or(MAX_ID)) {
        let present = old
            .max
            .map_or("without one, only the format limits its numbers".into(), |old| format!("it is {old}"));
        refuse!(
            Conflict,
            "max can rise but not fall to {max}, since nodes may hold IDs above that; {present}"
        );
    }
    if old.expire.is_some() && new.expire.is_none() {
        refuse!(Conflict, "expire cannot be turned off, since keys may be about to end; use a new sequence");
    }
    if let Some(offset) = old.database_offset.filter(|offset| new.database_offset != Some(*offset)) {
        refuse!(Conflict, "database_offset stays {offset} for good, since rows may have those numbers");
    }
    if old.stripes.is_some() != new.stripes.is_some() {
        refuse!(Conflict, "whether a sequence has stripes is frozen; use a new sequence");
    }
    Ok(())
}
