//! The server's side of TLS.

use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use fahao_core::{Result, error, refuse};
use jiff::Timestamp;
use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, Join, ReadBuf, Take};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use x509_cert::Certificate;
use x509_cert::der::Decode;

/// The most that TLS may read without giving any text: the largest record, and one read more.
const MOST_UNREAD: u64 = 22 * 1024;
const MOST_UNSENT: usize = 16 * 1024;
/// What TLS may hold for one connection.
pub(super) const TLS_BYTES: usize = MOST_UNREAD as usize + MOST_UNSENT + 4096;

/// A certificate and its key, as they were last read from their files.
pub struct Tls {
    cert: PathBuf,
    key: PathBuf,
    loaded: RwLock<(TlsAcceptor, Timestamp)>,
}

impl Tls {
    /// Reads the files, if they are given.
    pub fn new(cert: Option<&Path>, key: Option<&Path>) -> Result<Option<Self>> {
        match (cert, key) {
            (Some(cert), Some(key)) => {
                Ok(Some(Self { loaded: load(cert, key)?.into(), cert: cert.into(), key: key.into() }))
            }
            (None, None) => Ok(None),
            _ => refuse!(BadRequest, "tls_cert and tls_key go together; give both"),
        }
    }

    /// Reads them again, for new connections. If that fails, the old ones stay.
    pub fn reload(&self) -> Result<()> {
        load(&self.cert, &self.key).map(|loaded| *self.loaded.write() = loaded)
    }

    /// When the first certificate of the chain ends.
    pub fn expiry(&self) -> Timestamp {
        self.loaded.read().1
    }

    pub(super) async fn accept(&self, stream: TcpStream) -> io::Result<Secure> {
        let (acceptor, (reader, writer)) = (self.loaded.read().0.clone(), stream.into_split());
        let stream = tokio::io::join(reader.take(MOST_UNREAD), writer);
        acceptor.accept_with(stream, |tls| tls.set_buffer_limit(Some(MOST_UNSENT))).await.map(Secure)
    }
}

fn load(cert: &Path, key: &Path) -> Result<(TlsAcceptor, Timestamp)> {
    let unreadable = |error: &dyn std::fmt::Display| {
        error!(BadRequest, "tls_cert: no PEM certificate in {}: {error}", cert.display())
    };
    let chain = CertificateDer::pem_file_iter(cert).and_then(Iterator::collect);
    let chain: Vec<_> = chain.map_err(|error| unreadable(&error))?;
    let first = Certificate::from_der(chain.first().map_or(&[], |first| first))
        .map_err(|error| unreadable(&error))?;
    let seconds = first.tbs_certificate().validity().not_after.to_unix_duration().as_secs();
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
    Ok((Arc::new(config).into(), Timestamp::from_second(seconds.cast_signed()).unwrap_or(Timestamp::MAX)))
}

/// A connection on which a caller cannot make TLS gather more than [`MOST_UNREAD`].
pub(super) struct Secure(TlsStream<Join<Take<OwnedReadHalf>, OwnedWriteHalf>>);

impl AsyncRead for Secure {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = ready!(Pin::new(&mut self.0).poll_read(context, buffer));
        self.0.get_mut().0.reader_mut().set_limit(MOST_UNREAD);
        Poll::Ready(read)
    }
}

impl AsyncWrite for Secure {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
