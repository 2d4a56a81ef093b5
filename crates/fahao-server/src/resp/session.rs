//! What Redis clients send besides asking for IDs: greetings, authentication and transactions.

use fahao_core::keys::check_database;
use fahao_core::{Code, Error, Result, error};

use super::commands::COMMANDS;
use super::reply::{Reply, rounds};
use super::wire::{write_bulk, write_line, write_number};
use super::{Resp, number};
use crate::net::Protocol;
use crate::service::Source;

/// The release whose handshake this front end follows. Clients choose their features by it.
const REDIS_VERSION: &str = "7.0.0";

fn ok(output: &mut Vec<u8>) {
    write_line(b'+', "OK", output);
}

/// The refusal of `command`, with what to use in its place.
pub fn unserved(command: &str) -> Error {
    let instead = match command {
        "EVAL_RO" | "EVALSHA_RO" | "FCALL" | "FCALL_RO" | "FUNCTION" => "send the script with EVAL",
        "WATCH" => "compare and set in a script, or use INCRBY, or SET, which only raises",
        "CLUSTER" | "SENTINEL" | "READONLY" | "READWRITE" | "ASKING" => {
            "fahao is no Cluster or Sentinel, and every node serves every key; connect plainly, as to a single Redis"
        }
        "KEYS" | "SCAN" | "DBSIZE" => "list keys with `fahao sequence keys NAME`",
        "FLUSHDB" | "FLUSHALL" => "that would repeat every number; DEL single keys, or use a new sequence",
        "GETDEL" => {
            "fahao cannot read and delete in one step; GET the key, and remember how far you have counted"
        }
        "GETRANGE" => "read the whole counter, with GET or GETRANGE key 0 -1",
        "EXPIRETIME" | "PEXPIRETIME" => "ask for the time that is left, with TTL or PTTL",
        "HGETALL" | "HKEYS" | "HVALS" | "HLEN" | "HSCAN" => {
            "list fields with `fahao sequence keys NAME --hash KEY`"
        }
        "HDEL" => "a field never starts over by itself; DEL or EXPIRE the whole hash",
        _ => {
            "fahao serves INCR, INCRBY and FAHAO.NEXT, and on keys GET, MGET, EXISTS, SET, DEL, EXPIRE, TTL, HINCRBY, HGET, HSET and EVAL"
        }
    };
    let shown: String = command.chars().take(32).collect();
    error!(BadRequest, "unknown command {shown:?} or its arguments; {instead}")
}

impl Resp {
    /// Answers one command. Returns false if the connection is to be closed.
    pub(super) async fn answer(&mut self, words: &[&[u8]], sent: &[u8], output: &mut Vec<u8>) -> bool {
        let Some(command) =
            words.first().map(|command| String::from_utf8_lossy(command).to_ascii_uppercase())
        else {
            return true;
        };
        // A web page can make a browser send HTTP to this port, with commands in the body.
        if matches!(command.as_str(), "POST" | "HOST:") {
            return false;
        }
        if let (Err(error), None) = (self.admit(words[0]).await, &self.queued) {
            self.write_error(&error, output);
            return true;
        }
        match (command.as_str(), self.queued.is_some()) {
            ("QUIT", _) => {
                ok(output);
                return false;
            }
            ("MULTI", true) => self.write_error(&error!(BadRequest, "MULTI calls can not be nested"), output),
            ("EXEC" | "DISCARD", false) => {
                self.write_error(&error!(BadRequest, "{command} without MULTI"), output)
            }
            ("MULTI" | "DISCARD", is_queuing) => {
                self.queued = (!is_queuing).then(Default::default);
                ok(output);
            }
            ("EXEC", true) => {
                let queue = self.queued.take().unwrap_or_default();
                self.execute(queue, output).await;
            }
            (_, true) => {
                return self
                    .enqueue(words, sent, output)
                    .map_err(|full| self.refuse(413, full, output))
                    .is_ok();
            }
            (_, false) => self.run(words, output).await,
        }
        true
    }

    pub(super) fn select(&mut self, arguments: &[&[u8]]) -> Result<Reply> {
        let [database] = arguments else { return Err(unserved("SELECT")) };
        self.database = check_database(number("the DB index", database)?)?;
        Ok(Reply::Status("OK".into()))
    }

    /// Runs a command that is none on keys.
    pub(super) async fn run(&mut self, words: &[&[u8]], output: &mut Vec<u8>) {
        let texts: Vec<_> = words.iter().map(|word| String::from_utf8_lossy(word)).collect();
        let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
        let Some((_, arguments)) = texts.split_first() else { return };
        let (command, need) = match self.admit(words[0]).await {
            Ok(admitted) => admitted,
            Err(error) => return self.write_error(&error, output),
        };
        match (command, &words[1..]) {
            ("PING" | "ECHO", [bytes]) => write_bulk(bytes, output),
            ("FAHAO.NEXT", arguments) => {
                self.next(arguments, need, output)
                    .await
                    .unwrap_or_else(|error| self.write_error(&error, output));
            }
            ("EVAL" | "EVALSHA", arguments) => self.write(&self.evaluate(command, arguments).await, output),
            ("SCRIPT", arguments) => self.write(&self.script(arguments).unwrap_or_else(Reply::from), output),
            ("SELECT", arguments) => {
                let reply = self.select(arguments).unwrap_or_else(Reply::from);
                self.write(&reply, output);
            }
            (command, _) => self.converse(command, arguments, output).await,
        }
    }

