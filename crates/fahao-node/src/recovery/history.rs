//! The record that each recovery leaves.

use fahao_core::Result;
use fahao_core::notation::{Big, instant};
use fahao_core::protocol::recovery::{Cause, Refusal, Repair, Roll, Seat, State, Term, Verdict};
use serde::{Deserialize, Serialize};

use crate::stores::Link;

const RECOVERIES: &str = "recoveries";
/// How many a store keeps.
const KEPT: u64 = 64;
/// How many nodes or sequences one names.
pub(super) const NAMED: usize = 100;

/// How a recovery ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The nodes put back all that they were granted.
    Exact,
    /// Numbers were skipped.
    Skip,
    /// The store waited for an operator.
    Refused,
}

/// What a skip does to one counter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SequenceSkip {
    /// The sequence.
    pub sequence: String,
    /// How many numbers it skips. Null if it is held instead, until it is advanced or its period ends; a ledger, until it is resumed.
    pub by: Option<Big>,
}

impl SequenceSkip {
    pub(super) fn of(name: &str, repair: Option<Repair>) -> Option<Self> {
        let by = match repair? {
            Repair::Counter { by, .. } | Repair::Keys { by, .. } => Some(Big(by)),
            Repair::Hold(_) => None,
        };
        Some(Self { sequence: name.into(), by })
    }
}

/// One recovery of a store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RecoveryView {
    /// The store's name.
    pub store: String,
    /// Counts the store's recoveries.
    pub number: u64,
    /// When the store was closed.
    pub closed: String,
    /// When it was opened or refused.
    pub ended: String,
    /// Why it was closed.
    pub cause: Cause,
    /// How it ended.
    pub outcome: Outcome,
    /// Why it was refused, if it was.
    pub refusal: Option<Refusal>,
    /// For how long writes may have been lost, to within two seconds. 0 if the store is known to have lost none.
    pub lost_ms: i64,
    /// The nodes that answered.
    pub answered: Vec<String>,
    /// Those that did not.
    pub missing: Vec<String>,
    /// How many more had joined in the lost time, and did not answer.
    pub unnamed: u64,
    /// How many counters skipped. In a large store this and the rest follow some time after the opening.
    pub counters_skipped: u64,
    /// How many were held instead.
    pub counters_refused: u64,
    /// A hundred of both: those that were held, and then the largest skips.
    pub sequences: Vec<SequenceSkip>,
}

impl RecoveryView {
    pub(super) fn new(link: &Link, roll: &Roll<'_>, concluded: &Term, verdict: Verdict) -> Self {
        let names =
            |seats: &[&Seat]| seats.iter().take(NAMED).map(|seat| seat.profile.name.clone()).collect();
        Self {
            store: link.name.clone(),
            number: concluded.recoveries,
            closed: instant(roll.closing.at.0).to_string(),
            ended: instant(link.now().0).to_string(),
            cause: roll.closing.cause,
            outcome: match verdict {
                Verdict::Exact if roll.answers().all(|answer| answer.short.is_empty()) => Outcome::Exact,
                Verdict::Exact | Verdict::Skip => Outcome::Skip,
                Verdict::Hold(_) => Outcome::Refused,
            },
            refusal: if let State::Held(refusal, _) = concluded.state { Some(refusal) } else { None },
            lost_ms: roll.lost_ms(verdict),
            answered: names(&roll.answered),
            missing: names(&roll.missing),
            unnamed: roll.unnamed.len() as u64,
            counters_skipped: 0,
            counters_refused: 0,
            sequences: Vec::new(),
        }
    }

    pub(super) fn log(&self) {
        let Self { store, number, cause, outcome, lost_ms, answered, missing, unnamed, .. } = self;
        if *cause == Cause::TwoPrimaries {
            tracing::error!(
                "two servers of store {store:?} took writes at once; look for repeated IDs from that time"
            );
        }
        let ended = format_args!("recovery {number} of store {store:?} has ended; see `fahao recoveries`");
        let (answered, missing) = (answered.join(", "), missing.join(", "));
        tracing::warn!(?cause, ?outcome, lost_ms, answered, missing, unnamed, "{ended}");
    }
}

/// Cuts `skips` down to what a record names.
pub(super) fn keep_named(skips: &mut Vec<SequenceSkip>) {
    skips.sort_by_key(|skip| skip.by.map(|by| std::cmp::Reverse(by.0)));
    skips.truncate(NAMED);
}

pub(super) async fn write(link: &Link, view: &RecoveryView) -> Result<()> {
    let value = serde_json::to_value(view).unwrap_or_default();
    link.update(RECOVERIES, &(view.number % KEPT).to_string(), |_| Ok(value.clone())).await.map(drop)
}

/// Notes what the recovery `number` has come to for each sequence.
pub(super) async fn add(link: &Link, number: u64, mut skips: Vec<SequenceSkip>) -> Result<()> {
    let found = link.read::<RecoveryView>(RECOVERIES, &(number % KEPT).to_string()).await?;
    let Some(mut view) = found.filter(|view| view.number == number) else { return Ok(()) };
    view.counters_skipped = skips.iter().filter(|skip| skip.by.is_some()).count() as u64;
    view.counters_refused = skips.len() as u64 - view.counters_skipped;
    keep_named(&mut skips);
    write(link, &RecoveryView { sequences: skips, ..view }).await
}

/// The recoveries that a store keeps, under this node's name for it.
pub(crate) async fn read_history(link: &Link) -> Result<Vec<RecoveryView>> {
    let records = link.all(RECOVERIES, "").await?;
    let views = records.iter().filter_map(|record| link.parse(RECOVERIES, record).ok());
    Ok(views.map(|view| RecoveryView { store: link.name.clone(), ..view }).collect())
}
