//! Judging a closed term: the verdict, when it is due, and the term that it opens.

use fahao_core::clock::StoreTime;
use fahao_core::protocol::recovery::Verdict::{Exact, Hold, Skip as Skipping};
use fahao_core::protocol::recovery::{
    Answer, Cause, Loss, Order, Past, Patience, Presence, Refusal, Roll, Seat, Server, Skip, State, Term,
    Testimony, Verdict,
};

use super::{
    closed, closed_at, durable, joined, marked, open_on, past, seat, server, skipped, term, witness_of,
};

/// The seat of a member that has answered term 100.
fn answered(member: u64, has_run: bool, past: Option<Past>) -> Seat {
    Seat { answer: Some(Answer { term: 100, past, has_run, ..Answer::default() }), ..seat(member, 6) }
}

/// Member 10, which has run in `term` to its end.
fn survivor(term: &Term) -> Seat {
    answered(10, true, Some(past(term, 11_000)))
}

/// Member 11, with the disk of member 10.
fn heir(term: &Term, confirmed_ms: i64) -> Seat {
    answered(11, false, Some(past(term, confirmed_ms)))
}

fn newcomer() -> Seat {
    answered(12, false, None)
}

fn missing() -> Seat {
    seat(13, 5)
}

/// The verdict, and after how many milliseconds it is given.
fn judge(term: &Term, seats: &[Seat], witness: Option<&Testimony>) -> (Verdict, u64) {
    let (roll, mut patience) = (Roll::call(term, seats, witness).unwrap(), Patience::default());
    let mut verdict = |after_ms| roll.verdict(&mut patience, StoreTime(12_000), 70_000 + after_ms);
    let times = (0..=10).flat_map(|seconds| [seconds * 1000, seconds * 1000 + 999]);
    times.filter_map(|after_ms| Some((verdict(after_ms)?, after_ms))).next().unwrap()
}

fn skip_of(term: &Term, seats: &[Seat], witness: Option<&Testimony>) -> Skip {
    Roll::call(term, seats, witness).unwrap().conclude(Skipping, 10, StoreTime(20_000)).last_skip.unwrap()
}

#[test]
fn a_roll_misses_members_that_are_seated_or_were_seen_to_join_and_have_not_answered() {
    assert!(Roll::call(&term(0), &[], None).is_none());
    let (seen, found) = (joined(term(0), &[(1, 12), (2, 14)]), closed(&term(0), server(2)));
    let seats =
        [survivor(&seen), newcomer(), missing(), seat(15, 5).with_presence(Presence::Left), seat(12, 1)];
    let roll = Roll::call(&found, &seats, None).unwrap();
    assert_eq!((&roll.answered[..], &roll.missing[..]), (&[&seats[0], &seats[1]][..], &[&seats[2]][..]));
    assert_eq!(Vec::from_iter(roll.unnamed), [(2, Some(14))]);
    let witness = witness_of(&seen);
    assert_eq!(Roll::call(&found, &[], Some(&witness)).unwrap().unnamed.len(), 2);
}

#[test]
fn a_failover_is_exact_only_if_all_answer_and_one_ran_through_it() {
    let (seen, found) = (term(0), closed(&term(0), server(2)));
    let at = |confirmed_ms| answered(10, true, Some(past(&seen, confirmed_ms)));
    let mut partial = newcomer();
    partial.answer.as_mut().unwrap().is_partial = true;
    for (what, seats, expected) in [
        ("all", vec![survivor(&seen), newcomer()], (Exact, 2000)),
        ("one is missing", vec![survivor(&seen), missing()], (Skipping, 8000)),
        ("a join is", vec![survivor(&joined(term(0), &[(1, 14)]))], (Skipping, 8000)),
        ("one is partial", vec![survivor(&seen), partial], (Skipping, 2000)),
        ("only a disk", vec![heir(&seen, 11_000)], (Skipping, 2000)),
        ("in touch", vec![at(7000)], (Exact, 2000)),
        ("out of touch", vec![at(6999)], (Skipping, 2000)),
        ("a skip is lost", vec![survivor(&skipped(2, 0))], (Skipping, 2000)),
    ] {
        assert_eq!(judge(&found, &seats, None), expected, "{what}");
    }
    let (split, recovered) =
        (found.reported(Some(Loss::Split)), closed(&Term { recoveries: 1, ..term(0) }, server(2)));
    assert_eq!([split, recovered].map(|found| judge(&found, &[survivor(&seen)], None).0), [Skipping; 2]);
}

