use fahao_core::quota::{Quota, Ration};
use fahao_core::token::{NewToken, Rights, Role};
use fahao_core::{Code, Result};
use proptest::prelude::*;

use crate::{record, unix_ms};

fn quota(text: &str) -> Quota {
    Quota::parse(text).unwrap().unwrap()
}

fn take(ration: &mut Ration, quota: Quota, count: u64, now_ms: u64) -> Result<()> {
    ration.take(quota, count, now_ms, format_args!("it"))
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_stretch_of_a_quotas_time_has_more_and_a_refusal_says_what_would_do(
        asks in prop::collection::vec((0..700u64, 1..60u64), 1..200),
    ) {
        let (quota, mut ration, mut given, mut now_ms) = (quota("100/3s"), Ration::default(), Vec::new(), 0);
        for (pause_ms, mut count) in asks {
            now_ms += pause_ms;
            if let Err(refusal) = take(&mut ration, quota, count, now_ms) {
                let retry = refusal.retry().unwrap();
                match retry.fits {
                    0 => now_ms += u64::from(retry.seconds.get()) * 1000,
                    fits => count = fits.into(),
                }
                take(&mut ration, quota, count, now_ms).unwrap();
            }
            given.push((now_ms, count));
            let lately = given.iter().filter(|(at_ms, _)| now_ms - at_ms <= 3000);
            prop_assert!(lately.map(|(_, count)| count).sum::<u64>() <= 100);
        }
    }
}

#[test]
fn what_was_not_given_out_does_not_count() {
    let (quota, mut ration) = (quota(" 10 / 1h "), Ration::default());
    take(&mut ration, quota, 10, 5).unwrap();
    assert_eq!(take(&mut ration, quota, 1, 6).unwrap_err().code(), Code::Overloaded);
    ration.give_back(4, 5);
    assert_eq!(ration.left(quota, 7), 4);
    assert_eq!(ration.left(quota, 3_600_006), 10);
}

#[test]
fn a_counters_default_quota_is_a_hundredth_of_its_numbers_an_hour() {
    for (definition, expected) in [
        (r#"{"max":"2147483647"}"#, Some("21474836/1h")),
        (r#"{"max":"1000"}"#, Some("20000000/1h")),
        (r#"{"kind":"strict","keyed":true}"#, Some("92233720368547758/1h")),
        (r#"{"kind":"strict","keyed":true,"expire":true}"#, None),
        (r#"{"max":"1000","quota":"none"}"#, None),
        (r#"{"kind":"snowflake"}"#, None),
        (r#"{"kind":"uuid","quota":"5/1d"}"#, Some("5/24h")),
    ] {
        let found = record(definition).plan().unwrap().quota.map(|quota| quota.to_string());
        assert_eq!(found.as_deref(), expected, "{definition}");
    }
    for wrong in ["5000", "0/1h", "5/0s", "5/h", "-1/1h", ""] {
        assert!(Quota::parse(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn a_final_star_is_a_prefix_and_an_expiry_lies_ahead() {
    let now_ms = unix_ms("2026-01-01T00:00:00Z");
    let rights = |json: &str| serde_json::from_str::<NewToken>(json).unwrap().rights(now_ms);
    let team =
        rights(r#"{"name":"a","role":"write","sequences":["team-a.*","x*y"],"expires":"90d"}"#).unwrap();
    let covered =
        ["team-a.", "team-a.orders", "x*y", "team-a", "team-ab", "xy"].map(|name| team.covers(name));
    assert_eq!(covered, [true, true, true, false, false, false]);
    assert_eq!([Role::Write, Role::Admin].map(|role| team.allows(role, "x*y")), [true, false]);
    assert_eq!(team.expires_unix_ms, Some(unix_ms("2026-04-01T00:00:00Z")));
    assert_eq!(serde_json::from_value::<Rights>(serde_json::json!(team)).unwrap(), team);
    for wrong in [
        r#"{"name":"a"}"#,
        r#"{"name":"a","admin":true,"role":"read"}"#,
        r#"{"name":"a","admin":true,"sequences":["b"]}"#,
        r#"{"name":"a","admin":true,"expires":"2025-01-01T00:00:00Z"}"#,
        r#"{"name":"a","admin":true,"quota":"many"}"#,
    ] {
        assert_eq!(rights(wrong).unwrap_err().code(), Code::BadRequest, "{wrong}");
    }
}

#[test]
fn a_token_of_the_first_format_covers_no_more_than_it_did() {
    let stored = |json| serde_json::from_str::<Rights>(json).unwrap();
    assert_eq!(stored(r#"{"name":"a","admin":true,"sequences":[]}"#), Rights::of_admin("a"));
    let all = stored(r#"{"name":"a","admin":false,"sequences":["*"]}"#);
    assert_eq!((all.role, all.covers_all()), (Role::Draw, true));
    let starred = stored(r#"{"name":"a","admin":false,"sequences":["b*"]}"#);
    assert_eq!(["b*", "bc"].map(|name| starred.covers(name)), [true, false]);
}
