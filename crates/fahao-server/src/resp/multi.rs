//! `MULTI` and `EXEC`, and scripts by themselves.
//!
//! The commands on keys and the scripts of a transaction are atomic together. The others follow in their
//! order, since no command can tell when a sequence gave an ID.

use fahao_core::{Code, Error, Result, error};
use fahao_runtime::is_transient;

use super::job::{Job, Step};
use super::reply::Reply;
use super::session::unserved;
use super::wire::{self, Arguments, write_line, write_number};
use super::{Resp, commands, keys, text};
use crate::net::{Purpose, Share};

/// The commands between MULTI and EXEC, as they are sent.
const MAX_QUEUED_BYTES: usize = 128 * 1024;
/// They take up to this many times that once they are parsed.
const PARSED_TIMES: usize = 32;
const MAX_REPLY_BYTES: usize = 8 << 20;

/// The commands since MULTI, which some clients wrap every pipeline in.
#[derive(Default)]
pub struct Queue {
    pub sent: Vec<u8>,
    /// Whether one was refused, so that none runs.
    is_spoilt: bool,
}

/// Where the reply to a queued command comes from.
enum Source {
    Job,
    Known(Reply),
    Afterwards,
}

/// The reply to a script that did not run, or may not have.
///
/// django-redis answers an ordinary error with GET and SET, which repeats numbers. It takes this word for an outage.
fn unrun(reply: Reply) -> Reply {
    match &reply {
        Reply::Refusal(error) if error.code().status() >= 500 => Reply::Failure(format!("LOADING {error}")),
        Reply::Failure(text) if let Some(rest) = text.strip_prefix("ERR overloaded") => {
            Reply::Failure(format!("LOADING overloaded{rest}"))
        }
        _ => reply,
    }
}

impl Resp {
    /// Queues a command that was `sent` as these `words`. Fails if the connection is to be closed.
    pub(super) fn enqueue(&mut self, words: &[&[u8]], sent: &[u8], output: &mut Vec<u8>) -> Result<()> {
        let (Some(queue), [name, arguments @ ..]) = (&mut self.queued, words) else { return Ok(()) };
        let is_served = |(name, _): (&str, _)| {
            !commands::is_on_keys(name) || keys::parse(name.as_bytes(), arguments).is_some()
        };
        if !commands::find(name).is_some_and(is_served) {
            queue.is_spoilt = true;
            self.write_error(&unserved(&String::from_utf8_lossy(name).to_ascii_uppercase()), output);
        } else if queue.sent.len() + sent.len() > MAX_QUEUED_BYTES {
            return Err(error!(BadRequest, "a transaction has at most 128 KiB; use FAHAO.NEXT with a count"));
        } else {
            queue.sent.extend_from_slice(sent);
            write_line(b'+', "QUEUED", output);
        }
        Ok(())
    }

    pub(super) async fn execute(&mut self, queue: Queue, output: &mut Vec<u8>) {
        let abort = |why: &dyn std::fmt::Display| format!("EXECABORT Transaction discarded because of {why}");
        if queue.is_spoilt {
            return write_line(b'-', &abort(&"previous errors."), output);
        }
        let (budget, mut rest) = (self.app.service.budget, &queue.sent[..]);
        let _parsed = match budget.reserve(Purpose::Waiting, rest.len() * PARSED_TIMES, Share::Small) {
            Ok(room) => room,
            Err(error) => return self.write_error(&error, output),
        };
        let next = || {
            let (words, length) = wire::parse(rest).ok()??;
            rest = &rest[length..];
            Some(words)
        };
        let (commands, database): (Vec<_>, _) = (std::iter::from_fn(next).collect(), self.database);
        let planned = self.plan_all(&commands).await;
        self.database = database;
        let (job, sources) = match planned {
            Ok(planned) => planned,
            Err(error) => {
                self.app.count(error.code());
                return write_line(b'-', &abort(&error), output);
            }
        };
        match job.run().await {
            Ok(replies) => self.finish(&commands, sources, replies, output).await,
            Err(error) => self.write_error(&error, output),
        }
    }

