//! Who gets which worker number: crowds, stale owners and pools that run low.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use fahao_core::Code;
use fahao_sim::{Drive, MINUTE, SECOND, Weather, script, sleep};
use futures_util::future::join_all;

use crate::{IDS, SNOWFLAKE, boot, code, next_within, size, snowflake};

#[test]
fn sixteen_nodes_that_start_at_once_on_an_empty_store_get_sixteen_workers() {
    script(async |cluster| {
        cluster.define(IDS, &snowflake(41, 4));
        let worker = async |_| cluster.decode(IDS, boot(cluster).await.next(IDS).await.unwrap()).0.worker;
        let workers: BTreeSet<u64> = join_all((0..16).map(worker)).await.into_iter().collect();
        assert_eq!(workers, (0..16).collect());
    });
}

#[test]
fn a_new_node_that_cannot_reach_its_store_does_not_start() {
    script(async |cluster| {
        cluster.define(IDS, SNOWFLAKE);
        let machine = cluster.machine();
        machine.set_weather(Weather::Down);
        assert_eq!(code(machine.start().await), Some(Code::StoreUnavailable));
    });
}

#[test]
fn an_owner_that_returns_after_its_slot_was_taken_claims_afresh() {
    for is_frozen in [true, false] {
        script(async |cluster| {
            cluster.define(IDS, SNOWFLAKE);
            cluster.configure(|config| config.outage_budget = Some(Duration::from_secs(5)));
            let machine = cluster.machine();
            let stale = machine.start().await.unwrap();
            stale.next(IDS).await.unwrap();
            if is_frozen {
                stale.freeze()
            } else {
                machine.set_weather(Weather::Silent)
            }
            sleep(10 * SECOND).await;
            assert_eq!(cluster.decode(IDS, boot(cluster).await.next(IDS).await.unwrap()).0.worker, 0);
            stale.thaw();
            machine.set_weather(Weather::Fine);
            assert_eq!(cluster.decode(IDS, next_within(&stale, 5).await).0.worker, 1);
        });
    }
}

#[test]
fn a_late_release_leaves_the_slot_to_its_new_holder() {
    script(async |cluster| {
        cluster.define(IDS, &snowflake(41, 0));
        cluster.configure(|config| config.release_on_stop = true);
        let (stale, ahead) = (boot(cluster).await, cluster.machine());
        stale.next(IDS).await.unwrap();
        ahead.set_clock(10 * MINUTE as i64);
        cluster.main.set_clock(10 * MINUTE as i64);
        let successor = ahead.start().await.unwrap();
        successor.next(IDS).await.unwrap();
        stale.stop().await;
        sleep(5 * SECOND).await;
        assert_eq!(successor.view().slot_rewinds, 0);
    });
}

#[test]
fn a_release_that_is_broken_off_at_any_step_leaves_the_ticks_with_one_node() {
    for (steps, drive) in (0..12).map(|steps| (steps, Drive::Fine)).chain([(99, Drive::Failing)]) {
        script(async |cluster| {
            cluster.define(IDS, &snowflake(41, 0));
            cluster.configure(|config| config.release_on_stop = true);
            let machine = cluster.machine();
            let process = machine.start().await.unwrap();
            process.draw(IDS, 100).await.unwrap();
            machine.set_drive(drive);
            process.crash_after(steps);
            process.stop().await;
            machine.cut_power();
            machine.set_drive(Drive::Fine);
            machine.set_weather(Weather::Down);
            let both = [boot(cluster).await, machine.start().await.unwrap()];
            sleep(3 * SECOND).await;
            let outcomes = join_all(both.iter().map(|process| process.draw(IDS, 8))).await;
            assert!(outcomes.iter().any(Result::is_err), "{outcomes:?}");
        });
    }
}

