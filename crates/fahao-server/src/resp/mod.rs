//! The Redis front end.

mod commands;
mod job;
mod keys;
mod lua;
mod multi;
mod pipeline;
mod reply;
mod scripts;
mod session;
mod wire;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::delivery::Request;
use fahao_core::keys::KeyName;
use fahao_core::{Code, Error, Result, error, refuse};

use self::reply::Reply;
pub use self::scripts::Scripts;
use crate::app::App;
use crate::net::{Protocol, Step, copies};
use crate::service::{Anonymous, Caller, Need, Recent, Source};

/// The longest command of a connection that has yet to give a token that is required.
const STRANGERS_BYTES: usize = 1024;

pub struct Resp {
    app: Arc<App>,
    /// Kept rather than what it allows, so that revoking it ends its use here too.
    token: Option<String>,
    /// Who that was when the present command began.
    caller: Caller,
    recent: Recent,
    /// The space of keys that SELECT has chosen.
    database: u8,
    is_resp3: bool,
    client_name: Option<String>,
    /// Whether the client rounds large integers, if it has said which it is.
    rounds: Option<bool>,
    queued: Option<multi::Queue>,
}

impl Protocol for Resp {
    /// Redis never closes an idle connection, and pools count on that; but a dead peer's must go.
    const IDLE_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

    fn new(app: Arc<App>, _: SocketAddr) -> Self {
        let (token, caller, recent, client_name, rounds, queued) = Default::default();
        Self { app, token, caller, recent, database: 0, is_resp3: false, client_name, rounds, queued }
    }

    fn is_stranger(&self) -> bool {
        self.app.service.anonymous == Anonymous::None && self.token.is_none()
    }

    fn held_bytes(&self) -> usize {
        self.queued.as_ref().map_or(0, |queue| queue.sent.capacity())
            + self.client_name.as_ref().map_or(0, String::len)
    }

    async fn step(&mut self, input: &[u8], output: &mut Vec<u8>) -> Step {
        let (arguments, length) = match wire::parse(input) {
            Ok(Some(parsed)) => parsed,
            Ok(None) if self.is_stranger() && input.len() > STRANGERS_BYTES => {
                self.refuse(401, error!(Unauthorized, "this node needs a token; send AUTH first"), output);
                return Step::Close;
            }
            Ok(None) => return Step::Partial,
            Err(why) => {
                self.refuse(400, error!(BadRequest, "protocol error: {why}"), output);
                return Step::Close;
            }
        };
        if let [command, name] = arguments[..]
            && command.eq_ignore_ascii_case(b"INCR")
            && self.queued.is_none()
        {
            // The hot path: IDs that are at hand.
            let (count, rounds) = (copies(input, length), self.rounds);
            let write = |id| reply::write_id(id, rounds, output);
            let caller = (self.token.as_deref(), Source::Program);
            let mut answered = self.app.service.try_next(name, caller, &mut self.recent, count, write);
            if answered == 0 && count > 1 {
                answered = Box::pin(self.increment_together(name, count, output)).await;
            }
            if answered > 0 {
                return Step::Answered(answered * length);
            }
        }
        Box::pin(self.answer_from(input, output)).await
    }

    fn refuse(&mut self, _: u16, error: Error, output: &mut Vec<u8>) {
        self.write_error(&error, output);
    }
}

fn text(word: &[u8]) -> Result<&str> {
    str::from_utf8(word)
        .map_err(|_| error!(BadRequest, "\"{}\" must be UTF-8", word[..word.len().min(32)].escape_ascii()))
}

fn number(what: &str, word: &[u8]) -> Result<u64> {
    let word = text(word)?;
    word.parse()
        .map_err(|_| error!(BadRequest, "{what} must be a whole number that is not negative, not {word:?}"))
}

impl Resp {
    fn write(&self, reply: &Reply, output: &mut Vec<u8>) {
        reply.write(self.is_resp3, self.rounds, &|code| self.app.count(code), output);
    }

    fn write_error(&self, error: &Error, output: &mut Vec<u8>) {
        self.write(&error.clone().into(), output);
    }

