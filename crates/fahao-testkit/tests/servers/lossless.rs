//! Stores whose failovers lose nothing, and so need no stamp.

use std::sync::Arc;
use std::time::Duration;

use fahao_store::ledger::{Bytes, Lookup, Row, Sheet};
use fahao_store::{
    Addition, Bump, COUNTER_END, ErrorKind, KeyName, Severity, Stamped, Stamping, Store, Table,
};
use fahao_testkit::contract::{open, open_with, refusal, stamped_facts};
use fahao_testkit::{Kind, MysqlGroup, ReplicaPair, eventually};
use futures_util::future::join_all;

use crate::inspect::finds;
use crate::{on, take};

const ROUNDS: usize = 10;

async fn the_url_can_say_so(kind: Kind) {
    let pair = ReplicaPair::new(kind);
    let url = format!("{}{}failover=lossless", pair.url(), if kind == Kind::Redis { '&' } else { '?' });
    let store = open(&url);
    assert_eq!(store.address(), open(&pair.url()).address());
    let facts = stamped_facts(&*store).await;
    assert_eq!((&facts.stamping, &facts.server, facts.read_only), (&Stamping::Needless, &None, false));

    // MariaDB lists its replicas only to an administrator.
    let findings = open(&url.replace("pair@", "root@")).inspect().await.unwrap();
    let said: Vec<_> =
        findings.iter().map(|finding| format!("{}: {}", finding.found, finding.risk)).collect();
    assert!(said.iter().any(|said| said.contains("the operator's word")), "{said:?}");
    let contradiction = said.iter().find(|said| said.contains("asynchronous")).unwrap();
    assert!(contradiction.contains("IDs can repeat"), "{contradiction}");

    pair.catch_up();
    pair.point_at_replica();
    let replica = eventually(|| store.facts()).await;
    assert_eq!((replica.stamping, replica.marker, replica.read_only), (facts.stamping, facts.marker, true));
}

on!(the_url_can_say_so: mariadb = Mariadb, postgres = Postgres, redis = Redis);

/// Runs `call` on all stores at once, again and again, and returns the sorted results.
async fn race(stores: &[Arc<dyn Store>], call: impl AsyncFn(&dyn Store) -> u64) -> Vec<u64> {
    let mut results = Vec::new();
    for _ in 0..ROUNDS {
        results.extend(join_all(stores.iter().map(|store| call(&**store))).await);
    }
    results.sort_unstable();
    results
}

/// Adds a row to `series`, numbered after all rows of two series, so that rivals need not write one key.
async fn append(store: &dyn Store, series: u8) -> u64 {
    let both = [0, 1].map(|series| Bytes::from(&[series][..]));
    let mut value = 0;
    let mut decide = |Stamped { value: mut sheet, stamp }: Stamped<Sheet>| {
        assert_eq!(stamp, None);
        value = sheet.rows().map(|row| row.value).max().unwrap_or(0) + 1;
        let series = both[usize::from(series)].clone();
        sheet.put(Row {
            series,
            value,
            first: 1,
            reference: None,
            id: "id".into(),
            time_ms: 7,
            void: None,
            notes: Default::default(),
        });
        sheet.changes()
    };
    store.ledgers().unwrap().change_rows("l", &both.each_ref().map(Lookup::head), &mut decide).await.unwrap();
    value
}

async fn racing_members_leave_no_gap_and_no_repeat(stores: &[Arc<dyn Store>]) {
    let dense: Vec<u64> = (1..=(ROUNDS * stores.len()) as u64).collect();
    for name in ["added", "locked", "l"] {
        stores[0].create(Table::Private, name, 1, 1).await.unwrap();
    }
    stores[0].keys().unwrap().create_keys().await.unwrap();
    stores[0].ledgers().unwrap().create_ledgers().await.unwrap();

    let add = async |store: &dyn Store| {
        store.bump(Table::Private, "added", Bump::reserve(1, 0, COUNTER_END)).await.unwrap().value.before
    };
    assert_eq!(race(stores, add).await, dense);

    // A jump is a transaction, and only one of those that race may make it.
    for target in (1..=ROUNDS as u64).map(|round| round * 100) {
        let jumps = stores.iter().map(|store| store.bump(Table::Private, "locked", Bump::advance(target)));
        let jumps = join_all(jumps).await.into_iter().map(|jump| jump.unwrap().value);
        assert_eq!(jumps.filter(|jump| jump.before < target).count(), 1);
    }

    let (key, addition) =
        (KeyName::from_stored(b"k"), Addition { floor: 1, ceiling: COUNTER_END, skipped: 0 });
    let count = async |store: &dyn Store| {
        let rows = store.keys().unwrap().add_to_keys("k", addition, &[(&key, 1)]).await.unwrap().value;
        rows[0].unwrap().next - 1
    };
    assert_eq!(race(stores, count).await, dense);
    assert_eq!(race(stores, async |store| append(store, rand::random_range(0..2)).await).await, dense);

    let mut version = None;
    for _ in 0..ROUNDS {
        let swaps = join_all(stores.iter().map(|store| store.swap("space", "k", version, "v"))).await;
        let won: Vec<_> = swaps.into_iter().filter_map(|swap| Some(swap.unwrap()?.value)).collect();
        assert_eq!(won.len(), 1);
        version = Some(won[0]);
        for store in stores {
            assert_eq!(store.get("space", "k").await.unwrap().map(|record| record.version), version);
        }
    }
}

#[tokio::test]
async fn a_multi_primary_group_is_one_store() {
    let group = MysqlGroup::multi_primary();
    let urls = group.members.each_ref().map(MysqlGroup::url);
    let stores = urls.each_ref().map(|url| open(url));
    let first = stamped_facts(&*stores[0]).await;
    for (store, member) in stores.iter().zip(&group.members) {
        let facts = stamped_facts(&**store).await;
        assert_eq!((facts.stamping, &facts.marker), (Stamping::Needless, &first.marker));
        assert!(facts.label.ends_with(&format!(":{}", member.port())), "{}", facts.label);
    }
    finds(&urls[0], &[]).await;
    racing_members_leave_no_gap_and_no_repeat(&stores).await;

    // A server that has left the group is an ordinary one, also to a connection from before.
    let (left, store) = (&group.members[2], &*stores[2]);
    store.create(Table::Plain, "c", 1, 10).await.unwrap();
    let root = urls[2].replace("app@", "root@");
    left.sql_at(&root, "STOP GROUP_REPLICATION");
    assert!(eventually(|| store.facts()).await.read_only);
    left.sql_at(&root, "SET GLOBAL read_only = OFF");
    assert!(matches!(stamped_facts(store).await.stamping, Stamping::Stamped(_)));
    finds(&urls[2], &[(Severity::Warning, "no online member")]).await;
    assert_eq!(take(&*stores[1], "c").await.unwrap().before, 1);

    // One that has lost its majority is not, or a node would take the outage for a failover.
    group.members[1].kill();
    let (last, root) = (&group.members[0], urls[0].replace("app@", "root@"));
    let is_cut_off = || last.try_sql_at(&root, "SELECT group_replication_get_write_concurrency()").err();
    eventually(|| async { is_cut_off().ok_or("it has a majority") }).await;
    refusal(ErrorKind::Unavailable, open_with(&urls[0], Duration::from_secs(2), false).facts().await);
}
