//! Keys and ledgers that a wrong date has carried ahead, and their way back.
//!
//! The judge takes a key that goes back for a fault, so these scripts check the IDs of keys themselves.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use fahao_core::delivery::{Ids, Request};
use fahao_core::keys::KeyName;
use fahao_core::ledger::Act;
use fahao_core::notation::Big;
use fahao_core::protocol::advance::Advance;
use fahao_core::{Code, Result};
use fahao_node::ClockAccepted;
use fahao_runtime::Engine;
use fahao_sim::{Cluster, DAY, HOUR, MINUTE, Machine, Process, SECOND, Weather, script, sleep};
use serde_json::json;

use crate::{IDS, code};

const KEYS: &str = r#"{"kind":"strict","keyed":true,"format":"{key}/{date:%y%m%d}/{id:5}","reset":"daily"}"#;
const LEDGER: &str =
    r#"{"kind":"ledger","keyed":true,"format":"{key}/{date:%y%m%d}/{id:5}","reset":"daily"}"#;
/// The day on which each script begins, the next, and the wrong one with the day after it.
const TODAY: u64 = 260_701;
const TOMORROW: u64 = 260_702;
const WRONG: u64 = 270_427;
const AFTER_WRONG: u64 = 270_428;
const AHEAD: u64 = 300 * DAY;

/// Two nodes, and all the IDs of keys that they have given.
struct Fleet<'a> {
    cluster: &'a Cluster,
    machines: [Arc<Machine>; 2],
    nodes: [Process; 2],
    issued: RefCell<BTreeSet<String>>,
}

/// The day and the number of an ID.
fn parts(id: &str) -> (u64, u64) {
    let mut numbers = id.trim().rsplit('/').map(|part| part.parse().unwrap());
    let number = numbers.next().unwrap();
    (numbers.next().unwrap(), number)
}

impl<'a> Fleet<'a> {
    /// At noon.
    async fn start(cluster: &'a Cluster, definition: &str) -> Self {
        cluster.main.set_stamped();
        cluster.define(IDS, definition);
        sleep(12 * HOUR).await;
        let machines = [cluster.machine(), cluster.machine()];
        let nodes = [machines[0].start().await.unwrap(), machines[1].start().await.unwrap()];
        Self { cluster, machines, nodes, issued: RefCell::default() }
    }

    /// Stops the nodes for `pause_ms`, and starts them with all clocks `ahead_ms` of the true time.
    async fn restart(&mut self, pause_ms: u64, ahead_ms: u64) {
        for node in &self.nodes {
            node.stop().await;
        }
        sleep(pause_ms).await;
        self.set_clocks(ahead_ms.cast_signed());
        for (node, machine) in self.nodes.iter_mut().zip(&self.machines) {
            *node = machine.start().await.unwrap();
        }
    }

    fn set_clocks(&self, offset_ms: i64) {
        self.cluster.main.set_clock(offset_ms);
        self.cluster.other.set_clock(offset_ms);
        self.machines.iter().for_each(|machine| machine.set_clock(offset_ms));
    }

    /// Sets the clocks right under the running nodes, and lets their seats show that.
    async fn fix_clocks(&self) {
        self.set_clocks(0);
        sleep(20 * SECOND).await;
    }

    async fn try_draw(&self, node: usize, key: &str) -> Result<(u64, u64)> {
        let key = KeyName::new(0, key.as_bytes())?;
        let request = Request { key: Some(&key), ..Request::of(1) };
        let drawn =
            self.nodes[node].with_node(async |node| node.generators.open(IDS).await?.draw(request).await);
        let Ids::Lines(id) = drawn.await? else { panic!("the IDs have a format") };
        assert!(self.issued.borrow_mut().insert(id.clone()), "{id} repeats");
        Ok(parts(&id))
    }

    async fn draw(&self, node: usize, key: &str) -> (u64, u64) {
        self.try_draw(node, key).await.unwrap()
    }

