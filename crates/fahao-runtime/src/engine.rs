//! What stands behind the library's handles: a node or a client.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fahao_core::decode::Decoded;
use fahao_core::definition::Definition;
use fahao_core::delivery::{Ids, Request};
use fahao_core::ledger::{Act, Entry, EntryPage, Listing, PeriodSummary, SeriesPage, Summary};
use fahao_core::{Code, Error, Result, error};

use crate::Buffer;

/// The longest that a caller waits for IDs.
pub const DEADLINE: Duration = Duration::from_secs(5);

const PERIODS_A_CALL: usize = 100;

/// Where sequences are found.
#[async_trait]
pub trait Directory: Send + Sync {
    /// The sequence's engine, and its buffer if callers may take from that directly.
    async fn find(&self, name: &str) -> Result<(Arc<dyn Engine>, Option<Arc<Buffer>>)>;

    /// The ledger named `name`.
    async fn book(&self, name: &str) -> Result<Arc<dyn Book>>;

    /// Creates a sequence, unless it exists just so.
    async fn define(&self, name: &str, definition: &Definition) -> Result<()>;

    /// Drops all that two clones of this process must not share.
    fn drop_held(&self) -> Result<()>;

    /// Stops issuing.
    async fn close(&self);
}

/// A sequence on this node, or on servers.
#[async_trait]
pub trait Engine: Send + Sync {
    /// One numeric ID, if it can be had without waiting.
    fn try_next(&self) -> Option<u64>;

    /// All the IDs asked for, or none.
    async fn draw(&self, request: Request<'_>) -> Result<Ids>;

    /// Takes an ID apart.
    async fn decode(&self, id: &str) -> Result<Decoded>;
}

/// A ledger on this node, or on servers. A `key` names one of its series; what lists is of all without one.
#[async_trait]
pub trait Book: Send + Sync {
    /// Does `act` for a reference, and returns its entry.
    async fn act(&self, key: Option<&[u8]>, reference: &[u8], act: Act) -> Result<Entry>;

    /// One page of entries.
    async fn entries(&self, key: Option<&[u8]>, listing: Listing<'_>) -> Result<EntryPage>;

    /// The last `limit` periods, or those `before` that one.
    async fn summary(&self, key: Option<&[u8]>, before: Option<&str>, limit: usize) -> Result<Summary>;

    /// Up to `limit` series, `after` the `next` of the previous page.
    async fn series(&self, after: Option<&str>, limit: usize) -> Result<SeriesPage>;

    /// All periods, by series and oldest first.
    async fn periods(&self, key: Option<&[u8]>) -> Result<Vec<PeriodSummary>> {
        let Summary { periods, mut earlier } = self.summary(key, None, PERIODS_A_CALL).await?;
        let mut pages = vec![periods];
        while let Some(before) = earlier {
            let page = self.summary(key, Some(&before), PERIODS_A_CALL).await?;
            pages.push(page.periods);
            earlier = page.earlier;
        }
        let mut all: Vec<_> = pages.into_iter().rev().flatten().collect();
        all.sort_by(|one, other| one.series.cmp(&other.series));
        Ok(all)
    }
}

/// Whether trying again may help.
pub fn is_transient(error: &Error) -> bool {
    matches!(error.code(), Code::StoreUnavailable | Code::Unavailable | Code::Overloaded)
}

/// The refusal of a node or client that has been closed.
pub fn stopped() -> Error {
    error!(Unavailable, "this fahao has been closed and issues no more IDs")
}
