//! A reply, and the forms that replies take.

use fahao_core::delivery::Problem;
use futures_util::stream::BoxStream;
use serde::Serialize;

pub const TEXT: &str = "text/plain; charset=utf-8";
pub const JSON: &str = "application/json";
pub const CSV: &str = "text/csv; charset=utf-8";
pub const PROBLEM: &str = "application/problem+json";
const PAGE_POLICY: &str = "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'\r\n\
    X-Content-Type-Options: nosniff\r\nReferrer-Policy: no-referrer\r\n";

pub type Parts = BoxStream<'static, fahao_core::Result<Vec<u8>>>;

pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    /// Further header lines. They never hold a user's text.
    pub headers: String,
    pub body: Vec<u8>,
    /// The parts that follow, if it is too long to be held.
    pub rest: Option<Parts>,
}

impl Reply {
    pub fn new(content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, content_type, headers: String::new(), body: body.into(), rest: None }
    }

    pub fn json(value: &impl Serialize) -> Self {
        Self::new(JSON, serde_json::to_vec(value).unwrap_or_default())
    }

    /// Something for a browser, which may load nothing from elsewhere and run nothing inline.
    pub fn page(content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { headers: PAGE_POLICY.into(), ..Self::new(content_type, body) }
    }

    pub fn problem(problem: &Problem) -> Self {
        let headers = match problem.status {
            401 => "WWW-Authenticate: Bearer\r\n".into(),
            503 => retry_after(problem.retry_after.unwrap_or(1)),
            _ => String::new(),
        };
        Self { status: problem.status, content_type: PROBLEM, headers, ..Self::json(problem) }
    }
}

pub fn retry_after(seconds: u32) -> String {
    format!("Retry-After: {seconds}\r\n")
}
