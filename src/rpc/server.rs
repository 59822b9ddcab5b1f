//! The RPC port, which serves every service.

use std::{sync::Arc, time::Duration};

use bytes::Buf;
use tokio::{
    net::{TcpListener, TcpStream},
    time::sleep,
};

use super::{
    Exception, Handler,
    accept::{Acceptor, Stopping},
    connection,
    decoder::NO_CALL,
    dispatch::Dispatcher,
    outbox::Outbox,
};

/// A client that says nothing would otherwise keep its place among the connections.
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(60);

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
    limits: Limits,
    zookeeper: impl Fn(TcpStream, Stopping) -> F + Clone + Send + 'static,
    stop: impl Future<Output = ()>,
) {
    let Limits { max_connections, .. } = limits;
    let mut refusal = Outbox::default();
    refusal.push_exception(NO_CALL, &Exception::overloaded(format!("The server has {max_connections} connections")));
    let dispatcher = Arc::new(Dispatcher::new(handler, limits));
    let serve_connection = |stream: TcpStream, mut stopping: Stopping| {
        let (dispatcher, zookeeper, mut first) = (dispatcher.clone(), zookeeper.clone(), [0]);
        async move {
            tokio::select! {
                biased;
                // The high byte of a length, or the start of a word such as "ruok". Ours is the H of "HBas".
                peeked = stream.peek(&mut first) => match (peeked, first) {
                    (Ok(1), [0 | b'a'..=b'z']) => zookeeper(stream, stopping).await,
                    _ => connection::serve(stream, dispatcher, stopping).await,
                },
                _ = &mut stopping => {}
                () = sleep(FIRST_BYTE_TIMEOUT) => {}
            }
        }
    };
    Acceptor { name: "RPC", max_connections, refusal: refusal.chunk().to_vec() }
        .run(listener, stop, serve_connection)
        .await;
}
