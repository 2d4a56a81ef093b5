//! What every floor above the stores and the state files works with.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use fahao_core::{Result, refuse};
use fahao_runtime::Host;

use crate::clock::Clock;
use crate::config::Config;
use crate::local_state::{Disk, LocalState};
use crate::stores::{Opener, Stores};

/// A grant shorter than this would end before its first mark.
const LEAST_OUTAGE_BUDGET: Duration = Duration::from_secs(3);

const MAX_NAME_BYTES: usize = 128;

pub(crate) struct Context {
    pub host: Host,
    pub config: Config,
    /// Names this node in rosters.
    pub name: String,
    /// Names this node in slots and on the console. Nothing is granted by it.
    pub label: String,
    pub clock: Clock,
    pub state: Arc<LocalState>,
    pub stores: Stores,
    /// Its health when that was last worked out, for its beats.
    pub ailments: parking_lot::Mutex<Option<Vec<fahao_core::health::Ailment>>>,
    is_stopped: AtomicBool,
}

impl Context {
    pub async fn new(
        host: Host,
        config: Config,
        disk: Option<Arc<dyn Disk>>,
        open: impl Opener,
    ) -> Result<Arc<Self>> {
        let is_budget_short = config.outage_budget.is_some_and(|budget| budget < LEAST_OUTAGE_BUDGET);
        if !(1..=65_536).contains(&config.key_memory_mb) {
            refuse!(BadRequest, "key_memory_mb must be from 1 to 65536, not {}", config.key_memory_mb);
        }
        if is_budget_short || config.store_timeout.is_zero() {
            refuse!(
                BadRequest,
                "outage_budget must be at least {LEAST_OUTAGE_BUDGET:?}, and store_timeout more than zero"
            );
        }
        let host_name = gethostname::gethostname().display().to_string();
        let name = config.name.clone().unwrap_or(host_name.clone());
        if config.name.is_some()
            && (name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control))
        {
            refuse!(BadRequest, "a node's name has 1 to {MAX_NAME_BYTES} bytes, and no control characters");
        }
        let process = || format!("{host_name}:{:08x}", host.random() as u32);
        let label = disk.as_ref().map_or_else(process, |disk| disk.place());
        let clock = Clock::new(host.clone());
        let state = Arc::new(LocalState::load(&host, disk).await?);
        let stores = host.enter(async { Stores::new(&host, &config, state.clone(), open) }).await?;
        Ok(Arc::new(Self {
            host,
            config,
            name,
            label,
            clock,
            state,
            stores,
            ailments: None.into(),
            is_stopped: false.into(),
        }))
    }

    /// Whether the store `name` is in this node's region.
    pub fn is_near(&self, name: &str) -> bool {
        self.config.near.iter().any(|near| near == name)
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    /// Ends the background tasks at their next pause.
    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
    }

    /// Sleeps, and returns whether the node still runs.
    pub async fn pause(&self, duration: Duration) -> bool {
        self.host.sleep(duration).await;
        !self.is_stopped()
    }
}
