//! Looking through all sequences for those that are held or near their end. A node's own figures cover only
//! the ones that it has drawn from, and a sequence that is seldom used would otherwise fail unannounced.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::Duration;

use fahao_core::Result;
use fahao_core::counter::{COUNTER_END, Table};
use fahao_core::ledger::Lookup;
use fahao_core::limits::MAX_PAGE;
use fahao_core::protocol::ledger::Rules;
use fahao_core::protocol::numbering::Numbering;
use fahao_core::record::{Phase, SequenceRecord};
use parking_lot::Mutex;

use super::ending::Ending;
use super::health::idle_troubles;
use super::{Report, Viewer};
use crate::catalog::Catalog;
use crate::context::Context;
use crate::stores::Link;

/// The pause before the first survey, which leaves the store to the first callers.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// How often it looks whether one is due.
const GLANCE: Duration = Duration::from_secs(1);
/// The pause between two is a hundred times as long as the last took, within these bounds.
const LEAST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// The most numbers of a ledger that is looked at, which takes a call for each.
const NARROW: u64 = 1 << 32;
/// How many sequences are reported.
const MOST_FOUND: usize = 1000;

/// Each sequence's record, and the value of its furthest counter.
type Found = BTreeMap<String, (Arc<SequenceRecord>, Option<u64>)>;

pub(crate) struct Survey {
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    found: Mutex<Found>,
}

impl Survey {
    pub fn new(context: Arc<Context>, catalog: Arc<Catalog>) -> Arc<Self> {
        Arc::new(Self { context, catalog, found: Mutex::default() })
    }

    async fn run(self: Arc<Self>) {
        let (context, mut due_ms, mut surveyed) = (&self.context, 0, Vec::<Option<(u64, bool)>>::new());
        while context.pause(if due_ms == 0 { FIRST_PAUSE } else { GLANCE }).await {
            // A recovery may leave holds.
            let stage = |link: &Arc<Link>| {
                link.gate.lock().member.term().map(|term| (term.skips, term.is_sweeping()))
            };
            let (began_ms, stages): (_, Vec<_>) =
                (context.host.mono_ms(), context.stores.all().map(stage).collect());
            if (began_ms < due_ms && stages == surveyed) || context.stores.main.trouble().is_some() {
                continue;
            }
            let mut pause = LEAST_PAUSE;
            if let Ok(found) = self.look().await {
                *self.found.lock() = found;
                let took = Duration::from_millis(context.host.mono_ms() - began_ms);
                pause = (took * 100).clamp(LEAST_PAUSE, LONGEST_PAUSE);
            }
            (due_ms, surveyed) = (context.host.mono_ms() + fahao_core::notation::millis(pause), stages);
        }
    }

    async fn look(&self) -> Result<Found> {
        let (mut found, mut pages) = (Found::new(), self.catalog.pages());
        while let Some(page) = pages.next().await? {
            let records: Vec<_> =
                page.into_iter().filter_map(|(name, record)| Some((name, record.ok()?))).collect();
            let values = self.values(records.iter().map(|(_, record)| &**record).collect()).await;
            for (name, record) in &records {
                let value = record
                    .active()
                    .filter_map(|at| values.get(&(at.store.as_str(), at.table))?.get(&at.key))
                    .max()
                    .copied();
                let value =
                    if record.is_ledger() { self.reached(name, record).await.ok().flatten() } else { value };
                if found.len() < MOST_FOUND
                    && record.phase != Phase::Retired
                    && !idle_troubles(&self.context, name, record, value).is_empty()
                {
                    found.insert(name.clone(), (record.clone(), value));
                }
            }
        }
        Ok(found)
    }

    /// How far a ledger has come. Each of its keys would have an end of its own, and a wide one is never near it.
    async fn reached(&self, name: &str, record: &SequenceRecord) -> Result<Option<u64>> {
        let is_narrow = Numbering::of(&record.plan()?)
            .is_some_and(|numbering| numbering.plan.end - numbering.plan.start <= NARROW);
        let Some(location) =
            record.locations.first().filter(|_| is_narrow && record.definition.keyed != Some(true))
        else {
            return Ok(None);
        };
        let (link, rules) = (self.context.stores.named(&location.store)?, Rules::new(name, record)?);
        link.trouble().map_or(Ok(()), Err)?;
        let last = Lookup::Last(Default::default(), rules.horizon(link.now().0).unwrap_or(COUNTER_END));
        let sheet = link.call(link.ledgers()?.read_rows(&location.key, &[last])).await?.value;
        Ok(sheet.rows().last().map(|row| rules.as_counter(row.value) + 1))
    }

