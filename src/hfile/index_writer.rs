//! Builds the index of a file's data blocks. Leaves go out as they fill; the levels above them, at the end.

use std::mem::take;

use bytes::BufMut;

use super::block::{BlockKind, BlockWriter, Extent};
use super::index::IndexBlock;
use crate::error::Result;

/// However long the keys, each level must be smaller than the one below it.
const MIN_FAN_OUT: usize = 8;

pub struct IndexWriter {
    node_len: usize,
    leaf: IndexBlock,
    leaves: IndexBlock,
    /// How many data blocks each of `leaves` lists.
    leaf_sizes: Vec<usize>,
    stored_bytes: usize,
}

/// What the trailer says of the index.
pub struct WrittenIndex {
    pub root: Extent,
    pub root_entries: usize,
    pub levels: u32,
    pub uncompressed_bytes: usize,
}

impl IndexWriter {
    pub fn new(node_len: usize) -> Self {
        let (leaf, leaves) = Default::default();
        Self { node_len, leaf, leaves, leaf_sizes: Vec::new(), stored_bytes: 0 }
    }

    pub fn add(&mut self, boundary: &[u8], block: Extent, out: &mut BlockWriter) -> Result<()> {
        if self.is_full(&self.leaf) {
            self.write_leaf(out)?;
        }
        self.leaf.push(boundary, block);
        Ok(())
    }

    pub fn finish(mut self, out: &mut BlockWriter) -> Result<WrittenIndex> {
        let (mut root, mut levels, mut middle) = (take(&mut self.leaf), 1, None);
        if !self.leaves.is_empty() {
            self.leaf = root;
            self.write_leaf(out)?;
            middle = Some(self.middle());
            (root, levels) = (take(&mut self.leaves), 2);
            while self.is_full(&root) {
                root = self.write_intermediate_level(&root, out)?;
                levels += 1;
            }
        }
        let mut body = Vec::new();
        root.put_root(&mut body);
        if let Some((leaf, entry)) = middle {
            leaf.put(&mut body);
            body.put_u32(entry as u32);
        }
        let (root_entries, uncompressed_bytes) = (root.len(), self.stored_bytes + body.len());
        Ok(WrittenIndex { root: out.write(BlockKind::RootIndex, &body)?, root_entries, levels, uncompressed_bytes })
    }

    fn is_full(&self, node: &IndexBlock) -> bool {
        node.stored_len() >= self.node_len && node.len() >= MIN_FAN_OUT
    }

    fn write_leaf(&mut self, out: &mut BlockWriter) -> Result<()> {
        let leaf = take(&mut self.leaf);
        let extent = self.write_node(BlockKind::LeafIndex, &leaf, out)?;
        self.leaves.push(leaf.key(0), extent);
        self.leaf_sizes.push(leaf.len());
        Ok(())
    }

    /// Returns the level above.
    fn write_intermediate_level(&mut self, level: &IndexBlock, out: &mut BlockWriter) -> Result<IndexBlock> {
        let (mut parent, mut node) = (IndexBlock::default(), IndexBlock::default());
        for (number, (key, extent)) in level.iter().enumerate() {
            node.push(key, extent);
            if self.is_full(&node) || number + 1 == level.len() {
                let node = take(&mut node);
                parent.push(node.key(0), self.write_node(BlockKind::IntermediateIndex, &node, out)?);
            }
        }
        Ok(parent)
    }

    fn write_node(&mut self, kind: BlockKind, node: &IndexBlock, out: &mut BlockWriter) -> Result<Extent> {
        let body = node.to_non_root();
        self.stored_bytes += body.len();
        out.write(kind, &body)
    }

    /// The leaf and entry of the middle data block, where HBase would split the file.
    fn middle(&self) -> (Extent, usize) {
        let (mut leaf, mut entry) = (0, (self.leaf_sizes.iter().sum::<usize>() - 1) / 2);
        while entry >= self.leaf_sizes[leaf] {
            entry -= self.leaf_sizes[leaf];
            leaf += 1;
        }
        (self.leaves.extent(leaf), entry)
    }
}