#[test]
fn the_roll_is_called_again_once_for_each_term_that_members_may_have_gone_on_in() {
    let again = |term: &Term, seat, witness| Roll::call(term, &[seat], witness).unwrap().to_call_again();
    let (found, rival) = (closed(&term(0), server(2)), Term { id: 2, recoveries: 1, ..term(0) });
    assert_eq!(again(&found, survivor(&term(0)), None), None);
    let named = again(&found, survivor(&rival), None).unwrap();
    assert_eq!(again(&closed(&named, server(2)), survivor(&rival), None), None);
    assert!(again(&named, survivor(&Term { id: 3, ..rival.clone() }), None).is_some());
    let witness = witness_of(&rival);
    assert_eq!(again(&found, newcomer(), Some(&witness)), Some(named));
}

#[test]
fn a_server_that_has_kept_its_writes_needs_less() {
    let seen = open_on(marked(durable(1, "a"), "m"));
    let (same, restarted) = (seen.server.clone(), marked(durable(2, "a"), "m"));
    let (moved, dumped) = (Server { name: None, ..restarted.clone() }, marked(same.clone(), "n"));
    let lossless = Server { is_lossless: true, ..server(2) };
    let (disk, old_disk) = (heir(&seen, 11_000), heir(&seen, 0));
    for (what, server, seats, expected) in [
        ("the same run", &same, vec![newcomer()], (Exact, 0)),
        ("the same run, and one missing", &same, vec![missing()], (Exact, 2000)),
        ("lossless", &lossless, vec![missing()], (Exact, 2000)),
        ("restarted, and all there", &restarted, vec![old_disk.clone()], (Exact, 2000)),
        ("restarted, and vouched for", &restarted, vec![disk.clone()], (Exact, 0)),
        ("the same, and one missing", &restarted, vec![disk.clone(), missing()], (Exact, 2000)),
        ("restarted, and neither", &restarted, vec![old_disk.clone(), missing()], (Skipping, 8000)),
        ("moved, and both", &moved, vec![disk.clone()], (Exact, 0)),
        ("moved, and not vouched for", &moved, vec![old_disk], (Skipping, 2000)),
        ("moved, and one missing", &moved, vec![disk.clone(), missing()], (Skipping, 8000)),
        ("rebuilt, with a disk", &dumped, vec![disk.clone(), missing()], (Skipping, 8000)),
        ("rebuilt, with a survivor", &dumped, vec![survivor(&seen), missing()], (Exact, 2000)),
        ("restarted and rebuilt", &marked(restarted.clone(), "n"), vec![disk, missing()], (Exact, 2000)),
    ] {
        assert_eq!(judge(&closed(&seen, server.clone()), &seats, None), expected, "{what}");
    }
    let lost = closed(&seen, same).reported(Some(Loss::Failover));
    assert_eq!(judge(&lost, &[newcomer()], None).0, Skipping);
}

#[test]
fn a_witness_proves_a_store_whole_only_with_its_last_mark() {
    let seen = Term { mark: 4, ..open_on(marked(durable(1, "a"), "m")) };
    let (same, other, restarted) = (&seen.server, &server(2), &marked(durable(2, "a"), "m"));
    let (behind, beside) = (Term { mark: 3, ..seen.clone() }, Term { id: 2, ..seen.clone() });
    let later = Term { recoveries: 1, ..beside.clone() };
    for (what, last_open, server, seat, expected) in [
        ("all there", &seen, other, newcomer(), (Exact, 0)),
        ("one missing", &seen, other, missing(), (Skipping, 8000)),
        ("untouched", &seen, same, missing(), (Exact, 2000)),
        ("rebuilt", &seen, &marked(same.clone(), "n"), missing(), (Skipping, 8000)),
        ("a later term", &later, other, newcomer(), (Exact, 0)),
        ("a term beside", &beside, other, newcomer(), (Skipping, 2000)),
        ("a mark is lost", &behind, other, newcomer(), (Skipping, 2000)),
        ("by its own server", &behind, restarted, missing(), (Hold(Refusal::Restored), 2000)),
    ] {
        let found = closed(last_open, server.clone());
        assert_eq!(judge(&found, &[seat], Some(&witness_of(&seen))), expected, "{what}");
    }
    let lost = closed(&seen, server(2)).reported(Some(Loss::Failover));
    assert_eq!(judge(&lost, &[newcomer()], Some(&witness_of(&seen))).0, Skipping);
}

