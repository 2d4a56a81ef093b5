//! Wall clocks that step, under libfaketime.

use fahao_testkit::{Kind, Node, ReplicaPair, Server, wait_until};

use crate::common::*;
use crate::support::named;
use crate::worker;

fn alarms(node: &Node) -> u64 {
    node.get("/v1/node").json()["clock_steps_back"].as_u64().unwrap()
}

#[test]
fn by_default_a_node_rides_through_with_rising_ids_and_an_alarm() {
    let server = Server::redis();
    let node = launch().store(&server.url()).fake_clock().start();
    let mut ids = node.ids("snowflake", 50_000);
    node.set_clock(-3600);
    wait_until("the alarm", || (alarms(&node) == 1).then_some(()).ok_or("none"));
    ids.extend(node.ids("snowflake", 50_000));
    for store_is_down in [false, true] {
        node.kill();
        if store_is_down {
            server.kill();
        }
        node.start();
        ids.extend(node.ids("snowflake", 50_000));
        assert_has(&node.get("/metrics").body, "fahao_clock_steps_total{direction=\"back\"} 1");
    }
    assert!(ids.is_sorted_by(|a, b| a < b));
    assert_eq!(worker(&node, ids[0]), worker(&node, ids[199_999]));
    assert_has(&node.log(), "the clock went back by");
}

#[test]
fn with_refuse_a_node_pauses_and_does_not_start_while_its_clock_is_behind() {
    let node = launch().toml("on_clock_back = \"refuse\"").fake_clock().start();
    let mut ids = node.ids("snowflake", 1);
    node.set_clock(-3600);
    ids.extend(draw_until(&node, "snowflake", 1, "clock"));
    node.set_clock(0);
    ids.extend(wait_until("the pause ends", || node.try_ids("snowflake", 1)));
    assert!(ids.is_sorted_by(|a, b| a < b) && alarms(&node) == 1);

    node.stop();
    node.set_clock(-3600);
    assert_has(&node.try_start().unwrap_err(), "the clock is");
    // Without the state file, the time that it last reported to the store still tells.
    std::fs::remove_file(node.dir().join("data/node.state")).unwrap();
    node.start();
    assert_eq!(node.get("/v1/ids/snowflake").code(), "clock");
}

#[test]
fn a_frozen_node_whose_slot_was_taken_claims_afresh() {
    let server = Server::redis();
    let launch = launch().store(&server.url()).args(&["--outage-budget", "3s"]);
    let (frozen, other) = (launch.start(), launch.start());
    let mut ids = frozen.ids("snowflake", 1000);
    frozen.pause();
    wait_until("its grant is over", || {
        (other.get("/v1/sequences/snowflake").json()["slots"][0]["free"] == true).then_some(()).ok_or("held")
    });
    ids.extend(other.ids("snowflake", 1000));
    frozen.resume();
    ids.extend(wait_until("it goes on", || frozen.try_ids("snowflake", 1000)));
    assert_eq!([0, 1000].map(|index| worker(&other, ids[index])), [0, 0]);
    assert_distinct(ids);
}

#[test]
fn the_stores_clock_chooses_the_day_and_no_nodes_clock_can_push_it() {
    let server = Server::redis();
    let launch = launch().store(&server.url()).fake_clock();
    let [today, tomorrow, wild] =
        [(0, "Pacific/Kiritimati"), (1, "America/Adak"), (400, "UTC")].map(|(days, host_zone)| {
            let node = launch.clone().env("TZ", host_zone).prepare();
            node.set_clock(days * 86_400);
            node.start();
            node
        });
    // A zone in which it is about noon, so that no real midnight falls into the test.
    let now = jiff::Timestamp::now();
    let zone = format!("Etc/GMT{:+}", now.as_second() % 86_400 / 3600 - 12);
    today.create(
        "orders",
        &format!(
            r#"{{"format":"{{date:%Y%m%d}}-{{id:6}}","reset":"daily","zone":"{zone}","step":2,"max_step":2}}"#
        ),
    );
    let day = now.in_tz(&zone).unwrap().strftime("%Y%m%d").to_string();
    let draw = |node: &Node, count: u8| node.get(&format!("/v1/ids/orders?count={count}")).ok().body;

    assert_eq!(draw(&today, 1), format!("{day}-000001\n"));
    let mixed = [draw(&tomorrow, 9), draw(&wild, 9), draw(&today, 9)].concat();
    assert!(mixed.lines().all(|id| id.starts_with(&day)), "{mixed}");
    assert_distinct(mixed.lines().map(|id| id.replace('-', "").parse().unwrap()).collect());
}

#[test]
fn a_skip_covers_a_lost_node_whose_clock_had_gone_days_ahead() {
    const DAY: i32 = 86_400;
    let pair = ReplicaPair::new(Kind::Redis);
    let launch = launch().store(&pair.url());
    let (survivor, hasty) = (named(&launch, "a"), named(&launch.fake_clock(), "b"));
    let its_worker = worker(&hasty, hasty.ids("snowflake", 1)[0]);
    pair.catch_up();
    pair.lag();
    hasty.kill();
    hasty.set_clock((3 * DAY).into());
    hasty.start();
    assert_eq!(worker(&hasty, wait_until("it serves", || hasty.try_ids("snowflake", 1))[0]), its_worker);
    wait_until("the other remembers the slot's ceiling", || {
        let read = |file| std::fs::read_to_string(survivor.dir().join(file)).unwrap_or_default();
        let kept = ["data/stores.state", "data/sequences.state"].map(read).concat();
        kept.contains(r"\tsnowflake\t").then_some(()).ok_or(kept)
    });
    hasty.kill();
    pair.promote();
    wait_until("the skip takes its slot past the ticks that it used", || {
        let sequence = survivor.admin().get("/v1/sequences/snowflake").json();
        let slots = sequence["slots"].as_array().into_iter().flatten();
        let seconds_left =
            slots.filter(|slot| slot["worker"] == its_worker).map(|slot| &slot["seconds_left"]);
        let is_past = seconds_left.filter_map(|left| left.as_f64()).any(|left| left > f64::from(3 * DAY));
        is_past.then_some(()).ok_or(sequence.clone())
    });
}
