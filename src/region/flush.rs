//! Writes all of a region's memstores to files, and with them its recent nonces.
//!
//! The memstores are frozen behind fresh ones, so writes go on. If anything fails they stay frozen and readable, and
//! the next flush takes them along.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use super::{
    Flushed, NonceFile, Reference, Region,
    memstore::Memstore,
    read::{Merge, Retention},
    reference::StoreFile,
    rewrite::Rewrite,
    stored::Milestone,
    view::View,
};
use crate::{
    cell::{Direction, SequenceId, Timestamp},
    error::Result,
    log::{Records, Ticket},
    metrics::{FLUSHED_BYTES, FLUSHES},
};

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

/// Files from elsewhere that a flush commits beside its own.
#[derive(Default)]
pub struct Load {
    pub files: Vec<Reference>,
    /// Whether they count as the region's last write, or else as its first.
    pub is_newest: bool,
}

/// One flush, on the thread that writes its files.
struct Job {
    view: Arc<View>,
    nonces: Arc<Records>,
    sequence: SequenceId,
    clock: Timestamp,
    oldest_read_point: SequenceId,
}

#[derive(Default)]
struct Written {
    files: Vec<Reference>,
    nonce_file: Option<NonceFile>,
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
    pub async fn flush<F>(self: &Arc<Self>, load: Load, commit: impl FnOnce(Flushed) -> F) -> Result<bool>
    where
        F: Future<Output = Result<()>>,
    {
        let mut flusher = self.flusher.lock().await;
        let mut writer = self.writer.lock().await;
        if !load.files.is_empty() {
            self.check_open()?;
        } else if self.unflushed().since.is_none() {
            return Ok(false);
        }
        let view = self.freeze();
        Arc::make_mut(&mut flusher.nonces).append(std::mem::take(&mut writer.nonces));
        let (pending, sequence, clock) = (writer.pending(), writer.sequence, writer.time());
        let last_write_time = if load.files.is_empty() { clock } else { clock.max(self.host.env.now()) };
        // No later write may carry the read point past loaded files before they can be seen.
        let mut writer = (!load.files.is_empty()).then_some(writer);
        self.settle(pending).await?;

        let (region, pin) = (self.clone(), self.pin_oldest_read_point());
        let loaded_sequence = sequence.0 + load.files.len() as u64;
        let milestones = Milestone { time: last_write_time, sequence: loaded_sequence }.after(&view.milestones);
        let job = Job { view, nonces: flusher.nonces.clone(), sequence, clock, oldest_read_point: pin.read_point() };
        let written = self.host.env.blocking(move || region.write_files(&job));
        let Written { mut files, nonce_file, has_dropped_cells } =
            self.host.tasks.track(format!("Flushing {}", self.info), written).await?;
        FLUSHES.add(1);
        FLUSHED_BYTES.add(files.iter().map(|file| file.size_bytes).sum());
        let earliest_read_point = pin.release(has_dropped_cells).0;

        for (file, sequence) in load.files.into_iter().zip(sequence.0 + 1..) {
            let sequence = if load.is_newest { sequence } else { 0 };
            files.push(Reference { least_sequence: sequence, sequence, is_loaded: true, ..file });
        }
        let mut nonce_files = flusher.nonce_files.clone();
        nonce_files.extend(nonce_file);
        let nonce_files = NonceFile::needed(&nonce_files, self.host.env.now(), self.host.memory.nonce_bytes()).to_vec();
        let flushed = Flushed { sequence: loaded_sequence, clock, files, nonce_files, earliest_read_point, milestones };
        commit(flushed.clone()).await?;

        self.host.memstores.subtract(flusher.nonces.byte_len());
        *flusher = Flusher::new(&flushed);
        if let Some(writer) = &mut writer {
            writer.sequence = SequenceId(loaded_sequence);
        }
        self.change_view(writer, |view| self.thaw(view, flushed)).await;
        self.read_point.fetch_max(loaded_sequence, Ordering::Release);
        Ok(true)
    }

    pub(super) fn note_growth(&self, bytes: usize) {
        let active = &mut self.unflushed.lock().active;
        active.bytes += bytes;
        active.since.get_or_insert_with(|| self.host.env.uptime());
        if active.bytes >= self.flush_size_bytes() || self.host.memstore_excess_bytes().is_some() {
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

    /// Puts files in place of the frozen memstores.
    fn thaw(&self, view: &mut View, flushed: Flushed) {
        for (store, family) in view.stores.iter_mut().zip(&self.table.families) {
            store.memstores.truncate(1);
            let files = flushed.files.iter().filter(|file| file.family == family.name);
            store.files.extend(files.map(|file| StoreFile::open(&self.host, file.clone())));
        }
        view.milestones = flushed.milestones;
        self.unflushed.lock().frozen = Unflushed::default();
    }

    /// Leaves nothing behind if it fails, as far as storage lets it.
    fn write_files(&self, job: &Job) -> Result<Written> {
        let (host, mut written) = (&*self.host, Written::default());
        let mut write = || {
            for (store, family) in job.view.stores.iter().zip(&self.table.families) {
                let (frozen, mut merge) = (&store.memstores[1..], Merge::new(self.order(), Direction::Forward));
                frozen.iter().for_each(|memstore| merge.add_memstore(memstore));
                let retention = Retention::new(family, host.env.now(), job.oldest_read_point, None);
                let has_tags = frozen.iter().any(|memstore| memstore.totals().has_tags);
                let rewrite = Rewrite {
                    host,
                    family,
                    retention,
                    has_tags,
                    compression: family.compression,
                    is_major: false,
                    sequence: job.sequence,
                };
                let rewritten = rewrite.run(merge, || Ok(()))?;
                written.files.extend(rewritten.file);
                written.has_dropped_cells |= rewritten.has_dropped_cells;
            }
            if job.nonces.byte_len() == 0 {
                return Ok(());
            }
            let (name, contents) = (host.new_file_name() + ".nonces", job.nonces.seal());
            let file =
                written.nonce_file.insert(NonceFile { name, size_bytes: contents.len() as u64, time: job.clock });
            let mut upload = host.storage.upload(&file.name)?;
            upload.write(&contents)?;
            upload.finish()
        };
        if let Err(error) = write() {
            let names = written.files.into_iter().map(|file| file.name).chain(written.nonce_file.map(|file| file.name));
            drop(host.files.delete(&names.collect::<Vec<_>>()));
            return Err(error);
        }
        Ok(written)
    }
}
