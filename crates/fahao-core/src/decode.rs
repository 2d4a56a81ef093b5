//! What an ID says.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::definition::{Definition, Kind};
use crate::notation::{self, instant};
use crate::plan::{Plan, Source};
use crate::shape::Shape;
use crate::uuids::UuidFields;

/// The fields of an ID. Each kind has only some of them.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Decoded {
    /// The ID as it was issued, whichever way it was typed.
    pub id: String,
    /// The time in a snowflake or UUID.
    pub unix_ms: Option<i64>,
    /// The same, in RFC 3339.
    pub time: Option<String>,
    /// A snowflake's datacenter.
    pub datacenter: Option<u64>,
    /// A snowflake's worker.
    pub worker: Option<u64>,
    /// A snowflake's position within its tick.
    pub sequence: Option<u64>,
    /// A counter's number, within its period if it is reset.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<notation::Big>"))]
    pub counter: Option<u64>,
    /// The first day of the period.
    pub date: Option<String>,
    /// The period's name, such as `2026`, `2026-W53` or `2026-12-29T07`.
    pub period: Option<String>,
    /// The key, if the format prints it.
    pub key: Option<String>,
    /// The shard.
    pub shard: Option<u64>,
    /// A UUID's version.
    pub version: Option<u8>,
    /// A TypeID's prefix.
    pub prefix: Option<String>,
    /// The UUID within a TypeID.
    pub uuid: Option<String>,
}

/// Decodes a UUID, a ULID or a TypeID, whoever made it.
pub fn decode_uuid(text: &str) -> Result<Decoded> {
    let plan = Plan::new(&Definition::new(Kind::Uuid))?;
    decode(&plan.source, &Shape::new(plan.form, None)?, text, true)
}

/// Decodes `text`. Without `reveal`, what scrambling hides is left out.
pub fn decode(source: &Source, shape: &Shape, text: &str, reveal: bool) -> Result<Decoded> {
    let mut decoded = Decoded::default();
    if let Source::Uuid(plan) = source {
        let UuidFields { uuid, version, unix_ms, prefix } = plan.read(text)?;
        decoded.version = version;
        decoded.unix_ms = unix_ms;
        decoded.prefix = prefix.map(String::from);
        decoded.uuid = prefix.map(|_| uuid.to_string());
        plan.write(uuid, &mut decoded.id);
    } else {
        let parts = shape.read(text)?;
        (decoded.id, decoded.shard) = (parts.text, parts.shard);
        decoded.key = parts.key;
        if let Some((periods, period)) = shape.form().periods().zip(parts.period) {
            decoded.date = Some(periods.beginning(period).date().to_string());
            decoded.period = Some(periods.name(period));
        }
        match source {
            _ if shape.form().is_scrambled() && !reveal => {}
            Source::Snowflake(plan) => {
                let fields = plan.layout.split(parts.raw);
                decoded.unix_ms = Some(plan.bits.start_ms(fields.tick));
                decoded.datacenter = Some(fields.datacenter);
                decoded.worker = Some(fields.worker);
                decoded.sequence = Some(fields.sequence);
            }
            _ => decoded.counter = Some(parts.raw),
        }
    }
    // A ULID reaches past the last year of the calendar.
    let datable = decoded.unix_ms.filter(|unix_ms| instant(*unix_ms).as_millisecond() == *unix_ms);
    decoded.time = datable.map(|unix_ms| format!("{:.3}", instant(unix_ms)));
    Ok(decoded)
}
