//! Keys that follow their files, so that a renewed certificate or keytab needs no restart.

use std::{
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

use crate::error::Result;

const CHECK_PERIOD: Duration = Duration::from_secs(1);

/// A file's inode, size and time of change.
type Stamp = Option<[i64; 4]>;

pub struct Reloading<T>(Arc<Inner<T>>);

struct Inner<T> {
    paths: Vec<PathBuf>,
    load: Box<dyn Fn() -> Result<T> + Send + Sync>,
    value: ArcSwap<T>,
    checked_at: Mutex<Instant>,
    /// Those that were last tried. Held while loading.
    stamps: Mutex<Vec<Stamp>>,
}

impl<T: Send + Sync + 'static> Reloading<T> {
    pub fn new(paths: Vec<PathBuf>, load: impl Fn() -> Result<T> + Send + Sync + 'static) -> Result<Self> {
        let (stamps, value) = (Mutex::new(stamps(&paths)), ArcSwap::from_pointee(load()?));
        Ok(Self(Arc::new(Inner { paths, load: Box::new(load), value, checked_at: Mutex::new(Instant::now()), stamps })))
    }

    /// Looks at the files first, unless another caller just has. An idle server thus does nothing.
    pub async fn fresh(&self) -> Arc<T> {
        if self.0.is_due() {
            let inner = self.0.clone();
            drop(tokio::task::spawn_blocking(move || inner.reload()).await);
        }
        self.last()
    }

    pub fn last(&self) -> Arc<T> {
        self.0.value.load_full()
    }
}

impl<T> Inner<T> {
    fn is_due(&self) -> bool {
        let mut checked_at = self.checked_at.lock();
        let is_due = checked_at.elapsed() >= CHECK_PERIOD;
        if is_due {
            *checked_at = Instant::now();
        }
        is_due
    }

    fn reload(&self) {
        let (mut tried, found) = (self.stamps.lock(), stamps(&self.paths));
        if *tried != found {
            *tried = found;
            match (self.load)() {
                Ok(value) => self.value.store(value.into()),
                Err(error) => tracing::warn!("{error}. The keys that were loaded before stay in use"),
            }
        }
    }
}

fn stamps(paths: &[PathBuf]) -> Vec<Stamp> {
    let stamp = |it: std::fs::Metadata| [it.ino().cast_signed(), it.size().cast_signed(), it.ctime(), it.ctime_nsec()];
    paths.iter().map(|path| path.metadata().ok().map(stamp)).collect()
}
