//! The one interface to sorted cells, in a memstore or in an HFile.
//!
//! Cursors move by row, and then by cell within the row. A merge therefore compares rows once a row and not once a
//! cell, and a reversed scan differs from a forward one only in how it finds the next row.

use std::{ops::Bound, time::Instant};

use super::{Cell, ColumnKey};
use crate::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Forward,
    Reverse,
}

/// What a read may do when it needs a block that is not cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Io {
    /// Fail with [`WouldBlock`](crate::error::Error::WouldBlock).
    CacheOnly,
    /// Until this time, read it and cache it if that is quick, because the kernel holds it. Otherwise fail likewise.
    ReadResident(Instant),
    /// Read it and cache it.
    Read,
    /// Read it and leave the cache alone, as for a client's `setCacheBlocks(false)`.
    ReadUncached,
}

impl Io {
    pub fn may_wait(self) -> bool {
        matches!(self, Self::Read | Self::ReadUncached)
    }
}

/// A position in the cells of one family. It starts on no row. After an error it must be dropped.
pub trait Cursor {
    /// The current row, even when its cells are used up; `None` past either end.
    fn row(&self) -> Option<&[u8]>;

    /// The current cell; `None` when the row has no more. Of equal keys, the newest write comes first.
    fn cell(&self) -> Option<Cell<'_>>;

    /// Moves to the row's next cell. There must be a current cell.
    fn advance(&mut self) -> Result<()>;

    /// Moves forward to the row's first cell at or after `key`. Never moves back, and never leaves the row.
    fn seek_in_row(&mut self, key: ColumnKey<'_>) -> Result<()>;

    /// Moves to the first cell of the neighbouring row, from anywhere in the current one. There must be one.
    fn step_row(&mut self, direction: Direction) -> Result<()>;

    /// Moves, from anywhere, to the first cell of the first row that a scan in `direction` from `start` would meet.
    fn seek_row(&mut self, start: Bound<&[u8]>, direction: Direction) -> Result<()>;
}
