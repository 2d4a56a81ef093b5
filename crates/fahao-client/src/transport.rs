//! HTTP to several servers, with failover.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use fahao_core::delivery::{Problem, STORE_HEADER};
use fahao_core::notation::millis;
use fahao_core::{Code, Error, Result, error, refuse};
use fahao_runtime::{DEADLINE, Host};
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::{Request, Response};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::ClientConfig;
use super::server::Server;

/// Above the largest reply that a server sends: 100,000 IDs of the longest format.
const MAX_REPLY_BYTES: usize = 64 << 20;

type Connector = HttpsConnector<HttpConnector>;

/// `text`, escaped for a path segment or a query value.
pub fn path_segment(text: &(impl AsRef<[u8]> + ?Sized)) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encode(text.as_ref(), RESERVED).to_string()
}

/// Sends each request to the server that last worked, and to the others in turn if it fails.
pub struct Transport {
    pub(super) host: Host,
    connector: Connector,
    http: Mutex<Client<Connector, Full<Bytes>>>,
    servers: Vec<Server>,
    preferred: AtomicUsize,
    authorization: Option<HeaderValue>,
    pub(crate) timeout: Duration,
    /// What the last server to answer said of its store, if that is down.
    outage: Mutex<Option<Error>>,
}

impl Transport {
    /// Checks `config`. No server is contacted.
    pub fn new(host: Host, config: &ClientConfig) -> Result<Self> {
        let servers = config.servers.iter().map(|url| Server::new(url)).collect::<Result<Vec<_>>>()?;
        if servers.is_empty() {
            refuse!(BadRequest, "no server is given; name at least one, such as http://127.0.0.1:8080");
        }
        let authorization =
            config.token.as_ref().map(|token| HeaderValue::try_from(format!("Bearer {}", token.trim())));
        let authorization = authorization
            .transpose()
            .map_err(|_| error!(BadRequest, "the token holds a control character"))?;

        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.enforce_http(false);
        let tls = tls_config(config, servers.iter().any(|server| server.url.starts_with("https:")))?;
        let connector = Connector::from((tcp, tls));
        let preferred = AtomicUsize::new(host.random() as usize % servers.len());
        Ok(Self {
            host,
            http: pool(&connector).into(),
            connector,
            servers,
            preferred,
            authorization,
            timeout: config.timeout,
            outage: None.into(),
        })
    }

    /// Gives up all connections. Clones of a process that shared one could read the same reply.
    pub(crate) fn redial(&self) {
        *self.http.lock() = pool(&self.connector);
    }

    /// The parameter that makes a server answer just before this client would give it up.
    pub(crate) fn wait_parameter(&self) -> String {
        format!("&wait_ms={}", millis((self.timeout - self.timeout / 8).min(DEADLINE)))
    }

    /// The error for a caller who has waited too long for the servers to `act`.
    pub(crate) fn too_slow(&self, act: &str) -> Error {
        let late = || error!(Unavailable, "no server {act} in time, and the IDs held have run out");
        self.outage.lock().clone().unwrap_or_else(late)
    }

    /// Sends a request and hands the JSON reply to `accept`. A reply that does not parse, or that
    /// `accept` rejects, counts as a failure of that server.
    pub async fn send<R: DeserializeOwned, T>(
        &self,
        method: &str,
        path: &str,
        body: Option<Value>,
        accept: impl Fn(R) -> std::result::Result<T, String>,
    ) -> std::result::Result<T, Problem> {
        self.send_for_ids(method, path, body, |reply, _| accept(reply)).await
    }

