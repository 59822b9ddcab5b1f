//! How every TCP server here takes connections, refuses them and ends them.

use std::{
    collections::HashMap,
    io::{self, ErrorKind, Write},
    pin::pin,
    time::Duration,
};

use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::oneshot,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::stream::Stream;

/// How long a new connection may take to show who it is.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a stopping server waits for its connections to end.
const STOP_GRACE: Duration = Duration::from_secs(10);
/// The pause after a failed `accept`. A lack of file descriptors would fail it again at once.
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);
/// Idle connections are welcome, so only the kernel's probes find those whose host has vanished.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(120));
/// A closing connection is drained until it has been quiet for the first of these, and for at most the second.
const LINGER_QUIET: Duration = Duration::from_millis(100);
const LINGER_MAX: Duration = Duration::from_secs(5);

/// Completes when the server stops. It is far cheaper to poll than a channel that all connections share.
pub type Stopping = oneshot::Receiver<()>;

pub struct Acceptor {
    /// Names the server in the log.
    pub name: &'static str,
    pub max_connections: usize,
    /// What a connection past that limit is sent before it is closed.
    pub refusal: Vec<u8>,
}

impl Acceptor {
    /// Gives each connection a task until `stop`, and then waits for those tasks, but never cancels one.
    pub async fn run<F>(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
        mut serve: impl FnMut(TcpStream, Stopping) -> F,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut stop = pin!(stop);
        let mut tasks = JoinSet::new();
        let mut stoppers = HashMap::new();
        let mut next_warning = Instant::now();
        loop {
            let accepted = tokio::select! {
                biased;
                () = &mut stop => break,
                Some(ended) = tasks.join_next_with_id() => {
                    stoppers.remove(&ended.map_or_else(|panicked| panicked.id(), |(id, ())| id));
                    continue;
                }
                accepted = listener.accept() => accepted,
            };
            let cause = match accepted {
                Ok((stream, _)) if tasks.len() < self.max_connections => {
                    // This fails only if the peer has already gone.
                    if configure(&stream).is_ok() {
                        let (stopper, stopping) = oneshot::channel();
                        stoppers.insert(tasks.spawn(serve(stream, stopping)).id(), stopper);
                    }
                    continue;
                }
                Ok((stream, _)) => {
                    // A new socket's buffer is empty, so this cannot wait.
                    let _ = stream.into_std().and_then(|mut stream| stream.write(&self.refusal));
                    format!("it is at its limit of {}", self.max_connections)
                }
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    sleep(RETRY_PAUSE).await;
                    error.to_string()
                }
            };
            if Instant::now() >= next_warning {
                next_warning = Instant::now() + WARNING_INTERVAL;
                tracing::warn!(
                    "the {} port cannot take more connections: {cause}. Look for a client that leaks them",
                    self.name
                );
            }
        }
        drop((listener, stoppers));
        let _ = timeout(STOP_GRACE, async { while tasks.join_next().await.is_some() {} }).await;
        tasks.detach_all();
    }
}

fn configure(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(stream).set_tcp_keepalive(&KEEPALIVE)
}

/// Closing a socket with unread input resets it, which can destroy our last words on their way. So drain it first.
pub async fn close(mut stream: Stream) {
    if let Ok(Ok(())) = timeout(LINGER_MAX, stream.shutdown()).await {
        let mut unread = Vec::with_capacity(8 << 10);
        let drain = async {
            while let Ok(Ok(1..)) = timeout(LINGER_QUIET, stream.read_buf(&mut unread)).await {
                unread.clear();
            }
        };
        let _ = timeout(LINGER_MAX, drain).await;
    }
}
