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
use super::{Bloom, Encoding, Summary, Totals, WriterOptions};
use crate::cell::{Cell, SequenceId, compare_bytes, same_bytes};
use crate::error::{Error, Result};
use crate::storage::Upload;

/// HBase's seeks assume that equal keys share a block, so a block grows to hold them, but only this far.
const MAX_BLOCK_FILL: usize = 64 << 20;
/// As much as one request can carry.
const MAX_CELL_LEN: usize = 256 << 20;
/// Index nodes and bloom chunks are this large, unless data blocks are far smaller.
const MAX_NODE_LEN: usize = 64 << 10;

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
        let summary = totals.summary(out.finish(&encode_trailer(&trailer))?, self.first_row, last_row);
        Ok(Summary { index_bytes: index.uncompressed_bytes as u64, bloom_bytes: bloom.chunk_bytes, ..summary })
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
