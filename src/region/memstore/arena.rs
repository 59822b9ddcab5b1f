//! Memory that is handed out piece by piece and freed all at once.

use std::{mem::MaybeUninit, ptr::NonNull, sync::Arc};

use crate::region::Gauge;

/// Chunks start small, so that a thousand barely used regions stay cheap, and double.
const FIRST_CHUNK_BYTES: usize = 1 << 10;
const LARGEST_CHUNK_BYTES: usize = 256 << 10;

type Word = MaybeUninit<u64>;

pub struct Arena {
    /// Raw, because readers hold pointers into them while the writer holds `&mut Arena`.
    chunks: Vec<NonNull<[Word]>>,
    next: NonNull<u8>,
    room_bytes: usize,
    used_bytes: usize,
    held_bytes: usize,
    gauge: Arc<Gauge>,
    random: fastrand::Rng,
}

// SAFETY: the arena owns its chunks, as a `Vec<Box<[u64]>>` would.
unsafe impl Send for Arena {}

impl Arena {
    pub fn new(gauge: Arc<Gauge>) -> Self {
        let (next, random) = (NonNull::dangling(), fastrand::Rng::with_seed(0));
        Self { chunks: Vec::new(), next, room_bytes: 0, used_bytes: 0, held_bytes: 0, gauge, random }
    }

    /// Uninitialised, aligned to eight bytes, and valid until the arena is dropped. `bytes` must not be 0.
    #[inline]
    pub fn allocate(&mut self, bytes: usize) -> NonNull<u8> {
        let bytes = bytes.next_multiple_of(size_of::<Word>());
        self.used_bytes += bytes;
        if bytes > self.room_bytes {
            let chunk_bytes = self.held_bytes.clamp(FIRST_CHUNK_BYTES, LARGEST_CHUNK_BYTES);
            // A large piece gets a chunk to itself, so that at most an eighth of any other is wasted.
            if bytes > chunk_bytes / 8 {
                return self.add_chunk(bytes);
            }
            (self.next, self.room_bytes) = (self.add_chunk(chunk_bytes), chunk_bytes);
        }
        let piece = self.next;
        // SAFETY: the current chunk has `room_bytes` left from `next`.
        self.next = unsafe { piece.add(bytes) };
        self.room_bytes -= bytes;
        piece
    }

    pub fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    /// For the heights of nodes. Unrelated to the keys, so a fixed seed does no harm.
    #[inline]
    pub fn random_bits(&mut self) -> u32 {
        self.random.u32(..)
    }

    #[cold]
    fn add_chunk(&mut self, bytes: usize) -> NonNull<u8> {
        let chunk = NonNull::from(Box::leak(Box::<[u64]>::new_uninit_slice(bytes / size_of::<Word>())));
        self.chunks.push(chunk);
        self.held_bytes += bytes;
        self.gauge.add(bytes);
        chunk.cast()
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        for chunk in self.chunks.drain(..) {
            // SAFETY: it came from `Box::leak`, and is freed once.
            drop(unsafe { Box::from_raw(chunk.as_ptr()) });
        }
        self.gauge.subtract(self.held_bytes);
    }
}
