//! `AdminService`. Clients send some of its calls to the master's address, which is ours too.

use std::sync::Arc;

use bytes::Bytes;
use hbase_protos::{self as pb, region_specifier::RegionSpecifierType};
use prost::Message;

use super::{
    PROTOS_PACKAGE, RegionServer,
    load::{compaction_state, region_loads},
};
use crate::{
    cell::Escaped,
    error::{Error, Result},
    region::Region,
    rpc::{Call, Exception, Reply},
    schema::{RegionInfo, TableName, Values},
};

impl RegionServer {
    pub async fn serve_admin(&self, call: &Call) -> Result<Reply> {
        let node = &self.node;
        node.check_lease()?;
        Ok(match &*call.method {
            "GetRegionInfo" => Reply::new(&self.region_info(call.decode()?).await?),
            "GetOnlineRegion" => {
                let mut regions = node.all_regions();
                regions.sort_by(|left, right| {
                    (&left.info.table, &left.info.start_key).cmp(&(&right.info.table, &right.info.start_key))
                });
                let region_info = regions.iter().flat_map(|region| {
                    let replica = |id: u32| pb::RegionInfo { replica_id: Some(id as i32), ..region.info.to_proto() };
                    (0..region.table.replicas).map(replica)
                });
                Reply::new(&pb::GetOnlineRegionResponse { region_info: region_info.collect() })
            }
            "GetRegionLoad" => {
                let request: pb::GetRegionLoadRequest = call.decode()?;
                let regions = match request.table_name.as_ref().map(TableName::from_proto).transpose()? {
                    Some(table) => node.regions_of(&table),
                    None => node.all_regions(),
                };
                Reply::new(&pb::GetRegionLoadResponse { region_loads: region_loads(node, &regions) })
            }
            "GetStoreFile" => Reply::new(&self.store_files(&call.decode()?)?),
            "FlushRegion" => {
                let request: pb::FlushRegionRequest = call.decode()?;
                let region = node.region(&request.region.value)?;
                request.family.iter().try_for_each(|family| region.family_index(family).map(drop))?;
                let flushed = Some(node.flush_region(&region).await?);
                let last_flush_time = node.env().now().cast_unsigned();
                Reply::new(&pb::FlushRegionResponse { last_flush_time, flushed, wrote_flush_wal_marker: Some(false) })
            }
            "CompactRegion" => {
                self.compact(call.decode()?).await?;
                Reply::new(&pb::CompactRegionResponse {})
            }
            "CompactionSwitch" => {
                let prev_state = node.switch_compactions(call.decode::<pb::CompactionSwitchRequest>()?.enabled);
                Reply::new(&pb::CompactionSwitchResponse { prev_state })
            }
            // We have one queue, which goes by either of HBase's names.
            "ClearCompactionQueues" => {
                let names = call.decode::<pb::ClearCompactionQueuesRequest>()?.queue_name;
                if let Some(name) = names.iter().find(|name| !["long", "short"].contains(&name.as_str())) {
                    return Err(Error::Invalid(format!("Unknown queue name {}", Escaped(name.as_bytes()))));
                }
                if !names.is_empty() {
                    node.clear_compaction_queues();
                }
                Reply::new(&pb::ClearCompactionQueuesResponse {})
            }
            "ClearRegionBlockCache" => {
                let stats = self.clear_block_cache(call.decode::<pb::ClearRegionBlockCacheRequest>()?.region).await;
                Reply::new(&pb::ClearRegionBlockCacheResponse { stats })
            }
            // These are the files that a bucket cache has prefetched whole. HBase without one lists none either.
            "GetCachedFilesList" => Reply::new(&pb::GetCachedFilesListResponse::default()),
            "RollWALWriter" => {
                node.host.wal.roll().await?;
                Reply::new(&pb::RollWalWriterResponse::default())
            }
            "GetServerInfo" => {
                let server_info =
                    pb::ServerInfo { server_name: node.member.name.clone(), webui_port: Some(node.member.info_port) };
                Reply::new(&pb::GetServerInfoResponse { server_info })
            }
            "GetSpaceQuotaSnapshots" => Reply::new(&self.quotas.space_snapshots().await),
            "GetLogEntries" => Reply::new(&self.log_entries(call.decode()?)?),
            // How 2.3 asks.
            "GetSlowLogResponses" => Reply::new(&self.slow_log.find(&call.decode()?)),
            "GetLargeLogResponses" => {
                let log_type = Some(pb::slow_log_response_request::LogType::LargeLog.into());
                Reply::new(&self.slow_log.find(&pb::SlowLogResponseRequest { log_type, ..call.decode()? }))
            }
            "ClearSlowLogsResponses" => Reply::new(&pb::ClearSlowLogResponses { is_cleaned: self.slow_log.clear() }),
            _ => return Err(call.unimplemented()),
        })
    }

