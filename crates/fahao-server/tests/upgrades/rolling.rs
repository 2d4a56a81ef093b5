//! A rolling upgrade under load: the first current node fences the released ones, which are then replaced.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fahao_testkit::{Kind, Node, Server, wait_until};
use serde_json::{Value, json};

use crate::common::{assert_distinct, in_parallel, launch, under_load};
use crate::installed::Installed;

/// More than the test ever draws, so a node needs only its first grant.
const STEP: u64 = 10_000_000;
/// More than all nodes ever reserve, so only a skip leads past it.
const MARGIN: u64 = 1_000_000_000_000;

/// Served from what a node holds.
const HELD: [&str; 2] = ["segment", "flake"];
/// Granted by the store at each request.
const DIRECT: [&str; 3] = ["strict", "keyed", "ledger"];

/// A node, and the sequence that is asked of it.
type Caller<'a> = (&'a Node, &'static str);

struct Answer {
    name: &'static str,
    reference: u64,
    /// The number, or the problem's code.
    outcome: Result<u64, String>,
}

struct Traffic {
    names: Vec<&'static str>,
    references: AtomicU64,
    answers: Mutex<Vec<Answer>>,
}

impl Traffic {
    fn create(node: &Node, store: Kind) -> Self {
        let mut definitions = vec![
            ("segment", json!({"step": STEP, "max_step": STEP, "margin": MARGIN})),
            ("flake", json!({"kind": "snowflake"})),
            ("strict", json!({"kind": "strict", "margin": MARGIN})),
            ("keyed", json!({"kind": "strict", "keyed": true, "margin": MARGIN})),
        ];
        if store != Kind::Redis {
            definitions.push(("ledger", json!({"kind": "ledger"})));
        }
        definitions.iter().for_each(|(name, definition)| node.create(name, &definition.to_string()));
        let names = definitions.into_iter().map(|(name, _)| name).collect();
        Self { names, references: 0.into(), answers: Vec::new().into() }
    }

    fn callers<'a>(&self, nodes: &[&'a Node]) -> Vec<Caller<'a>> {
        nodes.iter().flat_map(|node| self.names.iter().map(move |name| (*node, *name))).collect()
    }

    fn ask(&self, &(node, name): &Caller<'_>) -> Result<u64, String> {
        let reference = self.references.fetch_add(1, Relaxed);
        let reply = match name {
            "ledger" => node.send("PUT", &format!("/v1/ledgers/ledger/entries/order-{reference}"), ""),
            "keyed" => node.get("/v1/ids/keyed?key=acme"),
            _ => node.get(&format!("/v1/ids/{name}")),
        };
        let outcome = match reply.code() {
            code if code != "ok" => Err(code),
            _ if name == "ledger" => Ok(reply.json()["id"].as_str().unwrap().parse().unwrap()),
            _ => Ok(reply.body.trim_end().parse().unwrap()),
        };
        self.answers.lock().unwrap().push(Answer { name, reference, outcome: outcome.clone() });
        outcome
    }

    /// Keeps `nodes` busy during `action`. What they hold must never fail, and the rest only as in an outage.
    fn during(&self, nodes: &[&Node], action: impl FnOnce()) {
        let ask = |caller: &Caller<'_>| {
            if let Err(code) = self.ask(caller) {
                let (node, name) = caller;
                assert!(
                    DIRECT.contains(name) && code == "store_unavailable",
                    "{name}: {code}\n{}",
                    node.log()
                );
            }
            Vec::<()>::new()
        };
        under_load(&self.callers(nodes), ask, action);
    }

    fn wait_until_served_by(&self, node: &Node) {
        for caller in self.callers(&[node]) {
            wait_until(&format!("{} is served", caller.1), || self.ask(&caller));
        }
    }

    /// The code with which each of `nodes` answers each request that needs a grant.
    fn ask_for_grants(&self, nodes: &[&Node]) -> Vec<(&'static str, String)> {
        in_parallel(&self.callers(nodes), |caller| match *caller {
            (node, "segment") => Some(("a lease", node.send("POST", "/v1/leases/segment", "").code())),
            (_, name) if HELD.contains(&name) => None,
            (_, name) => Some((name, self.ask(caller).err().unwrap_or("ok".into()))),
        })
        .into_iter()
        .flatten()
        .collect()
    }

    fn assert_no_repeat_and_no_skip(&self) {
        let answers = self.answers.lock().unwrap();
        for name in &self.names {
            let outcomes =
                || answers.iter().filter(|answer| answer.name == *name).map(|answer| &answer.outcome);
            let ids: Vec<u64> = outcomes().flatten().copied().collect();
            let highest = ids.iter().copied().max().unwrap();
            assert_distinct(ids);
            // A request that fails may use up its number.
            let asked = outcomes().count() as u64;
            assert!(HELD.contains(name) || highest <= asked, "{name} reached {highest} in {asked} requests");
            assert!(*name != "segment" || highest < MARGIN, "{name} skipped to {highest}");
        }
    }

    fn assert_ledger_is_whole(&self, node: &Node) {
        node.run(&["ledger", "verify", "ledger"]);
        let listed = node.run(&["ledger", "list", "ledger", "--csv"]);
        let mut rows = csv::Reader::from_reader(listed.as_bytes());
        let rows: Vec<HashMap<String, String>> = rows.deserialize().map(Result::unwrap).collect();
        assert!(rows.iter().all(|row| row["state"] == "issued"), "a hole was filled with voids");
        for answer in self.answers.lock().unwrap().iter().filter(|answer| answer.name == "ledger") {
            if let Ok(number) = answer.outcome {
                assert_eq!(rows[number as usize - 1]["ref"], format!("order-{}", answer.reference));
            }
        }
    }
}

