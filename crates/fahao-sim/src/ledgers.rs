//! Ledgers: their rows in a store, and the book in which the judge follows each reference.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use fahao_core::ledger::{Bytes, Changes, Entry, EntryState, Lookup, Row, Sheet, Stretch};
use fahao_core::protocol::ledger::Claim;
use fahao_store::{Bump, Decide, Error, ErrorKind, Ledgers, Result, Stamped, Table};

use crate::cluster::MAIN;
use crate::connection::Connection;
use crate::database::Database;
use crate::limits::Need;

/// The ledgers of one store.
#[derive(Clone, Default)]
pub(crate) struct LedgerRows {
    series: BTreeMap<(String, Bytes), Arc<BTreeMap<u64, Row>>>,
    /// Stands in for the lock: a transaction fails if another has committed since it read.
    version: u64,
}

impl LedgerRows {
    pub fn len(&self) -> usize {
        self.series.values().map(|rows| rows.len()).sum()
    }

    /// How many rows have a reference.
    pub fn references(&self) -> usize {
        self.series.values().flat_map(|rows| rows.values()).filter(|row| row.reference.is_some()).count()
    }

    fn find(&self, space: &str, lookup: &Lookup) -> Vec<Row> {
        let none = Arc::default();
        let of = |series: &Bytes| self.series.get(&(space.into(), series.clone())).unwrap_or(&none);
        let within = |series, values: &Range<u64>| of(series).range(values.clone()).map(|(_, row)| row);
        let rows: Vec<&Row> = match lookup {
            Lookup::References(series, references) => {
                let is_wanted =
                    |row: &&Row| row.reference.as_ref().is_some_and(|own| references.contains(own));
                of(series).values().filter(is_wanted).collect()
            }
            Lookup::Values(series, values) => {
                values.iter().filter_map(|value| of(series).get(value)).collect()
            }
            Lookup::Last(series, below) => within(series, &(0..*below)).next_back().into_iter().collect(),
            Lookup::Range(series, values, limit) => within(series, values).take(*limit).collect(),
            Lookup::Id(series, values, id) => {
                within(series, values).find(|row| row.id == *id).into_iter().collect()
            }
            Lookup::Later(series, limit) => {
                let later = self.series.iter().filter(|((own, other), _)| own == space && other > series);
                later.flat_map(|(_, rows)| rows.values()).take(*limit).collect()
            }
            Lookup::Record(..) => Vec::new(),
        };
        rows.into_iter().cloned().collect()
    }

    /// Panics where a table's keys would refuse, which a node under the lock never gives them cause to.
    fn write(&mut self, space: &str, Changes { changed, added, .. }: Changes) {
        let mut touched = BTreeSet::new();
        for (row, exists) in
            changed.into_iter().map(|row| (row, true)).chain(added.into_iter().map(|row| (row, false)))
        {
            let series = (space.to_owned(), row.series.clone());
            let rows = Arc::make_mut(self.series.entry(series.clone()).or_default());
            assert_eq!(rows.insert(row.value, row).is_some(), exists, "a row was written unread");
            touched.insert(series);
        }
        for series in touched {
            let mut seen = BTreeSet::new();
            let mut references = self.series[&series].values().filter_map(|row| row.reference.as_ref());
            assert!(references.all(|reference| seen.insert(reference)), "a reference has two rows");
        }
    }
}

fn read(database: &Database, space: &str, lookups: &[Lookup]) -> (Stamped<Sheet>, u64) {
    let (now_ms, stamp) = (database.facts().unix_ms, database.stamp());
    let count = database.bump(Table::Private, space, Bump::READ).map_or(0, |bumped| bumped.after);
    let record = lookups.iter().find_map(|lookup| match lookup {
        Lookup::Record(space, key, known) => {
            database.get(space, key).filter(|record| Some(record.version) != *known)
        }
        _ => None,
    });
    database.with_ledgers(|ledgers| {
        let mut sheet = Sheet::new(lookups.iter().flat_map(|lookup| ledgers.find(space, lookup)), now_ms);
        (sheet.count, sheet.record) = (count, record.map(|record| (record.value, record.version)));
        (Stamped { value: sheet, stamp }, ledgers.version)
    })
}

#[async_trait]
impl Ledgers for Connection {
    async fn create_ledgers(&self) -> Result<()> {
        self.call(|_| ()).await
    }

    async fn read_rows(&self, space: &str, lookups: &[Lookup]) -> Result<Stamped<Sheet>> {
        let (space, lookups) = (space.to_owned(), lookups.to_vec());
        self.call(move |database| read(database, &space, &lookups).0).await
    }

    async fn change_rows(&self, space: &str, lookups: &[Lookup], decide: Decide<'_>) -> Result<()> {
        let (name, lookups) = (space.to_owned(), lookups.to_vec());
        let lock = move |database: &Database| {
            database.check_writable()?;
            database.bump(Table::Private, &name, Bump::READ).map(|_| read(database, &name, &lookups))
        };
        let (sheet, version) = self.call(lock).await??;
        let (stamp, count, space, next) =
            (sheet.stamp, sheet.value.count, space.to_owned(), self.life.judge.serial());
        let (changes, granting) = (decide(sheet), self.granting());
        let commit = move |database: &Database| {
            if !changes.is_empty() && database.name == MAIN {
                granting(database, Need::Entry);
            }
            let (is_same_server, raised) = (database.stamp() == stamp, count + changes.counted);
            database.with_ledgers(|ledgers| {
                if !changes.is_empty() {
                    if !is_same_server || ledgers.version != version {
                        return Err(Error::new(ErrorKind::Unavailable, "the transaction was rolled back"));
                    }
                    ledgers.version = next;
                    ledgers.write(&space, changes);
                }
                Ok(())
            })?;
            database
                .bump(Table::Private, &space, Bump::advance(if raised > count { raised } else { 0 }))
                .map(drop)
        };
        self.call(commit).await?
    }

