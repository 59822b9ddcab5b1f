//! Storage for tests, in memory: a disk that forgets unsynced writes when its power fails, or a bucket that loses
//! requests and replies, and carries some out long after they have failed. A seed decides each fault.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};

use super::{Disk, Entry, ReadAt, Segment, Storage, Upload, Usage};
use crate::error::{Error, Result};

const SECTOR_BYTES: usize = 512;
const UNLIMITED: u64 = 1 << 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Disk,
    Bucket,
}

#[derive(Clone)]
pub struct Simulated {
    medium: Medium,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// What a reader sees.
    cached: BTreeMap<String, Vec<u8>>,
    /// What is sure to outlast a power cut.
    durable: BTreeMap<String, Vec<u8>>,
    /// The changes that may still be made before every call fails.
    changes_left: u64,
    capacity_bytes: u64,
    reserved_bytes: u64,
    /// What other programs have taken of the disk.
    foreign_bytes: u64,
    /// How many of a bucket's requests in a hundred are lost. As many changes again lose their reply, or are late.
    trouble_percent: u8,
    late: Vec<(String, Change)>,
    range_reads: usize,
    random: fastrand::Rng,
}

enum Change {
    Create(Vec<u8>),
    Delete,
}

impl Simulated {
    pub fn new(medium: Medium, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        let state = State { changes_left: u64::MAX, capacity_bytes: UNLIMITED, random, ..State::default() };
        Self { medium, state: Arc::new(Mutex::new(state)) }
    }

    pub fn fail_after(&self, changes: u64) {
        self.state.lock().changes_left = changes;
    }

    pub fn set_capacity(&self, bytes: u64) {
        self.state.lock().capacity_bytes = bytes;
    }

    /// Another program takes all that is free.
    pub fn fill_up(&self) {
        let state = &mut *self.state.lock();
        state.foreign_bytes += state.free_bytes();
    }

    /// That program gives it back.
    pub fn clear_out(&self) {
        self.state.lock().foreign_bytes = 0;
    }

    /// Storage with the same objects, and faults of its own.
    pub fn fork(&self, seed: u64) -> Self {
        let (fork, objects) = (Self::new(self.medium, seed), self.state.lock().cached.clone());
        fork.state.lock().durable.clone_from(&objects);
        fork.state.lock().cached = objects;
        fork
    }

    pub fn has_failed(&self) -> bool {
        self.state.lock().changes_left == 0
    }

    /// Returns what it was. A disk has no such trouble.
    pub fn set_trouble(&self, percent: u8) -> u8 {
        std::mem::replace(&mut self.state.lock().trouble_percent, if self.medium == Medium::Disk { 0 } else { percent })
    }

    pub fn land_late_requests(&self) {
        let state = &mut *self.state.lock();
        for (name, change) in std::mem::take(&mut state.late) {
            state.apply(&name, change);
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.state.lock().cached.contains_key(name)
    }

    pub fn range_reads(&self) -> usize {
        self.state.lock().range_reads
    }

    /// Keeps, of each unsynced change, any part or none.
    pub fn cut_power(&self) {
        let state = &mut *self.state.lock();
        for (name, cached) in &state.cached {
            if state.durable.get(name) == Some(cached) || state.random.u8(..4) == 0 {
                continue;
            }
            let kept = state.durable.entry(name.clone()).or_default();
            kept.resize(state.random.usize(kept.len().min(cached.len())..=cached.len()), 0);
            for (old, new) in kept.chunks_mut(SECTOR_BYTES).zip(cached.chunks(SECTOR_BYTES)) {
                if state.random.bool() {
                    old.copy_from_slice(&new[..old.len()]);
                }
            }
        }
        state.durable.retain(|name, _| state.cached.contains_key(name) || state.random.bool());
        state.cached = state.durable.clone();
    }

    pub fn names(&self) -> Vec<String> {
        self.state.lock().cached.keys().cloned().collect()
    }

    pub fn damage(&self, name: &str, offset: usize) {
        self.alter(name, |contents| contents[offset] ^= 1);
    }

    /// Changes an object as failing media would: for good.
    pub fn alter(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let state = &mut *self.state.lock();
        change(state.cached.get_mut(name).unwrap());
        state.sync(name);
    }

    fn reach(&self, name: &str, changes: u64) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state.lock();
        if state.changes_left == 0 {
            return Err(Error::storage("reach", name, "the storage has failed"));
        }
        if state.has_trouble() {
            return Err(Error::storage("reach", name, "the request was lost"));
        }
        state.changes_left -= changes;
        Ok(state)
    }

