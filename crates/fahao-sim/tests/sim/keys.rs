//! Keyed counters through failovers, periods and sweeps.

use fahao_core::Code;
use fahao_core::notation::Big;
use fahao_core::protocol::advance::Advance;
use fahao_core::protocol::keyed::{Command, Expiry, When};
use fahao_sim::{Backup, Cluster, DAY, MINUTE, Process, SECOND, script, sleep};
use futures_util::future::join_all;

use crate::{IDS, boot, code};

pub const EXPIRING: &str = r#"{"kind":"strict","keyed":true,"expire":true}"#;
const DAILY: &str = r#"{"kind":"strict","keyed":true,"format":"{date:%Y%m%d}{id:5}","reset":"daily"}"#;

/// Two nodes that have each drawn from the key `old`, and a replica that has all so far.
pub async fn pair(cluster: &Cluster, definition: &str) -> ([Process; 2], Backup) {
    cluster.main.set_stamped();
    cluster.define(IDS, definition);
    let nodes = [boot(cluster).await, boot(cluster).await];
    for node in &nodes {
        node.add(IDS, "old", 1).await.unwrap();
    }
    sleep(3 * SECOND).await;
    (nodes, cluster.main.backup())
}

async fn fail_over(cluster: &Cluster, replica: Backup) {
    cluster.main.fail_over(replica);
    sleep(15 * SECOND).await;
}

fn expire_in(ms: u64) -> Command {
    Command::Expire(Expiry::In(ms.cast_signed()), When::default())
}

/// The next number of `key`, without its date.
async fn next(process: &Process, key: &str) -> u64 {
    process.add(IDS, key, 1).await.unwrap() % 100_000
}

#[test]
fn the_first_request_after_a_skip_takes_it_on_every_node() {
    script(async |cluster| {
        let (nodes, _) = pair(cluster, EXPIRING).await;
        let third = boot(cluster).await;
        sleep(2 * SECOND).await;
        let replica = cluster.main.backup();
        third.add(IDS, "old", 50).await.unwrap();
        third.kill();
        cluster.main.fail_over(replica);
        sleep(2 * SECOND).await;
        let first_number = async |node: &Process| loop {
            if let Ok(number) = node.add(IDS, "old", 1).await {
                break number;
            }
        };
        assert!(join_all(nodes.iter().map(first_number)).await.iter().all(|number| *number > 1000));
    });
}

#[test]
fn with_every_node_alive_keys_stay_dense_and_keep_their_expiry_and_deletion() {
    script(async |cluster| {
        let ([first, second], _) = pair(cluster, EXPIRING).await;
        first.add(IDS, "deleted", 50).await.unwrap();
        first.command(IDS, "old", expire_in(10 * SECOND)).await.unwrap();
        sleep(3 * SECOND).await;
        let replica = cluster.main.backup();

        first.add(IDS, "old", 10).await.unwrap();
        second.command(IDS, "old", expire_in(DAY)).await.unwrap();
        first.add(IDS, "deleted", 1).await.unwrap();
        second.command(IDS, "deleted", Command::Delete).await.unwrap();
        second.add(IDS, "deleted", 3).await.unwrap();
        first.add(IDS, "born", 7).await.unwrap();
        second.command(IDS, "born", expire_in(DAY)).await.unwrap();
        fail_over(cluster, replica).await;

        let third = boot(cluster).await;
        for (key, expected) in [("old", 13), ("deleted", 4), ("born", 8), ("new", 1)] {
            assert_eq!(next(&third, key).await, expected, "{key}");
            let ttl_ms = third.command(IDS, key, Command::Read).await.unwrap().before.unwrap().ttl_ms;
            assert_eq!(ttl_ms.is_some(), ["old", "born"].contains(&key), "{key}");
        }
    });
}

#[test]
fn for_a_dead_node_each_key_skips_once_and_new_keys_too_until_that_is_lifted() {
    script(async |cluster| {
        let ([first, second], _) = pair(cluster, EXPIRING).await;
        first.add(IDS, "kept", 5000).await.unwrap();
        first.command(IDS, "kept", expire_in(10 * SECOND)).await.unwrap();
        sleep(3 * SECOND).await;
        let replica = cluster.main.backup();
        second.add(IDS, "old", 900).await.unwrap();
        second.add(IDS, "born", 900).await.unwrap();
        second.command(IDS, "kept", expire_in(DAY)).await.unwrap();
        second.kill();
        fail_over(cluster, replica).await;

        assert_eq!([next(&first, "old").await, next(&first, "old").await], [1003, 1004]);
        // Long enough for a sweep of what seems to have ended.
        sleep(20 * MINUTE).await;
        assert_eq!([next(&first, "born").await, next(&first, "kept").await], [1001, 6001]);
        assert!(first.view().troubles[0].detail.contains("new keys begin 1000 above"));
        first.lift(IDS).await.unwrap();
        assert_eq!([next(&first, "new").await, next(&first, "old").await], [1, 1005]);
    });
}