    /// The counters of `records` that can be read, by store and table, and then by key.
    async fn values<'a>(
        &self,
        records: Vec<&'a SequenceRecord>,
    ) -> BTreeMap<(&'a str, Table), BTreeMap<String, u64>> {
        let mut keys: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
        for location in records
            .into_iter()
            .filter(|record| record.has_counters() && record.draws_from_counters())
            .flat_map(SequenceRecord::active)
        {
            keys.entry((location.store.as_str(), location.table)).or_default().insert(&location.key);
        }
        let mut values = BTreeMap::new();
        for ((store, table), keys) in keys {
            if let Some(link) = self.context.stores.named(store).ok().filter(|link| link.trouble().is_none())
            {
                values.insert((store, table), read(link, table, &keys).await.unwrap_or_default());
            }
        }
        values
    }
}

/// The values of the counters `keys`. Those of one page of sequences lie together, so this takes few calls.
async fn read(link: &Link, table: Table, keys: &BTreeSet<&str>) -> Result<BTreeMap<String, u64>> {
    let (mut values, mut listed) = (BTreeMap::new(), String::new());
    while let Some(key) = keys.range::<&str, _>((Excluded(listed.as_str()), Unbounded)).next().copied() {
        let before_key = &key[..key.floor_char_boundary(key.len() - 1)];
        let page = link.call(link.store.counters(table, before_key.max(&listed), MAX_PAGE)).await?;
        let wanted = page.iter().filter(|counter| keys.contains(counter.name.as_str()));
        values.extend(
            wanted.filter_map(|counter| Some((counter.name.clone(), counter.value.try_into().ok()?))),
        );
        match page.get(MAX_PAGE - 1) {
            Some(last) => listed = last.name.clone(),
            None => break,
        }
    }
    Ok(values)
}

impl Report {
    /// Starts to look for sequences that are held or near their end.
    pub fn start_survey(&self) {
        self.context.host.supervise("surveys sequences", self.survey.clone(), Survey::run);
    }

    /// The sequences that are near their end and not in use here, of those that `viewer` may see.
    pub fn endings(&self, viewer: Viewer<'_>) -> Vec<Ending> {
        self.all_endings(viewer)
            .into_iter()
            .filter_map(|(ending, is_shown)| is_shown.then_some(ending))
            .collect()
    }

    /// All of those, each with whether `viewer` may see it.
    pub(super) fn all_endings(&self, viewer: Viewer<'_>) -> Vec<(Ending, bool)> {
        let ending = |(name, record, value): (String, Arc<SequenceRecord>, _)| {
            let ending = Ending::if_near(&name, &record, value, self.context.clock.now_ms())?;
            Some((ending, viewer.may_see_record(&name, &record)))
        };
        self.surveyed_idle().into_iter().filter_map(ending).collect()
    }

    /// Those that the last survey found and that are not in use here, each with the value of its furthest counter.
    pub(super) fn surveyed_idle(&self) -> Vec<(String, Arc<SequenceRecord>, Option<u64>)> {
        let found = self.survey.found.lock().clone();
        let latest = |(name, (listed, value)): (String, (Arc<SequenceRecord>, _))| {
            // A change since the survey, such as a higher max, counts at once.
            let merged = self.catalog.known(&name).and_then(|known| listed.merged(&known).ok());
            let record = merged.map_or(listed, Arc::new);
            (self.generators.get(&name).is_none() && record.phase != Phase::Retired)
                .then_some((name, record, value))
        };
        found.into_iter().filter_map(latest).collect()
    }

    /// The value of the furthest counter of `name` at the last survey, if it was near its end.
    pub fn surveyed(&self, name: &str) -> Option<u64> {
        self.survey.found.lock().get(name)?.1
    }
}
