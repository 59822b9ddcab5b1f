//! What this process has done since its start. Each thread adds to a part of its own, so counting takes no lock and
//! shares no cache line.

use std::{
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use crossbeam_utils::CachePadded;

const PARTS: usize = 16;
/// A histogram's bounds double from 8 µs to 8.4 s. One more count is of all beyond.
pub const BOUNDS: usize = 21;
const FIRST_BOUND_MICROS: u64 = 8;

/// `ClientService`'s methods, and then whole services, so that no client can add a label.
pub const METHODS: [&str; 9] =
    ["Get", "Mutate", "Multi", "Scan", "BulkLoad", "ExecService", "AdminService", "MasterService", "Other"];
/// How many of those are `ClientService`'s.
pub const DATA_METHODS: usize = 6;
pub const BUCKET_VERBS: [&str; 5] = ["GET", "PUT", "POST", "DELETE", "HEAD"];

/// These two are by [`METHODS`].
pub static CALLS: [Histogram; METHODS.len()] = [const { Histogram::new() }; _];
pub static FAILED_CALLS: [Counter; METHODS.len()] = [const { Counter::new() }; _];
pub static SLOW_CALLS: Counter = Counter::new();
pub static ROWS_READ: Counter = Counter::new();
pub static ROWS_WRITTEN: Counter = Counter::new();
/// Of data blocks. A miss is a block that was read from a file.
pub static CACHE_HITS: Counter = Counter::new();
pub static CACHE_MISSES: Counter = Counter::new();
pub static FLUSHES: Counter = Counter::new();
pub static FLUSHED_BYTES: Counter = Counter::new();
pub static COMPACTIONS: Counter = Counter::new();
pub static COMPACTED_BYTES: Counter = Counter::new();
/// By [`BUCKET_VERBS`], each until its reply's head.
pub static BUCKET_REQUESTS: [Histogram; BUCKET_VERBS.len()] = [const { Histogram::new() }; _];
pub static FAILED_BUCKET_REQUESTS: Counter = Counter::new();

pub struct Counter([CachePadded<AtomicU64>; PARTS]);

pub struct Histogram([CachePadded<HistogramPart>; PARTS]);

struct HistogramPart {
    counts: [AtomicU64; BOUNDS + 1],
    total_nanos: AtomicU64,
}

/// What a histogram held at one time.
#[derive(Clone, Copy, Default)]
pub struct Distribution {
    /// Each of those above the last bound, and up to its own.
    pub counts: [u64; BOUNDS + 1],
    pub total: Duration,
}

#[inline]
fn own_part() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static PART: usize = THREADS.fetch_add(1, Relaxed) % PARTS;
    }
    PART.with(|part| *part)
}

impl Counter {
    const fn new() -> Self {
        Self([const { CachePadded::new(AtomicU64::new(0)) }; _])
    }

    #[inline]
    pub fn add(&self, count: u64) {
        self.0[own_part()].fetch_add(count, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.iter().map(|part| part.load(Relaxed)).sum()
    }
}

impl Histogram {
    const fn new() -> Self {
        const fn empty() -> HistogramPart {
            HistogramPart { counts: [const { AtomicU64::new(0) }; _], total_nanos: AtomicU64::new(0) }
        }
        Self([const { CachePadded::new(empty()) }; _])
    }

    #[inline]
    pub fn record(&self, time: Duration) {
        let (part, nanos) = (&self.0[own_part()], time.as_nanos() as u64);
        let index = (nanos.saturating_sub(1) / (FIRST_BOUND_MICROS * 1000)).checked_ilog2().map_or(0, |log| log + 1);
        part.counts[BOUNDS.min(index as usize)].fetch_add(1, Relaxed);
        part.total_nanos.fetch_add(nanos, Relaxed);
    }

    pub fn get(&self) -> Distribution {
        let read = |part: &CachePadded<HistogramPart>| Distribution {
            counts: part.counts.each_ref().map(|count| count.load(Relaxed)),
            total: Duration::from_nanos(part.total_nanos.load(Relaxed)),
        };
        self.0.iter().map(read).sum()
    }
}

impl Distribution {
    pub fn bound(index: usize) -> Duration {
        Duration::from_micros(FIRST_BOUND_MICROS << index)
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let counts = std::array::from_fn(|index| self.counts[index] - earlier.counts[index]);
        Self { counts, total: self.total.saturating_sub(earlier.total) }
    }

    /// Estimated as Prometheus does, evenly between two bounds.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let mut rank = share * self.count() as f64;
        let index = self.counts.iter().position(|count| {
            let is_here = *count > 0 && rank <= *count as f64;
            rank -= if is_here { 0.0 } else { *count as f64 };
            is_here
        })?;
        let low = index.checked_sub(1).map_or(Duration::ZERO, Self::bound);
        Some(low + (Self::bound(index.min(BOUNDS - 1)) - low).mul_f64(rank / self.counts[index] as f64))
    }
}

impl std::iter::Sum for Distribution {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            counts: std::array::from_fn(|index| sum.counts[index] + one.counts[index]),
            total: sum.total + one.total,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_belongs_to_the_count_below_it_and_quantiles_lie_between_bounds() {
        let (histogram, micros) = (Histogram::new(), Duration::from_micros);
        assert_eq!(histogram.get().quantile(0.5), None);
        std::thread::scope(|threads| {
            for time in [0, 8, 9, 16, 17, 32, 1 << 40].map(micros) {
                let histogram = &histogram;
                threads.spawn(move || histogram.record(time));
            }
        });
        let found = histogram.get();
        assert_eq!((&found.counts[..4], found.counts[BOUNDS], found.count()), (&[2, 2, 2, 0][..], 1, 7));
        assert_eq!(found.quantile(0.5), Some(micros(14)));
        assert_eq!(found.quantile(1.0), Some(Distribution::bound(BOUNDS - 1)));
    }
}
