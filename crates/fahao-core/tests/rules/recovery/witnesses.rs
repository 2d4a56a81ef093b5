//! What a witness vouches for.

use fahao_core::clock::StoreTime;
use fahao_core::protocol::recovery::{Term, Testimony};

use super::{closed, joined, server, term, witness_of};

#[test]
fn a_witness_stands_by_the_present_term_if_that_has_its_mark_and_joins() {
    let seen = Term { mark: 4, ..joined(term(0), &[(1, 10)]) };
    let terms = [
        seen.clone(),
        Term { mark: 5, ..seen.clone() },
        Term { mark: 3, ..seen.clone() },
        Term { mark: 4, ..term(0) },
        Term { id: 2, ..seen.clone() },
    ];
    assert_eq!(terms.map(|term| witness_of(&seen).stands_by(&term)), [true, true, false, false, false]);
}

#[test]
fn a_mark_is_due_for_a_join_soon_after_a_raise_and_otherwise_now_and_then() {
    let seen = joined(term(0), &[(1, 10)]);
    let (more, other) = (joined(seen.clone(), &[(2, 11)]), Term { id: 2, ..seen.clone() });
    let witness = witness_of(&seen).with_mark(seen.clone(), (server(1), "here"), StoreTime(50_000));
    for (term, raised_ms, now_ms, is_due) in [
        (&seen, None, 79_999, false),
        (&seen, None, 80_000, true),
        (&seen, Some(49_001), 50_999, false),
        (&seen, Some(49_001), 51_000, true),
        (&seen, Some(49_000), 51_000, false),
        (&more, None, 50_000, true),
        (&other, None, 50_000, true),
    ] {
        let found = witness.needs_mark(term, raised_ms.map(StoreTime), StoreTime(now_ms));
        assert_eq!(found, is_due, "{raised_ms:?}, {now_ms}");
    }
}

#[test]
fn a_witness_knows_the_server_and_address_of_its_last_mark() {
    let new = Testimony::new(7, (Some("main"), "here"), &term(0));
    assert_eq!((new.id, new.role.as_deref(), &*new.address), (7, Some("main"), "here"));
    assert!(new.knows_run_of(&server(9)));
    let marked = new.with_mark(term(0), (server(2), "there"), StoreTime(0));
    assert_eq!(
        ([1, 2].map(|run| marked.knows_run_of(&server(run))), &*marked.address),
        ([false, true], "there")
    );
}

#[test]
fn a_witness_names_only_a_term_that_was_closed_in_sight_of_its_present_one() {
    let after = |witnessed| closed(&term(0), server(2)).amended(|closing| closing.witnessed = witnessed);
    let terms = [term(0), after(Some(1)), after(Some(2)), after(None)];
    assert_eq!(terms.map(|found| witness_of(&term(0)).can_name(&found)), [true, true, false, false]);
}
