//! The master's calls that move regions between servers, and that list and retire servers.

use hbase_protos as pb;

use super::Master;
use crate::{
    catalog::{Standing, Switch},
    error::Result,
    rpc::{Call, Reply},
};

impl Master {
    pub(super) async fn serve_servers(&self, call: &Call) -> Result<Option<Reply>> {
        let node = &self.node;
        Ok(Some(match &*call.method {
            "MoveRegion" => {
                let request: pb::MoveRegionRequest = call.decode()?;
                node.move_region(&request.region.value, request.dest_server_name.as_ref()).await?;
                Reply::new(&pb::MoveRegionResponse {})
            }
            "Balance" => {
                let is_dry_run = call.decode::<pb::BalanceRequest>()?.dry_run();
                let balancer_ran = is_dry_run || node.catalog.state().is_on(Switch::Balancer);
                let moves = if balancer_ran { node.balance(is_dry_run).await? as u32 } else { 0 };
                let (moves_calculated, moves_executed) = (Some(moves), Some(if is_dry_run { 0 } else { moves }));
                Reply::new(&pb::BalanceResponse { balancer_ran, moves_calculated, moves_executed })
            }
            "DecommissionRegionServers" => {
                let request: pb::DecommissionRegionServersRequest = call.decode()?;
                node.decommission(&request.server_name, request.offload).await?;
                Reply::new(&pb::DecommissionRegionServersResponse {})
            }
            "ListDecommissionedRegionServers" => {
                let state = node.catalog.state();
                let members = state.members.values().filter(|member| member.standing() == Standing::Decommissioned);
                let server_name = members.map(|member| member.name.clone()).collect();
                Reply::new(&pb::ListDecommissionedRegionServersResponse { server_name })
            }
            "RecommissionRegionServer" => {
                let request: pb::RecommissionRegionServerRequest = call.decode()?;
                let regions: Vec<_> = request.region.into_iter().map(|region| region.value).collect();
                node.recommission(&request.server_name, &regions).await?;
                Reply::new(&pb::RecommissionRegionServerResponse {})
            }
            "ClearDeadServers" => {
                let server_name = node.clear_dead_servers(call.decode::<pb::ClearDeadServersRequest>()?.server_name)?;
                Reply::new(&pb::ClearDeadServersResponse { server_name })
            }
            _ => return Ok(None),
        }))
    }
}
