//! One node's hold on a worker slot: claiming, extending, marking and stopping.
//!
//! Invariant: the generator is open only on a grant that the store confirmed, and its limit is
//! never above the horizon of that grant, nor above the mark that is on the disk. So a restart may
//! go on from the mark without asking the store.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::slot::{Grant, Slot};
use crate::flake::Flake;
use crate::layout::Bits;
use crate::{Error, Result, ensure};

/// How far ahead the mark is put. It is renewed with half of this left, and a crash skips the rest.
pub(super) const AHEAD_MS: u64 = 2000;

/// What the state file says of a worker.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marked {
    /// The worker number that it had last.
    pub worker: Option<u64>,
    /// It has used no tick above this.
    pub mark: u64,
    /// The grant to resume.
    pub grant: Option<Grant>,
}

#[derive(Clone, Debug)]
enum Hold {
    Nothing,
    /// The store has confirmed the grant, and the generator is closed until a mark is saved.
    Unmarked(Grant),
    Open(Grant),
    Stopped(Error),
}

/// A worker's grant and marks. It opens, limits and closes the generator that it is given.
#[derive(Clone, Debug)]
pub struct Worker {
    bits: Bits,
    hold: Hold,
    /// The last claim and its term, while its outcome is unknown.
    unconfirmed: Option<(Grant, u64)>,
    last_number: Option<u64>,
    /// While the generator is closed: no tick above this has been used.
    used: u64,
    saved: Marked,
    /// How many ticks the generator had borrowed at the last mark.
    lead_at_mark: u64,
}

impl Worker {
    /// Goes on from what the state file says. A grant that is not `usable` here is left to run out.
    pub fn resume(bits: Bits, saved: Marked, usable: impl FnOnce(&Grant) -> bool) -> Self {
        Self {
            bits,
            hold: saved.grant.clone().filter(usable).map_or(Hold::Nothing, Hold::Unmarked),
            unconfirmed: None,
            last_number: saved.worker,
            used: saved.mark,
            saved,
            lead_at_mark: 0,
        }
    }

    /// The grant in hand.
    pub fn grant(&self) -> Option<&Grant> {
        match &self.hold {
            Hold::Unmarked(grant) | Hold::Open(grant) => Some(grant),
            Hold::Nothing | Hold::Stopped(_) => None,
        }
    }

    /// Why it has stopped for good, if it has.
    pub fn stopped(&self) -> Option<&Error> {
        if let Hold::Stopped(reason) = &self.hold { Some(reason) } else { None }
    }

    /// The number to try first in the next claim.
    pub fn last_number(&self) -> Option<u64> {
        self.last_number
    }

    /// Notes a number that another system has handed to this node.
    pub fn was_given(&mut self, number: u64) {
        self.last_number = Some(number);
    }

    /// The highest tick that has been used or has come.
    pub fn reached(&self, flake: &Flake, now: u64) -> u64 {
        flake.last_tick().unwrap_or(self.used).max(now)
    }

    /// How far a grant above `floor` should reach, with a budget of so many ticks.
    pub fn horizon(&self, flake: &Flake, now: u64, floor: u64, budget: u64) -> u64 {
        let from = self.reached(flake, now).max(self.saved.mark).max(floor);
        (from + budget).min(self.bits.last_tick()).max(floor)
    }

    /// Frees in `slots` a claim that landed although its reply did not. It granted nothing to anyone.
    /// One from before this `term` stands: it may lie over a grant that the store had lost.
    pub fn discount_unconfirmed(&self, slots: &mut BTreeMap<u64, Slot>, term: u64) {
        let Some((claim, _)) = self.unconfirmed.as_ref().filter(|(_, made_in)| *made_in == term) else {
            return;
        };
        if let Some(slot) =
            slots.get_mut(&claim.worker).filter(|slot| slot.holder.as_ref() == Some(&claim.holder))
        {
            slot.holder = None;
            slot.horizon = claim.floor;
        }
    }

    /// Notes a claim before it is sent.
    pub fn claiming(&mut self, claim: Grant, term: u64) {
        self.last_number = Some(claim.worker);
        self.unconfirmed = Some((claim, term));
    }

    /// The store has confirmed the last claim, which takes the place of any grant in hand.
    pub fn claimed(&mut self, flake: &Flake) {
        if let (Some((grant, _)), None) = (self.unconfirmed.take(), self.stopped()) {
            self.close(flake);
            self.hold = Hold::Unmarked(grant);
        }
    }

