//! Callers who wait, leave, or do not read, and the others beside them.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::ops::RangeBounds;

use fahao_testkit::{ADMIN_TOKEN, Node, Proxy, Server, wait_until};

use crate::common::*;
use crate::metric;

const WAITING: &str = r#"reserved_bytes{for="waiting"}"#;
const REPLIES: &str = r#"reserved_bytes{for="replies"}"#;
const OVERLOADED: &str = r#"errors_total{code="overloaded"}"#;
const WAITER: f64 = 16384.0;

/// A node with room for 20 waiters, and a strict sequence whose store has just stopped answering.
fn frozen(definition: &str) -> (Node, Proxy, Server) {
    let store = Server::redis();
    let proxy = Proxy::to(store.port());
    let flags = ["--max-connections", "40", "--threads", "1", "--store-timeout", "60s"];
    let node = launch().store(&proxy.url(&store.url())).args(&flags).start();
    node.create("strict", definition);
    for name in ["strict", "default", "snowflake"] {
        node.get(&format!("/v1/ids/{name}")).ok();
    }
    proxy.hang();
    (node, proxy, store)
}

fn send(port: u16, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn callers(count: usize, node: &Node, target: &str) -> Vec<TcpStream> {
    let request = format!("GET /v1/ids/{target} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    (0..count).map(|_| send(node.port, &request)).collect()
}

fn reply(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

#[track_caller]
fn wait_for(node: &Node, sample: &str, range: impl RangeBounds<f64>) {
    wait_until(sample, || match metric(node, sample) {
        Some(value) if range.contains(&value) => Ok(()),
        other => Err(other),
    });
}

/// Each long ID has 380 bytes.
fn long_ids(kind: &str) -> String {
    format!(r#"{{"kind":"{kind}","format":"{}{{id:20}}"}}"#, "号".repeat(120))
}

#[test]
fn a_draw_ends_with_its_caller_and_a_change_does_not() {
    let (node, proxy, _store) = frozen(r#"{"kind":"strict"}"#);
    let first = callers(1, &node, "strict");
    wait_for(&node, WAITING, WAITER..);
    let later = callers(10, &node, "strict");
    wait_for(&node, WAITING, 11.0 * WAITER..);
    drop((first, later));
    wait_for(&node, "connections", ..=1.0);
    assert_eq!(metric(&node, WAITING), Some(0.0));

    let head = format!("Host: localhost\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nContent-Length: 2");
    let change = send(node.port, &format!("PUT /v1/sequences/late HTTP/1.1\r\n{head}\r\n\r\n{{}}"));
    drop(change);
    // Nothing can be written to a Redis client ahead of its reply, so a few that may have gone are kept.
    (0..19).for_each(|_| drop(send(node.resp_port, "INCR strict\r\n")));
    wait_for(&node, OVERLOADED, 3.0..);
    assert_eq!(metric(&node, r#"errors_total{code="store_unavailable"}"#), Some(0.0));

    proxy.pass();
    // One ID went before the freeze, one with the trip under way, and 16 to those that were kept.
    assert!(wait_until("the store is back", || node.try_ids("strict", 1))[0] <= 19);
    wait_until("the change is made", || node.try_ids("late", 1));
}

#[test]
fn waiters_get_half_of_the_connections_and_one_that_has_only_finished_sending_gets_its_reply() {
    let (node, proxy, _store) = frozen(r#"{"kind":"strict"}"#);
    let waiters = callers(30, &node, "strict");
    waiters.iter().for_each(|waiter| waiter.shutdown(Shutdown::Write).unwrap());
    wait_for(&node, OVERLOADED, 10.0..);
    for path in ["/healthz", "/v1/ids/default?count=2", "/v1/ids/snowflake"] {
        node.get(path).ok();
    }
    proxy.pass();
    let replies: Vec<_> = waiters.into_iter().map(reply).collect();
    let count = |start: &str| replies.iter().filter(|reply| reply.starts_with(start)).count();
    assert_eq!([count("HTTP/1.1 200 OK\r\n"), count("HTTP/1.1 503 ")], [20, 10], "{replies:?}");
}

#[test]
fn a_reply_has_its_memory_from_before_the_wait_until_it_is_read() {
    let (node, proxy, _store) = frozen(&long_ids("strict"));
    // Five such replies fit into three quarters of 256 MiB.
    let waiters = callers(8, &node, "strict?count=100000");
    wait_for(&node, OVERLOADED, 3.0..);
    assert_eq!(metric(&node, REPLIES), Some(5.0 * 100_000.0 * 388.0));
    node.ids("default", 900);
    drop(waiters);
    wait_for(&node, REPLIES, ..=0.0);
    let transaction =
        send(node.resp_port, "MULTI\r\nFAHAO.NEXT snowflake 100\r\nFAHAO.NEXT strict\r\nEXEC\r\n");
    // Its first reply waits with the second.
    wait_for(&node, REPLIES, 2500.0..2700.0);
    drop(transaction);

    proxy.pass();
    node.create("long", &long_ids("segment"));
    let slow = callers(1, &node, "long?count=40000").remove(0);
    slow.peek(&mut [0]).unwrap();
    wait_for(&node, REPLIES, 1e6..);
    let whole = reply(slow);
    let ids = whole.split_once("\r\n\r\n").unwrap().1.lines();
    assert!(ids.map(|id| id[360..].parse::<u64>().unwrap()).eq(1..=40_000));
    wait_for(&node, REPLIES, ..=0.0);
}

#[test]
fn requests_that_arrive_during_a_wait_are_answered_in_order() {
    let (node, proxy, _store) = frozen(r#"{"kind":"strict"}"#);
    let mut caller = send(node.resp_port, "PING\r\nINCR strict\r\nINCR def");
    wait_for(&node, WAITING, WAITER..);
    caller.write_all(format!("ault\r\n{}QUIT\r\n", "PING\r\n".repeat(3000)).as_bytes()).unwrap();
    proxy.pass();
    assert_eq!(reply(caller), format!("+PONG\r\n:2\r\n:2\r\n{}+OK\r\n", "+PONG\r\n".repeat(3000)));
}

#[test]
fn a_thread_serves_others_while_a_large_reply_is_made() {
    let node = launch().args(&["--threads", "1"]).start();
    node.create("code", r#"{"scramble":{"code":12}}"#);
    let issued = || metric(&node.admin(), r#"ids_issued_total{sequence="code"}"#).unwrap_or(0.0);
    wait_until("a request is answered between a large one's draw and its reply", || {
        let before = issued();
        let large = send(node.resp_port, "FAHAO.NEXT code 10000\r\n");
        wait_until("the IDs are drawn", || (issued() > before).then_some(()).ok_or("not yet"));
        large.set_nonblocking(true).unwrap();
        large.peek(&mut [0]).err().filter(|error| error.kind() == ErrorKind::WouldBlock).ok_or("too late")
    });
}
