//! A store as a whole: backing it up, restoring it, copying it to another, and forking it.

mod backup;
mod copy;
mod file;
mod fork;
mod needs;
mod part;
mod restore;
mod target;
mod walk;

use std::sync::Arc;

use fahao_core::{Result, refuse};
use fahao_runtime::Host;

pub use self::backup::BackupPage;
pub use self::copy::Copying;
pub use self::file::{BACKUP_FORMAT, BACKUP_MAGIC, BackupWriter};
pub use self::fork::Forking;
pub use self::part::Tally;
pub use self::restore::{Restored, Restoring, restore};
use crate::config::Config;
use crate::context::Context;
use crate::stores::{Link, MAIN};

/// What an operator can do to a node's main store as a whole.
pub struct Transfer {
    pub(crate) context: Arc<Context>,
}

impl Transfer {
    /// For backing up the store of `config` with no node. It writes nothing, and refuses a store that fahao has not used.
    pub async fn reading(host: Host, config: Config) -> Result<Self> {
        let options = config.store_options(true);
        let context = Context::new(host, config, None, |url: &str| fahao_store::open(url, &options)).await?;
        context.stores.main.used_meta().await?;
        Ok(Self { context })
    }

    fn main(&self, name: &str) -> Result<&Link> {
        if name != MAIN {
            refuse!(BadRequest, "only the store {MAIN:?} can be copied or forked, not {name:?}; name that");
        }
        Ok(&self.context.stores.main)
    }
}
