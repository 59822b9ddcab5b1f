//! `grampus serve`. It takes its ports before it touches the storage, so a start that is refused changes nothing.

use std::{
    net::SocketAddr,
    pin::pin,
    sync::{Arc, OnceLock},
};

use futures_util::FutureExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket},
    runtime::{Builder, Handle},
    signal::unix::{Signal, SignalKind, signal},
    sync::{oneshot, watch},
};

use super::{Place, greeting::greet, rejoin::Rejoin, services::Services, settings::Settings};
use crate::{
    catalog::{Member, Standing},
    cluster::Etcd,
    env::Env,
    error::{Error, Result},
    http,
    node::{ClusterOptions, Node, NodeOptions},
    rpc::{self, Gate, Peers},
    security::Secret,
    storage::{DiskCache, Storage},
    zookeeper::{Cluster, Shim, Tree},
};

const BACKLOG: u32 = 4096;
/// More than reads, flushes and uploads can take together, so that the WAL never waits for one.
const MAX_WAITING_THREADS: usize = 1024;

struct Port {
    listener: TcpListener,
    address: SocketAddr,
}

pub struct Signals([Signal; 2]);

pub fn run(settings: Settings) -> Result<()> {
    if !(settings.bind.is_loopback() || settings.policy.authenticates() || settings.is_insecure) {
        return Err(Error::CannotStart(format!(
            "on {} whoever reaches a port could read and change all data. Set up Kerberos or mutual TLS, or pass \
             --insecure if the network is trusted",
            settings.bind
        )));
    }
    // Connections and open files both count, and the usual soft limit is 1,024. If it stays, errors will name it.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let runtime = Builder::new_multi_thread().enable_all().max_blocking_threads(MAX_WAITING_THREADS).build();
    let runtime = runtime.map_err(|cause| Error::storage("start", "threads", cause))?;
    let outcome = runtime.block_on(serve(Arc::new(settings)));
    // What still runs has been acknowledged to no one.
    std::mem::forget(runtime);
    outcome
}

async fn serve(settings: Arc<Settings>) -> Result<()> {
    let (mut signals, rejoin) = (Signals::listen()?, Rejoin::prepare());
    let zookeeper = Port::bind("ZooKeeper", SocketAddr::new(settings.bind, settings.zookeeper_port))?;
    let secure_zookeeper = settings.secure_zookeeper_port.map(|port| SocketAddr::new(settings.bind, port));
    let secure_zookeeper = secure_zookeeper.map(|address| Port::bind("ZooKeeper", address)).transpose()?;
    let rpc = Port::bind("RPC", SocketAddr::new(settings.bind, settings.rpc_port))?;
    let http = Port::bind("HTTP", SocketAddr::new(settings.bind, settings.http_port))?;
    let (addresses, info_port) = ([zookeeper.address, rpc.address, http.address], http.address.port());
    let ready = Arc::new(OnceLock::new());
    tokio::spawn(http::serve(http.listener, ready.clone(), settings.policy.clone()));

    let mut end_of_input = pin!(end_of_input());
    let node = tokio::select! {
        node = start_node(&settings, rpc.address.port(), info_port) => node?,
        () = signals.next() => return Ok(()),
        () = &mut end_of_input, if settings.ends_with_input => return Ok(()),
    };
    let gate = gate(&settings, node.host.storage.clone());
    if settings.policy.is_secured() {
        // So that it is there for `grampus import`, and any trouble with it shows now.
        gate.secret.node_token().await?;
    }
    let (stop, stopped) = oneshot::channel::<()>();
    let stopped = stopped.map(drop).shared();
    let (znodes, judge) = (publish_znodes(node.clone(), &settings), node.clone());
    let shim = Shim::new(znodes, settings.policy.clone(), move || !judge.is_clustered() || judge.check_lease().is_ok());
    for port in secure_zookeeper.into_iter().chain([zookeeper]) {
        tokio::spawn(shim.clone().serve(port.listener, stopped.clone()));
    }
    let services = Services::start(node.clone(), settings.clone());
    let to_shim = move |visitor, stopping| shim.clone().serve_connection(visitor, stopping);
    let calls = tokio::spawn(rpc::serve(rpc.listener, services.clone(), gate, settings.rpc_limits, to_shim, stopped));
    ready.get_or_init(|| services.for_http());
    greet(&node, &settings, addresses);

    tokio::select! {
        biased;
        () = signals.next() => {}
        () = services.stop_wanted.notified() => {}
        () = end_of_input, if settings.ends_with_input => {}
        error = node.failed() => return Err(match node.resign().await {
            Some(epoch) => {
                tracing::warn!("{error}. Joining again, as a new node");
                rejoin.run(epoch)
            }
            None => name_successor(&node, error).await,
        }),
    }
    if settings.data == Place::Memory {
        drop(stop);
        return calls.map(|_| Ok(())).await;
    }
    let stop_cleanly = async {
        let finish_calls = async {
            drop(stop);
            drop(calls.await);
        };
        if !node.is_clustered() {
            return finish_calls.then(|()| node.stop()).await;
        }
        // The other nodes need a master's port until it has gone.
        node.hand_over().await?;
        node.stop().await?;
        finish_calls.map(Ok).await
    };
    tokio::select! {
        stopped = stop_cleanly => match stopped {
            Err(error) => Err(name_successor(&node, error).await),
            stopped => stopped,
        },
        () = signals.next() => Err(Error::CannotStart("stopped without flushing; the WAL will be replayed".into())),
    }
}

