//! What each event costs a fleet that has a witness.

use fahao_core::Code;
use fahao_core::ledger::Act;
use fahao_core::protocol::recovery::Refusal;
use fahao_sim::{Backup, Cluster, DAY, MINUTE, Process, SECOND, Weather, script, sleep};

use crate::failovers::{STRICT, after_recovery};
use crate::outcomes::{Cost, Fleet};
use crate::{IDS, boot, code, next_within, snowflake};

const SMALL: &str = r#"{"kind":"strict","margin":20}"#;

async fn witnessed(cluster: &Cluster) -> Fleet {
    cluster.add_witness();
    Fleet::start(cluster).await
}

/// One node on a store with a witness.
async fn alone(cluster: &Cluster, definition: &str) -> Process {
    cluster.main.set_stamped();
    cluster.add_witness();
    cluster.define(IDS, definition);
    boot(cluster).await
}

#[test]
fn a_failover_a_fail_back_and_a_restart_cost_nothing_with_every_node_alive() {
    script(async |cluster| {
        let mut fleet = witnessed(cluster).await;
        let old = cluster.main.fail_over(fleet.lagging(cluster).await);
        assert_eq!(fleet.cost_after(5).await, Cost::NoSkip);
        cluster.main.fail_back(&old);
        assert_eq!(fleet.cost_after(5).await, Cost::NoSkip);
        cluster.main.restart();
        assert_eq!(fleet.cost_after(5).await, Cost::NoSkip);
    });
}

#[test]
fn for_a_dead_node_a_ledger_is_held_only_if_it_has_lost_an_entry_or_a_void() {
    for (loses, cost) in [("nothing", Cost::SkipButTheLedger), ("entry", Cost::Skip), ("void", Cost::Skip)] {
        script(async |cluster| {
            let mut fleet = witnessed(cluster).await;
            let replica = cluster.main.backup();
            let dying = fleet.nodes.pop().unwrap();
            fleet.work().await;
            match loses {
                "entry" => _ = dying.assign("ledger", "lost").await.unwrap(),
                "void" => _ = dying.enter("ledger", None, "1", Act::Void("no".into())).await.unwrap(),
                _ => {}
            }
            dying.kill();
            cluster.main.fail_over(replica);
            assert_eq!(fleet.cost_after(15).await, cost);
        });
    }
}

#[test]
fn after_a_fail_back_with_a_dead_node_a_ledger_is_held_even_if_it_has_as_many_entries() {
    script(async |cluster| {
        let mut fleet = witnessed(cluster).await;
        let replica = cluster.main.backup();
        crate::ledgers::assign_unheard(cluster, &fleet.nodes[1], ("ledger", "unheard")).await;
        fleet.machines[1].set_weather_to(&cluster.witness, Weather::Down);
        let old = cluster.main.fail_over(replica);
        sleep(SECOND).await;
        fleet.machines[1].set_weather(Weather::Fine);
        sleep(5 * SECOND).await;
        assert_eq!(fleet.nodes[1].assign("ledger", "heard").await.as_deref(), Ok("3"));
        fleet.machines[1].kill();
        cluster.main.fail_back(&old);
        assert_eq!(fleet.cost_after(15).await, Cost::Skip);
    });
}

#[test]
fn killing_every_node_costs_nothing_only_on_a_store_that_has_a_stamp() {
    for (is_stamped, cost) in [(true, Cost::NoSkip), (false, Cost::SkipButTheLedger)] {
        script(async |cluster| {
            cluster.add_witness();
            let mut fleet =
                if is_stamped { Fleet::start(cluster).await } else { Fleet::start_unstamped(cluster).await };
            fleet.nodes[1] = fleet.machines[1].start().await.unwrap();
            assert_eq!(fleet.cost_after(0).await, Cost::NoSkip, "a living node vouches for the store");
            fleet.restart().await;
            assert_eq!(fleet.cost_after(0).await, cost);
        });
    }
}

