//! Dates, imports, closed periods, formats and erasures, through failovers and restores.

use std::collections::BTreeSet;
use std::sync::Arc;

use fahao_core::ledger::{self, Act, Wishes};
use fahao_core::protocol::ledger::Claim;
use fahao_core::{Code, Result};
use fahao_sim::{Backup, Cluster, Machine, Process, SECOND, Weather, script, sleep};
use futures_util::future::{join, join_all};

use crate::ledgers::{claim, references};
use crate::{IDS, boot, code};

const YEARLY: &str = r#"{"kind":"ledger","format":"{date:%Y}-{id:2}","reset":"yearly"}"#;
const LAST_YEAR: &str = "2025-12-31";
const WIDER: &str = r#"{"format":"R{date:%Y}-{id:4}"}"#;

async fn dated(process: &Process, reference: &str, date: &str) -> Result<String> {
    let wishes = Wishes { date: Some(ledger::date(date)?), ..Wishes::default() };
    process.enter(IDS, None, reference, Act::Assign(wishes)).await.map(|entry| entry.id)
}

/// Two nodes that have assigned 2026-01 and 2026-02, their machines, and a replica that has all so far.
async fn pair(cluster: &Cluster) -> ([Process; 2], [Arc<Machine>; 2], Backup) {
    cluster.main.set_stamped();
    cluster.define(IDS, YEARLY);
    let machines = [cluster.machine(), cluster.machine()];
    let nodes = [machines[0].start().await.unwrap(), machines[1].start().await.unwrap()];
    for (node, reference) in nodes.iter().zip(["a", "b"]) {
        node.assign(IDS, reference).await.unwrap();
    }
    sleep(3 * SECOND).await;
    (nodes, machines, cluster.main.backup())
}

/// Dates an entry back, closes that year, widens the format, and erases all so far.
async fn keep_books(process: &Process) {
    assert_eq!(dated(process, "late", LAST_YEAR).await.unwrap(), "2025-01");
    process.close_period(IDS, "2025").await.unwrap();
    process.patch(IDS, WIDER).await.unwrap();
    process.erase(IDS, None).await.unwrap();
    assert_eq!(process.assign(IDS, "a").await.unwrap(), "R2026-0003");
}

async fn assert_kept(cluster: &Cluster, process: &Process) {
    assert_eq!(code(dated(process, "later", LAST_YEAR).await), Some(Code::Conflict));
    assert_eq!(process.assign(IDS, "b").await.unwrap(), "R2026-0004");
    assert_eq!(references(process).await, "- - - a b");
    assert_eq!(process.entries(IDS, None).await.unwrap()[0].date.as_deref(), Some(LAST_YEAR));
    sleep(5 * SECOND).await;
    assert_eq!(cluster.main.ledger_references(), 2);
}

#[test]
fn two_nodes_in_an_old_and_a_new_period_at_once_leave_no_hole_in_either() {
    script(async |cluster| {
        let (nodes, _, replica) = pair(cluster).await;
        let caller = async |index: usize| {
            let date = if index.is_multiple_of(3) { LAST_YEAR } else { "2026-06-30" };
            sleep(index as u64 * 7).await;
            // The simulated store has no lock, and rolls the later of two transactions back.
            while dated(&nodes[index % 2], &index.to_string(), date).await.is_err() {}
        };
        join_all((0..30).map(caller)).await;
        cluster.main.fail_over(replica);
        assert_eq!(dated(&boot(cluster).await, "x", LAST_YEAR).await.unwrap(), "2025-11");
        assert_eq!(nodes[0].assign(IDS, "y").await.unwrap(), "2026-23");
        assert_eq!(nodes[1].audit(IDS, None).await.unwrap().len(), 34);
    });
}

#[test]
fn another_node_heeds_each_change_at_once() {
    script(async |cluster| {
        let ([first, second], ..) = pair(cluster).await;
        first.close_period(IDS, "2025").await.unwrap();
        assert_eq!(code(dated(&second, "c", LAST_YEAR).await), Some(Code::Conflict));
        first.patch(IDS, WIDER).await.unwrap();
        assert_eq!(second.assign(IDS, "c").await.unwrap(), "R2026-0003");
        first.erase(IDS, None).await.unwrap();
        assert_eq!(second.assign(IDS, "c").await.unwrap(), "R2026-0004");
        assert_eq!(references(&first).await, "- - - c");
    });
}

