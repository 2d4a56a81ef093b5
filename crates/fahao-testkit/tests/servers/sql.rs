//! What the SQL backends must get right beyond the contract.

use std::time::Duration;

use fahao_store::ledger::{Bytes, Lookup, Row, Sheet};
use fahao_store::{Addition, Bump, COUNTER_END, ErrorKind, KeyName, Stamped, Sweep, Table};
use fahao_testkit::contract::{open, refusal};
use fahao_testkit::{Kind, Proxy, Server, eventually};
use futures_util::future::join_all;
use sqlx::Executor;
use sqlx::mysql::MySqlPoolOptions;
use tokio::time::timeout;

use crate::{on, take};

const VALUE: &str = "SELECT max_id FROM leaf_alloc";

#[tokio::test]
async fn a_cancelled_begin_spoils_the_pool_of_sqlx_but_not_ours() {
    let server = Server::mariadb();
    let proxy = Proxy::to(server.port());
    let url = proxy.url(&server.url());
    let store = open(&url);
    store.create(Table::Plain, "c", 1, 10).await.unwrap();

    let pool = MySqlPoolOptions::new().max_connections(1).connect(&url).await.unwrap();
    let mut connection = pool.acquire().await.unwrap();
    proxy.hang();
    assert!(timeout(Duration::from_millis(200), sqlx::Connection::begin(&mut *connection)).await.is_err());
    proxy.pass();
    drop(connection);
    assert_eq!(pool.execute("UPDATE leaf_alloc SET max_id = max_id + 10").await.unwrap().rows_affected(), 1);
    pool.close().await;
    assert_eq!(server.sql(VALUE), [["1"]], "the update that sqlx confirmed was rolled back");

    // With slow replies, the call can be dropped after the server has begun and before it hears so.
    let begins = || server.sql("SHOW GLOBAL STATUS LIKE 'Com_begin'");
    let before = begins();
    proxy.delay(Duration::from_millis(200));
    tokio::select! {
        biased;
        () = eventually(|| async { if begins() == before { Err("no BEGIN yet") } else { Ok(()) } }) => {}
        outcome = store.bump(Table::Plain, "c", Bump::advance(1000)) => panic!("not dropped: {outcome:?}"),
    }
    proxy.pass();
    let granted = take(&*store, "c").await.unwrap();
    proxy.cut();
    assert_eq!(server.sql(VALUE), [[granted.after.to_string()]]);
}

#[tokio::test]
async fn writes_commit_whatever_the_defaults_of_mysql() {
    let server = Server::new(
        Kind::Mariadb,
        &["--autocommit=0", "--completion-type=CHAIN", "--default-storage-engine=MyISAM"],
    );
    let store = open(&server.url());
    store.create(Table::Plain, "c", 1, 10).await.unwrap();
    store.bump(Table::Plain, "c", Bump::advance(100)).await.unwrap();
    take(&*store, "c").await.unwrap();
    assert_eq!(server.sql(VALUE), [["110"]]);
    assert!(server.sql("SHOW CREATE TABLE leaf_alloc")[0][1].contains("InnoDB"));
}

#[tokio::test]
async fn postgres_commits_synchronously_whatever_its_default() {
    let server = Server::new(Kind::Postgres, &["--synchronous_commit=off"]);
    let store = open(&server.url());
    store.create(Table::Plain, "c", 1, 10).await.unwrap();
    server.sql("ALTER TABLE leaf_alloc ALTER description SET DEFAULT current_setting('synchronous_commit')");
    store.create(Table::Plain, "d", 1, 10).await.unwrap();
    assert_eq!(store.read(Table::Plain, "d").await.unwrap().unwrap().description.as_deref(), Some("on"));
}

#[tokio::test]
async fn ledgers_do_not_deadlock_whatever_the_default_isolation() {
    let server = Server::new(Kind::Mariadb, &["--transaction-isolation=SERIALIZABLE"]);
    let (store, series) = (open(&server.url()), Bytes::default());
    let (ledgers, head) = (store.ledgers().unwrap(), [Lookup::head(&series)]);
    ledgers.create_ledgers().await.unwrap();
    let fill = async |space: &str| {
        store.create(Table::Private, space, 1, 1).await.unwrap();
        for value in 1..=20 {
            let mut append = |Stamped { value: mut sheet, .. }: Stamped<Sheet>| {
                let (series, reference) = (series.clone(), None);
                sheet.put(Row {
                    series,
                    value,
                    first: 1,
                    reference,
                    id: "id".into(),
                    time_ms: 7,
                    void: None,
                    notes: Default::default(),
                });
                sheet.changes()
            };
            ledgers.change_rows(space, &head, &mut append).await.unwrap();
        }
    };
    join_all(["a", "b", "c", "d"].map(fill)).await;
    assert_eq!(server.sql("SELECT count(*) FROM fahao_ledgers"), [["80"]]);
    assert_eq!(server.sql("SHOW GLOBAL STATUS LIKE 'Innodb_deadlocks'")[0][1], "0");
}

