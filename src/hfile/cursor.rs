//! A [`Cursor`] over one file.
//!
//! Within a block, moving is arithmetic on three numbers. A row may span many blocks; the cursor then stays in the
//! last that it has needed, and asks the index whether the row goes on before it loads another.

use std::ops::{Bound, Range};
use std::sync::Arc;

use super::HFile;
use super::data::DataBlock;
use super::index_path::IndexPath;
use super::key::Boundary;
use super::read_ahead::ReadAhead;
use crate::cell::{Cell, ColumnKey, Cursor, Direction, Io, compare_bytes};
use crate::error::Result;

const ROWS_AHEAD: isize = 3;
/// Of a usual cell.
const KEY_BYTES: usize = 64;

pub struct FileCursor {
    /// `None` when on no row.
    block: Option<Arc<DataBlock>>,
    /// The current row's number in `block`.
    row: usize,
    /// That row's cells in `block` that are still to come. Empty only if it has no more in the file.
    cells: Range<usize>,
    /// Between calls it leads to `block`, which lies at `block_offset`.
    path: IndexPath,
    block_offset: u64,
    file: Arc<HFile>,
    io: Io,
    reads: ReadAhead,
}

impl FileCursor {
    pub fn new(file: Arc<HFile>, io: Io) -> Self {
        let (path, reads) = Default::default();
        Self { block: None, row: 0, cells: 0..0, path, block_offset: 0, file, io, reads }
    }

    /// Lets a run of neighbouring reads grow to no more than this, even if its storage would like more.
    pub fn reading_ahead(mut self, bytes: u64) -> Self {
        self.reads = ReadAhead::up_to(bytes);
        self
    }

    #[inline]
    fn block(&self) -> &Arc<DataBlock> {
        self.block.as_ref().expect("the cursor is on a row")
    }

    #[inline]
    fn enter_row(&mut self, row: usize) {
        (self.row, self.cells) = (row, self.block().cells_of(row));
    }

    /// Moves to no row, and frees what it has read.
    pub fn leave(&mut self) {
        (self.block, self.cells) = (None, 0..0);
        self.reads.forget();
    }

    /// Takes up the block that the path has moved to.
    fn load(&mut self) -> Result<&DataBlock> {
        let extent = self.path.extent();
        if self.block.is_none() || self.block_offset != extent.offset {
            self.block = Some(self.file.data_block(extent, self.io, &mut self.reads)?);
            self.block_offset = extent.offset;
        }
        Ok(self.block())
    }

    /// Moves to the nearest row of the neighbouring block, or off the end of the file.
    fn step_block(&mut self, direction: Direction) -> Result<()> {
        if self.path.step(&self.file, self.io, direction)? {
            let last_row = self.load()?.row_count() - 1;
            self.enter_row(if direction == Direction::Forward { 0 } else { last_row });
        } else {
            self.leave();
        }
        Ok(())
    }

    /// Finds the gap after the rows that `is_before` accepts, and moves to the row on its side of `direction`.
    /// `starts_before` picks the block. Going in reverse, the row may be entered after its start.
    fn seek_gap(
        &mut self,
        direction: Direction,
        near: Option<&[u8]>,
        starts_before: impl Fn(Boundary<'_>) -> bool,
        is_before: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        if !self.path.seek(&self.file, self.io, near, starts_before)? {
            return Ok(());
        }
        let block = self.load()?;
        let gap = block.count_rows(near, is_before);
        match direction {
            Direction::Forward if gap < block.row_count() => self.enter_row(gap),
            Direction::Reverse if gap > 0 => self.enter_row(gap - 1),
            _ => self.step_block(direction)?,
        }
        Ok(())
    }

    /// Having entered a row from behind, goes back to its start if that may be in an earlier block.
    fn rewind_row(&mut self) -> Result<()> {
        match &self.block {
            Some(block) if self.row == 0 && !self.path.boundary().precedes(block.row(0), ColumnKey::first(&[])) => {
                let block = block.clone();
                self.seek_row(Bound::Included(block.row(0)), Direction::Forward)
            }
            _ => Ok(()),
        }
    }

    /// Where the next block starts, if the index allows that the row goes on there.
    fn continuation(&self) -> Option<Boundary<'_>> {
        self.path.next_boundary().filter(|next| next.row() == self.block().row(self.row))
    }

