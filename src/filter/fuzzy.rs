//! `FuzzyRowFilter`: row keys in which some bytes are fixed and the others are free.
//!
//! Keys that share a mask are kept sorted, with their free bytes zeroed. One binary search of the masked row then
//! finds a match, or the two neighbours that decide where to seek. So a row costs one search for each distinct mask,
//! however many keys there are.
//!
//! As in HBase, a row shorter than a key matches if the bytes that it has do, yet seeks aim only at full-length rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::rows::entry_to_prefix;
use super::rule::Rule;
use super::verdict::{Hint, Place, Verdict, along};
use crate::cell::{Cell, Direction, same_bytes};
use crate::error::Result;

pub(super) const FIXED: u8 = 0xFF;
pub(super) const FREE: u8 = 0;

/// The keys of one mask.
#[derive(Debug)]
struct Shape {
    /// [`FIXED`] or [`FREE`] for each byte, up to the last fixed one.
    mask: Vec<u8>,
    /// Ascending, as long as the mask, and zero where it is free.
    keys: Vec<Vec<u8>>,
}

impl Shape {
    fn masked(&self, row: &[u8]) -> impl Iterator<Item = u8> {
        row.iter().zip(&self.mask).map(|(byte, mask)| byte & mask)
    }

    fn search(&self, row: &[u8]) -> Result<usize, usize> {
        self.keys.binary_search_by(|key| key.iter().copied().take(row.len()).cmp(self.masked(row)))
    }

    /// The nearest prefix beyond `row` that matches a key. `row` must match none.
    ///
    /// It shares as many bytes with the row as it can. It departs either at a fixed byte, for the next key along the
    /// scan, or at a free byte, by one step, and then starts afresh with the first key that fits.
    fn next_match(&self, row: &[u8], direction: Direction) -> Option<Vec<u8>> {
        let at = self.search(row).err()?;
        let (below, above) = (self.keys[..at].last(), self.keys.get(at));
        let (ahead, step, first_byte) = match direction {
            Direction::Forward => (above, 1, u8::MIN),
            Direction::Reverse => (below, -1, u8::MAX),
        };
        let shared = |key: &Vec<u8>| self.masked(row).zip(key).take_while(|(a, b)| a == *b).count();
        let longest = below.into_iter().chain(above).map(shared).max()?;
        let free_step = (0..longest)
            .rev()
            .filter(|&at| self.mask[at] == FREE)
            .find_map(|at| Some((at, row[at].checked_add_signed(step)?)));

        let (mut next, key) = match ahead.filter(|key| free_step.is_none_or(|(at, _)| at < shared(key))) {
            Some(key) => (row[..shared(key)].to_vec(), key),
            None => {
                let (at, byte) = free_step?;
                let order = |key: &Vec<u8>| key[..at].iter().copied().cmp(self.masked(&row[..at]));
                let first = match direction {
                    Direction::Forward => self.keys.partition_point(|key| order(key).is_lt()),
                    Direction::Reverse => self.keys.partition_point(|key| order(key).is_le()) - 1,
                };
                ([&row[..at], &[byte]].concat(), &self.keys[first])
            }
        };
        let rest = key.iter().zip(&self.mask).skip(next.len());
        next.extend(rest.map(|(byte, mask)| byte | (first_byte & !mask)));
        Some(next)
    }
}

#[derive(Clone, Debug)]
pub(super) struct FuzzyRow {
    shapes: Arc<[Shape]>,
    direction: Direction,
    /// The last row seen, and what is known of it.
    row: Vec<u8>,
    matched: Option<bool>,
    hint: Option<Hint>,
    rejected: bool,
    done: bool,
}

impl FuzzyRow {
    /// Takes keys, each with a mask of its own length.
    pub fn new(keys: Vec<(impl AsRef<[u8]>, Vec<u8>)>) -> Self {
        let mut by_mask = BTreeMap::<_, Vec<Vec<u8>>>::new();
        for (key, mut mask) in keys {
            mask.truncate(mask.iter().rposition(|&byte| byte == FIXED).map_or(0, |last| last + 1));
            let key = key.as_ref().iter().zip(&mask).map(|(byte, mask)| byte & mask).collect();
            by_mask.entry(mask).or_default().push(key);
        }
        by_mask.values_mut().for_each(|keys| keys.sort_unstable());
        let shapes = by_mask.into_iter().map(|(mask, keys)| Shape { mask, keys }).collect();
        let direction = Direction::Forward;
        Self { shapes, direction, row: Vec::new(), matched: None, hint: None, rejected: false, done: false }
    }
}

impl Rule for FuzzyRow {
    fn set_direction(&mut self, direction: Direction) {
        self.direction = direction;
    }

    fn reset(&mut self) {
        self.rejected = false;
    }

    fn is_done(&self) -> bool {
        self.done
    }

    fn judge(&mut self, cell: Cell<'_>) -> Result<Verdict> {
        let row = cell.row();
        if !same_bytes(row, &self.row) {
            row.clone_into(&mut self.row);
            (self.matched, self.hint) = (None, None);
        }
        let matched = *self.matched.get_or_insert_with(|| self.shapes.iter().any(|shape| shape.search(row).is_ok()));
        self.rejected |= !matched;
        Ok(if matched { Verdict::Include } else { Verdict::Seek })
    }

    /// Only here does the filter learn that no later row can match.
    fn hint(&mut self, _: Place<'_>) -> Option<Hint> {
        if self.hint.is_none() {
            let direction = self.direction;
            let prefixes = self.shapes.iter().filter_map(|shape| shape.next_match(&self.row, direction));
            let entries = prefixes.filter_map(|prefix| entry_to_prefix(prefix.into(), direction));
            self.hint = entries.min_by(|a, b| along(direction, a.cmp(b))).map(Hint::Row);
            self.done |= self.hint.is_none();
        }
        self.hint.clone()
    }

    fn rejects_row(&mut self) -> bool {
        self.rejected
    }
}
