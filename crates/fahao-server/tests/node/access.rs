use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use fahao_testkit::{Certificates, Server, wait_until};

use crate::common::*;
use crate::exchange;

#[test]
fn a_closed_sequence_is_closed_on_every_route_until_a_token_covers_it() {
    let store = Server::sqlite();
    let [node, other] = [(); 2].map(|()| launch().store(&store.url()).start());
    node.create("payroll", r#"{"access":"token"}"#);
    let token =
        |name, sequence| node.run(&["token", "create", name, "--sequence", sequence]).trim().to_owned();
    let (right, wrong) = (token("right", "payroll"), token("wrong", "default"));
    assert_eq!(other.with_token(&right).id("payroll"), 1);

    for (method, path) in [
        ("GET", "/v1/ids/payroll"),
        ("POST", "/v1/leases/payroll"),
        ("GET", "/v1/decode/payroll/1"),
        ("GET", "/api/segment/get/payroll"),
    ] {
        let callers =
            [(*other).clone(), other.with_token("guess"), other.with_token(&wrong), other.with_token(&right)];
        assert_eq!(
            callers.map(|caller| caller.send(method, path, "").status),
            [401, 401, 403, 200],
            "{path}"
        );
    }
    let replies = exchange(
        other.resp_port,
        format!(
            "INCR payroll\r\nAUTH guess\r\nAUTH {wrong}\r\nINCRBY payroll 2\r\nAUTH {right}\r\nINCR payroll\r\n"
        ),
    );
    assert_eq!(
        replies.lines().map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>(),
        ["-NOAUTH", "-WRONGPASS", "+OK", "-NOPERM", "+OK", ":4"]
    );
    for path in ["/metrics", "/db", "/cache"] {
        assert_eq!(
            [&*other, &other.with_token(&right)].map(|caller| caller.get(path).body.contains("payroll")),
            [false, true],
            "{path}"
        );
    }
    assert_eq!(
        [&*other, &other.with_token(&right)]
            .map(|caller| caller.get("/v1/sequences?search=payroll").body.contains("issued")),
        [false, true]
    );
    assert_eq!(
        [&*node, &node.with_token(&right)].map(|caller| caller.send("PUT", "/v1/sequences/x", "{}").status),
        [401, 403]
    );

    let mut open = BufReader::new(TcpStream::connect(("127.0.0.1", other.resp_port)).unwrap());
    let mut command = |line: &str| {
        let mut reply = String::new();
        open.get_mut().write_all(line.as_bytes()).and_then(|()| open.read_line(&mut reply)).unwrap();
        reply
    };
    command(&format!("AUTH {right}\r\n"));
    node.run(&["token", "revoke", "right"]);
    draw_until(&other.with_token(&right), "payroll", 1, "unauthorized");
    assert_has(&command("INCR payroll\r\n"), "NOAUTH");

    let everything = format!(
        "{:?}{}{}{}",
        store.sql("SELECT * FROM fahao_records"),
        node.log(),
        other.log(),
        node.run(&["token", "list"])
    );
    assert!(!everything.contains(&right) && !everything.contains(&wrong));
    assert_has(&node.log(), r#"action="revoke_token" name="right" by="admin""#);
}

#[test]
fn require_token_closes_everything_and_a_change_of_access_reaches_other_nodes() {
    let store = Server::sqlite();
    let (strict, lax) = (
        launch().store(&store.url()).args(&["--require-token"]).start(),
        launch().store(&store.url()).start(),
    );
    strict.admin().id("default");
    assert_eq!(["default", "unknown"].map(|name| strict.get(&format!("/v1/ids/{name}")).status), [401, 401]);
    assert_eq!(["/metrics", "/readyz"].map(|path| strict.get(path).status), [401, 200]);
    lax.id("default");
    strict.run(&["sequence", "set", "default", "--access", "token"]);
    draw_until(&lax, "default", 1, "unauthorized");
}

#[test]
fn with_a_certificate_only_tls_is_spoken() {
    let node = launch().args(&["--tls-cert", "cert.pem", "--tls-key", "key.pem"]).prepare();
    Certificates::write(node.dir());
    node.start();
    assert_eq!(node.run(&["next", "default", "--ca-file", "ca.pem"]), "1\n");
    assert!(!node.cli(&["next", "default"]).status.success());
    wait_until("plain HTTP fails", || node.try_ids("default", 1).err().ok_or("served"));
}

#[test]
fn a_name_with_markup_and_quotes_stays_text() {
    let (node, name) = (launch().start(), r#"<b a="1">'; DROP TABLE leaf_alloc; --/\{}%"#);
    node.run(&["sequence", "create", name]);
    assert_eq!(node.run(&["next", name]), "1\n");
    assert_has(
        &node.get("/metrics").body,
        r#"fahao_ids_issued_total{sequence="<b a=\"1\">'; DROP TABLE leaf_alloc; --/\\{}%"} 1"#,
    );
    assert!(!node.get("/db").body.contains("<b a") && !node.get("/cache").body.contains("<b a"));
    assert_eq!(node.id("default"), 1);
}
