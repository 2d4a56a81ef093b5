//! What scripts and transactions may do, and that they are atomic.

use std::collections::BTreeSet;

use fahao_testkit::{Node, Server};
use redis::{Connection, FromRedisValue, RedisResult, cmd};

use crate::redis_beside::{connect, node};
use crate::support::{assert_contains, exchange, launch, patient};

fn eval<T: FromRedisValue>(connection: &mut Connection, script: &str, keys: &[&str]) -> RedisResult<T> {
    cmd("EVAL").arg(script).arg(keys.len()).arg(keys).query(connection)
}

fn send(node: &Node, commands: &str) -> String {
    exchange(node.resp_port, &(commands.replace("; ", "\r\n") + "\r\n"))
}

#[test]
fn scripts_and_transactions_are_atomic_across_nodes_and_beside_plain_commands() {
    const READ_AND_SET: &str =
        "local n = (redis.call('GET', KEYS[1]) or 0) + 1 redis.call('SET', KEYS[1], n) return n";
    for store in [Server::sqlite, Server::postgres, Server::mariadb, Server::redis].map(|start| start()) {
        let nodes = [(); 2].map(|()| patient().store(&store.url()).args(&["--resp-keys", "redis"]).start());
        nodes[0].create("other", r#"{"kind":"strict","keyed":true}"#);
        let draw = |caller: usize| {
            let mut connection = connect(nodes[caller % 2].resp_port);
            let draw = |_| {
                let mut both = redis::pipe();
                let both = both.atomic().incr("left", 1).hincr("other:right", "f", 1);
                let (left, right): (u64, u64) = both.query(&mut connection).unwrap();
                assert_eq!(left, right);
                match caller {
                    0..2 => cmd("INCR").arg("n").query(&mut connection).unwrap(),
                    _ => eval(&mut connection, READ_AND_SET, &["n"]).unwrap(),
                }
            };
            (0..15).map(draw).collect::<Vec<u64>>()
        };
        let drawn: BTreeSet<u64> = std::thread::scope(|scope| {
            let callers: Vec<_> = (0..6).map(|caller| scope.spawn(move || draw(caller))).collect();
            callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
        });
        assert_eq!(drawn, (1..=90).collect());
    }
}

#[test]
fn a_script_that_passes_a_bound_changes_nothing() {
    let node = node();
    let mut connection = connect(node.resp_port);
    let refused = [
        ("while true do end", "steps"),
        ("while true do pcall(function() while true do end end) end", "steps"),
        ("while true do redis.pcall('INCR', KEYS[1]) end", "steps"),
        ("return string.find(string.rep('a', 300), 'a*a*a*a*a*b')", "steps"),
        ("return string.rep('', 1e15)", "steps"),
        ("return string.rep('', 2e9 - 2^32)", "steps"),
        ("table.insert({}, 2^32 - 2e9, 1)", "steps"),
        ("return string.gsub(('a'):rep(20000), '', ('%0'):rep(20000))", "steps"),
        ("return string.find('[x' .. ('a'):rep(130), '%b[xa*a*a*a*a*]')", "steps"),
        (&format!("local b return b{}", " or b".repeat(2000)), "8192 bytes"),
        ("local text = 'x' while true do text = text .. text end", "1 MiB"),
        ("local list = {} list[1] = list return list", "16 deep"),
        ("for field = 1, 1030 do redis.call('HINCRBY', KEYS[2], field, 1) end", "1024 keys"),
    ];
    for (script, because) in refused {
        let script = format!("redis.call('INCR', KEYS[1]) {script}");
        let error = eval::<()>(&mut connection, &script, &["k", "h"]).unwrap_err();
        assert_contains(&error.to_string(), because);
        assert_eq!(send(&node, "EXISTS k h"), ":0\r\n", "{script}");
    }
    let long = "for turn = 1, 20000 do end return redis.call('INCR', KEYS[1])";
    assert_eq!(eval(&mut connection, long, &["k"]), Ok(1));
}

#[test]
fn a_script_reaches_only_its_keys() {
    let node = node();
    let mut connection = connect(node.resp_port);
    for name in [
        "os",
        "io",
        "require",
        "load",
        "loadstring",
        "dofile",
        "debug",
        "getfenv",
        "math.random",
        "('').dump",
    ] {
        assert_eq!(eval(&mut connection, &format!("return {name} == nil"), &[]), Ok(1), "{name}");
    }
    assert_eq!(eval(&mut connection, "left = 1 string.left = 1 return 1", &[]), Ok(1));
    assert_eq!(eval(&mut connection, "return left == nil and string.left == nil", &[]), Ok(1));
    let refused = [
        ("return redis.call('INCR', 'other')", "k", "in KEYS"),
        ("return redis.call('TIME')", "k", "unknown command"),
        ("local function again() string.gsub('', '', again) end again()", "k", "only with a string"),
        ("return string.match('', ('a*'):rep(1900))", "k", "128 bytes"),
        ("return redis.call('EVAL', 'return 1', 0)", "k", "unknown command"),
        ("return redis.call('DECR', KEYS[1])", "k", "never falls"),
        ("return redis.call('INCR', KEYS[1])", "default", "is a sequence"),
        ("\x1bLuaQ", "k", "binary"),
    ];
    for (script, key, because) in refused {
        assert_contains(&eval::<()>(&mut connection, script, &[key]).unwrap_err().to_string(), because);
    }
    send(&node, "SET large 9007199254740992");
    let large = eval(&mut connection, "return redis.call('INCR', KEYS[1])", &["large"]);
    assert_eq!(large, Ok("9007199254740993".to_owned()), "Lua would round it");
}

#[test]
fn a_script_has_only_the_rights_and_the_quota_of_its_caller() {
    let node = launch().start();
    node.create("kept", r#"{"kind":"strict","keyed":true,"quota":"3/1h"}"#);
    let mut connection = connect(node.resp_port);
    let set = eval::<()>(&mut connection, "return redis.call('SET', KEYS[1], 99)", &["kept:k"]);
    assert_eq!(set.unwrap_err().code(), Some("NOAUTH"));
    let aborted = send(&node, "MULTI; INCR kept:k; SET kept:k 99; EXEC");
    assert_contains(&aborted, "-EXECABORT");
    node.create("closed", r#"{"access":"token"}"#);
    assert_contains(&send(&node, "MULTI; INCR kept:k; FAHAO.NEXT closed; EXEC"), "-EXECABORT");
    assert_contains(&send(&node, "INCRBY kept:k 100001"), "-NOAUTH");
    let undone = "redis.call('INCRBY', KEYS[1], 3) return ('x'):rep(140000)";
    assert_contains(&eval::<()>(&mut connection, undone, &["kept:k"]).unwrap_err().to_string(), "128 KiB");
    let draw = "for turn = 1, 4 do redis.call('INCR', KEYS[1]) end";
    assert_contains(&eval::<()>(&mut connection, draw, &["kept:k"]).unwrap_err().to_string(), "quota");
    assert_eq!(send(&node, "GET kept:k"), "$1\r\n3\r\n");
}

#[test]
fn a_transaction_runs_nothing_if_it_is_spoilt_or_spans_two_stores() {
    let far = Server::sqlite();
    let config = format!("resp_keys = \"redis\"\n[stores.far]\nurl = \"{}\"\n", far.url());
    let node = launch().toml(&config).start();
    node.create("away", r#"{"kind":"strict","keyed":true,"store":"far"}"#);
    assert_contains(&send(&node, "MULTI; NOSUCH; INCR a; INCR default; EXEC"), "+QUEUED\r\n-EXECABORT");
    assert_contains(&send(&node, "MULTI; INCR a; INCR default; INCR away:a; EXEC"), "without MULTI");
    assert_eq!(send(&node, "EXISTS a away:a; INCR default"), ":0\r\n:1\r\n");
}

#[test]
fn a_script_that_cannot_reach_its_store_gets_no_ordinary_error() {
    let store = Server::redis();
    let node = launch().store(&store.url()).args(&["--resp-keys", "redis"]).start();
    send(&node, "INCR k");
    store.kill();
    // django-redis would answer one with GET and SET.
    let error =
        eval::<()>(&mut connect(node.resp_port), "return redis.call('INCR', KEYS[1])", &["k"]).unwrap_err();
    assert_eq!(error.code(), Some("LOADING"), "{error}");
}

#[test]
fn a_generator_repeats_no_id_from_a_key_that_holds_its_last_or_was_skipped() {
    // Like Redisson's, this takes the key for the next ID, and an absent one for 1.
    const BLOCK: &str = "local next = redis.call('GET', KEYS[1]) or redis.call('INCR', KEYS[1]) * 0 + 1 \
                         redis.call('INCRBY', KEYS[1], 10) return next + 0";
    let node = node();
    let mut connection = connect(node.resp_port);
    send(&node, "INCRBY old 5000");
    let mut first_of_block =
        |key: &str| eval::<u64>(&mut connection, BLOCK, &[key, &format!("{{{key}}}:allocation")]);
    assert_eq!(["old", "old", "new", "new"].map(|key| first_of_block(key).unwrap()), [5001, 5011, 1, 11]);
    node.run(&["sequence", "advance", "redis", "--by", "7000"]);
    assert_eq!(["unseen", "unseen"].map(|key| first_of_block(key).unwrap()), [7011, 7021]);
    let keys = ["begun", "{begun}:allocation"];
    eval::<()>(&mut connection, "redis.call('SETNX', KEYS[1], 100)", &keys).unwrap();
    assert_eq!(eval(&mut connection, BLOCK, &keys), Ok(7001));
}

#[test]
fn after_a_skip_nobody_takes_a_new_key_for_one() {
    let node = node();
    let mut connection = connect(node.resp_port);
    node.run(&["sequence", "advance", "redis", "--by", "7000"]);
    let or_else = |first: &str| format!("if {first} return 1 end return r('INCR', k)");
    let in_hash = |first: &str| format!("if {first} return 1 end return r('HINCRBY', k, 'f', 1)");
    let scripts = [
        ("local n = (r('GET', k) or 0) + 1 r('SET', k, n) return n".into(), [7001, 7002]),
        (or_else("r('EXISTS', k) == 0 then r('SET', k, 1, 'EX', 900)"), [7001, 7002]),
        (or_else("r('SETNX', k, 1) == 1 then"), [7001, 7002]),
        (or_else("r('SETNX', k, 0) == 1 then r('INCR', k)"), [7002, 7003]),
        (or_else("r('SETNX', k, 9000) == 1 then"), [9001, 9002]),
        (or_else("r('PERSIST', k) + r('EXISTS', k) == 0 then r('INCRBY', k, 50000)"), [57_001, 57_002]),
        (in_hash("r('HSETNX', k, 'f', 1) == 1 then"), [7001, 7002]),
        (in_hash("r('TTL', k) == -2 then r('HINCRBY', k, 'f', 1) r('EXPIRE', k, 900)"), [7002, 7003]),
        (in_hash("r('HEXISTS', k, 'a') == 0 then r('HSET', k, 'a', 1, 'f', 90000)"), [90_001, 90_002]),
        ("local n = r('GET', k) or 0 r('SET', k, n + 9000) return n + 1".into(), [9001, 18_001]),
        ("r('DEL', k) r('SET', k, 1) return r('INCR', k)".into(), [7001, 7001]),
        ("return r('INCR', k)".into(), [7001, 7002]),
        ("return r('EXISTS', k)".into(), [0, 0]),
    ];
    for (number, (script, expected)) in scripts.into_iter().enumerate() {
        let (script, key) = (format!("local r, k = redis.call, KEYS[1] {script}"), number.to_string());
        assert_eq!(
            [(); 2].map(|()| eval::<u64>(&mut connection, &script, &[&key]).unwrap()),
            expected,
            "{script}"
        );
        let ttl: i64 = cmd("TTL").arg(key).query(&mut connection).unwrap();
        assert_eq!(ttl > 0, script.contains("900)"), "{script}");
    }
    assert_contains(&send(&node, "MULTI; GET both; INCRBY both 10; EXEC"), "*2\r\n$4\r\n7010\r\n:7020\r\n");
    assert_eq!(send(&node, "SETNX plain 7000; INCR plain"), ":0\r\n:7001\r\n");
    assert_contains(&send(&node, "SET set 1"), "stands at 7000");
    assert_eq!(send(&node, "INCR set"), ":7001\r\n");
}

#[test]
fn a_client_that_would_round_an_id_gets_it_as_a_string() {
    let node = node();
    node.create("edge", r#"{"kind":"strict","start":"9007199254740991"}"#);
    send(&node, "SET k 9007199254740991");
    assert_eq!(
        send(&node, "CLIENT SETINFO LIB-NAME node-redis; INCR edge; INCR edge; INCR k"),
        "+OK\r\n:9007199254740991\r\n$16\r\n9007199254740992\r\n$16\r\n9007199254740992\r\n"
    );
    assert_eq!(send(&node, "CLIENT SETINFO LIB-NAME redis-py; INCR edge"), "+OK\r\n:9007199254740993\r\n");
    assert!(!node.log().contains("2^53"));
}
