//! What all connections share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use fahao_core::Code;

use crate::net::Tls;
use crate::service::Service;

pub struct App {
    pub service: Service,
    pub scripts: crate::resp::Scripts,
    pub tls: Option<Arc<Tls>>,
    pub max_connections: usize,
    pub request_timeout: Duration,
    pub connections: AtomicUsize,
    /// Connections in the middle of a request, which a stop waits for.
    pub busy: AtomicUsize,
    /// Requests that have waited for a while.
    pub waiters: AtomicUsize,
    /// Those of them whose callers may have gone.
    pub doubtful: AtomicUsize,
    /// Refusals, in the order of [`Code::ALL`].
    pub errors: [AtomicU64; Code::ALL.len()],
}

impl App {
    pub fn is_draining(&self) -> bool {
        self.service.node.report.serving.is_draining.load(Relaxed)
    }

    /// Counts a refusal for the metrics.
    pub fn count(&self, code: Code) {
        for (_, count) in Code::ALL.iter().zip(&self.errors).filter(|(known, _)| **known == code) {
            count.fetch_add(1, Relaxed);
        }
    }
}
