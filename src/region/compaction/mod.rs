//! Rewrites some of a store's files as one.
//!
//! Cells keep their sequence ids, so any files may be merged, neighbours in age or not. Compactions of different files
//! run side by side with each other and with flushes. One commits only while its region is open, and under the lock
//! that a closing flush takes, so the catalog never hears of a region that has been split or altered.

mod policy;
mod survey;

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use parking_lot::Mutex;
pub use survey::{Findings, Survey};

use self::{
    policy::{Candidate, Kind, Plan, Policy, stacks},
    survey::Dead,
};
use super::{
    Compacted, Reference, Region,
    read::{Merge, Purge, Retention},
    reference::StoreFile,
    rewrite::{Rewrite, Rewritten},
    stored::{Input, MARKERS_KEPT_MS, Milestone},
    view::View,
};
use crate::{
    cell::{Direction, Io, LATEST, SequenceId, Timestamp},
    error::{Error, Result},
    metrics::{COMPACTED_BYTES, COMPACTIONS},
    schema::CompactionSettings,
};

/// Of a requested compaction, while storage fails.
const MOST_TRIES: u8 = 10;

/// Which kinds are running or have been asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CompactionState {
    pub is_minor: bool,
    pub is_major: bool,
}

pub(super) struct Compactions {
    /// For each family.
    pub settings: Box<[CompactionSettings]>,
    work: Mutex<Work>,
    /// The bits of an `f32`: how far a store is past its limit of files while compactions run, as a share of that limit.
    crowding: AtomicU32,
}

#[derive(Default)]
struct Work {
    requested: Vec<Request>,
    running: Vec<Arc<Task>>,
    /// Since the last success.
    failures: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Request {
    family: usize,
    is_major: bool,
}

struct Task {
    family: usize,
    kind: Kind,
    is_requested: bool,
    /// Oldest first.
    inputs: Vec<Arc<StoreFile>>,
    /// Whether they are all the store's files, and whether they are all that hold any of their rows.
    has_all_files: bool,
    has_whole_rows: bool,
}

/// A compaction that has been chosen. Until it is dropped, it shows as running and no other takes its files.
pub struct Compaction {
    region: Arc<Region>,
    task: Arc<Task>,
}

impl Compactions {
    pub fn new(settings: Box<[CompactionSettings]>) -> Self {
        Self { settings, work: Mutex::default(), crowding: AtomicU32::new(0) }
    }

    #[inline]
    pub fn crowding(&self) -> Option<f64> {
        Some(self.crowding.load(Ordering::Relaxed)).filter(|bits| *bits != 0).map(|bits| f32::from_bits(bits).into())
    }
}

impl Region {
    pub fn request_compaction(&self, family: usize, is_major: bool) {
        let (request, requested) = (Request { family, is_major }, &mut self.compactions.work.lock().requested);
        if !requested.contains(&request) && !self.view.load().stores[family].files.is_empty() {
            requested.push(request);
        }
    }

    /// Takes over what was asked of a region that this one replaces.
    pub fn inherit_compaction_requests(&self, parent: &Self) {
        let work = parent.compactions.work.lock();
        let running = work.running.iter().filter(|task| task.is_requested);
        let running = running.map(|task| Request { family: task.family, is_major: task.kind == Kind::Major });
        for Request { family, is_major } in running.chain(work.requested.iter().copied()) {
            if let Some(family) = self.table.family_index(&parent.table.families[family].name) {
                self.request_compaction(family, is_major);
            }
        }
    }

    pub fn clear_compaction_requests(&self) {
        self.compactions.work.lock().requested.clear();
    }

    /// The input of its largest running compaction.
    pub fn compacting_bytes(&self) -> Option<u64> {
        self.compactions.work.lock().running.iter().map(|task| bytes_of(&task.inputs)).max()
    }

    pub fn compaction_state(&self) -> CompactionState {
        let work = self.compactions.work.lock();
        let running = work.running.iter().map(|task| task.kind == Kind::Major);
        let mut state = CompactionState::default();
        for is_major in running.chain(work.requested.iter().map(|request| request.is_major)) {
            *(if is_major { &mut state.is_major } else { &mut state.is_minor }) = true;
        }
        state
    }

