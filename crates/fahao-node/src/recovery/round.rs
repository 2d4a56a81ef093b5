//! One round of a keeper: a beat if all is well, and otherwise a look at the store and what follows from it.

use std::sync::Arc;

use fahao_core::protocol::recovery::{
    Cause, Loss, Presence, Roll, Seat, Server, Sight, State, Step, Term, Testimony, Verdict,
};
use fahao_core::{Code, Result};
use fahao_store::Version;

use super::Keeper;
use super::history::{self, RecoveryView};
use super::roster::{Desk, Found};
use crate::stores::{FORMAT, META, TERM, barrier};

/// How often a round looks at the server and the store's identity although all seems well.
const LOOK_MS: u64 = 5000;
/// How many steps one round takes.
const MOST_STEPS: u32 = 8;

/// A term as it was read.
pub(super) struct Read {
    pub term: Term,
    pub version: Option<Version>,
    /// When it was asked for.
    pub asked_ms: u64,
}

impl Keeper {
    pub(super) async fn round(self: &Arc<Self>, desk: &mut Desk) -> Result<()> {
        let is_look_due = self.context.host.mono_ms() - desk.looked_ms >= LOOK_MS;
        if is_look_due || !self.beat(desk).await? {
            for _ in 0..MOST_STEPS {
                if Box::pin(self.step(desk)).await? {
                    break;
                }
            }
        }
        self.keep_house(desk).await
    }

    pub(super) async fn read_term(&self) -> Result<Option<Read>> {
        let asked_ms = self.context.host.mono_ms();
        let found = self.link.get(META, TERM).await?;
        Ok(found.map(|(term, version)| Read { term, version: Some(version), asked_ms }))
    }

    /// Returns whether the term was still as it was `read`, which is now `term`.
    pub(super) async fn write_term(&self, read: &mut Read, term: Term) -> Result<bool> {
        let Some(version) = self.link.write(META, TERM, read.version, &term).await? else { return Ok(false) };
        read.term = term;
        read.version = Some(version);
        Ok(true)
    }

    /// The server that answers, unless it takes no writes. What such a server lacks proves nothing.
    pub(super) async fn read_server(&self) -> Result<Server> {
        let link = &self.link;
        let facts = link.call(link.store.facts()).await?;
        if facts.read_only {
            link.gate.lock().member.leave();
            link.store.redial();
            return Err(link.read_only());
        }
        link.set_clock(facts.unix_ms);
        let boot = self.context.host.boot().filter(|_| link.store.is_local());
        Ok(Server { boot, ..Server::of(&facts, link.store.is_local()) })
    }

    /// The term that follows `term` once this member closes it on `server`, having read its `testimony`.
    pub(super) async fn closed(
        &self,
        term: &Term,
        (cause, server): (Cause, Server),
        testimony: Option<(Testimony, Version)>,
    ) -> Result<Term> {
        let (link, host, testimony) = (&self.link, &self.context.host, testimony.map(|(found, _)| found));
        let closed = term.closed(host.random(), cause, server, &self.seats().await?, link.now());
        testimony.iter().for_each(|testimony| link.gate.lock().member.hear_of(testimony, host.mono_ms()));
        Ok(closed.amended(|closing| closing.witnessed = testimony.and_then(|testimony| testimony.present)))
    }

    /// Writes a term that this member has `closed`, having found its `seat` so.
    pub(super) async fn close(&self, read: &mut Read, closed: Term, seat: Option<&Seat>) -> Result<bool> {
        let closed = self.link.gate.lock().member.close(closed, seat, self.context.host.mono_ms());
        self.report(read, closed, seat).await
    }

    /// Takes in the last beat that the state file has of this store, at whatever address that was.
    pub(super) fn recall(&self) {
        let (link, state) = (&self.link, &self.context.state);
        let identity = link.remembered_identity();
        link.gate.lock().member.recall(|| state.past_of(&identity?, link.store.address()));
    }

