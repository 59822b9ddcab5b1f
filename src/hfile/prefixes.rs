//! Narrows a search among sorted rows without reading them. Each row that a binary search compares lies in a cache line
//! of its own, and such misses were most of what a cached get cost.

use std::ops::Range;

use smallvec::SmallVec;

use super::key::common_prefix_len;
use crate::cell::{compare_bytes, prefetch};

/// A search would visit most lines of so few words, one after another.
const SHORT_BYTES: usize = 512;

pub struct RowPrefixes {
    /// What all the rows start with.
    shared: SmallVec<[u8; 24]>,
    /// The next four bytes of each, padded with zeros.
    words: Box<[u32]>,
}

impl RowPrefixes {
    pub fn new<'a>(count: usize, row: impl Fn(usize) -> &'a [u8]) -> Self {
        let shared = count.checked_sub(1).map_or(&[][..], |last| &row(0)[..common_prefix_len(row(0), row(last))]);
        let words = (0..count).map(|number| word(row(number).get(shared.len()..).unwrap_or_default())).collect();
        Self { shared: shared.into(), words }
    }

    /// The rows before this range are less than `row`, and those after it greater.
    #[inline]
    pub fn around(&self, row: &[u8]) -> Range<usize> {
        if size_of_val(&*self.words) <= SHORT_BYTES {
            prefetch(self.words.as_ptr(), size_of_val(&*self.words));
        }
        let Some(rest) = row.strip_prefix(&self.shared[..]) else {
            let end = if compare_bytes(row, &self.shared).is_lt() { 0 } else { self.words.len() };
            return end..end;
        };
        let wanted = word(rest);
        let start = self.words.partition_point(|word| *word < wanted);
        match self.words.get(start + 1) {
            Some(next) if *next == wanted => start..start + self.words[start..].partition_point(|word| *word == wanted),
            _ => start..start + usize::from(self.words.get(start) == Some(&wanted)),
        }
    }
}

#[inline]
fn word(bytes: &[u8]) -> u32 {
    let padded = || std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    u32::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(padded))
}
