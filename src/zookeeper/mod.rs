//! Enough of ZooKeeper for clients to find the cluster: a tree that they can read and watch, but not write.
//!
//! With no writes there are no ephemeral nodes, so a session holds nothing that its client does not send again when
//! it reconnects. Sessions therefore live in their connections, and any session id is welcome back, even one from
//! before a restart.

mod history;
mod jute;
mod operations;
mod server;
mod session;
#[cfg(test)]
mod tests;
mod tree;
mod watches;
mod words;

pub use history::{History, View};
pub use server::Shim;
pub use session::{Session, Step};
pub use tree::{Cluster, Tree};
