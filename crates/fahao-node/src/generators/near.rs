//! Keeps open every sequence that this node's region can serve alone, since a cut may hide its definition.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::Result;
use fahao_core::record::{Phase, SequenceRecord};
use futures_util::{StreamExt, stream};

use super::{Generators, LANES};
use crate::catalog::News;
use crate::stores::is_outage;

impl Generators {
    /// Whether `record` is of a sequence to keep ready: it has a near store, or needs none.
    pub(super) fn is_near(&self, record: &SequenceRecord) -> bool {
        let has_near_store = record.active().any(|location| self.context.is_near(&location.store));
        let needs_none = record.locations.is_empty() && !self.context.config.near.is_empty();
        record.phase != Phase::Retired && (has_near_store || needs_none)
    }

    pub(super) async fn keep_near_ready(self: Arc<Self>) {
        let remembered = self.context.state.names("", usize::MAX).into_iter().collect();
        let mut due = News { names: remembered, is_incomplete: true };
        loop {
            let news = self.catalog.take_news();
            due.names.extend(news.names);
            due.is_incomplete |= news.is_incomplete;
            if due.is_incomplete && self.context.stores.main.trouble().is_none() {
                due.is_incomplete = self.list_near(&mut due).await.is_err();
            }
            let tries = stream::iter(due.names).map(|name| self.clone().still_due(name)).buffered(LANES);
            due.names = tries.collect::<Vec<_>>().await.into_iter().flatten().collect();
            if !self.context.pause(Duration::from_secs(1)).await {
                return;
            }
        }
    }

    async fn list_near(&self, due: &mut News) -> Result<()> {
        let mut pages = self.catalog.pages();
        while let Some(page) = pages.next().await? {
            let near = page
                .into_iter()
                .filter(|(_, record)| record.as_ref().is_ok_and(|record| self.is_near(record)));
            due.names.extend(near.map(|(name, _)| name));
        }
        Ok(())
    }

    /// Opens `name` if it is near, and gives it back if an outage has prevented that.
    async fn still_due(self: Arc<Self>, name: String) -> Option<String> {
        let opened = async {
            if let Some(trouble) =
                self.context.stores.main.trouble().filter(|_| self.catalog.known(&name).is_none())
            {
                return Err(trouble);
            }
            if self.get(&name).is_none()
                && self.catalog.refresh(&name).await?.is_some_and(|record| self.is_near(&record))
            {
                self.open(&name).await?;
            }
            Ok(())
        };
        match opened.await {
            Err(error) if is_outage(&error) => return Some(name),
            Err(error) if !self.context.is_stopped() => {
                tracing::warn!("{name:?} cannot be kept ready: {}", error.message())
            }
            _ => {}
        }
        None
    }
}
