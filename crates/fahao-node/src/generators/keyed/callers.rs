//! What a keyed sequence's definition lets callers do, and what they are told.

use fahao_core::keys::KeyName;
use fahao_core::protocol::keyed::{Answer, Command, Standing};
use fahao_core::{Result, error, refuse};

use super::listing::KeyPage;
use super::{KeyAsk, Keyed};
use crate::generators::{Generator, Numbers};

/// What came of a command on a key.
#[derive(Clone, Copy, Debug)]
pub struct KeyReply {
    /// The key before, if it existed. An addition need not tell.
    pub before: Option<Standing>,
    /// Whether the command's conditions held.
    pub is_done: bool,
    /// The last ID that an addition granted; otherwise the number below the key's next.
    pub last: u64,
}

impl Generator {
    pub(crate) fn keyed(&self) -> Result<&Keyed> {
        self.check_live()?;
        match &self.numbers {
            Numbers::Keyed(keyed) => Ok(keyed),
            _ => refuse!(
                BadRequest,
                "{:?} has no keys; leave the key out, or use a sequence with keyed = true",
                self.name
            ),
        }
    }

    /// Runs commands on its keys, as if in turn. They share trips to the store, and each may fail alone.
    pub async fn command_keys(&self, mut asks: Vec<KeyAsk>) -> Vec<Result<KeyReply>> {
        let keyed = match self.keyed() {
            Ok(keyed) => keyed,
            Err(error) => return vec![Err(error); asks.len()],
        };
        // For each that is allowed, the text of its key if it draws IDs.
        let checks: Vec<_> =
            asks.iter().map(|(key, command)| self.check_command(key, command, false)).collect();
        let mut allowed = checks.iter().map(Result::is_ok);
        asks.retain(|_| allowed.next() == Some(true));
        let drawing = self.begin_draw();
        let mut answers = keyed.run(asks).await.into_iter();
        drawing.end(answers.as_slice().last().and_then(|answer| answer.as_ref().err()));
        let reply =
            |check: Result<_>| self.reply(check?, answers.next().ok_or_else(fahao_runtime::stopped)??);
        checks.into_iter().map(reply).collect()
    }

    /// What the caller is told of `answer`, which may have IDs that were `drawn_for` a key with that text.
    pub(super) fn reply(&self, drawn_for: Option<String>, answer: Answer) -> Result<KeyReply> {
        let Answer { before, is_done, next } = answer;
        let last = next.saturating_sub(1);
        Ok(KeyReply { before, is_done, last: drawn_for.map_or(Ok(last), |key| self.integer(&key, last))? })
    }

    /// The name of the store that has `key`.
    pub fn store_of(&self, key: &KeyName) -> Result<String> {
        let keyed = self.keyed()?;
        Ok(keyed.shared.state.lock().location(keyed.place_of(key).offset)?.store.clone())
    }

    /// Refuses what the definition does not allow. Returns the text of `key` if `command` draws IDs.
    pub(super) fn check_command(
        &self,
        key: &KeyName,
        command: &Command,
        is_on_field: bool,
    ) -> Result<Option<String>> {
        let (form, name) = (self.shape.form(), &self.name);
        match command {
            _ if is_on_field && !form.is_plain() => {
                refuse!(
                    BadRequest,
                    "{name:?} formats, resets or scrambles its numbers, so it has no hashes; use a plain one"
                )
            }
            Command::Add(count) => {
                let text = form.check_key(Some(key))?;
                return self.check_integers(text, *count).map(|()| Some(text.into()));
            }
            Command::Advance(_) | Command::Import(..) => {}
            _ if !form.is_plain() => refuse!(
                BadRequest,
                "{name:?} formats, resets or scrambles its numbers, so only INCR, INCRBY and FAHAO.NEXT apply to its keys"
            ),
            _ => {}
        }
        if command.can_remove() && !(self.record().definition.expire.is_some() && form.is_plain()) {
            refuse!(
                BadRequest,
                "the keys of {name:?} never start over; to allow that, set expire, as with `fahao sequence set {name:?} --expire`"
            );
        }
        Ok(None)
    }

    /// Where `key` stands.
    pub async fn look_up_key(&self, key: &KeyName) -> Result<Standing> {
        let unknown = || error!(UnknownKey, "{:?} has no key {key}; drawing from it creates it", self.name);
        self.keyed()?.ask(key, Command::Read).await?.before.ok_or_else(unknown)
    }

    /// The keys among the first `limit` rows after `after` in its database.
    pub async fn list_keys(&self, after: &KeyName, limit: usize) -> Result<KeyPage> {
        self.keyed()?.page(after, limit).await
    }
}
