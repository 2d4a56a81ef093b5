//! Pipelines that repeat one request get what the same requests would get one by one.

use crate::common::*;
use crate::exchange;

#[test]
fn repeated_increments_count_on_to_the_very_last_number() {
    let node = launch().start();
    for (name, kind) in [("held", "segment"), ("direct", "strict")] {
        node.create(name, &format!(r#"{{"kind":"{kind}","max":700}}"#));
        let replies = exchange(node.resp_port, format!("INCR {name}\r\n").repeat(702) + "PING\r\n");
        let (ids, rest) = replies.split_at(replies.find('-').unwrap());
        assert_eq!(ids, (1..=700).map(|id| format!(":{id}\r\n")).collect::<String>());
        assert_eq!(rest.matches("-ERR exhausted").count(), 2, "{rest}");
        assert!(rest.ends_with("+PONG\r\n"));
    }
}

#[test]
fn repeated_increments_of_a_closed_sequence_are_each_refused() {
    let node = launch().start();
    node.create("closed", r#"{"kind":"strict","access":"token"}"#);
    assert_eq!(node.admin().id("closed"), 1);
    assert_eq!(exchange(node.resp_port, "INCR closed\r\n".repeat(5)).matches("-NOAUTH").count(), 5);
    assert_eq!(node.admin().id("closed"), 2);
}

#[test]
fn repeated_http_requests_each_get_the_length_of_their_own_id() {
    let node = launch().start();
    let replies = exchange(node.port, "GET /v1/ids/default HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(120));
    let replies: Vec<_> = replies.split("HTTP/1.1 200").skip(1).collect();
    assert_eq!(replies.len(), 120);
    for (reply, id) in replies.iter().zip(1..) {
        let body = format!("{id}\n");
        assert_has(reply, &format!("Content-Length: {}\r\n", body.len()));
        assert!(reply.ends_with(&format!("\r\n\r\n{body}")), "{reply}");
    }
}
