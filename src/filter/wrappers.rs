//! Filters that widen another's refusal: to the row, or to the rest of the scan.
//!
//! As in HBase, neither tells the inner filter the scan's direction, passes on its hints, or lets it drop cells from
//! a finished row. Any verdict but a plain [`Verdict::Include`] counts as a refusal.

use super::rule::{Node, Rule};
use super::verdict::{Rewrite, Verdict};
use crate::cell::Cell;
use crate::error::Result;

/// `SkipFilter`. The inner filter sees cells only, and no row keys.
#[derive(Clone, Debug)]
pub(super) struct Skip {
    inner: Box<Node>,
    refused: bool,
}

impl Skip {
    pub fn new(inner: Node) -> Self {
        Self { inner: Box::new(inner), refused: false }
    }
}

impl Rule for Skip {
    fn reset(&mut self) {
        self.inner.reset();
        self.refused = false;
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        self.inner.judge(cell).inspect(|&verdict| self.refused |= verdict != Verdict::Include)
    }

    fn rewrite(&self, cell: Cell<'_>, so_far: Rewrite) -> Rewrite {
        self.inner.rewrite(cell, so_far)
    }

    fn judges_rows(&self) -> bool {
        true
    }

    fn rejects_row(&mut self) -> bool {
        self.refused
    }

    fn is_family_essential(&self, family: &[u8]) -> bool {
        self.inner.is_family_essential(family)
    }
}

/// `WhileMatchFilter`.
#[derive(Clone, Debug)]
pub(super) struct WhileMatch {
    inner: Box<Node>,
    refused: bool,
}

impl WhileMatch {
    pub fn new(inner: Node) -> Self {
        Self { inner: Box::new(inner), refused: false }
    }
}

impl Rule for WhileMatch {
    fn reset(&mut self) {
        self.inner.reset();
    }

    fn is_done(&self) -> bool {
        self.refused || self.inner.is_done()
    }

    fn rejects_row_key(&mut self, row: &[u8]) -> Result<bool> {
        Ok(self.is_done() || self.inner.rejects_row_key(row).inspect(|rejected| self.refused |= rejected)?)
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        self.inner.judge(cell).inspect(|&verdict| self.refused |= verdict != Verdict::Include)
    }

    fn rewrite(&self, cell: Cell<'_>, so_far: Rewrite) -> Rewrite {
        self.inner.rewrite(cell, so_far)
    }

    fn judges_rows(&self) -> bool {
        true
    }

    fn rejects_row(&mut self) -> bool {
        let rejected = self.inner.rejects_row();
        self.refused |= rejected;
        rejected
    }

    fn is_family_essential(&self, family: &[u8]) -> bool {
        self.inner.is_family_essential(family)
    }
}
