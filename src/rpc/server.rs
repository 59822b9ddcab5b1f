//! The RPC port, which serves every service.

use std::sync::Arc;

use bytes::Buf;
use tokio::net::TcpListener;

use super::{Exception, Handler, accept::Acceptor, connection, decoder::NO_CALL, dispatch::Dispatcher, outbox::Outbox};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For a frame, and again for its cell block once decompressed. Past it: `RequestTooBigException`.
    pub max_request_bytes: usize,
    /// Past it: `CallQueueTooBigException`, and the new connection is closed.
    pub max_connections: usize,
    /// For all requests and unsent replies together. Past it, requests over 64 KiB get `CallQueueTooBigException`.
    pub in_flight_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_request_bytes: 256 << 20, max_connections: 10_000, in_flight_bytes: 1 << 30 }
    }
}

/// Serves until `stop`. Then it accepts and reads no more, and gives calls under way ten seconds to answer.
pub async fn serve<H: Handler>(listener: TcpListener, handler: Arc<H>, limits: Limits, stop: impl Future<Output = ()>) {
    let Limits { max_connections, .. } = limits;
    let mut refusal = Outbox::default();
    refusal.push_exception(NO_CALL, &Exception::overloaded(format!("The server has {max_connections} connections")));
    let dispatcher = Arc::new(Dispatcher::new(handler, limits));
    Acceptor { name: "RPC", max_connections, refusal: refusal.chunk().to_vec() }
        .run(listener, stop, |stream, stopping| connection::serve(stream, Arc::clone(&dispatcher), stopping))
        .await;
}
