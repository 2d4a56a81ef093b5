use std::collections::BTreeSet;

use fahao_core::decode::{Decoded, decode, decode_uuid};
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
    let mut maker = UuidMaker::new(plan.clone(), node, &mut rng);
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
        (r#""encoding":"typeid","prefix":"user""#, 31),
        (r#""encoding":"typeid""#, 26),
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

fn decoded(keys: &str, text: &str) -> fahao_core::Result<Decoded> {
    decode(&plan(&format!(r#"{{"kind":"uuid",{keys}}}"#))?.source, &shape("{}"), text, true)
}

#[test]
fn a_type_id_spells_its_uuid_in_base_32_from_the_top() {
    let keys = r#""encoding":"typeid","prefix":"api__key""#;
    let alphabet = b"0123456789abcdefghjkmnpqrstvwxyz";
    for text in made(keys, None, NOW_MS..NOW_MS + 50) {
        let suffix = text.strip_prefix("api__key_").unwrap().bytes();
        let digits = suffix.map(|symbol| alphabet.iter().position(|own| *own == symbol).unwrap() as u128);
        let value = digits.fold(0, |value, digit| value << 5 | digit);
        let own = decoded(keys, &text).unwrap();
        let uuid = own.uuid.as_deref().unwrap();
        assert_eq!(uuid.replace('-', ""), format!("{value:032x}"));
        assert_eq!((&own.id, own.version, own.unix_ms), (&text, Some(7), Some((value >> 80) as i64)));
        assert_eq!(decoded(keys, uuid).unwrap(), own);
        assert_eq!(decode_uuid(&text).unwrap().prefix.as_deref(), Some("api__key"));
    }
    let highest = decoded(r#""encoding":"typeid""#, &format!("7{}", "z".repeat(25))).unwrap();
    assert_eq!((highest.uuid.unwrap().replace('-', ""), highest.unix_ms), ("f".repeat(32), None));
}

#[test]
fn a_type_id_has_one_spelling() {
    let (user, zeros) = (r#""encoding":"typeid","prefix":"user""#, "0".repeat(25));
    assert!(decoded(user, &format!("user_{zeros}a")).is_ok());
    for last in ["A", "i", "l", "o", "u", "-", "", "00"] {
        assert!(decoded(user, &format!("user_{zeros}{last}")).is_err(), "{last}");
        assert!(decoded(r#""encoding":"typeid""#, &format!("{zeros}{last}")).is_err(), "{last}");
    }
    for start in ["user_8", "order_0", "0", "_0", "user__0", " user_0"] {
        assert!(decoded(user, &format!("{start}{zeros}")).is_err(), "{start}");
    }
    let with_prefix =
        |prefix: &str| plan(&format!(r#"{{"kind":"uuid","encoding":"typeid","prefix":"{prefix}"}}"#));
    assert!(with_prefix(&"a".repeat(63)).is_ok());
    for prefix in ["User", "user2", "_user", "user_", "a.b", "usér", &"a".repeat(64)] {
        assert!(
            with_prefix(prefix).is_err() && decode_uuid(&format!("{prefix}_{zeros}0")).is_err(),
            "{prefix}"
        );
    }
    assert!(plan(r#"{"kind":"uuid","prefix":"user"}"#).is_err());
    assert!(plan(r#"{"kind":"uuid","encoding":"typeid","version":4}"#).is_err());
}

#[test]
fn version_8_rises_in_sql_servers_order_and_has_its_time() {
    let compared = |text: &String| {
        [10, 11, 12, 13, 14, 15, 8, 9, 7, 6, 5, 4, 3, 2, 1, 0].map(|byte| text[2 * byte..][..2].to_owned())
    };
    let (keys, times) =
        (r#""version":8,"encoding":"hex""#, [NOW_MS - 9000].into_iter().chain(NOW_MS..NOW_MS + 600));
    let texts = made(keys, None, std::iter::repeat_n(NOW_MS, 70_000).chain(times));
    assert!(texts.iter().map(compared).is_sorted_by(|a, b| a[..12] < b[..12]));
    let first = decoded(keys, &texts[0]).unwrap();
    assert_eq!((first.version, first.unix_ms), (Some(8), Some(NOW_MS)));
    assert_eq!(decode_uuid(&texts[0]).unwrap().unix_ms, None);
}