#[test]
fn over_ten_minutes_that_nobody_answers_for_take_an_operator() {
    let seen = term(0);
    let since = |has_run, since_ms, confirmed_ms| {
        answered(10, has_run, Some(Past { since: Some(StoreTime(since_ms)), ..past(&seen, confirmed_ms) }))
    };
    for (at_ms, answer, windows, verdict) in [
        (610_000, newcomer(), 1, Skipping),
        (610_001, newcomer(), 2, Hold(Refusal::LongLoss)),
        (9_000_000, since(true, 0, 11_000), 1, Skipping),
        (9_000_000, since(true, 0, 0), 15, Hold(Refusal::LongLoss)),
        (9_000_000, since(false, 0, 8_400_000), 1, Skipping),
        (9_000_000, since(false, 10_001, 8_400_000), 2, Hold(Refusal::LongLoss)),
    ] {
        let (found, seats) = (closed_at(&seen, server(2), 10_000, at_ms), [answer, missing()]);
        assert_eq!(
            (skip_of(&found, &seats, None).windows, judge(&found, &seats, None)),
            (windows, (verdict, 8000))
        );
    }
}

#[test]
fn a_witness_answers_only_for_the_time_since_the_store_last_took_it_on() {
    let used = Term { mark: 4, recoveries: 1, ..joined(term(0), &[(1, 10)]) };
    let (new, old) = (|term| Testimony::new(7, (None, ""), term), witness_of(&term(0)));
    let (unused, kept) = (Term { mark: 4, ..term(0) }, Term { witness: Some(7), ..used.clone() });
    for (what, witness, first_mark) in [
        ("from the start", new(&unused), 4),
        ("taken on in use", new(&used), 5),
        ("kept", new(&unused).with_mark(term(0), (server(1), ""), StoreTime(0)).taken_on_by(&kept), 4),
        ("with no recovery since", old.clone().taken_on_by(&Term { recoveries: 0, ..used.clone() }), 0),
        ("after a time without", old.taken_on_by(&used), 5),
    ] {
        for mark in [3, 4, 5] {
            let found = closed_at(&Term { mark, ..term(0) }, server(2), 0, 9_000_000);
            let Skip { is_witnessed, windows, .. } = skip_of(&found, &[], Some(&witness));
            assert_eq!(
                (is_witnessed, windows == 1),
                (mark >= first_mark, mark >= first_mark),
                "{what}, {mark}"
            );
        }
    }
}

#[test]
fn an_operators_word_decides() {
    for (as_is, server, verdict) in [(true, server(2), Exact), (false, server(1), Skipping)] {
        let order = Some(Order { by: Some(9), as_is });
        let found = closed(&term(0), server).amended(|closing| closing.order = order);
        assert_eq!(judge(&found, &[newcomer()], None), (verdict, 2000));
        assert_eq!(skip_of(&found, &[], None).by, Some(9));
    }
}

#[test]
fn the_wait_is_shorter_for_one_that_was_silent_or_cannot_come() {
    let (seen, found) = (term(0), closed(&term(0), server(2)));
    let silent = Seat { at: StoreTime(7000), ..missing() };
    assert_eq!(judge(&found, std::slice::from_ref(&silent), None).1, 5000);
    assert_eq!(judge(&found, &[heir(&seen, 11_000), seat(10, 5)], None).1, 2000);
    assert_eq!(judge(&found, &[heir(&Term { joins: 1, ..term(0) }, 11_000)], None).1, 8000);
    let upgrade = closed(&seen, server(1)).amended(|closing| closing.cause = Cause::Upgrade);
    assert_eq!(judge(&upgrade, &[silent], None), (Exact, 10_000));
}

#[test]
fn a_further_failover_does_not_begin_the_wait_anew_and_a_judge_is_left_alone_for_a_while() {
    let (first, seats, mut patience) = (closed(&term(0), server(2)), [missing()], Patience::default());
    let second = Term { id: 101, ..first.clone() }.amended(|closing| closing.judged = Some(StoreTime(5000)));
    let verdicts = [
        (&first, 0, 0),
        (&second, 0, 7000),
        (&second, 0, 8999),
        (&second, 6999, 9000),
        (&second, 7000, 9000),
    ]
    .map(|(term, now_ms, mono_ms)| {
        Roll::call(term, &seats, None).unwrap().verdict(&mut patience, StoreTime(now_ms), mono_ms)
    });
    assert_eq!(verdicts, [None, None, None, None, Some(Skipping)]);
}

