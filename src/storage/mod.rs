//! Named objects in a directory, a bucket or memory.
//!
//! Every call may wait, so async code makes it through [`Env::blocking`](crate::env::Env::blocking). Names are
//! relative, with `/` between their parts.

mod backoff;
mod bucket;
mod data_files;
mod directory;
mod disk_cache;
mod external;
mod format;
mod memory;
mod open_files;
mod read_ahead;
mod reserve;
#[cfg(test)]
pub mod simulated;
mod space;

use std::sync::Arc;

pub use backoff::{Backoff, persist};
pub use bucket::Bucket;
use bytes::Bytes;
pub use data_files::DataFiles;
pub use directory::Directory;
pub use disk_cache::DiskCache;
pub use external::{ExternalRoots, Folder, Location};
pub use format::{
    CATALOG_FOLDER, SECRET_NAME, WAL_FOLDER, check_format, check_races, claim, claim_wal, restore_format,
};
pub use memory::MemoryDisk;
pub use space::Space;

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Within its folder.
    pub name: String,
    /// `None` for a folder.
    pub size_bytes: Option<u64>,
}

pub trait Storage: Send + Sync {
    /// The path or URL, for messages.
    fn location(&self) -> String;

    /// What lies directly in `folder`, in any order. `""` is the top, and a missing folder is empty.
    fn list(&self, folder: &str) -> Result<Vec<Entry>>;

    /// The objects there whose names sort after `name`. A bucket lists a thousand for each request.
    fn list_after(&self, folder: &str, name: &str) -> Result<Vec<Entry>> {
        Ok(self.list(folder)?.into_iter().filter(|entry| entry.size_bytes.is_some() && *entry.name > *name).collect())
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>>;

    /// Creates the object, whole and durable, unless it exists. Says whether it did. After an error it may have.
    fn create(&self, name: &str, bytes: Bytes) -> Result<bool>;

    /// Puts the object, whole and durable, in place of any of that name. Only a salvage changes an object.
    fn replace(&self, name: &str, bytes: Bytes) -> Result<()>;

    /// Makes `to` a whole and durable copy of `from`, unless it exists. Neither may be written in place afterwards.
    fn copy(&self, from: &str, to: &str) -> Result<()>;

    /// Missing objects are no error.
    fn delete(&self, names: &[String]) -> Result<()>;

    /// Touches nothing until the first read.
    fn open(&self, name: &str) -> Arc<dyn ReadAt>;

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>>;

    /// Frees what unfinished uploads into `folder` hold where no listing shows it. Takes their names in the folder.
    fn abort_uploads(&self, _folder: &str, _is_abandoned: &dyn Fn(&str) -> bool) -> Result<()> {
        Ok(())
    }

    /// Present for storage that this process has locked, and can write in place. Absent for a bucket, where only
    /// [`create`](Self::create) keeps out a second writer.
    fn disk(&self) -> Option<&dyn Disk>;
}

/// Waits for a read that is under way.
pub type PendingRead = Box<dyn FnOnce() -> Result<Bytes> + Send>;

/// Reads one immutable object.
pub trait ReadAt: Send + Sync {
    /// Exactly `len` bytes from `offset`, or an error.
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes>;

    /// The same, in two halves, so that one thread can have many requests under way. Each thread costs megabytes.
    fn begin_read(&self, offset: u64, len: usize) -> PendingRead {
        let outcome = self.read_at(offset, len);
        Box::new(|| outcome)
    }

    /// The same, if the bytes are in the kernel's page cache. It never waits, and leaves errors to `read_at`.
    fn read_resident(&self, _offset: u64, _len: usize) -> Option<Bytes> {
        None
    }

    /// Drops any copy that it keeps of these bytes, which have failed a checksum. Says whether it may have had one.
    fn distrust(&self, _offset: u64, _len: u64) -> bool {
        false
    }

    /// How much to ask for at a time, to read it all. A bucket charges time and money by the request. 0 if it
    /// reads ahead by itself.
    fn stride_bytes(&self) -> u64 {
        4 << 20
    }
}

/// Writes one new object from start to end. Dropping it unfinished may leave part of the object behind.
pub trait Upload: Send {
    /// After [`Error::DiskFull`] the same call may be made again.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    /// Makes the object durable.
    fn finish(self: Box<Self>) -> Result<()>;
}

pub trait Disk {
    /// Creates an empty file, in place of any of that name. The name is durable on return.
    fn create_segment(&self, name: &str) -> Result<Box<dyn Segment>>;
    /// Makes a file's contents durable. A missing file is no error.
    fn sync(&self, name: &str) -> Result<()>;
    fn usage(&self) -> Result<Usage>;
    /// Holds this much of the disk, in place of what it held.
    fn reserve(&self, bytes: u64) -> Result<()>;
    /// Whether space is so short that it should be given back early. Only [`Space`] knows.
    fn is_tight(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub capacity_bytes: u64,
    /// Not counting the reserve.
    pub free_bytes: u64,
    pub reserved_bytes: u64,
}

/// A file that is written in place. Until `sync` returns, a power cut may keep any part of a write, or none.
pub trait Segment: Send {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()>;
    fn sync(&mut self) -> Result<()>;
}

/// An object in memory.
impl ReadAt for Bytes {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        let start = usize::try_from(offset).unwrap_or(usize::MAX);
        match self.get(start..start.saturating_add(len)) {
            Some(part) => Ok(self.slice_ref(part)),
            None => Err(Error::storage("read", "an object in memory", "it ends too soon")),
        }
    }
}

/// Like [`ReadAt::read_at`], but the pages that a disk cannot read are filled with ones. They then fail their checksums
/// and do not pass for what a crash leaves, and the pages around them are not lost.
pub fn read_around_damage(source: &dyn ReadAt, offset: u64, len: usize) -> Result<Bytes> {
    const PAGE_BYTES: usize = 4096;
    match source.read_at(offset, len) {
        Err(Error::Corrupt { .. }) => {}
        outcome => return outcome,
    }
    let mut bytes = Vec::with_capacity(len);
    while bytes.len() < len {
        let at = offset + bytes.len() as u64;
        let page_len = (PAGE_BYTES - at as usize % PAGE_BYTES).min(len - bytes.len());
        match source.read_at(at, page_len) {
            Err(Error::Corrupt { .. }) => bytes.resize(bytes.len() + page_len, u8::MAX),
            page => bytes.extend_from_slice(&page?),
        }
    }
    Ok(bytes.into())
}

/// The name of the object with this number, in a folder of numbered objects.
pub fn numbered(folder: &str, number: u64) -> String {
    format!("{folder}/{number:016x}")
}

/// The numbered entries of a folder, in order, with their sizes.
pub fn list_numbered(storage: &dyn Storage, folder: &str) -> Result<Vec<(u64, u64)>> {
    list_numbered_from(storage, folder, 0)
}

/// The same, for objects from the number `first` on.
pub fn list_numbered_from(storage: &dyn Storage, folder: &str, first: u64) -> Result<Vec<(u64, u64)>> {
    let entries = match first.checked_sub(1) {
        None => storage.list(folder)?,
        Some(last) => storage.list_after(folder, &format!("{last:016x}"))?,
    };
    let entries = entries.into_iter().filter(|entry| entry.name.len() == 16);
    let mut numbers: Vec<_> = entries
        .filter_map(|entry| Some((u64::from_str_radix(&entry.name, 16).ok()?, entry.size_bytes.unwrap_or(0))))
        .collect();
    numbers.sort_unstable();
    Ok(numbers)
}
