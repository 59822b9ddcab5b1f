//! A scan between a client's calls. It then holds a read point, a position and the filter's state, but no memstore or
//! block, so an abandoned scanner delays no flush and frees nothing when it goes.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{Cuts, Metrics, Output, Pace, Piece, Query, rows::RowReader};
use crate::{cell::SequenceId, error::Result, region::Region};

/// Where a region's scanners and its flushes agree on which old cells may go.
pub struct ReadPoints(Mutex<Registry>);

struct Registry {
    /// Those of open scanners, each with how many share it.
    open: BTreeMap<SequenceId, usize>,
    /// Flushes may have dropped cells that an earlier one would see. A scanner that asks for one gets this instead:
    /// it had better see a row's later state than no row at all.
    earliest: SequenceId,
}

impl ReadPoints {
    pub fn new(earliest: SequenceId) -> Self {
        Self(Mutex::new(Registry { open: BTreeMap::new(), earliest }))
    }

    /// Returns the oldest read point in use, which it makes the earliest that a scanner can have, and what that was.
    pub fn pin_oldest(&self, committed: impl FnOnce() -> SequenceId) -> (SequenceId, SequenceId) {
        let mut registry = self.0.lock();
        let (oldest, before) =
            (registry.open.keys().next().copied().unwrap_or(SequenceId::MAX).min(committed()), registry.earliest);
        registry.earliest = oldest.max(before);
        (oldest, before)
    }

    pub fn set_earliest(&self, earliest: SequenceId) {
        self.0.lock().earliest = earliest;
    }
}

/// Keeps flushes from dropping what a scanner sees.
struct Registration {
    region: Arc<Region>,
    read_point: SequenceId,
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.region.read_points.0.lock().open.entry(self.read_point) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

pub struct Scanner {
    registration: Registration,
    rows: RowReader,
}

impl Scanner {
    pub fn open(region: Arc<Region>, query: Query) -> Result<Self> {
        let mut registry = region.read_points.0.lock();
        let read_point = query.snapshot.read_point(region.read_point()).max(registry.earliest);
        *registry.open.entry(read_point).or_default() += 1;
        drop(registry);
        let registration = Registration { region, read_point };
        Ok(Self { rows: RowReader::new(&registration.region, query, read_point)?, registration })
    }

    pub fn read_point(&self) -> SequenceId {
        self.registration.read_point
    }

    pub fn is_filter_done(&self) -> bool {
        self.rows.is_filter_done()
    }

    /// Takes the region's memstores and files as they are now. After an error, here or later, drop the scanner.
    pub fn resume(&mut self, pace: &mut Pace) -> Result<ActiveScanner<'_>> {
        let region = &self.registration.region;
        region.check_open()?;
        self.rows.attach(&region.view.load(), pace)?;
        self.rows.metrics = Metrics::default();
        Ok(ActiveScanner(self))
    }
}

/// A scanner during one call.
pub struct ActiveScanner<'a>(&'a mut Scanner);

impl ActiveScanner<'_> {
    #[inline]
    pub fn next(&mut self, out: &mut Output, cuts: Cuts, pace: &mut Pace) -> Result<Piece> {
        self.0.rows.next(out, cuts, pace)
    }

    /// The row that it is reading or is about to, unless the region has no more.
    pub fn position(&self) -> Option<&[u8]> {
        self.0.rows.position()
    }

    /// Ends a call that went well, and says what it did.
    pub fn pause(self) -> Metrics {
        let Scanner { registration, rows } = self.0;
        rows.detach();
        let Metrics { rows_scanned, rows_filtered } = rows.metrics;
        registration.region.requests.count_reads(rows_scanned.saturating_sub(rows_filtered));
        rows.metrics
    }
}
