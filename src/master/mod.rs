//! `MasterService`, and the registry by which clients find the cluster without ZooKeeper.

mod checks;
mod defaults;
mod listing;
mod procedures;
mod registry;
mod status;

use std::sync::Arc;

use bytes::Bytes;
use hbase_protos as pb;

use self::{checks::check_new_table, defaults::with_defaults, procedures::Procedures};
use crate::{
    catalog::Switch,
    cell::Escaped,
    error::{Error, Result},
    node::Node,
    rpc::{Call, Reply},
    schema::{TableDescriptor, TableName},
};

/// How clients before 2.6 ask for a table to be flushed.
const FLUSH_SIGNATURE: &str = "flush-table-proc";

#[derive(Clone, Copy, Debug)]
pub struct MasterOptions {
    pub info_port: u16,
    /// `hbase.table.sanity.checks`, which a table may override.
    pub checks_sanity: bool,
}

pub struct Master {
    node: Arc<Node>,
    options: MasterOptions,
    procedures: Procedures,
}

/// Decodes a request that has a nonce, runs `$work` once for it, and answers with a procedure id.
macro_rules! procedure {
    ($master:expr, $call:expr, |$request:ident: $Request:ident| -> $Response:ident $work:block) => {{
        let $request: pb::$Request = $call.decode()?;
        let nonce = ($request.nonce_group(), $request.nonce());
        Reply::new(&pb::$Response { proc_id: Some($master.procedures.run(nonce, async $work).await?) })
    }};
}

impl Master {
    pub fn new(node: Arc<Node>, options: MasterOptions) -> Self {
        Self { procedures: Procedures::new(node.host.boot), node, options }
    }

    pub async fn serve(&self, call: Call) -> Result<Reply> {
        let node = &self.node;
        node.check_lease()?;
        Ok(match &*call.method {
            "CreateTable" => procedure!(self, call, |request: CreateTableRequest| -> CreateTableResponse {
                let table = TableDescriptor::parse(with_defaults(request.table_schema))?;
                check_new_table(&table, self.options.checks_sanity)?;
                node.create_table(&table, request.split_keys).await
            }),
            "DeleteTable" => procedure!(self, call, |request: DeleteTableRequest| -> DeleteTableResponse {
                node.delete_table(&TableName::from_proto(&request.table_name)?).await
            }),
            "truncateTable" => procedure!(self, call, |request: TruncateTableRequest| -> TruncateTableResponse {
                node.truncate_table(&TableName::from_proto(&request.table_name)?, request.preserve_splits()).await
            }),
            "EnableTable" => procedure!(self, call, |request: EnableTableRequest| -> EnableTableResponse {
                node.enable_table(&TableName::from_proto(&request.table_name)?).await
            }),
            "DisableTable" => procedure!(self, call, |request: DisableTableRequest| -> DisableTableResponse {
                node.disable_table(&TableName::from_proto(&request.table_name)?).await
            }),
            "FlushTable" => procedure!(self, call, |request: FlushTableRequest| -> FlushTableResponse {
                node.flush_table(&TableName::from_proto(&request.table_name)?, &request.column_family).await
            }),
            "CreateNamespace" => procedure!(self, call, |request: CreateNamespaceRequest| -> CreateNamespaceResponse {
                node.create_namespace(request.namespace_descriptor).await
            }),
            "ModifyNamespace" => procedure!(self, call, |request: ModifyNamespaceRequest| -> ModifyNamespaceResponse {
                node.modify_namespace(request.namespace_descriptor).await
            }),
            "DeleteNamespace" => procedure!(self, call, |request: DeleteNamespaceRequest| -> DeleteNamespaceResponse {
                node.delete_namespace(&request.namespace_name).await
            }),
            "getProcedureResult" => {
                Reply::new(&self.procedures.result(call.decode::<pb::GetProcedureResultRequest>()?.proc_id))
            }
            "ExecProcedure" => {
                self.exec_procedure(&call.decode::<pb::ExecProcedureRequest>()?.procedure).await?;
                Reply::new(&pb::ExecProcedureResponse { expected_timeout: Some(60_000), return_data: None })
            }
            "IsProcedureDone" => {
                check_signature(&call.decode::<pb::IsProcedureDoneRequest>()?.procedure.unwrap_or_default())?;
                // `ExecProcedure` answers only when it is.
                Reply::new(&pb::IsProcedureDoneResponse { done: Some(true), snapshot: None })
            }
            "SetBalancerRunning" => {
                let was_on =
                    node.set_switch(Switch::Balancer, call.decode::<pb::SetBalancerRunningRequest>()?.on).await?;
                Reply::new(&pb::SetBalancerRunningResponse { prev_balance_value: Some(was_on) })
            }
            "GetClusterStatus" => {
                let cluster_status = self.cluster_status(&call.decode::<pb::GetClusterStatusRequest>()?.options);
                Reply::new(&pb::GetClusterStatusResponse { cluster_status })
            }
            "IsBalancerEnabled" => {
                Reply::new(&pb::IsBalancerEnabledResponse { enabled: node.catalog.state().is_on(Switch::Balancer) })
            }
            "IsMasterRunning" => Reply::new(&pb::IsMasterRunningResponse { is_master_running: true }),
            "IsMasterInMaintenanceMode" => Reply::new(&pb::IsInMaintenanceModeResponse { in_maintenance_mode: false }),
            "getSecurityCapabilities" => {
                let simple = pb::security_capabilities_response::Capability::SimpleAuthentication;
                Reply::new(&pb::SecurityCapabilitiesResponse { capabilities: vec![simple.into()] })
            }
            _ => {
                // A client's regex may be slow.
                let listed = node.clone();
                node.env().read(move || listing::answer(&listed, &call)).await?
            }
        })
    }

    async fn exec_procedure(&self, procedure: &pb::ProcedureDescription) -> Result<()> {
        check_signature(procedure)?;
        let named = procedure.configuration.iter().filter(|pair| pair.name == "family");
        let families: Vec<_> =
            named.flat_map(|pair| pair.value.split(',')).map(|name| Bytes::from(name.to_owned())).collect();
        self.node.flush_table(&TableName::parse(procedure.instance())?, &families).await
    }
}

fn check_signature(procedure: &pb::ProcedureDescription) -> Result<()> {
    match &*procedure.signature {
        FLUSH_SIGNATURE => Ok(()),
        other => Err(Error::Unimplemented(format!("the procedure {}", Escaped(other.as_bytes())))),
    }
}
