use std::io::{Read, Write};
use std::net::TcpStream;
use std::task::{Context, Poll, Waker};

use fahao::{Code, Fahao, block_on};
use fahao_testkit::{Server, wait_until};

use crate::common::*;
use crate::exchange;
use crate::manual::some;

fn statuses(replies: &str) -> Vec<&str> {
    replies
        .split("HTTP/1.1 ")
        .skip(1)
        .filter_map(|reply| reply.get(..3))
        .filter(|status| status.parse::<u16>().is_ok())
        .collect()
}

#[test]
fn counts_names_and_bodies_are_refused_just_past_their_limits() {
    let node = launch().start();
    assert_eq!(node.ids("default", 100_000).len(), 100_000);
    for count in ["0", "100001", "-1", "many", "", "1&count=2", "99999999999999999999"] {
        let reply = node.get(&format!("/v1/ids/default?count={count}"));
        assert_eq!(
            (reply.code().as_str(), reply.header("content-type")),
            ("bad_request", "application/problem+json"),
            "{count}"
        );
    }
    let put =
        |name: &str, body: &str| node.admin().send("PUT", &format!("/v1/sequences/{name}"), body).status;
    assert_eq!(
        [put(&"n".repeat(128), "{}"), put(&"n".repeat(129), "{}"), put("a%0Ab", "{}"), put("%FF", "{}")],
        [201, 400, 400, 400]
    );
    assert_eq!(
        [65_534, 65_535].map(|spaces| put("padded", &format!("{{}}{}", " ".repeat(spaces)))),
        [201, 413]
    );
    assert_eq!(node.id("default"), 100_001);
}

#[test]
fn every_route_that_takes_a_body_takes_only_an_object() {
    let node = launch().start();
    let document = node.get("/openapi.json").ok().json();
    let routes = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        let taking = methods.as_object().unwrap().iter().filter(|(_, it)| it["requestBody"].is_object());
        taking.map(move |(method, _)| (method.to_uppercase(), path))
    });
    for (method, path) in some("route with a body", routes) {
        let path = path.replace("{name}", "default").replace("{ref}", "order");
        assert_has(&node.admin().send(&method, &path, "[]").body, "must be a JSON object");
    }
    assert_eq!(node.admin().send("POST", "/v1/stores/main/reopen", "[]").code(), "bad_request");
}

