//! The three encodings that store a key as its difference from the one before. Lengths are varints, `shared` counts
//! the leading bytes taken from the previous key, and a flag stands for any field in brackets that repeats.
//!
//! ```text
//! PREFIX    = | key_len - shared | value_len | shared | rest of the key | value |
//! DIFF      = | flags | [key_len] | [value_len] | shared | column | timestamp, little-endian | [kind] | value |
//! FAST_DIFF = | flags | [key_len] | [value_len] | shared | column | end of the timestamp | [kind] | [value] |
//! column    = what is not shared of | row_len | row | qualifier |
//! ```
//!
//! The family is stored once a block: DIFF puts it before the first cell, and FAST_DIFF stores the first key whole.

use bytes::BufMut;

use crate::cell::Cell;
use crate::hfile::input::{Input, put_varint, significant_bytes};
use crate::hfile::key::{SUFFIX_LEN, common_prefix_len};

/// The bits by which an encoding says that a field is as in the previous cell.
struct Repeats {
    key_len: u8,
    value_len: u8,
    kind: u8,
}

const DIFF: Repeats = Repeats { key_len: 0x01, value_len: 0x02, kind: 0x04 };
/// The number stored is the previous timestamp less this one.
const DIFF_RELATIVE: u8 = 0x08;
/// Three bits from here hold the number's length less one.
const DIFF_LEN_SHIFT: u8 = 4;
const DIFF_NEGATIVE: u8 = 0x80;

const FAST_DIFF: Repeats = Repeats { key_len: 0x08, value_len: 0x10, kind: 0x20 };
/// How many leading bytes of the timestamp repeat.
const FAST_DIFF_TIMESTAMP: u8 = 0x07;
const FAST_DIFF_SAME_VALUE: u8 = 0x40;

pub fn put_prefix(out: &mut Vec<u8>, previous: Option<Cell<'_>>, cell: Cell<'_>) {
    let shared = previous.map_or(0, |previous| {
        // HBase's seeks count on the timestamp being shared only within a column.
        let (before, after) = if column(previous) == column(cell) {
            (previous.key(), cell.key())
        } else {
            (column(previous), column(cell))
        };
        common_prefix_len(before, after)
    });
    for len in [cell.key().len() - shared, cell.value().len(), shared] {
        put_varint(out, len);
    }
    out.extend_from_slice(&cell.key()[shared..]);
    out.extend_from_slice(cell.value());
}

pub fn put_diff(out: &mut Vec<u8>, previous: Option<Cell<'_>>, cell: Cell<'_>) {
    let width = |number: i64| significant_bytes(number.unsigned_abs());
    let relative = previous.map(|previous| previous.timestamp().wrapping_sub(cell.timestamp()));
    let relative = relative.filter(|relative| width(*relative) < width(cell.timestamp()));
    let number = relative.unwrap_or(cell.timestamp());
    let flags = DIFF.flags(previous, cell)
        | flag(DIFF_RELATIVE, relative.is_some())
        | flag(DIFF_NEGATIVE, number < 0)
        | (width(number) as u8 - 1) << DIFF_LEN_SHIFT;
    if previous.is_none() {
        out.put_u8(cell.family().len() as u8);
        out.put_slice(cell.family());
    }
    DIFF.put_lengths(out, flags, cell);
    put_column(out, previous, cell);
    out.put_uint_le(number.unsigned_abs(), width(number));
    DIFF.put_kind(out, flags, cell);
    out.extend_from_slice(cell.value());
}

pub fn put_fast_diff(out: &mut Vec<u8>, previous: Option<Cell<'_>>, cell: Cell<'_>) {
    let Some(before) = previous else {
        out.push(0);
        return put_prefix(out, None, cell);
    };
    let same_bytes = 8 - significant_bytes((before.timestamp() ^ cell.timestamp()) as u64);
    let same_value = before.value() == cell.value();
    let flags = FAST_DIFF.flags(previous, cell) | same_bytes as u8 | flag(FAST_DIFF_SAME_VALUE, same_value);
    FAST_DIFF.put_lengths(out, flags, cell);
    put_column(out, previous, cell);
    out.extend_from_slice(&cell.timestamp().to_be_bytes()[same_bytes..]);
    FAST_DIFF.put_kind(out, flags, cell);
    if !same_value {
        out.extend_from_slice(cell.value());
    }
}

impl Repeats {
    fn flags(&self, previous: Option<Cell<'_>>, cell: Cell<'_>) -> u8 {
        previous.map_or(0, |previous| {
            flag(self.key_len, previous.key().len() == cell.key().len())
                | flag(self.value_len, previous.value().len() == cell.value().len())
                | flag(self.kind, previous.kind() == cell.kind())
        })
    }

    fn put_lengths(&self, out: &mut Vec<u8>, flags: u8, cell: Cell<'_>) {
        out.push(flags);
        for (repeats, len) in [(self.key_len, cell.key().len()), (self.value_len, cell.value().len())] {
            if flags & repeats == 0 {
                put_varint(out, len);
            }
        }
    }

    fn put_kind(&self, out: &mut Vec<u8>, flags: u8, cell: Cell<'_>) {
        if flags & self.kind == 0 {
            out.push(cell.kind() as u8);
        }
    }
}

fn flag(bit: u8, is_set: bool) -> u8 {
    if is_set { bit } else { 0 }
}

