//! A walk through a file's index, from the root down to one data block.

use std::sync::Arc;

use smallvec::SmallVec;

use super::HFile;
use super::block::Extent;
use super::index::IndexBlock;
use super::key::Boundary;
use crate::cell::{Direction, Io};
use crate::error::Result;

/// The node of each level and the entry taken in it, root first. Empty until the first seek.
#[derive(Clone, Default)]
pub struct IndexPath(SmallVec<[Step; 2]>);

#[derive(Clone)]
struct Step {
    node: Arc<IndexBlock>,
    entry: usize,
}

impl IndexPath {
    /// The data block's place in the file.
    pub fn extent(&self) -> Extent {
        let leaf = self.leaf();
        leaf.node.extent(leaf.entry)
    }

    /// Where the data block starts.
    pub fn boundary(&self) -> Boundary<'_> {
        let leaf = self.leaf();
        Boundary::new(leaf.node.key(leaf.entry))
    }

    /// Where the next data block starts, if there is one. Reads nothing.
    pub fn next_boundary(&self) -> Option<Boundary<'_>> {
        let step = self.0.iter().rev().find(|step| step.entry + 1 < step.node.len())?;
        Some(Boundary::new(step.node.key(step.entry + 1)))
    }

    /// Moves to the last block whose boundary `is_before` accepts, or else to the first. False if there is no block.
    /// The answer must turn at the row `near`, if that is given.
    pub fn seek(
        &mut self,
        file: &HFile,
        io: Io,
        near: Option<&[u8]>,
        is_before: impl Fn(Boundary<'_>) -> bool,
    ) -> Result<bool> {
        let choose = |node: &IndexBlock| node.find_boundary(near, &is_before).unwrap_or(0);
        if self.0.is_empty() {
            let root = &file.tail(io)?.root;
            if root.is_empty() {
                return Ok(false);
            }
            self.0.push(Step { entry: choose(root), node: root.clone() });
        } else {
            // The nodes in hand serve for as long as the walk keeps to its old course.
            for depth in 0..self.0.len() {
                let step = &mut self.0[depth];
                let entry = choose(&step.node);
                if std::mem::replace(&mut step.entry, entry) != entry {
                    self.0.truncate(depth + 1);
                    break;
                }
            }
        }
        self.descend(file, io, choose)
    }

    /// Moves to the neighbouring block. False, and no move, if there is none.
    pub fn step(&mut self, file: &HFile, io: Io, direction: Direction) -> Result<bool> {
        let neighbour = |step: &Step| match direction {
            Direction::Forward => Some(step.entry + 1).filter(|entry| *entry < step.node.len()),
            Direction::Reverse => step.entry.checked_sub(1),
        };
        let turn = self.0.iter().enumerate().rev().find_map(|(depth, step)| Some((depth, neighbour(step)?)));
        let Some((depth, entry)) = turn else { return Ok(false) };
        self.0.truncate(depth + 1);
        self.0[depth].entry = entry;
        self.descend(file, io, |node| if direction == Direction::Forward { 0 } else { node.len() - 1 })
    }

    fn descend(&mut self, file: &HFile, io: Io, choose: impl Fn(&IndexBlock) -> usize) -> Result<bool> {
        let levels = file.tail(io)?.levels;
        while self.0.len() < levels {
            let node = file.index_block(self.extent(), self.0.len() + 1 == levels, io)?;
            self.0.push(Step { entry: choose(&node), node });
        }
        Ok(true)
    }

    fn leaf(&self) -> &Step {
        self.0.last().expect("a seek has found a block")
    }
}
