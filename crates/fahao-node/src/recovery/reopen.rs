//! Reopening a held store at an operator's word.

use std::collections::BTreeSet;

use fahao_core::notation::{Big, instant};
use fahao_core::protocol::recovery::{Cause, Order, Presence, Refusal, Roll, Seat, State, Term, Verdict};
use fahao_core::{Result, refuse};
use serde::Serialize;

use super::history::{SequenceSkip, keep_named};
use super::{Keeper, RECOVERY, Recovery};
use crate::stores::barrier;

/// What is known of a store, and what reopening it does.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Reopening {
    /// The store's name.
    pub store: String,
    /// Why it was held. Absent if it was open, and nothing is done.
    pub refused: Option<String>,
    /// Whether it is open now.
    pub open: bool,
    /// It has all that was written before this time.
    pub whole_until: Option<String>,
    /// The nodes that use it. Those that run put back what they know.
    pub nodes: Vec<String>,
    /// Those of them that do not run.
    pub silent: Vec<String>,
    /// How many counters skip or are held, as far as this node knows.
    pub counters: u64,
    /// A hundred of them: those that are held, and then the largest skips.
    pub sequences: Vec<SequenceSkip>,
}

impl Recovery {
    /// Reopens the store `name` if it is held. Each counter goes on above its ceiling, and at least `by` numbers
    /// further or else its own margin. With `dry_run` it only says what that would do.
    pub async fn reopen(&self, name: &str, by: Option<Big>, dry_run: bool) -> Result<Reopening> {
        self.reopen_by(name, Order { by: by.map(|by| by.0), as_is: false }, dry_run).await
    }

    /// The same by any `order`.
    pub async fn reopen_by(&self, name: &str, order: Order, dry_run: bool) -> Result<Reopening> {
        let link = self.context.stores.named(name)?;
        if order.by == Some(0) {
            refuse!(BadRequest, "a margin of 0 would repeat IDs; give 1 or more, or leave it out");
        }
        if order.as_is && order.by.is_some() {
            refuse!(BadRequest, "as_is skips nothing, so it takes no margin; give one of the two");
        }
        let keeper = &self.keepers[&link.name];
        keeper.settle().await;
        let mut reopening = Reopening { store: link.name.clone(), ..Reopening::default() };
        if let Some(refusal) = link.refusal() {
            reopening.refused = Some(refusal.message().into());
            Box::pin(keeper.order(order, dry_run, &mut reopening)).await?;
            if dry_run {
                return Ok(reopening);
            }
            keeper.settle().await;
            // So that what the operator does next finds every hold.
            let is_sweeping = || link.gate.lock().member.term().is_some_and(Term::is_sweeping);
            let swept = async { while is_sweeping() && link.round(|| false).await.is_ok() {} };
            self.context.host.within(RECOVERY / 3, swept).await;
        }
        let taken = link.term_of(link.ticket().await?)?.last_skip.and_then(|skip| skip.by);
        if let Some(by) = order.by.filter(|by| taken < Some(*by)) {
            refuse!(
                Conflict,
                "store {name:?} is open already, and has not skipped by {by}; to skip that far, run `fahao sequence \
                 advance --all --by {by}`"
            );
        }
        Ok(Reopening { open: true, ..reopening })
    }
}

impl Keeper {
    async fn order(&self, order: Order, dry_run: bool, reopening: &mut Reopening) -> Result<()> {
        let (link, desk) = (&self.link, self.desk.lock().await);
        desk.as_ref().ok_or_else(fahao_runtime::stopped)?;
        let server = self.read_server().await?;
        link.gate.lock().member.meet(&server);
        let mut read = self.read_term().await?.unwrap_or_else(|| self.absent_term(&server));
        let is_lost = link.verify().await.is_err() && link.loss().is_some();
        let is_final =
            matches!(read.term.refusal(), Some(Refusal::Loading | Refusal::Forking | Refusal::Sealed));
        let obstacle = barrier(&link.name, &read.term).filter(|_| is_final);
        // An emptied store has not merely been moved, and a fork must not get the original's tokens back.
        if let Some(error) = obstacle.or(link.loss().filter(|_| order.as_is || link.is_forked())) {
            refuse!(Conflict, "{}", error.message());
        }
        if !is_lost && !matches!(read.term.state, State::Held(..)) {
            return Ok(());
        }
        let seats = self.seats().await?;
        let term = read.term.closed(self.context.host.random(), Cause::Operator, server, &seats, link.now());
        let term = term.amended(|closing| (closing.cause, closing.order) = (Cause::Operator, Some(order)));
        self.describe(&term, seats, reopening).await?;
        if dry_run {
            return Ok(());
        }
        if !self.write_term(&mut read, term).await? {
            refuse!(
                Overloaded,
                "another node has closed or opened store {:?} meanwhile; run this again",
                link.name
            );
        }
        if is_lost { link.reinstate().await } else { Ok(()) }
    }

    /// Says what `term` would come to if this member alone answered.
    async fn describe(&self, term: &Term, mut seats: Vec<Seat>, reopening: &mut Reopening) -> Result<()> {
        let members = seats.iter().filter(|seat| seat.presence == Presence::Member);
        let name = |seat: &Seat| seat.profile.name.clone();
        // A restored roster also has the earlier runs of nodes that have started again.
        let is_up = |seat: &&Seat| seat.is_up(self.link.now());
        let running: BTreeSet<_> = members.clone().filter(is_up).map(name).collect();
        let all: BTreeSet<_> = members.map(name).collect();
        reopening.silent = all.difference(&running).cloned().collect();
        reopening.nodes = all.into_iter().collect();
        reopening.whole_until = term.closing().map(|closing| instant(closing.survived.0).to_string());
        if term.closing().and_then(|closing| closing.order).is_some_and(|order| order.as_is) {
            return Ok(());
        }
        seats.push(Seat { answer: Some(self.link.gate.lock().member.answer(term)), ..Seat::default() });
        let testimony = self.testimony_of(term).await?.map(|(found, _)| found);
        let opened = Roll::call(term, &seats, testimony.as_ref())
            .map(|roll| roll.conclude(Verdict::Skip, self.member, self.link.now()));
        let skip = opened.and_then(|term| term.last_skip).unwrap_or_default();
        for (name, record) in self.catalog.all_in(&self.link).await? {
            for site in self.sites(&name, &record).into_iter().filter(|_| record.has_counters()) {
                let (mut line, _) = site.read(term).await?;
                line.ceiling.raise_to(site.known_ceiling().await?);
                reopening
                    .sequences
                    .extend(SequenceSkip::of(&name, site.memory().plan_skip(&site, &line, &skip).await?));
            }
        }
        reopening.counters = reopening.sequences.len() as u64;
        keep_named(&mut reopening.sequences);
        Ok(())
    }
}
