//! A running server's share of the database: its WAL, its open regions, and the catalog, which one node writes.
//!
//! A lone server is a cluster of one. Its master posts errands to itself, and needs no etcd to know who is alive.

mod balancer;
mod bulk_load;
mod collector;
mod compactor;
mod errands;
mod flusher;
mod gateway;
mod growth;
mod imports;
mod join;
mod lease;
mod meta_rows;
mod namespaces;
mod normalizer;
mod online;
mod overseer;
mod policy_rows;
mod protocol;
mod recovery;
mod regions;
mod reign;
mod relay;
mod schema_locks;
mod snapshots;
mod space;
mod start;
mod steward;
mod stop;
mod system_tables;
mod tables;
#[cfg(test)]
mod tests;
mod uplink;

use std::{
    num::NonZero,
    sync::{Arc, OnceLock, atomic::AtomicU64},
};

use futures_util::FutureExt;
pub use imports::IMPORT_FOLDER;
pub use join::ClusterOptions;
pub use lease::TERM as LEASE_TERM;
pub use normalizer::NormalizerSettings;
pub use protocol::METHOD as CLUSTER_METHOD;
pub use relay::METHOD as RELAY_METHOD;
pub use system_tables::Features;
use tokio::sync::{Notify, Semaphore, watch};

use self::{
    collector::Collection,
    compactor::Compactions,
    errands::{Board, Duty, Errand},
    lease::Lease,
    online::Online,
    reign::Reign,
    schema_locks::SchemaLocks,
    system_tables::SystemTables,
    uplink::Uplink,
};
use crate::{
    catalog::{Catalog, Change, Member, Switch, Switched, Wal},
    env::{Bell, Env},
    error::Result,
    log::LogPlace,
    region::{Host, Memory},
    schema::TableDefaults,
    storage::{DiskCache, ExternalRoots, Storage, WAL_FOLDER, numbered},
};

#[derive(Clone)]
pub struct NodeOptions {
    /// Where clients are told to find us.
    pub host_name: String,
    pub port: u16,
    pub info_port: u16,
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
    /// Absent for a lone server.
    pub cluster: Option<ClusterOptions>,
    /// Whether a lone server may take the storage from a cluster.
    pub may_end_cluster: bool,
}

pub struct Node {
    pub catalog: Catalog,
    pub host: Arc<Host>,
    /// As it was when it joined.
    pub member: Member,
    pub external_roots: ExternalRoots,
    wal: Wal,
    wal_location: Option<String>,
    uplink: Option<Uplink>,
    reign: OnceLock<Reign>,
    board: Board,
    /// Rung when the catalog, the board or etcd's list of nodes has changed.
    bell: Bell,
    load_turns: Semaphore,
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
    pub fn env(&self) -> &Env {
        &self.host.env
    }

    pub fn cluster_id(&self) -> String {
        self.catalog.state().cluster.id.clone()
    }

    pub fn boot(&self) -> u64 {
        self.member.boot
    }

    pub fn is_clustered(&self) -> bool {
        self.uplink.is_some()
    }

    /// Changes whenever a table, its regions or the members do.
    pub fn watch_layout(&self) -> watch::Receiver<()> {
        self.layout_changed.subscribe()
    }

    /// Says whether it was on.
    pub async fn set_switch(&self, switch: Switch, is_on: bool) -> Result<bool> {
        let was_on = self.catalog.state().is_on(switch);
        self.catalog.commit(vec![Change::Switch(Switched { switch: switch.into(), is_on })]).await?;
        Ok(was_on)
    }

    /// For changes of rights and quotas: returns once every node goes by them, or has been buried.
    pub async fn commit_everywhere(&self, changes: Vec<Change>) -> Result<()> {
        self.catalog.commit(changes).await?;
        // A node gets an errand only with the commits made before it.
        self.ask_every_member(&Errand::new(Duty::Open, Vec::new())).await.map(drop)
    }

    fn wal_place(&self, wal: Wal) -> LogPlace {
        wal_place(self.env(), &(Arc::new(self.host.wal_space.clone()) as _), wal)
    }

    /// Records its WAL and the floor. The frame at the floor is first made sure of, so that recovery can take its
    /// absence for damage, and not for a WAL that was never written to.
    async fn commit_wal(&self, wal: Wal) -> Result<()> {
        let log = &self.host.wal;
        log.wait_for(log.append(true, |_| ()).position).await?;
        self.commit(vec![Change::PutWal(wal)]).await
    }

    /// The task ends if the node fails.
    fn spawn(self: &Arc<Self>, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn_vital(task.map(Ok));
    }

    /// And the node fails if the task does.
    fn spawn_vital(self: &Arc<Self>, task: impl Future<Output = Result<()>> + Send + 'static) {
        let node = self.clone();
        self.env()
            .spawn(async move { node.unless_failed(task).await.flatten().unwrap_or_else(|error| node.fail(error)) });
    }
}

pub fn wal_place(env: &Env, storage: &Arc<dyn Storage>, wal: Wal) -> LogPlace {
    LogPlace { env: env.clone(), storage: storage.clone(), folder: numbered(WAL_FOLDER, wal.boot), id: wal.id }
}