    async fn region_info(&self, request: pb::GetRegionInfoRequest) -> Result<pb::GetRegionInfoResponse> {
        let (node, name) = (&self.node, &request.region.value);
        if let Some(mob) = RegionInfo::mob_named(name) {
            let mut state: i32 = compaction_state(&self.mob_stores(&mob.table)?.0).into();
            for (_, answer) in
                node.relay_if_master::<pb::GetRegionInfoResponse>("GetRegionInfo", request.encode_to_vec().into()).await
            {
                // The numbers have one bit for minor, and one for major.
                state |= answer?.compaction_state.unwrap_or(0);
            }
            let compaction_state = Some(state);
            return Ok(pb::GetRegionInfoResponse {
                region_info: mob.to_proto(),
                compaction_state,
                ..Default::default()
            });
        }
        let region = match node.region(name) {
            // Only the master is asked this little, and it knows closed regions too.
            Err(Error::NotServingRegion(_)) if !request.compaction_state() && !request.best_split_row() => {
                let region_info = node.find_region(name)?.to_proto();
                return Ok(pb::GetRegionInfoResponse { region_info, ..Default::default() });
            }
            open => open?,
        };
        let is_stored = node.system_region_of(&region.info.table).is_none();
        let replica_id = Some(RegionInfo::replica_named(name).map_or(0, |(_, id)| id as i32));
        Ok(pb::GetRegionInfoResponse {
            region_info: pb::RegionInfo { replica_id, ..region.info.to_proto() },
            compaction_state: request.compaction_state().then(|| compaction_state([&region]).into()),
            splittable: Some(is_stored && region.is_splittable()),
            mergeable: Some(is_stored),
            best_split_row: if request.best_split_row() && is_stored {
                node.best_split_row(&region).await?
            } else {
                None
            },
        })
    }

    async fn compact(&self, request: pb::CompactRegionRequest) -> Result<()> {
        let (node, family) = (&self.node, request.family.as_deref());
        let Some(mob) = RegionInfo::mob_named(&request.region.value) else {
            return node.request_compaction(&node.region(&request.region.value)?, family, request.major());
        };
        let (regions, mob_families) = self.mob_stores(&mob.table)?;
        let families: Vec<_> = mob_families.iter().filter(|name| family.is_none_or(|family| *name == family)).collect();
        if families.is_empty() {
            let named = family.map(|family| format!(" {:.200}", Escaped(family).to_string())).unwrap_or_default();
            return Err(Error::Invalid(format!("Table {} has no MOB family{named}", mob.table)));
        }
        for region in &regions {
            families.iter().try_for_each(|family| node.request_compaction(region, Some(family), request.major()))?;
        }
        let answers = node.relay_if_master::<()>("CompactRegion", request.encode_to_vec().into()).await;
        answers.into_iter().try_for_each(|(_, answer)| answer)
    }

    /// MOB values lie in the ordinary files of these families, in this node's regions and in the others'.
    fn mob_stores(&self, table: &TableName) -> Result<(Vec<Arc<Region>>, Vec<Bytes>)> {
        if !self.node.is_enabled(table)? {
            return Err(Error::TableNotEnabled(table.to_string()));
        }
        let (regions, state) = (self.node.regions_of(table), self.node.catalog.state());
        let families = state.tables.get(table).into_iter().flat_map(|table| &table.descriptor.schema().column_families);
        let mob_families = families.filter(|family| Values::of_family(family).is_true("IS_MOB"));
        let names: Vec<_> = mob_families.map(|family| family.name.clone()).collect();
        Ok((if names.is_empty() { Vec::new() } else { regions }, names))
    }

    fn store_files(&self, request: &pb::GetStoreFileRequest) -> Result<pb::GetStoreFileResponse> {
        let (region, location) = (self.node.region(&request.region.value)?, self.node.host.storage.location());
        request.family.iter().try_for_each(|family| region.family_index(family).map(drop))?;
        let references = region.references().into_iter();
        let wanted = references.filter(|file| request.family.is_empty() || request.family.contains(&file.family));
        Ok(pb::GetStoreFileResponse { store_file: wanted.map(|file| format!("{location}/{}", file.name)).collect() })
    }

    async fn clear_block_cache(&self, names: Vec<pb::RegionSpecifier>) -> pb::CacheEvictionStats {
        let (mut regions, mut exception) = (Vec::new(), Vec::new());
        for name in names {
            match self.node.region(&name.value) {
                Ok(region) => regions.push(region),
                Err(error) => exception.push(pb::RegionExceptionMessage {
                    region: pb::RegionSpecifier { r#type: RegionSpecifierType::RegionName.into(), ..name },
                    exception: Exception::from(&error).to_pair(),
                }),
            }
        }
        let cache = self.node.host.cache.clone();
        let evict = move || cache.evict(regions.iter().flat_map(|region| region.hfiles()));
        let (blocks, bytes) = self.node.env().read(evict).await;
        pb::CacheEvictionStats {
            evicted_blocks: Some(blocks as i64),
            bytes_evicted: Some(bytes as i64),
            max_cache_size: Some(self.node.host.cache.capacity_bytes() as i64),
            exception,
        }
    }

    fn log_entries(&self, request: pb::LogRequest) -> Result<pb::LogEntry> {
        if !request.log_class_name.ends_with("$SlowLogResponseRequest") {
            return Err(Error::Unimplemented(format!("the log {}", Escaped(request.log_class_name.as_bytes()))));
        }
        let request = pb::SlowLogResponseRequest::decode(request.log_message)
            .map_err(|cause| Error::Invalid(format!("Malformed GetLogEntries request: {cause}")))?;
        Ok(pb::LogEntry {
            log_class_name: format!("{PROTOS_PACKAGE}.AdminProtos$SlowLogResponses"),
            log_message: self.slow_log.find(&request).encode_to_vec().into(),
        })
    }
}