    /// While the row's cells have run out with the block, follows it into later ones as far as `key`.
    #[cold]
    fn follow_row(&mut self, key: ColumnKey<'_>) -> Result<()> {
        while self.cells.is_empty()
            && let Some(next) = self.continuation()
        {
            let row = next.row();
            // Moves a copy, because if the row is not there after all the cursor must stay on it.
            let mut path = self.path.clone();
            if next.precedes(row, key) {
                path.seek(&self.file, self.io, Some(row), |boundary| boundary.precedes(row, key))?;
            } else {
                path.step(&self.file, self.io, Direction::Forward)?;
            }
            let extent = path.extent();
            if extent.offset <= self.block_offset {
                return Err(self.file.damaged(extent, "is out of order in the index"));
            }
            let block = self.file.data_block(extent, self.io, &mut self.reads)?;
            if block.row(0) != self.block().row(self.row) {
                break;
            }
            let cells = block.cells_of(0);
            (self.row, self.cells) = (0, block.find_column(cells.clone(), key)..cells.end);
            (self.block, self.block_offset, self.path) = (Some(block), extent.offset, path);
        }
        Ok(())
    }

    #[cold]
    fn step_row_far(&mut self, direction: Direction) -> Result<()> {
        match direction {
            Direction::Forward if self.continuation().is_none() => self.step_block(direction),
            Direction::Reverse if self.row > 0 => {
                self.enter_row(self.row - 1);
                self.rewind_row()
            }
            _ => {
                let block = self.block().clone();
                self.seek_row(Bound::Excluded(block.row(self.row)), direction)
            }
        }
    }
}

impl Cursor for FileCursor {
    #[inline]
    fn row(&self) -> Option<&[u8]> {
        Some(self.block.as_ref()?.row(self.row))
    }

    #[inline(always)]
    fn cell(&self) -> Option<Cell<'_>> {
        if self.cells.is_empty() { None } else { Some(self.block.as_ref()?.cell(self.cells.start)) }
    }

    #[inline]
    fn advance(&mut self) -> Result<()> {
        debug_assert!(!self.cells.is_empty(), "advanced past the end of a row");
        self.cells.start += 1;
        if self.cells.start == self.block().cell_count() { self.follow_row(ColumnKey::first(&[])) } else { Ok(()) }
    }

    #[inline]
    fn seek_in_row(&mut self, key: ColumnKey<'_>) -> Result<()> {
        if self.cells.is_empty() {
            return Ok(());
        }
        self.cells.start = self.block().find_column(self.cells.clone(), key);
        if self.cells.start == self.block().cell_count() { self.follow_row(key) } else { Ok(()) }
    }

    #[inline]
    fn step_row(&mut self, direction: Direction) -> Result<()> {
        // A scan will likely read as much of a later row as it has of this one.
        let (block, step) = (self.block(), if direction == Direction::Forward { ROWS_AHEAD } else { -ROWS_AHEAD });
        block.prefetch_row(
            self.row.wrapping_add_signed(step),
            block.bytes_before(self.row, self.cells.start) + KEY_BYTES,
        );
        match direction {
            Direction::Forward if self.row + 1 < self.block().row_count() => self.enter_row(self.row + 1),
            Direction::Reverse if self.row > 1 => self.enter_row(self.row - 1),
            _ => self.step_row_far(direction)?,
        }
        Ok(())
    }

    fn seek_row(&mut self, start: Bound<&[u8]>, direction: Direction) -> Result<()> {
        use Direction::{Forward, Reverse};
        let is_before = |row: &[u8]| match (start, direction) {
            (Bound::Unbounded, _) => direction == Reverse,
            (Bound::Included(start), Forward) | (Bound::Excluded(start), Reverse) => compare_bytes(row, start).is_lt(),
            (Bound::Excluded(start), Forward) | (Bound::Included(start), Reverse) => compare_bytes(row, start).is_le(),
        };
        let starts_before = |boundary: Boundary<'_>| match (start, direction) {
            // A block that starts exactly at the wanted row spares us the one before it.
            (Bound::Included(start), Forward) => boundary.precedes(start, ColumnKey::first(&[])),
            _ => is_before(boundary.row()),
        };
        let near = if let Bound::Included(row) | Bound::Excluded(row) = start { Some(row) } else { None };
        self.seek_gap(direction, near, starts_before, is_before)?;
        if direction == Reverse { self.rewind_row() } else { Ok(()) }
    }
}
