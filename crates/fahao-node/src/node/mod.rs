//! Starting and stopping a node.

mod leaf;
mod upkeep;
mod visit;

use std::sync::Arc;

use async_trait::async_trait;
use fahao_core::definition::{ClockPolicy, Definition, Kind, change};
use fahao_core::limits::MAX_PAGE;
use fahao_core::{Code, Result, refuse};
use fahao_runtime::{Book, Buffer, Directory, Engine, Host, stopped};
use futures_util::future::join_all;

use crate::admin::Admin;
use crate::audit::Audit;
use crate::catalog::Catalog;
use crate::compat::ForeignRows;
use crate::config::Config;
use crate::context::Context;
use crate::generators::Generators;
use crate::local_state::{self, Disk};
use crate::recovery::Recovery;
use crate::report::{Report, Survey};
use crate::stores::{COORDINATOR, MAIN, Opener};
use crate::tokens::Tokens;
use crate::transfer::Transfer;

/// An embedded fahao.
pub struct Node {
    context: Arc<Context>,
    catalog: Arc<Catalog>,
    /// Where IDs come from.
    pub generators: Arc<Generators>,
    /// Who may have them.
    pub tokens: Arc<Tokens>,
    /// Its place in its stores' rosters, and their recovery.
    pub recovery: Arc<Recovery>,
    /// Backups, copies and forks of its main store.
    pub transfer: Transfer,
    /// Changes.
    pub admin: Admin,
    /// Figures and listings.
    pub report: Report,
}

impl Node {
    /// Starts a node on the stores and the directory of `config`.
    pub async fn open(host: Host, config: Config) -> Result<Arc<Self>> {
        let directory = config.state_dir.as_deref().map(local_state::Directory::lock).transpose()?;
        let options = config.store_options(false);
        let disk = directory.map(|directory| Arc::new(directory) as _);
        Self::assemble(host, config, disk, |url: &str| fahao_store::open(url, &options)).await
    }

    /// Starts a node on any disk and stores.
    ///
    /// A node that has used its stores before starts even while they are down, or have been emptied.
    pub async fn assemble(
        host: Host,
        config: Config,
        disk: Option<Arc<dyn Disk>>,
        open: impl Opener,
    ) -> Result<Arc<Self>> {
        let node = Arc::new(Self::new(Context::new(host, config, disk, open).await?));
        if let Err(error) = node.start().await {
            node.context.stop();
            node.recovery.stop().await;
            return Err(error);
        }
        Ok(node)
    }

    fn new(context: Arc<Context>) -> Self {
        let catalog = Catalog::new(context.clone(), Arc::new(ForeignRows(context.clone())));
        let generators = Generators::new(context.clone(), catalog.clone());
        let tokens = Tokens::new(context.clone(), catalog.clone());
        let recovery = Recovery::new(&context, &catalog, &generators, &tokens);
        let admin = Admin {
            context: context.clone(),
            catalog: catalog.clone(),
            generators: generators.clone(),
            audit: Audit::new(context.clone()),
        };
        let report = Report {
            survey: Survey::new(context.clone(), catalog.clone()),
            started_ms: context.host.mono_ms(),
            serving: Arc::default(),
            context: context.clone(),
            catalog: catalog.clone(),
            generators: generators.clone(),
        };
        let transfer = Transfer { context: context.clone() };
        Self { context, catalog, generators, tokens, recovery, transfer, admin, report }
    }

    async fn start(self: &Arc<Self>) -> Result<()> {
        let context = &self.context;
        self.meet_stores().await?;
        self.start_clock().await?;
        self.recovery.start().await;
        self.catalog.start_following().await;
        let is_usable = context.stores.main.trouble().is_none();
        match if is_usable { self.admin.seed().await } else { Err(stopped()) } {
            Err(error) if error.code().status() < 500 => return Err(error),
            Err(_) => {
                context.host.supervise("creates the configured sequences", self.clone(), Self::seed_later)
            }
            Ok(()) => {}
        }
        self.start_upkeep();
        self.warm().await;
        Ok(())
    }

