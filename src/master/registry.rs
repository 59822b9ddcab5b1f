//! `ClientMetaService`, which every node answers from its own catalog. The master also holds meta.

use hbase_protos as pb;

use super::Master;
use crate::{
    catalog::Member,
    error::{Error, Result},
    rpc::{Call, Reply},
    schema::RegionInfo,
};

impl Master {
    pub fn serve_registry(&self, call: &Call) -> Result<Reply> {
        // A node that is cut off would name a master that is long gone.
        if self.node.is_clustered() {
            self.node.check_lease()?;
        }
        let state = self.node.catalog.state();
        let master = || {
            let name = state.master().map(|master| master.name.clone());
            name.ok_or_else(|| Error::NotMaster("A new master is being chosen".into()))
        };
        Ok(match &*call.method {
            "GetClusterId" => Reply::new(&pb::GetClusterIdResponse { cluster_id: Some(state.cluster.id.clone()) }),
            "GetActiveMaster" => Reply::new(&pb::GetActiveMasterResponse { server_name: Some(master()?) }),
            "GetBootstrapNodes" => {
                let server_name = state.members.values().map(|member| member.name.clone()).collect();
                Reply::new(&pb::GetBootstrapNodesResponse { server_name })
            }
            "GetMasters" => {
                let entry = |member: &Member| pb::GetMastersResponseEntry {
                    server_name: member.name.clone(),
                    is_active: member.boot == state.cluster.master,
                };
                Reply::new(&pb::GetMastersResponse { master_servers: state.members.values().map(entry).collect() })
            }
            "GetMetaRegionLocations" => {
                let region_info = RegionInfo::meta().to_proto();
                let meta = pb::RegionLocation { region_info, server_name: Some(master()?), seq_num: -1 };
                Reply::new(&pb::GetMetaRegionLocationsResponse { meta_locations: vec![meta] })
            }
            _ => return Err(call.unimplemented()),
        })
    }
}
