//! Judging a closed term by its roster. Only proof makes a verdict exact.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Answer, Cause, Closing, LEASE_MS, Loss, Past, Presence, Refusal, Seat, Skip, State, Term, Testimony,
};
use crate::clock::StoreTime;

/// Two beats: how long it takes every member that is in touch to see a write.
pub const GRACE_MS: i64 = 2000;
/// The longest time for which no member may be able to answer, if a skip is to need no operator.
pub const LONGEST_LOSS_MS: i64 = 600_000;
/// How long a missing member is waited for.
const PATIENCE_MS: u64 = 8000;
/// A member whose last beat is this much before the newest surviving one was not there to the end.
const STALE_MS: i64 = 3000;

/// How a recovery ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// All that was granted is in the store.
    Exact,
    /// Counters go on above their ceilings.
    Skip,
    /// It takes an operator.
    Hold(Refusal),
}

/// What a roster says of a closed term.
#[derive(Clone, Debug)]
pub struct Roll<'a> {
    term: &'a Term,
    /// What is known of the term.
    pub closing: &'a Closing,
    seats: &'a [Seat],
    witness: Option<&'a Testimony>,
    /// The seats of the members that answered.
    pub answered: Vec<&'a Seat>,
    /// Those of the members that did not.
    pub missing: Vec<&'a Seat>,
    /// The joins in the lost time whose members did not answer either.
    pub unnamed: BTreeSet<(u64, Option<u64>)>,
}

/// Since when one judge has been missing each member. A further failover does not begin the wait anew.
#[derive(Debug, Default)]
pub struct Patience {
    missed_ms: BTreeMap<Option<u64>, u64>,
    /// The term that it is judging, and since when.
    term: Option<(u64, u64)>,
}

impl<'a> Roll<'a> {
    /// Calls the roll of `term`, unless that is open.
    pub fn call(term: &'a Term, seats: &'a [Seat], witness: Option<&'a Testimony>) -> Option<Self> {
        let answered: Vec<_> = seats.iter().filter(|seat| seat.answer_to(term).is_some()).collect();
        let (missing, unnamed) = Default::default();
        let roll = Self { term, closing: term.closing()?, seats, witness, answered, missing, unnamed };
        let has_answered = |member: u64| roll.answered.iter().any(|seat| seat.member == member);
        let is_missing = |seat: &&Seat| seat.presence == Presence::Member && !has_answered(seat.member);
        let lost_joins = roll.seen().flat_map(|seen| term.lacks_joins_of(seen));
        let unnamed = lost_joins.filter(|(_, member)| !member.is_some_and(has_answered)).collect();
        Some(Self { missing: seats.iter().filter(is_missing).collect(), unnamed, ..roll })
    }