#[test]
fn writes_that_were_put_back_count_as_lost_time_and_a_clean_restart_does_not() {
    let seen = open_on(durable(1, "a"));
    let lost_ms = |found: &Term, seat, verdict| Roll::call(found, &[seat], None).unwrap().lost_ms(verdict);
    let (failover, restart) = (closed(&seen, server(2)), closed(&seen, durable(2, "a")));
    assert_eq!(lost_ms(&failover, survivor(&seen), Exact), 1000);
    assert_eq!(lost_ms(&failover, heir(&seen, 0), Skipping), 2000);
    assert_eq!([Exact, Skipping].map(|verdict| lost_ms(&restart, survivor(&seen), verdict)), [0, 1000]);
    let as_is = failover.amended(|closing| closing.order = Some(Order { by: None, as_is: true }));
    assert_eq!(lost_ms(&as_is, newcomer(), Exact), 0);
}

#[test]
fn the_next_term_has_every_count_that_anybody_saw() {
    let seen = Term { mark: 4, recoveries: 3, ..joined(term(2), &[(1, 10), (2, 14)]) };
    let (found, seats) = (closed(&term(0), server(2)), [survivor(&seen)]);
    let conclude =
        |verdict| Roll::call(&found, &seats, None).unwrap().conclude(verdict, 10, StoreTime(20_000));
    let exact =
        Term { id: 100, server: server(2), recoveries: 4, skips: 0, opened: StoreTime(20_000), ..seen };
    assert_eq!(conclude(Exact), exact);
    let (at, sweeper) = (StoreTime(20_000), Some(10));
    let skip =
        Skip { term: 100, recovery: 4, at, windows: 1, sweeper, has_default_budget: true, ..Skip::default() };
    assert_eq!(conclude(Skipping), Term { skips: 3, last_skip: Some(skip), ..exact });
    let held = conclude(Hold(Refusal::LongLoss));
    assert!(matches!((held.state, held.recoveries), (State::Held(Refusal::LongLoss, _), 4)));
}

#[test]
fn a_skip_has_the_longest_budget_and_knows_of_a_default_one() {
    let with = |beat, budget_ms| {
        let mut seat = seat(13, beat);
        seat.profile.budget_ms = budget_ms;
        seat
    };
    let found = closed(&term(0), server(2));
    let seats = |beat| [with(1, Some(5)), with(1, Some(9)), with(beat, None)];
    let skips = [0, 1].map(|beat| skip_of(&found, &seats(beat), None));
    assert_eq!(
        skips.map(|skip| (skip.budget_ms, skip.has_default_budget)),
        [(Some(9), false), (Some(9), true)]
    );
}

#[test]
fn a_skip_knows_a_later_time_that_a_member_or_the_witness_has_read() {
    let found = closed(&term(0), server(2));
    let shown = |confirmed_ms, marked_ms| {
        let witness = Testimony::default().with_mark(term(0), (server(1), ""), StoreTime(marked_ms));
        skip_of(&found, &[heir(&term(0), confirmed_ms)], Some(&witness)).shown.map(|shown| shown.0)
    };
    assert_eq!([shown(20_000, 0), shown(20_001, 0), shown(0, 30_000)], [None, Some(20_001), Some(30_000)]);
    let ahead = |presence| [Seat { at: StoreTime(40_000), presence, ..missing() }];
    let skips = [Presence::Member, Presence::Left].map(|presence| skip_of(&found, &ahead(presence), None));
    assert_eq!(skips.map(|skip| skip.shown), [Some(StoreTime(40_000)), None]);
}

#[test]
fn a_skip_stands_for_an_earlier_one_that_was_lost_or_is_unswept() {
    let earlier = |sweeper| {
        let skip = Skip { term: 2, by: Some(9), windows: 3, has_diverged: true, sweeper, ..Skip::default() };
        Term { last_skip: Some(skip), ..term(1) }
    };
    let witness = Testimony::default();
    for (last_open, seen, stands_for_it) in [
        (earlier(None), earlier(None), false),
        (earlier(Some(7)), earlier(None), true),
        (term(0), earlier(None), true),
    ] {
        let skip = skip_of(&closed(&last_open, server(2)), &[survivor(&seen)], Some(&witness));
        let expected = if stands_for_it { (Some(9), 3, false, true) } else { (None, 1, true, false) };
        assert_eq!((skip.by, skip.windows, skip.is_witnessed, skip.has_diverged), expected);
    }
}

#[test]
fn a_store_has_diverged_if_a_term_was_open_that_it_does_not_come_from() {
    let (last_open, witness) = (Term { id: 2, ..term(1) }, Testimony::default());
    for (seen, witness, has_diverged) in [
        (last_open.clone(), Some(&witness), false),
        (term(1), None, true),
        (term(0), None, false),
        (term(0), Some(&witness), true),
    ] {
        let skip = skip_of(&closed(&last_open, server(2)), &[survivor(&seen)], witness);
        assert_eq!(skip.has_diverged, has_diverged, "{seen:?}");
    }
}
