//! Running commands in turn, such that neighbours on keys share their trips to the store.

use std::sync::Arc;

use fahao_core::keys::KeyName;
use fahao_core::protocol::keyed::Command;
use fahao_core::{Code, Error, Result, error};
use fahao_node::{Generator, KeyReply};

use super::Resp;
use super::commands::need_of;
use super::keys::{self, Form, KeyCommand};
use super::rounding::write_id;
use crate::service::{KEYS_HINT, Need, Target};

/// How many keys of one connection go together.
const MOST_KEYS: usize = 1024;

/// A command whose keys have been looked up.
enum Planned<'a> {
    /// It has so many of the asks.
    Keys(usize, Form),
    /// It takes so many IDs of a sequence.
    Increment(&'a str, u64),
}

impl Resp {
    /// Answers the commands on keys with which `commands` begin, and returns how many those are.
    pub(super) async fn run_on_keys<'a, C: AsRef<[&'a [u8]]>>(
        &self,
        commands: impl Iterator<Item = C>,
        output: &mut Vec<u8>,
    ) -> usize {
        let (mut asks, mut planned) = (Vec::new(), Vec::new());
        let mut increment = None;
        for words in commands {
            let Some((name, rest)) = words.as_ref().split_first() else { break };
            let (Ok((_, need)), Some(command)) = (self.admit(name).await, keys::parse(name, rest)) else {
                break;
            };
            let asked = asks.len();
            match async { self.plan(command?, need, &mut asks).await }.await {
                Ok(Planned::Keys(count, form)) => planned.push(Ok((count, form))),
                Ok(Planned::Increment(name, count)) => increment = Some((name.to_owned(), count)),
                Err(error) => {
                    asks.truncate(asked);
                    planned.push(Err(error));
                }
            }
            // An outage would make each further command wait as long again.
            let has_failed = planned.last().is_some_and(Result::is_err);
            if increment.is_some() || has_failed || asks.len() >= MOST_KEYS {
                break;
            }
        }

        let answered = planned.len() + usize::from(increment.is_some());
        let service = &self.app.service;
        let mut replies = service.command_keys(&self.caller, asks).await.into_iter();
        for planned in planned {
            let written = planned.and_then(|(count, form)| {
                let replies: smallvec::SmallVec<[_; 1]> = replies.by_ref().take(count).collect();
                let replies: smallvec::SmallVec<[_; 1]> = replies.into_iter().collect::<Result<_>>()?;
                self.write_key_reply(form, &replies, output);
                Ok(())
            });
            written.unwrap_or_else(|error| self.write_error(&error, output));
        }
        if let Some((name, count)) = increment {
            match service.last_of_run(&name, &self.caller, count).await {
                Ok(id) => write_id(name.as_bytes(), id, output),
                Err(error) => self.write_error(&self.with_hint(error), output),
            }
        }
        answered
    }

    /// Runs one command by itself, and returns its reply unwritten.
    pub(super) async fn run_on_key(&self, word: &[u8], command: Command, form: Form) -> Result<KeyReply> {
        let (service, mut asks) = (&self.app.service, Vec::new());
        match self
            .plan(
                KeyCommand { words: &[word], command, form },
                if matches!(command, Command::Set(..)) { Need::SetKey } else { Need::Draw },
                &mut asks,
            )
            .await?
        {
            Planned::Keys(..) => {
                service.command_keys(&self.caller, asks).await.pop().ok_or_else(fahao_runtime::stopped)?
            }
            Planned::Increment(name, count) => {
                let last = service.last_of_run(name, &self.caller, count).await;
                Ok(KeyReply {
                    before: None,
                    is_done: true,
                    last: last.map_err(|error| self.with_hint(error))?,
                })
            }
        }
    }

    async fn plan<'a>(
        &'a self,
        KeyCommand { words, command, form }: KeyCommand<'a>,
        need: Need,
        asks: &mut Vec<(Arc<Generator>, KeyName, Command)>,
    ) -> Result<Planned<'a>> {
        let need = need_of(command, need);
        for word in words {
            match self
                .app
                .service
                .target(word, self.database, &self.caller, need)
                .await
                .map_err(|error| self.with_hint(error))?
            {
                Target::Key(generator, key) => asks.push((generator, key, command)),
                Target::Sequence(name) if form == Form::Last => {
                    return Ok(Planned::Increment(name, command.count()));
                }
                Target::Sequence(name) => {
                    self.app
                        .service
                        .node
                        .generators
                        .open(name)
                        .await
                        .map_err(|error| self.with_hint(error))?;
                    return Err(error!(
                        BadRequest,
                        "{name:?} is a sequence and no key, so only INCR, INCRBY and FAHAO.NEXT apply to it"
                    ));
                }
            }
        }
        Ok(Planned::Keys(words.len(), form))
    }

    fn with_hint(&self, error: Error) -> Error {
        match error.code() {
            Code::UnknownSequence if self.app.service.resp_keys.is_none() => {
                error!(UnknownSequence, "{}; {KEYS_HINT}", error.message())
            }
            _ => error,
        }
    }
}
