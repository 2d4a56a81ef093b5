//! The scripts that Redisson sends for its counters. fahao runs no Lua: it knows each of them by its
//! SHA-1 digest, and answers with commands on keys.
//!
//! Refusing them would not do, since `RIdGenerator.nextId` answers every error by trying again.

use fahao_core::protocol::keyed::{Command, Expiry, Only};
use fahao_core::{Code, Result};

use super::keys::{self, Form, whole};
use super::session::unserved;
use super::wire::{write_bulk, write_number};
use super::{Resp, number};
use crate::service::Target;

#[derive(Clone, Copy)]
enum Script {
    /// This command on each key, answered with whether it changed any.
    OnEach(&'static str),
    /// Gives a generator its first ID and the size of its blocks, unless it has them.
    InitGenerator,
    /// Takes a generator's next block.
    NextBlock,
}

const DIGESTS: [(&str, Script); 7] = [
    ("3fd750e0b43af99dbd223e5523718f18cded3664", Script::OnEach("PEXPIRE")),
    ("71dee1cdc1c23a6aa34dd4a3bbfb2b6dfb3f72cb", Script::OnEach("PEXPIREAT")),
    // The same two in Redisson 3.16, where they take no condition.
    ("3adcab8843f28538b47f67950913e2a88189dddd", Script::OnEach("PEXPIRE")),
    ("54484c7fdba50e06e5d89f6f23fe261a74d742c5", Script::OnEach("PEXPIREAT")),
    ("3e87b23af056c9bbfa98cb959044b3cb917003b9", Script::OnEach("PERSIST")),
    ("3c1028765bf9c80606aa6fce12132bf9e3d5a9a1", Script::InitGenerator),
    ("e57ac7b74498ebd39874c49d73184be9513f8789", Script::NextBlock),
];

/// Redisson's size for the blocks of a generator that was given none.
const DEFAULT_BLOCK: u64 = 5000;

fn with_digest(digest: &[u8]) -> Option<(&'static str, Script)> {
    DIGESTS.into_iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(digest))
}

fn with_text(text: &[u8]) -> Option<(&'static str, Script)> {
    with_digest(sha1_smol::Sha1::from(text).digest().to_string().as_bytes())
}

fn set_if_absent(last: u64) -> Command {
    Command::Set(last, Only::Absent, Expiry::Never)
}

impl Resp {
    /// `EVAL text count key… argument…`, `EVALSHA digest count key… argument…` or `SCRIPT LOAD text`
    pub(super) async fn script(&self, command: &str, words: &[&[u8]], output: &mut Vec<u8>) -> Result<()> {
        let refusal = || unserved(command);
        let (known, count, rest) = match (command, words) {
            ("SCRIPT", [load, text]) if load.eq_ignore_ascii_case(b"LOAD") => {
                write_bulk(with_text(text).ok_or_else(refusal)?.0.as_bytes(), output);
                return Ok(());
            }
            ("EVAL", [text, count, rest @ ..]) => (with_text(text), count, rest),
            ("EVALSHA", [digest, count, rest @ ..]) => (with_digest(digest), count, rest),
            _ => return Err(refusal()),
        };
        let (_, script) = known.ok_or_else(refusal)?;
        let count = usize::try_from(number("the count of keys", count)?).ok();
        let (names, arguments) = count.and_then(|count| rest.split_at_checked(count)).ok_or_else(refusal)?;
        match (script, names, arguments) {
            (Script::OnEach(name), [_] | [_, _], _) => {
                let mut has_changed = false;
                for key in names {
                    // An empty argument stands for no condition.
                    let options = arguments.iter().filter(|argument| !argument.is_empty());
                    let words: Vec<_> = [key].into_iter().chain(options).copied().collect();
                    let command = keys::parse(name.as_bytes(), &words).ok_or_else(refusal)??.command;
                    has_changed |= self.run_on_key(key, command, Form::Done).await?.is_done;
                }
                write_number(b':', has_changed.into(), output);
            }
            (Script::InitGenerator, [key, size_key], [first, size]) => {
                let (last, size) = (whole(first)?.saturating_sub(1), whole(size)?);
                self.run_on_key(key, set_if_absent(last), Form::Done).await?;
                let reply = self.run_on_key(size_key, set_if_absent(size), Form::Done).await?;
                self.write_key_reply(Form::Done, &[reply], output);
            }
            // In Redis the key holds the generator's next ID. Here it holds the last, as for INCR, so that
            // other callers of the same key get none of the generator's IDs.
            (Script::NextBlock, [key, size_key], []) => {
                let size = self.block_size(key, size_key).await?;
                let last = self.run_on_key(key, Command::Add(size), Form::Last).await?.last;
                write_number(b'*', 2, output);
                write_number(b':', last - (size - 1), output);
                write_number(b':', size, output);
            }
            _ => return Err(refusal()),
        }
        Ok(())
    }

    /// A sequence, whose IDs need not be consecutive, gives one at a time. So does a key whose size
    /// has nowhere to be kept.
    async fn block_size(&self, key: &[u8], size_key: &[u8]) -> Result<u64> {
        if let Target::Sequence(_) =
            self.app.service.target(key, self.database, &self.caller, crate::service::Need::Draw).await?
        {
            return Ok(1);
        }
        match self.run_on_key(size_key, set_if_absent(DEFAULT_BLOCK), Form::Done).await {
            Ok(reply) => Ok(reply.last.max(1)),
            Err(error) if matches!(error.code(), Code::UnknownSequence | Code::Forbidden) => Ok(1),
            Err(error) => Err(error),
        }
    }
}
