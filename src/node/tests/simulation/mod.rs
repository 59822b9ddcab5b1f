//! Real servers under clients and faults, all drawn from one seed, beside a model of what has been promised.
//!
//! `SIMULATION_SEEDS=5..6` runs only that seed. Lone servers and a cluster each play it.

mod clients;
mod fabric;
mod faults;
mod model;

use std::{hash::BuildHasher, ops::Range, panic::catch_unwind, sync::atomic::Ordering::Relaxed};

use indicatif::ProgressBar;
use parking_lot::Mutex;

use self::{
    fabric::{Fabric, Former},
    model::{Model, ROWS},
};
use super::*;
use crate::{
    catalog::Standing,
    cluster::simulated::SimulatedEtcd,
    env::{
        Flaw,
        simulated::{Process, plant},
    },
    verify::verify,
};

const FAULTS: usize = 4;
const NODES: usize = 3;
/// Nothing takes this long, unless it is stuck.
const PATIENCE: Duration = Duration::from_secs(600);

struct World {
    /// That of the clients, which never fail.
    env: Env,
    data: Simulated,
    wal: Option<Simulated>,
    model: Mutex<Model>,
    processes: Mutex<Vec<Process>>,
    /// Each that has come to serve, in that order. It may have died since.
    servers: Mutex<Vec<Server>>,
    /// Present for a cluster.
    fabric: Option<Fabric>,
    /// The first promise to be broken.
    broken: tokio::sync::SetOnce<String>,
}

#[derive(Clone)]
struct Server {
    process: Process,
    node: Arc<Node>,
}

impl World {
    fn stores(&self) -> impl Iterator<Item = &Simulated> {
        [&self.data].into_iter().chain(&self.wal)
    }

    fn wal_storage(&self) -> Option<Arc<dyn Storage>> {
        self.wal.clone().map(|wal| Arc::new(wal) as _)
    }

    fn require(&self, verdict: Result<(), String>) {
        if let Err(why) = verdict {
            let _ = self.broken.set(format!("at {:?}, {why}", self.env.uptime()));
        }
    }

    fn launch(self: &Arc<Self>) -> Process {
        self.launch_after(None)
    }

    /// Starts a server on a machine whose clock is up to two seconds off. It exits when `serve` would.
    fn launch_after(self: &Arc<Self>, former: Option<Former>) -> Process {
        let process = Process::new(self.env.random(), self.env.now() + (self.env.random() % 4000) as i64 - 2000);
        let port = {
            let mut processes = self.processes.lock();
            processes.push(process.clone());
            processes.len() as u16
        };
        let (world, own) = (self.clone(), process.clone());
        process.env.spawn(async move {
            match world.serve(&own, port, former).await {
                Ok(()) | Err(Error::Fenced(_) | Error::Storage { .. } | Error::DiskFull(_)) => own.kill(),
                Err(Error::CannotStart(why)) if why.contains("with another etcd") => own.kill(),
                Err(error) => world.require(Err(format!("a start failed: {error}"))),
            }
        });
        process
    }

    async fn serve(self: &Arc<Self>, process: &Process, port: u16, former: Option<Former>) -> Result<()> {
        let defaults = TableDefaults { flush_size_bytes: 2 << 10, ..TableDefaults::default() };
        let (cluster, etcd) = self.cluster_options(&process.env, port, former).unzip();
        let options = NodeOptions { defaults, port, cluster, wal: self.wal_storage(), ..options() };
        let node = Node::start(process.env.clone(), Arc::new(self.data.clone()), options).await?;
        self.servers.lock().push(Server { process: process.clone(), node: node.clone() });
        if let Error::Expelled(why) = node.failed().await
            && why.contains("refuses")
        {
            self.require(Err(why));
        }
        // It goes on answering while it looks for its successor.
        process.env.sleep(Duration::from_millis(300)).await;
        let has_stopped =
            node.catalog.state().members.get(&node.boot()).is_some_and(|it| it.standing() == Standing::Leaving);
        if let (Some(epoch), Some(etcd), false) = (node.resign().await, etcd, has_stopped) {
            self.launch_after(Some(Former { etcd, epoch }));
        }
        Ok(())
    }

    fn kill_all(&self) {
        self.processes.lock().iter().for_each(Process::kill);
    }

