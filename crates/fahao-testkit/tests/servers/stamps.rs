//! What changes the stamp, the server and the marker, and what must not.

use fahao_store::{Bump, ErrorKind, ServerFacts, Severity, Stamping, Store, Table};
use fahao_testkit::contract::{open, refusal, stamp_of, stamped_facts};
use fahao_testkit::{Kind, Proxy, ReplicaPair, Server, eventually};
use rustix::process::{Pid, Signal, kill_process};

use crate::{on, take};

/// The facts once the store serves again, which every kind of write agrees with.
async fn settled(store: &dyn Store) -> ServerFacts {
    eventually(|| store.get("space", "k")).await;
    eventually(|| store.read(Table::Plain, "c")).await;
    stamped_facts(store).await
}

/// MySQL keeps its start time and a table's in whole seconds.
async fn await_next_second(store: &dyn Store, after: &ServerFacts) {
    eventually(|| async {
        let now = store.unix_ms().await.unwrap();
        if now / 1000 > after.unix_ms / 1000 { Ok(()) } else { Err(now) }
    })
    .await;
}

async fn maintenance_keeps_the_stamp_and_a_restore_changes_the_marker(server: &Server, store: &dyn Store) {
    let before = settled(store).await;
    if server.kind() == Kind::Postgres {
        server.sql("VACUUM FULL");
        assert_eq!(settled(store).await.marker, before.marker);
    } else {
        server.sql("OPTIMIZE TABLE fahao_records, fahao_counters, leaf_alloc");
    }
    let rebuilt = settled(store).await;
    await_next_second(store, &rebuilt).await;
    server.restore(&server.dump());
    let restored = settled(store).await;
    assert!(restored.marker.is_some() && restored.marker != rebuilt.marker, "{restored:?}");
    for facts in [rebuilt, restored] {
        assert_eq!((&facts.stamping, &facts.server), (&before.stamping, &before.server));
    }
}

async fn a_restart_changes_the_stamp_alone(pair: &ReplicaPair, store: &dyn Store) {
    // A restarted Redis gets another stamp when its replica returns, so the replica is kept away.
    pair.lag();
    let server = pair.primary();
    let before = settled(store).await;
    await_next_second(store, &before).await;
    server.kill();
    server.start();
    let after = settled(store).await;
    assert_ne!(after.stamping, before.stamping);
    assert_eq!(after.marker, before.marker);
    // A Redis that has had a replica could be that replica, restarted.
    let is_named = server.kind() != Kind::Redis;
    let are_kept = (after.server == before.server, after.lineage == before.lineage);
    assert_eq!(are_kept, (is_named, is_named), "{before:?}, {after:?}");
    assert!(after.label.contains(&format!(":{}", server.port())), "{after:?}");
}

async fn a_replica_says_that_it_is_one(pair: &ReplicaPair, store: &dyn Store) {
    pair.catch_up();
    let primary = settled(store).await;
    pair.catch_up();
    pair.point_at_replica();
    let replica = eventually(|| store.facts()).await;
    assert!(replica.read_only && replica.server.is_none() && replica.lineage.is_none(), "{replica:?}");
    assert_ne!(replica.stamping, primary.stamping);
    refusal(ErrorKind::Unavailable, take(store, "c").await);
    if let Ok(read) = store.bump(Table::Plain, "c", Bump::advance(1)).await {
        assert_eq!(read.stamp, stamp_of(&replica));
    }
    pair.point_at_primary();
    assert_eq!(settled(store).await.stamping, primary.stamping);
}

async fn a_promotion_changes_the_stamp_and_the_server(pair: &ReplicaPair, store: &dyn Store) {
    let (before, kept) = (settled(store).await, take(store, "c").await.unwrap());
    pair.catch_up();
    pair.lag();
    let lost = take(store, "c").await.unwrap();
    pair.promote();
    // This write is the first that the handle hears of the new server.
    let again = eventually(|| store.bump(Table::Plain, "c", Bump::reserve(10, 0, 1000))).await;
    assert_eq!((again.value.before, again.value), (kept.after, lost));
    let after = settled(store).await;
    assert_eq!(again.stamp, stamp_of(&after));
    assert_ne!(after.stamping, before.stamping);
    assert!(after.server.is_some() && after.server != before.server, "{after:?}");
    assert!(after.lineage.is_some() && after.lineage != before.lineage, "{after:?}");
    assert_ne!(after.label, before.label);
}

