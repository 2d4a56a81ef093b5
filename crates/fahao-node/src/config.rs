//! How an embedded fahao, or a server's node, is set up.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use fahao_core::definition::{ClockPolicy, Definition};

/// What definitions call the main store.
pub(crate) const MAIN: &str = "main";
/// What they call the coordinator.
pub(crate) const COORDINATOR: &str = "coordinator";

/// How to open an embedded fahao.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The URL of the main store, which holds the definitions.
    pub store: String,
    /// What `fahao nodes` calls this process. Default: the name of its host.
    pub name: Option<String>,
    /// The URL of a store for worker slots, if they are not to be in the main one.
    pub coordinator: Option<String>,
    /// The URL of a store that fails and is restored apart from the others, and remembers what they forget.
    pub witness: Option<String>,
    /// The URLs of further stores, by the names that definitions call them.
    pub stores: BTreeMap<String, String>,
    /// The stores in this node's region, by name. It prefers their stripes, and keeps all their sequences ready.
    pub near: Vec<String>,
    /// The stores that hold TinyID's tables. Default: the main one.
    pub tinyid_stores: Vec<String>,
    /// Sequences to create when opening, or to bring in line where that is safe.
    pub sequences: BTreeMap<String, Definition>,
    /// A directory for this process's state files, which it locks. With one, snowflakes resume
    /// while the store is down and a rewound store is noticed across restarts.
    pub state_dir: Option<PathBuf>,
    /// This node's number in layouts with a datacenter field.
    pub datacenter: u64,
    /// The worker number to claim, in place of any free one.
    pub worker: Option<u64>,
    /// What snowflakes do while the clock is behind, unless their definition says.
    pub on_clock_back: ClockPolicy,
    /// How long snowflakes may outlast their store. Default: 24 hours, less for small worker pools.
    pub outage_budget: Option<Duration>,
    /// Give worker numbers back when closing, as is always done without a `state_dir`.
    pub release_on_stop: bool,
    /// Accept a store that loses acknowledged writes in ordinary operation.
    pub allow_lossy_store: bool,
    /// The longest that one call to a store may take. Default: 3 seconds.
    pub store_timeout: Duration,
    /// The megabytes in which each SQLite store keeps keys, from 1 to 65,536. Default: 96.
    pub key_memory_mb: usize,
    /// The node ID in UUIDs of versions 1 and 6. Default: a random one.
    pub uuid_node: Option<[u8; 6]>,
}

impl Config {
    /// The defaults, for the store at `url`.
    pub fn new(url: &str) -> Self {
        Self {
            store: url.into(),
            name: None,
            coordinator: None,
            witness: None,
            stores: BTreeMap::new(),
            near: Vec::new(),
            tinyid_stores: vec![MAIN.into()],
            sequences: BTreeMap::new(),
            state_dir: None,
            datacenter: 0,
            worker: None,
            on_clock_back: ClockPolicy::default(),
            outage_budget: None,
            release_on_stop: false,
            allow_lossy_store: false,
            store_timeout: fahao_store::Options::default().timeout,
            key_memory_mb: fahao_store::Options::default().key_memory >> 20,
            uuid_node: None,
        }
    }

    pub(crate) fn store_options(&self, read_only: bool) -> fahao_store::Options {
        let key_memory = self.key_memory_mb.saturating_mul(1 << 20);
        fahao_store::Options { timeout: self.store_timeout, read_only, key_memory }
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let store = fahao_store::redact(&self.store);
        f.debug_struct("Config")
            .field("store", &store)
            .field("state_dir", &self.state_dir)
            .finish_non_exhaustive()
    }
}
