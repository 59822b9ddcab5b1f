//! The master's calls about the cluster and its one server.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use hbase_protos::{self as pb, Option as Part};
use parking_lot::Mutex;
use prost::Message;

use super::Master;
use crate::{
    catalog::Switch,
    cell::Escaped,
    error::{Error, Result},
    node::Node,
    regionserver::{PROTOS_PACKAGE, region_loads},
    rpc::{Call, Reply},
    schema::TableName,
    tasks::{Task, TaskKind},
};

/// Requests per second are averaged over this, as in HBase.
const METER_PERIOD: Duration = Duration::from_secs(5);

/// Adds up the regions' counts of rows read and written, which end with each region.
#[derive(Default)]
pub struct RequestRate(Mutex<Readings>);

#[derive(Default)]
struct Readings {
    /// By region id, as last seen.
    counts: HashMap<u64, u64>,
    total: u64,
    per_second: u64,
}

impl RequestRate {
    fn total(&self, node: &Node) -> u64 {
        let mut readings = self.0.lock();
        let regions = node.all_regions().into_iter();
        let counts: HashMap<_, _> =
            regions.map(|region| (region.info.id, region.requests.reads() + region.requests.writes())).collect();
        // A count that has fallen is that of a region that was opened again.
        let new = |(id, &count): (_, &u64)| count.checked_sub(*readings.counts.get(id).unwrap_or(&0)).unwrap_or(count);
        let added: u64 = counts.iter().map(new).sum();
        readings.counts = counts;
        readings.total += added;
        readings.total
    }
}

impl Master {
    pub(super) fn serve_status(&self, call: &Call) -> Result<Option<Reply>> {
        Ok(Some(match &*call.method {
            "IsMasterRunning" => Reply::new(&pb::IsMasterRunningResponse { is_master_running: true }),
            "IsMasterInMaintenanceMode" => Reply::new(&pb::IsInMaintenanceModeResponse { in_maintenance_mode: false }),
            "GetClusterStatus" => {
                let cluster_status = self.cluster_status(&call.decode::<pb::GetClusterStatusRequest>()?.options);
                Reply::new(&pb::GetClusterStatusResponse { cluster_status })
            }
            "getSecurityCapabilities" => {
                let simple = pb::security_capabilities_response::Capability::SimpleAuthentication;
                Reply::new(&pb::SecurityCapabilitiesResponse { capabilities: vec![simple.into()] })
            }
            "GetLogEntries" => Reply::new(&balancer_log(&call.decode()?)?),
            // It answers with the servers that it did not find dead.
            "ClearDeadServers" => {
                let server_name = call.decode::<pb::ClearDeadServersRequest>()?.server_name;
                Reply::new(&pb::ClearDeadServersResponse { server_name })
            }
            // What would make these otherwise is refused.
            "ListDecommissionedRegionServers" => Reply::new(&pb::ListDecommissionedRegionServersResponse::default()),
            "RecommissionRegionServer" => Reply::new(&pb::RecommissionRegionServerResponse {}),
            "ListReplicationPeers" => Reply::new(&pb::ListReplicationPeersResponse {}),
            "IsRpcThrottleEnabled" => Reply::new(&pb::IsRpcThrottleEnabledResponse { rpc_throttle_enabled: false }),
            _ => return Ok(None),
        }))
    }

    pub(super) async fn run_request_meter(self: Arc<Self>) {
        let mut before = 0;
        loop {
            self.node.env().sleep(METER_PERIOD).await;
            let total = self.requests.total(&self.node);
            self.requests.0.lock().per_second = (total - before) / METER_PERIOD.as_secs();
            before = total;
        }
    }

