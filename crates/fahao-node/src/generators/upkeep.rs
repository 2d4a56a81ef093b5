//! What is done for the generators in the background. Its load on the stores does not grow with their number.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::error;

use super::{Generator, Generators, Numbers, meter};
use crate::catalog::Subscriber;

/// How many sequences are checked against the store each second, in turn. This catches rows edited
/// by hand, and a rewind while IDs are still held.
const CHECKS_A_SECOND: usize = 4;
const SWEEP: Duration = Duration::from_secs(60);
/// How often it looks whether a sweep of keys is due.
const KEY_SWEEP: Duration = Duration::from_secs(5);
const HOUR_MS: u64 = 3_600_000;
/// How long a generator stays without issuing, if it holds IDs or ticks: it is to outlast an
/// outage after a long weekend too.
const IDLE_HOLDING_MS: u64 = 4 * 24 * HOUR_MS;
/// The same for one that holds nothing.
const IDLE_MS: u64 = HOUR_MS;

impl Generators {
    pub(crate) fn start_upkeep(self: &Arc<Self>) {
        self.context.host.supervise("checks sequences", self.clone(), Self::check_in_turn);
        self.context.host.supervise("evicts idle sequences", self.clone(), Self::evict_idle);
        self.context.host.supervise("reads the meters", self.clone(), Self::read_meters);
        self.context.host.supervise("sweeps keys", self.clone(), Self::sweep_keys);
        if !self.context.config.near.is_empty() {
            self.context.host.supervise("keeps near sequences ready", self.clone(), Self::keep_near_ready);
        }
    }

    /// Drops what is held from the store `name`, which no longer stands behind it.
    pub(crate) fn disown_from(&self, store: &str) {
        self.on(store).iter().for_each(|generator| generator.disown());
    }

    /// Ends the back-offs of those that draw from `store`, which is back.
    pub(crate) fn retry_on(&self, store: &str) {
        self.on(store)
            .iter()
            .filter_map(|generator| generator.buffer())
            .for_each(|buffer| buffer.retry_now());
    }

    fn on(&self, store: &str) -> Vec<Arc<Generator>> {
        let mut all = self.all();
        all.retain(|generator| generator.record().active().any(|location| location.store == store));
        all
    }

    async fn check_in_turn(self: Arc<Self>) {
        let mut due = Vec::new();
        while self.context.pause(Duration::from_secs(1)).await {
            if due.is_empty() {
                due = self.names_in_use();
            }
            for name in due.split_off(due.len().saturating_sub(CHECKS_A_SECOND)) {
                if self.get(&name).is_some() && self.context.stores.main.trouble().is_none() {
                    _ = self.catalog.refresh(&name).await;
                }
                if let Some(Numbers::Counter(counter)) =
                    self.get(&name).as_ref().map(|generator| &generator.numbers)
                {
                    counter.reserver.probe().await;
                }
            }
        }
    }

    /// Keeps rates recent whether or not anyone looks at them.
    async fn read_meters(self: Arc<Self>) {
        while self.context.pause(meter::INTERVAL).await {
            let generators: Vec<_> = self.open.read().values().cloned().collect();
            for generator in generators {
                let reading = generator.reading();
                generator.meter.lock().keep(reading);
            }
        }
    }

    async fn sweep_keys(self: Arc<Self>) {
        while self.context.pause(KEY_SWEEP).await {
            let is_keyed = |generator: &&Arc<Generator>| matches!(generator.numbers, Numbers::Keyed(_));
            let mut keyed: Vec<_> = self.open.read().values().filter(is_keyed).cloned().collect();
            keyed.sort_by(|one, other| one.name.cmp(&other.name));
            for keyed in keyed.iter().filter_map(|generator| generator.keyed().ok()) {
                Box::pin(keyed.sweep()).await;
            }
        }
    }

    async fn evict_idle(self: Arc<Self>) {
        let context = &self.context;
        // How many IDs each generator had issued, and since when.
        let mut seen: BTreeMap<String, (u64, u64)> = BTreeMap::new();
        while context.pause(SWEEP).await {
            let now_ms = context.host.mono_ms();
            let mut earlier = std::mem::take(&mut seen);
            for generator in self.all() {
                let name = generator.name().to_owned();
                let issued = generator.issued();
                let unchanged = earlier.remove(&name).filter(|(before, _)| *before == issued);
                let since_ms = unchanged.map_or(now_ms, |(_, since_ms)| since_ms);
                let holds =
                    generator.buffer().is_some() || matches!(generator.numbers, Numbers::Snowflake(..));
                let is_idle = now_ms - since_ms >= if holds { IDLE_HOLDING_MS } else { IDLE_MS }
                    && !generator.limiter.remembers();
                let is_kept =
                    context.config.sequences.contains_key(&name) || self.is_near(&generator.record());
                drop(generator);
                match self.take_unshared(&name, is_idle && !is_kept) {
                    Some(idle) => idle.end(error!(Unavailable, "{name:?} was idle; try again"), true).await,
                    None => _ = seen.insert(name, (issued, since_ms)),
                }
            }
            // What could not be read again must not be forgotten during an outage.
            if context.stores.main.trouble().is_none() {
                context.state.forget_idle(context.clock.now_ms(), |name| self.get(name).is_some());
            }
        }
    }

    /// Takes an idle generator out of use, unless a handle or a caller has it.
    fn take_unshared(&self, name: &str, is_idle: bool) -> Option<Arc<Generator>> {
        let mut open = is_idle.then(|| self.open.write())?;
        (Arc::strong_count(open.get(name)?) == 1).then(|| open.remove(name)).flatten()
    }
}
