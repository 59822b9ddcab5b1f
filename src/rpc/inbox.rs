//! A read buffer that yields frames, `| len: i32 | body |`, as slices of itself.
//!
//! Small frames share a chunk, which is used again once they have been dropped. A frame larger than a chunk gets a
//! buffer to itself, so that no small frame can pin it. That buffer grows as bytes arrive, and is never more than
//! four times what the peer has really sent.

use bytes::{Buf, Bytes, BytesMut};

pub const CHUNK_BYTES: usize = 64 << 10;
pub const PREFIX_LEN: usize = 4;
/// A read into less room than this is not worth its system call.
const MIN_READ_BYTES: usize = 4 << 10;
const GROWTH: usize = 4;

#[derive(Default)]
pub struct Inbox {
    bytes: BytesMut,
    /// Bytes still to arrive that are to be thrown away.
    skipping: usize,
}

impl Inbox {
    /// Where to put the next bytes: in the spare capacity, of which there is some. The owner must first have taken
    /// every whole frame, and accepted the length of the next.
    pub fn space(&mut self) -> &mut BytesMut {
        let len = self.bytes.len();
        let spare = self.bytes.capacity() - len;
        if self.must_grow() {
            // Dividing down from the frame's length lands on it exactly, with a third of it copied on the way.
            let mut capacity = PREFIX_LEN + self.frame_len().unwrap_or(0) as usize;
            assert!(capacity > len, "a whole frame was left in the inbox");
            while capacity.div_ceil(GROWTH) > len {
                capacity = capacity.div_ceil(GROWTH);
            }
            self.move_to(capacity);
        } else if len < CHUNK_BYTES && !self.bytes.try_reclaim(CHUNK_BYTES - len) && spare < MIN_READ_BYTES {
            self.move_to(CHUNK_BYTES);
        }
        &mut self.bytes
    }

    /// Whether a large frame has filled its buffer.
    pub fn must_grow(&self) -> bool {
        self.bytes.len() >= CHUNK_BYTES && self.bytes.len() == self.bytes.capacity()
    }

    /// The size of the buffer that a large frame has to itself, or 0.
    pub fn large_bytes(&self) -> usize {
        if self.bytes.capacity() > CHUNK_BYTES { self.bytes.capacity() } else { 0 }
    }

    /// Drops what has arrived of a skipped frame, and shows what follows.
    pub fn peek(&mut self) -> &[u8] {
        if self.skipping > 0 {
            let len = self.skipping.min(self.bytes.len());
            self.skipping -= len;
            self.take(len);
        }
        &self.bytes
    }

    /// The length that the next frame claims for its body.
    pub fn frame_len(&mut self) -> Option<u32> {
        self.peek().first_chunk().copied().map(u32::from_be_bytes)
    }

    /// The next frame's body, if all of it has arrived.
    pub fn take_frame(&mut self) -> Option<Bytes> {
        let len = PREFIX_LEN + self.frame_len()? as usize;
        let mut frame = (self.bytes.len() >= len).then(|| self.take(len))?;
        frame.advance(PREFIX_LEN);
        Some(frame)
    }

    /// Throws away the next `len` bytes, whether or not they have arrived.
    pub fn skip(&mut self, len: usize) {
        self.skipping += len;
        self.peek();
    }

    /// Whether the peer is between frames.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.skipping == 0
    }

    /// Frees the buffer if there is nothing in it.
    pub fn trim(&mut self) {
        if self.bytes.is_empty() {
            self.bytes = BytesMut::new();
        }
    }

    fn take(&mut self, len: usize) -> Bytes {
        let was_large = self.large_bytes() > 0;
        let taken = self.bytes.split_to(len).freeze();
        if was_large {
            self.trim();
        }
        taken
    }

    fn move_to(&mut self, capacity: usize) {
        let mut moved = BytesMut::with_capacity(capacity);
        moved.extend_from_slice(&self.bytes);
        self.bytes = moved;
    }
}
