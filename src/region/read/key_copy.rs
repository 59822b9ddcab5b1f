//! The row or the qualifier that a read is at. It is replaced for every cell, and seldom needs the heap.

use std::ops::Deref;

const INLINE_BYTES: usize = 64;

pub struct KeyCopy {
    len: usize,
    short: [u8; INLINE_BYTES],
    long: Vec<u8>,
}

impl Default for KeyCopy {
    fn default() -> Self {
        Self { len: 0, short: [0; INLINE_BYTES], long: Vec::new() }
    }
}

impl KeyCopy {
    #[inline]
    pub fn set(&mut self, key: &[u8]) {
        self.len = key.len();
        match self.short.get_mut(..key.len()) {
            Some(short) => short.copy_from_slice(key),
            None => key.clone_into(&mut self.long),
        }
    }
}

impl Deref for KeyCopy {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.short.get(..self.len).unwrap_or(&self.long)
    }
}
