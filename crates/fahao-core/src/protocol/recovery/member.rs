//! One process's standing in one store.
//!
//! Invariant: a [`Ticket`] is redeemed only while the member has stayed in one open term since it
//! was issued, within [`LEASE_MS`] of the sending of a confirmed beat, and for that term's stamp.

use super::{Answer, Cause, LONGEST_LOSS_MS, Past, Refusal, Seat, Server, State, Term, Testimony};
use crate::clock::StoreTime;
use crate::stamp::Stamp;

/// For how long a confirmed beat lets a member take grants.
pub const LEASE_MS: u64 = 10_000;

/// The right to ask for a grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    epoch: u64,
    /// The term under which it was issued.
    pub term: u64,
}

/// What a member has read from a store that takes writes. A lost beat must have been proved by a write.
#[derive(Clone, Copy, Debug)]
pub struct Sight<'a> {
    /// The server that answers.
    pub server: &'a Server,
    /// The term.
    pub term: Option<&'a Term>,
    /// The seat in which the member wrote last.
    pub seat: Option<&'a Seat>,
}

/// What a member has to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Give the store its first term.
    Found,
    /// Close the term, and report in the same write.
    Close(Cause),
    /// Report a loss in the closed term, before a beat can cover the proof.
    Report,
    /// Wait for an operator.
    Wait,
    /// Put back what it knows, and answer.
    Answer,
    /// Wait for the verdict, or give it.
    Judge,
    /// Note in the term what it has read of the server, which changes nothing else.
    Adopt,
    /// Beat, and take grants.
    Enter,
}

/// The state machine.
#[derive(Clone, Debug, Default)]
pub struct Member {
    /// Its random identity.
    pub id: u64,
    /// The process that had its disk before, unless that signed off.
    pub predecessor: Option<u64>,
    past: Option<Past>,
    /// The seat and beat that were last confirmed, in any term.
    seat: Option<(u64, u64)>,
    /// The server and the term that it saw last.
    server: Server,
    term: Option<Term>,
    /// The last four servers that terms have named, and when it saw each come.
    servers: Vec<(Server, u64)>,
    /// The count of recoveries that it has last heard of from the witness.
    heard: u64,
    /// The term that it began to answer last, and whether the store has confirmed that answer.
    answer: Option<(u64, bool)>,
    /// Whether this very process has been in an open term.
    has_entered: bool,
    /// Until when it may take grants.
    lease_ms: Option<u64>,
    /// Rises whenever it stops taking them.
    epoch: u64,
}

impl Member {
    /// A member that has not joined yet.
    pub fn new(id: u64) -> Self {
        Self { id, ..Self::default() }
    }

    /// Takes in what its state file says, unless it has written since.
    pub fn recall(&mut self, past: impl FnOnce() -> Option<Past>) {
        if self.seat.is_none() {
            self.past = past();
            self.seat = self.past.as_ref().map(|past| (past.seat, past.beat));
            self.predecessor = self.past.as_ref().and_then(|past| past.member);
        }
    }

    /// Its last beat, if it or its state file has been in an open term.
    pub fn past(&self) -> Option<&Past> {
        self.past.as_ref()
    }

    /// The term that it saw last.
    pub fn term(&self) -> Option<&Term> {
        self.term.as_ref()
    }

    /// The server that it saw last.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// The seat in which it wrote last, and that beat.
    pub fn seat(&self) -> Option<(u64, u64)> {
        self.seat
    }

    /// Whether this very process has been in an open term.
    pub fn has_entered(&self) -> bool {
        self.has_entered
    }

    /// Whether this process has neither been in an open term, nor answered `term` before that was opened.
    pub fn is_new_to(&self, term: &Term) -> bool {
        !self.has_entered && self.answer != Some((term.id, true))
    }

    /// A ticket, if it may take grants.
    pub fn ticket(&self, mono_ms: u64) -> Option<Ticket> {
        self.lease_ms.filter(|lease_ms| mono_ms < *lease_ms)?;
        Some(Ticket { epoch: self.epoch, term: self.past.as_ref()?.term.id })
    }

