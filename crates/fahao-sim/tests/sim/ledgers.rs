//! Ledgers through lost replies and lost writes. The judge checks that no number or reference has two of the other.

use fahao_core::Code;
use fahao_core::ledger::{Act, EntryState};
use fahao_core::protocol::ledger::Claim;
use fahao_node::Outcome;
use fahao_sim::{Backup, Cluster, Machine, Process, SECOND, Weather, script, sleep};
use futures_util::future::join_all;

use crate::failovers::outcomes;
use crate::{IDS, boot, code};

const LEDGER: &str = r#"{"kind":"ledger"}"#;

/// Two nodes that have assigned 1 and 2, the second's machine, and a replica that has all so far.
async fn pair(cluster: &Cluster) -> ([Process; 2], std::sync::Arc<Machine>, Backup) {
    cluster.main.set_stamped();
    cluster.define(IDS, LEDGER);
    let machine = cluster.machine();
    let nodes = [boot(cluster).await, machine.start().await.unwrap()];
    for (node, reference) in nodes.iter().zip(["a", "b"]) {
        node.assign(IDS, reference).await.unwrap();
    }
    sleep(3 * SECOND).await;
    (nodes, machine, cluster.main.backup())
}

/// The reference of each number, with `-` for none and `!` after a void.
pub async fn references(process: &Process) -> String {
    let entries = process.audit(IDS, None).await.unwrap();
    let show = |entry: &fahao_core::ledger::Entry| {
        let mark = if entry.state == EntryState::Void && entry.reference.is_some() { "!" } else { "" };
        format!("{}{mark}", entry.reference.as_deref().unwrap_or("-"))
    };
    entries.iter().map(show).collect::<Vec<_>>().join(" ")
}

pub fn claim(id: &str, reference: Option<&str>) -> Claim {
    Claim { id: id.into(), reference: reference.map(Into::into), ..Claim::default() }
}

/// Has `process` commit an entry that nobody hears of.
pub async fn assign_unheard(cluster: &Cluster, process: &Process, (name, reference): (&str, &str)) {
    let before = cluster.main.ledger_rows();
    let committed = async {
        while cluster.main.ledger_rows() == before {
            sleep(1).await;
        }
    };
    tokio::select! {
        biased;
        () = committed => {}
        answer = process.assign(name, reference) => panic!("{answer:?} came too soon"),
    }
}

#[test]
fn callers_share_transactions_and_one_reference_gets_one_number() {
    script(async |cluster| {
        let ([first, second], machine, _) = pair(cluster).await;
        let (calls, names): (_, Vec<_>) = (machine.calls(), (0..600).map(|n| (n / 2).to_string()).collect());
        join_all(names.iter().map(async |name| second.assign(IDS, name).await.unwrap())).await;
        assert!(machine.calls() - calls < 10);
        assert_eq!(first.assign(IDS, "299").await.unwrap(), "302");
        assert_eq!(first.audit(IDS, None).await.unwrap().len(), 302);
    });
}

#[test]
fn with_every_node_alive_entries_and_voids_come_back() {
    script(async |cluster| {
        let ([first, second], _, replica) = pair(cluster).await;
        for (node, reference) in [(&second, "c"), (&first, "d"), (&second, "e")] {
            node.assign(IDS, reference).await.unwrap();
        }
        first.enter(IDS, None, "a", Act::Void("wrong".into())).await.unwrap();
        cluster.main.fail_over(replica);
        assert_eq!(boot(cluster).await.assign(IDS, "f").await.unwrap(), "6");
        assert_eq!(references(&first).await, "a! b c d e f");
        assert_eq!(outcomes(&first).await, [Outcome::Exact]);
    });
}

#[test]
fn a_node_that_has_not_noticed_a_failover_commits_nothing() {
    script(async |cluster| {
        let ([first, second], _, replica) = pair(cluster).await;
        second.assign(IDS, "c").await.unwrap();
        second.freeze();
        cluster.main.fail_over(replica);
        assert_eq!(code(first.assign(IDS, "d").await), Some(Code::StoreUnavailable));
        assert_eq!(cluster.main.ledger_rows(), 2);
    });
}

