//! Holding a store at an operator's word, and waiting until its members have left.

use fahao_core::protocol::recovery::{Presence, Refusal, Roll, Seat, Term, Verdict};
use fahao_core::protocol::transfer::Drain;
use fahao_core::{Result, error, refuse};
use fahao_store::Version;
use serde::Serialize;

use super::history::{self, NAMED, RecoveryView};
use super::roster::read_roster;
use super::{HURRIED, Recovery};
use crate::stores::{Link, META, TERM, barrier};

/// What closing a store does.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Closure {
    /// The store's name.
    pub store: String,
    /// Why it was held already. Then nothing is done.
    pub refused: Option<String>,
    /// Whether it is held now.
    pub held: bool,
    /// The nodes that use it, which stop issuing from it.
    pub nodes: Vec<String>,
}

/// A store's term and roster, as an operator's command has read them.
pub(crate) struct Found {
    pub term: Term,
    pub version: Version,
    pub seats: Vec<Seat>,
}

async fn read_seats(link: &Link) -> Result<Vec<Seat>> {
    Ok(read_roster(link).await?.into_iter().map(|found| found.seat).collect())
}

impl Found {
    pub async fn read(link: &Link) -> Result<Self> {
        let (term, version) = link.get(META, TERM).await?.ok_or_else(|| link.not_open())?;
        Ok(Self { term, version, seats: read_seats(link).await? })
    }

    /// The names of the first members.
    pub fn nodes(&self) -> Vec<String> {
        let members = self.seats.iter().filter(|seat| seat.presence == Presence::Member);
        members.take(NAMED).map(|seat| seat.profile.name.clone()).collect()
    }

    /// Replaces the term, unless another has.
    pub async fn write(&mut self, link: &Link, term: Term) -> Result<()> {
        let changed = || {
            error!(
                Overloaded,
                "another node has closed or opened store {:?} meanwhile; run this again", link.name
            )
        };
        self.version = link.write(META, TERM, Some(self.version), &term).await?.ok_or_else(changed)?;
        self.term = term;
        link.gate.wake.notify_one();
        Ok(())
    }

    /// Holds the store in the term `id`.
    pub async fn hold(&mut self, link: &Link, refusal: Refusal, id: u64) -> Result<()> {
        self.write(link, self.term.held_for(refusal, (id, self.term.server.clone()), &self.seats, link.now()))
            .await
    }
}

/// Waits until no member can take a grant from the store, which has been found held.
pub(crate) async fn drain(link: &Link) -> Result<()> {
    let mut drain = Drain::new(link.host.mono_ms());
    while !drain.is_over(&read_seats(link).await?, link.now(), link.host.mono_ms()) {
        link.host.sleep(HURRIED).await;
    }
    Ok(())
}

impl Recovery {
    /// Holds the store `name` until it is reopened, and returns once no node can take a grant from it.
    /// With `dry_run` it only says what that would do.
    pub async fn close(&self, name: &str, dry_run: bool) -> Result<Closure> {
        let link = self.context.stores.named(name)?;
        link.verify().await?;
        self.keepers[&link.name].read_server().await?;
        let mut found = Found::read(link).await?;
        let refused = barrier(&link.name, &found.term).filter(|_| found.term.refusal().is_some());
        if let (Some(error), Some(Refusal::Copying)) = (&refused, found.term.refusal()) {
            refuse!(Conflict, "{}", error.message());
        }
        if refused.is_none() && !dry_run {
            found.hold(link, Refusal::Closed, link.host.random()).await?;
            if let Some(roll) = Roll::call(&found.term, &[], None) {
                history::write(
                    link,
                    &RecoveryView::new(link, &roll, &found.term, Verdict::Hold(Refusal::Closed)),
                )
                .await?;
            }
            drain(link).await?;
        }
        let (held, refused) = (found.term.refusal().is_some(), refused.map(|error| error.message().into()));
        Ok(Closure { store: link.name.clone(), refused, held, nodes: found.nodes() })
    }

    /// Gives up this process's seat in the main store, once it has stopped. Signing off takes an open term, and
    /// a command that never drew has nothing for a recovery to wait for.
    pub(crate) async fn vacate(&self) -> Result<()> {
        let keeper = &self.keepers[&self.context.stores.main.name];
        for found in read_roster(&keeper.link).await? {
            if found.seat.is_held_by(keeper.member) {
                keeper.dismiss(found, Presence::Left).await?;
            }
        }
        Ok(())
    }
}