    /// The next compaction to run, if one of at most `most_bytes` has been asked for or is worth it. `is_remnant` says
    /// whether most of a file is outside the range of every reference to it.
    pub fn choose_compaction(
        self: &Arc<Self>,
        most_bytes: u64,
        is_remnant: impl Fn(&Reference) -> bool,
    ) -> Option<Compaction> {
        let mut work = self.compactions.work.lock();
        let (view, now, oldest_read_point) = (self.view.load(), self.host.env.now(), self.oldest_read_point());
        for (family, store) in view.stores.iter().enumerate() {
            let busy: Vec<_> = work.running.iter().flat_map(|task| &task.inputs).collect();
            let is_own = |request: &Request| request.family == family;
            let request = work.requested.iter().filter(|request| is_own(request)).map(|request| request.is_major).max();
            // While a large request waits for a thread, smaller compactions go on.
            let request = request.filter(|_| bytes_of(&store.files) <= most_bytes);
            let describe = |index: usize| {
                let file = &store.files[index];
                let StoreFile { reference, findings, .. } = &**file;
                let found = *findings.lock();
                let is_busy =
                    busy.iter().any(|input| Arc::ptr_eq(input, file)) || (found.is_damaged && request.is_none());
                let dead = if found.dead.read_point <= oldest_read_point { found.dead } else { Dead::default() };
                let is_remnant = reference.part.is_some() && is_remnant(reference);
                Candidate { reference, is_busy, dead, is_remnant }
            };
            let files: &Vec<_> = &(0..store.files.len()).map(describe).collect();
            let policy = Policy {
                files,
                family: &self.table.families[family],
                settings: &self.compactions.settings[family],
                flush_size_bytes: self.limits.flush_size_bytes,
                most_input_bytes: most_bytes,
                most_output_bytes: self.host.space.spare_bytes(),
                now,
                jitter: (self.info.id.wrapping_mul(0x9E37_79B9) % 1024) as f64 / 1024.0,
            };
            let plan = match request {
                Some(_) if files.iter().any(|file| file.is_busy) => continue,
                Some(is_major) => {
                    work.requested.retain(|request| !is_own(request));
                    policy.requested(is_major)
                }
                None => policy.unasked(),
            };
            if let Some(plan) = plan {
                let task = Arc::new(Task::new(family, &store.files, plan, request.is_some()));
                work.running.push(task.clone());
                self.note_crowding(&work, &view);
                return Some(Compaction { region: self.clone(), task });
            }
        }
        self.note_crowding(&work, &view);
        None
    }

    /// Writers are slowed only while a compaction runs, since otherwise their waiting would gain nothing.
    fn note_crowding(&self, work: &Work, view: &View) {
        let crowding = |task: &Arc<Task>| {
            let files: Vec<_> = view.stores[task.family].files.iter().map(|file| &file.reference).collect();
            let settings = &self.compactions.settings[task.family];
            let limit = settings.blocking_files.max(settings.min_files.saturating_mul(2));
            stacks(&files).iter().map(Vec::len).max().unwrap_or(0).saturating_sub(limit) as f32 / limit as f32
        };
        let worst = work.running.iter().map(crowding).fold(0.0, f32::max);
        self.compactions.crowding.store(worst.to_bits(), Ordering::Relaxed);
    }
}

fn bytes_of(files: &[Arc<StoreFile>]) -> u64 {
    files.iter().map(|file| file.reference.share_bytes()).sum()
}

impl Task {
    fn new(family: usize, files: &[Arc<StoreFile>], Plan { kind, inputs }: Plan, is_requested: bool) -> Self {
        let mut others = (0..files.len()).filter(|index| inputs.binary_search(index).is_err());
        let overlaps =
            |other: usize| inputs.iter().any(|&input| files[input].reference.overlaps(&files[other].reference));
        let (has_all_files, has_whole_rows) = (inputs.len() == files.len(), !others.any(overlaps));
        let inputs = inputs.iter().map(|&index| files[index].clone()).collect();
        Self { family, kind, is_requested, inputs, has_all_files, has_whole_rows }
    }

    fn references(&self) -> impl Iterator<Item = &Reference> {
        self.inputs.iter().map(|file| &file.reference)
    }

    fn purge(&self, region: &Region, now: Timestamp) -> Option<Purge> {
        let purge_deletes_ms = region.compactions.settings[self.family].purge_deletes_ms;
        let earliest_put = self.references().map(|file| file.earliest_put).min()?;
        let (written_by, stamped_before) = match (self.is_requested && self.has_all_files, purge_deletes_ms) {
            (true, ..=0) => (Some(SequenceId::MAX), LATEST),
            (true, kept_ms) => (Some(SequenceId::MAX), now - kept_ms),
            (false, kept_ms) => {
                let written_by = Milestone::last_by(&region.view.load().milestones, now - MARKERS_KEPT_MS);
                (written_by, now - kept_ms.max(MARKERS_KEPT_MS))
            }
        };
        self.has_whole_rows.then_some(Purge { written_by, stamped_before, earliest_put })
    }

