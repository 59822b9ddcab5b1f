//! What several nodes need beside their bucket: a coordinator that knows who is alive, and a way to call each other.
//!
//! ```text
//! /grampus/<cluster id>/<bucket>/epoch            drawn at random, so that a new or emptied etcd is noticed
//! /grampus/<cluster id>/<bucket>/nodes/<lease>    a node's address, for as long as its lease lasts
//! ```
//!
//! The eldest node is the master. Nothing else is kept in etcd, and the safety of writes does not rest on it.

mod etcd;
mod membership;
#[cfg(test)]
pub mod simulated;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
pub use etcd::{Etcd, EtcdOptions};
pub use membership::{Membership, Seat};

use crate::error::Result;

/// The part of etcd that we use. A call that fails may have been carried out.
#[async_trait]
pub trait Coordinator: Send + Sync {
    /// Returns the lease's term, which may be longer than was asked for.
    async fn grant(&self, lease: i64, term: Duration) -> Result<Duration>;
    /// Starts its term again. False if it has ended.
    async fn renew(&self, lease: i64) -> Result<bool>;
    async fn revoke(&self, lease: i64) -> Result<()>;
    /// Unless the key exists. It ends with the lease, or never if that is 0.
    async fn create(&self, key: &str, value: &str, lease: i64) -> Result<()>;
    /// Linearizable.
    async fn list(&self, prefix: &str) -> Result<Listing>;
    /// May return early.
    async fn wait_for_change(&self, prefix: &str, after_revision: i64) -> Result<()>;
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub revision: i64,
    pub keys: Vec<Key>,
}

#[derive(Clone, Debug)]
pub struct Key {
    pub name: String,
    pub value: String,
    pub lease: i64,
    /// The revision at which it was created.
    pub created: i64,
}

#[async_trait]
pub trait Network: Send + Sync {
    /// Calls one of our own methods on the node at `host:port`. It may wait for ever, and may be cancelled.
    async fn call(&self, address: &str, method: &str, request: Bytes) -> Result<Bytes>;
}
