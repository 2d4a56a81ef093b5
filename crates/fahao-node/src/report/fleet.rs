//! The nodes and the recoveries that this node's stores know of.

use std::collections::BTreeMap;

use fahao_core::Result;
use fahao_core::clock::StoreTime;
use fahao_core::health::{Ailment, Health, Topic};
use fahao_core::notation::instant;
use fahao_core::protocol::recovery::{Cause, Presence, Refusal, Roll, Seat, State};
use futures_util::future::try_join_all;
use serde::Serialize;

use super::Report;
use crate::recovery::{RecoveryView, read_history, read_roster};
use crate::stores::{Link, MAIN};

/// A member that has been silent for this long is still listed, but is no news.
const NEWS_MS: i64 = 3_600_000;

/// Whether a node runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    /// It is in touch with its store.
    Up,
    /// It has stopped beating without a word.
    Silent,
    /// It was stopped cleanly.
    Left,
}

/// A server or an embedded library, as its store knows it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MemberView {
    /// Its `name`, which is that of its host by default.
    pub name: String,
    /// Whether it runs.
    pub state: NodeState,
    /// How it is doing; null if it has left, has long been silent, or does not say.
    pub health: Option<Health>,
    /// Why.
    pub causes: Vec<Ailment>,
    /// Where it listens; null for a library.
    pub address: Option<String>,
    /// Its release.
    pub version: String,
    /// When it started.
    pub started: String,
    /// When it was last heard from.
    pub last_seen: String,
    /// The IDs that it issues a second, of the sequences that the caller may see.
    pub rate: f64,
}

/// The nodes that share a store with this one.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fleet {
    /// That of the worst of them.
    pub health: Health,
    /// By name.
    pub nodes: Vec<MemberView>,
    /// Whether their rates may leave out sequences, since the caller's token does not cover all.
    pub partial_rates: bool,
}

/// What a closed store waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    /// The nodes' answers, for up to eight seconds.
    Nodes,
    /// The end of the verdict.
    Verdict,
    /// To be reopened.
    Operator,
}

/// A store that grants nothing now, because it has or may have lost writes.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ClosedStore {
    /// Its name.
    pub store: String,
    /// What it waits for.
    pub waits_for: Awaited,
    /// Why it waits for an operator, unless it was emptied.
    pub refusal: Option<Refusal>,
    /// When it was closed, unless it was emptied.
    pub since: Option<String>,
    /// Why.
    pub cause: Option<Cause>,
    /// The nodes that have not answered yet.
    pub missing: Vec<String>,
}

/// Whose IDs count in a rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counted {
    /// Those of every sequence.
    All,
    /// Those that need no token.
    Open,
    /// None.
    Nothing,
}

impl Report {
    /// The main store, and the others that answer.
    fn answering(&self) -> impl Iterator<Item = &Link> {
        self.context.stores.all().map(AsRef::as_ref).filter(|link| link.name == MAIN || link.is_healthy())
    }

    /// Every node that shares a store with this one.
    pub async fn nodes(&self, counted: Counted) -> Result<Fleet> {
        let own = self.check_up().ailments();
        let mut members = Vec::new();
        for (link, roster) in self.answering().zip(try_join_all(self.answering().map(read_roster)).await?) {
            let mut seats: Vec<_> = roster.into_iter().map(|found| found.seat).collect();
            let member = link.gate.lock().member.id;
            // While this node cannot beat, as during a failover, nor can the others.
            let now = seats.iter().find(|seat| seat.is_held_by(member)).map_or(link.now(), |seat| seat.at);
            seats
                .iter_mut()
                .filter(|seat| seat.member == member)
                .for_each(|seat| seat.profile.ailments = Some(own.clone()));
            members.extend(seats.into_iter().map(|seat| (view(&seat, now, counted), seat)));
        }
        let nodes = listed(members);
        let health = nodes.iter().filter_map(|node| node.health).fold(Health::of(&own), Health::max);
        Ok(Fleet { health, nodes, partial_rates: counted != Counted::All })
    }

