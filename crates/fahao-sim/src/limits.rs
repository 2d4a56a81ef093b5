//! Whether the limits of the promise allow a repeat, worked out from the main store's traffic alone.
//!
//! They do only once the store has forgotten something that none of those who were asked had seen.

use std::collections::{BTreeMap, BTreeSet};

use fahao_core::protocol::recovery::{Ceiling, Line, Presence, Seat, State, Term};

use crate::database::Database;
use crate::history::Mark;

const NEWER_COPY: &str = "a copy was as new as all that anyone remembered";

/// A join: its number, and the member.
type Join = (u64, u64);

/// What a process has seen of the main store, or its disk has kept of that.
#[derive(Clone, Default)]
pub(crate) struct Memory {
    beat: Option<Mark>,
    ceiling: Ceiling,
    joins: BTreeSet<Join>,
}

#[derive(Default)]
struct Process {
    memory: Memory,
    /// The memory when it last wrote its disk.
    earlier: Memory,
    /// Its own latest join, once it has beaten in an open term.
    join: Option<Join>,
    /// Whether the last term that it saw was open, and it has beaten there.
    is_in: bool,
    /// The term that it has answered, until it is in an open one again.
    answer: Option<u64>,
    mark: Option<Mark>,
    first_join: Option<Mark>,
    /// Whether it has beaten in an open term that lacked its last beat.
    has_ignored_a_loss: bool,
}

/// What has to cover a grant once it is lost.
#[derive(Clone, Copy)]
pub(crate) enum Need {
    Ceiling(Ceiling),
    Slot,
    Entry,
}

struct Grant {
    mark: Mark,
    need: Need,
    process: u64,
    join: Option<Join>,
}

/// The end of a recovery, with the ceiling that it skipped to.
struct Opening(Mark, Option<Ceiling>);

#[derive(Default)]
pub(crate) struct Limits {
    processes: BTreeMap<u64, Process>,
    /// By member.
    members: BTreeMap<u64, u64>,
    grants: Vec<Grant>,
    /// The key of the line that is in use in the main store, which may hold copies of others.
    pub line: String,
    openings: Vec<Opening>,
    pub has_witness: bool,
    pub is_spread: bool,
    /// The last mark that the witness has.
    pub witnessed: Option<Mark>,
    /// Why IDs may repeat from now on, if they may.
    pub excuse: Option<&'static str>,
    /// Whether two servers have granted, so that there is no order between them.
    pub has_two_sides: bool,
}

fn passes(need: Need, mut known: Ceiling) -> bool {
    matches!(need, Need::Ceiling(ceiling) if known.raise_to(ceiling))
}

impl Limits {
    fn of(&mut self, process: u64) -> &mut Process {
        self.processes.entry(process).or_default()
    }

    pub fn start(&mut self, process: u64, disk: Memory) {
        *self.of(process) = Process { memory: disk.clone(), earlier: disk, ..Process::default() };
    }

    /// What a file that `process` writes now is sure to have.
    pub fn save(&mut self, process: u64) -> Memory {
        let Process { memory, earlier, .. } = self.of(process);
        std::mem::replace(earlier, memory.clone())
    }

    pub fn see_ceiling(&mut self, process: u64, ceiling: Ceiling) {
        self.of(process).memory.ceiling.raise_to(ceiling);
    }

    /// The process that is `member`, which is the first to write its seat.
    pub fn know_member(&mut self, member: u64, process: u64) -> u64 {
        *self.members.entry(member).or_insert(process)
    }

    /// Takes in a confirmed beat in the open `term`. The store `had_last` beat of the process, or not.
    pub fn beat(&mut self, process: u64, seat: &Seat, term: &Term, mark: Mark, had_last: bool) {
        let seen = term.joiners.iter().filter(|(number, _)| Some(*number) <= seat.joins);
        let one = self.of(process);
        one.join = seen.clone().rfind(|(_, member)| *member == seat.member).copied().or(one.join);
        one.memory.joins.extend(seen);
        (one.memory.beat, one.answer, one.is_in) = (Some(mark), None, true);
        one.has_ignored_a_loss |= !had_last;
    }

    /// Takes in the write by which `process` has raised the store's mark,
    pub fn mark(&mut self, process: u64, mark: Mark) {
        self.of(process).mark = Some(mark);
    }

    /// and that the witness now has that.
    pub fn witness(&mut self, process: u64) {
        self.witnessed = self.of(process).mark.take().or(self.witnessed);
    }

    pub fn see_closed(&mut self, process: u64) {
        self.of(process).is_in = false;
    }

    pub fn takes_it_for_open(&mut self, process: u64) -> bool {
        self.of(process).is_in
    }

    pub fn answer(&mut self, process: u64, term: u64) {
        self.of(process).answer = Some(term);
    }

    /// Takes in that a store has got a first term.
    pub fn found(&mut self) {
        if !self.has_witness && !self.members.is_empty() {
            self.excuse = self.excuse.or(Some("an emptied store was taken for new"));
        }
    }

    pub fn join(&mut self, process: u64, join: Join, mark: Mark) {
        self.of(process).join = Some(join);
        self.of(process).first_join.get_or_insert(mark);
    }

