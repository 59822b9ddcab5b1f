//! Checks every stored checksum and reference, says what damage has cost, and on request salvages the rest.
//!
//! Verifying changes nothing and fences no one, so a server may be at work meanwhile. What it deletes or is half-way
//! through writing looks like damage, and so each finding is confirmed by a second look.

mod catalog;
mod files;
mod rebuild;
mod report;
mod salvage;
mod wals;

use std::{collections::BTreeMap, sync::Arc};

use indicatif::ProgressBar;
pub use report::{Damage, Report};

use self::{catalog::CheckedCatalog, wals::CheckedWal};
use crate::{
    env::Env,
    error::{Error, Result},
    region::{DATA_FOLDER, Host},
    storage::{Storage, WAL_FOLDER, check_format, list_numbered},
};

/// Logs that differ at each of this many looks are being changed faster than they can be judged.
const MAX_LOOKS: usize = 8;

#[derive(Clone)]
struct Site {
    env: Env,
    storage: Arc<dyn Storage>,
    /// Where the WALs are, unless beside the data.
    wal: Option<Arc<dyn Storage>>,
}

impl Site {
    fn of_wals(&self) -> Self {
        Self { storage: self.wal.as_ref().unwrap_or(&self.storage).clone(), ..self.clone() }
    }

    async fn run<T: Send + 'static>(&self, job: impl FnOnce(&dyn Storage) -> T + Send + 'static) -> T {
        let storage = self.storage.clone();
        self.env.blocking(move || job(&*storage)).await
    }
}

/// Everything but the contents of the data files.
struct Logs {
    catalog: CheckedCatalog,
    wals: Vec<CheckedWal>,
    /// The size of each file of ours in the data folder, by its whole name.
    data_files: BTreeMap<String, u64>,
}

pub async fn verify(
    env: Env,
    storage: Arc<dyn Storage>,
    wal: Option<Arc<dyn Storage>>,
    progress: ProgressBar,
) -> Result<Report> {
    let site = Site { env, storage, wal };
    let format_damage = match site.run(check_format).await {
        Err(Error::Corrupt { object, detail }) => Some(Damage::new(object, detail)),
        checked => checked.map(|()| None)?,
    };
    let logs = Logs::read_settled(&site, &progress).await?;
    let mut files = files::check(&site, &logs, &progress).await;
    for _ in 0..if files.has_findings() { MAX_LOOKS } else { 0 } {
        let catalog = CheckedCatalog::read(&site).await?;
        // A catalog that has only now come to look damaged was caught in a checkpoint, and proves nothing.
        if catalog.damage == logs.catalog.damage {
            files.keep_those_named_by(&catalog.state);
            break;
        }
    }
    let mut report = Report::new(site, logs, files)?;
    report.damage.extend(format_damage);
    Ok(report)
}

impl Logs {
    async fn read_settled(site: &Site, progress: &ProgressBar) -> Result<Self> {
        let mut logs = Self::read(site, progress).await?;
        for _ in 0..MAX_LOOKS {
            if logs.damage().next().is_none() {
                return Ok(logs);
            }
            let earlier = std::mem::replace(&mut logs, Self::read(site, progress).await?);
            if logs.has_same_damage(&earlier) {
                return Ok(logs);
            }
        }
        Err(Error::storage("verify", site.storage.location(), "its logs keep changing; stop the server"))
    }

    async fn read(site: &Site, progress: &ProgressBar) -> Result<Self> {
        let mut catalog = CheckedCatalog::read(site).await?;
        // Or a salvage would give up WALs that are only elsewhere.
        let recorded = &catalog.state.cluster.wal_location;
        let matters = !catalog.state.wals.is_empty() || (catalog.has_lost_edits && recorded.is_some());
        if matters && *recorded != site.wal.as_ref().map(|wal| wal.location()) {
            let option = recorded.as_ref().map_or("no --wal".into(), |location| format!("--wal {location}"));
            return Err(Error::CannotStart(format!("its server ran with {option}, and so must this")));
        }
        let entries = site.run(|storage| storage.list(DATA_FOLDER)).await?;
        let wal_folders = site.of_wals().run(|storage| list_numbered(storage, WAL_FOLDER)).await?;
        let wal_boots: Vec<_> = wal_folders.into_iter().map(|(boot, _)| boot).collect();
        let boots = entries.iter().filter_map(|entry| Host::boot_of_file(&entry.name)).chain(wal_boots.iter().copied());
        catalog.check_covers(boots.max().unwrap_or(0));
        let ours = entries.into_iter().filter(|entry| Host::boot_of_file(&entry.name).is_some());
        let data_files: BTreeMap<_, _> =
            ours.filter_map(|file| Some((format!("{DATA_FOLDER}/{}", file.name), file.size_bytes?))).collect();
        // Edits that are lost may have named the others.
        let unnamed = if catalog.has_lost_edits { &wal_boots[..] } else { &[] };
        let mut wals = wals::check(&site.of_wals(), &catalog.state, unnamed, progress).await?;
        catalog.forget_superseded(|name| data_files.contains_key(name))?;
        catalog.heed(wals.iter_mut().flat_map(|wal| std::mem::take(&mut wal.signs)).collect())?;
        Ok(Self { catalog, wals, data_files })
    }

    fn damage(&self) -> impl Iterator<Item = &Damage> {
        self.catalog.damage.iter().chain(self.wals.iter().flat_map(|wal| &wal.damage))
    }

    fn has_same_damage(&self, other: &Self) -> bool {
        self.damage().map(Damage::identity).eq(other.damage().map(Damage::identity))
    }
}
