//! No backup makes a restore panic, and one that does not match its checksum never reaches a store.
#![no_main]

use std::io::Cursor;
use std::sync::LazyLock;

use fahao_node::{BackupWriter, Config, restore};
use fahao_runtime::Host;
use tokio::runtime::{Builder, Runtime};

const SOUND: &str = include_str!("../../crates/fahao-server/tests/fixtures/backup-1/ids.backup");

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

/// Whether a restore gets as far as its store, of which this build has none.
fn is_believed(backup: &[u8]) -> bool {
    let (host, config) = (Host::real(RUNTIME.handle().clone()), Config::new("sqlite:none.db"));
    let error = RUNTIME.block_on(restore(host, &config, Cursor::new(backup), drop)).unwrap_err();
    !error.message().contains("backup")
}

libfuzzer_sys::fuzz_target!(init: assert!(is_believed(SOUND.as_bytes())), |edits: Vec<(u8, u16, u8, &str)>| {
    // The edits of a sound file take the fuzzer into every kind of line.
    let lines: Vec<_> = SOUND.lines().take_while(|line| !line.starts_with("sha256 ")).collect();
    let mut writer = BackupWriter::new(Vec::new());
    for (number, line) in lines.iter().enumerate() {
        let mut text = line.as_bytes().to_vec();
        let mut is_kept = number < 2;
        for (_, at, length, new) in edits.iter().filter(|(line, ..)| usize::from(*line) % lines.len() == number) {
            let at = usize::from(*at) % (text.len() + 1);
            text.splice(at..text.len().min(at + usize::from(*length)), new.bytes());
            is_kept = true;
        }
        if is_kept {
            writer.add(&format!("{}\n", String::from_utf8_lossy(&text))).unwrap();
        }
    }
    let mut backup = writer.finish().unwrap();
    if is_believed(&backup) {
        let at = edits.first().map_or(0, |(_, at, ..)| usize::from(*at)) % backup.len();
        assert!(!is_believed(&backup[..at]));
        backup[at] ^= 1;
        assert!(!is_believed(&backup));
    }
});
