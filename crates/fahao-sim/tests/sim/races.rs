//! Failovers at the worst moment. Each script needs one rule of recovery, and fails without it.

use std::time::Duration;

use fahao_core::Code;
use fahao_node::Outcome;
use fahao_sim::{Cluster, MINUTE, Process, SECOND, Weather, script, sleep};

use crate::failovers::{MILLION, STRICT, after_recovery, outcomes, pair};
use crate::{IDS, boot, code, next_within, snowflake, until};

/// A node that has drawn 98 IDs, and whose joining no other has seen yet.
async fn latecomer(cluster: &Cluster, others: &[Process]) -> Process {
    others.iter().for_each(Process::freeze);
    let process = boot(cluster).await;
    process.draw(IDS, 98).await.unwrap();
    process.freeze();
    process
}

#[test]
fn a_node_that_nobody_saw_join_has_two_seconds_to_come_forward() {
    script(async |cluster| {
        let (nodes, replica) = pair(cluster, STRICT).await;
        let unseen = latecomer(cluster, &nodes).await;
        sleep(SECOND).await;
        cluster.main.fail_over(replica);
        nodes.iter().for_each(Process::thaw);
        sleep(1500).await;
        unseen.thaw();
        sleep(100).await;
        assert_eq!(next_within(&nodes[0], 5).await, 101);
        assert_eq!(nodes[0].recoveries().await[0].answered.len(), 3);
    });
}

#[test]
fn one_that_comes_later_drops_what_it_holds() {
    script(async |cluster| {
        let (nodes, replica) = pair(cluster, "{}").await;
        let unseen = latecomer(cluster, &nodes).await;
        cluster.main.fail_over(replica);
        nodes.iter().for_each(Process::thaw);
        sleep(5 * SECOND).await;
        unseen.thaw();
        sleep(2 * SECOND).await;
        assert!(next_within(&unseen, 5).await > 3000);
    });
}

#[test]
fn a_listed_node_has_eight_seconds() {
    script(async |cluster| {
        let ([first, second], replica) = pair(cluster, STRICT).await;
        second.freeze();
        cluster.main.fail_over(replica);
        sleep(8 * SECOND).await;
        second.thaw();
        assert_eq!(after_recovery(&first).await, 3);
        assert_eq!(outcomes(&first).await, [Outcome::Exact]);
    });
}

#[test]
fn an_empty_roster_proves_nothing_after_a_failover() {
    script(async |cluster| {
        let (nodes, _) = pair(cluster, STRICT).await;
        for node in &nodes {
            node.stop().await;
        }
        let replica = cluster.main.backup();
        latecomer(cluster, &[]).await.kill();
        cluster.main.fail_over(replica);
        assert_eq!(after_recovery(&boot(cluster).await).await, 3 + MILLION);
    });
}

#[test]
fn a_grant_that_arrives_after_the_store_was_reopened_is_abandoned() {
    script(async |cluster| {
        cluster.define(IDS, STRICT);
        cluster.configure(|config| config.store_timeout = Duration::from_secs(60));
        let machine = cluster.machine();
        let process = machine.start().await.unwrap();
        process.next(IDS).await.unwrap();
        let backup = cluster.main.backup();
        sleep(2500).await;
        machine.set_weather(Weather::Slow(4500));
        let restore = async {
            sleep(10).await;
            machine.set_weather(Weather::Fine);
            cluster.main.restore(backup);
            while process.reopen("main", Some(50)).await.unwrap().refused.is_none() {
                sleep(100).await;
            }
        };
        assert_eq!(code(tokio::join!(process.draw(IDS, 98), restore).0), Some(Code::StoreUnavailable));
        assert_eq!(process.next(IDS).await, Ok(2 + MILLION));
    });
}

