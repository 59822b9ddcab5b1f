//! Puts the values of a MOB family back in their cells.
//!
//! HBase keeps a large value in an HFile of its own, under the same key. The store has a reference in its place:
//!
//! ```text
//! value = | length of the true value: i32 | name of the MOB file |
//! tags  = 5, empty, and 6 with the name of the table that wrote it, which in a clone is another
//! ```

use std::{ops::Bound, sync::Arc};

use quick_cache::unsync::Cache;

use crate::{
    cell::{Cell, Cursor, Direction, Escaped, Io, MOB_REFERENCE_TAG, Timestamp, tags},
    error::{Error, Result},
    hfile::{BlockCache, FileCursor, HFile},
    migrate::hbase::{
        layout::{mob_region, store_path},
        open_first,
    },
    schema::{FamilyDescriptor, TableName},
    storage::Folder,
};

const TABLE_TAG: u8 = 6;
/// Rows draw on the files of many flushes in turn, each in order. So each file needs a block or two at hand.
const MOST_OPEN_FILES: usize = 4096;
const CACHE_BYTES: u64 = 32 << 20;

pub struct MobFiles<'a> {
    root: &'a Arc<Folder>,
    table: &'a TableName,
    family: &'a FamilyDescriptor,
    now: Timestamp,
    /// By name. `None` for one that is missing.
    open: Cache<Vec<u8>, Option<Arc<HFile>>>,
    blocks: Arc<BlockCache>,
}

impl<'a> MobFiles<'a> {
    pub fn new(root: &'a Arc<Folder>, table: &'a TableName, family: &'a FamilyDescriptor, now: Timestamp) -> Self {
        let (open, blocks) = (Cache::new(MOST_OPEN_FILES), Arc::new(BlockCache::new(CACHE_BYTES)));
        Self { root, table, family, now, open, blocks }
    }

    /// Hands on the cell with its true value. `holder` names its file.
    pub fn resolve(&mut self, cell: Cell<'_>, holder: &str, keep: impl FnOnce(Cell<'_>) -> Result<()>) -> Result<()> {
        if !cell.is_mob_reference() {
            return keep(cell);
        }
        let name = cell.value().get(4..).unwrap_or_default();
        let lost = |why: &str| {
            Error::Invalid(format!(
                "{cell:?} in {holder} has its value in the MOB file {:.200}, {why}",
                Escaped(name).to_string()
            ))
        };
        let Some(file) = self.file(name, cell)? else {
            // HBase deletes an expired MOB file without waiting for a compaction to drop the references to it.
            let has_expired =
                self.family.min_versions == 0 && cell.timestamp() < self.family.oldest_unexpired(self.now);
            return if has_expired { Ok(()) } else { Err(lost("which is missing")) };
        };
        let mut cursor = FileCursor::new(file, Io::Read);
        cursor.seek_row(Bound::Included(cell.row()), Direction::Forward)?;
        if cursor.row() == Some(cell.row()) {
            cursor.seek_in_row(cell.column_key())?;
        }
        let found = cursor.cell().filter(|found| found.key() == cell.key()).ok_or_else(|| lost("which lacks it"))?;
        let mut own_tags = Vec::new();
        for (kind, value) in tags(cell.tags()).filter(|(kind, _)| ![MOB_REFERENCE_TAG, TABLE_TAG].contains(kind)) {
            own_tags.extend([&(value.len() as u16 + 1).to_be_bytes()[..], &[kind], value].concat());
        }
        keep(Cell::new(found.key_value(), &own_tags, cell.sequence()))
    }

    fn file(&mut self, name: &[u8], cell: Cell<'_>) -> Result<Option<Arc<HFile>>> {
        if let Some(known) = self.open.get(name) {
            return Ok(known.clone());
        }
        let is_plain = !name.is_empty() && name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        let writer = tags(cell.tags()).find(|(kind, _)| *kind == TABLE_TAG);
        let writer = writer.and_then(|(_, table)| TableName::parse(std::str::from_utf8(table).ok()?).ok());
        let path = |table: &TableName| -> Result<_> {
            Ok(format!("{}/{}", store_path(table, &mob_region(table), &self.family.name)?, Escaped(name)))
        };
        let paths = [path(writer.as_ref().unwrap_or(self.table))?, path(self.table)?];
        let file = if is_plain { open_first(self.root, &[&paths[0], &paths[1]])? } else { None };
        let file = file.map(|file| Arc::new(HFile::new(file.name, file.size_bytes, file.source, self.blocks.clone())));
        self.open.insert(name.to_vec(), file.clone());
        Ok(file)
    }
}
