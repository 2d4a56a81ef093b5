//! What a user says a sequence is. [`Plan`](crate::plan::Plan) checks it.

pub mod change;
mod layout;
mod options;

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::layout::{Layout, LayoutField};
pub use self::options::{Access, ClockPolicy, Encoding, Kind, OnLoss, Reset, Scramble, WhenEmpty, Workers};
use crate::{Error, notation};

/// The definition of a sequence. Start from a kind and set fields, or parse the JSON that the
/// HTTP API takes. A field left at `None` takes its default.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, expecting = "a definition such as {\"kind\":\"segment\"}")]
#[non_exhaustive]
pub struct Definition {
    /// How IDs are made. Default: `segment`.
    pub kind: Kind,
    /// Any note, of up to 256 characters.
    pub description: Option<String>,
    /// Whether a server asks callers for a token. Default: `open`.
    pub access: Option<Access>,
    /// The most IDs that one server gives out in a time, such as `5000000/1h`, or `none`. Default: for a
    /// counter a hundredth of its numbers an hour, and at least 20 million.
    pub quota: Option<String>,

    /// The first number of a counter. A ledger with `reset` begins so only in its first period. Default: 1.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<notation::Big>"))]
    pub start: Option<u64>,
    /// The last number of a counter. Default: 2^63 - 2.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<notation::Big>"))]
    pub max: Option<u64>,
    /// The fewest IDs that a node reserves at once. Default: 1000, or less in a small number space.
    pub step: Option<u64>,
    /// The most IDs that a node reserves at once. Default: 100 million, or a hundredth of the number space.
    pub max_step: Option<u64>,
    /// How long the IDs that a node holds should last. Default: 10 minutes.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub runway: Option<Duration>,
    /// The named store that holds the counter or the worker slots. Default: the main store, or for
    /// slots the coordinator if there is one.
    pub store: Option<String>,
    /// The distance between the IDs of one stripe.
    pub stride: Option<u64>,
    /// For each named store, the remainder that its IDs leave when divided by `stride`.
    pub stripes: Option<BTreeMap<String, u64>>,
    /// The remainder that is left to a table's own `AUTO_INCREMENT` or sequence, and that no stripe can take.
    pub database_offset: Option<u64>,
    /// The least that a counter skips when its store has lost writes and a node does not answer.
    /// Default: a million, for keys 1,000, or a tenth of what is left where that is less.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<notation::Big>"))]
    pub margin: Option<u64>,
    /// What a counter does then. Default: `skip`.
    pub on_loss: Option<OnLoss>,

    /// Count separately for each key that callers name. For a strict sequence or a ledger.
    pub keyed: Option<bool>,
    /// Let callers delete keys and have them expire, after which they start over.
    pub expire: Option<bool>,
    /// The named stores over which the keys are hashed.
    pub spread: Option<Vec<String>>,

    /// The bits of a snowflake. Default: Leaf's.
    pub layout: Option<Layout>,
    /// Where a new worker number comes from. Default: the lowest unused.
    pub workers: Option<Workers>,
    /// Worker numbers that other generators use and no node takes, such as `0-31,64`. The datacenter
    /// counts as the number's highest bits.
    pub reserved_workers: Option<String>,
    /// How many neighbouring worker numbers each node holds, for that many times the IDs a tick: a power of two.
    pub workers_each: Option<u64>,
    /// How far IDs may run ahead of the generator's time. Default: 1 second, or 10 minutes if cached.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub max_lead: Option<Duration>,
    /// What to do while the clock is behind. Default: what the node is configured to do.
    pub on_clock_back: Option<ClockPolicy>,
    /// Serve from a ring of ticks that is filled ahead, without reading the clock.
    pub cached: Option<bool>,
    /// The ring holds 2 to this power ticks. Default: 3.
    pub boost_power: Option<u8>,
    /// The ring is refilled when this percentage is left. Default: 50.
    pub padding_factor: Option<u8>,
    /// How often an idle ring drops its stale ticks. Default: 1 second.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub schedule_interval: Option<Duration>,
    /// What a caller who finds the ring empty does. Default: `wait`.
    pub when_empty: Option<WhenEmpty>,

    /// The UUID version: 1, 3, 4, 5, 6, 7, or 8 for one that rises in SQL Server's order. Default: 7.
    pub version: Option<u8>,
    /// For versions 3 and 5: a UUID, or `dns`, `url`, `oid` or `x500`.
    pub namespace: Option<String>,
    /// How a UUID is written. Default: `hyphenated`.
    pub encoding: Option<Encoding>,
    /// The type that a TypeID begins with, such as `user`. Default: none.
    pub prefix: Option<String>,

    /// Hide the order of IDs with a keyed bijection.
    pub scramble: Option<Scramble>,
    /// A template such as `ORD{date:%Y%m%d}{id:6}{check}`. Only a ledger's may change, or have `{label}`.
    pub format: Option<String>,
    /// Count from 1 again in each period.
    pub reset: Option<Reset>,
    /// With a yearly reset: the month and day on which the year begins, such as `04-01`.
    pub year_starts: Option<String>,
    /// The time zone of dates and periods, such as `Asia/Shanghai`. Default: UTC.
    pub zone: Option<String>,
    /// How many of an ID's lowest bits hold the shard that the caller names.
    pub shard_bits: Option<u8>,
}

impl Definition {
    /// A sequence of `kind`, with every default.
    pub fn new(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }
}

impl FromStr for Definition {
    type Err = Error;

    /// Reads the JSON form.
    fn from_str(json: &str) -> Result<Self, Error> {
        notation::from_json(json.as_bytes())
    }
}
