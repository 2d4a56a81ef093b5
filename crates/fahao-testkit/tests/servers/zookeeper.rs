//! ZooKeeper's sessions, and Leaf's path.

use std::time::Duration;

use fahao_store::{ErrorKind, LeafWorker, Table};
use fahao_testkit::contract::{open, open_with, refusal};
use fahao_testkit::{Kind, Proxy, Server, eventually};
use zookeeper_client::{Acls, Client, CreateMode};

use crate::take;

#[tokio::test]
async fn a_store_outlives_its_session() {
    let server = Server::new(Kind::Zookeeper, &["maxSessionTimeout=1000"]);
    let proxy = Proxy::to(server.port());
    let store = open(&proxy.url(&server.url()));
    eventually(|| store.create(Table::Plain, "c", 1, 10)).await;
    let granted = eventually(|| take(&*store, "c")).await;

    // This session is younger than the store's, so its end shows that both have expired.
    let canary = eventually(|| async { Client::connect(&format!("127.0.0.1:{}", proxy.port())).await }).await;
    let _ = canary.create("/canary", &[], &CreateMode::Ephemeral.with_acls(Acls::anyone_all())).await;
    proxy.cut();
    eventually(|| async {
        let stat =
            Client::connect(&format!("127.0.0.1:{}", server.port())).await?.check_stat("/canary").await?;
        stat.map_or(Ok(()), |_| Err(zookeeper_client::Error::NodeExists))
    })
    .await;
    proxy.pass();
    assert!(eventually(|| take(&*store, "c")).await.before >= granted.after);
}

#[tokio::test]
async fn leaf_workers_are_real_children_that_leaf_can_parse() {
    const PARENT: &str = "/x/snowflake/my-leaf/forever";
    let server = Server::zookeeper();
    let url = format!("{}?chroot=/x", server.url());
    let store = open(&url);
    assert_eq!(store.leaf_workers("my-leaf").await.unwrap(), []);
    assert_eq!(store.new_leaf_worker("my-leaf").await.unwrap(), 1);
    assert!(store.neighbours().await.unwrap().leaf_path);
    assert!(!open(&server.url()).neighbours().await.unwrap().leaf_path);

    let leaf = Client::connect(&format!("127.0.0.1:{}", server.port())).await.unwrap();
    let (payload, _) = leaf.get_data(&format!("{PARENT}/fahao:0-0000000001")).await.unwrap();
    assert!(payload.starts_with(br#"{"ip":"fahao","port":"0","timestamp":1"#));
    let payload = br#"{"ip":"127.0.0.1","port":"8080","timestamp":1700000000000}"#;
    for (name, mode) in
        [("127.0.0.1:8080-", CreateMode::PersistentSequential), ("lock", CreateMode::Persistent)]
    {
        leaf.create(&format!("{PARENT}/{name}"), payload, &mode.with_acls(Acls::anyone_all())).await.unwrap();
    }
    assert_eq!(store.new_leaf_worker("my-leaf").await.unwrap(), 4);

    let workers = store.leaf_workers("my-leaf").await.unwrap();
    let numbers: Vec<_> = workers.iter().map(|worker| (worker.number, worker.ours)).collect();
    assert_eq!(numbers, [(None, false), (Some(0), true), (Some(1), true), (Some(2), false), (Some(4), true)]);
    let child = "127.0.0.1:8080-0000000002".to_owned();
    assert_eq!(
        workers[3],
        LeafWorker { child, number: Some(2), reported_unix_ms: Some(1_700_000_000_000), ours: false }
    );

    refusal(ErrorKind::Config, store.remove_leaf_worker("my-leaf", "").await);
    refusal(ErrorKind::Config, store.new_leaf_worker("a/b").await);
    for _twice in 0..2 {
        store.remove_leaf_worker("my-leaf", &workers[3].child).await.unwrap();
        assert_eq!(store.leaf_workers("my-leaf").await.unwrap().len(), 4);
    }
    refusal(ErrorKind::Unsupported, open_with(&url, Duration::from_secs(60), true).unix_ms().await);
}
