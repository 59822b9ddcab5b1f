//! Real servers under clients and faults, all drawn from one seed, beside a model of what has been promised.
//!
//! `SIMULATION_SEEDS=5..6` runs only that seed.

mod clients;
mod faults;
mod model;

use std::{hash::BuildHasher, ops::Range, panic::catch_unwind, sync::atomic::Ordering::Relaxed};

use indicatif::ProgressBar;
use parking_lot::Mutex;

use self::model::{Model, ROWS};
use super::*;
use crate::{
    env::{
        Flaw,
        simulated::{Process, plant},
    },
    verify::verify,
};

const FAULTS: usize = 4;
/// Nothing takes this long, unless it is stuck.
const PATIENCE: Duration = Duration::from_secs(600);

struct World {
    /// That of the clients, which never fail.
    env: Env,
    data: Simulated,
    wal: Option<Simulated>,
    model: Mutex<Model>,
    processes: Mutex<Vec<Process>>,
    /// The latest boot that has come to serve. It may have died since.
    owner: Mutex<Option<Server>>,
    /// A `watch` would wake its waiters in an order of its own choosing.
    owner_changed: Notify,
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

    /// Starts a server on a machine whose clock is up to two seconds off. It exits when `serve` would.
    fn launch(self: &Arc<Self>) -> Process {
        let process = Process::new(self.env.random(), self.env.now() + (self.env.random() % 4000) as i64 - 2000);
        self.processes.lock().push(process.clone());
        let (world, own) = (self.clone(), process.clone());
        process.env.spawn(async move {
            match world.serve(&own).await {
                Ok(()) | Err(Error::Fenced(_) | Error::Storage { .. } | Error::DiskFull(_)) => own.kill(),
                Err(error) => world.require(Err(format!("a start failed: {error}"))),
            }
        });
        process
    }

    async fn serve(&self, process: &Process) -> Result<()> {
        let defaults = TableDefaults { flush_size_bytes: 2 << 10, ..TableDefaults::default() };
        let options = NodeOptions { defaults, wal: self.wal_storage(), ..options() };
        let node = Node::start(process.env.clone(), Arc::new(self.data.clone()), options).await?;
        if self.owner.lock().is_none() && node.regions().is_empty() {
            node.create_table(&table(&[("BLOCKSIZE", "256")]), vec!["m".into()]).await?;
        }
        if self.owner.lock().as_ref().is_none_or(|owner| owner.node.host.boot < node.host.boot) {
            *self.owner.lock() = Some(Server { process: process.clone(), node: node.clone() });
            self.owner_changed.notify_waiters();
        }
        drop(node.failed().await);
        // It goes on answering while it looks for its successor.
        process.env.sleep(Duration::from_millis(300)).await;
        Ok(())
    }

    fn kill_all(&self) {
        self.processes.lock().drain(..).for_each(|process| process.kill());
    }

    /// A live one, of this boot or a later.
    async fn wait_for_owner(&self, least_boot: u64) -> Server {
        let fits = |owner: &Server| owner.process.is_alive() && owner.node.host.boot >= least_boot;
        loop {
            if let Some(owner) = self.owner.lock().clone().filter(fits) {
                return owner;
            }
            self.owner_changed.notified().await;
        }
    }

    /// Does a supervisor's job.
    async fn ensure_owner(self: &Arc<Self>) -> Server {
        loop {
            if !self.processes.lock().iter().any(Process::is_alive) {
                self.launch();
            }
            if let Some(owner) = self.env.timeout(Duration::from_millis(500), self.wait_for_owner(0)).await {
                return owner;
            }
        }
    }

    /// Only a server that has a successor may miss a file.
    fn judge(&self, node: &Node, outcome: &Result<()>) {
        if self.owner.lock().as_ref().is_some_and(|owner| owner.node.host.boot > node.host.boot) {
            return;
        }
        if let Err(error) = outcome
            && (matches!(error, Error::Corrupt { .. }) || error.to_string().contains("it is gone"))
        {
            self.require(Err(format!("a call failed: {error}")));
        }
        let gone = node.catalog.state().claims.names().filter(|name| !self.data.has(name)).min().map(str::to_owned);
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
            self.ensure_owner().await;
            let now = self.progress();
            if now.0 > reads && now.1 > count && (0..ROWS.len()).all(|row| now.2[row] > floors[row]) {
                break;
            }
            self.env.sleep(Duration::from_millis(100)).await;
        }
        self.kill_all();
        self.stores().for_each(Simulated::cut_power);
        // The clients never hear of this one.
        let options = NodeOptions { wal: self.wal_storage(), ..options() };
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
        let owner = self.owner.lock().clone().map(|Server { process, node }| {
            (node.host.boot, process.is_alive(), node.check_lease(), node.host.check_space(), node.regions().len())
        });
        format!("it has not recovered. Its last owner is {owner:?}, and {:?}", self.model.lock())
    }

    fn progress(&self) -> (u64, i64, model::Floors) {
        let model = self.model.lock();
        (model.reads, model.count, model.floors())
    }
}

/// Returns a digest of all that happened.
fn simulate(seed: u64) -> Result<u64, String> {
    let (data, wal) = match seed % 8 {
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
        let (data, wal, (model, processes, owner, owner_changed, broken)) =
            (store(data), wal.map(store), Default::default());
        let world = Arc::new(World { env: env.clone(), data, wal, model, processes, owner, owner_changed, broken });
        clients::start(&world);
        let story = async {
            for _ in 0..FAULTS {
                faults::inflict_one(&world, &mut random).await;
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
        world.broken.get().cloned().map_or(Ok(digest), Err)
    })
}

/// The failures, on all cores. It stops at about the tenth.
fn failures(seeds: Range<u64>) -> Vec<String> {
    let (next, failures) = (AtomicU64::new(seeds.start), Mutex::new(Vec::new()));
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|seed| *seed < seeds.end);
        for seed in seeds.take_while(|_| failures.lock().len() < 10) {
            let outcome = catch_unwind(|| simulate(seed)).unwrap_or_else(|_| Err("it panicked".into()));
            failures.lock().extend(outcome.err().map(|why| format!("seed {seed}: {why}")));
        }
    };
    let cores = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|threads| (0..cores).for_each(|_| drop(threads.spawn(work))));
    failures.into_inner()
}

#[test]
fn no_seed_breaks_a_promise() {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| "0..160".into());
    let (first, end) = seeds.split_once("..").expect("the form is FIRST..END");
    let failures = failures(first.parse().unwrap()..end.parse().unwrap());
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn a_seed_always_does_the_same() {
    assert!((0..8).all(|seed| simulate(seed) == simulate(seed) && simulate(seed) != simulate(seed + 8)));
}

#[test]
fn each_planted_flaw_is_found() {
    for flaw in [Flaw::SkippedSync, Flaw::SkippedFence, Flaw::EarlyDelete] {
        plant(Some(flaw));
        let found = (0..200).find_map(|seed| Some((seed, simulate(seed).err()?)));
        plant(None);
        let (seed, why) = found.unwrap_or_else(|| panic!("{flaw:?} was missed"));
        assert!(simulate(seed).is_ok(), "seed {seed} fails without {flaw:?} too");
        println!("{flaw:?} is found by seed {seed}: {why}");
    }
}
