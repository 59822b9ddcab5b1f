//! What all the regions of a server share.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::sync::Notify;

use super::Nonces;
use crate::{
    env::Env,
    error::{Error, Result},
    hfile::BlockCache,
    log::Log,
    schema::TableDefaults,
    storage::Storage,
};

pub const DATA_FOLDER: &str = "data";
/// How long a write waits for room before the client is told to retry. Well under a client's timeout.
const LONGEST_WAIT_FOR_ROOM: Duration = Duration::from_secs(5);

/// How `--memory` is shared out. The rest is for indexes, buffers and the program.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub total_bytes: usize,
}

impl Memory {
    pub fn memstore_bytes(self) -> usize {
        self.total_bytes / 100 * 35
    }

    /// Past this the largest memstores are flushed, so that writers seldom meet the limit.
    pub fn memstore_flush_bytes(self) -> usize {
        self.memstore_bytes() / 4 * 3
    }

    pub fn cache_bytes(self) -> usize {
        self.total_bytes / 100 * 35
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

    async fn wait_until_below(&self, bytes: usize) {
        loop {
            let fell = self.fell.notified();
            if self.get() < bytes {
                return;
            }
            fell.await;
        }
    }
}

pub struct Host {
    pub env: Env,
    pub storage: Arc<dyn Storage>,
    pub wal: Arc<Log>,
    pub memory: Memory,
    pub defaults: TableDefaults,
    pub cache: Arc<BlockCache>,
    pub memstores: Arc<Gauge>,
    /// What the larger reads under way have put together.
    pub(super) large_reads: Arc<Gauge>,
    pub nonces: Nonces,
    /// Signalled when some region should be flushed.
    pub flush_wanted: Notify,
    /// The number of this start of the server, which no other has had.
    pub boot: u64,
    files_named: AtomicU64,
}

impl Host {
    pub fn new(
        env: Env,
        storage: Arc<dyn Storage>,
        wal: Arc<Log>,
        boot: u64,
        memory: Memory,
        defaults: TableDefaults,
    ) -> Self {
        Self {
            env,
            storage,
            wal,
            memory,
            defaults,
            cache: Arc::new(BlockCache::new(memory.cache_bytes() as u64)),
            memstores: Arc::default(),
            large_reads: Arc::default(),
            nonces: Nonces::new(memory.nonce_bytes()),
            flush_wanted: Notify::new(),
            boot,
            files_named: AtomicU64::new(0),
        }
    }

    /// 32 hex digits, as HBase's tools expect of an HFile: the boot, and a count.
    pub(super) fn new_file_name(&self) -> String {
        format!("{DATA_FOLDER}/{:016x}{:016x}", self.boot, self.files_named.fetch_add(1, Ordering::Relaxed))
    }

    /// The boot that named a file of the data folder.
    pub fn boot_of_file(name_in_folder: &str) -> Option<u64> {
        u64::from_str_radix(name_in_folder.get(..32)?.get(..16)?, 16).ok()
    }

    pub(super) fn has_room(&self) -> bool {
        self.memstores.get() < self.memory.memstore_bytes()
            && self.wal.backlog_bytes() <= self.memory.backlog_bytes() as u64
    }

    /// Slows a writer while flushes or the WAL catch up, and then turns it away.
    pub(super) async fn wait_for_room(&self) -> Result<()> {
        self.flush_wanted.notify_one();
        let room = async {
            while !self.has_room() {
                self.memstores.wait_until_below(self.memory.memstore_bytes()).await;
                self.wal.wait_for_backlog(self.memory.backlog_bytes() as u64).await?;
            }
            Ok(())
        };
        self.env.timeout(LONGEST_WAIT_FOR_ROOM, room).await.unwrap_or_else(|| {
            Err(Error::RegionTooBusy("Over memstore limit: storage is not keeping up with writes".into()))
        })
    }
}
