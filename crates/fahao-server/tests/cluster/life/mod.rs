//! A store's life: its files, its backups, its move to another, and its forks.

mod backups;
mod copies;
mod cut_off;
mod files;
mod forks;
mod witnessed;

use std::collections::BTreeMap;
use std::process::Command;

use fahao_testkit::{Node, Server, wait_until};

use crate::common::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
/// The least that a counter skips.
const MARGIN: u64 = 1_000_000;
const COUNTERS: [&str; 4] = ["default?", "strict?", "keyed?key=a%FF%22&", "snowflake?"];

/// A node whose store is named in its file, so that it can be given another.
fn node_on(url: &str) -> Node {
    launch().toml(&format!("store = {url:?}")).start()
}

#[track_caller]
fn restart_on(node: &Node, url: &str) {
    node.stop();
    node.write("fahao.toml", &format!("store = {url:?}"));
    node.start();
}

/// Runs a line of shell in the node's directory.
#[track_caller]
fn shell(node: &Node, line: &str) {
    let output = Command::new("sh").args(["-ec", line]).current_dir(node.dir()).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
}

/// What a command that must fail says.
#[track_caller]
fn refusal(node: &Node, args: &[&str]) -> String {
    let output = node.cli(args);
    assert!(!output.status.success(), "fahao {args:?}: {}", String::from_utf8_lossy(&output.stdout));
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// The lines of a backup of `url` that have counters, keys, entries, definitions or tokens.
#[track_caller]
fn contents(node: &Node, url: &str) -> Vec<String> {
    node.run(&["backup", "contents", "--store", url]);
    let text = std::fs::read_to_string(node.dir().join("contents")).unwrap();
    let is_lasting = |line: &&str| {
        let passing = ["calls", "members", "meta", "recoveries", "slots"];
        line.starts_with('{')
            && !line.starts_with(r#"{"id""#)
            && !passing.iter().any(|space| line.contains(&format!(r#""space":"{space}""#)))
    };
    // Backends order their spaces each in its own way.
    let mut lines: Vec<String> = text.lines().filter(is_lasting).map(String::from).collect();
    lines.sort();
    lines
}

/// Makes each write to `table` of a SQLite store fail if it meets `condition`, until the returned function is called.
fn fail_writes<'a>(store: &'a Server, table: &str, condition: &str) -> impl Fn() + use<'a> {
    for event in ["INSERT", "UPDATE"] {
        store.sql(&format!(
            "CREATE TRIGGER fail_{event} BEFORE {event} ON {table} WHEN {condition} BEGIN SELECT RAISE(ABORT, 'cut off'); END"
        ));
    }
    || _ = store.sql("DROP TRIGGER fail_INSERT; DROP TRIGGER fail_UPDATE")
}

/// A sequence of each kind, and all the numbers that they have given.
#[derive(Default)]
struct Shop {
    ids: BTreeMap<&'static str, Vec<u64>>,
    invoices: Vec<u64>,
}

impl Shop {
    #[track_caller]
    fn open(node: &Node) -> Self {
        node.create("strict", r#"{"kind":"strict"}"#);
        node.create("keyed", r#"{"kind":"strict","keyed":true}"#);
        node.create("inv", r#"{"kind":"ledger"}"#);
        let mut shop = Self::default();
        shop.draw(node);
        shop
    }

    #[track_caller]
    fn draw_counters(&mut self, node: &Node) {
        for query in COUNTERS {
            let reply = wait_until("it serves", || match node.get(&format!("/v1/ids/{query}count=5")) {
                reply if reply.status == 503 => Err(reply),
                reply => Ok(reply),
            });
            let ids = self.ids.entry(query).or_default();
            ids.extend(reply.ok().body.lines().map(|id| id.parse::<u64>().unwrap()));
            assert_distinct(ids.clone());
        }
    }

    fn invoice(&self, node: &Node) -> fahao_testkit::Response {
        node.send("PUT", &format!("/v1/ledgers/inv/entries/order-{}", self.invoices.len()), "")
    }

    /// Draws every kind. The ledger must go on with no gap.
    #[track_caller]
    fn draw(&mut self, node: &Node) {
        self.draw_counters(node);
        self.invoices.push(self.invoice(node).ok().json()["id"].as_str().unwrap().parse().unwrap());
        assert_eq!(self.invoices.last(), Some(&(self.invoices.len() as u64)));
    }

    #[track_caller]
    fn assert_goes_on(&mut self, node: &Node) {
        self.draw(node);
        for dense in [&self.ids[COUNTERS[1]], &self.ids[COUNTERS[2]]] {
            assert!(dense.iter().copied().eq(1..=dense.len() as u64), "a gap in {dense:?}");
        }
        assert!(self.ids[COUNTERS[0]].iter().all(|id| *id < MARGIN), "the segments skipped");
    }

    #[track_caller]
    fn assert_held(&self, node: &Node) {
        for query in COUNTERS {
            assert_eq!(node.get(&format!("/v1/ids/{query}count=1")).code(), "store_rewound", "{query}");
        }
        assert_eq!(self.invoice(node).code(), "store_rewound");
    }

    /// Once the store is reopened: counters have skipped, and the ledger waits to be told where it stands.
    #[track_caller]
    fn assert_skipped(&mut self, node: &Node) {
        self.draw_counters(node);
        assert!(self.ids[COUNTERS[1]].last() > Some(&MARGIN));
        assert_has(&self.invoice(node).body, "fahao ledger resume");
        node.run(&["ledger", "resume", "inv", "--last", &self.invoices.len().to_string()]);
        self.draw(node);
    }
}
