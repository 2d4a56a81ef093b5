//! Loading rows into an empty store.
//!
//! Invariant: its term says that it is being loaded before any row is written, and until all are there.
//! Loading a row again changes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use fahao_core::ledger::{Changes, Lookup, Row};
use fahao_core::protocol::recovery::{Server, Term};
use fahao_core::{Result, error, refuse};
use fahao_runtime::Host;
use fahao_store::{Act, Overwrite, Version};
use futures_util::{TryStreamExt, stream};

use super::needs::Needs;
use super::part::{EntryLine, KeyLine, Part, Tally};
use super::walk::{Place, archive};
use crate::config::Config;
use crate::local_state::LocalState;
use crate::stores::{Link, META, Meta, TERM};

/// How many records or counters are written at once.
const AT_ONCE: usize = 4;
/// Few enough for the smallest packet of MySQL's, however long each is.
const ENTRIES_A_WRITE: usize = 250;

pub(super) struct Target {
    pub link: Link,
    server: Server,
    term: Option<(Term, Version)>,
}

impl Target {
    /// The store of `config`. If it is opened `read_only`, not even a file is made.
    pub async fn open(host: &Host, config: &Config, read_only: bool) -> Result<Self> {
        let options = config.store_options(read_only);
        let store = host.enter(async { fahao_store::open(&config.store, &options) }).await;
        let link = Link::new(host, config, Arc::new(LocalState::load(host, None).await?), "target", store)?;
        let mut server = Server::default();
        if !read_only {
            let facts = link.call(link.store.facts()).await?;
            if facts.read_only {
                return Err(link.read_only());
            }
            link.set_clock(facts.unix_ms);
            server = Server::of(&facts, link.store.is_local());
            // From now on a write that another server answers is refused.
            link.gate.lock().member.meet(&server);
        }
        Ok(Self { term: link.get(META, TERM).await?, link, server })
    }

    pub fn term(&self) -> Option<&Term> {
        self.term.as_ref().map(|(term, _)| term)
    }

    /// Refuses unless the store is fit for `needs`, and has no rows but those of `load`.
    pub async fn check(&self, load: Option<u64>, needs: &Needs) -> Result<()> {
        let (link, loading) = (&self.link, self.term().and_then(Term::load));
        needs.check(link)?;
        link.check_durability().await?;
        if loading.is_some() && loading == load {
            return Ok(());
        }
        let (mut place, mut found) = (Place::start(), Tally::default());
        while found == Tally::default()
            && let Some(part) = place.next(link).await?
        {
            found.count(&part);
        }
        let is_used = link.meta().await?.is_some() || (self.term.is_some() && loading.is_none());
        if is_used || found != Tally::default() {
            let what =
                if loading.is_some() { "holds a part of another backup or copy" } else { "is not empty" };
            refuse!(
                Conflict,
                "{} {what}; name a new file, database or prefix, and start no node on it until it is loaded",
                link.store.address()
            );
        }
        link.call(link.store.rehearse(Act::Begin)).await.map(drop)
    }

    /// Makes the store, which has been checked, that of `load`.
    pub async fn claim(&mut self, load: u64, needs: &Needs) -> Result<()> {
        needs.create_tables(&self.link).await?;
        if self.term().and_then(Term::load) == Some(load) {
            return Ok(());
        }
        self.write(Term::loading(load, (self.link.host.random(), self.server.clone()), self.link.now())).await
    }

    /// Its term, on the server that answers. If that may lack rows, the term no longer says how far the load came.
    pub async fn resume(&mut self) -> Result<Term> {
        let term = self.term().cloned().ok_or_else(|| self.overtaken())?;
        if term.server == self.server {
            return Ok(term);
        }
        let is_same = term.server.admits(self.server.stamp) || self.server.continues(&term.server);
        let is_whole = is_same && !self.server.is_rebuilt_since(&term.server);
        let unknown = if is_whole { term.unknown.clone() } else { Default::default() };
        let term = Term { server: self.server.clone(), unknown, ..term };
        self.write(term.clone()).await.map(|()| term)
    }

