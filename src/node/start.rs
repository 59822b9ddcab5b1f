//! Takes the storage over, replays what the last owner left in its WAL, and starts the work in the background.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use hbase_protos as pb;
use tokio::sync::{Notify, Semaphore, watch};

use super::{
    Node, NodeOptions, WAL_FOLDER, collector::Leftovers, commit_wal, lease::Lease, system_tables::SystemTables,
    wal_place,
};
use crate::{
    catalog::{Catalog, Change, Cluster, State, Wal},
    env::Env,
    error::{Error, Result},
    log::{Log, LogOptions, Position},
    region::{Host, Stores},
    storage::{self, Backoff, DataFiles, Space, Storage, list_numbered, persist},
};

/// Enough to keep to the default pace while a PUT takes 100 ms.
const WAL_FRAMES_IN_FLIGHT: usize = 8;
/// How many bulk loads copy files at once. Each holds some megabytes.
const LOADS_AT_ONCE: usize = 4;

impl Node {
    pub async fn start(env: Env, storage: Arc<dyn Storage>, options: NodeOptions) -> Result<Arc<Self>> {
        let spaces: Vec<_> = [storage].into_iter().chain(options.wal.clone()).map(Space::new).collect();
        let (data, wal, is_remote) = (spaces[0].clone(), spaces.get(1).cloned(), spaces[0].disk().is_none());
        // A wrong address or permission must show now, before anyone is fenced, and not be waited out.
        let claim = move || {
            storage::claim(&data).and_then(|()| data.survey(0))?;
            wal.map_or(Ok(()), |wal| storage::claim_wal(&wal, &data.location()).and_then(|()| wal.survey(0)))
        };
        env.blocking(claim).await?;
        for space in &spaces {
            storage::check_races(&env, Arc::new(space.clone())).await?;
        }
        if is_remote {
            env.allow_waiting_reads(options.memory.remote_reads());
        }
        let mut backoff = Backoff::default();
        loop {
            // To the storage, an attempt that fails is a crash.
            match Self::take_over(&env, &spaces, options.clone()).await {
                Err(error @ Error::Storage { .. }) if is_remote => {
                    backoff.wait(&env, "the start is waiting", &error).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// `spaces` are that of the data, and that of the WAL if it is elsewhere.
    async fn take_over(env: &Env, spaces: &[Space], options: NodeOptions) -> Result<Arc<Self>> {
        let (space, wal_space) = (&spaces[0], &spaces[spaces.len() - 1]);
        let (storage, wal_storage): (Arc<dyn Storage>, Arc<dyn Storage>) =
            (Arc::new(space.clone()), Arc::new(wal_space.clone()));
        let wal_location = options.wal.as_ref().map(|wal| wal.location());
        let (catalog, wal_boots) = open_catalog(env, &storage, &wal_storage, wal_location.as_deref()).await?;
        let last = catalog.state().cluster.clone();
        let lease = Lease::new(env, &*storage, last.is_serving);

        let (data, last_boot) = (storage.clone(), last.boot);
        let leftovers = env.blocking(move || Leftovers::list(&*data, wal_boots, last_boot));
        let leftovers = unless_fenced(&catalog, leftovers.await).await?;

        let wal = Wal { boot: last.boot + 1, id: env.random(), floor: 0 };
        let id = if last.id.is_empty() { random_uuid(env) } else { last.id.clone() };
        let server = format!("{}:{}", options.host_name, options.port);
        let cluster = Cluster { id: id.clone(), boot: wal.boot, is_serving: true, server, wal_location, ..last };
        catalog.commit(vec![Change::Cluster(cluster)]).await?;
        let log_options = LogOptions {
            always_sync: options.syncs_wal,
            frames_in_flight: WAL_FRAMES_IN_FLIGHT,
            frame_interval: Duration::from_secs(1) / options.wal_puts_per_second.get(),
        };
        let log = Log::start(wal_place(env, &wal_storage, wal), Position(0), log_options);
        commit_wal(&catalog, &log, wal).await?;

        let (memory, cache) = (options.memory, options.disk_cache.map(|cache| (cache, id)));
        let files = DataFiles::new(env, storage, memory.transfer_bytes() / 2, cache);
        let stores = Stores { space: space.clone(), wal_space: wal_space.clone(), files };
        let host = Arc::new(Host::new(env.clone(), stores, log, wal.boot, memory, options.defaults));
        let (port, start_code) = (Some(options.port.into()), Some(env.now().cast_unsigned()));
        let (schema_locks, online, compactions, collection) = Default::default();
        let node = Arc::new(Self {
            schema_locks,
            last_region_id: AtomicU64::new(last.last_region_id),
            catalog,
            system: SystemTables::new(&host),
            host,
            name: pb::ServerName { host_name: options.host_name, port, start_code },
            external_roots: options.external_roots,
            wal,
            load_turns: Semaphore::new(LOADS_AT_ONCE),
            online,
            compactions,
            layout_changed: watch::Sender::new(()),
            lease,
            garbage_made: Notify::new(),
            collection,
        });
        unless_fenced(&node.catalog, node.recover().await).await?;
        node.lease.acquire(&node).await?;
        for space in spaces.iter().filter(|space| space.disk().is_some()) {
            env.spawn(node.clone().run_space_watch(space.clone()));
        }
        env.spawn(node.clone().run_flusher());
        env.spawn(node.clone().run_compactor());
        env.spawn(node.clone().run_surveyor());
        env.spawn(node.clone().run_collector(leftovers));
        Ok(node)
    }
}

/// Takes the catalog over only if the WALs that it names are at hand, and says which WALs are.
async fn open_catalog(
    env: &Env,
    storage: &Arc<dyn Storage>,
    wal_storage: &Arc<dyn Storage>,
    wal_location: Option<&str>,
) -> Result<(Catalog, Vec<u64>)> {
    let list =
        |storage: &dyn Storage| Ok(list_numbered(storage, WAL_FOLDER)?.into_iter().map(|(boot, _)| boot).collect());
    let mut boots: Vec<_> = persist(env, wal_storage, list).await?;
    loop {
        let admit = |state: &State| check_wal_is_at_hand(state, wal_location, &boots);
        let opened = Catalog::open(env.clone(), storage.clone(), &admit).await;
        let Err(refusal @ Error::CannotStart(_)) = opened else { return Ok((opened?, boots)) };
        // Another server may have begun its WAL since the listing.
        let again = persist(env, wal_storage, list).await?;
        if again == boots {
            return Err(refusal);
        }
        boots = again;
    }
}

/// `boots` are those of the WALs at `location`. A WAL at another address could be an old copy, which would read as
/// one that simply ends, and the same address may be another machine's disk.
fn check_wal_is_at_hand(state: &State, location: Option<&str>, boots: &[u64]) -> Result<()> {
    let recorded = state.cluster.wal_location.as_deref();
    let are_listed = || location.is_none() || state.wals.keys().all(|boot| boots.contains(boot));
    if state.wals.is_empty() || (recorded == location && are_listed()) {
        return Ok(());
    }
    let option = recorded.map_or("no --wal".into(), |recorded| format!("--wal {recorded}"));
    Err(Error::CannotStart(format!(
        "the server {} ran with {option} and has not stopped cleanly, and its WAL is not in {}. Start where that WAL \
         is, with {option}; a clean stop then frees the choice. If it is lost, run `grampus verify --salvage` with the same option",
        state.cluster.server,
        location.unwrap_or("the storage itself")
    )))
}

/// What a later owner has written or deleted looks like damage.
async fn unless_fenced<T>(catalog: &Catalog, outcome: Result<T>) -> Result<T> {
    if matches!(outcome, Err(Error::Corrupt { .. })) {
        catalog.confirm_ownership().await?;
    }
    outcome
}

/// Of version 4.
fn random_uuid(env: &Env) -> String {
    let (high, low) = (env.random() & !0xf000 | 0x4000, env.random() >> 2 | 1 << 63);
    let (high, low) = (format!("{high:016x}"), format!("{low:016x}"));
    [&high[..8], &high[8..12], &high[12..], &low[..4], &low[4..]].join("-")
}
