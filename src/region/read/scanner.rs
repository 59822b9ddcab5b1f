//! A scan between a client's calls. It then holds a read point, a position and the filter's state, but no memstore or
//! block, so an abandoned scanner delays no flush and frees nothing when it goes.

use std::sync::{Arc, atomic::Ordering};

use super::{Cuts, Metrics, Output, Pace, Piece, Query, points::Registration, rows::RowReader};
use crate::{cell::SequenceId, error::Result, region::Region};

pub struct Scanner {
    registration: Registration,
    rows: RowReader,
}

impl Scanner {
    pub fn open(region: Arc<Region>, query: Query) -> Result<Self> {
        let registration = Registration::new(region, query.snapshot);
        Ok(Self { rows: RowReader::new(&registration.region, query, registration.read_point)?, registration })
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
        registration.region.requests.filtered.fetch_add(rows_filtered, Ordering::Relaxed);
        rows.metrics
    }
}
