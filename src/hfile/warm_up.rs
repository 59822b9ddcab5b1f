//! Finds the blocks that a read will need and loads them beforehand, so that many can be asked for at once.

use super::HFile;
use super::block::Extent;
use super::index_path::IndexPath;
use super::read_ahead::ReadAhead;
use crate::cell::{ColumnKey, Direction, Io};
use crate::error::Result;

/// Of a wide row only the start is loaded.
const MAX_ROW_BLOCKS: usize = 4;
/// Bytes that lie between two blocks cost less than a second request, up to about this.
const MAX_GAP_BYTES: u64 = 128 << 10;
const MAX_SPAN_BYTES: u64 = 1 << 20;

/// Neighbouring blocks, in order, for one request.
pub struct Span(Vec<Extent>);

impl Span {
    pub fn byte_len(&self) -> u64 {
        self.0[self.0.len() - 1].end() - self.0[0].offset
    }

    /// Leaves out blocks that are too large to hold many of.
    pub fn covering(mut blocks: Vec<Extent>) -> Vec<Self> {
        blocks.retain(|block| u64::from(block.len) <= MAX_SPAN_BYTES);
        blocks.sort_unstable_by_key(|block| block.offset);
        blocks.dedup();
        let mut spans = Vec::<Self>::new();
        for block in blocks {
            match spans.last_mut() {
                Some(Self(span))
                    if block.offset - span[span.len() - 1].end().min(block.offset) <= MAX_GAP_BYTES
                        && block.end() - span[0].offset <= MAX_SPAN_BYTES =>
                {
                    span.push(block)
                }
                _ => spans.push(Self(vec![block])),
            }
        }
        spans
    }
}

impl HFile {
    /// The data blocks of `row`, or of the gap where it would be, that are not cached.
    pub fn missing_blocks(&self, row: &[u8], io: Io) -> Result<Vec<Extent>> {
        let mut path = IndexPath::default();
        if !path.seek(self, io, Some(row), |boundary| boundary.precedes(row, ColumnKey::first(&[])))? {
            return Ok(Vec::new());
        }
        let mut blocks = vec![path.extent()];
        while blocks.len() < MAX_ROW_BLOCKS && path.next_boundary().is_some_and(|next| next.row() == row) {
            path.step(self, io, Direction::Forward)?;
            blocks.push(path.extent());
        }
        blocks.retain(|block| self.cache.get(block.offset).is_none());
        Ok(blocks)
    }

    /// Asks for the blocks, and returns what waits for them and caches them.
    pub fn begin_load(&self, span: Span) -> impl FnOnce() -> Result<()> {
        let start = span.0[0].offset;
        let read = self.source.begin_read(start, span.byte_len() as usize);
        move || {
            let mut reads = ReadAhead::holding(start, read()?);
            span.0.iter().try_for_each(|block| self.data_block(*block, Io::Read, &mut reads).map(drop))
        }
    }
}
