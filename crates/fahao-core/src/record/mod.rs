//! A sequence as the stores record it.
//!
//! A record keeps the fields that this release does not know. One that relies on a feature names
//! it in `needs`, which stops a release without that feature from serving this sequence alone.

mod books;
mod change;
mod format_1;
mod hold;
mod location;
mod merge;
mod shelves;

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;

pub use self::books::{Books, Erasure};
pub use self::hold::{Floor, Hold, HoldId, Reason};
pub use self::location::{CounterId, KeyLimits, Location, Move, Redating};
pub use self::shelves::{PastEra, Placing, Shelf, Shelves};
use crate::definition::{self, Access, Definition, Kind};
use crate::ledger::Setback;
use crate::plan::{self, Plan};
use crate::shape::Key;
use crate::{Result, refuse};

/// Leaf never leases more than this by itself, and its users have sized their columns to suit.
const FOREIGN_MAX_STEP: u64 = 1_000_000;
/// The feature of a counter that was taken back from a wrong date.
pub const REDATED: &str = "redated";
/// The features that this release has.
const FEATURES: &[&str] = &[REDATED];
/// Above every stripe's offset.
const OFFSETS_AN_ERA: u64 = 1024;

/// The fields of a stored value that this release does not know, which are written back unchanged.
pub type Unknown = serde_json::Map<String, Value>;

/// Who made a sequence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// It was defined through fahao.
    #[default]
    Fahao,
    /// It is a row of `leaf_alloc`.
    Leaf,
    /// It is a row of `tiny_id_info`, in one database or several.
    TinyId,
}

/// What a sequence keeps in its stores, which decides what a loss means to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// A counter at each location.
    Counter,
    /// A row for each key.
    Keys,
    /// A row for each entry. Its counter serves only as its lock.
    Ledger,
    /// Worker slots.
    Snowflake,
    /// Nothing.
    Uuid,
}

/// What decides how much of a sequence is open to callers without a token.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// Nothing is.
    pub is_closed: bool,
    /// Its numbers are not.
    pub is_scrambled: bool,
    /// Its figures are not, since they tell of business volume.
    pub is_private: bool,
    /// Its keys may be set and deleted.
    pub expires: bool,
}

impl Terms {
    /// As much of them as drawing depends on.
    #[inline]
    pub fn of_drawing(is_closed: bool) -> Self {
        Self { is_closed, is_scrambled: true, is_private: true, expires: false }
    }
}

/// Where a sequence stands in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Its counters may not exist yet. Whoever needs them creates them.
    Creating,
    /// It is served.
    #[default]
    Live,
    /// It is not served, and its counters and slots are kept.
    Retired,
}

/// The revisions at which parts of a record last changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revisions {
    definition: i64,
    phase: i64,
}

/// All that nodes must agree on about one sequence.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct SequenceRecord {
    /// What its user said it is.
    pub definition: Definition,
    /// The features that a release must have to serve it.
    #[serde(skip)]
    pub needs: BTreeSet<String>,
    /// Who made it.
    pub origin: Origin,
    /// Where it stands in its life.
    pub phase: Phase,
    /// Whether it was retired before its counters had been created.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unfinished: bool,
    /// Where its counters or slots are, oldest first.
    #[serde(rename = "homes")]
    pub locations: Vec<Location>,
    /// The move that is under way.
    #[serde(rename = "moving_to")]
    pub moving: Option<Move>,
    /// The latest counters that were moved away from, or given up as the target of a move.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<CounterId>,
    /// The identity of the store that its counter began in, once it has moved.
    pub born_in: Option<String>,
    /// The scrambling key, if fahao generated it.
    pub key: Option<Key>,
    /// The fingerprint of the scrambling key, whoever made it.
    pub fingerprint: Option<String>,
    /// The `step` of Leaf's or TinyID's row when last read.
    pub row_step: Option<u64>,
    /// How often its counter or its keys were taken back from a wrong date.
    #[serde(default, skip_serializing_if = "is_default")]
    pub era: u64,
    /// The latest values that its counter leapt over on the way to a new period, in this era.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaps: Vec<Range<u64>>,
    /// The values that were granted under a wrong date, in earlier eras.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spent: Vec<Range<u64>>,
    /// The wrong dates that its ledger was taken back from.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub setbacks: BTreeSet<Setback>,
    /// What operators have done to its ledger for good.
    #[serde(default, skip_serializing_if = "is_default")]
    pub books: Books,
    /// When it was created. This only tells it from a sequence that was created in its place.
    #[serde(default)]
    pub created_unix_ms: i64,
    /// Rises with every change. It follows the wall clock, so that a change which is made after a
    /// restore outranks those that were lost.
    #[serde(default, rename = "changed_unix_ms")]
    pub revision: i64,
    /// If absent, any part may have changed last.
    pub revisions: Option<Revisions>,
    /// What a later release has added.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// For `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

// `needs` is stored inside the definition, the one place where every release refuses an unknown key.
impl Serialize for SequenceRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        if self.needs.is_empty() {
            return Self::serialize(self, serializer);
        }
        let mut value = Self::serialize(self, serde_json::value::Serializer).map_err(ser::Error::custom)?;
        value["definition"]["needs"] = self.needs.iter().cloned().collect();
        value.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for SequenceRecord {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let mut value = Value::deserialize(deserializer)?;
        format_1::upgrade(&mut value);
        let definition = value.get_mut("definition").and_then(Value::as_object_mut);
        let needs = definition.and_then(|definition| definition.remove("needs"));
        let needs: BTreeSet<String> = match needs {
            Some(needs) => serde_json::from_value(needs).map_err(de::Error::custom)?,
            None => BTreeSet::new(),
        };
        if let Some(feature) = needs.iter().find(|feature| !FEATURES.contains(&feature.as_str())) {
            return Err(de::Error::custom(format_args!("it needs the feature {feature:?}")));
        }
        let record = Self::deserialize(value).map_err(de::Error::custom)?;
        Ok(Self { needs, ..record })
    }
}