#[test]
fn after_a_power_cut_no_disk_vouches_for_the_store_but_ledgers_go_on() {
    script(async |cluster| {
        let mut fleet = witnessed(cluster).await;
        fleet.machines.iter().for_each(|machine| machine.cut_power());
        cluster.main.restart();
        sleep(DAY).await;
        fleet.restart().await;
        assert_eq!(fleet.cost_after(0).await, Cost::SkipButTheLedger);
    });
}

#[test]
fn after_a_clean_stop_a_store_at_another_address_costs_nothing_even_with_new_disks() {
    script(async |cluster| {
        let mut fleet = witnessed(cluster).await;
        fleet.stop().await;
        fleet.lose_disks();
        cluster.main.relocate();
        sleep(DAY).await;
        fleet.restart().await;
        assert_eq!(fleet.cost_after(0).await, Cost::NoSkip);
    });
}

#[test]
fn a_restore_that_nothing_survives_is_held_and_reopened_without_a_guess() {
    for (is_stamped, is_emptied) in [(true, false), (true, true), (false, false), (false, true)] {
        script(async |cluster| {
            cluster.add_witness();
            cluster.define(IDS, SMALL);
            let mut fleet =
                if is_stamped { Fleet::start(cluster).await } else { Fleet::start_unstamped(cluster).await };
            fleet.stop().await;
            let backup = if is_emptied { Backup::default() } else { cluster.main.backup() };
            fleet.restart().await;
            fleet.work().await;
            let last = fleet.nodes[0].draw(IDS, 5000).await.unwrap()[4999];
            fleet.nodes[0].create("late", STRICT).await.unwrap();
            fleet.nodes[0].next("late").await.unwrap();
            fleet.lose_disks();
            cluster.main.restore(backup);
            sleep(DAY).await;
            fleet.restart().await;
            assert_eq!(fleet.cost_after(0).await, Cost::Held);
            fleet.nodes[0].reopen("main", None).await.unwrap();
            assert_eq!(fleet.cost_after(2).await, Cost::Skip);
            assert!((last..4 * last).contains(&fleet.nodes[1].next(IDS).await.unwrap()));
            assert!(fleet.nodes[1].next("late").await.unwrap() > 1);
        });
    }
}

#[test]
fn a_copy_that_lacks_only_a_farewell_a_raise_or_a_quiet_minute_is_noticed() {
    for lacks in ["farewell", "raise", "minute"] {
        script(async |cluster| {
            let mut fleet = witnessed(cluster).await;
            sleep(3 * SECOND).await;
            let backup = cluster.main.backup();
            match lacks {
                "farewell" => fleet.stop().await,
                "raise" => fleet.work().await,
                _ => sleep(MINUTE).await,
            }
            fleet.lose_disks();
            cluster.main.restore(backup);
            fleet.restart().await;
            assert_eq!(fleet.cost_after(0).await, Cost::Held);
        });
    }
}

#[test]
fn a_snapshot_of_the_whole_machine_is_held_or_skips_although_its_disk_vouches_for_it() {
    for (lacks_a_mark, cost) in [(true, Cost::Held), (false, Cost::SkipButTheLedger)] {
        script(async |cluster| {
            let mut fleet = witnessed(cluster).await;
            sleep(3 * SECOND).await;
            let (backup, disks) =
                (cluster.main.backup(), fleet.machines.each_ref().map(|machine| machine.snapshot()));
            if lacks_a_mark {
                fleet.work().await
            } else {
                _ = fleet.nodes[0].next("strict").await.unwrap()
            }
            fleet.machines.iter().zip(disks).for_each(|(machine, disk)| machine.restore(disk));
            cluster.main.restore(backup);
            cluster.main.restart();
            fleet.restart().await;
            assert_eq!(fleet.cost_after(0).await, cost);
        });
    }
}

