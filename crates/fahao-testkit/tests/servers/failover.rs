//! Losing the leader.

use std::time::Duration;

use fahao_store::{ErrorKind, Severity, Table};
use fahao_testkit::contract::{self, open, open_with, refusal};
use fahao_testkit::{Cluster, PostgresPair, eventually};

use crate::inspect::finds;
use crate::{is_refused, take};

const TIMEOUT: Duration = Duration::from_secs(3);

/// Grants a range, disturbs the store, and expects the same handle to go on above that range.
async fn goes_on_after<T>(url: &str, disturb: impl FnOnce() -> T) -> T {
    let store = open_with(url, TIMEOUT, false);
    eventually(|| store.create(Table::Plain, "c", 1, 10)).await;
    let granted = eventually(|| take(&*store, "c")).await;
    let outcome = disturb();
    assert!(eventually(|| take(&*store, "c")).await.before >= granted.after);
    outcome
}

async fn quorum(cluster: Cluster) {
    let url = cluster.url();
    goes_on_after(&url, || cluster.kill_leader()).await.start();
    // A frozen member takes connections and never answers.
    goes_on_after(&url, || cluster.members[0].pause()).await;
    cluster.members[0].resume();

    let hosts = url.split('/').nth(2).unwrap();
    let nodes: Vec<_> =
        hosts.split(',').map(|host| open_with(&url.replace(hosts, host), TIMEOUT, false)).collect();
    for turn in 0..30 {
        let granted = eventually(|| take(&*nodes[turn % 3], "c")).await;
        let seen = eventually(|| nodes[(turn + 1) % 3].read(Table::Plain, "c")).await;
        assert!(seen.unwrap().value as u64 >= granted.after, "no member gives a stale read");
    }
    cluster.members[1..].iter().for_each(|member| member.kill());
    refusal(ErrorKind::Unavailable, nodes[0].read(Table::Plain, "c").await);
}

#[tokio::test]
async fn etcd() {
    quorum(Cluster::etcd()).await;
}

#[tokio::test]
async fn zookeeper() {
    quorum(Cluster::zookeeper()).await;
}

#[tokio::test]
async fn redis_sentinel() {
    let cluster = Cluster::redis_sentinel();
    let url = cluster.url();
    finds(&url, &[(Severity::Warning, "asynchronous (replicas: 2)")]).await;
    is_refused(&url.replace("/ids?", "/other?")).await;
    let impatient = open_with(&format!("{url}&wait-replicas=3"), TIMEOUT, false);
    eventually(|| async {
        let error = refusal(ErrorKind::Unavailable, impatient.swap("space", "k", None, "v").await);
        if error.message.contains("2 of 3 replicas") { Ok(()) } else { Err(error) }
    })
    .await;

    let old = goes_on_after(&format!("{url}&wait-replicas=1"), || {
        cluster.sentinels[0].kill();
        cluster.kill_leader()
    })
    .await;
    assert_ne!(cluster.leader().port(), old.port());
}

#[tokio::test]
async fn redis_cluster() {
    let cluster = Cluster::redis_cluster();
    contract::check(|| cluster.fresh_url()).await;
    let old = goes_on_after(&format!("{}&wait-replicas=1", cluster.url()), || {
        let old = cluster.kill_leader();
        assert_ne!(cluster.leader().port(), old.port());
        old.start();
        old
    })
    .await;
    assert_ne!(cluster.leader().port(), old.port());
}

#[tokio::test]
async fn a_synchronous_standby_has_every_grant() {
    let pair = PostgresPair::new(true);
    finds(&pair.url(), &[]).await;
    let store = open_with(&pair.url(), TIMEOUT, false);
    eventually(|| store.create(Table::Plain, "c", 1, 10)).await;
    let granted = eventually(|| take(&*store, "c")).await;
    pair.replication.hang();
    refusal(ErrorKind::Unavailable, take(&*store, "c").await);
    pair.promote();
    assert!(eventually(|| take(&*store, "c")).await.before >= granted.after);
}

#[tokio::test]
async fn an_asynchronous_standby_forgets_grants_as_inspect_warns() {
    let pair = PostgresPair::new(false);
    finds(&pair.url(), &[(Severity::Warning, "asynchronous")]).await;
    let store = open(&pair.url());
    pair.replication.hang();
    store.create(Table::Plain, "c", 1, 10).await.unwrap();
    pair.promote();
    assert_eq!(eventually(|| store.read(Table::Plain, "c")).await, None);
}
