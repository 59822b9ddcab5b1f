//! Decoded blocks of all files, within one budget. `quick_cache` keeps a scan from pushing out blocks in steady use.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use foldhash::quality::FixedState;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::{Cache, DefaultLifecycle, GuardResult};

use super::HFile;
use super::data::DataBlock;
use super::index::IndexBlock;
use crate::cell::Io;
use crate::error::{Error, Result};

/// `quick_cache` gives a shard at least 32 items, and no block may outweigh a shard: so claim that they are large.
const NOMINAL_BLOCK_BYTES: u64 = 512 << 10;
/// What a block costs beside its buffers: its struct, and the cache's entry.
const OVERHEAD_BYTES: usize = 224;
/// A file that has loaded more blocks than this has paid for a sweep of the whole cache.
const MAX_REMEMBERED_BLOCKS: usize = 1024;

#[derive(Clone)]
pub(super) enum Block {
    Data(Arc<DataBlock>),
    Index(Arc<IndexBlock>),
    Bloom(Arc<[u8]>),
}

impl Block {
    fn heap_bytes(&self) -> u64 {
        let bytes = match self {
            Self::Data(data) => data.heap_bytes(),
            Self::Index(index) => index.heap_bytes(),
            Self::Bloom(bits) => bits.len(),
        };
        (bytes + OVERHEAD_BYTES) as u64
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BlockId {
    file: u64,
    offset: u64,
}

#[derive(Clone)]
struct HeapBytes;

impl Weighter<BlockId, Block> for HeapBytes {
    fn weight(&self, _: &BlockId, block: &Block) -> u64 {
        block.heap_bytes()
    }
}

pub struct BlockCache {
    /// The hasher has no random seed, so that a seeded run evicts the same blocks every time.
    blocks: Cache<BlockId, Block, HeapBytes, FixedState>,
    next_file: AtomicU64,
    loaded_bytes: AtomicU64,
}

impl BlockCache {
    pub fn new(capacity_bytes: u64) -> Self {
        let items = (capacity_bytes / NOMINAL_BLOCK_BYTES).max(1) as usize;
        let blocks = Cache::with(items, capacity_bytes, HeapBytes, Default::default(), DefaultLifecycle::default());
        Self { blocks, next_file: AtomicU64::new(0), loaded_bytes: AtomicU64::new(0) }
    }

    /// Evicts at once what no longer fits.
    pub fn set_capacity(&self, capacity_bytes: u64) {
        self.blocks.set_capacity(capacity_bytes);
    }

    pub fn capacity_bytes(&self) -> u64 {
        self.blocks.capacity()
    }

    /// Says how many blocks of the files it held, and their size.
    pub fn evict(&self, files: impl Iterator<Item = Arc<HFile>>) -> (u64, u64) {
        let files: foldhash::HashSet<_> = files.map(|file| file.cache.file).collect();
        let evicted = Cell::new((0, 0));
        self.blocks.retain(|id, block| {
            let is_evicted = files.contains(&id.file);
            if is_evicted {
                evicted.update(|(count, bytes)| (count + 1, bytes + block.heap_bytes()));
            }
            !is_evicted
        });
        evicted.get()
    }

    pub fn used_bytes(&self) -> u64 {
        self.blocks.weight()
    }

    /// The size of all blocks that have entered it, which is what its misses have cost.
    pub fn loaded_bytes(&self) -> u64 {
        self.loaded_bytes.load(Ordering::Relaxed)
    }
}

/// One file's blocks, by offset. They leave the cache when this is dropped.
pub(super) struct FileCache {
    cache: Arc<BlockCache>,
    file: u64,
    /// Every offset ever cached, unless there are [`MAX_REMEMBERED_BLOCKS`].
    loaded: Mutex<Vec<u64>>,
}

impl FileCache {
    pub fn new(cache: Arc<BlockCache>) -> Self {
        Self { file: cache.next_file.fetch_add(1, Ordering::Relaxed), cache, loaded: Mutex::default() }
    }

    pub fn get(&self, offset: u64) -> Option<Block> {
        self.cache.blocks.get(&BlockId { file: self.file, offset })
    }

    /// Threads that miss the same block together wait for one load, unless `io` forbids waiting.
    pub fn load(&self, offset: u64, io: Io, load: impl FnOnce() -> Result<Block>) -> Result<Block> {
        let patience = (!io.may_wait()).then_some(Duration::ZERO);
        let place = match self.cache.blocks.get_value_or_guard(&BlockId { file: self.file, offset }, patience) {
            GuardResult::Value(block) => return Ok(block),
            GuardResult::Timeout => return Err(Error::WouldBlock),
            GuardResult::Guard(place) => place,
        };
        let block = load()?;
        self.cache.loaded_bytes.fetch_add(block.heap_bytes(), Ordering::Relaxed);
        let mut loaded = self.loaded.lock();
        if loaded.len() < MAX_REMEMBERED_BLOCKS {
            loaded.push(offset);
        }
        drop(loaded);
        // It is refused only if it has been evicted meanwhile.
        drop(place.insert(block.clone()));
        Ok(block)
    }
}

impl Drop for FileCache {
    fn drop(&mut self) {
        let (file, loaded) = (self.file, self.loaded.get_mut());
        if loaded.len() == MAX_REMEMBERED_BLOCKS {
            return self.cache.blocks.retain(|id, _| id.file != file);
        }
        for &offset in loaded.iter() {
            self.cache.blocks.remove(&BlockId { file, offset });
        }
    }
}
