//! `INCR` on random keys, beside an upsert for each ID on the same server, and beside a Redis that syncs.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use fahao_testkit::{Kind, Launch, Node, Server};
use sqlx::mysql::MySqlPoolOptions;

use crate::load::Load;
use crate::machine;
use crate::report::Report;
use crate::strict::{CALLERS, call_for};

const KEYS: u64 = 1_000_000;
const MANY: u64 = 10_000_000;
const RUN: Duration = Duration::from_secs(1);
/// For pipelines on SQLite, so that each run has its share of the folding.
const LONG_RUN: Duration = Duration::from_secs(3);
/// More than any run sends in a second, without pipelines and with them.
const REQUESTS: [u64; 2] = [150_000, 800_000];
const RATE: &str = "thousand/s";
const PLAIN_TABLE: &str = "CREATE TABLE plain (k VARCHAR(32) PRIMARY KEY, n BIGINT NOT NULL)";

pub fn incr(key: &str) -> String {
    format!("*2\r\n$4\r\nINCR\r\n${}\r\n{key}\r\n", key.len())
}

/// Thousands of replies a second from the Redis port `port`.
fn rate(port: u16, depth: usize, duration: Duration, requests: Vec<String>) -> f64 {
    let load = Load { requests, depth, duration, distinct: false, ..Load::new(port, String::new()) };
    load.run(std::process::id()).per_second() / 1e3
}

fn random_rate_for(duration: Duration, port: u16, depth: usize, keys: u64) -> f64 {
    let requests = 0..REQUESTS[usize::from(depth > 1)] * duration.as_secs();
    rate(
        port,
        depth,
        duration,
        requests.map(|_| incr(&format!("k{}", rand::random_range(0..keys)))).collect(),
    )
}

fn random_rate(port: u16, depth: usize, keys: u64) -> f64 {
    random_rate_for(RUN, port, depth, keys)
}

/// Sends `INCR` for each of the keys `k0`, `k1` and so on.
fn draw_from_all(port: u16, keys: u64) {
    let stream = TcpStream::connect(("127.0.0.1", port)).expect("a connection");
    let mut replies = BufReader::new(&stream).lines();
    for first in (0..keys).step_by(1000) {
        let requests: String = (first..first + 1000).map(|key| incr(&format!("k{key}"))).collect();
        (&stream).write_all(requests.as_bytes()).expect("an open connection");
        assert!(replies.by_ref().take(1000).all(|reply| reply.is_ok_and(|reply| reply.starts_with(':'))));
    }
}

fn node_on(launch: &Launch, store: &Server) -> Node {
    launch.clone().store(&store.url()).args(&["--resp-keys", "keys"]).start()
}

/// A node on `store`, which has the keys `k0`, `k1` and so on, as each of them would be after one `INCR`.
fn node_with_keys(launch: &Launch, store: &Server, keys: u64) -> Node {
    let node = node_on(launch, store);
    let (name, numbers) = match store.kind() {
        Kind::Postgres => {
            ("'\\x00'::bytea || ('k' || n)::bytea", format!("generate_series(0, {}) n ORDER BY 2", keys - 1))
        }
        Kind::Mariadb => ("CONCAT(X'00', 'k', seq)", format!("seq_0_to_{} ORDER BY 2", keys - 1)),
        _ => (
            "unhex('00' || hex('k' || n))",
            format!(
                "(WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s LIMIT {keys}) SELECT n FROM s) ORDER BY 2"
            ),
        ),
    };
    store.sql(&format!("INSERT INTO fahao_keys SELECT 'keys@0', {name}, 0, 1, 2, 0, 0, 0 FROM {numbers}"));
    if store.kind() == Kind::Postgres {
        store.sql("VACUUM ANALYZE");
        store.sql("CHECKPOINT");
    }
    assert_eq!(node.get("/v1/ids/keys?key=k7").body, "2\n");
    node
}

pub fn postgres() -> Server {
    Server::new(Kind::Postgres, &["--shared_buffers=2GB", "--max_wal_size=8GB"])
}

/// Thousands of upserts a second.
fn pgbench(server: &Server) -> f64 {
    let script = server.dir().join("upsert.sql");
    let upsert =
        "INSERT INTO plain VALUES ('k' || :k, 1) ON CONFLICT (k) DO UPDATE SET n = plain.n + 1 RETURNING n;";
    std::fs::write(&script, format!("\\set k random(0, {})\n{upsert}\n", KEYS - 1)).expect("a file");
    let options = format!("--no-vacuum --protocol=prepared --client={CALLERS} --time={}", RUN.as_secs());
    let output =
        Command::new("pgbench").args(options.split(' ')).arg("--file").arg(script).arg(server.url()).output();
    let printed = String::from_utf8(output.expect("pgbench").stdout).expect("text");
    let tps =
        printed.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse::<f64>().ok());
    tps.unwrap_or_else(|| panic!("pgbench printed: {printed}")) / 1e3
}