#[tokio::test]
async fn keys_are_found_by_their_index_in_a_table_that_postgres_never_analysed() {
    const KEYS: usize = 100_000;
    let server = Server::new(Kind::Postgres, &["--autovacuum=off"]);
    let store = open(&server.url());
    let (keys, sweep) = (store.keys().unwrap(), Sweep { ended_before_ms: 0, below: 0 });
    keys.create_keys().await.unwrap();
    let names: Vec<_> = (0..KEYS).map(|key| KeyName::from_stored(format!("{key:06}").as_bytes())).collect();
    let names: Vec<_> = names.iter().collect();
    // The server keeps the plan that it makes after five calls, when the table is still empty.
    for _ in 0..6 {
        keys.read_keys("s", &names[..1]).await.unwrap();
        keys.sweep_keys("s", sweep, &names[..1]).await.unwrap();
    }
    for batch in names.chunks(1000) {
        let widths: Vec<_> = batch.iter().map(|name| (*name, 1)).collect();
        keys.add_to_keys("s", Addition { floor: 1, ceiling: COUNTER_END, skipped: 0 }, &widths)
            .await
            .unwrap();
        assert!(keys.read_keys("s", batch).await.unwrap().value.0.iter().all(Option::is_some));
        keys.sweep_keys("s", sweep, batch).await.unwrap();
    }
    for batch in names.chunks(1000) {
        assert_eq!(keys.list_keys("s", batch[0], 999).await.unwrap().len(), 999);
    }
    // A session reports its counts when it ends.
    store.redial();
    let counts = "SELECT seq_tup_read + idx_tup_read FROM pg_stat_user_tables JOIN pg_stat_user_indexes USING (relid) \
        WHERE n_tup_ins = 100000 AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'fahao')";
    let read = eventually(|| async { server.sql(counts).pop().ok_or("a session is open") }).await;
    assert!((KEYS..5 * KEYS).contains(&read[0].parse().unwrap()), "{read:?} rows were read");
}

#[tokio::test]
async fn a_server_that_calls_itself_cockroachdb_gets_columns_without_a_collation() {
    let server = Server::postgres();
    server.sql(
        "CREATE FUNCTION public.version() RETURNS text RETURN 'CockroachDB CCL v25.2.0'; \
         ALTER USER postgres SET search_path = public, pg_catalog",
    );
    crate::serves(&server.url()).await;
    let collated =
        "SELECT count(collation_name) FROM information_schema.columns WHERE table_schema = 'public'";
    assert_eq!(server.sql(collated), [["0"]]);
}

async fn tables_come_and_go(kind: Kind) {
    let server = Server::new(kind, &[]);
    let store = open(&server.url());
    let version = store.swap("space", "k", None, "v").await.unwrap().map(|written| written.value);
    assert_eq!(server.sql("SELECT count(*) FROM fahao_counters"), [["0"]]);
    store.create(Table::Plain, "c", 1, 10).await.unwrap();
    assert!(store.neighbours().await.unwrap().leaf_alloc);

    server.sql("UPDATE leaf_alloc SET update_time = '2020-01-01 00:00:00'");
    let untouched = store.read(Table::Plain, "c").await.unwrap();
    for bump in [Bump::advance(1), Bump::seal(0), Bump::reserve(5, 0, 1)] {
        store.bump(Table::Plain, "c", bump).await.unwrap();
    }
    assert_eq!(store.read(Table::Plain, "c").await.unwrap(), untouched);
    take(&*store, "c").await.unwrap();
    assert!(
        store.read(Table::Plain, "c").await.unwrap().unwrap().updated_unix_ms
            > untouched.unwrap().updated_unix_ms
    );

    server.sql("DROP TABLE fahao_records; DROP TABLE fahao_counters; DROP TABLE leaf_alloc");
    assert_eq!(store.get("space", "k").await.unwrap(), None);
    refusal(ErrorKind::Missing, take(&*store, "c").await);
    assert!(store.swap("space", "k", None, "again").await.unwrap().is_some());
    assert_eq!(store.swap("space", "k", version, "from before the drop").await.unwrap(), None);
    assert!(!store.neighbours().await.unwrap().leaf_alloc);
}

on!(tables_come_and_go: sqlite = Sqlite, mariadb = Mariadb, postgres = Postgres);
