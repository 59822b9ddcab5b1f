//! The interface that every filter has, and the enum that dispatches it without a virtual call.

use super::columns::{ColumnCount, ColumnPage, ColumnPrefixes, ColumnRange, FirstKey, KeyOnly, Timestamps};
use super::fuzzy::FuzzyRow;
use super::list::{AllOf, OneOf};
use super::ranges::RowRanges;
use super::rows::{InclusiveStop, Nothing, Page, Prefix, RandomRow, RowKey};
use super::spark::SparkSql;
use super::values::{CellPart, ColumnValue, DependentColumn, SingleColumnValue};
use super::verdict::{Hint, Place, Rewrite, Verdict};
use super::wrappers::{Skip, WhileMatch};
use crate::cell::{Cell, Direction};
use crate::error::Result;

/// [`Filter`](super::Filter) describes these methods. The defaults let everything through.
pub(super) trait Rule {
    fn set_direction(&mut self, _: Direction) {}

    fn reset(&mut self) {}

    /// Once true, stays true at least until the next reset.
    fn is_done(&self) -> bool {
        false
    }

    fn rejects_row_key(&mut self, _row: &[u8]) -> Result<bool> {
        Ok(self.is_done())
    }

    fn judge(&mut self, _: Cell<'_>) -> Result<Verdict> {
        Ok(Verdict::Include)
    }

    /// Asked only while the last verdict is [`Verdict::Seek`], but perhaps from a later cell of the same row.
    fn hint(&mut self, _from: Place<'_>) -> Option<Hint> {
        None
    }

    /// Adds this filter's rewrite to that of the filters before it.
    fn rewrite(&self, _: Cell<'_>, so_far: Rewrite) -> Rewrite {
        so_far
    }

    fn judges_rows(&self) -> bool {
        false
    }

    fn keeps_in_row(&self, _: Cell<'_>) -> bool {
        true
    }

    fn drops_from_row(&self) -> bool {
        false
    }

    fn rejects_row(&mut self) -> bool {
        false
    }

    fn is_family_essential(&self, _family: &[u8]) -> bool {
        true
    }
}

/// Declares [`Node`] with one variant for each rule, named after it.
macro_rules! node {
    ($($rule:ident),* $(,)?) => {
        #[derive(Clone, Debug)]
        pub(super) enum Node {
            $($rule($rule),)*
        }

        $(impl From<$rule> for Node {
            fn from(rule: $rule) -> Self {
                Self::$rule(rule)
            }
        })*

        macro_rules! dispatch {
            ($node:expr, $method:ident $arguments:tt) => {
                match $node {
                    $(Node::$rule(rule) => rule.$method $arguments,)*
                }
            };
        }
    };
}

node! {
    AllOf, OneOf, Skip, WhileMatch,
    RowKey, Prefix, InclusiveStop, Page, RandomRow, Nothing, RowRanges, FuzzyRow,
    ColumnCount, ColumnPage, ColumnPrefixes, ColumnRange, FirstKey, KeyOnly, Timestamps,
    CellPart, ColumnValue, SingleColumnValue, DependentColumn, SparkSql,
}

impl Node {
    /// HBase's `HintingFilter`. Lists and `ColumnPaginationFilter` give hints too, but do not carry that mark.
    pub fn is_hinting(&self) -> bool {
        use Node::{ColumnPrefixes, ColumnRange, FuzzyRow, Prefix, RowRanges, Timestamps};
        matches!(self, Prefix(_) | RowRanges(_) | FuzzyRow(_) | ColumnPrefixes(_) | ColumnRange(_) | Timestamps(_))
    }
}

impl Rule for Node {
    fn set_direction(&mut self, direction: Direction) {
        dispatch!(self, set_direction(direction))
    }

    fn reset(&mut self) {
        dispatch!(self, reset())
    }

    #[inline]
    fn is_done(&self) -> bool {
        dispatch!(self, is_done())
    }

    fn rejects_row_key(&mut self, row: &[u8]) -> Result<bool> {
        dispatch!(self, rejects_row_key(row))
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        dispatch!(self, judge(cell))
    }

    fn hint(&mut self, from: Place<'_>) -> Option<Hint> {
        dispatch!(self, hint(from))
    }

    #[inline]
    fn rewrite(&self, cell: Cell<'_>, so_far: Rewrite) -> Rewrite {
        dispatch!(self, rewrite(cell, so_far))
    }

    fn judges_rows(&self) -> bool {
        dispatch!(self, judges_rows())
    }

    fn keeps_in_row(&self, cell: Cell<'_>) -> bool {
        dispatch!(self, keeps_in_row(cell))
    }

    fn drops_from_row(&self) -> bool {
        dispatch!(self, drops_from_row())
    }

    fn rejects_row(&mut self) -> bool {
        dispatch!(self, rejects_row())
    }

    fn is_family_essential(&self, family: &[u8]) -> bool {
        dispatch!(self, is_family_essential(family))
    }
}
