//! Keeps pages of a bucket's data files on a local disk, across restarts.
//!
//! ```text
//! v1-<slot>/<data file>.<n>    | a check for each page: u32 | the pages of the file's n-th 8 MiB |
//! ```
//!
//! These files are sparse, and never synced. A page counts only if it matches its check, which also covers whose page
//! it is. So a hole, a torn write, damage and another database's page are all misses, and there is no index to store.
//! Each server locks a slot of its own, and removes the later ones that no server holds.

use std::{
    fs::{self, DirBuilder, File},
    hash::RandomState,
    io,
    ops::Range,
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{Arc, Once},
};

use bytes::Bytes;
use quick_cache::{Lifecycle, OptionsBuilder, Weighter, sync::Cache};

use super::{PendingRead, ReadAt, Upload, open_files::OpenFiles};
use crate::error::Result;

const PAGE_BYTES: u64 = 4096;
const EXTENT_BYTES: u64 = 8 << 20;
const CHECK_BYTES: u64 = 4;
const CHECKS_BYTES: u64 = EXTENT_BYTES / PAGE_BYTES * CHECK_BYTES;
/// Added to each extent's weight, which bounds their number and so the memory that lists them.
const EXTENT_OVERHEAD_BYTES: u64 = 256 << 10;
/// It leaves a tenth of the disk free, up to this.
const MAX_MARGIN_BYTES: u64 = 4 << 30;
const WRITE_BYTES: usize = 1 << 20;

pub struct DiskCache {
    pub folder: PathBuf,
    pub limit_bytes: u64,
    extents: Cache<PathBuf, Extent, DiskBytes, RandomState, Unlink>,
    open_files: Arc<OpenFiles>,
    warned: Once,
    _lock: File,
}

#[derive(Clone)]
struct Extent {
    file: Arc<dyn ReadAt>,
    disk_bytes: u64,
}

/// One data file's place in the cache.
pub struct CachedFile {
    cache: Arc<DiskCache>,
    name: String,
    identity: u32,
}

impl DiskCache {
    pub fn open(root: &Path, limit_bytes: u64) -> io::Result<Arc<Self>> {
        let root = std::path::absolute(root)?;
        let mut slots = (0..).map(|slot| root.join(format!("v1-{slot}")));
        let take = |slot: PathBuf| make_private(&slot).and_then(|()| Ok(lock(&slot)?.map(|lock| (slot, lock))));
        let (folder, _lock) =
            slots.by_ref().map(take).find_map(io::Result::transpose).expect("there is no last slot")?;
        for slot in slots.take_while(|slot| slot.is_dir()) {
            if let Ok(Some(_lock)) = lock(&slot) {
                fs::remove_dir_all(slot)?;
            }
        }
        let options = OptionsBuilder::new()
            .shards((limit_bytes >> 30).clamp(1, 16) as usize)
            .estimated_items_capacity((limit_bytes / EXTENT_BYTES).clamp(32, 1 << 16) as usize)
            .weight_capacity(limit_bytes)
            .build();
        let extents = Cache::with_options(options.map_err(io::Error::other)?, DiskBytes, RandomState::new(), Unlink);
        let open_files = OpenFiles::within_limit();
        let cache = Self { folder, limit_bytes, extents, open_files, warned: Once::new(), _lock };
        for entry in fs::read_dir(&cache.folder)? {
            let entry = entry?;
            cache.note(entry.path(), &entry.metadata()?);
        }
        Ok(Arc::new(cache))
    }

    /// No two files with different contents may have the same `database` and `name`.
    pub fn file(self: &Arc<Self>, database: &str, name: &str) -> CachedFile {
        let identity = crc_fast::crc32_iscsi(format!("{database}/{name}").as_bytes());
        CachedFile { cache: self.clone(), name: last_part(name).to_owned(), identity }
    }

    pub fn forget(&self, names: &[String]) {
        let names: foldhash::HashSet<_> = names.iter().map(|name| last_part(name)).collect();
        let is_named =
            |path: &PathBuf| path.file_stem().and_then(|it| it.to_str()).is_some_and(|it| names.contains(it));
        self.remove(self.extents.iter().map(|(path, _)| path).filter(is_named).collect());
    }

    fn remove(&self, paths: Vec<PathBuf>) {
        Doomed(paths).0.iter().for_each(|path| drop(self.extents.remove(path)));
    }