    /// One ID for each letter of `keys`, from the nodes in turn.
    async fn draw_each(&self, keys: &str) -> Vec<(u64, u64)> {
        let mut ids = Vec::new();
        for (turn, key) in keys.chars().enumerate() {
            ids.push(self.draw(turn % 2, &key.to_string()).await);
        }
        ids
    }

    async fn assign(&self, node: usize, series: &str, reference: &str) -> (u64, u64) {
        parts(&self.nodes[node].enter(IDS, Some(series), reference, Act::ASSIGN).await.unwrap().id)
    }

    async fn accept_now(&self) -> ClockAccepted {
        self.nodes[0].with_node(async |node| node.admin.accept_clock().await).await.unwrap()
    }

    /// Accepts the clock, and lets the other node hear of it. Returns whether the sequence is named, and what is left.
    async fn accept(&self) -> (bool, String) {
        let accepted = self.accept_now().await;
        sleep(5 * SECOND).await;
        (accepted.sequences == [IDS], accepted.skipped.into_iter().map(|skipped| skipped.detail).collect())
    }

    async fn redate(&self, from: Option<u64>) -> Result<()> {
        let outcome = self.nodes[0].with_node(async |node| node.admin.redate(IDS, from).await).await;
        sleep(5 * SECOND).await;
        outcome
    }

    /// Keys `a` at 2 and `b` at 1 today, and `a` at 3 and `c` at 1 on the wrong day. The clocks are right again.
    async fn with_keys_ahead(cluster: &'a Cluster, definition: &str) -> Self {
        let mut fleet = Self::start(cluster, definition).await;
        fleet.draw_each("aab").await;
        fleet.restart(0, AHEAD).await;
        assert_eq!(fleet.draw_each("aaac").await, [1, 2, 3, 1].map(|number| (WRONG, number)));
        fleet.fix_clocks().await;
        fleet
    }

    /// The same for the series of a ledger.
    async fn with_entries_ahead(cluster: &'a Cluster) -> Self {
        let mut fleet = Self::start(cluster, LEDGER).await;
        for (series, reference) in [("a", "1"), ("a", "2"), ("b", "1")] {
            fleet.assign(0, series, reference).await;
        }
        fleet.restart(0, AHEAD).await;
        for (series, reference, number) in [("a", "3", 1), ("a", "4", 2), ("a", "5", 3), ("c", "1", 1)] {
            assert_eq!(fleet.assign(1, series, reference).await, (WRONG, number));
        }
        fleet.fix_clocks().await;
        fleet
    }

    /// The second node dies, and the store fails over to `replica`.
    async fn lose_second(&self, replica: fahao_sim::Backup) {
        self.nodes[1].kill();
        self.cluster.main.fail_over(replica);
        sleep(20 * SECOND).await;
    }
}

fn brought_back() -> (bool, String) {
    (true, String::new())
}

