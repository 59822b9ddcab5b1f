//! Reads one family, a row at a time.

use std::ops::Bound;

use bytes::Bytes;

use super::{
    Cuts, Matcher, Merge, Output, Pace,
    matcher::{Match, Step},
    merge::compare_rows,
    output::Mark,
    rows::Scope,
};
use crate::{
    cell::{ColumnKey, Direction, Escaped, Timestamp},
    error::{Error, Result},
    filter::{Filter, Hint},
    region::view::Store,
};

/// The piece of a row that is being read.
pub struct Target<'a> {
    pub out: &'a mut Output,
    pub start: Mark,
    pub cuts: Cuts,
    /// For a row that the filter has rejected by its key. HBase still shows it the cells, and it may count them.
    pub discards: bool,
}

impl Target<'_> {
    #[inline]
    pub fn is_full(&self) -> bool {
        self.out.count_since(self.start) >= self.cuts.cells || self.out.heap_bytes() >= self.cuts.heap_bytes
    }
}

pub struct StoreScanner {
    /// Among the table's families.
    pub index: usize,
    /// Whether it has yet to finish with the row that is being read.
    pub is_on_row: bool,
    cache_blocks: bool,
    merge: Merge,
    matcher: Matcher,
    /// How many cells it has included from the current row, if it has started on it.
    included: Option<u64>,
    /// Where `merge` goes when it is next given sources. `None` once there is nothing more.
    bookmark: Option<Bookmark>,
}

struct Bookmark {
    row: Bound<Bytes>,
    /// The qualifier, timestamp and kind of the next cell, within a row. An equal key that has been read already may
    /// come again, and the matcher takes it for the older write of the two.
    cell: Option<(Vec<u8>, Timestamp, u8)>,
}

impl StoreScanner {
    pub fn new(index: usize, matcher: Matcher, cache_blocks: bool, start: Bound<Bytes>, scope: &Scope) -> Self {
        let (merge, bookmark) = (Merge::new(scope.order, scope.direction), Some(Bookmark { row: start, cell: None }));
        Self { index, is_on_row: false, cache_blocks, merge, matcher, included: None, bookmark }
    }

    pub fn attach(&mut self, store: &Store, scope: &Scope, pace: &mut Pace) -> Result<()> {
        let Some(bookmark) = self.bookmark.take() else { return Ok(()) };
        let (start, io) = (bookmark.row.as_ref().map(|row| &row[..]), pace.io(self.cache_blocks));
        let stop = scope.stop.as_ref().map(|row| &row[..]);
        let rows = if scope.direction == Direction::Forward { (start, stop) } else { (stop, start) };
        store.memstores.iter().for_each(|memstore| self.merge.add_memstore(memstore));
        for file in store.files.iter().rev() {
            pace.spend(4)?;
            let (reference, hfile) = (&file.reference, &file.hfile);
            let is_needed = file.overlaps(rows)
                && self.matcher.needs_timestamps(reference.min_timestamp, reference.max_timestamp)
                && match rows {
                    (Bound::Included(row), _) if scope.is_single_row => {
                        hfile.may_contain(row, self.matcher.qualifiers(), io)?
                    }
                    (Bound::Included(low) | Bound::Excluded(low), Bound::Included(high) | Bound::Excluded(high)) => {
                        hfile.may_contain_rows(low, high, io)?
                    }
                    _ => true,
                };
            if is_needed {
                pace.spend(16)?;
                self.merge.add_file(file.cursor(io, u64::MAX));
            }
        }
        self.merge.seek_row(start)?;
        match &bookmark.cell {
            Some((qualifier, timestamp, kind)) if self.merge.row().map(Bound::Included) == Some(start) => {
                self.merge.seek_in_row(ColumnKey { qualifier, timestamp: *timestamp, kind: *kind })
            }
            _ => {
                self.included = None;
                Ok(())
            }
        }
    }

    /// Lets go of memstores and blocks, and remembers the place.
    pub fn detach(&mut self) {
        self.bookmark = self.merge.row().map(|row| {
            let row = Bytes::copy_from_slice(row);
            match self.merge.cell().map(|cell| cell.column_key()) {
                _ if self.included.is_none() => Bookmark { row: Bound::Included(row), cell: None },
                None => Bookmark { row: Bound::Excluded(row), cell: None },
                Some(key) => Bookmark {
                    row: Bound::Included(row),
                    cell: Some((key.qualifier.to_vec(), key.timestamp, key.kind)),
                },
            }
        });
        self.merge.clear();
    }

    #[inline]
    pub fn row(&self) -> Option<&[u8]> {
        self.merge.row()
    }

