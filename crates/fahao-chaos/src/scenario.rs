//! One backend's run: start three nodes, load them, upset them, and see them heal.

use std::fs;
use std::thread::{self, sleep};
use std::time::Duration;

use fahao_testkit::{Launch, Node, Proxy, Server, wait_until};

use crate::Options;
use crate::backend::{Backend, Store};
use crate::faults::{Blow, Faults};
use crate::load::Load;
use crate::outcome::{Outcome, REWOUND};
use crate::schedule::{Phase, Schedule};
use crate::sequences::{self, SECOND_STORE, Sequence};
use crate::usage::Usage;

const NODES: usize = 3;
/// This node is never restarted, so that a leak has time to show.
const ELDER: usize = 0;
/// This node gives its worker numbers back when it stops.
const RELEASER: usize = 2;
/// Long enough that only a node that is stuck, and no slow machine, uses it up.
const PATIENCE: Duration = Duration::from_secs(90);
/// More than all nodes can reserve in the time that a failover loses.
const MARGIN: &str = "100000000";
/// How a node's log tells of a rewound counter, a rewound slot, and an emptied or replaced store.
const ALARMS: [&str; 3] =
    ["a node was granted numbers up to", "has forgotten the grant", "since this node used it"];

struct Scenario<'a> {
    backend: Backend,
    options: &'a Options,
    nodes: Vec<Node>,
    /// For each node, a proxy to each of the store's addresses.
    links: Vec<Vec<Proxy>>,
    store: Store,
    _second_store: Server,
}

pub fn run(backend: Backend, options: &Options) -> Outcome {
    let (scenario, sequences) = (Scenario::new(backend, options), sequences::all(options.batch));
    scenario.start(&sequences);
    let mut outcome = Outcome { is_lossy: backend.is_lossy(), ..Outcome::default() };
    let (load, nodes) = (Load::new(&scenario.nodes, &sequences), &scenario.nodes);
    thread::scope(|scope| {
        let (mut phase, load) = (Phase::new(!options.seed), &load);
        for caller in &load.callers {
            let schedule = phase.schedule();
            scope.spawn(move || load.call(caller, schedule));
        }
        let (watching, operating) = (phase.schedule(), phase.schedule());
        let peak = scope.spawn(|| peak_usage(nodes, watching));
        let operator = backend.is_lossy().then(|| scope.spawn(|| answer_rewinds(nodes, load, operating)));

        let played = scenario.play(load, &mut outcome);
        outcome.mishaps.extend(played.err());
        drop(phase);
        outcome.peak = peak.join().expect("the watcher ends");
        outcome.advances = operator.map_or(0, |operator| operator.join().expect("the operator ends"));
    });
    load.settle(&mut outcome);
    for log in nodes.iter().map(Node::log) {
        outcome.alarms += ALARMS.iter().map(|alarm| log.matches(alarm).count() as u64).sum::<u64>();
        outcome.mishaps.extend(log.lines().find(|line| line.contains("panicked")).map(String::from));
    }
    outcome
}

impl<'a> Scenario<'a> {
    fn new(backend: Backend, options: &'a Options) -> Self {
        let (store, second_store) = (backend.start(), Server::sqlite());
        let launch = Launch::new(&options.binary).fake_clock().args(&["--threads", "2"]);
        let launch = launch.toml(&format!("[stores.{SECOND_STORE}]\nurl = {:?}", second_store.url()));
        let prepare = |index| {
            let links: Vec<_> = ports(&store.url()).map(Proxy::to).collect();
            let url = links.iter().fold(store.url(), |url, link| link.url(&url));
            let flags: &[&str] = if index == RELEASER { &["--release-on-stop"] } else { &[] };
            (launch.clone().store(&url).args(flags).prepare(), links)
        };
        let (nodes, links) = (0..NODES).map(prepare).unzip();
        Self { backend, options, nodes, links, store, _second_store: second_store }
    }

