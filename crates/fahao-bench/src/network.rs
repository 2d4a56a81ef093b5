//! The server, beside nginx and Redis: each on core 0, with the load on core 1.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use fahao_testkit::{Launch, Node, Proxy, Server, free_port, wait_until};

use crate::bare::SERVE;
use crate::keys::incr;
use crate::load::{Load, get};
use crate::machine::{self, on_server_core};
use crate::report::{Report, median};

const PER_CPU: &str = "thousand/CPU-s";
/// As long as the number that nginx sends.
const LONG_IDS: &str = r#"{"start":"100000000000000000"}"#;

/// A peer's server, killed when dropped.
struct Peer {
    child: Child,
    port: u16,
    _dir: tempfile::TempDir,
}

impl Peer {
    /// `PORT` in `args` stands for the port that it is to listen on.
    fn start(program: &str, args: &str, config: impl Fn(u16) -> String) -> Self {
        let (dir, port) = (tempfile::tempdir().expect("a directory"), free_port());
        std::fs::write(dir.path().join("peer.conf"), config(port)).expect("a file");
        let mut command = Command::new(program);
        command
            .args(args.replace("PORT", &port.to_string()).split(' '))
            .current_dir(&dir)
            .stdout(Stdio::null());
        let child = on_server_core(|| command.spawn())
            .unwrap_or_else(|error| panic!("{program}: {error}; run scripts/bench"));
        wait_until("the peer listens", || TcpStream::connect(("127.0.0.1", port)));
        Self { child, port, _dir: dir }
    }

    fn nginx() -> Self {
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path tmp;"))
            .concat();
        Self::start("nginx", "-p . -e stderr -c peer.conf", |port| {
            format!(
                "daemon off; master_process off; pid nginx.pid; events {{ worker_connections 1000; }}
                 http {{ access_log off; keepalive_requests 1000000000; {temporary}
                   server {{ listen 127.0.0.1:{port}; location / {{ return 200 100000000000000000; }} }} }}"
            )
        })
    }

