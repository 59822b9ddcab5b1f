//! Where a read puts its cells: straight into the reply's cell block.

use crate::{
    cell::{Cell, CellBlock, CellParts, Cells},
    filter::Rewrite,
};

/// Clients state sizes in bytes of Java heap. A cell's object takes this much more than its entry in a cell block.
const HEAP_OVERHEAD_BYTES: usize = 28;

#[derive(Default)]
pub struct Output {
    block: CellBlock,
    count: usize,
    keeps_tags: bool,
}

/// A place in an [`Output`].
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    offset: usize,
    count: usize,
}

/// When a row is returned in pieces.
#[derive(Clone, Copy, Debug)]
pub struct Cuts {
    /// The most cells in a piece.
    pub cells: usize,
    /// The output's [`heap_bytes`](Output::heap_bytes) at which a piece ends.
    pub heap_bytes: usize,
    /// Whether a piece ends when the read is overdue.
    pub for_time: bool,
}

impl Cuts {
    pub const NONE: Self = Self { cells: usize::MAX, heap_bytes: usize::MAX, for_time: false };
    pub(super) const FIRST_CELL: Self = Self { cells: 1, ..Self::NONE };
}

impl Output {
    pub fn new(keeps_tags: bool, capacity_bytes: usize) -> Self {
        Self { block: CellBlock::with_capacity(capacity_bytes), count: 0, keeps_tags }
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.block.reserve(bytes);
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) {
        self.block.push(if self.keeps_tags { cell } else { cell.without_tags() });
        self.count += 1;
    }

    #[inline]
    pub(super) fn push_rewritten(&mut self, cell: Cell<'_>, rewrite: Rewrite) {
        let value: &[u8] = match rewrite {
            Rewrite::Unchanged => return self.push(cell),
            Rewrite::EmptyValue => &[],
            Rewrite::ValueLength(len) => &len.to_be_bytes(),
        };
        self.block.push_parts(CellParts { value, tags: &[], ..cell.parts() });
        self.count += 1;
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { offset: self.block.byte_len(), count: self.count }
    }

    /// Drops what was added after `mark`.
    #[inline]
    pub fn rewind(&mut self, mark: Mark) {
        self.block.truncate(mark.offset);
        self.count = mark.count;
    }

    pub fn cells_since(&self, mark: Mark) -> Cells<'_> {
        self.block.cells_from(mark.offset)
    }

    #[inline]
    pub(super) fn count_since(&self, mark: Mark) -> usize {
        self.count - mark.count
    }

    #[inline]
    pub(super) fn bytes_since(&self, mark: Mark) -> usize {
        self.block.byte_len() - mark.offset
    }

    #[inline]
    pub fn byte_len(&self) -> usize {
        self.block.byte_len()
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.block.byte_len() + self.count * HEAP_OVERHEAD_BYTES
    }

    pub(super) fn retain_since(&mut self, mark: Mark, mut keep: impl FnMut(Cell<'_>) -> bool) {
        self.block.retain_from(mark.offset, |cell| {
            let keeps = keep(cell);
            self.count -= usize::from(!keeps);
            keeps
        });
    }

    pub(super) fn sort_families_since(&mut self, mark: Mark) {
        if !self.cells_since(mark).is_sorted_by_key(Cell::family) {
            let copy = self.cells_since(mark).as_bytes().to_vec();
            let mut cells: Vec<_> = Cells::checked_before(&copy).collect();
            cells.sort_by_key(|cell| cell.family());
            self.rewind(mark);
            cells.into_iter().for_each(|cell| self.push(cell));
        }
    }

    pub fn into_block(self) -> CellBlock {
        self.block
    }
}
