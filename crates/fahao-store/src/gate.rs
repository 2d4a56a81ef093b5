//! The rules that are the same for every backend: the deadline, `read_only`, and the bounds on
//! names and values. Backends rely on them and do not check again.

use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use fahao_core::ledger::{Lookup, Row, Sheet, Stretch};

use crate::{
    Act, Addition, Archive, Bump, Bumped, COUNTER_END, Column, ColumnName, Counter, Counters, Decide, Error,
    ErrorKind, Finding, KeyName, KeyRow, KeySwap, Keys, LeafWorker, Ledgers, Neighbours, Options, Overwrite,
    Record, Records, Result, Rows, SEARCH_TIMEOUTS, Section, ServerFacts, Stamped, Store, Stripe, Sweep,
    Table, Version,
};

const MAX_SPACE_BYTES: usize = 32;
const MAX_KEY_CHARS: usize = 160;
const MAX_PLAIN_NAME_CHARS: usize = 128;
const MAX_STORED_KEY_BYTES: usize = 640;
const MAX_VALUE_BYTES: usize = 64 * 1024;
/// Every backend can take a limit up to this.
const MAX_LIMIT: usize = i32::MAX as usize;

pub(crate) struct Gate {
    backend: Box<dyn Store>,
    options: Options,
}

impl Gate {
    pub fn new(backend: Box<dyn Store>, options: Options) -> Self {
        Self { backend, options }
    }

    async fn call<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        self.call_within(self.options.timeout, call).await
    }

    async fn call_within<T>(&self, timeout: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
        let late = |_| Err(Error::unavailable(format_args!("no answer within {} ms", timeout.as_millis())));
        tokio::time::timeout(timeout, call).await.unwrap_or_else(late).map_err(|error| {
            if error.message.starts_with(self.address()) {
                return error;
            }
            Error::new(error.kind, format!("{}: {error}", self.address()))
        })
    }

    async fn write<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        if self.options.read_only {
            return Err(Error::config(format!(
                "{} was opened read-only; open it for writing",
                self.address()
            )));
        }
        self.call(call).await
    }
}

pub(crate) fn check_space(space: &str) -> Result<()> {
    let lawful = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    if (1..=MAX_SPACE_BYTES).contains(&space.len()) && space.bytes().all(lawful) {
        return Ok(());
    }
    Err(Error::config(format!(
        "{space:?} is no space; use a lower-case word of up to {MAX_SPACE_BYTES} letters"
    )))
}

fn check_key(key: &str, max_chars: usize) -> Result<()> {
    let chars = key.chars().count();
    if (1..=max_chars).contains(&chars) && !key.contains('\0') {
        return Ok(());
    }
    Err(Error::config(format!(
        "cannot store this name of {chars} characters; use 1 to {max_chars}, without NUL"
    )))
}

fn check_name(table: Table, name: &str) -> Result<()> {
    check_key(name, if table == Table::Plain { MAX_PLAIN_NAME_CHARS } else { MAX_KEY_CHARS })
}

/// PostgreSQL refuses NUL. No key holds one, so the same keys sort after the part before it.
fn before_nul(after: &str) -> &str {
    after.split('\0').next().unwrap_or_default()
}

#[async_trait]
impl Records for Gate {
    async fn get(&self, space: &str, key: &str) -> Result<Option<Record>> {
        check_space(space)?;
        if check_key(key, MAX_KEY_CHARS).is_err() {
            return Ok(None);
        }
        self.call(self.backend.get(space, key)).await
    }

    async fn list(&self, space: &str, prefix: &str, after: &str, limit: usize) -> Result<Vec<Record>> {
        check_space(space)?;
        if limit == 0 || prefix.contains('\0') {
            return Ok(Vec::new());
        }
        self.call(self.backend.list(space, prefix, before_nul(after), limit.min(MAX_LIMIT))).await
    }

    async fn swap(
        &self,
        space: &str,
        key: &str,
        expected: Option<Version>,
        value: &str,
    ) -> Result<Option<Stamped<Version>>> {
        check_space(space)?;
        check_key(key, MAX_KEY_CHARS)?;
        if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
            return Err(Error::config(format!(
                "cannot store this value of {} bytes; use up to {MAX_VALUE_BYTES}, without NUL",
                value.len()
            )));
        }
        self.write(self.backend.swap(space, key, expected, value)).await
    }
}

