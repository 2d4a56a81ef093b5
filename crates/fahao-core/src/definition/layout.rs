//! A snowflake's layout as users write it: the name of a preset, or every field.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::notation::{self, instant, parse_instant};
use crate::{Error, error};

/// The fields of a snowflake, from the top: time, datacenter, worker, sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layout {
    /// The unit of the time field.
    pub tick: Duration,
    /// When the time field was 0.
    pub epoch_unix_ms: i64,
    /// The width of the time field.
    pub time_bits: u8,
    /// The width of the datacenter field.
    pub datacenter_bits: u8,
    /// The width of the worker field.
    pub worker_bits: u8,
    /// The width of the sequence field.
    pub sequence_bits: u8,
}

impl Layout {
    /// Leaf's: milliseconds since 2010 in 41 bits, 10 worker bits and 12 sequence bits.
    pub const LEAF: Self = Self {
        tick: Duration::from_millis(1),
        epoch_unix_ms: 1_288_834_974_657,
        time_bits: 41,
        datacenter_bits: 0,
        worker_bits: 10,
        sequence_bits: 12,
    };
    /// Twitter's: as Leaf's, with 5 datacenter bits and 5 worker bits.
    pub const TWITTER: Self = Self { datacenter_bits: 5, worker_bits: 5, ..Self::LEAF };
    /// Exact as a JavaScript number: tenths of a second since 2025 in 34 bits, 7 worker bits and
    /// 12 sequence bits.
    pub const JS53: Self = Self {
        tick: Duration::from_millis(100),
        epoch_unix_ms: 1_735_689_600_000,
        time_bits: 34,
        worker_bits: 7,
        ..Self::LEAF
    };
}

const PRESETS: [(&str, Layout); 3] =
    [("leaf", Layout::LEAF), ("twitter", Layout::TWITTER), ("js53", Layout::JS53)];

impl FromStr for Layout {
    type Err = Error;

    /// Reads the name of a preset, or the JSON form.
    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim_start().starts_with('{') {
            return notation::from_json(text.as_bytes());
        }
        let preset = PRESETS.iter().find(|(name, _)| *name == text).map(|(_, layout)| *layout);
        preset.ok_or_else(|| {
            error!(BadRequest, "no layout is named {text:?}; use leaf, twitter or js53, or give the widths")
        })
    }
}

/// Every field of a layout.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Widths {
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    tick: Duration,
    /// An instant with its zone, or Unix milliseconds.
    epoch: Epoch,
    time_bits: u8,
    #[serde(default)]
    datacenter_bits: u8,
    worker_bits: u8,
    sequence_bits: u8,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "an instant such as \"2026-01-01T00:00:00Z\"")]
enum Epoch {
    Text(String),
    UnixMs(i64),
}

impl Serialize for Layout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some((name, _)) = PRESETS.iter().find(|(_, preset)| preset == self) {
            return serializer.serialize_str(name);
        }
        let Self { tick, epoch_unix_ms, time_bits, datacenter_bits, worker_bits, sequence_bits } = *self;
        let epoch = Epoch::Text(instant(epoch_unix_ms).to_string());
        Widths { tick, epoch, time_bits, datacenter_bits, worker_bits, sequence_bits }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Layout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Layout;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("leaf, twitter, js53, or a table of tick, epoch and widths")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Layout, E> {
                text.parse().map_err(|error: Error| E::custom(error.message()))
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Layout, A::Error> {
                let Widths { tick, epoch, time_bits, datacenter_bits, worker_bits, sequence_bits } =
                    Widths::deserialize(de::value::MapAccessDeserializer::new(map))?;
                let epoch = match epoch {
                    Epoch::Text(text) => text,
                    Epoch::UnixMs(unix_ms) => unix_ms.to_string(),
                };
                let epoch_unix_ms =
                    parse_instant(&epoch).map_err(|error| de::Error::custom(error.message()))?;
                Ok(Layout { tick, epoch_unix_ms, time_bits, datacenter_bits, worker_bits, sequence_bits })
            }
        }
        deserializer.deserialize_any(Either)
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Layout {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Layout".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let presets = PRESETS.map(|(name, _)| name);
        schemars::json_schema!({ "anyOf": [{ "enum": presets }, generator.subschema_for::<Widths>()] })
    }
}
