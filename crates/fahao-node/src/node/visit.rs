//! A node that runs for the length of one command on a store.

use std::sync::Arc;

use fahao_core::Result;
use fahao_core::protocol::recovery::Term;
use fahao_runtime::Host;

use super::Node;
use crate::config::Config;
use crate::context::Context;
use crate::stores::{META, TERM};
use crate::transfer::Transfer;

impl Node {
    /// Joins the store of `config`, which fahao must have used, and takes part in any recovery. It creates no
    /// sequence and keeps no state. If it `only_closes` the store, it does not join: a beat would hide how old a copy is.
    pub async fn visit(host: Host, mut config: Config, only_closes: bool) -> Result<Arc<Self>> {
        config.state_dir = None;
        Transfer::reading(host.clone(), config.clone()).await?;
        let options = config.store_options(false);
        let context = Context::new(host, config, None, |url: &str| fahao_store::open(url, &options)).await?;
        let node = Arc::new(Self::new(context));
        node.meet_stores().await?;
        node.start_clock().await?;
        if !only_closes || node.context.stores.main.read::<Term>(META, TERM).await?.is_none() {
            node.recovery.start().await;
        }
        Ok(node)
    }

    /// Ends a visit.
    pub async fn depart(&self) {
        self.stop().await;
        // Failing only makes the next recovery wait for this process.
        _ = self.recovery.vacate().await;
    }
}
