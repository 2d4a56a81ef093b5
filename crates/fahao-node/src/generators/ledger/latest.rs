//! The latest time of any entry, which tells whether a wrong date has reached a ledger.
//!
//! No look-up spans the series of a ledger, so nodes keep a note of the times that they meet. No number
//! rests on it. An entry that the note has missed gets into it when its series is next used.

use fahao_core::Result;
use fahao_core::ledger::{Lookup, Sheet};
use fahao_core::record::Unknown;
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::trip::Trip;

const TIMES: &str = "times";
/// The note runs so far ahead, and is written no more often.
const AHEAD_MS: i64 = 10 * 60_000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Note {
    latest_unix_ms: i64,
    #[serde(flatten)]
    unknown: Unknown,
}

/// The latest time in `sheet`.
pub(super) fn time_ms(sheet: &Sheet) -> Option<i64> {
    sheet.rows().map(|row| row.time_ms).max()
}

impl Ledger {
    /// Makes the note cover an entry at `time_ms`, if the store lets it.
    pub(super) async fn note_time(&self, trip: &Trip<'_>, time_ms: Option<i64>) {
        let noted_ms =
            self.noted.lock().filter(|(ticket, _)| *ticket == trip.ticket).map(|(_, noted_ms)| noted_ms);
        let Some(time_ms) = time_ms.filter(|_| time_ms > noted_ms) else { return };
        let cover = |found: Option<Note>| match found.unwrap_or_default() {
            note if note.latest_unix_ms >= time_ms => Ok(note),
            note => Ok(Note { latest_unix_ms: time_ms.saturating_add(AHEAD_MS), ..note }),
        };
        if let Ok(note) =
            Box::pin(trip.link.hurried(trip.link.update(TIMES, &trip.location.key, cover))).await
        {
            *self.noted.lock() = Some((trip.ticket, note.latest_unix_ms));
        }
    }

    /// A time at or after that of every entry that is known of, and the store's time.
    pub async fn times_ms(&self) -> Result<(Option<i64>, i64)> {
        let read = || async {
            let trip = self.begin().await?;
            let sheet = trip.read(&[Lookup::head(&Default::default())]).await?;
            let note = trip.link.read::<Note>(TIMES, &trip.location.key).await?;
            Ok((time_ms(&sheet).max(note.map(|note| note.latest_unix_ms)), sheet.now_ms))
        };
        self.afresh(read).await
    }
}
