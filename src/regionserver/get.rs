//! `Get`.

use std::sync::atomic::Ordering::Relaxed;

use hbase_protos as pb;

use super::{
    RegionServer,
    gate::{Gate, settle},
    query::decode_get,
    results::{in_block, new_output, query_metrics, reply, room_for_rows},
    warm_up::{probes_of, without_filter},
};
use crate::{
    env::Env,
    error::{Error, Result},
    region::{Output, Pace, Region, warm_up},
    rpc::{Call, Reply},
};

/// No budget counts the room for an answer, so a larger one has to grow into it.
const MAX_GUESS_BYTES: usize = 2 << 20;

impl RegionServer {
    pub(super) async fn get(&self, call: &Call, gate: Option<&Gate>) -> Result<Reply> {
        let mut request: Box<pb::GetRequest> = call.decode()?;
        let (region, env) = (self.node.region(&request.region.value)?, self.node.env());
        let ticket = gate.map_or(Ok(None), |gate| gate.admit_get(&region, &mut request.get))?;
        // After one wide row comes another, whose inline try would be work thrown away.
        let long_bytes = region.requests.long_get_bytes.load(Relaxed);
        let mut out = new_output(&call.peer, room_for_rows(1));
        let inline =
            (long_bytes == 0).then(|| read_get(&request.get, &region, env, &mut out, &mut Pace::first_try(env)));
        let (result, out) = match inline {
            None | Some(Err(Error::WouldBlock)) => {
                if self.node.host.files.are_remote() {
                    let probes = probes_of(&without_filter(&request.get), &region, env);
                    Box::pin(warm_up(env, probes)).await;
                }
                let (pool_env, mut pace) = (env.clone(), Pace::patient());
                let read = move || {
                    out.reserve(long_bytes);
                    let result = read_get(&request.get, &region, &pool_env, &mut out, &mut pace);
                    let bytes = if pace.is_long() { out.byte_len().clamp(1, MAX_GUESS_BYTES) } else { 0 };
                    region.requests.long_get_bytes.store(bytes, Relaxed);
                    (result, out)
                };
                Box::pin(env.read(read)).await
            }
            Some(result) => (result, out),
        };
        settle(ticket, out.byte_len());
        // Older clients do not look for a cell block here.
        let uses_block = call.peer.codec.is_some() && call.peer.version >= Some((1, 3));
        let response = pb::GetResponse { result: Some(result?) };
        Ok(reply(response, out, uses_block, |response| response.result.iter_mut().collect()))
    }
}

/// Adds the row's cells to `out`, which an error leaves as it was.
pub fn read_get(get: &pb::Get, region: &Region, env: &Env, out: &mut Output, pace: &mut Pace) -> Result<pb::Result> {
    let query = decode_get(get, region, env)?;
    let start = out.mark();
    let count = region.get(query, out, pace)?;
    let metrics = Some(query_metrics(pace.take_scanned_bytes())).filter(|_| get.query_metrics_enabled());
    if get.existence_only() {
        out.rewind(start);
        return Ok(pb::Result { exists: Some(count > 0), metrics, ..in_block(0) });
    }
    Ok(pb::Result { metrics, ..in_block(count) })
}
