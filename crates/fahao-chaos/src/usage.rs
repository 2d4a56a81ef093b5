//! The memory and descriptors that a node holds.

use std::{fmt, fs};

use fahao_testkit::Node;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    resident_kib: u64,
    descriptors: usize,
}

impl Usage {
    /// Nothing, for a node that is down.
    pub fn of(node: &Node) -> Self {
        node.pid().and_then(Self::read).unwrap_or_default()
    }

    fn read(pid: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let resident = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count();
        Some(Self { resident_kib: resident.parse().ok()?, descriptors })
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            resident_kib: self.resident_kib.max(other.resident_kib),
            descriptors: self.descriptors.max(other.descriptors),
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} / {}", self.resident_kib as f64 / 1024.0, self.descriptors)
    }
}
