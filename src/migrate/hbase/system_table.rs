//! Reads a system table from its files, which are small enough to hold.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;

use super::{StoreFile, open_first};
use crate::{
    cell::{Kind, SequenceId, Timestamp},
    error::{Error, Result},
    hfile::visit_in_stored_order,
    storage::Folder,
};

/// Room for some two million regions.
const MAX_FILE_BYTES: u64 = 2 << 30;

#[derive(Clone)]
struct Version {
    timestamp: Timestamp,
    kind: Kind,
    sequence: SequenceId,
    value: Bytes,
}

#[derive(Default)]
struct Row {
    family_markers: Vec<Version>,
    columns: BTreeMap<Bytes, Vec<Version>>,
}

/// By row.
pub fn read_column(root: &Arc<Folder>, files: &[StoreFile], qualifier: &str) -> Result<BTreeMap<Bytes, Bytes>> {
    let cells = read_cells(root, files, |found| found == qualifier.as_bytes())?;
    Ok(cells.into_iter().map(|[row, _, value]| (row, value)).collect())
}

/// The row, qualifier and value of each cell that a scan would see. The files must be of one family.
pub fn read_cells(
    root: &Arc<Folder>,
    files: &[StoreFile],
    is_wanted: impl Fn(&[u8]) -> bool,
) -> Result<Vec<[Bytes; 3]>> {
    let mut rows = BTreeMap::<Bytes, Row>::new();
    for StoreFile { origin, .. } in files {
        let file = open_first(root, &[&origin.path])?.ok_or_else(|| origin.missing(root))?;
        if file.size_bytes > MAX_FILE_BYTES {
            return Err(Error::Invalid(format!("{} is larger than 2 GiB. Import snapshots", file.name)));
        }
        visit_in_stored_order(&file.name, &file.source.read_at(0, file.size_bytes as usize)?, |cell| {
            if is_wanted(cell.qualifier()) || cell.kind().is_family_marker() {
                let (timestamp, kind, sequence) = (cell.timestamp(), cell.kind(), cell.sequence());
                let row = rows.entry(Bytes::copy_from_slice(cell.row())).or_default();
                let versions = match kind.is_family_marker() {
                    true => &mut row.family_markers,
                    false => row.columns.entry(Bytes::copy_from_slice(cell.qualifier())).or_default(),
                };
                versions.push(Version { timestamp, kind, sequence, value: Bytes::copy_from_slice(cell.value()) });
            }
        })?;
    }
    let mut cells = Vec::new();
    for (row, Row { family_markers, columns }) in rows {
        for (qualifier, mut versions) in columns {
            versions.extend_from_slice(&family_markers);
            cells.extend(newest(versions).map(|value| [row.clone(), qualifier, value]));
        }
    }
    Ok(cells)
}

fn newest(mut versions: Vec<Version>) -> Option<Bytes> {
    versions.sort_by_key(|version| std::cmp::Reverse((version.timestamp, version.kind, version.sequence)));
    let mut deleted = None;
    for Version { timestamp, kind, value, .. } in versions {
        match kind {
            Kind::DeleteFamily | Kind::DeleteColumn => return None,
            Kind::DeleteVersion | Kind::DeleteFamilyVersion => deleted = Some(timestamp),
            Kind::Put if deleted != Some(timestamp) => return Some(value),
            Kind::Put => {}
        }
    }
    None
}
