//! What a node tells of itself and its sequences, in the form that the API sends.

use fahao_core::definition::Definition;
use fahao_core::health::{Ailment, Health, Topic};
use fahao_core::notation::Big;
use fahao_core::range::WireRange;
use fahao_core::record::Origin;
use fahao_core::{Code, Error};
use fahao_store::Finding;
use serde::Serialize;

macro_rules! views {
    ($($item:item)+) => {$(
        #[serde_with::skip_serializing_none]
        #[derive(Clone, Debug, Default, Serialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        $item
    )+};
}

views! {
    /// Something that needs an operator.
    pub struct Trouble {
        /// The error that callers get, or will get. A warning has none.
        pub code: Option<Code>,
        /// Its cause.
        pub topic: Topic,
        /// The sequence concerned, in a list of several.
        pub sequence: Option<String>,
        /// What happened and what to do.
        pub detail: String,
    }

    /// A sequence: its definition and what follows from it.
    pub struct SequenceView {
        /// Its name.
        pub name: String,
        /// Its definition.
        #[serde(flatten)]
        pub definition: Definition,
        /// Whether its record or row cannot be read, so that the definition says nothing.
        #[serde(skip)]
        pub is_unreadable: bool,
        /// Changes whenever its definition does.
        pub revision: String,
        /// Who made it.
        pub origin: Origin,
        /// Whether it is retired.
        pub retired: bool,
        /// Set in the reply to a creation that has revived a retired sequence.
        pub revived: Option<bool>,
        /// The store that its counter is being moved to, while a move is under way or left half-way.
        pub moving_to: Option<String>,
        /// How much it can issue.
        pub capacity: Capacity,
        /// Whether figures are left out because the caller has no token for them.
        pub concealed: bool,
        /// What is wrong, or soon will be.
        pub troubles: Vec<Trouble>,
        /// How it is doing on this node, if it is in use here.
        pub status: Option<Status>,
        /// Its counters, read from their stores. Not in lists.
        pub counters: Option<Vec<CounterView>>,
        /// Its worker slots, read from their store. Not in lists.
        pub slots: Option<Vec<SlotView>>,
    }

    /// One page of sequences.
    pub struct SequencePage {
        /// In the byte order of their names.
        pub sequences: Vec<SequenceView>,
        /// Pass this as `after` for the next page. Absent on the last.
        pub next: Option<String>,
        /// Whether the store is out of use, so that only sequences which this node has served are listed.
        pub partial: bool,
    }

    /// How much a sequence can issue.
    pub struct Capacity {
        /// For a counter: how many IDs, in each period if it is reset.
        pub ids: Option<Big>,
        /// The most IDs that one server gives out in a time, unless there is no limit.
        pub quota: Option<String>,
        /// For a snowflake: when its last tick begins.
        pub ends_at: Option<String>,
        /// For a snowflake: how many worker numbers each datacenter has.
        pub workers: Option<u64>,
        /// For a snowflake: how many datacenter numbers there are.
        pub datacenters: Option<u64>,
        /// For a snowflake: how many IDs one worker can make in a second.
        pub ids_per_second_per_worker: Option<u64>,
        /// The bit fields of an unscrambled snowflake or a sharded counter, from the top.
        pub fields: Option<Vec<BitField>>,
    }

    /// Some bits of an ID.
    pub struct BitField {
        /// What they hold.
        pub name: String,
        /// How many there are.
        pub bits: u32,
    }

    /// How a sequence is doing on this node.
    pub struct Status {
        /// IDs issued or leased since the node started.
        pub issued: Big,
        /// IDs a second, over the last 6 to 8 seconds; for a trickle, 30 to 60.
        pub rate: f64,
        /// Whether its callers get an error now.
        pub failing: bool,
        /// How many times a caller had to wait.
        pub waits: u64,
        /// IDs in the ring.
        pub held: Option<Big>,
        /// How long the node can go on without its store: at the rate at which its ring drains, or until its grant ends.
        pub runway_seconds: Option<f64>,
        /// The share of the number space, or of the layout's time, that is left: 0 to 1.
        pub headroom: Option<f64>,
        /// For a snowflake: the time until its layout ends.
        pub ends_in_seconds: Option<f64>,
        /// The first ranges in the ring.
        pub ranges: Option<Vec<HeldRange>>,
        /// This node's worker number.
        pub worker: Option<u64>,
        /// How far the last ID's time is ahead of the wall clock.
        pub lead_ms: Option<i64>,
        /// How many worker numbers were free when last counted.
        pub free_slots: Option<u64>,
    }

    /// A counter in its store.
    pub struct CounterView {
        /// The store's name.
        pub store: String,
        /// The stripe's offset.
        pub offset: u64,
        /// The first number not yet granted, within its period if it is reset.
        pub value: Option<Big>,
        /// That period.
        pub period: Option<String>,
        /// No node is granted this number or a higher one before the ceiling is raised. A skip goes at least here.
        pub ceiling: Option<Big>,
        /// Whether it has granted all its numbers.
        pub spent: bool,
        /// Why it cannot be used, if it cannot.
        pub trouble: Option<Trouble>,
    }

    /// A worker slot in its store.
    pub struct SlotView {
        /// Its datacenter.
        pub datacenter: u64,
        /// Its worker number.
        pub worker: u64,
        /// The node that wrote it last.
        pub holder: String,
        /// Whether that is this node.
        pub mine: bool,
        /// Whether it may be claimed now.
        pub free: bool,
        /// That node's clock at its last report.
        pub reported_at: String,
        /// How far that clock was ahead of the store's.
        pub skew_ms: Option<i64>,
        /// How long its grant still runs.
        pub seconds_left: f64,
    }

    /// A node.
    pub struct NodeView {
        /// Its name in the list of nodes.
        pub name: String,
        /// Its host and data directory.
        pub label: String,
        /// Its release.
        pub version: String,
        /// How long it has run.
        pub uptime_seconds: u64,
        /// How it is doing,
        pub health: Health,
        /// and why, whatever sequences the caller may see.
        pub causes: Vec<Ailment>,
        /// Whether it can issue IDs.
        pub ready: bool,
        /// How many sequences are in use on it.
        pub sequences_in_use: usize,
        /// How many of them give their callers an error now.
        pub sequences_failing: usize,
        /// How many sequences are left out of the figures and troubles, because the caller has no token for them.
        pub concealed: Concealed,
        /// IDs a second.
        pub rate: f64,
        /// The sequence with the shortest runway, in seconds.
        pub shortest_runway: Option<Lowest>,
        /// The one with the least headroom, from 0 to 1.
        pub least_headroom: Option<Lowest>,
        /// How far its generator's time is ahead of the wall clock.
        pub clock_lead_ms: i64,
        /// How often the wall clock was found to have gone back.
        pub clock_steps_back: u64,
        /// How often it jumped far ahead.
        pub clock_steps_forward: u64,
        /// How often a store had forgotten one of its grants of ticks.
        pub slot_rewinds: u64,
        /// How often a background task has died and was started again.
        pub task_restarts: u64,
        /// Its stores.
        pub stores: Vec<StoreView>,
        /// Their witness, if it has one.
        pub witness: Option<StoreView>,
        /// What is wrong, errors before warnings; at most 50.
        pub troubles: Vec<Trouble>,
    }

    /// The sequences that a caller may not see.
    pub struct Concealed {
        /// How many are in use, or near their end.
        pub sequences: usize,
        /// How many of them have an error.
        pub errors: usize,
        /// How many more have a warning.
        pub warnings: usize,
    }

    /// The lowest of a figure among sequences.
    pub struct Lowest {
        /// Whose it is.
        pub sequence: String,
        /// The figure.
        pub value: f64,
    }

    /// A store, as one node sees it.
    pub struct StoreView {
        /// Its name in the configuration.
        pub name: String,
        /// Its URL without credentials.
        pub address: String,
        /// Whether it answers and is the store that the node knew.
        pub healthy: bool,
        /// Whether it grants nothing because it has or may have lost writes.
        pub closed: bool,
        /// Whether it has taken a witness on.
        pub witnessed: bool,
        /// How many recoveries it has been through, once this node has read that.
        pub recoveries: Option<u64>,
        /// How many of them skipped numbers.
        pub skips: Option<u64>,
        /// How far the node's clock is ahead of the store's.
        pub skew_ms: Option<i64>,
    }

    /// What a definition would give.
    pub struct Preview {
        /// Its first IDs. Scrambled ones are made with a throwaway key.
        pub ids: Vec<String>,
        /// How much it could issue.
        pub capacity: Capacity,
        /// What to know beforehand.
        pub troubles: Vec<Trouble>,
    }
}

