//! Deletes what nothing needs. It judges by the committed catalog, never by age, and lets go before it deletes.

use std::{sync::Arc, time::Duration};

use foldhash::HashSet;

use super::{Node, WAL_FOLDER};
use crate::{
    catalog::{Change, Released, Wal},
    error::Result,
    region::{DATA_FOLDER, Host},
    storage::list_numbered,
};

const PERIOD: Duration = Duration::from_secs(10);
/// Raising the WAL's floor costs a commit, so it waits until this much can go.
const FLOOR_STEP_WEIGHT: u64 = if cfg!(test) { 1 << 10 } else { 16 << 20 };
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Collector {
    has_swept: bool,
    /// Still to be deleted.
    files: Vec<Released>,
    wals: Vec<Wal>,
    /// The WAL's weight at its committed floor.
    floor_weight: u64,
}

impl Node {
    pub(super) async fn run_collector(self: Arc<Self>) {
        let mut collector = Collector::default();
        loop {
            if let Err(error) = collector.collect(&self).await {
                tracing::warn!("cannot clean up storage, and will try again: {error}");
            }
            self.env().sleep(SHORTEST_PAUSE).await;
            self.env().timeout(PERIOD, self.garbage_made.notified()).await;
        }
    }
}

impl Collector {
    async fn collect(&mut self, node: &Node) -> Result<()> {
        node.host.nonces.expire(node.env().now());
        // A clean stop drops the WAL, which must not come back.
        let _lock = node.schema_locks.lock_upkeep().await;
        self.trim_wals(node).await?;
        self.delete_files(node).await?;
        node.catalog.checkpoint_if_due().await?;
        if !self.has_swept {
            self.sweep(node).await?;
            self.has_swept = true;
        }
        Ok(())
    }

    async fn trim_wals(&mut self, node: &Node) -> Result<()> {
        // Read first: a record before this point was already pinned by its region.
        let (mut floor, mut weight) = (node.host.wal.acknowledged(), node.host.wal.weight());
        let mut needs_old_wals = false;
        for unflushed in node.regions().iter().map(|region| region.unflushed()) {
            needs_old_wals |= unflushed.is_replayed;
            if let Some(record) = unflushed.first_record {
                (floor, weight) = (floor.min(record.position), weight.min(record.weight));
            }
        }
        let old: Vec<_> = node.catalog.state().wals.range(..node.wal.boot).map(|(_, wal)| *wal).collect();
        if !needs_old_wals && !old.is_empty() {
            node.catalog.commit(old.iter().map(|wal| Change::DropWal(wal.boot)).collect()).await?;
            self.wals.extend(old);
        }
        while let Some(wal) = self.wals.last() {
            node.wal_place(*wal).delete_before(None).await?;
            self.wals.pop();
        }
        if weight >= self.floor_weight + FLOOR_STEP_WEIGHT {
            node.catalog.commit(vec![Change::PutWal(Wal { floor: floor.0, ..node.wal })]).await?;
            node.wal_place(node.wal).delete_before(Some(floor)).await?;
            self.floor_weight = weight;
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

    /// Finds what earlier starts wrote and never committed, or let go of and never deleted.
    async fn sweep(&mut self, node: &Node) -> Result<()> {
        let (storage, boot) = (node.host.storage.clone(), node.wal.boot);
        let list = move || Ok((storage.list(DATA_FOLDER)?, list_numbered(&*storage, WAL_FOLDER)?));
        let listed: Result<_> = node.env().blocking(list).await;
        let (files, wals) = listed?;
        let names: Vec<_> = {
            let state = node.catalog.state();
            let dropped = wals.iter().filter(|(old, _)| *old < boot && !state.wals.contains_key(old));
            self.wals.extend(dropped.map(|(boot, _)| Wal { boot: *boot, ..Wal::default() }));
            let released = self.files.iter().chain(state.released()).map(|file| &*file.name);
            let known: HashSet<&str> = state.regions().flat_map(|region| region.file_names()).chain(released).collect();
            let old = files.iter().filter(|file| Host::boot_of_file(&file.name).is_some_and(|writer| writer < boot));
            old.map(|file| format!("{DATA_FOLDER}/{}", file.name)).filter(|name| !known.contains(&**name)).collect()
        };
        node.garbage_made.notify_one();
        let storage = node.host.storage.clone();
        node.env().blocking(move || storage.delete(&names)).await
    }
}
