//! Every route and Redis command against every role.

use std::collections::BTreeSet;

use fahao_testkit::{ADMIN_TOKEN, Node};
use serde_json::json;

use crate::common::*;
use crate::exchange;

/// The callers, each of whom may do what those before may. The first two have no token, and one for other sequences.
const CALLERS: [&str; 7] = ["nobody", "other", "read", "draw", "write", "admin", "root"];

/// The first caller who may use each operation, on a node that requires a token. `open` marks those that
/// anyone may use on an open sequence of a node that does not.
const OPERATIONS: &[(&str, &str)] = &[
    ("nobody", "live ready"),
    ("other open", "decode_uuid list export preview node nodes recoveries metrics document"),
    ("other", "audit own_token"),
    ("read open", "decode show_entry show show_key compare"),
    ("read", "list_entries list_series summary list_keys"),
    ("draw open", "draw_by_get draw_by_post lease assign"),
    ("write", "void import_entries import_keys"),
    ("admin", "resume create patch retire advance lift relocate abort_move redate adopt apply"),
    ("admin", "preview_resume close_period erase"),
    ("root", "accept_clock advance_all list_tokens create_token revoke_token backup"),
    ("root", "reopen close_store copy_store fork_store change_witness"),
];

/// The same for commands, on keys that do not expire.
const COMMANDS: &[(&str, &[&str])] = &[
    ("nobody", &["PING", "HELLO", "QUIT"]),
    ("other open", &["ECHO a", "INFO", "SELECT 0", "CLIENT ID", "COMMAND", "CONFIG GET a", "UNWATCH"]),
    ("other open", &["MULTI", "EXEC", "DISCARD", "SCRIPT", "EVAL", "EVALSHA"]),
    (
        "read open",
        &["GET K", "MGET K", "GETRANGE K 0 -1", "EXISTS K", "TOUCH K", "TTL K", "PTTL K", "TYPE K"],
    ),
    ("draw open", &["INCR K", "INCRBY K 2", "FAHAO.NEXT a.x KEY k", "DECR K", "DECRBY K 1", "SETNX K 0"]),
    (
        "draw open",
        &["EXPIRE K 1", "PEXPIRE K 1", "EXPIREAT K 1", "PEXPIREAT K 1", "PERSIST K", "DEL K", "UNLINK K"],
    ),
    ("read open", &["HGET K f", "HMGET K f", "HEXISTS K f"]),
    ("draw open", &["HINCRBY K f 1", "HSETNX K f 0"]),
    ("write", &["HSET K f 99", "HMSET K f 99", "HSETNX K f 99"]),
    ("write", &["SET K 99", "SETNX K 99", "GETSET K 99"]),
    ("draw open", &["SETEX K 1 99", "PSETEX K 1 99", "SET K 99 EX 1"]),
];