    fn file(&self, name: &str) -> Handle {
        Handle { storage: self.clone(), name: name.to_owned() }
    }
}

impl State {
    fn has_trouble(&mut self) -> bool {
        self.trouble_percent > 0 && self.random.u8(..100) < self.trouble_percent
    }

    /// A request to a bucket that has arrived.
    fn request(&mut self, name: &str, change: Change) -> Result<()> {
        if !self.has_trouble() {
            self.apply(name, change);
            return Ok(());
        }
        if self.random.bool() {
            self.apply(name, change);
        } else {
            self.late.push((name.to_owned(), change));
        }
        Err(Error::storage("write", name, "it timed out"))
    }

    fn apply(&mut self, name: &str, change: Change) {
        match change {
            Change::Create(contents) => {
                self.cached.entry(name.to_owned()).or_insert(contents);
                self.sync(name);
            }
            Change::Delete => drop((self.cached.remove(name), self.durable.remove(name))),
        }
    }

    fn free_bytes(&self) -> u64 {
        if self.capacity_bytes == UNLIMITED {
            return UNLIMITED;
        }
        let stored: usize = self.cached.values().map(Vec::len).sum();
        self.capacity_bytes.saturating_sub(stored as u64 + self.reserved_bytes + self.foreign_bytes)
    }

    fn check_room(&self, name: &str, bytes: u64) -> Result<()> {
        if bytes <= self.free_bytes() { Ok(()) } else { Err(Error::DiskFull(name.into())) }
    }

    fn sync(&mut self, name: &str) {
        if let Some(contents) = self.cached.get(name) {
            self.durable.entry(name.to_owned()).or_default().clone_from(contents);
        }
    }
}

impl Storage for Simulated {
    fn location(&self) -> String {
        "simulated".into()
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut entries = Vec::new();
        for (name, contents) in &self.reach(folder, 0)?.cached {
            entries.extend(name.strip_prefix(&prefix).map(|rest| match rest.split_once('/') {
                Some((name, _)) => Entry { name: name.into(), size_bytes: None },
                None => Entry { name: rest.into(), size_bytes: Some(contents.len() as u64) },
            }));
        }
        entries.dedup();
        Ok(entries)
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        Ok(self.reach(name, 0)?.cached.get(name).cloned().map(Bytes::from))
    }

    fn create(&self, name: &str, bytes: Bytes) -> Result<bool> {
        let mut state = self.reach(name, 1)?;
        let in_log = name.starts_with("wal/") || name.starts_with("catalog/");
        let fault = if self.medium == Medium::Bucket && in_log { state.random.u8(..20) } else { u8::MAX };
        if fault == 0 {
            return Err(Error::storage("write", name, "the request was lost"));
        }
        if state.cached.contains_key(name) {
            return Ok(false);
        }
        state.check_room(name, bytes.len() as u64)?;
        state.request(name, Change::Create(bytes.into()))?;
        match fault {
            1 => Err(Error::storage("write", name, "the reply was lost")),
            // The reply was lost, and the client's own retry met its first attempt.
            2 => Ok(false),
            _ => Ok(true),
        }
    }

    fn replace(&self, name: &str, bytes: Bytes) -> Result<()> {
        let mut state = self.reach(name, 1)?;
        state.check_room(name, bytes.len() as u64)?;
        state.cached.insert(name.to_owned(), bytes.into());
        state.sync(name);
        Ok(())
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.create(to, self.read(from)?.ok_or_else(|| Error::storage("copy", from, "it is gone"))?).map(drop)
    }

