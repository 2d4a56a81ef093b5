//! The contract of keys: a backend does to rows what the core says.

use std::collections::BTreeMap;
use std::slice::from_ref;

use fahao_store::{Addition, COUNTER_END, ErrorKind, KeyName, KeyRow, Keys, Overwrite, Stamp, Sweep};
use futures_util::future::join_all;
use rand::prelude::*;

use super::{ODD_NAMES, open, refusal, stamp_of};

/// Values at which a double, or the halves of a long addition, would go wrong.
const EDGES: [u64; 7] =
    [0, 1, 5, 999_999_999_999_999, (1 << 53) + 1, 1_999_999_999_999_999_999, COUNTER_END - 9];

pub(super) async fn check(url: &str) {
    let store = open(url);
    if ["etcd", "zk"].iter().any(|scheme| url.starts_with(scheme)) {
        let error = refusal(ErrorKind::Unsupported, store.keys().map(drop));
        return assert!(error.message.contains("SQLite, MySQL, PostgreSQL or Redis"), "{error}");
    }
    let (keys, stamp) = (store.keys().unwrap(), stamp_of(&store.facts().await.unwrap()));
    if !url.starts_with("redis") {
        let addition = Addition { floor: 1, ceiling: 9, skipped: 0 };
        refusal(ErrorKind::Missing, keys.add_to_keys("s", addition, &[(&KeyName::before(0, b"k"), 1)]).await);
    }
    keys.create_keys().await.unwrap();
    keys.create_keys().await.unwrap();
    rows_change_as_the_core_says(keys, stamp).await;
    racing_nodes_share_no_number_and_never_deadlock(url).await;
    one_call_adds_to_thousands_of_keys(keys).await;
    let [longest, too_long] = [640, 641].map(|bytes| KeyName::from_stored(&vec![1; bytes]));
    keys.write_keys("long", Overwrite::Later, &[(&longest, KeyRow::default())]).await.unwrap();
    refusal(
        ErrorKind::Config,
        keys.write_keys("long", Overwrite::Later, &[(&too_long, KeyRow::default())]).await,
    );
    a_swap_writes_all_or_nothing(keys, stamp).await;
    swaps_that_race_have_one_order(url).await;
}

fn odd_keys() -> Vec<KeyName> {
    let binary: [&[u8]; 5] = [b"a ", b"a\0", b"\0", b"\xff\xfe", &[0xff; 512]];
    let bytes = ODD_NAMES.iter().map(|name| name.as_bytes()).chain(binary);
    let mut keys: Vec<_> = bytes.map(|key| KeyName::new(0, key).unwrap()).collect();
    keys.push(KeyName::new(15, b"a").unwrap());
    keys.sort();
    keys
}