    async fn count_voids(&self, space: &str, series: &[u8], values: Range<u64>) -> Result<u64> {
        let (space, lookups) = (space.to_owned(), [Lookup::Range(series.into(), values, usize::MAX)]);
        let (sheet, _) = self.call(move |database| read(database, &space, &lookups)).await?;
        Ok(sheet.value.rows().filter(|row| row.void.is_some()).count() as u64)
    }

    async fn stretch(
        &self,
        space: &str,
        series: &[u8],
        values: Range<u64>,
        limit: usize,
    ) -> Result<Option<Stretch>> {
        let (space, lookups) = (space.to_owned(), [Lookup::Range(series.into(), values, limit)]);
        let (sheet, _) = self.call(move |database| read(database, &space, &lookups)).await?;
        let values: Vec<_> = sheet.value.rows().map(|row| row.value).collect();
        let count = values.len() as u64;
        Ok(values.first().zip(values.last()).map(|(&lowest, &highest)| Stretch { count, lowest, highest }))
    }
}

/// All that callers were told of one ledger.
#[derive(Default)]
pub(crate) struct LedgerBook {
    /// By key and reference.
    ids: BTreeMap<(Option<String>, String), String>,
    /// By key and ID.
    references: BTreeMap<(Option<String>, String), String>,
    pub voids: BTreeSet<(Option<String>, String)>,
    /// By key: the IDs that were erased, and whose references nobody may be shown again.
    erased: BTreeSet<(Option<String>, String)>,
}

impl LedgerBook {
    /// Takes in an entry that a caller was shown.
    pub fn shown(&mut self, key: Option<&str>, entry: &Entry) -> std::result::Result<(), String> {
        let (key, id) = (key.map(String::from), &entry.id);
        let Some(reference) = &entry.reference else { return Ok(()) };
        if self.erased.contains(&(key.clone(), id.clone())) {
            return Err(format!("erased: {id} is shown with the reference {reference}"));
        }
        let first_id = self.ids.entry((key.clone(), reference.clone())).or_insert(id.clone());
        let first_reference = self.references.entry((key.clone(), id.clone())).or_insert(reference.clone());
        if entry.state == EntryState::Void {
            self.voids.insert((key, reference.clone()));
        }
        match () {
            () if first_reference != reference => {
                Err(format!("duplicate: {id} is {reference}'s, and was {first_reference}'s"))
            }
            () if first_id != id => Err(format!("two numbers: {reference} has {id}, and had {first_id}")),
            () => Ok(()),
        }
    }

    /// Takes in that the series `key` has been erased. Its references are free again, and its IDs are not.
    pub fn erase(&mut self, key: Option<&str>) {
        let is_kept = |(of, _): &(Option<String>, String)| of.as_deref() != key;
        self.erased.extend(self.references.keys().filter(|place| !is_kept(place)).cloned());
        self.ids.retain(|place, _| is_kept(place));
        self.voids.retain(is_kept);
    }

    /// What an operator finds in the applications' own tables.
    pub fn claims(&self) -> Vec<Claim> {
        let claim = |((key, reference), id): (&(Option<String>, String), &String)| Claim {
            id: id.clone(),
            reference: Some(reference.clone()),
            key: key.clone(),
            ..Claim::default()
        };
        self.ids.iter().map(claim).collect()
    }

    /// Checks that `entries` are all of the series `key`. Once it `was_set_back`, times are left to the audit.
    pub fn check_whole(
        &self,
        key: Option<&str>,
        entries: &[Entry],
        was_set_back: bool,
    ) -> std::result::Result<(), String> {
        let listed: BTreeMap<_, _> =
            entries.iter().filter_map(|entry| Some((entry.reference.as_ref()?, entry))).collect();
        for (place @ (_, reference), id) in self.ids.iter().filter(|((of, _), _)| of.as_deref() == key) {
            match listed.get(reference).filter(|entry| entry.id == *id) {
                None => return Err(format!("lost: {reference} had {id}")),
                Some(entry) if self.voids.contains(place) && entry.state != EntryState::Void => {
                    return Err(format!("lost: {id} was void"));
                }
                Some(_) => {}
            }
        }
        // A ledger's first numbers, if nobody claims them, take the time of its creation by a node's clock.
        for period in entries.chunk_by(|one, other| one.period == other.period).filter(|_| !was_set_back) {
            let assigned = period.iter().filter(|entry| entry.imported.is_none());
            let timed: Vec<_> = assigned.skip_while(|entry| entry.reference.is_none()).collect();
            if let Some([one, next]) = timed.array_windows().find(|[one, next]| one.time > next.time) {
                return Err(format!("times fall from {one:?} to {next:?}"));
            }
        }
        Ok(())
    }
}
