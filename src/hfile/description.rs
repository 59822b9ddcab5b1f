//! What a file's tail says of it, in words.

use hbase_protos::FileTrailerProto;

use super::block::{BlockKind, Frame, MAX_BLOCK_LEN};
use super::input::Input;
use super::key::Boundary;
use super::options::CODECS;
use super::tail::{FileInfo, TRAILER_LEN, TRAILER_MAGIC, decompressor_of, parse_trailer};
use crate::cell::Escaped;
use crate::error::{Error, Result};
use crate::storage::ReadAt;

/// The entries of the file info that hold one big-endian number.
const NUMBERS: [&str; 14] = [
    "BLOOM_FILTER_PARAM",
    "BULKLOAD_TIMESTAMP",
    "DELETE_FAMILY_COUNT",
    "EARLIEST_PUT_TS",
    "KEY_VALUE_VERSION",
    "MAX_MEMSTORE_TS_KEY",
    "MAX_SEQ_ID_KEY",
    "MOB_CELLS_COUNT",
    "hfile.AVG_KEY_LEN",
    "hfile.AVG_VALUE_LEN",
    "hfile.CREATE_TIME_TS",
    "hfile.LEN_OF_BIGGEST_CELL",
    "hfile.MAX_TAGS_LEN",
    "TIMERANGE",
];
const FLAGS: [&str; 4] =
    ["EXCLUDE_FROM_MINOR_COMPACTION", "HISTORICAL", "MAJOR_COMPACTION_KEY", "hfile.TAGS_COMPRESSED"];
const KEYS: [&str; 2] = ["hfile.KEY_OF_BIGGEST_CELL", "hfile.LASTKEY"];

pub(super) struct Trailer {
    pub fields: FileTrailerProto,
    /// Whether all between the fields and the version is zero, as it is written.
    pub is_padded: bool,
    minor_version: u8,
}

impl Trailer {
    pub fn read(name: &str, size_bytes: u64, source: &dyn ReadAt) -> Result<Self> {
        let offset = size_bytes.checked_sub(TRAILER_LEN as u64);
        let bytes = source
            .read_at(offset.ok_or_else(|| Error::corrupt(name, "it is too short to be an HFile"))?, TRAILER_LEN)?;
        let fields = parse_trailer(name, &bytes)?;
        let (mut input, minor_version) = (Input(&bytes[TRAILER_MAGIC.len()..TRAILER_LEN - 4]), bytes[TRAILER_LEN - 4]);
        input.varint().and_then(|len| input.take(len));
        Ok(Self { fields, is_padded: input.0.iter().all(|byte| *byte == 0), minor_version })
    }

    pub fn last_data_block(&self) -> Option<u64> {
        Some(self.fields.last_data_block_offset()).filter(|offset| *offset != u64::MAX)
    }
}

/// Facts under a heading. Stored bytes in them are escaped.
pub struct Section {
    pub heading: &'static str,
    pub facts: Vec<(String, String)>,
}

/// Whether the file starts or ends as an HFile does.
pub fn resembles_hfile(size_bytes: u64, source: &dyn ReadAt) -> Result<bool> {
    let has_magic_at = |offset: u64, magic: &[u8]| Ok(source.read_at(offset, magic.len())? == magic);
    Ok(size_bytes >= 8 && has_magic_at(0, &BlockKind::Data.magic()[..7])?
        || size_bytes >= TRAILER_LEN as u64 && has_magic_at(size_bytes - TRAILER_LEN as u64, TRAILER_MAGIC)?)
}