async fn rows_change_as_the_core_says(keys: &dyn Keys, stamp: Option<Stamp>) {
    const SPACE: &str = "订单's@0";
    let (all, mut rng) = (odd_keys(), StdRng::seed_from_u64(1));
    let now_ms = keys.read_keys(SPACE, &[&all[0]]).await.unwrap().value.1;
    let (mut model, mut outcomes) = (BTreeMap::<KeyName, KeyRow>::new(), [0; 2]);
    for _ in 0..100 {
        let some: Vec<&KeyName> = all.iter().filter(|_| rng.random_ratio(1, 3)).collect();
        let (reply, expected): (_, Vec<_>) = match rng.random_range(0..9) {
            0..4 => {
                let floor = *EDGES.choose(&mut rng).unwrap();
                let ceiling = [floor + 9, COUNTER_END][rng.random_range(0..2)];
                let addition = Addition { floor, ceiling, skipped: EDGES[rng.random_range(0..2) * 4] };
                let widths: Vec<_> = some.iter().map(|key| (*key, rng.random_range(1..=9))).collect();
                let expected =
                    widths.iter().map(|(key, width)| addition.apply(model.get(key).copied(), *width, now_ms));
                (keys.add_to_keys(SPACE, addition, &widths).await.unwrap(), expected.collect())
            }
            4..8 => {
                let overwrite = [Overwrite::Next, Overwrite::Later][rng.random_range(0..2)];
                let rows: Vec<_> =
                    some.iter().map(|key| (*key, near(model.get(key), now_ms, &mut rng))).collect();
                let expected =
                    rows.iter().map(|(key, row)| overwrite.apply(model.get(key).copied(), *row, now_ms));
                (keys.write_keys(SPACE, overwrite, &rows).await.unwrap(), expected.collect())
            }
            _ => {
                let sweep = Sweep { below: *EDGES.choose(&mut rng).unwrap(), ..Sweep::at(now_ms) };
                keys.sweep_keys(SPACE, sweep, &some).await.unwrap();
                model.retain(|key, row| !(some.contains(&key) && sweep.takes(row)));
                continue;
            }
        };
        assert_eq!(reply.value, expected);
        assert!(reply.stamp == stamp || expected.iter().all(Option::is_none));
        expected.iter().for_each(|row| outcomes[usize::from(row.is_some())] += 1);
        model.extend(some.into_iter().zip(expected).filter_map(|(key, row)| Some((key.clone(), row?))));
    }
    assert!(outcomes.iter().all(|count| *count > 200), "{outcomes:?}");

    let read = keys.read_keys(SPACE, &all.iter().collect::<Vec<_>>()).await.unwrap();
    assert_eq!((read.value.0, read.stamp), (all.iter().map(|key| model.get(key).copied()).collect(), stamp));
    let elsewhere = keys.read_keys("订单's@1", &[&all[0]]).await.unwrap();
    assert_eq!((elsewhere.value.0, elsewhere.stamp), (vec![None], stamp));
    let rows: Vec<_> = model.into_iter().collect();
    assert_eq!(keys.list_keys(SPACE, &KeyName::from_stored(&[]), 1000).await.unwrap(), rows);
    assert_eq!(keys.list_keys(SPACE, &rows[2].0, 5).await.unwrap(), rows[3..8]);
}

/// A row that may or may not follow `old`. Its expiry is far from `now_ms`, so that the store's clock does not matter.
fn near(old: Option<&KeyRow>, now_ms: i64, rng: &mut StdRng) -> KeyRow {
    let old = old.copied().unwrap_or_default();
    KeyRow {
        generation: old.generation + rng.random_range(0..2),
        revision: (old.revision + [0, 1, 2, 2, 2, 3].choose(rng).unwrap()).saturating_sub(1),
        next: *EDGES.iter().chain([&COUNTER_END]).choose(rng).unwrap(),
        skipped: EDGES[4] - rng.random_range(0..2),
        expires_ms: *[0, 0, now_ms + 86_400_000, now_ms - 60_000, now_ms - 86_400_000].choose(rng).unwrap(),
    }
}

async fn racing_nodes_share_no_number_and_never_deadlock(url: &str) {
    let all: Vec<_> = (100..160).map(|number| KeyName::before(0, number.to_string().as_bytes())).collect();
    let node = async |seed| {
        let (store, mut rng, mut granted) = (open(url), StdRng::seed_from_u64(seed), Vec::new());
        for _ in 0..15 {
            let widths: Vec<_> = all.iter().filter(|_| rng.random()).map(|key| (key, 1)).collect();
            let addition = Addition { floor: 1, ceiling: COUNTER_END, skipped: 0 };
            let rows = store.keys().unwrap().add_to_keys("race", addition, &widths).await.unwrap().value;
            granted.extend(widths.iter().zip(rows).map(|((key, _), row)| (*key, row.unwrap().next - 1)));
        }
        granted
    };
    let mut granted = join_all((0..4).map(node)).await.concat();
    granted.sort();
    for numbers in granted.chunk_by(|one, other| one.0 == other.0) {
        assert!(numbers.iter().map(|(_, number)| *number).eq(1..=numbers.len() as u64), "{numbers:?}");
    }
}

async fn one_call_adds_to_thousands_of_keys(keys: &dyn Keys) {
    let all: Vec<_> = (1000..3100u16).map(|number| KeyName::before(0, &number.to_be_bytes())).collect();
    let (widths, floor): (Vec<_>, _) = (all.iter().zip(1..).collect(), (1 << 31) - 2000);
    for round in 1..=2 {
        let rows =
            keys.add_to_keys("many", Addition { floor, ceiling: COUNTER_END, skipped: 0 }, &widths).await;
        let nexts = rows.unwrap().value.into_iter().map(|row| row.unwrap().next);
        assert!(nexts.eq(widths.iter().map(|(_, width)| floor + round * width)));
    }
}

