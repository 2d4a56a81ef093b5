//! One member's steps and tickets.

use fahao_core::clock::StoreTime;
use fahao_core::protocol::recovery::{
    Cause, LEASE_MS, Loss, Member, Past, Refusal, Seat, Server, Sight, State, Step, Term,
};
use fahao_core::stamp::Stamp;

use super::{closed, durable, joined, marked, open_on, past, seat, server, skipped, term, witness_of};

/// The step of `member` when the server of `term` answers.
fn look(member: &mut Member, term: &Term, seat: &Seat, mono_ms: u64) -> Step {
    member.step(Sight { server: &term.server, term: Some(term), seat: Some(seat) }, mono_ms)
}

/// Member 10, which has entered `term` with its fifth beat at time 0.
fn inside(term: &Term) -> Member {
    let mut member = Member::new(10);
    assert_eq!(look(&mut member, term, &seat(10, 4), 0), Step::Enter);
    member.sat(3, &seat(10, 5));
    member.enter(term.clone(), 0, StoreTime(0));
    member
}

/// Member 11, with the disk of member 10.
fn heir(past: Past) -> Member {
    let mut member = Member::new(11);
    member.recall(|| Some(past));
    member
}

fn answering(member: &Member, term: &Term) -> Seat {
    Seat { answer: Some(member.answer(term)), ..seat(member.id, 6) }
}

#[test]
fn a_ticket_counts_only_within_its_lease_and_from_its_server() {
    assert_eq!(Member::new(10).ticket(0), None);
    let member = inside(&term(0));
    let ticket = member.ticket(LEASE_MS - 1).unwrap();
    assert_eq!((ticket.term, member.ticket(LEASE_MS)), (1, None));
    for (stamp, mono_ms, counts) in [(1, LEASE_MS - 1, true), (1, LEASE_MS, false), (2, 0, false)] {
        let mut member = member.clone();
        assert_eq!(member.redeem(ticket, Some(Stamp(stamp)), mono_ms), counts);
        assert_eq!(member.ticket(0).is_some(), stamp == 1);
    }
}

#[test]
fn a_ticket_outlasts_a_beat_but_no_break() {
    type Event = fn(&mut Member);
    let breaks: [(Event, bool); 5] = [
        (|member| _ = look(member, &term(0), &seat(10, 5), 1), true),
        (|member| _ = look(member, &term(0), &seat(10, 5), LEASE_MS), false),
        (|member| _ = look(member, &closed(&term(0), server(1)), &seat(10, 5), 1), false),
        (|member| member.meet(&server(1)), false),
        (Member::leave, false),
    ];
    for (number, (event, counts)) in breaks.into_iter().enumerate() {
        let mut member = inside(&term(0));
        let ticket = member.ticket(0).unwrap();
        event(&mut member);
        member.enter(term(0), 5000, StoreTime(0));
        assert_eq!(member.redeem(ticket, None, LEASE_MS + 4999), counts, "event {number}");
    }
}

#[test]
fn a_member_is_in_its_open_term_until_that_lacks_a_join() {
    let seen = joined(term(0), &[(1, 10)]);
    let mut member = inside(&seen);
    let held = Term { id: 1, ..closed(&seen, server(1)) };
    for (term, stays) in [
        (Some(seen.clone()), true),
        (Some(joined(seen.clone(), &[(2, 11)])), true),
        (Some(term(0)), false),
        (Some(Term { id: 2, ..seen.clone() }), false),
        (Some(held), false),
        (None, false),
    ] {
        let mut member = member.clone();
        assert_eq!((member.stays_in(term.as_ref()), member.ticket(0).is_some()), (stays, stays), "{term:?}");
    }
    assert_eq!((member.term(), member.server(), member.seat()), (Some(&seen), &server(1), Some((3, 5))));
    member.meet(&server(2));
    assert_eq!((member.stays_in(Some(&seen)), member.server()), (false, &server(2)));
}