#[test]
fn a_key_skips_from_the_floor_that_it_had_been_advanced_to() {
    script(async |cluster| {
        let ([first, second], _) = pair(cluster, EXPIRING).await;
        second.advance(IDS, Advance::To(Big(50_000))).await.unwrap();
        sleep(3 * SECOND).await;
        let replica = cluster.main.backup();
        assert_eq!(next(&second, "old").await, 50_000);
        second.kill();
        fail_over(cluster, replica).await;
        first.lift(IDS).await.unwrap();
        assert_eq!(next(&first, "old").await, 51_000);
    });
}

#[test]
fn a_node_whose_deletion_was_lost_and_skipped_for_comes_back_without_an_alarm() {
    script(async |cluster| {
        let ([first, second], replica) = pair(cluster, EXPIRING).await;
        second.command(IDS, "old", Command::Delete).await.unwrap();
        assert_eq!(next(&second, "old").await, 1);
        second.freeze();
        fail_over(cluster, replica).await;
        assert_eq!(next(&first, "old").await, 1003);
        second.thaw();
        sleep(3 * SECOND).await;
        assert_eq!(next(&second, "old").await, 1004);
    });
}

#[test]
fn a_skip_follows_the_busiest_key_and_ends_with_its_period() {
    script(async |cluster| {
        let ([first, second], _) = pair(cluster, DAILY).await;
        for key in ["a", "b", "b", "c"] {
            second.add(IDS, key, 150).await.unwrap();
        }
        sleep(3 * SECOND).await;
        second.kill();
        fail_over(cluster, cluster.main.backup()).await;
        assert_eq!([next(&first, "a").await, next(&first, "new").await], [6514, 6364]);
        first.kill();
        sleep(DAY).await;
        let third = boot(cluster).await;
        assert_eq!([next(&third, "a").await, next(&third, "b").await, next(&third, "d").await], [1; 3]);
    });
}

#[test]
fn a_node_that_has_forgotten_keys_counts_as_missing_for_that_sequence_alone() {
    script(async |cluster| {
        cluster.define("quiet", EXPIRING);
        let ([first, second], replica) = pair(cluster, EXPIRING).await;
        second.add(IDS, "old", 20).await.unwrap();
        second.add_to_many(IDS, 230_000).await.unwrap();
        second.add("quiet", "key", 5).await.unwrap();
        fail_over(cluster, replica).await;
        assert_eq!(next(&first, "old").await, 1003);
        assert_eq!(first.add("quiet", "key", 1).await, Ok(6));
        assert_eq!(first.recoveries().await[0].counters_skipped, 1);
    });
}

