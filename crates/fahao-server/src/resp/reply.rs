//! A reply to one command, as a script sees it and as it is written.

use std::sync::Once;

use fahao_core::{Code, Error};

use super::wire::{write_bulk, write_integer, write_line, write_number};

/// Up to here, the numbers of JavaScript and Lua hold every integer.
pub const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

#[derive(Clone)]
pub enum Reply {
    Nil,
    Integer(i64),
    /// An integer that must not be rounded.
    Id(u64),
    /// A number as text.
    Digits(u64),
    Bulk(Vec<u8>),
    Status(String),
    Array(Vec<Reply>),
    Refusal(Error),
    /// An error in a script's own words.
    Failure(String),
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self::Refusal(error)
    }
}

/// `error` as Redis clients get it. They know its first word, and raise their own errors for it.
pub fn worded(error: &Error) -> String {
    let word = match error.code() {
        Code::Unauthorized => "NOAUTH",
        Code::Forbidden => "NOPERM",
        _ if fahao_core::protocol::keyed::is_wrong_kind(error) => "WRONGTYPE",
        _ => "ERR",
    };
    format!("{word} {error}")
}

/// Whether the client `library` rounds integer replies, as its name in `CLIENT SETINFO` tells.
pub fn rounds(library: &str) -> bool {
    ["ioredis", "iovalkey", "node-redis"].iter().any(|name| library.starts_with(name))
}

/// Writes an ID as an integer, or as a string for a client that `rounds` it. The first that an unnamed one may round is logged.
#[inline]
pub fn write_id(id: u64, rounds: Option<bool>, output: &mut Vec<u8>) {
    static WARNING: Once = Once::new();
    match rounds {
        _ if id <= MAX_SAFE_INTEGER => {}
        Some(true) => return write_bulk(itoa::Buffer::new().format(id).as_bytes(), output),
        Some(false) => {}
        None => WARNING.call_once(|| {
            tracing::warn!(
                "an ID above 2^53 went out as a Redis integer, to a client that gave no name. Old versions of \
                 ioredis and node-redis round these, which repeats IDs; upgrade them, or call FAHAO.NEXT there"
            );
        }),
    }
    write_number(b':', id, output);
}

impl Reply {
    /// Writes it for a client that may speak RESP3, and that may round. Each refusal is `counted`.
    pub fn write(&self, is_resp3: bool, rounds: Option<bool>, counted: &impl Fn(Code), output: &mut Vec<u8>) {
        match self {
            Self::Nil => output.extend_from_slice(if is_resp3 { b"_\r\n" } else { b"$-1\r\n" }),
            Self::Integer(number) => write_integer(*number, output),
            Self::Id(id) => write_id(*id, rounds, output),
            Self::Digits(number) => write_bulk(itoa::Buffer::new().format(*number).as_bytes(), output),
            Self::Bulk(bytes) => write_bulk(bytes, output),
            Self::Status(text) => write_line(b'+', text, output),
            Self::Array(replies) => {
                write_number(b'*', replies.len() as u64, output);
                replies.iter().for_each(|reply| reply.write(is_resp3, rounds, counted, output));
            }
            Self::Refusal(error) => {
                counted(error.code());
                write_line(b'-', &worded(error), output);
            }
            Self::Failure(text) => write_line(b'-', text, output),
        }
    }
}