    /// The same, where `accept` also gets the store's identity if the reply's header has one.
    pub(crate) async fn send_for_ids<R: DeserializeOwned, T>(
        &self,
        method: &str,
        path: &str,
        body: Option<Value>,
        accept: impl Fn(R, Option<&str>) -> std::result::Result<T, String>,
    ) -> std::result::Result<T, Problem> {
        let body = Bytes::from(body.map(|body| body.to_string()).unwrap_or_default());
        let first = self.preferred.load(Relaxed);
        let (mut refusal, mut failures) = (None, Vec::new());
        for index in (0..self.servers.len()).map(|turn| (first + turn) % self.servers.len()) {
            let server = &self.servers[index];
            let exchange =
                self.host.enter(self.exchange(method, format!("{}{path}", server.url), body.clone()));
            let reply = self.host.within(self.timeout, exchange).await;
            let reply = reply.unwrap_or_else(|| Err(format!("no answer within {:?}", self.timeout)));
            let outcome = reply.and_then(|reply| interpret(&reply, &accept));
            server.note(outcome.as_ref().err());
            if let Ok(answer) = &outcome {
                let outage = answer.as_ref().err().filter(|problem| problem.code == Code::StoreUnavailable);
                *self.outage.lock() = outage.cloned().map(Error::from);
            }
            match outcome {
                Ok(Err(problem)) if problem.status >= 500 => {
                    let fits = problem.fits.max(refusal.and_then(|earlier: Problem| earlier.fits));
                    refusal = Some(Problem { fits, ..problem });
                }
                Ok(answer) => {
                    self.preferred.store(index, Relaxed);
                    return answer;
                }
                Err(failure) => failures.push(format!("{}: {failure}", server.url)),
            }
        }
        let none_answered = || {
            error!(
                Unavailable,
                "no server gave a usable answer ({}); is `fahao serve` running there?",
                failures.join("; ")
            )
        };
        if refusal.is_none() {
            *self.outage.lock() = None;
        }
        Err(refusal.unwrap_or_else(|| none_answered().into()))
    }

    async fn exchange(
        &self,
        method: &str,
        url: String,
        body: Bytes,
    ) -> std::result::Result<Response<Bytes>, String> {
        let json = HeaderValue::from_static("application/json");
        let mut request =
            Request::builder().method(method).uri(url).header(ACCEPT, &json).header(CONTENT_TYPE, json);
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(Full::new(body)).map_err(|error| root_cause(&error))?;
        let sent = self.http.lock().request(request);
        let response = sent.await.map_err(|error| root_cause(&error))?;
        let (head, body) = response.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        Ok(Response::from_parts(head, body.map_err(|error| root_cause(&*error))?.to_bytes()))
    }
}

fn pool(connector: &Connector) -> Client<Connector, Full<Bytes>> {
    let mut builder = Client::builder(TokioExecutor::new());
    builder.pool_timer(TokioTimer::new()).pool_idle_timeout(Duration::from_secs(20));
    builder.build(connector.clone())
}

/// The server's answer, or why its reply is none.
fn interpret<R: DeserializeOwned, T>(
    reply: &Response<Bytes>,
    accept: impl Fn(R, Option<&str>) -> std::result::Result<T, String>,
) -> std::result::Result<std::result::Result<T, Problem>, String> {
    if reply.status().is_success() {
        let store = reply.headers().get(STORE_HEADER).and_then(|store| store.to_str().ok());
        let body =
            serde_json::from_slice(reply.body()).map_err(|error| format!("a malformed reply: {error}"))?;
        return accept(body, store).map(Ok);
    }
    let status = reply.status().as_u16();
    serde_json::from_slice(reply.body())
        .map(Err)
        .map_err(|_| format!("status {status} with no problem document"))
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn tls_config(config: &ClientConfig, needed: bool) -> Result<rustls::ClientConfig> {
    let mut roots = rustls::RootCertStore::empty();
    if let Some(path) = &config.ca_file {
        let certificates =
            CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<std::result::Result<Vec<_>, _>>);
        let certificates =
            certificates.map_err(|error| error!(BadRequest, "cannot read {}: {error}", path.display()))?;
        roots.add_parsable_certificates(certificates);
    } else if needed {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    #[allow(deprecated, reason = "the provider that replaces ring needs cmake to build")]
    let builder =
        rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder
        .with_safe_default_protocol_versions()
        .map_err(|error| error!(Unavailable, "no TLS: {error}"))?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
