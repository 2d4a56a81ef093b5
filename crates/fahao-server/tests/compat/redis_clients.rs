//! Real Redis clients, each with its own greeting and its own way to pipeline.

use std::path::Path;
use std::process::Command;

use fahao_testkit::{ADMIN_TOKEN, Node};

use crate::support::{assert_contains, launch, stdout};

/// A node that wants a password, with the strict sequence `order`.
fn node() -> Node {
    let node = launch().args(&["--require-token"]).start();
    node.create("order", r#"{"kind":"strict"}"#);
    node
}

fn script(name: &str) -> String {
    format!("{}/tests/compat/clients/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn redis_cli_and_redis_benchmark() {
    let node = node();
    let run = |program: &str, args: &str| {
        let address = ["-h", "127.0.0.1", "-p", &node.resp_port.to_string(), "-a", ADMIN_TOKEN];
        stdout(Command::new(program).args(address).args(args.split(' ')))
    };
    assert_eq!(run("redis-cli", "INCR order"), "1\n");
    assert_eq!(run("redis-cli", "-3 INCRBY order 10"), "11\n");
    assert_eq!(run("redis-cli", "FAHAO.NEXT order 2"), "12\n13\n");
    assert_contains(&run("redis-cli", "INCR absent"), "ERR unknown_sequence");

    assert_contains(&run("redis-benchmark", "-q -c 1 -P 16 -n 320 INCR default"), "requests per second");
    assert_contains(&run("redis-benchmark", "-q -c 20 -n 400 INCR default"), "requests per second");
    assert!(node.admin().id("default") > 720);
}

#[test]
fn redis_py() {
    let node = node();
    // Debian's python3-redis is installed for this interpreter only.
    let mut python = Command::new("/usr/bin/python3");
    let printed = stdout(python.args([&script("draw.py"), &node.resp_port.to_string(), ADMIN_TOKEN]));
    let expected = "1 11 ['12', '13']\n[14, 15, 16]\n[17, 18, 19]\nResponseError\n20\n";
    assert_eq!(printed, expected);
}

#[test]
fn jedis_and_lettuce() {
    let jars = Path::new(env!("CARGO_TARGET_TMPDIR")).join("redis-clients");
    let mut maven = Command::new("mvn");
    maven.args(["-B", "-q", "-f", &script("pom.xml"), "dependency:copy-dependencies"]);
    stdout(
        maven
            .arg(format!("-DoutputDirectory={}", jars.display()))
            .arg(format!("-Dscratch={}", jars.display())),
    );

    let node = node();
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp"]).arg(jars.join("*"));
    let printed = stdout(java.args([&script("Draw.java"), &node.resp_port.to_string(), ADMIN_TOKEN]));
    let expected =
        "Jedis RESP2 1 11 [12, 13]\nJedis RESP3 14 24 [25, 26]\nLettuce RESP2 27 37\nLettuce RESP3 38 48\n";
    assert_eq!(printed, expected);
}
