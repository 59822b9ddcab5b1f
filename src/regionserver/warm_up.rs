//! Says what gets will read from a bucket: those of a batch a stretch at a time.

use std::sync::Arc;

use hbase_protos as pb;

use super::{
    multi_plan::{Actions, Plan, Step},
    query::decode_get,
};
use crate::{
    env::Env,
    region::{Host, Probe, Region, warm_up},
};

const MAX_STRETCH_GETS: usize = 256;
/// A stretch must still be cached when it is read, beside those of other calls.
const CACHE_BYTES_PER_GET: usize = 512 << 10;

/// All the gets of a batch, in the order in which they run.
pub struct Upcoming {
    gets: Vec<(Arc<Region>, pb::Get)>,
    /// Those before this have been warmed up for, or have run.
    pub warmed: usize,
}

impl Upcoming {
    pub fn of(plan: &Plan) -> Self {
        let mut gets = Vec::new();
        for (region, actions, _) in plan.regions.iter().flatten() {
            let Actions::List(steps) = actions else { continue };
            for step in steps {
                let Step::Gets(step) = step else { continue };
                gets.extend(step.iter().map(|(_, get)| (region.clone(), without_filter(get))));
            }
        }
        Self { gets, warmed: 0 }
    }

    pub async fn warm_up_from(&mut self, first: usize, host: &Host) {
        let count = (host.cache.capacity_bytes() as usize / CACHE_BYTES_PER_GET).clamp(1, MAX_STRETCH_GETS);
        self.warmed = self.gets.len().min(first + count);
        let probes = self.gets[first..self.warmed].iter().flat_map(|(region, get)| probes_of(get, region, &host.env));
        let probes = probes.collect();
        warm_up(&host.env, probes).await;
    }
}

/// A filter can be slow to decode, and does not change where a read starts.
pub fn without_filter(get: &pb::Get) -> pb::Get {
    pb::Get { filter: None, ..get.clone() }
}

/// A get that is wrong fails when it is run.
pub fn probes_of(get: &pb::Get, region: &Region, env: &Env) -> Vec<Probe> {
    decode_get(get, region, env).map(|query| region.probes(&query)).unwrap_or_default()
}