    fn note_damage(&self, error: &Error) {
        let is_named = |file: &&Arc<StoreFile>| matches!(error, Error::Corrupt { object, .. } if object.ends_with(&file.reference.name));
        self.inputs.iter().filter(is_named).for_each(|file| file.findings.lock().is_damaged = true);
    }

    fn write(&self, region: &Region, oldest_read_point: SequenceId) -> Result<Rewritten> {
        let (host, family, now) = (&*region.host, &region.table.families[self.family], region.host.env.now());
        let (mut merge, mut has_tags) = (Merge::new(region.order(), Direction::Forward), false);
        let read_ahead_bytes = (host.memory.read_ahead_bytes() / self.inputs.len()) as u64;
        for file in self.inputs.iter().rev() {
            has_tags |= file.hfile.has_tags()?;
            merge.add_file(file.cursor(Io::ReadUncached, read_ahead_bytes));
        }
        let retention = Retention::new(family, now, oldest_read_point, self.purge(region, now));
        let sequence = self
            .references()
            .map(|file| if file.sequence == 0 { region.read_point() } else { SequenceId(file.sequence) });
        let sequence = sequence.max().unwrap_or_default();
        let is_major = self.has_all_files && (self.is_requested || self.kind == Kind::Major);
        let compression = if self.kind == Kind::Major { family.major_compression } else { family.minor_compression };
        Rewrite { host, family, retention, has_tags, compression, is_major, sequence }
            .run(merge, || region.check_open())
    }
}

impl Compaction {
    pub fn input_bytes(&self) -> u64 {
        bytes_of(&self.task.inputs)
    }

    /// `commit` puts the outcome in the catalog. It must be polled to its end.
    pub async fn run<F: Future<Output = Result<()>>>(self, commit: impl FnOnce(Compacted) -> F) -> Result<()> {
        let outcome = self.rewrite_and_commit(commit).await;
        let is_asked_again = {
            let failures = &mut self.region.compactions.work.lock().failures;
            *failures = if outcome.is_ok() { 0 } else { failures.saturating_add(1) };
            // A closed region passes its requests on to the one that takes its place.
            matches!(outcome, Err(Error::NotServingRegion(_) | Error::Storage { .. })) && *failures < MOST_TRIES
        };
        if self.task.is_requested && is_asked_again {
            self.region.request_compaction(self.task.family, self.task.kind == Kind::Major);
        }
        // The last holder of a file takes its blocks out of the cache.
        self.region.host.env.clone().blocking(move || drop(self)).await;
        outcome
    }

    async fn rewrite_and_commit<F: Future<Output = Result<()>>>(
        &self,
        commit: impl FnOnce(Compacted) -> F,
    ) -> Result<()> {
        let (region, task, host) = (&self.region, &self.task, &self.region.host);
        let pin = region.pin_oldest_read_point();
        let Rewritten { file: output, has_dropped_cells } = match task.kind {
            Kind::Expiry => Rewritten { file: None, has_dropped_cells: false },
            _ => {
                let (region, task, oldest_read_point) = (region.clone(), task.clone(), pin.read_point());
                let write = move || task.write(&region, oldest_read_point).inspect_err(|error| task.note_damage(error));
                host.env.background(write).await?
            }
        };
        let earliest_read_point = pin.release(has_dropped_cells).0;
        let compacted = Compacted { inputs: task.references().map(Input::of).collect(), output, earliest_read_point };

        let flusher = region.flusher.lock().await;
        if let Err(closed) = region.check_open() {
            drop(flusher);
            let (owner, names) = (region.host.clone(), Vec::from_iter(compacted.output.map(|file| file.name)));
            host.env.blocking(move || owner.files.delete(&names)).await?;
            return Err(closed);
        }
        commit(compacted.clone()).await?;
        COMPACTIONS.add(1);
        COMPACTED_BYTES.add(compacted.output.as_ref().map_or(0, |file| file.size_bytes));
        let open = |reference| StoreFile::open(host, reference);
        let files =
            |view: &mut View| compacted.apply_to(&mut view.stores[task.family].files, |file| &file.reference, open);
        region.change_view(None, |view| drop(files(view))).await;
        Ok(())
    }
}

impl Drop for Compaction {
    fn drop(&mut self) {
        let mut work = self.region.compactions.work.lock();
        work.running.retain(|task| !Arc::ptr_eq(task, &self.task));
        self.region.note_crowding(&work, &self.region.view.load());
    }
}
