//! A running server's share of the database: the catalog that it owns, its WAL, and its open regions.

mod bulk_load;
mod collector;
mod compactor;
mod flusher;
mod growth;
mod imports;
mod lease;
mod namespaces;
mod normalizer;
mod online;
mod recovery;
mod regions;
mod schema_locks;
mod snapshots;
mod space;
mod start;
mod system_tables;
mod tables;
#[cfg(test)]
mod tests;

use std::{
    num::NonZero,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use hbase_protos as pb;
pub use imports::IMPORT_FOLDER;
pub use lease::TERM as LEASE_TERM;
pub use normalizer::NormalizerSettings;
use tokio::sync::{Notify, Semaphore, watch};

use self::{
    collector::Collection, compactor::Compactions, lease::Lease, online::Online, schema_locks::SchemaLocks,
    system_tables::SystemTables,
};
use crate::{
    catalog::{self, Catalog, Change, Cluster, Switch, Switched, Wal},
    cell::Escaped,
    env::Env,
    error::{Error, Result},
    log::{Log, LogPlace},
    region::{Host, Memory, Region},
    schema::{RegionInfo, TableDefaults, TableName},
    storage::{DiskCache, ExternalRoots, Storage, WAL_FOLDER, numbered},
};

/// How long a fenced server looks for its successor's first commit.
const SUCCESSOR_PATIENCE: Duration = Duration::from_secs(3);
const SUCCESSOR_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct NodeOptions {
    /// Where clients are told to find us.
    pub host_name: String,
    pub port: u16,
    pub memory: Memory,
    pub defaults: TableDefaults,
    /// Whether the WAL on a disk is synced before every acknowledgement, or only for writes that ask for `FSYNC_WAL`.
    pub syncs_wal: bool,
    /// Where the WAL goes, unless beside the data.
    pub wal: Option<Arc<dyn Storage>>,
    /// The most frames that a WAL in a bucket sends.
    pub wal_puts_per_second: NonZero<u32>,
    pub disk_cache: Option<Arc<DiskCache>>,
    pub external_roots: ExternalRoots,
}

pub struct Node {
    pub catalog: Catalog,
    pub host: Arc<Host>,
    pub name: pb::ServerName,
    pub external_roots: ExternalRoots,
    wal: Wal,
    load_turns: Semaphore,
    /// By encoded name, in an order that a seed can reproduce.
    online: Online,
    compactions: Compactions,
    system: SystemTables,
    layout_changed: watch::Sender<()>,
    schema_locks: SchemaLocks,
    last_region_id: AtomicU64,
    lease: Lease,
    garbage_made: Notify,
    collection: Collection,
}

impl Node {
    /// Flushes every region, so that the next start has nothing to replay and no one to wait for.
    pub async fn stop(&self) -> Result<()> {
        self.lease.give_up();
        self.schema_locks.lock_for_good().await;
        self.quiesce(&self.regions()).await?;
        self.online.write().clear();
        let cluster = self.catalog.state().cluster.clone();
        let wals: Vec<_> = self.catalog.state().wals.values().copied().collect();
        let mut changes: Vec<_> = wals.iter().map(|wal| Change::DropWal(wal.boot)).collect();
        changes.push(Change::Cluster(Cluster { is_serving: false, ..cluster }));
        self.catalog.commit(changes).await?;
        for wal in wals {
            self.wal_place(wal).delete_before(None).await?;
        }
        Ok(())
    }

    /// Waits until it has been fenced, or a sync has failed. The process must then end.
    pub async fn failed(&self) -> Error {
        let error = tokio::select! {
            biased;
            error = self.catalog.failed() => error,
            error = self.host.wal.failed() => error,
        };
        self.lease.give_up();
        self.host.wal.fail(error.clone());
        error
    }

    /// The address of the server that has fenced this one, or of a later one.
    pub async fn successor(&self) -> Option<String> {
        let find = async {
            loop {
                match catalog::peek(self.env().clone(), self.host.storage.clone()).await {
                    Ok(state) if state.cluster.boot > self.wal.boot => return state.cluster.server,
                    _ => self.env().sleep(SUCCESSOR_PAUSE).await,
                }
            }
        };
        self.env().timeout(SUCCESSOR_PATIENCE, find).await.filter(|server| !server.is_empty())
    }

    pub fn env(&self) -> &Env {
        &self.host.env
    }

    pub fn cluster_id(&self) -> String {
        self.catalog.state().cluster.id.clone()
    }

    /// Fails unless what this server holds is sure to be the newest state.
    pub fn check_lease(&self) -> Result<()> {
        self.lease.check(self.env())
    }

    /// An open region, by its name or its encoded name.
    pub fn region(&self, name: &[u8]) -> Result<Arc<Region>> {
        self.check_lease()?;
        let encoded_name = RegionInfo::encoded_part(name);
        let region = self.online.read().get(encoded_name).cloned();
        let not_serving = || Error::NotServingRegion(format!("{:.500}", Escaped(name).to_string()));
        region.or_else(|| self.system_region(encoded_name)).or_else(|| self.primary_of(name)).ok_or_else(not_serving)
    }

    /// Reads that are sent to a replica get the primary's answer.
    fn primary_of(&self, name: &[u8]) -> Option<Arc<Region>> {
        let (primary, replica) = RegionInfo::replica_named(name)?;
        self.online.read().get(RegionInfo::encoded_part(&primary)).filter(|it| replica < it.table.replicas).cloned()
    }

    /// The open regions, other than those of system tables.
    pub fn regions(&self) -> Vec<Arc<Region>> {
        self.online.read().values().cloned().collect()
    }

    pub fn all_regions(&self) -> Vec<Arc<Region>> {
        [&self.regions(), self.system_regions()].concat()
    }

    pub fn regions_of(&self, table: &TableName) -> Vec<Arc<Region>> {
        let (state, online) = (self.catalog.state(), self.online.read());
        let stored = state.tables.get(table).into_iter().flat_map(|table| table.regions.values());
        let open = stored.filter_map(|region| online.get(region.info.encoded_name()));
        open.chain(self.system_region_of(table)).cloned().collect()
    }

    /// Changes whenever a table or its regions do.
    pub fn watch_layout(&self) -> watch::Receiver<()> {
        self.layout_changed.subscribe()
    }

    /// Says whether it was on.
    pub async fn set_switch(&self, switch: Switch, is_on: bool) -> Result<bool> {
        let was_on = self.catalog.state().is_on(switch);
        self.catalog.commit(vec![Change::Switch(Switched { switch: switch.into(), is_on })]).await?;
        Ok(was_on)
    }

    fn wal_place(&self, wal: Wal) -> LogPlace {
        wal_place(self.env(), &(Arc::new(self.host.wal_space.clone()) as _), wal)
    }
}

/// Records a WAL and its floor. The frame at the floor is first made sure of, so that recovery can take its absence for
/// damage, and not for a WAL that was never written to.
async fn commit_wal(catalog: &Catalog, log: &Log, wal: Wal) -> Result<()> {
    log.wait_for(log.append(true, |_| ()).position).await?;
    catalog.commit(vec![Change::PutWal(wal)]).await
}

pub fn wal_place(env: &Env, storage: &Arc<dyn Storage>, wal: Wal) -> LogPlace {
    LogPlace { env: env.clone(), storage: storage.clone(), folder: numbered(WAL_FOLDER, wal.boot), id: wal.id }
}
