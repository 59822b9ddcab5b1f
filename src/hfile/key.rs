//! Keys without values, as indexes and blooms hold them. Their layout is that of a cell's key.

use std::cmp::Ordering;

use bytes::BufMut;

use super::input::Input;
use crate::cell::{Cell, ColumnKey, Kind, compare_bytes};

/// The timestamp and kind that end a key.
pub const SUFFIX_LEN: usize = 9;

/// Where a block starts: after every cell of the blocks before it, and not after its own first cell. Only a run of
/// equal keys too long for one block has cells on both sides. A file has one family, so the family plays no part.
#[derive(Clone, Copy)]
pub struct Boundary<'a>(&'a [u8]);

impl<'a> Boundary<'a> {
    pub fn is_well_formed(key: &[u8]) -> bool {
        column_of(key).is_some()
    }

    /// `key` must be [well formed](Self::is_well_formed).
    #[inline]
    pub fn new(key: &'a [u8]) -> Self {
        Self(key)
    }

    #[inline]
    pub fn row(self) -> &'a [u8] {
        &self.0[2..2 + usize::from(u16::from_be_bytes([self.0[0], self.0[1]]))]
    }

    pub fn qualifier(self) -> &'a [u8] {
        column_of(self.0).expect("the key was checked").qualifier
    }

    /// Whether every cell before the boundary is also before `column` of `row`.
    #[inline]
    pub fn precedes(self, row: &[u8], column: ColumnKey<'_>) -> bool {
        match compare_bytes(self.row(), row) {
            Ordering::Equal => {
                let own = column_of(self.0).expect("the key was checked");
                // A boundary that is a cell's own key may have equal cells before it.
                own < column || (own == column && Kind::from_code(own.kind).is_none())
            }
            order => order.is_lt(),
        }
    }
}

fn column_of(key: &[u8]) -> Option<ColumnKey<'_>> {
    let mut input = Input(key);
    let row_len = input.u16()?;
    input.take(row_len)?;
    let family_len = input.u8()?;
    input.take(usize::from(family_len))?;
    let qualifier = input.take(input.0.len().checked_sub(SUFFIX_LEN)?)?;
    Some(ColumnKey { qualifier, timestamp: input.u64()? as i64, kind: input.u8()? })
}

/// Appends the key that comes before every cell of a column.
pub fn put_first_key(out: &mut Vec<u8>, row: &[u8], family: &[u8], qualifier: &[u8]) {
    let first = ColumnKey::first(qualifier);
    out.put_u16(row.len() as u16);
    out.put_slice(row);
    out.put_u8(family.len() as u8);
    out.put_slice(family);
    out.put_slice(qualifier);
    out.put_i64(first.timestamp);
    out.put_u8(first.kind);
}

/// A short [`Boundary`] between neighbouring cells. It has the row of `before` only if `after` has, so a reader
/// learns from the index alone whether a row goes on in the next block.
pub fn boundary_between(before: Cell<'_>, after: Cell<'_>) -> Vec<u8> {
    let shortest = |before, after: &[u8]| after[..=common_prefix_len(before, after)].to_vec();
    let mut key = Vec::new();
    if before.row() != after.row() {
        put_first_key(&mut key, &shortest(before.row(), after.row()), &[], &[]);
    } else if before.qualifier() != after.qualifier() {
        put_first_key(&mut key, after.row(), after.family(), &shortest(before.qualifier(), after.qualifier()));
    } else {
        key.extend_from_slice(after.key());
    }
    key
}

#[inline]
pub fn common_prefix_len(left: &[u8], right: &[u8]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}
