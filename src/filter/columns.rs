//! Filters that choose cells by qualifier, timestamp or position in the row.

use std::sync::Arc;

use bytes::Bytes;

use super::ranges::End;
use super::rule::Rule;
use super::verdict::{Hint, Place, Rewrite, Stride, Verdict};
use crate::cell::{Cell, Timestamp, compare_bytes};
use crate::error::Result;

fn sorted<T: Ord>(mut items: Vec<T>) -> Arc<[T]> {
    items.sort_unstable();
    items.into()
}

/// `ColumnCountGetFilter`. A row with too many columns ends the whole scan.
#[derive(Clone, Debug)]
pub(super) struct ColumnCount {
    limit: u64,
    seen: u64,
}

impl ColumnCount {
    pub fn new(limit: u64) -> Self {
        Self { limit, seen: 0 }
    }
}

impl Rule for ColumnCount {
    fn reset(&mut self) {
        self.seen = 0;
    }

    fn is_done(&self) -> bool {
        self.seen > self.limit
    }

    fn judge(&mut self, _: Cell<'_>) -> Result<Verdict> {
        self.seen += 1;
        Ok(Verdict::new(!self.is_done(), Stride::Column))
    }
}

/// `ColumnPaginationFilter`: of the columns from the first at or after `first`, `limit` after `offset`.
#[derive(Clone, Debug)]
pub(super) struct ColumnPage {
    first: Bytes,
    offset: u64,
    limit: u64,
    seen: u64,
}

impl ColumnPage {
    pub fn new(first: Bytes, offset: u64, limit: u64) -> Self {
        Self { first, offset, limit, seen: 0 }
    }
}

impl Rule for ColumnPage {
    fn reset(&mut self) {
        self.seen = 0;
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        Ok(if self.seen >= self.offset + self.limit {
            Verdict::NextRow
        } else if self.seen == 0 && compare_bytes(cell.qualifier(), &self.first).is_lt() {
            Verdict::Seek
        } else {
            self.seen += 1;
            Verdict::new(self.seen > self.offset, Stride::Column)
        })
    }

    fn hint(&mut self, _: Place<'_>) -> Option<Hint> {
        Some(Hint::column(&self.first))
    }
}

/// `ColumnPrefixFilter` and `MultipleColumnPrefixFilter`. With no prefixes it includes every cell.
#[derive(Clone, Debug)]
pub(super) struct ColumnPrefixes {
    prefixes: Arc<[Bytes]>,
    /// The first prefix above the last qualifier judged.
    next: usize,
}

impl ColumnPrefixes {
    pub fn new(prefixes: Vec<Bytes>) -> Self {
        Self { prefixes: sorted(prefixes), next: 0 }
    }
}

impl Rule for ColumnPrefixes {
    /// As in HBase, only the nearest prefix below is tried: with prefixes `a` and `ab`, column `ac` is left out.
    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        let qualifier = cell.qualifier();
        self.next = self.prefixes.partition_point(|prefix| compare_bytes(prefix, qualifier).is_le());
        Ok(match (self.prefixes[..self.next].last(), self.prefixes.get(self.next)) {
            (Some(below), _) if qualifier.starts_with(below) => Verdict::Include,
            (_, Some(_)) => Verdict::Seek,
            (Some(_), None) => Verdict::NextRow,
            (None, None) => Verdict::Include,
        })
    }

    fn hint(&mut self, _: Place<'_>) -> Option<Hint> {
        self.prefixes.get(self.next).map(Hint::column)
    }
}

/// `ColumnRangeFilter`.
#[derive(Clone, Debug)]
pub(super) struct ColumnRange {
    pub min: Option<End>,
    pub max: Option<End>,
}

impl Rule for ColumnRange {
    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        let qualifier = cell.qualifier();
        Ok(match self.min.as_ref().filter(|min| min.is_above(qualifier)) {
            Some(min) if min.key == qualifier => Verdict::NextColumn,
            Some(_) => Verdict::Seek,
            None => Verdict::include_if(self.max.as_ref().is_none_or(|max| !max.is_below(qualifier)), Stride::Row),
        })
    }

    fn hint(&mut self, _: Place<'_>) -> Option<Hint> {
        self.min.as_ref().map(|min| Hint::column(&min.key))
    }
}

/// `FirstKeyOnlyFilter` and `FirstKeyValueMatchingQualifiersFilter`: a row's cells up to the first that is wanted.
#[derive(Clone, Debug)]
pub(super) struct FirstKey {
    /// `None` wants any cell.
    qualifiers: Option<Arc<[Bytes]>>,
    found: bool,
}

impl FirstKey {
    pub fn new(qualifiers: Option<Vec<Bytes>>) -> Self {
        Self { qualifiers: qualifiers.map(sorted), found: false }
    }
}

impl Rule for FirstKey {
    fn reset(&mut self) {
        self.found = false;
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        if self.found {
            return Ok(Verdict::NextRow);
        }
        let order = |qualifier: &Bytes| compare_bytes(qualifier, cell.qualifier());
        self.found = self.qualifiers.as_ref().is_none_or(|qualifiers| qualifiers.binary_search_by(order).is_ok());
        Ok(Verdict::Include)
    }
}

/// `KeyOnlyFilter`.
#[derive(Clone, Debug)]
pub(super) struct KeyOnly {
    pub length_as_value: bool,
}

impl Rule for KeyOnly {
    fn rewrite(&self, cell: Cell<'_>, so_far: Rewrite) -> Rewrite {
        match so_far {
            _ if !self.length_as_value => Rewrite::EmptyValue,
            Rewrite::Unchanged => Rewrite::ValueLength(cell.value().len() as u32),
            Rewrite::EmptyValue => Rewrite::ValueLength(0),
            Rewrite::ValueLength(_) => Rewrite::ValueLength(size_of::<u32>() as u32),
        }
    }
}

/// `TimestampsFilter`.
#[derive(Clone, Debug)]
pub(super) struct Timestamps {
    timestamps: Arc<[Timestamp]>,
    can_hint: bool,
}

impl Timestamps {
    pub fn new(timestamps: Vec<Timestamp>, can_hint: bool) -> Self {
        Self { timestamps: sorted(timestamps), can_hint }
    }
}

impl Rule for Timestamps {
    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        Ok(match self.timestamps.binary_search(&cell.timestamp()) {
            Ok(_) => Verdict::Include,
            Err(0) => Verdict::NextColumn,
            Err(_) if self.can_hint => Verdict::Seek,
            Err(_) => Verdict::Skip,
        })
    }

    fn hint(&mut self, from: Place<'_>) -> Option<Hint> {
        let older = &self.timestamps[..self.timestamps.partition_point(|&timestamp| timestamp < from.timestamp)];
        older.last().map(|&timestamp| Hint::Column { qualifier: Bytes::copy_from_slice(from.qualifier), timestamp })
    }
}
