//! Running commands in turn, such that neighbours on keys share their trips to the store.

use std::sync::Arc;

use fahao_core::keys::KeyName;
use fahao_core::protocol::keyed::Command;
use fahao_core::{Code, Error, Result, error};
use fahao_node::Generator;

use super::Resp;
use super::commands::need_of;
use super::job::Step;
use super::keys::{self, Ask, Form, KeyCommand};
use super::reply::Reply;
use crate::service::{KEYS_HINT, Need, Target};

/// How many keys of one connection go together,
const MOST_KEYS: usize = 1024;
/// and how many words of commands on hashes.
const MOST_HASH_WORDS: usize = 512;

/// A command whose keys have been looked up.
enum Planned<'a> {
    /// It has so many of the asks.
    Keys(usize, Form),
    /// It takes so many IDs of a sequence.
    Increment(&'a str, u64),
}

fn no_key(name: &[u8]) -> Error {
    let name = String::from_utf8_lossy(name);
    error!(BadRequest, "{name:?} is a sequence and no key, so only INCR, INCRBY and FAHAO.NEXT apply to it")
}

impl Resp {
    /// Answers the commands on keys with which `commands` begin, and returns how many those are.
    pub(super) async fn run_on_keys<'a, C: AsRef<[&'a [u8]]>>(
        &self,
        mut commands: impl Iterator<Item = C>,
        output: &mut Vec<u8>,
    ) -> usize {
        let (mut asks, mut planned) = (Vec::new(), Vec::new());
        let mut increment = None;
        while let Some(words) = commands.next() {
            let Some((need, command)) = self.on_keys(words.as_ref()).await else { break };
            if command.as_ref().is_ok_and(KeyCommand::is_on_hash) {
                if planned.is_empty() {
                    drop(command);
                    return Box::pin(self.run_on_hashes(std::iter::once(words).chain(commands), output))
                        .await;
                }
                break;
            }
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
            let reply = planned.and_then(|(count, form)| {
                let replies: smallvec::SmallVec<[_; 1]> = replies.by_ref().take(count).collect();
                form.reply(&replies.into_iter().collect::<Result<smallvec::SmallVec<[_; 1]>>>()?)
            });
            self.write(&reply.unwrap_or_else(Reply::from), output);
        }
        if let Some((name, count)) = increment {
            let last = service.last_of_run(&name, &self.caller, count).await;
            self.write(&last.map_or_else(|error| self.with_hint(error).into(), Reply::Id), output);
        }
        answered
    }

    /// The same for commands on hashes, each of which is atomic. Neighbours in one store share a transaction.
    async fn run_on_hashes<'a, C: AsRef<[&'a [u8]]>>(
        &self,
        commands: impl Iterator<Item = C>,
        output: &mut Vec<u8>,
    ) -> usize {
        let (mut job, mut store, mut count, mut size) = (self.new_job(), None, 0, 0);
        for words in commands {
            let words = words.as_ref();
            let Some((need, Ok(command))) = self.on_keys(words).await else { break };
            let (true, Some(Ask { word, .. })) = (command.is_on_hash(), command.asks.first()) else { break };
            let named = async {
                let names = self.names(&[word], command.need(need)).await?.ok_or_else(|| no_key(word))?;
                let stores = names.values().map(|(generator, key)| generator.store_of(key));
                Ok((stores.collect::<Result<Vec<_>>>()?, names))
            };
            match named.await {
                Ok((stores, names))
                    if count == 0
                        || (size + words.len() <= MOST_HASH_WORDS && store.as_ref() == Some(&stores)) =>
                {
                    (store, count, size) = (Some(stores), count + 1, size + words.len());
                    job.add(Step::Command(words.iter().map(|word| word.to_vec()).collect()), names);
                }
                Err(error) if count == 0 => {
                    self.write_error(&error, output);
                    return 1;
                }
                _ => break,
            }
        }
        let replies = job.run().await.unwrap_or_else(|error| vec![error.into(); count]);
        replies.iter().for_each(|reply| self.write(reply, output));
        count
    }

    /// The command in `words` with its need, if it is one on keys from a caller who is let in.
    async fn on_keys<'a>(&self, words: &'a [&'a [u8]]) -> Option<(Need, Result<KeyCommand<'a>>)> {
        let (name, arguments) = words.split_first()?;
        let command = keys::parse(name, arguments)?;
        Some((self.admit(name).await.ok()?.1, command))
    }

    async fn plan<'a>(
        &'a self,
        KeyCommand { asks: own, form }: KeyCommand<'a>,
        need: Need,
        asks: &mut Vec<(Arc<Generator>, KeyName, Command)>,
    ) -> Result<Planned<'a>> {
        for Ask { word, command, .. } in &own {
            match self.target(word, need_of(*command, need)).await? {
                Target::Key(generator, key) => asks.push((generator, key, *command)),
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
                    return Err(no_key(word));
                }
            }
        }
        Ok(Planned::Keys(own.len(), form))
    }

    pub(super) async fn target<'a>(&'a self, word: &'a [u8], need: Need) -> Result<Target<'a>> {
        self.app
            .service
            .target(word, self.database, &self.caller, need)
            .await
            .map_err(|error| self.with_hint(error))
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
