//! `ExecService`, and the coprocessor endpoints that are built in: `MultiRowMutationService`, and that of rights.

use std::sync::Arc;

use bytes::Bytes;
use hbase_protos as pb;
use prost::Message;

use super::{
    RegionServer,
    gate::{Gate, settle},
    mutation::{CellSource, decode_atomic, decode_condition},
};
use crate::{
    cell::Escaped,
    error::{Error, Result},
    filter::Comparator,
    region::{Expectation, Nonce, Region},
    rpc::{Call, Peer, Reply},
};

const RESPONSE_CLASS: &str = "org.apache.hadoop.hbase.protobuf.generated.MultiRowMutationProtos$MutateRowsResponse";

/// The answer to a call of a coprocessor of the master or of the region server, where there are none.
pub fn unknown_endpoint(call: &Call) -> Error {
    match call.decode::<pb::CoprocessorServiceRequest>() {
        Ok(request) => Error::UnknownProtocol(format!(
            "Grampus does not implement the coprocessor endpoint {:.200}",
            Escaped(request.call.service_name.as_bytes()).to_string()
        )),
        Err(malformed) => malformed,
    }
}

impl RegionServer {
    pub(super) async fn exec_service(&self, call: &Call, gate: Option<&Gate>) -> Result<Reply> {
        let request: pb::CoprocessorServiceRequest = call.decode()?;
        let region = self.node.region(&request.region.value)?;
        let value = self.call_endpoint(&call.peer, gate, &region, &request.call).await?;
        Ok(Reply::new(&pb::CoprocessorServiceResponse { region: region.info.to_specifier(), value }))
    }

    pub(super) async fn call_endpoint(
        &self,
        peer: &Peer,
        gate: Option<&Gate>,
        region: &Arc<Region>,
        call: &pb::CoprocessorServiceCall,
    ) -> Result<pb::NameBytesPair> {
        if let Some(answer) = Box::pin(self.access.serve_endpoint(peer, &region.info.table, call)).await? {
            return Ok(answer);
        }
        let (service, method) = (&*call.service_name, &*call.method_name);
        if (service.trim_start_matches("hbase.pb."), method) != ("MultiRowMutationService", "MutateRows") {
            let (service, method) = (Escaped(service.as_bytes()), Escaped(method.as_bytes()));
            return Err(Error::UnknownProtocol(format!(
                "No registered coprocessor service found for {service}.{method} in region {}",
                region.info
            )));
        }
        gate.map_or(Ok(()), |gate| self.access.check_exec(&gate.caller, &region.info.table))?;
        let request = pb::MutateRowsRequest::decode(call.request.clone())
            .map_err(|cause| Error::Invalid(format!("Malformed MutateRows request: {cause}")))?;
        let cells = self.cell_source(&call.request, Bytes::new());
        let response =
            pb::MutateRowsResponse { processed: Some(self.mutate_rows(gate, region, &request, cells).await?) };
        Ok(pb::NameBytesPair { name: RESPONSE_CLASS.into(), value: Some(response.encode_to_vec().into()) })
    }

    async fn mutate_rows(
        &self,
        gate: Option<&Gate>,
        region: &Arc<Region>,
        request: &pb::MutateRowsRequest,
        mut cells: CellSource,
    ) -> Result<bool> {
        // If the first row is elsewhere the client's map is stale. If another is, no region can take them all.
        for (place, mutation) in request.mutation_request.iter().enumerate() {
            let checked = region.check_row(mutation.row());
            checked.map_err(|error| if place == 0 { error } else { Error::Invalid(error.to_string()) })?;
        }
        let mut write = decode_atomic(request.mutation_request.iter(), &mut cells, 0, region)?;
        let has_deltas = write.mutations.iter().any(|mutation| mutation.is_delta());
        write.nonce = Nonce::new(request.nonce_group(), request.nonce()).filter(|_| has_deltas);
        // Unlike check-and-mutate, this uses the comparator, and ignores the operator if the value is empty.
        let expect = |op, given: Comparator| match given.value() {
            [] => Expectation::AbsentOrEmpty,
            _ => Expectation::Comparator(op, given),
        };
        for condition in &request.condition {
            write.conditions.push(decode_condition(condition, region, self.node.env(), expect)?);
        }
        let ticket = gate.map_or(Ok(None), |gate| gate.admit_write("MutateRows", region, &write))?;
        let passed = region.write(write).await?.passed;
        settle(ticket, 0);
        Ok(passed)
    }
}