#[test]
fn each_key_goes_on_where_it_stood_today_and_again_when_the_wrong_date_comes() {
    let spread = KEYS.replace("\"keyed\"", r#""spread":["main","other"],"keyed""#);
    for definition in [KEYS, &spread] {
        script(async |cluster| {
            cluster.add_other_stores();
            let mut fleet = Fleet::with_keys_ahead(cluster, definition).await;
            assert_eq!(fleet.draw(1, "a").await, (WRONG, 4));
            assert_eq!(fleet.accept().await, brought_back());
            assert_eq!(fleet.draw_each("abca").await, [3, 2, 1, 4].map(|number| (TODAY, number)));
            assert_eq!(fleet.accept().await, (false, String::new()));
            assert_eq!(code(fleet.redate(None).await), Some(Code::BadRequest));

            fleet.restart(DAY, 0).await;
            assert_eq!(fleet.draw_each("ac").await, [(TOMORROW, 1); 2]);
            fleet.restart(AHEAD - DAY, 0).await;
            assert_eq!(fleet.draw_each("abc").await, [5, 1, 2].map(|number| (WRONG, number)));
            fleet.restart(DAY, 0).await;
            assert_eq!(fleet.draw_each("ab").await, [(AFTER_WRONG, 1); 2]);
        });
    }
}

#[test]
fn a_wrong_date_sweeps_no_row_of_today_and_the_right_one_none_of_the_wrong_day() {
    script(async |cluster| {
        let mut fleet = Fleet::start(cluster, KEYS).await;
        fleet.draw_each("ab").await;
        sleep(MINUTE).await;
        fleet.restart(0, AHEAD).await;
        fleet.draw_each("aa").await;
        sleep(3 * MINUTE).await;
        fleet.fix_clocks().await;
        assert_eq!(fleet.accept().await, brought_back());
        assert_eq!(fleet.draw_each("ab").await, [(TODAY, 2); 2]);
        for _ in 0..2 {
            fleet.restart(4 * DAY, 0).await;
            fleet.draw(0, "z").await;
            sleep(3 * MINUTE).await;
        }
        // Those of `a` on the wrong day, and of `z` on the last two.
        assert_eq!(cluster.main.key_rows(), 3);
        fleet.restart(AHEAD - 8 * DAY, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (WRONG, 3));
    });
}

#[test]
fn keys_come_back_from_a_second_wrong_date_and_from_the_same_one_again() {
    script(async |cluster| {
        let mut fleet = Fleet::with_keys_ahead(cluster, KEYS).await;
        assert_eq!(fleet.accept().await, brought_back());
        for (ahead_ms, wrong, number) in [(9 * DAY, (260_710, 1), 3), (AHEAD, (WRONG, 4), 4)] {
            fleet.restart(0, ahead_ms).await;
            assert_eq!(fleet.draw(1, "a").await, wrong);
            fleet.fix_clocks().await;
            assert_eq!(fleet.accept().await, brought_back());
            assert_eq!(fleet.draw(1, "a").await, (TODAY, number));
        }
        fleet.restart(9 * DAY, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (260_710, 2));
    });
}

/// `a` has lost its row of today to the second of two wrong dates, and `b` has not.
async fn overwritten(cluster: &Cluster) -> Fleet<'_> {
    let mut fleet = Fleet::with_keys_ahead(cluster, KEYS).await;
    fleet.restart(0, AHEAD + DAY).await;
    assert_eq!(fleet.draw(0, "a").await, (AFTER_WRONG, 1));
    fleet.fix_clocks().await;
    let (is_named, left) = fleet.accept().await;
    assert!(is_named && left.starts_with("1 of the keys") && left.contains("--from NUMBER"), "{left}");
    fleet
}

#[test]
fn a_key_whose_row_was_overwritten_stays_ahead_alone_until_the_period_ends() {
    script(async |cluster| {
        let mut fleet = overwritten(cluster).await;
        assert_eq!(
            fleet.draw_each("aabb").await,
            [(AFTER_WRONG, 2), (AFTER_WRONG, 3), (TODAY, 2), (TODAY, 3)]
        );
        assert_eq!(code(fleet.redate(None).await), Some(Code::Conflict));
        fleet.restart(DAY, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (TOMORROW, 1));
        fleet.restart(AHEAD - DAY, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (WRONG, 4));
        fleet.restart(DAY, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (AFTER_WRONG, 4));
    });
}

#[test]
fn an_operators_number_brings_such_a_key_back_at_once() {
    script(async |cluster| {
        let mut fleet = overwritten(cluster).await;
        for (from, refusal) in [(0, Code::BadRequest), (100_000, Code::BadRequest), (1, Code::Conflict)] {
            assert_eq!(code(fleet.redate(Some(from)).await), Some(refusal));
        }
        fleet.redate(Some(500)).await.unwrap();
        assert_eq!(fleet.draw_each("aab").await, [500, 501, 500].map(|number| (TODAY, number)));
        assert_eq!(fleet.accept().await, (false, String::new()));
        fleet.restart(AHEAD, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (WRONG, 4));
    });
}

