//! Telling servers apart, closing terms, counting joins, and seats.

use std::collections::BTreeMap;

use fahao_core::clock::StoreTime;
use fahao_core::protocol::recovery::{
    Answer, Cause, Loss, Order, Presence, Profile, Refusal, Seat, Server, State, Term, choose_seat,
};
use fahao_core::stamp::{ServerFacts, Stamp, Stamping};

use super::{closed, closed_at, durable, joined, marked, open_on, seat, server, skipped, term};

#[test]
fn a_server_is_what_its_facts_say() {
    let facts = |stamping| ServerFacts {
        stamping,
        server: Some("a".into()),
        lineage: Some("a".into()),
        label: String::new(),
        marker: Some("m".into()),
        read_only: false,
        unix_ms: 0,
    };
    let stamped = marked(durable(1, "a"), "m");
    assert_eq!(Server::of(&facts(Stamping::Stamped(Stamp(1))), false), stamped);
    let file = Server { stamp: None, is_lossless: true, is_file: true, ..stamped };
    assert_eq!(Server::of(&facts(Stamping::Needless), true), file);
}

#[test]
fn what_cannot_be_read_of_a_server_neither_proves_nor_contradicts() {
    let (unread, booted) = (Server::default(), Server { boot: Some("b".into()), ..Server::default() });
    let lossless = Server { is_lossless: true, ..server(2) };
    // Whether it admits the earlier one's stamp, is the same run, continues it, and descends from it.
    for (earlier, later, expected) in [
        (&server(1), &server(1), [true, true, true, false]),
        (&server(1), &server(2), [false; 4]),
        (&server(1), &unread, [true, false, false, false]),
        (&unread, &server(1), [true, false, false, false]),
        (&unread, &unread, [true, false, false, false]),
        (&booted, &booted, [true, true, false, false]),
        (&server(1), &lossless, [false, false, true, false]),
        (&durable(1, "a"), &durable(2, "a"), [false, false, true, true]),
        (&durable(1, "a"), &durable(2, "b"), [false; 4]),
    ] {
        let found = [
            later.admits(earlier.stamp),
            later.is_same_run(earlier),
            later.continues(earlier),
            later.descends_from(earlier),
        ];
        assert_eq!(found, expected, "{later:?} after {earlier:?}");
    }
    let rebuilt = [marked(server(1), "m"), marked(server(1), "n"), server(1)];
    assert_eq!(rebuilt.each_ref().map(|later| later.is_rebuilt_since(&rebuilt[0])), [false, true, false]);
}

#[test]
fn a_look_adds_what_was_unread_and_never_makes_a_server_durable_again() {
    let (known, unread) = (marked(durable(1, "a"), "m"), Server::default());
    for (was, look, expected) in [
        (marked(unread.clone(), "m"), durable(1, "a"), known.clone()),
        (known.clone(), marked(unread, "n"), marked(durable(1, "a"), "n")),
        (known.clone(), marked(server(1), "n"), marked(server(1), "n")),
        (server(1), durable(1, "a"), server(1)),
        (known.clone(), durable(1, "b"), known),
    ] {
        assert_eq!(was.after_look(&look), expected, "{was:?} found as {look:?}");
    }
}

#[test]
fn a_closing_keeps_what_was_last_open_through_further_closings() {
    let first = Term::first(1, server(1), StoreTime(500));
    assert_eq!((first.founded, first.opened, first.closing()), (StoreTime(500), StoreTime(500), None));
    assert_eq!(closed_at(&first, server(2), 0, 900).closing().unwrap().survived, StoreTime(500));

    let once = closed(&term(3), server(2)).amended(|closing| {
        (closing.judged, closing.witnessed) = (Some(StoreTime(1)), Some(1));
    });
    let twice = once.closed(101, Cause::Operator, server(3), &[], StoreTime(20_000));
    let closing = twice.closing().unwrap();
    assert_eq!((twice.id, &twice.server, closing.at), (101, &server(3), StoreTime(20_000)));
    assert_eq!((closing.follows, closing.recoveries, &closing.was), (1, 3, &server(1)));
    assert_eq!((closing.cause, closing.survived), (Cause::ServerChanged, StoreTime(10_000)));
    assert_eq!((closing.judged, closing.witnessed), (None, None));
}