impl SequenceRecord {
    /// A short text that changes whenever its definition does.
    pub fn revision(&self) -> String {
        use sha2::Digest;
        let digest = sha2::Sha256::digest(serde_json::to_vec(&self.effective()).unwrap_or_default());
        format!("{:016x}", u64::from_be_bytes(digest.first_chunk().copied().unwrap_or_default()))
    }

    /// Whether a store has it. That of another generator's row is stored only once it is changed.
    pub fn is_stored(&self) -> bool {
        self.origin == Origin::Fahao || self.revision > 0
    }

    /// The definition, with what it leaves open taken from the row and the defaults.
    pub fn effective(&self) -> Definition {
        let mut definition = self.definition.clone();
        if let Some(row_step) = self.row_step {
            let step = *definition.step.get_or_insert(row_step);
            definition.max_step.get_or_insert(step.max(FOREIGN_MAX_STEP));
        }
        // The stored definition keeps a removed stripe, so that no release gives its offset to another.
        if let Some(stripes) = &mut definition.stripes {
            stripes.retain(|store, _| self.removed_stripe(store).is_none());
        }
        plan::filled(&definition)
    }

    /// How to make its IDs.
    pub fn plan(&self) -> Result<Plan> {
        Plan::new(&self.effective())
    }

    /// What it keeps in its stores.
    pub fn family(&self) -> Family {
        match self.definition.kind {
            Kind::Segment | Kind::Strict if self.definition.keyed == Some(true) => Family::Keys,
            Kind::Segment | Kind::Strict => Family::Counter,
            Kind::Ledger => Family::Ledger,
            Kind::Snowflake => Family::Snowflake,
            Kind::Uuid => Family::Uuid,
        }
    }

    /// What it allows callers without a token.
    pub fn terms(&self) -> Terms {
        let Definition { access, scramble, expire, .. } = &self.definition;
        let (is_closed, is_scrambled) = (*access == Some(Access::Token), scramble.is_some());
        let is_private = is_closed || is_scrambled || self.is_ledger();
        Terms { is_closed, is_scrambled, is_private, expires: *expire == Some(true) }
    }

    /// Whether its IDs are counted, in counters, keys or a ledger.
    pub fn is_counter(&self) -> bool {
        matches!(self.family(), Family::Counter | Family::Keys | Family::Ledger)
    }

    /// Whether the value of each location's counter is where the sequence stands.
    pub fn draws_from_counters(&self) -> bool {
        self.family() == Family::Counter
    }

    /// Whether it is a ledger.
    pub fn is_ledger(&self) -> bool {
        self.family() == Family::Ledger
    }

    /// Whether it has a counter for each key.
    pub fn is_keyed(&self) -> bool {
        self.family() == Family::Keys
    }

    /// Whether its counters have been created.
    pub fn has_counters(&self) -> bool {
        self.is_counter() && self.phase != Phase::Creating && !self.unfinished
    }

    /// The locations that are in use.
    pub fn active(&self) -> impl Iterator<Item = &Location> + Clone {
        self.locations.iter().filter(|location| !location.removed)
    }

    /// The stripe in `store`, if it was removed.
    pub fn removed_stripe(&self, store: &str) -> Option<&Location> {
        self.locations.iter().find(|location| location.removed && location.store == store)
    }

    /// The lowest value that any of its counters may still yield.
    pub fn floor(&self) -> u64 {
        self.active().map(|location| location.floor).min().unwrap_or(0)
    }

    /// Names the line of values that `location` carries on: one that only rises, through any move.
    pub fn line(&self, location: &Location) -> u64 {
        self.era * OFFSETS_AN_ERA + location.offset
    }

    /// The same on all nodes that keep their IDs of this sequence apart, and on no other.
    pub fn store_identity(&self) -> Option<&str> {
        self.born_in.as_deref().or(self.locations.first().map(|location| location.identity.as_str()))
    }

    /// What makes `other` a different sequence, if it is one.
    pub fn redefinition(&self, other: &Self) -> Option<String> {
        let mut before = self.effective();
        let after = other.effective();
        // A move changes the store, and TinyID's rows may change their delta.
        before.store.clone_from(&after.store);
        if self.origin == Origin::TinyId {
            before.stride = after.stride;
        }
        let key = (self.fingerprint != other.fingerprint).then(|| "its scrambling key is another".into());
        definition::change::frozen_difference(&before, &after).or(key)
    }

    /// Refuses `key` unless it is the one that the sequence was created with.
    pub fn check_key(&self, key: Option<&Key>) -> Result<()> {
        let fingerprint = key.map(Key::fingerprint);
        if fingerprint != self.fingerprint {
            refuse!(
                Conflict,
                "this node's scrambling key has the fingerprint {}, and the sequence was created with {}; another key \
                 would repeat IDs, so give this node the same one",
                fingerprint.unwrap_or_default(),
                self.fingerprint.as_deref().unwrap_or_default()
            );
        }
        Ok(())
    }

    fn revisions(&self) -> Revisions {
        self.revisions.unwrap_or(Revisions { definition: self.revision, phase: self.revision })
    }
}
