//! The RPC port, which serves every service.

use std::sync::Arc;

use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};

use super::{
    Exception, Gate, Handler, Header,
    accept::{Acceptor, HANDSHAKE_TIMEOUT, Stopping},
    connection,
    dispatch::Dispatcher,
    handshake,
    stream::{Stream, Visitor},
};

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
///
/// A connection that begins as one of ZooKeeper's does goes to `zookeeper`, so that one published port is enough.
pub async fn serve<H: Handler, F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    handler: Arc<H>,
    gate: Arc<Gate>,
    limits: Limits,
    zookeeper: impl Fn(Visitor, Stopping) -> F + Clone + Send + 'static,
    stop: impl Future<Output = ()>,
) {
    let Limits { max_connections, .. } = limits;
    let refusal = handshake::refusal(&Exception::overloaded(format!("The server has {max_connections} connections")));
    let dispatcher = Arc::new(Dispatcher::new(handler, gate, limits));
    let serve_connection = |socket, mut stopping: Stopping| {
        let (dispatcher, zookeeper) = (dispatcher.clone(), zookeeper.clone());
        async move {
            // Boxed, so that a connection does not keep the handshake's room.
            let opened = tokio::select! {
                biased;
                opened = timeout(HANDSHAKE_TIMEOUT, Box::pin(open(socket, &dispatcher))) => opened,
                _ = &mut stopping => return,
            };
            match opened {
                Ok(Some(Opened::Rpc(stream, header))) => connection::serve(stream, header, dispatcher, stopping).await,
                Ok(Some(Opened::ZooKeeper(visitor))) => zookeeper(visitor, stopping).await,
                Ok(None) => {}
                Err(_) => tracing::info!("closing an RPC connection that has not finished its handshake"),
            }
        }
    };
    Acceptor { name: "RPC", max_connections, refusal }.run(listener, stop, serve_connection).await;
}

enum Opened {
    Rpc(Stream, Header),
    ZooKeeper(Visitor),
}

async fn open<H: Handler>(socket: TcpStream, dispatcher: &Dispatcher<H>) -> Option<Opened> {
    let Dispatcher { handler, gate, limits, .. } = dispatcher;
    let visitor = Visitor::receive(socket, &gate.policy).await.ok()?;
    // The high byte of a length, or the start of a word such as "ruok". Our preambles begin with capitals.
    if matches!(visitor.first_byte, 0 | b'a'..=b'z') {
        return Some(Opened::ZooKeeper(visitor));
    }
    let (stream, header) = gate.admit(visitor, || handler.cluster_id(), limits.max_request_bytes).await?;
    Some(Opened::Rpc(stream, header))
}
