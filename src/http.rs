//! The HTTP port.

use std::sync::{Arc, OnceLock};

use axum::{Router, http::StatusCode, routing::get};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::net::TcpListener;

use crate::{node::Node, rpc::accept::Acceptor};

/// They share file descriptors with the WAL.
const MAX_CONNECTIONS: usize = 256;

/// `node` is set once recovery is done. Until then, and whenever it may not serve, `/ready` answers 503.
pub async fn serve(listener: TcpListener, node: Arc<OnceLock<Arc<Node>>>) {
    let ready = async move || match node.get().map(|node| node.check_lease()) {
        Some(Ok(())) => (StatusCode::OK, "ready\n".to_owned()),
        Some(Err(error)) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
        None => (StatusCode::SERVICE_UNAVAILABLE, "the server is starting\n".to_owned()),
    };
    let service = TowerToHyperService::new(Router::new().route("/ready", get(ready)));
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
