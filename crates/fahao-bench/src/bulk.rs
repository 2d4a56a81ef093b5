//! Single IDs beside callers who ask for the largest and costliest batches.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use fahao_testkit::Launch;

use crate::load::{Load, get};
use crate::network::node;
use crate::report::Report;

const CALLERS: usize = 32;
const BATCH: u64 = 100_000;
/// A code in a reply: `$12`, its characters, and two line ends.
const CODE_BYTES: u64 = 19;

/// Keeps two batches on order until the connection is shut. Returns how many IDs came.
fn take_batches(mut stream: &TcpStream) -> u64 {
    let (request, head) = (format!("FAHAO.NEXT code {BATCH}\r\n"), format!("*{BATCH}\r\n"));
    let (mut reply, mut ids) = (vec![0; head.len() + (BATCH * CODE_BYTES) as usize], 0);
    _ = stream.write_all(request.as_bytes());
    while stream.write_all(request.as_bytes()).and_then(|()| stream.read_exact(&mut reply)).is_ok() {
        assert!(reply.starts_with(head.as_bytes()), "{}", String::from_utf8_lossy(&reply[..200]));
        ids += BATCH;
    }
    ids
}

pub fn run(launch: &Launch, report: &mut Report) {
    let (node, pid) = node(launch);
    node.create("code", r#"{"scramble":{"code":12}}"#);
    node.id("k");
    let single = Load {
        connections: 8,
        per_second: Some(500.0),
        duration: Duration::from_secs(10),
        ..Load::new(node.port, get("/v1/ids/k"))
    };
    let figures = |latencies: &[Duration]| {
        let [median, p99] = [50, 99].map(|rank| latencies[latencies.len() * rank / 100].as_secs_f64() * 1e3);
        format!("median {median:.2} ms, p99 {p99:.2} ms")
    };
    report.fact("One ID, 500 times a second, alone", figures(&single.run(pid).latencies));

    let connect = |_| TcpStream::connect(("127.0.0.1", node.resp_port)).expect("a connection");
    let streams: Vec<_> = (0..CALLERS).map(connect).collect();
    let (outcome, ids) = std::thread::scope(|scope| {
        let callers: Vec<_> = streams.iter().map(|stream| scope.spawn(|| take_batches(stream))).collect();
        let outcome = single.run(pid);
        streams.iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        (outcome, callers.into_iter().map(|caller| caller.join().expect("whole batches")).sum::<u64>())
    });
    report.fact(
        format!("The same beside {CALLERS} callers of 100,000 scrambled IDs, on one core"),
        format!(
            "{}. Those callers got {:.2} million IDs/s",
            figures(&outcome.latencies),
            ids as f64 / outcome.elapsed.as_secs_f64() / 1e6
        ),
    );
}
