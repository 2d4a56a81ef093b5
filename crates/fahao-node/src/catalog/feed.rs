//! Announcing changes in a store's feed, and following those of other nodes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::Result;
use fahao_core::protocol::feed::{self, Due, Entry, Feed, Follower, INTENT_MS, PAGES};
use fahao_core::protocol::recovery::Ceiling;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;

use super::Catalog;
use super::copies::holders;
use crate::stores::{Link, MAIN, META, is_outage};

const HEAD: &str = "changes";
const PAGE_SPACE: &str = "changes";
const POLL: Duration = Duration::from_secs(1);
/// How many sequences are read again at once.
const REFRESHES: usize = 8;

/// The most entries in one write, which keeps the feed within a page.
const ENTRIES_A_WRITE: usize = 32;

#[derive(Default)]
pub(super) struct Outbox {
    /// Ceilings that wait to be announced. They stay until that is confirmed.
    queued: Mutex<Vec<Entry>>,
    /// Lets this node's announcements take turns instead of racing.
    turn: tokio::sync::Mutex<()>,
}

/// The sequences that were created or changed, whether or not this node knows them.
#[derive(Default)]
pub(crate) struct News {
    pub names: BTreeSet<String>,
    /// A feed has moved on too far to say which.
    pub is_incomplete: bool,
}

impl Catalog {
    /// What the feeds have said since the last call.
    pub fn take_news(&self) -> News {
        std::mem::take(&mut self.news.lock())
    }

    fn note_news(&self, due: &Due) {
        match due {
            _ if self.context.config.near.is_empty() => {}
            Due::Named(names) => self.news.lock().names.extend(names.iter().cloned()),
            Due::All => self.news.lock().is_incomplete = true,
        }
    }

    /// Awaits `write`, which changes `name` in `link`, so that every follower learns of it.
    pub(super) async fn announcing<T>(
        &self,
        link: &Link,
        name: &str,
        write: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let host = &self.context.host;
        let [intent, done] = feed::entries(name, host.random());
        let began_ms = host.mono_ms();
        self.announce(link, Some(intent)).await?;
        let written = write.await;
        // After an unknown outcome the intent stays open, since the write may still land.
        if written.as_ref().is_err_and(|error| error.code().status() >= 500) {
            return written;
        }
        match self.announce(link, Some(done)).await {
            Err(error) if host.mono_ms() - began_ms > INTENT_MS / 2 => Err(error),
            _ => written,
        }
    }

    /// Has the `ceiling` of the line `key` announced with the next write to the feed of `link`.
    pub fn queue_ceiling(&self, link: &Link, key: &str, ceiling: Ceiling) {
        let entry = Entry::Ceiling(self.context.host.random(), key.into(), ceiling);
        self.announcing[&link.name].queued.lock().push(entry);
    }

    /// Announces the ceilings that are queued by now. Those of many callers share a write.
    pub async fn announce_queued(&self, link: &Link) -> Result<()> {
        let queued = &self.announcing[&link.name].queued;
        let last = queued.lock().last().cloned();
        while last.as_ref().is_some_and(|last| queued.lock().contains(last)) {
            self.announce(link, None).await?;
        }
        Ok(())
    }

    async fn announce(&self, link: &Link, change: Option<Entry>) -> Result<()> {
        let Outbox { queued, turn } = &self.announcing[&link.name];
        let _turn = turn.lock().await;
        let ceilings: Vec<Entry> = queued.lock().iter().take(ENTRIES_A_WRITE).cloned().collect();
        for attempt in (1..).take_while(|_| change.is_some() || !ceilings.is_empty()) {
            let (feed, version) = link.get::<Feed>(META, HEAD).await?.unzip();
            let mut feed = feed.unwrap_or_default();
            for entry in ceilings.iter().chain(&change) {
                if let Some(page) = feed.page_due() {
                    link.update(PAGE_SPACE, &page.to_string(), |_| Ok(feed.clone())).await?;
                }
                feed.push(entry.clone());
            }
            if link.swap(META, HEAD, version, &feed).await? {
                queued.lock().drain(..ceilings.len());
                break;
            }
            link.stand_back(HEAD, attempt).await?;
        }
        Ok(())
    }

    /// Follows every store's feed from now on.
    pub async fn start_following(self: &Arc<Self>) {
        for link in self.context.stores.all() {
            let mut follower = Follower::default();
            if link.trouble().is_none() {
                _ = self.due(link, &mut follower).await;
            }
            let link = link.clone();
            let follow = move |catalog: Arc<Self>| catalog.follow(link.clone(), follower.clone());
            self.context.host.supervise("follows changes", self.clone(), follow);
        }
        self.context.host.supervise("settles copies", self.clone(), Self::settle);
    }

    async fn follow(self: Arc<Self>, link: Arc<Link>, mut follower: Follower) {
        while self.context.pause(POLL).await {
            let names = match self.due(&link, &mut follower).await.inspect(|due| self.note_news(due)) {
                Ok(Due::Named(names)) => names.into_iter().collect(),
                Ok(Due::All) => self.in_use_on(&link),
                Err(_) => continue,
            };
            names.iter().for_each(|name| self.misses.forget(name));
            _ = self.announce_queued(&link).await;
            self.refresh_known(names).await;
        }
    }

    /// Reads the feed back to where `follower` stands.
    async fn due(&self, link: &Link, follower: &mut Follower) -> Result<Due> {
        let mut feed: Feed = link.read(META, HEAD).await?.unwrap_or_default();
        for _ in 0..PAGES {
            let Some(page) = feed.previous.filter(|_| follower.is_behind(&feed)) else { break };
            if !link.read(PAGE_SPACE, &page.to_string()).await?.is_some_and(|page| feed.prepend(page)) {
                break;
            }
        }
        for (key, ceiling) in follower.ceilings(&feed) {
            // The next beat saves it.
            drop(self.context.state.note_ceiling(&link.identity(), key, ceiling));
        }
        Ok(follower.follow(&feed, self.context.host.mono_ms()))
    }

    fn in_use_on(&self, link: &Link) -> Vec<String> {
        let mut names = self.subscriber().map(|subscriber| subscriber.names_in_use()).unwrap_or_default();
        if link.name != MAIN {
            let is_there = |name: &String| {
                self.known(name)
                    .is_some_and(|record| holders(&record).any(|holder| holder.store == link.name))
            };
            names.retain(is_there);
        }
        names
    }

    /// Reads those of `names` again that are known here. What cannot be read whole is tried again later.
    async fn refresh_known(&self, names: Vec<String>) {
        let refresh = async |name: String| {
            let Some(known) = self.known(&name) else { return };
            let met_outage = self.refresh(&name).await.is_err_and(|error| is_outage(&error));
            if met_outage || !self.context.stores.are_usable(holders(&known)) {
                self.unsettled.lock().insert(name);
            }
        };
        stream::iter(names).for_each_concurrent(REFRESHES, refresh).await;
    }

    /// Reads the unsettled sequences again, once their stores are back.
    async fn settle(self: Arc<Self>) {
        while self.context.pause(POLL).await {
            if self.context.stores.main.trouble().is_some() {
                continue;
            }
            let can_settle = |name: &String| {
                self.known(name).is_none_or(|record| self.context.stores.are_usable(holders(&record)))
            };
            let due = self.unsettled.lock().extract_if(.., can_settle).collect();
            self.refresh_known(due).await;
        }
    }
}
