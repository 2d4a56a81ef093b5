//! A released binary at a path of its own, where the current one can take its place.

use std::fs;
use std::path::PathBuf;

use fahao_testkit::Launch;
use tempfile::TempDir;

use crate::released_binary;

/// It is made of hard links, since a fresh copy cannot be run while another thread's child has it open.
pub struct Installed(TempDir);

impl Installed {
    pub fn of(release: &str) -> Self {
        let installed = Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        fs::hard_link(released_binary(release), installed.binary()).unwrap();
        installed
    }

    pub fn launch(&self) -> Launch {
        Launch::new(self.binary())
    }

    /// Nodes run the current binary from their next start.
    pub fn upgrade(&self) {
        fs::remove_file(self.binary()).unwrap();
        fs::hard_link(env!("CARGO_BIN_EXE_fahao"), self.binary()).unwrap();
    }

    fn binary(&self) -> PathBuf {
        self.0.path().join("fahao")
    }
}
