//! Keeping a sequence or a token within its quota.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::Result;
use fahao_core::quota::{FEW, Quota, Ration};
use fahao_runtime::Host;
use parking_lot::Mutex;

/// A quota, and what has been taken under it on this node.
pub struct Limiter {
    host: Host,
    state: Mutex<(Option<Quota>, Ration)>,
    limits_few: AtomicBool,
}

impl Limiter {
    pub(crate) fn new(host: Host, quota: Option<Quota>) -> Self {
        let limiter = Self { host, state: Mutex::default(), limits_few: false.into() };
        limiter.set(quota);
        limiter
    }

    pub(crate) fn set(&self, quota: Option<Quota>) {
        self.state.lock().0 = quota;
        self.limits_few.store(quota.is_some_and(|quota| quota.limits_few()), Relaxed);
    }

    /// Takes `count`, if the quota of `whose` allows that. Returns when, unless that is not counted.
    #[inline]
    pub fn take(&self, count: u64, whose: fmt::Arguments<'_>) -> Result<Option<u64>> {
        if count == 0 || (count <= FEW && !self.limits_few.load(Relaxed)) {
            return Ok(None);
        }
        let (Some(quota), ration) = &mut *self.state.lock() else { return Ok(None) };
        let now_ms = self.host.mono_ms();
        ration.take(*quota, count, now_ms, whose).map(|()| Some(now_ms))
    }

    /// Forgets `count` of those that were taken at `taken_ms`.
    pub fn give_back(&self, count: u64, taken_ms: u64) {
        self.state.lock().1.give_back(count, taken_ms);
    }

    /// Whether a new limiter would allow more.
    pub(crate) fn remembers(&self) -> bool {
        let (Some(quota), ration) = &mut *self.state.lock() else { return false };
        let now_ms = self.host.mono_ms();
        ration.left(*quota, now_ms) < Ration::default().left(*quota, now_ms)
    }
}