    fn start(&self, sequences: &[Sequence]) {
        self.nodes.iter().for_each(|node| wait_until("a node starts", || node.try_start()));
        for Sequence { name, definition, .. } in sequences {
            let (admin, path) = (self.nodes[ELDER].admin(), format!("/v1/sequences/{name}"));
            let reply = wait_until("the store takes a definition", || {
                let reply = admin.send("PUT", &path, &definition.to_string());
                if reply.status == 503 { Err(reply.body) } else { Ok(reply) }
            });
            reply.ok();
        }
    }

    fn play(&self, load: &Load, outcome: &mut Outcome) -> Result<(), String> {
        let elder = &self.nodes[ELDER];
        load.await_flow(PATIENCE).map_err(|stuck| format!("before any fault, {stuck}"))?;
        outcome.elder[0] = Usage::of(elder);

        let faults = self.upset();
        (outcome.faults, outcome.mishaps) = (faults.counts.into_inner(), faults.mishaps.into_inner());
        for node in self.nodes.iter().filter(|node| node.pid().is_none()) {
            wait_until("a node starts once the faults are over", || node.try_start());
        }
        outcome.healed_in = Some(load.await_flow(PATIENCE)?);
        outcome.elder[1] = Usage::of(elder);

        sleep(Duration::from_secs(self.options.calm));
        outcome.elder[2] = Usage::of(elder);
        Ok(())
    }

    fn upset(&self) -> Faults {
        use Blow::{DamageState, Freeze, Kill, LoseState, Stop};
        let (faults, length) = (Faults::default(), Duration::from_secs(self.options.duration));
        thread::scope(|scope| {
            let (mut phase, faults) = (Phase::new(self.options.seed ^ self.backend as u64), &faults);
            for (index, (node, links)) in self.nodes.iter().zip(&self.links).enumerate() {
                let blows: &[Blow] = match index {
                    ELDER => &[Freeze],
                    // The guard against rewinds rests on the state files, and it is what is measured here.
                    _ if self.backend.is_lossy() => &[Freeze, Kill, Stop],
                    _ => &[Freeze, Kill, Kill, Kill, Stop, Stop, DamageState, LoseState],
                };
                let (process, surroundings) = (phase.schedule(), phase.schedule());
                scope.spawn(move || faults.upset_process(node, blows, process));
                scope.spawn(move || faults.upset_surroundings(node, links, surroundings));
            }
            let schedule = phase.schedule();
            scope.spawn(move || self.store.upset(length, schedule, faults));
            sleep(length);
        });
        faults
    }
}

/// The logs are saved on dropping, because they matter most after a panic.
impl Drop for Scenario<'_> {
    fn drop(&mut self) {
        for (index, node) in self.nodes.iter().enumerate() {
            let path = self.options.logs.join(format!("{}-{index}.log", self.backend));
            if let Err(error) = fs::create_dir_all(&self.options.logs).and(fs::write(&path, node.log())) {
                eprintln!("cannot write {}: {error}", path.display());
            }
        }
    }
}

/// The loopback ports in a store's URL.
fn ports(url: &str) -> impl Iterator<Item = u16> {
    url.split("127.0.0.1:").skip(1).filter_map(|rest| rest.split([',', '/']).next()?.parse().ok())
}

fn peak_usage(nodes: &[Node], mut schedule: Schedule) -> Usage {
    let mut peak = Usage::default();
    while schedule.wait(100..200) {
        peak = nodes.iter().map(Usage::of).fold(peak, Usage::max);
    }
    peak
}

/// Does what `store_rewound` tells an operator to do, and returns how often that succeeded.
fn answer_rewinds(nodes: &[Node], load: &Load, mut schedule: Schedule) -> u64 {
    let (mut answered, mut advances) = (0, 0);
    while schedule.wait(1500..2500) {
        let node = schedule.pick(&nodes.iter().collect::<Vec<_>>());
        let command = ["sequence", "advance", "--all", "--by", MARGIN, "--server", &node.url()];
        if load.errors_of(REWOUND) > answered && node.cli(&command).status.success() {
            (answered, advances) = (load.errors_of(REWOUND), advances + 1);
        }
    }
    advances
}
