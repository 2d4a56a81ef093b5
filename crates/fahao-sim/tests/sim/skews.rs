//! A failover that loses a node whose clock is ahead of the store's, with a witness and without.

use std::time::Duration;

use fahao_node::Outcome;
use fahao_sim::{Backup, Cluster, DAY, MINUTE, Process, SECOND, Weather, script, sleep};

use crate::failovers::outcomes;
use crate::{IDS, SNOWFLAKE, boot, next_within};

/// Plays `play` with one node running, in a fleet of each kind.
fn with_and_without_a_witness(play: impl AsyncFn(&Cluster, Process)) {
    for has_witness in [true, false] {
        script(async |cluster| {
            cluster.main.set_stamped();
            if has_witness {
                cluster.add_witness();
            }
            cluster.define(IDS, SNOWFLAKE);
            play(cluster, boot(cluster).await).await;
        });
    }
}

fn horizon(cluster: &Cluster, worker: u64) -> u64 {
    cluster.main.record("slots", &format!("{IDS}\t0.{worker}"))["horizon"].as_u64().unwrap_or(0)
}

/// Loses `hasty` and all that is not in `replica`, and waits for the skip. Returns its worker and its last tick.
async fn lose(cluster: &Cluster, hasty: &Process, replica: Backup) -> (u64, u64) {
    let (fields, time_ms) = cluster.decode(IDS, next_within(hasty, 5).await);
    assert!(time_ms > cluster.unix_ms() + 2 * DAY.cast_signed());
    hasty.kill();
    let granted = horizon(cluster, fields.worker);
    cluster.main.fail_over(replica);
    cluster.main.set_clock(0);
    sleep(15 * SECOND).await;
    (fields.worker, granted)
}

async fn assert_covered(cluster: &Cluster, survivor: &Process, hasty: &Process, replica: Backup) {
    let (worker, granted) = lose(cluster, hasty, replica).await;
    assert_eq!(outcomes(survivor).await.last(), Some(&Outcome::Skip));
    assert!(horizon(cluster, worker) >= granted);
}

#[test]
fn a_skip_covers_a_clock_that_has_jumped_in_the_lost_time() {
    with_and_without_a_witness(async |cluster, survivor| {
        let machine = cluster.machine();
        let hasty = machine.start().await.unwrap();
        hasty.next(IDS).await.unwrap();
        let replica = cluster.main.backup();
        machine.set_clock(3 * DAY.cast_signed());
        sleep(MINUTE).await;
        assert_covered(cluster, &survivor, &hasty, replica).await;
    });
}

#[test]
fn a_skip_covers_a_claim_of_which_the_store_has_nothing_left() {
    with_and_without_a_witness(async |cluster, survivor| {
        let (replica, machine) = (cluster.main.backup(), cluster.machine());
        machine.set_clock(3 * DAY.cast_signed());
        let hasty = machine.start().await.unwrap();
        hasty.next(IDS).await.unwrap();
        sleep(5 * SECOND).await;
        assert_covered(cluster, &survivor, &hasty, replica).await;
    });
}

#[test]
fn a_skip_covers_a_clock_that_has_long_been_ahead() {
    with_and_without_a_witness(async |cluster, survivor| {
        let machine = cluster.machine();
        machine.set_clock(3 * DAY.cast_signed());
        let hasty = machine.start().await.unwrap();
        hasty.next(IDS).await.unwrap();
        sleep(15 * MINUTE).await;
        let replica = cluster.main.backup();
        sleep(4 * MINUTE).await;
        assert_covered(cluster, &survivor, &hasty, replica).await;
    });
}

#[test]
fn a_skip_gives_no_holder_the_ticks_of_a_later_claim() {
    with_and_without_a_witness(async |cluster, _survivor| {
        let machine = cluster.machine();
        let holder = machine.start().await.unwrap();
        let (held, _) = cluster.decode(IDS, holder.next(IDS).await.unwrap());
        sleep(3 * SECOND).await;
        let replica = cluster.main.backup();
        machine.set_weather(Weather::Down);

        // By these clocks both slots have run out.
        let mut drawn = Vec::new();
        for _ in 0..2 {
            let other = cluster.machine();
            other.set_clock(5 * MINUTE.cast_signed());
            let hasty = other.start().await.unwrap();
            drawn.push(cluster.decode(IDS, hasty.next(IDS).await.unwrap()).0);
            hasty.kill();
        }
        cluster.main.fail_over(replica);
        sleep(15 * SECOND).await;
        machine.set_weather(Weather::Fine);
        sleep(5 * MINUTE).await;

        let (later, _) = cluster.decode(IDS, next_within(&holder, 15).await);
        assert_eq!(later.worker, held.worker);
        assert!(drawn.iter().all(|ours| ours.worker != later.worker && ours.tick < later.tick), "{drawn:?}");
    });
}

#[test]
fn a_ceiling_that_only_a_late_node_remembers_is_skipped_for() {
    script(async |cluster| {
        cluster.main.set_stamped();
        cluster.define(IDS, SNOWFLAKE);
        let machines = [cluster.machine(), cluster.machine(), cluster.machine()];
        let [early, late, fast] = &machines;
        let (_judge, _knower) = (early.start().await.unwrap(), late.start().await.unwrap());
        let hasty = fast.start().await.unwrap();
        hasty.next(IDS).await.unwrap();
        sleep(3 * SECOND).await;
        let replica = cluster.main.backup();
        early.set_weather(Weather::Down);
        fast.set_clock(3 * DAY.cast_signed());
        sleep(MINUTE).await;
        late.set_weather(Weather::Down);
        let reconnect = async {
            sleep(2 * SECOND).await;
            early.set_weather(Weather::Fine);
        };
        let ((worker, granted), ()) = tokio::join!(lose(cluster, &hasty, replica), reconnect);
        assert!(horizon(cluster, worker) < granted);
        late.set_weather(Weather::Fine);
        sleep(15 * SECOND).await;
        assert!(horizon(cluster, worker) >= granted);
    });
}

#[test]
fn a_skip_covers_a_clock_that_was_as_far_ahead_as_the_old_primarys() {
    with_and_without_a_witness(async |cluster, survivor| {
        let machine = cluster.machine();
        let hasty = machine.start().await.unwrap();
        hasty.next(IDS).await.unwrap();
        let replica = cluster.main.backup();
        cluster.main.set_clock(3 * DAY.cast_signed());
        machine.set_clock(3 * DAY.cast_signed());
        sleep(MINUTE).await;
        assert_covered(cluster, &survivor, &hasty, replica).await;
    });
}

#[test]
fn a_right_clock_needs_no_ceiling_at_its_full_budget_or_after_a_skip() {
    script(async |cluster| {
        cluster.main.set_stamped();
        cluster.configure(|config| config.outage_budget = Some(Duration::from_secs(60)));
        cluster.define(IDS, SNOWFLAKE);
        let (node, lost) = (boot(cluster).await, boot(cluster).await);
        let (fields, _) = cluster.decode(IDS, node.next(IDS).await.unwrap());
        sleep(MINUTE).await;
        lost.kill();
        cluster.main.fail_over(cluster.main.backup());
        sleep(MINUTE).await;
        assert_eq!(outcomes(&node).await, [Outcome::Skip]);
        assert!(cluster.main.record("lines", &format!("\t{IDS}\t0.{}", fields.worker)).is_null());
    });
}
