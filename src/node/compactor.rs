//! Runs the compactions, splits and surveys that the open regions call for.
//!
//! A region is looked at when it has been flushed, compacted or asked to compact, and all are now and then, for what
//! time alone brings about.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use foldhash::{HashMap, HashSet};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use hbase_protos::SpaceViolationPolicy;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Node;
use crate::{
    catalog::{self, Change, Switch},
    error::{Error, Result},
    region::{Compaction, Reference, Region, Survey},
};

const PERIOD: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// Larger compactions leave a thread to smaller ones, on which writers may be waiting.
const LARGE_BYTES: u64 = 1 << 30;
/// On a bucket each holds a part of an upload while it runs. At this rate some memory for parts is left to flushes.
const MEMORY_PER_UPLOAD_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Compactions {
    /// The regions to look at. The two take turns, so that neither a thousand requests nor a few busy regions can keep
    /// the other kind waiting.
    queues: Mutex<[Queue; 2]>,
    queued: Notify,
    is_off: AtomicBool,
}

const CHANGED: usize = 0;
const WAITING: usize = 1;

#[derive(Default)]
struct Queue {
    regions: VecDeque<Weak<Region>>,
    addresses: HashSet<usize>,
}

impl Compactions {
    fn add(&self, queue: usize, region: &Arc<Region>) {
        let queue = &mut self.queues.lock()[queue];
        if queue.addresses.insert(Arc::as_ptr(region).addr()) {
            queue.regions.push_back(Arc::downgrade(region));
            self.queued.notify_one();
        }
    }

    fn take(&self, preferred: usize) -> Option<Weak<Region>> {
        let queues = &mut *self.queues.lock();
        let queue = &mut queues[if queues[preferred].regions.is_empty() { 1 - preferred } else { preferred }];
        let region = queue.regions.pop_front()?;
        queue.addresses.remove(&region.as_ptr().addr());
        Some(region)
    }
}

impl Node {
    /// It shows as running from now on. As in HBase, nothing is done while compactions are switched off.
    pub fn request_compaction(&self, region: &Arc<Region>, family: Option<&[u8]>, is_major: bool) -> Result<()> {
        let one = family.map(|family| region.family_index(family)).transpose()?;
        if self.is_over_quota(region) {
            return Err(Error::Invalid("Compactions are disallowed due to a space quota.".into()));
        }
        if self.may_compact(region) {
            let families = one.map_or(0..region.table.families.len(), |index| index..index + 1);
            families.for_each(|family| region.request_compaction(family, is_major));
            self.compactions.add(WAITING, region);
        }
        Ok(())
    }

    /// Until the next start. Those that are running go on to their end. Says whether they were on.
    pub fn switch_compactions(&self, is_on: bool) -> bool {
        let was_off = self.compactions.is_off.swap(!is_on, Ordering::Relaxed);
        if !is_on {
            self.clear_compaction_queues();
        }
        !was_off
    }

    pub fn clear_compaction_queues(&self) {
        self.regions().iter().for_each(|region| region.clear_compaction_requests());
    }

    /// For a region whose files have changed.
    pub(super) fn look_at(&self, region: &Arc<Region>) {
        self.compactions.add(CHANGED, region);
    }

    fn may_compact(&self, region: &Region) -> bool {
        region.table.is_compaction_enabled
            && !self.compactions.is_off.load(Ordering::Relaxed)
            && !self.is_over_quota(region)
    }

    fn is_over_quota(&self, region: &Region) -> bool {
        let forbidden = Some(&SpaceViolationPolicy::NoWritesCompactions);
        self.has_quotas() && self.catalog.quotas().violations.get(&region.info.table) == forbidden
    }

    pub(super) async fn run_compactor(self: Arc<Self>) {
        let mut threads = (self.env().cores() / 2).clamp(2, 8);
        if self.host.files.are_remote() {
            threads = threads.min(self.host.memory.total_bytes / MEMORY_PER_UPLOAD_BYTES).max(1);
        }
        let (running, paused) = Default::default();
        let mut compactor = Compactor { node: &self, threads, running, large_running: 0, paused };
        let mut turn = CHANGED;
        loop {
            while compactor.running.len() < threads
                && let Some(region) = self.compactions.take(turn)
            {
                let running = compactor.running.len();
                region.upgrade().into_iter().for_each(|region| compactor.start_work(region));
                turn ^= usize::from(compactor.running.len() > running);
                tokio::task::consume_budget().await;
            }
            tokio::select! {
                biased;
                Some(ended) = compactor.running.next() => compactor.note(ended),
                () = self.compactions.queued.notified() => {}
            }
        }
    }

    /// Surveys files one at a time, and has every region looked at.
    pub(super) async fn run_surveyor(self: Arc<Self>) {
        loop {
            self.env().sleep(PERIOD).await;
            let regions = self.regions();
            let due = regions.iter().filter(|region| self.may_compact(region)).flat_map(Region::surveys_due);
            let (urgent, routine): (Vec<_>, Vec<_>) = due.partition(|survey| survey.is_urgent);
            let mut surveys = urgent;
            surveys.extend(routine.into_iter().min_by_key(|survey| survey.last_at));
            let mut surveys = surveys.into_iter().peekable();
            while let Some(first) = surveys.next() {
                let region = first.region().clone();
                let others = std::iter::from_fn(|| surveys.next_if(|survey| Arc::ptr_eq(survey.region(), &region)));
                if let Err(error) = self.survey(&region, std::iter::once(first).chain(others).collect()).await {
                    tracing::warn!("cannot look for dead cells in {}: {error}", region.info);
                }
            }
            regions
                .iter()
                .filter(|region| region.file_totals().0 > 0)
                .for_each(|region| self.compactions.add(WAITING, region));
        }
    }

