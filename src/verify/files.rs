//! Checks the data files, several at once, against their checksums and against what the catalog says of them.

use std::{cmp::Reverse, collections::BTreeMap, num::NonZero, thread::available_parallelism};

use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;

use super::{
    Damage, Logs, Site,
    report::{counted, rows},
};
use crate::{
    catalog::State,
    cell::Escaped,
    error::{Error, Result},
    hfile::{Audit, Hole},
    region::{NonceFile, Reference},
    storage::Storage,
};

/// Each holds up to 4 MiB of its file, a block, and a little of its index. Most of them wait, in a bucket.
const BUCKET_READERS: usize = 16;
const MAX_DISK_READERS: usize = 16;

#[derive(Default)]
pub struct CheckedFiles {
    /// By name: the damaged files, and those that storage failed to read.
    pub findings: BTreeMap<String, Result<DamagedFile>>,
    pub orphans: Vec<String>,
    pub count: u64,
    pub cell_count: u64,
    pub size_bytes: u64,
}

pub struct DamagedFile {
    pub damage: Damage,
    /// Present if it has cells to keep.
    pub remains: Option<Audit>,
}

/// What the catalog expects of a file.
enum Claim {
    /// Each reference, with the table or snapshot that holds it.
    Cells(Vec<(String, Reference)>),
    Nonces(NonceFile),
}

pub async fn check(site: &Site, logs: &Logs, progress: &ProgressBar) -> CheckedFiles {
    let claims = claims_of(&logs.catalog.state);
    // An edit that is lost may have let go of a file that is now missing, and named another in its place.
    let is_in_doubt = logs.catalog.has_lost_edits || claims.keys().any(|name| !logs.data_files.contains_key(name));
    let orphans = logs.data_files.keys().filter(|name| is_in_doubt && !claims.contains_key(*name));
    let mut jobs: Vec<_> = orphans.map(|name| (name.clone(), None)).collect();
    jobs.extend(claims.into_iter().map(|(name, claim)| (name, Some(claim))));
    // The largest first, so that the readers end together.
    jobs.sort_by_key(|(name, _)| Reverse(logs.data_files.get(name)));
    progress.inc_length(jobs.iter().filter_map(|(name, _)| logs.data_files.get(name)).sum());

    let readers = match site.storage.disk() {
        Some(_) => (2 * available_parallelism().map_or(1, NonZero::get)).min(MAX_DISK_READERS),
        None => BUCKET_READERS,
    };
    let checks = stream::iter(jobs).map(|(name, claim)| {
        let (size_bytes, progress) = (logs.data_files.get(&name).copied(), progress.clone());
        site.run(move |storage| {
            let file = File { storage, name: &name, size_bytes: size_bytes.unwrap_or(0), progress };
            let mut checked = CheckedFiles::default();
            let finding = match &claim {
                None => return CheckedFiles { orphans: vec![file.describe()], ..checked },
                Some(claim) if size_bytes.is_none() => Ok(Some(claim.wholly_lost(&name, "it is missing"))),
                Some(Claim::Cells(references)) => file.check_cells(references, &mut checked.cell_count),
                Some(claim @ Claim::Nonces(expected)) => {
                    file.check_nonces(expected).map(|flaw| Some(claim.wholly_lost(&name, &flaw?)))
                }
            };
            checked.findings.extend(finding.transpose().map(|finding| (name.clone(), finding)));
            CheckedFiles { count: 1, size_bytes: file.size_bytes, ..checked }
        })
    });
    let mut all = checks.buffer_unordered(readers).fold(CheckedFiles::default(), async |all, one| all.and(one)).await;
    all.orphans.sort();
    all
}

impl CheckedFiles {
    pub fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    /// A running server deletes the files that it no longer needs.
    pub fn keep_those_named_by(&mut self, state: &State) {
        let claims = claims_of(state);
        self.findings.retain(|name, _| claims.contains_key(name));
    }

    fn and(mut self, other: Self) -> Self {
        self.findings.extend(other.findings);
        self.orphans.extend(other.orphans);
        self.count += other.count;
        self.cell_count += other.cell_count;
        self.size_bytes += other.size_bytes;
        self
    }
}

fn claims_of(state: &State) -> BTreeMap<String, Claim> {
    let mut claims = BTreeMap::new();
    for (holder, flushed) in state.holders() {
        for reference in &flushed.files {
            if let Claim::Cells(references) = claims.entry(reference.name.clone()).or_insert(Claim::Cells(Vec::new())) {
                references.push((holder.clone(), reference.clone()));
            }
        }
        claims.extend(flushed.nonce_files.iter().map(|file| (file.name.clone(), Claim::Nonces(file.clone()))));
    }
    claims
}

