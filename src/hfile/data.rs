//! Data blocks in their plain layout, which is how the cache holds them whatever their encoding:
//!
//! ```text
//! | key_value | tags_len: u16 | tags | sequence id: vlong | ...      tags and ids only if the file has them
//! ```
//!
//! HBase walks such a block from its start. We note where each cell and row begins while checking it, and search.

use std::cmp::Ordering;
use std::ops::Range;

use bytes::{BufMut, Bytes};

use super::input::{Input, put_vlong};
use super::prefixes::RowPrefixes;
use crate::cell::{Cell, ColumnKey, MAX_PREFETCH_BYTES, SequenceId, compare_bytes, prefetch};

/// The lengths of the key, the value and the row.
const BEFORE_ROW: u32 = 10;

/// What follows each `key_value` of a file.
#[derive(Clone, Copy, Debug)]
pub struct CellFormat {
    pub has_tags: bool,
    pub has_sequence: bool,
}

impl CellFormat {
    #[inline]
    pub fn put(self, out: &mut Vec<u8>, cell: Cell<'_>) {
        out.extend_from_slice(cell.key_value());
        self.put_suffix(out, cell.tags(), cell.sequence());
    }

    #[inline]
    pub fn put_suffix(self, out: &mut Vec<u8>, tags: &[u8], sequence: SequenceId) {
        if self.has_tags {
            out.put_u16(tags.len() as u16);
            out.extend_from_slice(tags);
        }
        if self.has_sequence {
            put_vlong(out, sequence.0);
        }
    }

    #[inline]
    pub fn read<'a>(self, input: &mut Input<'a>) -> Option<Cell<'a>> {
        let key_value = input.take(Cell::measure(input.0)?)?;
        let tags_len = if self.has_tags { input.u16()? } else { 0 };
        Some(Cell::new(key_value, input.take(tags_len)?, self.read_sequence(input)?))
    }

    #[inline]
    pub fn read_sequence(self, input: &mut Input<'_>) -> Option<SequenceId> {
        if self.has_sequence { input.vlong().map(SequenceId) } else { Some(SequenceId(0)) }
    }
}

/// At least one cell, all well formed, with their rows in order. Cells and rows are numbered from 0.
pub struct DataBlock {
    bytes: Bytes,
    has_tags: bool,
    cells: Box<[CellSlot]>,
    rows: Box<[RowSlot]>,
    prefixes: RowPrefixes,
}

/// The span of a `key_value` in the block's bytes.
struct CellSlot {
    start: u32,
    end: u32,
    sequence: SequenceId,
}

/// The span of a row's key, so that a search need not go through the row's cells; and which cells those are.
struct RowSlot {
    key: Range<u32>,
    cells: Range<u32>,
}

