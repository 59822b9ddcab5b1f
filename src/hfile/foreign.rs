//! What moving files to and from HBase needs of them: the word of their file info, a copy that checks every checksum
//! without decoding a cell, and the cells of `hbase:meta`, which has an order of its own.

use bytes::Bytes;
use hbase_protos::{CompactionEventTracker, FileTrailerProto, TimeRangeTracker};
use md5::{Digest, Md5};
use prost::Message;

use super::block::{BlockKind, Frame, HEADER_LEN, MAX_BLOCK_LEN};
use super::bloom::CELL_COMPARATOR;
use super::description::Trailer;
use super::input::Input;
use super::layout::Layout;
use super::tail::{FileInfo, TRAILER_LEN, TRAILER_MAGIC, Tail, decompressor_of, encode_trailer, info};
use crate::cell::{Cell, Timestamp};
use crate::error::{Error, Result};
use crate::storage::ReadAt;

/// The entries of the file info by which HBase's `HStoreFile` decides what a file means to its store.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub cell_count: u64,
    pub family_marker_count: u64,
    /// The least and the greatest, as [`Summary`](super::Summary) has them.
    pub timestamps: Option<(Timestamp, Timestamp)>,
    pub earliest_put: Option<Timestamp>,
    pub has_tags: bool,
    /// The point in its region's history that the file is complete up to.
    pub sequence: Option<u64>,
    /// 0 if its cells have no ids.
    pub max_cell_sequence: u64,
    pub is_major: bool,
    /// Present if it was written for a bulk load.
    pub bulk_load_time: Option<Timestamp>,
    /// Whether its cells keep their ids even if it is bulk loaded.
    pub keeps_sequences: bool,
    /// The names of the store files that it replaces.
    pub compacted: Vec<Bytes>,
    /// Of its index and file info, which tells it from another file of the same name and size.
    pub digest: [u8; 16],
}

impl Metadata {
    pub fn read(name: &str, size_bytes: u64, source: &dyn ReadAt) -> Result<Self> {
        let trailer = Trailer::read(name, size_bytes, source)?.fields;
        let damaged = |why: &str| Error::corrupt(name, format_args!("a block of its tail {why}"));
        let len = (size_bytes - TRAILER_LEN as u64).checked_sub(trailer.load_on_open_data_offset());
        let len = len.filter(|len| *len <= MAX_BLOCK_LEN as u64).ok_or_else(|| damaged("lies outside it"))?;
        let tail = source.read_at(trailer.load_on_open_data_offset(), len as usize)?;
        let (mut input, decompressor) = (Input(&tail), decompressor_of(name, &trailer)?);
        let mut next = || Frame::read(&mut input).map_err(damaged);
        let (_root, _meta_index, file_info) = (next()?, next()?, next()?);
        let file_info = FileInfo::parse(&file_info.body(BlockKind::FileInfo, decompressor).map_err(damaged)?);
        let file_info = file_info.ok_or_else(|| damaged("holds no file info"))?;

        let get = |key: &str| file_info.entries().find(|(name, _)| *name == key.as_bytes()).map(|(_, value)| value);
        let long = |key| Input(get(key)?).u64().map(u64::cast_signed);
        let count = |key| u64::try_from(long(key)?).ok();
        let is_set = |key| get(key).is_some_and(|flag| flag != [0]);
        let compacted = get("COMPACTION_EVENT_KEY").and_then(|event| event.strip_prefix(b"PBUF")).unwrap_or_default();
        let compacted = CompactionEventTracker::decode(compacted).map_err(|_| damaged("is malformed"))?;
        Ok(Self {
            cell_count: trailer.entry_count(),
            family_marker_count: count("DELETE_FAMILY_COUNT").unwrap_or(0),
            timestamps: get("TIMERANGE").and_then(parse_time_range),
            earliest_put: long("EARLIEST_PUT_TS"),
            has_tags: get(info::MAX_TAGS_LEN).is_some_and(|len| len != [0; 4]),
            sequence: count("MAX_SEQ_ID_KEY"),
            max_cell_sequence: count("MAX_MEMSTORE_TS_KEY").unwrap_or(0),
            is_major: is_set("MAJOR_COMPACTION_KEY"),
            bulk_load_time: long("BULKLOAD_TIMESTAMP"),
            keeps_sequences: is_set("SKIP_RESET_SEQ_ID"),
            compacted: compacted.compacted_store_file,
            digest: Md5::digest(&tail).into(),
        })
    }
}

