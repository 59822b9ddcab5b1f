//! This node's last minutes, so that the UI's charts are full when it is opened.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    metrics::{self, DATA_METHODS, Distribution, Histogram},
    node::Node,
};

const PERIOD: Duration = Duration::from_secs(2);
const SAMPLES: usize = 151;

pub struct History(Mutex<VecDeque<Sample>>);

struct Sample {
    uptime: Duration,
    calls: Distribution,
    /// Rows read and written, cache hits and misses, a bucket's GETs and its other requests, and failed calls.
    counts: [u64; 7],
    memstore_bytes: usize,
    cache_bytes: u64,
}

impl History {
    pub fn start(node: Arc<Node>) -> Arc<Self> {
        let history = Arc::new(Self(Mutex::default()));
        let samples = history.clone();
        node.env().clone().spawn(async move {
            loop {
                samples.add(Sample::of(&node));
                node.env().sleep(PERIOD).await;
            }
        });
        history
    }

    /// Oldest first, each for the time since the one before. Counts are for a second, and `at` is the uptime.
    pub fn to_json(&self) -> Value {
        let samples = self.0.lock();
        let describe = |(before, now): (&Sample, &Sample)| {
            let (seconds, calls) = ((now.uptime - before.uptime).as_secs_f64(), now.calls.since(&before.calls));
            let [read, written, hits, misses, gets, others, failed] =
                std::array::from_fn(|index| (now.counts[index] - before.counts[index]) as f64 / seconds);
            let [p50, p99] = [0.5, 0.99].map(|share| calls.quantile(share).map(|time| time.as_secs_f64()));
            json!({
                "at": now.uptime.as_secs_f64(), "calls": calls.count() as f64 / seconds, "failed": failed,
                "p50": p50, "p99": p99, "read": read, "written": written, "hits": hits, "misses": misses,
                "bucketGets": gets, "bucketOthers": others, "memstore": now.memstore_bytes, "cache": now.cache_bytes,
            })
        };
        samples.iter().zip(samples.iter().skip(1)).map(describe).collect()
    }

    fn add(&self, sample: Sample) {
        let mut samples = self.0.lock();
        if samples.len() == SAMPLES {
            samples.pop_front();
        }
        samples.push_back(sample);
    }
}

impl Sample {
    fn of(node: &Node) -> Self {
        let [gets, others @ ..] = metrics::BUCKET_REQUESTS.each_ref().map(|requests| requests.get().count());
        let [read, written, hits, misses] =
            [&metrics::ROWS_READ, &metrics::ROWS_WRITTEN, &metrics::CACHE_HITS, &metrics::CACHE_MISSES]
                .map(|it| it.get());
        let failed = metrics::FAILED_CALLS[..DATA_METHODS].iter().map(|failed| failed.get()).sum();
        Self {
            uptime: node.env().uptime(),
            calls: metrics::CALLS[..DATA_METHODS].iter().map(Histogram::get).sum(),
            counts: [read, written, hits, misses, gets, others.iter().sum(), failed],
            memstore_bytes: node.host.memstores.get(),
            cache_bytes: node.host.cache.used_bytes(),
        }
    }
}
