//! Reads a file's blocks from first to last without its index, and finds its footing again after damage.

use std::ops::Range;

use bytes::Bytes;

use super::block::{BlockKind, Extent, Frame, HEADER_LEN, MAX_BLOCK_LEN};
use super::input::Input;
use super::tail::{TRAILER_LEN, TRAILER_MAGIC};
use crate::error::Result;
use crate::storage::{ReadAt, read_around_damage};

/// The magic of each kind of block that HBase writes, and what it is called in messages.
const KINDS: [(&[u8; 8], &str); 10] = [
    (BlockKind::Data.magic(), "data"),
    (BlockKind::EncodedData.magic(), "encoded data"),
    (BlockKind::LeafIndex.magic(), "leaf index"),
    (BlockKind::IntermediateIndex.magic(), "intermediate index"),
    (BlockKind::RootIndex.magic(), "root index"),
    (BlockKind::BloomChunk.magic(), "bloom chunk"),
    (BlockKind::FileInfo.magic(), "file info"),
    (BlockKind::BloomMeta.magic(), "bloom metadata"),
    (b"DFBLMET2", "delete-family bloom metadata"),
    (b"METABLKc", "meta"),
];

pub enum Found<'a> {
    Block {
        extent: Extent,
        kind: &'static str,
        frame: Frame<'a>,
    },
    /// The reason completes the sentence "the block ...".
    Damage(Range<u64>, &'static str),
}

pub struct BlocksInOrder<'a> {
    source: &'a dyn ReadAt,
    offset: u64,
    end: u64,
    window: Bytes,
    window_offset: u64,
}

impl<'a> BlocksInOrder<'a> {
    pub fn new(source: &'a dyn ReadAt, end: u64) -> Self {
        Self { source, offset: 0, end, window: Bytes::new(), window_offset: 0 }
    }

    /// Fails only if storage does.
    pub fn next(&mut self) -> Result<Option<Found<'_>>> {
        let offset = self.offset;
        if offset >= self.end {
            return Ok(None);
        }
        let Some((kind, len)) = self.header_at(offset)? else {
            self.offset = self.find_block_from(offset + 1)?;
            return Ok(Some(Found::Damage(offset..self.offset, "has a damaged header")));
        };
        self.offset += u64::from(len);
        self.load(offset, len.into())?;
        Ok(Some(match Frame::read(&mut Input(&self.window[(offset - self.window_offset) as usize..])) {
            Ok(frame) => Found::Block { extent: Extent { offset, len }, kind, frame },
            Err(why) => Found::Damage(offset..self.offset, why),
        }))
    }

    /// The kind and whole length of the block at `offset`, if its header agrees with itself and it fits the file.
    fn header_at(&mut self, offset: u64) -> Result<Option<(&'static str, u32)>> {
        let room = (self.end - offset).min(MAX_BLOCK_LEN as u64);
        let header = self.load(offset, HEADER_LEN as u64)?;
        let len = Frame::measure(header).filter(|len| *len as u64 <= room);
        Ok(KINDS
            .iter()
            .find(|(magic, _)| header.starts_with(*magic))
            .map(|(_, kind)| *kind)
            .zip(len.map(|len| len as u32)))
    }

    /// The next intact block, or the end.
    fn find_block_from(&mut self, mut offset: u64) -> Result<u64> {
        while offset < self.end {
            let bytes = self.load(offset, HEADER_LEN as u64)?;
            let Some(at) = bytes.array_windows().position(|magic| KINDS.iter().any(|(known, _)| *known == magic))
            else {
                // A magic may straddle the window's end.
                offset += bytes.len().saturating_sub(7).max(1) as u64;
                continue;
            };
            offset += at as u64;
            if let Some((_, len)) = self.header_at(offset)?
                && Frame::read(&mut Input(self.load(offset, len.into())?)).is_ok()
                && !self.is_inside_value(offset)?
            {
                return Ok(offset);
            }
            offset += 1;
        }
        Ok(self.end)
    }

    /// A value may hold another HFile, whose blocks are intact too. But they count offsets from their own start, and
    /// end in a trailer of their own.
    fn is_inside_value(&mut self, mut offset: u64) -> Result<bool> {
        let mut data_offset = None;
        while let Some((_, len)) = self.header_at(offset)? {
            if let Ok(frame) = Frame::read(&mut Input(self.load(offset, len.into())?))
                && frame.data_kind().is_some()
                && let Some(before) = data_offset.replace(offset)
            {
                return Ok(frame.previous < Some(before));
            }
            offset += u64::from(len);
        }
        Ok(offset + (TRAILER_LEN as u64) < self.end && self.load(offset, 8)?.starts_with(TRAILER_MAGIC))
    }

    /// At least `len` bytes from `offset`, unless the blocks end sooner.
    fn load(&mut self, offset: u64, len: u64) -> Result<&[u8]> {
        let len = len.min(self.end - offset);
        if offset < self.window_offset || offset + len > self.window_offset + self.window.len() as u64 {
            let usual = self.source.stride_bytes();
            // Never hold two windows at once.
            self.window = Bytes::new();
            self.window = read_around_damage(self.source, offset, len.max(usual).min(self.end - offset) as usize)?;
            self.window_offset = offset;
        }
        Ok(&self.window[(offset - self.window_offset) as usize..])
    }
}
