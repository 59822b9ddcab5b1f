//! Checks every byte of a file that can be checked, and hands over each cell that can be trusted.
//!
//! It reads the blocks in order, so a damaged index or tail costs no cell, and walks the index beside them.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::block::{BlockKind, Extent, Frame};
use super::blocks_in_order::{BlocksInOrder, Found};
use super::description::Trailer;
use super::index_path::IndexPath;
use super::layout::{Layout, OUT_OF_ORDER, cells_of, may_follow};
use super::tail::{TRAILER_LEN, decompressor_of};
use super::{BlockCache, HFile};
use crate::cell::{Cell, Direction, Io, SequenceId};
use crate::error::{Error, Result};
use crate::storage::ReadAt;

/// For the index and bloom blocks in hand.
const CACHE_BYTES: u64 = 2 << 20;

#[derive(Debug, Default)]
pub struct Audit {
    /// Each completes the sentence "the file is damaged: ...". Empty for a sound file.
    pub flaws: Vec<String>,
    /// The runs of cells that cannot be read.
    pub holes: Vec<Hole>,
    pub cell_count: u64,
    /// How many cells the trailer says that there are.
    pub stated_cell_count: Option<u64>,
    /// Of the cells that can be read.
    pub family: Bytes,
    pub first_row: Bytes,
    pub last_row: Bytes,
    pub has_tags: bool,
    pub max_sequence: SequenceId,
    /// How many intact blocks there are of each kind, and their size.
    pub blocks: BTreeMap<&'static str, (u64, u64)>,
}

/// The rows of the readable cells on either side, which may have lost cells too. `None` at an end of the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hole {
    pub from_row: Option<Bytes>,
    pub to_row: Option<Bytes>,
}

struct Auditor {
    audit: Audit,
    file: HFile,
    layout: Option<Layout>,
    /// Leads to the last data block, until anything is found amiss.
    path: Option<IndexPath>,
    /// The offset and last `key_value` of the last readable data block.
    last: Option<(u64, Vec<u8>)>,
    /// Whether anything has been skipped since, that could have been a data block.
    has_skipped: bool,
    is_past_data: bool,
}

