//! Counting IDs against the quotas of their sequence and of the caller's token.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::Result;
use fahao_node::{Generator, Holder};

pub type Charge<'a> = Charged<&'a Generator, &'a Holder>;
pub type OwnedCharge = Charged<Arc<Generator>, Arc<Holder>>;

/// IDs that the quotas allow, until it is known how many were given.
pub struct Charged<G: Deref<Target = Generator>, H: Deref<Target = Holder>> {
    generator: G,
    holder: Option<H>,
    count: u64,
    /// When they were taken, under each quota that counts them.
    by_token: Option<u64>,
    by_sequence: Option<u64>,
}

impl<G: Deref<Target = Generator>, H: Deref<Target = Holder>> Charged<G, H> {
    /// The token comes first, so that one which is over its quota touches nothing that others share.
    #[inline]
    pub fn new(generator: G, holder: Option<H>, count: u64) -> Result<Self> {
        let mut charge = Self { generator, holder, count, by_token: None, by_sequence: None };
        if let Some(Holder { limiter, rights, .. }) = charge.holder.as_deref() {
            charge.by_token = limiter.take(count, format_args!("the token {:?}", rights.name))?;
        }
        let generator = &charge.generator;
        match generator.limiter.take(count, format_args!("{:?}", generator.name())) {
            Ok(taken_ms) => charge.by_sequence = taken_ms,
            Err(error) => {
                charge.settle(0);
                return Err(error);
            }
        }
        Ok(charge)
    }

    /// The same for a request that is refused if this fails.
    pub fn or_refuse(generator: G, holder: Option<H>, count: u64) -> Result<Self>
    where
        H: Clone,
    {
        let count_refusal = |holder: H| _ = holder.usage().refusals.fetch_add(1, Relaxed);
        Self::new(generator, holder.clone(), count)
            .inspect_err(|_| holder.into_iter().for_each(count_refusal))
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// Counts the IDs that were `given`, and gives the rest back.
    #[inline]
    pub fn settle(mut self, given: u64) {
        if let Some(holder) = self.holder.as_deref().filter(|_| given > 0) {
            holder.usage().ids.fetch_add(given, Relaxed);
        }
        self.give_back(self.count.saturating_sub(given));
    }

    /// The same for a request that got all of them or none.
    pub fn settle_by<T, E>(self, outcome: std::result::Result<T, E>) -> std::result::Result<T, E> {
        let given = if outcome.is_ok() { self.count } else { 0 };
        self.settle(given);
        outcome
    }

    #[inline]
    fn give_back(&mut self, count: u64) {
        let (by_token, by_sequence) = (self.by_token.take(), self.by_sequence.take());
        if count > 0 {
            by_token
                .zip(self.holder.as_deref())
                .inspect(|(taken_ms, holder)| holder.limiter.give_back(count, *taken_ms));
            by_sequence.inspect(|taken_ms| self.generator.limiter.give_back(count, *taken_ms));
        }
    }
}

/// A caller who leaves may still have used up the numbers. But retries during an outage must not use up the quota.
impl<G: Deref<Target = Generator>, H: Deref<Target = Holder>> Drop for Charged<G, H> {
    #[inline]
    fn drop(&mut self) {
        if self.by_token.or(self.by_sequence).is_some() && self.generator.is_cut_off() {
            self.give_back(self.count);
        }
    }
}
