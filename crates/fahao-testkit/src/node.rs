//! A real fahao process, with a data directory and ports of its own.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use parking_lot::Mutex;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::process::{FORKS, Process, Program, entries, missing};
use crate::{Http, free_port, wait_until};

/// The admin token of every node.
pub const ADMIN_TOKEN: &str = "admin-token-for-tests";
const PRINTED_LINES: usize = 25;

/// How to start a [`Node`]. Relative paths are within the node's directory.
#[derive(Clone)]
pub struct Launch {
    binary: PathBuf,
    args: Vec<String>,
    env: Vec<(String, String)>,
    toml: String,
}

impl Launch {
    /// `binary serve`, on its own SQLite store.
    pub fn new(binary: impl AsRef<Path>) -> Self {
        let binary = binary.as_ref().canonicalize().expect("the fahao binary");
        Self { binary, args: Vec::new(), env: Vec::new(), toml: String::new() }
            .env("FAHAO_ADMIN_TOKEN", ADMIN_TOKEN)
    }

    /// With these flags too.
    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(|arg| arg.to_string()));
        self
    }

    /// On this store.
    pub fn store(self, url: &str) -> Self {
        self.args(&["--store", url])
    }

    /// With this variable.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// With these lines added to its TOML file.
    pub fn toml(mut self, lines: &str) -> Self {
        self.toml += &format!("{lines}\n");
        self
    }

    /// Under libfaketime, so that [`Node::set_clock`] steps its wall clock.
    pub fn fake_clock(self) -> Self {
        let library = entries("/usr/lib")
            .map(|dir| dir.join("faketime/libfaketimeMT.so.1"))
            .find(|file| file.is_file());
        let library = library.unwrap_or_else(|| missing("faketime"));
        let launch =
            self.env("LD_PRELOAD", &library.to_string_lossy()).env("FAKETIME_TIMESTAMP_FILE", "clock");
        launch.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("NO_FAKE_STAT", "1")
    }

    /// The node, not yet started.
    pub fn prepare(&self) -> Node {
        let (dir, port, resp_port) = (TempDir::new().expect("a directory"), free_port(), free_port());
        let fixed = format!(
            "serve --config fahao.toml --data-dir data --http 127.0.0.1:{port} --resp 127.0.0.1:{resp_port}"
        );
        let mut program = Program::new(self.binary.clone(), &fixed)
            .with(&self.args.iter().map(String::as_str).collect::<Vec<_>>());
        program.env = self.env.clone();
        let node = Node {
            http: Http::new(port),
            process: None.into(),
            binary: self.binary.clone(),
            program,
            port,
            resp_port,
            dir,
        };
        node.write("fahao.toml", &self.toml);
        node.set_clock(0);
        node
    }

    /// The node, serving.
    #[track_caller]
    pub fn start(&self) -> Node {
        let node = self.prepare();
        node.start();
        node
    }
}

/// A fahao node, killed when dropped. It derefs to a client without a token.
pub struct Node {
    http: Http,
    process: Mutex<Option<Process>>,
    binary: PathBuf,
    program: Program,
    /// Its HTTP port.
    pub port: u16,
    /// Its RESP port.
    pub resp_port: u16,
    dir: TempDir,
}

impl std::ops::Deref for Node {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.http
    }
}

/// Its log goes with its directory, so a test that fails prints the end of it.
impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let end = lines[lines.len().saturating_sub(PRINTED_LINES)..].join("\n");
            eprintln!("The node on port {} ended with:\n{end}", self.port);
        }
    }
}

impl Node {
    /// Starts it and waits until it listens. If it exits instead, the error is what it printed.
    pub fn try_start(&self) -> Result<(), String> {
        self.kill();
        let earlier = self.log().len();
        let mut process = self.program.spawn(self.dir());
        let listens = wait_until("the node listens or exits", || {
            let (has_ended, printed) = (process.has_ended(), self.log().split_off(earlier));
            if has_ended || printed.contains("is listening on") { Ok(!has_ended) } else { Err(printed) }
        });
        *self.process.lock() = Some(process);
        if listens { Ok(()) } else { Err(self.log().split_off(earlier)) }
    }

    /// Starts it, after killing it if it runs.
    #[track_caller]
    pub fn start(&self) {
        self.try_start().unwrap_or_else(|printed| panic!("the node did not start:\n{printed}"));
    }

    /// Ends it as `kill -9` does.
    pub fn kill(&self) {
        self.process.lock().take();
    }

    /// Ends it gracefully.
    #[track_caller]
    pub fn stop(&self) {
        let process = self.process.lock().take();
        assert!(process.is_none_or(Process::terminate), "the node did not stop cleanly:\n{}", self.log());
    }

    /// Freezes it.
    pub fn pause(&self) {
        self.process.lock().iter_mut().for_each(|process| process.signal(Signal::STOP));
    }

    /// Sends it SIGHUP.
    pub fn hang_up(&self) {
        self.process.lock().iter_mut().for_each(|process| process.signal(Signal::HUP));
        self.resume();
    }

    /// Thaws it.
    pub fn resume(&self) {
        self.process.lock().iter_mut().for_each(|process| process.signal(Signal::CONT));
    }

    /// Its process ID, if it runs.
    pub fn pid(&self) -> Option<u32> {
        self.process.lock().as_mut().and_then(|process| (!process.has_ended()).then(|| process.id()))
    }

    /// Sets its wall clock this far ahead of the real one. It needs [`Launch::fake_clock`].
    pub fn set_clock(&self, ahead_seconds: i64) {
        self.write("clock", &format!("{ahead_seconds:+}\n"));
    }

    /// Replaces a file in its directory, such as `fahao.toml`.
    pub fn write(&self, name: &str, text: &str) {
        let draft = self.dir().join(format!("{name}.draft"));
        std::fs::write(&draft, text)
            .and_then(|()| std::fs::rename(draft, self.dir().join(name)))
            .expect("a file of our own");
    }

    /// Its working directory. Its data directory is `data` within that.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Its base URL.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// All that it has printed, in all its runs.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.dir().join("log")).unwrap_or_default()
    }

    /// A client with the admin token.
    pub fn admin(&self) -> Http {
        self.http.with_token(ADMIN_TOKEN)
    }

    /// Creates a sequence.
    #[track_caller]
    pub fn create(&self, name: &str, definition: &str) {
        self.admin().send("PUT", &format!("/v1/sequences/{name}"), definition).ok();
    }

    /// Runs a `fahao` command in its directory, with its variables, as its operator would.
    pub fn cli(&self, args: &[&str]) -> Output {
        let mut command = Command::new(&self.binary);
        command
            .args(args)
            .envs(self.program.env.iter().cloned())
            .env("FAHAO_DATA_DIR", "data")
            .current_dir(self.dir());
        let piped = std::process::Stdio::piped;
        let child = {
            let _forking = FORKS.lock();
            command.stdout(piped()).stderr(piped()).spawn()
        };
        child.and_then(|child| child.wait_with_output()).expect("the fahao binary runs")
    }

    /// What a `fahao` command, which must succeed, prints.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        let output = self.cli(args);
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(
            output.status.success(),
            "fahao {args:?}: {printed}{}",
            String::from_utf8_lossy(&output.stderr)
        );
        printed
    }
}
