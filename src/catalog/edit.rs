//! The catalog's edits, as protobuf. A checkpoint is the same edits, enough of them to build the state from nothing.
//!
//! A field may be added only if an older release can safely ignore it. Anything else needs a new kind of change, which
//! an older release refuses.

use bytes::Bytes;
use hbase_protos as pb;

use crate::region::Flushed;

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Edit {
    #[prost(oneof = "Change", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11")]
    pub change: Option<Change>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Change {
    #[prost(message, tag = "1")]
    Cluster(Cluster),
    /// Adds a WAL, or raises its floor.
    #[prost(message, tag = "2")]
    PutWal(Wal),
    /// By its boot.
    #[prost(uint64, tag = "3")]
    DropWal(u64),
    #[prost(message, tag = "4")]
    PutNamespace(pb::NamespaceDescriptor),
    #[prost(string, tag = "5")]
    DropNamespace(String),
    /// Creates a table, in place of any of its name.
    #[prost(message, tag = "6")]
    PutTable(TableRecord),
    #[prost(string, tag = "7")]
    DropTable(String),
    #[prost(string, tag = "8")]
    EnableTable(String),
    #[prost(string, tag = "9")]
    DisableTable(String),
    #[prost(message, tag = "10")]
    Flush(Flush),
    #[prost(bool, tag = "11")]
    SwitchBalancer(bool),
}

/// Written at each start and each clean stop.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Cluster {
    #[prost(string, tag = "1")]
    pub id: String,
    /// Counts starts, from 1.
    #[prost(uint64, tag = "2")]
    pub boot: u64,
    /// Whether that start may still be answering reads.
    #[prost(bool, tag = "3")]
    pub is_serving: bool,
    /// No region, present or dropped, has had a greater one.
    #[prost(uint64, tag = "4")]
    pub last_region_id: u64,
}

/// A WAL that may hold writes that no file does.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Wal {
    #[prost(uint64, tag = "1")]
    pub boot: u64,
    /// What its frames call it.
    #[prost(fixed64, tag = "2")]
    pub id: u64,
    /// No earlier frame is needed.
    #[prost(uint64, tag = "3")]
    pub floor: u64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct TableRecord {
    #[prost(message, required, tag = "1")]
    pub schema: pb::TableSchema,
    #[prost(bool, tag = "2")]
    pub is_enabled: bool,
    #[prost(message, repeated, tag = "3")]
    pub regions: Vec<RegionRecord>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct RegionRecord {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(bytes = "bytes", tag = "2")]
    pub start_key: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    pub end_key: Bytes,
    #[prost(message, required, tag = "4")]
    pub flushed: Flushed,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Flush {
    #[prost(string, tag = "1")]
    pub table: String,
    #[prost(uint64, tag = "2")]
    pub region: u64,
    #[prost(message, required, tag = "3")]
    pub flushed: Flushed,
}
