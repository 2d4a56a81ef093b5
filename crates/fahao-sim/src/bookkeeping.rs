//! What callers and operators do with a ledger, under the judge's eyes.

use std::time::Duration;

use fahao_core::ledger::{Act, Entry, Listing};
use fahao_core::protocol::ledger::{Audit, Claim};
use fahao_core::{Code, Error, Result};
use fahao_node::Resumption;
use fahao_runtime::Book;
use futures_util::future::try_join_all;

use crate::process::Process;

/// A caller has given up after this long, and takes no answer from a process that thaws later.
const PATIENCE: Duration = Duration::from_secs(6);

impl Process {
    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = tokio::time::timeout(PATIENCE, Self::outcome(&self.life, work)).await;
        outcome.unwrap_or_else(|_| Err(Error::new(Code::Unavailable, "the caller gave up")))
    }

    fn show(&self, name: &str, key: Option<&str>, entry: &Entry) {
        let judge = &self.life.judge;
        judge.ledger_book(name, |book| book.shown(key, entry)).unwrap_or_else(|reason| judge.fail(reason));
    }

    /// Does `act` for a reference of the series `key`.
    pub async fn enter(&self, name: &str, key: Option<&str>, reference: &str, act: Act) -> Result<Entry> {
        let judge = &self.life.judge;
        self.in_time(async {
            let ledger = self.node.generators.open(name).await?;
            let (entry, is_new) = ledger.enter(key.map(str::as_bytes), reference.as_bytes(), act).await?;
            judge.note(format_args!(
                "{} answers {reference} with {} {:?}",
                self.life.who, entry.id, entry.state
            ));
            judge.count(|tally| tally.ids += u64::from(is_new));
            self.show(name, key, &entry);
            Ok(entry)
        })
        .await
    }

    /// The ID of a reference in a ledger without keys.
    pub async fn assign(&self, name: &str, reference: &str) -> Result<String> {
        self.enter(name, None, reference, Act::ASSIGN).await.map(|entry| entry.id)
    }

    /// Looks `reference` up so many `times`, which the judge does not follow.
    pub async fn look_up_often(&self, name: &str, reference: &str, times: usize) -> Result<()> {
        Self::outcome(&self.life, async {
            let ledger = self.node.generators.open(name).await?;
            for _ in 0..times / 500 {
                try_join_all((0..500).map(|_| ledger.enter(None, reference.as_bytes(), Act::Find))).await?;
            }
            Ok(())
        })
        .await
    }

    /// All entries of the series `key`.
    pub async fn entries(&self, name: &str, key: Option<&str>) -> Result<Vec<Entry>> {
        let (mut entries, mut after) = (Vec::new(), Some(String::new()));
        while after.is_some() {
            let listing = Listing { after: after.as_deref(), limit: 1000, ..Listing::default() };
            let page = async {
                self.node.generators.open(name).await?.entries(key.map(str::as_bytes), listing).await
            };
            let page = self.in_time(page).await?;
            page.entries.iter().for_each(|entry| self.show(name, key, entry));
            entries.extend(page.entries);
            after = page.next;
        }
        Ok(entries)
    }

    /// Has the judge check a series in which nobody is assigning. Returns its entries.
    pub async fn audit(&self, name: &str, key: Option<&str>) -> Result<Vec<Entry>> {
        let periods = async { self.node.generators.open(name).await?.periods(key.map(str::as_bytes)).await };
        let (periods, entries) = (self.in_time(periods).await?, self.entries(name, key).await?);
        let (judge, mut audit) = (&self.life.judge, Audit::default());
        for period in &periods {
            audit.begin(period);
            entries.iter().filter(|entry| entry.period == period.period).for_each(|entry| audit.add(entry));
            audit.end(period);
        }
        if (audit.issued + audit.void) as usize != entries.len() {
            judge.fail(format!("{periods:?} lack some of {} entries", entries.len()));
        }
        audit.faults.first.into_iter().for_each(|fault| judge.fail(fault));
        let was_set_back = periods.iter().any(|period| !period.setbacks.is_empty());
        judge
            .ledger_book(name, |book| book.check_whole(key, &entries, was_set_back))
            .unwrap_or_else(|reason| judge.fail(reason));
        Ok(entries)
    }

    /// Puts `claims` into a stopped ledger, and resumes it unless there are `more`.
    pub async fn resume(&self, name: &str, claims: &[Claim], more: bool) -> Result<()> {
        self.life.judge.note(format_args!(
            "{} is given {} claims; more: {more}",
            self.life.who,
            claims.len()
        ));
        let step = if more { Resumption::More } else { Resumption::Last };
        self.in_time(self.node.admin.resume(name, claims, step, None)).await.map(drop)
    }

    /// Loads an earlier system's entries.
    pub async fn import(&self, name: &str, claims: &[Claim]) -> Result<()> {
        self.in_time(self.node.admin.import_entries(name, claims, false)).await.map(drop)
    }

    /// Closes a period.
    pub async fn close_period(&self, name: &str, period: &str) -> Result<()> {
        self.in_time(self.node.admin.close_period(name, period)).await.map(drop)
    }

    /// Erases a series in which nobody is assigning. The judge fails whoever shows one of its references afterwards.
    pub async fn erase(&self, name: &str, key: Option<&str>) -> Result<()> {
        self.in_time(self.node.admin.erase(name, key.map(str::as_bytes))).await?;
        self.life.judge.ledger_book(name, |book| book.erase(key));
        Ok(())
    }

    /// If the ledger is stopped, does what its operator would: puts back all that callers were told, and resumes it.
    pub async fn tend_ledger(&self, name: &str) -> Result<()> {
        if self.node.generators.get(name).and_then(|ledger| ledger.trouble(None)).is_none() {
            return Ok(());
        }
        let judge = &self.life.judge;
        let (claims, voids) = judge.ledger_book(name, |book| (book.claims(), book.voids.clone()));
        let restored = async {
            self.resume(name, &claims, true).await?;
            for (key, reference) in voids {
                self.enter(name, key.as_deref(), &reference, Act::Void("again".into())).await?;
            }
            self.resume(name, &[], false).await
        };
        self.in_time(restored).await
    }
}
