//! `MasterService`, and the registry by which clients find the cluster without ZooKeeper.
//!
//! Calls are sorted by what they are about. Each group's `serve` answers `None` to a method that is not its own.

mod checks;
mod defaults;
mod listing;
mod procedures;
mod regions;
mod registry;
mod schema;
mod servers;
mod snapshots;
mod status;
mod switches;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64},
    },
    time::Duration,
};

use arc_swap::ArcSwap;
use bytes::Bytes;
pub use checks::{Sanity, check_table};
use hbase_protos as pb;
pub use status::LOAD_METHOD;
use tokio::sync::Notify;

use self::procedures::{Nonce, Procedures, Subject, Submission};
use crate::{
    access::{Access, Caller, Procedure},
    error::Result,
    node::{Node, NormalizerSettings},
    quota::QuotaKeeper,
    regionserver::unknown_endpoint,
    rpc::{Call, Reply},
};

/// How long clients are told to poll for work that is in fact done.
const EXPECTED_TIMEOUT_MS: i64 = 60_000;
const NO_NONCE: Nonce = (0, 0);

#[derive(Clone, Debug)]
pub struct MasterOptions {
    /// What the status says. Some applications compare it with their client's.
    pub hbase_version: String,
    pub sanity: Sanity,
    /// For a snapshot that names none. 0 is for ever.
    pub snapshot_ttl_seconds: i64,
    pub normalizer: NormalizerSettings,
    pub normalizer_period: Duration,
}

pub struct Master {
    node: Arc<Node>,
    access: Arc<Access>,
    quotas: Arc<QuotaKeeper>,
    options: ArcSwap<MasterOptions>,
    options_changed: Notify,
    procedures: Procedures,
    /// Rows a second.
    request_rate: AtomicU64,
    /// Only remembered: a split or merge leaves no parent behind for a janitor to remove.
    is_janitor_on: AtomicBool,
    /// Held for a round of the normalizer.
    normalizing: tokio::sync::Mutex<()>,
}

/// Decodes a request that has a nonce, runs `$work` once for it, and answers with a procedure id.
macro_rules! procedure {
    ($master:expr, $call:expr, $class:expr, |$request:ident: $Request:ident| -> $Response:ident, $subject:expr, $work:block) => {{
        let $request: pb::$Request = $call.decode()?;
        let (class, subject, nonce) = ($class, $subject, ($request.nonce_group(), $request.nonce()));
        let id = $master.run($call, class, subject, nonce, async $work).await?;
        Reply::new(&pb::$Response { proc_id: id.into() })
    }};
}
use procedure;

impl Master {
    pub fn start(node: Arc<Node>, access: Arc<Access>, quotas: Arc<QuotaKeeper>, options: MasterOptions) -> Arc<Self> {
        let master = Arc::new(Self {
            options: ArcSwap::from_pointee(options),
            options_changed: Notify::new(),
            procedures: Procedures::new(node.env().clone(), node.host.boot),
            request_rate: AtomicU64::new(0),
            is_janitor_on: AtomicBool::new(true),
            normalizing: Default::default(),
            node,
            access,
            quotas,
        });
        master.node.env().spawn(master.clone().run_normalizer());
        master.node.env().spawn(master.clone().run_request_meter());
        master
    }

    pub fn configure(&self, options: MasterOptions) {
        self.options.store(options.into());
        self.options_changed.notify_one();
    }

    /// The call has been admitted, and this node is the master.
    pub async fn serve(&self, call: &Call, caller: Caller) -> Result<Reply> {
        if let Some(reply) = self.serve_status(call).await? {
            return Ok(reply);
        }
        if let Some(reply) = self.serve_servers(call).await? {
            return Ok(reply);
        }
        if let Some(reply) = self.serve_procedures(call).await? {
            return Ok(reply);
        }
        if let Some(reply) = self.serve_schema(call).await? {
            return Ok(reply);
        }
        if let Some(reply) = self.serve_regions(call).await? {
            return Ok(reply);
        }
        if let Some(reply) = self.serve_snapshots(call, &caller).await? {
            return Ok(reply);
        }
        if let Some(reply) = self.serve_switches(call).await? {
            return Ok(reply);
        }
        if let Some(reply) = self.access.serve(call, &caller).await? {
            return Ok(reply);
        }
        if let Some(reply) = self.quotas.serve(call).await? {
            return Ok(reply);
        }
        // A client's regex may be slow.
        let (node, call) = (self.node.clone(), call.clone());
        self.node.env().read(move || listing::answer(&node, &call, &caller)).await
    }

    async fn serve_procedures(&self, call: &Call) -> Result<Option<Reply>> {
        Ok(Some(match &*call.method {
            "getProcedureResult" => {
                let (id, last_boot) =
                    (call.decode::<pb::GetProcedureResultRequest>()?.proc_id, self.node.catalog.state().cluster.boot);
                Reply::new(&self.procedures.result(id, last_boot))
            }
            "GetProcedures" => Reply::new(&pb::GetProceduresResponse { procedure: self.procedures.list() }),
            "GetLocks" => Reply::new(&pb::GetLocksResponse { lock: self.procedures.locks() }),
            // A commit has no point at which it could turn back.
            "AbortProcedure" => Reply::new(&pb::AbortProcedureResponse { is_procedure_aborted: false }),
            "ExecProcedure" | "ExecProcedureWithRet" => {
                self.exec_procedure(call, &call.decode::<pb::ExecProcedureRequest>()?.procedure).await?;
                Reply::new(&pb::ExecProcedureResponse {
                    expected_timeout: Some(EXPECTED_TIMEOUT_MS),
                    return_data: None,
                })
            }
            "IsProcedureDone" => {
                let procedure = call.decode::<pb::IsProcedureDoneRequest>()?.procedure.unwrap_or_default();
                let done = match Procedure::of(&procedure)? {
                    // `ExecProcedure` answers only when it is.
                    Procedure::Flush(_) => true,
                    Procedure::Snapshot(_) => self.is_snapshot_done(procedure.instance())?,
                };
                Reply::new(&pb::IsProcedureDoneResponse { done: Some(done), snapshot: None })
            }
            "ExecMasterService" => return Err(unknown_endpoint(call)),
            _ => return Ok(None),
        }))
    }

    async fn exec_procedure(&self, call: &Call, procedure: &pb::ProcedureDescription) -> Result<u64> {
        match Procedure::of(procedure)? {
            Procedure::Flush(table) => {
                let values = procedure.configuration.iter().filter(|pair| pair.name.eq_ignore_ascii_case("family"));
                let names = values.flat_map(|pair| pair.value.split(','));
                let families: Vec<_> = names.map(|name| Bytes::from(name.to_owned())).collect();
                let flush = self.node.flush_table(&table, &families);
                self.run(call, "procedure.FlushTable", Subject::table_named(table.as_str()), NO_NONCE, flush).await
            }
            Procedure::Snapshot(table) => {
                let (name, table) = (procedure.instance().into(), Some(table.into()));
                self.take_snapshot(call, pb::SnapshotDescription { name, table, ..Default::default() }, NO_NONCE).await
            }
        }
    }

    async fn run(
        &self,
        call: &Call,
        class: &'static str,
        subject: Subject,
        nonce: Nonce,
        work: impl Future<Output = Result<()>>,
    ) -> Result<u64> {
        self.procedures.run(Submission { class, subject, owner: &call.peer.user, nonce }, work).await
    }
}
