//! Where Redis's commands on keys differ from a real Redis's, and importing its counters.

use std::fs::File;
use std::process::Command;

use fahao_testkit::{Server, wait_until};

use crate::redis_beside::{KEYS, connect, node, replies};
use crate::support::{assert_contains, exchange, launch, refusal, stdout};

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
    assert_eq!(send("HSET h f 5"), ":1\r\n");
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
        ("FCALL f 0", "with EVAL"),
        ("CLUSTER SLOTS", "connect plainly"),
        ("SENTINEL get-master-addr-by-name a", "connect plainly"),
        ("HSET h f 4", "lowering"),
        ("HSET h g 1 f 4", "lowering"),
        ("HINCRBY h f -1", "never falls"),
        ("HDEL h f", "whole hash"),
        ("HINCRBY daily:h f 1", "no hashes"),
        ("HINCRBY default f 1", "is a sequence"),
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
    assert_contains(&send("SET h 9"), "-WRONGTYPE");
    assert_eq!(send("HMGET h f g"), "*2\r\n$1\r\n5\r\n$-1\r\n", "a refused command changes nothing");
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
fn incr_serves_a_format_of_digits_that_fits() {
    let node = launch().start();
    let formats = [
        ("digits", "77{id:4}"),
        ("checked", "{id:4}{check}"),
        ("text", "R{id:4}"),
        ("long", "99{id:18}"),
        ("meeting", "{date:%m%d}{id}"),
        ("zero", "0{id}"),
    ];
    for (name, format) in formats {
        node.create(name, &format!(r#"{{"kind":"strict","format":"{format}"}}"#));
    }
    let send = |command: &str| exchange(node.resp_port, &format!("{command}\r\n"));
    assert_eq!(
        [send("INCR digits"), send("INCRBY digits 5"), send("INCR checked")],
        [":770001\r\n", ":770006\r\n", ":13\r\n"]
    );
    assert_eq!(send("INCR zero"), ":1\r\n");
    for command in ["INCRBY checked 2", "INCR text", "INCR long", "INCR meeting"] {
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

#[test]
fn hashes_are_imported_listed_and_copied_back() {
    let (redis, empty, node) = (Server::redis(), Server::redis(), node());
    let mut setup = redis::pipe();
    (0..1500).for_each(|number| _ = setup.hset("chat", format!("room:{number}"), number));
    setup.hset("chat", "", 3).hset("chat", KEYS[4], 4).hset("chat", "title", "x").expire("chat", 500_000);
    setup.hset("chats", "room:1", 8).exec(&mut connect(redis.port())).unwrap();
    let import =
        || node.run(&["import", "redis", &format!("redis://127.0.0.1:{}", redis.port()), "--into", "redis"]);
    let printed = import();
    assert_contains(&printed, "1503 keys raised");
    assert_contains(&printed, "1 of its fields");

    let send = |command: &str| exchange(node.resp_port, &format!("{command}\r\n"));
    assert_eq!(
        send("HINCRBY chat room:7 1\r\nEXPIRE chats 100000\r\nEXPIRE chat 900000"),
        ":8\r\n:1\r\n:1\r\n"
    );
    assert_contains(&import(), "0 keys raised");
    assert_eq!(send("TTL chats"), ":-1\r\n", "an import may put the end off");
    assert_contains(&node.run(&["sequence", "keys", "redis"]), "a hash");
    assert_eq!(send("DEL chats\r\nHSET chats room:2 1"), ":1\r\n:1\r\n");
    let fields = node.admin().get("/v1/sequences/redis/keys?hash=chats").json();
    assert_eq!(fields, serde_json::json!({"keys": [{"key": "room:2", "last": "1"}]}));

    let commands = node.cli(&["sequence", "keys", "redis", "--as-redis"]).stdout;
    std::fs::write(node.dir().join("commands"), commands).unwrap();
    let mut pipe = Command::new("redis-cli");
    pipe.args(["-h", "127.0.0.1", "-p", &empty.port().to_string(), "--pipe"]);
    assert_contains(
        &stdout(pipe.stdin(File::open(node.dir().join("commands")).unwrap())),
        "errors: 0, replies: 1505",
    );
    let asks = [
        vec![
            b"HMGET".into(),
            b"chat".into(),
            Vec::new(),
            KEYS[4].into(),
            b"room:7".into(),
            b"room:1499".into(),
        ],
        vec![b"TTL".into(), b"chat".into()],
    ];
    let copied = replies(&mut connect(empty.port()), &asks);
    assert_eq!(copied, replies(&mut connect(node.resp_port), &asks));
    assert_eq!(copied[1], "9 left", "and never brings it forward");
}
