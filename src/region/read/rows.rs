//! Puts families together into rows, and calls the filter as HBase's `RegionScannerImpl` does.

use std::{ops::Bound, sync::Arc};

use bytes::Bytes;

use super::{
    Cuts, Matcher, Output, Pace, Query,
    key_copy::KeyCopy,
    merge::compare_rows,
    store::{StoreScanner, Target},
};
use crate::{
    cell::{Direction, RowOrder, SequenceId, same_bytes},
    error::{Error, Result},
    filter::Filter,
    region::{Host, Region, view::View},
};

/// What holds for every family of a read.
pub struct Scope {
    pub host: Arc<Host>,
    pub order: RowOrder,
    pub direction: Direction,
    pub stop: Bound<Bytes>,
    pub is_single_row: bool,
    pub read_point: SequenceId,
    /// Of the cells that a family includes from a row, those after the first number and up to the second are returned.
    pub store_offset: u64,
    pub store_end: u64,
    pub max_row_bytes: usize,
}

impl Scope {
    #[inline]
    pub fn is_past_stop(&self, row: &[u8]) -> bool {
        match &self.stop {
            Bound::Unbounded => false,
            Bound::Included(stop) => compare_rows(self.order, self.direction, row, stop).is_gt(),
            Bound::Excluded(stop) => compare_rows(self.order, self.direction, row, stop).is_ge(),
        }
    }
}

/// Cells of one row. It is empty only if the read has ended or is overdue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Piece {
    pub cells: usize,
    /// Whether no earlier piece was of this row.
    pub starts_row: bool,
    /// Whether the row may have more.
    pub is_partial: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Metrics {
    pub rows_scanned: u64,
    pub rows_filtered: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    BeforeRow,
    InRow { has_returned_cells: bool },
    Finished,
}

pub struct RowReader {
    scope: Scope,
    /// First those that decide on a row, and then those that are read only if it is accepted.
    stores: Vec<StoreScanner>,
    essential: usize,
    filter: Option<Filter>,
    judges_rows: bool,
    row: KeyCopy,
    stage: Stage,
    pub metrics: Metrics,
}

impl RowReader {
    pub fn new(region: &Region, mut query: Query, read_point: SequenceId) -> Result<Self> {
        let scope = Scope {
            host: region.host.clone(),
            order: region.order(),
            direction: query.direction,
            is_single_row: query.is_single_row(),
            stop: std::mem::replace(&mut query.stop, Bound::Unbounded),
            read_point,
            store_offset: query.store_offset.into(),
            store_end: query.store_limit.map_or(u64::MAX, |limit| u64::from(limit) + u64::from(query.store_offset)),
            max_row_bytes: region.max_row_bytes(),
        };
        let (families, now) = (&region.table.families, region.host.env.now());
        let mut stores = Vec::with_capacity(query.families.len());
        for wanted in std::mem::take(&mut query.families) {
            let (index, family) = (wanted.index, &families[wanted.index]);
            let (matcher, cache_blocks) =
                (Matcher::for_query(family, wanted, &query, now), query.cache_blocks && family.cache_blocks);
            stores.push(StoreScanner::new(index, matcher, cache_blocks, query.start.clone(), &scope));
        }
        let mut essential = stores.len();
        if let Some(filter) = &mut query.filter {
            filter.set_direction(query.direction);
            if query.loads_families_on_demand {
                let can_wait = |store: &StoreScanner| !filter.is_family_essential(&families[store.index].name);
                stores.sort_by_key(can_wait);
                essential = stores.partition_point(|store| !can_wait(store));
            }
        }
        if essential < stores.len() && query.direction == Direction::Reverse {
            return Err(Error::Invalid("Reverse scan with loading CFs on demand is not supported".into()));
        }
        let (filter, row, stage, metrics) = (query.filter, KeyCopy::default(), Stage::BeforeRow, Metrics::default());
        let judges_rows = filter.as_ref().is_some_and(Filter::judges_rows);
        Ok(Self { scope, stores, essential, filter, judges_rows, row, stage, metrics })
    }

    /// Takes up the read in `view`, where it was left.
    pub fn attach(&mut self, view: &View, pace: &mut Pace) -> Result<()> {
        if self.filter.as_ref().is_some_and(Filter::may_be_slow) {
            pace.allow_slow_filter()?;
        }
        for store in &mut self.stores {
            store.attach(&view.stores[store.index], &self.scope, pace)?;
        }
        match self.stage {
            Stage::BeforeRow => self.find_row(),
            Stage::InRow { .. } => self.mark_stores_on_row(),
            Stage::Finished => {}
        }
        Ok(())
    }

    pub fn detach(&mut self) {
        self.stores.iter_mut().for_each(StoreScanner::detach);
    }

    /// The row that it is reading or is about to, unless it has finished.
    pub fn position(&self) -> Option<&[u8]> {
        (self.stage != Stage::Finished).then_some(&self.row)
    }

    pub fn is_filter_done(&self) -> bool {
        self.filter.as_ref().is_some_and(Filter::is_done)
    }

