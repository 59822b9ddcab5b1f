//! `Mutate`: one mutation, with a condition or without.

use hbase_protos as pb;
use smallvec::smallvec;

use super::{
    RegionServer,
    gate::{Gate, settle},
    mutation::{CellSource, add_check, decode_atomic, decode_mutation},
    results::{new_output, push_result, reply},
};
use crate::{
    env::Env,
    error::Result,
    region::{Nonce, Region, Write},
    rpc::{Call, Reply},
};

impl RegionServer {
    pub(super) async fn mutate(&self, call: &Call, gate: Option<&Gate>) -> Result<Reply> {
        let (region, write) = {
            let request: pb::MutateRequest = call.decode()?;
            let region = self.node.region(&request.region.value)?;
            let write =
                decode(&request, &mut self.cell_source(&call.parameter, call.cells.clone()), &region, self.node.env())?;
            (region, write)
        };
        let (is_delta, is_checked) = (write.mutations[0].is_delta(), !write.conditions.is_empty());
        let ticket = gate.map_or(Ok(None), |gate| gate.admit_write("Mutate", &region, &write))?;
        let applied = region.write(write).await?;
        settle(ticket, applied.results.byte_len());
        let mut out = new_output(&call.peer, applied.results.byte_len());
        let response = pb::MutateResponse {
            result: (is_delta && applied.passed).then(|| push_result(&applied.results, &mut out)),
            processed: (is_checked || !is_delta).then_some(applied.passed),
            metrics: None,
        };
        Ok(reply(response, out, call.peer.codec.is_some(), |response| response.result.iter_mut().collect()))
    }
}

fn decode(request: &pb::MutateRequest, cells: &mut CellSource, region: &Region, env: &Env) -> Result<Write> {
    if let Some(condition) = &request.condition {
        let mut write = decode_atomic([&request.mutation].into_iter(), cells, request.nonce_group(), region)?;
        return add_check(&mut write, condition, region, env).map(|()| write);
    }
    let mutation = decode_mutation(&request.mutation, cells, region)?;
    region.check_mutation(&mutation)?;
    let nonce = Nonce::new(request.nonce_group(), request.mutation.nonce()).filter(|_| mutation.is_delta());
    Ok(Write { mutations: smallvec![mutation], nonce, ..Write::default() })
}
