//! The witness: a second store that remembers when no node does.
//!
//! Invariant: a witness names one term as the present one, and never names an earlier one again. A member
//! writes there and then reads that name; a judge changes the name and then reads. So one sees the other.

use serde::{Deserialize, Serialize};

use super::{Server, Term};
use crate::clock::StoreTime;
use crate::record::Unknown;

/// A slot is claimed or renewed only within this time of finding one's term in the witness.
pub const WITNESSED_MS: u64 = 60_000;
/// How often a store's members leave a mark, taken together, while nothing happens.
const MARK_MS: i64 = 30_000;
/// The same while they raise ceilings. It also allows for their readings of the store's clock.
const BUSY_MARK_MS: i64 = 1000;

/// What a witness has of one store's term.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Testimony {
    /// Random. The store's term has it too, and so tells this witness from any other.
    pub id: u64,
    /// What nodes call the store, unless it is private to one host,
    pub role: Option<String>,
    /// and where it was last found.
    pub address: String,
    /// The term whose members may raise ceilings.
    pub present: Option<u64>,
    /// The open term as it was at the last mark.
    pub(super) seen: Option<Term>,
    pub(super) marked: StoreTime,
    /// It has every ceiling that was raised after this mark.
    first_mark: u64,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Testimony {
    /// The testimony `id` of a witness that the store with `term` is about to take on.
    pub fn new(id: u64, (role, address): (Option<&str>, &str), term: &Term) -> Self {
        let (role, first_mark) = (role.map(Into::into), term.mark + u64::from(term.joins > 0));
        Self { id, role, address: address.into(), first_mark, ..Self::default() }
    }

    /// This, when the store with `term` takes it on again. It knows nothing of a time in which the store did without.
    pub fn taken_on_by(self, term: &Term) -> Self {
        let went_without = term.witness != Some(self.id)
            && self.seen.as_ref().is_some_and(|seen| seen.recoveries < term.recoveries);
        Self { first_mark: if went_without { term.mark + 1 } else { self.first_mark }, ..self }
    }

    /// Whether the open `term`, which was read after this, is the present one and has lost no mark.
    pub fn stands_by(&self, term: &Term) -> bool {
        let is_kept = |seen: &Term| seen.mark <= term.mark && term.lacks_joins_of(seen).next().is_none();
        self.present == Some(term.id) && self.seen.as_ref().is_none_or(is_kept)
    }

    /// Whether it lacks a join of that term, or has had no mark for a while. That is short after a ceiling was `raised`.
    pub fn needs_mark(&self, term: &Term, raised: Option<StoreTime>, now: StoreTime) -> bool {
        let has_joins = self.seen.as_ref().is_some_and(|seen| seen.id == term.id && seen.joins >= term.joins);
        let pause_ms = if raised.is_some_and(|at| !self.has_mark_after(at)) { BUSY_MARK_MS } else { MARK_MS };
        !has_joins || now.since(self.marked).abs() >= pause_ms
    }

    /// Whether a copy of the store from before `time` lacks its last mark.
    pub fn has_mark_after(&self, time: StoreTime) -> bool {
        self.marked.since(time) >= BUSY_MARK_MS
    }

    /// This, once `server` at `address` has confirmed `term` with a new mark.
    pub fn with_mark(self, term: Term, (server, address): (Server, &str), now: StoreTime) -> Self {
        Self { seen: Some(Term { server, ..term }), address: address.into(), marked: now, ..self }
    }

    /// Whether `server` has run without a break since the last mark.
    pub fn knows_run_of(&self, server: &Server) -> bool {
        self.seen.as_ref().is_none_or(|seen| server.is_same_run(&seen.server))
    }

    /// Whether the closed `term` is the present one, or may become that.
    pub fn can_name(&self, term: &Term) -> bool {
        self.present == Some(term.id)
            || term.closing().is_some_and(|closing| closing.witnessed == self.present)
    }

    /// Whether the closed `term` has the last mark. It must come from that term, and not from one beside it.
    pub(super) fn is_kept_by(&self, term: &Term) -> bool {
        self.seen.as_ref().zip(term.closing()).is_none_or(|(seen, closing)| {
            seen.mark <= term.mark && (closing.follows == seen.id || closing.recoveries > seen.recoveries)
        })
    }

    /// Whether it has every ceiling that the store with `term` can have lost.
    pub(super) fn covers(&self, term: &Term) -> bool {
        self.first_mark <= term.mark
    }
}