    /// Answers `count` times `INCR name` from one draw, if that is a sequence in use. Returns how many are answered.
    async fn increment_together(&self, name: &[u8], count: usize, output: &mut Vec<u8>) -> usize {
        let service = &self.app.service;
        let Some(name) = text(name).ok().filter(|name| service.node.generators.get(name).is_some()) else {
            return 0;
        };
        let caller = service.caller(self.token.as_deref(), Source::Program).await;
        let drawn = async {
            service.authorize(&caller, Need::Draw, name).await?;
            service.integers(name, &caller, count as u64).await
        };
        match drawn.await {
            Ok(ids) => ids.into_iter().for_each(|id| reply::write_id(id, self.rounds, output)),
            // Each would wait as long again.
            Err(error) if error.code() == Code::StoreUnavailable => {
                (0..count).for_each(|_| self.write_error(&error, output));
            }
            // Some may succeed by themselves.
            Err(_) => return 0,
        }
        count
    }

    /// Answers the first command in `input`, and those after it that can share its trip.
    async fn answer_from(&mut self, input: &[u8], output: &mut Vec<u8>) -> Step {
        self.caller = self.app.service.caller(self.token.as_deref(), Source::Program).await;
        // Where each command that has been looked at ends.
        let mut ends: Vec<usize> = Vec::new();
        let commands = std::iter::from_fn(|| {
            let start = ends.last().copied().unwrap_or(0);
            let (arguments, length) = wire::parse(&input[start..]).ok()??;
            ends.push(start + length);
            Some(arguments)
        });
        let answered = if self.queued.is_none() { self.run_on_keys(commands, output).await } else { 0 };
        match answered.checked_sub(1) {
            Some(last) => Step::Answered(ends[last]),
            None => match wire::parse(input) {
                Ok(Some((words, length))) if self.answer(&words, &input[..length], output).await => {
                    Step::Answered(length)
                }
                _ => Step::Close,
            },
        }
    }

    /// `FAHAO.NEXT name [count] [SHARD n] [NAME text] [KEY key]`
    async fn next(&self, arguments: &[&[u8]], need: Need, output: &mut Vec<u8>) -> Result<()> {
        const USAGE: &str = "use FAHAO.NEXT name [count] [SHARD n] [NAME text] [KEY key]";
        let Some((name, options)) = arguments.split_first() else {
            refuse!(BadRequest, "wrong number of arguments; {USAGE}")
        };
        let (count, pairs) = options.split_at(options.len() % 2);
        let mut request = Request::of(count.first().map_or(Ok(1), |count| number("count", count))?);
        let mut key = None;
        for [option, value] in pairs.as_chunks().0 {
            match text(option)?.to_ascii_uppercase().as_str() {
                "SHARD" => request.shard = Some(number("SHARD", value)?),
                "NAME" => request.name = Some(text(value)?),
                "KEY" => key = Some(KeyName::new(self.database.into(), value)?),
                option => refuse!(BadRequest, "unknown option {option:?}; {USAGE}"),
            }
        }
        request.key = key.as_ref();
        self.authorize(need, text(name)?).await?;
        let lines = self.app.service.draw(text(name)?, &self.caller, request).await?.0.into_lines();
        wire::write_number(b'*', request.count, output);
        lines
            .split(|byte| *byte == b'\n')
            .take(request.count as usize)
            .for_each(|id| wire::write_bulk(id, output));
        Ok(())
    }

    async fn authorize(&self, need: Need, name: &str) -> Result<()> {
        self.app.service.authorize(&self.caller, need, name).await
    }

    /// The command `name` as the table spells it and its need, unless it is not served or the caller is not let in.
    async fn admit(&self, name: &[u8]) -> Result<(&'static str, Need)> {
        let found = commands::find(name);
        if found.is_none_or(|(_, need)| need != Need::Nothing) {
            self.authorize(Need::Entry, "").await?;
        }
        found.ok_or_else(|| session::unserved(&String::from_utf8_lossy(name).to_ascii_uppercase()))
    }
}