    /// The store has confirmed that the claim `holder` now reaches `horizon`.
    pub fn extended(&mut self, holder: &str, horizon: u64) {
        if let Hold::Unmarked(grant) | Hold::Open(grant) = &mut self.hold
            && grant.holder == holder
        {
            grant.horizon = grant.horizon.max(horizon);
        }
    }

    /// Stops the generator until the next mark is saved.
    pub fn pause(&mut self, flake: &Flake) {
        self.close(flake);
        if let Hold::Open(grant) = &self.hold {
            self.hold = Hold::Unmarked(grant.clone());
        }
    }

    /// Gives up the grant, which the store no longer stands behind.
    pub fn drop_grant(&mut self, flake: &Flake) {
        self.close(flake);
        if self.stopped().is_none() {
            self.hold = Hold::Nothing;
        }
    }

    /// Whether the grant ends before the next mark would.
    pub fn needs_extending(&self, flake: &Flake, now: u64, max_lead: u64) -> bool {
        self.grant().is_some_and(|grant| {
            grant.horizon < self.bits.last_tick() && self.marks(flake, grant, now, max_lead).1 > grant.horizon
        })
    }

    /// Whether the state file has to be written before the generator can go on for long.
    pub fn is_mark_due(&self, flake: &Flake, now: u64, max_lead: u64) -> bool {
        match &self.hold {
            Hold::Open(grant) => flake.limit() < self.marks(flake, grant, now, max_lead).0.min(grant.horizon),
            Hold::Unmarked(_) => true,
            Hold::Nothing => self.saved.grant.is_some(),
            Hold::Stopped(_) => false,
        }
    }

    /// What the state file should say now; nothing once it has stopped.
    pub fn next_mark(&mut self, flake: &Flake, now: u64, max_lead: u64) -> Option<Marked> {
        let grant = self.grant().cloned();
        let mut mark = self.saved.mark;
        if let Some(grant) = &grant {
            mark = mark.max(self.marks(flake, grant, now, max_lead).1.min(grant.horizon));
            self.lead_at_mark = self.reached(flake, now).max(grant.floor) - now;
        }
        self.stopped().is_none().then_some(Marked { worker: self.last_number, mark, grant })
    }

    /// `marked` is on the disk, so the generator may use the ticks up to it.
    pub fn marked(&mut self, flake: &Flake, marked: Marked) -> Result<()> {
        ensure!(marked.mark >= self.saved.mark, "a mark fell from {} to {}", self.saved.mark, marked.mark);
        self.saved = marked;
        // The grant may have been dropped or replaced during the write.
        let Some((saved, held)) = self.saved.grant.as_ref().zip(self.grant()) else { return Ok(()) };
        if saved.holder != held.holder {
            return Ok(());
        }
        ensure!(saved.horizon <= held.horizon, "the state file has more ticks than the store granted");
        let limit = self.saved.mark.min(saved.horizon);
        match &self.hold {
            Hold::Unmarked(grant) => {
                flake.open(grant.datacenter, grant.worker, self.used.max(grant.floor), limit);
                self.hold = Hold::Open(grant.clone());
            }
            _ => flake.allow(limit),
        }
        Ok(())
    }

    /// Stops for good, and returns the exact mark with the grant, unless it had stopped before.
    pub fn stop(&mut self, flake: &Flake, reason: Error) -> Option<Marked> {
        if self.stopped().is_some() {
            return None;
        }
        self.close(flake);
        let grant = self.grant().cloned();
        self.hold = Hold::Stopped(reason);
        Some(Marked { worker: self.last_number, mark: self.used, grant })
    }

    /// The least mark that will do for now, and the one to write.
    fn marks(&self, flake: &Flake, grant: &Grant, now: u64, max_lead: u64) -> (u64, u64) {
        let reached = self.reached(flake, now).max(grant.floor);
        let least_ahead = self.bits.ticks_in(AHEAD_MS);
        // The faster time is being borrowed, the further ahead the mark has to be.
        let borrowed = match self.hold {
            Hold::Open(_) => (reached - now).saturating_sub(self.lead_at_mark),
            _ => 0,
        };
        let ahead = least_ahead + 2 * borrowed;
        let wanted = (reached + ahead).min(now + max_lead + least_ahead);
        (wanted.min(reached + ahead.div_ceil(2)), wanted)
    }

    fn close(&mut self, flake: &Flake) {
        self.used = self.used.max(flake.close().unwrap_or(0));
    }
}