    /// Comes after each write, so that whatever an eviction races with, no file is left out of the count.
    fn note(&self, path: PathBuf, metadata: &fs::Metadata) {
        let file = self.open_files.open(path.clone());
        self.extents.insert(path.clone(), Extent { file, disk_bytes: metadata.blocks() * 512 });
        // It is refused if it outweighs all that there is room for.
        if !self.extents.contains_key(&path) {
            drop(Doomed(vec![path]));
        }
    }

    /// Gives way to whatever else fills the disk. Says whether there is room left.
    fn fit_the_disk(&self) -> io::Result<bool> {
        make_private(&self.folder)?;
        let disk = rustix::fs::statvfs(&self.folder)?;
        let margin_bytes = MAX_MARGIN_BYTES.min(disk.f_blocks * disk.f_frsize / 10);
        let room_bytes = (self.extents.weight() + disk.f_bavail * disk.f_frsize).saturating_sub(margin_bytes);
        self.extents.set_capacity(self.limit_bytes.min(room_bytes));
        Ok(room_bytes > 0)
    }
}

impl CachedFile {
    /// Reads through the cache, and adds to it.
    pub fn before(self, source: Arc<dyn ReadAt>, size_bytes: u64) -> Arc<dyn ReadAt> {
        Arc::new(Reader { file: Arc::new(self), source, size_bytes })
    }

    /// Writes through the cache.
    pub fn beside(self, upload: Box<dyn Upload>) -> Box<dyn Upload> {
        Box::new(Writer { file: self, upload, offset: 0, unstored: Vec::new() })
    }

    /// Never 0, which is what a hole holds.
    fn checks(&self, offset: u64, pages: &[u8]) -> Vec<u8> {
        let check = |(page, number): (&[u8], u64)| crc_fast::crc32_iscsi(page) ^ self.identity ^ (number << 1) as u32;
        let pages = pages.chunks(PAGE_BYTES as usize).zip(offset / PAGE_BYTES..);
        pages.flat_map(|page| (check(page) | 1).to_le_bytes()).collect()
    }

    /// Each extent that `range` touches: its path, the part of the range in it, and where that part's checks and pages
    /// lie. The range must start at a page.
    fn parts(&self, range: Range<u64>) -> impl Iterator<Item = (PathBuf, Range<u64>, [u64; 2])> {
        (range.start / EXTENT_BYTES..range.end.div_ceil(EXTENT_BYTES)).map(move |extent| {
            let part = range.start.max(extent * EXTENT_BYTES)..range.end.min((extent + 1) * EXTENT_BYTES);
            let within = part.start % EXTENT_BYTES;
            let path = self.cache.folder.join(format!("{}.{extent}", self.name));
            (path, part, [within / PAGE_BYTES * CHECK_BYTES, CHECKS_BYTES + within])
        })
    }

    fn load(&self, range: Range<u64>, read: impl Fn(&dyn ReadAt, u64, usize) -> Option<Bytes>) -> Option<Bytes> {
        let load_part = |(path, part, [checks_at, pages_at]): (PathBuf, Range<u64>, [u64; 2])| {
            let (file, len) = (self.cache.extents.get(&path)?.file, part.end - part.start);
            let checks = read(&*file, checks_at, (len.div_ceil(PAGE_BYTES) * CHECK_BYTES) as usize)?;
            read(&*file, pages_at, len as usize).filter(|pages| self.checks(part.start, pages) == checks)
        };
        let mut parts = self.parts(range).map(load_part).collect::<Option<Vec<_>>>()?;
        if parts.len() == 1 { parts.pop() } else { Some(parts.concat().into()) }
    }

    fn store(&self, offset: u64, bytes: &[u8]) {
        let store = || -> io::Result<()> {
            if !self.cache.fit_the_disk()? {
                return Ok(());
            }
            for (path, part, [checks_at, pages_at]) in self.parts(offset..offset + bytes.len() as u64) {
                let pages = &bytes[(part.start - offset) as usize..(part.end - offset) as usize];
                let file = File::options().write(true).create(true).truncate(false).open(&path)?;
                let written = file.write_all_at(pages, pages_at);
                let written = written.and_then(|()| file.write_all_at(&self.checks(part.start, pages), checks_at));
                self.cache.note(path, &file.metadata()?);
                written?;
            }
            Ok(())
        };
        if let Err(cause) = store() {
            let folder = self.cache.folder.display();
            self.cache.warned.call_once(|| tracing::warn!("cannot write to the disk cache in {folder}: {cause}"));
        }
    }
}

