//! HBase's filters and comparators, and the filter of its Spark connector.
//!
//! A filter is a small state machine, and its answers depend on the order in which it is asked. For each row a
//! scanner calls, as `RegionScannerImpl` does:
//!
//! ```text
//! rejects_row_key
//! for each cell:  is_done, judge, then hint after Verdict::Seek, or rewrite if the cell is included
//! keeps_in_row    for each included cell
//! rejects_row     if any cell is left
//! reset
//! ```
//!
//! Composite filters pass these calls on exactly where HBase's do, omissions included, because a member that counts
//! cells or rows shows any difference.

mod charset;
mod columns;
mod comparator;
mod decimal;
mod decode;
mod fuzzy;
mod list;
mod ranges;
mod regex;
mod rows;
mod rule;
mod spark;
#[cfg(test)]
mod tests;
mod values;
mod verdict;
mod wire;
mod wrappers;

use hbase_protos as pb;

pub use self::regex::JavaRegex;
use crate::cell::{Cell, Direction};
use crate::error::Result;
pub use comparator::{Comparator, CompareOp};
use rule::{Node, Rule};
use verdict::Place;
pub use verdict::{Hint, Rewrite, Verdict};

/// A tree of filters with the state of one scan of one region. A clone of an unused filter is a fresh filter.
#[derive(Clone, Debug)]
pub struct Filter {
    root: Node,
    may_be_slow: bool,
    is_from_spark: bool,
}

impl Filter {
    /// `random_seed` is called once for each `RandomRowFilter`.
    pub fn decode(proto: &pb::Filter, mut random_seed: impl FnMut() -> u64) -> Result<Self> {
        decode::filter(proto, &mut random_seed)
    }

    /// To be called before any row is seen.
    pub fn set_direction(&mut self, direction: Direction) {
        self.root.set_direction(direction);
    }

    /// Forgets the row just seen.
    #[inline]
    pub fn reset(&mut self) {
        self.root.reset();
    }

    /// Whether the scan is over (`filterAllRemaining`).
    #[inline]
    pub fn is_done(&self) -> bool {
        self.root.is_done()
    }

    /// `filterRowKey`.
    #[inline]
    pub fn rejects_row_key(&mut self, row: &[u8]) -> Result<bool> {
        self.root.rejects_row_key(row)
    }

    /// `filterCell`.
    #[inline]
    pub fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        self.root.judge(cell)
    }

    /// Where to go from the cell just judged [`Verdict::Seek`]. With no hint, or one that is not ahead, just step.
    pub fn hint(&mut self, cell: Cell<'_>) -> Option<Hint> {
        self.root.hint(Place::of(cell))
    }

    /// What becomes of the cell just included (`transformCell`).
    #[inline]
    pub fn rewrite(&mut self, cell: Cell<'_>) -> Rewrite {
        self.root.rewrite(cell, Rewrite::Unchanged)
    }

    /// Whether the filter must see a row whole (`hasFilterRow`).
    pub fn judges_rows(&self) -> bool {
        self.root.judges_rows()
    }

    /// Whether a scan may not set a batch size. Spark sets one beside its filter, and is sent whole rows.
    pub fn forbids_batch(&self) -> bool {
        self.judges_rows() && !self.is_from_spark
    }

    /// Whether an included cell stays, now that its whole row has been judged (`filterRowCells`).
    pub fn keeps_in_row(&self, cell: Cell<'_>) -> bool {
        self.root.keeps_in_row(cell)
    }

    /// False if [`keeps_in_row`](Self::keeps_in_row) is always true.
    pub fn drops_from_row(&self) -> bool {
        self.root.drops_from_row()
    }

    /// `filterRow`. `PageFilter` counts these calls.
    #[inline]
    pub fn rejects_row(&mut self) -> bool {
        self.root.rejects_row()
    }

    /// Whether the family must be read to decide on a row.
    pub fn is_family_essential(&self, family: &[u8]) -> bool {
        self.root.is_family_essential(family)
    }

    /// Whether the filter is huge or may backtrack, and so must not run on a connection's task.
    pub fn may_be_slow(&self) -> bool {
        self.may_be_slow
    }
}
