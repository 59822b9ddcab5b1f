//! Cells, their order, and cursors over them.
//!
//! A cell as HBase's `KeyValue` lays it out (big-endian):
//!
//! ```text
//! key_value = | key_len: i32 | value_len: i32 | key | value |
//! key       = | row_len: i16 | row | family_len: u8 | family | qualifier | timestamp: i64 | kind: u8 |
//! ```
//!
//! The qualifier stores no length of its own: it is whatever remains of `key_len`. Requests, the WAL, memstores,
//! HFile blocks and replies all hold this layout, so a cell moves between them in one copy.

mod block;
mod cursor;
mod order;
mod prefetch;
mod tags;

use std::fmt::{self, Write};

pub use block::{CellBlock, Cells};
pub use cursor::{Cursor, Direction, Io};
pub use order::{ColumnKey, RowOrder, compare_bytes, same_bytes};
pub use prefetch::{MAX_PREFETCH_BYTES, prefetch};
pub use tags::{MOB_REFERENCE_TAG, push_ttl_tag, tags};

/// Milliseconds since 1970, or whatever a client chose to mean by it.
pub type Timestamp = i64;

/// The timestamp by which a client asks for the server's time.
pub const LATEST: Timestamp = i64::MAX;

pub const MAX_ROW_LEN: usize = i16::MAX as usize;
pub const MAX_FAMILY_LEN: usize = i8::MAX as usize;

/// The two lengths before the key.
const LENGTHS_LEN: usize = 8;
/// The timestamp and kind that end the key.
const KEY_SUFFIX_LEN: usize = 9;

/// A write's place in its region's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SequenceId(pub u64);

impl SequenceId {
    pub const MAX: Self = Self(i64::MAX as u64);
}

/// A put or one of four delete markers. At one timestamp the greater kind sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Kind {
    Put = 4,
    DeleteVersion = 8,
    DeleteFamilyVersion = 10,
    DeleteColumn = 12,
    DeleteFamily = 14,
}

impl Kind {
    /// Whether it applies to every column of its family, and so has no qualifier of its own.
    #[inline]
    pub fn is_family_marker(self) -> bool {
        matches!(self, Self::DeleteFamily | Self::DeleteFamilyVersion)
    }

    #[inline]
    pub fn from_code(code: u8) -> Option<Self> {
        match code {
            4 => Some(Self::Put),
            8 => Some(Self::DeleteVersion),
            10 => Some(Self::DeleteFamilyVersion),
            12 => Some(Self::DeleteColumn),
            14 => Some(Self::DeleteFamily),
            _ => None,
        }
    }
}

/// A view of one cell in someone else's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cell<'a> {
    key_value: &'a [u8],
    tags: &'a [u8],
    sequence: SequenceId,
}

impl<'a> Cell<'a> {
    /// `key_value` must be exactly a span that [`Cell::measure`] has accepted, or the accessors panic.
    #[inline]
    pub fn new(key_value: &'a [u8], tags: &'a [u8], sequence: SequenceId) -> Self {
        Self { key_value, tags, sequence }
    }

    /// Checks the `key_value` that starts `bytes`, and returns its length.
    #[inline]
    pub fn measure(bytes: &[u8]) -> Option<usize> {
        let (header, _) = bytes.split_first_chunk::<10>()?;
        let key_end = LENGTHS_LEN + read_u32(header, 0);
        let len = key_end + read_u32(header, 4);
        let row_len = usize::from(u16::from_be_bytes([header[8], header[9]]));
        let key = bytes.get(..len)?.get(..key_end)?;
        let family_len = usize::from(*key.get(10 + row_len)?);
        let within_limits = row_len <= MAX_ROW_LEN && family_len <= MAX_FAMILY_LEN;
        let fits = within_limits && 11 + row_len + family_len + KEY_SUFFIX_LEN <= key_end;
        (fits && Kind::from_code(key[key_end - 1]).is_some()).then_some(len)
    }

