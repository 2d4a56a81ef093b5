//! Redis's commands on keys, beside a real Redis, and importing its counters.

use std::fs::File;
use std::process::Command;

use fahao_testkit::{Node, Server, wait_until};
use rand::prelude::*;
use redis::{Connection, Value};

use crate::support::{assert_contains, exchange, launch, refusal, stdout};

type Words = Vec<Vec<u8>>;

const KEYS: [&[u8]; 5] = [b"a", b"A", b"a ", b"order:20261226", b"\xac\xed\0\x05t\r\n\xff"];
/// Expiries are at least this many seconds apart, so that two clocks give the same times when rounded.
const COARSE: i64 = 100_000;
/// In the year 2100.
const FAR: i64 = 4_102_444_800;

fn connect(port: u16) -> Connection {
    redis::Client::open(("127.0.0.1", port)).unwrap().get_connection().unwrap()
}

fn node() -> Node {
    launch().args(&["--resp-keys", "redis"]).start()
}

/// The replies to a pipeline, with any error as the one word.
fn replies(connection: &mut Connection, commands: &[Words]) -> Vec<String> {
    let mut pipeline = redis::pipe();
    commands.iter().for_each(|words| _ = pipeline.add_command(redis::Cmd::new().arg(words).clone()));
    let values: Vec<Value> = pipeline.ignore_errors().query(connection).unwrap();
    let show = |(words, value): (&Words, Value)| match (&words[0][..], value) {
        (_, Value::ServerError(_)) => "error".into(),
        (b"TTL", Value::Int(left @ 0..)) => format!("{} left", (left + COARSE / 2) / COARSE),
        (b"PTTL", Value::Int(left @ 0..)) => format!("{} left", (left / 1000 + COARSE / 2) / COARSE),
        (_, value) => format!("{value:?}"),
    };
    commands.iter().zip(values).map(show).collect()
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
    ];
    let chosen = choices.choose(rng).unwrap();
    let word = |word: &str| if word == "?" { KEYS.choose(rng).unwrap().to_vec() } else { word.into() };
    chosen.split(' ').map(word).collect()
}

#[test]
fn seeded_commands_are_answered_as_redis_answers_them() {
    let (redis, node) = (Server::redis(), node());
    let (mut theirs, mut ours) = (connect(redis.port()), connect(node.resp_port));
    let (mut rng, mut turns) = (StdRng::seed_from_u64(1), 1..);
    for _ in 0..300 {
        let depth = *[1, 1, 5, 30].choose(&mut rng).unwrap();
        let commands: Vec<_> = turns.by_ref().take(depth).map(|turn| command(&mut rng, turn)).collect();
        let shown: Vec<_> =
            commands.iter().map(|words| words.join(&b' ').escape_ascii().to_string()).collect();
        assert_eq!(replies(&mut ours, &commands), replies(&mut theirs, &commands), "{shown:#?}");
    }
}

