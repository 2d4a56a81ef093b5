//! Redis's commands on keys: what each asks of a key, and how it is answered.

use std::cmp::Ordering;

use fahao_core::protocol::keyed::{Command, Expiry, Only, Standing, When, wrong_kind};
use fahao_core::{Error, Result, error, refuse};
use fahao_node::KeyReply;
use smallvec::SmallVec;

use super::commands::need_of;
use super::reply::Reply;
use crate::service::Need;

/// A command on one key or several.
pub struct KeyCommand<'a> {
    pub asks: SmallVec<[Ask<'a>; 1]>,
    pub form: Form,
}

/// What is asked of one key, or of one field of it.
pub struct Ask<'a> {
    pub word: &'a [u8],
    pub field: Option<&'a [u8]>,
    pub command: Command,
}

impl KeyCommand<'_> {
    pub fn is_on_hash(&self) -> bool {
        self.asks.first().is_some_and(|ask| ask.field.is_some())
    }

    /// The most that any of its asks needs, where the table of commands says `need`.
    pub fn need(&self, need: Need) -> Need {
        let needs = self.asks.iter().map(|ask| need_of(ask.command, need));
        needs.max_by_key(|need| need.role()).unwrap_or(need)
    }
}

/// The form of a reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The key's number now.
    Last,
    /// Its value before, or nil.
    Value,
    /// Its value before, or the empty text.
    Text,
    /// The value, or nil, of each key.
    Values,
    /// How many of the keys existed.
    Count,
    /// How many did not.
    Created,
    /// OK, or nil if a condition did not hold.
    Okay,
    /// 1, or 0 if a condition did not hold.
    Done,
    /// The time left, in units of so many milliseconds.
    Ttl(i64),
    Type,
}

