//! A RESP command reads the same however the bytes are split into packets.
#![no_main]

#[allow(dead_code, reason = "only the parser is fuzzed")]
#[path = "../../crates/fahao-server/src/resp/wire.rs"]
mod wire;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(Some((arguments, length))) = wire::parse(input) else { return };
    assert_eq!(wire::parse(&input[..length]), Ok(Some((arguments.clone(), length))));
    for cut in [length / 2, length - 1] {
        assert_eq!(wire::parse(&input[..cut]), Ok(None));
    }
});
