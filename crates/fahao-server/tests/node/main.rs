//! Real fahao processes on SQLite. These tests need no other server.

mod access;
mod business;
mod changes;
mod client;
#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "servers")]
mod dates;
mod defaults;
mod figures;
mod formats;
#[cfg(feature = "servers")]
mod health;
mod keys;
mod ledger_books;
mod ledger_files;
mod ledgers;
mod limits;
mod manual;
mod memory;
#[cfg(feature = "servers")]
mod overload;
mod pipelines;
mod quotas;
mod recovery;
mod roles;
mod segments;
mod settings;
mod sharing;
mod snowflakes;
mod teams;
#[cfg(feature = "servers")]
mod wrong_dates;

use std::io::{Read, Write};
use std::net::TcpStream;

/// Sends `bytes`, ends the sending side, and returns all that comes back.
fn exchange(port: u16, bytes: impl AsRef<[u8]>) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.write_all(bytes.as_ref()).unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

/// The value of one sample on `/metrics`, named without `fahao_`.
fn metric(node: &fahao_testkit::Http, sample: &str) -> Option<f64> {
    let page = node.get("/metrics").ok().body;
    page.lines()
        .find_map(|line| line.strip_prefix("fahao_")?.strip_prefix(sample)?.strip_prefix(' ')?.parse().ok())
}
