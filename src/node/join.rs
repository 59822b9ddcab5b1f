//! Finds a starting node its place in a cluster: a seat in etcd, and a boot from the master. The eldest is its own.

use std::{sync::Arc, time::Duration};

use super::{
    protocol::{Ask, Join, Request},
    reign::{Bid, Reign, random_uuid},
    uplink::{PATIENCE, PAUSE, Uplink},
};
use crate::{
    catalog::{Catalog, Change, Cluster, State},
    cluster::{Coordinator, Membership, Network},
    env::{Bell, Env},
    error::{Error, Result},
    storage::Storage,
};

/// A master that dies is replaced in far less.
const SILENCE_WORTH_A_WARNING: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct ClusterOptions {
    pub coordinator: Arc<dyn Coordinator>,
    pub network: Arc<dyn Network>,
    /// How long a node may be silent before it is taken for dead.
    pub lease_term: Duration,
    /// If this process has been a node before, the epoch of that node's etcd.
    pub former_epoch: Option<u64>,
}

/// `catalog` has been read when it returns.
pub(super) async fn enrol(
    env: &Env,
    bell: &Bell,
    catalog: &Catalog,
    data: &Arc<dyn Storage>,
    address: &str,
    options: &ClusterOptions,
) -> Result<Uplink> {
    catalog.read().await?;
    while catalog.state().cluster.id.is_empty() {
        found(env, data).await?;
        catalog.read().await?;
    }
    // A copy of the bucket has the same id, and the same name may be another store's.
    let name = format!("{}/{}", catalog.state().cluster.id, data.location());
    let (coordinator, term) = (options.coordinator.clone(), options.lease_term);
    let membership = Membership::enrol(env, coordinator, &name, address, term, bell.clone()).await?;
    Ok(Uplink { membership, network: options.network.clone(), unsent: Default::default() })
}

/// Gives a new catalog its id, unless another node does.
async fn found(env: &Env, data: &Arc<dyn Storage>) -> Result<()> {
    let catalog = Catalog::new(env.clone(), data.clone(), Bell::default());
    let has_no_id = |state: &State| state.cluster.id.is_empty().then_some(()).ok_or(Error::Fenced(data.location()));
    let found = async {
        catalog.take_over(&has_no_id).await?;
        catalog.commit(vec![Change::Cluster(Cluster { id: random_uuid(env), ..Cluster::default() })]).await
    };
    if let Err(error) = found.await {
        matches!(error, Error::Fenced(_)).then_some(()).ok_or(error)?;
        // Nodes that start together would otherwise go on fencing each other.
        env.sleep(PAUSE * (env.random() % 20) as u32).await;
    }
    Ok(())
}

/// Returns the node's boot, and its reign if it is the master.
pub(super) async fn join(uplink: &Uplink, bell: &Bell, bid: Bid<'_>) -> Result<(u64, Option<Reign>)> {
    let (env, membership) = (bid.env, &uplink.membership);
    let ask = Ask::Join(Join { member: bid.member.clone(), wal_location: bid.wal_location.clone() });
    let request = Request { lease: membership.seat.lease, ask: Some(ask), ..Request::default() };
    let mut warn_at = env.uptime() + SILENCE_WORTH_A_WARNING;
    while !membership.is_eldest() {
        match uplink.call(env, bell, &request, PATIENCE).await {
            Ok(answer) => return Ok((answer.boot, None)),
            Err(Error::Expelled(why)) => return Err(Error::CannotStart(format!("cannot join the cluster: {why}"))),
            Err(error) if env.uptime() >= warn_at => {
                tracing::warn!("the start is waiting: {error}");
                warn_at = env.uptime() + SILENCE_WORTH_A_WARNING;
            }
            Err(_) => {}
        }
        env.sleep(PAUSE).await;
    }
    bid.win().await.map(|(reign, boot, _)| (boot, Some(reign)))
}
