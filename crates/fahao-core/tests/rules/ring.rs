use std::collections::VecDeque;

use fahao_core::range::IdRange;
use fahao_core::ring::{Level, Ring};
use proptest::prelude::*;

fn take(ring: &Ring) -> Option<u64> {
    ring.take().map_or_else(|ticket| ring.redeem(ticket), Some)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_ring_is_a_queue_of_ids(stride in 1..4u64, steps in prop::collection::vec((0..8u8, 0..9u64, 0..3u64), 0..120)) {
        let (ring, mut queue) = (Ring::default(), VecDeque::new());
        let (mut next, mut issued, mut low_water) = (5, 0, 0);
        for (action, count, gap) in steps {
            let wanted = count as usize;
            match action {
                0 | 1 => {
                    let range = IdRange { first: next + gap / 2 * stride, count, stride };
                    (next, low_water) = (range.first + count * stride, gap * 2);
                    ring.push(range, low_water);
                    queue.extend(range.ids());
                }
                2 | 3 => {
                    issued += u64::from(!queue.is_empty());
                    prop_assert_eq!(take(&ring), queue.pop_front());
                }
                4 => {
                    let expected = (queue.len() >= wanted).then(|| queue.drain(..wanted).collect::<Vec<_>>());
                    issued += if expected.is_some() { count } else { 0 };
                    prop_assert_eq!(ring.take_many(count).map(|ranges| ranges.iter().flat_map(|range| range.ids()).collect()), expected);
                }
                5 => {
                    let at = queue.make_contiguous().windows(wanted + 1).position(|run| run[wanted] - run[0] == count * stride);
                    let expected = at.map(|at| queue.drain(..=at + wanted).skip(at).collect::<Vec<_>>());
                    issued += if expected.is_some() { count + 1 } else { 0 };
                    prop_assert_eq!(ring.take_run(count + 1).map(|run| run.ids().collect()), expected);
                }
                6 => {
                    ring.skip(count);
                    queue.drain(..wanted.min(queue.len()));
                }
                _ => {
                    let (floor, before) = (queue.front().unwrap_or(&0) + count, queue.len());
                    queue.retain(|id| *id >= floor);
                    prop_assert_eq!(ring.drop_below(floor), queue.len() < before);
                }
            }
            let held = queue.len() as u64;
            prop_assert_eq!(ring.level(), Level { held, issued, low: held <= low_water });
            prop_assert_eq!(ring.ranges().iter().map(|(_, left)| left).sum::<u64>(), held);
            prop_assert!(ring.ranges().iter().all(|(_, left)| *left > 0));
        }
        ring.clear();
        prop_assert_eq!(take(&ring), None);
    }
}

#[test]
fn the_lock_is_needed_only_at_the_low_water_mark_and_between_ranges() {
    let ring = Ring::default();
    ring.push(IdRange::run(1, 100), 90);
    let mut locked = Vec::new();
    for expected in 1..=200 {
        let id = ring.take().unwrap_or_else(|ticket| {
            locked.push(expected);
            ring.redeem(ticket).unwrap()
        });
        assert_eq!(id, expected);
        if expected == 50 {
            ring.push(IdRange::run(101, 100), 90);
        }
    }
    assert_eq!(locked, [10, 101, 110]);
}

#[test]
fn a_caller_who_is_overtaken_by_a_change_of_range_keeps_its_id() {
    let ring = Ring::default();
    ring.push(IdRange::run(1, 1), 0);
    let stalled = ring.take().unwrap_err();
    ring.push(IdRange::run(50, 5), 0);
    assert_eq!((take(&ring), ring.redeem(stalled)), (Some(50), Some(1)));
}

#[test]
fn threads_get_distinct_rising_ids() {
    let ring = Ring::default();
    (0..5000).for_each(|index| ring.push(IdRange::run(index * 10, 7), 3));
    let drain = |batched: bool| {
        let batch = || Some(ring.take_many(3)?.iter().flat_map(|range| range.ids()).collect::<Vec<_>>());
        let ids: Vec<u64> =
            std::iter::from_fn(|| if batched { batch() } else { take(&ring).map(|id| vec![id]) })
                .flatten()
                .collect();
        assert!(ids.is_sorted());
        ids
    };
    let mut all = std::thread::scope(|scope| {
        [true, false, false, false]
            .map(|batched| scope.spawn(move || drain(batched)))
            .map(|thread| thread.join().unwrap())
    })
    .concat();
    all.sort_unstable();
    assert!(all.is_sorted_by(|a, b| a < b) && all.iter().all(|id| id % 10 < 7) && all.len() > 34_000);
}
