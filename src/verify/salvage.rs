//! Sets the bad parts aside, so that the rest serves.
//!
//! ```text
//! set-aside/<n>/<the object's name>     n is the checkpoint that the salvage wrote. No server reads or deletes these
//! ```
//!
//! A crash after any step leaves storage that can be salvaged again, with no further loss:
//!
//! 1. Copy aside whatever is damaged, and whatever a server would delete that may hold lost data.
//! 2. Write the readable cells of each damaged HFile to a new one, which nothing names yet.
//! 3. Close the gaps of each WAL.
//! 4. Write a checkpoint past the end of the catalog's log. That is the commit.
//!
//! Nothing is deleted. The next server collects the originals, as it does all that the catalog has let go of.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use hbase_protos::NamespaceDescriptor;
use indicatif::ProgressBar;

use super::{Logs, Report, Site, files::DamagedFile};
use crate::{
    catalog::{State, Wal, checkpoint},
    error::{Error, Result},
    hfile::{Audit, Summary, Writer, WriterOptions},
    log::{LogPlace, Position},
    node::LEASE_TERM,
    region::{Flushed, Host},
    storage::{CATALOG_FOLDER, Storage, check_format, list_numbered, numbered, restore_format},
};

const FOLDER: &str = "set-aside";

impl Report {
    /// The storage must be locked, if it is a directory. A bucket is taken over. Returns the folder of the bad parts.
    pub async fn salvage(self, progress: ProgressBar) -> Result<String> {
        let Self { site, logs, damaged_files, .. } = self;
        let mut logs = take_over(&site, logs).await?;
        let position = logs.catalog.end.next();
        let (folder, now) = (numbered(FOLDER, position.0), site.env.now());
        // No server counts its files this high.
        let first_count = 1 << 63 | site.env.random() >> 2;
        site.run(move |storage| {
            for name in logs.objects_to_keep(storage, &damaged_files)? {
                storage.copy(&name, &format!("{folder}/{name}"))?;
            }
            for wal in &logs.wals {
                // The writes to tables that the catalog has lost are nowhere else.
                let is_all_kept = logs.catalog.has_lost_edits || wal.first_intact.is_none();
                let is_kept = |held: Range<Position>| {
                    is_all_kept || wal.gaps.iter().any(|gap| gap.start < held.end && held.start < gap.end)
                };
                for name in objects_of(&wal.place, is_kept)? {
                    wal.place.storage.copy(&name, &format!("{folder}/{name}"))?;
                }
            }

            check_format(storage).or_else(|error| {
                if matches!(error, Error::Corrupt { .. }) { restore_format(storage) } else { Err(error) }
            })?;

            let rescued = damaged_files.iter().filter(|file| file.remains.is_some());
            progress.set_length(rescued.map(|file| logs.data_files[&file.damage.object]).sum());
            let mut successors = BTreeMap::new();
            for (count, DamagedFile { damage, remains }) in (first_count..).zip(&damaged_files) {
                let (name, new_name) = (&damage.object, Host::file_name(logs.catalog.state.cluster.boot, count));
                let rescue = |audit: &Audit| -> Result<_> {
                    let options = WriterOptions {
                        has_tags: audit.has_tags,
                        create_time: now,
                        ..options_for(&logs.catalog.state, name)
                    };
                    let mut writer = Writer::new(storage.upload(&new_name)?, options);
                    let start = progress.position();
                    Audit::of(name, logs.data_files[name], storage.open(name), |offset, cells| {
                        progress.set_position(start + offset);
                        cells.iter().try_for_each(|cell| writer.append(*cell))
                    })?;
                    Ok((new_name.clone(), writer.finish(audit.max_sequence)?))
                };
                successors.insert(name.clone(), remains.as_ref().map(rescue).transpose()?);
            }

            let state = &mut logs.catalog.state;
            for checked in &logs.wals {
                let Some(first) = checked.first_intact else {
                    state.wals.remove(&checked.wal.boot);
                    continue;
                };
                checked.place.mend(&checked.gaps[checked.gaps.partition_point(|gap| gap.start < first)..])?;
                state.wals.insert(checked.wal.boot, Wal { floor: first.0, ..checked.wal });
            }
            for table in state.tables.keys() {
                let name = table.namespace().to_owned();
                state
                    .namespaces
                    .entry(name.clone())
                    .or_insert(NamespaceDescriptor { name: name.into(), configuration: vec![] });
            }
            if logs.catalog.has_lost_edits {
                state.forget_owners();
            }
            let state = state.amended(|flushed| replace_files(flushed, &successors))?;
            checkpoint::write(storage, position, &checkpoint::of(&state).seal())?;
            Ok(folder)
        })
        .await
    }
}