/// Compares at both depths.
fn compare(
    report: &mut Report,
    works: [&'static str; 2],
    against: &'static str,
    (node, deep_run): (&Node, Duration),
    theirs: impl Fn(usize) -> f64,
) {
    for (work, depth) in works.into_iter().zip([1, 32]) {
        report.compare(
            [work, against, RATE],
            || random_rate_for(if depth > 1 { deep_run } else { RUN }, node.resp_port, depth, KEYS),
            || theirs(depth),
        );
    }
}

pub fn beside_redis(launch: &Launch, report: &mut Report) {
    let redis = Server::redis();
    draw_from_all(redis.port(), KEYS);
    for (store, works, deep_run) in [
        (Server::sqlite(), ["Keys, SQLite", "Keys, SQLite, 32 deep"], LONG_RUN),
        (Server::redis(), ["Keys, Redis as the store", "Keys, Redis as the store, 32 deep"], RUN),
    ] {
        let node = node_on(launch, &store);
        draw_from_all(node.resp_port, KEYS);
        let theirs = |depth| random_rate(redis.port(), depth, KEYS);
        compare(report, works, "Redis, `appendfsync always`", (&node, deep_run), theirs);
    }
}

pub fn on_sql_servers(launch: &Launch, report: &mut Report) {
    let postgres = postgres();
    postgres.sql(&format!(
        "{PLAIN_TABLE}; INSERT INTO plain SELECT 'k' || n, 1 FROM generate_series(0, {}) n",
        KEYS - 1
    ));
    let (node, works) =
        (node_with_keys(launch, &postgres, KEYS), ["Keys, PostgreSQL", "Keys, PostgreSQL, 32 deep"]);
    compare(report, works, "pgbench, an upsert an ID", (&node, RUN), |_| pgbench(&postgres));
    drop((node, postgres));

    let mariadb = Server::new(Kind::Mariadb, &["--innodb-buffer-pool-size=1G", "--innodb-log-file-size=1G"]);
    mariadb.sql(&format!(
        "{PLAIN_TABLE}; INSERT INTO plain SELECT CONCAT('k', seq), 1 FROM seq_0_to_{} ORDER BY 1",
        KEYS - 1
    ));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    let _pools_need_it = runtime.enter();
    let pool = MySqlPoolOptions::new().max_connections(CALLERS).test_before_acquire(false);
    let pool = pool.connect_lazy(&mariadb.url()).expect("a URL");
    let upsert = async || {
        let query =
            sqlx::query("INSERT INTO plain VALUES (?, 1) ON DUPLICATE KEY UPDATE n = LAST_INSERT_ID(n + 1)");
        query
            .bind(format!("k{}", rand::random_range(0..KEYS)))
            .execute(&pool)
            .await
            .expect("an ID")
            .last_insert_id()
    };
    let (node, works) = (node_with_keys(launch, &mariadb, KEYS), ["Keys, MariaDB", "Keys, MariaDB, 32 deep"]);
    compare(report, works, "an upsert an ID", (&node, RUN), |_| runtime.block_on(call_for(RUN, &upsert)).1);
}

/// The memory of a node that draws from 10 million keys in SQLite, and how soon it answers again after a kill.
pub fn memory_and_restart(launch: &Launch, report: &mut Report) {
    let (store, mut slowest) = (Server::sqlite(), Duration::ZERO);
    let node = node_with_keys(launch, &store, MANY);
    let drawn: f64 =
        (0..8).map(|_| random_rate_for(LONG_RUN, node.resp_port, 32, MANY) * LONG_RUN.as_secs_f64()).sum();
    let megabytes = machine::peak_megabytes(node.pid().expect("a running node"));
    report.fact(
        "10 million keys in SQLite",
        format!("peak {megabytes:.0} MB, after {drawn:.0} thousand random keys"),
    );
    // Fewer keys fill the log, and more the memory.
    for keys in [MANY, KEYS, KEYS, KEYS] {
        random_rate_for(LONG_RUN, node.resp_port, 32, keys);
        node.kill();
        let began = Instant::now();
        node.start();
        node.get("/v1/ids/keys?key=k7").ok();
        slowest = slowest.max(began.elapsed());
    }
    let figure = format!("{} ms at most, in four kills under load", slowest.as_millis());
    report.fact("From start to a key's next number", figure);
}

pub fn growth(launch: &Launch, report: &mut Report) {
    const FEW: u64 = 10_000;
    let stores = [postgres(), postgres()];
    let [many, few] =
        [(&stores[0], MANY), (&stores[1], FEW)].map(|(store, keys)| node_with_keys(launch, store, keys));
    let work = ["10 million keys, PostgreSQL", "10,000 keys", RATE];
    report.compare(work, || random_rate(many.resp_port, 1, MANY), || random_rate(few.resp_port, 1, FEW));
    let drawn: f64 = (0..15).map(|_| random_rate(many.resp_port, 32, MANY)).sum();
    let megabytes = machine::peak_megabytes(many.pid().expect("a running node"));
    report.fact(
        "10 million keys in the store",
        format!("peak {megabytes:.0} MB, after {drawn:.0} thousand more random keys"),
    );
}
