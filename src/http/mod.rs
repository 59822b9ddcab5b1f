//! The HTTP port: health checks, metrics, and a web UI. Nothing here changes anything.

mod api;
mod history;
mod jmx;
mod prometheus;
mod vitals;

use std::{
    net::IpAddr,
    sync::{Arc, OnceLock},
};

use axum::{
    extract::{FromRequestParts, Request, State},
    http::{HeaderValue, StatusCode, header, request::Parts, uri::Authority},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::net::TcpListener;

use self::history::History;
use crate::{master::Master, node::Node, regionserver::SlowLog, rpc::accept::Acceptor};

/// They share file descriptors with the WAL.
const MAX_CONNECTIONS: usize = 256;
/// The page runs no script but its own, whatever a row key holds.
const POLICY: &str = "default-src 'self'; frame-ancestors 'none'";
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
    master: Arc<Master>,
    slow_log: Arc<SlowLog>,
    history: Arc<History>,
}

/// Empty until the server has started.
pub type Started = Arc<OnceLock<Server>>;

impl Server {
    pub fn new(node: Arc<Node>, master: Arc<Master>, slow_log: Arc<SlowLog>) -> Self {
        Self { history: History::start(node.clone()), node, master, slow_log }
    }

    /// On another thread, since it may look at every region.
    async fn render<T: Send + 'static>(self, render: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        self.node.env().clone().scan(move || render(&self)).await
    }
}

impl FromRequestParts<Started> for Server {
    type Rejection = (StatusCode, &'static str);

    async fn from_request_parts(_: &mut Parts, started: &Started) -> Result<Self, Self::Rejection> {
        started.get().cloned().ok_or((StatusCode::SERVICE_UNAVAILABLE, "the server is starting\n"))
    }
}

pub async fn serve(listener: TcpListener, started: Started) {
    let ready = async |server: Server| match server.node.check_lease() {
        Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    };
    let mut router = api::routes()
        .route("/live", get(async || "live\n"))
        .route("/ready", get(ready))
        .route("/metrics", get(prometheus::answer))
        .route("/jmx", get(jmx::answer))
        .route("/master-status", get(async || Redirect::temporary("/")));
    for (path, kind, text) in ASSETS {
        router = router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)));
    }
    let is_local = listener.local_addr().is_ok_and(|address| address.ip().is_loopback());
    let service = TowerToHyperService::new(router.layer(from_fn_with_state(is_local, guard)).with_state(started));
    let serve_connection = |stream, _stopping| {
        // Given a timer, hyper closes a connection that takes 30 s over a request's head.
        let connection =
            http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service.clone());
        async move { drop(connection.await) }
    };
    let refusal = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 0\r\n\r\n".to_vec();
    Acceptor { name: "HTTP", max_connections: MAX_CONNECTIONS, refusal }
        .run(listener, std::future::pending(), serve_connection)
        .await;
}

/// A web page elsewhere can have its own name resolve to loopback, and would then be let read a server there.
async fn guard(State(is_local): State<bool>, request: Request, next: Next) -> Response {
    if is_local && !request.headers().get(header::HOST).is_none_or(names_loopback) {
        return (StatusCode::FORBIDDEN, "this server listens on loopback: ask for localhost or 127.0.0.1\n")
            .into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, next.run(request).await).into_response()
}

fn names_loopback(host: &HeaderValue) -> bool {
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

fn json(value: &serde_json::Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], value.to_string()).into_response()
}
