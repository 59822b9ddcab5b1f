//! An open file: finds its blocks in the cache, or loads and checks them.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use bytes::Bytes;
use parking_lot::Mutex;

use super::Bloom;
use super::block::{BlockKind, Extent, Frame, MAX_BLOCK_LEN};
use super::bloom::BloomReader;
use super::cache::{Block, BlockCache, FileCache};
use super::data::DataBlock;
use super::index::IndexBlock;
use super::input::Input;
use super::key::common_prefix_len;
use super::read_ahead::ReadAhead;
use super::tail::Tail;
use crate::cell::Io;
use crate::error::{Error, Result};
use crate::metrics::{CACHE_HITS, CACHE_MISSES};
use crate::storage::ReadAt;

/// A read of more columns would spend longer on a ROWCOL filter than on the file.
const MOST_BLOOM_QUALIFIERS: usize = 16;
/// The largest block, stored or decoded, that a read loads if it must be quick.
const MAX_QUICK_LEN: usize = 160 << 10;

/// More than any usual tail.
const DISTRUSTED_TAIL_BYTES: u64 = 8 << 20;

/// As in HBase, [`Io::ReadUncached`] keeps only data out of the cache: every read needs index and bloom blocks.
pub struct HFile {
    name: String,
    size_bytes: u64,
    pub(super) source: Arc<dyn ReadAt>,
    pub(super) cache: FileCache,
    tail: OnceLock<Tail>,
    /// Held while the tail is read, so that many reads of a new file make one request.
    opening: Mutex<()>,
}

