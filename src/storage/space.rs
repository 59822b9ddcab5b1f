//! Rations a disk, so that clients' writes stop while everything else can still go on.
//!
//! | Who                      | May use                                                        |
//! |--------------------------|----------------------------------------------------------------|
//! | Clients' new writes      | All but a margin, and what a flush of the memstores would take |
//! | Data files, checkpoints  | All but [`KEPT_BYTES`]                                         |
//! | Logs                     | Everything                                                     |
//!
//! Another program may fill the disk at any time, so the room for flushes and logs is held in a reserve. A write that
//! meets a full disk takes what it needs from there and tries again. A bucket has no such limit, and passes through.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Disk, Entry, ReadAt, Segment, Storage, Upload, Usage};
use crate::error::{Error, Result};

/// Enough for dozens of starts, and thousands of commits.
pub const KEPT_BYTES: u64 = 1 << 20;
/// The margin is a sixteenth of the disk, up to this. It is where a compaction writes when the disk is full.
const MAX_MARGIN_BYTES: u64 = 256 << 20;
/// The part of the margin that is held, for writes that were let in before the disk was seen to be full.
const MAX_HELD_MARGIN_BYTES: u64 = 16 << 20;
/// Beside its own bytes, a write may need blocks for a folder or for the file system's records.
const SLACK_BYTES: u64 = 16 << 10;
/// A log that waits for room fails again within this many surveys, so the disk counts as full throughout.
const SURVEYS_AFTER_STALL: u8 = 5;

#[derive(Clone)]
pub struct Space(Arc<Shared>);

struct Shared {
    storage: Arc<dyn Storage>,
    is_full: AtomicBool,
    is_tight: AtomicBool,
    /// What may be written before the next survey is due.
    allowance_bytes: AtomicU64,
    spare_bytes: AtomicU64,
    survey_due: Notify,
    /// How many more surveys must find the disk full. Held while the reserve changes.
    stalled_surveys: Mutex<u8>,
}

impl Space {
    pub fn new(storage: Arc<dyn Storage>) -> Self {
        Self(Arc::new(Shared {
            storage,
            is_full: AtomicBool::new(false),
            is_tight: AtomicBool::new(false),
            allowance_bytes: AtomicU64::new(0),
            spare_bytes: AtomicU64::new(u64::MAX),
            survey_due: Notify::new(),
            stalled_surveys: Mutex::new(0),
        }))
    }

    /// Fails while clients' writes are refused.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.0.is_full.load(Relaxed) { Err(Error::DiskFull(self.location())) } else { Ok(()) }
    }

    /// How much a new file could take at the last survey, without touching the room for flushes.
    pub fn spare_bytes(&self) -> u64 {
        self.0.spare_bytes.load(Relaxed)
    }

    /// Waits until so much has been written, or has failed to be, that the last survey is out of date.
    pub async fn survey_due(&self) {
        self.0.survey_due.notified().await;
    }

    /// Measures the disk, fits the reserve to the memstores, and decides whether clients may write.
    pub fn survey(&self, unflushed_bytes: u64) -> Result<()> {
        let Some(disk) = self.0.storage.disk() else { return Ok(()) };
        let mut stalled_surveys = self.0.stalled_surveys.lock();
        let usage = disk.usage()?;
        // Some network file systems report no size. Only a failed write can then tell.
        let (available, margin) = match usage.capacity_bytes {
            0 => (u64::MAX, MAX_MARGIN_BYTES),
            capacity => (usage.free_bytes.saturating_add(usage.reserved_bytes), MAX_MARGIN_BYTES.min(capacity / 16)),
        };
        let needed = KEPT_BYTES + unflushed_bytes;
        // A quota shows only here.
        let is_refused = match disk.reserve(available.min(needed + margin.min(MAX_HELD_MARGIN_BYTES))) {
            Err(Error::DiskFull(_)) => true,
            reserved => reserved.map(|()| false)?,
        };
        let is_full = is_refused || available < needed + margin || *stalled_surveys > 0;
        *stalled_surveys = stalled_surveys.saturating_sub(1);
        self.0.is_full.store(is_full, Relaxed);
        // Early enough for a flush to end, and free its WAL, before any write is refused.
        self.0.is_tight.store(is_full || available < needed + margin + 3 * unflushed_bytes, Relaxed);
        self.0.allowance_bytes.store(margin / 8, Relaxed);
        self.0.spare_bytes.store(available.saturating_sub(needed), Relaxed);
        Ok(())
    }

    /// Runs a write of `len` bytes that is safe to repeat, drawing on the reserve until `floor_bytes` of it are left.
    fn spend<T>(&self, len: usize, floor_bytes: u64, mut write: impl FnMut() -> Result<T>) -> Result<T> {
        let Some(disk) = self.0.storage.disk() else { return write() };
        let len = len as u64;
        if self.0.allowance_bytes.update(Relaxed, Relaxed, |left| left.saturating_sub(len)) <= len {
            self.0.survey_due.notify_one();
        }
        loop {
            let outcome = write();
            if !matches!(outcome, Err(Error::DiskFull(_))) {
                return outcome;
            }
            let mut stalled_surveys = self.0.stalled_surveys.lock();
            self.0.is_full.store(true, Relaxed);
            self.0.is_tight.store(true, Relaxed);
            self.0.survey_due.notify_one();
            let reserved = disk.usage()?.reserved_bytes;
            if reserved <= floor_bytes {
                if floor_bytes == 0 {
                    *stalled_surveys = SURVEYS_AFTER_STALL;
                }
                return outcome;
            }
            disk.reserve(reserved.saturating_sub(len + SLACK_BYTES).max(floor_bytes))?;
        }
    }

    fn own_disk(&self) -> &dyn Disk {
        self.0.storage.disk().expect("it is handed out as a disk only if it is on one")
    }
}

