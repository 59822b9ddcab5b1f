//! Filters that put some part of a cell to a comparator.

use std::collections::HashSet;

use bytes::Bytes;

use super::comparator::Test;
use super::rule::Rule;
use super::verdict::{Stride, Verdict};
use crate::cell::{Cell, Timestamp, same_bytes};
use crate::error::Result;

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub family: Bytes,
    pub qualifier: Bytes,
}

impl Column {
    #[inline]
    fn holds(&self, cell: Cell<'_>) -> bool {
        same_bytes(cell.qualifier(), &self.qualifier) && same_bytes(cell.family(), &self.family)
    }
}

/// `FamilyFilter`, `QualifierFilter` and `ValueFilter`.
#[derive(Clone, Debug)]
pub(super) enum CellPart {
    Family(Test),
    Qualifier(Test),
    Value(Test),
}

impl Rule for CellPart {
    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        let (test, part, stride) = match self {
            Self::Family(test) => (test, cell.family(), Stride::Row),
            Self::Qualifier(test) => (test, cell.qualifier(), Stride::Cell),
            Self::Value(test) => (test, cell.value(), Stride::Cell),
        };
        Ok(Verdict::include_if(test.passes(part)?, stride))
    }
}

/// `ColumnValueFilter`: the versions of one column that pass, and no other cell.
#[derive(Clone, Debug)]
pub(super) struct ColumnValue {
    column: Column,
    test: Test,
    found: bool,
}

impl ColumnValue {
    pub fn new(column: Column, test: Test) -> Self {
        Self { column, test, found: false }
    }
}

impl Rule for ColumnValue {
    fn reset(&mut self) {
        self.found = false;
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        if !self.column.holds(cell) {
            return Ok(if self.found { Verdict::NextRow } else { Verdict::NextColumn });
        }
        self.found = true;
        Ok(Verdict::include_if(self.test.passes(cell.value())?, Stride::Cell))
    }

    fn is_family_essential(&self, family: &[u8]) -> bool {
        self.column.family == family
    }
}

/// `SingleColumnValueFilter` and `SingleColumnValueExcludeFilter`: the rows in which one column passes.
#[derive(Clone, Debug)]
pub(super) struct SingleColumnValue {
    pub column: Column,
    pub test: Test,
    pub rejects_if_missing: bool,
    pub latest_version_only: bool,
    pub drops_column: bool,
    /// `None` until the column is met in this row.
    pub passed: Option<bool>,
}

impl SingleColumnValue {
    fn has_failed(&self) -> bool {
        self.latest_version_only && self.passed == Some(false)
    }
}

impl Rule for SingleColumnValue {
    fn reset(&mut self) {
        self.passed = None;
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        if self.passed != Some(true) && !self.has_failed() && self.column.holds(cell) {
            self.passed = Some(self.test.passes(cell.value())?);
        }
        Ok(Verdict::include_if(!self.has_failed(), Stride::Row))
    }

    fn judges_rows(&self) -> bool {
        true
    }

    fn keeps_in_row(&self, cell: Cell<'_>) -> bool {
        !(self.drops_column && self.column.holds(cell))
    }

    fn drops_from_row(&self) -> bool {
        self.drops_column
    }

    fn rejects_row(&mut self) -> bool {
        self.passed.map_or(self.rejects_if_missing, |passed| !passed)
    }

    fn is_family_essential(&self, family: &[u8]) -> bool {
        !self.rejects_if_missing || self.column.family == family
    }
}

/// `DependentColumnFilter`: the cells that share a timestamp with a passing version of one column.
#[derive(Clone, Debug)]
pub(super) struct DependentColumn {
    column: Column,
    test: Option<Test>,
    drops_column: bool,
    timestamps: HashSet<Timestamp>,
}

impl DependentColumn {
    pub fn new(column: Column, test: Option<Test>, drops_column: bool) -> Self {
        Self { column, test, drops_column, timestamps: HashSet::new() }
    }
}

impl Rule for DependentColumn {
    fn reset(&mut self) {
        self.timestamps.clear();
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        if !self.column.holds(cell) {
            return Ok(Verdict::Include);
        }
        let passes = self.test.as_ref().map_or(Ok(true), |test| test.passes(cell.value()))?;
        if passes {
            self.timestamps.insert(cell.timestamp());
        }
        Ok(Verdict::include_if(passes && !self.drops_column, Stride::Cell))
    }

    fn judges_rows(&self) -> bool {
        true
    }

    fn keeps_in_row(&self, cell: Cell<'_>) -> bool {
        self.timestamps.contains(&cell.timestamp())
    }

    fn drops_from_row(&self) -> bool {
        true
    }
}