struct Reader {
    file: Arc<CachedFile>,
    source: Arc<dyn ReadAt>,
    size_bytes: u64,
}

impl Reader {
    fn begin_with(&self, offset: u64, len: usize, fetch: impl FnOnce(u64, usize) -> PendingRead) -> PendingRead {
        let Some(range) = self.pages(offset, len) else { return fetch(offset, len) };
        let cut = move |pages: Bytes| pages.read_at(offset - range.start, len);
        if let Some(pages) = self.file.load(range.clone(), |file, at, len| file.read_at(at, len).ok()) {
            return Box::new(move || cut(pages));
        }
        let (fetched, file) = (fetch(range.start, (range.end - range.start) as usize), self.file.clone());
        Box::new(move || fetched().inspect(|pages| file.store(range.start, pages)).and_then(cut))
    }

    /// The pages around the bytes, unless the file ends too soon.
    fn pages(&self, offset: u64, len: usize) -> Option<Range<u64>> {
        let end = offset.checked_add(len as u64).filter(|end| *end <= self.size_bytes)?;
        Some(offset - offset % PAGE_BYTES..end.next_multiple_of(PAGE_BYTES).min(self.size_bytes))
    }
}

impl ReadAt for Reader {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        self.begin_with(offset, len, |offset, len| {
            let outcome = self.source.read_at(offset, len);
            Box::new(|| outcome)
        })()
    }

    fn begin_read(&self, offset: u64, len: usize) -> PendingRead {
        self.begin_with(offset, len, |offset, len| self.source.begin_read(offset, len))
    }

    fn read_resident(&self, offset: u64, len: usize) -> Option<Bytes> {
        let range = self.pages(offset, len)?;
        let pages = self.file.load(range.clone(), |file, at, len| file.read_resident(at, len))?;
        let wanted = pages.read_at(offset - range.start, len).ok()?;
        // The block cache counts only the block's own length.
        Some(if len < pages.len() / 8 * 7 { Bytes::copy_from_slice(&wanted) } else { wanted })
    }

    fn distrust(&self, offset: u64, len: u64) -> bool {
        let range = self.pages(offset, len as usize).unwrap_or_default();
        self.file.cache.remove(self.file.parts(range).map(|(path, ..)| path).collect());
        self.source.distrust(offset, len);
        true
    }

    fn stride_bytes(&self) -> u64 {
        self.source.stride_bytes()
    }
}

struct Writer {
    file: CachedFile,
    upload: Box<dyn Upload>,
    offset: u64,
    unstored: Vec<u8>,
}

impl Upload for Writer {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.upload.write(bytes)?;
        self.unstored.extend_from_slice(bytes);
        if self.unstored.len() >= WRITE_BYTES {
            let len = self.unstored.len() - self.unstored.len() % PAGE_BYTES as usize;
            self.file.store(self.offset, self.unstored.drain(..len).as_slice());
            self.offset += len as u64;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.upload.finish().inspect(|()| self.file.store(self.offset, &self.unstored))
    }
}

#[derive(Clone)]
struct DiskBytes;

impl Weighter<PathBuf, Extent> for DiskBytes {
    fn weight(&self, _: &PathBuf, extent: &Extent) -> u64 {
        extent.disk_bytes + EXTENT_OVERHEAD_BYTES
    }
}

#[derive(Clone)]
struct Unlink;

impl Lifecycle<PathBuf, Extent> for Unlink {
    type RequestState = Doomed;

    /// Unlike `on_evict`, this is not called for an entry that is only replaced.
    fn before_evict(&self, doomed: &mut Doomed, path: &PathBuf, _: &mut Extent) {
        doomed.0.push(path.clone());
    }
}

/// Files that are deleted when this is dropped, which is after the cache's lock.
#[derive(Default)]
struct Doomed(Vec<PathBuf>);

impl Drop for Doomed {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// `None` if another server holds it.
fn lock(slot: &Path) -> io::Result<Option<File>> {
    let lock = File::open(slot)?;
    match lock.try_lock() {
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        locked => Ok(Some(locked.map(|()| lock)?)),
    }
}

/// It holds users' cells.
fn make_private(folder: &Path) -> io::Result<()> {
    if folder.is_dir() { Ok(()) } else { DirBuilder::new().recursive(true).mode(0o700).create(folder) }
}

fn last_part(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, last)| last)
}

#[cfg(test)]
mod tests;
