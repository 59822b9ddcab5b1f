//! What all the regions of a server share.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicU64, Ordering},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Gauge, Memory, Nonces, Reference, admission::Budget};
use crate::{
    env::Env,
    error::Result,
    hfile::{BlockCache, HFile},
    log::Log,
    schema::TableDefaults,
    storage::{DataFiles, Space, Storage},
    tasks::Tasks,
};

pub const DATA_FOLDER: &str = "data";

/// Where a server keeps things.
pub struct Stores {
    pub space: Space,
    /// The same, unless the WAL is elsewhere.
    pub wal_space: Space,
    pub files: DataFiles,
}

pub struct Host {
    pub env: Env,
    pub storage: Arc<dyn Storage>,
    /// The same storage, as the judge of whether the disk is full.
    pub space: Space,
    pub wal_space: Space,
    pub files: DataFiles,
    pub wal: Arc<Log>,
    pub memory: Memory,
    /// A region reads them as it opens.
    pub defaults: Mutex<TableDefaults>,
    /// For memstores and the block cache together.
    pub(super) pool_bytes: usize,
    pub cache: Arc<BlockCache>,
    pub memstores: Arc<Gauge>,
    pub(super) budget: Budget,
    /// What the larger reads under way have put together.
    pub(super) large_reads: Arc<Gauge>,
    pub nonces: Nonces,
    pub tasks: Arc<Tasks>,
    /// Signalled when some region should be flushed.
    pub flush_wanted: Notify,
    /// The number of this start of the server, which no other has had.
    pub boot: u64,
    files_named: AtomicU64,
    /// By name. Regions that share a file share its cached blocks, so a split or an alter leaves the cache warm.
    open_files: Mutex<HashMap<String, Weak<HFile>>>,
}

impl Host {
    pub fn new(env: Env, stores: Stores, wal: Arc<Log>, boot: u64, memory: Memory, defaults: TableDefaults) -> Self {
        let Stores { space, wal_space, files } = stores;
        let pool_bytes = memory.pool_bytes() - if files.are_remote() { memory.transfer_bytes() } else { 0 };
        // Made at its smallest, so that a large block still fits one of its shards then.
        let cache = Arc::new(BlockCache::new((pool_bytes - memory.most_memstore_bytes()) as u64));
        let host = Self {
            tasks: Tasks::new(env.clone()),
            // Storage that is restored from a backup uses a boot again, and a disk cache may have outlived it.
            files_named: AtomicU64::new(env.random() >> 2),
            env,
            storage: Arc::new(space.clone()),
            space,
            wal_space,
            files,
            pool_bytes,
            wal,
            memory,
            defaults: Mutex::new(defaults),
            cache,
            memstores: Arc::default(),
            budget: Budget::new(memory),
            large_reads: Arc::default(),
            nonces: Nonces::new(memory.nonce_bytes()),
            flush_wanted: Notify::new(),
            boot,
            open_files: Mutex::default(),
        };
        host.share_memory();
        host
    }

    /// Fails while clients' writes are refused.
    #[inline]
    pub fn check_space(&self) -> Result<()> {
        self.space.check()?;
        self.wal_space.check()
    }

    /// 32 hex digits, as HBase's tools expect of an HFile: the boot, and a count.
    pub(super) fn new_file_name(&self) -> String {
        Self::file_name(self.boot, self.files_named.fetch_add(1, Ordering::Relaxed))
    }

    pub fn file_name(boot: u64, count: u64) -> String {
        format!("{DATA_FOLDER}/{boot:016x}{count:016x}")
    }

    /// The boot that named a file of the data folder.
    pub fn boot_of_file(name_in_folder: &str) -> Option<u64> {
        u64::from_str_radix(name_in_folder.get(..32)?.get(..16)?, 16).ok()
    }

    pub(super) fn open_file(&self, Reference { name, size_bytes, .. }: &Reference) -> Arc<HFile> {
        let mut open_files = self.open_files.lock();
        open_files.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let file =
                Arc::new(HFile::new(name.clone(), *size_bytes, self.files.open(name, *size_bytes), self.cache.clone()));
            open_files.insert(name.clone(), Arc::downgrade(&file));
            file
        })
    }

    /// For a file that the catalog has let go of: forgets it, unless a read or a closed region still holds it.
    pub fn forget_file(&self, name: &str) -> bool {
        let mut open_files = self.open_files.lock();
        let is_free = open_files.get(name).is_none_or(|file| file.strong_count() == 0);
        if is_free {
            open_files.remove(name);
        }
        is_free
    }
}
