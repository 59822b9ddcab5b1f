//! What can be said of all the cells of a file.

use crate::cell::{Cell, Kind, LATEST, SequenceId, Timestamp};

/// What the catalog records of a file. One without cells has empty rows, and a minimum above its maximum.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub size_bytes: u64,
    /// What its cells would take with no encoding or compression.
    pub plain_bytes: u64,
    /// Both are 0 unless we wrote the file.
    pub index_bytes: u64,
    pub bloom_bytes: u64,
    pub cell_count: u64,
    pub first_row: Vec<u8>,
    pub last_row: Vec<u8>,
    /// Zero if a marker deletes a column or family: it reaches every older cell, so a read of any earlier time range
    /// still needs the file. HBase's `TimeRangeTracker` does the same.
    pub min_timestamp: Timestamp,
    pub max_timestamp: Timestamp,
    pub earliest_put: Timestamp,
    pub row_count: u64,
    pub marker_count: u64,
    /// When the first and the last of the cells with a TTL of their own expire.
    pub expiries: Option<(Timestamp, Timestamp)>,
    pub max_sequence: SequenceId,
}

/// What the file info says of all cells together.
pub struct Totals {
    pub(super) cells: u64,
    pub(super) rows: u64,
    pub(super) markers: u64,
    pub(super) expiries: Option<(Timestamp, Timestamp)>,
    pub(super) key_bytes: u64,
    pub(super) value_bytes: u64,
    pub(super) family_markers: u64,
    pub(super) max_tags_len: usize,
    pub(super) max_sequence: SequenceId,
    pub(super) min_timestamp: Timestamp,
    pub(super) max_timestamp: Timestamp,
    pub(super) earliest_put: Timestamp,
}

impl Totals {
    /// The timestamps are those that HBase writes for a file without cells.
    pub const NONE: Self = Self {
        cells: 0,
        rows: 0,
        markers: 0,
        expiries: None,
        key_bytes: 0,
        value_bytes: 0,
        family_markers: 0,
        max_tags_len: 0,
        max_sequence: SequenceId(0),
        min_timestamp: LATEST,
        max_timestamp: -1,
        earliest_put: LATEST,
    };

    #[inline]
    pub fn add(&mut self, cell: Cell<'_>, starts_row: bool) {
        let timestamp = cell.timestamp();
        self.cells += 1;
        self.rows += u64::from(starts_row);
        self.markers += u64::from(!cell.is_put());
        if let Some(expiry) = cell.expiry() {
            self.expiries =
                Some(self.expiries.map_or((expiry, expiry), |(first, last)| (first.min(expiry), last.max(expiry))));
        }
        self.key_bytes += cell.key().len() as u64;
        self.value_bytes += cell.value().len() as u64;
        self.max_tags_len = self.max_tags_len.max(cell.tags().len());
        self.max_sequence = self.max_sequence.max(cell.sequence());
        let hides_older = matches!(cell.kind(), Kind::DeleteColumn | Kind::DeleteFamily);
        self.min_timestamp = self.min_timestamp.min(if hides_older { 0 } else { timestamp });
        self.max_timestamp = self.max_timestamp.max(timestamp);
        match cell.kind() {
            Kind::Put => self.earliest_put = self.earliest_put.min(timestamp),
            Kind::DeleteFamily | Kind::DeleteFamilyVersion => self.family_markers += 1,
            Kind::DeleteVersion | Kind::DeleteColumn => {}
        }
    }

    pub fn summary(&self, size_bytes: u64, first_row: Vec<u8>, last_row: Vec<u8>) -> Summary {
        let Self { min_timestamp, max_timestamp, earliest_put, expiries, max_sequence, .. } = *self;
        Summary {
            size_bytes,
            plain_bytes: self.key_bytes + self.value_bytes + 8 * self.cells,
            index_bytes: 0,
            bloom_bytes: 0,
            cell_count: self.cells,
            first_row,
            last_row,
            min_timestamp,
            max_timestamp,
            earliest_put,
            row_count: self.rows,
            marker_count: self.markers,
            expiries,
            max_sequence,
        }
    }
}
