//! The `fahao` binary: its command line, and its HTTP and RESP front ends. They translate, and
//! hold no ID logic.
//!
//! This is a library only so that its parsers can be fuzzed. It promises no stable API.

mod app;
mod cli;
mod http;
mod net;
mod resp;
mod serve;
mod settings;

pub use cli::run;
pub use http::wire::parse as parse_http;
pub use resp::wire::parse as parse_resp;
