//! The one place that says how a node is doing. The probes, the metrics, the beats and the console all show this.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::health::{Ailment, Health, Topic};
use fahao_core::record::SequenceRecord;
use fahao_core::{Code, Error, error};

use super::sharing::private_store;
use super::views::Trouble;
use super::witness::outage;
use super::{Report, Viewer};
use crate::context::Context;
use crate::stores::Link;

/// The least pause between two checkups for the beats. It is at least fifty times as long as one takes.
const PAUSE: Duration = Duration::from_secs(1);

/// What only the server around a node knows.
#[derive(Default)]
pub struct Serving {
    /// Whether it listens beyond loopback.
    pub is_exposed: AtomicBool,
    /// Whether it is about to stop.
    pub is_draining: AtomicBool,
}

/// All that is wrong with a node.
pub struct Checkup {
    /// With the node and its stores.
    pub(super) own: Vec<Trouble>,
    pub(super) sequences: Vec<Troubled>,
}

/// A sequence that has troubles.
pub(super) struct Troubled {
    pub name: String,
    pub is_private: bool,
    pub troubles: Vec<Trouble>,
    /// Whether it has callers here, who get an error now.
    pub is_failing: bool,
}

impl Checkup {
    pub(super) fn failing(&self) -> usize {
        self.sequences.iter().filter(|sequence| sequence.is_failing).count()
    }

    /// Whether a sequence's `trouble` is that of a store, which is named once.
    pub(super) fn is_told(&self, trouble: &Trouble) -> bool {
        let is_of_store =
            matches!(trouble.topic, Topic::StoreDown | Topic::StoreRecovering | Topic::StoreHeld);
        is_of_store && self.own.iter().any(|own| own.topic == trouble.topic)
    }

    /// The short form.
    pub fn ailments(&self) -> Vec<Ailment> {
        let of_sequences = self.sequences.iter().flat_map(|sequence| &sequence.troubles);
        let all = self.own.iter().chain(of_sequences.filter(|trouble| !self.is_told(trouble)));
        Ailment::sum_up(all.map(|trouble| (trouble.topic, trouble.health())))
    }

    /// Each sequence that `viewer` may see with an error that its callers get, or soon will.
    pub fn errors(&self, viewer: Viewer<'_>) -> impl Iterator<Item = (&str, Code)> {
        let shown =
            self.sequences.iter().filter(move |sequence| viewer.may_see(&sequence.name, sequence.is_private));
        shown.filter_map(|sequence| {
            Some((&*sequence.name, sequence.troubles.iter().find_map(|trouble| trouble.code)?))
        })
    }
}

impl Report {
    /// Why the node should get no traffic, if it should not. With its store down it stays ready
    /// for as long as any counter or snowflake in use serves its callers, or if it serves only UUIDs.
    pub fn unready(&self) -> Option<Error> {
        self.stopping().or_else(|| {
            let trouble = self.context.stores.main.trouble()?;
            let best = self.generators.all().iter().map(|generator| generator.stands_alone()).max();
            let can_issue = best.is_some_and(|best| best.unwrap_or(true));
            (!can_issue).then_some(trouble)
        })
    }

    fn stopping(&self) -> Option<Error> {
        let is_stopping = self.context.is_stopped() || self.serving.is_draining.load(Relaxed);
        is_stopping.then(|| error!(Unavailable, "this node is stopping; use another"))
    }

    /// The warning for this node if other hosts can reach it, and its store is private to this one.
    pub fn private_store(&self) -> Option<Trouble> {
        private_store(&self.context).filter(|_| self.serving.is_exposed.load(Relaxed)).map(Into::into)
    }

    /// Its health as its last beat has it.
    pub fn health(&self) -> Health {
        Health::of(self.context.ailments.lock().as_deref().unwrap_or_default())
    }

    /// Looks at the node, at what its callers get, and at the holds in its stores. It calls no store.
    pub fn check_up(&self) -> Checkup {
        let context = &self.context;
        let mut checkup = Checkup { own: Vec::new(), sequences: self.troubled() };
        let counts = (checkup.failing(), self.generators.count());
        let own = &mut checkup.own;
        own.extend(self.stopping().map(|error| Trouble::error(Topic::Stopping, error)));
        for link in context.stores.all() {
            own.extend(store_trouble(link, counts));
            own.extend(link.large_skew().map(|skew| Trouble::warning(Topic::Clock, skew)));
        }
        own.extend(
            context.stores.witness().and_then(outage).map(|error| Trouble::error(Topic::WitnessDown, error)),
        );
        own.extend(context.clock.doubt().map(Into::into));
        if let behind_ms @ 1.. = context.clock.observe().behind_ms() {
            let detail = format!(
                "the clock went back and is still {behind_ms} ms behind; no ID repeats, but check this \
                 host's time service"
            );
            own.push(Trouble::warning(Topic::Clock, detail));
        }
        own.extend(self.private_store());
        checkup
    }

