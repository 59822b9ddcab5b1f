//! Says what a batch's gets will read from a bucket, a stretch of them at a time.

use std::sync::Arc;

use bytes::Bytes;
use hbase_protos as pb;

use super::{
    multi_plan::{Actions, Plan, Step},
    query::decode_get,
};
use crate::region::{Host, Region, warm_up};

const MAX_STRETCH_GETS: usize = 256;
/// A stretch must still be cached when it is read, beside those of other calls.
const CACHE_BYTES_PER_GET: usize = 512 << 10;

/// All the gets of a batch, in the order in which they run.
pub struct Upcoming {
    gets: Vec<(Arc<Region>, Bytes, Vec<pb::Column>)>,
    /// Those before this have been warmed up for, or have run.
    pub warmed: usize,
}

impl Upcoming {
    pub fn of(plan: &Plan) -> Self {
        let mut gets = Vec::new();
        for (region, actions) in plan.regions.iter().flatten() {
            let Actions::List(steps) = actions else { continue };
            for step in steps {
                let Step::Gets(step) = step else { continue };
                gets.extend(step.iter().map(|(_, get)| (region.clone(), get.row.clone(), get.column.clone())));
            }
        }
        Self { gets, warmed: 0 }
    }

    pub async fn warm_up_from(&mut self, first: usize, host: &Host) {
        let count = (host.cache.capacity_bytes() as usize / CACHE_BYTES_PER_GET).clamp(1, MAX_STRETCH_GETS);
        self.warmed = self.gets.len().min(first + count);
        let probes = self.gets[first..self.warmed].iter().flat_map(|(region, row, column)| {
            let get = pb::Get { row: row.clone(), column: column.clone(), ..Default::default() };
            decode_get(&get, region, &host.env).map(|query| region.probes(&query)).unwrap_or_default()
        });
        let probes = probes.collect();
        warm_up(&host.env, probes).await;
    }
}
