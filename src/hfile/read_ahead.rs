//! Turns a run of neighbouring reads into few large ones, because a bucket charges time and money by the request.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::block::Extent;
use crate::cell::Io;
use crate::error::{Error, Result};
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

    /// As if it had just read `window`.
    pub fn holding(offset: u64, window: Bytes) -> Self {
        Self { offset, window, ..Self::default() }
    }

    pub fn forget(&mut self) {
        self.window = Bytes::new();
    }

    /// The stored bytes of a block, which keep no more than that alive. `wanted` must end by `limit`, past which
    /// nothing is read.
    pub fn read(&mut self, source: &dyn ReadAt, wanted: Extent, limit: u64, io: Io) -> Result<Bytes> {
        if wanted.offset < self.held().start || wanted.end() > self.held().end {
            // The kernel reads ahead by itself, and what it holds needs no window to be copied out of.
            if let Some(block) = timed(|| source.read_resident(wanted.offset, wanted.len as usize)) {
                return Ok(block);
            }
            if !io.may_wait() {
                return Err(Error::WouldBlock);
            }
            self.move_window(source, wanted, limit)?;
        }
        let block =
            Bytes::copy_from_slice(&self.window[(wanted.offset - self.offset) as usize..][..wanted.len as usize]);
        // A block of one large cell would otherwise be held twice.
        if self.window.len() as u64 > self.max_bytes {
            self.forget();
        }
        Ok(block)
    }

    fn held(&self) -> Range<u64> {
        self.offset..self.offset + self.window.len() as u64
    }

    fn move_window(&mut self, source: &dyn ReadAt, wanted: Extent, limit: u64) -> Result<()> {
        let held = self.held();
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
        self.window = timed(|| source.read_at(range.start, (range.end - range.start) as usize))?;
        self.offset = range.start;
        Ok(())
    }
}

fn timed<T>(read: impl FnOnce() -> T) -> T {
    let (started, outcome) = (Instant::now(), read());
    READ_TIME.set(READ_TIME.get() + started.elapsed());
    outcome
}

thread_local! {
    static READ_TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long this thread has waited for blocks in all. It is only reported, so it need not come from the engine's clock.
pub fn thread_read_time() -> Duration {
    READ_TIME.get()
}