    /// After an error the reader must be dropped.
    pub fn next(&mut self, out: &mut Output, cuts: Cuts, pace: &mut Pace) -> Result<Piece> {
        let cuts = if self.judges_rows { Cuts::NONE } else { cuts };
        let target = &mut Target { start: out.mark(), out, cuts, discards: false };
        loop {
            let piece = match self.stage {
                Stage::Finished => return Ok(Piece::default()),
                Stage::BeforeRow => match self.admits_row(target, pace)? {
                    true => self.read_piece(true, target, pace)?,
                    false => Piece::default(),
                },
                Stage::InRow { has_returned_cells } => self.read_piece(!has_returned_cells, target, pace)?,
            };
            if piece.cells > 0 && self.is_filter_done() {
                self.stage = Stage::Finished;
            }
            if piece.cells > 0 || pace.is_overdue() {
                return Ok(piece);
            }
        }
    }

    /// Asks the filter about the row's key, and moves on if it says no.
    #[inline]
    fn admits_row(&mut self, target: &mut Target<'_>, pace: &mut Pace) -> Result<bool> {
        pace.spend(1)?;
        let Some(filter) = &mut self.filter else { return Ok(true) };
        let stores = &mut self.stores[..self.essential];
        let mut exists = false;
        for store in stores.iter_mut().filter(|store| store.is_on_row) {
            exists |= store.row_exists(&self.scope, pace)?;
        }
        if exists {
            if !filter.is_done() && !filter.rejects_row_key(&self.row)? {
                return Ok(true);
            }
            self.metrics.rows_filtered += 1;
            if filter.is_done() {
                self.stage = Stage::Finished;
                return Ok(false);
            }
            self.metrics.rows_scanned += 1;
        }
        for store in stores.iter_mut().filter(|store| store.is_on_row) {
            if exists && self.scope.direction == Direction::Forward {
                let rejected = &mut Target { out: target.out, start: target.start, cuts: Cuts::NONE, discards: true };
                store.read(rejected, Some(filter), &self.scope, pace)?;
            } else {
                store.leave_row(None, None, &self.scope)?;
            }
        }
        if exists {
            filter.reset();
        }
        self.find_row();
        Ok(false)
    }

    #[inline]
    fn read_piece(&mut self, starts_row: bool, target: &mut Target<'_>, pace: &mut Pace) -> Result<Piece> {
        for store in self.stores[..self.essential].iter_mut().filter(|store| store.is_on_row) {
            let has_cells = target.out.count_since(target.start) > 0;
            if !(has_cells && target.is_full()) {
                store.read(target, self.filter.as_mut(), &self.scope, pace)?;
            }
            if store.is_on_row {
                let cells = target.out.count_since(target.start);
                self.stage = Stage::InRow { has_returned_cells: !starts_row || cells > 0 };
                return Ok(Piece { cells, starts_row, is_partial: true });
            }
        }
        if self.filter.is_some() {
            self.judge_row(target, pace)?;
        }
        let cells = target.out.count_since(target.start);
        self.metrics.rows_scanned += 1;
        self.metrics.rows_filtered += u64::from(cells == 0 && starts_row);
        self.find_row();
        Ok(Piece { cells, starts_row, is_partial: false })
    }

    /// Lets the filter drop the row or some of its cells, and adds the families that waited for that.
    fn judge_row(&mut self, target: &mut Target<'_>, pace: &mut Pace) -> Result<()> {
        let Some(filter) = &mut self.filter else { return Ok(()) };
        let had_cells = target.out.count_since(target.start) > 0;
        if self.judges_rows && filter.drops_from_row() {
            target.out.retain_since(target.start, |cell| filter.keeps_in_row(cell));
        }
        if target.out.count_since(target.start) > 0 && filter.rejects_row() {
            target.out.rewind(target.start);
        } else if had_cells && self.essential < self.stores.len() {
            for store in &mut self.stores[self.essential..] {
                store.skip_to_row(&self.row)?;
                if store.row() == Some(&self.row) {
                    store.read(target, Some(filter), &self.scope, pace)?;
                }
            }
            target.out.sort_families_since(target.start);
        }
        filter.reset();
        Ok(())
    }

    #[inline]
    fn find_row(&mut self) {
        let Scope { order, direction, .. } = self.scope;
        let rows = self.stores[..self.essential].iter().filter_map(StoreScanner::row);
        let first = rows.min_by(|left, right| compare_rows(order, direction, left, right));
        let Some(row) = first.filter(|row| !self.scope.is_past_stop(row)) else {
            self.stage = Stage::Finished;
            return;
        };
        self.row.set(row);
        self.stage = Stage::BeforeRow;
        match &mut self.stores[..self.essential] {
            [only] => only.is_on_row = true,
            _ => self.mark_stores_on_row(),
        }
    }

    fn mark_stores_on_row(&mut self) {
        for store in &mut self.stores[..self.essential] {
            store.is_on_row = store.row().is_some_and(|row| same_bytes(row, &self.row));
        }
    }
}