    async fn plan_all(&mut self, commands: &[Arguments<'_>]) -> Result<(Job, Vec<Source>)> {
        let (mut job, mut sources) = (self.new_job(), Vec::new());
        for words in commands {
            sources.push(match self.plan_one(&mut job, words).await {
                Err(error) if aborts(&error) => return Err(error),
                planned => planned.unwrap_or_else(|error| Source::Known(error.into())),
            });
        }
        Ok((job, sources))
    }

    async fn plan_one(&mut self, job: &mut Job, words: &[&[u8]]) -> Result<Source> {
        let Some((name, arguments)) = words.split_first() else { return Ok(Source::Afterwards) };
        match (self.admit(name).await?, keys::parse(name, arguments)) {
            ((command @ ("EVAL" | "EVALSHA"), _), _) => match self.evaluation(command, arguments) {
                Ok(step) => self.add_script(job, step).await.map(|()| Source::Job),
                Err(reply) => Ok(Source::Known(reply)),
            },
            (("SCRIPT", _), _) => self.script(arguments).map(Source::Known),
            (("FAHAO.NEXT", need), _) if let Some(name) = arguments.first() => {
                self.authorize(need, text(name)?).await.map(|()| Source::Afterwards)
            }
            (("SELECT", _), _) => {
                _ = self.select(arguments);
                Ok(Source::Afterwards)
            }
            ((_, need), Some(parsed)) => {
                let parsed = parsed?;
                let named: Vec<_> = parsed.asks.iter().map(|ask| ask.word).collect();
                let Some(names) = self.names(&named, parsed.need(need)).await? else {
                    return Ok(Source::Afterwards);
                };
                job.add(Step::Command(words.iter().map(|word| word.to_vec()).collect()), names);
                Ok(Source::Job)
            }
            _ => Ok(Source::Afterwards),
        }
    }

    /// Writes the `replies` of the job, and runs the other commands in between.
    async fn finish(
        &mut self,
        commands: &[Arguments<'_>],
        sources: Vec<Source>,
        replies: Vec<Reply>,
        output: &mut Vec<u8>,
    ) {
        write_number(b'*', commands.len() as u64, output);
        let mut replies = replies.into_iter();
        for (words, source) in commands.iter().zip(sources) {
            match source {
                Source::Job => self.write(&replies.next().unwrap_or(Reply::Nil), output),
                Source::Known(reply) => self.write(&reply, output),
                Source::Afterwards if output.len() > MAX_REPLY_BYTES => {
                    let full = error!(
                        Overloaded,
                        "this transaction's reply has passed 8 MiB; ask for fewer IDs in one"
                    );
                    self.write_error(&full, output);
                }
                Source::Afterwards => {
                    match self.app.service.budget.reserve(Purpose::Replies, output.len(), Share::Small) {
                        Err(full) => self.write_error(&full, output),
                        Ok(_earlier) if self.run_on_keys([words].into_iter(), output).await > 0 => {}
                        Ok(_earlier) => self.run(words, output).await,
                    }
                }
            }
        }
    }

    /// Runs one script.
    pub(super) async fn evaluate(&self, command: &str, arguments: &[&[u8]]) -> Reply {
        let evaluated = async {
            let mut job = self.new_job();
            self.add_script(&mut job, self.evaluation(command, arguments)?).await?;
            Ok(job.run().await?.pop().unwrap_or(Reply::Nil))
        };
        let reply = evaluated.await.unwrap_or_else(|reply: Reply| reply);
        if let Reply::Refusal(error) = &reply
            && error.code().status() >= 500
        {
            self.app.count(error.code());
        }
        unrun(reply)
    }
}

/// Whether `error` of one command keeps all from running. As in Redis, one in its own arguments does not.
fn aborts(error: &Error) -> bool {
    is_transient(error) || matches!(error.code(), Code::Unauthorized | Code::Forbidden)
}
