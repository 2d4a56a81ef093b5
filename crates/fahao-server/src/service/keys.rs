//! The way to keys: what a Redis client's word names, and commands on many at once.

use std::sync::Arc;

use fahao_core::keys::KeyName;
use fahao_core::protocol::keyed::Command;
use fahao_core::{Code, Result, error};
use fahao_node::{Generator, KeyAsk, KeyReply, Meaning};
use futures_util::future::join_all;

use super::{Caller, Charge, Need, Service};
use crate::net::{Purpose, Share};

/// What a command on a key takes on its way to the store and back, besides a few copies of the key.
pub const ASK_BYTES: usize = 400;

/// What a Redis client has named.
pub enum Target<'a> {
    Sequence(&'a str),
    Key(Arc<Generator>, KeyName),
}

impl Service {
    /// What `word` names in `database`, if `caller` meets `need` on its sequence.
    pub async fn target<'a>(
        &'a self,
        word: &'a [u8],
        database: u8,
        caller: &Caller,
        need: Need,
    ) -> Result<Target<'a>> {
        let (generators, fallback) = (&self.node.generators, self.resp_keys.as_deref());
        let Meaning::Key(name, key) = generators.meaning(word, fallback).await? else {
            let no_text =
                |_| error!(UnknownSequence, "no sequence has a name that is not UTF-8; {KEYS_HINT}");
            let name = str::from_utf8(word).map_err(no_text)?;
            // Nobody may set a sequence, and its callers are told so.
            let need = if need == Need::SetKey { Need::Draw } else { need };
            return self.authorize(caller, need, name).await.map(|()| Target::Sequence(name));
        };
        let generator = match generators.open(name).await {
            // An outage at the start has held up its creation.
            Err(error) if error.code() == Code::UnknownSequence && Some(name) == fallback => {
                Box::pin(self.node.admin.ensure_fallback(name)).await?;
                generators.open(name).await?
            }
            generator => generator?,
        };
        self.authorize(caller, need, name).await?;
        Ok(Target::Key(generator, KeyName::new(database.into(), key)?))
    }

    /// Runs commands on keys. Those of one sequence share trips, and act as if in turn.
    pub async fn command_keys(
        &self,
        caller: &Caller,
        asks: Vec<(Arc<Generator>, KeyName, Command)>,
    ) -> Vec<Result<KeyReply>> {
        let bytes = asks.iter().skip(1).map(|(_, key, _)| ASK_BYTES + 4 * key.stored().len()).sum();
        let _room = match self.budget.reserve(Purpose::Waiting, bytes, Share::Small) {
            Ok(room) => room,
            Err(error) => return vec![Err(error); asks.len()],
        };
        let mut parts: Vec<(Arc<Generator>, Vec<_>)> = Vec::new();
        let mut places = Vec::with_capacity(asks.len());
        for (generator, key, command) in asks {
            let place =
                parts.iter().position(|(known, _)| Arc::ptr_eq(known, &generator)).unwrap_or_else(|| {
                    parts.push((generator, Vec::new()));
                    parts.len() - 1
                });
            parts[place].1.push((key, command));
            places.push(place);
        }
        let run =
            async |(generator, asks): (Arc<Generator>, _)| run(&generator, caller, asks).await.into_iter();
        let mut replies = join_all(parts.into_iter().map(run)).await;
        places.into_iter().filter_map(|place| replies[place].next()).collect()
    }
}

/// Runs those of `asks` that the quotas allow.
async fn run(generator: &Generator, caller: &Caller, mut asks: Vec<KeyAsk>) -> Vec<Result<KeyReply>> {
    let charge = |(_, command): &KeyAsk| Charge::or_refuse(generator, caller.holder(), command.count());
    let charges: Vec<_> = asks.iter().map(charge).collect();
    let mut allowed = charges.iter().map(Result::is_ok);
    asks.retain(|_| allowed.next() == Some(true));
    let mut replies = generator.command_keys(asks).await.into_iter();
    let reply = |charge: Result<Charge<'_>>| {
        charge?.settle_by(replies.next().unwrap_or_else(|| Err(fahao_runtime::stopped())))
    };
    charges.into_iter().map(reply).collect()
}

/// What a Redis client is told whose key is nothing.
pub const KEYS_HINT: &str = "to count under any key as Redis does, start the node with --resp-keys NAME";
