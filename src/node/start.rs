//! Takes the storage over, or joins the cluster that has it, and starts the work in the background.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use hbase_protos as pb;
use tokio::sync::{Semaphore, watch};

use super::{
    Node, NodeOptions,
    errands::{Board, Duty},
    join::{enrol, join},
    lease::Lease,
    reign::{Bid, Reign, unless_fenced},
    system_tables::SystemTables,
    uplink::Uplink,
    wal_place,
};
use crate::{
    catalog::{Catalog, Member, Wal},
    env::{Bell, Env},
    error::{Error, Result},
    log::{Log, LogOptions, Position},
    region::{Host, Stores},
    storage::{self, Backoff, DataFiles, Space, Storage},
};

/// Enough to keep to the default pace while a PUT takes 100 ms.
const WAL_FRAMES_IN_FLIGHT: usize = 8;
/// How many bulk loads copy files at once. Each holds some megabytes.
const LOADS_AT_ONCE: usize = 4;

/// One try at a start.
struct Start<'a> {
    env: &'a Env,
    /// That of the data, and that of the WAL if it is elsewhere.
    spaces: &'a [Space],
    options: NodeOptions,
    catalog: Catalog,
    bell: Bell,
    member: Member,
}

impl Node {
    /// A lone server returns with every region open. A cluster's node returns at once, and is given its regions later.
    pub async fn start(env: Env, storage: Arc<dyn Storage>, options: NodeOptions) -> Result<Arc<Self>> {
        let spaces: Vec<_> = [storage].into_iter().chain(options.wal.clone()).map(Space::new).collect();
        let (is_remote, mut backoff) = (spaces[0].disk().is_none(), Backoff::default());
        let has_served = options.cluster.as_ref().is_some_and(|cluster| cluster.former_epoch.is_some());
        // A wrong address or permission must show now, before anyone is fenced, and not be waited out.
        while let Err(error) = claim(&env, &spaces).await {
            if !has_served || !matches!(error, Error::Storage { .. }) {
                return Err(error);
            }
            backoff.wait(&env, "the start is waiting", &error).await;
        }
        if is_remote {
            env.allow_waiting_reads(options.memory.remote_reads());
        }
        loop {
            let start = Start::new(&env, &spaces, options.clone());
            let outcome = if options.cluster.is_some() { start.in_cluster().await } else { start.alone().await };
            // To the storage, an attempt that fails is a crash.
            let Err(error) = outcome else { return outcome };
            match error {
                Error::Storage { .. } if is_remote => {}
                Error::Fenced(_) | Error::Expelled(_) | Error::NotMaster(_) if options.cluster.is_some() => {}
                _ => return Err(error),
            }
            backoff.wait(&env, "the start is waiting", &error).await;
        }
    }

    /// If `prepare` fails, so does the node, and its tasks end.
    async fn come_up(
        self: Arc<Self>,
        reign: Option<Reign>,
        prepare: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<Arc<Self>> {
        self.spawn(self.clone().run_steward());
        match reign {
            Some(reign) => self.crown(reign),
            None => self.start_following(),
        }
        let come_up = async {
            self.commit_wal(self.wal).await?;
            prepare().await?;
            self.acquire_lease().await
        };
        self.unless_failed(come_up).await.flatten().inspect_err(|error| self.fail(error.clone()))?;
        self.spawn(self.clone().run_flusher());
        self.spawn(self.clone().run_compactor());
        self.spawn(self.clone().run_surveyor());
        self.spawn(self.clone().run_collector());
        Ok(self)
    }
}

impl<'a> Start<'a> {
    fn new(env: &'a Env, spaces: &'a [Space], options: NodeOptions) -> Self {
        let (port, start_code) = (Some(options.port.into()), Some(env.now().cast_unsigned()));
        let name = pb::ServerName { host_name: options.host_name.clone(), port, start_code };
        let (member, bell) =
            (Member { name, info_port: options.info_port.into(), ..Member::default() }, Bell::default());
        let catalog = Catalog::new(env.clone(), Arc::new(spaces[0].clone()), bell.clone());
        Self { env, spaces, options, catalog, bell, member }
    }

