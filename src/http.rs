//! The HTTP port.

use std::sync::{Arc, OnceLock};

use axum::{
    Router,
    http::{StatusCode, Uri, header::CONTENT_TYPE},
    routing::get,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::net::TcpListener;

use crate::{
    node::Node,
    rpc::accept::Acceptor,
    tasks::{Task, TaskKind},
};

/// They share file descriptors with the WAL.
const MAX_CONNECTIONS: usize = 256;

/// `node` is set once recovery is done. Until then, and whenever it may not serve, `/ready` answers 503.
pub async fn serve(listener: TcpListener, node: Arc<OnceLock<Arc<Node>>>) {
    let listed = node.clone();
    let process_list = async move |uri: Uri| match listed.get() {
        Some(node) => Ok(([(CONTENT_TYPE, "application/json")], process_list(node, uri.query().unwrap_or_default()))),
        None => Err(StatusCode::SERVICE_UNAVAILABLE),
    };
    let ready = async move || match node.get().map(|node| node.check_lease()) {
        Some(Ok(())) => (StatusCode::OK, "ready\n".to_owned()),
        Some(Err(error)) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
        None => (StatusCode::SERVICE_UNAVAILABLE, "the server is starting\n".to_owned()),
    };
    let service =
        TowerToHyperService::new(Router::new().route("/ready", get(ready)).route("/rs-status", get(process_list)));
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

/// What the shell's `processlist` asks for.
fn process_list(node: &Node, query: &str) -> String {
    let filter = query.split('&').find_map(|pair| pair.strip_prefix("filter="));
    let is_wanted = |task: &Task| match filter.unwrap_or("general") {
        "general" => task.kind == TaskKind::General,
        "handler" | "rpc" => task.kind != TaskKind::General,
        "operation" => task.kind == TaskKind::Operation,
        _ => true,
    };
    let describe = |task: Task| {
        let ((state, status), ended_at) = (task.status(), task.ended_at().unwrap_or(-1));
        serde_json::json!({
            "description": task.description,
            "state": state,
            "status": status,
            "starttimems": task.started_at,
            "statetimems": ended_at,
            "statustimems": ended_at,
        })
    };
    node.host.tasks.list().into_iter().filter(is_wanted).map(describe).collect::<serde_json::Value>().to_string()
}
