//! `MultiRowRangeFilter`.

use std::sync::Arc;

use bytes::Bytes;

use super::rule::Rule;
use super::verdict::{Hint, Place, Verdict};
use crate::cell::{Cell, Direction, compare_bytes};
use crate::error::Result;

/// One end of a range of keys.
#[derive(Clone, Debug)]
pub(super) struct End {
    pub key: Bytes,
    pub inclusive: bool,
}

impl End {
    /// As a lower end, whether it leaves `key` out.
    #[inline]
    pub fn is_above(&self, key: &[u8]) -> bool {
        let order = compare_bytes(&self.key, key);
        if self.inclusive { order.is_gt() } else { order.is_ge() }
    }

    /// As an upper end, whether it leaves `key` out.
    #[inline]
    pub fn is_below(&self, key: &[u8]) -> bool {
        let order = compare_bytes(&self.key, key);
        if self.inclusive { order.is_lt() } else { order.is_le() }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Range {
    pub start: End,
    pub stop: Option<End>,
}

impl Range {
    fn stops_below(&self, row: &[u8]) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.is_below(row))
    }

    /// Takes in a range that starts no earlier, if they leave no gap.
    fn absorb(&mut self, later: &Self) -> bool {
        let Some(stop) = &self.stop else { return true };
        let touches = !stop.is_below(&later.start.key) || !later.start.is_above(&stop.key);
        if touches && later.stop.as_ref().is_none_or(|end| (&end.key, end.inclusive) > (&stop.key, stop.inclusive)) {
            self.stop.clone_from(&later.stop);
        }
        touches
    }
}

#[derive(Clone, Debug)]
pub(super) struct RowRanges {
    /// Ascending and disjoint.
    ranges: Arc<[Range]>,
    direction: Direction,
    /// The range that holds the current row, or else the next along the scan.
    current: usize,
    /// On every cell of the current row. `None` under a `SkipFilter`, which withholds row keys.
    verdict: Option<Verdict>,
    done: bool,
}

impl RowRanges {
    pub fn new(mut ranges: Vec<Range>) -> Self {
        ranges.sort_by(|a, b| (&a.start.key, !a.start.inclusive).cmp(&(&b.start.key, !b.start.inclusive)));
        ranges.dedup_by(|later, earlier| earlier.absorb(later));
        Self { ranges: ranges.into(), direction: Direction::Forward, current: 0, verdict: None, done: false }
    }

    /// The end by which the scan enters the current range.
    fn entry(&self) -> Option<&End> {
        let range = self.ranges.get(self.current)?;
        match self.direction {
            Direction::Forward => Some(&range.start),
            Direction::Reverse => range.stop.as_ref(),
        }
    }

    /// `None` if the scan has passed every range.
    fn locate(&mut self, row: &[u8]) -> Option<Verdict> {
        let holds_row = |range: &Range| !range.start.is_above(row) && !range.stops_below(row);
        if self.ranges.get(self.current).is_some_and(holds_row) {
            return Some(Verdict::Include);
        }
        self.current = match self.direction {
            Direction::Forward => self.ranges.partition_point(|range| range.stops_below(row)),
            Direction::Reverse => self.ranges.partition_point(|range| !range.start.is_above(row)).checked_sub(1)?,
        };
        Some(if holds_row(self.ranges.get(self.current)?) {
            Verdict::Include
        } else if self.entry().is_some_and(|entry| entry.key == row) {
            Verdict::NextRow
        } else {
            Verdict::Seek
        })
    }
}

impl Rule for RowRanges {
    fn set_direction(&mut self, direction: Direction) {
        self.direction = direction;
    }

    fn is_done(&self) -> bool {
        self.done
    }

    /// A row between ranges is not rejected here, so that its first cell can be answered with a seek.
    fn rejects_row_key(&mut self, row: &[u8]) -> Result<bool> {
        if self.done {
            return Ok(true);
        }
        let verdict = self.locate(row);
        self.done = verdict.is_none();
        self.verdict = verdict.or(Some(Verdict::NextRow));
        Ok(false)
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        Ok(self.verdict.or_else(|| self.locate(cell.row())).unwrap_or(Verdict::NextRow))
    }

    fn hint(&mut self, _: Place<'_>) -> Option<Hint> {
        self.entry().map(|entry| Hint::Row(entry.key.clone()))
    }
}
