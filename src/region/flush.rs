//! Writes all of a region's memstores to files, and with them its recent nonces.
//!
//! The memstores are frozen behind fresh ones, so writes go on. If anything fails they stay frozen and readable, and
//! the next flush takes them along.

use std::{ops::Bound, sync::Arc, time::Duration};

use super::{
    NonceFile, Reference, Region,
    memstore::Memstore,
    read::{Matcher, Merge},
    view::{StoreFile, View},
};
use crate::{
    cell::{Direction, SequenceId, Timestamp},
    error::Result,
    hfile::{self, WriterOptions},
    log::{Records, Ticket},
    schema::FamilyDescriptor,
};

/// What flushes have made of a region, as the catalog stores it. One flush reports the same, with only its own HFiles.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Flushed {
    /// Every write up to this sequence id is in the files.
    #[prost(uint64, tag = "1")]
    pub sequence: u64,
    /// None of those writes was stamped later by the server.
    #[prost(int64, tag = "2")]
    pub clock: Timestamp,
    /// Oldest first.
    #[prost(message, repeated, tag = "3")]
    pub files: Vec<Reference>,
    /// All that are still needed, oldest first.
    #[prost(message, repeated, tag = "4")]
    pub nonce_files: Vec<NonceFile>,
    /// The files may lack cells that an earlier read point would see.
    #[prost(uint64, tag = "5")]
    pub earliest_read_point: u64,
}

/// What a region holds only in memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unflushed {
    pub bytes: usize,
    /// The uptime at its first write.
    pub since: Option<Duration>,
    /// Its first record in this start's WAL.
    pub first_record: Option<Ticket>,
    /// Whether some of it came from an earlier start's WAL.
    pub is_replayed: bool,
}

impl Unflushed {
    fn and_later(self, later: Self) -> Self {
        Self {
            bytes: self.bytes + later.bytes,
            since: self.since.or(later.since),
            first_record: self.first_record.or(later.first_record),
            is_replayed: self.is_replayed || later.is_replayed,
        }
    }
}

#[derive(Default)]
pub(super) struct Generations {
    pub active: Unflushed,
    frozen: Unflushed,
}

pub(super) struct Flusher {
    nonce_files: Vec<NonceFile>,
    /// Those of the frozen memstores. They count as memstore until they are written.
    nonces: Arc<Records>,
}

impl Flusher {
    pub fn new(flushed: &Flushed) -> Self {
        Self { nonce_files: flushed.nonce_files.clone(), nonces: Arc::default() }
    }
}

/// One flush, on the thread that writes its files.
struct Job {
    sequence: SequenceId,
    clock: Timestamp,
    oldest_read_point: SequenceId,
    has_dropped_cells: bool,
}

impl Region {
    pub fn unflushed(&self) -> Unflushed {
        let generations = self.unflushed.lock();
        generations.frozen.and_later(generations.active)
    }

    pub fn flush_size_bytes(&self) -> usize {
        self.limits.flush_size_bytes as usize
    }

    /// Flushes all that was applied before the call, and says whether there was any. `commit` puts the outcome in the
    /// catalog. It must be polled to its end.
    pub async fn flush<F>(self: &Arc<Self>, commit: impl FnOnce(Flushed) -> F) -> Result<bool>
    where
        F: Future<Output = Result<()>>,
    {
        let mut flusher = self.flusher.lock().await;
        let mut writer = self.writer.lock().await;
        if self.unflushed().since.is_none() {
            return Ok(false);
        }
        let view = self.freeze();
        Arc::make_mut(&mut flusher.nonces).append(std::mem::take(&mut writer.nonces));
        let (pending, sequence, clock) = (writer.pending(), writer.sequence, writer.time());
        drop(writer);
        self.settle(pending).await?;

        let (region, nonces) = (self.clone(), flusher.nonces.clone());
        let (oldest_read_point, earliest_before) = self.read_points.pin_oldest(|| self.read_point());
        let mut job = Job { sequence, clock, oldest_read_point, has_dropped_cells: false };
        let write = move || (region.write_files(&view, &nonces, &mut job), job.has_dropped_cells);
        let (written, has_dropped_cells) = self.host.env.blocking(write).await;
        let earliest_read_point =
            if has_dropped_cells { oldest_read_point.max(earliest_before) } else { earliest_before };
        self.read_points.set_earliest(earliest_read_point);
        let (files, nonce_file) = written?;

        let mut nonce_files = flusher.nonce_files.clone();
        nonce_files.extend(nonce_file);
        let nonce_files = NonceFile::needed(&nonce_files, self.host.env.now(), self.host.memory.nonce_bytes()).to_vec();
        commit(Flushed {
            sequence: sequence.0,
            clock,
            files: files.clone(),
            nonce_files: nonce_files.clone(),
            earliest_read_point: earliest_read_point.0,
        })
        .await?;

        self.host.memstores.subtract(flusher.nonces.byte_len());
        *flusher = Flusher { nonce_files, nonces: Arc::default() };
        let writer = self.writer.lock().await;
        let old_view = self.thaw(files);
        drop(writer);
        // Freeing a full memstore takes milliseconds.
        self.host.env.blocking(move || drop(old_view)).await;
        Ok(true)
    }

