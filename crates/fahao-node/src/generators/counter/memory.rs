//! What a node remembers of a counter: the highest value that it was granted.

use async_trait::async_trait;
use fahao_core::Result;
use fahao_core::counter::{Bump, COUNTER_END, Value};
use fahao_core::protocol::recovery::{Line, Repair, Skip};
use fahao_core::record::Origin;

use crate::generators::site::{Memory, Recall, Site};

pub(crate) struct HighWaters;

#[async_trait]
impl Memory for HighWaters {
    /// It creates a counter of fahao's own that is missing, unless its creation is still to come.
    async fn put_back(&self, site: &Site<'_>, _: &Recall) -> Result<bool> {
        let (Site { link, record, location, .. }, least) =
            (site, site.high_water().max(site.location.least()));
        match link.mend(location, Bump::advance(least)).await? {
            None if record.origin == Origin::Fahao && record.has_counters() => {
                link.raise_counter(location, &site.numbering()?, least).await?;
            }
            // A seal takes no raise, so the line keeps that for the counter which follows.
            Some(bumped) if bumped.before == COUNTER_END => {
                site.raise_floor(Value(site.high_water())).await?;
            }
            _ => {}
        }
        Ok(true)
    }

    async fn plan_skip(&self, site: &Site<'_>, line: &Line, skip: &Skip) -> Result<Option<Repair>> {
        let stored = site.link.mend(site.location, Bump::READ).await?.map_or(0, |bumped| bumped.after);
        // A seal hides where the counter stood.
        let stored = if stored == COUNTER_END { line.ceiling.value.0 } else { stored };
        Ok(line.repair_counter(&site.subject(&site.numbering()?), Value(stored.max(site.high_water())), skip))
    }
}
