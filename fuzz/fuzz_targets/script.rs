//! Any script ends within its bounds, and whatever it returns is one reply to a Redis client.
#![no_main]
#![allow(dead_code, reason = "only scripts and their replies are fuzzed")]

#[path = "../../crates/fahao-server/src/resp/lua.rs"]
mod lua;
#[path = "../../crates/fahao-server/src/resp/reply.rs"]
mod reply;
#[path = "../../crates/fahao-server/src/resp/wire.rs"]
mod wire;

use reply::Reply;

/// What the bytes from 128 on stand for, so that the fuzzer soon finds scripts that compile.
const PIECES: [&str; 32] = [
    " return ",
    " local a = ",
    " a ",
    " function(a) ",
    " end ",
    " while a do ",
    " true ",
    " nil ",
    "{a, a}",
    "{ok = ",
    "{err = ",
    "'\\r\\n'",
    "'\\255'",
    "1e300",
    "(0/0)",
    "2^31",
    "KEYS[1]",
    "ARGV",
    " redis.call(",
    " redis.pcall(",
    " redis.error_reply(",
    " pcall(",
    " error(",
    " unpack(",
    " setmetatable(",
    "{__index = a, __tostring = a}",
    " string.rep(",
    " string.format(",
    " string.gsub(",
    " table.concat(",
    " table.insert(",
    " table.sort(",
];

fn answer(words: &[&[u8]]) -> Reply {
    match words[0].len() % 5 {
        0 => Reply::Nil,
        1 => Reply::Id(u64::MAX >> 1),
        2 => Reply::Status("OK".into()),
        3 => fahao_core::error!(BadRequest, "no\r\nsuch").into(),
        _ => Reply::Array(words.iter().map(|word| Reply::Bulk(word.to_vec())).collect()),
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let piece = |byte: &u8| match *byte {
        ..128 => vec![*byte],
        other => PIECES[usize::from(other) % PIECES.len()].into(),
    };
    let text: Vec<u8> = input.iter().flat_map(piece).collect();
    for text in [&text, &[b"return ", &text[..]].concat()].into_iter().filter(|text| lua::check(text).is_ok())
    {
        let script = lua::Script { text, keys: &[b"k".into()], arguments: &[b"1".into(), Vec::new()] };
        let Ok(reply) = script.run(lua::Bound::QUICK, answer) else { continue };
        let mut output = Vec::new();
        reply.write(false, Some(false), &drop, &mut output);
        assert!(output.len() <= 4 * lua::MOST_REPLY_BYTES);
        output.extend_from_slice(b":7\r\n");
        let (mut parser, mut rest) = (redis::Parser::new(), &output[..]);
        parser.parse_value(&mut rest).unwrap();
        assert_eq!(parser.parse_value(&mut rest), Ok(redis::Value::Int(7)));
    }
});
