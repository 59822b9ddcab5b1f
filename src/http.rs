//! The HTTP port.

use std::sync::{Arc, OnceLock};

use axum::{Router, http::StatusCode, routing::get};
use tokio::net::TcpListener;

use crate::node::Node;

/// `node` is set once recovery is done. Until then, and whenever it may not serve, `/ready` answers 503.
pub async fn serve(listener: TcpListener, node: Arc<OnceLock<Arc<Node>>>) {
    let ready = async move || match node.get().map(|node| node.check_lease()) {
        Some(Ok(())) => (StatusCode::OK, "ready\n".to_owned()),
        Some(Err(error)) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
        None => (StatusCode::SERVICE_UNAVAILABLE, "the server is starting\n".to_owned()),
    };
    if let Err(error) = axum::serve(listener, Router::new().route("/ready", get(ready))).await {
        tracing::error!("the HTTP port has failed: {error}");
    }
}