#[async_trait]
impl Counters for Gate {
    async fn create(&self, table: Table, name: &str, value: u64, step: u32) -> Result<()> {
        if table == Table::TinyId {
            let message =
                format!("fahao adds no rows to tiny_id_info; insert {name:?} as you would for TinyID");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        check_name(table, name)?;
        if value > COUNTER_END {
            return Err(Error::config(format!(
                "a counter cannot start at {value}; use at most {COUNTER_END}"
            )));
        }
        self.write(self.backend.create(table, name, value, step)).await
    }

    async fn bump(&self, table: Table, name: &str, bump: Bump) -> Result<Stamped<Bumped>> {
        check_name(table, name).map_err(|_| Error::missing(name))?;
        let ceiling = bump.ceiling.min(COUNTER_END);
        // The same effect on every counter, in numbers that all fit a signed column.
        let bump = Bump {
            at_most: bump.at_most.min(COUNTER_END),
            floor: bump.floor.min(ceiling),
            width: bump.width.min(ceiling),
            ceiling,
        };
        self.write(self.backend.bump(table, name, bump)).await
    }

    async fn read(&self, table: Table, name: &str) -> Result<Option<Counter>> {
        if check_name(table, name).is_err() {
            return Ok(None);
        }
        self.call(self.backend.read(table, name)).await
    }

    async fn counters(&self, table: Table, after: &str, limit: usize) -> Result<Vec<Counter>> {
        if limit == 0 {
            return Ok(Vec::new());
        }
        self.call(self.backend.counters(table, before_nul(after), limit.min(MAX_LIMIT))).await
    }
}

#[async_trait]
impl Keys for Gate {
    fn calls_at_once(&self) -> usize {
        self.backend.keys().map_or(1, Keys::calls_at_once)
    }

    async fn create_keys(&self) -> Result<()> {
        self.write(self.backend.keys()?.create_keys()).await
    }

    async fn add_to_keys(
        &self,
        space: &str,
        addition: Addition,
        widths: &[(&KeyName, u64)],
    ) -> Result<Stamped<Rows>> {
        if addition.ceiling > COUNTER_END || widths.iter().any(|(_, width)| !addition.fits(*width)) {
            return Err(Error::config(format!("a width does not fit {addition:?}")));
        }
        self.write(self.backend.keys()?.add_to_keys(space, addition, widths)).await
    }

    async fn read_keys(&self, space: &str, keys: &[&KeyName]) -> Result<Stamped<(Rows, i64)>> {
        self.call(self.backend.keys()?.read_keys(space, keys)).await
    }

    async fn write_keys(
        &self,
        space: &str,
        overwrite: Overwrite,
        rows: &[(&KeyName, KeyRow)],
    ) -> Result<Stamped<Rows>> {
        // They may come from a backup, where no caller's key could be as long.
        if let Some((key, _)) = rows.iter().find(|(key, _)| key.stored().len() > MAX_STORED_KEY_BYTES) {
            let bytes = key.stored().len();
            return Err(Error::config(format!(
                "cannot store a key of {bytes} bytes; use up to {MAX_STORED_KEY_BYTES}"
            )));
        }
        self.write(self.backend.keys()?.write_keys(space, overwrite, rows)).await
    }

