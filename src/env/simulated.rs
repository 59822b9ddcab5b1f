//! A world for tests: one thread, time that passes only when everything waits, and delays drawn from a seed.

use std::{cell::Cell, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{Env, Platform};
use crate::cell::Timestamp;

pub const START_TIME: Timestamp = 1_800_000_000_000;

thread_local! {
    static SKIPPED_MS: Cell<Timestamp> = const { Cell::new(0) };
}

/// Sets the wall clock ahead. Sleeping for days would wake every periodic task all the way.
pub fn skip(duration: Duration) {
    SKIPPED_MS.set(SKIPPED_MS.get() + duration.as_millis() as Timestamp);
}

/// Runs `test` to its end, and then drops every task that it left, as a crash would.
pub fn run<F: Future>(seed: u64, test: impl FnOnce(Env) -> F) -> F::Output {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    SKIPPED_MS.set(0);
    runtime.block_on(async {
        let world = World { started: Instant::now(), random: Mutex::new(fastrand::Rng::with_seed(seed)) };
        test(Env::new(Arc::new(world))).await
    })
}

struct World {
    started: Instant,
    random: Mutex<fastrand::Rng>,
}

impl Platform for World {
    /// Every run starts at the same time, so a restart also sets the clock back.
    fn now(&self) -> Timestamp {
        START_TIME + SKIPPED_MS.get() + self.uptime().as_millis() as Timestamp
    }

    fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(sleep(duration))
    }

    fn random(&self) -> u64 {
        self.random.lock().u64(..)
    }

    fn spawn(&self, task: BoxFuture<'static, ()>) {
        tokio::spawn(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        let delay_ms = [0, 0, 0, 0, 1, 1, 3, 20][self.random() as usize % 8];
        tokio::spawn(async move {
            if delay_ms > 0 {
                sleep(Duration::from_millis(delay_ms)).await;
            }
            job();
        });
    }

    fn spawn_background(&self, job: Box<dyn FnOnce() + Send>) {
        self.spawn_blocking(job);
    }

    fn cores(&self) -> usize {
        2
    }
}
