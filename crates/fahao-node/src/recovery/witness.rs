//! A keeper's dealings with the witness: taking it on, leaving marks, and asking it in a recovery.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::protocol::recovery::{Cause, GRACE_MS, LEASE_MS, State, Term, Testimony, WITNESSED_MS};
use fahao_core::record::SequenceRecord;
use fahao_core::{Result, refuse};
use fahao_store::Version;

use super::roster::Found;
use super::round::Read;
use super::{HURRIED, Keeper, Recovery};
use crate::catalog::SEQUENCES;
use crate::stores::witness::{RECORDS, TERMS};
use crate::stores::{MAIN, is_outage};

impl Recovery {
    /// Makes this node's witness that of the store `name`, or leaves the store without one if this node has none.
    /// Returns the witness's address.
    pub async fn change_witness(&self, name: &str) -> Result<Option<String>> {
        let link = self.context.stores.named(name)?;
        let keeper = &self.keepers[&link.name];
        keeper.settle().await;
        Box::pin(keeper.change_witness()).await?;
        keeper.settle().await;
        if link.refusal().is_none() {
            link.ticket().await?;
        }
        Ok(link.witness().map(|witness| witness.link.store.address().into()))
    }
}

impl Keeper {
    async fn change_witness(&self) -> Result<()> {
        let (link, desk) = (&self.link, self.desk.lock().await);
        desk.as_ref().ok_or_else(fahao_runtime::stopped)?;
        link.loss().map_or(Ok(()), Err)?;
        let mut read = self.read_term().await?.ok_or_else(|| link.not_open())?;
        let id = self.own_witness(&read.term).await?;
        let changed = Term { witness: id, ..read.term.clone() };
        let is_changed = match changed.state {
            _ if changed == read.term => true,
            State::Held(..) => self.write_term(&mut read, changed).await?,
            _ => self.close_for(&mut read, Cause::Witness, id).await?,
        };
        if !is_changed {
            refuse!(
                Overloaded,
                "another node has closed or opened store {:?} meanwhile; run this again",
                link.name
            );
        }
        Ok(())
    }

    /// The ID under which this node's witness knows the store, which it does from now on.
    async fn own_witness(&self, term: &Term) -> Result<Option<u64>> {
        let (link, Some(witness)) = (&self.link, &self.link.witness) else { return Ok(None) };
        let new = Testimony::new(self.context.host.random(), link.place(), term);
        let taken_on =
            |found: Option<Testimony>| Ok(found.map_or(new.clone(), |found| found.taken_on_by(term)));
        Ok(Some(witness.link.update(TERMS, &link.witnessed_as(), taken_on).await?.id))
    }

    /// Closes the term that was `read`, so that it goes on with `witness`. Returns whether it was still so.
    async fn close_for(&self, read: &mut Read, cause: Cause, witness: Option<u64>) -> Result<bool> {
        let (server, term) =
            (self.link.gate.lock().member.server().clone(), Term { witness, ..read.term.clone() });
        let testimony = self.testimony_of(&term).await?;
        let closed = self.closed(&term, (cause, server), testimony).await?;
        let seat = self.last_seat().await?;
        self.link.gate.lock().member.leave();
        self.close(read, closed, seat.as_ref().map(|found| &found.seat)).await
    }

    /// Has a store without a witness take on this node's, once all living members have it. Returns whether it tried.
    pub(super) async fn take_witness_on(&self, read: &mut Read) -> Result<bool> {
        let link = &self.link;
        if link.witness.is_none() || read.term.witness.is_some() {
            return Ok(false);
        }
        let is_serving = link.gate.lock().member.stays_in(Some(&read.term));
        // If the witness knows it, the store has gone back to before it had one.
        let is_known = match link.hurried(link.testimony()).await {
            Err(_) if is_serving => return Ok(false),
            known => known?.is_some(),
        };
        let lacks_it = |Found { seat, .. }: &Found| {
            !seat.profile.has_witness && link.now().since(seat.at) < LEASE_MS.cast_signed()
        };
        if !is_known && (read.term.state != State::Open || self.others().await?.iter().any(lacks_it)) {
            return Ok(false);
        }
        let id = self.own_witness(&read.term).await?;
        self.close_for(read, Cause::Witness, id).await.map(|_| true)
    }

    /// What the witness of `term` has of it, if it has a witness.
    pub(super) async fn testimony_of(&self, term: &Term) -> Result<Option<(Testimony, Version)>> {
        let Some(id) = term.witness else { return Ok(None) };
        let found = self.link.testimony().await?.filter(|(testimony, _)| testimony.id == id);
        found.map(Some).ok_or_else(|| self.link.foreign_witness())
    }

    /// Returns whether a process that is new may join the open term that was `read`, and else closes that.
    /// Where no stamp shows that the store has run without a break, a living member has to.
    pub(super) async fn may_join(&self, read: &mut Read) -> Result<bool> {
        let (link, host) = (&self.link, &self.context.host);
        let Some((testimony, _)) = self.testimony_of(&read.term).await? else { return Ok(true) };
        let is_same_run = testimony.knows_run_of(link.gate.lock().member.server());
        let (earlier, began_ms) =
            (if is_same_run { Vec::new() } else { self.others().await? }, host.mono_ms());
        let has_beaten = |found: &Found| {
            found.seat.joins > Some(0) && earlier.iter().all(|before| before.version != found.version)
        };
        while !earlier.is_empty() && !self.others().await?.iter().any(has_beaten) {
            if host.mono_ms() - began_ms >= GRACE_MS.unsigned_abs() {
                return self.close_for(read, Cause::NodesGone, read.term.witness).await.map(|_| false);
            }
            host.sleep(HURRIED).await;
        }
        Ok(true)
    }

