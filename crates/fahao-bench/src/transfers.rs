//! The time and memory that a backup, a restore and a copy take, at two sizes.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fahao_testkit::{ADMIN_TOKEN, Launch, Node, Server};

use crate::machine;
use crate::report::Report;

/// How many keys the larger store has, unless `TRANSFER_KEYS` says. It has a tenth as many entries.
const KEYS: u64 = 10_000_000;
const WORKS: [&str; 4] = [
    "`backup` of SQLite, through a node",
    "`restore` into PostgreSQL",
    "`backup` of PostgreSQL, with no node",
    "`store copy` from SQLite to SQLite, through a node",
];

/// Runs a command, and returns its seconds and the most memory that it or `node` has had.
fn measure(node: &Node, args: &[&str]) -> (f64, f64) {
    let binary = std::fs::canonicalize(std::env::args().nth(1).expect("the binary")).expect("the binary");
    let mut command = Command::new(binary);
    command
        .args(args)
        .env("FAHAO_SERVER", node.url())
        .env("FAHAO_TOKEN", ADMIN_TOKEN)
        .current_dir(node.dir());
    let (began, mut megabytes) = (Instant::now(), 0.0);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().expect("a command");
    while child.try_wait().expect("a child").is_none() {
        megabytes = machine::try_peak_megabytes(child.id()).unwrap_or(megabytes);
        std::thread::sleep(Duration::from_millis(10));
    }
    let (seconds, output) = (began.elapsed().as_secs_f64(), child.wait_with_output().expect("a child"));
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    (seconds, megabytes.max(machine::peak_megabytes(node.pid().expect("a running node"))))
}

/// The figures of [`WORKS`] for a store with so many `keys`.
fn at_size(launch: &Launch, keys: u64) -> [(f64, f64); 4] {
    let (source, copy, postgres) = (Server::sqlite(), Server::sqlite(), crate::keys::postgres());
    let node = launch.clone().store(&source.url()).start();
    node.create("keyed", r#"{"kind":"strict","keyed":true}"#);
    node.create("inv", r#"{"kind":"ledger"}"#);
    node.stop();
    let numbers =
        |count| format!("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})");
    source.sql(&format!(
        "{} INSERT INTO fahao_keys SELECT 'keyed@0', CAST(char(0) || printf('customer:%08d', i) AS BLOB), 0, 1, i, 0, 0, 0 FROM n",
        numbers(keys)
    ));
    // Without the hashes of their references, which only a look-up needs. The targets get them.
    source.sql(&format!(
        "{} INSERT INTO fahao_ledgers SELECT CAST('inv@0' AS BLOB), X'', i, 1, CAST('order-' || i AS BLOB), \
         CAST(CAST(i AS TEXT) AS BLOB), i, NULL, NULL, NULL, NULL FROM n",
        numbers(keys / 10)
    ));
    node.start();
    let figures = [
        measure(&node, &["backup", "saved"]),
        measure(&node, &["restore", "saved", "--store", &postgres.url()]),
        measure(&node, &["backup", "saved", "--store", &postgres.url()]),
        measure(&node, &["store", "copy", "--to", &copy.url(), "--yes"]),
    ];
    for target in [&postgres, &copy] {
        assert_eq!(target.sql("SELECT count(*) FROM fahao_ledgers"), [[(keys / 10).to_string()]]);
    }
    assert_eq!(postgres.sql("SELECT count(*) FROM fahao_keys"), [[keys.to_string()]]);
    let node = launch.clone().store(&copy.url()).start();
    assert_eq!(node.get(&format!("/v1/ids/keyed?key=customer:{keys:08}")).ok().body, format!("{keys}\n"));
    figures
}

pub fn run(launch: &Launch, report: &mut Report) {
    let keys =
        std::env::var("TRANSFER_KEYS").map_or(KEYS, |keys| keys.parse().expect("a number in TRANSFER_KEYS"));
    let (small, large) = (at_size(launch, keys / 10), at_size(launch, keys));
    for ((work, (tenth_seconds, _)), (seconds, megabytes)) in WORKS.into_iter().zip(small).zip(large) {
        report.fact(
            format!("{work}: {keys} keys and {} entries", keys / 10),
            format!(
                "{seconds:.1} s, {:.1} times that of a tenth; peak {megabytes:.0} MB",
                seconds / tenth_seconds
            ),
        );
    }
}
