//! The Redis protocol on the wire, and carrying a Redis counter over.

use fahao_testkit::{ADMIN_TOKEN, Node, Server};

use crate::support::{assert_contains, assert_distinct, exchange, launch, refusal};

fn command(words: &[&str]) -> String {
    let arguments: String = words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
    format!("*{}\r\n{arguments}", words.len())
}

fn send(node: &Node, request: &str) -> String {
    exchange(node.resp_port, request)
}

#[test]
fn ids_are_drawn_by_arrays_and_by_inline_commands() {
    let node = launch().start();
    node.create("order%20id", r#"{"kind":"strict"}"#);
    let arrays = [&["INCR", "order id"][..], &["incrby", "order id", "10"], &["FAHAO.NEXT", "order id", "2"]];
    assert_eq!(send(&node, &arrays.map(command).concat()), ":1\r\n:11\r\n*2\r\n$2\r\n12\r\n$2\r\n13\r\n");
    assert_eq!(send(&node, "incr \"order id\"\n\r\n  INCRBY 'order id'  1 \r\n"), ":14\r\n:15\r\n");
    assert_eq!(send(&node, "INCR default\r\nINCRBY default 5000\r\n").matches(':').count(), 2);
    assert!(send(&node, "FAHAO.NEXT uuid\r\n").starts_with("*1\r\n$36\r\n"));
    assert!(send(&node, "INCR snowflake\r\n").starts_with(':'));

    let refused = [
        ("INCR absent", "unknown_sequence"),
        ("INCR uuid", "bad_request"),
        ("INCRBY snowflake 2", "bad_request"),
        ("INCRBY default 0", "bad_request"),
        ("INCRBY default -1", "bad_request"),
        ("FAHAO.NEXT default 0", "bad_request"),
        ("INCR", "bad_request"),
        ("SET default 1", "bad_request"),
        ("DECR default", "bad_request"),
        ("SELECT 16", "bad_request"),
    ];
    for (request, code) in refused {
        let reply = send(&node, &format!("{request}\r\nPING\r\n"));
        assert!(
            reply.starts_with(&format!("-ERR {code}")) && reply.ends_with("\r\n+PONG\r\n"),
            "{request}: {reply}"
        );
    }
    assert_eq!(node.get("/v1/sequences/absent").status, 404, "an unknown name makes no counter");
    assert_eq!(send(&node, &command(&["INCR", "a\r\n:1"])).lines().count(), 1);
}

#[test]
fn greetings_are_answered_in_both_versions() {
    let node = launch().start();
    let hello = |marker: &str, version: u8| {
        format!(
            "{marker}\r\n$6\r\nserver\r\n$5\r\nfahao\r\n$7\r\nversion\r\n$5\r\n7.0.0\r\n$5\r\nproto\r\n:{version}\r\n\
             $2\r\nid\r\n:0\r\n$4\r\nmode\r\n$10\r\nstandalone\r\n$4\r\nrole\r\n$6\r\nmaster\r\n$7\r\nmodules\r\n*0\r\n"
        )
    };
    assert_eq!(send(&node, "HELLO 2\r\nCLIENT GETNAME\r\n"), hello("*14", 2) + "$-1\r\n");
    assert_eq!(send(&node, "HELLO 3\r\nCLIENT GETNAME\r\nINCR default\r\n"), hello("%7", 3) + "_\r\n:1\r\n");
    assert!(send(&node, "HELLO 4\r\n").starts_with("-NOPROTO "));
    let chatter = "SELECT 0\r\nCLIENT SETINFO lib-name x\r\nCLIENT SETNAME me\r\nCLIENT GETNAME\r\nCOMMAND\r\nPING hi\r\n";
    assert_eq!(send(&node, chatter), "+OK\r\n+OK\r\n+OK\r\n$2\r\nme\r\n*0\r\n$2\r\nhi\r\n");
    assert_contains(&send(&node, "INFO\r\n"), "\r\nredis_version:7.0.0\r\n");
    assert_eq!(send(&node, "QUIT\r\nPING\r\n"), "+OK\r\n");
    assert_eq!(
        send(&node, "POST / HTTP/1.1\r\nHost: x\r\n\r\nINCR default\r\n"),
        "",
        "a browser draws nothing"
    );
    let transactions = "MULTI\r\nINCR default\r\nDISCARD\r\nMULTI\r\nINCR default\r\nEXEC\r\n";
    assert_eq!(send(&node, transactions), "+OK\r\n+QUEUED\r\n+OK\r\n+OK\r\n+QUEUED\r\n*1\r\n:2\r\n");
}

#[test]
fn a_token_is_the_password() {
    let node = launch().args(&["--require-token"]).start();
    let greetings = ["AUTH", "AUTH default", "HELLO 3 SETNAME me AUTH default"];
    for (id, greeting) in (1..).zip(greetings) {
        let draw = |token: &str| send(&node, &format!("{greeting} {token}\r\nINCR default\r\n"));
        assert!(draw(ADMIN_TOKEN).ends_with(&format!("\r\n:{id}\r\n")));
        let refused = draw("wrong");
        assert!(refused.starts_with("-WRONGPASS ") && refused.contains("\r\n-NOAUTH "), "{refused}");
    }
    assert!(send(&node, "INCR absent\r\n").starts_with("-NOAUTH "), "names are not given away");
}

#[test]
fn every_limit_holds_at_its_edge() {
    let node = launch().start();
    // Nothing is answered after a protocol error, since the stream cannot be followed.
    let ends = |request: &str, why: &str| {
        let reply = send(&node, request);
        assert!(reply.starts_with("-ERR bad_request") && reply.contains(why), "{reply}");
        assert_eq!(reply.lines().count(), 1, "{reply}");
    };
    let echo = |length: usize| command(&["ECHO", &"x".repeat(length - 24)]);
    assert_eq!(echo(65_536).len(), 65_536);
    assert!(send(&node, &echo(65_536)).starts_with("$65512\r\n"));
    ends(&echo(65_537)[..65_536], "64 KiB");
    ends(&"x".repeat(65_536), "64 KiB");
    ends("*1\r\n$99999999999999999999999\r\nPING\r\n", "64 KiB");

    assert_eq!(send(&node, &command(&["COMMAND"; 1024])), "*0\r\n");
    assert_eq!(send(&node, &("COMMAND ".repeat(1024) + "\n")), "*0\r\n");
    ends(&command(&["COMMAND"; 1025]), "1024 arguments");
    ends(&("COMMAND ".repeat(1025) + "\nPING\n"), "1024 arguments");
    for nested_or_odd in ["*1\r\n*1\r\n$4\r\nPING\r\n", "*-1\r\n", "*1\r\n$-1\r\n", "*1\r\n:1\r\n"] {
        ends(&format!("{nested_or_odd}PING\r\n"), "an array of bulk strings");
    }
    ends("*1\r\n$2\r\nPING\r\n", "longer than its length");
    ends("INCR \"default\r\nPING\r\n", "quote");

    assert!(send(&node, "FAHAO.NEXT default 100000\r\n").starts_with("*100000\r\n"));
    assert!(send(&node, "INCRBY default 100000\r\n").starts_with(':'));
    ends("FAHAO.NEXT default 100001\r\n", "100000");
    ends("INCRBY default 100001\r\n", "100000");

    let queued = |count| format!("MULTI\r\n{}", "INCR default\r\n".repeat(count));
    assert_contains(&send(&node, &(queued(9362) + "EXEC\r\n")), "+QUEUED\r\n*9362\r\n:");
    assert_contains(&send(&node, &queued(9363)), "+QUEUED\r\n-ERR bad_request");
}

#[test]
fn a_redis_counter_is_carried_over_and_back() {
    let (redis, node) = (Server::redis(), launch().start());
    let number = |reply: &str| reply.trim().trim_start_matches(':').parse::<u64>().unwrap();
    let old = || number(&redis.command(&["INCR", "order:id"])[0]);
    let new = || number(&send(&node, "INCR order:id\r\n"));
    let mut ids = vec![old(), old()];

    // Redis goes on serving below the margin while its callers are moved.
    let start = number(&redis.command(&["GET", "order:id"])[0]) + 1000;
    node.run(&["sequence", "create", "order:id", "--kind", "strict", "--start", &start.to_string()]);
    ids.extend([new(), old(), new(), old(), new()]);
    assert_eq!(ids, [1, 2, 1002, 3, 1003, 4, 1004]);
    assert_contains(&refusal(&node, &["sequence", "advance", "order:id", "--to", "5"]), "never moves down");

    node.run(&["sequence", "retire", "order:id"]);
    let shown: serde_json::Value =
        serde_json::from_str(&node.run(&["sequence", "show", "order:id", "--json"])).unwrap();
    redis.command(&["SET", "order:id", shown["counters"][0]["value"].as_str().unwrap()]);
    assert!(send(&node, "INCR order:id\r\n").starts_with("-ERR unknown_sequence"));
    ids.push(old());
    assert!(ids[7] > 1004);
    assert_distinct(&ids);
}
