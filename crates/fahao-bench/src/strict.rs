//! Strict IDs for 64 concurrent callers, beside one transaction for each ID on the same server, and beside a Redis that syncs.

use std::time::{Duration, Instant};

use fahao::{Definition, Fahao, Kind};
use fahao_testkit::{Launch, Server};
use futures_util::future::join_all;
use sqlx::mysql::MySqlPoolOptions;
use sqlx::postgres::PgPoolOptions;

use crate::keys::incr;
use crate::load::Load;
use crate::report::Report;

pub const CALLERS: u32 = 64;
const RUN: Duration = Duration::from_millis(500);

/// What the callers get from `next` during `run`, and how many thousands that is a second.
pub async fn call_for(run: Duration, next: impl AsyncFn() -> u64) -> (Vec<u64>, f64) {
    let began = Instant::now();
    let caller = async |_| {
        let mut ids = Vec::new();
        while began.elapsed() < run {
            ids.push(next().await);
        }
        ids
    };
    let ids = join_all((0..CALLERS).map(caller)).await.concat();
    let rate = ids.len() as f64 / began.elapsed().as_secs_f64() / 1e3;
    (ids, rate)
}

/// Thousands of distinct IDs a second.
async fn rate(next: impl AsyncFn() -> u64) -> f64 {
    let (mut ids, rate) = call_for(RUN, next).await;
    ids.sort_unstable();
    assert!(ids.is_sorted_by(|a, b| a < b), "an ID repeated");
    rate
}

fn compare(
    work: &'static str,
    server: &Server,
    runtime: &tokio::runtime::Runtime,
    report: &mut Report,
    one_by_one: impl AsyncFn() -> u64,
) {
    server.sql("CREATE TABLE plain (k INT PRIMARY KEY, n BIGINT NOT NULL)");
    server.sql("INSERT INTO plain VALUES (1, 0)");
    let fahao = runtime.block_on(Fahao::open(&server.url())).expect("a store");
    let strict =
        runtime.block_on(fahao.create("strict", &Definition::new(Kind::Strict))).expect("a sequence");
    let ours = || runtime.block_on(rate(async || strict.next().await.expect("an ID")));
    report.compare([work, "a transaction an ID", "thousand/s"], ours, || runtime.block_on(rate(&one_by_one)));
}

pub fn run(_: &Launch, report: &mut Report) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    let _pools_need_it = runtime.enter();

    let mariadb = Server::mariadb();
    let pool = MySqlPoolOptions::new()
        .max_connections(CALLERS)
        .test_before_acquire(false)
        .connect_lazy(&mariadb.url())
        .expect("a URL");
    compare("Strict, 64 callers, MariaDB", &mariadb, &runtime, report, async || {
        sqlx::query("UPDATE plain SET n = LAST_INSERT_ID(n + 1) WHERE k = 1")
            .execute(&pool)
            .await
            .expect("an ID")
            .last_insert_id()
    });

    let postgres = Server::postgres();
    let pool = PgPoolOptions::new()
        .max_connections(CALLERS)
        .test_before_acquire(false)
        .connect_lazy(&postgres.url())
        .expect("a URL");
    compare("Strict, 64 callers, PostgreSQL", &postgres, &runtime, report, async || {
        let id: i64 = sqlx::query_scalar("UPDATE plain SET n = n + 1 WHERE k = 1 RETURNING n")
            .fetch_one(&pool)
            .await
            .expect("an ID");
        id.unsigned_abs()
    });
}

pub fn beside_redis(launch: &Launch, report: &mut Report) {
    let (node, redis) = (launch.start(), Server::redis());
    node.create("k", r#"{"kind":"strict"}"#);
    for (work, depth) in [("Strict `INCR`, SQLite", 1), ("Strict `INCR`, SQLite, 16 deep", 16)] {
        let rate = |port| {
            let load = Load { depth, ..Load::new(port, incr("k")) };
            load.run(std::process::id()).per_second() / 1e3
        };
        let names = [work, "Redis, `appendfsync always`", "thousand/s"];
        report.compare(names, || rate(node.resp_port), || rate(redis.port()));
    }
}
