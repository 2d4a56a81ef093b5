//! Moves that a failover cuts. A seal speaks only for the grants of its own server.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::counter::COUNTER_END;
use fahao_node::Outcome;
use fahao_sim::{Backup, Cluster, Machine, Process, SECOND, Weather, script, sleep};

use crate::failovers::{MILLION, STRICT, after_recovery, outcomes, pair};
use crate::{IDS, next_within, size, until};

/// Two nodes that have drawn an ID each, and a third whose calls take long enough to come between.
async fn fleet(cluster: &Cluster) -> ([Process; 2], Process, Arc<Machine>) {
    cluster.add_other_stores();
    cluster.configure(|config| config.store_timeout = Duration::from_secs(60));
    let (nodes, _) = pair(cluster, STRICT).await;
    let machine = cluster.machine();
    let mover = machine.start().await.unwrap();
    sleep(3 * SECOND).await;
    machine.set_weather(Weather::Slow(20));
    (nodes, mover, machine)
}

/// A replica from the moment at which a move has its handover, and no seal yet.
async fn before_the_seal(cluster: &Cluster) -> Backup {
    until(|| cluster.main.record("sequences", IDS)["moving_to"]["handover"] == 3).await;
    cluster.main.backup()
}

async fn until_sealed(cluster: &Cluster) {
    until(|| cluster.main.counter_values().contains(&COUNTER_END)).await;
}

/// The seal lands on a new primary that lacks 98 IDs of `drawer`, which is frozen then.
async fn seal_after_a_loss(cluster: &Cluster, mover: &Process, drawer: &Process) {
    let fail_over = async {
        let replica = before_the_seal(cluster).await;
        mover.freeze();
        drawer.draw(IDS, 98).await.unwrap();
        drawer.freeze();
        let has_target = || !cluster.other.counter_values().is_empty();
        mover.thaw();
        until(has_target).await;
        cluster.main.fail_over(replica);
        until_sealed(cluster).await;
    };
    assert!(tokio::join!(mover.relocate(IDS, "other"), fail_over).0.is_err());
}

#[test]
fn a_seal_that_strays_onto_the_new_primary_hands_over_above_what_was_lost() {
    script(async |cluster| {
        let ([first, second], mover, _) = fleet(cluster).await;
        seal_after_a_loss(cluster, &mover, &second).await;
        second.thaw();
        assert_eq!(after_recovery(&first).await, 101);
        assert_eq!(second.next(IDS).await, Ok(102));
        assert_eq!(outcomes(&first).await, [Outcome::Exact]);
    });
}

#[test]
fn a_skip_passes_through_a_seal() {
    script(async |cluster| {
        let ([first, second], mover, _) = fleet(cluster).await;
        seal_after_a_loss(cluster, &mover, &second).await;
        second.kill();
        assert!(after_recovery(&first).await > MILLION);
    });
}

#[test]
fn a_seal_on_the_old_primary_hands_over_above_what_the_other_granted() {
    script(async |cluster| {
        let ([first, second], mover, _) = fleet(cluster).await;
        let fail_over = async {
            let replica = before_the_seal(cluster).await;
            until_sealed(cluster).await;
            cluster.main.fail_over(replica)
        };
        let (moved, old) = tokio::join!(mover.relocate(IDS, "other"), fail_over);
        assert!(moved.is_err());
        assert_eq!(after_recovery(&second).await, 3);
        cluster.main.fail_back(&old);
        assert_eq!(after_recovery(&first).await, 4);
        assert_eq!(second.next(IDS).await, Ok(5));
    });
}

#[test]
fn a_move_is_not_finished_on_a_server_that_lacks_its_seal() {
    script(async |cluster| {
        let ([first, second], mover, machine) = fleet(cluster).await;
        let fail_over = async {
            let replica = before_the_seal(cluster).await;
            until_sealed(cluster).await;
            machine.set_weather_to(&cluster.other, Weather::Slow(5 * SECOND));
            sleep(500).await;
            cluster.main.fail_over(replica);
            assert_eq!(after_recovery(&second).await, 3);
        };
        assert!(tokio::join!(mover.relocate(IDS, "other"), fail_over).0.is_err());
        sleep(5 * SECOND).await;
        assert_eq!(next_within(&first, 5).await, 4);
    });
}

/// What follows the failover that cuts a move.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sequel {
    Nothing,
    FailBack,
    DrawerDies,
    MoverDies,
    MoverDiesAndFailBack,
}

/// Moves a counter under load. A failover after `at_ms` loses `lost_ms`, and then every node must serve.
async fn cut(cluster: &Cluster, at_ms: u64, lost_ms: u64, sequel: Sequel) {
    use Sequel::*;
    let ([first, second], mover, _) = fleet(cluster).await;
    let load = async |process: &Process| {
        for _ in 0..12 {
            _ = process.next(IDS).await;
            sleep(90).await;
        }
    };
    let fail_over = async {
        sleep(at_ms.saturating_sub(lost_ms)).await;
        let replica = cluster.main.backup();
        sleep(lost_ms.min(at_ms)).await;
        let old = cluster.main.fail_over(replica);
        match sequel {
            DrawerDies => second.kill(),
            MoverDies | MoverDiesAndFailBack => mover.kill(),
            Nothing | FailBack => {}
        }
        old
    };
    let (_, old, (), ()) = tokio::join!(mover.relocate(IDS, "other"), fail_over, load(&first), load(&second));
    after_recovery(&first).await;
    if matches!(sequel, FailBack | MoverDiesAndFailBack) {
        cluster.main.fail_back(&old);
        after_recovery(&second).await;
    }
    sleep(5 * SECOND).await;
    first.next(IDS).await.unwrap();
    if sequel != DrawerDies {
        second.next(IDS).await.unwrap();
    }
}

#[test]
fn a_move_under_load_survives_a_failover_at_any_step() {
    use Sequel::*;
    for sequel in [Nothing, FailBack, DrawerDies, MoverDies, MoverDiesAndFailBack] {
        for at_ms in (0..1800).step_by(size(350, 15) as usize) {
            for lost_ms in [30, 150, 1800] {
                script(async |cluster| cut(cluster, at_ms, lost_ms, sequel).await);
            }
        }
    }
}