/// Adds sections for as far as the tail can be read.
pub fn describe(name: &str, size_bytes: u64, source: &dyn ReadAt, sections: &mut Vec<Section>) -> Result<()> {
    let trailer = Trailer::read(name, size_bytes, source)?;
    let fields = &trailer.fields;
    let compression = CODECS.get(fields.compression_codec() as usize).map_or("unknown", |(name, _)| name);
    let offset = |offset: u64| offset.cast_signed().to_string();
    sections.push(section(
        "Trailer",
        [
            ("version", format!("3.{}", trailer.minor_version)),
            ("cells", fields.entry_count().to_string()),
            ("compression", compression.into()),
            ("uncompressed bytes", fields.total_uncompressed_bytes().to_string()),
            ("comparator", Escaped(fields.comparator_class_name().as_bytes()).to_string()),
            ("first data block at", offset(fields.first_data_block_offset())),
            ("last data block at", offset(fields.last_data_block_offset())),
            ("file info at", offset(fields.file_info_offset())),
        ],
    ));
    sections.push(section(
        "Index",
        [
            ("levels", fields.num_data_index_levels().to_string()),
            ("root entries", fields.data_index_count().to_string()),
            ("root at", offset(fields.load_on_open_data_offset())),
            ("uncompressed bytes", fields.uncompressed_data_index_size().to_string()),
            ("meta blocks", fields.meta_index_count().to_string()),
        ],
    ));

    let damaged = |why: &str| Error::corrupt(name, format_args!("a block of its tail {why}"));
    let len = (size_bytes - TRAILER_LEN as u64).checked_sub(fields.load_on_open_data_offset());
    let len = len.filter(|len| *len <= MAX_BLOCK_LEN as u64).ok_or_else(|| damaged("lies outside it"))?;
    let (tail, decompressor) =
        (source.read_at(fields.load_on_open_data_offset(), len as usize)?, decompressor_of(name, fields)?);
    let mut input = Input(&tail);
    while !input.is_empty() {
        let frame = Frame::read(&mut input).map_err(damaged)?;
        let described = if frame.is(BlockKind::FileInfo) {
            describe_info(&frame.body(BlockKind::FileInfo, decompressor).map_err(damaged)?)
        } else if frame.is(BlockKind::BloomMeta) {
            describe_bloom(&frame.body(BlockKind::BloomMeta, decompressor).map_err(damaged)?)
        } else {
            continue;
        };
        sections.push(described.ok_or_else(|| damaged("is malformed"))?);
    }
    Ok(())
}

fn describe_info(body: &[u8]) -> Option<Section> {
    let fact = |name: &[u8], value: &[u8]| {
        let name = Escaped(name).to_string();
        let value = match (&*name, value.as_chunks::<8>()) {
            (name, ([], &[a, b, c, d])) if NUMBERS.contains(&name) => i32::from_be_bytes([a, b, c, d]).to_string(),
            (name, (longs, [])) if NUMBERS.contains(&name) => {
                longs.iter().map(|long| i64::from_be_bytes(*long).to_string()).collect::<Vec<_>>().join(" to ")
            }
            (name, ([], [flag])) if FLAGS.contains(&name) => (*flag != 0).to_string(),
            (name, _) if KEYS.contains(&name) && Boundary::is_well_formed(value) => {
                format!("in row {}", Escaped(Boundary::new(value).row()))
            }
            _ => Escaped(value).to_string(),
        };
        (name, value)
    };
    let mut facts: Vec<_> = FileInfo::parse(body)?.entries().map(|(name, value)| fact(name, value)).collect();
    facts.sort();
    Some(Section { heading: "File info", facts })
}

/// The layout is drawn in [`bloom`](super::bloom).
fn describe_bloom(metadata: &[u8]) -> Option<Section> {
    let mut input = Input(metadata);
    let (_version, bytes, hashes, _hash_type) = (input.u32()?, input.u64()?, input.u32()? as u64, input.u32()?);
    let (keys, room, chunks) = (input.u64()?, input.u64()?, input.u32()? as u64);
    let facts =
        [("keys", keys), ("room for keys", room), ("hashes per key", hashes), ("chunks", chunks), ("bytes", bytes)];
    Some(section("Bloom filter", facts.map(|(name, number)| (name, number.to_string()))))
}

fn section<const N: usize>(heading: &'static str, facts: [(&str, String); N]) -> Section {
    Section { heading, facts: facts.map(|(name, value)| (name.to_owned(), value)).into() }
}
