//! Telling programs from web pages, which a browser lets send requests anywhere.

use std::net::IpAddr;

use super::wire::Request;
use crate::service::Source;

impl Request<'_> {
    #[inline]
    pub fn source(&self) -> Source {
        // Browsers send the first only to loopback and over TLS.
        let is_own_site = match (self.fetch_site, self.page) {
            ("", "") => true,
            ("", page) => authority(page).is_some_and(|site| site.eq_ignore_ascii_case(self.host)),
            (site, _) => matches!(site, "same-origin" | "none"),
        };
        match is_own_site {
            false => Source::OtherSite,
            // No browser leaves the host out.
            true if self.host.is_empty() || is_loopback(self.host) => Source::Program,
            true => Source::OtherName,
        }
    }
}

fn authority(url: &str) -> Option<&str> {
    url.split_once("://")?.1.split('/').next()
}

/// Whether `host`, which may have a port, can only mean this machine.
#[inline]
fn is_loopback(host: &str) -> bool {
    let name = match host.strip_prefix('[') {
        Some(literal) => literal.split(']').next(),
        None => host.split(':').next(),
    };
    let name = name.unwrap_or_default();
    let last_label = || name.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    name == "127.0.0.1"
        || last_label().eq_ignore_ascii_case("localhost")
        || name.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
}
