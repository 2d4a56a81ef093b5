//! What operators have done to a ledger for good.
//!
//! Invariant: a merge only adds. No period opens again, no format is forgotten, and no erasure but the oldest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{SequenceRecord, is_default};
use crate::Result;
use crate::definition::Definition;
use crate::plan::Plan;

/// How much of a record its erasures may take: some 500 with short keys. The rows of older ones are long since erased.
const ERASURE_BYTES: usize = 40_000;
/// What one takes besides its key.
const BYTES_AN_ERASURE: usize = 60;

/// The part of a record that only a ledger has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Books {
    /// The periods that take no further entry, in order and apart.
    #[serde(skip_serializing_if = "is_default")]
    closed: Vec<Range<u64>>,
    /// Once its format has changed, all that it has had, each with the time at which it was set.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) formats: BTreeSet<(i64, Option<String>)>,
    /// The first period that has values for more numbers than its first format can print.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) wide_from: Option<u64>,
    /// The last erasure of each series, by its key in hexadecimal.
    #[serde(skip_serializing_if = "is_default")]
    erasures: BTreeMap<String, Erasure>,
    /// Whether it may have IDs that none of its formats has printed.
    #[serde(skip_serializing_if = "is_default")]
    pub has_imports: bool,
}

/// An operator's word that a series is to have none of the references and reasons that it has had so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Erasure {
    /// When. It is later than any erasure of that ledger before it.
    pub unix_ms: i64,
    /// The series had no value from this one on.
    pub below: u64,
}

impl Books {
    /// Whether `period` takes no further entry.
    pub fn is_closed(&self, period: u64) -> bool {
        self.closed.iter().any(|periods| periods.contains(&period))
    }

    /// Closes `periods`.
    pub fn close(&mut self, periods: Range<u64>) {
        self.closed.push(periods);
        self.closed.sort_by_key(|periods| periods.start);
        self.closed.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
    }

    /// The last erasure of `series`.
    pub fn erasure(&self, series: &[u8]) -> Option<Erasure> {
        if self.erasures.is_empty() { None } else { self.erasures.get(&const_hex::encode(series)).copied() }
    }

    /// Each erased series, with its last erasure.
    pub fn erasures(&self) -> impl Iterator<Item = (Vec<u8>, Erasure)> {
        self.erasures.iter().filter_map(|(key, erasure)| Some((const_hex::decode(key).ok()?, *erasure)))
    }

    /// Erases `series`, whose values are all `below` this one at `now_ms`.
    pub fn erase(&mut self, series: &[u8], below: u64, now_ms: i64) {
        let unix_ms = self.erasures.values().map(|erasure| erasure.unix_ms + 1).fold(now_ms.max(1), i64::max);
        self.add_erasures(&[(const_hex::encode(series), Erasure { unix_ms, below })].into());
    }

    fn add_erasures(&mut self, others: &BTreeMap<String, Erasure>) {
        for (key, other) in others {
            let ours = self.erasures.entry(key.clone()).or_default();
            *ours = Erasure { unix_ms: ours.unix_ms.max(other.unix_ms), below: ours.below.max(other.below) };
        }
        let (mut all, mut bytes): (Vec<_>, _) = (std::mem::take(&mut self.erasures).into_iter().collect(), 0);
        all.sort_by_key(|(_, erasure)| Reverse(*erasure));
        self.erasures.extend(all.into_iter().take_while(|(key, _)| {
            bytes += key.len() + BYTES_AN_ERASURE;
            bytes <= ERASURE_BYTES
        }));
    }

    /// Whether it may have got values since `unix_ms` that its record of that time would misread.
    pub fn was_widened_since(&self, unix_ms: i64) -> bool {
        self.wide_from.is_some() && self.reformatted_ms() > Some(unix_ms)
    }

    /// When its format last changed.
    pub(crate) fn reformatted_ms(&self) -> Option<i64> {
        self.formats.last().map(|(since_ms, _)| *since_ms)
    }

    /// The formats that it had before the present one, the latest first.
    pub(super) fn earlier_formats(&self) -> impl Iterator<Item = &Option<String>> {
        self.formats.iter().rev().skip(1).map(|(_, format)| format)
    }

    pub(super) fn merge(&mut self, other: &Self) {
        other.closed.iter().for_each(|periods| self.close(periods.clone()));
        self.formats.extend(other.formats.iter().cloned());
        self.wide_from = self.wide_from.into_iter().chain(other.wide_from).min();
        self.add_erasures(&other.erasures);
        self.has_imports |= other.has_imports;
    }
}

impl SequenceRecord {
    /// How it made its IDs under each format before the present one, the latest first.
    pub fn earlier_plans(&self) -> Result<Vec<Plan>> {
        // Its max may have risen since, which an earlier format ignores as it does any that is too wide.
        let plan =
            |format: &Option<String>| Plan::new(&Definition { format: format.clone(), ..self.effective() });
        self.books.earlier_formats().map(plan).collect()
    }
}
