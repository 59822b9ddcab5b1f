//! Cached cells far outnumber what the processor's caches hold, so a read mostly waits for memory, one line after
//! another. Asking for the lines ahead of time lets those waits overlap.

const LINE_BYTES: usize = 64;
/// The processor fetches a longer run ahead by itself.
pub const MAX_PREFETCH_BYTES: usize = 2 << 10;

/// Only a hint: the memory need not exist.
#[inline]
pub fn prefetch<T>(start: *const T, bytes: usize) {
    let start = start.cast::<u8>();
    let (first, mut offset) = (start.addr() % LINE_BYTES, 0);
    while offset < first + bytes.min(MAX_PREFETCH_BYTES) {
        prefetch_line(start.wrapping_add(offset));
        offset += LINE_BYTES;
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn prefetch_line(address: *const u8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 has the instruction, and it faults on no address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_: *const u8) {}
