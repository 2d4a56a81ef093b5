//! A failover that loses a node whose clock is ahead of the store's, with a witness and without.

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

/// Loses `hasty` and all that is not in `replica`, and checks that its last ID cannot come again.
async fn assert_covered(cluster: &Cluster, survivor: &Process, hasty: &Process, replica: Backup) {
    let (fields, time_ms) = cluster.decode(IDS, next_within(hasty, 5).await);
    assert!(time_ms > cluster.unix_ms() + 2 * DAY.cast_signed());
    hasty.kill();
    cluster.main.fail_over(replica);
    sleep(15 * SECOND).await;
    assert_eq!(outcomes(survivor).await.last(), Some(&Outcome::Skip));
    let slot = cluster.main.record("slots", &format!("{IDS}\t0.{}", fields.worker));
    assert!(slot["horizon"].as_u64() >= Some(fields.tick), "{slot}");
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