/// A range in the ring.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct HeldRange {
    /// The period of its numbers, if the sequence is reset.
    pub period: Option<String>,
    /// As it was granted.
    #[serde(flatten)]
    pub range: WireRange,
    /// How many of its IDs are left.
    pub left: Big,
}

impl Trouble {
    pub(crate) fn error(topic: Topic, error: Error) -> Self {
        Self { topic, ..error.into() }
    }

    pub(crate) fn health(&self) -> Health {
        if self.code.is_some() { Health::Failing } else { Health::Warning }
    }

    pub(crate) fn warning(topic: Topic, detail: String) -> Self {
        Self { code: None, topic, sequence: None, detail }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        let topic = match error.code() {
            Code::StoreUnavailable => Topic::StoreDown,
            Code::StoreRewound => Topic::CounterHeld,
            Code::Exhausted => Topic::Exhausted,
            Code::NoWorker => Topic::NoWorker,
            Code::Clock => Topic::Clock,
            _ => Topic::Other,
        };
        Self { code: Some(error.code()), topic, sequence: None, detail: error.message().into() }
    }
}

impl From<Finding> for Trouble {
    fn from(Finding { found, risk, fix, .. }: Finding) -> Self {
        Self::warning(Topic::Sharing, format!("{found}: {risk}; {fix}"))
    }
}