#[test]
fn a_strike_off_that_strays_onto_the_new_primary_excuses_nobody() {
    for failover_ms in (0..4000).step_by(50) {
        script(async |cluster| {
            let ([first, second], _) = pair(cluster, STRICT).await;
            first.stop().await;
            let replica = cluster.main.backup();
            second.draw(IDS, 98).await.unwrap();
            second.kill();
            sleep(3 * MINUTE).await;
            let machine = cluster.machine();
            machine.set_weather(Weather::Slow(100));
            let fail_over = async {
                sleep(failover_ms).await;
                cluster.main.fail_over(replica);
            };
            let striker = tokio::join!(machine.start(), fail_over).0.unwrap();
            assert!(after_recovery(&striker).await > MILLION);
        });
    }
}

#[test]
fn a_term_opens_only_on_a_server_that_has_its_skip() {
    script(async |cluster| {
        cluster.main.set_stamped();
        cluster.define(IDS, STRICT);
        let machine = cluster.machine();
        let decider = machine.start().await.unwrap();
        let replica = cluster.main.backup();
        let gone = boot(cluster).await;
        gone.draw(IDS, 98).await.unwrap();
        sleep(2 * SECOND).await;
        gone.kill();
        machine.set_weather(Weather::Slow(20));
        cluster.main.fail_over(replica);

        until(|| cluster.main.record("meta", "term-2")["state"]["closed"]["judged"].is_number()).await;
        let replica = cluster.main.backup();
        until(|| cluster.main.record("recoveries", "1").is_object()).await;
        cluster.main.fail_over(replica);
        assert!(after_recovery(&decider).await > MILLION);
    });
}

#[test]
fn a_claim_that_strayed_onto_the_new_primary_frees_no_ticks() {
    for phase_ms in (0..3000).step_by(300) {
        script(async |cluster| {
            cluster.main.set_stamped();
            cluster.configure(|config| config.outage_budget = Some(Duration::from_secs(8)));
            cluster.define(IDS, &snowflake(41, 0));
            let holder = boot(cluster).await;
            holder.next(IDS).await.unwrap();
            let rival = boot(cluster).await;
            assert_eq!(code(rival.next(IDS).await), Some(Code::NoWorker));
            sleep(2 * SECOND).await;
            let replica = cluster.main.backup();
            sleep(12 * SECOND + phase_ms).await;
            cluster.main.fail_over(replica);
            for _ in 0..100 {
                _ = tokio::join!(holder.draw(IDS, 8), rival.draw(IDS, 8));
                sleep(100).await;
            }
        });
    }
}

#[test]
fn a_node_that_thaws_after_its_lease_looks_at_the_store_before_it_takes_a_grant() {
    script(async |cluster| {
        let ([first, second], _) = pair(cluster, STRICT).await;
        second.freeze();
        let backup = cluster.main.backup();
        first.draw(IDS, 98).await.unwrap();
        sleep(11 * SECOND).await;
        cluster.main.restore(backup);
        sleep(2 * SECOND).await;
        second.thaw();
        assert_eq!(code(second.next(IDS).await), Some(Code::StoreRewound));
    });
}

#[test]
fn a_term_that_lacks_a_join_is_closed_although_every_beat_is_there() {
    script(async |cluster| {
        let ([first, _second], backup) = pair(cluster, STRICT).await;
        boot(cluster).await.stop().await;
        sleep(2 * SECOND).await;
        cluster.main.restore_space("meta", backup);
        sleep(2 * SECOND).await;
        assert_eq!(code(first.next(IDS).await), Some(Code::StoreRewound));
    });
}

#[test]
fn answers_on_a_server_that_was_left_count_for_nothing_when_it_is_met_again() {
    script(async |cluster| {
        let ([first, second], _) = pair(cluster, STRICT).await;
        cluster.main.fail_over(cluster.main.backup());
        sleep(1500).await;
        let left = cluster.main.fail_over(cluster.main.backup());
        sleep(5 * SECOND).await;
        second.draw(IDS, 98).await.unwrap();
        cluster.main.fail_back(&left);
        assert_eq!(after_recovery(&first).await, 101);
    });
}

