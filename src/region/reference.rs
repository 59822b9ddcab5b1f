//! A region's claim on an HFile, and the cursor that sees no more of the file than the claim covers.
//!
//! A reference has a range of rows of its own, which only ever narrows. Taking it from the region's bounds would bring
//! deleted rows back after a split, a compaction of one daughter, and a merge.

use std::{
    ops::{Bound, Range},
    sync::Arc,
};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{Host, compaction::Findings};
use crate::{
    cell::{Cell, ColumnKey, Cursor, Direction, Io, SequenceId, Timestamp},
    error::Result,
    hfile::{FileCursor, HFile, Summary},
};

/// As the catalog stores it. The counts and times from `cells` on only guide compactions, and are 0 if unknown.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Reference {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub family: Bytes,
    /// Of the whole file, as are the timestamps and counts.
    #[prost(uint64, tag = "3")]
    pub size_bytes: u64,
    /// Both included, unless `part` says otherwise.
    #[prost(bytes = "bytes", tag = "4")]
    pub first_row: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub last_row: Bytes,
    /// The timestamps that the file holds, or that its markers reach.
    #[prost(int64, tag = "6")]
    pub min_timestamp: Timestamp,
    #[prost(int64, tag = "7")]
    pub max_timestamp: Timestamp,
    /// Present if the file has rows outside the range.
    #[prost(message, optional, tag = "8")]
    pub part: Option<Part>,
    #[prost(uint64, tag = "9")]
    pub cells: u64,
    #[prost(uint64, tag = "10")]
    pub rows: u64,
    #[prost(uint64, tag = "11")]
    pub markers: u64,
    #[prost(int64, tag = "12")]
    pub earliest_put: Timestamp,
    /// When the first and the last of the cells with a TTL of their own expire.
    #[prost(int64, tag = "13")]
    pub first_expiry: Timestamp,
    #[prost(int64, tag = "14")]
    pub last_expiry: Timestamp,
    /// None of its cells has a greater one.
    #[prost(uint64, tag = "15")]
    pub sequence: u64,
    #[prost(int64, tag = "16")]
    pub created_at: Timestamp,
    /// Whether it was made from all the files of its store.
    #[prost(bool, tag = "17")]
    pub is_major: bool,
    /// For a file from elsewhere, whose cells' ids mean little here: see [`sequences`](Self::sequences).
    #[prost(uint64, tag = "18")]
    pub least_sequence: u64,
    /// Whether it came by a bulk load.
    #[prost(bool, tag = "19")]
    pub is_loaded: bool,
    /// Whether an open scanner made it keep cells that may be dead.
    #[prost(bool, tag = "23")]
    pub was_pinned: bool,
    /// These three are for the status alone.
    #[prost(uint64, tag = "20")]
    pub plain_bytes: u64,
    #[prost(uint64, tag = "21")]
    pub index_bytes: u64,
    #[prost(uint64, tag = "22")]
    pub bloom_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Part {
    /// Where in the file its rows lie, to the nearest block.
    #[prost(uint64, tag = "1")]
    pub start_offset: u64,
    #[prost(uint64, tag = "2")]
    pub end_offset: u64,
    #[prost(bool, tag = "3")]
    pub excludes_last_row: bool,
}

impl Reference {
    pub fn to_new(name: String, family: Bytes, file: Summary) -> Self {
        let (first_expiry, last_expiry) = file.expiries.unwrap_or_default();
        Self {
            name,
            family,
            size_bytes: file.size_bytes,
            plain_bytes: file.plain_bytes,
            index_bytes: file.index_bytes,
            bloom_bytes: file.bloom_bytes,
            first_row: file.first_row.into(),
            last_row: file.last_row.into(),
            min_timestamp: file.min_timestamp,
            max_timestamp: file.max_timestamp,
            cells: file.cell_count,
            rows: file.row_count,
            markers: file.marker_count,
            earliest_put: file.earliest_put,
            first_expiry,
            last_expiry,
            sequence: file.max_sequence.0,
            ..Self::default()
        }
    }

    /// When the oldest file that a major compaction wrote was made, or 0.
    pub fn last_major_compaction(files: &[Self]) -> Timestamp {
        files.iter().filter(|file| file.is_major).map(|file| file.created_at).min().unwrap_or(0)
    }

    /// The range into which its cells' sequence ids are moved as they are read, if they are.
    pub fn sequences(&self) -> Option<(SequenceId, SequenceId)> {
        let (least, greatest) = (SequenceId(self.least_sequence), SequenceId(self.sequence.max(self.least_sequence)));
        (self.is_loaded || self.least_sequence > 0).then_some((least, greatest))
    }

    pub fn offsets(&self) -> Range<u64> {
        self.part.map_or(0..self.size_bytes, |part| part.start_offset..part.end_offset)
    }

    /// About how much of the file is in the range.
    pub fn share_bytes(&self) -> u64 {
        let offsets = self.offsets();
        (offsets.end - offsets.start).max(1)
    }

    pub fn claim(&self) -> (&str, u64) {
        (&self.name, self.share_bytes())
    }

