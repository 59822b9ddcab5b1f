//! Every latency of a run, so that its percentiles are exact.

use std::time::Duration;

const PERCENTILES: [(&str, usize); 4] = [("p50", 500), ("p99", 990), ("p99.9", 999), ("max", 1000)];

#[derive(Default)]
pub struct Latencies(Vec<Duration>);

impl Latencies {
    pub fn push(&mut self, latency: Duration) {
        self.0.push(latency);
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    /// By nearest rank, in microseconds. There are none of no latencies.
    pub fn percentiles(mut self) -> impl Iterator<Item = (&'static str, f64)> {
        self.0.sort_unstable();
        PERCENTILES.into_iter().filter_map(move |(name, permille)| {
            let rank = (self.0.len() * permille).div_ceil(1000).checked_sub(1)?;
            Some((name, self.0[rank].as_nanos() as f64 / 1e3))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let of = |count| Latencies((1..=count).rev().map(Duration::from_micros).collect()).percentiles();
        assert!(of(2000).map(|(_, micros)| micros).eq([1000.0, 1980.0, 1998.0, 2000.0]));
        assert!(of(3).map(|(_, micros)| micros).eq([2.0, 3.0, 3.0, 3.0]));
        assert_eq!(of(0).count(), 0);
    }
}
