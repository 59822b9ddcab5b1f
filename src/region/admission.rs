//! Shares memory between memstores and the block cache, and slows writers when flushes or compactions fall behind.
//!
//! ```text
//! memstores   0 ............ flushes start .... writers are slowed .... writers wait, and then are refused
//!                            60%                80%                     the limit
//! ```
//!
//! The limit falls while reads miss a full cache, and rises again when they stop.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use parking_lot::Mutex;

use super::{Host, Memory, Region};
use crate::error::{Error, Result};

/// How long a write waits for room before the client is told to retry. Well under a client's timeout.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// The rate to which writers are held at first, and at last.
const FASTEST_BYTES_PER_S: f64 = 1e9;
const SLOWEST_BYTES_PER_S: f64 = 4e6;
/// A timer cannot do less, so shorter delays add up until they are worth it.
const SHORTEST_SLEEP: Duration = Duration::from_millis(2);

pub struct Budget {
    limit_bytes: AtomicUsize,
    /// Up to here memstores grow with no more ado.
    free_bytes: AtomicUsize,
    shares: Mutex<Shares>,
    pacer: Pacer,
}

#[derive(Default)]
struct Shares {
    /// What the cache leaves to memstores.
    reserved_bytes: usize,
    /// What the cache had loaded at the last look.
    loaded_bytes: u64,
}

impl Budget {
    pub fn new(memory: Memory) -> Self {
        let (free_bytes, shares, pacer) = Default::default();
        Self { limit_bytes: memory.most_memstore_bytes().into(), free_bytes, shares, pacer }
    }
}

/// Spaces writes out to a rate that falls as the pressure rises from 0 to 1.
#[derive(Default)]
pub struct Pacer {
    /// The uptime at which the writes admitted so far are paid for.
    paid_at: Mutex<Duration>,
}

impl Pacer {
    /// `None` if the wait would be too long, in which case the write does not count.
    fn delay(&self, bytes: usize, pressure: f64, now: Duration) -> Option<Duration> {
        let rate = FASTEST_BYTES_PER_S * (SLOWEST_BYTES_PER_S / FASTEST_BYTES_PER_S).powf(pressure.min(1.0));
        let mut paid_at = self.paid_at.lock();
        let delay = Some(paid_at.saturating_sub(now)).filter(|delay| *delay <= LONGEST_WAIT)?;
        // However large a write is, the next can follow it without being refused.
        *paid_at = now + delay + Duration::from_secs_f64(bytes as f64 / rate).min(LONGEST_WAIT / 8);
        Some(delay)
    }
}

impl Host {
    pub fn memstore_limit_bytes(&self) -> usize {
        self.budget.limit_bytes.load(Ordering::Relaxed)
    }

    /// How far memstores are over the level at which the largest are flushed.
    pub fn memstore_excess_bytes(&self) -> Option<usize> {
        self.memstores.get().checked_sub(self.memstore_limit_bytes() / 5 * 3)
    }

    fn slowing_bytes(&self) -> usize {
        self.memstore_limit_bytes() / 5 * 4
    }

    /// Moves the shares a step toward the need. To be called every second or two.
    pub fn share_memory(&self) {
        let (memory, mut shares) = (self.memory, self.budget.shares.lock());
        let (loaded_bytes, step_bytes) = (self.cache.loaded_bytes(), memory.total_bytes / 100);
        let is_full = self.cache.used_bytes() as usize + shares.reserved_bytes >= self.pool_bytes / 10 * 9;
        let has_missed = loaded_bytes - std::mem::replace(&mut shares.loaded_bytes, loaded_bytes) > step_bytes as u64;
        let limit_bytes = match is_full && has_missed {
            true => (self.memstore_limit_bytes() - step_bytes).max(memory.least_memstore_bytes()),
            false => (self.memstore_limit_bytes() + step_bytes).min(memory.most_memstore_bytes()),
        };
        self.budget.limit_bytes.store(limit_bytes, Ordering::Relaxed);
        // Slowly, or the cache would fill after each flush what it must give up before the next.
        shares.reserved_bytes -= shares.reserved_bytes / 16;
        self.reserve(&mut shares);
    }

    /// Shrinks the cache, if it must, to stay a little ahead of the memstores.
    pub fn make_room(&self) {
        self.reserve(&mut self.budget.shares.lock());
    }

    fn reserve(&self, shares: &mut Shares) {
        let needed_bytes = self.memstores.get() + (self.memory.total_bytes / 64).min(16 << 20);
        shares.reserved_bytes = shares.reserved_bytes.max(needed_bytes).min(self.memory.most_memstore_bytes());
        self.cache.set_capacity((self.pool_bytes - shares.reserved_bytes) as u64);
        self.budget.free_bytes.store(shares.reserved_bytes.min(self.slowing_bytes()), Ordering::Relaxed);
    }

    fn has_room_within(&self, memstore_bytes: usize) -> bool {
        self.memstores.get() < memstore_bytes && self.wal.backlog_bytes() <= self.memory.backlog_bytes() as u64
    }

    async fn wait_for_room(&self) -> Result<()> {
        while !self.has_room_within(self.memstore_limit_bytes()) {
            self.flush_wanted.notify_one();
            self.memstores.wait_until_below(self.memstore_limit_bytes()).await;
            self.wal.wait_for_backlog(self.memory.backlog_bytes() as u64).await?;
        }
        Ok(())
    }
}

impl Region {
    /// Whether a write can go ahead without [`admit`](Self::admit).
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.host.has_room_within(self.host.budget.free_bytes.load(Ordering::Relaxed))
            && self.compactions.crowding().is_none()
    }

    pub(super) async fn admit(&self, bytes: usize) -> Result<()> {
        let (host, env) = (&self.host, &self.host.env);
        host.make_room();
        let too_busy = |what: &str| Error::RegionTooBusy(format!("{what} not keeping up with writes"));
        let memory_is_full = || too_busy("Over memstore limit: storage is");
        let (slowing_bytes, mut delay) = (host.slowing_bytes(), Duration::ZERO);
        if let Some(over_bytes) = host.memstores.get().checked_sub(slowing_bytes) {
            let pressure = over_bytes as f64 / (slowing_bytes / 4) as f64;
            delay = host.budget.pacer.delay(bytes, pressure, env.uptime()).ok_or_else(memory_is_full)?;
        }
        if let Some(pressure) = self.compactions.crowding() {
            let own = self.pacer.delay(bytes, pressure, env.uptime());
            delay = delay.max(own.ok_or_else(|| too_busy("Too many store files: compactions are"))?);
        }
        if delay >= SHORTEST_SLEEP {
            env.sleep(delay).await;
        }
        env.timeout(LONGEST_WAIT, host.wait_for_room()).await.unwrap_or_else(|| Err(memory_is_full()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_are_slowed_more_as_pressure_rises_and_refused_only_when_far_behind() {
        let second_waits = |pressure| {
            let pacer = Pacer::default();
            assert_eq!(pacer.delay(1_000_000, pressure, Duration::ZERO), Some(Duration::ZERO));
            pacer.delay(0, pressure, Duration::ZERO).unwrap().as_micros()
        };
        assert_eq!([0.0, 0.5, 1.0, 9.0].map(second_waits), [1000, 15_811, 250_000, 250_000]);
        let pacer = Pacer::default();
        assert_eq!((0..).take_while(|_| pacer.delay(1_000_000, 1.0, Duration::ZERO).is_some()).count(), 21);
    }
}