#[test]
fn rows_with_no_record_of_their_periods_come_back_only_on_an_operators_word() {
    script(async |cluster| {
        let mut fleet = Fleet::start(cluster, KEYS).await;
        fleet.nodes[0].with_node(async |node| node.generators.open(IDS).await.map(drop)).await.unwrap();
        let bare = cluster.main.backup();
        fleet.restart(0, AHEAD).await;
        fleet.draw_each("aa").await;
        for (node, machine) in fleet.nodes.iter().zip(&fleet.machines) {
            node.stop().await;
            machine.lose_disk();
        }
        // As format 1 leaves it: rows, and nothing about them in the record.
        cluster.main.restore_space("sequences", bare.clone());
        cluster.main.restore_space("lines", bare);
        fleet.set_clocks(0);
        fleet.nodes = [fleet.machines[0].start().await.unwrap(), fleet.machines[1].start().await.unwrap()];
        assert_eq!(cluster.main.record("sequences", IDS)["homes"][0]["shelves"], json!(null));

        let (is_named, left) = fleet.accept().await;
        assert!(is_named && left.starts_with("1 of the keys"), "{left}");
        fleet.restart(DAY, 0).await;
        assert_eq!(fleet.draw_each("ab").await, [(WRONG, 3), (TOMORROW, 1)]);
        fleet.redate(Some(50)).await.unwrap();
        assert_eq!(fleet.draw_each("ab").await, [(TOMORROW, 50); 2]);
        fleet.restart(DAY, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (260_703, 1));
        fleet.restart(AHEAD - 2 * DAY, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (WRONG, 4));
    });
}

#[test]
fn a_node_that_has_not_heard_of_the_way_back_repeats_nothing() {
    script(async |cluster| {
        let mut fleet = Fleet::with_keys_ahead(cluster, KEYS).await;
        fleet.nodes[1].freeze();
        assert_eq!(fleet.accept_now().await.sequences, [IDS]);
        assert_eq!(fleet.draw(0, "a").await, (TODAY, 3));
        fleet.nodes[1].thaw();
        assert_eq!(fleet.draw(1, "a").await, (WRONG, 4));
        sleep(5 * SECOND).await;
        assert_eq!(fleet.draw(1, "a").await, (TODAY, 4));
        fleet.restart(AHEAD, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (WRONG, 5));
    });
}

#[test]
fn a_command_that_is_killed_at_any_point_is_finished_by_running_it_again() {
    for is_ledger in [false, true] {
        let is_finished = std::cell::Cell::new(false);
        for after_ms in (0..).step_by(3).take_while(|_| !is_finished.get()) {
            script(async |cluster| {
                let mut fleet = match is_ledger {
                    true => Fleet::with_entries_ahead(cluster).await,
                    false => Fleet::with_keys_ahead(cluster, KEYS).await,
                };
                tokio::select! {
                    biased;
                    _ = fleet.accept_now() => is_finished.set(true),
                    () = sleep(after_ms) => {}
                }
                fleet.nodes[0].kill();
                fleet.nodes[0] = fleet.machines[0].start().await.unwrap();
                assert_eq!(fleet.accept().await.1, "");
                let next = async |fleet: &Fleet<'_>, reference| match is_ledger {
                    true => fleet.assign(1, "a", reference).await,
                    false => fleet.draw(1, "a").await,
                };
                assert_eq!(next(&fleet, "6").await, (TODAY, 3), "after {after_ms} ms");
                fleet.restart(AHEAD, 0).await;
                assert_eq!(next(&fleet, "7").await, (WRONG, 4), "after {after_ms} ms");
            });
        }
    }
}

