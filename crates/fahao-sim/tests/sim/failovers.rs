//! Each outcome of a store that loses writes, with no operator unless one is named.

use fahao_core::Code;
use fahao_core::counter::COUNTER_END;
use fahao_core::notation::Big;
use fahao_core::protocol::advance::Advance;
use fahao_core::protocol::recovery::Refusal;
use fahao_node::Outcome;
use fahao_sim::{Backup, Cluster, DAY, MINUTE, Process, SECOND, Weather, script, sleep};

use crate::loads::new_token;
use crate::{IDS, SNOWFLAKE, boot, code, next_within};

pub const STRICT: &str = r#"{"kind":"strict"}"#;
pub const MILLION: u64 = 1_000_000;

/// Two nodes that have drawn one ID each, and a replica that has all so far.
pub async fn pair(cluster: &Cluster, definition: &str) -> ([Process; 2], Backup) {
    cluster.main.set_stamped();
    cluster.define(IDS, definition);
    let nodes = [boot(cluster).await, boot(cluster).await];
    for node in &nodes {
        node.next(IDS).await.unwrap();
    }
    sleep(3 * SECOND).await;
    (nodes, cluster.main.backup())
}

/// The first ID after a recovery. A request before the node has noticed the failover would leave a gap.
pub async fn after_recovery(process: &Process) -> u64 {
    sleep(SECOND + 100).await;
    next_within(process, 15).await
}

pub async fn outcomes(process: &Process) -> Vec<Outcome> {
    process.recoveries().await.iter().rev().map(|recovery| recovery.outcome).collect()
}

#[test]
fn with_every_node_alive_nothing_is_skipped_and_a_newcomer_waits() {
    script(async |cluster| {
        let ([first, second], replica) = pair(cluster, STRICT).await;
        second.draw(IDS, 98).await.unwrap();
        cluster.main.fail_over(replica);
        let began_ms = cluster.unix_ms();
        assert_eq!(boot(cluster).await.next(IDS).await, Ok(101));
        assert_eq!(first.next(IDS).await, Ok(102));
        assert!(cluster.unix_ms() - began_ms < 5000);
        assert_eq!(outcomes(&first).await, [Outcome::Exact]);
    });
}

#[test]
fn buffered_kinds_see_no_error() {
    for definition in ["{}", SNOWFLAKE] {
        script(async |cluster| {
            let ([first, second], replica) = pair(cluster, definition).await;
            sleep(5 * SECOND).await;
            cluster.main.fail_over(replica);
            for _ in 0..200 {
                first.draw(IDS, 9).await.unwrap();
                second.draw(IDS, 9).await.unwrap();
                sleep(50).await;
            }
            assert_eq!(first.view().slot_rewinds, 0);
        });
    }
}