    pub fn skip_to_row(&mut self, row: &[u8]) -> Result<()> {
        self.merge.skip_to_row(row)
    }

    /// Whether the row held anything, even a marker, at the read point.
    #[inline]
    pub fn row_exists(&mut self, scope: &Scope, pace: &mut Pace) -> Result<bool> {
        while let Some(cell) = self.merge.cell() {
            if cell.sequence() <= scope.read_point {
                return Ok(true);
            }
            pace.spend(1)?;
            self.merge.advance()?;
        }
        Ok(false)
    }

    /// Reads on in the current row until the target is full, or else to its end, and then leaves it.
    #[inline]
    pub fn read(
        &mut self,
        target: &mut Target<'_>,
        filter: Option<&mut Filter>,
        scope: &Scope,
        pace: &mut Pace,
    ) -> Result<()> {
        match filter {
            None => self.read_with(target, None, scope, pace),
            Some(filter) => self.read_with(target, Some(filter), scope, pace),
        }
    }

    /// Inlined twice, so that one copy is compiled without a filter.
    #[inline(always)]
    fn read_with(
        &mut self,
        target: &mut Target<'_>,
        mut filter: Option<&mut Filter>,
        scope: &Scope,
        pace: &mut Pace,
    ) -> Result<()> {
        let mut included = self.included.unwrap_or_else(|| {
            self.matcher.start_row();
            0
        });
        let mut is_cut = false;
        loop {
            if filter.as_ref().is_some_and(|filter| filter.is_done()) {
                self.close();
                return Ok(());
            }
            let Some(cell) = self.merge.cell() else { break };
            if is_cut {
                self.included = Some(included);
                return Ok(());
            }
            pace.spend_on_cell(cell.key_value().len())?;
            let Match { includes, mut step } = match cell.sequence() <= scope.read_point {
                true => self.matcher.judge(cell, filter.as_deref_mut())?,
                false => Match { includes: false, step: Step::Cell },
            };
            is_cut = target.cuts.for_time && pace.is_overdue();
            if includes {
                let rewrite = filter.as_mut().map(|filter| filter.rewrite(cell));
                included += 1;
                if included > scope.store_offset {
                    match rewrite {
                        None => target.out.push(cell),
                        Some(_) if target.discards => {}
                        Some(rewrite) => target.out.push_rewritten(cell, rewrite),
                    }
                    if target.out.bytes_since(target.start) > scope.max_row_bytes {
                        return Err(row_too_big(cell.row(), scope));
                    }
                    pace.cover(target.out.byte_len(), &scope.host)?;
                    if included >= scope.store_end {
                        break;
                    }
                    is_cut |= target.is_full();
                }
            }
            if let (Step::Hint, Some(filter)) = (step, filter.as_mut()) {
                step = match filter.hint(cell) {
                    Some(Hint::Row(row)) if compare_rows(scope.order, scope.direction, &row, cell.row()).is_gt() => {
                        return self.leave_row(Some(&row), Some(filter), scope);
                    }
                    // A reversed scan in HBase takes a hint within the row for one that points backward.
                    Some(Hint::Column { qualifier, timestamp }) if scope.direction == Direction::Forward => {
                        self.matcher.follow_hint(qualifier, timestamp)
                    }
                    _ => Step::Cell,
                };
            }
            match step {
                Step::Cell | Step::Hint => self.merge.advance()?,
                Step::Column if self.matcher.needs_family_markers() => {
                    self.merge.approach(self.matcher.next_column())?
                }
                Step::Column => self.merge.seek_in_row(self.matcher.next_column())?,
                Step::Row => return self.leave_row(None, filter.as_deref(), scope),
            }
        }
        self.leave_row(None, None, scope)
    }

    /// Moves to the next row, or to the first from `hint` on.
    #[inline]
    pub fn leave_row(&mut self, hint: Option<&[u8]>, filter: Option<&Filter>, scope: &Scope) -> Result<()> {
        (self.is_on_row, self.included) = (false, None);
        match hint {
            _ if scope.is_single_row || filter.is_some_and(Filter::is_done) => self.close(),
            Some(row) if scope.is_past_stop(row) => self.close(),
            Some(row) => self.merge.skip_to_row(row)?,
            None => self.merge.step_row()?,
        }
        Ok(())
    }

    /// For good, even if the filter that was done has more to say after its reset, as in HBase.
    fn close(&mut self) {
        self.is_on_row = false;
        self.merge.clear();
    }
}

#[cold]
fn row_too_big(row: &[u8], scope: &Scope) -> Error {
    Error::RowTooBig(format!(
        "Max row size allowed: {}, but row {} is bigger than that. Scan it with partial results or in batches",
        scope.max_row_bytes,
        Escaped(row)
    ))
}
