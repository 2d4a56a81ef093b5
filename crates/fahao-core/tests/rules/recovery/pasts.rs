//! The losses that a member's last beat proves.

use fahao_core::protocol::recovery::{Loss, Order, Past, Term};

use super::{closed, closed_at, durable, joined, open_on, past, seat, server, skipped, term};

#[test]
fn a_store_misses_a_member_if_it_lacks_anything_that_the_member_saw() {
    let seen = joined(term(0), &[(1, 10)]);
    let (recovered, beside) = (Term { id: 2, recoveries: 1, ..seen.clone() }, Term { id: 2, ..seen.clone() });
    let on_another = |term: &Term| Term { server: server(2), ..term.clone() };
    for (what, found, beat, is_missed) in [
        ("all", seen.clone(), Some(5), false),
        ("a later beat", seen.clone(), Some(6), false),
        ("an earlier beat", seen.clone(), Some(4), true),
        ("no seat", seen.clone(), None, true),
        ("no join", term(0), Some(5), true),
        ("a later term", recovered.clone(), Some(5), false),
        ("a term beside its own", beside, Some(5), true),
        ("its term, closed elsewhere", closed(&seen, server(2)), Some(5), false),
        ("its term, closed here", closed(&seen, server(1)), Some(5), false),
        ("its term, on a server that was left", closed(&on_another(&seen), server(2)), Some(5), true),
        ("a later term elsewhere", on_another(&recovered), Some(5), false),
    ] {
        let seat = beat.map(|beat| seat(10, beat));
        assert_eq!(past(&seen, 10_000).is_missed_by(&found, seat.as_ref()), is_missed, "{what}");
    }
    let unskipped = Term { id: 2, recoveries: 1, ..term(0) };
    assert!(past(&skipped(2, 0), 0).is_missed_by(&unskipped, Some(&seat(10, 5))));
}

#[test]
fn a_lost_beat_is_a_restore_only_on_the_server_that_confirmed_it() {
    let seen = open_on(durable(1, "a"));
    for (server, beat, loss) in [
        (durable(2, "b"), 5, None),
        (durable(2, "b"), 4, Some(Loss::Failover)),
        (durable(2, "a"), 4, Some(Loss::Restore)),
        (durable(1, "a"), 4, Some(Loss::Restore)),
    ] {
        assert_eq!(past(&seen, 11_000).loss_in(&closed(&seen, server), Some(&seat(10, beat))), loss);
    }
    assert_eq!(past(&seen, 11_000).loss_in(&seen, None), None);
}

#[test]
fn what_a_member_has_reported_on_a_new_server_does_not_become_a_restore() {
    let (seen, found) = (joined(term(0), &[(1, 10)]), closed(&term(0), server(2)));
    assert_eq!(
        past(&seen, 11_000).loss_in(&closed(&term(0), server(1)), Some(&seat(10, 5))),
        Some(Loss::Restore)
    );
    let reported = Past { closed_on: Some(server(2)), ..past(&seen, 11_000) };
    let losses = [5, 4].map(|beat| reported.loss_in(&found, Some(&seat(10, beat))));
    assert_eq!(losses, [Some(Loss::Failover), Some(Loss::Restore)]);
}

#[test]
fn two_terms_that_were_open_together_for_over_two_seconds_are_a_split() {
    let beside = Term { id: 2, ..open_on(server(2)) };
    for (survived_ms, loss) in [(2000, Loss::Failover), (2001, Loss::Split)] {
        let found = closed_at(&beside, server(2), survived_ms, 12_000);
        assert_eq!(past(&term(0), 11_000).loss_in(&found, None), Some(loss));
    }
}

#[test]
fn a_loss_that_an_operator_or_a_later_skip_has_dealt_with_is_not_reported() {
    let order = Some(Order { by: None, as_is: false });
    let ordered = closed(&term(0), server(2)).amended(|closing| closing.order = order);
    assert_eq!(past(&term(0), 5000).loss_in(&ordered, None), None);
    for (seen, skip_ms, is_reported) in
        [(term(0), 5000, false), (term(0), 4999, true), (skipped(2, 5000), 5000, true)]
    {
        let found = closed(&skipped(2, skip_ms), server(2));
        assert_eq!(past(&seen, 5000).loss_in(&found, None).is_some(), is_reported, "{skip_ms}");
    }
}
