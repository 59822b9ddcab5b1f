//! The increments and appends lately applied, so that one that a client sends again counts once.
//!
//! The WAL holds each nonce until its region is flushed, and the flush then writes it to a file of its own.

use std::{
    collections::{VecDeque, hash_map::Entry},
    hash::{BuildHasher, RandomState},
};

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};

use super::{Host, Record};
use crate::{
    cell::{SequenceId, Timestamp},
    error::{Error, Result},
    log::Frame,
    storage::Storage,
};

/// As long as HBase keeps a nonce, and far longer than a client retries.
const KEPT_MS: Timestamp = 30 * 60 * 1000;
/// A client sends a call again after a minute's silence. No shortage of memory forgets a nonce that is younger than this.
const SURELY_KEPT_MS: Timestamp = 90 * 1000;
/// Larger results are not kept but read again, or a few appends to long values would push out every other nonce.
pub const MAX_RESULTS_BYTES: usize = 1024;
/// What an entry costs beside its results, with the slack of both tables.
const ENTRY_BYTES: usize = 96;
const FINGERPRINT_BYTES: usize = 14;
/// How many batches of bare fingerprints a shard has room for.
const BATCHES: usize = 4;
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

/// What is known of a write that was applied before.
#[derive(Clone, Default)]
pub(super) struct Remembered {
    pub sequence: Option<SequenceId>,
    /// A cell block, which is empty if they were not kept.
    pub results: Box<[u8]>,
}

pub struct Nonces {
    shards: [Mutex<Shard>; SHARDS],
    /// For each of a shard's two tiers.
    tier_bytes: usize,
    hasher: RandomState,
}

#[derive(Default)]
struct Shard {
    /// By fingerprint. Java draws 64 random bits for a nonce, so 64 bits of hash confuse two no more often.
    recent: HashMap<u64, Remembered>,
    oldest_first: VecDeque<(u64, Timestamp)>,
    recent_bytes: usize,
    /// Those that had to make room, as bare fingerprints, in batches, oldest first, each with its latest time.
    older: VecDeque<(HashSet<u64>, Timestamp)>,
}

impl Nonces {
    pub fn new(capacity_bytes: usize) -> Self {
        Self { shards: Default::default(), tier_bytes: capacity_bytes / SHARDS / 2, hasher: RandomState::default() }
    }

    /// `None` for a new nonce. Fails if there is no room for it without forgetting one that may yet be sent again.
    pub(super) fn get(&self, nonce: Nonce, now: Timestamp) -> Result<Option<Remembered>> {
        let (print, mut shard) = self.shard(nonce);
        if let Some(remembered) = shard.recent.get(&print) {
            return Ok(Some(remembered.clone()));
        }
        if shard.older.iter().any(|(prints, _)| prints.contains(&print)) {
            return Ok(Some(Remembered::default()));
        }
        shard.forget_older(now);
        if shard.older.len() > BATCHES {
            return Err(Error::RegionTooBusy(
                "Too many increments and appends to remember their nonces. Raise --memory".into(),
            ));
        }
        Ok(None)
    }

    pub fn remember(&self, record: &Record<'_>) {
        let Some((print, mut shard)) = record.nonce.map(|nonce| self.shard(nonce)) else { return };
        let results: Box<[u8]> = record.results.as_bytes().into();
        let bytes = ENTRY_BYTES + results.len();
        if let Entry::Vacant(entry) = shard.recent.entry(print) {
            entry.insert(Remembered { sequence: Some(record.sequence), results });
            shard.oldest_first.push_back((print, record.time));
            shard.recent_bytes += bytes;
            shard.age(record.time, self.tier_bytes);
        }
    }

    /// Frees those that are too old to be sent again.
    pub fn expire(&self, now: Timestamp) {
        for shard in &self.shards {
            let shard = &mut *shard.lock();
            shard.age(now, self.tier_bytes);
            if shard.recent.is_empty() && shard.older.is_empty() {
                *shard = Shard::default();
            }
        }
    }