async fn every_format_of_the_log_carries_every_write(pair: &ReplicaPair, store: &dyn Store) {
    for format in ["STATEMENT", "ROW", "MIXED"] {
        pair.primary().sql(&format!("SET GLOBAL binlog_format = {format}"));
        store.redial();
        for _ in 0..2 {
            let granted = take(store, "c").await.unwrap();
            pair.catch_up();
            assert_eq!(pair.replica().sql("SELECT max_id FROM leaf_alloc"), [[granted.after.to_string()]]);
        }
    }
}

/// One test for all, since the servers take longer to start than the cases to run.
async fn through_a_servers_life(kind: Kind) {
    let pair = ReplicaPair::new(kind);
    let store = &*open(&pair.url());
    store.create(Table::Plain, "c", 1, 10).await.unwrap();
    if matches!(kind, Kind::Mariadb | Kind::Mysql) {
        every_format_of_the_log_carries_every_write(&pair, store).await;
    }
    a_restart_changes_the_stamp_alone(&pair, store).await;
    a_replica_says_that_it_is_one(&pair, store).await;
    a_promotion_changes_the_stamp_and_the_server(&pair, store).await;

    let alone = settled(store).await;
    pair.renew();
    assert_eq!(settled(store).await.server, alone.server);
    a_promotion_changes_the_stamp_and_the_server(&pair, store).await;
    // Last, since MariaDB may not find a table that was made anew just before a crash.
    if kind != Kind::Redis {
        maintenance_keeps_the_stamp_and_a_restore_changes_the_marker(&pair.primary(), store).await;
    }
}

on!(through_a_servers_life: mariadb = Mariadb, mysql = Mysql, postgres = Postgres, redis = Redis);

#[tokio::test]
async fn a_redis_keeps_its_name_through_a_restart_until_it_takes_part_in_replication() {
    let (server, other) = (Server::redis(), Server::redis());
    let store = open(&server.url());
    let alone = settled(&*store).await;
    server.kill();
    server.start();
    let restarted = settled(&*store).await;
    assert!(alone.server.is_some() && restarted.stamping != alone.stamping, "{restarted:?}");
    assert_eq!((&restarted.server, &restarted.lineage), (&alone.server, &alone.lineage));

    let follow = async |replica: &Server, primary: &Server| {
        replica.command(&["REPLICAOF", "127.0.0.1", &primary.port().to_string()]);
        eventually(|| async {
            let info = replica.command(&["INFO", "replication"]).concat();
            if info.contains("master_link_status:up") { Ok(()) } else { Err(info) }
        })
        .await;
        replica.command(&["REPLICAOF", "NO", "ONE"]);
    };
    let mut seen = vec![restarted];
    for (replica, primary) in [(&other, &server), (&server, &other)] {
        follow(replica, primary).await;
        let now = settled(&*store).await;
        for then in &seen {
            let differ =
                now.stamping != then.stamping && now.server != then.server && now.lineage != then.lineage;
            assert!(differ, "{then:?}, {now:?}");
        }
        seen.push(now);
    }
}

async fn a_server_that_stops_syncing_has_no_name(kind: Kind) {
    let server = Server::new(kind, &[]);
    let store = open(&server.url());
    let durable = settled(&*store).await;
    assert!(durable.server.is_some() && durable.lineage.is_some(), "{durable:?}");
    match kind {
        Kind::Redis => _ = server.command(&["CONFIG", "SET", "appendfsync", "everysec"]),
        Kind::Postgres => ["ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()"]
            .iter()
            .for_each(|sql| _ = server.sql(sql)),
        _ => _ = server.sql("SET GLOBAL innodb_flush_log_at_trx_commit = 2"),
    }
    let lax = eventually(|| async {
        let facts = store.facts().await.unwrap();
        if facts.server.is_none() { Ok(facts) } else { Err(facts) }
    })
    .await;
    assert_eq!((lax.stamping, lax.lineage, lax.label), (durable.stamping, None, durable.label));
}

