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

use super::{IMPORT_FOLDER, Node, commit_wal};
use crate::{
    catalog::{Change, Wal},
    error::{Error, Result},
    region::{DATA_FOLDER, Host},
    storage::{Disk, Storage},
};
use foldhash::HashSet;

const PERIOD: Duration = Duration::from_secs(10);
/// Raising the WAL's floor costs a commit, so it waits until this much can go.
const FLOOR_STEP_WEIGHT: u64 = if cfg!(test) { 1 << 10 } else { 1 << 20 };
/// On a disk that is nearly full: less than any write, and more than the empty records that a raise itself adds.
const TIGHT_FLOOR_STEP_WEIGHT: u64 = 32;
const PAUSE_FOR_READS: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// What a start must learn of earlier ones before it changes anything.
pub struct Leftovers {
    /// In the data folder: files that an import may still commit.
    imported: HashSet<String>,
    wal_boots: Vec<u64>,
}

impl Leftovers {
    /// Fails if the catalog is older than the rest, as after a partial copy. We would take it all for garbage.
    pub fn list(storage: &dyn Storage, wal_boots: Vec<u64>, last_boot: u64) -> Result<Self> {
        let imported = list_imported(storage)?;
        let later = storage.list_after(DATA_FOLDER, &format!("{:016x}", last_boot + 1))?;
        let later = later.iter().filter(|file| !imported.contains(&file.name));
        let mut boots = later.filter_map(|file| Host::boot_of_file(&file.name)).chain(wal_boots.iter().copied());
        if boots.any(|boot| boot > last_boot) {
            return Err(Error::corrupt(storage.location(), "its catalog is missing, or older than its data"));
        }
        Ok(Self { imported, wal_boots })
    }
}

fn list_imported(storage: &dyn Storage) -> Result<HashSet<String>> {
    Ok(storage.list(IMPORT_FOLDER)?.into_iter().map(|receipt| receipt.name).collect())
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
    /// Until the files of earlier starts have been listed, those of them to leave alone.
    spared: Option<HashSet<String>>,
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

    pub(super) fn run_collector(self: Arc<Self>, leftovers: Leftovers) -> impl Future<Output = ()> {
        let Leftovers { imported, mut wal_boots } = leftovers;
        wal_boots.retain(|boot| !self.catalog.state().wals.contains_key(boot));
        let mut collector = Collector { spared: Some(imported), wal_boots, ..Collector::default() };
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
        let listing = self.find_leftovers(node).await;
        // A clean stop drops the WAL, which must not come back.
        let _lock = node.schema_locks.lock_upkeep().await;
        let outcomes = [
            expiry,
            listing,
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

    /// Finds what earlier starts never committed, or let go of and never deleted. Later files may be a successor's.
    async fn find_leftovers(&mut self, node: &Node) -> Result<()> {
        let Some(spared) = &self.spared else { return Ok(()) };
        let (storage, own_boot) = (node.host.storage.clone(), node.wal.boot);
        let is_earlier = move |name: &str| Host::boot_of_file(name).is_some_and(|boot| boot < own_boot);
        let list = move || {
            // A failure costs only money, and the next start tries again.
            if let Err(error) = storage.abort_uploads(DATA_FOLDER, &is_earlier) {
                tracing::warn!("the parts of an unfinished upload remain: {error}");
            }
            // A fenced server's import may have gone on copying since our start.
            Ok::<_, Error>((storage.list(DATA_FOLDER)?, list_imported(&*storage)?))
        };
        let (listed, imported) = node.env().blocking(list).await?;
        let is_spared = |name: &String| spared.contains(name) || imported.contains(name);
        let earlier = listed.into_iter().filter(|file| is_earlier(&file.name) && !is_spared(&file.name));
        let (names, state) = (earlier.map(|file| format!("{DATA_FOLDER}/{}", file.name)), node.catalog.state());
        self.files.extend(names.filter(|name| !state.claims.contains(name)));
        self.spared = None;
        Ok(())
    }

    async fn raise_floor(&mut self, node: &Node) -> Result<()> {
        // Read first: a record before this point was already pinned by its region.
        let (mut floor, mut weight) = (node.host.wal.acknowledged(), node.host.wal.weight());
        for record in node.regions().iter().filter_map(|region| region.unflushed().first_record) {
            (floor, weight) = (floor.min(record.position), weight.min(record.weight));
        }
        let place = node.wal_place(node.wal);
        let step_weight = if node.host.wal_space.is_tight() { TIGHT_FLOOR_STEP_WEIGHT } else { FLOOR_STEP_WEIGHT };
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
        let (free, host): (Vec<_>, _) = (free, node.host.clone());
        self.files = held;
        if !free.is_empty() {
            let (outcome, free) = node.env().blocking(move || (host.files.delete(&free), free)).await;
            outcome.inspect_err(|_| self.files.extend(free))?;
        }
        Ok(())
    }
}
