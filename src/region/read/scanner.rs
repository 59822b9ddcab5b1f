//! A scan between a client's calls. It then holds a read point, a position and the filter's state, but no memstore or
//! block, so an abandoned scanner delays no flush and frees nothing when it goes.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use parking_lot::Mutex;

use super::{Cuts, Metrics, Output, Pace, Piece, Query, rows::RowReader};
use crate::{
    cell::SequenceId,
    error::{Error, Result},
    region::Region,
};

/// The read points of a region's open scanners, each with how many share it.
#[derive(Default)]
pub struct ReadPoints(Mutex<BTreeMap<SequenceId, usize>>);

impl ReadPoints {
    /// The oldest that any read, open or to come, can have.
    pub fn oldest(&self, committed: impl FnOnce() -> SequenceId) -> SequenceId {
        let open = self.0.lock();
        open.keys().next().copied().unwrap_or(SequenceId::MAX).min(committed())
    }
}

/// Keeps flushes from dropping what a scanner sees.
struct Registration {
    region: Arc<Region>,
    read_point: SequenceId,
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.region.read_points.0.lock().entry(self.read_point) {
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
        let mut open = region.read_points.0.lock();
        let read_point = query.snapshot.read_point(region.read_point());
        *open.entry(read_point).or_default() += 1;
        drop(open);
        let registration = Registration { region, read_point };
        Ok(Self { rows: RowReader::new(&registration.region, query, read_point)?, registration })
    }

    pub fn read_point(&self) -> SequenceId {
        self.registration.read_point
    }

    /// Whether its filter must see rows whole, so that they are never cut.
    pub fn judges_rows(&self) -> bool {
        self.rows.judges_rows()
    }

    pub fn is_filter_done(&self) -> bool {
        self.rows.is_filter_done()
    }

    /// Takes the region's memstores and files as they are now. After an error, here or later, drop the scanner.
    pub fn resume(&mut self, pace: &mut Pace) -> Result<ActiveScanner<'_>> {
        let region = &self.registration.region;
        if !region.is_open() {
            return Err(Error::NotServingRegion(region.info.to_string()));
        }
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
