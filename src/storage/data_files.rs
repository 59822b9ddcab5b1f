//! How a server reads and writes its HFiles. On a bucket it goes through a disk cache, and reads ahead.

use std::sync::Arc;

use super::{DiskCache, ReadAt, Storage, Upload, read_ahead::ReadAhead};
use crate::{env::Env, error::Result};

pub struct DataFiles {
    storage: Arc<dyn Storage>,
    read_ahead: Option<Arc<ReadAhead>>,
    /// With the cluster's id.
    cache: Option<(Arc<DiskCache>, String)>,
}

impl DataFiles {
    pub fn new(
        env: &Env,
        storage: Arc<dyn Storage>,
        read_ahead_bytes: usize,
        cache: Option<(Arc<DiskCache>, String)>,
    ) -> Self {
        let read_ahead = storage.disk().is_none().then(|| ReadAhead::new(env.clone(), read_ahead_bytes));
        Self { storage, read_ahead, cache }
    }

    /// Whether a read takes so long that it pays to make many at once.
    #[inline]
    pub fn are_remote(&self) -> bool {
        self.read_ahead.is_some()
    }

    pub fn open(&self, name: &str, size_bytes: u64) -> Arc<dyn ReadAt> {
        let mut source = self.storage.open(name);
        if let Some(read_ahead) = &self.read_ahead {
            source = read_ahead.around(source, size_bytes);
        }
        if let Some((cache, cluster)) = &self.cache {
            source = cache.file(cluster, name).before(source, size_bytes);
        }
        source
    }

    pub fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        let upload = self.storage.upload(name)?;
        Ok(match &self.cache {
            Some((cache, cluster)) => cache.file(cluster, name).beside(upload),
            None => upload,
        })
    }

    pub fn drop_copies(&self, names: &[String]) {
        self.cache.iter().for_each(|(cache, _)| cache.forget(names));
    }

    pub fn delete(&self, names: &[String]) -> Result<()> {
        self.drop_copies(names);
        self.storage.delete(names)
    }
}
