//! The master's calls about the state of the cluster.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use bytes::Bytes;
use hbase_protos::{self as pb, Option as Part, security_capabilities_response::Capability};
use prost::Message;

use super::Master;
use crate::{
    catalog::{State, StoredRegion, Switch},
    cell::Escaped,
    error::{Error, Result},
    metrics::{ROWS_READ, ROWS_WRITTEN},
    node::Node,
    regionserver::{PROTOS_PACKAGE, region_loads},
    rpc::{Call, Reply},
    schema::TableName,
    security::Proof,
    tasks::{Task, TaskKind},
};

/// Our own method of `AdminService`, which answers with a `ServerLoad`.
pub const LOAD_METHOD: &str = "GrampusLoad";
/// Requests per second are averaged over this, as in HBase.
const METER_PERIOD: Duration = Duration::from_secs(5);

/// Rows read and written since the start.
fn total_requests() -> u64 {
    ROWS_READ.get() + ROWS_WRITTEN.get()
}

impl Master {
    pub(super) async fn serve_status(&self, call: &Call) -> Result<Option<Reply>> {
        Ok(Some(match &*call.method {
            "IsMasterRunning" => Reply::new(&pb::IsMasterRunningResponse { is_master_running: true }),
            "IsMasterInMaintenanceMode" => Reply::new(&pb::IsInMaintenanceModeResponse { in_maintenance_mode: false }),
            "GetClusterStatus" => {
                let cluster_status =
                    self.cluster_status(&call.decode::<pb::GetClusterStatusRequest>()?.options).await?;
                Reply::new(&pb::GetClusterStatusResponse { cluster_status })
            }
            "getSecurityCapabilities" => {
                let authentication = match call.peer.proof {
                    Proof::Kerberos | Proof::Token => Capability::SecureAuthentication,
                    _ => Capability::SimpleAuthentication,
                };
                let all = [authentication].into_iter().chain(self.access.is_on().then_some(Capability::Authorization));
                Reply::new(&pb::SecurityCapabilitiesResponse { capabilities: all.map(Into::into).collect() })
            }
            "GetLogEntries" => Reply::new(&balancer_log(&call.decode()?)?),
            // What would make this otherwise is refused.
            "ListReplicationPeers" => Reply::new(&pb::ListReplicationPeersResponse {}),
            _ => return Ok(None),
        }))
    }

    pub(super) async fn run_request_meter(self: Arc<Self>) {
        let mut before = 0;
        loop {
            self.node.env().sleep(METER_PERIOD).await;
            let total = total_requests();
            self.request_rate.store((total - before) / METER_PERIOD.as_secs(), Relaxed);
            before = total;
        }
    }

    /// No `parts` at all ask for every one.
    async fn cluster_status(&self, parts: &[i32]) -> Result<pb::ClusterStatus> {
        let (node, wants) = (&self.node, |part: Part| parts.is_empty() || parts.contains(&part.into()));
        let mut live_servers = Vec::new();
        // A server's tasks come with its load.
        if wants(Part::LiveServers) || wants(Part::Tasks) {
            let others = node.relay(LOAD_METHOD, Bytes::new()).await;
            // One that does not answer is live until it is buried.
            for (member, load) in [(node.member.clone(), Ok(self.server_load()))].into_iter().chain(others) {
                live_servers.push(pb::LiveServerInfo { server: member.name, server_load: load.unwrap_or_default() });
            }
        }
        let dead_servers = if wants(Part::DeadServers) { node.dead_servers()? } else { Vec::new() };
        let state = node.catalog.state();
        let version = || pb::HBaseVersionFileContent { version: self.options.load().hbase_version.clone() };
        let names = |part: Part| state.members.values().filter(move |_| wants(part)).map(|member| member.name.clone());
        let waiting = state.servable_regions().take_while(|_| wants(Part::RegionsInTransition));
        Ok(pb::ClusterStatus {
            hbase_version: wants(Part::HbaseVersion).then(version),
            cluster_id: wants(Part::ClusterId).then(|| pb::ClusterId { cluster_id: state.cluster.id.clone() }),
            master: wants(Part::Master).then(|| node.member.name.clone()),
            backup_masters: names(Part::BackupMasters).filter(|name| *name != node.member.name).collect(),
            live_servers,
            dead_servers,
            servers_name: names(Part::ServersName).collect(),
            regions_in_transition: waiting
                .filter(|region| state.owner_of(region).is_none())
                .map(in_transition)
                .collect(),
            balancer_on: wants(Part::BalancerOn).then(|| state.is_on(Switch::Balancer)),
            master_info_port: wants(Part::MasterInfoPort).then(|| node.member.info_port.cast_signed()),
            table_region_states_count: if wants(Part::TableToRegionsCount) {
                region_counts(node, &state)
            } else {
                Vec::new()
            },
            master_coprocessors: Vec::new(),
        })
    }

