//! What a node says to its master, and is told. The master calls no one: it answers polls.

use bytes::Bytes;

use super::errands::{Errand, Findings};
use crate::catalog::Member;

/// Our own method of `MasterService`.
pub const METHOD: &str = "GrampusCluster";

/// Any may be sent again.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Request {
    /// The sender's, or 0 before it has joined.
    #[prost(uint64, tag = "1")]
    pub boot: u64,
    #[prost(sfixed64, tag = "2")]
    pub lease: i64,
    /// That of the sender's catalog. A master that is behind it has been replaced.
    #[prost(uint64, tag = "3")]
    pub position: u64,
    #[prost(oneof = "Ask", tags = "4, 5, 6, 7, 8, 9")]
    pub ask: Option<Ask>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Ask {
    #[prost(message, tag = "4")]
    Join(Join),
    /// Answered when there are new edits or other errands, or after a while.
    #[prost(message, tag = "5")]
    Poll(Poll),
    #[prost(message, tag = "6")]
    Report(Report),
    #[prost(message, tag = "7")]
    Commit(Commit),
    #[prost(message, tag = "8")]
    Split(Split),
    /// The sender has flushed all, and takes no more writes.
    #[prost(message, tag = "9")]
    Leave(()),
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Join {
    #[prost(message, required, tag = "1")]
    pub member: Member,
    #[prost(string, optional, tag = "2")]
    pub wal_location: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Poll {
    /// The ids of those that it has, in order.
    #[prost(uint64, repeated, tag = "1")]
    pub errands: Vec<u64>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Report {
    #[prost(uint64, tag = "1")]
    pub errand: u64,
    #[prost(message, required, tag = "2")]
    pub findings: Findings,
    #[prost(string, optional, tag = "3")]
    pub failure: Option<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Commit {
    /// From 1. A node sends the next only when this one has been answered.
    #[prost(uint64, tag = "1")]
    pub serial: u64,
    /// As the catalog stores them.
    #[prost(bytes = "bytes", tag = "2")]
    pub edits: Bytes,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Split {
    #[prost(bytes = "bytes", tag = "1")]
    pub region: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub row: Bytes,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Answer {
    /// Why the sender has no place in the cluster. An error, in contrast, is worth another try.
    #[prost(string, optional, tag = "1")]
    pub refusal: Option<String>,
    /// For a join.
    #[prost(uint64, tag = "2")]
    pub boot: u64,
    /// That of the master's catalog.
    #[prost(uint64, tag = "3")]
    pub position: u64,
    /// The rest is for a poll. With this the sender must read the catalog from storage.
    #[prost(bool, tag = "4")]
    pub is_too_far_behind: bool,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub records: Vec<Bytes>,
    /// All that are for the sender, in order.
    #[prost(uint64, repeated, tag = "6")]
    pub errand_ids: Vec<u64>,
    #[prost(message, repeated, tag = "7")]
    pub new_errands: Vec<Errand>,
}