/// A node with the keyed sequence `a.x`, and the token of each caller.
fn fixture(flags: &[&str]) -> (Node, [Option<String>; 7]) {
    let node = launch().args(flags).start();
    node.create("a.x", r#"{"kind":"strict","keyed":true}"#);
    let token = |caller: &str| {
        let (role, sequence) = if caller == "other" { ("admin", "b.*") } else { (caller, "a.*") };
        let body = json!({"name": caller, "role": role, "sequences": [sequence]}).to_string();
        node.admin().send("POST", "/v1/tokens", &body).ok().json()["token"].as_str().unwrap().to_owned()
    };
    let tokens = CALLERS.map(|caller| match caller {
        "nobody" => None,
        "root" => Some(ADMIN_TOKEN.into()),
        caller => Some(token(caller)),
    });
    (node, tokens)
}

/// The status with which `caller` is refused under `rule`, if they are.
fn refusal(rule: &str, caller: &str, requires_token: bool) -> Option<u16> {
    let rank = |name| CALLERS.iter().position(|known| *known == name).unwrap();
    let (least, is_open) = rule.split_once(' ').map_or((rule, false), |(least, _)| (least, true));
    let is_allowed = rank(caller) >= rank(least) || (is_open && !requires_token && caller != "read");
    (!is_allowed).then_some(if caller == "nobody" { 401 } else { 403 })
}

#[test]
fn every_route_lets_through_just_the_roles_that_it_should() {
    for flags in [&["--require-token"][..], &[]] {
        let (node, tokens) = fixture(flags);
        let document = node.admin().get("/openapi.json").json();
        let paths = document["paths"].as_object().unwrap();
        for (path, (method, operation)) in paths
            .iter()
            .flat_map(|(path, methods)| methods.as_object().unwrap().iter().map(move |one| (path, one)))
        {
            let id = operation["operationId"].as_str().unwrap();
            let rule = OPERATIONS.iter().find(|(_, ids)| ids.split(' ').any(|known| known == id));
            let (rule, _) = rule.unwrap_or_else(|| panic!("say who may use {id}"));
            // The parameter is refused after access, so that nothing is changed.
            let target = path.replace("{name}", "a.x").replace(['{', '}'], "") + "?unknown=1";
            for (caller, token) in CALLERS.iter().zip(&tokens) {
                let http = token.as_ref().map_or((*node).clone(), |token| node.with_token(token));
                let reply = http.send(&method.to_uppercase(), &target, "");
                let expected = refusal(rule, caller, !flags.is_empty()).unwrap_or(400);
                assert_eq!(reply.status, expected, "{caller} on {id} with {flags:?}: {}", reply.body);
            }
        }
        assert_eq!(node.admin().get("/v1/ids/a.x?key=key").body, "1\n");
    }
}

#[test]
fn every_command_lets_through_just_the_roles_that_it_should() {
    for flags in [&["--require-token"][..], &[]] {
        let (node, tokens) = fixture(flags);
        let listed = exchange(node.resp_port, format!("AUTH {ADMIN_TOKEN}\r\nCOMMAND LIST\r\n"));
        let listed = listed.lines().filter(|line| !line.starts_with(['+', '*', '$'])).map(str::to_uppercase);
        let tested =
            COMMANDS.iter().flat_map(|(_, lines)| *lines).map(|line| line.split(' ').next().unwrap());
        assert_eq!(BTreeSet::from_iter(listed), tested.chain(["AUTH"]).map(String::from).collect());

        for (rule, line) in
            COMMANDS.iter().flat_map(|(rule, lines)| lines.iter().map(move |line| (rule, line)))
        {
            for (caller, token) in CALLERS.iter().zip(&tokens) {
                let auth = token.as_ref().map_or("PING".into(), |token| format!("AUTH {token}"));
                let sent = format!("{auth}\r\n{} \r\n", format!("{line} ").replace(" K ", " a.x:k "));
                let replies = exchange(node.resp_port, sent);
                let found = match replies.lines().nth(1).unwrap().split(' ').next() {
                    Some("-NOAUTH") => Some(401),
                    Some("-NOPERM") => Some(403),
                    _ => None,
                };
                // A command that is wrong for everybody is refused before its keys are looked at.
                let rule = if line.starts_with("DECR") { "other open" } else { rule };
                assert_eq!(
                    found,
                    refusal(rule, caller, !flags.is_empty()),
                    "{caller}, {line}, {flags:?}: {replies}"
                );
            }
        }
    }
}

#[test]
fn leafs_and_tinyids_routes_go_by_the_same_roles() {
    for flags in [&["--require-token"][..], &[]] {
        let (node, tokens) = fixture(flags);
        node.create("a-y", "{}");
        node.create("a.y", "{}");
        for (rule, target) in [
            ("other open", "/db"),
            ("other open", "/cache"),
            ("other open", "/decodeSnowflakeId?snowflakeId=1"),
            ("draw open", "/api/segment/get/a.y/"),
            ("draw", "/tinyid/id/nextId?bizType=a.y"),
            ("draw", "/tinyid/id/nextIdSimple?bizType=a.y"),
            ("draw", "/tinyid/id/nextSegmentId?bizType=a.y"),
            ("draw", "/tinyid/id/nextSegmentIdSimple?bizType=a.y"),
        ] {
            for (caller, token) in CALLERS.iter().zip(&tokens) {
                let http = token.as_ref().map_or((*node).clone(), |token| node.with_token(token));
                let expected = refusal(rule, caller, !flags.is_empty());
                let code =
                    expected.map_or("", |status| if status == 401 { "unauthorized" } else { "forbidden" });
                assert_eq!(
                    http.get(target).header("fahao-error"),
                    code,
                    "{caller} on {target} with {flags:?}"
                );
            }
        }
        let reader = node.with_token(tokens[2].as_ref().unwrap());
        node.admin().id("snowflake");
        for target in ["/api/snowflake/get/any", "/api/segment/get/snowflake", "/v1/ids/snowflake"] {
            assert_eq!(reader.get(target).status, 403, "{target}");
        }
    }
}

#[test]
fn some_requests_need_another_role_than_their_route() {
    let (node, [_, _, read, draw, write, admin, _]) = fixture(&["--require-token"]);
    let [read, draw, write, admin] = [read, draw, write, admin].map(|token| node.with_token(&token.unwrap()));
    admin.send("PUT", "/v1/sequences/a.bills", r#"{"kind":"ledger","keyed":true}"#).ok();
    admin.send("PUT", "/v1/sequences/a.codes", r#"{"scramble":{"digits":8}}"#).ok();
    let decode = format!("/v1/decode/a.codes/{}", draw.get("/v1/ids/a.codes").body.trim());
    for (refused, allowed, method, path, body) in [
        (&draw, &write, "POST", "/v1/sequences/a.x/advance", r#"{"key":"k","to":"5"}"#),
        (&write, &admin, "POST", "/v1/sequences/a.x/advance", r#"{"to":"9"}"#),
        (&draw, &write, "PUT", "/v1/ledgers/a.bills/entries/r?key=k&start=7", ""),
        (&write, &admin, "GET", &decode, ""),
    ] {
        assert_eq!(refused.send(method, path, body).status, 403, "{path}");
        allowed.send(method, path, body).ok();
    }
    read.get(&format!("{decode}?validate=true")).ok();
    let borrowed = r#"{"scramble":{"digits":8,"key_env":"OTHER_TEAMS_KEY"}}"#;
    assert_eq!(admin.send("PUT", "/v1/sequences/a.copy", borrowed).status, 403);
    assert_eq!(admin.send("POST", "/v1/sequences/a.copy/apply", borrowed).status, 403);
    let listed = read.get("/v1/sequences").json();
    let names: Vec<_> = listed["sequences"].as_array().unwrap().iter().map(|one| &one["name"]).collect();
    assert_eq!(names, ["a.bills", "a.codes", "a.x"]);
}