    /// A region's findings are made known together, so that one compaction deals with all its dead files.
    async fn survey(&self, region: &Arc<Region>, surveys: Vec<Survey>) -> Result<()> {
        let run = move || surveys.into_iter().map(Survey::run).collect::<Vec<_>>();
        let (mut outcome, mut found) = (Ok(()), Vec::new());
        for survey in self.env().blocking(run).await {
            outcome = outcome.and(survey.map(|survey| found.push(survey)));
        }
        if found.iter().any(Survey::needs_flush) {
            self.flush_region(region).await?;
        }
        found.into_iter().for_each(Survey::publish);
        outcome
    }
}

struct Compactor<'a> {
    node: &'a Node,
    threads: usize,
    running: FuturesUnordered<BoxFuture<'a, Ended>>,
    large_running: usize,
    /// By region id, the uptime before which no compaction, or no split, is tried again. For ever while a split runs.
    paused: HashMap<(u64, Job), Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Job {
    Compaction,
    Split,
}

struct Ended {
    region: Arc<Region>,
    job: Job,
    was_large: bool,
    outcome: Result<()>,
}

impl<'a> Compactor<'a> {
    fn start_work(&mut self, region: Arc<Region>) {
        let node = self.node;
        if region.check_open().is_err() {
            return;
        }
        if self.paused.get(&(region.info.id, Job::Split)) == Some(&Duration::MAX) {
            return;
        }
        // A split would waste a running compaction, so it waits. Others go on meanwhile only if that will take long.
        let (is_due_to_split, compacting_bytes) = (self.is_due_to_split(&region), region.compacting_bytes());
        if is_due_to_split && compacting_bytes.is_none() {
            self.paused.insert((region.info.id, Job::Split), Duration::MAX);
            let split = node.split_outgrown(region.clone());
            self.running
                .push(split.map(|outcome| Ended { region, job: Job::Split, was_large: false, outcome }).boxed());
        } else if (!is_due_to_split || compacting_bytes > Some(LARGE_BYTES))
            && let Some(compaction) = self.choose_compaction(&region)
        {
            let was_large = compaction.input_bytes() > LARGE_BYTES;
            self.large_running += usize::from(was_large);
            node.look_at(&region);
            let (table, id) = (region.info.table.to_string(), region.info.id);
            let commit = move |compacted| {
                node.commit(vec![Change::Compaction(catalog::Compaction { table, region: id, compacted })])
            };
            let run = node.host.tasks.track(format!("Compacting {}", region.info), compaction.run(commit));
            let ended = move |outcome| Ended { region, job: Job::Compaction, was_large, outcome };
            self.running.push(run.map(ended).boxed());
        }
    }

    fn is_due_to_split(&self, region: &Region) -> bool {
        let state = self.node.catalog.state();
        let regions = state.tables.get(&region.info.table).map_or(0, |table| table.regions.len());
        region.table.is_split_enabled
            && state.is_on(Switch::Split)
            && !self.is_paused(region, Job::Split)
            && region.is_due_to_split(regions)
    }

    fn choose_compaction(&self, region: &Arc<Region>) -> Option<Compaction> {
        if !self.node.may_compact(region) {
            region.clear_compaction_requests();
            return None;
        }
        let most_bytes = if self.large_running < (self.threads - 1).max(1) { u64::MAX } else { LARGE_BYTES };
        let is_remnant = |file: &Reference| self.node.catalog.state().claims.is_remnant(file);
        (!self.is_paused(region, Job::Compaction)).then(|| region.choose_compaction(most_bytes, is_remnant))?
    }

    fn is_paused(&self, region: &Region, job: Job) -> bool {
        self.paused.get(&(region.info.id, job)).is_some_and(|until| self.node.env().uptime() < *until)
    }

    fn note(&mut self, Ended { region, job, was_large, outcome }: Ended) {
        let now = self.node.env().uptime();
        self.large_running -= usize::from(was_large);
        self.paused.remove(&(region.info.id, job));
        self.paused.retain(|_, until| now < *until);
        match (outcome, job) {
            (Ok(()) | Err(Error::NotServingRegion(_)), _) => {}
            (Err(error), _) => {
                self.paused.insert((region.info.id, job), now + PAUSE_AFTER_FAILURE);
                match (&error, job) {
                    (Error::Storage { .. } | Error::Corrupt { .. }, _) | (_, Job::Compaction) => {
                        tracing::warn!("cannot compact or split {}, and will try again: {error}", region.info);
                    }
                    _ => tracing::info!("{} has outgrown its size, but: {error}", region.info),
                }
            }
        }
        self.node.look_at(&region);
        self.node.garbage_made.notify_one();
    }
}
