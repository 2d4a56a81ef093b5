//! The signals that stop a node, and the one that has it read its certificate again.

use std::sync::Arc;

use fahao_core::Result;

use crate::net::Tls;

/// Ends at a signal to stop. It listens from now on, so that one during start-up is not lost.
#[cfg(unix)]
pub fn until_stop(tls: Option<Arc<Tls>>) -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let listen = |kind| {
        signal(kind).map_err(|error| fahao_core::error!(Unavailable, "cannot listen for signals: {error}"))
    };
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let mut hang_up = listen(SignalKind::hangup())?;
    tokio::spawn(async move {
        while hang_up.recv().await.is_some() {
            match tls.as_ref().map(|tls| tls.reload().map(|()| tls.expiry())) {
                Some(Ok(expiry)) => {
                    tracing::info!("the certificate was read again, and lasts until {expiry}")
                }
                Some(Err(error)) => tracing::error!("{}; the old certificate stays", error.message()),
                None => tracing::info!("SIGHUP reloads only a certificate, and this node has none"),
            }
        }
    });
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn until_stop(_: Option<Arc<Tls>>) -> Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
