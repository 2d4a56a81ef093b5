//! What a node lets callers without a token do, unless it is told otherwise.

use fahao_testkit::{ADMIN_TOKEN, Node};

use crate::common::*;
use crate::exchange;

fn status(node: &Node, path: &str, headers: &str) -> u16 {
    exchange(node.port, format!("GET {path} HTTP/1.1\r\n{headers}\r\n\r\n"))[9..12].parse().unwrap()
}

#[test]
fn a_web_page_uses_up_nothing() {
    let [local, open] = [&[][..], &["--allow-anonymous"]].map(|flags| launch().args(flags).start());
    let token =
        format!("Host: ids.example\r\nOrigin: https://other.example\r\nAuthorization: Bearer {ADMIN_TOKEN}");
    let mut served = [0, 0];
    for (headers, expected) in [
        ("Host: localhost:8080", [200, 200]),
        ("Host: [::1]:8080\r\nSec-Fetch-Site: none", [200, 200]),
        ("Host: 127.0.0.9\r\nOrigin: http://127.0.0.9\r\nSec-Fetch-Site: same-origin", [200, 200]),
        ("Host: localhost:8080\r\nReferer: http://localhost:8080/", [200, 200]),
        (&token, [200, 200]),
        ("Host: rebound.example:8080\r\nSec-Fetch-Site: same-origin", [401, 200]),
        ("Host: rebound.example\r\nAuthorization: Bearer guess", [401, 200]),
        ("Host: 127.0.0.1.example", [401, 200]),
        ("Host: 0.0.0.0:8080", [401, 200]),
        ("Host: localhost\r\nSec-Fetch-Site: cross-site", [403, 403]),
        ("Host: localhost:8080\r\nSec-Fetch-Site: same-site", [403, 403]),
        ("Host: localhost:8080\r\nOrigin: http://localhost:3000", [403, 403]),
        ("Host: localhost\r\nOrigin: null", [403, 403]),
        ("Host: localhost\r\nReferer: https://other.example/page", [403, 403]),
    ] {
        for path in ["/v1/ids/default", "/v1/ids/default?count=1", "/api/segment/get/default"] {
            assert_eq!(
                [&local, &open].map(|node| status(node, path, headers)),
                expected,
                "{path} with {headers}"
            );
            served.iter_mut().zip(expected).for_each(|(served, status)| *served += u64::from(status == 200));
        }
        assert_eq!(["/", "/healthz", "/readyz"].map(|path| status(&local, path, headers)), [200; 3]);
    }
    assert_eq!([&local, &open].map(|node| node.id("default") - 1), served);
}

#[test]
fn without_a_token_volumes_stay_hidden_and_no_key_is_used_up() {
    let node = launch().args(&["--resp-keys", "redis"]).start();
    node.create("orders", r#"{"kind":"strict","keyed":true}"#);
    node.create("bills", r#"{"kind":"ledger"}"#);
    node.send("PUT", "/v1/ledgers/bills/entries/a", "").ok();
    node.get("/v1/ledgers/bills/entries/a").ok();
    assert_eq!(node.get("/v1/sequences/bills").json()["concealed"], true);
    assert!(
        !node.get("/metrics").body.contains("bills") && node.admin().get("/metrics").body.contains("bills")
    );

    let last = i64::MAX - 1;
    let sent =
        format!("SET orders:a {last}\r\nINCRBY orders:a {last}\r\nINCR orders:a\r\nSET b 5\r\nDEL b\r\n");
    let replies = exchange(node.resp_port, sent);
    let starts: Vec<_> = replies.lines().map(|line| line.split(": ").next().unwrap()).collect();
    assert_eq!(starts, ["-NOAUTH unauthorized", "-NOAUTH unauthorized", ":1", "+OK", ":1"]);
}

#[test]
fn a_node_that_listens_beyond_loopback_is_told_who_may_call_and_where_its_store_is() {
    let node = launch().prepare();
    for (flags, expected) in [
        ("--http 0.0.0.0:0 --store sqlite:a.db", "give --require-token, or --allow-anonymous"),
        ("--resp 0.0.0.0:0 --store sqlite:a.db --allow-anonymous=false", "give --require-token"),
        ("--http 0.0.0.0:0 --require-token", "set --store"),
        ("--http 0.0.0.0:0 --allow-anonymous", "set --store"),
    ] {
        for command in ["serve", "doctor"] {
            let ended = node.cli(&[command].into_iter().chain(flags.split(' ')).collect::<Vec<_>>());
            assert!(!ended.status.success());
            assert_has(&String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()), expected);
        }
    }
    assert!(!node.dir().join("data/fahao.db").exists() && !node.dir().join("a.db").exists());
}

#[test]
fn what_a_route_does_not_understand_is_refused_and_uses_up_nothing() {
    let node = launch().start();
    node.create("bills", r#"{"kind":"ledger"}"#);
    node.id("default");
    for (method, path, body) in [
        ("GET", "/v1/ids/default?n=5", ""),
        ("POST", "/v1/ids/default", r#"{"count":5}"#),
        ("POST", "/v1/leases/default?key=a", ""),
        ("PUT", "/v1/ledgers/bills/entries/a?number=5", ""),
        ("PUT", "/v1/ledgers/bills/entries/a", r#"{"date":"2026-01-01"}"#),
    ] {
        assert_eq!(node.send(method, path, body).code(), "bad_request", "{path}");
    }
    assert_eq!(node.send("POST", "/v1/ids/default?&count=1", "{}").body, "2\n");
    assert_eq!(node.send("PUT", "/v1/ledgers/bills/entries/b", "").json()["id"], "1");
}
