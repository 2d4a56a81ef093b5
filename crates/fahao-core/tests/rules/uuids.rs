use std::collections::BTreeSet;

use fahao_core::decode::decode;
use fahao_core::plan::Source;
use fahao_core::uuids::UuidMaker;
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::{plan, shape};

const NOW_MS: i64 = 1_800_000_000_123;

/// The texts of UUIDs made at these times.
fn made(keys: &str, node: Option<[u8; 6]>, times: impl IntoIterator<Item = i64>) -> Vec<String> {
    let Source::Uuid(plan) = plan(&format!(r#"{{"kind":"uuid",{keys}}}"#)).unwrap().source else {
        panic!("no UUID")
    };
    let mut rng = StdRng::seed_from_u64(1);
    let mut maker = UuidMaker::new(plan, node, &mut rng);
    let uuids: Vec<_> =
        times.into_iter().map(|now_ms| maker.make(now_ms, "www.example.com", &mut rng).as_u128()).collect();
    plan.lines(&uuids).lines().map(String::from).collect()
}

#[test]
fn ordered_versions_rise_within_a_millisecond_and_through_a_step_back() {
    for (keys, length) in [
        (r#""version":7"#, 36),
        (r#""encoding":"hex""#, 32),
        (r#""encoding":"ulid""#, 26),
        (r#""version":6"#, 36),
    ] {
        let texts = made(keys, None, [NOW_MS; 5000].into_iter().chain([NOW_MS - 9000, NOW_MS + 1]));
        assert!(texts.is_sorted_by(|a, b| a < b) && texts.iter().all(|text| text.len() == length), "{keys}");
    }
}

#[test]
fn decoding_shows_version_and_time() {
    let (source, shape) = (plan(r#"{"kind":"uuid"}"#).unwrap().source, shape("{}"));
    for (keys, version, unix_ms) in [
        (r#""version":1"#, 1, Some(NOW_MS)),
        (r#""version":4"#, 4, None),
        (r#""version":6"#, 6, Some(NOW_MS)),
        (r#""encoding":"ulid""#, 7, Some(NOW_MS)),
    ] {
        let decoded = decode(&source, &shape, &made(keys, None, [NOW_MS])[0], true).unwrap();
        assert_eq!((decoded.version, decoded.unix_ms), (Some(version), unix_ms));
        assert!(decoded.id[19..].starts_with(['8', '9', 'a', 'b']), "the variant of {}", decoded.id);
    }
}

/// The examples of RFC 9562.
#[test]
fn named_versions_hash_their_name() {
    assert_eq!(made(r#""version":3,"namespace":"dns""#, None, [0]), ["5df41881-3aed-3515-88a7-2f4a814cf09e"]);
    assert_eq!(
        made(r#""version":5,"namespace":"6ba7b810-9dad-11d1-80b4-00c04fd430c8""#, None, [0]),
        ["2ed6657d-e927-568b-95e1-2665a8aea6a2"]
    );
}

#[test]
fn a_node_id_is_the_configured_one_or_a_multicast_address() {
    assert!(made(r#""version":1"#, Some([2, 0, 0, 0, 0, 9]), [NOW_MS])[0].ends_with("-020000000009"));
    assert_eq!(u8::from_str_radix(&made(r#""version":1"#, None, [NOW_MS])[0][24..26], 16).unwrap() & 1, 1);
}

#[test]
fn version_7_starts_each_millisecond_anywhere_in_the_lower_half_of_its_counter() {
    let uuids = made(r#""version":7"#, None, NOW_MS..NOW_MS + 500);
    let leading: BTreeSet<_> = uuids.iter().map(|uuid| &uuid[15..16]).collect();
    assert_eq!(Vec::from_iter(leading), ["0", "1", "2", "3", "4", "5", "6", "7"]);
}