    pub fn has_last_beat(&mut self, process: u64, store: &Database) -> bool {
        self.of(process).memory.beat.is_none_or(|beat| store.has(beat))
    }

    /// Takes in a grant that rests on the write `mark`, which `store` has just made under an open term.
    pub fn grant(&mut self, process: u64, store: &Database, mark: Mark, need: Need) {
        let rivals: Vec<_> = self.openings.iter().filter(|Opening(mark, _)| !store.has(*mark)).collect();
        let is_uncovered = |Opening(_, known): &&Opening| known.is_none_or(|known| passes(need, known));
        // A process that starts after a restore asks the witness first.
        let can_notice = self.witnessed.is_some_and(|mark| !store.has(mark))
            && self.processes[&process].first_join.is_some_and(|join| store.is_on_branch(join));
        let excuse = match need {
            _ if store.is_restored() && !can_notice => {
                Some("a restored store granted before anyone could notice")
            }
            _ if self.has_witness => None,
            Need::Entry if self.grants.iter().any(|grant| !store.has(grant.mark)) => {
                Some("two primaries both kept a ledger")
            }
            Need::Slot if !rivals.is_empty() => Some("an old primary granted a slot"),
            _ if self.is_spread && !rivals.is_empty() => Some("a skip of spread keys reached an old primary"),
            _ if rivals.iter().any(is_uncovered) => Some("an old primary granted what no skip had covered"),
            _ => None,
        };
        self.has_two_sides |= !rivals.is_empty();
        let Process { join, has_ignored_a_loss, .. } = *self.of(process);
        self.excuse = self.excuse.or(excuse.filter(|_| !has_ignored_a_loss));
        self.grants.push(Grant { mark, need, process, join });
    }

    /// Takes in that the term `closed` of `store` has just been `opened`, by the write `mark`.
    pub fn open(&mut self, store: &Database, closed: &Term, opened: &Term, mark: Mark) {
        let seats: Vec<Seat> = store.parsed("members");
        let answers = seats.iter().filter(|seat| seat.answer_to(closed).is_some());
        let answered: BTreeSet<u64> = answers
            .clone()
            .map(|seat| self.members[&seat.member])
            .filter(|process| self.processes[process].answer == Some(closed.id))
            .collect();
        let asked = || answered.iter().map(|process| &self.processes[process]);
        let mut known = Ceiling::default();
        let stored = serde_json::from_value::<Line>(store.record("lines", &self.line))
            .into_iter()
            .map(|line| line.ceiling);
        stored.chain(asked().map(|one| one.memory.ceiling)).for_each(|ceiling| _ = known.raise_to(ceiling));

        let is_lost = |grant: &&Grant| !store.has(grant.mark) && !answered.contains(&grant.process);
        let lost: Vec<&Grant> = self.grants.iter().filter(is_lost).collect();
        let is_seen = |join: Join| {
            closed.joiners.contains(&join) || asked().any(|one| one.memory.joins.contains(&join))
        };
        let is_missed = |seat: &Seat| seat.presence == Presence::Member && seat.answer_to(closed).is_none();
        let State::Closed(closing) = &closed.state else { return };
        let is_skip = opened.skips != closed.skips;
        let has_proof = asked().any(|one| one.memory.beat.is_some_and(|beat| !store.has(beat)));
        // An old primary has it as it was during this recovery, or a copy that went into the same tables.
        let is_old_roll = answers.count() > answered.len()
            && self.openings.iter().any(|Opening(mark, _)| !store.has(*mark))
            && closed.server.marker == store.facts().marker;
        let excuse = if lost.is_empty() {
            None
        } else if self.has_witness {
            let is_newer = !is_skip && closed.server.stamp == closing.was.stamp && store.is_restored();
            (is_newer && self.witnessed.is_none_or(|mark| store.has(mark))).then_some(NEWER_COPY)
        } else if is_skip {
            lost.iter().any(|grant| passes(grant.need, known)).then_some("nobody had seen a raised ceiling")
        } else if is_old_roll && !has_proof {
            Some("only new nodes met a term that had been opened elsewhere")
        } else if closed.server.descends_from(&closing.was) {
            let seems_whole = asked().any(|one| one.memory.beat.is_some())
                || !seats.iter().any(is_missed)
                || closed.server.stamp == closing.was.stamp;
            (seems_whole && !has_proof).then_some(NEWER_COPY)
        } else {
            let is_hidden = lost.iter().all(|grant| !grant.join.is_some_and(is_seen));
            let one_ran = asked().any(|one| one.join.is_some() && one.memory.beat.is_some());
            (is_hidden && one_ran).then_some("nobody had seen a join")
        };
        self.excuse = self.excuse.or(excuse);

        let beats = self.processes.values().filter_map(|one| one.memory.beat);
        let openings = self.openings.iter().map(|Opening(mark, _)| *mark);
        store.cover(
            self.grants.iter().map(|grant| grant.mark).chain(beats).chain(openings).chain(self.witnessed),
        );
        self.openings.push(Opening(mark, is_skip.then_some(known)));
    }
}