#[test]
fn a_key_never_falls_and_starts_over_only_with_consent() {
    let node = node();
    node.create("printed", r#"{"kind":"strict","keyed":true,"format":"{key}{id:4}"}"#);
    node.create("kept", r#"{"kind":"strict","keyed":true}"#);
    node.create("daily", r#"{"kind":"strict","keyed":true,"format":"{date:%Y%m%d}{id:4}","reset":"daily"}"#);
    let send = |commands: &str| exchange(node.resp_port, &(commands.replace("; ", "\r\n") + "\r\n"));
    assert_eq!(
        send("INCRBY k 5; INCRBY k 0; INCRBY absent 0; INCR kept:k; TTL kept:k"),
        ":5\r\n:5\r\n:0\r\n:1\r\n:-1\r\n"
    );
    let refused = [
        ("SET k 4", "lowering"),
        ("SET k -1", "whole number"),
        ("SET k text", "only counters"),
        ("DECR k", "never falls"),
        ("INCRBY k -1", "never falls"),
        ("INCRBY k 9223372036854775807", "exhausted"),
        ("DEL kept:k", "set expire"),
        ("EXPIRE kept:k 5", "set expire"),
        ("SET kept:k 9 EX 5", "set expire"),
        ("GET daily:k", "only INCR, INCRBY and FAHAO.NEXT"),
        ("GET default", "is a sequence"),
        ("INCR kept", "counts by key"),
        ("INCR kept:", "1 to 512 bytes"),
        ("EVAL return 0", "send INCR"),
        ("GETDEL k", "in one step"),
        ("INCR printed:07", "FAHAO.NEXT"),
        ("GETRANGE k 0 1", "with GET"),
        ("WATCH k", "use INCRBY"),
    ];
    for (command, because) in refused {
        let reply = send(&format!("{command}; GET k"));
        assert!(
            reply.starts_with("-ERR") && reply.contains(because) && reply.ends_with("\r\n$1\r\n5\r\n"),
            "{reply}"
        );
    }
    assert_contains(&send("INCR printed:7; SELECT 1; INCR printed:7"), ":70001\r\n+OK\r\n-ERR bad_request");
    assert_eq!(send("INCRBY big 9223372036854775000"), ":9223372036854775000\r\n");
    assert_eq!(node.get("/v1/sequences/redis").json()["status"]["issued"], "10000005");
    assert!(send("INCRBY daily:k 3").ends_with("0003\r\n"));
    assert_eq!(send("MULTI; INCR t; PEXPIRE t 50; EXEC"), "+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:1\r\n:1\r\n");
    wait_until("the key ends", || if send("EXISTS t") == ":0\r\n" { Ok(()) } else { Err(()) });
    assert_eq!(send("INCR t; TTL t"), ":1\r\n:-1\r\n");
}

#[test]
fn a_word_is_a_name_then_a_key_of_the_longest_name_and_no_new_name_takes_a_living_key() {
    let store = Server::sqlite();
    let [node, other] =
        [&["--resp-keys", "redis"][..], &[]].map(|args| launch().store(&store.url()).args(args).start());
    let send = |command: &str| exchange(node.resp_port, &format!("{command}\r\n"));
    assert_eq!([send("INCR taken"), send("SELECT 3\r\nINCR shop:1")], [":1\r\n", "+OK\r\n:1\r\n"]);
    assert_contains(&exchange(other.resp_port, "INCR taken\r\n"), "--resp-keys");

    other.create("a", r#"{"kind":"strict","keyed":true,"start":100}"#);
    other.create("a:b", r#"{"kind":"strict","keyed":true,"start":200}"#);
    other.create("a:b:c", r#"{"kind":"strict","start":300}"#);
    let drawn = ["a:b:c", "a:b:d", "a:b:c:d", "a:x:y", "ab:c"].map(|word| send(&format!("INCR {word}")));
    assert_eq!(drawn.concat(), ":300\r\n:200\r\n:200\r\n:100\r\n:1\r\n");
    assert_eq!(node.get("/v1/sequences/a:b/keys/c:d").json()["last"], "200");

    for args in [&["taken"][..], &["shop", "--keyed"], &["a:x:y"], &["a:x", "--keyed"]] {
        assert_contains(
            &refusal(&other, &[&["sequence", "create"], args].concat()),
            "conflict: Redis clients count",
        );
    }
    send("DEL taken");
    other.run(&["sequence", "create", "taken", "--start", "50"]);
    assert_eq!(send("INCR taken"), ":50\r\n");

    // A key that is born while its name is being created is either kept, or never counted.
    let mut drawn = Vec::new();
    std::thread::scope(|scope| {
        let creation =
            scope.spawn(|| other.admin().send("PUT", "/v1/sequences/raced", r#"{"kind":"strict"}"#));
        std::thread::sleep(std::time::Duration::from_millis(100));
        while !creation.is_finished() {
            drawn.push(send("INCR raced"));
        }
    });
    drawn.push(send("INCR raced"));
    drawn.retain(|reply| reply.starts_with(':'));
    assert_eq!(drawn, (1..=drawn.len()).map(|id| format!(":{id}\r\n")).collect::<Vec<_>>());
}

#[test]
fn redissons_generator_shares_no_id_with_other_callers() {
    const NEXT_BLOCK: &str = "EVALSHA e57ac7b74498ebd39874c49d73184be9513f8789";
    let block = |name: &str| format!("{NEXT_BLOCK} 2 {name} {{{name}}}:allocation\r\n");
    let (node, plain) = (node(), launch().start());
    let mixed = format!("INCR k\r\n{}INCR k\r\nSET {{z}}:allocation 0\r\n{}", block("k"), block("z"));
    assert_eq!(
        exchange(node.resp_port, &mixed),
        ":1\r\n*2\r\n:2\r\n:5000\r\n:5002\r\n+OK\r\n*2\r\n:1\r\n:1\r\n"
    );

    plain.create("kept", r#"{"kind":"strict","keyed":true,"start":7}"#);
    assert_eq!(exchange(plain.resp_port, &block("kept:k")), "*2\r\n:7\r\n:1\r\n");
    assert_contains(&exchange(plain.resp_port, &block("absent")), "unknown_sequence");
    for node in [&node, &plain] {
        assert_eq!(exchange(node.resp_port, &block("default")), "*2\r\n:1\r\n:1\r\n");
    }
    for arguments in ["", "x", "3 a b", "1 a", "2 a b c", "18446744073709551615 a"] {
        let reply = exchange(node.resp_port, &format!("{NEXT_BLOCK} {arguments}\r\n"));
        assert!(reply.starts_with("-ERR bad_request"), "{reply}");
    }
}

#[test]
fn incr_serves_a_format_of_digits_that_fits() {
    let node = launch().start();
    let formats =
        [("digits", "77{id:4}"), ("checked", "{id:4}{check}"), ("text", "R{id:4}"), ("long", "99{id:18}")];
    for (name, format) in formats {
        node.create(name, &format!(r#"{{"kind":"strict","format":"{format}"}}"#));
    }
    let send = |command: &str| exchange(node.resp_port, &format!("{command}\r\n"));
    assert_eq!(
        [send("INCR digits"), send("INCRBY digits 5"), send("INCR checked")],
        [":770001\r\n", ":770006\r\n", ":13\r\n"]
    );
    for command in ["INCRBY checked 2", "INCR text", "INCR long"] {
        assert_contains(&send(command), "FAHAO.NEXT");
    }
    assert_eq!(node.get("/v1/ids/text").body, "R0001\n", "a refusal uses up no number");
}

#[test]
fn counters_are_imported_upward_with_their_expiry() {
    let (redis, node) = (Server::redis(), node());
    let mut setup = redis::pipe();
    (0..2500).for_each(|number| _ = setup.set(format!("bulk:{number}"), number));
    setup
        .set_ex("order:today", 41, 5000)
        .set(KEYS[4], (1u64 << 60) + 1)
        .set("default", 9)
        .set("text", "x")
        .set("below", -1);
    setup.lpush("list", 1).set("k".repeat(513), 1).exec(&mut connect(redis.port())).unwrap();
    let url = format!("redis://127.0.0.1:{}", redis.port());
    let import = |args: &[&str]| node.run(&[&["import", "redis", &url], args].concat());
    let send = |command: &str| exchange(node.resp_port, &format!("{command}\r\n"));

    assert_contains(&import(&["--into", "redis", "--dry-run"]), "Dry run: 2502 keys would be raised");
    assert_contains(&import(&["--into", "new", "--match", "order:*", "--dry-run"]), "1 keys would be raised");
    assert_eq!((send("EXISTS order:today"), node.get("/v1/sequences/new").status), (":0\r\n".into(), 404));
    let printed = import(&["--into", "redis"]);
    for expected in
        ["2502 keys raised", "5 left out", "it is a list", "no whole number", "with --to 10", "512 bytes"]
    {
        assert_contains(&printed, expected);
    }
    let binary = replies(&mut connect(node.resp_port), &[vec![b"INCR".into(), KEYS[4].into()]]);
    assert_eq!(binary, [format!("int({})", (1u64 << 60) + 2)]);
    assert_eq!(send("INCR order:today\r\nINCRBY bulk:7 100"), ":42\r\n:107\r\n");
    assert!(send("TTL order:today").starts_with(":49") || send("TTL order:today") == ":5000\r\n");

    redis.command(&["INCRBY", "order:today", "9"]);
    send("EXPIRE bulk:7 5000");
    assert_contains(&import(&["--into", "redis"]), "1 keys raised in \"redis\", 2501 were that high already");
    assert_eq!(send("INCR order:today\r\nINCR bulk:7\r\nPERSIST bulk:7"), ":51\r\n:108\r\n:1\r\n");
    assert_contains(&refusal(&node, &["import", "redis", &url, "--into", "default"]), "is not keyed");

    let empty = Server::redis();
    let mut pipe = Command::new("redis-cli");
    std::fs::write(
        node.dir().join("commands"),
        node.cli(&["sequence", "keys", "redis", "--as-redis"]).stdout,
    )
    .unwrap();
    pipe.args(["-h", "127.0.0.1", "-p", &empty.port().to_string(), "--pipe"]);
    assert_contains(
        &stdout(pipe.stdin(File::open(node.dir().join("commands")).unwrap())),
        "errors: 0, replies: 2502",
    );
    let asks = [
        vec![b"GET".into(), KEYS[4].into()],
        vec![b"GET".into(), b"bulk:7".into()],
        vec![b"TTL".into(), b"order:today".into()],
    ];
    assert_eq!(
        replies(&mut connect(empty.port()), &asks),
        replies(&mut connect(node.resp_port), &asks),
        "the way back"
    );

    let fresh = launch().start();
    fresh.run(&["import", "redis", &url, "--into", "order", "--match", "order:*"]);
    assert_eq!(fresh.get("/v1/ids/order?key=today").body, "51\n");
}
