//! The same commands, sent to fahao and to a real Redis.

use fahao_testkit::{Node, Server};
use rand::prelude::*;
use redis::{Connection, Value};

use crate::support::launch;

type Words = Vec<Vec<u8>>;

pub const KEYS: [&[u8]; 5] = [b"a", b"A", b"a ", b"order:20261226", b"\xac\xed\0\x05t\r\n\xff"];
/// These may be hashes, and so are never set: Redis would replace one.
const HASHES: [&[u8]; 2] = [b"h", b"h\0"];
const FIELDS: [&[u8]; 3] = [b"", b"\0", b"f"];
/// Expiries are at least this many seconds apart, so that two clocks give the same times when rounded.
const COARSE: i64 = 100_000;
/// In the year 2100.
const FAR: i64 = 4_102_444_800;

pub fn connect(port: u16) -> Connection {
    redis::Client::open(("127.0.0.1", port)).unwrap().get_connection().unwrap()
}

pub fn node() -> Node {
    launch().args(&["--resp-keys", "redis"]).start()
}

fn pipeline(connection: &mut Connection, commands: &[Words]) -> Vec<Value> {
    let mut pipeline = redis::pipe();
    commands.iter().for_each(|words| _ = pipeline.add_command(redis::Cmd::new().arg(words).clone()));
    pipeline.ignore_errors().query(connection).unwrap()
}

/// The `values` that `commands` have had, with any error as its first word.
fn shown(commands: &[Words], values: Vec<Value>) -> Vec<String> {
    let show = |(words, value): (&Words, Value)| match (&words[0][..], value) {
        (_, Value::ServerError(error)) => error.code().into(),
        (b"TTL", Value::Int(left @ 0..)) => format!("{} left", (left + COARSE / 2) / COARSE),
        (b"PTTL", Value::Int(left @ 0..)) => format!("{} left", (left / 1000 + COARSE / 2) / COARSE),
        (_, value) => format!("{value:?}"),
    };
    commands.iter().zip(values).map(show).collect()
}

pub fn replies(connection: &mut Connection, commands: &[Words]) -> Vec<String> {
    shown(commands, pipeline(connection, commands))
}

fn replies_in_multi(connection: &mut Connection, commands: &[Words]) -> Vec<String> {
    let sent = [&[vec![b"MULTI".into()]], commands, &[vec![b"EXEC".into()]]].concat();
    match pipeline(connection, &sent).pop().unwrap() {
        Value::Array(values) => shown(commands, values),
        refusal => shown(&sent, vec![refusal]),
    }
}

fn replies_in_scripts(connection: &mut Connection, commands: &[Words]) -> Vec<String> {
    let script = |words: &Words| {
        if matches!(&words[0][..], b"SELECT" | b"ECHO") {
            return words.clone();
        }
        let head: [&[u8]; 3] = [b"EVAL", b"return redis.pcall(unpack(ARGV))", b"7"];
        head.iter().chain(&KEYS).chain(&HASHES).map(|word| word.to_vec()).chain(words.clone()).collect()
    };
    shown(commands, pipeline(connection, &commands.iter().map(script).collect::<Vec<_>>()))
}

/// A command on which fahao and Redis must agree. Values to set rise with `turn`, so none lowers a key.
fn command(rng: &mut StdRng, turn: i64) -> Words {
    let value = (turn * 1_000_000_000_000).to_string();
    let mut time = |unit: i64, base: i64| ((base + COARSE * rng.random_range(1..5)) * unit).to_string();
    let (seconds, millis, at, at_millis) = (time(1, 0), time(1000, 0), time(1, FAR), time(1000, FAR));
    let when = *["NX", "XX", "GT", "LT", "gt", "YY"].choose(rng).unwrap();
    let past = ["0", "-5"].choose(rng).unwrap();
    let choices = [
        "INCR ?".to_owned(),
        "INCR ?".into(),
        "incr ?".into(),
        "INCR ?".into(),
        "INCRBY ? 1".into(),
        "INCRBY ? 999999".into(),
        "GET ?".into(),
        "GET ?".into(),
        "GETRANGE ? 0 -1".into(),
        "MGET ? ? ?".into(),
        "EXISTS ? ?".into(),
        "TYPE ?".into(),
        "TTL ?".into(),
        "TTL ?".into(),
        "PTTL ?".into(),
        "PERSIST ?".into(),
        "DEL ?".into(),
        "UNLINK ? ?".into(),
        format!("SET ? {value}"),
        format!("SET ? {value} XX"),
        format!("SET ? {value} GET KEEPTTL"),
        format!("GETSET ? {value}"),
        "SETNX ? 0".into(),
        "SET ? 7 NX".into(),
        format!("SET ? 7 EX {seconds} NX"),
        format!("SET ? {value} px {millis}"),
        format!("SETEX ? {seconds} {value}"),
        format!("PSETEX ? {millis} {value}"),
        format!("SET ? {value} EXAT {at}"),
        format!("EXPIRE ? {seconds}"),
        format!("PEXPIRE ? {millis}"),
        format!("EXPIRE ? {past}"),
        "EXPIREAT ? 1000".into(),
        format!("EXPIREAT ? {at} {when}"),
        format!("PEXPIREAT ? {at_millis} {when}"),
        format!("EXPIREAT ? {at} XX LT"),
        format!("SELECT {}", rng.random_range(0..2)),
        "ECHO ?".into(),
        "INCRBY ? 1.5".into(),
        "INCRBY ? +1".into(),
        "SET ? 1 EX 0".into(),
        "SET ? 1 NX XX".into(),
        "GET".into(),
        "EXPIRE ? x".into(),
        "HINCRBY # . 1".into(),
        "HINCRBY # . 1".into(),
        "hincrby # . 500".into(),
        "HINCRBY # . x".into(),
        "HGET # .".into(),
        "HGET ? .".into(),
        "HMGET # . . .".into(),
        "HEXISTS # .".into(),
        "HSETNX # . 3".into(),
        format!("HSET # . {value} . {value}"),
        format!("HMSET # . {value}"),
        format!("EXPIRE # {seconds}"),
        format!("EXPIRE # {past}"),
        "DEL #".into(),
        "TTL #".into(),
        "PERSIST #".into(),
        "TYPE #".into(),
        "INCR #".into(),
        "GET #".into(),
        "SETNX # 1".into(),
        "MGET # ?".into(),
        "EXISTS # #".into(),
    ];
    let chosen = choices.choose(rng).unwrap();
    let word = |word: &str| match word {
        "?" => KEYS.choose(rng).unwrap().to_vec(),
        "#" => HASHES.choose(rng).unwrap().to_vec(),
        "." => FIELDS.choose(rng).unwrap().to_vec(),
        word => word.into(),
    };
    chosen.split(' ').map(word).collect()
}

