//! A ledger as its callers see it.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Setback;
use crate::notation;
use crate::record::is_default;

/// Whether an entry's number is in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EntryState {
    /// It is its reference's.
    Issued,
    /// It must not be used, and is never given out again.
    Void,
}

/// One number of a ledger.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Entry {
    /// The caller's reference. An erased entry has none, nor a void that nobody claimed after a loss.
    #[serde(rename = "ref")]
    #[serialize_always]
    pub reference: Option<String>,
    /// Set if the reference is not UTF-8, and is therefore escaped as in a URL.
    pub escaped: Option<bool>,
    /// Its series, in a ledger with keys. One that is not UTF-8 is escaped as in a URL.
    pub key: Option<String>,
    /// The number as it was printed.
    pub id: String,
    /// The number within its period.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "notation::Big"))]
    pub number: u64,
    /// Whether it is in use.
    pub state: EntryState,
    /// When it was assigned or imported, in RFC 3339 and UTC. Within a period, the times of assigning never fall as
    /// numbers rise, unless a wrong date was taken back.
    pub time: String,
    /// The date that it was given, or else the day of `time` in the ledger's zone. An imported entry may have none.
    pub date: Option<String>,
    /// The ledger's zone, if it names one.
    pub zone: Option<String>,
    /// Its period, if the ledger has `reset`.
    pub period: Option<String>,
    /// When it became void.
    pub voided: Option<String>,
    /// Why.
    pub reason: Option<String>,
    /// Set if an earlier system gave it out.
    pub imported: Option<bool>,
    /// Set if its reference and its reason have been erased.
    pub erased: Option<bool>,
}

impl Entry {
    /// The same with its times as the clocks of its zone showed them, for people.
    pub fn in_its_zone(mut self) -> Self {
        let Some(zone) = self.zone.as_deref().and_then(|name| TimeZone::get(name).ok()) else { return self };
        for time in [&mut self.time].into_iter().chain(&mut self.voided) {
            if let Ok(instant) = time.parse::<jiff::Timestamp>() {
                *time = format!("{:.3}", instant.display_with_offset(zone.to_offset(instant)));
            }
        }
        self
    }
}

/// The name of one series.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Series {
    /// Its key, in a ledger with keys.
    pub key: Option<String>,
    /// Set if the key is not UTF-8, and is therefore escaped as in a URL.
    pub escaped: Option<bool>,
}

impl Series {
    /// The key as a caller gives it.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let key = self.key.as_deref()?;
        Some(if self.escaped == Some(true) {
            percent_encoding::percent_decode_str(key).collect()
        } else {
            key.into()
        })
    }
}

/// Some series of a ledger, in the order of their keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SeriesPage {
    /// The series.
    pub series: Vec<Series>,
    /// Pass this as `after` for the next page. There is none on the last.
    pub next: Option<String>,
}

/// Some entries, in the order of their series and numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct EntryPage {
    /// The entries.
    pub entries: Vec<Entry>,
    /// Pass this as `after` for the next page. There is none on the last.
    pub next: Option<String>,
}

/// What one period of a ledger holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PeriodSummary {
    /// Its series.
    #[serde(flatten)]
    pub series: Series,
    /// Its name, if the ledger has `reset`.
    pub period: Option<String>,
    /// Its first number.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "notation::Big"))]
    pub first: u64,
    /// Its last so far.
    #[serde(with = "notation")]
    #[cfg_attr(feature = "schema", schemars(with = "notation::Big"))]
    pub last: u64,
    /// That one as it was printed.
    pub last_id: String,
    /// How many are in use.
    pub issued: u64,
    /// How many are void.
    pub void: u64,
    /// How many numbers an earlier system has left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holes: u64,
    /// The number from which on it has no hole, if it has imported entries below that.
    #[serde(default, with = "notation", skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(with = "Option<notation::Big>"))]
    pub whole_from: Option<u64>,
    /// Whether it takes no further entry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closed: bool,
    /// The wrong dates that were taken back, and by which its times may fall.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub setbacks: Vec<Setback>,
}

/// The latest periods of a ledger.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Summary {
    /// Those with entries, by series and oldest first.
    pub periods: Vec<PeriodSummary>,
    /// Pass this as `before` for the periods before these and for further series, if there are any.
    pub earlier: Option<String>,
}
