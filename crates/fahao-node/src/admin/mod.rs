//! What operators do to sequences and the clock.

mod adopt;
mod advance;
mod apply;
mod clock;
mod define;
mod import;
mod keys;
mod ledgers;
mod naming;
mod redate;
mod relocate;
mod seed;

use std::sync::Arc;

use fahao_core::Result;
use fahao_core::protocol::recovery::{Line, Ticket};
use fahao_core::record::{Location, SequenceRecord};

pub use self::advance::{Advanced, AdvancedAll, Skipped};
pub use self::apply::Comparison;
pub use self::clock::ClockAccepted;
pub use self::define::Created;
pub use self::import::{Imported, RedisCounter};
pub use self::ledgers::Resumption;
use crate::audit::Audit;
use crate::catalog::Catalog;
use crate::context::Context;
use crate::generators::Generators;
use crate::generators::site::Site;

/// The changes that an operator can make through a node.
pub struct Admin {
    pub(crate) context: Arc<Context>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) generators: Arc<Generators>,
    /// Who has made which.
    pub audit: Arc<Audit>,
}

impl Admin {
    /// The line of `location`, once its store is open and it has taken any skip.
    async fn settle<'a>(
        &'a self,
        name: &'a str,
        record: &'a SequenceRecord,
        location: &'a Location,
    ) -> Result<(Site<'a>, Ticket, Line)> {
        let link = self.context.stores.of(location).await?;
        let site = Site { context: &self.context, catalog: &self.catalog, link, name, record, location };
        let ticket = link.ticket().await?;
        Ok((site, ticket, Box::pin(site.settle(ticket)).await?))
    }
}
