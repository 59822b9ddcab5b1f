//! The clock, randomness and spawning, which the engine is handed so that a seed can drive all three.

mod bell;
#[cfg(test)]
pub mod simulated;

use std::{
    hash::{BuildHasher, RandomState},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use futures_util::future::BoxFuture;
use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot},
    time::Instant,
};

pub use self::bell::Bell;
#[cfg(test)]
pub use self::simulated::is_planted;
use crate::cell::Timestamp;

/// Reads that may wait for storage at once, and as many scans. Log writes and flushes do not queue behind them.
const MAX_WAITING_READS: usize = 32;

/// A third of a request's share of a busy core: enough that compactions keep up.
const BACKGROUND_NICENESS: i32 = 5;

/// A bug that a test can switch on, to show that the simulation would find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    SkippedSync,
    SkippedFence,
    EarlyDelete,
    IgnoredLease,
}

#[cfg(not(test))]
pub const fn is_planted(_: Flaw) -> bool {
    false
}

pub trait Platform: Send + Sync + 'static {
    /// The wall clock, which may step back.
    fn now(&self) -> Timestamp;
    /// Time since the start, which never does.
    fn uptime(&self) -> Duration;
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;
    fn random(&self) -> u64;
    fn spawn(&self, task: BoxFuture<'static, ()>);
    /// Runs a job that may wait for storage, or compute for long.
    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>);
    /// The same, for a long job that should yield the processor to requests.
    fn spawn_background(&self, job: Box<dyn FnOnce() + Send>);
    fn cores(&self) -> usize;
}

#[derive(Clone)]
pub struct Env {
    platform: Arc<dyn Platform>,
    /// For short reads, and for scans.
    turns: Arc<[Turns; 2]>,
    cores: usize,
}

struct Turns {
    free: Semaphore,
    count: AtomicUsize,
}

impl Env {
    pub fn new(platform: Arc<dyn Platform>) -> Self {
        let turns = [MAX_WAITING_READS; 2].map(|count| Turns { free: Semaphore::new(count), count: count.into() });
        Self { cores: platform.cores(), platform, turns: Arc::new(turns) }
    }

    /// The real world. Call it inside a tokio runtime.
    pub fn system() -> Self {
        Self::new(Arc::new(System { runtime: Handle::current(), started: Instant::now() }))
    }

    pub fn now(&self) -> Timestamp {
        self.platform.now()
    }

    pub fn uptime(&self) -> Duration {
        self.platform.uptime()
    }

    pub async fn sleep(&self, duration: Duration) {
        self.platform.sleep(duration).await;
    }

    /// The future's output, unless it takes longer than `limit`.
    pub async fn timeout<T>(&self, limit: Duration, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            output = future => Some(output),
            () = self.sleep(limit) => None,
        }
    }

    pub fn random(&self) -> u64 {
        self.platform.random()
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.platform.spawn(Box::pin(task));
    }

    /// Starts `job` at once on a thread that may wait, and returns its outcome when awaited.
    pub fn blocking<T, F>(&self, job: F) -> impl Future<Output = T> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (job, outcome) = with_outcome(job);
        self.platform.spawn_blocking(job);
        outcome
    }

    /// Like [`blocking`](Self::blocking), at a lower priority.
    pub async fn background<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let (job, outcome) = with_outcome(job);
        self.platform.spawn_background(job);
        outcome.await
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    /// Whether a read that went to another thread could have a core of its own, as far as other reads go.
    pub fn has_spare_core(&self) -> bool {
        let taken = |turns: &Turns| turns.count.load(Ordering::Relaxed).saturating_sub(turns.free.available_permits());
        self.turns.iter().map(taken).sum::<usize>() + 1 < self.cores
    }

    /// Lets at least so many short reads wait at once, for storage that answers slowly.
    pub fn allow_waiting_reads(&self, count: usize) {
        let turns = &self.turns[0];
        turns.free.add_permits(count.saturating_sub(turns.count.fetch_max(count, Ordering::Relaxed)));
    }

    /// Like [`blocking`](Self::blocking), for a client's read, of which only so many run at once.
    pub async fn read<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.turns[0].free.acquire().await;
        self.blocking(job).await
    }

    /// Like [`read`](Self::read), for a call of a scan, which can take many seconds and so must not hold up a get.
    pub async fn scan<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.turns[1].free.acquire().await;
        self.blocking(job).await
    }
}

fn with_outcome<T, F>(job: F) -> (Box<dyn FnOnce() + Send>, impl Future<Output = T> + use<T, F>)
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let (sender, receiver) = oneshot::channel();
    let outcome = async move {
        match receiver.await {
            Ok(output) => output,
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    };
    (Box::new(move || drop(sender.send(job()))), outcome)
}

struct System {
    runtime: Handle,
    started: Instant,
}

impl Platform for System {
    fn now(&self) -> Timestamp {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Timestamp)
    }

    fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(duration))
    }

    fn random(&self) -> u64 {
        // Keyed by the operating system, so that two machines never draw the same writer id.
        RandomState::new().hash_one(0)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        self.runtime.spawn(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.runtime.spawn_blocking(job);
    }

    /// A thread cannot raise its priority again, so each job has its own.
    fn spawn_background(&self, job: Box<dyn FnOnce() + Send>) {
        let runtime = self.runtime.clone();
        std::thread::spawn(move || {
            // Only on Linux is the priority a thread's own.
            if cfg!(target_os = "linux") {
                let _ = rustix::process::nice(BACKGROUND_NICENESS);
            }
            let _context = runtime.enter();
            job();
        });
    }

    fn cores(&self) -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }
}
