//! How to read the cells of a file whose tail may be lost.

use bytes::Bytes;

use super::Encoding;
use super::block::{BlockKind, Frame};
use super::compression::Decompressor;
use super::data::CellFormat;
use super::encoding::Codec;
use super::input::Input;
use super::options::CODECS;
use crate::cell::{Cell, compare_bytes, same_bytes};

#[derive(Clone, Copy)]
pub struct Layout {
    pub decompressor: Decompressor,
    pub codec: Codec,
}

impl Layout {
    /// Only the tail says how a file is compressed and what follows each cell. Without it, an intact data block shows
    /// that by making sense in one way alone: a wrong one breaks a length or the order.
    pub fn of_block(frame: &Frame<'_>, kind: BlockKind) -> Option<Self> {
        let mut decompressors = CODECS.iter().filter_map(|(name, _)| Decompressor::from_name(name));
        decompressors.find_map(|decompressor| {
            let body = Bytes::from(frame.body(kind, decompressor).ok()?.into_owned());
            let is_named = |encoding: &Encoding| body.starts_with(&(*encoding as u16).to_be_bytes());
            let encoding =
                if kind == BlockKind::Data { Encoding::None } else { Encoding::ALL.into_iter().find(is_named)? };
            let ways = [
                (true, false, false),
                (true, true, false),
                (true, true, true),
                (false, false, false),
                (false, true, false),
            ];
            let codecs = ways.map(|(has_sequence, has_tags, has_tag_dictionary)| Codec {
                encoding,
                format: CellFormat { has_tags, has_sequence },
                has_tag_dictionary,
            });
            let fits =
                |codec: &Codec| codec.decode(body.clone()).is_some_and(|plain| cells_of(&plain, codec.format).is_ok());
            Some(Self { decompressor, codec: codecs.into_iter().find(fits)? })
        })
    }

    /// The block's plain layout. An error completes the sentence "the block ...".
    pub fn decode(self, frame: &Frame<'_>) -> Result<Bytes, &'static str> {
        let body = frame.body(self.codec.block_kind(), self.decompressor)?;
        self.codec.decode(body.into_owned().into()).ok_or("is malformed")
    }
}

/// At least one cell, all of one family and in order.
pub fn cells_of(plain: &[u8], format: CellFormat) -> Result<Vec<Cell<'_>>, &'static str> {
    let (mut input, mut cells) = (Input(plain), Vec::with_capacity(plain.len() / 64));
    while cells.is_empty() || !input.is_empty() {
        cells.push(format.read(&mut input).ok_or("is malformed")?);
    }
    if cells.is_sorted_by(|before, after| may_follow(*before, *after)) { Ok(cells) } else { Err(OUT_OF_ORDER) }
}

pub const OUT_OF_ORDER: &str = "has cells out of order";

#[inline]
pub fn may_follow(before: Cell<'_>, after: Cell<'_>) -> bool {
    let order = compare_bytes(before.row(), after.row()).then_with(|| before.column_key().cmp(&after.column_key()));
    order.is_le() && same_bytes(before.family(), after.family())
}