#[test]
fn answers_on_a_server_that_was_left_count_for_nothing_when_only_a_later_node_meets_it() {
    script(async |cluster| {
        let (nodes, _) = pair(cluster, STRICT).await;
        cluster.main.fail_over(cluster.main.backup());
        sleep(1500).await;
        let left = cluster.main.fail_over(cluster.main.backup());
        sleep(5 * SECOND).await;
        nodes[1].draw(IDS, 98).await.unwrap();
        let later = boot(cluster).await;
        sleep(3 * SECOND).await;
        nodes.iter().for_each(|node| node.kill());
        cluster.main.fail_back(&left);
        assert!(after_recovery(&later).await > MILLION);
    });
}

#[test]
fn a_fail_back_between_two_readings_is_no_further_change_of_server() {
    for fail_back_ms in (0..1500).step_by(100) {
        script(async |cluster| {
            cluster.main.set_stamped();
            cluster.define(IDS, STRICT);
            let machine = cluster.machine();
            let (slow, _other) = (machine.start().await.unwrap(), boot(cluster).await);
            slow.next(IDS).await.unwrap();
            machine.set_weather(Weather::Slow(100));
            let replica = cluster.main.backup();
            cluster.main.fail_over(replica.clone());
            sleep(1200).await;
            let left = cluster.main.fail_over(replica);
            sleep(fail_back_ms).await;
            cluster.main.fail_back(&left);
            assert_eq!(after_recovery(&slow).await, 2);
        });
    }
}

#[test]
fn answers_in_a_dump_count_for_nothing() {
    script(async |cluster| {
        let (nodes, replica) = pair(cluster, STRICT).await;
        cluster.main.fail_over(replica);
        sleep(1500).await;
        let dump = cluster.main.backup();
        sleep(5 * SECOND).await;
        nodes[1].draw(IDS, 98).await.unwrap();
        nodes.iter().for_each(|node| node.kill());
        cluster.main.restore(dump);
        cluster.main.rebuild();
        assert!(after_recovery(&boot(cluster).await).await > MILLION);
    });
}

#[test]
fn an_old_dump_of_a_closed_term_is_held() {
    script(async |cluster| {
        let (nodes, replica) = pair(cluster, STRICT).await;
        cluster.main.fail_over(replica);
        sleep(1500).await;
        let dump = cluster.main.backup();
        sleep(30 * MINUTE).await;
        nodes.iter().for_each(|node| node.kill());
        cluster.main.restore(dump);
        cluster.main.rebuild();
        let newcomer = boot(cluster).await;
        sleep(30 * SECOND).await;
        assert_eq!(code(newcomer.next(IDS).await), Some(Code::StoreRewound));
    });
}

#[test]
fn an_operators_skip_that_a_failover_loses_is_made_again() {
    script(async |cluster| {
        cluster.define("quiet", STRICT);
        let ([first, _second], replica) = pair(cluster, STRICT).await;
        first.with_node(async |node| node.recovery.close("main", false).await).await.unwrap();
        first.reopen("main", None).await.unwrap();
        cluster.main.fail_over(replica);
        after_recovery(&first).await;
        assert!(first.next("quiet").await.unwrap() > MILLION);
    });
}

#[test]
fn a_sign_off_for_a_dead_node_that_strays_onto_the_new_primary_excuses_nobody() {
    for failover_ms in (0..2000).step_by(50) {
        script(async |cluster| {
            let ([first, _second], _) = pair(cluster, STRICT).await;
            let machine = cluster.machine();
            let dying = machine.start().await.unwrap();
            sleep(3 * SECOND + 300).await;
            let replica = cluster.main.backup();
            dying.draw(IDS, 98).await.unwrap();
            machine.cut_power();
            machine.set_weather(Weather::Slow(100));
            let fail_over = async {
                sleep(failover_ms).await;
                cluster.main.fail_over(replica);
            };
            tokio::join!(machine.start(), fail_over).0.unwrap();
            assert!(after_recovery(&first).await > MILLION);
        });
    }
}
