//! Writes one file from cells in order.

use std::cmp::Ordering;
use std::ops::Range;

use hbase_protos::FileTrailerProto;

use super::block::{BlockKind, BlockWriter};
use super::bloom::{BloomWriter, CELL_COMPARATOR};
use super::data::CellFormat;
use super::encoding::Codec;
use super::index_writer::IndexWriter;
use super::key::boundary_between;
use super::tail::{FileInfo, TRAILER_LEN, encode_trailer, info};
use super::{Bloom, Encoding, WriterOptions};
use crate::cell::{Cell, Kind, LATEST, SequenceId, Timestamp, compare_bytes, same_bytes};
use crate::error::{Error, Result};
use crate::storage::Upload;

/// HBase's seeks assume that equal keys share a block, so a block grows to hold them, but only this far.
const MAX_BLOCK_FILL: usize = 64 << 20;
/// As much as one request can carry.
const MAX_CELL_LEN: usize = 256 << 20;
/// Index nodes and bloom chunks are this large, unless data blocks are far smaller.
const MAX_NODE_LEN: usize = 64 << 10;

/// What the catalog records of a file. One without cells has empty rows, and a minimum above its maximum.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub size_bytes: u64,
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

/// After an error it must be dropped.
pub struct Writer {
    options: WriterOptions,
    codec: Codec,
    out: BlockWriter,
    index: IndexWriter,
    bloom: BloomWriter,
    /// The open data block, in plain layout. A block closes when the next cell arrives, so this holds the latest.
    block: Vec<u8>,
    latest: Range<usize>,
    /// The open block's key in the index.
    boundary: Vec<u8>,
    /// Room for a closing block's encoded form.
    encoded: Vec<u8>,
    last_block_offset: Option<u64>,
    first_row: Vec<u8>,
    totals: Totals,
}

impl Writer {
    pub fn new(upload: Box<dyn Upload>, mut options: WriterOptions) -> Self {
        options.block_size_bytes = options.block_size_bytes.clamp(1, MAX_BLOCK_FILL);
        let node_len = MAX_NODE_LEN.min(4 * options.block_size_bytes);
        let format = CellFormat { has_tags: options.has_tags, has_sequence: true };
        Self {
            options,
            codec: Codec { encoding: options.encoding, format, has_tag_dictionary: false },
            out: BlockWriter::new(upload, options.compression),
            index: IndexWriter::new(node_len),
            bloom: BloomWriter::new(options.bloom, node_len),
            block: Vec::new(),
            latest: 0..0,
            boundary: Vec::new(),
            encoded: Vec::new(),
            last_block_offset: None,
            first_row: Vec::new(),
            totals: Totals::NONE,
        }
    }

    /// Cells must be of one family and in order. Keys may repeat.
    pub fn append(&mut self, cell: Cell<'_>) -> Result<()> {
        if cell.key_value().len() > MAX_CELL_LEN {
            return Err(refuse(cell, "it is larger than 256 MiB"));
        }
        if !cell.tags().is_empty() && !self.options.has_tags {
            return Err(refuse(cell, "the file has no room for its tags"));
        }
        let (starts_row, starts_column) = match self.latest() {
            None => {
                // HBase takes the index's first key for the file's first.
                (self.boundary, self.first_row) = (cell.key().to_vec(), cell.row().to_vec());
                (true, true)
            }
            Some(latest) => {
                let by_row = compare_bytes(latest.row(), cell.row());
                let by_column = by_row.then_with(|| compare_bytes(latest.qualifier(), cell.qualifier()));
                let by_key = by_column.then_with(|| latest.column_key().cmp(&cell.column_key()));
                if by_key.is_gt() || !same_bytes(latest.family(), cell.family()) {
                    return Err(refuse(cell, &format!("it cannot follow {latest:?}")));
                }
                let limit = if by_key == Ordering::Equal { MAX_BLOCK_FILL } else { self.options.block_size_bytes };
                if self.block.len() >= limit {
                    let boundary = boundary_between(latest, cell);
                    self.close_block()?;
                    self.boundary = boundary;
                }
                (by_row.is_lt(), by_column.is_lt())
            }
        };
        if starts_column {
            self.bloom.add(cell, starts_row);
        }
        self.latest = self.block.len()..self.block.len() + cell.key_value().len();
        self.codec.format.put(&mut self.block, cell);
        self.totals.add(cell, starts_row);
        Ok(())
    }

