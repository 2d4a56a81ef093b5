//! The node's own background tasks: its clock and its state files.

use std::sync::Arc;
use std::time::Duration;

use super::Node;

const SECOND: Duration = Duration::from_secs(1);
/// How often the node compares its clock with its stores', and notes that it runs.
const CLOCK_CHECK: Duration = Duration::from_secs(60);
/// The same note is saved this often.
const CHECKS_A_SAVE: u64 = 60;
/// The pauses between tries to make up for the seeding that an outage prevented.
const SLOWEST_SEEDING: Duration = Duration::from_secs(2);

impl Node {
    pub(super) fn start_upkeep(self: &Arc<Self>) {
        let host = &self.context.host;
        host.supervise("watches the clock", self.clone(), Self::watch_clock);
        host.supervise("compares clocks", self.clone(), Self::compare_clocks);
        host.supervise("saves the state", self.clone(), Self::save_state);
        host.supervise(
            "works out its health",
            Arc::new(self.report.clone()),
            crate::report::Report::publish_health,
        );
        self.generators.start_upkeep();
    }

    /// Makes up for the seeding that an outage prevented.
    pub(super) async fn seed_later(self: Arc<Self>) {
        let context = &self.context;
        let mut failures = 0;
        while context.pause(context.host.backoff(failures, SECOND, SLOWEST_SEEDING)).await {
            match self.admin.seed().await {
                Err(error) if error.code().status() >= 500 => failures += 1,
                Err(error) => return tracing::error!("{}", error.message()),
                Ok(()) => return,
            }
        }
    }

    async fn watch_clock(self: Arc<Self>) {
        while self.context.pause(SECOND / 4).await {
            self.context.clock.observe();
        }
    }

    async fn compare_clocks(self: Arc<Self>) {
        let context = &self.context;
        for check in 1u64.. {
            for link in context.stores.all() {
                link.large_skew().inspect(|warning| tracing::warn!("{warning}"));
            }
            // A node that doubts its clock is waiting for a store to tell it the time.
            if !context.pause(if context.clock.check_date().is_ok() { CLOCK_CHECK } else { SECOND }).await {
                return;
            }
            if let Some(store_ms) = context.stores.clock_ms().await {
                context.clock.hear(store_ms);
            }
            if check.is_multiple_of(CHECKS_A_SAVE) {
                self.note_seen().await;
            }
        }
    }

    /// Notes the time in the state file and the local stores. Failing only makes a later start doubt more.
    pub(super) async fn note_seen(&self) {
        let context = &self.context;
        context.state.note_seen(context.clock.now_ms());
        _ = tokio::join!(context.state.save_node(), context.stores.note_seen(context.clock.now_ms()));
    }

    /// The more there is to save, the less often, so that it takes a twentieth of the time.
    async fn save_state(self: Arc<Self>) {
        let host = &self.context.host;
        let (mut took, mut was_failing) = (Duration::ZERO, false);
        while self.context.pause((took * 20).clamp(SECOND / 4, SECOND * 30)).await {
            let began_ms = host.mono_ms();
            let saved = self.context.state.save_sequences().await;
            if let (Err(error), false) = (&saved, was_failing) {
                tracing::error!("{}", error.message());
            }
            took = Duration::from_millis(host.mono_ms() - began_ms);
            was_failing = saved.is_err();
        }
    }
}
