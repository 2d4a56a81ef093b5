//! Sequences for tables that already have keys.

use fahao_testkit::{Node, Server};
use serde_json::Value;

use crate::common::*;

/// A table whose own counter stands above its rows, since the last of 5 was deleted.
fn fill(server: &Server, key: &str) {
    server.sql(&format!("CREATE TABLE orders (id {key}, note VARCHAR(20))"));
    (0..5).for_each(|_| _ = server.sql("INSERT INTO orders (note) VALUES ('old')"));
    server.sql("DELETE FROM orders WHERE id = 5");
}

fn created(node: &Node, name: &str, column: &str, url: &str) -> (Value, Value) {
    let shown = node.run(&["sequence", "create", name, "--after", column, "--in", url, "--json"]);
    let mut shown: Value = serde_json::from_str(&shown).unwrap();
    (shown["start"].take(), shown["max"].take())
}

fn refusal(node: &Node, args: &[&str]) -> String {
    let output = node.cli(args);
    assert!(!output.status.success(), "{args:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn starts_above_the_column(node: &Node, server: &Server, max: Value) {
    let url = server.url();
    assert_eq!(created(node, "counted", "ORDERS.id", &url), ("6".into(), max));
    server.sql("CREATE TABLE plain (id DECIMAL(6, 0), note VARCHAR(20))");
    assert_eq!(created(node, "empty", "plain.id", &url), ("1".into(), "999999".into()));
    server.sql("INSERT INTO plain (id) VALUES (-7), (900), (1000), (NULL)");
    assert_eq!(created(node, "filled", "plain.id", &url).0, "1001");
    for (column, cause) in
        [("plain.note", "a column of integers"), ("plain.none", "sees no column plain.none")]
    {
        assert_has(&refusal(node, &["sequence", "create", "bad", "--after", column, "--in", &url]), cause);
    }
}

fn an_application_and_scripts_share_a_table(server: &Server, key: &str, max: &str) {
    let (node, url) = (launch().start(), server.url());
    fill(server, key);
    starts_above_the_column(&node, server, max.into());

    let stripes = ["--stride", "2", "--stripe", "main=1", "--database-offset", "0"];
    node.run(
        &[&["sequence", "create", "orders", "--after", "orders.id", "--in", &url], &stripes[..]].concat(),
    );
    let doctor = ["doctor", "--sequence", "orders", "--column", "orders.id", "--in", &url];
    assert_has(&refusal(&node, &doctor), "has no stripe of its own");
    server.sql("INSERT INTO orders (note) VALUES ('old'), ('old')");
    for _ in 0..2 {
        server.sql(&node.run(&["sequence", "sql", "orders", "--column", "orders.id", "--in", &url]));
    }

    let script = "INSERT INTO orders (note) VALUES ('script'), ('script')";
    let write = |is_script: &bool| {
        for _ in 0..10 {
            let application = || format!("INSERT INTO orders VALUES ({}, 'application')", node.id("orders"));
            let insert = || if *is_script { script.to_owned() } else { application() };
            server.sql(&format!("BEGIN; {}; ROLLBACK; {}", insert(), insert()));
        }
    };
    in_parallel(&[true, false, true, false], write);
    server.kill();
    server.start();
    in_parallel(&[true, false, true, false], write);
    server.sql("INSERT INTO orders (note) SELECT 'script' FROM orders WHERE note = 'old'");
    let by_remainder =
        "SELECT note, id % 2, COUNT(*) FROM orders WHERE note <> 'old' GROUP BY 1, 2 ORDER BY 1";
    assert_eq!(server.sql(by_remainder), [["application", "1", "40"], ["script", "0", "86"]]);
    assert_has(&node.run(&doctor), "only in its own stripe");

    server.sql("INSERT INTO orders VALUES (900000001, 'by hand')");
    assert_has(&refusal(&node, &doctor), "fahao sequence advance orders --to 900000002");
    node.run(&["sequence", "advance", "orders", "--to", "900000002"]);
    node.run(&doctor);
    assert_has(&refusal(&node, &["sequence", "set", "orders", "--stripe", "other=0"]), "both have offset 0");
}

fn with_auto_increment(server: &Server, kind: &str, max: &str) {
    an_application_and_scripts_share_a_table(server, &format!("{kind} AUTO_INCREMENT PRIMARY KEY"), max);
    let found = server.sql("INSERT INTO orders VALUES (NULL, 'last'); SELECT note, id % 2 FROM orders WHERE id = LAST_INSERT_ID()");
    assert_eq!(found, [["last", "0"]]);
}

/// `doctor` finds that the database may number rows of `column` in any stripe.
fn assert_unsafe(server: &Server, column: &str) {
    let node = launch().start();
    node.create("s", r#"{"stride":2,"stripes":{"main":1},"database_offset":0}"#);
    let doctor = ["doctor", "--sequence", "s", "--column", column, "--in", &server.url()];
    assert_has(&refusal(&node, &doctor), "has no stripe of its own");
}

#[test]
fn on_mariadb() {
    let server = Server::mariadb();
    with_auto_increment(&server, "INT", "2147483647");
    server.sql("CREATE TRIGGER later BEFORE INSERT ON orders FOR EACH ROW SET @seen = 1");
    assert_unsafe(&server, "orders.id");
    server.sql("CREATE SEQUENCE own; CREATE TABLE called (id BIGINT DEFAULT NEXTVAL(own))");
    assert_unsafe(&server, "called.id");
}

#[test]
fn on_mysql() {
    with_auto_increment(&Server::mysql(), "INT UNSIGNED", "4294967295");
}

#[test]
fn on_postgresql() {
    let server = Server::postgres();
    for key in ["SERIAL PRIMARY KEY", "INT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"] {
        an_application_and_scripts_share_a_table(&server, key, "2147483647");
        server.sql("DROP TABLE orders, plain");
    }
    server.sql("CREATE SEQUENCE own; CREATE TABLE called (id BIGINT DEFAULT nextval('own'::text))");
    assert_unsafe(&server, "called.id");

    server.sql(
        r#"CREATE SCHEMA "Shop"; CREATE TABLE "Shop".o (id INT); CREATE SCHEMA shop; CREATE TABLE shop.o (id INT DEFAULT 0);
        INSERT INTO shop.o VALUES (100); ALTER TABLE shop.o ENABLE ROW LEVEL SECURITY;
        CREATE ROLE reader LOGIN PASSWORD 'pw'; GRANT USAGE ON SCHEMA shop TO reader; GRANT SELECT ON shop.o TO reader"#,
    );
    let (node, url) = (launch().start(), server.url());
    assert_eq!(
        [("a", "shop.o.id"), ("b", "Shop.o.id")].map(|(name, column)| created(&node, name, column, &url).0),
        ["101", "1"]
    );
    let reader = url.replacen("postgres@", "reader:pw@", 1);
    assert_has(
        &refusal(&node, &["sequence", "create", "c", "--after", "shop.o.id", "--in", &reader]),
        "row-level",
    );
}

#[test]
fn on_sqlite_a_sequence_starts_above_the_column() {
    let server = Server::sqlite();
    fill(&server, "INTEGER PRIMARY KEY AUTOINCREMENT");
    starts_above_the_column(&launch().start(), &server, Value::Null);
}

#[test]
fn a_bulk_load_gets_ranges_beyond_one_lease_and_keeps_those_that_came_before_a_refusal() {
    let node = launch().start();
    node.create("rows", r#"{"stride":2,"stripes":{"main":1},"quota":"25000000/1h"}"#);
    let printed = node.run(&["lease", "rows", "-n", "10000002"]);
    let words: Vec<_> = printed.split_whitespace().collect();
    assert_eq!(words, ["FIRST", "LAST", "STRIDE", "1", "19999999", "2", "20000001", "20000003", "2"]);
    let partly = refusal(&node, &["lease", "rows", "-n", "20000000"]);
    assert_has(&partly, "20000005");
    assert_has(&partly, "10000000 IDs are missing");
}
