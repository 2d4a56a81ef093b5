//! The memory of a node with the chart's settings, under callers who make it hold all that they can.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use fahao_testkit::{Launch, Node};

use crate::machine;
use crate::report::Report;

/// The chart's limit.
const MOST_MEGABYTES: f64 = 512.0 * 1.048_576;
const CONNECTIONS: usize = 4000;
const ENTRIES: usize = 30_000;

/// What it is called, the node's flag, and the load.
type Flood<'a> = (&'a str, &'a str, &'a dyn Fn(&Node));

/// Sends `bytes` on many connections that never read, and keeps them for a while.
fn flood(port: u16, bytes: &str) {
    let connect = |_| {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
        stream.set_write_timeout(Some(Duration::from_millis(20))).ok()?;
        _ = stream.write_all(bytes.as_bytes());
        Some(stream)
    };
    let _open: Vec<_> = (0..CONNECTIONS).filter_map(connect).collect();
    std::thread::sleep(Duration::from_secs(2));
}

fn at_once(callers: usize, work: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        let work = &work;
        (0..callers).for_each(|caller| _ = scope.spawn(move || work(caller)));
    });
}

fn export(node: &Node) {
    node.create("bills", r#"{"kind":"ledger"}"#);
    at_once(50, |caller| {
        for entry in 0..ENTRIES / 50 {
            node.send("PUT", &format!("/v1/ledgers/bills/entries/{caller}-{entry:r<480}-{entry}"), "").ok();
        }
    });
    at_once(50, |_| {
        let file = node.admin().with_header("accept", "text/csv").get("/v1/ledgers/bills/entries").ok().body;
        assert_eq!(file.lines().count(), ENTRIES + 1);
    });
}

pub fn run(launch: &Launch, report: &mut Report) {
    let transaction =
        format!("MULTI\r\n{}", format!("*1024\r\n$4\r\nMGET\r\n{}", "$0\r\n\r\n".repeat(1023)).repeat(20));
    let body =
        format!("POST /v1/preview HTTP/1.1\r\nHost: localhost\r\nContent-Length: 65536\r\n\r\n{:65000}", "");
    let queue = |node: &Node| flood(node.resp_port, &transaction);
    let post = |node: &Node| flood(node.port, &body);
    let read = |node: &Node| flood(node.resp_port, &format!("MGET{}\r\n", " a".repeat(1023)).repeat(8));
    let loads: [Flood<'_>; 6] = [
        ("4,000 full transactions, without the token that is required", "--require-token", &queue),
        ("4,000 unfinished bodies, without it", "--require-token", &post),
        ("4,000 full transactions", "--allow-anonymous", &queue),
        ("4,000 unfinished bodies", "--allow-anonymous", &post),
        ("4,000 pipelines of `MGET`s with 1,023 keys", "--resp-keys=redis", &read),
        ("50 exports of 17 MB", "--allow-anonymous", &export),
    ];
    for (what, flag, load) in loads {
        let node = launch.clone().args(&["--threads", "1", flag]).start();
        load(&node);
        let peak = machine::peak_megabytes(node.pid().expect("the node has survived"));
        assert!(peak < MOST_MEGABYTES, "{what}: {peak} MB");
        report.fact(format!("Peak memory under {what}"), format!("{peak:.0} MB"));
    }
}