    /// Whether a write that came back with `stamp` was made by the server that it saw last. If not, it leaves.
    pub fn admits(&mut self, stamp: Option<Stamp>) -> bool {
        let is_admitted = self.server.admits(stamp);
        if !is_admitted {
            self.leave();
        }
        is_admitted
    }

    /// Whether a grant that was asked for with `ticket` counts.
    pub fn redeem(&mut self, ticket: Ticket, stamp: Option<Stamp>, mono_ms: u64) -> bool {
        self.admits(stamp) && self.ticket(mono_ms) == Some(ticket)
    }

    /// Stops taking grants, and gives up the replies that are in flight.
    pub fn leave(&mut self) {
        self.epoch += u64::from(self.lease_ms.take().is_some());
    }

    /// Leaves, and takes `server` for the one that answers, whatever the term says.
    pub fn meet(&mut self, server: &Server) {
        self.leave();
        self.server = server.clone();
    }

    /// Takes in that the witness has found the store open on another server, without this member.
    pub fn hear_of(&mut self, testimony: &Testimony, mono_ms: u64) {
        let known =
            self.past().map(|past| past.term.recoveries.max(self.heard)).filter(|_| self.answer.is_none());
        if let Some(seen) =
            testimony.seen.as_ref().filter(|seen| known.is_some_and(|known| known < seen.recoveries))
        {
            self.heard = seen.recoveries;
            self.note_server(&seen.server, mono_ms);
        }
    }

    fn note_server(&mut self, server: &Server, mono_ms: u64) {
        if self.servers.last().is_none_or(|(last, _)| last.stamp != server.stamp) {
            self.servers.push((server.clone(), mono_ms));
            self.servers.drain(..self.servers.len().saturating_sub(4));
        }
    }

    /// Whether `term` is still the open one that it is in, so that a beat is all it takes.
    /// If not, it leaves at once, since the calls that lead to its next step may fail.
    pub fn stays_in(&mut self, term: Option<&Term>) -> bool {
        let is_same = |(past, term): (&Past, &Term)| {
            term.state == State::Open && past.term.id == term.id && past.term.joins <= term.joins
        };
        if !self.past().zip(term).is_some_and(is_same) {
            self.leave();
        }
        self.lease_ms.is_some()
    }

    /// Takes in what it has read.
    pub fn step(&mut self, sight: Sight<'_>, mono_ms: u64) -> Step {
        if self.ticket(mono_ms).is_none() {
            self.leave();
        }
        let step = self.decide(sight);
        if !matches!(step, Step::Enter | Step::Adopt) {
            self.leave();
        }
        self.server = sight.server.clone();
        match step {
            Step::Wait => self.servers.clear(),
            Step::Answer => self.answer = sight.term.map(|term| (term.id, false)),
            _ => {}
        }
        if let Some(term) = sight.term {
            self.note_server(&term.server, mono_ms);
            self.term = Some(term.clone());
        }
        step
    }

    fn decide(&self, Sight { server, term, seat }: Sight<'_>) -> Step {
        let Some(term) = term else {
            return if self.past.is_some() { Step::Close(Cause::WritesLost) } else { Step::Found };
        };
        let own = seat.filter(|seat| seat.member == self.id);
        match &term.state {
            State::Held(..) => Step::Wait,
            _ if !term.server.admits(server.stamp) => Step::Close(Cause::ServerChanged),
            State::Open => self.decide_in_open(server, term, seat),
            // It may be a dump, whose closing and answers would hide how much time has been lost.
            State::Closed(_) if server.is_rebuilt_since(&term.server) => Step::Close(Cause::TableRebuilt),
            State::Closed(closing)
                if self.past().and_then(|past| past.loss_in(term, seat)) > closing.loss =>
            {
                Step::Report
            }
            State::Closed(_) if own.is_none_or(|seat| seat.answer_to(term).is_none()) => Step::Answer,
            State::Closed(_) if self.answer.is_some_and(|(id, _)| id == term.id) => Step::Judge,
            // It has been on another server since, so the answers here are out of date.
            State::Closed(_) => Step::Close(Cause::ServerChanged),
        }
    }

