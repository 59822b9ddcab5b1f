//! Keeps a server that has lost its bucket from answering reads.
//!
//! Fencing stops its writes at once, but a read touches no storage. So it asks the catalog each second whether it is
//! still the owner, and serves only for three seconds from the last time that it asked and was. A new owner waits
//! that long, unless the last one stopped cleanly. A directory needs none of this: its lock ends with the process.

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
pub const TERM: Duration = Duration::from_secs(3);
/// For two machines' clocks that run at different rates.
const MARGIN: Duration = Duration::from_millis(30);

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

    /// Waits out the last owner, and keeps the lease from then on.
    pub async fn acquire(&self, node: &Arc<Node>) -> Result<()> {
        if !self.is_needed {
            return Ok(());
        }
        node.env().sleep(self.starts.saturating_sub(node.env().uptime())).await;
        self.renew(node).await?;
        let (env, node) = (node.env(), node.clone());
        env.spawn(async move {
            while !node.lease.is_given_up.load(Ordering::Relaxed) {
                node.env().sleep(RENEWAL_PERIOD).await;
                // Each asks by itself, so that one request that hangs does not cost the lease.
                let asker = node.clone();
                node.env().spawn(async move {
                    if let Some(Err(error @ Error::Storage { .. })) =
                        asker.env().timeout(TERM, asker.lease.renew(&asker)).await
                    {
                        tracing::warn!("cannot confirm that the bucket is still ours: {error}");
                    }
                });
            }
        });
        Ok(())
    }

    #[inline]
    pub fn check(&self, env: &Env) -> Result<()> {
        if self.is_given_up.load(Ordering::Relaxed) {
            Err(Error::Stopping)
        } else if self.is_needed && env.uptime().as_millis() >= self.ends_ms.load(Ordering::Relaxed).into() {
            Err(Error::LeaseLapsed)
        } else {
            Ok(())
        }
    }

    pub fn give_up(&self) {
        self.is_given_up.store(true, Ordering::Relaxed);
    }

    async fn renew(&self, node: &Node) -> Result<()> {
        let asked = node.env().uptime();
        node.catalog.confirm_ownership().await?;
        self.ends_ms.fetch_max((asked + TERM).as_millis() as u64, Ordering::Relaxed);
        Ok(())
    }
}
