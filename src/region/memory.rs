//! How `--memory` is shared out, and the gauges that count its use.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use tokio::sync::Notify;

/// What no share names is for indexes, buffers and the program.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub total_bytes: usize,
}

impl Memory {
    /// Memstores and the block cache together. The cache has whatever memstores do not.
    pub fn pool_bytes(self) -> usize {
        self.total_bytes / 100 * 70
    }

    /// What memstores may take while reads miss the cache.
    pub fn least_memstore_bytes(self) -> usize {
        self.total_bytes / 100 * 25
    }

    /// What they may take otherwise.
    pub fn most_memstore_bytes(self) -> usize {
        self.total_bytes / 100 * 50
    }

    /// Requests and replies on their way.
    pub fn in_flight_bytes(self) -> usize {
        self.total_bytes / 100 * 15
    }

    pub fn nonce_bytes(self) -> usize {
        (self.total_bytes / 100 * 5).max(16 << 20)
    }

    /// Writes that wait for the WAL.
    pub fn backlog_bytes(self) -> usize {
        (self.total_bytes / 100 * 5).min(64 << 20)
    }

    /// For all the files of one compaction.
    pub fn read_ahead_bytes(self) -> usize {
        (self.total_bytes / 64).min(32 << 20)
    }

    /// On a bucket: half for reading ahead, and half for uploads. The block cache gives it up.
    pub fn transfer_bytes(self) -> usize {
        (self.total_bytes / 100 * 10).min(512 << 20)
    }

    /// How many gets may wait for a bucket at once. Each has a thread, for which the allocator keeps some megabytes.
    pub fn remote_reads(self) -> usize {
        (self.total_bytes >> 25).min(256)
    }

    /// Scanners between their calls.
    pub fn scanner_bytes(self) -> usize {
        self.total_bytes / 100 * 3
    }

    /// One reply to a scan or a batch.
    pub fn max_reply_bytes(self) -> usize {
        self.in_flight_bytes() / 4
    }

    /// How much larger than its request a write may become, as when it appends to long values.
    pub fn max_growth_bytes(self) -> usize {
        self.in_flight_bytes().clamp(24 << 20, 512 << 20)
    }

    /// The most that regions may take with nothing in them. It is a guard, and no share is set aside for it.
    pub fn idle_region_bytes(self) -> usize {
        self.total_bytes / 4
    }

    /// The most that the lists of all snapshots may take. It too is only a guard.
    pub fn snapshot_bytes(self) -> usize {
        (self.total_bytes / 4).min(1 << 30)
    }

    /// A row that has to be returned whole.
    pub fn max_row_bytes(self) -> usize {
        self.total_bytes / 2
    }
}

/// A count of bytes in use.
#[derive(Default)]
pub struct Gauge {
    bytes: AtomicUsize,
    fell: Notify,
}

/// Bytes that count on a gauge until this is dropped.
pub struct Charge {
    gauge: Arc<Gauge>,
    bytes: usize,
}

impl Charge {
    pub fn new(gauge: Arc<Gauge>, bytes: usize) -> Self {
        gauge.add(bytes);
        Self { gauge, bytes }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.gauge.subtract(self.bytes);
    }
}

impl Gauge {
    pub fn add(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn subtract(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Ordering::Relaxed);
        self.fell.notify_waiters();
    }

    pub fn get(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    pub(super) async fn wait_until_below(&self, bytes: usize) {
        loop {
            let fell = self.fell.notified();
            if self.get() < bytes {
                return;
            }
            fell.await;
        }
    }
}
