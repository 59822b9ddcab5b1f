//! Filters that take or leave whole rows, without looking at their cells.

use std::cmp::Ordering;

use bytes::Bytes;

use super::comparator::Test;
use super::rule::Rule;
use super::verdict::{Hint, Place, Stride, Verdict, along};
use crate::cell::{Cell, Direction, compare_bytes};
use crate::error::Result;

/// `RowFilter`.
#[derive(Clone, Debug)]
pub(super) struct RowKey {
    test: Test,
    rejected: bool,
}

impl RowKey {
    pub fn new(test: Test) -> Self {
        Self { test, rejected: false }
    }
}

impl Rule for RowKey {
    fn reset(&mut self) {
        self.rejected = false;
    }

    fn rejects_row_key(&mut self, row: &[u8]) -> Result<bool> {
        self.rejected |= !self.test.passes(row)?;
        Ok(self.rejected)
    }

    fn judge(&mut self, _: Cell<'_>) -> Result<Verdict> {
        Ok(Verdict::include_if(!self.rejected, Stride::Row))
    }

    fn rejects_row(&mut self) -> bool {
        self.rejected
    }
}

/// `PrefixFilter`. A null prefix matches no row.
#[derive(Clone, Debug)]
pub(super) struct Prefix {
    prefix: Option<Bytes>,
    /// Where a scan meets the first row with the prefix.
    entry: Option<Bytes>,
    direction: Direction,
    /// Where the last row key lay, along the scan, from the rows with the prefix.
    position: Ordering,
    matched: bool,
}

impl Prefix {
    pub fn new(prefix: Option<Bytes>) -> Self {
        Self { entry: prefix.clone(), prefix, direction: Direction::Forward, position: Ordering::Equal, matched: false }
    }
}

impl Rule for Prefix {
    fn set_direction(&mut self, direction: Direction) {
        self.direction = direction;
        self.entry = self.prefix.clone().and_then(|prefix| entry_to_prefix(prefix, direction));
    }

    fn reset(&mut self) {
        self.matched = false;
    }

    fn is_done(&self) -> bool {
        self.position.is_gt()
    }

    /// A row before the prefix is not rejected here, so that its first cell can be answered with a seek.
    fn rejects_row_key(&mut self, row: &[u8]) -> Result<bool> {
        let Some(prefix) = self.prefix.as_ref().filter(|_| !self.is_done()) else { return Ok(true) };
        self.position = along(self.direction, compare_bytes(&row[..row.len().min(prefix.len())], prefix));
        self.matched = self.position.is_eq();
        Ok(self.is_done())
    }

    fn judge(&mut self, _: Cell<'_>) -> Result<Verdict> {
        Ok(if self.position.is_lt() { Verdict::Seek } else { Verdict::include_if(self.matched, Stride::Row) })
    }

    fn hint(&mut self, _: Place<'_>) -> Option<Hint> {
        self.entry.clone().map(Hint::Row)
    }

    fn rejects_row(&mut self) -> bool {
        !self.matched
    }
}

/// The row from which a scan meets every row that starts with `prefix`. In reverse that is the least row above them
/// all, and there is none if the prefix is all `FF`.
///
/// HBase's `increaseLastNonMaxByte` takes bytes for signed, so it turns a last `FF` into `00` and skips the rows.
pub(super) fn entry_to_prefix(prefix: Bytes, direction: Direction) -> Option<Bytes> {
    if direction == Direction::Forward {
        return Some(prefix);
    }
    let last = prefix.iter().rposition(|&byte| byte != u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat().into())
}

/// `InclusiveStopFilter`.
#[derive(Clone, Debug)]
pub(super) struct InclusiveStop {
    stop: Bytes,
    direction: Direction,
    done: bool,
}

impl InclusiveStop {
    pub fn new(stop: Bytes) -> Self {
        Self { stop, direction: Direction::Forward, done: false }
    }
}

impl Rule for InclusiveStop {
    fn set_direction(&mut self, direction: Direction) {
        self.direction = direction;
    }

    fn is_done(&self) -> bool {
        self.done
    }

    fn rejects_row_key(&mut self, row: &[u8]) -> Result<bool> {
        self.done |= along(self.direction, compare_bytes(row, &self.stop)).is_gt();
        Ok(self.done)
    }

    fn judge(&mut self, _: Cell<'_>) -> Result<Verdict> {
        Ok(Verdict::include_if(!self.done, Stride::Row))
    }
}

/// `PageFilter`. It counts the rows that it is asked about, whether or not a later filter rejects them.
#[derive(Clone, Debug)]
pub(super) struct Page {
    pub rows_left: u64,
}

impl Rule for Page {
    fn is_done(&self) -> bool {
        self.rows_left == 0
    }

    fn judges_rows(&self) -> bool {
        true
    }

    fn rejects_row(&mut self) -> bool {
        let rejected = self.is_done();
        self.rows_left = self.rows_left.saturating_sub(1);
        rejected
    }
}

/// `RandomRowFilter`.
#[derive(Clone, Debug)]
pub(super) struct RandomRow {
    chance: f32,
    random: fastrand::Rng,
    rejected: bool,
}

impl RandomRow {
    pub fn new(chance: f32, seed: u64) -> Self {
        Self { chance, random: fastrand::Rng::with_seed(seed), rejected: false }
    }
}

impl Rule for RandomRow {
    fn reset(&mut self) {
        self.rejected = false;
    }

    fn rejects_row_key(&mut self, _: &[u8]) -> Result<bool> {
        let chosen = self.random.f32() < self.chance;
        self.rejected = !chosen;
        Ok(self.rejected)
    }

    fn judge(&mut self, _: Cell<'_>) -> Result<Verdict> {
        Ok(Verdict::include_if(!self.rejected, Stride::Row))
    }

    fn judges_rows(&self) -> bool {
        true
    }

    fn rejects_row(&mut self) -> bool {
        self.rejected
    }
}

/// `FilterAllFilter`, with which HBase's `pe --filterAll` reads every cell and returns none.
#[derive(Clone, Debug)]
pub(super) struct Nothing;

impl Rule for Nothing {
    fn judge(&mut self, _: Cell<'_>) -> Result<Verdict> {
        Ok(Verdict::Skip)
    }

    fn judges_rows(&self) -> bool {
        true
    }

    fn rejects_row(&mut self) -> bool {
        true
    }
}