    pub(super) fn note_growth(&self, bytes: usize) {
        let active = &mut self.unflushed.lock().active;
        active.bytes += bytes;
        active.since.get_or_insert_with(|| self.host.env.uptime());
        let memory_is_short = self.host.memstores.get() >= self.host.memory.memstore_flush_bytes();
        if active.bytes >= self.flush_size_bytes() || memory_is_short {
            self.host.flush_wanted.notify_one();
        }
    }

    /// The writer must be held. Even an empty memstore is replaced, or a read that took the old view would see only
    /// some families of a later write.
    fn freeze(&self) -> Arc<View> {
        let mut view = View::clone(&self.view.load());
        for store in &mut view.stores {
            store.memstores.insert(0, Arc::new(Memstore::new(self.order(), self.host.memstores.clone())));
        }
        let view = Arc::new(view);
        self.view.store(view.clone());
        let generations = &mut *self.unflushed.lock();
        generations.frozen = generations.frozen.and_later(std::mem::take(&mut generations.active));
        view
    }

    /// Puts files in place of the frozen memstores. The writer must be held.
    fn thaw(&self, files: Vec<Reference>) -> Arc<View> {
        let mut view = View::clone(&self.view.load());
        for (store, family) in view.stores.iter_mut().zip(&self.table.families) {
            store.memstores.truncate(1);
            if let Some(file) = files.iter().find(|file| file.family == family.name) {
                store.files.insert(0, StoreFile::open(&self.host, file.clone()));
            }
        }
        self.unflushed.lock().frozen = Unflushed::default();
        self.view.swap(Arc::new(view))
    }

    /// Leaves nothing behind if it fails, as far as storage lets it.
    fn write_files(&self, view: &View, nonces: &Records, job: &mut Job) -> Result<(Vec<Reference>, Option<NonceFile>)> {
        let mut names = Vec::new();
        let mut new_name = |suffix: &str| names.push_mut(self.host.new_file_name() + suffix).clone();
        let mut write = || {
            let mut files = Vec::new();
            for (store, family) in view.stores.iter().zip(&self.table.families) {
                files.extend(self.write_family(family, &store.memstores[1..], job, || new_name(""))?);
            }
            if nonces.byte_len() == 0 {
                return Ok((files, None));
            }
            let (name, contents) = (new_name(".nonces"), nonces.seal());
            let mut upload = self.host.storage.upload(&name)?;
            upload.write(&contents)?;
            upload.finish()?;
            Ok((files, Some(NonceFile { name, size_bytes: contents.len() as u64, time: job.clock })))
        };
        write().inspect_err(|_| drop(self.host.storage.delete(&names)))
    }

    /// `None` if no cell is worth keeping.
    fn write_family(
        &self,
        family: &FamilyDescriptor,
        memstores: &[Arc<Memstore>],
        job: &mut Job,
        mut new_name: impl FnMut() -> String,
    ) -> Result<Option<Reference>> {
        let now = self.host.env.now();
        let options = WriterOptions {
            block_size_bytes: family.block_size_bytes,
            bloom: family.bloom,
            encoding: family.encoding,
            compression: family.compression,
            has_tags: memstores.iter().any(|memstore| memstore.has_tags()),
            create_time: now,
        };
        let (mut merge, mut matcher) = (Merge::new(self.order(), Direction::Forward), Matcher::for_flush(family, now));
        memstores.iter().for_each(|memstore| merge.add_memstore(memstore));
        merge.seek_row(Bound::Unbounded)?;
        let mut file = None;
        while merge.row().is_some() {
            matcher.start_row();
            while let Some(cell) = merge.cell() {
                // Under NEW_VERSION_BEHAVIOR even a cell that no one can see may hide others.
                if family.new_version_behavior || matcher.keeps_in_flush(cell, job.oldest_read_point) {
                    let (_, writer) = match &mut file {
                        Some(file) => file,
                        none => {
                            let name = new_name();
                            let writer = hfile::Writer::new(self.host.storage.upload(&name)?, options);
                            none.insert((name, writer))
                        }
                    };
                    writer.append(cell)?;
                } else {
                    job.has_dropped_cells = true;
                }
                merge.advance()?;
            }
            merge.step_row()?;
        }
        let Some((name, writer)) = file else { return Ok(None) };
        let summary = writer.finish(job.sequence)?;
        Ok(Some(Reference {
            name,
            family: family.name.clone(),
            size_bytes: summary.size_bytes,
            first_row: summary.first_row.into(),
            last_row: summary.last_row.into(),
            min_timestamp: summary.min_timestamp,
            max_timestamp: summary.max_timestamp,
        }))
    }
}
