//! One port serves every RPC service.

use std::{
    future::poll_fn,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use hbase_protos as pb;
use tokio::sync::Notify;

use super::{settings::Settings, tunables::Tunables};
use crate::{
    access::{Access, Caller, Method},
    error::Result,
    http,
    master::{LOAD_METHOD, Master},
    metrics::{CALLS, FAILED_CALLS},
    migrate::{self, Migrations},
    node::{CLUSTER_METHOD, Features, Node, RELAY_METHOD},
    quota::QuotaKeeper,
    regionserver::{Cost, RegionServer, RegionServerOptions},
    rpc::{Call, Handler, Peer, Reply, Service},
    tasks::{RunningTask, TaskKind},
};

/// A call that has waited this long joins the process list when it is next polled, which is within a second.
const SHORTEST_LISTED_CALL: Duration = Duration::from_millis(100);

pub struct Services {
    node: Arc<Node>,
    access: Arc<Access>,
    master: Arc<Master>,
    region_server: RegionServer,
    migrations: Migrations,
    /// As they were at the start.
    settings: Arc<Settings>,
    /// Signalled when a client asks the server to stop.
    pub stop_wanted: Notify,
}

impl Services {
    pub fn start(node: Arc<Node>, settings: Arc<Settings>) -> Arc<Self> {
        let Settings { scanner_lease, max_result_bytes, .. } = *settings;
        let max_request_bytes = settings.rpc_limits.max_request_bytes;
        let options = RegionServerOptions { scanner_lease, max_result_bytes, max_request_bytes };
        let access = Access::new(node.clone(), settings.policy.clone(), settings.tunables.access.clone());
        let quotas = QuotaKeeper::start(node.clone(), settings.tunables.quotas);
        node.switch_on(Features { has_rights: access.keeps_rights(), has_quotas: quotas.is_on() });
        Arc::new(Self {
            master: Master::start(node.clone(), access.clone(), quotas.clone(), settings.tunables.master.clone()),
            region_server: RegionServer::start(
                node.clone(),
                access.clone(),
                quotas,
                options,
                settings.tunables.slow_log,
            ),
            migrations: Migrations::new(node.clone()),
            node,
            access,
            settings,
            stop_wanted: Notify::new(),
        })
    }

    pub fn for_http(&self) -> http::Server {
        http::Server::new(
            self.node.clone(),
            self.access.clone(),
            self.master.clone(),
            self.region_server.slow_log.clone(),
        )
    }

    async fn route(&self, call: &Call) -> Result<Reply> {
        match call.peer.service {
            Service::Client => self.region_server.serve_client(call).await,
            _ => Box::pin(self.admit(call)).await,
        }
    }

    async fn admit(&self, call: &Call) -> Result<Reply> {
        let method = match (call.peer.service, &*call.method) {
            (Service::Master, CLUSTER_METHOD | RELAY_METHOD) | (Service::Admin, LOAD_METHOD) => Method::BetweenNodes,
            (Service::Master, migrate::METHOD) => Method::Migration(Migrations::change_asked(call)?),
            _ => Method::of(call)?,
        };
        // The client goes on to the master, which alone should judge the call and record it.
        if matches!(method, Method::Master(_) | Method::Migration(_)) && call.method != "StopMaster" {
            self.node.check_is_master()?;
        }
        self.route_admin(call, self.access.admit(call, method).await?).await
    }

    async fn route_admin(&self, call: &Call, caller: Caller) -> Result<Reply> {
        match (call.peer.service, &*call.method) {
            (Service::Master, CLUSTER_METHOD) => Ok(Reply::new(&self.node.serve_node(call.decode()?).await?)),
            (Service::Master, RELAY_METHOD) => self.serve_relayed(call, caller).await,
            (Service::Admin, LOAD_METHOD) => Ok(Reply::new(&self.master.server_load())),
            // The master and the region server are one process, so each of these stops both.
            (Service::Master, "Shutdown" | "StopMaster") | (Service::Admin, "StopServer") => {
                if call.method == "Shutdown" {
                    // One that does not answer is most likely dead.
                    self.node.relay::<()>("StopServer", Bytes::new()).await;
                }
                tracing::warn!("stopping, as {} at {} has asked", call.peer.user.escape_debug(), call.peer.address);
                self.stop_wanted.notify_one();
                Ok(Reply::default())
            }
            (Service::Admin, "UpdateConfiguration") => {
                let settings = self.settings.clone();
                self.configure(self.node.env().blocking(move || settings.reload()).await?).await?;
                Ok(Reply::new(&pb::UpdateConfigurationResponse {}))
            }
            (Service::Master, migrate::METHOD) => self.migrations.serve(call).await,
            (Service::Admin, _) => self.region_server.serve_admin(call).await,
            // A change that waits for a stopping master's locks must go to the next.
            (Service::Master, _) => self.node.unless_failed(self.master.serve(call, caller)).await?,
            (Service::ClientMeta, _) => self.master.serve_registry(call),
            (Service::Client | Service::Hbck | Service::Lock, _) => Err(call.unimplemented()),
        }
    }

    /// As the same call of `AdminService` would be.
    fn serve_relayed<'a>(&'a self, call: &'a Call, caller: Caller) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(async move {
            let pb::NameBytesPair { name: method, value } =
                Call { parameter: call.decode()?, ..call.clone() }.decode()?;
            let peer = Arc::new(Peer { service: Service::Admin, ..(*call.peer).clone() });
            let relayed = Call { peer, method, parameter: value.unwrap_or_default(), ..call.clone() };
            Ok(Reply::new(&self.route_admin(&relayed, caller).await?.message))
        })
    }

    async fn configure(&self, Tunables { master, slow_log, table_defaults, access, quotas }: Tunables) -> Result<()> {
        if quotas != self.settings.tunables.quotas {
            tracing::warn!("the settings of quotas have changed, and are not read until the next start");
        }
        self.access.configure(access);
        self.master.configure(master);
        self.region_server.slow_log.configure(slow_log);
        self.node.set_table_defaults(table_defaults).await
    }

    #[cold]
    fn list(&self, call: &Call, waited: Duration) -> RunningTask {
        let kind = if call.peer.service == Service::Client { TaskKind::Operation } else { TaskKind::Call };
        let description = format!("{} from {} at {}", call.method, call.peer.user, call.peer.address);
        self.node.host.tasks.begin(kind, description, self.node.env().now() - waited.as_millis() as i64)
    }
}

