//! The frame around every block (`HFileBlock`):
//!
//! ```text
//! block  = | header | body, perhaps compressed | checksum: u32 for each `span` bytes of header and body |
//! header = | magic: 8 | len after header: u32 | uncompressed body len: u32 | previous block of this kind: i64 |
//!          | checksum type: u8 | span: u32 | len of header and body: u32 |
//! ```

use std::borrow::Cow;

use bytes::BufMut;

use super::Compression;
use super::compression::{Compressor, Decompressor};
use super::input::Input;
use crate::error::{Error, Result};
use crate::storage::Upload;

pub const HEADER_LEN: usize = 33;
/// No block is larger, stored or decoded. It has room for a cell as large as the largest request.
pub const MAX_BLOCK_LEN: usize = 512 << 20;

const NO_CHECKSUM: u8 = 0;
const CRC32: u8 = 1;
const CRC32C: u8 = 2;
const CHECKSUM_SPAN: usize = 16 << 10;

/// How much is gathered before it is handed to storage.
const WRITE_LEN: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    Data,
    EncodedData,
    LeafIndex,
    IntermediateIndex,
    RootIndex,
    BloomChunk,
    FileInfo,
    BloomMeta,
}

impl BlockKind {
    const COUNT: usize = Self::BloomMeta as usize + 1;

    pub const fn magic(self) -> &'static [u8; 8] {
        match self {
            Self::Data => b"DATABLK*",
            Self::EncodedData => b"DATABLKE",
            Self::LeafIndex => b"IDXLEAF2",
            Self::IntermediateIndex => b"IDXINTE2",
            Self::RootIndex => b"IDXROOT2",
            Self::BloomChunk => b"BLMFBLK2",
            Self::FileInfo => b"FILEINF2",
            Self::BloomMeta => b"BLMFMET2",
        }
    }
}

/// Where a block lies in its file, frame and all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub offset: u64,
    pub len: u32,
}

impl Extent {
    pub fn end(self) -> u64 {
        self.offset.saturating_add(u64::from(self.len))
    }

    pub fn read(input: &mut Input<'_>) -> Option<Self> {
        Some(Self { offset: input.u64()?, len: input.u32()? as u32 })
    }

    pub fn put(self, out: &mut Vec<u8>) {
        out.put_u64(self.offset);
        out.put_u32(self.len);
    }
}

/// A block as stored, whose checksums hold.
pub struct Frame<'a> {
    magic: [u8; 8],
    body: &'a [u8],
    pub uncompressed_len: usize,
    /// The offset of the last block of its kind before it.
    pub previous: Option<u64>,
}

