//! The record that says under which server a store is open.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Loss, Order, Seat, Skip};
use crate::clock::StoreTime;
use crate::record::{Unknown, is_default};
use crate::stamp::{ServerFacts, Stamp, Stamping};

/// How many of the latest joins a term names.
const NAMED_JOINS: u64 = 32;

/// A server, as far as a node can tell one from another. [`ServerFacts`] explains the fields.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    /// The stamp of its present run.
    pub stamp: Option<Stamp>,
    /// What stays through restarts, if it is durable.
    pub name: Option<String>,
    /// What stays through a change of address too.
    pub lineage: Option<String>,
    /// What changes when its table of records is restored.
    pub marker: Option<String>,
    /// What an operator calls it.
    pub label: String,
    /// Whether it loses no write in a failover.
    #[serde(rename = "keeps_writes")]
    pub is_lossless: bool,
    /// Whether it is a file on this host, whose marker only a copy changes.
    #[serde(skip_serializing_if = "is_default")]
    pub is_file: bool,
    /// The boot of that host, which stands for a file's stamp.
    pub boot: Option<String>,
}

impl Server {
    /// The server of one reading.
    pub fn of(facts: &ServerFacts, is_file: bool) -> Self {
        Self {
            stamp: if let Stamping::Stamped(stamp) = facts.stamping { Some(stamp) } else { None },
            name: facts.server.clone(),
            lineage: facts.lineage.clone(),
            marker: facts.marker.clone(),
            label: facts.label.clone(),
            is_lossless: facts.stamping == Stamping::Needless,
            is_file,
            boot: None,
        }
    }

    /// Whether a reply with `stamp` may be this server's. What cannot be read contradicts nothing.
    pub fn admits(&self, stamp: Option<Stamp>) -> bool {
        !differ(&self.stamp, &stamp)
    }

    /// Whether something shows that it has run without a break since `earlier`.
    pub fn is_same_run(&self, earlier: &Self) -> bool {
        agree(&self.stamp, &earlier.stamp) || agree(&self.boot, &earlier.boot)
    }

    /// Whether only a restore can have taken writes away between `earlier` and this.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.is_lossless || agree(&self.stamp, &earlier.stamp) || agree(&self.name, &earlier.name)
    }

    /// Whether both are durable, and nothing shows a promotion between them.
    pub fn descends_from(&self, earlier: &Self) -> bool {
        agree(&self.lineage, &earlier.lineage)
    }

    /// Whether its table of records was made anew since `earlier`.
    pub fn is_rebuilt_since(&self, earlier: &Self) -> bool {
        differ(&self.marker, &earlier.marker)
    }

    /// A term's server after a look that found it `so`. Once it was not durable, it stays so for that term.
    pub fn after_look(&self, so: &Self) -> Self {
        let marker = so.marker.clone().or(self.marker.clone());
        match (self.stamp, so.stamp) {
            (None, Some(_)) => Self { marker, ..so.clone() },
            (_, None) => Self { marker, ..self.clone() },
            _ => Self {
                name: so.name.as_ref().and(self.name.clone()),
                lineage: so.lineage.as_ref().and(self.lineage.clone()),
                marker,
                ..self.clone()
            },
        }
    }
}

fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
    one.is_some() && one == other
}

fn differ<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
    one.is_some() && other.is_some() && one != other
}

/// Why a term was closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Another server answered, or the same after a restart.
    ServerChanged,
    /// The table of records was made anew.
    TableRebuilt,
    /// A node missed writes that had been confirmed to it.
    WritesLost,
    /// A node came back that had been skipped for.
    NodeReturned,
    /// Two servers took writes at once, so IDs may have repeated.
    TwoPrimaries,
    /// Every node was gone, and nothing showed that the store had run meanwhile.
    NodesGone,
    /// The store has got another witness, or none.
    Witness,
    /// The store was brought to a newer format.
    Upgrade,
    /// An operator closed or reopened the store.
    Operator,
}

/// Why a store is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// The same server has gone back to an earlier state.
    Restored,
    /// No node can answer for more than ten minutes.
    LongLoss,
    /// The store keeps changing between two servers.
    TwoPrimaries,
    /// An operator has closed it.
    Closed,
    /// A backup or a copy is being loaded into it. Only the end of that releases it.
    Loading,
    /// It is being made a store of its own. Only the end of that releases it.
    Forking,
    /// It is being copied to another store. Reopening it calls that off.
    Copying,
    /// It has been copied to another store. Nothing releases it.
    Sealed,
}

/// What is known of a closed term.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closing {
    /// When it was closed.
    pub at: StoreTime,
    /// Why.
    pub cause: Cause,
    /// The term that was last open,
    pub follows: u64,
    /// its count of recoveries,
    pub recoveries: u64,
    /// and its server.
    pub was: Server,
    /// The store has all that was confirmed before this time.
    pub survived: StoreTime,
    /// The worst that a member has proved.
    pub loss: Option<Loss>,
    /// What an operator has asked for.
    pub order: Option<Order>,
    /// The present term of the witness, as it was read before the closing.
    pub witnessed: Option<u64>,
    /// The terms on other servers that were known before this closing, and so before its answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rivals: BTreeSet<u64>,
    /// When a member began to carry out a verdict. The others leave that to it for a while.
    pub judged: Option<StoreTime>,
}