/// The command `name` with its `arguments`; `None` if it is none on keys.
pub fn parse<'a>(name: &[u8], arguments: &'a [&'a [u8]]) -> Option<Result<KeyCommand<'a>>> {
    let mut upper = [0; 12];
    let upper = upper.get_mut(..name.len())?;
    upper.copy_from_slice(name);
    upper.make_ascii_uppercase();
    let (word, rest) = arguments.split_first()?;
    let on_each = |command, form| {
        let asks = arguments.iter().map(|word| Ask { word, field: None, command }).collect();
        Some(Ok(KeyCommand { asks, form }))
    };
    let (command, form) = match (&*upper, rest) {
        ([b'H', ..], _) => return parse_on_hash(upper, word, rest),
        (b"MGET", _) => return on_each(Command::Read, Form::Values),
        (b"EXISTS" | b"TOUCH", _) => return on_each(Command::Read, Form::Count),
        (b"DEL" | b"UNLINK", _) => return on_each(Command::Delete, Form::Count),
        (b"INCR", []) => (Ok(Command::Add(1)), Form::Last),
        (b"INCRBY", [step]) => (increment(step), Form::Last),
        (b"DECR", []) | (b"DECRBY", [_]) => (Err(never_falls()), Form::Last),
        (b"GET", []) => (Ok(Command::Read), Form::Value),
        (b"GETRANGE", [b"0", b"-1"]) => (Ok(Command::Read), Form::Text),
        (b"GETSET", [value]) => (set(value, Only::Any, Expiry::Never), Form::Value),
        (b"SETNX", [value]) => (set(value, Only::Absent, Expiry::Never), Form::Done),
        (b"SETEX", [time, value]) => {
            (lifetime(b"EX", time).and_then(|expiry| set(value, Only::Any, expiry)), Form::Okay)
        }
        (b"PSETEX", [time, value]) => {
            (lifetime(b"PX", time).and_then(|expiry| set(value, Only::Any, expiry)), Form::Okay)
        }
        (b"SET", [value, options @ ..]) => match set_options(options) {
            Ok((only, expiry, form)) => (set(value, only, expiry), form),
            Err(error) => (Err(error), Form::Okay),
        },
        (b"EXPIRE", [time, options @ ..]) => (expire(b"EX", time, options), Form::Done),
        (b"PEXPIRE", [time, options @ ..]) => (expire(b"PX", time, options), Form::Done),
        (b"EXPIREAT", [time, options @ ..]) => (expire(b"EXAT", time, options), Form::Done),
        (b"PEXPIREAT", [time, options @ ..]) => (expire(b"PXAT", time, options), Form::Done),
        (b"PERSIST", []) => {
            (Ok(Command::Expire(Expiry::Never, When { has_one: Some(true), new_is: None })), Form::Done)
        }
        (b"TTL", []) => (Ok(Command::Read), Form::Ttl(1000)),
        (b"PTTL", []) => (Ok(Command::Read), Form::Ttl(1)),
        (b"TYPE", []) => (Ok(Command::Read), Form::Type),
        _ => return None,
    };
    Some(command.map(|command| KeyCommand { asks: [Ask { word, field: None, command }].into(), form }))
}

fn parse_on_hash<'a>(name: &[u8], word: &'a [u8], rest: &[&'a [u8]]) -> Option<Result<KeyCommand<'a>>> {
    type FromWord = fn(&[u8]) -> Result<Command>;
    // Each field comes with so many words.
    let (size, form, command): (_, _, FromWord) = match (name, rest.len()) {
        (b"HINCRBY", 2) => (2, Form::Last, increment),
        (b"HGET", 1) => (1, Form::Value, |_| Ok(Command::Read)),
        (b"HMGET", 1..) => (1, Form::Values, |_| Ok(Command::Read)),
        (b"HEXISTS", 1) => (1, Form::Count, |_| Ok(Command::Read)),
        (b"HSETNX", 2) => (2, Form::Done, |value| set(value, Only::Absent, Expiry::Keep)),
        (b"HSET" | b"HMSET", words @ 2..) if words % 2 == 0 => {
            let form = if name == b"HSET" { Form::Created } else { Form::Okay };
            (2, form, |value| set(value, Only::Any, Expiry::Keep))
        }
        _ => return None,
    };
    let ask =
        |words: &[&'a [u8]]| Ok(Ask { word, field: Some(words[0]), command: command(words[size - 1])? });
    Some(rest.chunks(size).map(ask).collect::<Result<_>>().map(|asks| KeyCommand { asks, form }))
}

fn set(value: &[u8], only: Only, expiry: Expiry) -> Result<Command> {
    Ok(Command::Set(whole(value)?, only, expiry))
}

fn never_falls() -> Error {
    error!(
        BadRequest,
        "a counter never falls, since that would repeat its numbers; keep what counts down in Redis"
    )
}

/// Reads an integer in the one spelling that Redis accepts.
fn integer(word: &[u8]) -> Result<i64> {
    let number = str::from_utf8(word).ok().and_then(|text| text.parse::<i64>().ok());
    number.filter(|number| itoa::Buffer::new().format(*number).as_bytes() == word).ok_or_else(|| {
        let shown = word[..word.len().min(32)].escape_ascii();
        error!(
            BadRequest,
            "value is not an integer or out of range: \"{shown}\"; fahao keeps only counters, as decimal text"
        )
    })
}

fn whole(word: &[u8]) -> Result<u64> {
    let number = integer(word)?;
    number.try_into().map_err(|_| error!(BadRequest, "a counter holds a whole number from 0, not {number}"))
}

fn increment(word: &[u8]) -> Result<Command> {
    match integer(word)? {
        ..0 => Err(never_falls()),
        0 => Ok(Command::Read),
        count => Ok(Command::Add(count.unsigned_abs())),
    }
}

/// The expiry that SET's option `unit` names.
fn expiry(unit: &[u8], time: &[u8]) -> Result<Expiry> {
    // Far enough from the end that no clock's reading can overflow it.
    const LATEST_MS: i64 = 1 << 62;
    let ms = integer(time)?
        .checked_mul(if unit.starts_with(b"P") { 1 } else { 1000 })
        .filter(|ms| *ms < LATEST_MS);
    let ms = ms.ok_or_else(|| error!(BadRequest, "invalid expire time; give a nearer one"))?;
    Ok(if unit.ends_with(b"AT") { Expiry::At(ms) } else { Expiry::In(ms) })
}

fn lifetime(unit: &[u8], time: &[u8]) -> Result<Expiry> {
    if integer(time)? <= 0 {
        refuse!(BadRequest, "invalid expire time; give one above 0");
    }
    expiry(unit, time)
}

fn expire(unit: &[u8], time: &[u8], options: &[&[u8]]) -> Result<Command> {
    let mut options: Vec<_> = options.iter().map(|option| option.to_ascii_uppercase()).collect();
    options.sort();
    options.dedup();
    let (has_one, new_is) = match &options.join(&b' ')[..] {
        b"" if options.is_empty() => (None, None),
        b"NX" => (Some(false), None),
        b"XX" => (Some(true), None),
        b"GT" | b"GT XX" => (Some(true), Some(Ordering::Greater)),
        b"LT" => (None, Some(Ordering::Less)),
        b"LT XX" => (Some(true), Some(Ordering::Less)),
        _ => refuse!(BadRequest, "syntax error; an expiry takes NX, or XX and one of GT and LT"),
    };
    Ok(Command::Expire(expiry(unit, time)?, When { has_one, new_is }))
}

fn set_options(options: &[&[u8]]) -> Result<(Only, Expiry, Form)> {
    let (mut only, mut expiry, mut form) = (Only::Any, None, Form::Okay);
    let mut options = options.iter();
    while let Some(option) = options.next() {
        match (&option.to_ascii_uppercase()[..], only, expiry) {
            (b"NX", Only::Any | Only::Absent, _) => only = Only::Absent,
            (b"XX", Only::Any | Only::Present, _) => only = Only::Present,
            (b"GET", ..) => form = Form::Value,
            (b"KEEPTTL", _, None) => expiry = Some(Expiry::Keep),
            (unit @ (b"EX" | b"PX" | b"EXAT" | b"PXAT"), _, None) if let Some(time) = options.next() => {
                expiry = Some(lifetime(unit, time)?);
            }
            _ => refuse!(
                BadRequest,
                "syntax error; use SET key value [NX|XX] [GET] [EX|PX|EXAT|PXAT time|KEEPTTL]"
            ),
        }
    }
    Ok((only, expiry.unwrap_or(Expiry::Never), form))
}

impl Form {
    /// The reply to a command that has had `replies`, one for each of its asks.
    pub fn reply(self, replies: &[KeyReply]) -> Result<Reply> {
        let value = |reply: &KeyReply| match reply.before {
            Some(Standing { last, is_hash: false, .. }) => Reply::Digits(last),
            _ => Reply::Nil,
        };
        let count = |existed| replies.iter().filter(|reply| reply.before.is_some() == existed).count() as i64;
        let Some(first @ KeyReply { before, is_done, last }) = replies.first() else { return Ok(Reply::Nil) };
        let is_hash = before.is_some_and(|before| before.is_hash);
        Ok(match self {
            Self::Last | Self::Text | Self::Value if is_hash => {
                return Err(wrong_kind(&"that you named", "a hash"));
            }
            Self::Last => Reply::Id(*last),
            Self::Text if before.is_none() => Reply::Bulk(Vec::new()),
            Self::Value | Self::Text => value(first),
            Self::Values => Reply::Array(replies.iter().map(value).collect()),
            Self::Count => Reply::Integer(count(true)),
            Self::Created => Reply::Integer(count(false)),
            Self::Okay if *is_done => Reply::Status("OK".into()),
            Self::Okay => Reply::Nil,
            Self::Done => Reply::Integer((*is_done).into()),
            Self::Ttl(unit) => {
                let ttl = before.map(|before| before.ttl_ms.map_or(-1, |ttl_ms| (ttl_ms + unit / 2) / unit));
                Reply::Integer(ttl.unwrap_or(-2))
            }
            Self::Type if is_hash => Reply::Status("hash".into()),
            Self::Type => Reply::Status(if before.is_some() { "string" } else { "none" }.into()),
        })
    }
}
