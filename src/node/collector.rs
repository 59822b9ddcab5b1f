//! Deletes what nothing needs. It judges by the committed catalog, never by age, and lets go before it deletes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{IMPORT_FOLDER, Node, WAL_FOLDER, commit_wal};
use crate::{
    catalog::{Change, Wal},
    error::{Error, Result},
    region::{DATA_FOLDER, Host},
    storage::{Disk, Storage, list_numbered},
};
use foldhash::HashSet;

const PERIOD: Duration = Duration::from_secs(10);
/// Raising the WAL's floor costs a commit, so it waits until this much can go.
const FLOOR_STEP_WEIGHT: u64 = if cfg!(test) { 1 << 10 } else { 1 << 20 };
/// On a disk that is nearly full: less than any write, and more than the empty records that a raise itself adds.
const TIGHT_FLOOR_STEP_WEIGHT: u64 = 32;
const PAUSE_FOR_READS: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// What earlier starts wrote, needed or not.
pub struct Leftovers {
    files: Vec<String>,
    wal_boots: Vec<u64>,
}

impl Leftovers {
    /// Fails if the catalog is older than they are, as after a partial copy. We would take them all for garbage.
    pub fn list(storage: &dyn Storage, last_boot: u64) -> Result<Self> {
        let imported: HashSet<_> = storage.list(IMPORT_FOLDER)?.into_iter().map(|receipt| receipt.name).collect();
        let named = storage.list(DATA_FOLDER)?.into_iter().filter(|file| !imported.contains(&file.name));
        let named =
            named.filter_map(|file| Some((Host::boot_of_file(&file.name)?, format!("{DATA_FOLDER}/{}", file.name))));
        let (file_boots, files): (Vec<_>, _) = named.unzip();
        let wal_boots: Vec<_> = list_numbered(storage, WAL_FOLDER)?.into_iter().map(|(boot, _)| boot).collect();
        if file_boots.iter().chain(&wal_boots).any(|boot| *boot > last_boot) {
            return Err(Error::corrupt(storage.location(), "its catalog is missing, or older than its data"));
        }
        Ok(Self { files, wal_boots })
    }
}

/// What an operator has asked of the collector.
#[derive(Default)]
pub struct Collection {
    keeps_files: AtomicBool,
    /// Those who wait for a round.
    askers: Mutex<Vec<oneshot::Sender<bool>>>,
}

#[derive(Default)]
struct Collector {
    /// Still to be deleted.
    files: Vec<String>,
    wal_boots: Vec<u64>,
    /// The WAL's weight at its committed floor.
    floor_weight: u64,
}

impl Node {
    /// While it is off, until the next start, no data file is deleted. Says whether it was on.
    pub fn switch_collector(&self, is_on: bool) -> bool {
        let was_off = self.collection.keeps_files.swap(!is_on, Ordering::Relaxed);
        self.garbage_made.notify_one();
        !was_off
    }

    pub fn is_collector_on(&self) -> bool {
        !self.collection.keeps_files.load(Ordering::Relaxed)
    }

    /// Waits for a round, and says whether it did all that it could.
    pub async fn collect_now(&self) -> bool {
        let (asker, answer) = oneshot::channel();
        self.collection.askers.lock().push(asker);
        self.garbage_made.notify_one();
        answer.await.unwrap_or(false)
    }

    pub async fn checkpoint_now(&self) -> Result<()> {
        let _lock = self.schema_locks.lock_upkeep().await;
        self.catalog.make_checkpoint_due();
        self.catalog.checkpoint_if_due().await
    }

    /// Of the leftovers, it deletes what was never committed, or was let go of and never deleted.
    pub(super) fn run_collector(self: Arc<Self>, leftovers: Leftovers) -> impl Future<Output = ()> {
        let mut collector = Collector::default();
        {
            let state = self.catalog.state();
            collector.files.extend(leftovers.files.into_iter().filter(|name| !state.claims.contains(name)));
            collector.wal_boots.extend(leftovers.wal_boots.into_iter().filter(|boot| !state.wals.contains_key(boot)));
        }
        async move {
            loop {
                collector.collect(&self).await;
                self.env().sleep(SHORTEST_PAUSE).await;
                let pause = if collector.files.is_empty() { PERIOD } else { PAUSE_FOR_READS };
                self.env().timeout(pause, self.garbage_made.notified()).await;
            }
        }
    }
}

impl Collector {
    /// A step that fails holds up no other.
    async fn collect(&mut self, node: &Node) {
        let askers = std::mem::take(&mut *node.collection.askers.lock());
        node.host.nonces.expire(node.env().now());
        let expiry = node.delete_expired_snapshots().await;
        // A clean stop drops the WAL, which must not come back.
        let _lock = node.schema_locks.lock_upkeep().await;
        let outcomes = [
            expiry,
            self.raise_floor(node).await,
            if node.is_collector_on() { self.delete_files(node).await } else { Ok(()) },
            node.catalog.checkpoint_if_due().await,
            self.drop_old_wals(node).await,
        ];
        for asker in askers {
            let _ = asker.send(node.is_collector_on() && outcomes.iter().all(Result::is_ok));
        }
        if let Some(error) = outcomes.into_iter().find_map(Result::err) {
            tracing::warn!("cannot clean up storage, and will try again: {error}");
        }
    }

    async fn raise_floor(&mut self, node: &Node) -> Result<()> {
        // Read first: a record before this point was already pinned by its region.
        let (mut floor, mut weight) = (node.host.wal.acknowledged(), node.host.wal.weight());
        for record in node.regions().iter().filter_map(|region| region.unflushed().first_record) {
            (floor, weight) = (floor.min(record.position), weight.min(record.weight));
        }
        let place = node.wal_place(node.wal);
        let step_weight = if node.host.space.is_tight() { TIGHT_FLOOR_STEP_WEIGHT } else { FLOOR_STEP_WEIGHT };
        let committed = node.catalog.state().wals.get(&node.wal.boot).map_or(0, |wal| wal.floor);
        let frees_a_segment = (committed + 1..=floor.0).contains(&node.host.wal.segment_start().0);
        if frees_a_segment || weight >= self.floor_weight + step_weight + place.frame_weight() {
            commit_wal(&node.catalog, &node.host.wal, Wal { floor: floor.0, ..node.wal }).await?;
            place.delete_before(Some(floor)).await?;
            self.floor_weight = weight;
        }
        Ok(())
    }

    async fn drop_old_wals(&mut self, node: &Node) -> Result<()> {
        let old: Vec<_> = node.catalog.state().wals.range(..node.wal.boot).map(|(boot, _)| *boot).collect();
        if !old.is_empty() && !node.regions().iter().any(|region| region.unflushed().is_replayed) {
            node.catalog.commit(old.iter().copied().map(Change::DropWal).collect()).await?;
            self.wal_boots.extend(old);
        }
        while let Some(&boot) = self.wal_boots.last() {
            node.wal_place(Wal { boot, ..Wal::default() }).delete_before(None).await?;
            self.wal_boots.pop();
        }
        Ok(())
    }

    async fn delete_files(&mut self, node: &Node) -> Result<()> {
        self.files.extend(node.catalog.take_released());
        let (free, held) = std::mem::take(&mut self.files).into_iter().partition(|name| node.host.forget_file(name));
        let (free, storage): (Vec<_>, _) = (free, node.host.storage.clone());
        self.files = held;
        if !free.is_empty() {
            let (outcome, free) = node.env().blocking(move || (storage.delete(&free), free)).await;
            outcome.inspect_err(|_| self.files.extend(free))?;
        }
        Ok(())
    }
}
