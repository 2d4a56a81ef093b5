//! An HTTP request ends at the same byte however the bytes are split into packets.
#![no_main]

#[allow(dead_code, reason = "only the parser is fuzzed")]
#[path = "../../crates/fahao-server/src/http/wire.rs"]
mod wire;

use wire::{Parsed, parse};

/// Heads that take the fuzzer straight to the code that frames a body.
const HEADS: [&[u8]; 4] = [
    b"",
    b"PUT / HTTP/1.1\r\nHost: h\r\n",
    b"PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: ",
    b"PUT / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n",
];

libfuzzer_sys::fuzz_target!(|tail: &[u8]| {
    for input in HEADS.map(|head| [head, tail].concat()) {
        let Ok(Parsed::Whole(request, length)) = parse(&input) else { continue };
        assert!(request.body.len() <= fahao_core::limits::MAX_REQUEST_BYTES);
        let alone = parse(&input[..length]);
        assert!(matches!(alone, Ok(Parsed::Whole(same, end)) if end == length && same.body == request.body));
        for cut in [length / 2, length - 1] {
            assert!(matches!(parse(&input[..cut]), Ok(Parsed::Partial { .. })));
        }
    }
});
