//! Grampus: one binary that stock HBase clients take for an HBase cluster.
//!
//! Modules depend only on those listed before them. `docs/architecture.md` follows a put and a scan through them.

pub mod error;

pub mod cell;

pub mod env;

pub mod metrics;

pub mod storage;

pub mod tasks;

pub mod log;

pub mod hfile;

pub mod filter;

pub mod schema;

pub mod region;

pub mod cluster;

pub mod catalog;

pub mod node;

pub mod inspect;

pub mod verify;

pub mod security;

pub mod rpc;

pub mod access;

pub mod quota;

pub mod regionserver;

pub mod master;

pub mod zookeeper;

pub mod http;

pub mod migrate;

pub mod cli;