#[test]
fn a_format_that_could_repeat_an_entry_made_during_its_check_does_not_stay() {
    script(async |cluster| {
        let names: Vec<_> = (0..40).map(|number| format!("{IDS}{number}")).collect();
        names.iter().for_each(|name| cluster.define(name, r#"{"kind":"ledger","format":"A1{id:3}"}"#));
        let nodes = [boot(cluster).await, boot(cluster).await];
        let mut outcomes = BTreeSet::new();
        for (name, delay) in names.iter().zip((0..).step_by(2)) {
            let assign = async {
                sleep(delay).await;
                nodes[1].assign(name, "a").await
            };
            let (changed, first) = join(nodes[0].patch(name, r#"{"format":"A{id:4}"}"#), assign).await;
            let Ok(first) = first else { continue };
            // The new format would print A1001 again, for number 1001.
            let expected = if first == "A1001" { (Some(Code::Conflict), "A1002") } else { (None, "A0002") };
            assert_eq!((code(changed), &*nodes[1].assign(name, "b").await.unwrap()), expected, "{delay}");
            outcomes.insert(first);
        }
        assert_eq!(outcomes.len(), 2);
    });
}

#[test]
fn the_books_survive_a_failover() {
    script(async |cluster| {
        let ([first, second], _, replica) = pair(cluster).await;
        keep_books(&first).await;
        cluster.main.fail_over(replica);
        sleep(5 * SECOND).await;
        assert_kept(cluster, &second).await;
    });
}

#[test]
fn the_books_survive_a_restore_while_no_node_runs() {
    for keeper in ["disk", "witness"] {
        script(async |cluster| {
            if keeper == "witness" {
                cluster.add_witness();
            }
            let (nodes, machines, backup) = pair(cluster).await;
            keep_books(&nodes[0]).await;
            join_all(nodes.iter().map(Process::stop)).await;
            cluster.main.restore(backup);
            let process =
                if keeper == "disk" { machines[0].start().await.unwrap() } else { boot(cluster).await };
            sleep(15 * SECOND).await;
            _ = process.reopen("main", None).await;
            assert_eq!(code(process.assign(IDS, "c").await), Some(Code::StoreRewound));
            // The applications' records still have what was erased.
            let late = Claim { date: Some(LAST_YEAR.into()), ..claim("2025-01", Some("late")) };
            let claims = [late, claim("2026-02", Some("b")), claim("R2026-0003", Some("a"))];
            process.resume(IDS, &claims, false).await.unwrap();
            assert_kept(cluster, &process).await;
        });
    }
}

#[test]
fn a_node_that_has_missed_an_erasure_puts_no_reference_back() {
    script(async |cluster| {
        let ([first, second], [_, machine], replica) = pair(cluster).await;
        second.assign(IDS, "c").await.unwrap();
        machine.set_weather(Weather::Down);
        first.erase(IDS, None).await.unwrap();
        cluster.main.fail_over(replica);
        sleep(15 * SECOND).await;
        first.resume(IDS, &[claim("2026-03", None)], false).await.unwrap();
        machine.set_weather(Weather::Fine);
        sleep(5 * SECOND).await;
        assert_eq!(cluster.main.ledger_references(), 0);
        let entries = second.audit(IDS, None).await.unwrap();
        assert_eq!(entries.iter().map(|entry| entry.erased).collect::<Vec<_>>(), [Some(true); 3]);
    });
}

#[test]
fn an_import_comes_back_with_its_holes_and_no_void() {
    script(async |cluster| {
        let ([first, second], _, replica) = pair(cluster).await;
        let old = |(id, reference)| Claim { date: Some("2025-03-01".into()), ..claim(id, Some(reference)) };
        first.import(IDS, &[("A/7", "x"), ("A/3", "w"), ("A/40", "y")].map(old)).await.unwrap();
        assert_eq!(dated(&second, "z", LAST_YEAR).await.unwrap(), "2025-41");
        cluster.main.fail_over(replica);
        assert_eq!(boot(cluster).await.assign(IDS, "x").await.unwrap(), "A/7");
        assert_eq!(references(&second).await, "w x y z a b");
    });
}
