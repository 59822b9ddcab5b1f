//! HBase's `CompoundBloomFilter`: a filter for each run of keys, stored among the data blocks, and a list of them.
//!
//! ```text
//! metadata = | 3: u32 | bytes in all chunks: u64 | hashes per key: u32 | hash type: u32 | keys: u64 |
//!            | room for keys: u64 | chunks: u32 | comparator_len: vlong | comparator | chunks, as a root index |
//! ```

use bytes::BufMut;

use super::Bloom;
use super::block::{BlockKind, BlockWriter, Extent};
use super::index::IndexBlock;
use super::input::{Input, put_byte_array};
use super::key::{Boundary, put_first_key};
use crate::cell::{Cell, compare_bytes};
use crate::error::Result;

const VERSION: usize = 3;
const MURMUR: usize = 1;
/// Together these let 0.8% of absent keys pass, where HBase aims at 1%.
const BITS_PER_KEY: usize = 10;
const HASHES_PER_KEY: usize = 7;
const MAX_HASHES_PER_KEY: usize = 256;

/// The class by which a file says that its keys are in the ordinary order of cells.
pub const CELL_COMPARATOR: &str = "org.apache.hadoop.hbase.KeyValue$KVComparator";

pub struct BloomWriter {
    bloom: Bloom,
    keys_per_chunk: usize,
    /// The open chunk. Its bits are set when it closes, so that it can have just the size that its keys need.
    hashes: Vec<KeyHash>,
    first_key: Vec<u8>,
    last_key: Vec<u8>,
    chunks: IndexBlock,
    key_count: u64,
    pub(super) chunk_bytes: u64,
}

impl BloomWriter {
    pub fn new(bloom: Bloom, chunk_len: usize) -> Self {
        let (hashes, first_key, last_key, chunks) = Default::default();
        let keys_per_chunk = chunk_len * 8 / BITS_PER_KEY;
        Self { bloom, keys_per_chunk, hashes, first_key, last_key, chunks, key_count: 0, chunk_bytes: 0 }
    }

    /// Takes the first cell of each column, in order.
    #[inline]
    pub fn add(&mut self, cell: Cell<'_>, starts_row: bool) {
        let row_key = match self.bloom {
            Bloom::RowColumn => None,
            Bloom::None => return,
            _ if !starts_row => return,
            Bloom::Row => Some(cell.row()),
            Bloom::RowPrefix(len) => Some(prefix(cell.row(), len)),
        };
        if self.key_count > 0 && row_key == Some(&self.last_key) {
            return;
        }
        self.last_key.clear();
        match row_key {
            Some(key) => self.last_key.extend_from_slice(key),
            None => put_first_key(&mut self.last_key, cell.row(), &[], cell.qualifier()),
        }
        if self.hashes.is_empty() {
            self.first_key.clone_from(&self.last_key);
        }
        self.hashes.push(KeyHash::of(&self.last_key));
        self.key_count += 1;
    }

    /// Called between data blocks.
    pub fn close_chunk_if_full(&mut self, out: &mut BlockWriter) -> Result<()> {
        if self.hashes.len() >= self.keys_per_chunk { self.close_chunk(out) } else { Ok(()) }
    }

    pub fn close_chunk(&mut self, out: &mut BlockWriter) -> Result<()> {
        if self.hashes.is_empty() {
            return Ok(());
        }
        // In a very small filter a key's bits too often fall on one another.
        let mut bits = vec![0; (self.hashes.len() * BITS_PER_KEY).div_ceil(8).max(31)];
        for hash in self.hashes.drain(..) {
            hash.bits(HASHES_PER_KEY, bits.len()).for_each(|(byte, mask)| bits[byte] |= mask);
        }
        self.chunk_bytes += bits.len() as u64;
        self.chunks.push(&self.first_key, out.write(BlockKind::BloomChunk, &bits)?);
        Ok(())
    }

    /// `None` if the file has no filter.
    pub fn last_key(&self) -> Option<&[u8]> {
        (self.key_count > 0).then_some(&self.last_key)
    }