    /// No `parts` at all ask for every one.
    fn cluster_status(&self, parts: &[i32]) -> pb::ClusterStatus {
        let (node, wants) = (&self.node, |part: Part| parts.is_empty() || parts.contains(&part.into()));
        let version = || pb::HBaseVersionFileContent { version: self.options.load().hbase_version.clone() };
        let live_server = || pb::LiveServerInfo { server: node.name.clone(), server_load: self.server_load() };
        pb::ClusterStatus {
            hbase_version: wants(Part::HbaseVersion).then(version),
            cluster_id: wants(Part::ClusterId).then(|| pb::ClusterId { cluster_id: node.cluster_id() }),
            master: wants(Part::Master).then(|| node.name.clone()),
            // A server's tasks come with its load.
            live_servers: Vec::from_iter((wants(Part::LiveServers) || wants(Part::Tasks)).then(live_server)),
            servers_name: Vec::from_iter(wants(Part::ServersName).then(|| node.name.clone())),
            balancer_on: wants(Part::BalancerOn).then(|| node.catalog.state().is_on(Switch::Balancer)),
            master_info_port: wants(Part::MasterInfoPort).then(|| self.info_port.into()),
            table_region_states_count: if wants(Part::TableToRegionsCount) { self.region_counts() } else { Vec::new() },
            ..Default::default()
        }
    }

    fn server_load(&self) -> pb::ServerLoad {
        let (node, host) = (&self.node, &self.node.host);
        let (now, total) = (node.env().now().cast_unsigned(), self.requests.total(node));
        let tasks = host.tasks.list().into_iter().filter(|task| task.kind == TaskKind::General);
        pb::ServerLoad {
            number_of_requests: Some(self.requests.0.lock().per_second),
            total_number_of_requests: Some(total),
            used_heap_mb: Some(((host.memstores.get() as u64 + host.cache.used_bytes()) >> 20) as u32),
            max_heap_mb: Some((host.memory.total_bytes >> 20) as u32),
            report_start_time: Some(now),
            report_end_time: Some(now),
            info_server_port: Some(self.info_port.into()),
            region_loads: region_loads(node, &node.all_regions()),
            tasks: tasks.map(server_task).collect(),
            coprocessors: Vec::new(),
        }
    }

    fn region_counts(&self) -> Vec<pb::TableRegionStatesCount> {
        let stored = |(name, table): (&TableName, &crate::catalog::Table)| {
            (name.clone(), table.regions.len(), table.descriptor.replicas)
        };
        let mut tables: Vec<_> = self.node.catalog.state().tables.iter().map(stored).collect();
        tables.extend(self.node.system_regions().iter().map(|region| (region.info.table.clone(), 1, 1)));
        let count = |(name, regions, replicas): (TableName, usize, u32)| {
            let total_regions = regions as u32 * replicas;
            let open_regions = total_regions.min(self.node.regions_of(&name).len() as u32 * replicas);
            let closed_regions = total_regions - open_regions;
            let region_states_count =
                pb::RegionStatesCount { open_regions, closed_regions, total_regions, ..Default::default() };
            pb::TableRegionStatesCount { table_name: name.to_proto(), region_states_count }
        };
        tables.into_iter().map(count).collect()
    }
}

fn server_task(task: Task) -> pb::ServerTask {
    let (state, status) = task.status();
    pb::ServerTask {
        state: pb::server_task::State::from_str_name(state).expect("the names are HBase's").into(),
        status,
        start_time: Some(task.started_at.cast_unsigned()),
        completion_time: Some(task.ended_at().unwrap_or(-1).cast_unsigned()),
        description: task.description,
    }
}

/// With one server, the balancer never has a decision to make.
fn balancer_log(request: &pb::LogRequest) -> Result<pb::LogEntry> {
    let (class, log_message) = match request.log_class_name.rsplit('$').next() {
        Some("BalancerDecisionsRequest") => ("Decisions", pb::BalancerDecisionsResponse {}.encode_to_vec()),
        Some("BalancerRejectionsRequest") => ("Rejections", pb::BalancerRejectionsResponse {}.encode_to_vec()),
        _ => return Err(Error::Unimplemented(format!("the log {}", Escaped(request.log_class_name.as_bytes())))),
    };
    let log_class_name = format!("{PROTOS_PACKAGE}.MasterProtos$Balancer{class}Response");
    Ok(pb::LogEntry { log_class_name, log_message: log_message.into() })
}