    /// The latest live one that fits.
    fn server(&self, fits: impl Fn(&Node) -> bool) -> Option<Server> {
        self.servers.lock().iter().rfind(|server| server.process.is_alive() && fits(&server.node)).cloned()
    }

    /// The one with the newest catalog, alive or not.
    fn best_informed(&self) -> Option<Arc<Node>> {
        self.servers.lock().iter().map(|server| &server.node).max_by_key(|node| node.catalog.position()).cloned()
    }

    /// The live server that the catalog names for the row, or without one the master.
    fn route(&self, row: Option<&str>) -> Option<Server> {
        let node = self.best_informed()?;
        let state = node.catalog.state();
        let boot = match row {
            Some(row) => state.servable_regions().find(|region| region.info.contains(row.as_bytes()))?.owner,
            None => state.cluster.master,
        };
        self.server(|node| node.boot() == boot)
    }

    /// Until that is another than this boot.
    async fn wait_for_route(&self, row: Option<&str>, not_boot: u64) -> Server {
        loop {
            if let Some(server) = self.route(row).filter(|server| server.node.boot() != not_boot) {
                return server;
            }
            self.env.sleep(Duration::from_millis(100)).await;
        }
    }

    /// Does a supervisor's job, and returns the master once the table is served.
    async fn supervise(self: &Arc<Self>) -> Server {
        loop {
            let alive = self.processes.lock().iter().filter(|process| process.is_alive()).count();
            (alive..if self.fabric.is_some() { NODES } else { 1 }).for_each(|_| drop(self.launch()));
            if let Some(master) = self.route(Some(ROWS[0])).and(self.route(None)) {
                return master;
            }
            self.env.sleep(Duration::from_millis(300)).await;
        }
    }

    /// Only a server that has been buried may miss a file.
    fn judge(&self, node: &Node, outcome: &Result<()>) {
        let best = self.best_informed().unwrap();
        let state = best.catalog.state();
        if let Err(error) = outcome
            && state.members.contains_key(&node.boot())
            && (matches!(error, Error::Corrupt { .. }) || error.to_string().contains("it is gone"))
        {
            self.require(Err(format!("a call failed: {error}")));
        }
        let gone = state.claims.names().filter(|name| !self.data.has(name)).min().map(str::to_owned);
        self.require(gone.map_or(Ok(()), |name| Err(format!("{name} is live, and has been deleted"))));
    }

    /// Once the faults end, every row can be read and written, and storage holds no damage and no garbage.
    async fn recover(self: &Arc<Self>) {
        for store in self.stores() {
            store.set_trouble(0);
            store.land_late_requests();
        }
        let serve = async |node: Arc<Node>| {
            for row in 0..ROWS.len() {
                clients::get(self, &node, row).await?;
            }
            Ok::<_, Error>(())
        };
        let (reads, count, floors) = self.progress();
        loop {
            self.supervise().await;
            let now = self.progress();
            if now.0 > reads && now.1 > count && (0..ROWS.len()).all(|row| now.2[row] > floors[row]) {
                break;
            }
            self.env.sleep(Duration::from_millis(100)).await;
        }
        self.kill_all();
        self.stores().for_each(Simulated::cut_power);
        // The clients never hear of this one.
        let options = NodeOptions { wal: self.wal_storage(), may_end_cluster: true, ..options() };
        let last_life = async {
            let node = Node::start(self.env.clone(), Arc::new(self.data.clone()), options).await?;
            node.switch_compactions(false);
            serve(node.clone()).await?;
            clients::count(self.clone(), node.clone()).await?;
            let is_garbage = |name: &String| name.starts_with("data/") && !node.catalog.state().claims.contains(name);
            while !node.collect_now().await || self.data.names().iter().any(is_garbage) {}
            node.stop().await?;
            verify(self.env.clone(), Arc::new(self.data.clone()), self.wal_storage(), ProgressBar::hidden()).await
        };
        self.require(match last_life.await {
            Ok(report) if report.damage.is_empty() => Ok(()),
            Ok(report) => Err(report.to_string()),
            Err(error) => Err(format!("the last start failed: {error}")),
        });
    }

    fn describe_stall(&self) -> String {
        let describe = |Server { node, .. }: &Server| {
            (node.boot(), node.is_master(), node.check_lease(), node.host.check_space(), node.regions().len())
        };
        let servers: Vec<_> = self.servers.lock().iter().filter(|it| it.process.is_alive()).map(describe).collect();
        format!("it has not recovered. Its servers are {servers:?}, and {:?}", self.model.lock())
    }

