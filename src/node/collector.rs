//! Deletes what nothing needs. It judges by the committed catalog, never by age, and lets go before it deletes.
//!
//! Each node trims its own WAL. Only the master deletes anything else.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{
    IMPORT_FOLDER, Node,
    errands::{Duty, Errand},
};
use crate::{
    catalog::{Change, State, Wal},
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
/// A member that is slower than this to say which files it holds is asked again later.
const PATIENCE: Duration = Duration::from_secs(3);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// What a new master must learn of earlier ones before it changes anything.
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
    /// The WAL's weight at its committed floor.
    floor_weight: u64,
    /// Present once this node is the master.
    sweeper: Option<Sweeper>,
}

struct Sweeper {
    /// Files of the dead to leave alone.
    spared: HashSet<String>,
    /// The boots that may have a WAL, and those whose uncommitted files have not been looked for. 0 stands for all
    /// that were dead before this master's time.
    with_wals: BTreeSet<u64>,
    unswept: BTreeSet<u64>,
    last_boot: u64,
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

    pub(super) async fn run_collector(self: Arc<Self>) {
        let mut collector = Collector::default();
        loop {
            collector.collect(&self).await;
            self.env().sleep(SHORTEST_PAUSE).await;
            let are_files_held = self.is_collector_on() && self.catalog.state().claims.released().next().is_some();
            let pause = if are_files_held { PAUSE_FOR_READS } else { PERIOD };
            self.env().timeout(pause, self.garbage_made.notified()).await;
        }
    }
}

impl Collector {
    /// A step that fails holds up no other.
    async fn collect(&mut self, node: &Node) {
        let askers = std::mem::take(&mut *node.collection.askers.lock());
        node.host.nonces.expire(node.env().now());
        if let Some(leftovers) = node.reign.get().and_then(|reign| reign.leftovers.lock().take()) {
            self.sweeper = Some(Sweeper::new(leftovers, &node.catalog.state()));
        }
        let mut outcomes = Vec::new();
        if let Some(sweeper) = &mut self.sweeper {
            outcomes.extend([node.delete_expired_snapshots().await, sweeper.find_uncommitted(node).await]);
        }
        // A clean stop drops the WAL, which must not come back.
        let _lock = node.schema_locks.lock_upkeep().await;
        outcomes.extend([self.raise_floor(node).await, node.note_recovered().await]);
        if let Some(sweeper) = &mut self.sweeper {
            outcomes.extend([
                if node.is_collector_on() { delete_files(node).await } else { Ok(()) },
                node.catalog.checkpoint_if_due().await,
                sweeper.delete_wals(node).await,
            ]);
        }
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
        let step_weight = if node.host.wal_space.is_tight() { TIGHT_FLOOR_STEP_WEIGHT } else { FLOOR_STEP_WEIGHT };
        let Some(committed) = node.catalog.state().wals.get(&node.boot()).map(|wal| wal.floor) else { return Ok(()) };
        let frees_a_segment = (committed + 1..=floor.0).contains(&node.host.wal.segment_start().0);
        if frees_a_segment || weight >= self.floor_weight + step_weight + place.frame_weight() {
            node.commit_wal(Wal { floor: floor.0, ..node.wal }).await?;
            place.delete_before(Some(floor)).await?;
            self.floor_weight = weight;
        }
        Ok(())
    }
}

impl Sweeper {
    fn new(Leftovers { imported, wal_boots }: Leftovers, state: &State) -> Self {
        let members = || state.members.keys().copied();
        let (with_wals, unswept) = (members().chain(wal_boots).collect(), members().chain([0]).collect());
        Self { spared: imported, with_wals, unswept, last_boot: state.cluster.boot }
    }

    /// Finds what the dead never committed, or let go of and never deleted.
    async fn find_uncommitted(&mut self, node: &Node) -> Result<()> {
        let (members, last_boot) = {
            let state = node.catalog.state();
            (state.members.keys().copied().collect::<BTreeSet<_>>(), state.cluster.boot)
        };
        let new = std::mem::replace(&mut self.last_boot, last_boot) + 1..=last_boot;
        self.with_wals.extend(new.clone());
        self.unswept.extend(new);
        if self.unswept.is_subset(&members) {
            return Ok(());
        }
        let (storage, living) = (node.host.storage.clone(), members.clone());
        // A later boot is a successor's.
        let is_of_dead =
            move |name: &str| Host::boot_of_file(name).is_some_and(|boot| boot <= last_boot && !living.contains(&boot));
        let list = move || {
            // A failure costs only money, and the next master tries again.
            if let Err(error) = storage.abort_uploads(DATA_FOLDER, &is_of_dead) {
                tracing::warn!("the parts of an unfinished upload remain: {error}");
            }
            storage.list(DATA_FOLDER).map(|listed| listed.into_iter().filter(move |file| is_of_dead(&file.name)))
        };
        let listed = node.env().blocking(list).await?;
        let (_lock, storage) = (node.schema_locks.lock_upkeep().await, node.host.storage.clone());
        // A fenced master's import may have gone on copying since we took over.
        self.spared.extend(node.env().blocking(move || list_imported(&*storage)).await?);
        let unspared = listed.filter(|file| !self.spared.contains(&file.name));
        node.catalog.release(unspared.map(|file| format!("{DATA_FOLDER}/{}", file.name)));
        self.unswept.retain(|boot| members.contains(boot));
        Ok(())
    }

    async fn delete_wals(&mut self, node: &Node) -> Result<()> {
        let spent = node.catalog.state().spent_wals();
        if !spent.is_empty() {
            node.catalog.commit(spent.iter().map(|wal| Change::DropWal(wal.boot)).collect()).await?;
        }
        let is_gone = |boot: &u64| {
            let state = node.catalog.state();
            !state.members.contains_key(boot) && !state.wals.contains_key(boot)
        };
        for boot in self.with_wals.iter().copied().filter(is_gone).collect::<Vec<_>>() {
            node.wal_place(Wal { boot, ..Wal::default() }).delete_before(None).await?;
            self.with_wals.remove(&boot);
        }
        Ok(())
    }
}

/// Each member hears of the question only after the commits that let the files go, so it cannot open them again.
async fn delete_files(node: &Node) -> Result<()> {
    let mut files: Vec<_> = node.catalog.state().claims.released().cloned().collect();
    if files.is_empty() {
        return Ok(());
    }
    let question = Errand { files: files.clone(), ..Errand::new(Duty::Forget, Vec::new()) };
    let Some(findings) = node.env().timeout(PATIENCE, node.ask_every_member(&question)).await else { return Ok(()) };
    let held: HashSet<_> = findings?.into_iter().flat_map(|findings| findings.held_files).collect();
    files.retain(|name| !held.contains(name));
    let host = node.host.clone();
    let deleted = node.env().blocking(move || host.files.delete(&files).map(|()| files)).await?;
    node.catalog.note_deleted(&deleted);
    Ok(())
}
