//! A run of cells as `KeyValueCodecWithTags` writes it, which is `KeyValueCodec`'s layout when no cell has tags:
//!
//! ```text
//! | len: i32 | key_value | tags_len: u16 | tags |      the last two only if there are tags
//! ```

use super::{Cell, CellParts, KEY_SUFFIX_LEN, LENGTHS_LEN, MAX_FAMILY_LEN, MAX_ROW_LEN, SequenceId, read_u32};

/// Well-formed cells, owned.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct CellBlock {
    bytes: Vec<u8>,
}

impl CellBlock {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes) }
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell<'_>) {
        self.push_len(cell.key_value.len(), cell.tags);
        self.bytes.extend_from_slice(cell.key_value);
        self.push_tags(cell.tags);
    }

    /// Copies the cell with another timestamp.
    #[inline]
    pub fn push_stamped(&mut self, cell: Cell<'_>, timestamp: i64) {
        let at = self.bytes.len() + 4 + cell.key_end() - KEY_SUFFIX_LEN;
        self.push(cell);
        self.bytes[at..at + 8].copy_from_slice(&timestamp.to_be_bytes());
    }

    /// The row, family and tags must be short enough for their length fields.
    pub fn push_parts(&mut self, parts: CellParts<'_>) {
        let CellParts { row, family, qualifier, timestamp, kind, value, tags } = parts;
        assert!(row.len() <= MAX_ROW_LEN && family.len() <= MAX_FAMILY_LEN && tags.len() <= usize::from(u16::MAX));
        let key_len = 3 + row.len() + family.len() + qualifier.len() + KEY_SUFFIX_LEN;
        self.push_len(LENGTHS_LEN + key_len + value.len(), tags);
        self.bytes.extend_from_slice(&(key_len as u32).to_be_bytes());
        self.bytes.extend_from_slice(&(value.len() as u32).to_be_bytes());
        self.bytes.extend_from_slice(&(row.len() as u16).to_be_bytes());
        self.bytes.extend_from_slice(row);
        self.bytes.push(family.len() as u8);
        self.bytes.extend_from_slice(family);
        self.bytes.extend_from_slice(qualifier);
        self.bytes.extend_from_slice(&timestamp.to_be_bytes());
        self.bytes.push(kind as u8);
        self.bytes.extend_from_slice(value);
        self.push_tags(tags);
    }

    pub fn extend(&mut self, cells: Cells<'_>) {
        self.bytes.extend_from_slice(cells.bytes);
    }

    #[inline]
    pub fn cells(&self) -> Cells<'_> {
        Cells { bytes: &self.bytes }
    }

    /// The cells pushed since [`byte_len`](Self::byte_len) returned `offset`.
    #[inline]
    pub fn cells_from(&self, offset: usize) -> Cells<'_> {
        Cells { bytes: &self.bytes[offset..] }
    }

    /// Drops the cells pushed since [`byte_len`](Self::byte_len) returned `offset`.
    #[inline]
    pub fn truncate(&mut self, offset: usize) {
        self.bytes.truncate(offset);
    }

    /// Of the cells from `offset` on, keeps those that `keep` accepts.
    pub fn retain_from(&mut self, offset: usize, mut keep: impl FnMut(Cell<'_>) -> bool) {
        let (mut read, mut write) = (offset, offset);
        while read < self.bytes.len() {
            let len = 4 + read_u32(&self.bytes, read);
            if self.cells_from(read).next().is_some_and(&mut keep) {
                if write != read {
                    self.bytes.copy_within(read..read + len, write);
                }
                write += len;
            }
            read += len;
        }
        self.bytes.truncate(write);
    }

    #[inline]
    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    #[inline]
    fn push_len(&mut self, key_value_len: usize, tags: &[u8]) {
        let len = key_value_len + if tags.is_empty() { 0 } else { 2 + tags.len() };
        self.bytes.reserve(4 + len);
        self.bytes.extend_from_slice(&(len as u32).to_be_bytes());
    }

    #[inline]
    fn push_tags(&mut self, tags: &[u8]) {
        if !tags.is_empty() {
            self.bytes.extend_from_slice(&(tags.len() as u16).to_be_bytes());
            self.bytes.extend_from_slice(tags);
        }
    }
}

impl std::fmt::Debug for CellBlock {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_list().entries(self.cells()).finish()
    }
}

