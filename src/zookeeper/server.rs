//! The ZooKeeper port, and the task that owns each of its sockets.

use std::{future::poll_fn, io, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::AsyncWriteExt,
    net::TcpListener,
    sync::{Semaphore, watch},
    task::yield_now,
    time::{Instant, sleep_until, timeout, timeout_at},
};

use super::{History, Session, Step, Tree, View};
use crate::{
    env::Env,
    rpc::{
        accept::{self, Acceptor, HANDSHAKE_TIMEOUT, Stopping},
        stream::{Visitor, deny},
    },
    security::Policy,
};

/// On all ports together, which leaves most of the RPC port to its own callers. Past it, a new connection is closed at once.
const MAX_CONNECTIONS: usize = 4096;
/// Requests are answered until there is this much to write, and then no more until it is written.
const WRITE_BYTES: usize = 64 << 10;

/// A request that arrives after a tree was sent sees that tree, or a later one.
#[derive(Clone)]
pub struct Shim {
    tree: watch::Receiver<Arc<Tree>>,
    is_current: Arc<dyn Fn() -> bool + Send + Sync>,
    history: Arc<Mutex<History>>,
    policy: Arc<Policy>,
    places: Arc<Semaphore>,
    env: Env,
}

impl Shim {
    /// Unless `is_current` says that the tree can be trusted, it hangs up, so that clients try another of their quorum.
    pub fn new(
        tree: watch::Receiver<Arc<Tree>>,
        policy: Arc<Policy>,
        is_current: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        let env = Env::system();
        Self {
            history: Arc::new(Mutex::new(History::new(env.now()))),
            is_current: Arc::new(is_current),
            tree,
            policy,
            places: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            env,
        }
    }

    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let serve_connection = |socket, stopping| {
            let shim = self.clone();
            async move {
                if let Ok(Ok(visitor)) =
                    timeout(HANDSHAKE_TIMEOUT, Box::pin(Visitor::receive(socket, &shim.policy))).await
                {
                    shim.serve_connection(visitor, stopping).await;
                }
            }
        };
        Acceptor { name: "ZooKeeper", max_connections: MAX_CONNECTIONS, refusal: Vec::new() }
            .run(listener, stop, serve_connection)
            .await;
    }

    pub async fn serve_connection(self, visitor: Visitor, stopping: Stopping) {
        let Ok(_place) = self.places.clone().try_acquire_owned() else { return };
        tokio::select! {
            outcome = converse(visitor, self) => tracing::debug!(?outcome, "a ZooKeeper connection has ended"),
            _ = stopping => {}
        }
    }

    fn view(&mut self) -> Arc<View> {
        // Reading the tree under the lock keeps two connections from recording trees out of order.
        let mut history = self.history.lock();
        let tree = Arc::clone(&self.tree.borrow_and_update());
        history.view(&tree, self.env.now())
    }
}

async fn converse(Visitor { mut stream, address, .. }: Visitor, mut source: Shim) -> io::Result<()> {
    let mut session = Session::new((source.env.random() >> 1).max(1) as i64, source.view(), source.policy.clone());
    let mut deadline = Instant::now() + session.timeout();
    while (source.is_current)() {
        let mut out = Vec::new();
        session.observe(source.view(), &mut out);
        let step = loop {
            let step = session.step(&mut out);
            if step == Step::Answered {
                deadline = Instant::now() + session.timeout();
            }
            if step != Step::Answered || out.len() >= WRITE_BYTES {
                break step;
            }
        };
        if let Some(error) = session.take_refusal() {
            deny(address, "ZooKeeper", &error);
        }
        timeout_at(deadline, stream.write_all(&out)).await??;
        timeout_at(deadline, stream.flush()).await??;
        drop(out);
        match step {
            Step::Close => break,
            Step::Answered => yield_now().await,
            Step::NeedsBytes => tokio::select! {
                biased;
                () = sleep_until(deadline) => return Err(io::ErrorKind::TimedOut.into()),
                read = poll_fn(|context| stream.poll_receive(context, || session.space())) => if read? == 0 {
                    return Ok(());
                },
                Ok(()) = source.tree.changed() => {}
            },
        }
    }
    accept::close(stream).await;
    Ok(())
}