impl HFile {
    /// Reads nothing until it is first used.
    pub fn new(name: String, size_bytes: u64, source: Arc<dyn ReadAt>, cache: Arc<BlockCache>) -> Self {
        Self { name, size_bytes, source, cache: FileCache::new(cache), tail: OnceLock::new(), opening: Mutex::new(()) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    pub fn has_tags(&self) -> Result<bool> {
        Ok(self.tail(Io::Read)?.codec.format.has_tags)
    }

    /// False only if the file has no cell of these columns of `row`, and no marker that reaches them. No qualifiers at
    /// all ask about the whole row.
    pub fn may_contain(&self, row: &[u8], qualifiers: &[Bytes], io: Io) -> Result<bool> {
        let Some(bloom) = &self.tail(io)?.bloom else { return Ok(true) };
        if bloom.kind == Bloom::RowColumn {
            if !(1..=MOST_BLOOM_QUALIFIERS).contains(&qualifiers.len()) {
                return Ok(true);
            }
            for qualifier in qualifiers {
                if self.passes(bloom, row, qualifier, io)? {
                    return Ok(true);
                }
            }
        }
        // Family markers have the empty qualifier.
        self.passes(bloom, row, &[], io)
    }

    /// False only if the file has no row from `low` to `high`, which a filter of prefixes can tell if they share one.
    pub fn may_contain_rows(&self, low: &[u8], high: &[u8], io: Io) -> Result<bool> {
        match &self.tail(io)?.bloom {
            Some(bloom @ BloomReader { kind: Bloom::RowPrefix(len), .. }) if common_prefix_len(low, high) >= *len => {
                self.passes(bloom, low, &[], io)
            }
            _ => Ok(true),
        }
    }

    fn passes(&self, bloom: &BloomReader, row: &[u8], qualifier: &[u8], io: Io) -> Result<bool> {
        let Some((extent, hash)) = bloom.locate(row, qualifier) else { return Ok(false) };
        let parse = |bits: Bytes| (!bits.is_empty()).then(|| Block::Bloom(bits[..].into()));
        match self.block(BlockKind::BloomChunk, extent, io, &mut ReadAhead::default(), parse)? {
            Block::Bloom(bits) => Ok(bloom.may_contain(&bits, hash)),
            _ => Err(self.damaged(extent, "is not a bloom chunk")),
        }
    }

    /// A failure is not remembered: the next use tries again.
    pub(super) fn tail(&self, io: Io) -> Result<&Tail> {
        match self.tail.get() {
            Some(tail) => Ok(tail),
            None if !io.may_wait() => Err(Error::WouldBlock),
            None => {
                let _opening = self.opening.lock();
                if let Some(tail) = self.tail.get() {
                    return Ok(tail);
                }
                let start = self.size_bytes.saturating_sub(DISTRUSTED_TAIL_BYTES);
                let tail =
                    self.mending(start..self.size_bytes, || Tail::read(&self.name, self.size_bytes, &*self.source))?;
                Ok(self.tail.get_or_init(|| tail))
            }
        }
    }

    pub(super) fn index_block(&self, extent: Extent, is_leaf: bool, io: Io) -> Result<Arc<IndexBlock>> {
        let kind = if is_leaf { BlockKind::LeafIndex } else { BlockKind::IntermediateIndex };
        let parse = |body: Bytes| Some(Block::Index(Arc::new(IndexBlock::parse_non_root(&body)?)));
        match self.block(kind, extent, io, &mut ReadAhead::default(), parse)? {
            Block::Index(node) => Ok(node),
            _ => Err(self.damaged(extent, "is not part of the index")),
        }
    }

    pub(super) fn data_block(&self, extent: Extent, io: Io, reads: &mut ReadAhead) -> Result<Arc<DataBlock>> {
        let codec = self.tail(io)?.codec;
        let parse = |body| Some(Block::Data(Arc::new(DataBlock::parse(codec.decode(body)?, codec.format)?)));
        match self.block(codec.block_kind(), extent, io, reads, parse)? {
            Block::Data(block) => Ok(block),
            _ => Err(self.damaged(extent, "holds no cells")),
        }
    }

    pub(super) fn damaged(&self, extent: Extent, why: &str) -> Error {
        Error::corrupt(&self.name, format_args!("the block at offset {} {why}", extent.offset))
    }

    fn block(
        &self,
        kind: BlockKind,
        extent: Extent,
        io: Io,
        reads: &mut ReadAhead,
        parse: impl FnOnce(Bytes) -> Option<Block>,
    ) -> Result<Block> {
        let is_data = matches!(kind, BlockKind::Data | BlockKind::EncodedData);
        let pinned = if is_data { None } else { self.cache.get_pinned(extent.offset) };
        if let Some(block) = pinned.or_else(|| self.cache.get(extent.offset)) {
            if is_data {
                CACHE_HITS.add(1);
            }
            return Ok(block);
        }
        let load = || {
            let body = self.mending(extent.offset..extent.end(), || self.read_body(kind, extent, io, reads))?;
            CACHE_MISSES.add(is_data.into());
            parse(body).ok_or_else(|| self.damaged(extent, "is malformed"))
        };
        match io {
            Io::CacheOnly => Err(Error::WouldBlock),
            Io::ReadUncached if is_data => load(),
            _ => self.cache.load(extent.offset, io, load),
        }
    }

    /// Bytes that were once read wrong must not stay wrong in a cache, when the file is sound or has been restored.
    fn mending<T>(&self, range: Range<u64>, mut read: impl FnMut() -> Result<T>) -> Result<T> {
        match read() {
            Err(Error::Corrupt { .. }) if self.source.distrust(range.start, range.end - range.start) => read(),
            outcome => outcome,
        }
    }

    #[inline(never)]
    fn read_body(&self, kind: BlockKind, extent: Extent, io: Io, reads: &mut ReadAhead) -> Result<Bytes> {
        let tail = self.tail(io)?;
        if extent.end() > tail.offset || extent.len as usize > MAX_BLOCK_LEN {
            return Err(self.damaged(extent, "has an impossible length"));
        }
        if matches!(io, Io::ReadResident(deadline) if !tail.decompressor.is_quick() || Instant::now() >= deadline) {
            return Err(Error::WouldBlock);
        }
        let check_len =
            |len: usize| if io.may_wait() || len <= MAX_QUICK_LEN { Ok(()) } else { Err(Error::WouldBlock) };
        check_len(extent.len as usize)?;
        let stored = reads.read(&*self.source, extent, tail.offset, io)?;
        let frame = Frame::read(&mut Input(&stored)).map_err(|why| self.damaged(extent, why))?;
        check_len(frame.uncompressed_len)?;
        let body = match frame.body(kind, tail.decompressor).map_err(|why| self.damaged(extent, why))? {
            Cow::Borrowed(body) => stored.slice_ref(body),
            Cow::Owned(body) => body.into(),
        };
        if kind == BlockKind::EncodedData {
            check_len(tail.codec.plain_len(&body))?;
        }
        Ok(body)
    }
}

impl std::fmt::Debug for HFile {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.name)
    }
}
