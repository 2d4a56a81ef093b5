//! What callers have lately been refused, where a generator's own state would not show it.

use std::sync::Arc;

use fahao_core::record::SequenceRecord;
use fahao_core::{Error, Result, error};

use super::{Generator, Generators};

/// For how long a draw that failed in an outage counts. A node that gets no traffic for it must get some again.
const DRAW_MS: u64 = 15_000;
/// The same for a sequence that could not be opened.
const OPENING_MS: u64 = 300_000;
/// A draw that has failed or been given up after this long has waited in vain.
const SLOW_MS: u64 = 1000;

/// A draw that failed in an outage, though some IDs may be held, or that waited in vain.
#[derive(Clone, Copy)]
pub(super) struct FailedDraw {
    at_ms: u64,
    /// How many IDs had been issued by then.
    issued: u64,
    was_slow: bool,
}

/// A sequence that this node cannot serve as it is set up.
#[derive(Clone)]
pub(crate) struct Unopened {
    pub record: Arc<SequenceRecord>,
    pub error: Error,
    at_ms: u64,
}

/// Notes a failed draw when it is dropped, as it also is when the caller stops waiting.
pub(super) struct Drawing<'a> {
    generator: Option<&'a Generator>,
    began_ms: u64,
}

impl Drawing<'_> {
    /// Ends it, with the `error` that it came to.
    pub fn end(mut self, error: Option<&Error>) {
        self.generator.take_if(|_| error.is_none_or(|error| error.code().status() < 500));
    }
}

impl Drop for Drawing<'_> {
    fn drop(&mut self) {
        let Some(generator) = self.generator else { return };
        let at_ms = generator.context.host.mono_ms();
        let was_slow = at_ms - self.began_ms >= SLOW_MS;
        if was_slow || generator.is_cut_off() {
            *generator.failed_draw.lock() = Some(FailedDraw { at_ms, issued: generator.issued(), was_slow });
        }
    }
}

impl Generator {
    pub(super) fn begin_draw(&self) -> Drawing<'_> {
        Drawing { generator: Some(self), began_ms: self.context.host.mono_ms() }
    }

    /// Awaits a `draw`, and remembers if its store makes it fail.
    pub(super) async fn watched<T>(&self, draw: impl Future<Output = Result<T>>) -> Result<T> {
        let drawing = self.begin_draw();
        let outcome = draw.await;
        drawing.end(outcome.as_ref().err());
        outcome
    }

    /// The last draw, if that was lately and has failed.
    fn last_failure(&self) -> Option<FailedDraw> {
        let failed = (*self.failed_draw.lock())?;
        (self.context.host.mono_ms() - failed.at_ms < DRAW_MS && self.issued() == failed.issued)
            .then_some(failed)
    }

    /// Whether its last caller was refused in an outage that still lasts.
    pub(crate) fn has_refused(&self) -> bool {
        self.last_failure().is_some() && self.is_cut_off()
    }

    /// The trouble of a sequence that holds nothing, and whose last caller has waited in vain. Its store may answer all else.
    pub(crate) fn stall(&self) -> Option<Error> {
        self.last_failure().filter(|failed| failed.was_slow && self.buffer().is_none())?;
        Some(error!(
            StoreUnavailable,
            "the last caller of {:?} has waited in vain for its store; if that answers, look there for a transaction \
             that locks fahao's rows",
            self.name
        ))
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