#[test]
fn a_failover_that_loses_both_dates_and_the_way_back_is_made_good_by_the_nodes() {
    script(async |cluster| {
        let mut fleet = Fleet::with_keys_ahead(cluster, KEYS).await;
        let replica = cluster.main.backup();
        fleet.draw_each("aa").await;
        assert_eq!(fleet.accept().await, brought_back());
        fleet.draw_each("aa").await;
        cluster.main.fail_over(replica);
        sleep(15 * SECOND).await;
        assert_eq!(fleet.draw_each("ab").await, [(TODAY, 5), (TODAY, 2)]);
        fleet.restart(AHEAD, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (WRONG, 6));
    });
}

#[test]
fn a_later_skip_covers_today_and_the_wrong_day_and_none_between() {
    for has_witness in [false, true] {
        script(async |cluster| {
            if has_witness {
                cluster.add_witness();
            }
            let mut fleet = Fleet::with_keys_ahead(cluster, KEYS).await;
            let replica = cluster.main.backup();
            assert_eq!([fleet.draw(1, "a").await, fleet.draw(1, "x").await], [(WRONG, 4), (WRONG, 1)]);
            assert_eq!(fleet.accept().await, brought_back());
            assert_eq!([fleet.draw(1, "a").await, fleet.draw(1, "y").await], [(TODAY, 3), (TODAY, 1)]);
            fleet.lose_second(replica).await;
            let skips_in = async |fleet: &Fleet<'_>, keys: [&str; 2], day| {
                for key in keys {
                    let id = fleet.draw(0, key).await;
                    assert!(id.0 == day && id.1 > 1000, "{key}: {id:?}");
                }
            };
            skips_in(&fleet, ["a", "y"], TODAY).await;
            fleet.nodes[1] = cluster.machine().start().await.unwrap();
            fleet.machines[1] = cluster.machine();
            fleet.restart(DAY, 0).await;
            assert_eq!(fleet.draw_each("ay").await, [(TOMORROW, 1); 2]);
            fleet.restart(AHEAD - DAY, 0).await;
            skips_in(&fleet, ["a", "x"], WRONG).await;
        });
    }
}

#[test]
fn a_skip_that_went_to_the_wrong_date_comes_back_with_the_keys() {
    script(async |cluster| {
        let mut fleet = Fleet::with_keys_ahead(cluster, KEYS).await;
        let replica = cluster.main.backup();
        fleet.draw(1, "x").await;
        fleet.lose_second(replica).await;
        assert_eq!(fleet.accept().await, brought_back());
        assert_eq!(fleet.draw(0, "a").await, (TODAY, 1003));
        fleet.nodes[1] = cluster.machine().start().await.unwrap();
        fleet.machines[1] = cluster.machine();
        fleet.restart(DAY, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (TOMORROW, 1));
        fleet.restart(AHEAD - DAY, 0).await;
        assert_eq!(fleet.draw(0, "x").await, (WRONG, 1001));
    });
}