    fn decide_in_open(&self, server: &Server, term: &Term, seat: Option<&Seat>) -> Step {
        match &self.past {
            Some(past) if past.misses_beat(seat) => return Step::Close(Cause::WritesLost),
            // The verdict may have come without its answer, but then with a skip for it.
            Some(_) if self.answer == Some((term.id, true)) => {}
            Some(past) if past.is_missed_by(term, seat) => return Step::Close(Cause::WritesLost),
            Some(past) if past.member.is_some() && past.term.skips < term.skips => {
                return Step::Close(Cause::NodeReturned);
            }
            _ => {}
        }
        if server.is_rebuilt_since(&term.server) && (server.is_file || self.lease_ms.is_none()) {
            Step::Close(Cause::TableRebuilt)
        } else if term.server.after_look(server) != term.server {
            Step::Adopt
        } else {
            Step::Enter
        }
    }

    /// The term `closed` as this member writes it, having found its last `seat` so.
    pub fn report(&self, closed: Term, seat: Option<&Seat>) -> Term {
        let loss = self.past().and_then(|past| past.loss_in(&closed, seat));
        closed.reported(loss)
    }

    /// The same for its own closing, which is held if it is the third between two servers within ten minutes.
    pub fn close(&self, closed: Term, seat: Option<&Seat>, mono_ms: u64) -> Term {
        let mut servers = self.servers.clone();
        servers.push((closed.server.clone(), mono_ms));
        servers.dedup_by_key(|(server, _)| server.stamp);
        match &servers[..] {
            [.., (first, _), (second, since_ms), (third, _), (fourth, _)]
                if (first.stamp, second.stamp) == (third.stamp, fourth.stamp)
                    && mono_ms - since_ms <= LONGEST_LOSS_MS.unsigned_abs() =>
            {
                let named = closed
                    .amended(|closing| (closing.cause, closing.was) = (Cause::TwoPrimaries, third.clone()));
                named.held(Refusal::TwoPrimaries)
            }
            _ => self.report(closed, seat),
        }
    }

    /// Its answer to `term`, if it can put back all that it knows.
    pub fn answer(&self, term: &Term) -> Answer {
        Answer { term: term.id, past: self.past.clone(), has_run: self.has_entered, ..Answer::default() }
    }

    /// The store has confirmed `seat` under `number`.
    pub fn sat(&mut self, number: u64, seat: &Seat) {
        self.seat = Some((number, seat.beat));
        self.answer = seat.answer.as_ref().map(|answer| (answer.term, true)).or(self.answer);
        if let Some(past) = &mut self.past {
            (past.seat, past.beat) = (number, seat.beat);
            if self.term.as_ref().is_some_and(|term| term.state != State::Open) {
                past.closed_on = Some(self.server.clone());
            }
        }
    }

    /// The beat that was confirmed last was made in the open `term`.
    pub fn remember(&mut self, term: Term, now: StoreTime) {
        let Some((seat, beat)) = self.seat else { return };
        let goes_on = |past: &&Past| self.has_entered || now.since(past.confirmed) <= LONGEST_LOSS_MS;
        let since = self.past.as_ref().filter(goes_on).and_then(|past| past.since).or(Some(now));
        self.term = Some(term.clone());
        self.past =
            Some(Past { term, confirmed: now, since, seat, beat, closed_on: None, member: Some(self.id) });
    }

    /// It has joined that `term`, which was asked for at `asked_ms`, and may take grants.
    pub fn enter(&mut self, term: Term, asked_ms: u64, now: StoreTime) {
        self.remember(term, now);
        (self.lease_ms, self.has_entered, self.answer) = (Some(asked_ms + LEASE_MS), true, None);
    }

    /// The store has confirmed its farewell.
    pub fn signed_off(&mut self, number: u64, seat: &Seat) {
        self.sat(number, seat);
        self.past.iter_mut().for_each(|past| past.member = None);
    }
}