impl Claim {
    fn wholly_lost(&self, name: &str, flaw: &str) -> DamagedFile {
        let losses = match self {
            Self::Cells(references) => losses(references, &[Hole { from_row: None, to_row: None }]),
            Self::Nonces(_) => {
                vec!["no cell, but an increment or append that a client still retries may count twice".into()]
            }
        };
        DamagedFile { damage: Damage { losses, ..Damage::new(name, flaw) }, remains: None }
    }
}

struct File<'a> {
    storage: &'a dyn Storage,
    name: &'a str,
    size_bytes: u64,
    progress: ProgressBar,
}

impl File<'_> {
    fn audit(&self) -> Result<Audit> {
        let mut reached = 0;
        Audit::of(self.name, self.size_bytes, self.storage.open(self.name), |offset, _| {
            self.progress.inc(offset - std::mem::replace(&mut reached, offset));
            Ok(())
        })
    }

    fn check_cells(&self, references: &[(String, Reference)], cell_count: &mut u64) -> Result<Option<DamagedFile>> {
        let mut audit = self.audit()?;
        *cell_count = audit.cell_count;
        if references.iter().any(|(_, reference)| is_another_file(&audit, reference)) {
            let claim = Claim::Cells(references.to_vec());
            return Ok(Some(claim.wholly_lost(self.name, "it does not hold the cells that the catalog says")));
        }
        let mut flaws: Vec<_> = self.check_size(references[0].1.size_bytes).into_iter().collect();
        flaws.append(&mut audit.flaws);
        if flaws.is_empty() {
            return Ok(None);
        }
        let mut losses = losses(references, &audit.holes);
        let stated = Some(references[0].1.cells).filter(|cells| *cells > 0).or(audit.stated_cell_count);
        match stated.map(|stated| stated.saturating_sub(audit.cell_count)) {
            Some(0) => losses.clear(),
            Some(lost) if !losses.is_empty() => {
                losses.insert(0, format!("{lost} of its {}", counted(lost + audit.cell_count, "cell")))
            }
            _ => {}
        }
        let damage = Damage { object: self.name.into(), flaws, losses };
        Ok(Some(DamagedFile { damage, remains: (audit.cell_count > 0).then_some(audit) }))
    }

    /// Returns its flaw, if it has one.
    fn check_nonces(&self, expected: &NonceFile) -> Result<Option<String>> {
        self.progress.inc(self.size_bytes);
        match expected.fetch(self.storage).and_then(|contents| expected.visit(&contents, |_| ())) {
            Err(Error::Corrupt { detail, .. }) => Ok(Some(detail)),
            read => read.map(|()| self.check_size(expected.size_bytes)),
        }
    }

    fn check_size(&self, expected: u64) -> Option<String> {
        (self.size_bytes != expected)
            .then(|| format!("it has {} bytes, and the catalog says {expected}", self.size_bytes))
    }

    fn describe(&self) -> String {
        match self.audit() {
            Ok(Audit { cell_count: count @ 1.., family, first_row, last_row, .. }) => {
                format!(
                    "{}: {} of family {}, {}",
                    self.name,
                    counted(count, "cell"),
                    Escaped(&family),
                    rows(&first_row, &last_row)
                )
            }
            _ => format!("{}: no readable cells", self.name),
        }
    }
}

/// As when a copy of the storage has mixed its files up.
fn is_another_file(audit: &Audit, reference: &Reference) -> bool {
    let has_other_rows = !reference.contains(&audit.first_row) || !reference.contains(&audit.last_row);
    let has_other_count = audit.flaws.is_empty() && ![0, audit.cell_count].contains(&reference.cells);
    has_other_count
        || audit.cell_count > 0 && (audit.family != reference.family || reference.part.is_none() && has_other_rows)
}

/// Where the holes fall within each reference.
fn losses(references: &[(String, Reference)], holes: &[Hole]) -> Vec<String> {
    let loss = |(holder, reference): &(String, Reference), Hole { from_row, to_row }: &Hole| {
        let first = from_row.iter().fold(&reference.first_row, Ord::max);
        let last = to_row.iter().fold(&reference.last_row, Ord::min);
        let family = Escaped(&reference.family);
        (first <= last && !reference.ends_before(first))
            .then(|| format!("cells of {holder}, family {family}, in {}", rows(first, last)))
    };
    references.iter().flat_map(|reference| holes.iter().filter_map(move |hole| loss(reference, hole))).collect()
}