#[test]
fn a_missing_node_stops_the_ledger_until_an_operator_says_where_it_stands() {
    script(async |cluster| {
        let ([first, second], _, replica) = pair(cluster).await;
        for (node, reference) in [(&second, "c"), (&first, "d"), (&second, "e")] {
            node.assign(IDS, reference).await.unwrap();
        }
        second.kill();
        cluster.main.fail_over(replica);
        sleep(15 * SECOND).await;
        for node in [&first, &boot(cluster).await] {
            assert_eq!(code(node.assign(IDS, "f").await), Some(Code::StoreRewound));
            assert_eq!(node.assign(IDS, "d").await.unwrap(), "4");
        }
        assert_eq!(code(first.resume(IDS, &[claim("4", Some("x"))], false).await), Some(Code::Conflict));
        assert_eq!(code(first.resume(IDS, &[claim("900000", None)], false).await), Some(Code::BadRequest));
        let claims = [claim("5", Some("e")), claim("3", Some("c")), claim("7", None)];
        first.resume(IDS, &claims, false).await.unwrap();
        assert_eq!(first.assign(IDS, "f").await.unwrap(), "8");
        assert_eq!(references(&first).await, "a b c d e - - f");
    });
}

#[test]
fn a_node_that_comes_back_late_fills_the_numbers_that_were_voided_for_it() {
    script(async |cluster| {
        let ([first, second], machine, replica) = pair(cluster).await;
        second.assign(IDS, "c").await.unwrap();
        machine.set_weather(Weather::Down);
        cluster.main.fail_over(replica);
        sleep(15 * SECOND).await;
        first.resume(IDS, &[claim("1500", None)], false).await.unwrap();
        first.assign(IDS, "d").await.unwrap();
        machine.set_weather(Weather::Fine);
        sleep(5 * SECOND).await;
        assert_eq!(references(&first).await, format!("a b c {}d", "- ".repeat(1497)));
    });
}

#[test]
fn what_was_answered_prevails_over_what_another_replica_kept_unanswered() {
    script(async |cluster| {
        let ([first, second], machine, replica) = pair(cluster).await;
        machine.set_weather(Weather::Slow(300));
        assign_unheard(cluster, &second, (IDS, "x")).await;
        let further = cluster.main.backup();
        cluster.main.fail_over(replica);
        second.kill();
        sleep(15 * SECOND).await;
        first.resume(IDS, &[], false).await.unwrap();
        for reference in ["y", "x"] {
            first.assign(IDS, reference).await.unwrap();
        }
        cluster.main.fail_over(further);
        sleep(15 * SECOND).await;
        assert_eq!(references(&first).await, "a b y x");
    });
}

#[test]
fn a_table_that_alone_goes_back_stops_the_ledger() {
    script(async |cluster| {
        let ([first, _second], ..) = pair(cluster).await;
        let table = cluster.main.counters();
        first.assign(IDS, "c").await.unwrap();
        cluster.main.restore_counters(table);
        assert_eq!(code(first.assign(IDS, "d").await), Some(Code::StoreRewound));
        first.resume(IDS, &[], false).await.unwrap();
        assert_eq!(first.assign(IDS, "d").await.unwrap(), "4");
    });
}

#[test]
fn a_ledger_that_is_made_anew_after_a_skip_begins_stopped() {
    script(async |cluster| {
        let ([first, second], _, replica) = pair(cluster).await;
        second.create("young", LEDGER).await.unwrap();
        second.assign("young", "a").await.unwrap();
        sleep(2 * SECOND).await;
        second.kill();
        cluster.main.fail_over(replica);
        sleep(15 * SECOND).await;
        first.create("young", LEDGER).await.unwrap();
        assert_eq!(code(first.assign("young", "b").await), Some(Code::StoreRewound));
    });
}

#[test]
fn only_the_first_period_begins_at_start() {
    script(async |cluster| {
        cluster
            .define(IDS, r#"{"kind":"ledger","format":"{date:%y%m%d}-{id:3}","reset":"daily","start":998}"#);
        let process = boot(cluster).await;
        for (reference, number) in [("a", "998"), ("b", "999")] {
            assert!(process.assign(IDS, reference).await.unwrap().ends_with(number));
        }
        assert_eq!(code(process.assign(IDS, "c").await), Some(Code::Exhausted));
        sleep(10 * SECOND).await;
        assert!(process.assign(IDS, "c").await.unwrap().ends_with("-001"));
        assert!(process.assign(IDS, "a").await.unwrap().ends_with("998"));
        assert_eq!(references(&process).await, "a b c");
    });
}
