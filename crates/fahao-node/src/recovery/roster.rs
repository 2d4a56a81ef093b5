//! Joining, beating, signing off, and striking others off.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::Result;
use fahao_core::notation::millis;
use fahao_core::protocol::recovery::{
    Answer, Covered, GRACE_MS, Patience, Presence, Profile, Seat, State, choose_seat,
};
use fahao_store::Version;

use super::round::Read;
use super::{HURRIED, Keeper};
use crate::stores::Link;

pub(crate) const MEMBERS: &str = "members";
/// A member strikes off those that were silent during so many of its own beats in one term.
const BEATS_TO_STRIKE: u32 = 60;
/// Until so many, a further failover may lose the opening, and those who were missed are not waited for again.
const BEATS_TO_FORGIVE: u32 = 10;

/// A seat as it was read or written.
#[derive(Clone)]
pub(crate) struct Found {
    pub number: u64,
    pub seat: Seat,
    pub version: Version,
}

/// What a keeper carries from round to round.
#[derive(Default)]
pub(super) struct Desk {
    /// When it last found the server and the store's identity in order.
    pub looked_ms: u64,
    /// The last write, if it was confirmed in an open term, and what it covers.
    confirmed: Option<(Found, Covered)>,
    /// Whether its seat is new, and the term has not counted it yet.
    must_join: bool,
    /// Its beats since it last read the roster, and the versions that it read.
    beats: u32,
    listed: BTreeMap<u64, Version>,
    pub patience: Patience,
}

fn key(number: u64) -> String {
    format!("{number:06}")
}

/// Every seat of a store. One that this release cannot read counts as a silent member.
pub(crate) async fn read_roster(link: &Link) -> Result<Vec<Found>> {
    let records = link.all(MEMBERS, "").await?;
    let found = records.iter().filter_map(|record| {
        let seat = link.parse(MEMBERS, record).unwrap_or_default();
        Some(Found { number: record.key.parse().ok()?, seat, version: record.version })
    });
    Ok(found.collect())
}

impl Keeper {
    pub(super) async fn seats(&self) -> Result<Vec<Seat>> {
        Ok(read_roster(&self.link).await?.into_iter().map(|found| found.seat).collect())
    }

    /// The members besides this one.
    pub(super) async fn others(&self) -> Result<Vec<Found>> {
        let mut roster = read_roster(&self.link).await?;
        roster.retain(|found| found.seat.presence == Presence::Member && found.seat.member != self.member);
        Ok(roster)
    }

    /// The seat in which this member wrote last, whoever sits there now. While it is in the term
    /// that was `read`, its next beat will show that.
    pub(super) async fn own_seat(&self, desk: &Desk, read: Option<&Read>) -> Result<Option<Found>> {
        let is_in = self.link.gate.lock().member.stays_in(read.map(|read| &read.term));
        match &desk.confirmed {
            Some((found, _)) if is_in => Ok(Some(found.clone())),
            _ => self.last_seat().await,
        }
    }

    /// That seat as the store has it.
    pub(super) async fn last_seat(&self) -> Result<Option<Found>> {
        let Some((number, _)) = self.link.gate.lock().member.seat() else { return Ok(None) };
        let found = self.link.get(MEMBERS, &key(number)).await?;
        Ok(found.map(|(seat, version)| Found { number, seat, version }))
    }

    /// Returns whether the term and the seat were as this member left them, and it has beaten again.
    pub(super) async fn beat(&self, desk: &mut Desk) -> Result<bool> {
        let Some((found, _)) = desk.confirmed.clone() else { return Ok(false) };
        let read = self.read_term().await?;
        let is_in = self.link.gate.lock().member.stays_in(read.as_ref().map(|read| &read.term));
        match read.filter(|_| is_in) {
            Some(read) => self.enter(desk, read, Some(found)).await,
            None => Ok(false),
        }
    }

    /// Beats in the open term that was `read`, joining it if need be. Returns whether that went through.
    pub(super) async fn enter(&self, desk: &mut Desk, mut read: Read, found: Option<Found>) -> Result<bool> {
        let link = &self.link;
        let (is_new, predecessor) = {
            let member = &link.gate.lock().member;
            (member.past().is_some_and(|past| past.term.id != read.term.id), member.predecessor)
        };
        if is_new {
            desk.beats = 0;
            desk.listed.clear();
        }
        if link.gate.lock().member.is_new_to(&read.term) && !Box::pin(self.may_join(&mut read)).await? {
            return Ok(false);
        }
        // The lock on the disk proves it dead, and the open term that nothing of it is lost.
        if let Some(predecessor) = predecessor {
            for found in self.others().await?.into_iter().filter(|found| found.seat.member == predecessor) {
                self.dismiss(found, Presence::Left).await?;
            }
            link.gate.lock().member.predecessor = None;
        }
        let covered = Covered { activity: self.context.state.activity(), at: link.now() };
        let Some(found) = self.sit(desk, found, None, read.term.joins).await? else { return Ok(false) };
        if desk.must_join {
            link.gate.lock().member.remember(read.term.clone(), covered.at);
            if !Box::pin(self.join(&mut read)).await? {
                return Ok(false);
            }
        }
        if !self.join_witness(&mut read, desk.must_join).await? {
            return Ok(false);
        }
        desk.must_join = false;
        if desk.beats >= BEATS_TO_FORGIVE {
            desk.patience = Patience::default();
        }
        desk.confirmed = Some((found, covered));
        desk.beats += 1;
        link.gate.lock().member.enter(read.term, read.asked_ms, covered.at);
        if is_new {
            tracing::info!("store {:?} is open again", link.name);
        }
        Ok(true)
    }

