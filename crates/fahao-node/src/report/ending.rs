//! How near a sequence is to its last ID, and what to say of that.

use fahao_core::counter::COUNTER_END;
use fahao_core::health::Topic;
use fahao_core::layout::Bits;
use fahao_core::notation::instant;
use fahao_core::plan::Source;
use fahao_core::protocol::numbering::Numbering;
use fahao_core::protocol::reserve::{Want, exhausted};
use fahao_core::record::{Phase, SequenceRecord};
use fahao_core::{Error, error};

use super::views::Trouble;

/// The share of a counter's numbers, and the time of a layout, that is left when the warning starts.
const LOW_HEADROOM: f64 = 0.1;
const YEAR_MS: i64 = 365 * 86_400_000;

/// What is left of a sequence.
pub struct Ending {
    /// Its name.
    pub name: String,
    /// The share of its numbers, or of its layout's time, that is left.
    pub headroom: f64,
    /// For a snowflake: the time until its layout ends.
    pub ends_in_seconds: Option<f64>,
    /// What callers get, if nothing is left.
    pub error: Option<Error>,
    /// Set if little or nothing is.
    pub warning: Option<Trouble>,
}

impl Ending {
    /// For a counter whose furthest stripe stands at `value`, on a node that holds `held` of its IDs.
    pub(super) fn of_counter(name: &str, numbering: &Numbering, value: u64, held: u64, now_ms: i64) -> Self {
        let headroom = numbering.headroom(value, held, now_ms);
        let warning =
            || format!("only {:.1}% of its numbers are left; {}", headroom * 100.0, numbering.remedy());
        // Other stripes may have some left.
        let has_ended = headroom == 0.0 && numbering.plan.stride == 1;
        Self {
            name: name.into(),
            headroom,
            ends_in_seconds: None,
            error: has_ended.then(|| exhausted(name, numbering, Want::UpTo(1))),
            warning: (headroom < LOW_HEADROOM).then(|| Trouble::warning(Topic::NearEnd, warning())),
        }
    }

    pub(super) fn of_layout(name: &str, bits: &Bits, now_ms: i64) -> Self {
        let (left_ms, end) = (bits.end_ms().saturating_sub(now_ms).max(0), instant(bits.last_ms()));
        let warning =
            || format!("its layout ends at {end}; move callers to a sequence with a later end before then");
        Self {
            name: name.into(),
            headroom: (1.0 - bits.tick_at(now_ms) as f64 / bits.last_tick() as f64).max(0.0),
            ends_in_seconds: Some(left_ms as f64 / 1000.0),
            error: (left_ms == 0).then(|| {
                error!(Exhausted, "the layout of {name:?} ran out at {end}; move to a new sequence")
            }),
            warning: (left_ms < YEAR_MS).then(|| Trouble::warning(Topic::NearEnd, warning())),
        }
    }

    /// For a sequence that is not in use here, if it is near its end. `value` is that of its furthest
    /// counter, if that is known.
    pub(super) fn if_near(
        name: &str,
        record: &SequenceRecord,
        value: Option<u64>,
        now_ms: i64,
    ) -> Option<Self> {
        let plan = record.plan().ok().filter(|_| record.phase != Phase::Retired)?;
        let ending = match (&plan.source, Numbering::of(&plan)) {
            (Source::Snowflake(flake), _) => Self::of_layout(name, &flake.bits, now_ms),
            (_, numbering) => {
                let numbering = numbering?;
                let value = value.filter(|value| !is_sealed(record, &numbering, *value))?;
                Self::of_counter(name, &numbering, value, 0, now_ms)
            }
        };
        ending.warning.is_some().then_some(ending)
    }

    pub(super) fn troubles(&self) -> impl Iterator<Item = Trouble> + use<> {
        self.error.clone().map(Trouble::from).into_iter().chain(self.warning.clone())
    }
}

/// Whether a counter at `value` was sealed for a move, and so says nothing of the one that follows it.
pub(super) fn is_sealed(record: &SequenceRecord, numbering: &Numbering, value: u64) -> bool {
    value == COUNTER_END && (record.moving.is_some() || numbering.plan.end < COUNTER_END)
}
