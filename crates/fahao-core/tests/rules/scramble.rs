use aes::cipher::KeyInit;
use aes::{Aes128, Aes192, Aes256};
use fahao_core::shape::ff1::Ff1;
use fahao_core::shape::{Key, Shape};
use fpe::ff1::{FF1, FlexibleNumeralString};
use proptest::prelude::*;

use crate::{plan, refused, shape, text};

/// NIST's FF1 samples 1, 2, 4, 5, 7 and 8. The other three are wider than 63 bits.
#[test]
fn ff1_gives_nists_samples() {
    let key = const_hex::decode("2B7E151628AED2A6ABF7158809CF4F3CEF4359D8D580AA4F7F036D6F04FC6A94").unwrap();
    macro_rules! both {
        ($cipher:ty, $bytes:literal) => {
            [&b""[..], b"9876543210"].map(|tweak| {
                let ff1 =
                    Ff1::new(<$cipher>::new_from_slice(&key[..$bytes]).unwrap(), 10, 10, tweak.len() as u8);
                let encrypted = ff1.encrypt(tweak, 123_456_789);
                assert_eq!(ff1.decrypt(tweak, encrypted), 123_456_789);
                encrypted
            })
        };
    }
    assert_eq!(both!(Aes128, 16), [2_433_477_484, 6_124_200_773]);
    assert_eq!(both!(Aes192, 24), [2_830_668_132, 2_496_655_549]);
    assert_eq!(both!(Aes256, 32), [6_657_667_009, 1_001_623_463]);
}

fn by_fpe(key: &Key, radix: u32, length: u32, tweak: &[u8], number: u64) -> u64 {
    let digits =
        (0..length).rev().map(|place| (number / u64::from(radix).pow(place) % u64::from(radix)) as u16);
    let numeral = FlexibleNumeralString::from(digits.collect::<Vec<_>>());
    let encrypted = match key {
        Key::Short(key) => FF1::<Aes128>::new(key, radix).unwrap().encrypt(tweak, &numeral),
        Key::Long(key) => FF1::<Aes256>::new(key, radix).unwrap().encrypt(tweak, &numeral),
    };
    Vec::<u16>::from(encrypted.unwrap())
        .iter()
        .fold(0, |number, digit| number * u64::from(radix) + u64::from(*digit))
}

fn key() -> impl Strategy<Value = Key> {
    prop_oneof![any::<[u8; 32]>().prop_map(Key::Long), any::<[u8; 16]>().prop_map(Key::Short)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, ..crate::seeded() })]

    #[test]
    fn every_domain_matches_the_fpe_crate_and_decodes_back(key in key(), number: u64) {
        for (name, radix, lengths) in [("digits", 10, 6..=18), ("bits", 2, 20..=63), ("code", 32, 4..=12)] {
            for length in lengths {
                let form = plan(&format!(r#"{{"scramble":{{"{name}":{length}}}}}"#)).unwrap().form;
                let (raw, shape) = (number % form.room(), Shape::new(form, Some(&key)).unwrap());
                prop_assert_eq!(shape.number(raw, 0), by_fpe(&key, radix, length, &[], raw));
                prop_assert_eq!(shape.read(&text(&shape, raw)).unwrap().raw, raw);
            }
        }
    }

    #[test]
    fn the_period_is_the_tweak(period in 0..40_000u32, n in 1..1_000_000u64) {
        let shape = shape(r#"{"scramble":{"digits":6},"format":"{date:%Y%m%d}{id}","reset":"daily"}"#);
        let raw = u64::from(period) * 1_000_000 + n;
        prop_assert_eq!(shape.number(raw, 0), by_fpe(&Key::Long([7; 32]), 10, 6, &period.to_be_bytes(), n));
        prop_assert_eq!(shape.read(&text(&shape, raw)).unwrap().raw, n);
    }
}

#[test]
fn scrambling_is_a_bijection() {
    // Smaller than a sequence may use, so that every number can be tried quickly.
    let ff1 = Ff1::new(Aes128::new(&[1; 16].into()), 10, 3, 0);
    let mut all: Vec<_> = (0..1000).map(|number| ff1.encrypt(&[], number)).collect();
    assert!(!all.is_sorted());
    all.sort_unstable();
    assert!(all.into_iter().eq(0..1000));
}

#[test]
fn outputs_never_change() {
    let printed = [
        r#"{"scramble":{"digits":10}}"#,
        r#"{"scramble":{"bits":53}}"#,
        r#"{"scramble":{"code":8},"format":"{id}{check}"}"#,
        r#"{"scramble":{"digits":6},"format":"R{date:%Y%m%d}-{id}{check}","reset":"daily"}"#,
    ]
    .map(|definition| text(&shape(definition), 9_855_000_001));
    assert_eq!(printed, ["4737268498", "7016328766385950", "KC6XD90EX", "R20261225-0980397"]);
    assert_eq!(Key::Long([7; 32]).fingerprint(), "9f816a246c9743df");
}

#[test]
fn scrambled_digits_are_padded_and_read_without_their_zeros() {
    let shape = shape(r#"{"scramble":{"digits":6}}"#);
    let raw = (0..).find(|raw| shape.number(*raw, 0) < 100_000).unwrap();
    let parts = shape.read(&shape.number(raw, 0).to_string()).unwrap();
    assert_eq!((parts.raw, parts.text.len(), &parts.text), (raw, 6, &text(&shape, raw)));
    assert!(shape.read("1000000").unwrap_err().message().contains("too large"));
}

#[test]
fn a_key_is_read_as_people_save_it_and_never_shown() {
    let key = Key::try_from(format!("\u{feff}{}\r\n", "aB".repeat(32))).unwrap();
    assert_eq!(
        (&key, Key::try_from("ab".repeat(16)).unwrap()),
        (&Key::Long([0xab; 32]), Key::Short([0xab; 16]))
    );
    assert_eq!(format!("{key:?}"), format!("Key({})", key.fingerprint()));
    assert_eq!(String::from(key), "ab".repeat(32));
    assert!(!Key::try_from("secret".to_owned()).unwrap_err().message().contains("secret"));
}

#[test]
fn a_domain_that_ff1_or_an_id_cannot_have_is_refused() {
    for domain in
        [r#""digits":5"#, r#""digits":19"#, r#""bits":19"#, r#""bits":64"#, r#""code":3"#, r#""code":13"#]
    {
        refused(&format!(r#"{{"scramble":{{{domain}}}}}"#), "must be from");
    }
    refused(r#"{"scramble":{"digits":6,"bits":20}}"#, "exactly one");
    refused(r#"{"scramble":{"digits":6,"key_env":"K","key_file":"k"}}"#, "not both");
    refused(r#"{"scramble":{"digits":8},"shard_bits":2}"#, "scramble.bits");
    refused(r#"{"scramble":{"bits":62},"shard_bits":2}"#, "at most 61");
    refused(r#"{"scramble":{"digits":8},"format":"{id:7}"}"#, "up to 8");
    refused(r#"{"scramble":{"code":8},"format":"{id:9}"}"#, "without a width");
    refused(r#"{"kind":"snowflake","scramble":{"bits":62}}"#, "at least 63");
    assert!(plan(r#"{"kind":"snowflake","scramble":{"bits":63}}"#).is_ok());
}
