//! What callers have lately been refused, where a generator's own state would not show it.

use std::sync::Arc;

use fahao_core::record::SequenceRecord;
use fahao_core::{Error, Result};

use super::{Generator, Generators};

/// For how long a draw that failed in an outage counts. A node that gets no traffic for it must get some again.
const DRAW_MS: u64 = 15_000;
/// The same for a sequence that could not be opened.
const OPENING_MS: u64 = 300_000;

/// A draw that failed in an outage, though some IDs may be held.
#[derive(Clone, Copy)]
pub(super) struct FailedDraw {
    at_ms: u64,
    /// How many IDs had been issued by then.
    issued: u64,
}

/// A sequence that this node cannot serve as it is set up.
#[derive(Clone)]
pub(crate) struct Unopened {
    pub record: Arc<SequenceRecord>,
    pub error: Error,
    at_ms: u64,
}

/// Notes a failed draw when it is dropped, as it also is when the caller stops waiting.
struct Drawing<'a>(Option<&'a Generator>);

impl Drop for Drawing<'_> {
    fn drop(&mut self) {
        if let Some(generator) = self.0.filter(|generator| generator.is_cut_off()) {
            let failed = FailedDraw { at_ms: generator.context.host.mono_ms(), issued: generator.issued() };
            *generator.failed_draw.lock() = Some(failed);
        }
    }
}

impl Generator {
    /// Awaits a `draw`, and remembers if an outage makes it fail.
    pub(super) async fn watched<T>(&self, draw: impl Future<Output = Result<T>>) -> Result<T> {
        let mut drawing = Drawing(Some(self));
        let outcome = draw.await;
        drawing.0.take_if(|_| outcome.as_ref().err().is_none_or(|error| error.code().status() < 500));
        outcome
    }

    /// Whether its last caller was refused in an outage that still lasts.
    pub(crate) fn has_refused(&self) -> bool {
        let Some(FailedDraw { at_ms, issued }) = *self.failed_draw.lock() else { return false };
        self.context.host.mono_ms() - at_ms < DRAW_MS && self.issued() == issued && self.is_cut_off()
    }
}

impl Generators {
    pub(super) fn note_unopened(&self, name: &str, record: &Arc<SequenceRecord>, error: &Error) {
        let unopened =
            Unopened { record: record.clone(), error: error.clone(), at_ms: self.context.host.mono_ms() };
        self.unopened.lock().insert(name.into(), unopened);
    }

    /// Those that were asked for lately, and are still defined as they were then.
    pub(crate) fn unopened(&self) -> Vec<(String, Unopened)> {
        let now_ms = self.context.host.mono_ms();
        let mut all: Vec<_> = {
            let mut all = self.unopened.lock();
            all.retain(|_, unopened| now_ms.saturating_sub(unopened.at_ms) < OPENING_MS);
            all.clone().into_iter().collect()
        };
        all.retain(|(name, unopened)| {
            self.get(name).is_none() && self.catalog.known(name).is_none_or(|known| known == *unopened.record)
        });
        all
    }
}
