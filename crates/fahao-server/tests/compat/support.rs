//! The servers that the tests share, and what all of them need to say.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use fahao_testkit::{Kind, Launch, Node, Rows, Server};

pub fn launch() -> Launch {
    Launch::new(env!("CARGO_BIN_EXE_fahao"))
}

/// A server that lives while any test uses it. One held by a static would never be stopped.
pub fn shared(kind: Kind) -> Arc<Server> {
    static RUNNING: [Mutex<Weak<Server>>; 8] = [const { Mutex::new(Weak::new()) }; 8];
    let mut running = RUNNING[kind as usize].lock().unwrap_or_else(PoisonError::into_inner);
    let server = running.upgrade().unwrap_or_else(|| Arc::new(Server::new(kind, &[])));
    *running = Arc::downgrade(&server);
    server
}

/// A database of one test's own.
pub struct Database {
    pub server: Arc<Server>,
    pub url: String,
}

impl Database {
    /// On MariaDB, after these statements.
    pub fn new(statements: &[&str]) -> Self {
        Self::on(Kind::Mariadb, statements)
    }

    pub fn on(kind: Kind, statements: &[&str]) -> Self {
        let server = shared(kind);
        let database = Self { url: server.fresh_url(), server };
        for statement in statements {
            database.sql(statement);
        }
        database
    }

    pub fn sql(&self, sql: &str) -> Rows {
        self.server.sql_at(&self.url, sql)
    }

    /// The first column, as numbers.
    pub fn numbers(&self, sql: &str) -> Vec<i64> {
        self.sql(sql).iter().map(|row| row[0].parse().expect("a number")).collect()
    }

    pub fn name(&self) -> &str {
        self.url.rsplit('/').next().expect("a path")
    }

    pub fn jdbc_url(&self) -> String {
        format!("jdbc:mysql://127.0.0.1:{}/{}", self.server.port(), self.name())
    }

    /// Every table with its definition and its rows.
    pub fn dump(&self) -> Vec<Rows> {
        let show = |table: &str| [format!("SHOW CREATE TABLE {table}"), format!("SELECT * FROM {table}")];
        self.sql("SHOW TABLES").iter().flat_map(|row| show(&row[0])).map(|sql| self.sql(&sql)).collect()
    }

    pub fn node(&self) -> Node {
        patient().store(&self.url).start()
    }
}

/// For nodes that must not take a busy machine for an outage.
pub fn patient() -> Launch {
    launch().args(&["--store-timeout", "30s"])
}

/// Runs commands in ZooKeeper's own shell, and returns the lines that it prints.
pub fn zookeeper_shell(server: &Server, commands: &[String]) -> Vec<String> {
    let mut script = tempfile::NamedTempFile::new().expect("a file");
    writeln!(script, "{}\nquit", commands.join("\n")).expect("a file of our own");
    let mut shell = Command::new("java");
    shell.args(["-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/zookeeper.jar"]);
    shell.args(["org.apache.zookeeper.ZooKeeperMain", "-server", &format!("127.0.0.1:{}", server.port())]);
    stdout(shell.stdin(script.reopen().expect("a file of our own"))).lines().map(String::from).collect()
}

/// What a program, which must succeed, prints.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}; run scripts/install-test-tools"));
    let [out, err] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    assert!(output.status.success(), "{command:?}:\n{out}\n{err}");
    out
}

/// All that a `fahao` command, which must fail, prints.
#[track_caller]
pub fn refusal(node: &Node, args: &[&str]) -> String {
    let output = node.cli(args);
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(!output.status.success(), "fahao {args:?} succeeded: {printed}");
    printed
}

/// Sends bytes to a loopback port, and returns all that comes back.
pub fn exchange(port: u16, request: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).expect("the node listens");
    stream.set_read_timeout(Some(Duration::from_secs(120))).expect("a timeout");
    stream.write_all(request.as_bytes()).expect("the node reads");
    // A node that refuses the request may have closed the connection already.
    _ = stream.shutdown(Shutdown::Write);
    let mut reply = Vec::new();
    _ = stream.read_to_end(&mut reply);
    String::from_utf8(reply).expect("text")
}

/// Runs `draw` on this many threads, numbered from 0, and returns all their IDs.
pub fn in_parallel(threads: usize, draw: impl Fn(usize) -> Vec<u64> + Sync) -> Vec<u64> {
    let draw = &draw;
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|number| scope.spawn(move || draw(number))).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a thread that drew IDs")).collect()
    })
}

#[track_caller]
pub fn assert_distinct(ids: &[u64]) {
    let mut seen = HashSet::new();
    assert!(!ids.is_empty());
    assert_eq!(ids.iter().find(|id| !seen.insert(**id)), None, "an ID was repeated");
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}

/// For `wait_until`: fails with `found` until it is `wanted`.
pub fn is<T: PartialEq<U>, U>(found: T, wanted: U) -> Result<(), T> {
    if found == wanted { Ok(()) } else { Err(found) }
}
