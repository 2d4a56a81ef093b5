//! Commands and scripts that run in one transaction.

use std::collections::HashMap;
use std::sync::Arc;

use cpu_time::ThreadTime;
use fahao_core::{Error, Result, error};
use fahao_node::{SequenceKey, Transaction};
use fahao_runtime::DEADLINE;
use parking_lot::Mutex;

use super::commands::{self, need_of};
use super::lua::{Bound, MOST_REPLY_BYTES, Script, Stop};
use super::reply::Reply;
use super::session::unserved;
use super::{Resp, keys};
use crate::app::App;
use crate::net::{Purpose, Share};
use crate::service::{ASK_BYTES, Caller, Need, OwnedCharge, Target};

/// After a slow script, the next waits this many times as long as that ran.
const REST_TIMES: u32 = 9;

/// One thing that a client has sent.
pub enum Step {
    Command(Vec<Vec<u8>>),
    Script { text: Arc<[u8]>, keys: Vec<Vec<u8>>, arguments: Vec<Vec<u8>> },
}

/// What the words of one step name.
type Names = HashMap<Vec<u8>, SequenceKey>;

pub struct Job {
    app: Arc<App>,
    caller: Caller,
    steps: Vec<(Step, Names)>,
    bound: Bound,
    /// What the last run has come to.
    replies: Vec<Reply>,
    charges: Vec<OwnedCharge>,
    is_too_long: bool,
    ran_for: std::time::Duration,
}

impl Resp {
    pub(super) fn new_job(&self) -> Job {
        let (app, caller) = (self.app.clone(), self.caller.clone());
        let (steps, replies, charges, is_too_long, ran_for) = Default::default();
        Job { app, caller, steps, bound: Bound::QUICK, replies, charges, is_too_long, ran_for }
    }

    /// What `words` name, for a caller with `need`. `None` if one is a sequence.
    pub(super) async fn names(&self, words: &[&[u8]], need: Need) -> Result<Option<Names>> {
        let mut names = Names::new();
        for word in words {
            match self.target(word, need).await? {
                Target::Key(generator, key) => names.insert(word.to_vec(), (generator, key)),
                Target::Sequence(_) => return Ok(None),
            };
        }
        Ok(Some(names))
    }

    /// Adds the script `step` to `job`.
    pub(super) async fn add_script(&self, job: &mut Job, step: Step) -> Result<()> {
        let Step::Script { keys, .. } = &step else { return Ok(()) };
        let names = self.names(&Vec::from_iter(keys.iter().map(Vec::as_slice)), Need::Show).await?;
        let names = names.ok_or_else(|| {
            error!(
                BadRequest,
                "a script works on keys, and one of these is a sequence; draw from that with INCR"
            )
        })?;
        job.add(step, names);
        Ok(())
    }
}

impl Job {
    pub fn add(&mut self, step: Step, names: Names) {
        self.steps.push((step, names));
    }

    /// Runs and commits it, and returns a reply for each step.
    pub async fn run(self) -> Result<Vec<Reply>> {
        let (app, keys) =
            (self.app.clone(), self.steps.iter().flat_map(|(_, names)| names.values().cloned()));
        let keys: Vec<_> = keys.collect();
        let _room = app.service.budget.reserve(Purpose::Waiting, self.bytes(), Share::Small)?;
        let job = Arc::new(Mutex::new(self));
        let transact = || {
            let job = job.clone();
            app.service
                .node
                .generators
                .transact(keys.clone(), move |transaction| job.lock().work(transaction))
        };
        transact().await?;
        if job.lock().is_too_long {
            let turn = tokio::time::timeout(DEADLINE, app.scripts.slow_turn.clone().lock_owned()).await;
            let turn = turn.map_err(|_| {
                error!(Overloaded, "other slow scripts have had their turns for {DEADLINE:?}")
            })?;
            job.lock().bound = Bound::FULL;
            let _resting = Resting(Some(turn), job.clone());
            transact().await?;
        }
        let job = &mut *job.lock();
        if job.is_too_long {
            let Bound { steps, time } = Bound::FULL;
            return Err(error!(
                BadRequest,
                "a script has at most {steps} steps and {time:?}; nothing was changed"
            ));
        }
        job.charges.drain(..).for_each(|charge| _ = charge.settle_by(Result::Ok(())));
        Ok(std::mem::take(&mut job.replies))
    }

    /// What it holds while it waits.
    fn bytes(&self) -> usize {
        let of_words = |words: &[Vec<u8>]| words.iter().map(|word| ASK_BYTES + 4 * word.len()).sum::<usize>();
        let of_step = |(step, _): &(Step, Names)| match step {
            Step::Command(words) => of_words(words),
            Step::Script { text, keys, arguments } => {
                text.len() + of_words(keys) + of_words(arguments) + MOST_REPLY_BYTES
            }
        };
        self.steps.iter().map(of_step).sum()
    }

