//! Reading the traffic of a store for what the limits of the promise depend on.

use fahao_core::counter::Value;
use fahao_core::protocol::feed::{Feed, Follower};
use fahao_core::protocol::recovery::{Ceiling, Line, Presence, Seat, State, Term};
use fahao_store::Record;

use crate::cluster::MAIN;
use crate::database::Database;
use crate::grants::Who;
use crate::history::Mark;
use crate::judge::Judge;
use crate::limits::Need;

pub(crate) const TERM: (&str, &str) = ("meta", "term-2");
const FEED: (&str, &str) = ("meta", "changes");

/// What a process learns from a write, should the reply reach it.
pub(crate) type Lesson = Box<dyn FnOnce(&Judge) + Send>;

impl Judge {
    pub(crate) fn record_read(&self, who: Who, space: &str, record: &Record) {
        if (space, record.key.as_str()) == TERM && parse::<Term>(record).state != State::Open {
            self.limits().see_closed(who.process);
        }
        if (space, record.key.as_str()) == FEED {
            let feed: Feed = serde_json::from_str(&record.value).expect("a feed is JSON");
            for (_, ceiling) in Follower::default().ceilings(&feed) {
                self.limits().see_ceiling(who.process, ceiling);
            }
        }
    }

    /// Takes in a write to the witness.
    pub(crate) fn witness_written(&self, who: Who, space: &str, (old, new): (Option<Record>, &Record)) {
        let seen = |record: &Record| parse::<serde_json::Value>(record)["seen"].clone();
        if space == "witnessed-terms"
            && new.value.contains(MAIN)
            && old.is_some_and(|old| seen(&old) != seen(new))
        {
            self.limits().witness(who.process);
        }
    }

    /// Takes in a write to the main `store`, at the moment at which that makes it.
    pub(crate) fn record_written(
        &self,
        who: Who,
        store: &Database,
        space: &str,
        (old, new): (Option<Record>, &Record),
    ) -> Option<Lesson> {
        let mark = store.mark();
        match (space, new.key.as_str()) {
            TERM => self.term_written(who, store, old.as_ref().map(parse), &parse(new), mark),
            ("sequences", _) => store.note_defined(mark),
            ("slots", _) => self.granted(who, store, store, Need::Slot),
            ("lines", _) if parse::<Line>(new).is_short => self.fail_if_calm("a sequence is to skip"),
            ("lines", key) if store.open_term().is_some() && self.limits().line.is_empty() => {
                self.limits().line = key.into();
            }
            ("members", _) => {
                let seat: Seat = parse(new);
                let is_news = old.is_none_or(|old| parse::<Seat>(&old).beat < seat.beat);
                let is_own = self.limits().know_member(seat.member, who.process) == who.process;
                if let Some(answer) = seat.answer.as_ref().filter(|_| is_own && is_news) {
                    self.limits().answer(who.process, answer.term);
                }
                let term =
                    store.open_term().filter(|_| is_own && is_news && seat.presence == Presence::Member)?;
                let had_last = self.limits().has_last_beat(who.process, store);
                return Some(Box::new(move |judge| {
                    judge.limits().beat(who.process, &seat, &term, mark, had_last)
                }));
            }
            _ => {}
        }
        None
    }

    fn term_written(&self, who: Who, store: &Database, old: Option<Term>, new: &Term, mark: Mark) {
        self.note(format_args!(
            "{who} writes the term on {}: {:?}, {} skips",
            store.label(),
            new.state,
            new.skips
        ));
        if new.state != State::Open {
            self.limits().see_closed(who.process);
        }
        let Some(old) = old else {
            return if new.state == State::Open {
                self.limits().found()
            };
        };
        if matches!(new.state, State::Held(..)) || new.skips != old.skips {
            self.fail_if_calm("the store skips or is held");
        }
        match (&old.state, &new.state) {
            (State::Closed(_), State::Open) => self.limits().open(store, &old, new, mark),
            (State::Open, State::Open) if new.mark > old.mark => self.limits().mark(who.process, mark),
            (State::Open, State::Open) if new.joins > old.joins => {
                new.joiners.last().into_iter().for_each(|join| self.limits().join(who.process, *join, mark));
            }
            _ => {}
        }
    }

    /// Takes in a grant that `store` has just made, with `main` as the main store of `who`.
    pub(crate) fn granted(&self, who: Who, store: &Database, main: &Database, need: Need) {
        if store.open_term().is_none() && !self.limits().takes_it_for_open(who.process) {
            return;
        }
        // Another store keeps its grants, but the main one may forget that a counter has moved there.
        let mark = if store.name == main.name { Some(main.mark()) } else { main.last_defined() };
        mark.into_iter().for_each(|mark| self.limits().grant(who.process, main, mark, need));
    }
}

fn parse<T: serde::de::DeserializeOwned>(record: &Record) -> T {
    serde_json::from_str(&record.value).expect("nodes write what they can read")
}

impl Need {
    pub(crate) fn of_counter(end: u64) -> Self {
        Self::Ceiling(Ceiling { value: Value(end), reach: 0 })
    }

    /// Keys need their period, and all slices that have been taken.
    pub(crate) fn of_keys(store: &Database) -> Self {
        let line = store.record("lines", &store.judge.limits().line);
        let [value, reach] =
            [&line["ceiling"]["value"], &line["slices"]["taken"]].map(|n| n.as_u64().unwrap_or(0));
        Self::Ceiling(Ceiling { value: Value(value), reach })
    }
}
