//! A ledger for 64 callers on one series, beside a locked row and an insert for each number on the same server.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fahao::{Definition, Fahao, Kind, Ledger};
use fahao_testkit::{Launch, Server};
use sqlx::mysql::MySqlPoolOptions;
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, Executor};
use tokio::runtime::Runtime;

use crate::report::Report;
use crate::strict::{CALLERS, call_for};

const RUN: Duration = Duration::from_secs(1);

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime")
}

fn new_ledger(server: &Server) -> Ledger {
    let fahao = fahao::block_on(Fahao::open(&server.url())).expect("a store");
    fahao::block_on(fahao.create("inv", &Definition::new(Kind::Ledger))).expect("a ledger");
    fahao::block_on(fahao.ledger("inv")).expect("a ledger")
}

fn reference() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("new-{}", NEXT.fetch_add(1, Relaxed))
}

/// `send` runs several statements in one trip, which is the fastest that an application can do it.
fn compare(
    work: &'static str,
    server: &Server,
    runtime: &Runtime,
    report: &mut Report,
    send: impl AsyncFn(String),
) {
    server.sql("CREATE TABLE series (k INT PRIMARY KEY, n BIGINT NOT NULL)");
    server.sql("CREATE TABLE invoices (n BIGINT PRIMARY KEY, ref VARCHAR(64) NOT NULL UNIQUE)");
    server.sql("INSERT INTO series VALUES (1, 0)");
    let ledger = new_ledger(server);
    let ours = async || ledger.assign(reference()).await.expect("a number").number;
    let theirs = async || {
        let insert = format!("INSERT INTO invoices SELECT n, '{}' FROM series WHERE k = 1", reference());
        send(format!("BEGIN; UPDATE series SET n = n + 1 WHERE k = 1; {insert}; COMMIT")).await;
        0
    };
    report.compare(
        [work, "a locked row and an insert", "thousand/s"],
        || runtime.block_on(call_for(RUN, &ours)).1,
        || runtime.block_on(call_for(RUN, &theirs)).1,
    );
}

pub fn speed(_: &Launch, report: &mut Report) {
    let runtime = runtime();
    let _pools_need_it = runtime.enter();

    let mariadb = Server::mariadb();
    let pool = MySqlPoolOptions::new().max_connections(CALLERS).test_before_acquire(false);
    let pool = pool.connect_lazy(&mariadb.url()).expect("a URL");
    let send = async |sql| _ = pool.execute(AssertSqlSafe(sql)).await.expect("a number");
    compare("Ledger, 64 callers, MariaDB", &mariadb, &runtime, report, send);

    let postgres = Server::postgres();
    let pool = PgPoolOptions::new().max_connections(CALLERS).test_before_acquire(false);
    let pool = pool.connect_lazy(&postgres.url()).expect("a URL");
    let send = async |sql| _ = pool.execute(AssertSqlSafe(sql)).await.expect("a number");
    compare("Ledger, 64 callers, PostgreSQL", &postgres, &runtime, report, send);
}

/// A ledger with the references `r1`, `r2` and so on, as assigning them would have left it.
fn filled(server: &Server, entries: u64) -> Ledger {
    let ledger = new_ledger(server);
    let hash = "sha256(int4send(5) || 'inv@0'::bytea || int4send(0) || int4send(length(ref)) || ref)";
    server.sql(&format!(
        "INSERT INTO fahao_ledgers SELECT 'inv@0', '', n, 1, ref, n::text::bytea, n, NULL, NULL, {hash}, NULL \
         FROM generate_series(1, {entries}) n, LATERAL (SELECT ('r' || n)::bytea ref) r"
    ));
    server.sql("VACUUM ANALYZE");
    server.sql("CHECKPOINT");
    ledger
}

/// Microseconds for a `call` with a random number up to `entries`.
fn cost(entries: u64, call: impl AsyncFn(u64)) -> f64 {
    const CALLS: u32 = 200;
    let began = Instant::now();
    (0..CALLS).for_each(|_| fahao::block_on(call(rand::random_range(1..=entries - 1000))));
    began.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS)
}

pub fn growth(_: &Launch, report: &mut Report) {
    let sizes = [10_000_000, 10_000];
    let servers = sizes.map(|_| crate::keys::postgres());
    let ledgers = [0, 1].map(|index| filled(&servers[index], sizes[index]));
    let look_up = |index: usize| {
        cost(sizes[index], async |number| {
            let found = ledgers[index].find(format!("r{number}")).await.expect("an answer");
            assert_eq!(found.map(|entry| entry.number), Some(number));
        })
    };
    let page = |index: usize| {
        cost(sizes[index], async |number| {
            let page = ledgers[index].entries(None, Some(&number.to_string())).await.expect("a page");
            assert_eq!(page.entries.len(), 1000);
        })
    };
    let against = "10,000 entries";
    report.compare(["A look-up among 10 million, PostgreSQL", against, "µs"], || look_up(0), || look_up(1));
    report.compare(["A page of 1,000 among them", against, "µs"], || page(0), || page(1));
}
