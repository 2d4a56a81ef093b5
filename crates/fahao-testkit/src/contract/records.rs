//! The contract of `Records`.

use fahao_store::{ErrorKind, Record};
use futures_util::future::join_all;

use super::{ODD_NAMES, open, refusal};

pub(super) async fn a_swap_needs_the_current_version(url: &str) {
    let (store, other) = (open(url), open(url));
    assert_eq!(store.get("slot", "k").await.unwrap(), None);
    assert_eq!(store.list("slot", "", "", 10).await.unwrap(), []);
    for version in [0, 1, u64::MAX] {
        assert_eq!(store.swap("slot", "k", Some(version), "x").await.unwrap(), None);
    }

    let first = store.swap("slot", "k", None, "one").await.unwrap().unwrap().value;
    let record = Record { key: "k".into(), value: "one".into(), version: first };
    assert_eq!(other.get("slot", "k").await.unwrap(), Some(record));
    assert_eq!(other.get("token", "k").await.unwrap(), None);
    assert_eq!(other.swap("slot", "k", None, "x").await.unwrap(), None);

    let second = other.swap("slot", "k", Some(first), "one").await.unwrap().unwrap().value;
    assert_ne!(second, first, "even the same value gets a new version");
    for stale in [first, 0, u64::MAX] {
        assert_eq!(store.swap("slot", "k", Some(stale), "x").await.unwrap(), None);
    }
    let version = store.swap("slot", "k", Some(second), "").await.unwrap().unwrap().value;
    let record = Record { key: "k".into(), value: String::new(), version };
    assert_eq!(other.list("slot", "", "", usize::MAX).await.unwrap(), [record]);
}

pub(super) async fn keys_are_bytes_and_list_in_order(url: &str) {
    let store = open(url);
    let mut keys = [ODD_NAMES, &["a ", "a\t", "\t", "\ta\t0.1"]].concat();
    for key in &keys {
        assert!(store.swap("odd", key, None, key).await.unwrap().is_some(), "{key:?}");
    }
    store.swap("oddest", "a", None, "of another space").await.unwrap();
    keys.sort_unstable();
    for key in &keys {
        assert_eq!(store.get("odd", key).await.unwrap().unwrap().value, *key);
        for (prefix, after, limit) in [(*key, "", 100), ("", *key, 3), ("a", *key, 2)] {
            let listed = store.list("odd", prefix, after, limit).await.unwrap();
            let wanted = keys.iter().filter(|key| key.starts_with(prefix) && **key > after).take(limit);
            assert!(
                listed.iter().map(|record| &record.key).eq(wanted),
                "{prefix:?} after {after:?}: {listed:?}"
            );
            assert!(listed.iter().all(|record| record.key == record.value));
        }
    }
    assert_eq!(store.list("odd", "", "", 0).await.unwrap(), []);
}

pub(super) async fn limits_hold_at_their_edges(url: &str) {
    let store = open(url);
    let (key, value) = ("😀".repeat(160), "😀".repeat(16 * 1024));
    let version = store.swap("big", &key, None, &value).await.unwrap().map(|written| written.value);
    assert_eq!(store.get("big", &key).await.unwrap().unwrap().value, value);
    refusal(ErrorKind::Config, store.swap("big", &key, version, &format!("{value}x")).await);
    for key in ["", "a\0b", &format!("{key}x")] {
        refusal(ErrorKind::Config, store.swap("big", key, None, "x").await);
        assert_eq!(store.get("big", key).await.unwrap(), None);
    }
    assert_eq!(store.list("big", "", "a\0b", 5).await.unwrap().len(), 1);
    refusal(ErrorKind::Config, store.get("Not/a space", "k").await);
}

pub(super) async fn one_of_many_racing_swaps_wins(url: &str) {
    let nodes: Vec<_> = (0..8).map(|_| open(url)).collect();
    let mut expected = None;
    // In the first round they also race to create the tables.
    for round in 0..4 {
        let swaps = nodes.iter().map(|node| async { node.swap("race", "k", expected, "x").await.unwrap() });
        let winners: Vec<_> = join_all(swaps).await.into_iter().flatten().collect();
        assert_eq!(winners.len(), 1, "round {round}");
        expected = Some(winners[0].value);
        for node in &nodes {
            assert_eq!(node.get("race", "k").await.unwrap().map(|record| record.version), expected);
        }
    }
}
