//! The master's switches, and the chores that can be run on request.

use std::sync::atomic::Ordering;

use hbase_protos as pb;

use super::Master;
use crate::{
    catalog::Switch,
    error::{Error, Result},
    rpc::{Call, Reply},
};

impl Master {
    pub(super) async fn serve_switches(&self, call: &Call) -> Result<Option<Reply>> {
        let (node, is_on) = (&self.node, |switch| self.node.catalog.state().is_on(switch));
        Ok(Some(match &*call.method {
            "SetBalancerRunning" => {
                let was_on = node.set_switch(Switch::Balancer, call.decode::<pb::SetBalancerRunningRequest>()?.on);
                Reply::new(&pb::SetBalancerRunningResponse { prev_balance_value: Some(was_on.await?) })
            }
            "IsBalancerEnabled" => Reply::new(&pb::IsBalancerEnabledResponse { enabled: is_on(Switch::Balancer) }),
            "SetNormalizerRunning" => {
                let was_on = node.set_switch(Switch::Normalizer, call.decode::<pb::SetNormalizerRunningRequest>()?.on);
                Reply::new(&pb::SetNormalizerRunningResponse { prev_normalizer_value: Some(was_on.await?) })
            }
            "IsNormalizerEnabled" => {
                Reply::new(&pb::IsNormalizerEnabledResponse { enabled: is_on(Switch::Normalizer) })
            }
            "SwitchSnapshotCleanup" => {
                let enabled = call.decode::<pb::SetSnapshotCleanupRequest>()?.enabled;
                let prev_snapshot_cleanup = node.set_switch(Switch::SnapshotCleanup, enabled).await?;
                Reply::new(&pb::SetSnapshotCleanupResponse { prev_snapshot_cleanup })
            }
            "IsSnapshotCleanupEnabled" => {
                Reply::new(&pb::IsSnapshotCleanupEnabledResponse { enabled: is_on(Switch::SnapshotCleanup) })
            }
            "SetSplitOrMergeEnabled" => {
                let request: pb::SetSplitOrMergeEnabledRequest = call.decode()?;
                if request.switch_types.len() > MAX_SWITCH_TYPES {
                    return Err(Error::Invalid(format!("A call may set at most {MAX_SWITCH_TYPES} switches")));
                }
                let switches = request.switch_types.into_iter().map(split_or_merge).collect::<Result<Vec<_>>>()?;
                let mut prev_value = Vec::new();
                for switch in switches {
                    prev_value.push(node.set_switch(switch, request.enabled).await?);
                }
                Reply::new(&pb::SetSplitOrMergeEnabledResponse { prev_value })
            }
            "IsSplitOrMergeEnabled" => {
                let switch = split_or_merge(call.decode::<pb::IsSplitOrMergeEnabledRequest>()?.switch_type)?;
                Reply::new(&pb::IsSplitOrMergeEnabledResponse { enabled: is_on(switch) })
            }
            "EnableCatalogJanitor" => {
                let enable = call.decode::<pb::EnableCatalogJanitorRequest>()?.enable;
                let prev_value = Some(self.is_janitor_on.swap(enable, Ordering::Relaxed));
                Reply::new(&pb::EnableCatalogJanitorResponse { prev_value })
            }
            "IsCatalogJanitorEnabled" => {
                Reply::new(&pb::IsCatalogJanitorEnabledResponse { value: self.is_janitor_on.load(Ordering::Relaxed) })
            }
            "RunCatalogScan" => Reply::new(&pb::RunCatalogScanResponse { scan_result: Some(0) }),
            "SetCleanerChoreRunning" => {
                let was_on = node.switch_collector(call.decode::<pb::SetCleanerChoreRunningRequest>()?.on);
                Reply::new(&pb::SetCleanerChoreRunningResponse { prev_value: Some(was_on) })
            }
            "IsCleanerChoreEnabled" => Reply::new(&pb::IsCleanerChoreEnabledResponse { value: node.is_collector_on() }),
            "RunCleanerChore" => {
                Reply::new(&pb::RunCleanerChoreResponse { cleaner_chore_ran: node.collect_now().await })
            }
            "FlushMasterStore" => {
                node.checkpoint_now().await?;
                Reply::new(&pb::FlushMasterStoreResponse {})
            }
            _ => return Ok(None),
        }))
    }
}

/// Each may cost a commit.
const MAX_SWITCH_TYPES: usize = 16;

fn split_or_merge(number: i32) -> Result<Switch> {
    match pb::MasterSwitchType::try_from(number) {
        Ok(pb::MasterSwitchType::Split) => Ok(Switch::Split),
        Ok(pb::MasterSwitchType::Merge) => Ok(Switch::Merge),
        Err(_) => Err(Error::Invalid(format!("There is no switch of type {number}"))),
    }
}