    fn troubled(&self) -> Vec<Troubled> {
        let mut all = Vec::new();
        let mut add = |name: &str, record: &SequenceRecord, troubles: Vec<Trouble>, is_failing| {
            if !troubles.is_empty() {
                all.push(Troubled {
                    name: name.into(),
                    is_private: record.terms().is_private,
                    troubles,
                    is_failing,
                });
            }
        };
        for generator in self.generators.all() {
            let seen = self.surveyed(&generator.name);
            add(&generator.name, &generator.record(), generator.troubles(seen), generator.is_failing(seen));
        }
        let unopened = self.generators.unopened();
        for (name, unopened) in &unopened {
            add(name, &unopened.record, vec![Trouble::error(Topic::Settings, unopened.error.clone())], true);
        }
        for (name, record, value) in self.surveyed_idle() {
            if unopened.iter().all(|(other, _)| *other != name) {
                add(&name, &record, idle_troubles(&self.context, &name, &record, value), false);
            }
        }
        all
    }

    pub(crate) async fn publish_health(self: Arc<Self>) {
        let host = &self.context.host;
        loop {
            let began_ms = host.mono_ms();
            let ailments = self.check_up().ailments();
            *self.context.ailments.lock() = Some(ailments);
            if !self.context.pause(PAUSE.max(Duration::from_millis(50 * (host.mono_ms() - began_ms)))).await {
                return;
            }
        }
    }
}

/// The troubles of a sequence that is not in use here. `value` is that of its furthest counter, if that is known.
pub(super) fn idle_troubles(
    context: &Context,
    name: &str,
    record: &SequenceRecord,
    value: Option<u64>,
) -> Vec<Trouble> {
    let now_ms = context.clock.now_ms();
    let held = record.stoppage(name, now_ms).map(|error| sequence_trouble(context, record, error));
    let ending = super::Ending::if_near(name, record, value, now_ms);
    held.into_iter().chain(ending.iter().flat_map(super::Ending::troubles)).collect()
}

/// The `error` of a sequence, with the cause behind its code.
pub(super) fn sequence_trouble(context: &Context, record: &SequenceRecord, error: Error) -> Trouble {
    let is_held = record.stoppage("", context.clock.now_ms()).is_some();
    let links = record.active().filter_map(|location| context.stores.named(&location.store).ok());
    let of_store = links.into_iter().find_map(|link| Some(store_topic(link, &link.trouble()?)));
    match (error.code(), of_store) {
        (Code::StoreUnavailable | Code::StoreRewound, Some(topic)) if !is_held => {
            Trouble::error(topic, error)
        }
        (Code::StoreRewound, _) if record.is_ledger() => Trouble::error(Topic::LedgerStopped, error),
        (Code::StoreUnavailable, None) if context.stores.witness().and_then(outage).is_some() => {
            Trouble::error(Topic::WitnessDown, error)
        }
        _ => error.into(),
    }
}

fn store_topic(link: &Link, trouble: &Error) -> Topic {
    match trouble.code() {
        _ if link.refusal().is_some() => Topic::StoreHeld,
        _ if link.is_recovering() => Topic::StoreRecovering,
        Code::StoreUnavailable => Topic::StoreDown,
        _ => Topic::Other,
    }
}

/// What is wrong with a store, on a node where so many sequences fail of so many in use.
fn store_trouble(link: &Link, (failing, in_use): (usize, usize)) -> Option<Trouble> {
    let error = link.trouble()?;
    let state = match (store_topic(link, &error), failing, in_use) {
        (Topic::StoreRecovering, 0, _) => {
            return Some(Trouble::warning(Topic::StoreRecovering, error.message().into()));
        }
        (Topic::StoreDown, _, 0) => "This node holds no IDs".into(),
        (Topic::StoreDown, 0, _) => "This node serves what it holds, until that runs out".into(),
        (Topic::StoreDown, ..) => {
            format!("Of the {in_use} sequences in use on this node, {failing} fail now")
        }
        (topic, ..) => return Some(Trouble::error(topic, error)),
    };
    let advice =
        "Bring the store back, and do not restart nodes meanwhile: that throws away the IDs that they hold";
    Some(error!(StoreUnavailable, "{}. {state}. {advice}", error.message()).into())
}
