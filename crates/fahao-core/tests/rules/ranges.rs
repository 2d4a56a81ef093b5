use fahao_core::notation::Big;
use fahao_core::range::{IdRange, WireRange};
use fahao_core::step::{Sizing, Usage, low_water};
use proptest::prelude::*;

fn range() -> impl Strategy<Value = IdRange> {
    (0..60u64, 0..12u64, 1..4u64).prop_map(|(first, count, stride)| IdRange { first, count, stride })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_stripe_is_the_numbers_with_its_remainder(start in 0..50u64, end in 0..80u64, stride in 1..7u64, offset in 0..7u64) {
        let expected: Vec<_> = (start..end).filter(|id| id % stride == offset % stride).collect();
        prop_assert_eq!(IdRange::stripe(start, end, stride, offset % stride).ids().collect::<Vec<_>>(), expected);
    }

    #[test]
    fn an_overlap_is_never_missed_and_is_exact_for_equal_strides(a in range(), b in range()) {
        let shared = a.ids().any(|id| b.ids().any(|other| other == id));
        prop_assert!(a.overlaps(&b) == shared || (a.stride != b.stride && !shared));
    }

    #[test]
    fn appending_keeps_every_id(ranges in prop::collection::vec(range(), 0..20)) {
        let mut joined = Vec::new();
        ranges.iter().for_each(|range| range.append_to(&mut joined));
        prop_assert!(joined.iter().flat_map(|range| range.ids()).eq(ranges.iter().flat_map(|range| range.ids())));
        prop_assert!(joined.iter().all(|range| range.count > 0) && joined.windows(2).all(|pair| !pair[0].leads_into(&pair[1])));
    }

    #[test]
    fn decimal_lines_are_what_formatting_gives(digits in 0..19u32, below in 0..300u64, count in 0..400u64, stride in 1..130u64) {
        let ranges = [IdRange { first: 10u64.pow(digits).saturating_sub(below), count, stride }, IdRange::run(i64::MAX as u64 - 3, 3)];
        let expected: String = ranges.iter().flat_map(|range| range.ids()).map(|id| format!("{id}\n")).collect();
        prop_assert_eq!(String::from_utf8(fahao_core::decimal::lines(&ranges)).unwrap(), expected);
    }
}

#[test]
fn neighbours_join() {
    let mut joined = vec![IdRange { first: 1, count: 3, stride: 5 }];
    IdRange { first: 16, count: 2, stride: 5 }.append_to(&mut joined);
    assert_eq!(joined, [IdRange { first: 1, count: 5, stride: 5 }]);
}

#[test]
fn a_written_range_is_checked() {
    let checked = |first, last, stride| WireRange { first: Big(first), last: Big(last), stride }.checked();
    assert_eq!(checked(2, 12, 5), Some(IdRange { first: 2, count: 3, stride: 5 }));
    assert_eq!(checked(7, 7, 1), Some(IdRange::run(7, 1)));
    for (first, last, stride) in [(5, 4, 1), (1, 10, 0), (1, 10, 2), (1, 1 << 63, 1), (1, 1, 1 << 32)] {
        assert_eq!(checked(first, last, stride), None, "{first} {last} {stride}");
    }
}

#[test]
fn a_step_covers_the_runway_within_its_bounds() {
    let sizing = Sizing { step: 1000, max_step: 10_000_000, runway_ms: 600_000 };
    let next = |used, seconds: u64, issued: u64, waiting| {
        sizing.next(
            Usage { at_ms: 5, issued: issued - used },
            Usage { at_ms: 5 + seconds * 1000, issued },
            waiting,
        )
    };
    assert_eq!(next(0, 0, 0, 1), 1000, "the first is the step");
    assert_eq!(next(0, 0, 0, 5000), 5000, "all who wait are served by one refill");
    assert_eq!(next(100_000, 100, 1_000_000, 0), 750_000, "a quarter more than ten minutes' worth");
    assert_eq!(next(2000, 0, 2000, 0), 8000, "a burst gets four times what was issued");
    assert_eq!(next(10, 3600, 1_000_000, 0), 1000, "it shrinks again");
    assert_eq!(next(u64::MAX / 2, 1, u64::MAX / 2, 0), 10_000_000);
    assert_eq!([1, 2, 10, 11, 1000].map(low_water), [0, 1, 9, 9, 900]);
}