    /// The open terms that members and the witness remember.
    fn seen(&self) -> impl Iterator<Item = &'a Term> {
        self.pasts().map(|past| &past.term).chain(self.witness.and_then(|witness| witness.seen.as_ref()))
    }

    fn is_witnessed(&self) -> bool {
        self.witness.is_some_and(|witness| witness.covers(self.term))
    }

    /// The answers.
    pub fn answers(&self) -> impl Iterator<Item = &'a Answer> {
        self.answered.iter().filter_map(|seat| seat.answer.as_ref())
    }

    fn pasts(&self) -> impl Iterator<Item = &'a Past> {
        self.answers().filter_map(|answer| answer.past.as_ref())
    }

    /// For how long writes may have been lost, given `verdict`. Those that members have put back count too.
    pub fn lost_ms(&self, verdict: Verdict) -> i64 {
        if verdict == Verdict::Exact && (self.closing.order.is_some() || self.has_lost_nothing().is_some()) {
            return 0;
        }
        let last_beats =
            self.pasts().filter(|past| self.closing.was_seen_by(past)).map(|past| past.confirmed);
        last_beats.max().unwrap_or(self.closing.at).since(self.closing.survived).max(0)
    }

    /// For how long since then no member, no disk and no witness was there to see ceilings rise.
    fn unanswered_ms(&self) -> i64 {
        if self.is_witnessed() {
            return 0;
        }
        let Closing { at, survived, .. } = *self.closing;
        let answered_ms = self.answers().filter_map(|answer| {
            let past = answer.past.as_ref()?;
            let until = if answer.has_run && self.closing.was_seen_by(past) { at } else { past.confirmed };
            Some(until.since(past.since?.max(survived)))
        });
        at.since(survived) - answered_ms.fold(0, i64::max)
    }

    /// The terms that were open and that the store does not come from.
    fn rivals(&self) -> impl Iterator<Item = &'a Term> {
        let Closing { follows, recoveries, .. } = *self.closing;
        self.seen().filter(move |seen| seen.id != follows && seen.recoveries >= recoveries)
    }

    /// Whether there is a rival, or a member comes from a term that was skipped for.
    fn has_diverged(&self) -> bool {
        self.rivals().next().is_some()
            || (self.witness.is_some() && self.pasts().any(|past| past.term.skips < self.term.skips))
    }

    /// The term to close once more, if it does not name every rival. Members may have taken grants there after they answered here.
    pub fn to_call_again(&self) -> Option<Term> {
        let named =
            self.term.clone().amended(|closing| closing.rivals.extend(self.rivals().map(|rival| rival.id)));
        (self.closing.order.is_none() && named != *self.term).then_some(named)
    }

    fn is_complete(&self) -> bool {
        self.missing.is_empty() && self.unnamed.is_empty()
    }

    /// Whether the store is proved to have lost nothing, and if so, whether no further answer could refute that.
    fn has_lost_nothing(&self) -> Option<bool> {
        let (server, Closing { was, loss, .. }, is_complete) =
            (&self.term.server, self.closing, self.is_complete());
        let is_same_run = server.is_lossless || was.admits(server.stamp);
        let is_rebuilt = server.is_rebuilt_since(was);
        // No disk counts then, since it may have been away, or restored too.
        if let Some(witness) = self.witness.filter(|witness| witness.seen.is_some()) {
            let is_untouched = witness.knows_run_of(server) && !is_rebuilt;
            return (loss.is_none() && witness.is_kept_by(self.term) && (is_complete || is_untouched))
                .then_some(true);
        }
        // A disk may be a beat behind, and only a dump rebuilds the table under a running server.
        let can_vouch = |answer: &&Answer| answer.has_run || !(is_same_run && is_rebuilt);
        let mut vouching = self.answers().filter(can_vouch).filter_map(|answer| answer.past.as_ref());
        let is_vouched_for = vouching.any(|past| self.closing.was_seen_by(past));
        let is_untouched = is_same_run && !is_rebuilt;
        let is_proved = is_untouched
            || (server.continues(was) && (is_complete || is_vouched_for))
            || (server.descends_from(was) && is_complete && is_vouched_for);
        (loss.is_none() && is_proved).then_some(is_untouched || is_vouched_for)
    }

    /// The verdict as the roll stands. The first rule that fits decides.
    fn weigh(&self) -> Verdict {
        let is_restored = |witness: &Testimony| {
            let is_same_server = |seen: &Term| self.term.server.continues(&seen.server);
            !witness.is_kept_by(self.term) && witness.seen.as_ref().is_some_and(is_same_server)
        };
        let is_put_back = self.is_complete()
            && self.answers().all(|answer| !answer.is_partial)
            && self.answers().any(|answer| answer.ran_through(self.term));
        let lost_a_skip = self.seen().any(|seen| self.term.lacks_skip_of(seen));
        match self.closing.order {
            Some(order) if order.as_is => Verdict::Exact,
            Some(_) => Verdict::Skip,
            None if self.witness.is_some_and(is_restored) => Verdict::Hold(Refusal::Restored),
            None if (self.has_lost_nothing().is_some() || is_put_back) && !lost_a_skip => Verdict::Exact,
            None if self.unanswered_ms() > LONGEST_LOSS_MS => Verdict::Hold(Refusal::LongLoss),
            None => Verdict::Skip,
        }
    }

    /// The verdict, or none while members may still answer.
    pub fn verdict(&self, patience: &mut Patience, now: StoreTime, mono_ms: u64) -> Option<Verdict> {
        let missed = self.missing.iter().map(|seat| Some(seat.member));
        let missed = missed.chain(self.unnamed.iter().map(|(_, member)| *member));
        let since = |member| (member, patience.missed_ms.get(&member).copied().unwrap_or(mono_ms));
        patience.missed_ms = missed.map(since).collect();
        // Whoever has a member's disk knows that it will not come. It still counts for how long the
        // wait has been, or nodes that keep dying in turn would keep the store closed.
        let may_come =
            |member: &Option<u64>| member.is_none() || self.pasts().all(|past| past.member != *member);
        let first_ms = patience.missed_ms.values().min().filter(|_| patience.missed_ms.keys().any(may_come));
        // One that had fallen silent before has been missed for that time too.
        let silences =
            self.missing.iter().map(|seat| self.closing.survived.since(seat.at).max(0).unsigned_abs());
        let silent_ms = silences.max().filter(|_| self.closing.cause != Cause::Upgrade).unwrap_or(0);
        let waited_ms = first_ms.map_or(u64::MAX, |since_ms| mono_ms - since_ms + silent_ms);
        let began_ms = patience.term.filter(|(id, _)| *id == self.term.id).map_or(mono_ms, |(_, ms)| ms);
        patience.term = Some((self.term.id, began_ms));

        // A store's clock that was set back must not keep it closed.
        let has_passed = |time: StoreTime| now.since(time).abs() >= GRACE_MS;
        let verdict = self.weigh();
        // An emptied store has no roster, so those who remember it need time to take their seats before a skip.
        let is_final =
            verdict != Verdict::Skip && self.is_complete() && self.has_lost_nothing() == Some(true);
        let wait_ms = match (self.closing.cause, verdict) {
            // Members of the older format keep no ceilings, so their leases have to end first.
            (Cause::Upgrade, _) => LEASE_MS,
            (_, Verdict::Exact | Verdict::Hold(Refusal::Restored)) => 0,
            (_, Verdict::Skip | Verdict::Hold(_)) => PATIENCE_MS,
        };
        let is_due = waited_ms >= wait_ms && (is_final || mono_ms - began_ms >= GRACE_MS.unsigned_abs());
        (is_due && self.closing.judged.is_none_or(has_passed)).then_some(verdict)
    }

    /// The term once the member `by` has given `verdict`.
    pub fn conclude(&self, verdict: Verdict, by: u64, now: StoreTime) -> Term {
        let mut term = self.term.clone();
        let seen = || self.seen().chain([self.term]);
        let most = |count: fn(&Term) -> u64| seen().map(count).fold(0, u64::max);
        term.recoveries = most(|term| term.recoveries);
        if let Verdict::Hold(refusal) = verdict {
            return term.held(refusal);
        }
        term.mark = most(|term| term.mark);
        (term.state, term.opened, term.joins) = (State::Open, now, most(|term| term.joins));
        term.count_joins(seen().flat_map(|seen| seen.joiners.iter().copied()));
        term.recoveries += 1;
        if verdict == Verdict::Skip {
            let budgets =
                || self.seats.iter().filter(|seat| seat.beat > 0).map(|seat| seat.profile.budget_ms);
            let times =
                self.pasts().map(|past| past.confirmed).chain(self.witness.map(|witness| witness.marked));
            let skip = Skip {
                term: term.id,
                recovery: term.recoveries,
                at: now,
                shown: times
                    .chain(self.missing.iter().map(|seat| seat.at))
                    .max()
                    .filter(|shown| *shown > now),
                budget_ms: budgets().flatten().max(),
                has_default_budget: budgets().any(|budget_ms| budget_ms.is_none()),
                by: self.closing.order.and_then(|order| order.by),
                windows: self.unanswered_ms().max(1).unsigned_abs().div_ceil(LONGEST_LOSS_MS.unsigned_abs()),
                is_witnessed: self.is_witnessed(),
                has_diverged: self.has_diverged(),
                sweeper: Some(by),
            };
            let is_untaken = |seen: &&Term| self.term.lacks_skip_of(seen) || self.term.is_sweeping();
            term.last_skip =
                Some(seen().filter(is_untaken).filter_map(|seen| seen.last_skip).fold(skip, Skip::and));
            term.skips = most(|term| term.skips) + 1;
        }
        term
    }
}

impl Closing {
    /// Whether the member of `past` was there to the end.
    fn was_seen_by(&self, past: &Past) -> bool {
        self.survived.since(past.confirmed) <= STALE_MS
    }
}

impl Answer {
    /// Whether `term` cannot have been open without this member since its last beat.
    pub fn has_stayed_closed(&self, term: &Term) -> bool {
        term.closing().is_some_and(|closing| closing.loss != Some(Loss::Split))
            && self.past.as_ref().is_some_and(|past| !past.has_missed_a_recovery(term))
    }

    /// Whether this very process was in touch until `term` closed, and so saw every join and ceiling.
    fn ran_through(&self, term: &Term) -> bool {
        let was_there = |(past, closing): (&Past, &Closing)| closing.was_seen_by(past);
        self.has_run
            && self.has_stayed_closed(term)
            && self.past.as_ref().zip(term.closing()).is_some_and(was_there)
    }
}
