//! How a node is doing, in the short form that it tells the others.

use serde::{Deserialize, Serialize};

/// The verdict on a node, or on all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// Nothing needs an operator.
    #[default]
    Ok,
    /// Callers are served, but something needs a look.
    Warning,
    /// Some callers get an error, or soon will.
    Failing,
}

/// The cause of a trouble, by which advice is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// A store does not answer.
    StoreDown,
    /// The nodes are putting back what a store may have lost. It opens by itself.
    StoreRecovering,
    /// A store grants nothing until an operator acts.
    StoreHeld,
    /// The witness does not answer.
    WitnessDown,
    /// A counter grants nothing until it is advanced.
    CounterHeld,
    /// A ledger assigns nothing until it is resumed.
    LedgerStopped,
    /// No numbers are left.
    Exhausted,
    /// Few numbers, or little of a layout's time, are left.
    NearEnd,
    /// No worker number is free.
    NoWorker,
    /// The node's own settings do not fit a sequence.
    Settings,
    /// A clock is wrong.
    Clock,
    /// New keys begin above their start.
    Skip,
    /// Nodes that seem to belong together do not share a store.
    Sharing,
    /// Dates are in a zone that nobody chose.
    Zone,
    /// The node is stopping.
    Stopping,
    /// The node has stopped beating without a word, within the last hour.
    Silent,
    /// Anything else.
    #[default]
    #[serde(other)]
    Other,
}

/// The troubles of a node that have one cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Ailment {
    /// That cause.
    pub topic: Topic,
    /// The worst that it does.
    pub health: Health,
    /// How many stores or sequences it concerns.
    pub count: u64,
}

impl Ailment {
    /// One for each topic among `troubles`, the worst first.
    pub fn sum_up(troubles: impl IntoIterator<Item = (Topic, Health)>) -> Vec<Self> {
        let mut by_topic = std::collections::BTreeMap::new();
        for (topic, health) in troubles {
            let sum = by_topic.entry(topic).or_insert(Self { topic, health, count: 0 });
            (sum.health, sum.count) = (sum.health.max(health), sum.count + 1);
        }
        let mut all: Vec<_> = by_topic.into_values().collect();
        all.sort_by_key(|ailment| std::cmp::Reverse(ailment.health));
        all
    }
}

impl Health {
    /// The verdict on a node that has `ailments`.
    pub fn of(ailments: &[Ailment]) -> Self {
        ailments.iter().map(|ailment| ailment.health).max().unwrap_or_default()
    }
}

/// Its name in the API.
impl std::fmt::Display for Topic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Its name in the API.
impl std::fmt::Display for Health {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