async fn a_swap_writes_all_or_nothing(keys: &dyn Keys, stamp: Option<Stamp>) {
    const SPACES: [&str; 2] = ["swap's@0", "swap's@1"];
    let (all, mut rng) = (odd_keys(), StdRng::seed_from_u64(2));
    // The keys below this are in the first space.
    let middle = &all[all.len() / 2];
    let (mut model, mut outcomes) = (BTreeMap::<KeyName, KeyRow>::new(), [0; 2]);
    for _ in 0..60 {
        let mut swaps: Vec<_> = (all.sample(&mut rng, 4))
            .map(|key| {
                (key, model.get(key).copied(), rng.random_bool(0.4).then(|| near(None, 1 << 40, &mut rng)))
            })
            .collect();
        swaps.sort_by_key(|(key, ..)| *key);
        let is_right: bool = rng.random();
        if !is_right {
            let (_, expected, _) = swaps.choose_mut(&mut rng).unwrap();
            *expected = match (*expected, rng.random_range(0..6)) {
                (None, _) => Some(KeyRow::default()),
                (Some(row), 0) => Some(KeyRow { generation: row.generation + 1, ..row }),
                (Some(row), 1) => Some(KeyRow { revision: row.revision + 1, ..row }),
                (Some(row), 2) => Some(KeyRow { next: row.next + 1, ..row }),
                (Some(row), 3) => Some(KeyRow { skipped: row.skipped + 1, ..row }),
                (Some(row), 4) => Some(KeyRow { expires_ms: row.expires_ms + 1, ..row }),
                (Some(_), _) => None,
            };
        }
        let (low, high) = swaps.split_at(swaps.partition_point(|(key, ..)| *key < middle));
        let spaces: Vec<_> =
            SPACES.into_iter().zip([low, high]).filter(|(_, swaps)| !swaps.is_empty()).collect();
        let reply = keys.swap_keys(&spaces).await.unwrap();
        assert_eq!((reply.value, reply.stamp), (is_right, stamp), "{swaps:?}");
        outcomes[usize::from(is_right)] += 1;
        if is_right {
            model.extend(swaps.into_iter().filter_map(|(key, _, new)| Some((key.clone(), new?))));
        }
    }
    assert!(outcomes.iter().all(|count| *count > 15), "{outcomes:?}");
    let high = model.split_off(middle);
    for (space, rows) in SPACES.into_iter().zip([model, high]) {
        assert_eq!(
            keys.list_keys(space, &KeyName::from_stored(&[]), 1000).await.unwrap(),
            Vec::from_iter(rows)
        );
    }
}

async fn swaps_that_race_have_one_order(url: &str) {
    let stores = [open(url), open(url), open(url)];
    let [one, other, adder] = stores.each_ref().map(|store| store.keys().unwrap());
    let addition = Addition { floor: 1, ceiling: COUNTER_END, skipped: 0 };
    for round in 0..20 {
        let [a, b, c] = [b'a', b'b', b'c'].map(|key| KeyName::before(0, &[round, key]));
        let row = Some(addition.first(10));
        // Each writes only a key that the other needs to be absent.
        let swaps = [[(&a, None, row), (&b, None, None)], [(&a, None, None), (&b, None, row)]];
        let swaps = swaps.each_ref().map(|[a, b]| [("race", from_ref(a)), ("race@1", from_ref(b))]);
        let (first, second) = tokio::join!(one.swap_keys(&swaps[0]), other.swap_keys(&swaps[1]));
        assert_ne!(first.unwrap().value, second.unwrap().value);

        let (swap, width) = ([("race", &[(&c, None, row)][..])], [(&c, 1)]);
        let (swapped, added) =
            tokio::join!(one.swap_keys(&swap), adder.add_to_keys("race", addition, &width));
        let next = if swapped.unwrap().value { 12 } else { 2 };
        assert_eq!(added.unwrap().value[0].unwrap().next, next);
        assert_eq!(other.read_keys("race", &[&c]).await.unwrap().value.0[0].unwrap().next, next);
    }
}
