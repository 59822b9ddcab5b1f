//! Throttles and space quotas, which are kept in the catalog.
//!
//! ```text
//! settings    the master's calls that set and list them
//! throttles   each node's allowances, and what a call takes from them
//! bucket      one allowance
//! space       the master's watch on tables' sizes, and the policies that every node enforces
//! ```

mod bucket;
mod settings;
mod space;
mod throttles;

use std::{num::NonZero, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
pub use bucket::Cost;
use throttles::Limiters;
pub use throttles::Ticket;

use crate::node::Node;

/// How often sizes are measured, and the cluster's throttles are shared out again.
const PERIOD: Duration = Duration::from_secs(1);

/// Read only at the start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuotaOptions {
    pub is_on: bool,
    pub units: CapacityUnits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CapacityUnits {
    pub read_bytes: NonZero<u64>,
    pub write_bytes: NonZero<u64>,
}

pub struct QuotaKeeper {
    node: Arc<Node>,
    options: QuotaOptions,
    limiters: ArcSwap<Limiters>,
    /// Held while `limiters` are built anew.
    rebuilding: parking_lot::Mutex<()>,
    /// Held by the master from reading the catalog's quotas until it has committed a change to them.
    changing: tokio::sync::Mutex<()>,
}

impl QuotaKeeper {
    pub fn start(node: Arc<Node>, options: QuotaOptions) -> Arc<Self> {
        let (limiters, rebuilding, changing) = Default::default();
        let keeper = Arc::new(Self { node, options, limiters, rebuilding, changing });
        if options.is_on {
            keeper.node.env().spawn(keeper.clone().run());
        }
        keeper
    }

    pub fn is_on(&self) -> bool {
        self.options.is_on
    }

    async fn run(self: Arc<Self>) {
        let mut measured_at = None;
        loop {
            self.node.env().sleep(PERIOD).await;
            self.rebuild_limiters();
            let position = Some(self.node.catalog.position());
            if self.node.is_master() && position != measured_at {
                match self.apply_space_policies().await {
                    Ok(()) => measured_at = position,
                    Err(error) => tracing::warn!("cannot apply the space quotas, and will try again: {error}"),
                }
            }
        }
    }
}