    async fn alone(self) -> Result<Arc<Node>> {
        let (reign, boot, last) = self.bid(None).win().await?;
        let (lease, spaces) = (Lease::new(self.env, &self.spaces[0], last.is_serving), self.spaces);
        let node = self.build(boot, lease, None);
        let open_all = async || {
            let regions: Vec<_> = node.catalog.state().servable_regions().map(|region| region.info.clone()).collect();
            unless_fenced(&node.catalog, node.dispatch(Duty::Open, &regions).await.map(drop)).await
        };
        node.clone().come_up(Some(reign), open_all).await?;
        for space in spaces.iter().filter(|space| space.disk().is_some()) {
            node.spawn(node.clone().run_space_watch(space.clone()));
        }
        Ok(node)
    }

    async fn in_cluster(mut self) -> Result<Arc<Node>> {
        let (options, data) = (self.options.cluster.clone().expect("it was checked"), self.storage(0));
        let uplink = enrol(self.env, &self.bell, &self.catalog, &data, &self.member.address(), &options).await?;
        let membership = uplink.membership.clone();
        self.member.seat = Some(membership.seat);
        let start = async {
            let (boot, reign) = tokio::select! {
                biased;
                error = membership.lost() => return Err(error),
                joined = join(&uplink, &self.bell, self.bid(Some(&uplink))) => joined?,
            };
            let lease = Lease::new(self.env, &*data, false);
            self.build(boot, lease, Some(uplink)).come_up(reign, async || Ok(())).await
        };
        let outcome = start.await;
        if outcome.is_err() {
            membership.resign().await;
        }
        outcome
    }

    fn bid<'b>(&'b self, uplink: Option<&'b Uplink>) -> Bid<'b> {
        Bid {
            env: self.env,
            catalog: &self.catalog,
            data: self.storage(0),
            wals: self.storage(self.spaces.len() - 1),
            wal_location: self.options.wal.as_ref().map(|wal| wal.location()),
            member: self.member.clone(),
            membership: uplink.map(|uplink| &*uplink.membership),
            former_epoch: self.options.cluster.as_ref().and_then(|cluster| cluster.former_epoch),
            may_end_cluster: self.options.may_end_cluster,
        }
    }

    fn storage(&self, index: usize) -> Arc<dyn Storage> {
        Arc::new(self.spaces[index].clone())
    }

    fn build(self, boot: u64, lease: Lease, uplink: Option<Uplink>) -> Arc<Node> {
        let (data, wals) = (self.storage(0), self.storage(self.spaces.len() - 1));
        let Self { env, spaces, options, catalog, bell, member } = self;
        let wal = Wal { boot, id: env.random(), ..Wal::default() };
        let log_options = LogOptions {
            always_sync: options.syncs_wal,
            frames_in_flight: WAL_FRAMES_IN_FLIGHT,
            frame_interval: Duration::from_secs(1) / options.wal_puts_per_second.get(),
        };
        let log = Log::start(wal_place(env, &wals, wal), Position(0), log_options);
        let cache = options.disk_cache.map(|cache| (cache, catalog.state().cluster.id.clone()));
        let files = DataFiles::new(env, data, options.memory.transfer_bytes() / 2, cache);
        let stores = Stores { space: spaces[0].clone(), wal_space: spaces[spaces.len() - 1].clone(), files };
        let host = Arc::new(Host::new(env.clone(), stores, log, boot, options.memory, options.defaults));
        let (schema_locks, online, compactions, collection, last_region_id, garbage_made) = Default::default();
        Arc::new(Node {
            catalog,
            system: SystemTables::new(&host),
            host,
            member: Member { boot, ..member },
            external_roots: options.external_roots,
            wal,
            wal_location: options.wal.map(|wal| wal.location()),
            uplink,
            reign: OnceLock::new(),
            board: Board::new(boot, bell.clone()),
            bell,
            load_turns: Semaphore::new(LOADS_AT_ONCE),
            online,
            compactions,
            layout_changed: watch::Sender::new(()),
            schema_locks,
            last_region_id,
            lease,
            garbage_made,
            collection,
        })
    }
}

async fn claim(env: &Env, spaces: &[Space]) -> Result<()> {
    let (data, wal) = (spaces[0].clone(), spaces.get(1).cloned());
    let claim = move || {
        storage::claim(&data).and_then(|()| data.survey(0))?;
        wal.map_or(Ok(()), |wal| storage::claim_wal(&wal, &data.location()).and_then(|()| wal.survey(0)))
    };
    env.blocking(claim).await?;
    for space in spaces {
        storage::check_races(env, Arc::new(space.clone())).await?;
    }
    Ok(())
}