/// The pipe closes however the program that holds it ends.
async fn end_of_input() {
    drop(tokio::task::spawn_blocking(|| std::io::copy(&mut std::io::stdin(), &mut std::io::sink())).await);
}

async fn name_successor(node: &Node, error: Error) -> Error {
    if matches!(error, Error::Fenced(_))
        && !node.is_clustered()
        && let Some(successor) = node.successor().await
    {
        return Error::CannotStart(format!("the server {successor} has taken over {}", node.host.storage.location()));
    }
    error
}

pub async fn start_node(settings: &Settings, rpc_port: u16, info_port: u16) -> Result<Arc<Node>> {
    let etcd = settings.etcd.as_ref().map(Etcd::new).transpose()?;
    let (host_name, port) = settings.advertised.resolve(rpc_port).await?;
    let own = |place: &Place| place.own(&Handle::current(), settings.memory);
    let (storage, wal) = (own(&settings.data)?, settings.wal.as_ref().map(own).transpose()?);
    let cluster = etcd.map(|etcd| ClusterOptions {
        coordinator: Arc::new(etcd),
        network: Arc::new(Peers::new(gate(settings, storage.clone()))),
        lease_term: settings.lease_term,
        former_epoch: Rejoin::former_epoch(),
    });
    if let Some(wal) = wal.as_ref().filter(|wal| wal.disk().is_some() && settings.data.is_bucket()) {
        tracing::warn!(
            "with a local WAL the bucket alone is not the database: if {} is lost, so are the writes since the last \
             flush, and no other machine can take over",
            wal.location()
        );
    }
    let disk_cache = settings.disk_cache.as_ref().and_then(|(folder, size)| {
        let warn = |cause: &_| tracing::warn!("running with no disk cache: cannot use {}: {cause}", folder.display());
        DiskCache::open(folder, size.as_u64()).inspect_err(warn).ok()
    });
    let options = NodeOptions {
        host_name,
        port,
        info_port,
        cluster,
        may_end_cluster: settings.may_end_cluster,
        memory: settings.memory,
        defaults: settings.tunables.table_defaults,
        syncs_wal: settings.syncs_wal,
        wal,
        wal_puts_per_second: settings.wal_puts_per_second,
        disk_cache,
        external_roots: settings.external_roots.clone(),
    };
    Node::start(Env::system(), storage, options).await
}

fn gate(settings: &Settings, storage: Arc<dyn Storage>) -> Arc<Gate> {
    Arc::new(Gate { policy: settings.policy.clone(), secret: Secret::new(Env::system(), storage) })
}

/// Keeps the znodes in step with the catalog.
fn publish_znodes(node: Arc<Node>, settings: &Settings) -> watch::Receiver<Arc<Tree>> {
    // Anyone may read the znodes.
    let (parent, shows_tables) = (settings.znode_parent.clone(), !settings.policy.authenticates());
    let mut layout = node.watch_layout();
    let tree = move || {
        let state = node.catalog.state();
        let server = |member: &Member| (member.name.clone(), member.standing() == Standing::Decommissioned);
        Arc::new(Tree::new(&Cluster {
            parent: parent.clone(),
            cluster_id: state.cluster.id.clone(),
            master: state.master().map(|master| (master.name.clone(), master.info_port)),
            servers: state.members.values().map(server).collect(),
            tables: state
                .tables
                .iter()
                .filter(|_| shows_tables)
                .map(|(name, table)| (name.to_string(), table.is_enabled))
                .collect(),
        }))
    };
    let (sender, receiver) = watch::channel(tree());
    tokio::spawn(async move {
        while layout.changed().await.is_ok() {
            sender.send_replace(tree());
        }
    });
    receiver
}

impl Port {
    fn bind(name: &str, address: SocketAddr) -> Result<Self> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            let listener = socket.listen(BACKLOG)?;
            Ok(Self { address: listener.local_addr()?, listener })
        };
        bind().map_err(|cause: std::io::Error| {
            Error::CannotStart(format!("cannot listen for {name} on {address}: {cause}"))
        })
    }
}

impl Signals {
    pub fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).map_err(|cause| Error::storage("listen for", "signals", cause));
        Ok(Self([listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?]))
    }

    pub async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