    /// Replaces its term, unless another has.
    pub async fn write(&mut self, term: Term) -> Result<()> {
        let version =
            self.link.write(META, TERM, self.term.as_ref().map(|(_, version)| *version), &term).await?;
        self.term = Some((term, version.ok_or_else(|| self.overtaken())?));
        Ok(())
    }

    fn overtaken(&self) -> fahao_core::Error {
        let address = self.link.store.address();
        error!(Conflict, "a node or another command is using {address}; stop that, and run this again")
    }

    pub async fn load(&self, part: Part) -> Result<()> {
        let link = &self.link;
        match part {
            Part::Records { space, rows } => {
                let space = &space;
                let insert = |(key, value): (String, String)| async move {
                    link.call(link.store.swap(space, &key, None, &value)).await.map(drop)
                };
                stream::iter(rows.into_iter().map(Ok)).try_for_each_concurrent(AT_ONCE, insert).await
            }
            Part::Counters { table, rows } => {
                let counters: Vec<_> = rows.into_iter().map(|row| Ok(row.counter())).collect();
                let load =
                    |counter| async move { link.call(archive(link)?.load_counter(table, &counter)).await };
                stream::iter(counters).try_for_each_concurrent(AT_ONCE, load).await
            }
            Part::TinyIdTokens { rows } => {
                for pairs in rows.chunks(ENTRIES_A_WRITE) {
                    link.call(archive(link)?.load_tiny_id_tokens(pairs)).await?;
                }
                Ok(())
            }
            Part::Keys { rows, .. } if rows.is_empty() => Ok(()),
            Part::Keys { space, rows } => {
                let rows: Vec<_> = rows.into_iter().map(KeyLine::row).collect();
                let rows: Vec<_> = rows.iter().map(|(key, row)| (key, *row)).collect();
                link.mend_rows(link.keys()?.write_keys(&space, Overwrite::Later, &rows)).await.map(drop)
            }
            Part::Entries { space, rows } => {
                self.load_entries(&space, rows.into_iter().map(EntryLine::row).collect()).await
            }
        }
    }

    /// Adds those of `rows`, which are in order, that an earlier attempt has not.
    async fn load_entries(&self, space: &str, mut rows: Vec<Row>) -> Result<()> {
        let (link, Some(first), Some(last)) = (&self.link, rows.first(), rows.last()) else { return Ok(()) };
        let place = |row: &Row| (row.series.clone(), row.value);
        let (mut present, mut after) = (BTreeSet::new(), (first.series.clone(), first.value));
        let lookups = [Lookup::Range(after.0.clone(), after.1..after.1.saturating_add(1), 1)];
        present.extend(link.mend_rows(link.ledgers()?.read_rows(space, &lookups)).await?.rows().map(place));
        while after < place(last) {
            let found =
                link.call(archive(link)?.list_entries(space, Some((&after.0, after.1)), rows.len())).await?;
            present.extend(found.iter().map(place));
            let Some(further) = found.last() else { break };
            after = place(further);
        }
        rows.retain(|row| !present.contains(&place(row)));
        for added in rows.chunks(ENTRIES_A_WRITE) {
            // The count came with the counters. In a backup it may trail the rows, which can only hold the ledger.
            let mut add = |_| Changes { added: added.to_vec(), ..Changes::default() };
            link.call(link.ledgers()?.change_rows(space, &[], &mut add)).await?;
        }
        Ok(())
    }

    /// Ends the load: the store becomes the one of `meta`, under `term`.
    pub async fn finish(self, meta: &Meta, term: &Term) -> Result<()> {
        let (link, (loading, version)) = (&self.link, self.term.as_ref().ok_or_else(|| self.overtaken())?);
        link.write_meta(meta).await?;
        // A server that has taken over during the load may lack rows, and is caught by the first write.
        if !link.swap_after_touch(META, TERM, Some(*version), loading, term).await? {
            return Err(self.overtaken());
        }
        link.call(link.store.leave()).await
    }
}