#[test]
fn a_slot_that_is_released_unused_keeps_the_ticks_of_earlier_holders() {
    script(async |cluster| {
        cluster.configure(|config| config.release_on_stop = true);
        let (first, machine) = (boot(cluster).await, cluster.machine());
        first.create(IDS, &snowflake(41, 0)).await.unwrap();
        let before = first.draw(IDS, 2000).await.unwrap();
        first.stop().await;

        let second = machine.start().await.unwrap();
        machine.set_drive(Drive::Failing);
        assert_eq!(code(second.next(IDS).await), Some(Code::StoreUnavailable));
        machine.set_drive(Drive::Fine);
        second.stop().await;
        assert!(next_within(&boot(cluster).await, 0).await > before[1999]);
    });
}

#[test]
fn restarts_under_ever_new_names_do_not_drain_the_pool() {
    script(async |cluster| {
        cluster.define(IDS, &snowflake(41, 3));
        cluster.configure(|config| {
            (config.release_on_stop, config.outage_budget) = (true, Some(Duration::from_secs(3)));
        });
        let mut alive = VecDeque::new();
        for restart in 0..size(100, 1000) {
            let machine = cluster.machine();
            let process = machine.start().await.unwrap();
            next_within(&process, 0).await;
            alive.push_back((machine, process));
            match (alive.len() == 3).then(|| alive.pop_front()).flatten() {
                Some((machine, _)) if restart % 10 == 0 => machine.lose_disk(),
                Some((_, process)) => process.stop().await,
                None => {}
            }
            sleep(100).await;
        }
    });
}

#[test]
fn a_fifth_node_gets_no_worker_from_a_pool_of_four_until_one_is_released() {
    script(async |cluster| {
        cluster.define(IDS, &snowflake(41, 2));
        cluster.configure(|config| config.release_on_stop = true);
        let four = join_all((0..4).map(|_| boot(cluster))).await;
        sleep(SECOND).await;
        let fifth = boot(cluster).await;
        assert_eq!(code(fifth.next(IDS).await), Some(Code::NoWorker));
        four[2].stop().await;
        next_within(&fifth, 3).await;
    });
}

#[test]
fn a_number_too_wide_for_its_field_is_refused() {
    for (datacenter, worker, expected) in [(32, None, Code::BadRequest), (0, Some(32), Code::NoWorker)] {
        script(async |cluster| {
            cluster.define(IDS, r#"{"kind":"snowflake","layout":"twitter"}"#);
            cluster.configure(|config| (config.datacenter, config.worker) = (datacenter, worker));
            assert_eq!(code(boot(cluster).await.next(IDS).await), Some(expected));
        });
    }
}

#[test]
fn ids_drawn_slowly_spread_evenly_over_shards() {
    script(async |cluster| {
        cluster.define(IDS, SNOWFLAKE);
        let (process, mut shards) = (boot(cluster).await, [0; 8]);
        for _ in 0..1600 {
            shards[process.next(IDS).await.unwrap() as usize % 8] += 1;
            sleep(8).await;
        }
        assert!(shards.iter().all(|count| (140..260).contains(count)), "{shards:?}");
    });
}

#[test]
fn a_number_that_is_reserved_later_is_given_up_even_by_a_node_that_was_down() {
    script(async |cluster| {
        cluster.define(IDS, r#"{"kind":"snowflake","cached":true}"#);
        let machine = cluster.machine();
        let (running, stopped) = (boot(cluster).await, machine.start().await.unwrap());
        cluster.configure(|config| config.worker = Some(5));
        let pinned = boot(cluster).await;
        for process in [&running, &stopped, &pinned] {
            process.next(IDS).await.unwrap();
        }
        stopped.kill();
        running.patch(IDS, r#"{"reserved_workers":"0-9"}"#).await.unwrap();
        sleep(5 * SECOND).await;
        assert_eq!(cluster.decode(IDS, running.next(IDS).await.unwrap()).0.worker, 10);
        assert_eq!(code(pinned.next(IDS).await), Some(Code::NoWorker));
        let restarted = machine.start().await.unwrap();
        assert_eq!(cluster.decode(IDS, restarted.next(IDS).await.unwrap()).0.worker, 11);
    });
}
