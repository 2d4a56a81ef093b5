//! The one way to IDs for every front end: access, quotas, memory and the draw.

mod access;
mod charge;
mod keys;

use std::sync::Arc;

use fahao_core::Result;
use fahao_core::delivery::{Ids, Lease, LeaseRequest, Problem, Request};
use fahao_core::limits::{MAX_BATCH, check_count};
use fahao_core::protocol::reserve::Reserved;
use fahao_core::record::Terms;
use fahao_node::{Generator, Holder, Node, SECRET_PREFIX};
use fahao_runtime::Engine;

pub use self::access::{Anonymous, Caller, Need, Source};
pub use self::charge::{Charge, OwnedCharge};
pub use self::keys::{ASK_BYTES, KEYS_HINT, Target};
use crate::net::Budget;

pub struct Service {
    pub node: Arc<Node>,
    pub anonymous: Anonymous,
    /// The sequence that takes the keys of Redis clients which no other does.
    pub resp_keys: Option<String>,
    pub budget: &'static Budget,
}

/// A connection's last sequence and token, which spare it a hash and the locks that all threads share.
#[derive(Default)]
pub struct Recent {
    /// One that has been closed gives no ID, and so is looked up again.
    generator: Option<Arc<Generator>>,
    holder: Option<(Box<str>, Arc<Holder>)>,
}

impl Recent {
    /// Whether the connection has shown a token that works.
    pub fn has_token(&self) -> bool {
        self.holder.is_some()
    }
}

impl Service {
    /// The hot path: gives `write` up to `most` IDs that are at hand, for a caller who may have them, and
    /// returns how many. None only means that the request has to go the long way.
    #[inline]
    pub fn try_next(
        &self,
        name: &[u8],
        (token, source): (Option<&str>, Source),
        recent: &mut Recent,
        most: usize,
        write: impl FnMut(u64),
    ) -> usize {
        let generator = recent.generator.take().filter(|generator| generator.name().as_bytes() == name);
        let generator = generator.or_else(|| self.node.generators.get(str::from_utf8(name).ok()?));
        let (Some(generator), Some(holder)) = (generator, self.holder_at_hand(token, recent)) else {
            return 0;
        };
        let (caller, terms) =
            ((holder.map(|holder| &holder.rights), source), Terms::of_drawing(generator.needs_token()));
        if self.anonymous.allows(caller, Need::Draw, generator.name(), Some(terms)) != Some(true) {
            return 0;
        }
        let Ok(charge) = Charge::new(&generator, holder, most as u64) else { return 0 };
        let count = (0..most).map_while(|_| generator.try_plain()).map(write).count();
        charge.settle(count as u64);
        recent.generator = (count > 0).then_some(generator);
        count
    }

    /// Who has `token`, or that nobody has; `None` if it takes more to tell.
    #[inline]
    pub fn holder_at_hand<'a>(
        &self,
        token: Option<&str>,
        recent: &'a mut Recent,
    ) -> Option<Option<&'a Holder>> {
        let Some(token) = token else { return Some(None) };
        if !recent.holder.as_ref().is_some_and(|(known, holder)| **known == *token && holder.call()) {
            recent.holder = None;
            match self.node.tokens.known(token) {
                Some(holder) if holder.call() => recent.holder = Some((token.into(), holder)),
                None if !token.starts_with(SECRET_PREFIX) => {}
                _ => return None,
            }
        }
        Some(recent.holder.as_ref().map(|(_, holder)| &**holder))
    }

    /// The IDs of `request`, and their generator.
    pub async fn draw(
        &self,
        name: &str,
        caller: &Caller,
        request: Request<'_>,
    ) -> Result<(Ids, Arc<Generator>)> {
        let generator = self.node.generators.open(name).await?;
        check_count(request.count, MAX_BATCH)?;
        let _room = self.budget.room_for_ids(request.count, generator.longest_id(request.key)).await?;
        let charge = Charge::or_refuse(&generator, caller.holder(), request.count)?;
        Ok((charge.settle_by(generator.draw(request).await)?, generator))
    }

    /// `count` IDs as integers.
    pub async fn integers(&self, name: &str, caller: &Caller, count: u64) -> Result<Vec<u64>> {
        let generator = self.node.generators.open(name).await?;
        Charge::new(&generator, caller.holder(), count)?.settle_by(generator.integers(count).await)
    }

    /// The last of `count` consecutive IDs.
    pub async fn last_of_run(&self, name: &str, caller: &Caller, count: u64) -> Result<u64> {
        let generator = self.node.generators.open(name).await?;
        check_count(count, MAX_BATCH)?;
        Charge::or_refuse(&generator, caller.holder(), count)?.settle_by(generator.last_of_run(count).await)
    }

    pub async fn lease(
        &self,
        name: &str,
        caller: &Caller,
        request: LeaseRequest,
    ) -> std::result::Result<Lease, Problem> {
        let generator = self.node.generators.open(name).await?;
        generator.check_lease(request)?;
        let charge = Charge::or_refuse(&generator, caller.holder(), request.count)?;
        let lease = generator.lease(request).await;
        let ranges = lease.iter().flat_map(|lease| &lease.ranges).filter_map(|range| range.checked());
        charge.settle(ranges.map(|range| range.count).sum());
        lease
    }

    /// One step of a counter's numbers, for TinyID's client.
    pub async fn lease_span(&self, name: &str, caller: &Caller) -> Result<Reserved> {
        let generator = self.node.generators.open(name).await?;
        let charge = Charge::or_refuse(&generator, caller.holder(), generator.span_step()?)?;
        let reserved = generator.lease_span().await;
        charge.settle(reserved.as_ref().map_or(0, |reserved| reserved.ids.count));
        reserved
    }
}
