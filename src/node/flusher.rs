//! Decides which regions to flush, and when.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};

use super::Node;
use crate::{
    catalog::{Change, Flush},
    error::{Error, Result},
    region::{Load, Region, Unflushed},
    storage::Disk,
};

/// A bucket answers slowly, so many small flushes go side by side.
pub(super) const FLUSHES_AT_ONCE: usize = 8;
/// The same, when they are all so small that their buffers do not count.
const SMALL_FLUSHES_AT_ONCE: usize = 64;
const SMALL_FLUSH_BYTES: usize = 1 << 20;
/// Past this much WAL behind a region's oldest unflushed write, it is flushed, which bounds the time to recover.
const MAX_WAL_WEIGHT: u64 = 1 << 30;
/// When less than this has been written for so long, a few unflushed writes may not pin a WAL many times their size.
const LULL_WAL_WEIGHT: u64 = 4 << 20;
const LULL: Duration = Duration::from_secs(30);
/// On a disk that is nearly full.
const TIGHT_WAL_WEIGHT: u64 = 512 << 10;
const MAX_AGE: Duration = Duration::from_secs(3600);
const PERIOD: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// The state of the server, as far as it bears on flushes.
#[derive(Clone, Copy, Debug, Default)]
struct Pressure {
    uptime: Duration,
    wal_weight: u64,
    max_wal_weight: u64,
    /// How far the memstores are over the level at which flushes start.
    excess_bytes: Option<usize>,
}

impl Node {
    /// Says whether there was anything to flush.
    pub async fn flush_region(&self, region: &Arc<Region>) -> Result<bool> {
        self.flush_with(region, Load::default(), || ()).await
    }

    pub(super) async fn flush_with(&self, region: &Arc<Region>, load: Load, on_commit: impl FnOnce()) -> Result<bool> {
        let (table, id) = (region.info.table.to_string(), region.info.id);
        let commit = |flushed| {
            on_commit();
            self.commit(vec![Change::Flush(Flush { table, region: id, flushed })])
        };
        let flushed = region.flush(load, commit).await?;
        if flushed {
            self.garbage_made.notify_one();
            self.look_at(region);
        }
        Ok(flushed)
    }

    /// Tries them all, even if one fails.
    pub async fn flush_regions(&self, regions: &[Arc<Region>]) -> Result<()> {
        let flushes = stream::iter(0..regions.len()).map(|index| self.flush_region(&regions[index]));
        let first_failure = async |outcome: Result<()>, flushed: Result<bool>| outcome.and(flushed.map(drop));
        let are_small = regions.iter().all(|region| region.unflushed().bytes <= SMALL_FLUSH_BYTES);
        let at_once = if are_small { SMALL_FLUSHES_AT_ONCE } else { FLUSHES_AT_ONCE };
        flushes.buffer_unordered(at_once).fold(Ok(()), first_failure).await
    }

    pub(super) async fn run_flusher(self: Arc<Self>) {
        let host = &self.host;
        let (mut busy_at, mut busy_weight, mut shared_at) = (Duration::ZERO, 0, Duration::ZERO);
        loop {
            let (uptime, wal_weight) = (host.env.uptime(), host.wal.weight());
            if wal_weight >= busy_weight + LULL_WAL_WEIGHT {
                (busy_at, busy_weight) = (uptime, wal_weight);
            }
            if uptime >= shared_at + PERIOD / 2 {
                shared_at = uptime;
                host.share_memory();
            }
            let pressure = Pressure {
                uptime,
                wal_weight,
                excess_bytes: host.memstore_excess_bytes(),
                max_wal_weight: match uptime >= busy_at + LULL {
                    // What is in the WAL takes its room twice, as the reserve holds as much again for its flush.
                    _ if host.wal_space.check().is_err() => 0,
                    _ if host.wal_space.is_tight() => TIGHT_WAL_WEIGHT,
                    true => LULL_WAL_WEIGHT + 2 * host.memstores.get() as u64,
                    false => MAX_WAL_WEIGHT,
                },
            };
            let dirty = |region: &Arc<Region>| {
                let unflushed = region.unflushed();
                unflushed.since.map(|_| {
                    (region.clone(), unflushed, if region.has_stale_memstore() { 0 } else { region.flush_size_bytes() })
                })
            };
            let due = choose(self.online.read().values().filter_map(dirty).collect(), pressure);
            if due.is_empty() {
                host.env.timeout(PERIOD, host.flush_wanted.notified()).await;
            } else if let Err(error) = self.flush_regions(&due).await {
                // A full disk is reported once, by its own watch.
                if !matches!(error, Error::DiskFull(_)) {
                    tracing::warn!("a flush failed, and will be tried again: {error}");
                }
                host.env.sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}

/// Takes each region with what it holds and the size at which it is due, and returns the most urgent of those that are due.
fn choose<R>(mut regions: Vec<(R, Unflushed, usize)>, pressure: Pressure) -> Vec<R> {
    regions.sort_by_key(|(_, unflushed, _)| Reverse(unflushed.bytes));
    let mut excess_bytes = pressure.excess_bytes;
    let is_due = |(_, unflushed, flush_size_bytes): &(R, Unflushed, usize)| {
        let frees_memory = excess_bytes.is_some();
        excess_bytes = excess_bytes.and_then(|excess| excess.checked_sub(unflushed.bytes));
        frees_memory
            || unflushed.bytes >= *flush_size_bytes
            || unflushed.is_replayed
            || unflushed.since.is_some_and(|since| pressure.uptime >= since + MAX_AGE)
            || unflushed
                .first_record
                .is_some_and(|record| pressure.wal_weight >= record.weight + pressure.max_wal_weight)
    };
    regions.into_iter().filter(is_due).map(|(region, ..)| region).take(FLUSHES_AT_ONCE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::{Position, Ticket};

    #[test]
    fn each_reason_for_a_flush_picks_its_regions() {
        let holding = |bytes, since_s, weight| Unflushed {
            bytes,
            since: Some(Duration::from_secs(since_s)),
            first_record: Some(Ticket { position: Position(0), weight }),
            is_replayed: false,
        };
        let regions =
            || vec![('a', holding(10, 0, 9), 100), ('b', holding(50, 9, 9), 100), ('c', holding(30, 9, 0), 100)];
        let calm = Pressure { max_wal_weight: MAX_WAL_WEIGHT, ..Pressure::default() };
        assert!(choose(regions(), calm).is_empty());
        assert_eq!(choose(regions(), Pressure { excess_bytes: Some(0), ..calm }), ['b']);
        assert_eq!(choose(regions(), Pressure { excess_bytes: Some(60), ..calm }), ['b', 'c']);
        assert_eq!(choose(regions(), Pressure { uptime: MAX_AGE, ..calm }), ['a']);
        assert_eq!(choose(regions(), Pressure { wal_weight: MAX_WAL_WEIGHT, ..calm }), ['c']);
        assert_eq!(choose(vec![('d', holding(100, 0, 0), 100)], calm), ['d']);
    }
}
