//! `GetClusterStatus`.

use hbase_protos::{self as pb, Option as Part};

use super::Master;
use crate::{catalog::Switch, regionserver::region_load, schema::TableName};

/// The release whose answers we give. Some clients compare its major number with their own.
const HBASE_VERSION: &str = concat!("2.6.4-grampus-", env!("CARGO_PKG_VERSION"));

impl Master {
    /// No `parts` at all ask for every one.
    pub(super) fn cluster_status(&self, parts: &[i32]) -> pb::ClusterStatus {
        let (node, wants) = (&self.node, |part: Part| parts.is_empty() || parts.contains(&part.into()));
        pb::ClusterStatus {
            hbase_version: wants(Part::HbaseVersion)
                .then(|| pb::HBaseVersionFileContent { version: HBASE_VERSION.into() }),
            cluster_id: wants(Part::ClusterId).then(|| pb::ClusterId { cluster_id: node.cluster_id() }),
            master: wants(Part::Master).then(|| node.name.clone()),
            live_servers: Vec::from_iter(wants(Part::LiveServers).then(|| self.live_server())),
            servers_name: Vec::from_iter(wants(Part::ServersName).then(|| node.name.clone())),
            balancer_on: wants(Part::BalancerOn).then(|| node.catalog.state().is_on(Switch::Balancer)),
            master_info_port: wants(Part::MasterInfoPort).then(|| self.options.info_port.into()),
            table_region_states_count: if wants(Part::TableToRegionsCount) { self.region_counts() } else { Vec::new() },
            ..Default::default()
        }
    }

    fn live_server(&self) -> pb::LiveServerInfo {
        let (node, host) = (&self.node, &self.node.host);
        let region_loads: Vec<_> = node.all_regions().iter().map(|region| region_load(region)).collect();
        let requests = region_loads.iter().map(|load| load.read_requests_count() + load.write_requests_count());
        let now = Some(node.env().now().cast_unsigned());
        let server_load = pb::ServerLoad {
            total_number_of_requests: Some(requests.sum()),
            used_heap_mb: Some(((host.memstores.get() as u64 + host.cache.used_bytes()) >> 20) as u32),
            max_heap_mb: Some((host.memory.total_bytes >> 20) as u32),
            report_start_time: now,
            report_end_time: now,
            info_server_port: Some(self.options.info_port.into()),
            region_loads,
            ..Default::default()
        };
        pb::LiveServerInfo { server: node.name.clone(), server_load }
    }

    fn region_counts(&self) -> Vec<pb::TableRegionStatesCount> {
        let count = |name: &TableName, total_regions: u32, is_enabled: bool| {
            let (open_regions, closed_regions) = if is_enabled { (total_regions, 0) } else { (0, total_regions) };
            let region_states_count =
                pb::RegionStatesCount { open_regions, closed_regions, total_regions, ..Default::default() };
            pb::TableRegionStatesCount { table_name: name.to_proto(), region_states_count }
        };
        let state = self.node.catalog.state();
        let tables = state.tables.iter().map(|(name, table)| count(name, table.regions.len() as u32, table.is_enabled));
        tables.chain(self.node.system_regions().iter().map(|region| count(&region.info.table, 1, true))).collect()
    }
}