impl Audit {
    /// `visit` gets the offset that has been reached, and the cells of the block that ends there, if it has any. Fails
    /// only if `visit` or storage does, or if the file uses something that Grampus lacks.
    pub fn of(
        name: &str,
        size_bytes: u64,
        source: Arc<dyn ReadAt>,
        mut visit: impl FnMut(u64, &[Cell<'_>]) -> Result<()>,
    ) -> Result<Self> {
        let file = HFile::new(name.into(), size_bytes, source.clone(), Arc::new(BlockCache::new(CACHE_BYTES)));
        let trailer = Trailer::read(name, size_bytes, &*source)
            .and_then(|trailer| decompressor_of(name, &trailer.fields).map(|_| trailer));
        let (audit, path, last) = (Self::default(), Some(IndexPath::default()), None);
        let mut auditor = Auditor { audit, file, layout: None, path, last, has_skipped: false, is_past_data: false };
        let layout =
            auditor.file.tail(Io::Read).map(|tail| Layout { decompressor: tail.decompressor, codec: tail.codec });
        auditor.layout = match (layout, &trailer) {
            // The trailer has no checksum, so damage there may look like a feature that we lack.
            (Err(error @ Error::Unimplemented(_)), Err(_)) => auditor.note(Err(Error::corrupt(name, error)))?,
            (layout, _) => auditor.note(layout)?,
        };
        let trailer = match trailer {
            Err(Error::Corrupt { .. } | Error::Unimplemented(_)) => None,
            trailer => Some(trailer?),
        };

        // A file that has no trailer may have been cut short, and have blocks to its very end.
        let end = size_bytes - if trailer.is_some() { TRAILER_LEN as u64 } else { 0 };
        let mut blocks = BlocksInOrder::new(&*source, end);
        while let Some(found) = blocks.next()? {
            match found {
                Found::Block { extent, kind, frame } => {
                    let (count, bytes) = auditor.audit.blocks.entry(kind).or_default();
                    (*count, *bytes) = (*count + 1, *bytes + u64::from(extent.len));
                    auditor.take_block(extent, &frame, &mut visit)?;
                }
                Found::Damage(range, _) if trailer.is_none() && range.end == end && auditor.is_past_data => {}
                Found::Damage(range, why) => auditor.skip(range.start, why),
            }
        }
        visit(size_bytes, &[])?;
        auditor.finish(trailer)
    }
}

impl Auditor {
    fn take_block(
        &mut self,
        extent: Extent,
        frame: &Frame<'_>,
        visit: &mut impl FnMut(u64, &[Cell<'_>]) -> Result<()>,
    ) -> Result<()> {
        let Some(kind) = frame.data_kind() else {
            self.is_past_data |= frame.is(BlockKind::RootIndex) || frame.is(BlockKind::FileInfo);
            return Ok(());
        };
        self.layout = self.layout.or_else(|| Layout::of_block(frame, kind));
        let plain =
            self.layout.ok_or("is malformed").and_then(|layout| Ok((layout.decode(frame)?, layout.codec.format)));
        let last = self.last.take();
        let last_cell = last.as_ref().map(|(_, key_value)| Cell::new(key_value, &[], SequenceId(0)));
        let follows = |cells: &[Cell<'_>]| last_cell.is_none_or(|last| may_follow(last, cells[0]));
        let cells = match plain.as_ref().map_err(|why| *why).and_then(|(plain, format)| cells_of(plain, *format)) {
            Ok(cells) if follows(&cells) => cells,
            outcome => {
                self.last = last;
                self.skip(extent.offset, outcome.err().unwrap_or(OUT_OF_ORDER));
                return Ok(());
            }
        };
        let (first, newest) = (cells[0], cells[cells.len() - 1]);
        if self.has_skipped && frame.previous != last.as_ref().map(|(offset, _)| *offset) {
            self.audit.holes.push(Hole { from_row: last_cell.map(row_of), to_row: Some(row_of(first)) });
        }
        let indexed = self.check_index(extent, last_cell, first);
        self.note(indexed)?;

        let audit = &mut self.audit;
        if last.is_none() {
            (audit.family, audit.first_row) = (Bytes::copy_from_slice(first.family()), row_of(first));
        }
        audit.last_row = row_of(newest);
        audit.cell_count += cells.len() as u64;
        for cell in &cells {
            audit.has_tags |= !cell.tags().is_empty();
            audit.max_sequence = audit.max_sequence.max(cell.sequence());
        }
        (self.last, self.has_skipped) = (Some((extent.offset, newest.key_value().to_vec())), false);
        visit(extent.end(), &cells)
    }

    /// Checks that the index and the bloom filter lead to the block that starts with `first`.
    fn check_index(&mut self, extent: Extent, before: Option<Cell<'_>>, first: Cell<'_>) -> Result<()> {
        let (Some(path), file) = (&mut self.path, &self.file) else { return Ok(()) };
        let is_there = match before {
            None => path.seek(file, Io::Read, None, |_| false)?,
            Some(_) => path.step(file, Io::Read, Direction::Forward)?,
        };
        let lies_between = || {
            let boundary = path.boundary();
            boundary.row() <= first.row()
                && !before.is_some_and(|cell| boundary.precedes(cell.row(), cell.column_key()))
        };
        if !is_there || path.extent() != extent || !lies_between() {
            return Err(file.damaged(extent, "is not where the index says"));
        }
        if !file.may_contain(first.row(), &[], Io::Read)? {
            return Err(file.damaged(extent, "has a row that the bloom filter denies"));
        }
        Ok(())
    }

    fn finish(mut self, trailer: Option<Trailer>) -> Result<Audit> {
        let last_offset = self.last.as_ref().map(|(offset, _)| *offset);
        let ends_whole = trailer.as_ref().is_some_and(|trailer| trailer.last_data_block() == last_offset);
        if !ends_whole && (self.has_skipped || !self.is_past_data) {
            let from_row = last_offset.map(|_| self.audit.last_row.clone());
            self.audit.holes.push(Hole { from_row, to_row: None });
        }
        self.audit.stated_cell_count = trailer.as_ref().map(|trailer| trailer.fields.entry_count());
        if let (Some(path), Some(trailer)) = (&self.path, trailer) {
            if last_offset.is_some() && path.next_boundary().is_some() {
                self.add_flaw("its index names blocks that it lacks".into());
            } else if !(ends_whole && trailer.is_padded && self.audit.stated_cell_count == Some(self.audit.cell_count))
            {
                self.add_flaw("its trailer does not agree with its blocks".into());
            }
        }
        Ok(self.audit)
    }

    fn skip(&mut self, offset: u64, why: &str) {
        self.has_skipped |= !self.is_past_data;
        self.add_flaw(format!("the block at offset {offset} {why}"));
    }

    /// Keeps damage as a flaw, and passes on any other error.
    fn note<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(Error::Corrupt { detail, .. }) => {
                self.add_flaw(detail);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn add_flaw(&mut self, flaw: String) {
        self.path = None;
        // The walk through the index may have met the block first.
        if self.audit.flaws.first() != Some(&flaw) {
            self.audit.flaws.push(flaw);
        }
    }
}

fn row_of(cell: Cell<'_>) -> Bytes {
    Bytes::copy_from_slice(cell.row())
}
