//! A family's unflushed cells: a skip list of rows, each holding a skip list of its cells.
//!
//! The second level makes a put of ten cells cost one search among all rows and not ten, and lets a cursor leave a
//! row without looking at the rest of it. There is one writer at a time, and readers take no lock.

mod arena;
mod skip_list;

use std::{
    ops::Bound,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;

use self::{
    arena::Arena,
    skip_list::{Node, SkipList},
};
use super::Gauge;
use crate::{
    cell::{Cell, ColumnKey, Cursor, Direction, Kind, LATEST, RowOrder, SequenceId, Timestamp, prefetch},
    error::Result,
};

/// A row node's bytes are the row.
type Rows = SkipList<RowHeader, 13>;
/// A cell node's bytes are its `key_value`, then its tags.
type Cells = SkipList<CellHeader, 8>;

/// About what a cell's node takes beside its bytes.
const NODE_BYTES: usize = 40;

struct RowHeader {
    /// It lives as long as the memstore.
    cells: &'static Cells,
    /// About the size of the cells of the row's first write, which follow that list in memory.
    first_write_bytes: usize,
}

impl RowHeader {
    #[inline]
    fn prefetch(&self) {
        prefetch(self.cells, size_of::<Cells>() + self.first_write_bytes);
    }
}

struct CellHeader {
    sequence: SequenceId,
    key_value_len: usize,
}

#[inline]
fn cell_of(node: Node<'_, CellHeader>) -> Cell<'_> {
    let (key_value, tags) = node.bytes().split_at(node.value().key_value_len);
    Cell::new(key_value, tags, node.value().sequence)
}

pub struct Memstore {
    rows: Rows,
    order: RowOrder,
    has_family_markers: AtomicBool,
    writer: Mutex<Writer>,
}

struct Writer {
    /// Apart from the cells, the nodes of `rows` are few enough to stay in the processor's caches.
    row_arena: Arena,
    cell_arena: Arena,
    totals: Totals,
}

impl Writer {
    fn used_bytes(&self) -> usize {
        self.row_arena.used_bytes() + self.cell_arena.used_bytes()
    }
}

/// Of all that has been inserted.
#[derive(Clone, Copy)]
pub struct Totals {
    pub bytes: usize,
    pub rows: u64,
    pub cells: u64,
    pub markers: u64,
    pub has_tags: bool,
    pub earliest_put: Timestamp,
    /// Of the cells with a TTL of their own.
    pub first_expiry: Timestamp,
}

impl Totals {
    const NONE: Self =
        Self { bytes: 0, rows: 0, cells: 0, markers: 0, has_tags: false, earliest_put: LATEST, first_expiry: LATEST };

    #[inline]
    fn add(&mut self, cell: Cell<'_>, key: ColumnKey<'_>) {
        self.cells += 1;
        if key.kind == Kind::Put as u8 {
            self.earliest_put = self.earliest_put.min(key.timestamp);
        } else {
            self.markers += 1;
        }
        if !cell.tags().is_empty() {
            (self.has_tags, self.first_expiry) = (true, self.first_expiry.min(cell.expiry().unwrap_or(LATEST)));
        }
    }
}

impl Memstore {
    /// Allocates nothing until the first insert. What it allocates counts on `gauge` until it is dropped.
    pub fn new(order: RowOrder, gauge: Arc<Gauge>) -> Self {
        Self {
            rows: Rows::default(),
            order,
            has_family_markers: false.into(),
            writer: Mutex::new(Writer {
                row_arena: Arena::new(gauge.clone()),
                cell_arena: Arena::new(gauge),
                totals: Totals::NONE,
            }),
        }
    }

    /// Adds cells of one row, and returns the bytes that they took. Of cells with equal keys and sequence ids, the
    /// last one given wins, provided that all of a write's runs are inserted last run first.
    pub fn insert(&self, cells: &[Cell<'_>], sequence: SequenceId) -> usize {
        let Some(row) = cells.first().map(|cell| cell.row()) else { return 0 };
        let writer = &mut *self.writer.lock();
        let used_before = writer.used_bytes();
        let compare_row = |node: Node<'_, RowHeader>| self.order.compare(node.bytes(), row);
        let header = || {
            let list = writer.cell_arena.allocate(size_of::<Cells>()).cast::<Cells>();
            // SAFETY: the piece is ours, aligned and large enough, and is reached only while the memstore lives.
            let list = unsafe {
                list.write(Cells::default());
                list.as_ref()
            };
            RowHeader {
                cells: list,
                first_write_bytes: cells.iter().map(|cell| cell.key_value().len() + NODE_BYTES).sum(),
            }
        };
        // SAFETY: the lock makes this the only writer, and the arenas live as long as the lists, since all are ours.
        let row = unsafe { self.rows.find_or_insert(&mut writer.row_arena, compare_row, header, [row, &[]]) };
        writer.totals.rows += u64::from(row.value().cells.first().is_none());
        // Clients mostly send columns in order, so going backwards puts each at the front, where searches start.
        for cell in cells.iter().rev() {
            let key = cell.column_key();
            if cell.kind().is_family_marker() {
                self.has_family_markers.store(true, Ordering::Release);
            }
            let compare = |node: Node<'_, CellHeader>| {
                cell_of(node).column_key().cmp(&key).then_with(|| sequence.cmp(&node.value().sequence))
            };
            let header = || CellHeader { sequence, key_value_len: cell.key_value().len() };
            // SAFETY: as above.
            unsafe {
                row.value().cells.find_or_insert(
                    &mut writer.cell_arena,
                    compare,
                    header,
                    [cell.key_value(), cell.tags()],
                )
            };
            writer.totals.add(*cell, key);
        }
        writer.used_bytes() - used_before
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rows.first().is_none()
    }

    pub fn totals(&self) -> Totals {
        let writer = self.writer.lock();
        Totals { bytes: writer.used_bytes(), ..writer.totals }
    }
}

pub struct MemstoreCursor {
    memstore: Arc<Memstore>,
    /// These point into `memstore`, and are lent out for no longer than the cursor is borrowed.
    row: Option<Node<'static, RowHeader>>,
    cell: Option<Node<'static, CellHeader>>,
}

impl MemstoreCursor {
    pub fn new(memstore: Arc<Memstore>) -> Self {
        Self { memstore, row: None, cell: None }
    }

    pub fn may_meet_family_markers(&self) -> bool {
        self.memstore.has_family_markers.load(Ordering::Acquire)
    }

    #[inline]
    fn enter(&mut self, row: Option<Node<'static, RowHeader>>) {
        self.row = row;
        self.cell = row.and_then(|row| row.value().cells.first());
    }
}

impl Cursor for MemstoreCursor {
    #[inline]
    fn row(&self) -> Option<&[u8]> {
        self.row.map(Node::bytes)
    }

    #[inline]
    fn cell(&self) -> Option<Cell<'_>> {
        self.cell.map(cell_of)
    }

    #[inline]
    fn advance(&mut self) -> Result<()> {
        self.cell = self.cell.and_then(Node::next);
        Ok(())
    }

    fn seek_in_row(&mut self, key: ColumnKey<'_>) -> Result<()> {
        let is_before = |node: Node<'_, CellHeader>| cell_of(node).column_key() < key;
        // The cell wanted is most often the very next.
        if self.cell.is_some_and(is_before) {
            self.cell = self.cell.and_then(Node::next);
        }
        if let Some(row) = self.row.filter(|_| self.cell.is_some_and(is_before)) {
            self.cell = row.value().cells.partition(is_before).1;
        }
        Ok(())
    }

    #[inline]
    fn step_row(&mut self, direction: Direction) -> Result<()> {
        match (self.row, direction) {
            (Some(row), Direction::Reverse) => return self.seek_row(Bound::Excluded(row.bytes()), direction),
            (row, _) => self.enter(row.and_then(Node::next)),
        }
        if let Some(later) = self.row.and_then(Node::next) {
            later.value().prefetch();
        }
        Ok(())
    }

    fn seek_row(&mut self, start: Bound<&[u8]>, direction: Direction) -> Result<()> {
        // SAFETY: the cursor keeps the memstore alive, and never lends a node beyond a borrow of itself.
        let memstore: &'static Memstore = unsafe { &*Arc::as_ptr(&self.memstore) };
        let forward = direction == Direction::Forward;
        let (before, after) = memstore.rows.partition(|node| match start {
            Bound::Unbounded => !forward,
            Bound::Included(row) | Bound::Excluded(row) => {
                let order = memstore.order.compare(node.bytes(), row);
                order.is_lt() || (order.is_eq() && matches!(start, Bound::Excluded(_)) == forward)
            }
        });
        self.enter(if forward { after } else { before }.inspect(|row| row.value().prefetch()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{cmp::Reverse, collections::BTreeMap};

    use super::*;
    use crate::cell::{CellBlock, CellParts};

    fn insert(memstore: &Memstore, row: u16, cells: &[(u8, i64, u8)], sequence: u64) {
        let mut block = CellBlock::default();
        for &(qualifier, timestamp, value) in cells {
            block.push_parts(CellParts::put(&row.to_be_bytes(), b"f", &[qualifier], timestamp, &[value]));
        }
        memstore.insert(&block.cells().collect::<Vec<_>>(), SequenceId(sequence));
    }

    #[test]
    fn it_agrees_with_a_sorted_map_in_both_directions() {
        let gauge = Arc::new(Gauge::default());
        let memstore = Arc::new(Memstore::new(RowOrder::Bytes, gauge.clone()));
        let (mut random, mut model) = (fastrand::Rng::with_seed(1), BTreeMap::new());
        for sequence in 1..2000 {
            let row = random.u16(..300);
            let cells: Vec<_> = (0..4).map(|_| (random.u8(..5), random.i64(0..2), random.u8(..))).collect();
            insert(&memstore, row, &cells, sequence);
            for (qualifier, timestamp, value) in cells {
                model.insert((row, qualifier, Reverse(timestamp), Reverse(sequence)), value);
            }
        }
        for direction in [Direction::Forward, Direction::Reverse] {
            let mut cursor = MemstoreCursor::new(memstore.clone());
            cursor.seek_row(Bound::Unbounded, direction).unwrap();
            let mut found = Vec::new();
            while let Some(row) = cursor.row().map(|row| u16::from_be_bytes([row[0], row[1]])) {
                while let Some(cell) = cursor.cell() {
                    let key = (row, cell.qualifier()[0], Reverse(cell.timestamp()), Reverse(cell.sequence().0));
                    found.push((key, cell.value()[0]));
                    cursor.advance().unwrap();
                }
                cursor.step_row(direction).unwrap();
            }
            let mut expected: Vec<_> = model.clone().into_iter().collect();
            if direction == Direction::Reverse {
                expected.sort_by_key(|((row, ..), _)| Reverse(*row));
            }
            assert_eq!(found, expected);
        }
        assert!(gauge.get() > 0);
        drop(memstore);
        assert_eq!(gauge.get(), 0);
    }

    #[test]
    fn a_reader_finds_every_earlier_row_while_the_writer_goes_on() {
        let memstore = Arc::new(Memstore::new(RowOrder::Bytes, Arc::default()));
        (0..100).for_each(|row| insert(&memstore, row * 200, &[(0, 0, 0)], 1));
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| (0..20_000).for_each(|row| insert(&memstore, row, &[(1, 0, 0)], 2)));
            let mut cursor = MemstoreCursor::new(memstore.clone());
            while !writer.is_finished() {
                for row in (0..100u16).map(|row| (row * 200).to_be_bytes()) {
                    cursor.seek_row(Bound::Included(&row), Direction::Forward).unwrap();
                    assert_eq!(cursor.cell().map(|cell| (cell.row(), cell.qualifier())), Some((&row[..], &[0][..])));
                }
            }
        });
    }
}
