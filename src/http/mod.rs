//! The HTTP port: health checks, metrics, and a web UI. Nothing here changes anything.

mod api;
mod guard;
mod history;
mod jmx;
mod prometheus;
mod vitals;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    Extension,
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
    middleware::from_fn_with_state,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};

use self::{guard::Client, history::History};
use crate::{
    access::Access,
    master::Master,
    node::Node,
    regionserver::SlowLog,
    rpc::{
        accept::{Acceptor, HANDSHAKE_TIMEOUT},
        stream::Visitor,
    },
    security::{MAX_UNPROVEN_BYTES, Policy},
};

/// They share file descriptors with the WAL.
const MAX_CONNECTIONS: usize = 256;
const GUARDED_LIFETIME: Duration = Duration::from_secs(30);
/// Room for a ticket in Base64.
const MAX_HEAD_BYTES: usize = MAX_UNPROVEN_BYTES * 3 / 2;
/// Answers are made on so many threads, which no client's scan can take.
static TURNS: Semaphore = Semaphore::const_new(2);
const ASSETS: [(&str, &str, &str); 7] = [
    ("/", "text/html; charset=utf-8", include_str!("ui/index.html")),
    ("/ui/style.css", "text/css", include_str!("ui/style.css")),
    ("/ui/icon.svg", "image/svg+xml", include_str!("ui/icon.svg")),
    ("/ui/main.js", "text/javascript", include_str!("ui/main.js")),
    ("/ui/pages.js", "text/javascript", include_str!("ui/pages.js")),
    ("/ui/charts.js", "text/javascript", include_str!("ui/charts.js")),
    ("/ui/widgets.js", "text/javascript", include_str!("ui/widgets.js")),
];

/// What is shown.
#[derive(Clone)]
pub struct Server {
    node: Arc<Node>,
    access: Arc<Access>,
    master: Arc<Master>,
    slow_log: Arc<SlowLog>,
    history: Arc<History>,
}

/// Empty until the server has started.
pub type Started = Arc<OnceLock<Server>>;

impl Server {
    pub fn new(node: Arc<Node>, access: Arc<Access>, master: Arc<Master>, slow_log: Arc<SlowLog>) -> Self {
        Self { history: History::start(node.clone()), node, access, master, slow_log }
    }

    /// On another thread, since it may look at every region.
    async fn render<T: Send + 'static>(self, render: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let _turn = TURNS.acquire().await;
        self.node.env().clone().blocking(move || render(&self)).await
    }
}

impl FromRequestParts<Started> for Server {
    type Rejection = (StatusCode, &'static str);

    async fn from_request_parts(_: &mut Parts, started: &Started) -> Result<Self, Self::Rejection> {
        started.get().cloned().ok_or((StatusCode::SERVICE_UNAVAILABLE, "the server is starting\n"))
    }
}

pub async fn serve(listener: TcpListener, started: Started, policy: Arc<Policy>) {
    let ready = async |server: Server| match server.node.check_lease() {
        Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    };
    let mut router = api::routes()
        .route("/metrics", get(prometheus::answer))
        .route("/jmx", get(jmx::answer))
        .route("/master-status", get(async || Redirect::temporary("/")));
    for (path, kind, text) in ASSETS {
        router = router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)));
    }
    let is_local = listener.local_addr().is_ok_and(|address| address.ip().is_loopback());
    let router = router
        .route_layer(from_fn_with_state(started.clone(), guard::check_user))
        .route("/live", get(async || "live\n"))
        .route("/ready", get(ready))
        .layer(from_fn_with_state((is_local, started.clone()), guard::check_host))
        .with_state(started);
    let serve_connection = |socket, _stopping| {
        let (router, policy) = (router.clone(), policy.clone());
        async move {
            let Ok(Ok(visitor)) = timeout(HANDSHAKE_TIMEOUT, Visitor::receive(socket, &policy)).await else { return };
            let (certified_user, is_encrypted) = (visitor.certified_user(&policy).await, visitor.is_encrypted());
            // Each request proves itself, so a connection that lasted would be one that anyone could keep.
            let (is_kept, lifetime) =
                if policy.http_needs_proof { (false, GUARDED_LIFETIME) } else { (true, Duration::MAX) };
            let client = Arc::new(Client { address: visitor.address, is_encrypted, certified_user, policy });
            let service = TowerToHyperService::new(router.layer(Extension(client)));
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HANDSHAKE_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
            drop(
                timeout(lifetime, http.keep_alive(is_kept).serve_connection(TokioIo::new(visitor.stream), service))
                    .await,
            );
        }
    };
    let refusal = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 0\r\n\r\n".to_vec();
    Acceptor { name: "HTTP", max_connections: MAX_CONNECTIONS, refusal }
        .run(listener, std::future::pending(), serve_connection)
        .await;
}

fn json(value: &serde_json::Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], value.to_string()).into_response()
}