    /// The stores that are closed.
    pub async fn closed_stores(&self) -> Vec<ClosedStore> {
        let mut all = Vec::new();
        for link in self.context.stores.all().filter(|link| link.is_closed()) {
            let term = link.gate.lock().member.term().cloned();
            let closing = term.as_ref().and_then(|term| term.closing());
            let waits_for = match closing.and_then(|closing| closing.judged) {
                _ if link.refusal().is_some() => Awaited::Operator,
                Some(_) => Awaited::Verdict,
                _ => Awaited::Nodes,
            };
            let mut missing = Vec::new();
            if let (Some(term), Awaited::Nodes) = (&term, waits_for) {
                let roster = link.hurried(read_roster(link)).await.unwrap_or_default();
                let seats: Vec<_> = roster.into_iter().map(|found| found.seat).collect();
                let silent = Roll::call(term, &seats, None).into_iter().flat_map(|roll| roll.missing);
                missing = silent.map(|seat| seat.profile.name.clone()).collect();
            }
            all.push(ClosedStore {
                store: link.name.clone(),
                waits_for,
                refusal: match term.as_ref().map(|term| &term.state) {
                    Some(State::Held(refusal, _)) => Some(*refusal),
                    _ => None,
                },
                since: closing.map(|closing| instant(closing.at.0).to_string()),
                cause: closing.map(|closing| closing.cause),
                missing,
            });
        }
        all
    }

    /// The latest recoveries of each store, newest first.
    pub async fn recoveries(&self) -> Result<Vec<RecoveryView>> {
        let mut all: Vec<_> =
            try_join_all(self.answering().map(read_history)).await?.into_iter().flatten().collect();
        all.sort_by(|one, other| (&other.ended, other.number).cmp(&(&one.ended, one.number)));
        Ok(all)
    }
}

/// The nodes in the roster of `link`, for one who is not among them.
pub(super) async fn members(link: &Link) -> Result<Vec<MemberView>> {
    let now = StoreTime(link.unix_ms().await?);
    let roster = read_roster(link).await?.into_iter();
    Ok(listed(roster.map(|found| (view(&found.seat, now, Counted::Nothing), found.seat)).collect()))
}

/// Each node once, as its latest beat has it, by name.
fn listed(mut seats: Vec<(MemberView, Seat)>) -> Vec<MemberView> {
    seats.sort_by_key(|(_, seat)| seat.at);
    let members: BTreeMap<_, _> = seats.into_iter().map(|(view, seat)| (seat.member, (view, seat))).collect();
    // A node that has started again is listed once.
    let is_followed = |seat: &Seat| {
        let mut others = members.values().map(|(_, other)| other).filter(|other| other.member != seat.member);
        others.any(|other| other.profile.name == seat.profile.name && other.profile.started_ms >= seat.at.0)
    };
    let listed = members.values().filter(|(view, seat)| view.state == NodeState::Up || !is_followed(seat));
    let mut views: Vec<_> = listed.map(|(view, _)| view.clone()).collect();
    views.sort_by(|one, other| (&one.name, &one.started).cmp(&(&other.name, &other.started)));
    views
}

/// Whether the member in `seat` runs at `now`.
fn state_of(seat: &Seat, now: StoreTime) -> NodeState {
    match seat.presence {
        _ if seat.is_up(now) => NodeState::Up,
        Presence::Left => NodeState::Left,
        _ => NodeState::Silent,
    }
}

fn view(seat: &Seat, now: StoreTime, counted: Counted) -> MemberView {
    let (profile, state) = (seat.profile.clone(), state_of(seat, now));
    let causes = match state {
        NodeState::Up => profile.ailments,
        NodeState::Silent if now.since(seat.at) < NEWS_MS => {
            Some(Ailment::sum_up([(Topic::Silent, Health::Warning)]))
        }
        _ => None,
    };
    MemberView {
        name: profile.name,
        state,
        health: causes.as_deref().map(Health::of),
        causes: causes.unwrap_or_default(),
        address: profile.address,
        version: profile.version,
        started: instant(profile.started_ms).to_string(),
        last_seen: instant(seat.at.0).to_string(),
        rate: match (state, counted) {
            (NodeState::Up, Counted::All) => profile.rate as f64 / 1000.0,
            (NodeState::Up, Counted::Open) => profile.open_rate as f64 / 1000.0,
            _ => 0.0,
        },
    }
}
