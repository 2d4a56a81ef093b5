//! The small choices within a definition.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Declares an enum whose variants users write in snake case.
macro_rules! choice {
    ($($item:tt)+) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        $($item)+
    };
}

choice! {
    /// How IDs are made.
    pub enum Kind {
        /// Numbers from prefetched ranges. They rise on each node.
        #[default]
        Segment,
        /// Numbers straight from the store. They rise across all nodes.
        Strict,
        /// Time, datacenter, worker and sequence in one number.
        Snowflake,
        /// UUIDs of RFC 9562.
        Uuid,
        /// Numbers without gaps, each bound to a reference of the caller's.
        Ledger,
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

choice! {
    /// Who may draw from a sequence through a server.
    pub enum Access {
        /// Anyone who can reach it.
        #[default]
        Open,
        /// Only callers with a token for it.
        Token,
    }
}

choice! {
    /// What a snowflake does while the clock is behind a time that the node recorded.
    pub enum ClockPolicy {
        /// Go on with rising IDs, by the monotonic clock.
        #[default]
        Ride,
        /// Answer `clock` until it has caught up.
        Refuse,
    }
}

choice! {
    /// What a caller who finds a cached snowflake's ring empty does.
    pub enum WhenEmpty {
        /// Waits for the next tick.
        #[default]
        Wait,
        /// Gets `overloaded` at once.
        Refuse,
    }
}

choice! {
    /// What a counter does when its store has lost writes and a node does not answer.
    pub enum OnLoss {
        /// Skips its margin, and goes on.
        #[default]
        Skip,
        /// Answers `store_rewound` until it is advanced or its period ends.
        Refuse,
    }
}

choice! {
    /// How a UUID is written.
    pub enum Encoding {
        /// 36 characters, with hyphens.
        #[default]
        Hyphenated,
        /// 32 hex digits, as a W3C trace ID.
        Hex,
        /// 26 characters of Crockford's base 32. For version 7 only.
        Ulid,
        /// A TypeID: the `prefix`, an underscore, and those 26 characters in lower case. For version 7 only.
        #[serde(rename = "typeid")]
        TypeId,
    }
}

choice! {
    /// How often a counter starts from 1 again.
    pub enum Reset {
        /// At midnight.
        #[default]
        Daily,
        /// On the first of the month.
        Monthly,
        /// On the first of January, or on the day that `year_starts` names.
        Yearly,
        /// On Monday, as ISO weeks do.
        Weekly,
        /// On the hour.
        Hourly,
    }
}

/// Where a snowflake's new worker numbers come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Workers {
    /// The node's `worker` setting if it has one, else the lowest unused number.
    #[default]
    Auto,
    /// The node's `worker` setting, which it must have.
    Pinned,
    /// A new row of UidGenerator's `WORKER_NODE`. No other node ever reuses the number.
    WorkerNode,
    /// A sequential child under the ZooKeeper path of the Leaf with this `leaf.name`.
    Leaf(String),
}

/// A keyed bijection on one domain. Set exactly one of `digits`, `bits` and `code`.
///
/// The key is generated at creation and kept in the store, unless `key_env` or `key_file` names
/// one of 32 or 64 hex digits.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a domain such as {\"digits\":10}")]
#[non_exhaustive]
pub struct Scramble {
    /// Decimal digits, 6 to 18.
    pub digits: Option<u8>,
    /// Bits, 20 to 63.
    pub bits: Option<u8>,
    /// Characters of Crockford's base 32, 4 to 12.
    pub code: Option<u8>,
    /// The environment variable that holds the key on every node.
    pub key_env: Option<String>,
    /// The file that holds the key on every node.
    pub key_file: Option<PathBuf>,
}
