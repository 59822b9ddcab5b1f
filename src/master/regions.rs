//! The master's calls about regions, and the normalizer's schedule.

use std::sync::Arc;

use hbase_protos as pb;

use super::{Master, NO_NONCE, Subject, listing, procedure};
use crate::{
    catalog::{StoredRegion, Switch},
    error::{Error, Result},
    region::Reference,
    rpc::{Call, Reply},
    schema::{RegionInfo, TableName},
};

const TRANSIT: &str = "assignment.TransitRegionState";

impl Master {
    pub(super) async fn serve_regions(&self, call: &Call) -> Result<Option<Reply>> {
        let node = &self.node;
        Ok(Some(match &*call.method {
            "SplitRegion" => procedure!(self, call, "assignment.SplitTableRegion",
                |request: SplitTableRegionRequest| -> SplitTableRegionResponse,
                Subject::table(&request.region_info.table_name), {
                node.split_region(primary(request.region_info)?.name(), request.split_row).await
            }),
            "TruncateRegion" => procedure!(self, call, "procedure.TruncateRegion",
                |request: TruncateRegionRequest| -> TruncateRegionResponse,
                Subject::table(&request.region_info.table_name),
                { node.truncate_region(primary(request.region_info)?.name()).await }),
            "MergeTableRegions" => procedure!(self, call, "assignment.MergeTableRegions",
                |request: MergeTableRegionsRequest| -> MergeTableRegionsResponse,
                self.table_of(&request.region.first().cloned().unwrap_or_default()), {
                let names: Vec<_> = request.region.iter().map(|region| region.value.clone()).collect();
                node.merge_regions(&names, request.forcible()).await
            }),
            "AssignRegion" => {
                let region = call.decode::<pb::AssignRegionRequest>()?.region;
                let assign = async {
                    let was_closed = node.assign_region(&region.value).await?;
                    was_closed
                        .then_some(())
                        .ok_or(Error::RegionAlreadyOpen(node.find_region(&region.value)?.to_string()))
                };
                self.run(call, TRANSIT, self.table_of(&region), NO_NONCE, assign).await?;
                Reply::new(&pb::AssignRegionResponse {})
            }
            "UnassignRegion" => {
                self.unassign(call, &call.decode::<pb::UnassignRegionRequest>()?.region).await?;
                Reply::new(&pb::UnassignRegionResponse {})
            }
            // HBase's master only forgets that the region is open. Ours cannot be wrong about that, so it makes it so.
            "OfflineRegion" => {
                let region = call.decode::<pb::OfflineRegionRequest>()?.region;
                let info = node.find_region(&region.value)?;
                if node.system_region_of(&info.table).is_some() || node.catalog.state().servable_region(&info).is_some()
                {
                    self.unassign(call, &region).await?;
                }
                Reply::new(&pb::OfflineRegionResponse {})
            }
            "Normalize" => Reply::new(&pb::NormalizeResponse { normalizer_ran: self.normalize(call.decode()?).await? }),
            "getLastMajorCompactionTimestamp" => {
                let request: pb::MajorCompactionTimestampRequest = call.decode()?;
                let (name, state) = (TableName::from_proto(&request.table_name)?, node.catalog.state());
                last_major_compaction(state.tables.get(&name).into_iter().flat_map(|table| table.servable_regions()))
            }
            "getLastMajorCompactionTimestampForRegion" => {
                let request: pb::MajorCompactionTimestampForRegionRequest = call.decode()?;
                let (info, state) = (node.find_region(&request.region.value), node.catalog.state());
                last_major_compaction(info.ok().and_then(|info| state.servable_region(&info)))
            }
            _ => return Ok(None),
        }))
    }

    pub(super) async fn run_normalizer(self: Arc<Self>) {
        let env = self.node.env();
        let mut last_run = env.uptime();
        loop {
            let wait = (last_run + self.options.load().normalizer_period).saturating_sub(env.uptime());
            if env.timeout(wait, self.options_changed.notified()).await.is_none() {
                if self.node.is_master()
                    && let Err(error) = self.normalize(pb::NormalizeRequest::default()).await
                {
                    tracing::warn!("the normalizer has failed, and will run again: {error}");
                }
                last_run = env.uptime();
            }
        }
    }

    /// False if the normalizer is switched off.
    async fn normalize(&self, request: pb::NormalizeRequest) -> Result<bool> {
        let _round = self.normalizing.lock().await;
        if !self.node.catalog.state().is_on(Switch::Normalizer) {
            return Ok(false);
        }
        let (node, pb::NormalizeRequest { table_names, regex, namespace }) = (self.node.clone(), request);
        let selection = pb::GetTableDescriptorsRequest { table_names, regex, namespace, include_sys_tables: None };
        let mut outcome = Ok(true);
        for table in self.node.env().read(move || listing::select(&node, selection)).await? {
            let settings = self.options.load().normalizer;
            // One table's bad setting holds up no other.
            outcome = self.node.normalize_table(&table.name, settings).await.and(outcome);
        }
        outcome
    }

    async fn unassign(&self, call: &Call, region: &pb::RegionSpecifier) -> Result<u64> {
        // It would close the primary.
        if RegionInfo::replica_named(&region.value).is_some() {
            return Err(lone_replica());
        }
        self.run(call, TRANSIT, self.table_of(region), NO_NONCE, self.node.unassign_region(&region.value)).await
    }

    /// A call that is sent again may name a region that its first sending has replaced, so this cannot fail.
    fn table_of(&self, region: &pb::RegionSpecifier) -> Subject {
        let found = self.node.find_region(&region.value);
        Subject::table_named(found.as_ref().map_or("", |region| region.table.as_str()))
    }
}

fn primary(region: pb::RegionInfo) -> Result<RegionInfo> {
    if region.replica_id() != 0 {
        return Err(lone_replica());
    }
    let (table, start_key) = (TableName::from_proto(&region.table_name)?, region.start_key.unwrap_or_default());
    Ok(match table.is_meta() {
        true => RegionInfo::meta(),
        false => RegionInfo::new(table, region.region_id, start_key, region.end_key.unwrap_or_default()),
    })
}

fn lone_replica() -> Error {
    Error::Invalid("A replica follows its primary, and cannot be split, truncated or closed alone".into())
}

/// The oldest of the regions' times, or 0.
fn last_major_compaction<'a>(regions: impl IntoIterator<Item = &'a StoredRegion>) -> Reply {
    let oldest = regions.into_iter().map(|region| Reference::last_major_compaction(&region.flushed.files)).min();
    Reply::new(&pb::MajorCompactionTimestampResponse { compaction_timestamp: oldest.unwrap_or(0) })
}