/// Fences any server of a bucket, and reads the logs as it left them.
async fn take_over(site: &Site, mut logs: Logs) -> Result<Logs> {
    if site.storage.disk().is_some() {
        return Ok(logs);
    }
    let in_use =
        || Error::CannotStart(format!("{} is changing; stop its server, and salvage again", site.storage.location()));
    if !logs.catalog.fence().await? {
        return Err(in_use());
    }
    if logs.catalog.state.cluster.is_serving {
        site.env.sleep(2 * LEASE_TERM).await;
    }
    let fenced = Logs::read(site, &ProgressBar::hidden()).await?;
    if fenced.has_same_damage(&logs) { Ok(fenced) } else { Err(in_use()) }
}

impl Logs {
    fn objects_to_keep(&self, storage: &dyn Storage, damaged_files: &[DamagedFile]) -> Result<BTreeSet<String>> {
        let state = &self.catalog.state;
        let mut kept: BTreeSet<_> =
            self.data_files.keys().filter(|name| !state.claims.contains(name)).cloned().collect();
        let damaged = damaged_files.iter().map(|file| &file.damage.object);
        kept.extend(damaged.filter(|name| self.data_files.contains_key(*name)).cloned());
        if !self.catalog.damage.is_empty() {
            for folder in [CATALOG_FOLDER, checkpoint::FOLDER] {
                let objects = storage.list(folder)?.into_iter().filter(|entry| entry.size_bytes.is_some());
                kept.extend(objects.map(|entry| format!("{folder}/{}", entry.name)));
            }
        }
        Ok(kept)
    }
}

/// Those of a log's objects that `is_wanted` accepts by the positions that they cover.
fn objects_of(place: &LogPlace, is_wanted: impl Fn(Range<Position>) -> bool) -> Result<Vec<String>> {
    let firsts: Vec<_> = list_numbered(&*place.storage, &place.folder)?.into_iter().map(|(first, _)| first).collect();
    let ends = firsts.iter().skip(1).chain(&[u64::MAX]);
    let wanted = firsts.iter().zip(ends).filter(|(first, end)| is_wanted(Position(**first)..Position(**end)));
    Ok(wanted.map(|(first, _)| numbered(&place.folder, *first)).collect())
}

/// Those of the family that refers to the file, or HBase's defaults if only a snapshot does.
fn options_for(state: &State, name: &str) -> WriterOptions {
    let family = state.tables.values().find_map(|table| {
        let reference =
            table.regions.values().flat_map(|region| &region.flushed.files).find(|file| file.name == name)?;
        Some(&table.descriptor.families[table.descriptor.family_index(&reference.family)?])
    });
    family.map_or_else(WriterOptions::default, |family| family.writer_options())
}

/// A reference keeps its place among the others, and its ranges of rows and time, which still cover all that is left.
fn replace_files(flushed: &mut Flushed, successors: &BTreeMap<String, Option<(String, Summary)>>) {
    flushed.nonce_files.retain(|file| !successors.contains_key(&file.name));
    flushed.files.retain_mut(|old| match successors.get(&old.name) {
        None => true,
        Some(None) => false,
        Some(Some((name, summary))) => {
            if let Some(part) = &mut old.part {
                for offset in [&mut part.start_offset, &mut part.end_offset] {
                    *offset =
                        (u128::from(*offset) * u128::from(summary.size_bytes) / u128::from(old.size_bytes)) as u64;
                }
            }
            (old.name, old.size_bytes, old.cells) = (name.clone(), summary.size_bytes, summary.cell_count);
            true
        }
    });
}
