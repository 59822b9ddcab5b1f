//! A node's place in its cluster: the lease that it keeps renewing, and its view of who else has one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::{Coordinator, Key, Listing};
use crate::{
    env::{Bell, Env, Flaw, is_planted},
    error::{Error, Result},
};

const RENEWALS_PER_TERM: u32 = 5;
/// Our clock may run this much slower than etcd's.
const DRIFT: f64 = 0.03;
/// A watch on a connection that has gone silent tells nothing, so the list is also read this often.
const LISTING_PERIOD: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(50);

/// What ties a server in the catalog to its key in etcd.
#[derive(Clone, Copy, PartialEq, Eq, prost::Message)]
pub struct Seat {
    /// Never 0.
    #[prost(fixed64, tag = "1")]
    pub epoch: u64,
    #[prost(sfixed64, tag = "2")]
    pub lease: i64,
    /// A listing from before this knows nothing of the seat.
    #[prost(int64, tag = "3")]
    pub revision: i64,
}

pub struct Membership {
    pub seat: Seat,
    pub term: Duration,
    env: Env,
    coordinator: Arc<dyn Coordinator>,
    folder: String,
    /// The uptime before which the lease cannot have ended.
    sure_until_ms: AtomicU64,
    /// The nodes, eldest first. Ours is always among them.
    roster: Mutex<Listing>,
    bell: Bell,
    loss: SetOnce<Error>,
}

impl Membership {
    /// `cluster` names it among those that share the coordinator. `bell` is rung whenever the nodes change.
    pub async fn enrol(
        env: &Env,
        coordinator: Arc<dyn Coordinator>,
        cluster: &str,
        address: &str,
        term: Duration,
        bell: Bell,
    ) -> Result<Arc<Self>> {
        let (folder, lease) = (format!("/grampus/{cluster}/"), (env.random() >> 1).max(1).cast_signed());
        coordinator.create(&format!("{folder}epoch"), &env.random().max(1).to_string(), 0).await?;
        let term = coordinator.grant(lease, term).await?;
        coordinator.create(&format!("{folder}nodes/{lease:016x}"), address, lease).await?;
        let (epoch, roster) = read_roster(&*coordinator, &folder).await?;
        let own = roster.keys.iter().find(|node| node.lease == lease);
        let (epoch, revision) = (epoch.zip(own.map(|own| own.created)))
            .ok_or_else(|| Error::storage("enrol in", "etcd", "the keys were gone at once"))?;
        let membership = Arc::new(Self {
            seat: Seat { epoch, lease, revision },
            env: env.clone(),
            coordinator,
            folder,
            term,
            sure_until_ms: AtomicU64::new(0),
            roster: Mutex::new(roster),
            bell,
            loss: SetOnce::new(),
        });
        membership.renew().await?;
        env.spawn(membership.clone().keep_renewing());
        env.spawn(membership.clone().keep_listing());
        Ok(membership)
    }

    /// Whether no master can yet have taken this node for dead.
    #[inline]
    pub fn is_sure(&self) -> bool {
        self.env.uptime().as_millis() < self.sure_until_ms.load(Ordering::Relaxed).into() && !self.loss.initialized()
            || is_planted(Flaw::IgnoredLease)
    }

    /// The lease and the address of the node that is the master, or is about to be.
    pub fn eldest(&self) -> (i64, String) {
        let eldest = &self.roster.lock().keys[0];
        (eldest.lease, eldest.value.clone())
    }

    pub fn is_eldest(&self) -> bool {
        self.roster.lock().keys[0].lease == self.seat.lease
    }

    /// Whether that node's lease is known to have ended. Of a seat in another etcd, nothing is known.
    pub fn has_ended(&self, seat: Seat) -> bool {
        let roster = self.roster.lock();
        seat.epoch == self.seat.epoch
            && seat.revision <= roster.revision
            && roster.keys.iter().all(|node| node.lease != seat.lease)
    }

    /// Waits until the seat is lost for good.
    pub async fn lost(&self) -> Error {
        self.loss.wait().await.clone()
    }

    /// For a node that serves no more. The others then need not wait for its lease to end.
    pub async fn resign(&self) {
        self.lose("it has resigned");
        drop(self.coordinator.revoke(self.seat.lease).await);
    }

    fn lose(&self, why: &str) {
        let _ = self.loss.set(Error::Expelled(why.into()));
    }

    async fn renew(&self) -> Result<()> {
        let asked = self.env.uptime();
        if self.coordinator.renew(self.seat.lease).await? {
            let until = asked + self.term.mul_f64(1.0 - DRIFT);
            self.sure_until_ms.fetch_max(until.as_millis() as u64, Ordering::Relaxed);
        } else {
            self.lose("its lease in etcd has ended");
        }
        Ok(())
    }

    async fn keep_renewing(self: Arc<Self>) {
        while !self.loss.initialized() {
            self.env.sleep(self.term / RENEWALS_PER_TERM).await;
            // Each asks by itself, so that one request that hangs does not cost the lease.
            let asker = self.clone();
            self.env.spawn(async move { drop(asker.renew().await) });
        }
    }

    async fn keep_listing(self: Arc<Self>) {
        let mut was_reachable = true;
        while !self.loss.initialized() {
            let revision = self.roster.lock().revision;
            self.env.timeout(LISTING_PERIOD, self.coordinator.wait_for_change(&self.folder, revision)).await;
            let outcome = read_roster(&*self.coordinator, &self.folder).await;
            match &outcome {
                Err(error) if was_reachable => {
                    tracing::warn!("{error}. This node will not serve until it can: check etcd, and --etcd")
                }
                Ok(_) if !was_reachable => tracing::warn!("etcd answers again"),
                _ => {}
            }
            was_reachable = outcome.is_ok();
            match outcome {
                Ok((epoch, _)) if epoch != Some(self.seat.epoch) => self.lose("etcd is new, or has been emptied"),
                Ok((_, roster)) if roster.keys.iter().any(|node| node.lease == self.seat.lease) => {
                    *self.roster.lock() = roster;
                    self.bell.ring();
                }
                Ok(_) => self.lose("its lease in etcd has ended"),
                Err(_) => {}
            }
            self.env.sleep(PAUSE).await;
        }
    }
}

/// With the epoch, if there is one.
async fn read_roster(coordinator: &dyn Coordinator, folder: &str) -> Result<(Option<u64>, Listing)> {
    let mut listing = coordinator.list(folder).await?;
    let is_named = |key: &Key, start: &str| key.name.strip_prefix(folder).is_some_and(|name| name.starts_with(start));
    let epoch = listing.keys.iter().find(|key| is_named(key, "epoch")).and_then(|key| key.value.parse().ok());
    listing.keys.retain(|key| is_named(key, "nodes/"));
    listing.keys.sort_by_key(|node| node.created);
    Ok((epoch, listing))
}
