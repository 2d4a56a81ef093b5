//! Tests of the interleavings of the two lock-free parts, under the memory model of C11.

use std::sync::Arc;

use loom::thread;

use crate::definition::Layout;
use crate::flake::Flake;
use crate::layout::Bits;
use crate::range::IdRange;
use crate::ring::Ring;

/// Tries every schedule with up to three preemptions, or as many as `LOOM_MAX_PREEMPTIONS` says.
/// Without a bound, the ring's models take too long for every change.
fn model(test: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(test);
}

/// Runs `there` on another thread while `here` runs on this one.
fn race<T: Send + Sync + 'static, A: 'static, B>(
    shared: &Arc<T>,
    there: impl FnOnce(&T) -> A + 'static,
    here: impl FnOnce(&T) -> B,
) -> (A, B) {
    let theirs = shared.clone();
    let thread = thread::spawn(move || there(&theirs));
    let ours = here(shared);
    (thread.join().unwrap(), ours)
}

fn sorted(parts: &[&[u64]]) -> Vec<u64> {
    let mut all = parts.concat();
    all.sort_unstable();
    all
}

fn ring_of(ranges: &[IdRange]) -> Arc<Ring> {
    let ring = Arc::new(Ring::default());
    ranges.iter().for_each(|range| ring.push(*range, 0));
    ring
}

/// Up to `count` single IDs, which must rise.
fn singles(ring: &Ring, count: usize) -> Vec<u64> {
    let ids: Vec<u64> =
        (0..count).map_while(|_| ring.take().map_or_else(|ticket| ring.redeem(ticket), Some)).collect();
    assert!(ids.is_sorted(), "{ids:?}");
    ids
}

/// Unlike in stride and far apart, so that an ID mixed from two ranges lies in neither.
const FIRST: IdRange = IdRange::run(10, 2);
const SECOND: IdRange = IdRange { first: 500, count: 2, stride: 7 };
const ALL: [u64; 4] = [10, 11, 500, 507];

#[test]
fn takers_who_race_over_a_change_of_range_get_each_id_once() {
    model(|| {
        let ring = ring_of(&[FIRST, SECOND]);
        let (theirs, ours) = race(&ring, |ring| singles(ring, 1), |ring| singles(ring, 3));
        assert_eq!(sorted(&[&theirs, &ours]), ALL);
        assert_eq!(ring.level().issued, 4);
    });
}

/// The other thread only writes the window here, so loom tries each of the taker's reads against it.
#[test]
fn a_taker_never_mixes_the_windows_of_two_ranges() {
    model(|| {
        let ((), ours) = race(&ring_of(&[FIRST, SECOND]), |ring| ring.skip(2), |ring| singles(ring, 1));
        assert!(matches!(ours[..], [10 | 500]), "{ours:?}");
    });
}

#[test]
fn a_ticket_drawn_from_an_empty_ring_takes_nothing_twice_from_a_refill() {
    model(|| {
        let ring = ring_of(&[]);
        let refill = |ring: &Ring| {
            ring.push(SECOND, 0);
            singles(ring, 1)
        };
        let (theirs, ours) = race(&ring, |ring| singles(ring, 2), refill);
        assert_eq!(sorted(&[&theirs, &ours, &singles(&ring, 2)]), [500, 507]);
    });
}

#[test]
fn a_batch_shares_no_id_with_single_takers() {
    model(|| {
        let ring = ring_of(&[FIRST, SECOND]);
        let (theirs, batch) = race(&ring, |ring| singles(ring, 1), |ring| ring.take_many(3));
        let batch: Vec<u64> = batch.unwrap().into_iter().flat_map(IdRange::ids).collect();
        assert_eq!(sorted(&[&theirs, &batch]), ALL);
    });
}

