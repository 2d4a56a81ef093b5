//! Every command that is served, with what it needs. One that is not in this table is not run.

use fahao_core::limits::MAX_BATCH;
use fahao_core::protocol::keyed::Command;

use crate::service::Need::{self, Draw, Entry, LookUp, Nothing, SetKey};

/// Those on keys need that on the sequence of each key. A sequence without `expire` refuses expiries and deletions
/// to everybody. The commands of a script or a transaction are decided one by one.
pub const COMMANDS: &[(&str, Need)] = &[
    ("INCR", Draw),
    ("INCRBY", Draw),
    ("FAHAO.NEXT", Draw),
    ("DECR", Draw),
    ("DECRBY", Draw),
    ("GET", LookUp),
    ("MGET", LookUp),
    ("GETRANGE", LookUp),
    ("EXISTS", LookUp),
    ("TOUCH", LookUp),
    ("TTL", LookUp),
    ("PTTL", LookUp),
    ("TYPE", LookUp),
    ("SET", SetKey),
    ("SETNX", SetKey),
    ("SETEX", Draw),
    ("PSETEX", Draw),
    ("GETSET", SetKey),
    ("EXPIRE", Draw),
    ("PEXPIRE", Draw),
    ("EXPIREAT", Draw),
    ("PEXPIREAT", Draw),
    ("PERSIST", Draw),
    ("DEL", Draw),
    ("UNLINK", Draw),
    ("HINCRBY", Draw),
    ("HGET", LookUp),
    ("HMGET", LookUp),
    ("HEXISTS", LookUp),
    ("HSET", SetKey),
    ("HMSET", SetKey),
    ("HSETNX", SetKey),
    ("EVAL", Entry),
    ("EVALSHA", Entry),
    ("SCRIPT", Entry),
    ("MULTI", Entry),
    ("EXEC", Entry),
    ("DISCARD", Entry),
    ("UNWATCH", Entry),
    ("SELECT", Entry),
    ("CLIENT", Entry),
    ("COMMAND", Entry),
    ("CONFIG", Entry),
    ("INFO", Entry),
    ("ECHO", Entry),
    ("PING", Nothing),
    ("HELLO", Nothing),
    ("AUTH", Nothing),
    ("QUIT", Nothing),
];

/// The command `name` as the table spells it, and its need.
pub fn find(name: &[u8]) -> Option<(&'static str, Need)> {
    COMMANDS.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name)).copied()
}

/// Whether the command that the table spells `name` is one on keys.
pub fn is_on_keys(name: &str) -> bool {
    name != "FAHAO.NEXT"
        && find(name.as_bytes()).is_some_and(|(_, need)| matches!(need, Draw | LookUp | SetKey))
}

/// What `command` needs, where the table says `need`.
pub fn need_of(command: Command, need: Need) -> Need {
    match command {
        // Setting a key to 0 raises nothing, and is how Spring and others begin to count.
        Command::Set(0, ..) => Draw,
        // More than any one request may draw.
        Command::Add(count) if count > MAX_BATCH => SetKey,
        _ if command.can_remove() => Draw,
        _ => need,
    }
}
