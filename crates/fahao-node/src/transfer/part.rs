//! A store's rows, a page at a time, in the one form that they have for every backend.
//!
//! These types are the lines of a backup. What a release has written must stay readable.

use fahao_core::keys::{KeyName, KeyRow};
use fahao_core::ledger::{Notes, Row, Void};
use fahao_core::protocol::recovery::Term;
use fahao_core::record::is_default;
use fahao_store::{Counter, Table};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use crate::stores::Meta;

/// What a backup says of itself and of its store.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Head {
    /// Random. A restore that was cut off goes on only with the same backup.
    pub id: u64,
    pub created_ms: i64,
    pub store: Meta,
    /// The store's term, closed at the moment before any row was read.
    pub term: Term,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Part {
    Records { space: String, rows: Vec<(String, String)> },
    Counters { table: Table, rows: Vec<CounterLine> },
    TinyIdTokens { rows: Vec<(String, String)> },
    Keys { space: String, rows: Vec<KeyLine> },
    Entries { space: String, rows: Vec<EntryLine> },
}

/// How many rows of each kind there are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Tally {
    /// Definitions, ceilings, worker slots, tokens and the like.
    pub records: u64,
    /// Counters, Leaf's and TinyID's among them.
    pub counters: u64,
    /// The keys of keyed counters.
    pub keys: u64,
    /// The entries of ledgers.
    pub entries: u64,
}

impl Tally {
    pub(super) fn count(&mut self, part: &Part) {
        let (count, rows) = match part {
            Part::Records { rows, .. } | Part::TinyIdTokens { rows } => (&mut self.records, rows.len()),
            Part::Counters { rows, .. } => (&mut self.counters, rows.len()),
            Part::Keys { rows, .. } => (&mut self.keys, rows.len()),
            Part::Entries { rows, .. } => (&mut self.entries, rows.len()),
        };
        *count = count.saturating_add(rows as u64);
    }
}

/// Any bytes, escaped as in a URL.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Escaped(String);

impl Escaped {
    pub fn new(bytes: &[u8]) -> Self {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'"').add(b'\\');
        Self(percent_encode(bytes, ESCAPED).to_string())
    }

    pub fn bytes(&self) -> Vec<u8> {
        percent_decode_str(&self.0).collect()
    }
}

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CounterLine {
    pub name: String,
    pub value: i64,
    pub step: i64,
    stride: i64,
    offset: i64,
    description: Option<String>,
}

impl CounterLine {
    pub fn new(
        Counter { name, value, step, stride, offset, description, updated_unix_ms: _, rows: _ }: Counter,
    ) -> Self {
        Self { name, value, step, stride, offset, description }
    }

    pub fn counter(self) -> Counter {
        let Self { name, value, step, stride, offset, description } = self;
        Counter { name, value, step, stride, offset, description, updated_unix_ms: None, rows: 1 }
    }
}

/// A key and the fields of its row, without their names, since there may be millions.
#[derive(Serialize, Deserialize)]
pub(super) struct KeyLine(pub Escaped, u64, u64, u64, u64, i64);

impl KeyLine {
    pub fn new((key, KeyRow { generation, revision, next, skipped, expires_ms }): (KeyName, KeyRow)) -> Self {
        Self(Escaped::new(key.stored()), generation, revision, next, skipped, expires_ms)
    }

    pub fn row(self) -> (KeyName, KeyRow) {
        let Self(key, generation, revision, next, skipped, expires_ms) = self;
        (KeyName::from_stored(&key.bytes()), KeyRow { generation, revision, next, skipped, expires_ms })
    }
}

#[serde_with::skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EntryLine {
    pub series: Escaped,
    pub value: u64,
    first: u64,
    #[serde(rename = "ref")]
    reference: Option<Escaped>,
    id: String,
    time_ms: i64,
    /// When, and why.
    void: Option<(i64, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    notes: Notes,
}

impl EntryLine {
    pub fn new(Row { series, value, first, reference, id, time_ms, void, notes }: Row) -> Self {
        let (series, reference) = (Escaped::new(&series), reference.as_deref().map(Escaped::new));
        let void = void.map(|Void { time_ms, reason }| (time_ms, reason));
        Self { series, value, first, reference, id, time_ms, void, notes }
    }

    pub fn row(self) -> Row {
        let Self { series, value, first, reference, id, time_ms, void, notes } = self;
        let (series, reference) =
            (series.bytes().into(), reference.map(|reference| reference.bytes().into()));
        let void = void.map(|(time_ms, reason)| Void { time_ms, reason });
        Row { series, value, first, reference, id, time_ms, void, notes }
    }
}
