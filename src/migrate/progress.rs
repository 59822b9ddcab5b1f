//! What the threads of one job share: how far it is, what it has to report, and whether to go on.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    thread,
};

use parking_lot::Mutex;

use crate::error::{Error, Result};

#[derive(Default)]
pub struct Progress {
    pub total_bytes: AtomicU64,
    pub done_bytes: AtomicU64,
    pub report: Mutex<Vec<String>>,
    is_cancelled: AtomicBool,
}

/// One file's part of the total. It counts no further than that, and in full once it is dropped.
pub struct Meter<'a> {
    progress: &'a Progress,
    left_bytes: u64,
}

impl Progress {
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        match self.is_cancelled.load(Relaxed) {
            true => Err(Error::Invalid("interrupted; the same command takes it up again".into())),
            false => Ok(()),
        }
    }

    pub fn say(&self, line: String) {
        self.report.lock().push(line);
    }

    pub fn meter(&self, bytes: u64) -> Meter<'_> {
        Meter { progress: self, left_bytes: bytes }
    }

    /// Maps the items on several threads, which take them in order. After a failure, those in hand are still finished,
    /// since a resumed import keeps them.
    pub fn map<T: Sync, U: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<U> + Sync) -> Result<Vec<U>> {
        // More than there are cores, since much of the time is spent waiting for a sync or the network.
        let threads = (2 * thread::available_parallelism().map_or(1, usize::from)).clamp(4, 16).min(items.len());
        let (next, outcomes) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(items.len())));
        let take = || Some(next.fetch_add(1, Relaxed)).filter(|index| *index < items.len());
        let run = || {
            while let Some(index) = take() {
                let outcome = self.check().and_then(|()| work(&items[index]));
                if outcome.is_err() {
                    next.store(items.len(), Relaxed);
                }
                outcomes.lock().push((index, outcome));
            }
        };
        thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(run))));
        let mut outcomes = outcomes.into_inner();
        outcomes.sort_by_key(|(index, _)| *index);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }
}

impl Meter<'_> {
    /// Fails if the job has been cancelled.
    pub fn add(&mut self, bytes: usize) -> Result<()> {
        let bytes = self.left_bytes.min(bytes as u64);
        self.left_bytes -= bytes;
        self.progress.done_bytes.fetch_add(bytes, Relaxed);
        self.progress.check()
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        self.progress.done_bytes.fetch_add(self.left_bytes, Relaxed);
    }
}

/// Such as "1 file" or "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