    /// One of the file's counts, scaled to the range.
    pub fn share_of(&self, count: u64) -> f64 {
        count as f64 * self.share_bytes() as f64 / self.size_bytes.max(1) as f64
    }

    #[inline]
    pub fn contains(&self, row: &[u8]) -> bool {
        row >= &self.first_row[..] && !self.ends_before(row)
    }

    #[inline]
    pub fn ends_before(&self, row: &[u8]) -> bool {
        let order = self.last_row[..].cmp(row);
        order.is_lt() || (order.is_eq() && self.part.is_some_and(|part| part.excludes_last_row))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        !self.ends_before(&other.first_row) && !other.ends_before(&self.first_row)
    }

    /// The references to its rows before `row`, and to the rest. `offset` is about where the file has that row.
    pub fn split(&self, row: &Bytes, offset: impl FnOnce() -> u64) -> [Option<Self>; 2] {
        if self.ends_before(row) {
            return [Some(self.clone()), None];
        }
        if *row <= self.first_row {
            return [None, Some(self.clone())];
        }
        let whole =
            self.part.unwrap_or(Part { start_offset: 0, end_offset: self.size_bytes, excludes_last_row: false });
        let offset = offset().clamp(whole.start_offset, whole.end_offset);
        let low = Part { end_offset: offset, excludes_last_row: true, ..whole };
        let high = Part { start_offset: offset, ..whole };
        [
            Some(Self { last_row: row.clone(), part: Some(low), ..self.clone() }),
            Some(Self { first_row: row.clone(), part: Some(high), ..self.clone() }),
        ]
    }
}

pub struct StoreFile {
    pub reference: Reference,
    pub hfile: Arc<HFile>,
    pub(super) findings: Mutex<Findings>,
}

impl StoreFile {
    pub fn open(host: &Host, reference: Reference) -> Arc<Self> {
        Arc::new(Self { hfile: host.open_file(&reference), reference, findings: Mutex::default() })
    }

    #[inline]
    pub fn overlaps(&self, (low, high): (Bound<&[u8]>, Bound<&[u8]>)) -> bool {
        let beyond = |bound, is_beyond: &dyn Fn(&[u8]) -> bool| match bound {
            Bound::Included(row) | Bound::Excluded(row) => is_beyond(row),
            Bound::Unbounded => false,
        };
        !beyond(low, &|low| self.reference.ends_before(low))
            && !beyond(high, &|high| high < &self.reference.first_row[..])
    }

    pub fn cursor(self: &Arc<Self>, io: Io, read_ahead_bytes: u64) -> ReferenceCursor {
        let narrowed = self.reference.part.map(|_| self.clone());
        ReferenceCursor {
            cursor: FileCursor::new(self.hfile.clone(), io).reading_ahead(read_ahead_bytes),
            narrowed,
            sequences: self.reference.sequences(),
        }
    }
}

pub struct ReferenceCursor {
    cursor: FileCursor,
    /// Present if the file has rows that must not be seen.
    narrowed: Option<Arc<StoreFile>>,
    sequences: Option<(SequenceId, SequenceId)>,
}

impl ReferenceCursor {
    #[inline]
    fn keep_in_range(&mut self) {
        if let Some(file) = &self.narrowed
            && self.cursor.row().is_some_and(|row| !file.reference.contains(row))
        {
            self.cursor.leave();
        }
    }
}

impl Cursor for ReferenceCursor {
    #[inline]
    fn row(&self) -> Option<&[u8]> {
        self.cursor.row()
    }

    #[inline(always)]
    fn cell(&self) -> Option<Cell<'_>> {
        let cell = self.cursor.cell()?;
        Some(match self.sequences {
            None => cell,
            Some((least, greatest)) => cell.with_sequence(cell.sequence().max(least).min(greatest)),
        })
    }

    #[inline]
    fn advance(&mut self) -> Result<()> {
        self.cursor.advance()
    }

    #[inline]
    fn seek_in_row(&mut self, key: ColumnKey<'_>) -> Result<()> {
        self.cursor.seek_in_row(key)
    }

    #[inline]
    fn step_row(&mut self, direction: Direction) -> Result<()> {
        self.cursor.step_row(direction)?;
        self.keep_in_range();
        Ok(())
    }

    fn seek_row(&mut self, start: Bound<&[u8]>, direction: Direction) -> Result<()> {
        let Some(file) = &self.narrowed else { return self.cursor.seek_row(start, direction) };
        let reference = &file.reference;
        let (first, last) = (&reference.first_row[..], &reference.last_row[..]);
        let start = match (start, direction) {
            (Bound::Included(row) | Bound::Excluded(row), Direction::Forward) if row >= first => start,
            (Bound::Included(row) | Bound::Excluded(row), Direction::Reverse) if !reference.ends_before(row) => start,
            (_, Direction::Forward) => Bound::Included(first),
            (_, Direction::Reverse) if reference.ends_before(last) => Bound::Excluded(last),
            (_, Direction::Reverse) => Bound::Included(last),
        };
        self.cursor.seek_row(start, direction)?;
        self.keep_in_range();
        Ok(())
    }
}
