//! One port serves every RPC service.

use std::sync::Arc;

use crate::{
    error::Result,
    master::Master,
    node::Node,
    regionserver::RegionServer,
    rpc::{Call, Handler, Reply, Service},
};

pub struct Services {
    pub node: Arc<Node>,
    pub master: Master,
    pub region_server: RegionServer,
}

impl Handler for Services {
    async fn handle(&self, call: Call) -> Result<Reply> {
        match call.peer.service {
            Service::Client => self.region_server.serve_client(call).await,
            Service::Admin => Box::pin(self.region_server.serve_admin(call)).await,
            Service::Master => Box::pin(self.master.serve(call)).await,
            Service::ClientMeta => self.master.serve_registry(&call),
        }
    }

    fn cluster_id(&self) -> String {
        self.node.cluster_id()
    }
}
