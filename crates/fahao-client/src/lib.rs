//! Sequences that are filled from fahao servers instead of a store.
//!
//! This crate is a part of `fahao` and promises no stable API of its own.

mod batches;
mod identity;
mod leases;
mod ledger;
mod remote;
mod server;
mod transport;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fahao_core::Result;
use fahao_core::definition::Definition;
use fahao_runtime::{Book, Buffer, Directory, Engine, Host, stopped};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use self::identity::StoreIdentity;
pub use self::ledger::RemoteLedger;
use self::remote::Remote;
pub use self::transport::{Transport, path_segment};

/// How to reach fahao servers.
#[derive(Clone)]
#[non_exhaustive]
pub struct ClientConfig {
    /// The servers' base URLs, `http://` or `https://`.
    pub servers: Vec<String>,
    /// The token to send.
    pub token: Option<String>,
    /// How long one server may take before the next is tried. Default: 2 seconds.
    pub timeout: Duration,
    /// A PEM file of authorities to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The fewest IDs to lease at once. Default: 1000.
    pub step: u64,
    /// How long the IDs held should last. Default: 10 minutes.
    pub runway: Duration,
}

impl ClientConfig {
    /// The defaults, for the servers at `urls`, separated by commas.
    pub fn new(urls: &str) -> Self {
        Self {
            servers: urls.split(',').map(|url| url.trim().into()).collect(),
            token: None,
            timeout: Duration::from_secs(2),
            ca_file: None,
            step: 1000,
            runway: Duration::from_secs(600),
        }
    }
}

impl fmt::Debug for ClientConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientConfig").field("servers", &self.servers).finish_non_exhaustive()
    }
}

type Opened = Arc<OnceCell<Arc<Remote>>>;

/// The sequences of some servers.
pub struct Client {
    transport: Arc<Transport>,
    config: ClientConfig,
    /// `None` once closed.
    sequences: Mutex<Option<HashMap<String, Opened>>>,
    ledger_stores: Mutex<HashMap<String, Arc<StoreIdentity>>>,
}

impl Client {
    /// Checks `config`. No server is contacted.
    pub fn new(host: Host, config: ClientConfig) -> Result<Self> {
        let transport = Arc::new(Transport::new(host, &config)?);
        Ok(Self {
            transport,
            config,
            sequences: Mutex::new(Some(HashMap::new())),
            ledger_stores: Mutex::default(),
        })
    }
}

#[async_trait]
impl Directory for Client {
    async fn find(&self, name: &str) -> Result<(Arc<dyn Engine>, Option<Arc<Buffer>>)> {
        let cell =
            self.sequences.lock().as_mut().ok_or_else(stopped)?.entry(name.into()).or_default().clone();
        let opened = cell.get_or_try_init(|| Remote::open(self.transport.clone(), name, &self.config)).await;
        let remote = opened.inspect_err(|_| {
            if let Some(sequences) = self.sequences.lock().as_mut().filter(|_| Arc::strong_count(&cell) == 2)
            {
                sequences.remove(name);
            }
        })?;
        Ok((remote.clone(), remote.buffer()))
    }

    async fn book(&self, name: &str) -> Result<Arc<dyn Book>> {
        self.sequences.lock().as_ref().ok_or_else(stopped)?;
        let store = self.ledger_stores.lock().entry(name.into()).or_default().clone();
        Ok(Arc::new(RemoteLedger::sharing(self.transport.clone(), name, store)))
    }

    async fn define(&self, name: &str, definition: &Definition) -> Result<()> {
        let path = format!("/v1/sequences/{}", path_segment(name));
        let body = serde_json::to_value(definition).ok();
        Ok(self.transport.send("PUT", &path, body, |_: serde::de::IgnoredAny| Ok(())).await?)
    }

    fn drop_held(&self) -> Result<()> {
        let sequences = self.sequences.lock();
        sequences
            .iter()
            .flat_map(HashMap::values)
            .filter_map(|cell| cell.get())
            .for_each(|remote| remote.drop_held());
        self.transport.redial();
        Ok(())
    }

    async fn close(&self) {
        let sequences = self.sequences.lock().take().unwrap_or_default();
        sequences.values().filter_map(|cell| cell.get()).for_each(|remote| remote.close());
    }
}