    fn shard(&self, nonce: Nonce) -> (u64, MutexGuard<'_, Shard>) {
        let print = self.hasher.hash_one(nonce);
        (print, self.shards[print as usize % SHARDS].lock())
    }
}

impl Shard {
    fn age(&mut self, now: Timestamp, tier_bytes: usize) {
        while let Some(&(print, time)) = self.oldest_first.front()
            && (self.recent_bytes > tier_bytes || time < now - KEPT_MS)
        {
            self.oldest_first.pop_front();
            self.recent_bytes -= self.recent.remove(&print).map_or(0, |entry| ENTRY_BYTES + entry.results.len());
            if time < now - KEPT_MS {
                continue;
            }
            let (prints, latest) = match self.older.back_mut() {
                Some(batch) if batch.0.len() < tier_bytes / BATCHES / FINGERPRINT_BYTES => batch,
                _ => self.older.push_back_mut((HashSet::default(), time)),
            };
            prints.insert(print);
            *latest = time.max(*latest);
        }
        self.forget_older(now);
    }

    fn forget_older(&mut self, now: Timestamp) {
        while let Some((_, latest)) = self.older.front()
            && *latest < now - if self.older.len() > BATCHES { SURELY_KEPT_MS } else { KEPT_MS }
        {
            self.older.pop_front();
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
    pub fn claim(&self) -> (&str, u64) {
        (&self.name, self.size_bytes)
    }

    /// The one that wrote it.
    pub fn boot(&self) -> Option<u64> {
        Host::boot_of_file(self.name.rsplit('/').next()?)
    }

    /// Oldest first, and once each: the daughters of a split share their parent's.
    pub fn put_in_order(files: &mut Vec<Self>) {
        files.sort_by(|left, right| (left.time, &left.name).cmp(&(right.time, &right.name)));
        files.dedup();
    }

    /// The newest of `files`, which are oldest first, that could still be in a table of `capacity_bytes`.
    pub fn needed(files: &[Self], now: Timestamp, capacity_bytes: usize) -> &[Self] {
        let mut newer_bytes = 0;
        let is_needed = |file: &&Self| {
            let fits = newer_bytes < capacity_bytes as u64;
            newer_bytes += file.size_bytes;
            file.time >= now - if fits { KEPT_MS } else { SURELY_KEPT_MS }
        };
        &files[files.len() - files.iter().rev().take_while(is_needed).count()..]
    }

    pub fn fetch(&self, storage: &dyn Storage) -> Result<Frame> {
        storage.read(&self.name)?.and_then(|object| Frame::unwrap(&object)).ok_or_else(|| self.damaged())
    }

    /// Takes what [`fetch`](Self::fetch) gave.
    pub fn visit(&self, contents: &Frame, mut visit: impl FnMut(&Record<'_>)) -> Result<()> {
        let mut records = contents.records().map(Record::decode);
        records.try_for_each(|record| record.map(|record| visit(&record)).ok_or_else(|| self.damaged()))
    }

    fn damaged(&self) -> Error {
        Error::corrupt(&self.name, "it is missing, or fails its checksum")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cell::Cells;

    #[test]
    fn a_full_table_refuses_new_nonces_and_forgets_no_young_one() {
        let (nonces, nonce) = (Nonces::new(1 << 20), |nonce| Nonce { group: 1, nonce });
        let mut count = 0;
        while let Ok(None) = nonces.get(nonce(count), 0) {
            let (results, cells) = (Cells::default(), Cells::default());
            nonces.remember(&Record {
                region: 1,
                sequence: SequenceId(1),
                time: 0,
                nonce: Some(nonce(count)),
                results,
                cluster_ids: &[],
                cells,
            });
            count += 1;
        }
        assert!(count > 30_000 && matches!(nonces.get(nonce(count), SURELY_KEPT_MS), Err(Error::RegionTooBusy(_))));
        assert!((0..count).all(|old| matches!(nonces.get(nonce(old), SURELY_KEPT_MS), Ok(Some(_)))));
        assert!(matches!(nonces.get(nonce(count), SURELY_KEPT_MS + 1), Ok(None)));
    }
}
