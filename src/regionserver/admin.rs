//! `AdminService`.

use hbase_protos as pb;

use super::RegionServer;
use crate::{
    error::Result,
    region::Region,
    rpc::{Call, Reply},
    schema::TableName,
};

impl RegionServer {
    pub async fn serve_admin(&self, call: Call) -> Result<Reply> {
        let node = &self.node;
        node.check_lease()?;
        Ok(match &*call.method {
            "GetRegionInfo" => {
                let request: pb::GetRegionInfoRequest = call.decode()?;
                let idle = pb::get_region_info_response::CompactionState::None.into();
                Reply::new(&pb::GetRegionInfoResponse {
                    region_info: node.region(&request.region.value)?.info.to_proto(),
                    compaction_state: request.compaction_state().then_some(idle),
                    splittable: Some(false),
                    mergeable: Some(false),
                    best_split_row: None,
                })
            }
            "GetOnlineRegion" => {
                let mut regions = node.all_regions();
                regions.sort_by(|left, right| {
                    (&left.info.table, &left.info.start_key).cmp(&(&right.info.table, &right.info.start_key))
                });
                let region_info = regions.iter().map(|region| region.info.to_proto()).collect();
                Reply::new(&pb::GetOnlineRegionResponse { region_info })
            }
            "FlushRegion" => {
                let request: pb::FlushRegionRequest = call.decode()?;
                let region = node.region(&request.region.value)?;
                request.family.iter().try_for_each(|family| region.family_index(family).map(drop))?;
                let flushed = Some(node.flush_region(&region).await?);
                let last_flush_time = node.env().now().cast_unsigned();
                Reply::new(&pb::FlushRegionResponse { last_flush_time, flushed, wrote_flush_wal_marker: Some(false) })
            }
            "GetServerInfo" => {
                let server_info =
                    pb::ServerInfo { server_name: node.name.clone(), webui_port: Some(self.options.info_port.into()) };
                Reply::new(&pb::GetServerInfoResponse { server_info })
            }
            "GetRegionLoad" => {
                let request: pb::GetRegionLoadRequest = call.decode()?;
                let regions = match request.table_name.as_ref().map(TableName::from_proto).transpose()? {
                    Some(table) => node.regions_of(&table),
                    None => node.all_regions(),
                };
                Reply::new(&pb::GetRegionLoadResponse {
                    region_loads: regions.iter().map(|region| region_load(region)).collect(),
                })
            }
            _ => return Err(call.unimplemented()),
        })
    }
}

pub fn region_load(region: &Region) -> pb::RegionLoad {
    // As in HBase, anything counts as a megabyte: MapReduce skips regions of size 0.
    let megabytes = |bytes: u64| Some((bytes >> 20).max(bytes.min(1)) as u32);
    let ((files, file_bytes), memstore_bytes) = (region.file_totals(), region.unflushed().bytes as u64);
    pb::RegionLoad {
        region_specifier: region.info.to_specifier(),
        stores: Some(region.table.families.len() as u32),
        storefiles: Some(files as u32),
        storefile_size_mb: megabytes(file_bytes),
        mem_store_size_mb: megabytes(memstore_bytes),
        region_size_mb: megabytes(file_bytes + memstore_bytes),
        read_requests_count: Some(region.requests.reads()),
        write_requests_count: Some(region.requests.writes()),
        compaction_state: Some(pb::region_load::CompactionState::None.into()),
        ..Default::default()
    }
}