    fn progress(&self) -> (u64, i64, model::Floors) {
        let model = self.model.lock();
        (model.reads, model.count, model.floors())
    }
}

/// Returns a digest of all that happened.
fn simulate(seed: u64, is_cluster: bool) -> Result<u64, String> {
    let (data, wal) = match seed % 8 {
        0..3 if is_cluster => (Medium::Bucket, None),
        0 | 1 => (Medium::Disk, None),
        2 => (Medium::Bucket, Some(Medium::Disk)),
        3 => (Medium::Bucket, Some(Medium::Bucket)),
        _ => (Medium::Bucket, None),
    };
    run(seed, async |env| {
        let mut random = fastrand::Rng::with_seed(env.random());
        let mut store = |medium| {
            let store = Simulated::new(medium, random.u64(..));
            store.set_capacity(64 << 20);
            store.set_trouble([0, 1, 5][random.usize(..3)]);
            store
        };
        let (data, wal, (model, processes, servers, broken)) = (store(data), wal.map(store), Default::default());
        let fabric = is_cluster.then(|| Fabric { etcd: SimulatedEtcd::start(&env).into(), cuts: Mutex::default() });
        let world = Arc::new(World { env: env.clone(), data, wal, model, processes, servers, fabric, broken });
        clients::start(&world);
        let story = async {
            for _ in 0..FAULTS {
                match &world.fabric {
                    Some(fabric) => faults::inflict_on_cluster(&world, fabric, &mut random).await,
                    None => faults::inflict_one(&world, &mut random).await,
                }
            }
            world.recover().await;
        };
        tokio::select! {
            biased;
            _ = world.broken.wait() => {}
            ended = env.timeout(PATIENCE, story) => world.require(ended.ok_or_else(|| world.describe_stall())),
        }
        let digest =
            foldhash::fast::FixedState::default().hash_one((&*world.model.lock(), world.data.names(), env.uptime()));
        // A node's links hold the world.
        world.servers.lock().clear();
        world.broken.get().cloned().map_or(Ok(digest), Err)
    })
}

/// The failures, on all cores. It stops at about the tenth.
fn failures(seeds: Range<u64>, is_cluster: bool) -> Vec<String> {
    let (next, failures) = (AtomicU64::new(seeds.start), Mutex::new(Vec::new()));
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|seed| *seed < seeds.end);
        for seed in seeds.take_while(|_| failures.lock().len() < 10) {
            let outcome = catch_unwind(|| simulate(seed, is_cluster)).unwrap_or_else(|_| Err("it panicked".into()));
            failures.lock().extend(outcome.err().map(|why| format!("seed {seed}: {why}")));
        }
    };
    let cores = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|threads| (0..cores).for_each(|_| drop(threads.spawn(work))));
    failures.into_inner()
}

fn play_seeds(usual: &str, is_cluster: bool) {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| usual.into());
    let (first, end) = seeds.split_once("..").expect("the form is FIRST..END");
    let failures = failures(first.parse().unwrap()..end.parse().unwrap(), is_cluster);
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn no_seed_breaks_a_promise() {
    play_seeds("0..160", false);
}

#[test]
fn no_seed_breaks_a_cluster() {
    play_seeds("0..24", true);
}

#[test]
fn a_seed_always_does_the_same() {
    for (seed, is_cluster) in (0..8).map(|seed| (seed, false)).chain((0..4).map(|seed| (seed, true))) {
        let digest = simulate(seed, is_cluster);
        assert!(digest == simulate(seed, is_cluster) && digest != simulate(seed + 8, is_cluster));
    }
}

#[test]
fn each_planted_flaw_is_found() {
    let alone = [Flaw::SkippedSync, Flaw::SkippedFence, Flaw::EarlyDelete].map(|flaw| (flaw, false));
    for (flaw, is_cluster) in alone.into_iter().chain([(Flaw::IgnoredLease, true)]) {
        plant(Some(flaw));
        let found = (0..200).find_map(|seed| Some((seed, simulate(seed, is_cluster).err()?)));
        plant(None);
        let (seed, why) = found.unwrap_or_else(|| panic!("{flaw:?} was missed"));
        assert!(simulate(seed, is_cluster).is_ok(), "seed {seed} fails without {flaw:?} too");
        println!("{flaw:?} is found by seed {seed}: {why}");
    }
}