    /// Looks at the store and takes one step. Returns whether that ends the round.
    async fn step(self: &Arc<Self>, desk: &mut Desk) -> Result<bool> {
        let link = &self.link;
        let server = self.read_server().await?;
        let verified = link.verify().await;
        self.recall();
        if verified.as_ref().is_err_and(|error| error.code() == Code::StoreRewound) {
            link.gate.lock().member.meet(&server);
            if link.gate.lock().member.has_entered() {
                link.warn_if_emptied().await?;
            }
        }
        if verified?.format < FORMAT {
            Box::pin(self.upgrade(&server)).await?;
        }
        let read = self.read_term().await?;
        // Both readings must be of one server, or a closing would name a move that never was.
        let is_elsewhere = read.as_ref().is_some_and(|read| !read.term.server.admits(server.stamp));
        if is_elsewhere && !self.read_server().await?.admits(server.stamp) {
            link.gate.lock().member.leave();
            return Ok(false);
        }
        let mut found = self.own_seat(desk, read.as_ref()).await?;
        if !self.prove(&server, &mut found).await? {
            return Ok(false);
        }
        let (term, seat) = (read.as_ref().map(|read| &read.term), found.as_ref().map(|found| &found.seat));
        desk.looked_ms = self.context.host.mono_ms();
        let was_held = link.refusal().is_some();
        let step = link.gate.lock().member.step(Sight { server: &server, term, seat }, desk.looked_ms);
        let mut read = read.unwrap_or_else(|| self.absent_term(&server));
        let term = read.term.clone();
        match step {
            Step::Found => _ = self.write_term(&mut read, term).await?,
            Step::Adopt => {
                self.write_term(&mut read, Term { server: term.server.after_look(&server), ..term }).await?;
            }
            Step::Close(cause) => {
                // Without it the verdict waits for the witness, and for another closing.
                let testimony = link.hurried(self.testimony_of(&term)).await.unwrap_or_default();
                self.close(&mut read, self.closed(&term, (cause, server), testimony).await?, seat).await?;
            }
            Step::Report => {
                let reported = link.gate.lock().member.report(term, seat);
                self.report(&mut read, reported, seat).await?;
            }
            Step::Wait => {
                let news = barrier(&link.name, &term).filter(|_| !was_held);
                news.inspect(|error| tracing::error!("{}", error.message()));
                return self.sit(desk, found, None, 0).await.map(|_| true);
            }
            Step::Answer => self.answer(desk, &term, found).await?,
            Step::Judge | Step::Enter if Box::pin(self.take_witness_on(&mut read)).await? => {}
            Step::Judge => return self.judge(desk, &mut read).await.map(|is_decided| !is_decided),
            Step::Enter => return self.enter(desk, read, found).await,
        }
        Ok(false)
    }

    /// Returns false if the seat that was `found` lacks a beat only because a replica behind a proxy
    /// has answered. Writing it again as it is shows that `server` itself has it so, and leaves the proof.
    async fn prove(&self, server: &Server, found: &mut Option<Found>) -> Result<bool> {
        let seat = found.as_ref().map(|found| found.seat.clone());
        let number = {
            let member = &mut self.link.gate.lock().member;
            let missed = member.past().filter(|past| past.misses_beat(seat.as_ref())).map(|past| past.seat);
            missed.inspect(|_| member.meet(server))
        };
        let Some(number) = number else { return Ok(true) };
        let vacant =
            || Seat { member: self.member, presence: Presence::Left, joins: Some(0), ..Seat::default() };
        *found = self
            .write_seat(number, found.as_ref().map(|found| found.version), seat.unwrap_or_else(vacant))
            .await?;
        Ok(found.is_some())
    }

    /// Writes a `term` that this member has closed or has reported in, having found its `seat` so.
    async fn report(&self, read: &mut Read, term: Term, seat: Option<&Seat>) -> Result<bool> {
        let link = &self.link;
        let past = link.gate.lock().member.past().cloned();
        // If the store has been open without a skip for this member, others may hold the same numbers.
        let is_overtaken = past.is_some_and(|past| match past.loss_in(&term, seat) {
            Some(Loss::Failover) => past.has_missed_a_recovery(&term),
            loss => loss == Some(Loss::Split),
        });
        if is_overtaken {
            self.generators.disown_from(&link.name);
        }
        let is_written = self.write_term(read, term).await?;
        if let (true, State::Held(refusal, _)) = (is_written, &read.term.state) {
            let seats = self.seats().await?;
            if let Some(roll) = Roll::call(&read.term, &seats, None) {
                history::write(link, &RecoveryView::new(link, &roll, &read.term, Verdict::Hold(*refusal)))
                    .await?;
            }
        }
        Ok(is_written)
    }

    /// What stands for a term that the store lacks: the first that it had, if this node knew one.
    pub(super) fn absent_term(&self, server: &Server) -> Read {
        let (host, now) = (&self.context.host, self.link.now());
        let known = self.link.gate.lock().member.past().map(|past| past.term.clone());
        let (server, founded) = known.map_or((server.clone(), now), |term| (term.server, term.founded));
        Read { term: Term::first(host.random(), server, founded), version: None, asked_ms: host.mono_ms() }
    }
}
