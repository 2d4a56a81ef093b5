//! What operators' own tools make of fahao.

use std::io::Write;
use std::process::{Command, Stdio};

use fahao_testkit::{Certificates, Server, wait_until};

use crate::common::*;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy");

#[test]
fn promtool_accepts_the_metrics_and_every_alert_has_its_metrics_and_its_runbook_entry() {
    let server = Server::redis();
    let node = launch().store(&server.url()).start();
    ["default", "snowflake"].iter().for_each(|name| _ = node.id(name));
    server.kill();
    draw_until(&node, "default", 500, "store_unavailable");
    let metrics = node.get("/metrics").body;
    assert_has(&metrics, "fahao_store_up{store=\"main\"} 0");
    assert_has(&metrics, "fahao_errors_total{code=\"store_unavailable\"} 1");

    let mut promtool =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    promtool.stdin.take().unwrap().write_all(metrics.as_bytes()).unwrap();
    assert!(promtool.wait().unwrap().success());
    for args in [["check", "rules", "alerts.yml"], ["test", "rules", "alerts-test.yml"]] {
        let output = Command::new("promtool").args(args).current_dir(DEPLOY).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let read = |path: &str| std::fs::read_to_string(format!("{DEPLOY}/{path}")).unwrap();
    let (alerts, runbook) = (read("alerts.yml"), read("../docs/operations.md"));
    for word in alerts.split(|symbol: char| !symbol.is_alphanumeric() && symbol != '_') {
        if word.starts_with("fahao_tls_") {
            assert_has(&metrics, &format!("# TYPE {word}"));
        } else if word.starts_with("fahao_") {
            assert_has(&metrics, &format!("\n{word}"));
        } else if word.starts_with("Fahao") {
            assert_has(&runbook, &format!("### {word}\n"));
        }
    }
}

#[test]
fn redis_cli_speaks_tls() {
    let node = launch().args(&["--tls-cert", "cert.pem", "--tls-key", "key.pem"]).prepare();
    let ca = Certificates::write(node.dir()).ca;
    node.start();
    let mut cli = Command::new("redis-cli");
    cli.args(["--tls", "-p", &node.resp_port.to_string(), "--cacert"]).arg(ca).args(["INCR", "default"]);
    assert_eq!(cli.output().unwrap().stdout, b"1\n");
}

#[test]
fn doctor_names_a_node_whose_clock_is_off() {
    let server = Server::redis();
    let node = launch().store(&server.url()).fake_clock().prepare();
    node.set_clock(90);
    node.start();
    node.id("snowflake");
    let doctor = launch().prepare();
    let named = format!("{} is ", node.dir().canonicalize().unwrap().join("data").display());
    wait_until("its skew is reported", || {
        Some(doctor.run(&["doctor", "--store", &server.url()]))
            .filter(|said| said.contains(&named))
            .ok_or("not yet")
    });
    assert_has(&node.log(), "differs by");
}

#[test]
fn doctor_names_an_etcd_that_is_never_compacted() {
    let server = Server::etcd();
    let node = launch().store(&server.url()).start();
    assert_has(&node.run(&["doctor", "--store", &server.url()]), "--auto-compaction-retention");
}

#[test]
fn a_node_is_failing_while_a_sequences_row_is_locked_in_a_store_that_answers() {
    let store = Server::postgres();
    let node = launch().store(&store.url()).start();
    node.create("st", r#"{"kind":"strict","format":"S{id}"}"#);
    node.get("/v1/ids/st").ok();
    std::thread::scope(|scope| {
        store.sql("CREATE TABLE release (n INT)");
        scope.spawn(|| {
            store.sql(
                "BEGIN; SELECT 1 FROM fahao_counters FOR UPDATE; SELECT 1 FROM leaf_alloc FOR UPDATE; DO $$ BEGIN \
                 FOR turn IN 1..1200 LOOP EXIT WHEN EXISTS (SELECT 1 FROM release); PERFORM pg_sleep(0.1); END LOOP; END $$; COMMIT",
            )
        });
        wait_until("a caller waits in vain", || {
            let reply = node.get("/v1/ids/st?wait_ms=1100");
            if reply.status == 503 { Ok(()) } else { Err(reply.body) }
        });
        let report = node.admin().get("/v1/sequences/st").ok().body;
        store.sql("INSERT INTO release VALUES (1)");
        assert_has(&report, r#""failing":true"#);
    });
}