#[test]
fn only_a_member_without_a_past_founds_a_store() {
    let sight = Sight { server: &server(1), term: None, seat: None };
    assert_eq!(Member::new(10).step(sight, 0), Step::Found);
    assert_eq!(heir(past(&term(0), 0)).step(sight, 0), Step::Close(Cause::WritesLost));
}

#[test]
fn a_member_closes_an_open_term_for_each_sign_of_a_loss() {
    let seen = joined(open_on(marked(durable(1, "a"), "m")), &[(1, 10)]);
    let (same, rebuilt) = (&seen.server, &marked(durable(1, "a"), "n"));
    let unjoined = open_on(same.clone());
    for (server, term, beat, mono_ms, step) in [
        (same, &seen, 5, 0, Step::Enter),
        (&server(2), &seen, 5, 0, Step::Close(Cause::ServerChanged)),
        (same, &seen, 4, 0, Step::Close(Cause::WritesLost)),
        (same, &unjoined, 5, 0, Step::Close(Cause::WritesLost)),
        // Its beat has survived, so only the table was made anew.
        (rebuilt, &seen, 5, 0, Step::Adopt),
        (rebuilt, &seen, 5, LEASE_MS, Step::Close(Cause::TableRebuilt)),
        (&Server { is_file: true, ..rebuilt.clone() }, &seen, 5, 0, Step::Close(Cause::TableRebuilt)),
        (same, &seen, 5, LEASE_MS, Step::Enter),
    ] {
        let sight = Sight { server, term: Some(term), seat: Some(&seat(10, beat)) };
        assert_eq!(inside(&seen).step(sight, mono_ms), step, "{server:?}, {beat}, {mono_ms}");
    }
}

#[test]
fn a_node_that_was_skipped_for_closes_the_term_unless_it_had_signed_off() {
    let (own, later) = (seat(10, 5), skipped(2, 9));
    assert_eq!(look(&mut heir(past(&term(0), 0)), &later, &own, 0), Step::Close(Cause::NodeReturned));
    assert_eq!(look(&mut heir(past(&later, 0)), &later, &own, 0), Step::Enter);

    let mut member = inside(&term(0));
    member.signed_off(3, &own);
    let mut after = heir(member.past().unwrap().clone());
    assert_eq!((after.predecessor, look(&mut after, &later, &own, 0)), (None, Step::Enter));
}

#[test]
fn a_member_reports_then_answers_then_judges_then_enters() {
    let (mut member, found, lagging) = (inside(&term(0)), closed(&term(0), server(2)), seat(10, 4));
    assert_eq!(look(&mut member, &found, &lagging, 0), Step::Report);
    let reported = member.report(found, Some(&lagging));
    assert_eq!(reported.closing().unwrap().loss, Some(Loss::Failover));
    assert_eq!(look(&mut member, &reported, &lagging, 0), Step::Answer);

    let answered = answering(&member, &reported);
    let answer = answered.answer.as_ref().unwrap();
    assert_eq!((answer.term, answer.has_run, answer.past.as_ref()), (100, true, member.past()));
    member.sat(3, &answered);
    assert_eq!(member.past().map(|past| (past.beat, &past.closed_on)), Some((6, &Some(server(2)))));
    assert_eq!(look(&mut member, &reported, &answered, 0), Step::Judge);

    let opened = Term { server: server(2), ..skipped(100, 9) };
    assert_eq!(look(&mut member.clone(), &opened, &lagging, 0), Step::Close(Cause::WritesLost));
    assert_eq!(look(&mut member, &opened, &answered, 0), Step::Enter);
    assert_eq!(look(&mut member, &reported.held(Refusal::LongLoss), &answered, 0), Step::Wait);
}

