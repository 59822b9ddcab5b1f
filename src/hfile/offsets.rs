//! Goes between rows and places in a file, to weigh a range of rows and to sample cells by their bytes.

use super::{HFile, block::Extent, index_path::IndexPath, key::Boundary};
use crate::{
    cell::{Cell, Io},
    error::Result,
};

impl HFile {
    /// Where the data block starts that holds `row`, or would.
    pub fn offset_of(&self, row: &[u8]) -> Result<u64> {
        let mut path = IndexPath::default();
        Ok(if path.seek(self, Io::Read, Some(row), |boundary| boundary.row() <= row)? {
            path.extent().offset
        } else {
            0
        })
    }

    /// The index's short row for the start of the data block at `offset`.
    pub fn row_at(&self, offset: u64) -> Result<Option<Vec<u8>>> {
        Ok(self.block_at(offset)?.map(|(row, _)| row))
    }

    /// Shows `visit` the cell that is stored at about `offset`. Leaves its block out of the cache.
    pub fn visit_cell_at<T>(&self, offset: u64, visit: impl FnOnce(Cell<'_>) -> Result<T>) -> Result<Option<T>> {
        let Some((_, extent)) = self.block_at(offset)? else { return Ok(None) };
        let block = self.data_block(extent, Io::ReadUncached, &mut Default::default())?;
        // The remainder spreads the offsets of what lies between data blocks.
        let within = offset.saturating_sub(extent.offset) % u64::from(extent.len);
        visit(block.cell_at(within as f64 / f64::from(extent.len))).map(Some)
    }

    fn block_at(&self, offset: u64) -> Result<Option<(Vec<u8>, Extent)>> {
        let tail = self.tail(Io::Read)?;
        let (mut node, mut levels_below) = (tail.root.clone(), tail.levels - 1);
        if node.is_empty() {
            return Ok(None);
        }
        loop {
            let (mut low, mut high) = (0, node.len());
            while high - low > 1 {
                let middle = low.midpoint(high);
                *(if self.first_offset(node.extent(middle), levels_below)? <= offset { &mut low } else { &mut high }) =
                    middle;
            }
            if levels_below == 0 {
                return Ok(Some((Boundary::new(node.key(low)).row().to_vec(), node.extent(low))));
            }
            levels_below -= 1;
            node = self.index_block(node.extent(low), levels_below == 0, Io::Read)?;
        }
    }

    /// Of the first data block under an entry of the index.
    fn first_offset(&self, mut extent: Extent, levels_below: usize) -> Result<u64> {
        for level in (0..levels_below).rev() {
            extent = self.index_block(extent, level == 0, Io::Read)?.extent(0);
        }
        Ok(extent.offset)
    }
}
