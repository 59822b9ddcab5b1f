//! Converts a data block between its plain layout and the file's encoding (`DataBlockEncoding`).
//!
//! ```text
//! NONE         = | plain cells |
//! ROW_INDEX_V1 = | id: u16 | plain cells | rows: u32 | where each row starts: u32 ... | len of the cells: u32 |
//! the others   = | id: u16 | plain len: u32 | cell | cell | ...
//! cell         = | key and value: see `delta` | tags_len: varint | tags | sequence id: vlong |
//! ```

mod delta;
mod tag_dictionary;

use bytes::{BufMut, Bytes};

use self::delta::Decoder;
use self::tag_dictionary::TagDictionary;
use super::Encoding;
use super::block::{BlockKind, MAX_BLOCK_LEN};
use super::data::CellFormat;
use super::input::{Input, put_varint, put_vlong};
use crate::cell::Cell;

/// How the data blocks of one file are laid out.
#[derive(Clone, Copy, Debug)]
pub struct Codec {
    pub encoding: Encoding,
    pub format: CellFormat,
    /// Only in files from HBase.
    pub has_tag_dictionary: bool,
}

impl Codec {
    pub fn block_kind(self) -> BlockKind {
        if self.encoding == Encoding::None { BlockKind::Data } else { BlockKind::EncodedData }
    }

    /// `plain` must hold well-formed cells of one family. `out` is room to work in.
    pub fn encode<'a>(self, plain: &'a [u8], out: &'a mut Vec<u8>) -> &'a [u8] {
        out.clear();
        out.put_u16(self.encoding as u16);
        match self.encoding {
            Encoding::None => return plain,
            Encoding::RowIndexV1 => self.put_row_index(plain, out),
            Encoding::Prefix => self.put_deltas(plain, out, delta::put_prefix),
            Encoding::Diff => self.put_deltas(plain, out, delta::put_diff),
            Encoding::FastDiff => self.put_deltas(plain, out, delta::put_fast_diff),
        }
        out
    }

    /// At most how long the plain layout of an intact block is.
    pub fn plain_len(self, body: &[u8]) -> usize {
        match self.encoding {
            Encoding::None | Encoding::RowIndexV1 => body.len(),
            _ => body.get(2..).and_then(|encoded| Input(encoded).u32()).unwrap_or(0),
        }
    }

    /// The plain layout, whose cells are still to be checked.
    pub fn decode(self, body: Bytes) -> Option<Bytes> {
        let encoded = body.strip_prefix(&(self.encoding as u16).to_be_bytes());
        match self.encoding {
            Encoding::None => Some(body),
            Encoding::RowIndexV1 => {
                let (rest, len) = encoded?.split_last_chunk()?;
                // A copy, so that the cache does not hold the index.
                Some(Bytes::copy_from_slice(rest.get(..u32::from_be_bytes(*len) as usize)?))
            }
            Encoding::Prefix => self.read_deltas(encoded?, Decoder::read_prefix),
            Encoding::Diff => self.read_deltas(encoded?, Decoder::read_diff),
            Encoding::FastDiff => self.read_deltas(encoded?, Decoder::read_fast_diff),
        }
    }

    /// Each cell with its offset and the cell before it.
    fn cells(self, plain: &[u8]) -> impl Iterator<Item = (usize, Option<Cell<'_>>, Cell<'_>)> {
        let (mut input, mut previous) = (Input(plain), None);
        std::iter::from_fn(move || {
            let offset = plain.len() - input.0.len();
            let cell = (!input.is_empty()).then(|| self.format.read(&mut input).expect("we laid the cells out"))?;
            Some((offset, previous.replace(cell), cell))
        })
    }

    fn put_row_index(self, plain: &[u8], out: &mut Vec<u8>) {
        let row_starts = self.cells(plain).filter(|(_, previous, cell)| previous.map(Cell::row) != Some(cell.row()));
        let offsets: Vec<_> = row_starts.map(|(offset, ..)| (offset as u32).to_be_bytes()).collect();
        out.put_slice(plain);
        out.put_u32(offsets.len() as u32);
        out.put_slice(offsets.as_flattened());
        out.put_u32(plain.len() as u32);
    }

    fn put_deltas(self, plain: &[u8], out: &mut Vec<u8>, put: impl Fn(&mut Vec<u8>, Option<Cell<'_>>, Cell<'_>)) {
        out.put_u32(plain.len() as u32);
        for (_, previous, cell) in self.cells(plain) {
            put(out, previous, cell);
            if self.format.has_tags {
                put_varint(out, cell.tags().len());
                out.extend_from_slice(cell.tags());
            }
            if self.format.has_sequence {
                put_vlong(out, cell.sequence().0);
            }
        }
    }

    fn read_deltas<'a>(
        self,
        encoded: &'a [u8],
        read: impl Fn(&mut Decoder<'a>, &mut Input<'a>) -> Option<()>,
    ) -> Option<Bytes> {
        let mut input = Input(encoded);
        let len = input.u32().filter(|len| *len <= MAX_BLOCK_LEN)?;
        let (mut plain, mut cell, mut dictionary) =
            (Vec::with_capacity(len), Decoder::default(), TagDictionary::default());
        while !input.is_empty() && plain.len() < len {
            read(&mut cell, &mut input)?;
            cell.put_key_value(&mut plain);
            let tags_len = if self.format.has_tags { u16::try_from(input.varint()?).ok()?.into() } else { 0 };
            let tags =
                if self.has_tag_dictionary { dictionary.read(&mut input, tags_len)? } else { input.take(tags_len)? };
            self.format.put_suffix(&mut plain, tags, self.format.read_sequence(&mut input)?);
        }
        input.is_empty().then(|| plain.into_boxed_slice().into())
    }
}