    /// Has the term count this member, after its seat was written: a store that kept the count has the seat.
    /// Returns whether the term is still open.
    async fn join(&self, read: &mut Read) -> Result<bool> {
        let (link, host) = (&self.link, &self.context.host);
        for attempt in 1.. {
            let mut term = read.term.clone();
            term.count_joins([(term.joins + 1, self.member)]);
            if self.write_term(read, term).await? {
                break;
            }
            link.stand_back("the term", attempt).await?;
            if !self.read_again(read).await? {
                return Ok(false);
            }
        }
        let (number, joined_ms, mut others) = (read.term.joins, host.mono_ms(), self.others().await?);
        link.gate.lock().alone_at = others.is_empty().then_some(number);
        // Processes that live only briefly must clear the roster too.
        for found in
            others.extract_if(.., |found| found.seat.is_abandoned(link.now())).take(2).collect::<Vec<_>>()
        {
            self.dismiss(found, Presence::Struck).await?;
        }
        // A failover could lose this join, and only a member that has seen it would miss this one.
        let has_joined =
            |seat: &Seat| seat.joins != Some(0) || read.term.joiners.iter().any(|(_, id)| *id == seat.member);
        if !link.needs_other_eyes() || !others.iter().any(|found| has_joined(&found.seat)) {
            return Ok(true);
        }
        while host.mono_ms() - joined_ms < GRACE_MS.unsigned_abs()
            && others.iter().all(|found| found.seat.joins < Some(number))
        {
            host.sleep(HURRIED).await;
            others = self.others().await?;
        }
        self.read_again(read).await
    }

    /// Returns whether the term is still the open one that was `read`.
    pub(super) async fn read_again(&self, read: &mut Read) -> Result<bool> {
        let is_same = |again: &Read| again.term.id == read.term.id && again.term.state == State::Open;
        let again = self.read_term().await?.filter(is_same);
        Ok(again.map(|again| *read = Read { asked_ms: read.asked_ms, ..again }).is_some())
    }

    /// Writes a beat in the seat that was `found`, or in a vacant one if that is not this member's.
    /// If it is in the term, it says there that it has seen so many `joins`. `None` if another wrote its seat first.
    pub(super) async fn sit(
        &self,
        desk: &mut Desk,
        found: Option<Found>,
        answer: Option<Answer>,
        joins: u64,
    ) -> Result<Option<Found>> {
        if let Some(found) = found.filter(|found| found.seat.is_held_by(self.member)) {
            let joins = if desk.must_join { 0 } else { joins };
            return self.write_beat(desk, found.number, Some(&found), (answer, joins)).await;
        }
        self.link.gate.lock().member.leave();
        desk.must_join = true;
        for attempt in 1.. {
            let roster = read_roster(&self.link).await?;
            let seats = roster.iter().map(|found| (found.number, found.seat.clone())).collect();
            let number = choose_seat(&seats, self.member, &self.context.name);
            let found = roster.iter().find(|found| found.number == number);
            if let Some(written) = self.write_beat(desk, number, found, (answer.clone(), 0)).await? {
                return Ok(Some(written));
            }
            self.link.stand_back("the roster", attempt).await?;
        }
        Ok(None)
    }

    async fn write_beat(
        &self,
        desk: &mut Desk,
        number: u64,
        found: Option<&Found>,
        (answer, joins): (Option<Answer>, u64),
    ) -> Result<Option<Found>> {
        let (old, version) = found.map(|found| (found.seat.clone(), found.version)).unzip();
        let old = old.unwrap_or_default();
        let covered = match desk.confirmed.take() {
            Some((confirmed, covered))
                if (confirmed.number, Some(confirmed.version)) == (number, version) =>
            {
                covered
            }
            _ if old.member == self.member => old.covered,
            _ => Covered { activity: 0, ..old.covered },
        };
        let last = self.link.gate.lock().member.seat().filter(|(last, _)| *last == number);
        let seat = Seat {
            member: self.member,
            beat: old.beat.max(last.map_or(0, |(_, beat)| beat)) + 1,
            at: self.link.now(),
            joins: Some(joins),
            presence: Presence::Member,
            covered,
            answer,
            profile: self.profile(),
            unknown: Default::default(),
        };
        let written = self.write_seat(number, version, seat).await?;
        let member = &mut self.link.gate.lock().member;
        match &written {
            Some(written) => member.sat(number, &written.seat),
            None => member.leave(),
        }
        Ok(written)
    }

