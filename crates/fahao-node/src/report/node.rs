//! The node's figures and troubles, as one caller may see them.

use std::sync::atomic::Ordering::Relaxed;

use fahao_core::health::Health;

use super::views::{Lowest, NodeView, StoreView, Trouble};
use super::{Checkup, Report, Viewer};
use crate::stores::{Calls, Link};

const MOST_TROUBLES: usize = 50;

impl Report {
    /// How the calls to each store have gone.
    pub fn store_calls(&self) -> Vec<(String, Calls)> {
        let stores = &self.context.stores;
        let links = stores.all().map(AsRef::as_ref).chain(stores.witness());
        links.map(|link| (link.name.clone(), link.calls.lock().clone())).collect()
    }

    /// The node as its `checkup` found it, with the figures and troubles of those sequences that `viewer` may see.
    pub fn view(&self, checkup: &Checkup, viewer: Viewer<'_>) -> NodeView {
        let (context, clock, causes) = (&self.context, self.context.clock.observe(), checkup.ailments());
        let mut view = NodeView {
            health: Health::of(&causes),
            causes,
            sequences_failing: checkup.failing(),
            troubles: checkup.own.clone(),
            name: context.name.clone(),
            label: context.label.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            uptime_seconds: (context.host.mono_ms() - self.started_ms) / 1000,
            ready: self.unready().is_none(),
            sequences_in_use: self.generators.count(),
            clock_lead_ms: clock.lead_ms(),
            clock_steps_back: context.clock.steps_back.load(Relaxed),
            clock_steps_forward: context.clock.steps_forward.load(Relaxed),
            slot_rewinds: context.stores.all().map(|link| link.slot_rewinds.load(Relaxed)).sum(),
            task_restarts: context.host.restarts(),
            stores: context.stores.all().map(|link| store_view(link)).collect(),
            witness: context.stores.witness().map(store_view),
            ..NodeView::default()
        };
        self.add_figures(&mut view, viewer);
        for sequence in &checkup.sequences {
            let mut troubles =
                sequence.troubles.iter().filter(|trouble| !checkup.is_told(trouble)).cloned().peekable();
            if viewer.may_see(&sequence.name, sequence.is_private) {
                view.troubles.extend(
                    troubles.map(|trouble| Trouble { sequence: Some(sequence.name.clone()), ..trouble }),
                );
            } else if troubles.peek().is_some() {
                let has_error = troubles.any(|trouble| trouble.code.is_some());
                *if has_error { &mut view.concealed.errors } else { &mut view.concealed.warnings } += 1;
            }
        }
        view.troubles.sort_by_key(|trouble| trouble.code.is_none());
        view.troubles.truncate(MOST_TROUBLES);
        view
    }

    /// Adds those of the sequences that are in use here, and of the others that are near their end.
    fn add_figures(&self, view: &mut NodeView, viewer: Viewer<'_>) {
        for generator in self.generators.all() {
            let name = &generator.name;
            if !viewer.may_see_record(name, &generator.record()) {
                view.concealed.sequences += 1;
                continue;
            }
            let status = generator.status(self.surveyed(name));
            view.rate += status.rate;
            lower(&mut view.shortest_runway, name, status.runway_seconds);
            lower(&mut view.least_headroom, name, status.headroom);
        }
        for (ending, is_shown) in self.all_endings(viewer) {
            view.concealed.sequences += usize::from(!is_shown);
            lower(&mut view.least_headroom, &ending.name, is_shown.then_some(ending.headroom));
        }
    }
}

fn lower(lowest: &mut Option<Lowest>, name: &str, value: Option<f64>) {
    if let Some(value) = value.filter(|value| lowest.as_ref().is_none_or(|lowest| *value < lowest.value)) {
        *lowest = Some(Lowest { sequence: name.into(), value });
    }
}

fn store_view(link: &Link) -> StoreView {
    let counts = link.gate.lock().member.term().map(|term| (term.recoveries, term.skips));
    let (recoveries, skips) = counts.unzip();
    StoreView {
        name: link.name.clone(),
        address: link.store.address().into(),
        healthy: link.trouble().is_none(),
        closed: link.is_closed(),
        witnessed: link.witness().is_some(),
        recoveries,
        skips,
        skew_ms: *link.skew_ms.lock(),
    }
}
