//! What only some rows of a ledger have.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::record::is_default;

/// No reason holds this byte, since a reason is UTF-8.
const MARK: u8 = 0xFF;

/// The rare parts of a row. The names of its fields are a part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// Its date, where that is not the day of its time.
    #[serde(skip_serializing_if = "is_default")]
    pub date: Option<Date>,
    /// Whether an earlier system gave it out.
    #[serde(skip_serializing_if = "is_default")]
    pub imported: bool,
    /// Whether its reference and its reason are gone.
    #[serde(skip_serializing_if = "is_default")]
    pub erased: bool,
    /// The time of the last erasure of its series before it was made. Only a later one concerns it.
    #[serde(skip_serializing_if = "is_default")]
    pub era: i64,
}

impl Notes {
    /// A void's `reason` and these, as the one value that a table has for both.
    pub fn pack(&self, reason: Option<&str>) -> Option<Vec<u8>> {
        if is_default(self) {
            return reason.map(Into::into);
        }
        Some([reason.unwrap_or_default().as_bytes(), &[MARK], &serde_json::to_vec(self).ok()?].concat())
    }

    /// The reason and the notes in such a value, unless it is damaged.
    pub fn unpack(packed: &[u8]) -> Option<(String, Self)> {
        let mut parts = packed.splitn(2, |byte| *byte == MARK);
        let reason = String::from_utf8_lossy(parts.next()?).into_owned();
        Some((reason, parts.next().map_or(Ok(Self::default()), serde_json::from_slice).ok()?))
    }
}
