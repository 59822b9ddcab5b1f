//! What a filter says of a cell, and how the answers of several filters combine.

use std::cmp::{Ordering, Reverse};

use bytes::Bytes;

use crate::cell::{Cell, Direction, LATEST, Timestamp, compare_bytes};

/// HBase's `Filter.ReturnCode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Include,
    IncludeAndNextColumn,
    IncludeAndNextRow,
    Skip,
    NextColumn,
    /// Passes over the rest of the row in this family only.
    NextRow,
    /// Passes over everything before the filter's [`Hint`].
    Seek,
}

/// How much a verdict is sure to leave behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stride {
    Cell,
    Column,
    Row,
}

impl Verdict {
    #[inline]
    pub fn includes(self) -> bool {
        matches!(self, Self::Include | Self::IncludeAndNextColumn | Self::IncludeAndNextRow)
    }

    #[inline]
    pub(super) fn stride(self) -> Stride {
        match self {
            Self::Include | Self::Skip | Self::Seek => Stride::Cell,
            Self::IncludeAndNextColumn | Self::NextColumn => Stride::Column,
            Self::IncludeAndNextRow | Self::NextRow => Stride::Row,
        }
    }

    #[inline]
    pub(super) fn new(includes: bool, stride: Stride) -> Self {
        match (includes, stride) {
            (true, Stride::Cell) => Self::Include,
            (true, Stride::Column) => Self::IncludeAndNextColumn,
            (true, Stride::Row) => Self::IncludeAndNextRow,
            (false, Stride::Cell) => Self::Skip,
            (false, Stride::Column) => Self::NextColumn,
            (false, Stride::Row) => Self::NextRow,
        }
    }

    /// Includes the cell, or else passes over `stride`.
    #[inline]
    pub(super) fn include_if(passes: bool, stride: Stride) -> Self {
        if passes { Self::Include } else { Self::new(false, stride) }
    }

    /// What either filter passes over is lost to both.
    #[inline]
    pub(super) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Seek, _) | (_, Self::Seek) => Self::Seek,
            _ => Self::new(self.includes() && other.includes(), self.stride().max(other.stride())),
        }
    }

    /// Only what both filters pass over may be left out.
    #[inline]
    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Seek, Self::Seek) => Self::Seek,
            _ => Self::new(self.includes() || other.includes(), self.stride().min(other.stride())),
        }
    }
}

/// The next place at which a filter might include a cell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// The first cell of this row, or of the next one in the scan's direction.
    Row(Bytes),
    /// The first cell at or after this key, in the current row and family.
    Column { qualifier: Bytes, timestamp: Timestamp },
}

impl Hint {
    pub(super) fn column(qualifier: &Bytes) -> Self {
        Self::Column { qualifier: qualifier.clone(), timestamp: LATEST }
    }

    /// Where the hint points, given the place for which it was asked.
    pub(super) fn resolve<'a>(&'a self, from: Place<'a>) -> Place<'a> {
        match self {
            Self::Row(row) => Place { row, family: &[], qualifier: &[], timestamp: LATEST },
            Self::Column { qualifier, timestamp } => Place { qualifier, timestamp: *timestamp, ..from },
        }
    }
}

/// Where a cell is, or would be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: Timestamp,
}

impl<'a> Place<'a> {
    #[inline]
    pub fn of(cell: Cell<'a>) -> Self {
        Self { row: cell.row(), family: cell.family(), qualifier: cell.qualifier(), timestamp: cell.timestamp() }
    }

    /// The order in which a scan meets places: a reversed scan still reads each row from its first cell.
    ///
    /// HBase's `FilterListBase.compareCell` reverses the order within a row too, so its reversed `MUST_PASS_ONE`
    /// never hears again from a member that has hinted at a column, and loses that member's cells.
    pub fn compare(self, other: Self, direction: Direction) -> Ordering {
        let in_row = |place: Self| (place.family, place.qualifier, Reverse(place.timestamp));
        along(direction, compare_bytes(self.row, other.row)).then_with(|| in_row(self).cmp(&in_row(other)))
    }
}

/// Turns the byte order of two rows into the order in which a scan meets them.
#[inline]
pub(super) fn along(direction: Direction, order: Ordering) -> Ordering {
    match direction {
        Direction::Forward => order,
        Direction::Reverse => order.reverse(),
    }
}

/// What is returned in place of a cell's value. A rewritten cell also loses its tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    Unchanged,
    EmptyValue,
    /// This number, as four big-endian bytes.
    ValueLength(u32),
}
