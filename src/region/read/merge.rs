//! A family's memstores and files as one cursor. Rows are compared once a row, and cells only where several sources
//! hold the same row.

use std::{
    cmp::{Ordering, Reverse},
    ops::Bound,
    sync::Arc,
};

use smallvec::SmallVec;

use crate::{
    cell::{Cell, ColumnKey, Cursor, Direction, RowOrder, SequenceId},
    error::Result,
    region::{
        memstore::{Memstore, MemstoreCursor},
        reference::ReferenceCursor,
    },
};

pub enum Source {
    Memstore(MemstoreCursor),
    File(ReferenceCursor),
}

/// A call on a source's cursor, without `dyn`.
macro_rules! on_cursor {
    ($source:expr, $($call:tt)*) => {
        match $source {
            Source::Memstore(cursor) => cursor.$($call)*,
            Source::File(cursor) => cursor.$($call)*,
        }
    };
}

pub struct Merge {
    /// Newest first, which settles ties between equal keys with equal sequence ids.
    sources: Vec<Source>,
    /// The sources that are on some row, in the order in which the scan will meet their rows.
    by_row: SmallVec<[u32; 8]>,
    /// How many of those are on the current row.
    in_row: usize,
    /// The one that holds the current cell.
    current: usize,
    order: RowOrder,
    direction: Direction,
}

impl Merge {
    /// It is on no row until it has been given sources, and has sought.
    pub fn new(order: RowOrder, direction: Direction) -> Self {
        Self { sources: Vec::new(), by_row: SmallVec::new(), in_row: 0, current: 0, order, direction }
    }

    pub fn add_memstore(&mut self, memstore: &Arc<Memstore>) {
        if !memstore.is_empty() {
            self.sources.push(Source::Memstore(MemstoreCursor::new(memstore.clone())));
        }
    }

    pub fn add_file(&mut self, cursor: ReferenceCursor) {
        self.sources.push(Source::File(cursor));
    }

    /// Lets go of every source.
    pub fn clear(&mut self) {
        self.sources.clear();
        self.by_row.clear();
        self.in_row = 0;
    }

    pub fn seek_row(&mut self, start: Bound<&[u8]>) -> Result<()> {
        self.by_row = (0..self.sources.len() as u32).collect();
        let direction = self.direction;
        self.move_first(self.sources.len(), |source| on_cursor!(source, seek_row(start, direction)))
    }

    #[inline]
    pub fn row(&self) -> Option<&[u8]> {
        self.row_of(*self.by_row.first()?)
    }

    /// There must be a current row.
    #[inline(always)]
    pub fn cell(&self) -> Option<Cell<'_>> {
        on_cursor!(&self.sources[self.current], cell())
    }

    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        on_cursor!(&mut self.sources[self.current], advance())?;
        if self.in_row > 1 {
            self.pick_cell();
        }
        Ok(())
    }

    pub fn seek_in_row(&mut self, key: ColumnKey<'_>) -> Result<()> {
        for &index in &self.by_row[..self.in_row] {
            on_cursor!(&mut self.sources[index as usize], seek_in_row(key))?;
        }
        self.pick_cell();
        Ok(())
    }

    /// Moves toward `key`, by at least one cell, but never past a family marker.
    pub fn approach(&mut self, key: ColumnKey<'_>) -> Result<()> {
        match &mut self.sources[self.current] {
            Source::Memstore(cursor) if !cursor.may_meet_family_markers() => cursor.seek_in_row(key)?,
            source => on_cursor!(source, advance())?,
        }
        self.pick_cell();
        Ok(())
    }

    #[inline]
    pub fn step_row(&mut self) -> Result<()> {
        let direction = self.direction;
        self.move_first(self.in_row, |source| on_cursor!(source, step_row(direction)))
    }

    /// Moves on to `row`, or to the first row past it. Never moves back.
    pub fn skip_to_row(&mut self, row: &[u8]) -> Result<()> {
        let (order, direction) = (self.order, self.direction);
        let is_behind = |at: Option<&[u8]>| at.is_some_and(|at| compare_rows(order, direction, at, row).is_lt());
        let behind = self.by_row.partition_point(|&index| is_behind(self.row_of(index)));
        if behind == 0 {
            return Ok(());
        }
        self.move_first(behind, |source| {
            // The row wanted is often the next, and a step is much cheaper than a search.
            on_cursor!(&mut *source, step_row(direction))?;
            if is_behind(on_cursor!(&*source, row())) {
                on_cursor!(source, seek_row(Bound::Included(row), direction))?;
            }
            Ok(())
        })
    }

    /// Moves the first `count` sources of `by_row` to other rows, and puts them back in order.
    #[inline]
    fn move_first(&mut self, count: usize, mut step: impl FnMut(&mut Source) -> Result<()>) -> Result<()> {
        for place in (0..count).rev() {
            let index = self.by_row[place];
            step(&mut self.sources[index as usize])?;
            let Some(row) = self.row_of(index) else {
                self.by_row.remove(place);
                continue;
            };
            let is_before = |other: &u32| {
                self.row_of(*other).is_some_and(|other| compare_rows(self.order, self.direction, other, row).is_lt())
            };
            let later = &self.by_row[place + 1..];
            if later.first().is_some_and(is_before) {
                let passed = 1 + later[1..].partition_point(is_before);
                self.by_row[place..=place + passed].rotate_left(1);
            }
        }
        self.in_row = match &self.by_row[..] {
            [] => 0,
            [_] => 1,
            [first, rest @ ..] => {
                let row = self.row_of(*first);
                1 + rest.iter().take_while(|&&other| self.row_of(other) == row).count()
            }
        };
        self.pick_cell();
        Ok(())
    }

    #[inline]
    fn pick_cell(&mut self) {
        let Some((&first, rest)) = self.by_row[..self.in_row].split_first() else { return };
        self.current = first as usize;
        if rest.is_empty() {
            return;
        }
        let mut least = None;
        for index in self.by_row[..self.in_row].iter().map(|index| *index as usize) {
            if let Some(cell) = on_cursor!(&self.sources[index], cell())
                && least.is_none_or(|other| rank(index, cell) < rank(self.current, other))
            {
                (self.current, least) = (index, Some(cell));
            }
        }
    }

    #[inline]
    fn row_of(&self, index: u32) -> Option<&[u8]> {
        on_cursor!(&self.sources[index as usize], row())
    }
}

/// The order of the cells of one row, given their sources.
#[inline(always)]
fn rank(source: usize, cell: Cell<'_>) -> (ColumnKey<'_>, Reverse<SequenceId>, usize) {
    (cell.column_key(), Reverse(cell.sequence()), source)
}

/// The order in which a scan meets two rows.
#[inline]
pub fn compare_rows(order: RowOrder, direction: Direction, left: &[u8], right: &[u8]) -> Ordering {
    match direction {
        Direction::Forward => order.compare(left, right),
        Direction::Reverse => order.compare(right, left),
    }
}
