//! Keeps a server that has lost its regions from answering reads.
//!
//! Fencing stops its writes at once, but a read touches no storage. So it asks the bucket each second whether it has
//! been fenced, and serves only for three seconds from the last time that it asked and had not. Whoever fences it waits
//! that long. A lone server asks of the catalog, and a cluster's node of its own WAL. A node also needs its lease in
//! etcd, so that no one has to wait once that has ended. A directory needs none of this: its lock ends with the process.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use super::Node;
use crate::{
    env::Env,
    error::{Error, Result},
    storage::Storage,
};

const RENEWAL_PERIOD: Duration = Duration::from_secs(1);
/// After so many without the bucket, a node makes way for others, which may have it.
const MOST_LAPSED_PERIODS: u32 = 15;
pub const TERM: Duration = Duration::from_secs(3);
/// For two machines' clocks that run at different rates.
pub const MARGIN: Duration = Duration::from_millis(100);

pub struct Lease {
    is_needed: bool,
    /// The uptime by which the last owner's lease has ended.
    starts: Duration,
    ends_ms: AtomicU64,
    is_given_up: AtomicBool,
}

impl Lease {
    /// To be made after the catalog is fenced.
    pub fn new(env: &Env, storage: &dyn Storage, last_owner_may_be_serving: bool) -> Self {
        let is_needed = storage.disk().is_none();
        let starts = if is_needed && last_owner_may_be_serving { env.uptime() + TERM + MARGIN } else { Duration::ZERO };
        Self { is_needed, starts, ends_ms: AtomicU64::new(0), is_given_up: AtomicBool::new(false) }
    }

    pub fn give_up(&self) {
        self.is_given_up.store(true, Ordering::Relaxed);
    }

    #[inline]
    fn has_lapsed(&self, env: &Env) -> bool {
        env.uptime().as_millis() >= self.ends_ms.load(Ordering::Relaxed).into()
    }
}

impl Node {
    /// Fails unless what this server holds is sure to be the newest state.
    #[inline]
    pub fn check_lease(&self) -> Result<()> {
        let Lease { is_needed, is_given_up, .. } = &self.lease;
        let has_lapsed = || {
            self.lease.has_lapsed(self.env()) || self.uplink.as_ref().is_some_and(|uplink| !uplink.membership.is_sure())
        };
        if is_given_up.load(Ordering::Relaxed) {
            Err(Error::Stopping)
        } else if *is_needed && has_lapsed() {
            Err(Error::LeaseLapsed)
        } else {
            Ok(())
        }
    }

    /// Waits out the last owner, and keeps the lease from then on.
    pub(super) async fn acquire_lease(self: &Arc<Self>) -> Result<()> {
        if !self.lease.is_needed {
            return Ok(());
        }
        self.env().sleep(self.lease.starts.saturating_sub(self.env().uptime())).await;
        self.renew_lease().await?;
        let node = self.clone();
        self.env().spawn(async move {
            let mut lapsed_periods = 0;
            while !node.lease.is_given_up.load(Ordering::Relaxed) {
                node.env().sleep(RENEWAL_PERIOD).await;
                lapsed_periods = if node.lease.has_lapsed(node.env()) { lapsed_periods + 1 } else { 0 };
                if node.is_clustered() && lapsed_periods > MOST_LAPSED_PERIODS {
                    node.fail(Error::Expelled("it cannot reach the bucket".into()));
                }
                // Each asks by itself, so that one request that hangs does not cost the lease.
                let asker = node.clone();
                node.env().spawn(async move {
                    if let Some(Err(error @ Error::Storage { .. })) =
                        asker.env().timeout(TERM, asker.renew_lease()).await
                    {
                        tracing::warn!(
                            "cannot confirm that the bucket is still ours, and will not serve without it: {error}"
                        );
                    }
                });
            }
        });
        Ok(())
    }

    async fn renew_lease(&self) -> Result<()> {
        let asked = self.env().uptime();
        match self.uplink {
            Some(_) => self.host.wal.confirm_ownership(&self.wal_place(self.wal)).await?,
            None => self.catalog.confirm_ownership().await?,
        }
        self.lease.ends_ms.fetch_max((asked + TERM).as_millis() as u64, Ordering::Relaxed);
        Ok(())
    }
}