fn answers_as_redis(node: &Node, rounds: usize) {
    let redis = Server::redis();
    let (mut theirs, mut ours) = (connect(redis.port()), connect(node.resp_port));
    let (mut rng, mut turns) = (StdRng::seed_from_u64(1), 1..);
    for round in 0..rounds {
        let depth = *[1, 1, 5, 30].choose(&mut rng).unwrap();
        let commands: Vec<_> = turns.by_ref().take(depth).map(|turn| command(&mut rng, turn)).collect();
        let shown: Vec<_> =
            commands.iter().map(|words| words.join(&b' ').escape_ascii().to_string()).collect();
        let way = [replies, replies_in_multi, replies_in_scripts][round % 3];
        assert_eq!(way(&mut ours, &commands), way(&mut theirs, &commands), "round {round}: {shown:#?}");
    }
}

#[test]
fn seeded_commands_are_answered_as_redis_answers_them() {
    answers_as_redis(&node(), 600);
}

#[test]
fn and_so_they_are_on_each_networked_store() {
    for store in [Server::postgres, Server::mariadb, Server::redis].map(|start| start()) {
        answers_as_redis(&launch().store(&store.url()).args(&["--resp-keys", "redis"]).start(), 90);
    }
}

#[test]
fn scripts_return_what_they_do_in_redis() {
    let (redis, node) = (Server::redis(), node());
    let scripts = [
        "return {1, 2.9, -2.9, 'a', true, false, {3, {}}, nil, 4}",
        "return redis.status_reply('FINE')",
        "return redis.error_reply('MINE and so on')",
        "return redis.call('GET', KEYS[1]) == false",
        "return redis.call('SET', KEYS[1], 7).ok",
        "redis.call('INCR', KEYS[1]) error('it stays raised')",
        "return redis.call('HGET', KEYS[1], 'f')",
        "return (pcall(redis.call, 'HGET', KEYS[1], 'f'))",
        "return string.format('%s-%05d', ARGV[1], redis.call('INCRBY', KEYS[1], 10))",
        "return table.concat({string.match(ARGV[1], '^(%a)(%a+)'), math.floor(2.5)}, '/')",
        "return {string.match('order:shop7:20261230:serial', '^(%w+):(%w+):(%d+):(%w+)$')}",
        "return {string.match('2026-12-30', '(%d+)-(%d+)-(%d+)')}",
        "return {string.gsub(' a b ', '^%s*(.-)%s*$', '%1')}",
        "local list = {3, 1} table.insert(list, 2, 5) table.sort(list) table.remove(list, 1) return list",
        "return type(select(2, pcall(redis.call, 'HGET', KEYS[1], 'f')))",
        "return undefined.field",
        "this is no Lua",
    ];
    let mut commands: Vec<Words> =
        scripts.map(|script| ["EVAL", script, "1", "k", "INV"].map(Vec::from).into()).into();
    let digest = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db";
    let others: [&[&str]; 8] = [
        &["EVALSHA", digest, "0"],
        &["SCRIPT", "LOAD", "return 1"],
        &["SCRIPT", "EXISTS", digest, "0"],
        &["EVALSHA", &digest.to_uppercase(), "0"],
        &["EVALSHA", digest, "2", "k"],
        &["SCRIPT", "FLUSH"],
        &["EVALSHA", digest, "0"],
        &["EXEC"],
    ];
    commands.extend(others.map(|words| words.iter().map(|word| Vec::from(*word)).collect()));
    assert_eq!(
        replies(&mut connect(node.resp_port), &commands),
        replies(&mut connect(redis.port()), &commands)
    );
}