impl Handler for Services {
    async fn handle(&self, call: Call) -> Result<Reply> {
        // Other nodes' polls wait by design, and would spoil every figure.
        if call.method == CLUSTER_METHOD {
            return self.route(&call).await;
        }
        let (env, slow_log, start) = (self.node.env(), &self.region_server.slow_log, Instant::now());
        let mut listed = None;
        let outcome = {
            let mut answer = pin!(self.route(&call));
            poll_fn(|context| {
                let poll = answer.as_mut().poll(context);
                if poll.is_pending() && listed.is_none() {
                    let waited = start.elapsed();
                    listed = (waited >= SHORTEST_LISTED_CALL).then(|| self.list(&call, waited));
                }
                poll
            })
            .await
        };
        let (time, method) = (start.elapsed(), method_index(&call));
        CALLS[method].record(time);
        let reply = outcome.inspect_err(|_| FAILED_CALLS[method].add(1))?;
        let cost = Cost { time, reply_bytes: reply.message.len() + reply.cells.len() };
        if let Some(log) = slow_log.judge(&call, cost) {
            let (slow_log, now) = (slow_log.clone(), env.now());
            Box::pin(env.read(move || slow_log.record(&call, cost, log, now))).await;
        }
        Ok(reply)
    }

    fn cluster_id(&self) -> String {
        self.node.cluster_id()
    }
}

/// In [`METHODS`](crate::metrics::METHODS).
fn method_index(call: &Call) -> usize {
    match (call.peer.service, &*call.method) {
        (Service::Client, "Get") => 0,
        (Service::Client, "Mutate") => 1,
        (Service::Client, "Multi") => 2,
        (Service::Client, "Scan") => 3,
        (Service::Client, "PrepareBulkLoad" | "BulkLoadHFile" | "CleanupBulkLoad") => 4,
        (Service::Client, "ExecService") => 5,
        (Service::Admin, _) => 6,
        (Service::Master, _) => 7,
        _ => 8,
    }
}