#[test]
fn keys_that_refuse_a_skip_wait_for_an_advance_by_a_margin() {
    script(async |cluster| {
        let ([first, second], replica) =
            pair(cluster, r#"{"kind":"strict","keyed":true,"on_loss":"refuse"}"#).await;
        second.add(IDS, "old", 30).await.unwrap();
        second.kill();
        fail_over(cluster, replica).await;
        assert_eq!(code(first.add(IDS, "new", 1).await), Some(Code::StoreRewound));
        assert_eq!(code(first.advance(IDS, Advance::To(Big(500))).await), Some(Code::Conflict));
        first.advance(IDS, Advance::By(Big(100))).await.unwrap();
        assert_eq!([next(&first, "old").await, next(&first, "new").await], [103, 101]);
    });
}

#[test]
fn a_table_of_keys_that_is_restored_alone_is_noticed_by_a_node_that_remembers() {
    script(async |cluster| {
        let ([first, second], _) = pair(cluster, EXPIRING).await;
        first.add(IDS, "deleted", 50).await.unwrap();
        second.command(IDS, "deleted", Command::Delete).await.unwrap();
        let backup = cluster.main.counters();
        first.add(IDS, "old", 10).await.unwrap();
        cluster.main.restore_counters(backup);
        assert_eq!(code(first.add(IDS, "old", 1).await), Some(Code::StoreRewound));
        sleep(5 * SECOND).await;
        assert_eq!(code(second.add(IDS, "old", 1).await), Some(Code::StoreRewound));
        second.advance(IDS, Advance::By(Big(5))).await.unwrap();
        assert_eq!([next(&second, "old").await, next(&second, "deleted").await], [18, 6]);
    });
}

#[test]
fn callers_of_many_keys_share_a_trip_and_a_full_key_fails_alone() {
    script(async |cluster| {
        cluster.define(IDS, r#"{"kind":"strict","keyed":true,"max":10,"margin":160}"#);
        let machine = cluster.machine();
        let node = machine.start().await.unwrap();
        node.add(IDS, "full", 8).await.unwrap();
        let (keys, before): (Vec<_>, _) =
            ((0..200).map(|number| number.to_string()).collect(), machine.calls());
        let outcomes = join_all(keys.iter().map(|key| node.add(IDS, key, 2))).await;
        assert_eq!(outcomes, vec![Ok(2); 200]);
        assert!(machine.calls() - before <= 4, "{}", machine.calls() - before);

        let asks = [("full", 3), ("full", 1), ("other", 11), ("full", 1), ("full", 1), ("other", 10)];
        let outcomes = join_all(asks.map(|(key, count)| node.add(IDS, key, count))).await;
        let outcomes: Vec<_> =
            outcomes.into_iter().map(|outcome| outcome.map_err(|error| error.code())).collect();
        let full = Err(Code::Exhausted);
        assert_eq!(outcomes, [full, Ok(9), full, Ok(10), full, Ok(10)]);
    });
}

#[test]
fn a_power_cut_with_several_calls_under_way_repeats_nothing_and_skips_only_what_was_asked() {
    for cut_ms in 0..6 {
        script(async |cluster| {
            cluster.define(IDS, EXPIRING);
            let (machine, keys): (_, Vec<_>) =
                (cluster.machine(), (0..100).map(|key| key.to_string()).collect());
            let node = machine.start().await.unwrap();
            let draw = async |node: &Process| join_all(keys.iter().map(|key| node.add(IDS, key, 1))).await;
            assert_eq!(draw(&node).await, vec![Ok(1); 100]);
            let answered = tokio::select! {
                answers = draw(&node) => answers.iter().all(Result::is_ok),
                () = sleep(cut_ms) => false,
            };
            machine.cut_power();
            cluster.main.restart();
            let node = machine.start().await.unwrap();
            sleep(15 * SECOND).await;
            for number in draw(&node).await {
                assert!(number == Ok(3) || (number == Ok(2) && !answered), "{number:?}");
            }
        });
    }
}

#[test]
fn ended_keys_are_swept_and_start_over_without_an_alarm() {
    script(async |cluster| {
        let ([first, second], _) = pair(cluster, EXPIRING).await;
        for key in ["expired", "deleted"] {
            first.add(IDS, key, 5).await.unwrap();
        }
        second.command(IDS, "expired", expire_in(SECOND)).await.unwrap();
        second.command(IDS, "deleted", Command::Delete).await.unwrap();
        sleep(14 * MINUTE).await;
        assert_eq!(cluster.main.key_rows(), 3);
        sleep(3 * MINUTE).await;
        assert_eq!(cluster.main.key_rows(), 1);
        assert_eq!(
            [next(&first, "expired").await, next(&first, "deleted").await, next(&first, "old").await],
            [1, 1, 3]
        );
    });
}

async fn next_of_field(process: &Process, key: &str) -> u64 {
    process.transact(IDS, key, Some("f"), Command::Add(1)).await.unwrap().last
}

#[test]
fn the_fields_of_a_hash_are_swept_after_it_and_no_others() {
    script(async |cluster| {
        let ([first, second], _) = pair(cluster, EXPIRING).await;
        for key in ["kept", "deleted"] {
            next_of_field(&first, key).await;
        }
        second.command(IDS, "deleted", Command::Delete).await.unwrap();
        assert_eq!(cluster.main.key_rows(), 5);
        sleep(20 * MINUTE).await;
        assert_eq!((cluster.main.key_rows(), next_of_field(&second, "kept").await), (3, 2));
    });
}

#[test]
fn a_field_is_put_back_by_its_node_and_skips_without_it() {
    for (is_killed, expected) in [(false, 3), (true, 1001)] {
        script(async |cluster| {
            let ([first, second], replica) = pair(cluster, EXPIRING).await;
            for _ in 0..2 {
                next_of_field(&first, "hash").await;
            }
            if is_killed {
                first.kill();
            }
            fail_over(cluster, replica).await;
            assert_eq!(next_of_field(&second, "hash").await, expected);
        });
    }
}

#[test]
fn a_swept_period_is_not_begun_again_by_a_node_whose_clock_is_behind() {
    script(async |cluster| {
        cluster.define(IDS, DAILY);
        let first = boot(cluster).await;
        let before = first.add(IDS, "old", 5).await.unwrap();
        first.add_to_many(IDS, 3000).await.unwrap();
        first.stop().await;
        sleep(4 * DAY).await;
        let second = boot(cluster).await;
        second.add(IDS, "new", 1).await.unwrap();
        sleep(3 * MINUTE).await;
        // So far the date may be a wrong one.
        assert_eq!(cluster.main.key_rows(), 3002);
        second.stop().await;
        sleep(2 * DAY).await;
        boot(cluster).await.add(IDS, "new", 1).await.unwrap();
        sleep(3 * MINUTE).await;
        assert_eq!(cluster.main.key_rows(), 2);

        let behind = cluster.machine();
        behind.set_clock(-6 * DAY.cast_signed());
        assert!(behind.start().await.unwrap().add(IDS, "old", 1).await.unwrap() > before);
    });
}