    async fn meet_stores(&self) -> Result<()> {
        let stores = &self.context.stores;
        if let Some(witness) = stores.witness() {
            let checked = witness.check_durability().await;
            checked
                .or_else(|error| if error.code() == Code::StoreUnavailable { Ok(()) } else { Err(error) })?;
        }
        for (link, met) in stores.all().zip(join_all(stores.all().map(|link| link.verify())).await) {
            let is_optional =
                link.remembered_identity().is_some() || ![MAIN, COORDINATOR].contains(&link.name.as_str());
            match met {
                Err(error) if error.code() == Code::StoreUnavailable && is_optional => {
                    tracing::warn!("{}; starting without it for now", error.message());
                }
                Err(error) if error.code() != Code::StoreRewound => return Err(error),
                _ => {}
            }
        }
        self.context.state.file_under(stores.main.identity());
        Ok(())
    }

    async fn start_clock(self: &Arc<Self>) -> Result<()> {
        let Context { clock, state, stores, config, .. } = &*self.context;
        let (seen_ms, store_ms) = tokio::join!(stores.seen_ms(), stores.clock_ms());
        clock.start(seen_ms.max(state.seen_unix_ms()), store_ms);
        state.remind(clock);
        if config.on_clock_back == ClockPolicy::Refuse {
            clock.check_not_behind()?;
        }
        state.note_seen(clock.now_ms());
        let node = self.clone();
        self.context.host.spawn(async move { node.note_seen().await });
        Ok(())
    }

    /// Opens the sequences that should outlast an outage even if nobody has asked for them yet.
    async fn warm(&self) {
        let Context { config, state, stores, .. } = &*self.context;
        let configured = config.sequences.iter().filter(|(_, definition)| definition.kind == Kind::Snowflake);
        let mut names: Vec<String> = configured.map(|(name, _)| name.clone()).collect();
        names.extend(
            state.saved_slots().into_iter().filter_map(|(name, has_grant)| has_grant.then_some(name)),
        );
        if config.tinyid_stores.len() > 1 && stores.main.is_healthy() {
            let page = self.catalog.page("", MAX_PAGE).await;
            names.extend(page.into_iter().flat_map(|page| page.records.into_keys()));
        }
        for name in names {
            match self.generators.open(&name).await {
                Ok(generator) => generator.warm(),
                Err(error) => tracing::warn!("{name:?} cannot be served: {}", error.message()),
            }
        }
    }

    /// Stops issuing, saves the state, and releases worker numbers if it should.
    pub async fn stop(&self) {
        let context = &self.context;
        context.stop();
        self.generators.stop(context.config.release_on_stop || !context.state.is_durable).await;
        self.recovery.stop().await;
        let files = context.stores.all().filter(|link| link.store.is_local());
        join_all(files.map(|link| link.call(link.store.leave()))).await;
        if let Err(error) = context.state.save_sequences().await {
            tracing::error!("{}", error.message());
        }
    }
}

#[async_trait]
impl Directory for Node {
    async fn find(&self, name: &str) -> Result<(Arc<dyn Engine>, Option<Arc<Buffer>>)> {
        let generator = self.generators.open(name).await?;
        let buffer = generator.buffer().filter(|_| generator.shape.form().is_plain()).cloned();
        Ok((generator, buffer))
    }

    async fn book(&self, name: &str) -> Result<Arc<dyn Book>> {
        let generator = self.generators.open_to_read(name).await?;
        generator.ledger()?;
        Ok(generator)
    }

    async fn define(&self, name: &str, definition: &Definition) -> Result<()> {
        self.admin.create(name, change::keys(definition)).await.map(drop)
    }

    fn drop_held(&self) -> Result<()> {
        refuse!(
            BadRequest,
            "clones of an embedded fahao would also share its worker numbers and its connections to the stores; close it \
             before the snapshot, and open another after it"
        )
    }

    async fn close(&self) {
        self.stop().await;
    }
}
