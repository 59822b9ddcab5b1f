//! The increments and appends lately applied, so that one that a client sends again counts once.
//!
//! The WAL holds each nonce until its region is flushed, and the flush then writes it to a file of its own.

use std::{collections::VecDeque, hash::BuildHasher};

use foldhash::{HashMap, fast::RandomState};
use parking_lot::Mutex;

use super::Record;
use crate::{
    cell::{SequenceId, Timestamp},
    error::{Error, Result},
    log::Frame,
    storage::Storage,
};

/// As long as HBase keeps a nonce, and far longer than a client retries.
const KEPT_MS: Timestamp = 30 * 60 * 1000;
/// Larger results are not kept but read again, or a few appends to long values would push out every other nonce.
pub const MAX_RESULTS_BYTES: usize = 1024;
/// What an entry costs beside its results, with the slack of both tables.
const ENTRY_BYTES: usize = 112;
/// Each grows by itself, so that no write waits for one huge table to be rebuilt.
const SHARDS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Nonce {
    pub(super) group: u64,
    pub(super) nonce: u64,
}

impl Nonce {
    pub fn new(group: u64, nonce: u64) -> Option<Self> {
        (nonce != 0).then_some(Self { group, nonce })
    }
}

#[derive(Clone)]
pub(super) struct Remembered {
    pub sequence: SequenceId,
    /// A cell block.
    pub results: Box<[u8]>,
}

pub struct Nonces {
    shards: [Mutex<Shard>; SHARDS],
    shard_bytes: usize,
    hasher: RandomState,
}

#[derive(Default)]
struct Shard {
    entries: HashMap<Nonce, Remembered>,
    oldest_first: VecDeque<(Nonce, Timestamp)>,
    bytes: usize,
}

impl Nonces {
    /// Past `capacity_bytes` the oldest are forgotten early.
    pub fn new(capacity_bytes: usize) -> Self {
        Self { shards: Default::default(), shard_bytes: capacity_bytes / SHARDS, hasher: RandomState::default() }
    }

    pub(super) fn get(&self, nonce: Nonce) -> Option<Remembered> {
        self.shard(nonce).lock().entries.get(&nonce).cloned()
    }

    pub fn remember(&self, record: &Record<'_>) {
        let Some(nonce) = record.nonce else { return };
        let results: Box<[u8]> = record.results.as_bytes().into();
        let shard = &mut *self.shard(nonce).lock();
        let bytes = ENTRY_BYTES + results.len();
        if let std::collections::hash_map::Entry::Vacant(entry) = shard.entries.entry(nonce) {
            entry.insert(Remembered { sequence: record.sequence, results });
            shard.oldest_first.push_back((nonce, record.time));
            shard.bytes += bytes;
            shard.forget(record.time, self.shard_bytes);
        }
    }

    /// Frees those that are too old to be sent again.
    pub fn expire(&self, now: Timestamp) {
        for shard in &self.shards {
            let shard = &mut *shard.lock();
            shard.forget(now, self.shard_bytes);
            if shard.entries.is_empty() {
                *shard = Shard::default();
            }
        }
    }

    fn shard(&self, nonce: Nonce) -> &Mutex<Shard> {
        &self.shards[self.hasher.hash_one(nonce) as usize % SHARDS]
    }
}

impl Shard {
    fn forget(&mut self, now: Timestamp, max_bytes: usize) {
        while let Some(&(nonce, time)) = self.oldest_first.front()
            && (self.bytes > max_bytes || time < now - KEPT_MS)
        {
            self.oldest_first.pop_front();
            self.bytes -= self.entries.remove(&nonce).map_or(0, |entry| ENTRY_BYTES + entry.results.len());
        }
    }
}

/// One log frame of WAL records without their cells.
#[derive(Clone, PartialEq, prost::Message)]
pub struct NonceFile {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint64, tag = "2")]
    pub size_bytes: u64,
    /// None of its nonces is later.
    #[prost(int64, tag = "3")]
    pub time: Timestamp,
}

impl NonceFile {
    /// The newest of `files`, which are oldest first, that could still be in a table of `capacity_bytes`.
    pub fn needed(files: &[Self], now: Timestamp, capacity_bytes: usize) -> &[Self] {
        let mut newer_bytes = 0;
        let is_needed = |file: &&Self| {
            let fits = newer_bytes < capacity_bytes as u64;
            newer_bytes += file.size_bytes;
            fits && file.time >= now - KEPT_MS
        };
        &files[files.len() - files.iter().rev().take_while(is_needed).count()..]
    }

    /// Reads the file into `nonces`.
    pub fn load(&self, storage: &dyn Storage, nonces: &Nonces) -> Result<()> {
        let damaged = || Error::corrupt(&self.name, "it is missing, or fails its checksum");
        let frame = storage.read(&self.name)?.and_then(|object| Frame::unwrap(&object)).ok_or_else(damaged)?;
        frame
            .records()
            .try_for_each(|record| Record::decode(record).map(|record| nonces.remember(&record)).ok_or_else(damaged))
    }
}
