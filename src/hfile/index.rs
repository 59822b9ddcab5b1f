//! One node of a block index: keys in order, each with the block that starts there (`HFileBlockIndex`).
//!
//! ```text
//! root  = | offset: u64 | len: u32 | key_len: vlong | key | ...
//! other = | count: u32 | where each entry starts, and the last ends: u32 ... | offset: u64 | len: u32 | key | ...
//! ```
//!
//! The chunks of a bloom filter are listed as a root is.

use std::sync::OnceLock;

use bytes::BufMut;

use super::block::Extent;
use super::input::{Input, put_byte_array};
use super::key::Boundary;
use super::prefixes::RowPrefixes;

const EXTENT_LEN: usize = 12;

#[derive(Default)]
pub struct IndexBlock {
    keys: Vec<u8>,
    entries: Vec<Entry>,
    /// Only of boundaries, once they are searched.
    prefixes: OnceLock<RowPrefixes>,
}

struct Entry {
    extent: Extent,
    key_start: u32,
    key_end: u32,
}

impl IndexBlock {
    pub fn push(&mut self, key: &[u8], extent: Extent) {
        let key_start = self.keys.len() as u32;
        self.keys.extend_from_slice(key);
        self.entries.push(Entry { extent, key_start, key_end: self.keys.len() as u32 });
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn key(&self, number: usize) -> &[u8] {
        self.key_in(&self.entries[number])
    }

    pub fn extent(&self, number: usize) -> Extent {
        self.entries[number].extent
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Extent)> {
        self.entries.iter().map(|entry| (self.key_in(entry), entry.extent))
    }

    /// The last of the leading entries whose keys `is_before` accepts.
    #[inline]
    pub fn find_last(&self, is_before: impl Fn(&[u8]) -> bool) -> Option<usize> {
        self.entries.partition_point(|entry| is_before(self.key_in(entry))).checked_sub(1)
    }

    /// The same among boundaries. `is_before` must accept those of rows before `near`, and none of rows after.
    #[inline]
    pub fn find_boundary(&self, near: Option<&[u8]>, is_before: impl Fn(Boundary<'_>) -> bool) -> Option<usize> {
        let prefixes = || RowPrefixes::new(self.len(), |number| Boundary::new(self.key(number)).row());
        let unsure = near.map_or(0..self.len(), |row| self.prefixes.get_or_init(prefixes).around(row));
        let is_before = |entry: &Entry| is_before(Boundary::new(self.key_in(entry)));
        (unsure.start + self.entries[unsure].partition_point(is_before)).checked_sub(1)
    }

    /// Whether this can be part of the index of data blocks.
    pub fn holds_boundaries(&self) -> bool {
        self.iter().all(|(key, _)| Boundary::is_well_formed(key))
    }

    pub fn heap_bytes(&self) -> usize {
        self.keys.capacity() + self.entries.capacity() * (size_of::<Entry>() + size_of::<u32>())
    }

    /// About how much it takes in a file.
    pub fn stored_len(&self) -> usize {
        self.keys.len() + self.len() * (4 + EXTENT_LEN)
    }

    pub fn put_root(&self, out: &mut Vec<u8>) {
        for (key, extent) in self.iter() {
            extent.put(out);
            put_byte_array(out, key);
        }
    }

    pub fn read_root(input: &mut Input<'_>, count: usize) -> Option<Self> {
        Self::collect((0..count).map(|_| Extent::read(input).zip(input.byte_array())))
    }

    pub fn to_non_root(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(8 + self.stored_len());
        out.put_u32(self.len() as u32);
        out.put_u32(0);
        for (number, entry) in self.entries.iter().enumerate() {
            out.put_u32(((number + 1) * EXTENT_LEN) as u32 + entry.key_end);
        }
        for (key, extent) in self.iter() {
            extent.put(&mut out);
            out.put_slice(key);
        }
        out
    }

    /// Never gives an empty block.
    pub fn parse_non_root(body: &[u8]) -> Option<Self> {
        let mut input = Input(body);
        let count = input.u32().filter(|count| *count > 0)?;
        let mut marks = Input(input.take(4 * (count + 1))?);
        let mut start = marks.u32()?;
        let entries = (0..count).map(|_| {
            let end = marks.u32()?;
            let mut entry = Input(input.0.get(std::mem::replace(&mut start, end)..end)?);
            Some((Extent::read(&mut entry)?, entry.0))
        });
        Self::collect(entries).filter(Self::holds_boundaries)
    }

    fn collect<'a>(entries: impl Iterator<Item = Option<(Extent, &'a [u8])>>) -> Option<Self> {
        let mut block = Self::default();
        for entry in entries {
            let (extent, key) = entry?;
            block.push(key, extent);
        }
        block.keys.shrink_to_fit();
        block.entries.shrink_to_fit();
        Some(block)
    }

    #[inline]
    fn key_in(&self, entry: &Entry) -> &[u8] {
        &self.keys[entry.key_start as usize..entry.key_end as usize]
    }
}
