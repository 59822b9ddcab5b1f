//! `ClientMetaService`. One server is the master, the holder of meta, and the only node to bootstrap from.

use hbase_protos as pb;

use super::Master;
use crate::{
    error::Result,
    rpc::{Call, Reply},
    schema::RegionInfo,
};

impl Master {
    pub fn serve_registry(&self, call: &Call) -> Result<Reply> {
        let server = self.node.name.clone();
        Ok(match &*call.method {
            "GetClusterId" => Reply::new(&pb::GetClusterIdResponse { cluster_id: Some(self.node.cluster_id()) }),
            "GetActiveMaster" => Reply::new(&pb::GetActiveMasterResponse { server_name: Some(server) }),
            "GetBootstrapNodes" => Reply::new(&pb::GetBootstrapNodesResponse { server_name: vec![server] }),
            "GetMasters" => {
                let master = pb::GetMastersResponseEntry { server_name: server, is_active: true };
                Reply::new(&pb::GetMastersResponse { master_servers: vec![master] })
            }
            "GetMetaRegionLocations" => {
                let meta = pb::RegionLocation {
                    region_info: RegionInfo::meta().to_proto(),
                    server_name: Some(server),
                    seq_num: -1,
                };
                Reply::new(&pb::GetMetaRegionLocationsResponse { meta_locations: vec![meta] })
            }
            _ => return Err(call.unimplemented()),
        })
    }
}