    #[inline]
    pub fn key_value(self) -> &'a [u8] {
        self.key_value
    }

    #[inline]
    pub fn key(self) -> &'a [u8] {
        &self.key_value[LENGTHS_LEN..self.key_end()]
    }

    #[inline]
    pub fn row(self) -> &'a [u8] {
        &self.key_value[10..self.row_end()]
    }

    #[inline]
    pub fn family(self) -> &'a [u8] {
        &self.key_value[self.row_end() + 1..self.family_end()]
    }

    #[inline]
    pub fn qualifier(self) -> &'a [u8] {
        &self.key_value[self.family_end()..self.key_end() - KEY_SUFFIX_LEN]
    }

    #[inline]
    pub fn timestamp(self) -> Timestamp {
        i64::from_be_bytes(read_array(self.key_value, self.key_end() - KEY_SUFFIX_LEN))
    }

    #[inline]
    pub fn kind(self) -> Kind {
        Kind::from_code(self.kind_code()).expect("the cell was measured")
    }

    #[inline]
    pub fn is_put(self) -> bool {
        self.kind_code() == Kind::Put as u8
    }

    #[inline]
    pub fn value(self) -> &'a [u8] {
        &self.key_value[self.key_end()..]
    }

    /// The encoded tags, without their total length. See [`tags`].
    #[inline]
    pub fn tags(self) -> &'a [u8] {
        self.tags
    }

    #[inline]
    pub fn sequence(self) -> SequenceId {
        self.sequence
    }

    /// What orders this cell among those of its row and family.
    #[inline(always)]
    pub fn column_key(self) -> ColumnKey<'a> {
        ColumnKey { qualifier: self.qualifier(), timestamp: self.timestamp(), kind: self.kind_code() }
    }

    #[inline]
    pub fn with_sequence(self, sequence: SequenceId) -> Self {
        Self { sequence, ..self }
    }

    #[inline]
    pub fn without_tags(self) -> Self {
        Self { tags: &[], ..self }
    }

    pub fn parts(self) -> CellParts<'a> {
        CellParts {
            row: self.row(),
            family: self.family(),
            qualifier: self.qualifier(),
            timestamp: self.timestamp(),
            kind: self.kind(),
            value: self.value(),
            tags: self.tags,
        }
    }

    #[inline]
    fn kind_code(self) -> u8 {
        self.key_value[self.key_end() - 1]
    }

    #[inline]
    fn key_end(self) -> usize {
        LENGTHS_LEN + read_u32(self.key_value, 0)
    }

    #[inline]
    fn row_end(self) -> usize {
        10 + usize::from(u16::from_be_bytes(read_array(self.key_value, LENGTHS_LEN)))
    }

    #[inline]
    fn family_end(self) -> usize {
        let row_end = self.row_end();
        row_end + 1 + usize::from(self.key_value[row_end])
    }
}

impl fmt::Debug for Cell<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (row, family, qualifier) = (Escaped(self.row()), Escaped(self.family()), Escaped(self.qualifier()));
        write!(out, "{row}/{family}:{qualifier}/{}/{:?}/vlen={}", self.timestamp(), self.kind(), self.value().len())
    }
}

/// A cell to be laid out by [`CellBlock::push_parts`].
#[derive(Clone, Copy, Debug)]
pub struct CellParts<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: Timestamp,
    pub kind: Kind,
    pub value: &'a [u8],
    pub tags: &'a [u8],
}

impl<'a> CellParts<'a> {
    pub fn put(row: &'a [u8], family: &'a [u8], qualifier: &'a [u8], timestamp: Timestamp, value: &'a [u8]) -> Self {
        Self { row, family, qualifier, timestamp, kind: Kind::Put, value, tags: &[] }
    }
}

/// Timestamps from `min` up to, but not including, `max`. A `max` of [`LATEST`] from 0 includes everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    pub min: Timestamp,
    pub max: Timestamp,
}

impl TimeRange {
    pub const ALL: Self = Self { min: 0, max: LATEST };

    #[inline]
    pub fn contains(self, timestamp: Timestamp) -> bool {
        !self.starts_after(timestamp) && !self.ends_before(timestamp)
    }

    #[inline]
    pub fn starts_after(self, timestamp: Timestamp) -> bool {
        timestamp < self.min && self != Self::ALL
    }

    #[inline]
    pub fn ends_before(self, timestamp: Timestamp) -> bool {
        timestamp >= self.max && self != Self::ALL
    }
}

/// Shows bytes as HBase's `Bytes.toStringBinary` does, so that users' keys stay text in messages.
pub struct Escaped<'a>(pub &'a [u8]);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if byte != b'\\' => out.write_char(char::from(byte)),
            _ => write!(out, "\\x{byte:02X}"),
        })
    }
}

#[inline]
fn read_array<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let mut array = [0; N];
    array.copy_from_slice(&bytes[at..at + N]);
    array
}

#[inline]
fn read_u32(bytes: &[u8], at: usize) -> usize {
    u32::from_be_bytes(read_array(bytes, at)) as usize
}