/// The key up to its timestamp.
fn column(cell: Cell<'_>) -> &[u8] {
    &cell.key()[..cell.key().len() - SUFFIX_LEN]
}

fn put_column(out: &mut Vec<u8>, previous: Option<Cell<'_>>, cell: Cell<'_>) {
    let shared = previous.map_or(0, |previous| common_prefix_len(column(previous), column(cell)));
    put_varint(out, shared);
    let row_end = 2 + cell.row().len();
    if shared < row_end {
        out.extend_from_slice(&cell.key()[shared..row_end]);
        out.extend_from_slice(cell.qualifier());
    } else {
        out.extend_from_slice(&column(cell)[shared..]);
    }
}

/// The cell last read from a block. No part of it is longer than the bytes read so far.
#[derive(Default)]
pub struct Decoder<'a> {
    /// Empty before the first cell.
    key: Vec<u8>,
    value: &'a [u8],
    /// With its length byte.
    family: Vec<u8>,
}

impl<'a> Decoder<'a> {
    pub fn put_key_value(&self, out: &mut Vec<u8>) {
        out.put_u32(self.key.len() as u32);
        out.put_u32(self.value.len() as u32);
        out.extend_from_slice(&self.key);
        out.extend_from_slice(self.value);
    }

    pub fn read_prefix(&mut self, input: &mut Input<'a>) -> Option<()> {
        let (rest_len, value_len, shared) = (input.varint()?, input.varint()?, input.varint()?);
        self.keep(shared)?;
        self.key.extend_from_slice(input.take(rest_len)?);
        self.value = input.take(value_len)?;
        Some(())
    }

    pub fn read_diff(&mut self, input: &mut Input<'a>) -> Option<()> {
        if self.key.is_empty() {
            self.read_family(input)?;
        }
        let (flags, (previous, kind)) = (input.u8()?, self.suffix());
        let value_len = self.read_column(input, &DIFF, flags)?;
        let bytes = input.take(usize::from(flags >> DIFF_LEN_SHIFT & 7) + 1)?;
        let magnitude = bytes.iter().rfold(0, |number, byte| number << 8 | i64::from(*byte));
        let number = if flags & DIFF_NEGATIVE == 0 { magnitude } else { magnitude.wrapping_neg() };
        self.key.put_i64(if flags & DIFF_RELATIVE == 0 { number } else { previous.wrapping_sub(number) });
        self.key.push(if flags & DIFF.kind == 0 { input.u8()? } else { kind });
        self.value = input.take(value_len)?;
        Some(())
    }

    pub fn read_fast_diff(&mut self, input: &mut Input<'a>) -> Option<()> {
        let (flags, (previous, kind)) = (input.u8()?, self.suffix());
        if self.key.is_empty() {
            self.read_prefix(input)?;
            let after_row = self.key.get(self.row_end()?..)?.to_vec();
            return self.read_family(&mut Input(&after_row));
        }
        let value_len = self.read_column(input, &FAST_DIFF, flags)?;
        let bytes = input.take(8 - usize::from(flags & FAST_DIFF_TIMESTAMP))?;
        let mut timestamp = previous.to_be_bytes();
        timestamp[8 - bytes.len()..].copy_from_slice(bytes);
        self.key.extend_from_slice(&timestamp);
        self.key.push(if flags & FAST_DIFF.kind == 0 { input.u8()? } else { kind });
        if flags & FAST_DIFF_SAME_VALUE == 0 {
            self.value = input.take(value_len)?;
        }
        Some(())
    }

    fn read_family(&mut self, input: &mut Input<'_>) -> Option<()> {
        self.family = input.take(1 + usize::from(*input.0.first()?))?.to_vec();
        Some(())
    }

    /// Reads the lengths and the key up to its timestamp. Returns the value's length.
    fn read_column(&mut self, input: &mut Input<'a>, repeats: &Repeats, flags: u8) -> Option<usize> {
        let key_len = if flags & repeats.key_len == 0 { input.varint()? } else { self.key.len() };
        let value_len = if flags & repeats.value_len == 0 { input.varint()? } else { self.value.len() };
        let shared = input.varint()?;
        let starts_row = self.row_end().is_none_or(|row_end| shared < row_end);
        self.keep(shared)?;
        if starts_row {
            self.fill_to(input, shared.max(2))?;
            self.fill_to(input, self.row_end()?)?;
            self.key.extend_from_slice(&self.family);
        }
        self.fill_to(input, key_len.checked_sub(SUFFIX_LEN)?)?;
        Some(value_len)
    }

    fn keep(&mut self, shared: usize) -> Option<()> {
        (shared <= self.key.len()).then(|| self.key.truncate(shared))
    }

    fn fill_to(&mut self, input: &mut Input<'a>, len: usize) -> Option<()> {
        self.key.extend_from_slice(input.take(len.checked_sub(self.key.len())?)?);
        Some(())
    }

    fn row_end(&self) -> Option<usize> {
        Some(2 + Input(&self.key).u16()?)
    }

    /// The timestamp and kind, or zeros before the first cell.
    fn suffix(&self) -> (i64, u8) {
        let [timestamp @ .., kind] = self.key.last_chunk::<SUFFIX_LEN>().copied().unwrap_or_default();
        (i64::from_be_bytes(timestamp), kind)
    }
}