impl DataBlock {
    pub fn parse(bytes: Bytes, format: CellFormat) -> Option<Self> {
        let (mut cells, mut rows) = (Vec::with_capacity(bytes.len() / 64), Vec::<RowSlot>::with_capacity(64));
        let (mut input, mut previous_row) = (Input(&bytes), None);
        while !input.is_empty() {
            let (start, number) = ((bytes.len() - input.0.len()) as u32, cells.len() as u32);
            let cell = format.read(&mut input)?;
            cells.push(CellSlot { start, end: start + cell.key_value().len() as u32, sequence: cell.sequence() });
            let row = cell.row();
            match previous_row.replace(row).map_or(Ordering::Less, |previous| compare_bytes(previous, row)) {
                Ordering::Less => {
                    let key = start + BEFORE_ROW..start + BEFORE_ROW + row.len() as u32;
                    rows.push(RowSlot { key, cells: number..number + 1 });
                }
                Ordering::Equal => rows.last_mut()?.cells.end += 1,
                Ordering::Greater => return None,
            }
        }
        let prefixes = RowPrefixes::new(rows.len(), |number| &bytes[widen(&rows[number].key)]);
        let block = Self { prefixes, bytes, has_tags: format.has_tags, cells: cells.into(), rows: rows.into() };
        (block.cell_count() > 0).then_some(block)
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.cells) + self.rows.len() * (size_of::<RowSlot>() + size_of::<u32>())
    }

    #[inline]
    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    #[inline]
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    pub fn cell(&self, number: usize) -> Cell<'_> {
        self.cell_in(&self.cells[number])
    }

    /// The cell that lies this share of the way through the block's bytes.
    pub fn cell_at(&self, share: f64) -> Cell<'_> {
        let offset = (share * self.bytes.len() as f64) as u32;
        self.cell(self.cells.partition_point(|slot| slot.start <= offset) - 1)
    }

    #[inline]
    pub fn row(&self, number: usize) -> &[u8] {
        self.row_in(&self.rows[number])
    }

    #[inline]
    pub fn cells_of(&self, row: usize) -> Range<usize> {
        widen(&self.rows[row].cells)
    }

    /// How many rows, from the first, `is_before` accepts. It must accept those before `near`, and none after.
    #[inline]
    pub fn count_rows(&self, near: Option<&[u8]>, is_before: impl Fn(&[u8]) -> bool) -> usize {
        if size_of_val(&*self.rows) <= MAX_PREFETCH_BYTES / 2 {
            prefetch(self.rows.as_ptr(), size_of_val(&*self.rows));
        }
        let unsure = near.map_or(0..self.rows.len(), |row| self.prefixes.around(row));
        self.prefetch_row(unsure.start, usize::MAX);
        unsure.start + self.rows[unsure].partition_point(|slot| is_before(self.row_in(slot)))
    }

    /// How many bytes of a row lie before one of its cells, or before their end.
    #[inline]
    pub fn bytes_before(&self, row: usize, cell: usize) -> usize {
        let end = self.cells.get(cell).map_or(self.bytes.len(), |slot| slot.start as usize);
        end - (self.rows[row].key.start - BEFORE_ROW) as usize
    }

    /// Has the processor fetch the start of a row, if there is such a row.
    #[inline]
    pub fn prefetch_row(&self, row: usize, bytes: usize) {
        let Some(slot) = self.rows.get(row) else { return };
        let start = (slot.key.start - BEFORE_ROW) as usize;
        let end = self.rows.get(row + 1).map_or(self.bytes.len(), |next| next.key.start as usize);
        prefetch(
            self.cells.as_ptr().wrapping_add(slot.cells.start as usize),
            size_of::<CellSlot>() * slot.cells.len().min(12),
        );
        prefetch(self.bytes.as_ptr().wrapping_add(start), bytes.min(end - start));
    }

    /// The first of `cells`, all of one row, that is at or after `key`; or their end.
    #[inline]
    pub fn find_column(&self, cells: Range<usize>, key: ColumnKey<'_>) -> usize {
        let is_before = |slot: &CellSlot| self.cell_in(slot).column_key() < key;
        let slots = &self.cells[cells.clone()];
        // Most seeks are for the next column, a cell or two away.
        let (near, far) = slots.split_at(slots.len().min(2));
        let near_by = near.iter().position(|slot| !is_before(slot));
        cells.start + near_by.unwrap_or_else(|| near.len() + far.partition_point(is_before))
    }

    #[inline(always)]
    fn cell_in(&self, slot: &CellSlot) -> Cell<'_> {
        let (start, end) = (slot.start as usize, slot.end as usize);
        let mut tags: &[u8] = &[];
        if self.has_tags {
            let len = usize::from(u16::from_be_bytes([self.bytes[end], self.bytes[end + 1]]));
            tags = &self.bytes[end + 2..end + 2 + len];
        }
        Cell::new(&self.bytes[start..end], tags, slot.sequence)
    }

    #[inline]
    fn row_in(&self, slot: &RowSlot) -> &[u8] {
        &self.bytes[widen(&slot.key)]
    }
}

#[inline]
fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