/// Well-formed cells, borrowed. They carry sequence id 0.
#[derive(Clone, Default)]
pub struct Cells<'a> {
    bytes: &'a [u8],
}

impl<'a> Cells<'a> {
    /// Checks bytes from a client or from storage.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut rest = bytes;
        while !rest.is_empty() {
            rest = &rest[Self::measure_first(rest)?..];
        }
        Some(Self { bytes })
    }

    /// Checks the first `count` cells of `bytes`, and splits them off.
    pub fn split_off(bytes: &mut &'a [u8], count: usize) -> Option<Self> {
        let mut len = 0;
        for _ in 0..count {
            len += Self::measure_first(&bytes[len..])?;
        }
        let (cells, rest) = bytes.split_at(len);
        *bytes = rest;
        Some(Self { bytes: cells })
    }

    /// `bytes` must be what [`as_bytes`](Self::as_bytes) once returned, or iterating panics.
    #[inline]
    pub fn checked_before(bytes: &'a [u8]) -> Self {
        Self { bytes }
    }

    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    fn measure_first(bytes: &[u8]) -> Option<usize> {
        let (len, rest) = bytes.split_first_chunk()?;
        let cell = rest.get(..u32::from_be_bytes(*len) as usize)?;
        let well_formed = match &cell[Cell::measure(cell)?..] {
            [] => true,
            [high, low, tags @ ..] => usize::from(u16::from_be_bytes([*high, *low])) == tags.len(),
            [_] => false,
        };
        well_formed.then_some(4 + cell.len())
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        let (len, rest) = self.bytes.split_first_chunk()?;
        let (cell, rest) = rest.split_at(u32::from_be_bytes(*len) as usize);
        self.bytes = rest;
        let (key_value, tags) = cell.split_at(LENGTHS_LEN + read_u32(cell, 0) + read_u32(cell, 4));
        Some(Cell::new(key_value, tags.get(2..).unwrap_or_default(), SequenceId(0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> CellBlock {
        let mut block = CellBlock::default();
        block.push_parts(CellParts::put(b"r", b"f", b"q", 7, b"v"));
        block.push_parts(CellParts { tags: &[0, 2, 9, 1], ..CellParts::put(b"row", b"f", b"", 8, b"") });
        block
    }

    #[test]
    fn a_cell_has_the_layout_of_key_value_codec() {
        let expected = b"\0\0\0\x18\0\0\0\x0f\0\0\0\x01\0\x01r\x01fq\0\0\0\0\0\0\0\x07\x04v";
        assert_eq!(&sample().into_bytes()[..expected.len()], expected);
    }

    #[test]
    fn retain_closes_the_gaps() {
        let mut block = sample();
        block.retain_from(0, |cell| cell.row() == b"row");
        assert_eq!(block.cells().map(Cell::tags).collect::<Vec<_>>(), [[0, 2, 9, 1]]);
    }

    /// Java reads both lengths as signed, and `push_parts` asserts on them.
    #[test]
    fn a_row_or_family_past_its_limit_is_refused() {
        let mut block = CellBlock::default();
        block.push_parts(CellParts::put(b"r", b"f", &[0; 2 * MAX_ROW_LEN], 7, b"v"));
        let parses_with = |at: usize, length: &[u8]| {
            let mut bytes = block.clone().into_bytes();
            bytes[at..at + length.len()].copy_from_slice(length);
            Cells::parse(&bytes).is_some()
        };
        assert!(parses_with(12, &[0x7F, 0xFF]) && !parses_with(12, &[0x80, 0]));
        assert!(parses_with(15, &[0x7F]) && !parses_with(15, &[0x80]) && !parses_with(15, &[0xB3]));
    }

    #[test]
    fn damaged_bytes_are_refused_or_safe_to_read() {
        let bytes = sample().into_bytes();
        assert!(Cells::parse(&bytes[..bytes.len() - 1]).is_none());
        for (at, byte) in (0..bytes.len()).flat_map(|at| [0, 1, 4, 127, 255].map(|byte| (at, byte))) {
            let mut damaged = bytes.clone();
            damaged[at] = byte;
            if let Some(cells) = Cells::parse(&damaged) {
                assert_eq!(cells.map(Cell::parts).count(), 2);
            }
        }
    }
}