#[test]
fn a_run_is_unbroken_and_shares_no_id_with_single_takers() {
    model(|| {
        let ring = ring_of(&[FIRST, IdRange::run(500, 3)]);
        let (theirs, run) = race(&ring, |ring| singles(ring, 1), |ring| ring.take_run(2));
        let run = run.unwrap();
        assert!(matches!(run.first, 10 | 500 | 501) && run.count == 2, "{run:?}");
        assert!(run.ids().all(|id| id != theirs[0]), "{run:?} and {theirs:?}");
    });
}

#[test]
fn nothing_below_a_floor_is_taken_once_it_has_been_raised() {
    model(|| {
        let ring = ring_of(&[FIRST, SECOND]);
        let raise = |ring: &Ring| {
            ring.drop_below(501);
            singles(ring, 1)
        };
        let (theirs, ours) = race(&ring, |ring| singles(ring, 2), raise);
        assert!(ours.iter().all(|id| *id == 507 && !theirs.contains(id)), "{theirs:?} and {ours:?}");
        assert!(theirs.iter().all(|id| ALL.contains(id)), "{theirs:?}");
    });
}

/// Two IDs a tick, and a tick for each millisecond of Unix time.
fn bits() -> Bits {
    let mut layout = Layout::LEAF;
    (layout.epoch_unix_ms, layout.sequence_bits) = (0, 1);
    Bits::new(&layout, 0).unwrap()
}

/// Open on worker 1, with the ticks from 10 to `limit`.
fn flake(limit: u64) -> Arc<Flake> {
    let flake = Arc::new(Flake::new(bits(), 0));
    flake.open(0, 1, 9, limit);
    flake
}

/// The IDs of one call at each of these times.
fn calls(flake: &Flake, times_ms: &[i64], wanted: u64) -> Vec<u64> {
    let ranges = times_ms.iter().filter_map(|now_ms| flake.take(*now_ms, wanted, 100).ok());
    ranges.flat_map(IdRange::ids).collect()
}

fn assert_distinct(ids: &[u64]) {
    assert!(ids.is_sorted_by(|a, b| a < b), "{ids:?}");
}

#[test]
fn a_thread_that_stalls_with_an_old_time_repeats_nothing() {
    model(|| {
        let flake = flake(100);
        let (theirs, ours) =
            race(&flake, |flake| calls(flake, &[10, 10], 1), |flake| calls(flake, &[11, 10], 2));
        let all = sorted(&[&theirs, &ours]);
        [&theirs, &ours, &all].into_iter().for_each(|ids| assert_distinct(ids));
        assert_eq!(theirs.len(), 2);
        assert_eq!(flake.issued(), all.len() as u64);
    });
}

#[test]
fn racing_takers_use_every_id_up_to_the_limit_and_none_above() {
    model(|| {
        let flake = flake(10);
        let twice = |flake: &Flake| calls(flake, &[10, 10], 1);
        let (theirs, ours) = race(&flake, twice, twice);
        let all = sorted(&[&theirs, &ours]);
        assert_distinct(&all);
        assert_eq!(all.iter().map(|id| bits().split(*id).tick).collect::<Vec<_>>(), [10, 10]);
    });
}

#[test]
fn closing_reports_every_tick_that_was_or_will_be_used() {
    model(|| {
        let (ids, used) = race(&flake(100), |flake| calls(flake, &[10, 12], 1), Flake::close);
        assert_eq!(ids.last().map_or(9, |id| bits().split(*id).tick), used.unwrap());
    });
}

#[test]
fn a_taker_never_joins_one_workers_number_with_anothers_ticks() {
    model(|| {
        let change = |flake: &Flake| {
            let used = flake.close().unwrap();
            flake.open(0, 2, 19, 30);
            used
        };
        let (ids, used) = race(&flake(12), |flake| calls(flake, &[11, 25], 1), change);
        for fields in ids.into_iter().map(|id| bits().split(id)) {
            let granted = if fields.worker == 1 { 10..=used.min(12) } else { 20..=30 };
            assert!(granted.contains(&fields.tick), "{fields:?}");
        }
    });
}
