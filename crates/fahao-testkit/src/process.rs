//! Finding, starting and signalling the servers' programs.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, geteuid, kill_process, waitid};

const NOBODY: u32 = 65534;

/// Held while a child is being started.
pub(crate) static FORKS: Mutex<()> = Mutex::new(());

pub(crate) fn missing(what: &str) -> ! {
    panic!("{what} is not installed; run scripts/install-test-tools")
}

/// Looks in `PATH`, and where Debian keeps the programs that a user's `PATH` leaves out.
pub(crate) fn find(name: &str) -> PathBuf {
    let mut postgres: Vec<_> = entries("/usr/lib/postgresql").map(|version| version.join("bin")).collect();
    postgres.sort();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let dirs = postgres.into_iter().rev().chain(std::env::split_paths(&path)).chain(["/usr/sbin".into()]);
    dirs.map(|dir| dir.join(name)).find(|file| file.is_file()).unwrap_or_else(|| missing(name))
}

pub(crate) fn entries(dir: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A command line that can be run again.
pub(crate) struct Program {
    path: PathBuf,
    args: Vec<String>,
    pub env: Vec<(String, String)>,
    unprivileged: bool,
}

impl Program {
    /// `args` is split at spaces. Paths in it are relative to the server's directory.
    pub fn new(path: PathBuf, args: &str) -> Self {
        Self {
            path,
            args: args.split_whitespace().map(str::to_owned).collect(),
            env: Vec::new(),
            unprivileged: false,
        }
    }

    pub fn with(mut self, args: &[&str]) -> Self {
        self.args.extend(args.iter().map(|arg| arg.to_string()));
        self
    }

    /// For PostgreSQL, which refuses to run as root.
    pub fn unprivileged(self) -> Self {
        Self { unprivileged: geteuid().is_root(), ..self }
    }

    pub fn spawn(&self, dir: &Path) -> Process {
        let log = File::options().create(true).append(true).open(dir.join("log")).expect("a log file");
        let mut command = Command::new(&self.path);
        command.args(&self.args).envs(self.env.iter().cloned()).current_dir(dir).stdin(Stdio::null());
        command.stdout(log.try_clone().expect("a log file")).stderr(log);
        if self.unprivileged {
            for path in entries(dir).chain([dir.to_owned()]) {
                std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).expect("a file of our own");
            }
            command.uid(NOBODY).gid(NOBODY);
        }
        let _forking = FORKS.lock();
        Process(command.spawn().unwrap_or_else(|error| panic!("cannot run {}: {error}", self.path.display())))
    }

    pub fn run(&self, dir: &Path) {
        let status = self.spawn(dir).0.wait().expect("a child of our own");
        assert!(status.success(), "{} ended with {status}:\n{}", self.path.display(), log(dir));
    }
}

/// The last lines that the programs in `dir` wrote.
pub(crate) fn log(dir: &Path) -> String {
    let bytes = std::fs::read(dir.join("log")).unwrap_or_default();
    String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(4000)..]).into_owned()
}

/// A running program, killed when dropped.
pub(crate) struct Process(Child);

impl Process {
    pub fn id(&self) -> u32 {
        self.0.id()
    }

    /// Asks the program to end, and returns whether it ended well.
    pub fn terminate(mut self) -> bool {
        self.signal(Signal::TERM);
        self.signal(Signal::CONT);
        self.0.wait().expect("a child of our own").success()
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    /// Signals the program and its children, which PostgreSQL puts in process groups of their own.
    pub fn signal(&mut self, signal: Signal) {
        // Once it has been reaped, its number may be another program's.
        if self.has_ended() {
            return;
        }
        let parent = Pid::from_child(&self.0);
        // Stopped, it can neither start a child nor reap one while they are listed.
        let _ = kill_process(parent, Signal::STOP);
        let _ = waitid(
            WaitId::Pid(parent),
            WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT,
        );
        for child in children(self.0.id()) {
            let _ = kill_process(child, signal);
        }
        let _ = kill_process(parent, signal);
    }

    /// Lets PostgreSQL free its shared memory, which would outlive a kill.
    pub fn quit(mut self) {
        self.signal(Signal::QUIT);
        self.signal(Signal::CONT);
        let _ = self.0.wait();
    }
}

fn children(parent: u32) -> Vec<Pid> {
    let lists = entries(format!("/proc/{parent}/task"))
        .filter_map(|task| std::fs::read_to_string(task.join("children")).ok());
    lists.collect::<String>().split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.0.wait();
    }
}