    fn work(&mut self, transaction: &mut Transaction) {
        let Self { app, caller, steps, bound, charges, .. } = self;
        let (began, mut bound) = (ThreadTime::now(), *bound);
        charges.drain(..).for_each(|charge| charge.settle(0));
        // It runs again for each round of fields that it comes upon, while other callers of its keys wait.
        if bound == Bound::FULL {
            bound.time = bound.time.min((2 * bound.time).saturating_sub(self.ran_for));
        }
        // The scripts of one transaction share a bound.
        let scripts = steps.iter().filter(|(step, _)| matches!(step, Step::Script { .. })).count().max(1);
        bound.steps /= scripts as f64;
        let mut session = Session { app, caller, charges };
        let replies = transaction.attempt(|transaction| {
            let run = |(step, names): &(Step, Names)| match step {
                Step::Command(words) => {
                    Ok(session.command(transaction, names, &Vec::from_iter(words.iter().map(Vec::as_slice))))
                }
                Step::Script { .. } if scripts > 1 && began.elapsed() > bound.time => Err(()),
                Step::Script { text, keys, arguments } => {
                    match session.script(transaction, names, &Script { text, keys, arguments }, bound) {
                        Ok(reply) => Ok(reply),
                        Err(Stop::Refused(error)) => Ok(error.into()),
                        Err(Stop::TooLong) => Err(()),
                    }
                }
            };
            steps.iter().map(run).collect::<std::result::Result<Vec<_>, ()>>()
        });
        if replies.is_err() {
            self.charges.drain(..).for_each(|charge| charge.settle(0));
        }
        (self.is_too_long, self.replies) = (replies.is_err(), replies.unwrap_or_default());
        self.ran_for += began.elapsed();
    }
}

/// Keeps the turn of slow scripts for a while after a job, even if its caller has gone.
struct Resting(Option<tokio::sync::OwnedMutexGuard<()>>, Arc<Mutex<Job>>);

impl Drop for Resting {
    fn drop(&mut self) {
        let (turn, job) = (self.0.take(), self.1.clone());
        tokio::spawn(async move {
            let ran_for = job.lock().ran_for;
            tokio::time::sleep(ran_for * REST_TIMES).await;
            drop(turn);
        });
    }
}

/// Who runs commands in a transaction, and what that has cost them.
struct Session<'a> {
    app: &'a App,
    caller: &'a Caller,
    charges: &'a mut Vec<OwnedCharge>,
}

impl Session<'_> {
    fn script(
        &mut self,
        transaction: &mut Transaction,
        names: &Names,
        script: &Script<'_>,
        bound: Bound,
    ) -> std::result::Result<Reply, Stop> {
        let may_draw =
            |key: &&SequenceKey| self.app.service.authorize_on(self.caller, Need::Draw, &key.0).is_ok();
        let generator = generator_of(script.keys).and_then(|word| names.get(word)).filter(may_draw);
        let hold_next = |transaction: &mut Transaction, is_new| {
            generator.map_or(Ok(()), |key| transaction.hold_next(key, is_new)).map_err(Stop::Refused)
        };
        let charged = self.charges.len();
        let outcome = transaction.attempt(|transaction| {
            hold_next(transaction, false)?;
            let reply = script.run(bound, |words| self.command(transaction, names, words))?;
            hold_next(transaction, true).map(|()| reply)
        });
        outcome.inspect_err(|_| self.charges.drain(charged..).for_each(|charge| charge.settle(0)))
    }

    /// Runs one command on keys, whole or not at all.
    fn command(&mut self, transaction: &mut Transaction, names: &Names, words: &[&[u8]]) -> Reply {
        let Some((name, arguments)) = words.split_first() else { return Reply::Nil };
        let (Some((_, need)), Some(parsed)) = (commands::find(name), keys::parse(name, arguments)) else {
            return unserved(&String::from_utf8_lossy(name).to_ascii_uppercase()).into();
        };
        let mut charges = Vec::new();
        let reply = transaction.attempt(|transaction| {
            let parsed = parsed?;
            let run = |ask: &keys::Ask<'_>| {
                let key = names.get(ask.word).ok_or_else(|| undeclared(ask.word))?;
                self.app.service.authorize_on(self.caller, need_of(ask.command, need), &key.0)?;
                charges.push(OwnedCharge::or_refuse(
                    key.0.clone(),
                    self.caller.shared_holder(),
                    ask.command.count(),
                )?);
                transaction.command(key, ask.field, ask.command)
            };
            parsed.form.reply(&parsed.asks.iter().map(run).collect::<Result<Vec<_>>>()?)
        });
        match reply {
            Ok(_) => self.charges.extend(charges.into_iter().filter(|charge| charge.count() > 0)),
            Err(_) => charges.into_iter().for_each(|charge| charge.settle(0)),
        }
        reply.unwrap_or_else(Reply::from)
    }
}

fn undeclared(word: &[u8]) -> Error {
    let shown = word[..word.len().min(64)].escape_ascii();
    error!(BadRequest, "a script uses only the keys that it is given in KEYS; pass \"{shown}\" there")
}

/// The first of two `keys`, if they are named as those of one of Redisson's generators.
fn generator_of(keys: &[Vec<u8>]) -> Option<&Vec<u8>> {
    let [key, size] = keys else { return None };
    let name = size.strip_suffix(b":allocation")?;
    (name == key || name.strip_prefix(b"{")?.strip_suffix(b"}")? == key).then_some(key)
}
