//! A whole store: records, counters, and what it can tell of itself and of the systems beside it.

use async_trait::async_trait;
use serde::Serialize;

use crate::{
    Archive, Column, ColumnName, Counters, Error, ErrorKind, Keys, Ledgers, Records, Result, ServerFacts,
    Stamp, Stamping, Stripe, Table,
};

/// What a write gave, and which server made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamped<T> {
    /// What it gave.
    pub value: T,
    /// `None` exactly when stamping is [`Stamping::Needless`] or [`Stamping::Unreadable`].
    pub stamp: Option<Stamp>,
}

impl<T> Stamped<T> {
    /// From a store that has no stamp.
    pub fn bare(value: T) -> Self {
        Self { value, stamp: None }
    }
}

/// What a failover to a replica that lags behind costs.
pub(crate) const LOSSY_FAILOVER: &str = "a promoted replica can lack the last writes; fahao then recovers by itself, \
    with a pause and perhaps a skip, within the limits in docs/guarantees.md";

/// How bad a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The setting is as it should be.
    Ok,
    /// A crash or a failover can lose acknowledged writes, or the setting cannot be read.
    Warning,
    /// Ordinary operation can lose acknowledged writes or repeat an ID.
    Unsafe,
}

/// One checked setting.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// The setting and its value.
    pub found: String,
    /// What can be lost. Empty if nothing.
    pub risk: String,
    /// How to fix it. Empty if there is nothing to fix.
    pub fix: String,
}

impl Finding {
    /// A setting that is as it should be.
    pub fn ok(found: impl Into<String>) -> Self {
        Self::new(Severity::Ok, found, "", "")
    }

    /// A setting, with what it can lose and how to fix it.
    pub fn new(
        severity: Severity,
        found: impl Into<String>,
        risk: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { severity, found: found.into(), risk: risk.into(), fix: fix.into() }
    }

    pub(crate) fn warning(found: impl Into<String>, risk: &str, fix: impl Into<String>) -> Self {
        Self::new(Severity::Warning, found, risk, fix)
    }

    pub(crate) fn unreadable(setting: &str, fix: &str) -> Self {
        Self::warning(
            format!("{setting} cannot be read"),
            "fahao cannot tell whether acknowledged writes last",
            fix,
        )
    }

    pub(crate) fn asynchronous(replicas: usize, fix: &str) -> Self {
        Self::warning(format!("replication is asynchronous (replicas: {replicas})"), LOSSY_FAILOVER, fix)
    }

    pub(crate) fn unstamped(fix: &str) -> Self {
        let risk = "a failover is noticed only by a node that remembers what was lost, so IDs can repeat for a moment";
        Self::warning("the server's stamp cannot be read", risk, fix)
    }

    pub(crate) fn replica(found: &str) -> Self {
        Self::warning(found, "reads can be stale, and nothing can be granted", "point the URL at the primary")
    }
}

/// Adds that the URL says `failover=lossless`, and what that makes of a setting which contradicts it.
pub(crate) fn note_lossless(findings: &mut Vec<Finding>) {
    for finding in findings.iter_mut().filter(|finding| finding.risk.contains(LOSSY_FAILOVER)) {
        finding.risk =
            "a promoted replica can lack the last writes, and with failover=lossless fahao does not \
            look for that, so IDs can repeat"
                .into();
        finding.fix = "take failover=lossless out of the URL, unless no such replica is ever promoted".into();
    }
    findings.push(Finding::ok(
        "failover=lossless: that no failover loses a write is the operator's word, which fahao cannot check",
    ));
}

/// What other ID generators keep in a store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Neighbours {
    /// The table `leaf_alloc` exists.
    pub leaf_alloc: bool,
    /// The table `tiny_id_info` exists.
    pub tiny_id: bool,
    /// The table `WORKER_NODE` exists.
    pub worker_node: bool,
    /// Some `/snowflake/NAME/forever` exists in ZooKeeper.
    pub leaf_path: bool,
}

/// A child of Leaf's `/snowflake/NAME/forever`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeafWorker {
    /// The child's whole name.
    pub child: String,
    /// The worker number as Leaf parses it; `None` for a child that breaks Leaf's start.
    pub number: Option<i32>,
    /// The time in its last heartbeat.
    pub reported_unix_ms: Option<i64>,
    /// Whether fahao created it.
    pub ours: bool,
}

/// Something that a node does, and that a store can try beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Act<'a> {
    /// Use the store for the first time. It fails if Leaf's or TinyID's table seems to be elsewhere.
    Begin,
    /// Write records.
    Record,
    /// Reserve from the counters of a table.
    Draw(Table),
    /// Count by key. It warns if keys that have ended could not be swept.
    CountByKey,
    /// Write to a ledger.
    KeepLedger,
    /// Create a counter of this name. It fails if that would repeat the IDs of a table which is not
    /// served, and warns if [`Table::Plain`] cannot take it.
    Create(&'a str),
}