    /// Makes the file durable. `max_sequence` is the point in the region's history that the file is complete up to.
    pub fn finish(mut self, max_sequence: SequenceId) -> Result<Summary> {
        let file_info = self.file_info(max_sequence);
        let last_row = self.latest().map(|cell| cell.row().to_vec()).unwrap_or_default();
        if !self.block.is_empty() {
            self.close_block()?;
        }
        let Self { mut out, mut bloom, totals, .. } = self;
        bloom.close_chunk(&mut out)?;
        let index = self.index.finish(&mut out)?;
        // The index of meta blocks, of which we write none.
        out.write(BlockKind::RootIndex, &[])?;
        let file_info = out.write(BlockKind::FileInfo, &file_info.encode())?;
        if bloom.last_key().is_some() {
            out.write(BlockKind::BloomMeta, &bloom.metadata())?;
        }
        let trailer = FileTrailerProto {
            file_info_offset: Some(file_info.offset),
            load_on_open_data_offset: Some(index.root.offset),
            uncompressed_data_index_size: Some(index.uncompressed_bytes as u64),
            total_uncompressed_bytes: Some(out.uncompressed_bytes() + TRAILER_LEN as u64),
            data_index_count: Some(index.root_entries as u32),
            meta_index_count: Some(0),
            entry_count: Some(totals.cells),
            num_data_index_levels: Some(index.levels),
            // Both are -1 in a file without cells.
            first_data_block_offset: Some(self.last_block_offset.map_or(u64::MAX, |_| 0)),
            last_data_block_offset: Some(self.last_block_offset.unwrap_or(u64::MAX)),
            comparator_class_name: Some(CELL_COMPARATOR.into()),
            compression_codec: Some(self.options.compression as u32),
            encryption_key: None,
        };
        Ok(Summary {
            size_bytes: out.finish(&encode_trailer(&trailer))?,
            cell_count: totals.cells,
            first_row: self.first_row,
            last_row,
            min_timestamp: totals.min_timestamp,
            max_timestamp: totals.max_timestamp,
            earliest_put: totals.earliest_put,
            row_count: totals.rows,
            marker_count: totals.markers,
            expiries: totals.expiries,
            max_sequence,
        })
    }

    #[inline]
    fn latest(&self) -> Option<Cell<'_>> {
        (!self.block.is_empty()).then(|| Cell::new(&self.block[self.latest.clone()], &[], SequenceId(0)))
    }

    fn close_block(&mut self) -> Result<()> {
        let extent = self.out.write(self.codec.block_kind(), self.codec.encode(&self.block, &mut self.encoded))?;
        self.last_block_offset = Some(extent.offset);
        self.block.clear();
        self.index.add(&self.boundary, extent, &mut self.out)?;
        self.bloom.close_chunk_if_full(&mut self.out)
    }

    fn file_info(&self, max_sequence: SequenceId) -> FileInfo {
        let (options, totals) = (&self.options, &self.totals);
        let average = |bytes: u64| (bytes.checked_div(totals.cells).unwrap_or(0) as u32).to_be_bytes();
        let mut entries = FileInfo::default();
        entries.set(info::KEY_VALUE_VERSION, 1u32.to_be_bytes());
        entries.set("MAX_MEMSTORE_TS_KEY", totals.max_sequence.0.to_be_bytes());
        entries.set("MAX_SEQ_ID_KEY", max_sequence.0.to_be_bytes());
        entries.set("MAJOR_COMPACTION_KEY", [if options.is_major { 0xff } else { 0 }]);
        entries.set("TIMERANGE", [totals.min_timestamp, totals.max_timestamp].map(i64::to_be_bytes).concat());
        entries.set("EARLIEST_PUT_TS", totals.earliest_put.to_be_bytes());
        entries.set("DELETE_FAMILY_COUNT", totals.family_markers.to_be_bytes());
        entries.set("hfile.AVG_KEY_LEN", average(totals.key_bytes));
        entries.set("hfile.AVG_VALUE_LEN", average(totals.value_bytes));
        entries.set("hfile.CREATE_TIME_TS", options.create_time.to_be_bytes());
        if let Some(last) = self.latest() {
            entries.set("hfile.LASTKEY", last.key());
        }
        if options.encoding != Encoding::None {
            entries.set(info::ENCODING, options.encoding.name());
        }
        if options.has_tags {
            entries.set(info::MAX_TAGS_LEN, (totals.max_tags_len as u32).to_be_bytes());
            entries.set(info::TAGS_COMPRESSED, [0]);
        }
        if let Some(last_key) = self.bloom.last_key() {
            entries.set(info::BLOOM_TYPE, options.bloom.name());
            entries.set("LAST_BLOOM_KEY", last_key);
            if let Bloom::RowPrefix(len) = options.bloom {
                entries.set(info::BLOOM_PREFIX_LEN, (len as u32).to_be_bytes());
            }
        }
        entries
    }
}

#[cold]
fn refuse(cell: Cell<'_>, why: &str) -> Error {
    Error::Invalid(format!("cannot write {cell:?} to an HFile: {why}"))
}

/// What the file info says of all cells together.
struct Totals {
    cells: u64,
    rows: u64,
    markers: u64,
    expiries: Option<(Timestamp, Timestamp)>,
    key_bytes: u64,
    value_bytes: u64,
    family_markers: u64,
    max_tags_len: usize,
    max_sequence: SequenceId,
    min_timestamp: Timestamp,
    max_timestamp: Timestamp,
    earliest_put: Timestamp,
}

impl Totals {
    /// The timestamps are those that HBase writes for a file without cells.
    const NONE: Self = Self {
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
    fn add(&mut self, cell: Cell<'_>, starts_row: bool) {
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
}
