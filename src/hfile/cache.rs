//! Decoded blocks of all files, within one budget. `quick_cache` keeps a scan from pushing out blocks in steady use.
//!
//! Index blocks and bloom chunks stay for as long as their file, up to half of the cache's smallest size: each spares
//! many reads a request of their own. Past that they compete with data.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use foldhash::quality::FixedState;
use parking_lot::{Mutex, RwLock};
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
    capacity_bytes: AtomicU64,
    pinned_bytes: AtomicU64,
    max_pinned_bytes: u64,
    next_file: AtomicU64,
    loaded_bytes: AtomicU64,
}

impl BlockCache {
    /// It must never be made smaller than this.
    pub fn new(capacity_bytes: u64) -> Self {
        let items = (capacity_bytes / NOMINAL_BLOCK_BYTES).max(1) as usize;
        let blocks = Cache::with(items, capacity_bytes, HeapBytes, Default::default(), DefaultLifecycle::default());
        let (max_pinned_bytes, (pinned_bytes, next_file, loaded_bytes)) = (capacity_bytes / 2, Default::default());
        Self { blocks, capacity_bytes: capacity_bytes.into(), pinned_bytes, max_pinned_bytes, next_file, loaded_bytes }
    }

    /// Evicts at once what no longer fits.
    pub fn set_capacity(&self, capacity_bytes: u64) {
        self.capacity_bytes.store(capacity_bytes, Ordering::Relaxed);
        self.fit();
    }

    /// If two race, it is off by a block until the next.
    fn fit(&self) {
        self.blocks.set_capacity(self.capacity_bytes().saturating_sub(self.pinned_bytes.load(Ordering::Relaxed)));
    }

    pub fn capacity_bytes(&self) -> u64 {
        self.capacity_bytes.load(Ordering::Relaxed)
    }

    /// Says how many blocks of the files it held, and their size.
    pub fn evict(&self, files: impl Iterator<Item = Arc<HFile>>) -> (u64, u64) {
        let evicted = Cell::new((0, 0));
        let count = |block: &Block| evicted.update(|(count, bytes)| (count + 1, bytes + block.heap_bytes()));
        let files = files.inspect(|file| file.cache.unpin().values().for_each(count));
        let files: foldhash::HashSet<_> = files.map(|file| file.cache.file).collect();
        self.blocks.retain(|id, block| {
            let is_evicted = files.contains(&id.file);
            if is_evicted {
                count(block);
            }
            !is_evicted
        });
        evicted.get()
    }

    pub fn used_bytes(&self) -> u64 {
        self.blocks.weight() + self.pinned_bytes.load(Ordering::Relaxed)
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
    pinned: RwLock<foldhash::HashMap<u64, Block>>,
}

impl FileCache {
    pub fn new(cache: Arc<BlockCache>) -> Self {
        let (loaded, pinned) = Default::default();
        Self { file: cache.next_file.fetch_add(1, Ordering::Relaxed), cache, loaded, pinned }
    }

    pub fn get_pinned(&self, offset: u64) -> Option<Block> {
        self.pinned.read().get(&offset).cloned()
    }

    /// Says whether there was room.
    fn pin(&self, offset: u64, block: &Block) -> bool {
        let grown = |bytes| Some(bytes + block.heap_bytes()).filter(|bytes| *bytes <= self.cache.max_pinned_bytes);
        let has_room = self.cache.pinned_bytes.try_update(Ordering::Relaxed, Ordering::Relaxed, grown).is_ok();
        if has_room {
            self.pinned.write().insert(offset, block.clone());
            self.cache.fit();
        }
        has_room
    }

    fn unpin(&self) -> foldhash::HashMap<u64, Block> {
        let blocks = std::mem::take(&mut *self.pinned.write());
        self.cache.pinned_bytes.fetch_sub(blocks.values().map(Block::heap_bytes).sum(), Ordering::Relaxed);
        blocks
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
        // A pinned block never enters the place, so those who waited for it get the place in turn.
        if let Some(block) = self.get_pinned(offset) {
            return Ok(block);
        }
        let block = load()?;
        self.cache.loaded_bytes.fetch_add(block.heap_bytes(), Ordering::Relaxed);
        if !matches!(block, Block::Data(_)) && self.pin(offset, &block) {
            return Ok(block);
        }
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
        self.unpin();
        let (file, loaded) = (self.file, self.loaded.get_mut());
        if loaded.len() == MAX_REMEMBERED_BLOCKS {
            return self.cache.blocks.retain(|id, _| id.file != file);
        }
        for &offset in loaded.iter() {
            self.cache.blocks.remove(&BlockId { file, offset });
        }
    }
}
