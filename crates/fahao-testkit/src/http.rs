//! A blocking HTTP client for one node.

use std::time::Duration;

use serde_json::Value;

/// Talks to one node, keeping connections alive. Clones share them.
#[derive(Clone)]
pub struct Http {
    agent: ureq::Agent,
    port: u16,
    headers: Vec<(String, String)>,
}

/// A reply of any status.
#[derive(Debug)]
pub struct Response {
    /// Its status.
    pub status: u16,
    /// Its body.
    pub body: String,
    headers: ureq::http::HeaderMap,
}

impl Response {
    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The body as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("no JSON in {self:?}"))
    }

    /// The `code` of a problem document; `ok` for a success.
    #[track_caller]
    pub fn code(&self) -> String {
        if self.status < 300 { "ok".into() } else { self.json()["code"].as_str().unwrap_or_default().into() }
    }

    /// The reply, which must be a success.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.status < 300, "{}: {}", self.status, self.body);
        self
    }
}

impl Http {
    /// A client for this loopback port.
    pub fn new(port: u16) -> Self {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let config = config.timeout_global(Some(Duration::from_secs(60))).max_idle_connections_per_host(64);
        Self { agent: config.max_idle_connections(64).build().into(), port, headers: Vec::new() }
    }

    /// A client that also sends this header.
    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut http = self.clone();
        http.headers.push((name.into(), value.into()));
        http
    }

    /// A client that sends this token.
    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    /// Sends a request. The error is a failure to get any reply.
    pub fn try_send(&self, method: &str, path: &str, body: &str) -> Result<Response, String> {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://127.0.0.1:{}{path}", self.port));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let response = self.agent.run(request.body(body).expect("a valid request"));
        let (head, mut body) = response.map_err(|error| error.to_string())?.into_parts();
        let body = body.with_config().limit(u64::MAX).read_to_string().map_err(|error| error.to_string())?;
        Ok(Response { status: head.status.as_u16(), body, headers: head.headers })
    }

    /// Sends a request, which must get a reply.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: &str) -> Response {
        self.try_send(method, path, body).unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    /// Sends a GET.
    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.send("GET", path, "")
    }

    /// Takes `count` numeric IDs. The error is the problem's code, or why there was no reply.
    pub fn try_ids(&self, name: &str, count: u64) -> Result<Vec<u64>, String> {
        match self.try_send("GET", &format!("/v1/ids/{name}?count={count}"), "")? {
            response if response.status == 200 => {
                Ok(response.body.lines().map(|id| id.parse().expect("a number")).collect())
            }
            response => Err(response.code()),
        }
    }

    /// Takes `count` numeric IDs.
    #[track_caller]
    pub fn ids(&self, name: &str, count: u64) -> Vec<u64> {
        self.try_ids(name, count).unwrap_or_else(|error| panic!("{count} IDs of {name}: {error}"))
    }

    /// Takes one numeric ID, by the plainest request.
    #[track_caller]
    pub fn id(&self, name: &str) -> u64 {
        self.get(&format!("/v1/ids/{name}")).ok().body.trim_end().parse().expect("a number")
    }
}