    /// The last chunk must be closed.
    pub fn metadata(&self) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_u32(VERSION as u32);
        out.put_u64(self.chunk_bytes);
        out.put_u32(HASHES_PER_KEY as u32);
        out.put_u32(MURMUR as u32);
        out.put_u64(self.key_count);
        out.put_u64(self.chunk_bytes * 8 / BITS_PER_KEY as u64);
        out.put_u32(self.chunks.len() as u32);
        put_byte_array(&mut out, if self.bloom == Bloom::RowColumn { CELL_COMPARATOR.as_bytes() } else { &[] });
        self.chunks.put_root(&mut out);
        out
    }
}

/// What stays in memory of a file's filter.
pub struct BloomReader {
    pub kind: Bloom,
    hashes_per_key: usize,
    chunks: IndexBlock,
}

impl BloomReader {
    /// `None` for a filter that we cannot ask. Doing without one is always safe.
    pub fn parse(kind: Bloom, metadata: &[u8]) -> Option<Self> {
        let mut input = Input(metadata);
        let (version, _bytes, hashes_per_key, hash_type) = (input.u32()?, input.u64()?, input.u32()?, input.u32()?);
        let (_keys, _room, chunk_count, _comparator) = (input.u64()?, input.u64()?, input.u32()?, input.byte_array()?);
        let chunks = IndexBlock::read_root(&mut input, chunk_count)?;
        let is_usable = version == VERSION && hash_type == MURMUR && hashes_per_key <= MAX_HASHES_PER_KEY;
        let has_sound_keys = kind != Bloom::RowColumn || chunks.holds_boundaries();
        (is_usable && has_sound_keys && kind != Bloom::None).then_some(Self { kind, hashes_per_key, chunks })
    }

    /// The chunk that answers for a column, and the column's key in it. `None` if it is before all of the file's.
    pub fn locate(&self, row: &[u8], qualifier: &[u8]) -> Option<(Extent, KeyHash)> {
        let (chunk, hash) = if self.kind == Bloom::RowColumn {
            let mut key = Vec::new();
            put_first_key(&mut key, row, &[], qualifier);
            let is_before = |first: Boundary<'_>| (first.row(), first.qualifier()) <= (row, qualifier);
            (self.chunks.find_last(|first| is_before(Boundary::new(first)))?, KeyHash::of(&key))
        } else {
            let key = if let Bloom::RowPrefix(len) = self.kind { prefix(row, len) } else { row };
            (self.chunks.find_last(|first| compare_bytes(first, key).is_le())?, KeyHash::of(key))
        };
        Some((self.chunks.extent(chunk), hash))
    }

    /// `chunk` must not be empty.
    pub fn may_contain(&self, chunk: &[u8], hash: KeyHash) -> bool {
        hash.bits(self.hashes_per_key, chunk.len()).all(|(byte, mask)| chunk[byte] & mask != 0)
    }
}

fn prefix(row: &[u8], len: usize) -> &[u8] {
    &row[..len.min(row.len())]
}

#[derive(Clone, Copy)]
pub struct KeyHash {
    first: i32,
    stride: i32,
}

impl KeyHash {
    fn of(key: &[u8]) -> Self {
        let first = murmur2(key, 0);
        Self { first: first as i32, stride: murmur2(key, first) as i32 }
    }

    /// The byte and mask of each of the key's bits. The arithmetic is Java's: signed, and wrapping.
    fn bits(self, count: usize, chunk_len: usize) -> impl Iterator<Item = (usize, u8)> {
        let bit_count = u32::try_from(chunk_len * 8).unwrap_or(u32::MAX);
        (0..count as i32).map(move |round| {
            let bit = self.first.wrapping_add(self.stride.wrapping_mul(round)).unsigned_abs() % bit_count;
            (bit as usize / 8, 1 << (bit % 8))
        })
    }
}

/// MurmurHash2, except that HBase's `MurmurHash` extends the sign of the bytes after the last whole word. That
/// rules out a library's.
fn murmur2(key: &[u8], seed: u32) -> u32 {
    const M: u32 = 0x5BD1_E995;
    let (words, rest) = key.as_chunks();
    let mut hash = words.iter().fold(seed ^ key.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(M);
        hash.wrapping_mul(M) ^ (word ^ word >> 24).wrapping_mul(M)
    });
    if !rest.is_empty() {
        hash = rest.iter().zip([0, 8, 16]).fold(hash, |hash, (byte, shift)| hash ^ (*byte as i8 as u32) << shift);
        hash = hash.wrapping_mul(M);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(M);
    hash ^ hash >> 15
}
