//! Named, immutable objects in a directory or a bucket.
//!
//! Every call may wait, so async code makes it through [`Env::blocking`](crate::env::Env::blocking). Names are
//! relative, with `/` between their parts.

use std::sync::Arc;

use bytes::Bytes;

use crate::error::Result;

/// Reads one immutable object.
pub trait ReadAt: Send + Sync {
    /// Exactly `len` bytes from `offset`, or an error.
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes>;
}

/// Writes one new object from start to end. Dropping it unfinished may leave part of the object behind.
pub trait Upload: Send {
    fn write(&mut self, bytes: &[u8]) -> Result<()>;
    /// Makes the object durable.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// An object in memory.
impl ReadAt for Bytes {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        let start = usize::try_from(offset).unwrap_or(usize::MAX);
        match self.get(start..start.saturating_add(len)) {
            Some(part) => Ok(self.slice_ref(part)),
            None => Err(crate::error::Error::storage("read", "an object in memory", "it ends too soon")),
        }
    }
}

pub trait Storage: Send + Sync {
    /// Touches nothing until the first read.
    fn open(&self, name: &str) -> Arc<dyn ReadAt>;
    fn upload(&self, name: &str) -> Result<Box<dyn Upload>>;
}
