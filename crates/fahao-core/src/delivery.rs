//! The forms in which requests, IDs and refusals travel.

use serde::{Deserialize, Serialize};

use crate::keys::KeyName;
use crate::range::{IdRange, WireRange};
use crate::uuids::{self, UuidPlan};
use crate::{Code, Error, Result, error, refuse};

/// What a caller asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// How many IDs.
    pub count: u64,
    /// For a sequence with `shard_bits`.
    pub shard: Option<u64>,
    /// For a name-based UUID.
    pub name: Option<&'a str>,
    /// For a keyed sequence.
    pub key: Option<&'a KeyName>,
    /// Refuse a sequence whose IDs are text.
    pub numeric: bool,
}

impl Request<'_> {
    /// `count` IDs.
    pub fn of(count: u64) -> Self {
        Self { count, ..Self::default() }
    }

    /// Refuses a request for numbers, unless the sequence `is_numeric`.
    pub fn check_numeric(&self, is_numeric: bool) -> Result<()> {
        if self.numeric && !is_numeric {
            refuse!(BadRequest, "this sequence's IDs are text; use next_text, /v1/ids or FAHAO.NEXT");
        }
        Ok(())
    }
}

/// IDs on their way to a caller.
#[derive(Debug)]
pub enum Ids {
    /// Plain numbers.
    Ranges(Vec<IdRange>),
    /// UUIDs, and how they are written.
    Uuids(Vec<u128>, UuidPlan),
    /// Any other IDs, each followed by a newline.
    Lines(String),
}

impl Ids {
    /// The IDs as numbers, for a request that was [`numeric`](Request::numeric).
    pub fn numbers(self) -> Result<Vec<u64>> {
        match self {
            Self::Ranges(ranges) => Ok(ranges.iter().flat_map(|range| range.ids()).collect()),
            ids => ids
                .texts()
                .iter()
                .map(|id| id.parse().map_err(|_| error!(BadRequest, "{id:?} is no number")))
                .collect(),
        }
    }

    /// The IDs as UUIDs.
    pub fn uuids(self) -> Result<Vec<u128>> {
        match self {
            Self::Uuids(uuids, _) => Ok(uuids),
            ids => ids.texts().iter().map(|id| Ok(uuids::parse(id)?.as_u128())).collect(),
        }
    }

    /// The IDs as text, each followed by a newline.
    pub fn into_lines(self) -> Vec<u8> {
        match self {
            Self::Ranges(ranges) => crate::decimal::lines(&ranges),
            Self::Uuids(uuids, plan) => plan.lines(&uuids).into_bytes(),
            Self::Lines(lines) => lines.into_bytes(),
        }
    }

    /// The IDs as text.
    pub fn texts(self) -> Vec<String> {
        String::from_utf8_lossy(&self.into_lines()).lines().map(String::from).collect()
    }
}

/// What a client that issues locally asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct LeaseRequest {
    /// How many IDs.
    pub count: u64,
    /// For a sequence with `shard_bits`.
    pub shard: Option<u64>,
    /// While a counter's store is down, take fewer from those that the node holds.
    pub or_held: bool,
}

/// Ranges handed to a client that issues from them.
#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Lease {
    /// Exactly as many IDs in all as were asked for, or with `or_held` at least one.
    pub ranges: Vec<WireRange>,
    /// For snowflakes: for how long the time in these IDs is close enough to the truth.
    pub fresh_ms: Option<u64>,
    /// The identity of the sequence's store. Servers that give different ones repeat each other's IDs.
    pub store: Option<String>,
}

/// The header that carries [`Lease::store`] with ready IDs in JSON.
pub const STORE_HEADER: &str = "Fahao-Store";

/// How a client gets the IDs of a sequence that cannot be leased.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// In ready batches, which it may keep.
    Batch,
    /// With one request a call.
    Direct,
}

/// A problem document of RFC 9457.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Problem {
    /// The HTTP status.
    pub status: u16,
    /// The code, in words.
    pub title: String,
    /// What to branch on.
    pub code: Code,
    /// What happened and what to do.
    pub detail: String,
    /// When a lease is refused: how to get the IDs instead.
    pub delivery: Option<Delivery>,
    /// With `delivery`: for how long a batch may be kept.
    pub fresh_ms: Option<u64>,
    /// With `delivery`: whether the IDs are numbers.
    pub numeric: Option<bool>,
    /// With `delivery`: the IDs of shard 0 may be held, and any shard put in so many of their lowest bits.
    pub shard_bits: Option<u32>,
    /// When a quota refuses: after how many seconds the same request would succeed.
    pub retry_after: Option<u32>,
    /// With `retry_after`: a smaller count that would succeed now, if any would.
    pub fits: Option<u32>,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (code, detail) = (error.code(), error.message().into());
        let title = code.as_str().replace('_', " ");
        Self {
            status: code.status(),
            title,
            code,
            detail,
            delivery: None,
            fresh_ms: None,
            numeric: None,
            shard_bits: None,
            retry_after: error.retry().map(|retry| retry.seconds.get()),
            fits: error.retry().map(|retry| retry.fits).filter(|fits| *fits > 0),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::new(problem.code, problem.detail)
    }
}