    /// The same load, sent here.
    fn run(&self, load: &Load) -> crate::load::Outcome {
        Load { port: self.port, distinct: false, ..load.clone() }.run(self.child.id())
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// A node on the server's core with the sequence `k`, and its process ID.
pub fn node(launch: &Launch) -> (Node, u32) {
    let node = on_server_core(|| launch.start());
    node.create("k", LONG_IDS);
    let pid = node.pid().expect("a running node");
    (node, pid)
}

pub fn http(launch: &Launch, report: &mut Report) {
    let ((node, pid), nginx) = (node(launch), Peer::nginx());
    let single = Load::new(node.port, get("/v1/ids/k"));
    for (work, load) in [
        ("HTTP, one ID", single.clone()),
        ("HTTP, one ID, Leaf's route", Load::new(node.port, get("/api/segment/get/k"))),
        ("HTTP, pipelined 16 deep", Load { depth: 16, ..single.clone() }),
    ] {
        let ours = || load.run(pid).thousands_a_cpu_second();
        report.compare([work, "nginx `return 200`", PER_CPU], ours, || {
            nginx.run(&load).thousands_a_cpu_second()
        });
    }
    report.fact(
        "Peak resident memory under those loads, on SQLite",
        format!("{:.1} MB", machine::peak_megabytes(pid)),
    );
    let batch =
        Load { duration: Duration::from_millis(300), ..Load::new(node.port, get("/v1/ids/k?count=1000")) };
    let work = ["HTTP, 1,000 IDs a request", "our one-ID request", "CPU µs"];
    report.compare(work, || batch.run(pid).cpu_micros(), || single.run(pid).cpu_micros());
}

/// What a token with a role, a prefix, an expiry and a quota costs, on a sequence with a quota of its own.
pub fn access(launch: &Launch, report: &mut Report) {
    const QUOTA: &str = "10000000000/1h";
    let (node, pid) = node(launch);
    node.create("team.k", &format!(r#"{{"start":"100000000000000000","access":"token","quota":"{QUOTA}"}}"#));
    let token =
        node.run(&["token", "create", "t", "--sequence", "team.*", "--expires", "1d", "--quota", QUOTA]);
    let request = |name: &str, header: &str| {
        format!("GET /v1/ids/{name} HTTP/1.1\r\nHost: localhost\r\n{header}: Bearer {}\r\n\r\n", token.trim())
    };
    for (work, depth) in [("HTTP, one ID, with a token and two quotas", 1), ("The same, 16 deep", 16)] {
        let [checked, open] = [request("team.k", "Authorization"), request("k", "Unknown-Field")]
            .map(|request| Load { depth, ..Load::new(node.port, request) });
        let rate = |load: &Load| load.run(pid).thousands_a_cpu_second();
        report.compare([work, "with neither", PER_CPU], || rate(&checked), || rate(&open));
    }
}

pub fn resp(launch: &Launch, report: &mut Report) {
    let (node, pid) = node(launch);
    let redis = Peer::start("redis-server", "peer.conf", |port| {
        format!("bind 127.0.0.1\nport {port}\nsave \"\"\nappendonly no\n")
    });
    for (work, depth) in [("RESP `INCR`", 1), ("RESP `INCR`, 16 deep", 16), ("RESP `INCR`, 64 deep", 64)] {
        let load = Load { depth, connections: 50, ..Load::new(node.resp_port, incr("k")) };
        let ours = || load.run(pid).thousands_a_cpu_second();
        report.compare([work, "Redis, no persistence", PER_CPU], ours, || {
            redis.run(&load).thousands_a_cpu_second()
        });
    }
}

/// Beside servers that send one number to everybody.
pub fn beside_bare(launch: &Launch, report: &mut Report) {
    const BARE: &str = "a server that only answers";
    let ((node, pid), this) = (node(launch), std::env::current_exe().expect("this program"));
    let (http, resp) = (Load::new(node.port, get("/v1/ids/k")), Load::new(node.resp_port, incr("k")));
    for (work, against, kind, load, depth) in [
        ("HTTP, one ID", BARE, "http", &http, 1),
        ("HTTP, pipelined 16 deep", BARE, "http", &http, 16),
        ("RESP `INCR`", BARE, "resp", &resp, 1),
        ("RESP `INCR`, 16 deep", BARE, "resp", &resp, 16),
        ("HTTP, one ID", "hyper, with a constant reply", "hyper", &http, 1),
        ("HTTP, pipelined 16 deep", "hyper, with a constant reply", "hyper", &http, 16),
    ] {
        let peer = Peer::start(&this.to_string_lossy(), &format!("{SERVE} {kind} PORT"), |_| String::new());
        let load = Load { depth, ..load.clone() };
        let ours = || load.run(pid).thousands_a_cpu_second();
        report.compare([work, against, PER_CPU], ours, || peer.run(&load).thousands_a_cpu_second());
    }
}

/// Half the requests go to a segment that is refilled several times a second, and half to a snowflake.
pub fn tail(launch: &Launch, report: &mut Report) {
    let database = Server::mariadb();
    let proxy = Proxy::to(database.port());
    let ((node, pid), nginx) = (node(&launch.clone().store(&proxy.url(&database.url()))), Peer::nginx());
    node.create("small", r#"{"step":10000,"max_step":10000}"#);
    let requests = ["small", "snowflake"].map(|name| {
        node.id(name);
        get(&format!("/v1/ids/{name}"))
    });
    proxy.delay(Duration::from_millis(10));
    let flat_out = Load { requests: requests.into(), ..Load::new(node.port, String::new()) };
    let rate = median((0..3).map(|_| nginx.run(&flat_out).per_second()).collect()) / 2.0;
    let load = Load { per_second: Some(rate), duration: Duration::from_secs(2), ..flat_out };
    let p999 = |latencies: Vec<Duration>| latencies[latencies.len() * 999 / 1000].as_secs_f64() * 1e3;
    let work = ["p99.9 at half load, store 20 ms away", "nginx at that rate", "ms"];
    report.compare(work, || p999(load.run(pid).latencies), || p999(nginx.run(&load).latencies));
    report.fact("The rate of the p99.9 runs: half of what nginx reached", format!("{rate:.0} requests/s"));
}

/// How long a node takes from its start to its first ID of `name`.
pub fn first_id_ms(node: &Node, name: &str) -> f64 {
    std::thread::scope(|scope| {
        let began = Instant::now();
        scope.spawn(|| node.start());
        while node.try_ids(name, 1).is_err() {
            assert!(began.elapsed() < Duration::from_secs(60), "the node gave no ID:\n{}", node.log());
            std::thread::sleep(Duration::from_micros(500));
        }
        began.elapsed().as_secs_f64() * 1e3
    })
}

pub fn footprint(launch: &Launch, report: &mut Report) {
    let start_twice = |_| {
        let node = launch.prepare();
        let first = first_id_ms(&node, "default");
        node.stop();
        (first, first_id_ms(&node, "default"))
    };
    let (first, again) = (0..7).map(start_twice).unzip();
    report.fact(
        "From start to first ID, on SQLite",
        format!("{:.0} ms when new, {:.0} ms on a restart", median(first), median(again)),
    );
}
