//! What a store holds. It keeps all that it acknowledged, unless a test restores a backup or fails over.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::protocol::recovery::{State, Term};
use fahao_store::{
    Bump, Bumped, Counter, Error, ErrorKind, Record, Result, ServerFacts, Stamp, Stamping, Table, Version,
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::history::{History, Mark};
use crate::judge::Judge;
use crate::keys::KeyRows;
use crate::ledgers::LedgerRows;
use crate::traffic::TERM;

/// A store's contents at one moment. The default is an empty store.
#[derive(Clone, Default)]
pub struct Backup {
    records: BTreeMap<(String, String), Record>,
    counters: BTreeMap<(Table, String), u64>,
    keys: KeyRows,
    ledgers: LedgerRows,
    history: History,
    /// The last change to a sequence's record.
    defined: Option<Mark>,
    pub(crate) taken_ms: u64,
}

/// The server that a store runs on.
#[derive(Clone, Default)]
struct Server {
    /// Numbers for its present run, its address, its files and its tables, and for its branch of the history.
    run: u64,
    host: u64,
    lineage: u64,
    tables: u64,
    branch: u64,
    is_stamped: bool,
    is_read_only: bool,
    is_volatile: bool,
    /// Whether it has gone back, and has been through no recovery since.
    is_restored: bool,
}

/// A store in memory.
pub struct Database {
    pub(crate) name: &'static str,
    pub(crate) judge: Arc<Judge>,
    contents: Mutex<Backup>,
    server: Mutex<Server>,
    /// How far its clock is ahead of the true time.
    clock_ms: Mutex<i64>,
}

impl Database {
    pub(crate) fn new(name: &'static str, judge: Arc<Judge>) -> Arc<Self> {
        Arc::new(Self {
            name,
            judge,
            contents: Mutex::default(),
            server: Mutex::default(),
            clock_ms: 0.into(),
        })
    }

    /// A copy of everything.
    pub fn backup(&self) -> Backup {
        Backup { taken_ms: self.judge.time.elapsed_ms(), ..self.contents.lock().clone() }
    }

    /// Makes it a store whose writes come back with a stamp, like MySQL, PostgreSQL or Redis.
    pub fn set_stamped(&self) {
        self.server.lock().is_stamped = true;
    }

    /// Lets another server take over, which has only `backup`. Returns the old one, which still takes writes.
    pub fn fail_over(&self, backup: Backup) -> Arc<Self> {
        let [run, host, lineage, tables] = [self.judge.serial(); 4];
        let server = Server { run, host, lineage, tables, is_restored: false, ..self.server.lock().clone() };
        self.change_server(backup, server)
    }

    /// Lets an `old` server answer again, as if it had never stopped. Returns the one that it replaces.
    pub fn fail_back(&self, old: &Self) -> Arc<Self> {
        let server = old.server.lock().clone();
        self.change_server(old.backup(), server)
    }

    fn change_server(&self, backup: Backup, server: Server) -> Arc<Self> {
        self.judge.expect_rewinds();
        let server = Server { branch: self.judge.serial(), ..server };
        Arc::new(Self {
            name: self.name,
            judge: self.judge.clone(),
            contents: std::mem::replace(&mut *self.contents.lock(), backup).into(),
            server: std::mem::replace(&mut *self.server.lock(), server).into(),
            clock_ms: (*self.clock_ms.lock()).into(),
        })
    }

    /// Sets its clock so far ahead of the true time.
    pub fn set_clock(&self, offset_ms: i64) {
        *self.clock_ms.lock() = offset_ms;
    }

    /// Restarts the server, which keeps its writes.
    pub fn restart(&self) {
        self.judge.expect_rewinds();
        self.server.lock().run = self.judge.serial();
    }

    /// Restarts it from the same files at another address.
    pub fn relocate(&self) {
        self.restart();
        self.server.lock().host = self.judge.serial();
    }

    /// Makes the tables anew with what they hold, as maintenance or loading a dump does.
    pub fn rebuild(&self) {
        // To a node that has only its disk, this looks like a restore from a dump.
        self.judge.expect_rewinds();
        self.server.lock().tables = self.judge.serial();
    }

    /// Decides whether its settings let it answer before a write is on its disk.
    pub fn set_volatile(&self, is_volatile: bool) {
        self.server.lock().is_volatile = is_volatile;
    }

    /// Decides whether it is a standby, which has another stamp.
    pub fn set_read_only(&self, is_read_only: bool) {
        self.server.lock().is_read_only = is_read_only;
    }

    fn term(&self) -> Option<Term> {
        serde_json::from_str(&self.get(TERM.0, TERM.1)?.value).ok()
    }

    /// Its term, if grants count under that.
    pub(crate) fn open_term(&self) -> Option<Term> {
        self.term().filter(|term| term.state == State::Open && term.server.admits(self.stamp()))
    }

    /// When its term was opened, or else when a member began to open it.
    pub(crate) fn opening_ms(&self) -> Option<i64> {
        let opened = self.open_term().map(|term| term.opened);
        opened.or_else(|| self.term()?.closing()?.judged).map(|time| time.0)
    }

    /// Counts a write in its history.
    pub(crate) fn mark(&self) -> Mark {
        self.contents.lock().history.write(self.server.lock().branch)
    }

    pub(crate) fn has(&self, mark: Mark) -> bool {
        self.contents.lock().history.has(mark)
    }

    /// Whether `mark` was made since its contents were last replaced.
    pub(crate) fn is_on_branch(&self, mark: Mark) -> bool {
        mark.0 == self.server.lock().branch
    }

    /// A recovery has made up for `marks`.
    pub(crate) fn cover(&self, marks: impl Iterator<Item = Mark>) {
        marks.for_each(|mark| self.contents.lock().history.cover(mark));
        self.server.lock().is_restored = false;
    }

    pub(crate) fn is_restored(&self) -> bool {
        self.server.lock().is_restored
    }

    pub(crate) fn note_defined(&self, mark: Mark) {
        self.contents.lock().defined = Some(mark);
    }

    pub(crate) fn last_defined(&self) -> Option<Mark> {
        self.contents.lock().defined
    }

    pub(crate) fn label(&self) -> String {
        format!("server-{}", self.server.lock().host)
    }

    pub(crate) fn stamp(&self) -> Option<Stamp> {
        let server = self.server.lock();
        server.is_stamped.then(|| Stamp(2 * server.run + u64::from(server.is_read_only)))
    }

    pub(crate) fn facts(&self) -> ServerFacts {
        let (stamp, label, server) = (self.stamp(), self.label(), self.server.lock());
        let is_durable = stamp.is_some() && !server.is_volatile;
        ServerFacts {
            stamping: stamp.map_or(Stamping::Needless, Stamping::Stamped),
            server: is_durable.then(|| format!("{}/{}", server.host, server.lineage)),
            lineage: is_durable.then(|| server.lineage.to_string()),
            label,
            marker: stamp.map(|_| server.tables.to_string()),
            read_only: server.is_read_only,
            unix_ms: self.judge.time.unix_ms() + *self.clock_ms.lock(),
        }
    }

    /// Refuses a write to a standby.
    pub(crate) fn check_writable(&self) -> Result<()> {
        let read_only = || Error::new(ErrorKind::Unavailable, "the server is read-only");
        if self.server.lock().is_read_only { Err(read_only()) } else { Ok(()) }
    }

    /// Forgets all that came after `backup`. From now on grants may overlap and alarms are true,
    /// but an ID still may not repeat.
    pub fn restore(&self, backup: Backup) {
        self.judge.expect_rewinds();
        *self.contents.lock() = backup;
        let mut server = self.server.lock();
        (server.branch, server.is_restored) = (self.judge.serial(), true);
    }

    /// A copy of the counters, keys and ledgers alone.
    pub fn counters(&self) -> Backup {
        Backup { records: BTreeMap::new(), ..self.backup() }
    }

    /// Takes those alone back to those of `backup`, as restoring one table does.
    pub fn restore_counters(&self, backup: Backup) {
        self.judge.expect_rewinds();
        let mut contents = self.contents.lock();
        contents.counters = backup.counters;
        contents.keys = backup.keys;
        contents.ledgers = backup.ledgers;
    }

    /// Takes the records of one `space` alone back to those of `backup`, as editing them by hand does.
    pub fn restore_space(&self, space: &str, backup: Backup) {
        self.judge.expect_rewinds();
        let records = &mut self.contents.lock().records;
        records.retain(|(of, _), _| of != space);
        records.extend(backup.records.into_iter().filter(|((of, _), _)| of == space));
    }

    /// A record's JSON; null if there is none.
    pub fn record(&self, space: &str, key: &str) -> Value {
        self.get(space, key).and_then(|record| record.value.parse().ok()).unwrap_or_default()
    }

    /// All records of `space`.
    pub(crate) fn parsed<T: DeserializeOwned>(&self, space: &str) -> Vec<T> {
        let records = self.list(space, "", "", usize::MAX);
        records.iter().filter_map(|record| serde_json::from_str(&record.value).ok()).collect()
    }

    /// The values of its counters.
    pub fn counter_values(&self) -> Vec<u64> {
        self.contents.lock().counters.values().copied().collect()
    }

    /// How many rows of keys it has.
    pub fn key_rows(&self) -> usize {
        self.with_keys(|rows| rows.len())
    }

    /// How many rows of ledgers it has.
    pub fn ledger_rows(&self) -> usize {
        self.with_ledgers(|ledgers| ledgers.len())
    }

    /// How many of those have a reference.
    pub fn ledger_references(&self) -> usize {
        self.with_ledgers(|ledgers| ledgers.references())
    }

    pub(crate) fn with_keys<T>(&self, consult: impl FnOnce(&mut KeyRows) -> T) -> T {
        consult(&mut self.contents.lock().keys)
    }

    pub(crate) fn with_ledgers<T>(&self, consult: impl FnOnce(&mut LedgerRows) -> T) -> T {
        consult(&mut self.contents.lock().ledgers)
    }

    pub(crate) fn get(&self, space: &str, key: &str) -> Option<Record> {
        self.contents.lock().records.get(&(space.into(), key.into())).cloned()
    }

    pub(crate) fn list(&self, space: &str, prefix: &str, after: &str, limit: usize) -> Vec<Record> {
        let wanted = |(of, key): &(String, String)| of == space && key.starts_with(prefix) && **key > *after;
        let contents = self.contents.lock();
        let records = contents.records.iter().filter(|(at, _)| wanted(at));
        records.take(limit).map(|(_, record)| record.clone()).collect()
    }

    /// Returns whether the record was at `expected`.
    pub(crate) fn swap(&self, space: &str, expected: Option<Version>, record: Record) -> bool {
        let (records, at) = (&mut self.contents.lock().records, (space.into(), record.key.clone()));
        let matches = records.get(&at).map(|old| old.version) == expected;
        if matches {
            records.insert(at, record);
        }
        matches
    }

    pub(crate) fn create(&self, table: Table, name: &str, value: u64) {
        self.contents.lock().counters.entry((table, name.into())).or_insert(value);
    }

    pub(crate) fn bump(&self, table: Table, name: &str, bump: Bump) -> Result<Bumped> {
        if bump != Bump::READ {
            self.check_writable()?;
        }
        let mut contents = self.contents.lock();
        let missing = || Error::new(ErrorKind::Missing, format!("there is no counter {name:?}"));
        let value = contents.counters.get_mut(&(table, name.into())).ok_or_else(missing)?;
        let before = std::mem::replace(value, bump.apply(*value));
        Ok(Bumped { before, after: *value, stride: 1, offset: 0 })
    }

    pub(crate) fn list_counters(&self, table: Table) -> Vec<Counter> {
        let counter = |((_, name), value): (&(Table, String), &u64)| Counter {
            name: name.clone(),
            value: value.cast_signed(),
            step: 0,
            stride: 1,
            offset: 0,
            description: None,
            updated_unix_ms: None,
            rows: 1,
        };
        self.contents.lock().counters.iter().filter(|((of, _), _)| *of == table).map(counter).collect()
    }
}
