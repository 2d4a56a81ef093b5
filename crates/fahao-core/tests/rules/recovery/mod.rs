//! The rules of recovery, each by itself. What members do together is the simulator's to test.

mod holds;
mod lines;
mod members;
mod memories;
mod pasts;
mod slices;
mod terms;
mod ticks;
mod verdicts;
mod witnesses;

use fahao_core::clock::StoreTime;
use fahao_core::counter::Value;
use fahao_core::protocol::numbering::Numbering;
use fahao_core::protocol::recovery::{
    Cause, Ceiling, Covered, Past, Seat, Server, Skip, Subject, Term, Testimony,
};
use fahao_core::record::SequenceRecord;
use fahao_core::stamp::Stamp;

const MINUTE_MS: i64 = 60_000;

struct Sequence(SequenceRecord, Numbering);

impl Sequence {
    fn new(definition: &str) -> Self {
        let record = crate::record(definition);
        let numbering = Numbering::of(&record.plan().unwrap()).unwrap();
        Self(record, numbering)
    }

    fn subject(&self) -> Subject<'_> {
        Subject { record: &self.0, numbering: &self.1, location: &self.0.locations[0] }
    }
}

fn ceiling(value: u64) -> Ceiling {
    Ceiling { value: Value(value), reach: 0 }
}

/// One run of a server that keeps nothing through a restart.
fn server(run: u64) -> Server {
    Server { stamp: Some(Stamp(run)), ..Server::default() }
}

/// One run of a server that does.
fn durable(run: u64, name: &str) -> Server {
    Server { name: Some(name.into()), lineage: Some(name.into()), ..server(run) }
}

fn marked(server: Server, marker: &str) -> Server {
    Server { marker: Some(marker.into()), ..server }
}

/// Term 1, open since time 0.
fn open_on(server: Server) -> Term {
    Term::first(1, server, StoreTime(0))
}

/// The same on the first run of a server, after so many `skips`.
fn term(skips: u64) -> Term {
    Term { skips, recoveries: skips, ..open_on(server(1)) }
}

/// The term `id`, which has opened with its store's first skip at `at_ms`.
fn skipped(id: u64, at_ms: i64) -> Term {
    let last_skip = Some(Skip { term: id, at: StoreTime(at_ms), ..Skip::default() });
    Term { id, last_skip, opened: StoreTime(at_ms), ..term(1) }
}

/// `term` with these joins, each a number and a member.
fn joined(mut term: Term, joins: &[(u64, u64)]) -> Term {
    term.count_joins(joins.iter().copied());
    term
}

/// Term 100, which follows `term` on `server` from `at_ms` on, and has all writes up to `survived_ms`.
fn closed_at(term: &Term, server: Server, survived_ms: i64, at_ms: i64) -> Term {
    let seat = Seat { covered: Covered { activity: 0, at: StoreTime(survived_ms) }, ..Seat::default() };
    term.closed(100, Cause::ServerChanged, server, &[seat], StoreTime(at_ms))
}

fn closed(term: &Term, server: Server) -> Term {
    closed_at(term, server, 10_000, 12_000)
}

/// The fifth beat of member 10, which has been beating since time 0.
fn past(term: &Term, confirmed_ms: i64) -> Past {
    let (confirmed, since) = (StoreTime(confirmed_ms), Some(StoreTime(0)));
    Past { term: term.clone(), confirmed, since, seat: 0, beat: 5, closed_on: None, member: Some(10) }
}

/// The seat of `member`, who last beat after 10 s.
fn seat(member: u64, beat: u64) -> Seat {
    Seat { member, beat, at: StoreTime(10_000), ..Seat::default() }
}

/// A witness that has been there from the start, and has marked `term` at time 0.
fn witness_of(term: &Term) -> Testimony {
    let mut testimony = Testimony::new(7, (None, "here"), &Term::default());
    testimony.present = Some(term.id);
    testimony.with_mark(term.clone(), (term.server.clone(), "here"), StoreTime(0))
}