    async fn converse(&mut self, command: &str, arguments: &[&str], output: &mut Vec<u8>) {
        let subcommand = arguments.first().map(|word| word.to_ascii_uppercase()).unwrap_or_default();
        match (command, subcommand.as_str(), arguments) {
            ("PING", _, []) => write_line(b'+', "PONG", output),
            ("HELLO", ..) => self.hello(arguments, output).await,
            ("AUTH", _, [token] | [_, token]) => {
                if self.authenticate(token, output).await {
                    ok(output);
                }
            }
            ("CLIENT", "SETINFO", [_, what, library]) if what.eq_ignore_ascii_case("LIB-NAME") => {
                self.rounds = Some(rounds(library));
                ok(output);
            }
            ("CLIENT", "SETINFO" | "NO-EVICT" | "NO-TOUCH", _) | ("UNWATCH", ..) => ok(output),
            ("CLIENT", "SETNAME", [_, name]) => {
                self.client_name = Some((*name).into());
                ok(output);
            }
            ("CLIENT", "GETNAME", _) => match &self.client_name {
                Some(name) => write_bulk(name.as_bytes(), output),
                None => self.write(&Reply::Nil, output),
            },
            ("CLIENT", "ID", _) | ("COMMAND", "COUNT", _) => write_number(b':', 0, output),
            ("COMMAND", "LIST", _) => {
                write_number(b'*', COMMANDS.len() as u64, output);
                COMMANDS
                    .iter()
                    .for_each(|(name, _)| write_bulk(name.to_ascii_lowercase().as_bytes(), output));
            }
            ("COMMAND", "DOCS", _) => self.write_map(0, output),
            ("COMMAND", ..) => write_number(b'*', 0, output),
            ("CONFIG", "GET", [_, key]) => {
                self.write_map(1, output);
                write_bulk(key.as_bytes(), output);
                write_bulk(b"", output);
            }
            ("INFO", ..) => {
                let version = env!("CARGO_PKG_VERSION");
                let server = format!(
                    "# \
                     Server\r\nredis_version:{REDIS_VERSION}\r\nfahao_version:{version}\r\nredis_mode:standalone\r\n"
                );
                write_bulk(
                    format!("{server}\r\n# Persistence\r\nloading:0\r\n\r\n# Replication\r\nrole:master\r\n")
                        .as_bytes(),
                    output,
                );
            }
            _ => self.write_error(&unserved(command), output),
        }
    }

    /// `HELLO [2|3 [AUTH user token] [SETNAME name]]`
    async fn hello(&mut self, arguments: &[&str], output: &mut Vec<u8>) {
        let (is_resp3, mut options) = match arguments {
            [] => (self.is_resp3, arguments),
            [version @ ("2" | "3"), options @ ..] => (*version == "3", options),
            _ => return write_line(b'-', "NOPROTO unsupported protocol version; use 2 or 3", output),
        };
        loop {
            options = match options {
                [] => break,
                [option, _, token, rest @ ..] if option.eq_ignore_ascii_case("AUTH") => {
                    if !self.authenticate(token, output).await {
                        return;
                    }
                    rest
                }
                [option, name, rest @ ..] if option.eq_ignore_ascii_case("SETNAME") => {
                    self.client_name = Some((*name).into());
                    rest
                }
                _ => {
                    return self.refuse(
                        400,
                        error!(BadRequest, "HELLO takes only AUTH user token and SETNAME name"),
                        output,
                    );
                }
            };
        }
        self.is_resp3 = is_resp3;
        self.write_map(7, output);
        for word in ["server", "fahao", "version", REDIS_VERSION, "proto"] {
            write_bulk(word.as_bytes(), output);
        }
        write_number(b':', if is_resp3 { 3 } else { 2 }, output);
        write_bulk(b"id", output);
        write_number(b':', 0, output);
        for word in ["mode", "standalone", "role", "master", "modules"] {
            write_bulk(word.as_bytes(), output);
        }
        write_number(b'*', 0, output);
    }

    /// Takes `token` for this connection, or writes why not.
    async fn authenticate(&mut self, token: &str, output: &mut Vec<u8>) -> bool {
        let is_known = self.app.service.caller(Some(token), Source::Program).await.rights().is_some();
        if is_known {
            self.token = Some(token.into());
        } else {
            self.app.count(Code::Unauthorized);
            write_line(
                b'-',
                "WRONGPASS unauthorized: the token is unknown, expired or revoked; send a fahao token as the password",
                output,
            );
        }
        is_known
    }

    fn write_map(&self, pairs: u64, output: &mut Vec<u8>) {
        if self.is_resp3 { write_number(b'%', pairs, output) } else { write_number(b'*', pairs * 2, output) }
    }
}
