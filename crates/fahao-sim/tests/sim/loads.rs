//! What callers' habits cost, and what the figures say of them.

use std::time::Duration;

use fahao_core::token::NewToken;
use fahao_node::{Viewer, new_secret};
use fahao_sim::{Cluster, MINUTE, Process, SECOND, Weather, script, sleep};

use crate::{IDS, boot};

#[test]
fn the_runway_is_right_ten_seconds_after_the_rate_changes_watched_or_not() {
    for is_watched in [false, true] {
        script(async |cluster| {
            cluster.define(IDS, r#"{"step":100000}"#);
            let process = boot(cluster).await;
            for (rate, seconds) in [(5, 300), (500, 10), (20, 10), (100, 10)] {
                for _ in 0..seconds {
                    process.draw(IDS, rate).await.unwrap();
                    // Leases go past the ring, so they take nothing from the runway.
                    process.lease(IDS, 50).await.unwrap();
                    sleep(SECOND).await;
                    is_watched.then(|| process.status(IDS));
                }
                let status = process.status(IDS);
                let true_seconds = status.held.unwrap().0 as f64 / rate as f64;
                assert!(
                    (status.runway_seconds.unwrap() / true_seconds - 1.0).abs() < 0.25,
                    "{rate}: {status:?}"
                );
                assert!((status.rate / (rate + 50) as f64 - 1.0).abs() < 0.25, "{rate}: {status:?}");
            }
        });
    }
}

#[test]
fn a_trickle_has_a_steady_rate_and_a_flood_that_stops_has_none() {
    script(async |cluster| {
        cluster.define(IDS, "{}");
        let process = boot(cluster).await;
        for second in 0..200 {
            if second % 5 == 0 {
                process.draw(IDS, 1).await.unwrap();
            }
            sleep(SECOND).await;
            let rate = process.status(IDS).rate;
            assert!(second < 60 || (0.16..0.25).contains(&rate), "{rate} after {second} s");
        }
        process.draw(IDS, 500).await.unwrap();
        sleep(10 * SECOND).await;
        assert_eq!(process.status(IDS).rate, 0.0);
    });
}

#[test]
fn the_nodes_figures_cover_more_sequences_than_one_page_lists() {
    script(async |cluster| {
        let names: Vec<_> = (0..=1000).map(|index| format!("s{index:04}")).collect();
        names.iter().for_each(|name| cluster.define(name, "{}"));
        cluster.define("z", r#"{"kind":"strict","max":1000}"#);
        let process = boot(cluster).await;
        for name in &names {
            process.draw(name, 1).await.unwrap();
        }
        process.draw("z", 500).await.unwrap();
        let view = process.view();
        assert_eq!(view.least_headroom.map(|least| (least.sequence, least.value)), Some(("z".into(), 0.5)));
        assert!(view.rate > process.status("z").rate);
    });
}

pub async fn new_token(process: &Process, name: &str) -> String {
    let rights = NewToken { name: name.into(), admin: true, ..NewToken::default() };
    process.with_node(async |node| node.tokens.create(rights).await).await.unwrap().token.unwrap()
}

/// The store calls of a minute in which `secret` is sent again and again.
async fn calls_for(cluster: &Cluster, operator: &Process, secret: impl Fn() -> String) -> u64 {
    let machine = cluster.machine();
    let process = machine.start().await.unwrap();
    process.with_node(async |node| node.tokens.watch("root").await).await;
    let is_known =
        async |secret: &str| process.with_node(async |node| node.tokens.holder(secret).await).await.is_some();
    let (before, end_ms) = (machine.calls(), cluster.unix_ms() + MINUTE as i64);
    while cluster.unix_ms() < end_ms {
        let secret = secret();
        assert_eq!(is_known(&secret).await, secret == "root");
        sleep(50).await;
    }
    let calls = machine.calls() - before;
    assert!(is_known(&new_token(operator, &end_ms.to_string()).await).await, "a new token works at once");
    calls
}

#[test]
fn wrong_tokens_cost_the_store_little_and_hold_up_no_new_one() {
    script(async |cluster| {
        let operator = boot(cluster).await;
        let revoked = new_token(&operator, "old").await;
        operator.with_node(async |node| node.tokens.revoke("old").await).await.unwrap();
        let usual = calls_for(cluster, &operator, || "root".into()).await;
        assert!(calls_for(cluster, &operator, || revoked.clone()).await < usual + 10);
        assert!(calls_for(cluster, &operator, new_secret).await < usual + 50);
        assert!(calls_for(cluster, &operator, || new_secret().replace("fh_", "")).await < usual + 50);
    });
}

#[test]
fn callers_less_patient_than_the_store_still_get_a_sequence_opened() {
    script(async |cluster| {
        boot(cluster).await.create(IDS, r#"{"format":"{date:%Y%m%d}{id:6}","reset":"daily"}"#).await.unwrap();
        let machine = cluster.machine();
        let process = machine.start().await.unwrap();
        machine.set_weather(Weather::Slow(300));
        for _ in 0..100 {
            if let Ok(drawn) = tokio::time::timeout(Duration::from_millis(100), process.next(IDS)).await {
                return assert!(drawn.is_ok(), "{drawn:?}");
            }
        }
        panic!("every caller began anew");
    });
}

#[test]
fn a_survey_reads_counters_by_the_page() {
    script(async |cluster| {
        let operator = boot(cluster).await;
        for number in 0..1100 {
            let definition = if number % 20 == 0 { r#"{"kind":"strict","max":10}"# } else { r#"{"max":10}"# };
            operator.create(&format!("s{number}"), definition).await.unwrap();
        }
        // In the order of names, the first lies in the first page and the others in the second.
        let near = ["s1", "s980", "s999"];
        for name in near {
            operator.draw(name, 10).await.unwrap();
        }
        let machine = cluster.machine();
        let process = machine.start().await.unwrap();
        let before = machine.calls();
        process.with_node(async |node| node.report.start_survey()).await;
        sleep(2 * SECOND).await;
        let viewer = Viewer { rights: None, all_closed: false };
        let endings = process.with_node(async |node| node.report.endings(viewer)).await;
        assert_eq!(endings.iter().map(|ending| ending.name.as_str()).collect::<Vec<_>>(), near);
        assert!(machine.calls() - before < 40, "{}", machine.calls() - before);
    });
}