fn upgrades(server: Server) {
    let installed = Installed::of(crate::LAST_RELEASE);
    let released = installed.launch().store(&server.url());
    let (first, second, new) =
        (&released.start(), &released.start(), &launch().store(&server.url()).prepare());
    let traffic = Traffic::create(first, server.kind());
    traffic.wait_until_served_by(first);
    traffic.wait_until_served_by(second);

    traffic.during(&[first, second], || {
        new.start();
        traffic.wait_until_served_by(new);
    });
    let mut fenced = Vec::new();
    traffic.during(&[first, second, new], || fenced.extend(traffic.ask_for_grants(&[first, second])));

    installed.upgrade();
    let replace = |node: &Node| {
        node.stop();
        node.start();
        traffic.wait_until_served_by(node);
    };
    traffic.during(&[second, new], || replace(first));
    traffic.during(&[second, first, new], || fenced.extend(traffic.ask_for_grants(&[second])));
    traffic.during(&[first, new], || replace(second));
    for caller in traffic.callers(&[first, second, new]) {
        assert_eq!(traffic.ask(&caller).err(), None, "{}", caller.1);
    }

    traffic.assert_no_repeat_and_no_skip();
    let recoveries = new.get("/v1/recoveries").ok().json();
    let is_exact = |recovery: &Value| recovery["outcome"] == "exact";
    assert!(recoveries["recoveries"].as_array().unwrap().iter().all(is_exact), "{recoveries}");
    if traffic.names.contains(&"ledger") {
        traffic.assert_ledger_is_whole(new);
    }
    assert!(fenced.iter().all(|(_, code)| code == "store_unavailable"), "released nodes answered {fenced:?}");
}

#[test]
fn on_sqlite() {
    upgrades(Server::sqlite());
}

#[test]
fn on_mariadb() {
    upgrades(Server::mariadb());
}

#[test]
fn on_postgres() {
    upgrades(Server::postgres());
}

#[test]
fn on_redis() {
    upgrades(Server::redis());
}
