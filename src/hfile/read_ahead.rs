//! Turns a run of neighbouring reads into few large ones, because a bucket charges time and money by the request.

use std::cell::Cell;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::block::Extent;
use crate::error::Result;
use crate::storage::ReadAt;

/// An index block and a bloom chunk may lie between neighbouring data blocks.
const MAX_GAP_BYTES: u64 = 288 << 10;

/// The latest read. The next is twice its size if it carries on from it, in either direction, and otherwise exact.
pub struct ReadAhead {
    offset: u64,
    window: Bytes,
    max_bytes: u64,
}

impl Default for ReadAhead {
    fn default() -> Self {
        Self::up_to(u64::MAX)
    }
}

impl ReadAhead {
    pub fn up_to(max_bytes: u64) -> Self {
        Self { offset: 0, window: Bytes::new(), max_bytes }
    }

    pub fn forget(&mut self) {
        self.window = Bytes::new();
    }

    /// A block of one large cell would otherwise be held twice.
    pub fn forget_if_oversized(&mut self) {
        if self.window.len() as u64 > self.max_bytes {
            self.forget();
        }
    }

    /// `wanted` must end by `limit`, past which nothing is read.
    pub fn read(&mut self, source: &dyn ReadAt, wanted: Extent, limit: u64) -> Result<&[u8]> {
        let held = self.offset..self.offset + self.window.len() as u64;
        if wanted.offset < held.start || wanted.end() > held.end {
            self.max_bytes = self.max_bytes.min(source.stride_bytes());
            let len = (2 * self.window.len() as u64).min(self.max_bytes).max(u64::from(wanted.len));
            let gap = MAX_GAP_BYTES.min(4 * u64::from(wanted.len));
            let range = if !held.is_empty() && (held.start..held.end + gap).contains(&wanted.offset) {
                wanted.offset..limit.min(wanted.offset + len)
            } else if (held.start.saturating_sub(gap)..held.end).contains(&wanted.end()) {
                wanted.end().saturating_sub(len)..wanted.end()
            } else {
                wanted.offset..wanted.end()
            };
            // Never hold two windows at once.
            self.forget();
            let started = Instant::now();
            self.window = source.read_at(range.start, (range.end - range.start) as usize)?;
            READ_TIME.set(READ_TIME.get() + started.elapsed());
            self.offset = range.start;
        }
        Ok(&self.window[(wanted.offset - self.offset) as usize..][..wanted.len as usize])
    }
}

thread_local! {
    static READ_TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long this thread has waited for blocks in all. It is only reported, so it need not come from the engine's clock.
pub fn thread_read_time() -> Duration {
    READ_TIME.get()
}