    pub fn server_load(&self) -> pb::ServerLoad {
        let (node, host) = (&self.node, &self.node.host);
        let (now, total) = (node.env().now().cast_unsigned(), total_requests());
        let tasks = host.tasks.list().into_iter().filter(|task| task.kind == TaskKind::General);
        pb::ServerLoad {
            number_of_requests: Some(self.request_rate.load(Relaxed)),
            total_number_of_requests: Some(total),
            used_heap_mb: Some(((host.memstores.get() as u64 + host.cache.used_bytes()) >> 20) as u32),
            max_heap_mb: Some((host.memory.total_bytes >> 20) as u32),
            report_start_time: Some(now),
            report_end_time: Some(now),
            info_server_port: Some(node.member.info_port),
            region_loads: region_loads(node, &node.all_regions()),
            tasks: tasks.map(server_task).collect(),
            coprocessors: Vec::new(),
        }
    }
}

fn in_transition(StoredRegion { info, .. }: &StoredRegion) -> pb::RegionInTransition {
    let state = pb::region_state::State::Offline.into();
    pb::RegionInTransition {
        spec: info.to_specifier(),
        region_state: pb::RegionState { region_info: info.to_proto(), state, stamp: None },
    }
}

fn region_counts(node: &Node, state: &State) -> Vec<pb::TableRegionStatesCount> {
    let count = |name: &TableName, replicas: u32, [all, servable, open]: [usize; 3]| {
        let [total_regions, closed_regions, regions_in_transition, open_regions] =
            [all, all - servable, servable - open, open].map(|count| count as u32 * replicas);
        let region_states_count = pb::RegionStatesCount {
            open_regions,
            closed_regions,
            regions_in_transition,
            total_regions,
            split_regions: 0,
        };
        pb::TableRegionStatesCount { table_name: name.to_proto(), region_states_count }
    };
    let stored = state.tables.iter().map(|(name, table)| {
        let open = table.servable_regions().filter(|region| state.owner_of(region).is_some()).count();
        count(name, table.descriptor.replicas, [table.regions.len(), table.servable_regions().count(), open])
    });
    stored.chain(node.system_regions().iter().map(|region| count(&region.info.table, 1, [1; 3]))).collect()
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

/// HBase keeps these logs only if it is told to.
fn balancer_log(request: &pb::LogRequest) -> Result<pb::LogEntry> {
    let (class, log_message) = match request.log_class_name.rsplit('$').next() {
        Some("BalancerDecisionsRequest") => ("Decisions", pb::BalancerDecisionsResponse {}.encode_to_vec()),
        Some("BalancerRejectionsRequest") => ("Rejections", pb::BalancerRejectionsResponse {}.encode_to_vec()),
        _ => return Err(Error::Unimplemented(format!("the log {}", Escaped(request.log_class_name.as_bytes())))),
    };
    let log_class_name = format!("{PROTOS_PACKAGE}.MasterProtos$Balancer{class}Response");
    Ok(pb::LogEntry { log_class_name, log_message: log_message.into() })
}
