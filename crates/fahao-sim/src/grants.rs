//! What the stores have granted to whom, worked out from their traffic alone.
//!
//! A grant counts from the moment at which its confirmation reaches the process.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use fahao_core::protocol::slot::Slot;

/// A process, and the history of state files that it carries on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Who {
    pub process: u64,
    pub lineage: u64,
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {}", self.process)
    }
}

/// The spans of one counter, in the order in which they were confirmed.
#[derive(Default)]
pub(crate) struct Spans(Vec<(Who, Range<u64>)>);

impl Spans {
    pub fn confirm(&mut self, who: Who, span: Range<u64>) -> Result<(), String> {
        let clash = self.0.iter().find(|(_, other)| other.start < span.end && span.start < other.end);
        let clash =
            clash.map(|(other, theirs)| format!("{who} was granted {span:?}, and {other} {theirs:?}"));
        self.0.push((who, span));
        clash.map_or(Ok(()), Err)
    }

    pub fn covers(&self, who: Who, number: u64) -> bool {
        self.0.iter().rev().any(|(owner, span)| owner.process == who.process && span.contains(&number))
    }

    pub fn sizes(&self) -> Vec<u64> {
        self.0.iter().map(|(_, span)| span.end - span.start).collect()
    }
}

/// The claims on one worker number.
#[derive(Default)]
pub(crate) struct Claims {
    by_holder: BTreeMap<String, Claim>,
    highest_used: u64,
}

/// The ticks in `(floor, horizon]`. There is no horizon until the claim is confirmed.
struct Claim {
    who: Who,
    floor: u64,
    horizon: Option<u64>,
    is_used: bool,
}

impl Claims {
    /// Takes in a write at the moment at which the store applies it.
    pub fn write(&mut self, who: Who, old: &Slot, slot: &Slot) -> Result<(), String> {
        let before = old.holder.as_ref().and_then(|holder| self.by_holder.get_mut(holder));
        match (&slot.holder, before.filter(|claim| claim.who.lineage == who.lineage)) {
            (None, Some(own)) => own.horizon = own.horizon.min(Some(slot.horizon)),
            // A skip takes a slot past its ceiling.
            (None, None) if slot.horizon > old.horizon => {}
            (None, None) => return Err(format!("{who} released a slot that it does not hold")),
            (Some(holder), _) if old.holder.as_ref() == Some(holder) => {}
            (Some(holder), own) => {
                // A process may take over a claim that it has not used, as when the witness never confirmed it.
                let unused = own.filter(|own| own.who.process == who.process && !own.is_used);
                let floor = unused.map_or(old.horizon, |own| {
                    own.horizon = None;
                    own.floor
                });
                if self.by_holder.contains_key(holder) {
                    return Err(format!("{who} extended a grant after another claim had followed it"));
                }
                self.by_holder.insert(holder.clone(), Claim { who, floor, horizon: None, is_used: false });
            }
        }
        let owed =
            self.by_holder.values().filter_map(|claim| claim.horizon).fold(self.highest_used, u64::max);
        if slot.horizon < owed {
            return Err(format!(
                "{who} set a horizon to {}, with ticks up to {owed} granted or used",
                slot.horizon
            ));
        }
        Ok(())
    }

    pub fn confirm(&mut self, slot: &Slot) {
        if let Some(claim) = slot.holder.as_ref().and_then(|holder| self.by_holder.get_mut(holder)) {
            claim.horizon = claim.horizon.max(Some(slot.horizon));
        }
    }

    /// Notes that `who` used `tick`, and returns whether it was entitled to.
    pub fn use_tick(&mut self, who: Who, tick: u64) -> bool {
        self.highest_used = self.highest_used.max(tick);
        let covers = |claim: &Claim| claim.floor < tick && Some(tick) <= claim.horizon;
        let own =
            self.by_holder.values_mut().filter(|claim| claim.who.lineage == who.lineage && covers(claim));
        own.map(|claim| claim.is_used = true).count() > 0
    }
}
