//! The order of cells: row, family, qualifier, then timestamp and kind falling.

use std::cmp::Ordering;

use super::{LATEST, Timestamp};

/// Byte order, a word at a time. Keys are short, and a call to `memcmp` costs more than comparing them.
#[inline]
pub fn compare_bytes(left: &[u8], right: &[u8]) -> Ordering {
    let len = left.len().min(right.len());
    let (a, b) = (&left[..len], &right[..len]);
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks().0) {
        if a != b {
            return u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b));
        }
    }
    last_word(a).cmp(&last_word(b)).then(left.len().cmp(&right.len()))
}

/// The last eight bytes, or all of fewer, in their order. Some may come twice, which spares a loop.
#[inline]
fn last_word(bytes: &[u8]) -> u64 {
    match (bytes.last_chunk(), bytes.first_chunk().zip(bytes.last_chunk()), bytes) {
        (Some(word), ..) => u64::from_be_bytes(*word),
        (_, Some((first, last)), _) => {
            u64::from(u32::from_be_bytes(*first)) << 32 | u64::from(u32::from_be_bytes(*last))
        }
        (.., []) => 0,
        _ => u32::from_be_bytes([0, bytes[0], bytes[bytes.len() / 2], bytes[bytes.len() - 1]]).into(),
    }
}

/// Neighbours in order mostly differ at their end.
#[inline]
pub fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len()
        && last_word(left) == last_word(right)
        && (left.len() <= 8 || compare_bytes(left, right).is_eq())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowOrder {
    Bytes,
    /// `hbase:meta`, whose rows are `<table>,<start key>,<id>` (`MetaCellComparator`).
    Meta,
}

impl RowOrder {
    #[inline]
    pub fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        match self {
            Self::Bytes => compare_bytes(left, right),
            Self::Meta => meta_parts(left).cmp(&meta_parts(right)),
        }
    }
}

/// The table, and the start key and id if there is a comma. A start key may itself hold commas.
fn meta_parts(row: &[u8]) -> (&[u8], Option<[&[u8]; 2]>) {
    let Some(first) = memchr::memchr(b',', row) else { return (row, None) };
    let (table, rest) = (&row[..first], &row[first + 1..]);
    match memchr::memrchr(b',', rest) {
        Some(last) => (table, Some([&rest[..last], &rest[last + 1..]])),
        // HBase then compares the whole row in place of the id.
        None => (table, Some([rest, row])),
    }
}

/// A position among the cells of one row and family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnKey<'a> {
    pub qualifier: &'a [u8],
    pub timestamp: Timestamp,
    /// A [`Kind`](super::Kind)'s code, or 255 or 0 to sort before or after them all.
    pub kind: u8,
}

impl<'a> ColumnKey<'a> {
    /// Before every cell of the column.
    pub fn first(qualifier: &'a [u8]) -> Self {
        Self { qualifier, timestamp: LATEST, kind: u8::MAX }
    }

    /// After every cell of the column.
    pub fn last(qualifier: &'a [u8]) -> Self {
        Self { qualifier, timestamp: Timestamp::MIN, kind: 0 }
    }
}

impl Ord for ColumnKey<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        compare_bytes(self.qualifier, other.qualifier)
            .then_with(|| (other.timestamp, other.kind).cmp(&(self.timestamp, self.kind)))
    }
}

impl PartialOrd for ColumnKey<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn word_wise_comparison_is_byte_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut key =
            || (0..random.usize(..20)).map(|_| [0, 0, 0, 0, 0, 0, 255][random.usize(..7)]).collect::<Vec<u8>>();
        for _ in 0..20_000 {
            let (left, right) = (key(), key());
            assert_eq!(compare_bytes(&left, &right), left.cmp(&right), "{left:?} {right:?}");
            assert_eq!(same_bytes(&left, &right), left == right, "{left:?} {right:?}");
        }
    }

    #[test]
    fn meta_rows_sort_by_table_then_start_key_then_id() {
        let rows = ["t", "t,,1", "t,,2", "t,", "t,a,9", "t,a\0,1", "t,a,b,1", "t ,,", "t1", "t1,,1"];
        for pair in rows.windows(2) {
            assert!(RowOrder::Meta.compare(pair[0].as_bytes(), pair[1].as_bytes()).is_lt(), "{pair:?}");
        }
    }
}
