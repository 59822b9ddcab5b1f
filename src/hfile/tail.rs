//! The end of a file, which says how to read the rest (`FixedFileTrailer`, `HFileInfo`).
//!
//! ```text
//! file info = | "PBUF" | len: varint | FileInfoProto |
//! trailer   = | "TRABLK\"$" | len: varint | FileTrailerProto | zeros | minor version: u8 | major version: u24 |
//! ```
//!
//! The trailer has no checksum. Each field of it that we use is therefore confirmed by blocks that have one.

use std::sync::Arc;

use bytes::Bytes;
use hbase_protos::{BytesBytesPair, FileInfoProto, FileTrailerProto};
use prost::Message;

use super::block::{BlockKind, Frame, MAX_BLOCK_LEN};
use super::bloom::{BloomReader, CELL_COMPARATOR};
use super::compression::Decompressor;
use super::data::CellFormat;
use super::encoding::Codec;
use super::index::IndexBlock;
use super::input::Input;
use super::options::CODECS;
use super::{Bloom, Compression, Encoding};
use crate::cell::Escaped;
use crate::error::{Error, Result};
use crate::storage::ReadAt;

pub const TRAILER_LEN: usize = 4096;
pub const TRAILER_MAGIC: &[u8] = b"TRABLK\"$";
const VERSION: [u8; 4] = [3, 0, 0, 3];
const PROTOBUF_MAGIC: &[u8] = b"PBUF";
const MAX_INDEX_LEVELS: usize = 16;
/// After its entries, the root of an index with leaves says which data block is the middle one.
const MIDDLE_LEN: usize = 16;

/// The names under which HBase has written the order of ordinary tables.
const COMPARATORS: [&str; 5] = [
    CELL_COMPARATOR,
    "org.apache.hadoop.hbase.KeyValue$KeyComparator",
    "org.apache.hadoop.hbase.CellComparator",
    "org.apache.hadoop.hbase.CellComparatorImpl",
    "org.apache.hadoop.hbase.InnerStoreCellComparator",
];

/// The entries of the file info that decide how a file is read.
pub mod info {
    pub const BLOOM_TYPE: &str = "BLOOM_FILTER_TYPE";
    pub const BLOOM_PREFIX_LEN: &str = "BLOOM_FILTER_PARAM";
    pub const ENCODING: &str = "DATA_BLOCK_ENCODING";
    pub const INDEX_ENCODING: &str = "INDEX_BLOCK_ENCODING";
    /// 1 if cells have sequence ids.
    pub const KEY_VALUE_VERSION: &str = "KEY_VALUE_VERSION";
    /// Present if cells have tags, even empty ones.
    pub const MAX_TAGS_LEN: &str = "hfile.MAX_TAGS_LEN";
    pub const TAGS_COMPRESSED: &str = "hfile.TAGS_COMPRESSED";
}

#[derive(Default)]
pub struct FileInfo(FileInfoProto);

impl FileInfo {
    pub fn set(&mut self, name: &'static str, value: impl AsRef<[u8]>) {
        self.0.map_entry.push(BytesBytesPair { first: name.into(), second: Bytes::copy_from_slice(value.as_ref()) });
    }

    pub fn encode(&self) -> Vec<u8> {
        [PROTOBUF_MAGIC, &self.0.encode_length_delimited_to_vec()].concat()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.map_entry.iter().map(|entry| (&entry.first[..], &entry.second[..]))
    }

    pub fn parse(body: &[u8]) -> Option<Self> {
        FileInfoProto::decode_length_delimited(body.strip_prefix(PROTOBUF_MAGIC)?).ok().map(Self)
    }

    fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.map_entry.iter().find(|entry| entry.first == name).map(|entry| &entry.second[..])
    }

    fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| Escaped(value).to_string())
    }

    fn number(&self, name: &str) -> Option<usize> {
        Input(self.get(name)?).u32()
    }
}

pub fn encode_trailer(trailer: &FileTrailerProto) -> Vec<u8> {
    let mut out = [TRAILER_MAGIC, &trailer.encode_length_delimited_to_vec()].concat();
    out.resize(TRAILER_LEN - VERSION.len(), 0);
    out.extend_from_slice(&VERSION);
    out
}

/// What stays in memory while a file is open.
pub struct Tail {
    /// Where the tail starts, and so where the blocks that indexes point to end.
    pub offset: u64,
    pub decompressor: Decompressor,
    pub codec: Codec,
    pub root: Arc<IndexBlock>,
    pub levels: usize,
    pub bloom: Option<BloomReader>,
}

impl Tail {
    pub fn read(name: &str, size_bytes: u64, source: &dyn ReadAt) -> Result<Self> {
        if size_bytes < TRAILER_LEN as u64 {
            return Err(Error::corrupt(name, "it is too short to be an HFile"));
        }
        // Enough for the whole tail of nearly any file, since a second request costs more than these bytes.
        let guess = size_bytes - size_bytes.min((16 << 10) + (size_bytes / 128).min(192 << 10));
        let mut bytes = source.read_at(guess, (size_bytes - guess) as usize)?;
        let trailer = parse_trailer(name, &bytes.split_off(bytes.len() - TRAILER_LEN))?;

        let offset = trailer.load_on_open_data_offset();
        let len = (size_bytes - TRAILER_LEN as u64).checked_sub(offset).filter(|len| *len <= MAX_BLOCK_LEN as u64);
        let len = len.ok_or_else(|| Error::corrupt(name, "its trailer points outside it"))? as usize;
        let blocks = if offset >= guess { bytes.slice(bytes.len() - len..) } else { source.read_at(offset, len)? };
        Self::parse(name, &trailer, &blocks)
    }