#[test]
fn keys_that_may_not_skip_are_held_today_and_on_the_wrong_day_until_they_are_advanced() {
    script(async |cluster| {
        let refusing = KEYS.replace("\"keyed\"", r#""on_loss":"refuse","keyed""#);
        let mut fleet = Fleet::with_keys_ahead(cluster, &refusing).await;
        let replica = cluster.main.backup();
        fleet.draw(1, "x").await;
        assert_eq!(fleet.accept().await, brought_back());
        fleet.lose_second(replica).await;
        assert_eq!(code(fleet.try_draw(0, "a").await), Some(Code::StoreRewound));
        fleet.nodes[1] = cluster.machine().start().await.unwrap();
        fleet.machines[1] = cluster.machine();
        fleet.restart(DAY, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (TOMORROW, 1));
        fleet.restart(AHEAD - DAY, 0).await;
        assert_eq!(code(fleet.try_draw(0, "x").await), Some(Code::StoreRewound));
        fleet.nodes[0].advance(IDS, Advance::By(Big(10))).await.unwrap();
        assert_eq!(fleet.draw(0, "x").await, (WRONG, 11));
    });
}

#[test]
fn an_advance_raises_keys_in_the_period_that_they_count_in() {
    script(async |cluster| {
        let mut fleet = Fleet::with_keys_ahead(cluster, KEYS).await;
        fleet.nodes[0].advance(IDS, Advance::To(Big(70))).await.unwrap();
        assert_eq!(fleet.draw(0, "x").await, (WRONG, 70));
        // A floor closes all earlier periods, as a sweep does.
        assert!(fleet.accept().await.1.starts_with("all of the keys"));
        assert_eq!(fleet.draw(1, "x").await, (WRONG, 71));
        fleet.restart(DAY, 0).await;
        assert_eq!(fleet.draw(0, "a").await, (TOMORROW, 1));
        fleet.restart(AHEAD - DAY, 0).await;
        assert_eq!(fleet.draw_each("ax").await, [(WRONG, 70), (WRONG, 72)]);
    });
}

#[test]
fn keys_are_not_taken_back_while_one_of_their_stores_is_down() {
    script(async |cluster| {
        cluster.add_other_stores();
        let spread = KEYS.replace("\"keyed\"", r#""spread":["main","other"],"keyed""#);
        let fleet = Fleet::with_keys_ahead(cluster, &spread).await;
        fleet.machines[0].set_weather_to(&cluster.other, Weather::Down);
        let accepted = fleet.accept_now().await;
        assert!(accepted.sequences.is_empty() && accepted.skipped[0].code == Code::StoreUnavailable);
        assert_eq!(fleet.draw(1, "a").await, (WRONG, 4));
    });
}

#[test]
fn each_series_goes_on_where_it_stood_and_keeps_the_entries_of_the_wrong_date() {
    script(async |cluster| {
        let mut fleet = Fleet::with_entries_ahead(cluster).await;
        assert_eq!(code(fleet.redate(Some(5)).await), Some(Code::BadRequest));
        assert_eq!(fleet.accept().await, brought_back());
        assert_eq!(fleet.accept().await, (false, String::new()));
        for (series, reference, id) in
            [("a", "6", (TODAY, 3)), ("b", "2", (TODAY, 2)), ("c", "2", (TODAY, 1)), ("a", "4", (WRONG, 2))]
        {
            assert_eq!(
                [fleet.assign(1, series, reference).await, fleet.assign(0, series, reference).await],
                [id; 2]
            );
        }
        let void = fleet.nodes[0].enter(IDS, Some("a"), "5", Act::Void("misdated".into())).await.unwrap();
        assert!(void.voided.unwrap().starts_with("2026-07-01"));

        // Across midnight, and then on the wrong day at an hour before its first entries.
        fleet.restart(12 * HOUR - MINUTE, 0).await;
        assert_eq!(fleet.assign(0, "a", "7").await, (TODAY, 4));
        sleep(MINUTE).await;
        assert_eq!(fleet.assign(0, "a", "8").await, (TOMORROW, 1));
        fleet.restart(AHEAD - DAY + HOUR, 0).await;
        assert_eq!(fleet.assign(0, "a", "9").await, (WRONG, 4));
        let entries = fleet.nodes[1].audit(IDS, Some("a")).await.unwrap();
        let references: String = entries.iter().filter_map(|entry| entry.reference.as_deref()).collect();
        assert_eq!(references, "126783459");
        assert!(entries[8].time.starts_with("2027-04-27T01"), "{}", entries[8].time);
    });
}

#[test]
fn a_ledger_whose_period_is_the_same_takes_back_only_its_time() {
    for definition in
        [r#"{"kind":"ledger"}"#, r#"{"kind":"ledger","format":"{date:%Y}{id:3}","reset":"yearly"}"#]
    {
        script(async |cluster| {
            let mut fleet = Fleet::start(cluster, definition).await;
            fleet.nodes[0].assign(IDS, "a").await.unwrap();
            fleet.restart(0, 30 * DAY).await;
            fleet.nodes[0].assign(IDS, "b").await.unwrap();
            fleet.fix_clocks().await;
            fleet.nodes[1].assign(IDS, "c").await.unwrap();
            fleet.redate(None).await.unwrap();
            assert_eq!(code(fleet.redate(None).await), Some(Code::BadRequest));
            fleet.nodes[1].assign(IDS, "d").await.unwrap();
            let entries = fleet.nodes[0].audit(IDS, None).await.unwrap();
            let days: Vec<_> = entries.iter().map(|entry| (entry.number, &entry.time[5..10])).collect();
            assert_eq!(days, [(1, "07-01"), (2, "07-31"), (3, "07-31"), (4, "07-01")]);
        });
    }
}

#[test]
fn a_series_that_the_note_has_missed_is_found_once_it_is_listed() {
    script(async |cluster| {
        let mut fleet = Fleet::with_entries_ahead(cluster).await;
        fleet.restart(0, 0).await;
        cluster.main.restore_space("times", fahao_sim::Backup::default());
        assert!(fleet.redate(None).await.unwrap_err().message().contains("list its entries"));
        fleet.nodes[1].entries(IDS, Some("a")).await.unwrap();
        fleet.redate(None).await.unwrap();
        assert_eq!(fleet.assign(1, "c", "2").await, (TODAY, 1));
    });
}

#[test]
fn a_ledger_that_was_taken_back_refuses_a_clock_from_before_that() {
    script(async |cluster| {
        let fleet = Fleet::with_entries_ahead(cluster).await;
        assert_eq!(fleet.accept().await, brought_back());
        cluster.main.set_clock(-2 * DAY.cast_signed());
        assert_eq!(code(fleet.nodes[0].enter(IDS, Some("a"), "6", Act::ASSIGN).await), Some(Code::Clock));
        fleet.fix_clocks().await;
        assert_eq!(fleet.assign(0, "a", "6").await, (TODAY, 3));
    });
}

#[test]
fn entries_of_both_dates_come_back_after_a_failover_from_the_nodes_or_from_an_operator() {
    for is_node_lost in [false, true] {
        script(async |cluster| {
            let fleet = Fleet::with_entries_ahead(cluster).await;
            let replica = cluster.main.backup();
            assert_eq!(fleet.assign(1, "a", "6").await, (WRONG, 4));
            assert_eq!(fleet.accept().await, brought_back());
            assert_eq!(
                [fleet.assign(1, "a", "7").await, fleet.assign(0, "a", "8").await],
                [(TODAY, 3), (TODAY, 4)]
            );
            if is_node_lost {
                fleet.lose_second(replica).await;
                let stopped = fleet.nodes[0].enter(IDS, Some("a"), "9", Act::ASSIGN).await;
                assert_eq!(code(stopped), Some(Code::StoreRewound));
                fleet.nodes[0].tend_ledger(IDS).await.unwrap();
            } else {
                cluster.main.fail_over(replica);
                sleep(15 * SECOND).await;
            }
            assert_eq!(fleet.assign(0, "a", "9").await, (TODAY, 5));
            assert_eq!(fleet.nodes[0].audit(IDS, Some("a")).await.unwrap().len(), 9);
        });
    }
}

#[test]
fn a_node_notices_the_loss_of_todays_entries_below_those_of_the_wrong_date() {
    script(async |cluster| {
        let fleet = Fleet::with_entries_ahead(cluster).await;
        assert_eq!(fleet.accept().await, brought_back());
        let rows = cluster.main.counters();
        fleet.assign(0, "a", "6").await;
        cluster.main.restore_counters(rows);
        let next = fleet.nodes[0].enter(IDS, Some("a"), "7", Act::ASSIGN).await;
        assert_eq!(code(next), Some(Code::StoreRewound));
    });
}
