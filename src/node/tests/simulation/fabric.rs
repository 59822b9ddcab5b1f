//! What joins the nodes of a cluster: etcd, and a network that can be cut.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::*;
use crate::cluster::{Network, simulated::SimulatedEtcd};

/// In a cut, in place of a node's port.
pub const ETCD: u16 = 0;

pub struct Fabric {
    /// The one that new processes are given.
    pub etcd: Mutex<SimulatedEtcd>,
    /// From a port, and to one. Nothing passes that way.
    pub cuts: Mutex<BTreeSet<(u16, u16)>>,
}

struct Wire {
    world: Arc<World>,
    env: Env,
    port: u16,
}

impl World {
    pub fn cluster_options(
        self: &Arc<Self>,
        env: &Env,
        port: u16,
        former: Option<Former>,
    ) -> Option<(ClusterOptions, SimulatedEtcd)> {
        let (fabric, world) = (self.fabric.as_ref()?, self.clone());
        let etcd = former.as_ref().map_or_else(|| fabric.etcd.lock().clone(), |former| former.etcd.clone());
        let options = ClusterOptions {
            coordinator: etcd.link(env, move || world.is_cut(port, ETCD)),
            network: Arc::new(Wire { world: self.clone(), env: env.clone(), port }),
            lease_term: Duration::from_secs(2),
            former_epoch: former.map(|former| former.epoch),
        };
        Some((options, etcd))
    }

    fn is_cut(&self, from: u16, to: u16) -> bool {
        self.fabric.as_ref().is_some_and(|fabric| fabric.cuts.lock().contains(&(from, to)))
    }
}

/// What a process that joins again keeps of its last life.
pub struct Former {
    pub etcd: SimulatedEtcd,
    pub epoch: u64,
}

#[async_trait]
impl Network for Wire {
    async fn call(&self, address: &str, _method: &str, request: Bytes) -> Result<Bytes> {
        let (world, port) = (&self.world, address.rsplit(':').next().unwrap().parse().unwrap());
        let failed = |cause: String| Error::storage("call the node", address, cause);
        let travel = async |from, to| {
            self.env.sleep(Duration::from_millis(self.env.random() % 4)).await;
            if world.is_cut(from, to) {
                std::future::pending::<()>().await;
            }
            if self.env.random().is_multiple_of(50) { Err(failed("the connection was reset".into())) } else { Ok(()) }
        };
        travel(self.port, port).await?;
        let Server { process, node } =
            world.server(|node| node.member.name.port() == u32::from(port)).ok_or_else(|| failed("refused".into()))?;
        let (sender, answer) = tokio::sync::oneshot::channel();
        process.env.spawn(async move { drop(sender.send(node.serve_node(request).await)) });
        let answer = answer.await.map_err(|_| failed("it has died".into()))?;
        travel(port, self.port).await?;
        answer.map_err(|error| failed(error.to_string()))
    }
}