on!(a_server_that_stops_syncing_has_no_name: mariadb = Mariadb, postgres = Postgres, redis = Redis);

async fn a_move_to_another_address_keeps_the_lineage(kind: Kind) {
    let server = Server::new(kind, &[]);
    let before = settled(&*open(&server.url())).await;
    let moved = server.moved();
    let after = settled(&*open(&moved.url())).await;
    assert!(after.lineage.is_some() && after.lineage == before.lineage, "{before:?}, {after:?}");
    assert!(after.server != before.server && after.label != before.label, "{before:?}, {after:?}");
}

on!(a_move_to_another_address_keeps_the_lineage: mariadb = Mariadb, postgres = Postgres);

#[tokio::test]
async fn a_crash_of_one_postgres_backend_changes_the_stamp() {
    let server = Server::postgres();
    let store = open(&server.url());
    let before = settled(&*store).await;
    let backend = &server.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'fahao'")[0][0];
    kill_process(Pid::from_raw(backend.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    eventually(|| async {
        let facts = eventually(|| store.facts()).await;
        if facts.stamping == before.stamping { Err(facts) } else { Ok(()) }
    })
    .await;
    assert_eq!(settled(&*store).await.server, before.server);
}

#[tokio::test]
async fn two_standbys_promoted_to_one_timeline_are_two_servers() {
    let pair = ReplicaPair::new(Kind::Postgres);
    let sibling = pair.another_replica();
    pair.promote();
    sibling.sql("SELECT pg_promote(true, 120)");
    let (one, other) = (settled(&*open(&pair.url())).await, settled(&*open(&sibling.url())).await);
    assert_ne!(one.stamping, other.stamping);
    // As if they had taken over one address.
    let placeless = |facts: ServerFacts, port: u16| facts.server.unwrap().replace(&format!(" {port} "), " ");
    let (one, other) = (placeless(one, pair.primary().port()), placeless(other, sibling.port()));
    assert!(one.contains(" 00000002 ") && other.contains(" 00000002 ") && one != other, "{one}, {other}");
}

#[tokio::test]
async fn postgres_serves_an_account_that_may_not_read_the_stamp() {
    let server = Server::postgres();
    server.sql("CREATE USER app PASSWORD 'app'; GRANT CREATE ON SCHEMA public TO app");
    let store = open(&server.url().replace("postgres@", "app:app@"));
    let full = settled(&*store).await;
    assert_eq!(full.server, open(&server.url()).facts().await.unwrap().server);

    server.sql("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC");
    assert_eq!(settled(&*store).await.stamping, full.stamping);
    server.sql("REVOKE EXECUTE ON FUNCTION pg_postmaster_start_time FROM PUBLIC");
    let blind = settled(&*store).await;
    assert_eq!((blind.stamping, blind.server, blind.marker), (Stamping::Unreadable, None, full.marker));
    let finding = store.inspect().await.unwrap().pop().unwrap();
    assert!(finding.severity == Severity::Warning && finding.fix.contains("EXECUTE"), "{finding:?}");
}

#[tokio::test]
async fn a_redial_closes_idle_connections_and_those_in_use() {
    let server = Server::postgres();
    let proxy = Proxy::to(server.port());
    let store = open(&proxy.url(&server.url()));
    let none_is_open = || async {
        let open = server.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'fahao'");
        if open.is_empty() { Ok(()) } else { Err(open) }
    };
    store.unix_ms().await.unwrap();
    store.redial();
    eventually(none_is_open).await;

    store.unix_ms().await.unwrap();
    proxy.hang();
    let redial = async {
        store.redial();
        proxy.pass();
    };
    tokio::join!(biased; store.unix_ms(), redial).0.unwrap();
    eventually(none_is_open).await;
}
