//! The sequences that a node makes sure of when it starts.

use fahao_core::definition::{Definition, Kind, change};
use fahao_core::limits::check_name;
use fahao_core::record::Phase;
use fahao_core::{Error, Result};

use super::Admin;
use crate::audit::Event;
use crate::compat::takes_the_name_of_a_row;

const DEFAULTS: [(&str, Kind); 3] =
    [("default", Kind::Segment), ("snowflake", Kind::Snowflake), ("uuid", Kind::Uuid)];

impl Admin {
    /// Creates the sequences of the configuration, and in a brand-new store the default ones.
    pub(crate) async fn seed(&self) -> Result<()> {
        let context = &self.context;
        for (name, definition) in &context.config.sequences {
            let named =
                |error: Error| Error::new(error.code(), format!("[sequences.{name}]: {}", error.message()));
            self.configure(name, definition).await.map_err(named)?;
        }
        if !context.stores.main.ready().await?.brand_new {
            return Ok(());
        }
        for (name, kind) in DEFAULTS {
            if self.catalog.known(name).is_none()
                && !self.catalog.has_record(name).await?
                && self.suits(kind).await?
            {
                self.ensure(name, &Definition::new(kind)).await?;
            }
        }
        Ok(())
    }

    /// Whether a default sequence of `kind` would be unique among all who share the coordinator.
    async fn suits(&self, kind: Kind) -> Result<bool> {
        let (stores, coordinator) = (&self.context.stores, self.context.stores.coordinator());
        Ok(match kind {
            Kind::Segment => !(self.context.config.coordinator.is_some() && stores.main.store.is_local()),
            Kind::Snowflake => !coordinator.call(coordinator.store.neighbours()).await?.leaf_path,
            _ => true,
        })
    }

    /// Ensures a sequence of the configuration, and has the audit say what that changed.
    async fn configure(&self, name: &str, definition: &Definition) -> Result<()> {
        check_name(name)?;
        if self.catalog.is_unreadable(name).await? {
            tracing::error!(
                "{name:?} was defined by a newer fahao and is not served here; upgrade this node"
            );
            return Ok(());
        }
        let before = self.settings(name).await?;
        self.ensure(name, definition).await?;
        let changes = change::between(&before, &self.known_settings(name));
        if !changes.is_empty() {
            let (by, action) =
                ("configuration".into(), if before.is_empty() { "create" } else { "patch" }.into());
            self.audit
                .record(Event { by, action, sequence: Some(name.into()), changes, ..Event::default() })
                .await;
        }
        Ok(())
    }

    /// Creates a sequence, or gives an existing one the keys that `definition` sets.
    async fn ensure(&self, name: &str, definition: &Definition) -> Result<()> {
        if self
            .catalog
            .refresh(name)
            .await?
            .is_none_or(|found| takes_the_name_of_a_row(name, definition, &found))
        {
            self.create_new(name, definition).await?;
        }
        if self.catalog.look_up(name).await?.phase == Phase::Retired {
            tracing::warn!(
                "{name:?} is retired and stays so; remove it from the configuration, or create it again"
            );
            return Ok(());
        }
        self.retune(name, definition, change::keys(definition)).await
    }
}
