//! Takes in HFiles that others have written: copies each unchanged, and checks the copy whole.

use std::{ops::Bound, sync::Arc};

use bytes::Bytes;

use super::{Host, Reference};
use crate::{
    cell::{Cell, Cursor, Direction, Escaped, Io},
    error::{Error, Result},
    hfile::{Audit, BlockCache, FileCursor, HFile, Totals},
    schema::FamilyDescriptor,
    storage::ReadAt,
};

/// For the index blocks in hand.
const CACHE_BYTES: u64 = 2 << 20;

pub struct ForeignFile {
    /// For messages.
    pub name: String,
    pub size_bytes: u64,
    pub source: Arc<dyn ReadAt>,
}

impl ForeignFile {
    /// With a cache of its own.
    pub fn hfile(&self) -> Arc<HFile> {
        let cache = Arc::new(BlockCache::new(CACHE_BYTES));
        Arc::new(HFile::new(self.name.clone(), self.size_bytes, self.source.clone(), cache))
    }

    /// We would show a labelled cell to every reader, and let such a marker hide cells of any label. An ACL would be lost.
    pub fn check_labels(&self, cell: Cell<'_>) -> Result<()> {
        cell.protection().map_or(Ok(()), |what| Err(Error::Unimplemented(format!("{what}, which {} has", self.name))))
    }

    /// Its first and last row, unless it has no cell. Reads only its ends.
    pub fn rows(&self) -> Result<Option<[Bytes; 2]>> {
        let mut cursor = FileCursor::new(self.hfile(), Io::Read);
        let mut end =
            |direction| cursor.seek_row(Bound::Unbounded, direction).map(|()| cursor.row().map(Bytes::copy_from_slice));
        Ok(end(Direction::Forward)?.zip(end(Direction::Reverse)?).map(Into::into))
    }

    /// Leaves nothing behind if it fails, as far as storage allows. The caller commits the copy or deletes it.
    pub fn take_in(&self, host: &Host, family: &FamilyDescriptor) -> Result<Reference> {
        host.space.check()?;
        let name = host.new_file_name();
        let taken = self.copy(host, &name).and_then(|()| self.check(host, &name, family));
        taken.inspect_err(|_| drop(host.files.delete(std::slice::from_ref(&name))))
    }

    fn copy(&self, host: &Host, name: &str) -> Result<()> {
        let (mut upload, stride) = (host.files.upload(name)?, self.source.stride_bytes());
        for offset in (0..self.size_bytes).step_by(stride as usize) {
            upload.write(&self.source.read_at(offset, stride.min(self.size_bytes - offset) as usize)?)?;
        }
        upload.finish()
    }

    /// The copy is what will be served, and the source may change meanwhile.
    fn check(&self, host: &Host, name: &str, family: &FamilyDescriptor) -> Result<Reference> {
        let (mut totals, mut last_row) = (Totals::NONE, None::<Vec<u8>>);
        let audit = Audit::of(&self.name, self.size_bytes, host.storage.open(name), |_, cells| {
            let mut row = last_row.as_deref();
            for cell in cells {
                self.check_labels(*cell)?;
                // In any other family HBase too serves the reference itself.
                if family.is_mob && cell.is_mob_reference() {
                    let advice = "Move its table with `grampus import`, which fetches the values";
                    return Err(Error::Invalid(format!("{} refers to MOB files of HBase's. {advice}", self.name)));
                }
                totals.add(*cell, row.replace(cell.row()) != Some(cell.row()));
            }
            last_row = row.map(Vec::from);
            Ok(())
        })?;
        if let Some(flaw) = audit.flaws.first() {
            return Err(Error::corrupt(&self.name, flaw));
        }
        let family = &family.name;
        if audit.cell_count > 0 && audit.family != family {
            let (found, family) = (Escaped(&audit.family), Escaped(family));
            return Err(Error::Invalid(format!(
                "{} holds cells of the family '{found}', not of '{family}'",
                self.name
            )));
        }
        let summary = totals.summary(self.size_bytes, audit.first_row.into(), audit.last_row.into());
        Ok(Reference { created_at: host.env.now(), ..Reference::to_new(name.to_owned(), family.clone(), summary) })
    }
}