#[test]
fn a_term_names_its_latest_joins_and_counts_the_rest() {
    let joins: Vec<_> = (1..=34).map(|number| (number, 100 + number)).collect();
    let (few, many) = (joined(term(0), &joins[..1]), joined(term(0), &joins));
    assert_eq!((many.joins, many.joiners.first()), (34, Some(&(3, 103))));
    let lacks = |one: &Term, other: &Term| Vec::from_iter(one.lacks_joins_of(other));
    assert_eq!(lacks(&few, &many)[..2], [(2, None), (3, Some(103))]);
    assert_eq!(lacks(&few, &many).len(), 33);
    // Another server has given these numbers to others, and the first is too long ago to compare.
    assert_eq!(lacks(&many, &joined(term(0), &[(2, 7), (3, 8)])), [(3, Some(8))]);
    assert_eq!(lacks(&few, &Term { joins: 3, ..term(0) }), [(2, None), (3, None)]);
}

#[test]
fn a_term_lacks_a_skip_that_is_not_its_own_unless_it_has_had_more() {
    let later = Term { skips: 2, ..skipped(3, 0) };
    let lacks = [term(0), skipped(2, 0), skipped(9, 0), later].map(|term| term.lacks_skip_of(&skipped(2, 0)));
    assert_eq!(lacks, [true, false, true, false]);
}

#[test]
fn a_report_keeps_the_worst_loss_and_holds_a_restored_store() {
    let split = closed(&term(0), server(2)).reported(Some(Loss::Split)).reported(Some(Loss::Failover));
    let closing = split.closing().unwrap();
    assert_eq!((closing.loss, closing.cause), (Some(Loss::Split), Cause::TwoPrimaries));
    let failover = closed(&term(0), server(2)).reported(Some(Loss::Failover));
    assert!(matches!(failover.state, State::Closed(closing) if closing.cause == Cause::ServerChanged));
    let restored = closed(&term(4), server(2)).reported(Some(Loss::Restore));
    assert!(matches!((restored.state, restored.recoveries), (State::Held(Refusal::Restored, _), 5)));
}

#[test]
fn a_file_that_was_copied_is_held_unless_an_operator_is_reopening_it() {
    let order = Some(Order { by: None, as_is: true });
    for (is_file, marker, order, is_held) in [
        (true, "n", None, true),
        (true, "m", None, false),
        (false, "n", None, false),
        (true, "n", order, false),
    ] {
        let copy = Server { is_file, ..marked(server(1), marker) };
        let term = closed(&open_on(marked(server(1), "m")), copy).amended(|closing| closing.order = order);
        assert_eq!(matches!(term.reported(None).state, State::Held(..)), is_held);
    }
}

#[test]
fn a_seat_falls_silent_and_is_then_abandoned() {
    let (taken, left) = (seat(10, 5), seat(10, 5).with_presence(Presence::Left));
    for (now_ms, is_up, is_abandoned) in
        [(15_000, true, false), (15_001, false, false), (130_000, false, false), (130_001, false, true)]
    {
        let now = StoreTime(now_ms);
        assert_eq!((taken.is_up(now), taken.is_abandoned(now)), (is_up, is_abandoned));
        assert!(!left.is_up(now) && !left.is_abandoned(now));
    }
    assert_eq!([taken.is_held_by(10), taken.is_held_by(11), left.is_held_by(10)], [true, false, false]);
    assert_eq!((left.member, left.beat), (10, 6));

    let answered = Seat { answer: Some(Answer { term: 1, ..Answer::default() }), ..taken };
    assert_eq!(
        [term(0), skipped(2, 0)].map(|term| answered.answer_to(&term).map(|it| it.term)),
        [Some(1), None]
    );
}

#[test]
fn a_member_takes_its_own_seat_then_its_nodes_then_the_longest_vacant_then_a_new_one() {
    let seat = |member, name: &str, presence, at_ms| {
        let profile = Profile { name: name.into(), ..Profile::default() };
        Seat { member, presence, profile, at: StoreTime(at_ms), ..Seat::default() }
    };
    let mut seats = BTreeMap::from([
        (0, seat(10, "a", Presence::Member, 1)),
        (1, seat(11, "b", Presence::Left, 9)),
        (4, seat(12, "c", Presence::Struck, 5)),
    ]);
    let chosen = [(10, "b"), (99, "b"), (99, "a")].map(|(member, name)| choose_seat(&seats, member, name));
    assert_eq!(chosen, [0, 1, 4]);
    seats.values_mut().for_each(|seat| seat.presence = Presence::Member);
    assert_eq!([choose_seat(&seats, 99, "a"), choose_seat(&BTreeMap::new(), 99, "a")], [5, 0]);
}
