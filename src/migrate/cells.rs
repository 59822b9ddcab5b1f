//! The two ways in which a file's contents move: block by block as they are, or cell by cell into a new file.

use std::ops::Bound;

use super::progress::Meter;
use crate::{
    cell::{Cell, Cursor, Direction, Io, Timestamp},
    error::Result,
    hfile::{self, FileCursor, Metadata, WriterOptions},
    region::{ForeignFile, Reference},
    schema::FamilyDescriptor,
    storage::Upload,
};

/// A window that stays in the processor's cache between the read, the checksum and the write.
const DISK_WINDOW_BYTES: usize = 1 << 20;
/// A bucket charges time and money by the request.
const REMOTE_WINDOW_BYTES: usize = 8 << 20;

pub struct InputFile {
    pub file: ForeignFile,
    pub metadata: Metadata,
    window_bytes: usize,
}

impl InputFile {
    pub fn open(file: ForeignFile, is_on_disk: bool) -> Result<Self> {
        let metadata = Metadata::read(&file.name, file.size_bytes, &*file.source)?;
        Ok(Self { file, metadata, window_bytes: if is_on_disk { DISK_WINDOW_BYTES } else { REMOTE_WINDOW_BYTES } })
    }

    /// Checks every checksum on the way, and makes the copy durable.
    pub fn copy(&self, mut upload: Box<dyn Upload>, meter: &mut Meter<'_>) -> Result<()> {
        let ForeignFile { name, size_bytes, source } = &self.file;
        let write = |bytes: &[u8]| upload.write(bytes).and_then(|()| meter.add(bytes.len()));
        hfile::copy_checked(name, *size_bytes, &**source, self.window_bytes, write)?;
        upload.finish()
    }

    /// Visits the cells in the reference's rows, saying of each whether it starts one. They count toward `meter`.
    pub fn visit(
        &self,
        rows: &Reference,
        meter: &mut Meter<'_>,
        mut visit: impl FnMut(Cell<'_>, bool) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = FileCursor::new(self.file.hfile(), Io::ReadUncached).reading_ahead(self.window_bytes as u64);
        cursor.seek_row(Bound::Included(&rows.first_row), Direction::Forward)?;
        while cursor.row().is_some_and(|row| !rows.ends_before(row)) {
            let mut row_bytes = 0;
            while let Some(cell) = cursor.cell() {
                visit(cell, row_bytes == 0)?;
                row_bytes += cell.key_value().len();
                cursor.advance()?;
            }
            meter.add(row_bytes)?;
            cursor.step_row(Direction::Forward)?;
        }
        Ok(())
    }

    /// For a file that takes this one's place.
    pub fn writer(&self, upload: Box<dyn Upload>, family: &FamilyDescriptor, now: Timestamp) -> hfile::Writer {
        let Metadata { has_tags, is_major, .. } = self.metadata;
        hfile::Writer::new(upload, WriterOptions { has_tags, is_major, create_time: now, ..family.writer_options() })
    }
}