impl Storage for Space {
    fn location(&self) -> String {
        self.0.storage.location()
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        self.0.storage.list(folder)
    }

    fn list_after(&self, folder: &str, name: &str) -> Result<Vec<Entry>> {
        self.0.storage.list_after(folder, name)
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        self.0.storage.read(name)
    }

    fn create(&self, name: &str, bytes: Bytes) -> Result<bool> {
        self.spend(bytes.len(), KEPT_BYTES, || self.0.storage.create(name, bytes.clone()))
    }

    fn replace(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.spend(bytes.len(), KEPT_BYTES, || self.0.storage.replace(name, bytes.clone()))
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.0.storage.copy(from, to)
    }

    fn delete(&self, names: &[String]) -> Result<()> {
        self.0.storage.delete(names).inspect(|()| self.0.survey_due.notify_one())
    }

    fn open(&self, name: &str) -> Arc<dyn ReadAt> {
        self.0.storage.open(name)
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        let file = self.spend(0, KEPT_BYTES, || self.0.storage.upload(name))?;
        Ok(Box::new(Rationed { space: self.clone(), file }))
    }

    fn abort_uploads(&self, folder: &str, is_abandoned: &dyn Fn(&str) -> bool) -> Result<()> {
        self.0.storage.abort_uploads(folder, is_abandoned)
    }

    fn disk(&self) -> Option<&dyn Disk> {
        self.0.storage.disk().and(Some(self))
    }
}

impl Disk for Space {
    fn create_segment(&self, name: &str) -> Result<Box<dyn Segment>> {
        let file = self.spend(0, 0, || self.own_disk().create_segment(name))?;
        Ok(Box::new(Rationed { space: self.clone(), file }))
    }

    fn sync(&self, name: &str) -> Result<()> {
        self.own_disk().sync(name)
    }

    fn usage(&self) -> Result<Usage> {
        self.own_disk().usage()
    }

    fn reserve(&self, bytes: u64) -> Result<()> {
        self.own_disk().reserve(bytes)
    }

    fn is_tight(&self) -> bool {
        self.0.is_tight.load(Relaxed)
    }
}

struct Rationed<F: ?Sized> {
    space: Space,
    file: Box<F>,
}

impl Upload for Rationed<dyn Upload> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.space.spend(bytes.len(), KEPT_BYTES, || self.file.write(bytes))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.finish()
    }
}

impl Segment for Rationed<dyn Segment> {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.space.spend(bytes.len(), 0, || self.file.write_at(offset, bytes))
    }

    fn sync(&mut self) -> Result<()> {
        self.file.sync()
    }
}
