//! Reads one column of `hbase:meta` or `hbase:namespace` from its files, which are small enough to hold.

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

struct Version {
    timestamp: Timestamp,
    kind: Kind,
    sequence: SequenceId,
    value: Bytes,
}

/// The value that a get would see in each row that has one.
pub fn read_column(root: &Arc<Folder>, files: &[StoreFile], qualifier: &str) -> Result<BTreeMap<Bytes, Bytes>> {
    let mut rows = BTreeMap::<Bytes, Vec<Version>>::new();
    for StoreFile { origin, .. } in files {
        let file = open_first(root, &[&origin.path])?.ok_or_else(|| origin.missing(root))?;
        if file.size_bytes > MAX_FILE_BYTES {
            return Err(Error::Invalid(format!("{} is larger than 2 GiB. Import snapshots", file.name)));
        }
        visit_in_stored_order(&file.name, &file.source.read_at(0, file.size_bytes as usize)?, |cell| {
            if cell.qualifier() == qualifier.as_bytes() || cell.kind().is_family_marker() {
                let (timestamp, kind, sequence) = (cell.timestamp(), cell.kind(), cell.sequence());
                let version = Version { timestamp, kind, sequence, value: Bytes::copy_from_slice(cell.value()) };
                rows.entry(Bytes::copy_from_slice(cell.row())).or_default().push(version);
            }
        })?;
    }
    Ok(rows.into_iter().filter_map(|(row, versions)| Some((row, newest(versions)?))).collect())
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