    fn parse(name: &str, trailer: &FileTrailerProto, blocks: &[u8]) -> Result<Self> {
        let damaged = |why: &str| Error::corrupt(name, format_args!("a block of its tail {why}"));
        let decompressor = decompressor_of(name, trailer)?;
        let mut input = Input(blocks);
        let mut next = |kind| Frame::read(&mut input).and_then(|frame| frame.body(kind, decompressor)).map_err(damaged);
        let (root, _meta_index) = (next(BlockKind::RootIndex)?, next(BlockKind::RootIndex)?);
        let file_info = FileInfo::parse(&next(BlockKind::FileInfo)?).ok_or_else(|| damaged("holds no file info"))?;
        let codec = codec_of(name, &file_info)?;

        let mut bloom = None;
        while !input.is_empty() {
            let frame = Frame::read(&mut input).map_err(damaged)?;
            if frame.is(BlockKind::BloomMeta) {
                let metadata = frame.body(BlockKind::BloomMeta, decompressor).map_err(damaged)?;
                bloom = bloom_of(&file_info).and_then(|kind| BloomReader::parse(kind, &metadata));
            }
        }

        let levels = trailer.num_data_index_levels() as usize;
        let root = parse_root(&root, trailer.data_index_count() as usize, levels);
        let root = Arc::new(root.ok_or_else(|| Error::corrupt(name, "its index does not agree with its trailer"))?);
        Ok(Self { offset: trailer.load_on_open_data_offset(), decompressor, codec, root, levels, bloom })
    }
}

pub fn parse_trailer(name: &str, bytes: &[u8]) -> Result<FileTrailerProto> {
    let (fields, version) = bytes.split_at(TRAILER_LEN - VERSION.len());
    let fields = fields.strip_prefix(TRAILER_MAGIC).filter(|_| version[1..] == VERSION[1..]);
    let trailer = fields.and_then(|fields| FileTrailerProto::decode_length_delimited(fields).ok());
    let trailer = trailer.ok_or_else(|| Error::corrupt(name, "it does not end in the trailer of an HFile v3"))?;
    if trailer.encryption_key.is_some() {
        return Err(unimplemented(name, "encryption"));
    }
    if !COMPARATORS.contains(&trailer.comparator_class_name()) {
        let comparator = Escaped(trailer.comparator_class_name().as_bytes());
        return Err(Error::corrupt(name, format_args!("its order, '{comparator}', is not that of a table")));
    }
    Ok(trailer)
}

fn parse_root(body: &[u8], count: usize, levels: usize) -> Option<IndexBlock> {
    let mut input = Input(body);
    let root = IndexBlock::read_root(&mut input, count).filter(IndexBlock::holds_boundaries)?;
    let left_over = if levels > 1 { MIDDLE_LEN } else { 0 };
    ((1..=MAX_INDEX_LEVELS).contains(&levels) && input.0.len() == left_over).then_some(root)
}

pub fn decompressor_of(name: &str, trailer: &FileTrailerProto) -> Result<Decompressor> {
    let number = trailer.compression_codec.map_or(Compression::None as usize, |number| number as usize);
    let (codec, _) =
        CODECS.get(number).ok_or_else(|| Error::corrupt(name, "its trailer names no known compression"))?;
    Decompressor::from_name(codec).ok_or_else(|| unimplemented(name, format_args!("{codec} compression")))
}

fn codec_of(name: &str, file_info: &FileInfo) -> Result<Codec> {
    if let Some(encoding) = file_info.text(info::INDEX_ENCODING).filter(|encoding| encoding != "NONE") {
        return Err(unimplemented(name, format_args!("the index encoding {encoding}")));
    }
    let encoding = file_info.text(info::ENCODING).map_or(Ok(Encoding::None), |encoding| {
        Encoding::from_name(&encoding).ok_or_else(|| unimplemented(name, format_args!("the encoding {encoding}")))
    })?;
    let format = CellFormat {
        has_tags: file_info.get(info::MAX_TAGS_LEN).is_some(),
        has_sequence: file_info.number(info::KEY_VALUE_VERSION) == Some(1),
    };
    let has_tag_dictionary = file_info.get(info::TAGS_COMPRESSED).is_some_and(|flag| flag != [0]);
    Ok(Codec { encoding, format, has_tag_dictionary })
}

fn bloom_of(file_info: &FileInfo) -> Option<Bloom> {
    Bloom::from_name(&file_info.text(info::BLOOM_TYPE)?, file_info.number(info::BLOOM_PREFIX_LEN))
}

fn unimplemented(name: &str, feature: impl std::fmt::Display) -> Error {
    Error::Unimplemented(format!("{feature}, which {name} uses"))
}