    /// Returns whether the witness, if there is one, knows this member in the open term that was `read`.
    /// If it contradicts that term, this closes it.
    pub(super) async fn join_witness(&self, read: &mut Read, is_new_seat: bool) -> Result<bool> {
        let has_joined = self.link.gate.lock().witnessed.is_some_and(|(term, _)| term == read.term.id);
        if read.term.witness.is_none()
            || (has_joined && !is_new_seat)
            || Box::pin(self.mark(&read.term, false)).await?
        {
            return Ok(true);
        }
        if self.read_again(read).await? {
            Box::pin(self.close_for(read, Cause::WritesLost, read.term.witness)).await?;
        }
        Ok(false)
    }

    /// Returns whether the witness stands by the open `term`, and has its joins. A new mark goes to the store first.
    pub(super) async fn mark(&self, term: &Term, mut is_due: bool) -> Result<bool> {
        let link = &self.link;
        for attempt in 1.. {
            let asked_ms = self.context.host.mono_ms();
            let Some((testimony, version)) = self.testimony_of(term).await? else { break };
            let is_open = |read: &Read| read.term.id == term.id && read.term.state == State::Open;
            let read = self.read_term().await?.filter(is_open);
            let Some(mut read) = read.filter(|read| testimony.stands_by(&read.term)) else {
                return Ok(false);
            };
            let raised = {
                let raised = &mut link.gate.lock().raised;
                raised.take_if(|at| testimony.has_mark_after(*at));
                *raised
            };
            is_due |= testimony.needs_mark(term, raised, link.now());
            let marked = Term { mark: read.term.mark + 1, ..read.term.clone() };
            if is_due && self.write_term(&mut read, marked).await? {
                let found_at = (link.gate.lock().member.server().clone(), link.store.address());
                is_due = !self.tell(version, &testimony.with_mark(read.term, found_at, link.now())).await?;
            }
            if !is_due {
                link.gate.lock().witnessed = Some((term.id, asked_ms));
                break;
            }
            link.stand_back("the witness", attempt).await?;
        }
        Ok(true)
    }

    /// Returns whether the witness still had the store's term at `version`.
    async fn tell(&self, version: Version, testimony: &Testimony) -> Result<bool> {
        let Some(witness) = &self.link.witness else { return Ok(false) };
        witness.link.swap(TERMS, &self.link.witnessed_as(), Some(version), testimony).await
    }

    /// Goes to the witness now and then, in the background, so that its outage does not hold up a beat.
    pub(super) fn visit_witness(self: &Arc<Self>, term: &Term) {
        let has_raised = self.link.gate.lock().raised.is_some();
        let is_due = |(_, ms): (u64, u64)| has_raised || self.context.host.mono_ms() - ms >= WITNESSED_MS / 3;
        if term.witness.is_none() || !self.link.gate.lock().witnessed.is_some_and(is_due) {
            return;
        }
        let (keeper, term, Ok(turn)) = (self.clone(), term.clone(), self.visiting.clone().try_lock_owned())
        else {
            return;
        };
        self.context.host.spawn(async move {
            match keeper.mark(&term, false).await {
                Ok(false) => _ = keeper.link.contradicted(),
                Err(error) if error == keeper.link.foreign_witness() => _ = keeper.link.contradicted(),
                _ => {}
            }
            drop(turn);
        });
    }

    /// Returns whether the witness, which was `found` so, now names the closed term that was `read`.
    pub(super) async fn make_present(
        &self,
        read: &mut Read,
        found: Option<(Testimony, Version)>,
    ) -> Result<bool> {
        let (Some((mut testimony, version)), id) = (found, read.term.id) else { return Ok(true) };
        if !testimony.can_name(&read.term) {
            return self.close_for(read, Cause::Witness, read.term.witness).await.map(|_| false);
        }
        Ok(testimony.present.replace(id) == Some(id) || self.tell(version, &testimony).await?)
    }

    /// Puts back the records that the witness has, and the store lacks.
    pub(super) async fn put_back_witnessed(&self) -> Result<()> {
        let link = &self.link;
        if link.name != MAIN || link.witness().is_none() {
            return Ok(());
        }
        let stored = link.all(SEQUENCES, "").await?;
        let stored: BTreeMap<_, _> = stored.iter().map(|record| (&record.key, record)).collect();
        for (name, record) in link.witnessed::<SequenceRecord>(RECORDS).await? {
            let found =
                stored.get(&name).and_then(|found| link.parse::<SequenceRecord>(SEQUENCES, found).ok());
            if found.is_some_and(|found| found.merged(&record).is_ok_and(|merged| merged == found)) {
                continue;
            }
            match self.put_back_record(&name, &record).await {
                Err(error) if is_outage(&error) => return Err(error),
                Err(error) => {
                    tracing::error!("the witness's record of {name:?} is not put back: {}", error.message())
                }
                Ok(()) => {}
            }
        }
        Ok(())
    }
}