    /// `None` if the seat was no longer at `version`.
    pub(super) async fn write_seat(
        &self,
        number: u64,
        version: Option<Version>,
        seat: Seat,
    ) -> Result<Option<Found>> {
        let written = self.link.write(MEMBERS, &key(number), version, &seat).await?;
        Ok(written.map(|version| Found { number, seat, version }))
    }

    fn profile(&self) -> Profile {
        let [rate, open_rate] = self.generators.rates().map(|per_second| (per_second * 1000.0) as u64);
        Profile {
            name: self.context.name.clone(),
            address: self.address.get().cloned(),
            version: env!("CARGO_PKG_VERSION").into(),
            started_ms: self.started_ms,
            rate,
            open_rate,
            budget_ms: self.context.config.outage_budget.map(millis),
            has_witness: self.link.witness.is_some(),
            ailments: self.context.ailments.lock().clone(),
        }
    }

    /// What follows a beat: saving it, going on with a sweep, and now and then striking off the silent.
    pub(super) async fn keep_house(self: &Arc<Self>, desk: &mut Desk) -> Result<()> {
        let link = &self.link;
        let ticket = link.gate.lock().member.ticket(self.context.host.mono_ms());
        let Some(ticket) = ticket else { return Ok(()) };
        self.note_past();
        let state = self.context.state.clone();
        // Failing only makes a later start know less.
        self.context.host.spawn(async move { _ = state.save_stores().await });
        let term = link.term_of(ticket)?;
        self.visit_witness(&term);
        let mut sweeper = term.last_skip.and_then(|skip| skip.sweeper);
        if desk.beats >= BEATS_TO_STRIKE {
            let mut others = self.others().await?;
            let versions = others.iter().map(|found| (found.number, found.version)).collect();
            let earlier = std::mem::replace(&mut desk.listed, versions);
            desk.beats = 0;
            let is_silent = |found: &mut Found| earlier.get(&found.number) == Some(&found.version);
            for found in others.extract_if(.., is_silent).collect::<Vec<_>>() {
                self.dismiss(found, Presence::Struck).await?;
            }
            link.gate.lock().alone_at = others.is_empty().then_some(term.joins);
            // The sweep of a member that has gone falls to the one in the first seat.
            if others.iter().all(|found| Some(found.seat.member) != sweeper && found.number > link.seat()) {
                sweeper = sweeper.and(Some(self.member));
            }
        }
        if sweeper == Some(self.member) {
            self.start_sweep(term, None);
        }
        Ok(())
    }

    fn note_past(&self) {
        let past = self.link.gate.lock().member.past().cloned();
        if let Some((identity, past)) = self.link.remembered_identity().zip(past) {
            self.context.state.note_past(identity, past);
        }
    }

    /// Takes two writes. A server that has lost the member's grants lacks the first, and so refuses the second.
    pub(super) async fn dismiss(
        &self,
        Found { number, seat, version }: Found,
        presence: Presence,
    ) -> Result<()> {
        let touched = seat.with_presence(Presence::Member);
        let dismissed = touched.with_presence(presence);
        self.link.swap_after_touch(MEMBERS, &key(number), Some(version), &touched, &dismissed).await.map(drop)
    }

    /// Likewise: a beat that follows all grants, and then the farewell.
    pub(super) async fn sign_off(self: &Arc<Self>, desk: &mut Desk) -> Result<()> {
        self.link.gate.lock().member.leave();
        if self.link.gate.lock().member.seat().is_none() {
            return Ok(());
        }
        desk.confirmed = None;
        self.round(desk).await?;
        self.link.gate.lock().member.leave();
        if let Some((Found { number, seat, version }, covered)) = desk.confirmed.take() {
            let profile = Profile { rate: 0, open_rate: 0, ..seat.profile.clone() };
            let left = Seat { covered, profile, ..seat.with_presence(Presence::Left) };
            if let Some(written) = self.write_seat(number, Some(version), left).await? {
                self.link.gate.lock().member.signed_off(number, &written.seat);
            }
        }
        self.note_past();
        self.context.state.save_stores().await?;
        let term = self.link.gate.lock().member.past().map(|past| past.term.clone());
        self.mark(&term.unwrap_or_default(), true).await.map(drop)
    }
}
