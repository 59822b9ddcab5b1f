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
mod system_tables;
mod tables;
#[cfg(test)]
mod tests;

use std::sync::{Arc, atomic::AtomicU64};

use hbase_protos as pb;
pub use imports::IMPORT_FOLDER;
pub use lease::TERM as LEASE_TERM;
pub use normalizer::NormalizerSettings;
use tokio::sync::{Notify, Semaphore, watch};

use self::{
    collector::{Collection, Leftovers},
    compactor::Compactions,
    lease::Lease,
    online::Online,
    schema_locks::SchemaLocks,
    system_tables::SystemTables,
};
use crate::{
    catalog::{Catalog, Change, Cluster, Switch, Switched, Wal},
    cell::Escaped,
    env::Env,
    error::{Error, Result},
    log::{Log, LogOptions, LogPlace, Position},
    region::{Host, Memory, Region},
    schema::{RegionInfo, TableDefaults, TableName},
    storage::{self, ExternalRoots, Space, Storage, numbered},
};

/// More would only make frames smaller, and each is a request to pay for.
const WAL_FRAMES_IN_FLIGHT: usize = 4;
/// How many bulk loads copy files at once. Each holds some megabytes.
const LOADS_AT_ONCE: usize = 4;

#[derive(Clone, Debug)]
pub struct NodeOptions {
    /// Where clients are told to find us.
    pub host_name: String,
    pub port: u16,
    pub memory: Memory,
    pub defaults: TableDefaults,
    /// Whether the WAL on a disk is synced before every acknowledgement, or only for writes that ask for `FSYNC_WAL`.
    pub syncs_wal: bool,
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
    /// Takes the storage over, replays what the last owner left in its WAL, and starts the work in the background.
    pub async fn start(env: Env, storage: Arc<dyn Storage>, options: NodeOptions) -> Result<Arc<Self>> {
        let space = Space::new(storage);
        let (storage, claimed): (Arc<dyn Storage>, _) = (Arc::new(space.clone()), space.clone());
        env.blocking(move || storage::claim(&claimed).and_then(|()| claimed.survey(0))).await?;
        let catalog = Catalog::open(env.clone(), storage.clone()).await?;
        let last = catalog.state().cluster.clone();
        let lease = Lease::new(&env, &*storage, last.is_serving);

        let (listed, last_boot) = (storage.clone(), last.boot);
        let leftovers = env.blocking(move || Leftovers::list(&*listed, last_boot)).await?;

        let wal = Wal { boot: last.boot + 1, id: env.random(), floor: 0 };
        let id = if last.id.is_empty() { random_uuid(&env) } else { last.id.clone() };
        catalog.commit(vec![Change::Cluster(Cluster { id, boot: wal.boot, is_serving: true, ..last })]).await?;
        let log_options = LogOptions { always_sync: options.syncs_wal, frames_in_flight: WAL_FRAMES_IN_FLIGHT };
        let log = Log::start(wal_place(&env, &storage, wal), Position(0), log_options);
        commit_wal(&catalog, &log, wal).await?;

        let host = Arc::new(Host::new(env.clone(), space, log, wal.boot, options.memory, options.defaults));
        let (port, start_code) = (Some(options.port.into()), Some(env.now().cast_unsigned()));
        let node = Arc::new(Self {
            schema_locks: SchemaLocks::default(),
            last_region_id: AtomicU64::new(last.last_region_id),
            catalog,
            system: SystemTables::new(&host),
            host,
            name: pb::ServerName { host_name: options.host_name, port, start_code },
            external_roots: options.external_roots,
            wal,
            load_turns: Semaphore::new(LOADS_AT_ONCE),
            online: Online::default(),
            compactions: Compactions::default(),
            layout_changed: watch::Sender::new(()),
            lease,
            garbage_made: Notify::new(),
            collection: Collection::default(),
        });
        node.recover().await?;
        node.lease.acquire(&node).await?;
        if storage.disk().is_some() {
            env.spawn(node.clone().run_space_watch());
        }
        env.spawn(node.clone().run_flusher());
        env.spawn(node.clone().run_compactor());
        env.spawn(node.clone().run_surveyor());
        env.spawn(node.clone().run_collector(leftovers));
        Ok(node)
    }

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
        wal_place(self.env(), &self.host.storage, wal)
    }
}

pub const WAL_FOLDER: &str = "wal";

/// Records a WAL and its floor. The frame at the floor is first made sure of, so that recovery can take its absence for
/// damage, and not for a WAL that was never written to.
async fn commit_wal(catalog: &Catalog, log: &Log, wal: Wal) -> Result<()> {
    log.wait_for(log.append(true, |_| ()).position).await?;
    catalog.commit(vec![Change::PutWal(wal)]).await
}

pub fn wal_place(env: &Env, storage: &Arc<dyn Storage>, wal: Wal) -> LogPlace {
    LogPlace { env: env.clone(), storage: storage.clone(), folder: numbered(WAL_FOLDER, wal.boot), id: wal.id }
}

/// Of version 4.
fn random_uuid(env: &Env) -> String {
    let (high, low) = (env.random() & !0xf000 | 0x4000, env.random() >> 2 | 1 << 63);
    let (high, low) = (format!("{high:016x}"), format!("{low:016x}"));
    [&high[..8], &high[8..12], &high[12..], &low[..4], &low[4..]].join("-")
}
