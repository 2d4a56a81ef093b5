//! Real Redis clients, each with its own greeting and its own way to pipeline.

use std::process::Command;
use std::sync::LazyLock;

use fahao_testkit::{ADMIN_TOKEN, Node, Server};

use crate::support::{assert_contains, launch, patient, stdout};

/// The calls that every `count` program makes in vain, and what their errors must advise.
const REFUSALS: [(&str, &str); 4] = [
    ("compareAndSet", "INCRBY"),
    ("decrement", "keep what counts down in Redis"),
    ("lower", "set that or more"),
    ("script", "unknown command"),
];

/// The jars of all the Java clients.
static CLASS_PATH: LazyLock<String> = LazyLock::new(|| {
    let listing = format!("{}/class-path", scratch("java"));
    let mut maven = Command::new("mvn");
    maven.args(["-B", "-q", "-f", &script("pom.xml"), "dependency:build-classpath"]);
    stdout(maven.args([format!("-Dmdep.outputFile={listing}"), format!("-Dscratch={}", scratch("java"))]));
    std::fs::read_to_string(listing).unwrap()
});

/// A node that wants a password, with the strict sequence `order`.
fn node() -> Node {
    let node = launch().args(&["--require-token"]).start();
    node.create("order", r#"{"kind":"strict"}"#);
    node
}

fn script(name: &str) -> String {
    format!("{}/tests/compat/clients/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn scratch(name: &str) -> String {
    format!("{}/redis-clients/{name}", env!("CARGO_TARGET_TMPDIR"))
}

/// A program among the clients' sources. A client that hangs fails its test.
fn client(program: &str, args: &[&str]) -> Command {
    let mut command = Command::new("timeout");
    command.args(["10m", program]).args(args).current_dir(script(""));
    command
}

fn java(source: &str) -> Command {
    client("java", &["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", &CLASS_PATH, source])
}

/// Runs a `count` program, which must get from `--resp-keys` what it gets from Redis. Each line that it
/// prints after that must begin and go on as one of `afterwards`. Returns what both answered.
#[track_caller]
fn counts_as_on_redis(program: &mut Command, afterwards: &[(&str, &str)]) -> String {
    let (redis, node) = (Server::redis(), patient().args(&["--resp-keys", "redis"]).start());
    let printed = stdout(program.args([redis.port(), node.resp_port].map(|port| port.to_string())));
    let [theirs, ours, rest] = printed.split("--\n").collect::<Vec<_>>()[..] else { panic!("{printed}") };
    assert_eq!(ours, theirs);
    assert_eq!(rest.lines().count(), afterwards.len(), "{rest}");
    for (line, (label, part)) in rest.lines().zip(afterwards) {
        assert!(line.starts_with(label) && line.contains(part), "no {label} with {part:?} in {line:?}");
    }
    ours.into()
}

/// The refusals, and then the next number of the key that they have left alone.
fn refusals_and(next: &'static str) -> Vec<(&'static str, &'static str)> {
    [&REFUSALS[..], &[("after", next)]].concat()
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
    let (mut java, node) = (java("Draw.java"), node());
    let printed = stdout(java.args([&node.resp_port.to_string(), ADMIN_TOKEN]));
    let expected =
        "Jedis RESP2 1 11 [12, 13]\nJedis RESP3 14 24 [25, 26]\nLettuce RESP2 27 37\nLettuce RESP3 38 48\n";
    assert_eq!(printed, expected);
}

#[test]
fn spring_and_redisson_count_by_key() {
    let spring = [&[("serialised", "as decimal text")], &refusals_and("1002")[..]].concat();
    // Its compareAndSet is a script, and works.
    let redisson = [&[("raised", "true")], &refusals_and("1003")[1..]].concat();
    let afterwards = [spring.clone(), spring, redisson].concat();
    let printed = counts_as_on_redis(&mut java("Count.java"), &afterwards);
    // Spring runs over Lettuce and Jedis, and Redisson with and without its script cache.
    for line in [
        "RedisTemplate [1, 11, 11, 1, null, true]\n",
        "RedisAtomicLong [0, 1, 1, 12, 12, 20, 1001]\n",
        "RAtomicLong [false, 0, 1, 1, 12, 12, 20, true]\n",
        "RIdGenerator [true, false, 100, 103, [101, 102, 106, 107]]\n",
    ] {
        assert_eq!(printed.matches(line).count(), 2, "{line} in {printed}");
    }
}

fn python(program: &str) -> Command {
    static PACKAGES: LazyLock<String> = LazyLock::new(|| {
        let packages = scratch("python");
        let mut pip = client("python3", &["-m", "pip", "install", "--quiet", "--no-compile", "--upgrade"]);
        pip.arg("--disable-pip-version-check");
        stdout(pip.args(["--target", &packages, "--requirement", "requirements.txt"]));
        packages
    });
    let mut python = client("python3", &[program]);
    python.env("PYTHONPATH", &*PACKAGES);
    python
}

#[test]
fn redis_py_counts_by_key() {
    let printed = counts_as_on_redis(&mut python("count.py"), &refusals_and("102"));
    assert_contains(&printed, "1 11 11 1\nFalse True 101\n");
}

#[test]
fn django_redis_counts_from_many_threads() {
    let printed = counts_as_on_redis(&mut python("count_django.py"), &[]);
    assert_eq!(printed, "True False\n400 1001 1400 1400\n1 24\n");
}

#[test]
fn phpredis_counts_by_key() {
    let printed = counts_as_on_redis(&mut client("php", &["count.php"]), &[]);
    assert_contains(&printed, "[1,11,\"11\"]\n[1,3,");
}

#[test]
fn ioredis_counts_by_key() {
    stdout(&mut client("npm", &["ci", "--no-audit", "--no-fund"]));
    let afterwards = [refusals_and("102"), vec![("large", "9007199254740993")]].concat();
    let printed = counts_as_on_redis(&mut client("node", &["count.js"]), &afterwards);
    assert_contains(&printed, "[1,11,\"11\",1]\n[0,\"OK\",101]\n");
}

#[test]
fn go_redis_counts_by_key() {
    let go = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/go");
    let printed = counts_as_on_redis(&mut client(go, &["run", "."]), &refusals_and("102"));
    assert_contains(&printed, "1 11 11 1\nfalse true 101\n");
}
