//! The benchmark's rows as first written. `grampus.harness.Rows` draws them, and verifies those written from here.

use std::{array, sync::LazyLock};

use grampus::cell::{CellBlock, CellParts, Timestamp};

pub const COLUMNS: usize = 10;
const NOISE_BYTES: usize = 96;
const NOISE_OFFSET_BITS: u32 = 16;
const WIDE_COLUMNS: u64 = 10_000;

/// What `new java.util.Random(1).nextBytes` gives, by the generator that its documentation specifies.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;
    let mut state = 1 ^ MULTIPLIER;
    let next = |_| {
        state = state.wrapping_mul(MULTIPLIER).wrapping_add(11);
        ((state >> 16) as u32).to_le_bytes()
    };
    (0..((1 << NOISE_OFFSET_BITS) + NOISE_BYTES) / 4).flat_map(next).collect()
});

pub fn key(row: u32) -> [u8; 15] {
    let mut key = *b"row000000000000";
    key[5..].copy_from_slice(&digits::<10>(row));
    key
}

pub fn push(row: u32, timestamp: Timestamp, cells: &mut CellBlock) {
    let key = key(row);
    let mut value = [0; NOISE_BYTES + 4];
    for column in 0..COLUMNS as u32 {
        let hash = ((u64::from(row) * WIDE_COLUMNS + u64::from(column)) * 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let offset = (hash >> (64 - NOISE_OFFSET_BITS)) as usize;
        value[..NOISE_BYTES].copy_from_slice(&NOISE[offset..][..NOISE_BYTES]);
        cells.push_parts(CellParts::put(&key, b"f", &digits::<4>(column), timestamp, &value));
    }
}

fn digits<const N: usize>(mut number: u32) -> [u8; N] {
    let mut digits = array::from_fn(|_| {
        let digit = b'0' + (number % 10) as u8;
        number /= 10;
        digit
    });
    digits.reverse();
    digits
}
