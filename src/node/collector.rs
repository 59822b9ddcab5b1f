//! Deletes what nothing needs. It judges by the committed catalog, never by age, and lets go before it deletes.

use std::{sync::Arc, time::Duration};

use foldhash::HashSet;

use super::{Node, WAL_FOLDER, commit_wal};
use crate::{
    catalog::{Change, Released, Wal},
    error::{Error, Result},
    region::{DATA_FOLDER, Host},
    storage::{Storage, list_numbered},
};

const PERIOD: Duration = Duration::from_secs(10);
/// Raising the WAL's floor costs a commit, so it waits until this much can go.
const FLOOR_STEP_WEIGHT: u64 = if cfg!(test) { 1 << 10 } else { 16 << 20 };
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// What earlier starts wrote, needed or not.
pub struct Leftovers {
    files: Vec<String>,
    wal_boots: Vec<u64>,
}

impl Leftovers {
    /// Fails if the catalog is older than they are, as after a partial copy. We would take them all for garbage.
    pub fn list(storage: &dyn Storage, last_boot: u64) -> Result<Self> {
        let named = storage.list(DATA_FOLDER)?.into_iter();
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

#[derive(Default)]
struct Collector {
    /// Still to be deleted.
    files: Vec<Released>,
    wal_boots: Vec<u64>,
    /// The WAL's weight at its committed floor.
    floor_weight: u64,
}

impl Node {
    /// Of the leftovers, it deletes what was never committed, or was let go of and never deleted.
    pub(super) fn run_collector(self: Arc<Self>, leftovers: Leftovers) -> impl Future<Output = ()> {
        let mut collector = Collector::default();
        {
            let state = self.catalog.state();
            let known: HashSet<&str> = state.regions().flat_map(|region| region.file_names()).collect();
            let strays = leftovers.files.into_iter().filter(|name| !known.contains(&**name));
            collector.files.extend(strays.map(|name| Released { region: 0, name }));
            collector.wal_boots.extend(leftovers.wal_boots.into_iter().filter(|boot| !state.wals.contains_key(boot)));
        }
        async move {
            loop {
                collector.collect(&self).await;
                self.env().sleep(SHORTEST_PAUSE).await;
                self.env().timeout(PERIOD, self.garbage_made.notified()).await;
            }
        }
    }
}

impl Collector {
    /// A step that fails holds up no other.
    async fn collect(&mut self, node: &Node) {
        node.host.nonces.expire(node.env().now());
        // A clean stop drops the WAL, which must not come back.
        let _lock = node.schema_locks.lock_upkeep().await;
        let outcomes = [
            self.raise_floor(node).await,
            self.delete_files(node).await,
            node.catalog.checkpoint_if_due().await,
            self.drop_old_wals(node).await,
        ];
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
        if weight >= self.floor_weight + FLOOR_STEP_WEIGHT + place.frame_weight() {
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
        let in_use: HashSet<u64> = {
            let mut retired = node.retired.lock();
            retired.retain(|(_, region)| region.strong_count() > 0);
            retired.iter().map(|(id, _)| *id).collect()
        };
        let is_free = |file: &Released| !in_use.contains(&file.region);
        let names: Vec<_> = self.files.iter().filter(|file| is_free(file)).map(|file| file.name.clone()).collect();
        if !names.is_empty() {
            let storage = node.host.storage.clone();
            node.env().blocking(move || storage.delete(&names)).await?;
            self.files.retain(|file| !is_free(file));
        }
        Ok(())
    }
}
