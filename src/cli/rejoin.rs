//! A node that is out of its cluster joins again as a new one. The process replaces itself, so that nothing of the old
//! node is left, and its supervisor sees the same process id.

use std::{os::unix::process::CommandExt, path::PathBuf, process::Command};

use crate::error::Error;

/// Carries the epoch of the old node's etcd.
const VARIABLE: &str = "GRAMPUS_FORMER_EPOCH";

pub struct Rejoin {
    /// Found at the start, as an upgrade may later replace the file.
    program: std::io::Result<PathBuf>,
}

impl Rejoin {
    pub fn prepare() -> Self {
        Self { program: std::env::current_exe() }
    }

    pub fn former_epoch() -> Option<u64> {
        std::env::var(VARIABLE).ok()?.parse().ok()
    }

    /// Returns only if it fails.
    pub fn run(self, epoch: u64) -> Error {
        let run =
            |program| Command::new(program).args(std::env::args_os().skip(1)).env(VARIABLE, epoch.to_string()).exec();
        Error::CannotStart(format!("cannot start again: {}", self.program.map_or_else(|cause| cause, run)))
    }
}