/// Where a term stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Grants count.
    #[default]
    Open,
    /// Members are putting back what they know.
    Closed(Closing),
    /// Only an operator can open it.
    Held(Refusal, Closing),
}

/// The record.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Term {
    /// Random, and new at each closing.
    pub id: u64,
    /// The server whose grants count.
    pub server: Server,
    /// Where it stands.
    pub state: State,
    /// How many processes have joined. Members remember it, and so notice a join that was lost.
    pub joins: u64,
    /// The latest joins, each with its member. Two servers may have counted as many, but not the same.
    #[serde(default)]
    pub joiners: BTreeSet<(u64, u64)>,
    /// How many recoveries have ended.
    pub recoveries: u64,
    /// How many of them skipped.
    pub skips: u64,
    /// The latest that did.
    pub last_skip: Option<Skip>,
    /// The ID of the store's [`Testimony`](super::Testimony), if it has a witness.
    pub witness: Option<u64>,
    /// Rises before each write of the term to the witness.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mark: u64,
    /// When the store got its first term.
    #[serde(rename = "founded_ms")]
    pub founded: StoreTime,
    /// When it was last opened.
    #[serde(rename = "opened_ms")]
    pub opened: StoreTime,
    /// What a later release has added.
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Term {
    /// The first term of a store.
    pub fn first(id: u64, server: Server, now: StoreTime) -> Self {
        Self { id, server, founded: now, opened: now, ..Self::default() }
    }

    /// What is known of it, unless it is open.
    pub fn closing(&self) -> Option<&Closing> {
        match &self.state {
            State::Open => None,
            State::Closed(closing) | State::Held(_, closing) => Some(closing),
        }
    }

    /// Counts `joins`, each of which is a number and a member.
    pub fn count_joins(&mut self, joins: impl IntoIterator<Item = (u64, u64)>) {
        self.joiners.extend(joins);
        self.joins = self.joiners.last().map_or(0, |(number, _)| *number).max(self.joins);
        self.joiners.retain(|(number, _)| number + NAMED_JOINS > self.joins);
    }

    /// The joins that `other` counts and this does not, each with its member if that is still named.
    pub fn lacks_joins_of<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (u64, Option<u64>)> {
        let is_comparable = |(number, _): &&(u64, u64)| number + NAMED_JOINS > self.joins;
        let named = other.joiners.difference(&self.joiners).filter(is_comparable);
        let first_named = other.joiners.first().map_or(other.joins + 1, |(number, _)| *number);
        let unnamed = (self.joins + 1..first_named).map(|number| (number, None));
        unnamed.chain(named.map(|(number, member)| (*number, Some(*member))))
    }

    /// Whether `other` has had a skip that this has not.
    pub fn lacks_skip_of(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|term| term.last_skip.map(|skip| skip.term));
        other.skips >= self.skips && ours != theirs
    }

    /// The term `id` that follows this one on `server`. A recovery that was under way is carried over.
    pub fn closed(&self, id: u64, cause: Cause, server: Server, seats: &[Seat], now: StoreTime) -> Self {
        let fresh = || Closing {
            at: now,
            cause,
            follows: self.id,
            recoveries: self.recoveries,
            was: self.server.clone(),
            survived: seats.iter().map(|seat| seat.covered.at).fold(self.opened, StoreTime::max),
            loss: None,
            order: None,
            witnessed: None,
            rivals: BTreeSet::new(),
            judged: None,
        };
        let closing = Closing {
            at: now,
            judged: None,
            witnessed: None,
            ..self.closing().cloned().unwrap_or_else(fresh)
        };
        Self { id, server, state: State::Closed(closing), ..self.clone() }
    }

    /// This closed term, with `change` made to its closing.
    pub fn amended(mut self, change: impl FnOnce(&mut Closing)) -> Self {
        if let State::Closed(closing) = &mut self.state {
            change(closing);
        }
        self
    }

    /// This closed term, left to an operator.
    pub fn held(mut self, refusal: Refusal) -> Self {
        if let State::Closed(closing) = self.state {
            self.state = State::Held(refusal, closing);
            self.recoveries += 1;
        }
        self
    }

    /// This closed term, with a member's report in it. A restore needs no further verdict.
    pub fn reported(self, loss: Option<Loss>) -> Self {
        let is_copy =
            |closing: &Closing| closing.order.is_none() && self.server.is_rebuilt_since(&closing.was);
        let loss = if self.server.is_file && self.closing().is_some_and(is_copy) {
            Some(Loss::Restore)
        } else {
            loss
        };
        let term = self.amended(|closing| {
            closing.loss = closing.loss.max(loss);
            if loss == Some(Loss::Split) {
                closing.cause = Cause::TwoPrimaries;
            }
        });
        if loss == Some(Loss::Restore) { term.held(Refusal::Restored) } else { term }
    }
}
