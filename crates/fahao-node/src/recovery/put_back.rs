//! Answering a closed term: putting back what the store may have lost and this node knows.

use fahao_core::Result;
use fahao_core::counter::{Bump, COUNTER_END};
use fahao_core::limits::MAX_PAGE;
use fahao_core::protocol::recovery::{Answer, Line, Term};
use fahao_core::record::{Location, SequenceRecord};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::history::NAMED;
use super::roster::{Desk, Found};
use super::{AT_ONCE, Keeper};
use crate::generators::site::{LINES, Recall, Site};
use crate::generators::snowflake::catch_up_slot;
use crate::stores::{MAIN, is_outage};

/// How much of one thing a member has put back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    All,
    /// Not all, so it has left a skip on that sequence.
    Short,
    /// Not even that.
    Nothing,
}

/// An outage is worth trying again. Any other error leaves a thing undone.
fn or_nothing(name: &str, outcome: Result<Extent>) -> Result<Extent> {
    outcome.or_else(|error| {
        if is_outage(&error) {
            return Err(error);
        }
        tracing::error!(
            "this node cannot put {name:?} back, and counts as missing for it: {}",
            error.message()
        );
        Ok(Extent::Nothing)
    })
}

impl Keeper {
    pub(super) async fn answer(&self, desk: &mut Desk, term: &Term, found: Option<Found>) -> Result<()> {
        // Connections from before may lead to the old primary.
        self.link.store.redial();
        let found = match found {
            Some(found) if found.seat.is_held_by(self.member) => found,
            // Seated first, so that the verdict waits for this member.
            other => match self.sit(desk, other, None, 0).await? {
                Some(found) => found,
                None => return Ok(()),
            },
        };
        let mut answer = self.link.gate.lock().member.answer(term);
        self.put_back(term, found.seat.covered.activity, &mut answer).await?;
        // A process that is stopping has let go of grants that its state file may still hold.
        if self.context.is_stopped() {
            return Err(fahao_runtime::stopped());
        }
        self.sit(desk, Some(found), Some(answer), 0).await.map(drop)
    }

    /// Puts back what it has learnt at the moment `since` or later, and notes in `answer` where it could not.
    async fn put_back(&self, term: &Term, since: u64, answer: &mut Answer) -> Result<()> {
        let (state, skips) =
            (&self.context.state, answer.past.as_ref().map_or(term.skips, |past| past.term.skips));
        answer.is_partial = self.put_back_ceilings(term, since, skips).await?;
        let mut names = state.active_since(since);
        names.extend(state.saved_slots().into_iter().map(|(name, _)| name));
        names.extend(self.generators.snowflakes());
        let lost_ms = term.closing().filter(|_| answer.has_stayed_closed(term));
        let recall = Recall {
            since,
            lost_ms: lost_ms.map(|closing| self.link.now().since(closing.survived)),
            grant: None,
        };
        let put_back =
            async |name: String| Result::Ok((self.put_back_sequence(&name, term, &recall).await?, name));
        let extents: Vec<_> =
            stream::iter(names).map(put_back).buffer_unordered(AT_ONCE).try_collect().await?;
        answer.is_partial |= extents.iter().any(|(extent, _)| *extent == Extent::Nothing);
        let short = extents.into_iter().filter(|(extent, _)| *extent == Extent::Short);
        answer.short = short.map(|(_, name)| name).take(NAMED).collect();
        if self.link.name == MAIN { self.tokens.put_back().await } else { Ok(()) }
    }

    /// Returns whether any is left undone. The main store gets those of all stores, since it may have lost a move.
    async fn put_back_ceilings(&self, term: &Term, since: u64, skips: u64) -> Result<bool> {
        let link = &self.link;
        let identity = link.remembered_identity().filter(|_| link.name != MAIN);
        let mut ceilings = self.context.state.ceilings_since(since, identity.as_deref());
        if ceilings.len() > MAX_PAGE {
            for stored in link.all(LINES, "").await? {
                let mut line: Line = link.parse(LINES, &stored).unwrap_or_default();
                if ceilings.get(&stored.key).is_some_and(|known| !line.ceiling.raise_to(*known)) {
                    ceilings.remove(&stored.key);
                }
            }
        }
        let put_back = async |(key, ceiling): (String, _)| {
            let raised = async {
                if skips < term.skips {
                    catch_up_slot(link, &key, ceiling).await?;
                }
                link.amend_line(&key, term, |line| line.put_back(ceiling, skips, term)).await
            };
            or_nothing(&key, raised.await.map(|()| Extent::All))
        };
        let extents: Vec<_> =
            stream::iter(ceilings).map(put_back).buffer_unordered(AT_ONCE).try_collect().await?;
        Ok(extents.contains(&Extent::Nothing))
    }

    async fn put_back_sequence(&self, name: &str, term: &Term, recall: &Recall) -> Result<Extent> {
        let Some(record) = self.catalog.known(name) else { return Ok(Extent::All) };
        let grant = self.generators.get(name).and_then(|generator| generator.snowflake()?.report().grant);
        let recall = Recall { grant, ..recall.clone() };
        let mut extent = or_nothing(name, self.put_back_record(name, &record).await.map(|()| Extent::All))?;
        for site in self.sites(name, &record) {
            let rows = site.memory().put_back(&site, &recall).await;
            let rows = or_nothing(name, rows.map(|is_all| if is_all { Extent::All } else { Extent::Short }))?;
            if rows != Extent::All && extent != Extent::Nothing {
                let left = if record.is_counter() {
                    site.leave_skip(term).await.map(|()| Extent::Short)
                } else {
                    Ok(rows)
                };
                extent = or_nothing(name, left)?;
            }
        }
        Ok(extent)
    }

    /// Puts back the record, and the seals of the counters that it has left.
    pub(super) async fn put_back_record(&self, name: &str, record: &SequenceRecord) -> Result<()> {
        let link = &self.link;
        self.catalog.put_back(link, name, record).await?;
        for left in record.left.iter().filter(|left| record.is_counter() && link.is_known_as(&left.identity))
        {
            let location = Location::new(&link.name, &left.identity, left.table, left.key.clone(), 0);
            link.mend(&location, Bump::advance(COUNTER_END)).await?;
        }
        Ok(())
    }

    /// The lines that the sequence `name` has in this store.
    pub(super) fn sites<'a>(&'a self, name: &'a str, record: &'a SequenceRecord) -> Vec<Site<'a>> {
        let (context, catalog, link) = (&*self.context, &*self.catalog, &*self.link);
        let here = record.active().filter(|location| link.is_known_as(&location.identity));
        here.map(|location| Site { context, catalog, link, name, record, location }).collect()
    }
}
