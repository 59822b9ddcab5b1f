//! Finds the blocks that a read will need and loads them beforehand, so that many can be asked for at once.

use bytes::Bytes;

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
    /// The data blocks of `row`, or of the gap where it would be, that are not cached. A get gives its `qualifiers`,
    /// by which the bloom filter may rule the file out.
    pub fn missing_blocks(&self, row: &[u8], qualifiers: Option<&[Bytes]>, io: Io) -> Result<Vec<Extent>> {
        let mut path = IndexPath::default();
        if !qualifiers.map_or(Ok(true), |qualifiers| self.may_contain(row, qualifiers, io))?
            || !path.seek(self, io, Some(row), |boundary| boundary.precedes(row, ColumnKey::first(&[])))?
        {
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

    pub fn load(&self, Span(blocks): &Span) -> Result<()> {
        let (start, end) = (blocks[0].offset, blocks[blocks.len() - 1].end());
        let mut reads = ReadAhead::holding(start, self.source.read_at(start, (end - start) as usize)?);
        blocks.iter().try_for_each(|block| self.data_block(*block, Io::Read, &mut reads).map(drop))
    }
}
