//! The server's side of TLS.

use std::path::Path;
use std::sync::Arc;

use fahao_core::{Result, error, refuse};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

/// An acceptor for this certificate and key, if they are given.
pub fn tls_acceptor(cert: Option<&Path>, key: Option<&Path>) -> Result<Option<TlsAcceptor>> {
    let (cert, key) = match (cert, key) {
        (Some(cert), Some(key)) => (cert, key),
        (None, None) => return Ok(None),
        _ => refuse!(BadRequest, "tls_cert and tls_key go together; give both"),
    };
    let chain = CertificateDer::pem_file_iter(cert).and_then(Iterator::collect);
    let chain = chain
        .map_err(|error| error!(BadRequest, "tls_cert: no PEM certificate in {}: {error}", cert.display()))?;
    let key = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| error!(BadRequest, "tls_key: no PEM key in {}: {error}", key.display()))?;
    #[allow(deprecated, reason = "the provider that replaces ring needs cmake to build")]
    let builder =
        rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = builder
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    let config =
        config.map_err(|error| error!(BadRequest, "tls_cert and tls_key do not make a pair: {error}"))?;
    Ok(Some(Arc::new(config).into()))
}
