//! How a node ends: cleanly, or because it has failed.

use std::time::Duration;

use super::{Node, errands::Duty, protocol::Ask};
use crate::{
    catalog::{self, Change, Cluster, NewStanding, Standing},
    error::{Error, Result},
};

/// What has not been moved by then is flushed, and assigned once this node has left.
const HAND_OVER_PATIENCE: Duration = Duration::from_secs(120);
/// How long a fenced server looks for its successor's first commit.
const SUCCESSOR_PATIENCE: Duration = Duration::from_secs(3);
const SUCCESSOR_PAUSE: Duration = Duration::from_millis(100);

impl Node {
    /// Has its regions moved to other nodes, for as long as there are any to take them. It serves meanwhile.
    pub async fn hand_over(&self) -> Result<()> {
        if self.uplink.is_none() {
            return Ok(());
        }
        let leaving = NewStanding { boot: self.boot(), standing: Standing::Leaving.into() };
        self.commit(vec![Change::SetStanding(leaving)]).await?;
        let is_done = || {
            let state = self.catalog.state();
            state.willing_boots().is_empty() || state.regions_on(self.boot()).next().is_none()
        };
        self.unless_failed(self.env().timeout(HAND_OVER_PATIENCE, self.bell.until(is_done))).await.map(drop)
    }

    /// Flushes every region, so that there is nothing to replay and no one to wait for.
    pub async fn stop(&self) -> Result<()> {
        self.lease.give_up();
        self.unless_failed(self.schema_locks.lock_for_good()).await?;
        std::mem::forget(self.run_on_own_regions(Duty::Evict).await?);
        if self.is_master() {
            self.abdicate().await?;
        } else {
            // Whatever else becomes of it, this node has nothing left to lose.
            drop(self.unless_failed(self.insist(Ask::Leave(()))).await);
        }
        if let Some(uplink) = &self.uplink {
            uplink.membership.resign().await;
        }
        Ok(())
    }

    async fn abdicate(&self) -> Result<()> {
        std::mem::forget(self.reign()?.admissions.lock().await);
        let (wals, cluster) = {
            let state = self.catalog.state();
            let is_serving = state.members.len() > 1;
            ([state.spent_wals(), vec![self.wal]].concat(), Cluster { is_serving, ..state.cluster.clone() })
        };
        let changes = wals.iter().map(|wal| Change::DropWal(wal.boot)).chain([Change::Cluster(cluster)]);
        self.bury(self.boot(), changes.collect()).await?;
        for wal in wals {
            self.wal_place(wal).delete_before(None).await?;
        }
        Ok(())
    }

    /// Waits until it has been fenced, has lost its seat, or a sync has failed. It then serves no more.
    pub async fn failed(&self) -> Error {
        let lose_seat = async {
            match &self.uplink {
                Some(uplink) => uplink.membership.lost().await,
                None => std::future::pending().await,
            }
        };
        let error = tokio::select! {
            biased;
            error = self.host.wal.failed() => error,
            error = self.catalog.failed() => error,
            error = lose_seat => error,
        };
        self.fail(error.clone());
        error
    }

    /// For a cluster's node that has failed: tells the others so, and returns the epoch of its etcd.
    pub async fn resign(&self) -> Option<u64> {
        let membership = &self.uplink.as_ref()?.membership;
        self.fail(Error::Stopping);
        membership.resign().await;
        Some(membership.seat.epoch)
    }

    /// The address of the server that has fenced this one, or of a later one.
    pub async fn successor(&self) -> Option<String> {
        let find = async {
            loop {
                match catalog::peek(self.env().clone(), self.host.storage.clone()).await {
                    Ok(state) if state.cluster.boot > self.boot() => return state.cluster.server,
                    _ => self.env().sleep(SUCCESSOR_PAUSE).await,
                }
            }
        };
        self.env().timeout(SUCCESSOR_PATIENCE, find).await.filter(|server| !server.is_empty())
    }

    pub(super) fn fail(&self, error: Error) {
        self.lease.give_up();
        self.host.wal.fail(error);
    }

    pub async fn unless_failed<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            error = self.failed() => Err(error),
            output = work => Ok(output),
        }
    }
}