impl<'a> Frame<'a> {
    /// Takes the next block from `input`. An error completes the sentence "the block ...".
    pub fn read(input: &mut Input<'a>) -> Result<Self, &'static str> {
        let (frame, checksum_type, span, covered, checksums) = Self::split(input).ok_or("has a damaged header")?;
        let checksum = match checksum_type {
            // HBase then leaves zeros, so damage to this one byte cannot switch the check off.
            NO_CHECKSUM => |_: &[u8]| 0,
            CRC32 => crc_fast::crc32_iso_hdlc,
            CRC32C => crc_fast::crc32_iscsi,
            _ => return Err("has an unknown type of checksum"),
        };
        let found = covered.chunks(span).flat_map(|part| checksum(part).to_be_bytes());
        if found.eq(checksums.iter().copied()) { Ok(frame) } else { Err("fails its checksum") }
    }

    #[allow(clippy::type_complexity, reason = "taken apart by its one caller")]
    fn split(input: &mut Input<'a>) -> Option<(Self, u8, usize, &'a [u8], &'a [u8])> {
        let mut header = Input(input.0);
        let (magic, len, uncompressed_len, previous) = (header.array()?, header.u32()?, header.u32()?, header.u64()?);
        let (checksum_type, span, covered_len) = (header.u8()?, header.u32()?, header.u32()?);
        let (covered, checksums) = input.take(HEADER_LEN + len)?.split_at_checked(covered_len)?;
        let previous = (previous != u64::MAX).then_some(previous);
        let frame = Self { magic, body: covered.get(HEADER_LEN..)?, uncompressed_len, previous };
        (span > 0 && uncompressed_len <= MAX_BLOCK_LEN).then_some((frame, checksum_type, span, covered, checksums))
    }

    /// The whole length of the block that `header` starts, if its two lengths agree.
    pub fn measure(header: &[u8]) -> Option<usize> {
        let field = |at: usize| Input(header.get(at..)?).u32();
        let (len, span, covered_len) = (HEADER_LEN + field(8)?, field(25)?, field(29)?);
        (span > 0 && len == covered_len + 4 * covered_len.div_ceil(span)).then_some(len)
    }

    pub fn is(&self, kind: BlockKind) -> bool {
        self.magic == *kind.magic()
    }

    pub fn data_kind(&self) -> Option<BlockKind> {
        [BlockKind::Data, BlockKind::EncodedData].into_iter().find(|kind| self.is(*kind))
    }

    pub fn body(&self, kind: BlockKind, decompressor: Decompressor) -> Result<Cow<'a, [u8]>, &'static str> {
        if !self.is(kind) {
            return Err("is of the wrong kind");
        }
        decompressor.decompress(self.body, self.uncompressed_len).ok_or("does not decompress")
    }
}

/// Frames blocks, one after another, into a new file.
pub struct BlockWriter {
    upload: Box<dyn Upload>,
    compressor: Compressor,
    buffer: Vec<u8>,
    uploaded_bytes: u64,
    uncompressed_bytes: u64,
    /// The offset of the latest block of each kind, or -1. HBase scans in reverse by it.
    latest: [i64; BlockKind::COUNT],
}

impl BlockWriter {
    pub fn new(upload: Box<dyn Upload>, compression: Compression) -> Self {
        let compressor = Compressor::new(compression);
        let latest = [-1; BlockKind::COUNT];
        Self { upload, compressor, buffer: Vec::new(), uploaded_bytes: 0, uncompressed_bytes: 0, latest }
    }

    pub fn write(&mut self, kind: BlockKind, body: &[u8]) -> Result<Extent> {
        let (start, offset) = (self.buffer.len(), self.offset());
        self.buffer.put_bytes(0, HEADER_LEN);
        self.compressor
            .compress(body, &mut self.buffer)
            .map_err(|cause| Error::storage("compress", "a block", cause))?;
        let covered_len = self.buffer.len() - start;
        let len = covered_len + 4 * covered_len.div_ceil(CHECKSUM_SPAN);

        let mut header = &mut self.buffer[start..];
        header.put_slice(kind.magic());
        header.put_u32((len - HEADER_LEN) as u32);
        header.put_u32(body.len() as u32);
        header.put_i64(std::mem::replace(&mut self.latest[kind as usize], offset as i64));
        header.put_u8(CRC32C);
        header.put_u32(CHECKSUM_SPAN as u32);
        header.put_u32(covered_len as u32);

        self.buffer.resize(start + len, 0);
        let (covered, mut checksums) = self.buffer[start..].split_at_mut(covered_len);
        covered.chunks(CHECKSUM_SPAN).for_each(|part| checksums.put_u32(crc_fast::crc32_iscsi(part)));

        self.uncompressed_bytes += (HEADER_LEN + body.len()) as u64;
        if self.buffer.len() >= WRITE_LEN {
            self.upload.write(&self.buffer)?;
            self.uploaded_bytes += self.buffer.len() as u64;
            self.buffer.clear();
        }
        Ok(Extent { offset, len: len as u32 })
    }

    /// Where the next block will start.
    pub fn offset(&self) -> u64 {
        self.uploaded_bytes + self.buffer.len() as u64
    }

    pub fn uncompressed_bytes(&self) -> u64 {
        self.uncompressed_bytes
    }

    /// Ends the file, makes it durable and returns its size.
    pub fn finish(mut self, trailer: &[u8]) -> Result<u64> {
        self.buffer.extend_from_slice(trailer);
        self.upload.write(&self.buffer)?;
        let size_bytes = self.offset();
        self.upload.finish()?;
        Ok(size_bytes)
    }
}
