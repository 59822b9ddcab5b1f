//! The one read path, from the bottom up:
//!
//! ```text
//! merge     a family's memstores and files as one sorted cursor
//! matcher   which of its cells a query sees: TTL, markers, time range, columns, versions, the filter
//! store     moves the merge as the matcher says
//! rows      puts families together into rows, and asks the filter about whole rows
//! scanner   keeps a read point and a position between a client's calls
//! ```

mod deletes;
mod key_copy;
mod matcher;
mod merge;
mod output;
mod pace;
mod points;
mod query;
mod rows;
mod scanner;
mod store;
mod warm_up;
mod write_order;

pub(super) use matcher::{Purge, Retention};
pub(super) use merge::Merge;
pub use output::{Cuts, Output};
pub use pace::Pace;
pub(super) use points::ReadPoints;
pub use query::{FamilyQuery, Query, Snapshot};
pub use rows::{Metrics, Piece};
pub use scanner::{ActiveScanner, Scanner};
pub use warm_up::{Probe, warm_up};

use self::{matcher::Matcher, rows::RowReader};
use super::Region;
use crate::error::Result;

impl Region {
    /// Adds the query's one row to `out`, and returns how many cells that was. After an error `out` is unchanged.
    pub fn get(&self, query: Query, out: &mut Output, pace: &mut Pace) -> Result<usize> {
        // The view comes first: files in it were written for read points no later than the one read next.
        let view = self.view.load();
        let read_point = query.snapshot.read_point(self.read_point());
        let cuts = if query.existence_only && query.filter.is_none() { Cuts::FIRST_CELL } else { Cuts::NONE };
        let mut rows = RowReader::new(self, query, read_point)?;
        rows.attach(&view, pace)?;
        let start = out.mark();
        self.requests.count_reads(1);
        rows.next(out, cuts, pace).map(|piece| piece.cells).inspect_err(|_| out.rewind(start))
    }
}