    async fn swap_keys(&self, spaces: &[(&str, &[KeySwap<'_>])]) -> Result<Stamped<bool>> {
        self.write(self.backend.keys()?.swap_keys(spaces)).await
    }

    async fn list_keys(&self, space: &str, after: &KeyName, limit: usize) -> Result<Vec<(KeyName, KeyRow)>> {
        self.call(self.backend.keys()?.list_keys(space, after, limit.min(MAX_LIMIT))).await
    }

    async fn sweep_keys(&self, space: &str, sweep: Sweep, keys: &[&KeyName]) -> Result<()> {
        self.write(self.backend.keys()?.sweep_keys(space, sweep, keys)).await
    }
}

#[async_trait]
impl Ledgers for Gate {
    async fn create_ledgers(&self) -> Result<()> {
        self.write(self.backend.ledgers()?.create_ledgers()).await
    }

    async fn read_rows(&self, space: &str, lookups: &[Lookup]) -> Result<Stamped<Sheet>> {
        self.call(self.backend.ledgers()?.read_rows(space, lookups)).await
    }

    async fn change_rows(&self, space: &str, lookups: &[Lookup], decide: Decide<'_>) -> Result<()> {
        self.write(self.backend.ledgers()?.change_rows(space, lookups, decide)).await
    }

    async fn count_voids(&self, space: &str, series: &[u8], values: Range<u64>) -> Result<u64> {
        self.call(self.backend.ledgers()?.count_voids(space, series, values)).await
    }

    async fn stretch(
        &self,
        space: &str,
        series: &[u8],
        values: Range<u64>,
        limit: usize,
    ) -> Result<Option<Stretch>> {
        self.call(self.backend.ledgers()?.stretch(space, series, values, limit)).await
    }
}

#[async_trait]
impl Archive for Gate {
    async fn next_space(&self, section: Section, after: &str) -> Result<Option<String>> {
        let search = self.backend.archive()?.next_space(section, before_nul(after));
        self.call_within(self.options.timeout * SEARCH_TIMEOUTS, search).await
    }

    async fn list_entries(&self, space: &str, after: Option<(&[u8], u64)>, limit: usize) -> Result<Vec<Row>> {
        let after = after.map(|(series, value)| (series, value.min(COUNTER_END)));
        self.call(self.backend.archive()?.list_entries(space, after, limit.min(MAX_LIMIT))).await
    }

    async fn check_reads(&self) -> Result<()> {
        self.call(self.backend.archive()?.check_reads()).await
    }

    fn keeps_foreign_rows(&self) -> bool {
        self.backend.archive().is_ok_and(Archive::keeps_foreign_rows)
    }

    async fn load_counter(&self, table: Table, counter: &Counter) -> Result<()> {
        check_name(table, &counter.name)?;
        if counter.value < 0 {
            return Err(Error::bad_row(&counter.name, "is negative"));
        }
        self.write(self.backend.archive()?.load_counter(table, counter)).await
    }

    async fn load_tiny_id_tokens(&self, pairs: &[(String, String)]) -> Result<()> {
        self.write(self.backend.archive()?.load_tiny_id_tokens(pairs)).await
    }

    async fn delete_tiny_id_tokens(&self) -> Result<()> {
        self.write(self.backend.archive()?.delete_tiny_id_tokens()).await
    }
}

#[async_trait]
impl Store for Gate {
    fn address(&self) -> &str {
        self.backend.address()
    }

    fn is_local(&self) -> bool {
        self.backend.is_local()
    }

    fn keys(&self) -> Result<&dyn Keys> {
        self.backend.keys().map(|_| self as _)
    }

    fn ledgers(&self) -> Result<&dyn Ledgers> {
        self.backend.ledgers().map(|_| self as _)
    }

    fn archive(&self) -> Result<&dyn Archive> {
        self.backend.archive().map(|_| self as _)
    }

    async fn unix_ms(&self) -> Result<i64> {
        self.call(self.backend.unix_ms()).await
    }

    async fn facts(&self) -> Result<ServerFacts> {
        self.call(self.backend.facts()).await
    }

    async fn leave(&self) -> Result<()> {
        self.call(self.backend.leave()).await
    }

    fn redial(&self) {
        self.backend.redial();
    }

    async fn inspect(&self) -> Result<Vec<Finding>> {
        self.call(self.backend.inspect()).await
    }

    async fn rehearse(&self, act: Act<'_>) -> Result<Vec<Finding>> {
        self.call(self.backend.rehearse(act)).await
    }

    async fn neighbours(&self) -> Result<Neighbours> {
        self.call(self.backend.neighbours()).await
    }

    async fn column(&self, name: &ColumnName, stripe: Stripe) -> Result<Column> {
        // A column may have no index.
        self.call_within(self.options.timeout * SEARCH_TIMEOUTS, self.backend.column(name, stripe)).await
    }

    async fn tiny_id_tokens(&self) -> Result<Vec<(String, String)>> {
        self.call(self.backend.tiny_id_tokens()).await
    }

    async fn new_worker_node(&self, host: &str) -> Result<u64> {
        self.write(self.backend.new_worker_node(host)).await
    }

    async fn next_worker_node(&self) -> Result<u64> {
        self.call(self.backend.next_worker_node()).await
    }

    async fn new_leaf_worker(&self, leaf: &str) -> Result<u64> {
        self.write(self.backend.new_leaf_worker(leaf)).await
    }

    async fn leaf_workers(&self, leaf: &str) -> Result<Vec<LeafWorker>> {
        self.call(self.backend.leaf_workers(leaf)).await
    }

    async fn remove_leaf_worker(&self, leaf: &str, child: &str) -> Result<()> {
        self.write(self.backend.remove_leaf_worker(leaf, child)).await
    }
}