#[test]
fn an_answer_counts_only_if_it_is_the_members_own_and_its_latest() {
    let (mut member, found) = (Member::new(10), closed(&term(0), server(2)));
    assert_eq!(look(&mut member, &found, &answering(&Member::new(11), &found), 0), Step::Answer);
    assert!(member.is_new_to(&found) && !member.has_entered());
    let answered = answering(&member, &found);
    member.sat(0, &answered);
    assert_eq!([&found, &term(0)].map(|term| member.is_new_to(term)), [false, true]);
    assert!(!inside(&term(0)).is_new_to(&found) && inside(&term(0)).has_entered());

    assert_eq!(look(&mut member, &Term { id: 101, ..found.clone() }, &answered, 0), Step::Answer);
    assert_eq!(look(&mut member, &found, &answered, 0), Step::Close(Cause::ServerChanged));
}

#[test]
fn a_closed_term_is_closed_again_if_its_table_was_made_anew() {
    let found = closed(&term(0), marked(server(2), "m"));
    for (marker, step) in [("m", Step::Answer), ("n", Step::Close(Cause::TableRebuilt))] {
        let sight = Sight { server: &marked(server(2), marker), term: Some(&found), seat: None };
        assert_eq!(Member::new(10).step(sight, 0), step);
    }
}

#[test]
fn a_state_file_counts_until_the_member_has_written_and_its_beats_go_on_for_ten_minutes() {
    for (now_ms, since_ms) in [(600_000, 0), (600_001, 600_001)] {
        let mut member = heir(past(&term(0), 0));
        member.recall(|| None);
        assert_eq!((member.predecessor, member.seat()), (Some(10), Some((0, 5))));
        member.enter(term(0), 0, StoreTime(now_ms));
        member.remember(term(0), StoreTime(9_000_000));
        let expected =
            Past { since: Some(StoreTime(since_ms)), member: Some(11), ..past(&term(0), 9_000_000) };
        assert_eq!(member.past(), Some(&expected));
    }
}

/// Whether a member that has seen terms on these servers, a second apart, holds the store when it closes on the last.
fn holds_after(mut member: Member, runs: &[u64], mono_ms: u64) -> bool {
    let (last, earlier) = runs.split_last().unwrap();
    for (second, run) in (1..).zip(earlier) {
        look(&mut member, &open_on(server(*run)), &seat(10, 5), second * 1000);
    }
    match member.close(closed(&term(0), server(*last)), Some(&seat(10, 5)), mono_ms).state {
        State::Held(refusal, closing) => {
            assert_eq!((refusal, closing.cause), (Refusal::TwoPrimaries, Cause::TwoPrimaries));
            true
        }
        _ => false,
    }
}

#[test]
fn the_third_change_between_two_servers_within_ten_minutes_holds_the_store() {
    for (runs, mono_ms, is_held) in [
        (&[1, 2, 1, 2][..], 602_000, true),
        (&[1, 2, 1, 2], 602_001, false),
        (&[1, 2, 2, 2, 1, 1, 2, 2], 9000, true),
        (&[1, 2, 1], 9000, false),
        (&[1, 2, 3, 2], 9000, false),
    ] {
        assert_eq!(holds_after(Member::new(10), runs, mono_ms), is_held, "{runs:?}");
    }
}

#[test]
fn changes_of_server_before_a_hold_do_not_count_after_it() {
    let mut member = Member::new(10);
    for run in [1, 2] {
        look(&mut member, &open_on(server(run)), &seat(10, 5), 0);
    }
    assert!(holds_after(member.clone(), &[1, 2], 9000));
    look(&mut member, &closed(&term(0), server(2)).held(Refusal::LongLoss), &seat(10, 5), 0);
    assert!(!holds_after(member, &[1, 2], 9000));
}

#[test]
fn a_server_that_only_the_witness_has_found_open_counts_once() {
    let elsewhere = |recoveries, run| witness_of(&Term { recoveries, ..open_on(server(run)) });
    for (heard, is_held) in [(&[(1, 2)][..], true), (&[(0, 2)], false), (&[(1, 2), (1, 3)], true)] {
        let mut member = inside(&term(0));
        heard.iter().for_each(|(recoveries, run)| member.hear_of(&elsewhere(*recoveries, *run), 0));
        assert_eq!(holds_after(member, &[1, 2], 9000), is_held, "{heard:?}");
    }
}
