//! The ZooKeeper port, and the task that owns each of its sockets.

use std::{io, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::yield_now,
    time::{Instant, sleep_until, timeout_at},
};

use super::{History, Session, Step, Tree, View};
use crate::{
    env::Env,
    rpc::accept::{self, Acceptor},
};

/// Past it, a new connection is closed at once.
const MAX_CONNECTIONS: usize = 4096;
/// Requests are answered until there is this much to write, and then no more until it is written.
const WRITE_BYTES: usize = 64 << 10;

/// Serves until `stop`. A request that arrives after a tree was sent sees that tree, or a later one.
///
/// Unless `is_current` says that the tree can be trusted, it hangs up, so that clients try another of their quorum.
pub async fn serve(
    listener: TcpListener,
    tree: watch::Receiver<Arc<Tree>>,
    is_current: impl Fn() -> bool + Clone + Send + 'static,
    stop: impl Future<Output = ()>,
) {
    let env = Env::system();
    let source = Source { history: Arc::new(Mutex::new(History::new(env.now()))), tree, env };
    Acceptor { name: "ZooKeeper", max_connections: MAX_CONNECTIONS, refusal: Vec::new() }
        .run(listener, stop, |stream, stopping| {
            let conversation = converse(stream, source.clone(), is_current.clone());
            async {
                tokio::select! {
                    outcome = conversation => tracing::debug!(?outcome, "a ZooKeeper connection has ended"),
                    _ = stopping => {}
                }
            }
        })
        .await;
}

#[derive(Clone)]
struct Source {
    tree: watch::Receiver<Arc<Tree>>,
    history: Arc<Mutex<History>>,
    env: Env,
}

impl Source {
    fn view(&mut self) -> Arc<View> {
        // Reading the tree under the lock keeps two connections from recording trees out of order.
        let mut history = self.history.lock();
        let tree = Arc::clone(&self.tree.borrow_and_update());
        history.view(&tree, self.env.now())
    }
}

async fn converse(mut stream: TcpStream, mut source: Source, is_current: impl Fn() -> bool) -> io::Result<()> {
    let mut session = Session::new((source.env.random() >> 1).max(1) as i64, source.view());
    let mut deadline = Instant::now() + session.timeout();
    while is_current() {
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
        timeout_at(deadline, stream.write_all(&out)).await??;
        drop(out);
        match step {
            Step::Close => break,
            Step::Answered => yield_now().await,
            Step::NeedsBytes => tokio::select! {
                biased;
                () = sleep_until(deadline) => return Err(io::ErrorKind::TimedOut.into()),
                ready = stream.readable() => match ready.and_then(|()| stream.try_read_buf(session.space())) {
                    Ok(0) => return Ok(()),
                    Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                    _ => {}
                },
                Ok(()) = source.tree.changed() => {}
            },
        }
    }
    accept::close(stream).await;
    Ok(())
}