#[test]
fn a_join_that_only_the_witness_has_seen_is_missed() {
    script(async |cluster| {
        let first = alone(cluster, SMALL).await;
        let replica = cluster.main.backup();
        first.freeze();
        let unseen = boot(cluster).await;
        unseen.draw(IDS, 500).await.unwrap();
        unseen.stop().await;
        cluster.main.fail_over(replica);
        first.thaw();
        assert!(after_recovery(&first).await > 500);
    });
}

#[test]
fn a_node_that_is_new_to_an_old_primary_does_not_join_it_unnoticed() {
    script(async |cluster| {
        let first = alone(cluster, SMALL).await;
        let old = cluster.main.fail_over(cluster.main.backup());
        after_recovery(&first).await;
        first.kill();
        cluster.main.fail_back(&old);
        assert!(after_recovery(&boot(cluster).await).await > 1);
    });
}

#[test]
fn two_primaries_repeat_nothing_and_one_is_held_in_the_end() {
    script(async |cluster| {
        cluster.define(IDS, SMALL);
        cluster.define("spread", r#"{"kind":"strict","keyed":true,"spread":["main","other"]}"#);
        cluster.add_other_stores();
        let fleet = witnessed(cluster).await;
        fleet.machines[1].set_route(Some(&cluster.main.fail_over(cluster.main.backup())));
        let mut served = [0; 2];
        for round in 0..300 {
            for (node, served) in fleet.nodes.iter().zip(&mut served) {
                let reference = format!("{round}-{served}");
                let keys = ["a", "b", "c"].map(|key| node.add("spread", key, 2));
                let rest = (node.next("snowflake"), node.assign("ledger", &reference));
                let (ids, ..) =
                    tokio::join!(node.draw(IDS, 30), futures_util::future::join_all(keys), rest.0, rest.1);
                *served += u32::from(ids.is_ok());
            }
            sleep(500).await;
        }
        assert!(
            served.iter().all(|served| *served > 0) && served.iter().any(|served| *served > 200),
            "{served:?}"
        );
        let mut refusals = Vec::new();
        for node in &fleet.nodes {
            refusals.extend(node.recoveries().await[0].refusal);
        }
        assert_eq!(refusals, [Refusal::TwoPrimaries]);
    });
}

#[test]
fn an_old_primary_neither_keeps_a_slot_nor_hands_one_out_twice() {
    script(async |cluster| {
        cluster.configure(|config| config.outage_budget = Some(std::time::Duration::from_secs(5)));
        cluster.main.set_stamped();
        cluster.add_witness();
        cluster.define(IDS, &snowflake(41, 0));
        let machine = cluster.machine();
        let holder = machine.start().await.unwrap();
        next_within(&holder, 5).await;
        machine.set_weather_to(&cluster.witness, Weather::Down);
        machine.set_route(Some(&cluster.main.fail_over(cluster.main.backup())));
        let (rival, mut served) = (boot(cluster).await, 0);
        for _ in 0..1500 {
            served += u32::from(tokio::join!(holder.draw(IDS, 8), rival.draw(IDS, 8)).1.is_ok());
            sleep(100).await;
        }
        assert!(served > 0);
    });
}

#[test]
fn a_skip_leaves_alone_the_slots_that_only_the_witness_knows() {
    script(async |cluster| {
        let first = alone(cluster, &snowflake(41, 5)).await;
        let backup = cluster.main.backup();
        first.kill();
        let mut workers = Vec::new();
        for _ in 0..6 {
            cluster.main.fail_over(backup.clone());
            let node = boot(cluster).await;
            workers.push(cluster.decode(IDS, next_within(&node, 15).await).0.worker);
            node.kill();
        }
        assert!(
            workers
                .iter()
                .all(|worker| cluster.main.record("slots", &format!("{IDS}\t0.{worker}")).is_object())
        );
    });
}

#[test]
fn counters_keys_and_snowflakes_outlast_ten_minutes_without_the_witness_and_ledgers_wait() {
    script(async |cluster| {
        cluster.define(IDS, SMALL);
        let fleet = witnessed(cluster).await;
        for round in 0..6 * 50 {
            if round == 6 * 40 {
                fleet
                    .machines
                    .iter()
                    .for_each(|machine| machine.set_weather_to(&cluster.witness, Weather::Silent));
            }
            for node in &fleet.nodes {
                node.draw(IDS, 30).await.unwrap();
                node.next("snowflake").await.unwrap();
                if round < 6 * 48 {
                    node.add("keys", "key", 30).await.unwrap();
                }
            }
            sleep(10 * SECOND).await;
        }
        assert_eq!(code(fleet.nodes[0].assign("ledger", "waits").await), Some(Code::StoreUnavailable));
    });
}

#[test]
fn a_running_fleet_takes_a_witness_on_once_all_nodes_have_it_and_then_refuses_a_node_without() {
    script(async |cluster| {
        let mut fleet = Fleet::start(cluster).await;
        let without = cluster.machine();
        cluster.add_witness();
        for index in 0..2 {
            fleet.nodes[index].stop().await;
            fleet.machines[index] = cluster.machine_in_place_of(&fleet.machines[index]);
            fleet.nodes[index] = fleet.machines[index].start().await.unwrap();
            assert_eq!(cluster.main.record("meta", "term-2")["witness"].is_u64(), index == 1);
            fleet.work().await;
        }
        let refusal = without.start().await.unwrap().next("strict").await.unwrap_err();
        assert!(refusal.message().contains("has a witness, and this node has none"), "{refusal}");
    });
}

#[test]
fn one_command_replaces_or_removes_a_witness_that_is_gone() {
    for is_replaced in [true, false] {
        script(async |cluster| {
            let mut fleet = witnessed(cluster).await;
            cluster.witness.restore(Backup::default());
            sleep(30 * SECOND).await;
            let refusal = fleet.nodes[0].next("strict").await.unwrap_err();
            assert!(refusal.message().contains("fahao store witness main"), "{refusal}");
            if !is_replaced {
                cluster.configure(|config| config.witness = None);
                fleet.machines =
                    fleet.machines.each_ref().map(|machine| cluster.machine_in_place_of(machine));
                fleet.restart().await;
            }
            let changed =
                fleet.nodes[0].with_node(async |node| node.recovery.change_witness("main").await).await;
            assert_eq!(changed.unwrap().is_some(), is_replaced);
            assert_eq!(fleet.cost_after(2).await, Cost::NoSkip);
        });
    }
}

#[test]
fn a_held_store_whose_witness_is_gone_stays_held_under_a_new_one() {
    script(async |cluster| {
        let mut fleet = witnessed(cluster).await;
        cluster.main.restore(fleet.lagging(cluster).await);
        cluster.witness.restore(Backup::default());
        sleep(2 * SECOND).await;
        fleet.nodes[0].with_node(async |node| node.recovery.change_witness("main").await).await.unwrap();
        assert_eq!(fleet.cost_after(2).await, Cost::Held);
        fleet.nodes[0].reopen("main", None).await.unwrap();
        assert_eq!(fleet.cost_after(2).await, Cost::Skip);
    });
}

#[test]
fn an_empty_store_at_another_address_does_not_pass_for_a_new_one() {
    script(async |cluster| {
        alone(cluster, STRICT).await.draw(IDS, 9).await.unwrap();
        cluster.main.restore(Backup::default());
        cluster.configure(|config| config.store = "other".into());
        assert_eq!(code(boot(cluster).await.next(IDS).await), Some(Code::StoreRewound));
    });
}

#[test]
fn a_witness_that_comes_back_is_not_trusted_for_the_time_that_it_missed() {
    script(async |cluster| {
        let mut fleet = witnessed(cluster).await;
        let mut backup = Backup::default();
        for witness in [None, Some("witness".to_owned())] {
            fleet.stop().await;
            cluster.configure(|config| config.witness = witness.clone());
            fleet.machines = fleet.machines.each_ref().map(|machine| cluster.machine_in_place_of(machine));
            fleet.restart().await;
            fleet.nodes[0].with_node(async |node| node.recovery.change_witness("main").await).await.unwrap();
            if witness.is_none() {
                backup = fleet.lagging(cluster).await;
            }
        }
        fleet.lose_disks();
        cluster.main.restore(backup);
        fleet.restart().await;
        fleet.nodes[0].reopen("main", None).await.unwrap();
        assert_eq!(code(fleet.nodes[0].assign("ledger", "new").await), Some(Code::StoreRewound));
    });
}

#[test]
fn a_slow_witness_does_not_keep_a_store_closed() {
    script(async |cluster| {
        let fleet = witnessed(cluster).await;
        fleet
            .machines
            .iter()
            .for_each(|machine| machine.set_weather_to(&cluster.witness, Weather::Slow(1200)));
        cluster.main.fail_over(cluster.main.backup());
        sleep(MINUTE).await;
        assert!(fleet.nodes[0].view().stores[0].healthy);
    });
}

#[test]
fn an_entry_that_an_old_primary_never_showed_gives_way_to_the_one_that_the_new_primary_did() {
    script(async |cluster| {
        let fleet = witnessed(cluster).await;
        let replica = cluster.main.backup();
        crate::ledgers::assign_unheard(cluster, &fleet.nodes[1], ("ledger", "unheard")).await;
        fleet.nodes[1].kill();
        let old = cluster.main.fail_over(replica);
        sleep(15 * SECOND).await;
        assert_eq!(fleet.nodes[0].assign("ledger", "heard").await.as_deref(), Ok("3"));
        fleet.nodes[0].kill();
        cluster.main.fail_back(&old);
        let node = boot(cluster).await;
        assert_eq!(code(node.assign("ledger", "unheard").await), Some(Code::StoreRewound));
        node.tend_ledger("ledger").await.unwrap();
        assert_eq!(node.assign("ledger", "unheard").await.as_deref(), Ok("4"));
    });
}

#[test]
fn a_member_is_in_no_new_term_until_it_has_joined_that_in_the_witness() {
    script(async |cluster| {
        let fleet = witnessed(cluster).await;
        fleet.machines[1].set_weather_to(&cluster.witness, Weather::Down);
        cluster.main.restart();
        sleep(6 * SECOND).await;
        let is_in: Vec<_> = fleet.nodes.iter().map(|node| node.view().stores[0].healthy).collect();
        assert_eq!(is_in, [true, false]);
    });
}

#[test]
fn a_judge_closes_anew_if_the_witness_has_named_another_term_since_the_closing() {
    script(async |cluster| {
        let fleet = witnessed(cluster).await;
        let old = cluster.main.fail_over(cluster.main.backup());
        fleet.machines[1].set_route(Some(&old));
        sleep(2 * SECOND).await;
        old.restart();
        sleep(2 * SECOND).await;
        let closed = old.record("meta", "term-2")["id"].clone();
        sleep(12 * SECOND).await;
        let opened = old.record("meta", "term-2");
        assert!(opened["state"] == "open" && opened["id"] != closed, "{opened}");
    });
}

#[test]
fn the_skip_of_spread_keys_is_not_taken_by_an_old_primary_too() {
    script(async |cluster| {
        cluster.add_other_stores();
        let first = alone(cluster, r#"{"kind":"strict","keyed":true,"spread":["main","other"]}"#).await;
        let machine = cluster.machine();
        let (second, keys) = (machine.start().await.unwrap(), ["a", "b", "c", "d", "e", "f"]);
        for key in keys {
            second.add(IDS, key, 1).await.unwrap();
        }
        sleep(3 * SECOND).await;
        machine.set_route(Some(&cluster.main.fail_over(cluster.main.backup())));
        sleep(13 * SECOND).await;
        for key in keys {
            let number = first.add(IDS, key, 1).await;
            assert!(number.is_err() || second.add(IDS, key, 1).await != number, "{key}");
        }
    });
}