    fn delete(&self, names: &[String]) -> Result<()> {
        for name in names {
            let mut state = self.reach(name, 1)?;
            match self.medium {
                Medium::Disk => drop(state.cached.remove(name)),
                Medium::Bucket => state.request(name, Change::Delete)?,
            }
        }
        Ok(())
    }

    fn open(&self, name: &str) -> Arc<dyn ReadAt> {
        Arc::new(self.file(name))
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        self.reach(name, 1)?.cached.insert(name.to_owned(), Vec::new());
        Ok(Box::new(self.file(name)))
    }

    fn disk(&self) -> Option<&dyn Disk> {
        (self.medium != Medium::Bucket).then_some(self)
    }
}

impl Disk for Simulated {
    fn create_segment(&self, name: &str) -> Result<Box<dyn Segment>> {
        let mut state = self.reach(name, 1)?;
        state.cached.insert(name.to_owned(), Vec::new());
        state.sync(name);
        Ok(Box::new(self.file(name)))
    }

    fn sync(&self, name: &str) -> Result<()> {
        self.reach(name, 1)?.sync(name);
        Ok(())
    }

    fn usage(&self) -> Result<Usage> {
        let state = self.reach("the disk", 0)?;
        let State { capacity_bytes, reserved_bytes, .. } = *state;
        Ok(Usage { capacity_bytes, free_bytes: state.free_bytes(), reserved_bytes })
    }

    fn reserve(&self, bytes: u64) -> Result<()> {
        let mut state = self.reach("the reserve", 0)?;
        state.check_room("the reserve", bytes.saturating_sub(state.reserved_bytes))?;
        state.reserved_bytes = bytes;
        Ok(())
    }
}

struct Handle {
    storage: Simulated,
    name: String,
}

impl Handle {
    fn with<T>(&self, changes: u64, access: impl FnOnce(&mut Vec<u8>) -> Option<T>) -> Result<T> {
        let mut state = self.storage.reach(&self.name, changes)?;
        state.cached.get_mut(&self.name).and_then(access).ok_or_else(|| Error::storage("use", &self.name, "it is gone"))
    }
}

impl ReadAt for Handle {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        self.storage.state.lock().range_reads += 1;
        self.with(0, |contents| contents.get(offset as usize..offset as usize + len).map(Bytes::copy_from_slice))
    }
}

impl Upload for Handle {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.storage.state.lock().check_room(&self.name, bytes.len() as u64)?;
        self.with(1, |contents| {
            contents.extend_from_slice(bytes);
            Some(())
        })
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let mut state = self.storage.reach(&self.name, 1)?;
        let contents =
            state.cached.remove(&self.name).ok_or_else(|| Error::storage("write", &self.name, "it was aborted"))?;
        state.request(&self.name, Change::Create(contents))
    }
}

impl Segment for Handle {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let range = offset as usize..offset as usize + bytes.len();
        let growth = self.with(0, |contents| Some(range.end.saturating_sub(contents.len())))?;
        self.storage.state.lock().check_room(&self.name, growth as u64)?;
        self.with(1, |contents| {
            contents.extend_from_slice(&vec![0; range.end.saturating_sub(contents.len())]);
            contents[range].copy_from_slice(bytes);
            Some(())
        })
    }

    fn sync(&mut self) -> Result<()> {
        Disk::sync(&self.storage, &self.name)
    }
}

/// An object that counts its reads.
pub struct Counted {
    pub bytes: Bytes,
    lens: Mutex<Vec<usize>>,
}

impl Counted {
    pub fn noise(len: usize) -> Arc<Self> {
        let mut bytes = vec![0; len];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        Arc::new(Self { bytes: bytes.into(), lens: Mutex::default() })
    }

    pub fn reads(&self) -> usize {
        self.lens.lock().len()
    }

    pub fn read_bytes(&self) -> usize {
        self.lens.lock().iter().sum()
    }
}

impl ReadAt for Counted {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        self.lens.lock().push(len);
        self.bytes.read_at(offset, len)
    }
}