/// Either `"PBUF" TimeRangeTracker`, or two `i64`. `None` unless it is a range that cells could have.
fn parse_time_range(value: &[u8]) -> Option<(Timestamp, Timestamp)> {
    let (least, greatest) = match value.strip_prefix(b"PBUF") {
        Some(message) => TimeRangeTracker::decode(message).ok().and_then(|range| range.from.zip(range.to))?,
        None => (Input(value).u64()?, Input(value.get(8..)?).u64()?),
    };
    Some((least.cast_signed(), greatest.cast_signed())).filter(|(least, greatest)| (0..=*greatest).contains(least))
}

/// Hands the whole file to `write`, in runs of blocks whose checksums hold. It reads `window_bytes` at a time.
pub fn copy_checked(
    name: &str,
    size_bytes: u64,
    source: &dyn ReadAt,
    window_bytes: usize,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    Tail::read(name, size_bytes, source)?;
    let (end, mut offset, mut wanted) = (size_bytes - TRAILER_LEN as u64, 0, window_bytes);
    while offset < end {
        let window = source.read_at(offset, (end - offset).min(wanted as u64) as usize)?;
        let mut input = Input(&window);
        while !input.is_empty() {
            let (rest, start) = (input.0, offset + (window.len() - input.0.len()) as u64);
            let damaged = |why| Error::corrupt(name, format_args!("the block at offset {start} {why}"));
            let is_cut = |len: usize| len > rest.len() && len <= MAX_BLOCK_LEN && start + len as u64 <= end;
            let len = Frame::measure(rest).unwrap_or(HEADER_LEN);
            if is_cut(len) {
                wanted = len.max(window_bytes);
                break;
            }
            Frame::read(&mut input).map_err(damaged)?;
        }
        let checked = &window[..window.len() - input.0.len()];
        write(checked)?;
        offset += checked.len() as u64;
    }
    write(&source.read_at(end, TRAILER_LEN)?)
}

/// Visits the cells of a whole file as they are stored, whatever order its trailer names.
pub fn visit_in_stored_order(name: &str, file: &[u8], mut visit: impl FnMut(Cell<'_>)) -> Result<()> {
    let (blocks, trailer) = file.split_at(file.len().saturating_sub(TRAILER_LEN));
    let trailer = trailer.strip_prefix(TRAILER_MAGIC).map(FileTrailerProto::decode_length_delimited);
    let trailer = trailer.and_then(Result::ok).ok_or_else(|| Error::corrupt(name, "it does not end in a trailer"))?;
    // A tail is read only under the order of ordinary tables. We follow no index, so the order cannot matter.
    let trailer = encode_trailer(&FileTrailerProto { comparator_class_name: Some(CELL_COMPARATOR.into()), ..trailer });
    let tail = Tail::read(name, file.len() as u64, &Bytes::from([blocks, &trailer].concat()))?;
    let (layout, mut input) = (Layout { decompressor: tail.decompressor, codec: tail.codec }, Input(blocks));
    while !input.is_empty() {
        let offset = blocks.len() - input.0.len();
        let damaged = |why| Error::corrupt(name, format_args!("the block at offset {offset} {why}"));
        let frame = Frame::read(&mut input).map_err(damaged)?;
        if frame.data_kind().is_some() {
            let plain = layout.decode(&frame).map_err(damaged)?;
            let mut cells = Input(&plain);
            while !cells.is_empty() {
                visit(layout.codec.format.read(&mut cells).ok_or_else(|| damaged("is malformed"))?);
            }
        }
    }
    Ok(())
}
