//! What a verification found, in words.

use std::fmt;

use bytesize::ByteSize;

use super::{
    Logs, Site,
    files::{CheckedFiles, DamagedFile},
};
use crate::{cell::Escaped, error::Result};

/// Of one object's flaws, only so many are spelt out.
const MAX_FLAWS_SHOWN: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub object: String,
    /// Each completes the sentence "it is damaged: ...".
    pub flaws: Vec<String>,
    /// What a salvage cannot bring back.
    pub losses: Vec<String>,
}

impl Damage {
    pub(super) fn new(object: impl ToString, flaw: impl ToString) -> Self {
        Self { object: object.to_string(), flaws: vec![flaw.to_string()], losses: Vec::new() }
    }

    pub(super) fn costing(mut self, loss: impl ToString) -> Self {
        self.losses.push(loss.to_string());
        self
    }

    pub(super) fn identity(&self) -> (&str, &[String]) {
        (&self.object, &self.flaws)
    }
}

pub struct Report {
    pub damage: Vec<Damage>,
    /// The data files that the catalog does not name, described, if they may hold what it has lost.
    pub orphans: Vec<String>,
    summary: String,
    pub(super) site: Site,
    pub(super) logs: Logs,
    pub(super) damaged_files: Vec<DamagedFile>,
}

impl Report {
    /// Fails if storage did, for a file that is still needed.
    pub(super) fn new(site: Site, logs: Logs, files: CheckedFiles) -> Result<Self> {
        let damaged_files = files.findings.into_values().collect::<Result<Vec<_>>>()?;
        let summary = format!(
            "Checked the catalog ({}), {} ({}), and {} ({}, {}).",
            counted(logs.catalog.state.tables.len() as u64, "table"),
            counted(logs.wals.len() as u64, "WAL"),
            counted(logs.wals.iter().map(|wal| wal.record_count).sum(), "record"),
            counted(files.count, "data file"),
            counted(files.cell_count, "cell"),
            ByteSize::b(files.size_bytes),
        );
        let damage = logs.damage().chain(damaged_files.iter().map(|file| &file.damage)).cloned().collect();
        Ok(Self { damage, orphans: files.orphans, summary, site, logs, damaged_files })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Damage { object, flaws, losses } in &self.damage {
            writeln!(out, "{object} is damaged:")?;
            flaws.iter().take(MAX_FLAWS_SHOWN).try_for_each(|flaw| writeln!(out, "  {flaw}"))?;
            if flaws.len() > MAX_FLAWS_SHOWN {
                writeln!(out, "  and {} more", flaws.len() - MAX_FLAWS_SHOWN)?;
            }
            losses.iter().try_for_each(|loss| writeln!(out, "  Lost: {loss}"))?;
            if losses.is_empty() {
                writeln!(out, "  Nothing is lost.")?;
            }
        }
        if !self.damage.is_empty() && !self.orphans.is_empty() {
            writeln!(out, "The catalog does not name these files, which a salvage sets aside:")?;
            self.orphans.iter().try_for_each(|orphan| writeln!(out, "  {orphan}"))?;
        }
        if self.damage.iter().any(|damage| !damage.losses.is_empty()) {
            writeln!(out, "Where a delete or a newer version is lost, older cells may show again.")?;
        }
        write!(out, "{} {}", self.summary, if self.damage.is_empty() { "No damage." } else { "There is damage." })
    }
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn rows(first: &[u8], last: &[u8]) -> String {
    match (Escaped(first), Escaped(last)) {
        (row, _) if first == last => format!("row '{row}'"),
        (first, last) => format!("rows '{first}' to '{last}'"),
    }
}