#[test]
fn a_bad_parameter_is_refused_even_where_it_is_needless() {
    let node = launch().start();
    for query in ["in_use=1", "in_use=1&name=default", "retired=yes&name=default"] {
        assert_eq!(node.get(&format!("/v1/sequences?{query}")).code(), "bad_request", "{query}");
    }
    assert_eq!(node.get("/v1/ids/default?db=-1").code(), "bad_request");
    let advanced = node.admin().send("POST", "/v1/sequences/default/advance?db=-1", r#"{"by": 1}"#);
    assert_eq!(advanced.code(), "bad_request");
}

#[test]
fn requests_are_framed_as_the_standard_says() {
    let node = launch().start();
    let (id, preview) = (
        "GET /v1/ids/default HTTP/1.1\r\nHost: localhost\r\n",
        "POST /v1/preview HTTP/1.1\r\nHost: localhost\r\n",
    );
    let chunked = format!("{preview}Transfer-Encoding: chunked\r\n\r\n");
    for (request, expected) in [
        (format!("{id}\r\n{id}Connection: close\r\n\r\n{id}\r\n"), &["200", "200"][..]),
        (format!("{id}Content-Length: 5\r\n\r\nhello{id}\r\n"), &["400", "200"]),
        (format!("{chunked}1;note\r\n{{\r\n1\r\n}}\r\n0\r\nTrailer: x\r\n\r\n{id}\r\n"), &["200", "200"]),
        (format!("GET /healthz HTTP/1.0\r\n\r\n{id}\r\n"), &["200"]),
        (format!("GET /healthz HTTP/1.0\r\nConnection: keep-alive\r\n\r\n{id}\r\n"), &["200", "200"]),
        ("GET http://x/healthz HTTP/1.1\r\nHost: localhost\r\n\r\n".into(), &["200"]),
        (format!("{preview}Content-Length: 2\r\nExpect: 100-continue\r\n\r\n"), &["100"]),
        (
            "HEAD /v1/ids/default HTTP/1.1\r\nHost: localhost\r\n\r\nGET /nothing HTTP/1.1\r\nHost: localhost\r\n\r\n".into(),
            &["405", "404"],
        ),
        ("GET /healthz HTTP/1.1\r\n\r\n".into(), &["400"]),
        (format!("{id}Host: y\r\n\r\n"), &["400"]),
        (format!("{id}Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"), &["400"]),
        (format!("{id}Content-Length: +1\r\n\r\na"), &["400"]),
        (format!("{id}Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n{id}\r\n"), &["400"]),
        (format!("{id}Transfer-Encoding: gzip, chunked\r\n\r\n"), &["501"]),
        (format!("{chunked}1\r\nabc0\r\n\r\n"), &["400"]),
        (format!("{chunked}10001\r\n"), &["413"]),
        (format!("{id}X: {}\r\n\r\n", "a".repeat(16 * 1024)), &["431"]),
        (format!("{id}{}\r\n", "X: a\r\n".repeat(100)), &["431"]),
        (format!("GET /{} HTTP/1.1\r\nHost: localhost\r\n\r\n", "a".repeat(16 * 1024)), &["414"]),
        (format!("\r\n{id}\r\n\r\n{id}\r\n"), &["200", "200"]),
        (format!("{chunked}2\r\n{{}}\r\n0\r\n\n{id}\r\n"), &["400"]),
        (format!("{chunked}2\r\n{{}}\r\n0\r\nTrailer: x\n\r\n{id}\r\n"), &["400"]),
        (format!("{chunked}2\r\n{{}}\r\n0\n\r\n"), &["400"]),
        (format!("{id}Transfer-Encoding: chunked, gzip\r\n\r\n"), &["400"]),
        ("OPTIONS /readyz HTTP/1.0\r\n\r\n".into(), &["200"]),
        ("OPTIONS /healthz HTTP/1.0\r\n\r\n".into(), &["200"]),
        ("OPTIONS /v1/ids/default HTTP/1.0\r\n\r\n".into(), &["405"]),
        ("\u{16}\u{3}\u{1}hello\r\n\r\n".into(), &["400"]),
    ] {
        assert_eq!(statuses(&exchange(node.port, &request)), expected, "{:.200}", request);
    }
    let status = |host: &str| {
        statuses(&exchange(node.port, format!("GET /healthz HTTP/1.1\r\nHost: {host}\r\n\r\n"))).concat()
    };
    for host in ["", "a_b-1.example.:80", "127.0.0.1:", "[::1]:8080", "[fe80::1%25eth0]", "%41"] {
        assert_eq!(status(host), "200", "{host}");
    }
    for host in ["a b", "a/b", "user@a", "a:80x", "a:1:2", "::1", "[::1", "[x]", "[::1]x", "%4", "号"] {
        assert_eq!(status(host), "400", "{host}");
    }
    let head = exchange(node.port, "HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n");
    assert!(head.contains("\r\nDate: ") && head.ends_with("Content-Length: 3\r\n\r\n"), "{head}");
}

#[test]
fn a_slow_request_is_cut_off_while_others_are_served() {
    let node = launch().args(&["--request-timeout", "1s"]).start();
    let mut idle = TcpStream::connect(("127.0.0.1", node.port)).unwrap();
    idle.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n\r\n").unwrap();
    for (port, start, expected) in [
        (node.port, "GET /v1/ids/def", "HTTP/1.1 408"),
        (node.resp_port, "*2\r\n$4\r\nIN", "did not arrive within"),
    ] {
        let (mut slow, mut reply) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        slow.write_all(start.as_bytes()).unwrap();
        node.id("default");
        slow.read_to_string(&mut reply).unwrap();
        assert_has(&reply, expected);
    }
    // Its spare line break, sent before both, was not the start of a request.
    let mut replies = String::new();
    idle.write_all(b"GET /healthz HTTP/1.0\r\n\r\n")
        .and_then(|()| idle.read_to_string(&mut replies))
        .unwrap();
    assert_eq!(statuses(&replies), ["200", "200"]);
}

#[test]
fn a_connection_beyond_the_limit_is_told_so_unless_it_is_a_probe() {
    let node = launch().args(&["--max-connections", "3"]).start();
    let ping = || {
        let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", node.resp_port)).unwrap(), [0; 7]);
        stream.write_all(b"PING\r\n").and_then(|()| stream.read_exact(&mut reply)).unwrap();
        assert_eq!(&reply, b"+PONG\r\n");
        stream
    };
    let held = [ping(), ping(), ping()];
    assert_has(&exchange(node.port, ""), "\"overloaded\"");
    let silent: Vec<_> = (0..100).map(|_| TcpStream::connect(("127.0.0.1", node.port)).unwrap()).collect();
    for (path, status) in [("/healthz", 200), ("/readyz", 200), ("/metrics", 200), ("/v1/ids/default", 503)] {
        let reply = node.get(path);
        assert_eq!((reply.status, reply.header("connection")), (status, "close"), "{path}");
    }
    drop((held, silent));
    wait_until("there is room again", || node.try_ids("default", 1));
}

#[test]
fn the_caller_after_the_most_that_may_wait_is_told_so() {
    let store = Server::sqlite();
    let fahao = block_on(Fahao::open(&store.url())).unwrap();
    // One ID a trip, so that no batch is ever complete.
    let slow = block_on(fahao.create("slow", &r#"{"step":1,"max_step":1}"#.parse().unwrap())).unwrap();
    let mut callers: Vec<_> = (0..=65_536).map(|_| Box::pin(slow.next_batch(100_000))).collect();
    let mut context = Context::from_waker(Waker::noop());
    let mut polled = callers.iter_mut().map(|caller| caller.as_mut().poll(&mut context));
    assert!(polled.by_ref().take(65_536).all(|outcome| outcome.is_pending()));
    assert!(matches!(polled.next(), Some(Poll::Ready(Err(error))) if error.code() == Code::Overloaded));
}

#[test]
fn a_flood_of_unknown_names_spares_the_store_and_the_known_names() {
    let node = launch().start();
    node.create("cold", "{}");
    let calls = || {
        let metrics = node.get("/metrics").body;
        metrics
            .lines()
            .find_map(|line| {
                line.strip_prefix("fahao_store_call_seconds_count{store=\"main\"} ")?.parse::<f64>().ok()
            })
            .unwrap()
    };
    let (before, began) = (calls(), std::time::Instant::now());
    let flood: String =
        (0..500).map(|number| format!("INCR unknown-{number}\r\n")).chain(["INCR cold\r\n".into()]).collect();
    for round in 1..=20 {
        let replies = exchange(node.resp_port, &flood);
        assert_eq!(
            (replies.matches("unknown_sequence").count(), replies.lines().last()),
            (500, Some(format!(":{round}").as_str()))
        );
    }
    // A hundred misses a second are looked up, at three calls each, however fast they come.
    assert!(calls() - before < 350.0 * (began.elapsed().as_secs_f64() + 2.0));
    assert_eq!(node.get("/v1/node").json()["sequences_in_use"], 1);
}
