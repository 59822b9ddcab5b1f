//! A world for tests: one thread, time that passes only when everything waits, and delays drawn from a seed.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Poll, ready},
    time::Duration,
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, Sleep, sleep, sleep_until};

use super::{Env, Flaw, Platform};
use crate::cell::Timestamp;

pub const START_TIME: Timestamp = 1_800_000_000_000;

thread_local! {
    static SKIPPED_MS: Cell<Timestamp> = const { Cell::new(0) };
    static PLANTED: Cell<Option<Flaw>> = const { Cell::new(None) };
}

/// Sets the wall clock ahead. Sleeping for days would wake every periodic task all the way.
pub fn skip(duration: Duration) {
    SKIPPED_MS.set(SKIPPED_MS.get() + duration.as_millis() as Timestamp);
}

/// For all later runs on this thread.
pub fn plant(flaw: Option<Flaw>) {
    PLANTED.set(flaw);
}

pub fn is_planted(flaw: Flaw) -> bool {
    PLANTED.get() == Some(flaw)
}

/// Runs `test` to its end, and then drops every task that it left, as a crash would.
pub fn run<F: Future>(seed: u64, test: impl FnOnce(Env) -> F) -> F::Output {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    SKIPPED_MS.set(0);
    runtime.block_on(async { test(Env::new(Arc::new(World::new(seed, START_TIME, 0)))).await })
}

/// One of several servers in a run. Its clock may run fast or slow, and its tasks are now and then kept waiting.
#[derive(Clone)]
pub struct Process {
    pub env: Env,
    scheduler: Arc<Mutex<Scheduler>>,
}

impl Process {
    pub fn new(seed: u64, now: Timestamp) -> Self {
        let rate = [1.0, 0.986, 1.014][(seed >> 8) as usize % 3];
        let world = World { rate, ..World::new(seed, now, [0, 2, 10][seed as usize % 3]) };
        Self { scheduler: world.scheduler.clone(), env: Env::new(Arc::new(world)) }
    }

    pub fn kill(&self) {
        self.scheduler.lock().is_killed = true;
    }

    pub fn is_alive(&self) -> bool {
        !self.scheduler.lock().is_killed
    }

    /// As by SIGSTOP. Its clock runs on.
    pub fn freeze(&self, duration: Duration) {
        self.scheduler.lock().thaws_at = Instant::now() + duration;
    }
}

struct World {
    started: Instant,
    start_time: Timestamp,
    /// Of its clock, against true time.
    rate: f64,
    scheduler: Arc<Mutex<Scheduler>>,
}

struct Scheduler {
    random: fastrand::Rng,
    /// How often a task that is woken has to wait. That also makes replies late, and reorders them.
    delay_percent: u8,
    thaws_at: Instant,
    is_killed: bool,
}

impl World {
    fn new(seed: u64, start_time: Timestamp, delay_percent: u8) -> Self {
        let (random, started) = (fastrand::Rng::with_seed(seed), Instant::now());
        let scheduler = Scheduler { random, delay_percent, thaws_at: started, is_killed: false };
        Self { started, start_time, rate: 1.0, scheduler: Arc::new(Mutex::new(scheduler)) }
    }
}

impl Scheduler {
    fn next_turn(&mut self) -> Option<Instant> {
        let now = Instant::now();
        if self.delay_percent > 0 && self.random.u8(..100) < self.delay_percent {
            return Some(now.max(self.thaws_at) + Duration::from_millis(self.random.u64(1..40)));
        }
        (now < self.thaws_at).then_some(self.thaws_at)
    }
}

impl Platform for World {
    /// Every run starts at the same time, so a restart also sets the clock back.
    fn now(&self) -> Timestamp {
        self.start_time + SKIPPED_MS.get() + self.uptime().as_millis() as Timestamp
    }

    fn uptime(&self) -> Duration {
        if self.rate == 1.0 { self.started.elapsed() } else { self.started.elapsed().mul_f64(self.rate) }
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(sleep(if self.rate == 1.0 { duration } else { duration.div_f64(self.rate) }))
    }

    fn random(&self) -> u64 {
        self.scheduler.lock().random.u64(..)
    }

    fn spawn(&self, mut task: BoxFuture<'static, ()>) {
        let (scheduler, mut wait) = (self.scheduler.clone(), None::<Pin<Box<Sleep>>>);
        tokio::spawn(poll_fn(move |context| {
            loop {
                if let Some(wait) = &mut wait {
                    ready!(wait.as_mut().poll(context));
                }
                let mut scheduler = scheduler.lock();
                if scheduler.is_killed {
                    return Poll::Ready(());
                }
                wait = scheduler.next_turn().map(|turn| Box::pin(sleep_until(turn)));
                drop(scheduler);
                if wait.is_none() {
                    return task.as_mut().poll(context);
                }
            }
        }));
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        let delay_ms = [0, 0, 0, 0, 1, 1, 3, 20][self.random() as usize % 8];
        self.spawn(Box::pin(async move {
            if delay_ms > 0 {
                sleep(Duration::from_millis(delay_ms)).await;
            }
            job();
        }));
    }

    fn spawn_background(&self, job: Box<dyn FnOnce() + Send>) {
        self.spawn_blocking(job);
    }

    fn cores(&self) -> usize {
        2
    }
}
