//! The services of a region server. A handler decodes a request, calls the region, and encodes what it answers.
//!
//! A read is first tried on the connection's own task. If it would wait or take long there, it starts again on another
//! thread, with a fresh filter.

mod admin;
mod bulk_load;
mod endpoint;
mod gate;
mod get;
mod load;
mod multi;
mod multi_plan;
mod mutate;
mod mutation;
mod query;
mod results;
mod scan;
mod scanners;
mod slow_log;
mod warm_up;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
pub use endpoint::unknown_endpoint;
pub use load::region_loads;
pub use slow_log::{Cost, SlowLog, SlowLogOptions, Thresholds};

use self::{gate::Gate, mutation::CellSource, scanners::Scanners};
use crate::{
    access::{Access, Method},
    error::Result,
    node::Node,
    quota::QuotaKeeper,
    rpc::{Call, Reply},
};

/// Some replies name the Java class of the message that they wrap.
pub const PROTOS_PACKAGE: &str = "org.apache.hadoop.hbase.shaded.protobuf.generated";

#[derive(Clone, Copy, Debug)]
pub struct RegionServerOptions {
    pub scanner_lease: Duration,
    /// The most that one reply to a scan or a batch holds, in bytes of Java heap, give or take a row.
    pub max_result_bytes: usize,
    pub max_request_bytes: usize,
}

pub struct RegionServer {
    node: Arc<Node>,
    access: Arc<Access>,
    quotas: Arc<QuotaKeeper>,
    has_gates: bool,
    options: RegionServerOptions,
    scanners: Arc<Scanners>,
    loads: bulk_load::Loads,
    pub slow_log: Arc<SlowLog>,
}

impl RegionServer {
    pub fn start(
        node: Arc<Node>,
        access: Arc<Access>,
        quotas: Arc<QuotaKeeper>,
        mut options: RegionServerOptions,
        slow_log: SlowLogOptions,
    ) -> Self {
        let memory = node.host.memory;
        options.max_result_bytes = options.max_result_bytes.min(memory.max_reply_bytes());
        let scanners = Scanners::start(node.env(), node.host.boot, options.scanner_lease, memory.scanner_bytes());
        let (has_gates, slow_log) = (access.is_on() || quotas.is_on(), Arc::new(SlowLog::new(slow_log)));
        Self { loads: Default::default(), node, access, quotas, has_gates, options, scanners, slow_log }
    }

    /// `ClientService`. The rarer calls are boxed, which keeps this future small.
    pub async fn serve_client(&self, call: &Call) -> Result<Reply> {
        let gate = if self.has_gates { Some(Box::pin(self.gate(call)).await) } else { None };
        match &*call.method {
            "Get" => self.get(call, gate.as_deref()).await,
            "Mutate" => Box::pin(self.mutate(call, gate.as_deref())).await,
            "Scan" => Box::pin(self.scan(call, gate.as_deref())).await,
            "Multi" => Box::pin(self.multi(call.clone(), gate)).await,
            _ => Box::pin(self.serve_rare(call, gate.as_deref())).await,
        }
    }

    async fn serve_rare(&self, call: &Call, gate: Option<&Gate>) -> Result<Reply> {
        self.access.admit(call, Method::of(call)?).await?;
        match &*call.method {
            "PrepareBulkLoad" | "BulkLoadHFile" | "CleanupBulkLoad" => self.serve_bulk_load(call).await,
            "ExecService" => self.exec_service(call, gate).await,
            "ExecRegionServerService" => Err(unknown_endpoint(call)),
            _ => Err(call.unimplemented()),
        }
    }

    async fn gate(&self, call: &Call) -> Arc<Gate> {
        Arc::new(Gate {
            caller: self.access.caller(&call.peer).await,
            quotas: self.quotas.clone(),
            narrowed_bytes: 0.into(),
        })
    }

    /// `message` is the encoded request, which may hold cells too.
    fn cell_source(&self, message: &[u8], block: Bytes) -> CellSource {
        let room_bytes = message.len() * 4 + self.node.host.memory.max_growth_bytes();
        CellSource::new(block, room_bytes.min(self.options.max_request_bytes))
    }
}
