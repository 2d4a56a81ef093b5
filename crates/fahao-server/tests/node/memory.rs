//! All that callers make a node hold is counted against one budget.

use std::io::{Read, Write};
use std::net::TcpStream;

use fahao_testkit::{ADMIN_TOKEN, Node, wait_until};

use crate::common::*;
use crate::{exchange, metric};

fn reserved(node: &Node, purpose: &str) -> f64 {
    metric(&node.admin(), &format!("reserved_bytes{{for=\"{purpose}\"}}")).unwrap()
}

/// A connection that has been sent as much of `bytes` as the node took.
fn send(port: u16, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    _ = stream.write_all(bytes.as_bytes());
    stream
}

fn first_line(stream: &mut TcpStream, start: char) -> String {
    let mut replies = Vec::new();
    _ = stream.read_to_end(&mut replies);
    String::from_utf8_lossy(&replies).lines().find(|line| line.starts_with(start)).unwrap_or_default().into()
}

/// A command of 6 KiB whose arguments are empty.
fn empty_mget() -> String {
    format!("*1024\r\n$4\r\nMGET\r\n{}", "$0\r\n\r\n".repeat(1023))
}

#[test]
fn a_caller_without_the_required_token_holds_next_to_nothing() {
    let node = launch().args(&["--require-token"]).start();
    let mut queuer = send(node.resp_port, &format!("MULTI\r\n{}", empty_mget().repeat(5)));
    assert_has(&first_line(&mut queuer, '-'), "NOAUTH");
    let post = |headers: &str| {
        format!("POST /v1/preview HTTP/1.1\r\n{headers}Content-Length: 60002\r\n\r\n{:60000}", "")
    };
    assert_has(&first_line(&mut send(node.port, &post("Host: localhost\r\n")), 'H'), " 401 ");
    let with_token = post(&format!("Host: localhost\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n"));
    assert_has(&exchange(node.port, with_token + "{}"), " 200 ");
    assert_has(
        &exchange(node.resp_port, format!("AUTH {ADMIN_TOKEN}\r\nECHO {}\r\n", "a".repeat(9000))),
        "$9000",
    );
    wait_until("nothing is held", || (reserved(&node, "strangers") == 0.0).then_some(()).ok_or("some is"));
}

#[test]
fn transactions_count_at_their_real_size_up_to_the_budget() {
    let node = launch().args(&["--max-memory", "64MiB"]).start();
    let transaction = format!("MULTI\r\n{}", empty_mget().repeat(20));
    let mut endless = send(node.resp_port, &(transaction.clone() + &empty_mget().repeat(2)));
    assert_has(&first_line(&mut endless, '-'), "at most 128 KiB");

    let one = send(node.resp_port, &transaction);
    wait_until("it is counted", || {
        (reserved(&node, "connections") > 120_000.0).then_some(()).ok_or("not yet")
    });
    let many: Vec<_> = (0..560).map(|_| send(node.resp_port, &transaction)).collect();
    let refused = || metric(&node.admin(), r#"errors_total{code="overloaded"}"#).filter(|count| *count > 0.0);
    wait_until("some are refused", || refused().ok_or("none"));
    assert!(reserved(&node, "connections") <= f64::from(64 << 20));
    drop((one, many));
    wait_until("all is given back", || {
        (reserved(&node, "connections") < 50_000.0).then_some(()).ok_or("not yet")
    });
    node.id("default");
}

#[test]
fn an_export_is_sent_a_page_at_a_time() {
    let node = launch().start();
    node.create("bills", r#"{"kind":"ledger"}"#);
    in_parallel(&Vec::from_iter(0..21), |caller| {
        (0..100)
            .for_each(|n| _ = node.send("PUT", &format!("/v1/ledgers/bills/entries/r{caller}-{n}"), "").ok());
    });
    let reply = node.admin().with_header("accept", "text/csv").get("/v1/ledgers/bills/entries").ok();
    assert_eq!(reply.header("transfer-encoding"), "chunked");
    let numbers =
        reply.body.lines().skip(1).map(|line| line.split(',').nth(2).unwrap().parse::<u64>().unwrap());
    assert!(numbers.eq(1..=2100));

    let head = format!("Accept: text/csv\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n\r\n");
    let old = exchange(node.port, format!("GET /v1/ledgers/bills/entries HTTP/1.0\r\n{head}"));
    assert_eq!(old.split_once("\r\n\r\n").unwrap().1, reply.body);
    let twice = format!("GET /v1/ledgers/bills/entries HTTP/1.1\r\nHost: localhost\r\n{head}").repeat(2);
    assert_eq!(exchange(node.port, twice).matches("\r\n0\r\n\r\n").count(), 2);
}