/// A backend.
#[async_trait]
pub trait Store: Records + Counters {
    /// The URL without credentials, for messages and as the key of what a node remembers.
    fn address(&self) -> &str;

    /// Whether the store is a file on this host, which other nodes do not see.
    fn is_local(&self) -> bool {
        false
    }

    /// Its keyed counters.
    fn keys(&self) -> Result<&dyn Keys> {
        let message = format!(
            "{} keeps all its data in memory and changes one entry at a time, which does not suit millions of keys; \
             keep them in SQLite, MySQL, PostgreSQL or Redis",
            self.address()
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Its ledgers.
    fn ledgers(&self) -> Result<&dyn Ledgers> {
        let message = format!(
            "{} has no transactions over tables, which a ledger needs; keep it in SQLite, MySQL or PostgreSQL",
            self.address()
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// What backups and copies need of it.
    fn archive(&self) -> Result<&dyn Archive> {
        Err(Error::new(ErrorKind::Unsupported, format!("{} cannot be backed up or loaded", self.address())))
    }

    /// The time on the store's own host.
    async fn unix_ms(&self) -> Result<i64>;

    /// Reads which server answers. Only a file is written to, to keep its marker.
    async fn facts(&self) -> Result<ServerFacts> {
        Ok(needless(self.address(), self.unix_ms().await?))
    }

    /// Says that this process has finished with it. A file then tells any earlier copy from itself.
    async fn leave(&self) -> Result<()> {
        Ok(())
    }

    /// Closes the idle connections, and those in use when their calls end, so that later calls find
    /// the server anew.
    fn redial(&self) {}

    /// Checks, without writing, the settings that decide whether acknowledged writes last.
    async fn inspect(&self) -> Result<Vec<Finding>>;

    /// Tries `act` without writing, and fails as that would.
    async fn rehearse(&self, act: Act<'_>) -> Result<Vec<Finding>> {
        match act {
            // Nobody creates this record, so the write is checked and never made.
            Act::Record => _ = self.swap("meta", "rehearsal", Some(1), "").await?,
            Act::CountByKey => _ = self.keys()?,
            Act::KeepLedger => _ = self.ledgers()?,
            _ => {}
        }
        Ok(Vec::new())
    }

    /// Looks, without writing, for other generators' tables and paths.
    async fn neighbours(&self) -> Result<Neighbours> {
        Ok(Neighbours::default())
    }

    /// Reads a column of an application's table, with regard to `stripe`.
    async fn column(&self, _name: &ColumnName, _stripe: Stripe) -> Result<Column> {
        Err(unsupported(self.address(), "an application's tables", "SQL database"))
    }

    /// The `(token, biz_type)` pairs of `tiny_id_token`; none if there is no such table.
    async fn tiny_id_tokens(&self) -> Result<Vec<(String, String)>> {
        Ok(Vec::new())
    }

    /// Inserts a row into UidGenerator's `WORKER_NODE` and returns its `ID`.
    async fn new_worker_node(&self, _host: &str) -> Result<u64> {
        Err(unsupported(self.address(), "the table WORKER_NODE", "MySQL"))
    }

    /// Tries that without writing, and returns the least `ID` that it can give.
    async fn next_worker_node(&self) -> Result<u64> {
        Err(unsupported(self.address(), "the table WORKER_NODE", "MySQL"))
    }

    /// Creates a sequential child under the path of the Leaf named `leaf`, and returns its number,
    /// which is never 0.
    async fn new_leaf_worker(&self, _leaf: &str) -> Result<u64> {
        Err(unsupported(self.address(), "Leaf's worker numbers", "ZooKeeper"))
    }

    /// The children under the path of the Leaf named `leaf`.
    async fn leaf_workers(&self, _leaf: &str) -> Result<Vec<LeafWorker>> {
        Err(unsupported(self.address(), "Leaf's worker numbers", "ZooKeeper"))
    }

    /// Deletes a retired Leaf node's child, so that a Leaf at that address takes a new number.
    async fn remove_leaf_worker(&self, _leaf: &str, _child: &str) -> Result<()> {
        Err(unsupported(self.address(), "Leaf's worker numbers", "ZooKeeper"))
    }
}

/// The facts of a store that keeps its writes.
pub(crate) fn needless(label: &str, unix_ms: i64) -> ServerFacts {
    ServerFacts {
        stamping: Stamping::Needless,
        server: None,
        lineage: None,
        label: label.to_owned(),
        marker: None,
        read_only: false,
        unix_ms,
    }
}

pub(crate) fn unsupported(address: &str, what: &str, backend: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{address} cannot hold {what}; use the {backend} that does"))
}