#[test]
fn a_dead_or_cut_off_node_is_skipped_for_once_and_in_every_counter() {
    for dies in [true, false] {
        script(async |cluster| {
            cluster.define("quiet", r#"{"kind":"strict","max":1000}"#);
            let ([first, second], replica) = pair(cluster, STRICT).await;
            second.draw(IDS, 98).await.unwrap();
            if dies {
                second.kill()
            } else {
                second.freeze()
            }
            cluster.main.fail_over(replica);
            let began_ms = cluster.unix_ms();
            assert_eq!(after_recovery(&first).await, 3 + MILLION);
            assert!(cluster.unix_ms() - began_ms < 15_000);
            assert_eq!(first.next("quiet").await, Ok(101));

            second.thaw();
            sleep(3 * SECOND).await;
            cluster.main.fail_over(cluster.main.backup());
            assert_eq!(after_recovery(&first).await, 4 + MILLION);
            assert_eq!(outcomes(&first).await.iter().filter(|outcome| **outcome == Outcome::Skip).count(), 1);
        });
    }
}

#[test]
fn new_nodes_with_empty_disks_skip_within_ten_minutes_and_refuse_later() {
    for (wait_ms, refusal) in [(9 * MINUTE, None), (11 * MINUTE, Some(Refusal::LongLoss))] {
        script(async |cluster| {
            let (nodes, replica) = pair(cluster, STRICT).await;
            nodes[0].draw(IDS, 98).await.unwrap();
            nodes.iter().for_each(Process::kill);
            cluster.main.fail_over(replica);
            sleep(wait_ms).await;
            let newcomer = boot(cluster).await;
            assert_eq!(newcomer.recoveries().await[0].refusal, refusal);
            if refusal.is_some() {
                assert_eq!(code(newcomer.next(IDS).await), Some(Code::StoreRewound));
                newcomer.reopen("main", None).await.unwrap();
            }
            assert_eq!(next_within(&newcomer, 3).await, 3 + wait_ms.div_ceil(10 * MINUTE) * MILLION);
        });
    }
}

#[test]
fn a_node_whose_joining_was_lost_is_missed_by_those_that_saw_it() {
    script(async |cluster| {
        let ([first, _second], replica) = pair(cluster, STRICT).await;
        let third = boot(cluster).await;
        third.draw(IDS, 98).await.unwrap();
        sleep(2 * SECOND).await;
        third.stop().await;
        cluster.main.fail_over(replica);
        assert_eq!(after_recovery(&first).await, 3 + MILLION);
        assert_eq!(first.recoveries().await[0].unnamed, 1);
    });
}

#[test]
fn a_skip_that_a_second_failover_loses_is_made_twice() {
    script(async |cluster| {
        let ([first, second], replica) = pair(cluster, STRICT).await;
        second.kill();
        cluster.main.fail_over(replica.clone());
        let third = boot(cluster).await;
        assert_eq!(third.next(IDS).await, Ok(3 + MILLION));
        sleep(2 * SECOND).await;
        third.kill();
        cluster.main.fail_over(replica);
        assert_eq!(after_recovery(&first).await, 4 + 2 * MILLION);
    });
}

#[test]
fn changes_in_the_lost_writes_are_put_back() {
    script(async |cluster| {
        cluster.add_other_stores();
        for name in ["advanced", "moved", "retired"] {
            cluster.define(name, STRICT);
        }
        let ([first, _second], replica) = pair(cluster, STRICT).await;
        first.create("created", STRICT).await.unwrap();
        first.draw("created", 7).await.unwrap();
        first.advance("advanced", Advance::To(Big(500))).await.unwrap();
        first.relocate("moved", "other").await.unwrap();
        first.draw("moved", 7).await.unwrap();
        first.retire("retired").await.unwrap();
        new_token(&first, "late").await;
        cluster.main.fail_over(replica);

        let newcomer = boot(cluster).await;
        first.kill();
        assert!(cluster.main.counter_values().contains(&COUNTER_END), "the moved counter is sealed again");
        let rights = newcomer.with_node(async |node| node.tokens.list().await).await.unwrap();
        assert_eq!(rights.len(), 1);
        for (name, id) in [("created", 8), ("advanced", 500), ("moved", 8)] {
            assert_eq!(newcomer.next(name).await, Ok(id), "{name}");
        }
        assert_eq!(code(newcomer.next("retired").await), Some(Code::UnknownSequence));
    });
}

#[test]
fn a_ceiling_outlives_a_lost_definition() {
    script(async |cluster| {
        let ([first, second], replica) = pair(cluster, STRICT).await;
        second.create("late", STRICT).await.unwrap();
        second.draw("late", 7).await.unwrap();
        sleep(2 * SECOND).await;
        second.kill();
        cluster.main.fail_over(replica);
        after_recovery(&first).await;
        first.create("late", STRICT).await.unwrap();
        assert_eq!(first.next("late").await, Ok(8 + MILLION));
    });
}

#[test]
fn on_loss_refuse_stops_that_counter_alone_until_it_is_advanced_or_its_period_ends() {
    script(async |cluster| {
        cluster.define(
            "daily",
            r#"{"kind":"strict","on_loss":"refuse","reset":"daily","format":"{date:%Y%m%d}{id:9}"}"#,
        );
        cluster.define("other", STRICT);
        let ([first, second], replica) = pair(cluster, r#"{"kind":"strict","on_loss":"refuse"}"#).await;
        let third = boot(cluster).await;
        third.next(IDS).await.unwrap();
        second.draw(IDS, 97).await.unwrap();
        second.kill();
        cluster.main.fail_over(replica);
        for _ in 0..1500 {
            let (one, other) = tokio::join!(first.next(IDS), third.next(IDS));
            assert!(one.is_err() && other.is_err());
            sleep(10).await;
        }
        assert_eq!(
            [code(first.next(IDS).await), code(first.next("daily").await)],
            [Some(Code::StoreRewound); 2]
        );
        assert_eq!(first.next("other").await, Ok(1 + MILLION));
        first.advance(IDS, Advance::To(Big(500))).await.unwrap();
        assert_eq!(first.next(IDS).await, Ok(500));
        first.freeze();
        third.kill();
        sleep(DAY).await;
        first.thaw();
        first.next("daily").await.unwrap();
    });
}

#[test]
fn a_missing_nodes_worker_numbers_stay_its_own() {
    script(async |cluster| {
        cluster.main.set_stamped();
        cluster.define(IDS, SNOWFLAKE);
        let first = boot(cluster).await;
        let replica = cluster.main.backup();
        let machine = cluster.machine();
        let second = machine.start().await.unwrap();
        let worker = async |process: &Process| cluster.decode(IDS, next_within(process, 15).await).0.worker;
        assert_eq!(worker(&second).await, 1);
        sleep(2 * SECOND).await;
        machine.set_weather(Weather::Down);
        cluster.main.fail_over(replica);
        assert!(worker(&boot(cluster).await).await >= 512);
        assert_eq!([worker(&first).await, worker(&second).await], [0, 1]);
        machine.set_weather(Weather::Fine);
        sleep(20 * SECOND).await;
        assert_eq!(second.view().slot_rewinds, 0);
    });
}

#[test]
fn a_restore_or_a_wipe_stops_every_node_until_one_command_reopens_the_store() {
    for (wipes, is_stamped) in [(false, true), (false, false), (true, true), (true, false)] {
        script(async |cluster| {
            if is_stamped {
                cluster.main.set_stamped();
            }
            cluster.define(IDS, r#"{"step":10,"max_step":10,"margin":100}"#);
            let [first, second] = [boot(cluster).await, boot(cluster).await];
            let backup = if wipes { Backup::default() } else { cluster.main.backup() };
            let last = *second.draw(IDS, 95).await.unwrap().last().unwrap();
            sleep(3 * SECOND).await;
            cluster.main.restore(backup);
            if is_stamped {
                cluster.main.rebuild();
            }
            if !wipes && !is_stamped {
                sleep(2 * SECOND).await;
            }
            let newcomer = boot(cluster).await;
            sleep(2 * SECOND).await;
            for process in [&first, &second, &newcomer] {
                let refusal = process.next(IDS).await.unwrap_err();
                assert!(refusal.message().contains("fahao store reopen main"), "{refusal}");
            }

            assert!(newcomer.reopen("main", Some(5000)).await.unwrap().refused.is_some());
            assert!(first.reopen("main", Some(5000)).await.unwrap().refused.is_none());
            for process in [&first, &second, &newcomer] {
                assert!((last + 5000..last + 5200).contains(&next_within(process, 5).await));
            }
        });
    }
}

#[test]
fn tables_rebuilt_during_the_recovery_from_a_long_outage_are_not_taken_for_a_restore() {
    script(async |cluster| {
        cluster.main.set_stamped();
        cluster.define(IDS, STRICT);
        let machine = cluster.machine();
        let node = machine.start().await.unwrap();
        let id = node.next(IDS).await.unwrap();
        machine.set_weather(Weather::Down);
        sleep(60 * SECOND).await;
        cluster.main.fail_over(cluster.main.backup());
        machine.set_weather(Weather::Fine);
        sleep(1500).await;
        cluster.main.rebuild();
        assert_eq!(after_recovery(&node).await, id + 1);
        assert_eq!(outcomes(&node).await, [Outcome::Exact]);
    });
}

#[test]
fn a_node_that_missed_a_recovery_does_not_take_the_next_restart_for_a_restore() {
    script(async |cluster| {
        let ([first, second], replica) = pair(cluster, STRICT).await;
        sleep(9 * SECOND).await;
        second.freeze();
        cluster.main.fail_over(replica);
        let id = after_recovery(&first).await;
        first.freeze();
        cluster.main.restart();
        second.thaw();
        sleep(SECOND).await;
        first.thaw();
        assert_eq!(next_within(&second, 5).await, id + 1);
    });
}
