//! The catalog's edits, as protobuf. A checkpoint is the same edits, enough of them to build the state from nothing.
//!
//! A field may be added only if an older release can safely ignore it. Anything else needs a new kind of change, which
//! an older release refuses.

use std::collections::BTreeMap;

use bytes::Bytes;
use hbase_protos as pb;

use super::{Grant, QuotaRecord, ThrottleSwitches, Violation};
use crate::{
    cell::Timestamp,
    cluster::Seat,
    region::{Compacted, Flushed},
    schema::RegionInfo,
};

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Edit {
    #[prost(
        oneof = "Change",
        tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29"
    )]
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
    /// With the rights to it, and its quota.
    #[prost(string, tag = "5")]
    DropNamespace(String),
    /// Creates a table, in place of any of its name.
    #[prost(message, tag = "6")]
    PutTable(TableRecord),
    /// With the rights to it, and its quota.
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
    #[prost(message, tag = "12")]
    Compaction(Compaction),
    /// A split, a merge, or any other change of some of a table's regions.
    #[prost(message, tag = "13")]
    ReplaceRegions(Replacement),
    /// The files of families that it lacks are let go of, and so are the rights to them.
    #[prost(message, tag = "14")]
    AlterTable(pb::TableSchema),
    #[prost(message, tag = "15")]
    Switch(Switched),
    /// Of the table as it stands at this edit, so that no compaction can come between.
    #[prost(message, tag = "16")]
    TakeSnapshot(SnapshotInfo),
    /// In place of any of its name.
    #[prost(message, tag = "17")]
    PutSnapshot(Snapshot),
    #[prost(string, tag = "18")]
    DropSnapshot(String),
    #[prost(message, tag = "19")]
    PutMember(Member),
    /// Ends a boot. Its regions then have no owner, and have its WAL to replay. All regions have, if it was no member.
    #[prost(uint64, tag = "20")]
    Bury(u64),
    /// Gives the regions to the boot.
    #[prost(message, tag = "21")]
    Assign(RegionSet),
    /// The regions' files hold all that the boot's WAL has of them.
    #[prost(message, tag = "22")]
    Recovered(RegionSet),
    /// Goes with each commit that a member sends to the master, so that one which is sent again counts once.
    #[prost(message, tag = "23")]
    Received(Receipt),
    #[prost(message, tag = "24")]
    SetStanding(NewStanding),
    /// Only in checkpoints: a file that has been let go of, and may still exist.
    #[prost(string, tag = "25")]
    Garbage(String),
    #[prost(message, tag = "26")]
    Grant(Grant),
    #[prost(message, tag = "27")]
    PutQuota(QuotaRecord),
    #[prost(message, tag = "28")]
    SwitchThrottles(ThrottleSwitches),
    /// A table has gone over a space quota, or is within it again.
    #[prost(message, tag = "29")]
    Violation(Violation),
}

/// A start of a server that has not been buried.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Member {
    #[prost(uint64, tag = "1")]
    pub boot: u64,
    #[prost(message, required, tag = "2")]
    pub name: pb::ServerName,
    #[prost(uint32, tag = "3")]
    pub info_port: u32,
    /// A lone server has none.
    #[prost(message, optional, tag = "4")]
    pub seat: Option<Seat>,
    #[prost(enumeration = "Standing", tag = "5")]
    pub standing: i32,
    /// The serial number of its last [`Receipt`].
    #[prost(uint64, tag = "6")]
    pub last_commit: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Standing {
    Serving = 0,
    /// It is given no more regions.
    Decommissioned = 1,
    /// It is stopping, and its regions are being moved.
    Leaving = 2,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct NewStanding {
    #[prost(uint64, tag = "1")]
    pub boot: u64,
    #[prost(enumeration = "Standing", tag = "2")]
    pub standing: i32,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Receipt {
    #[prost(uint64, tag = "1")]
    pub boot: u64,
    #[prost(uint64, tag = "2")]
    pub serial: u64,
}

/// Those of the regions that no longer exist are passed over.
#[derive(Clone, PartialEq, prost::Message)]
pub struct RegionSet {
    #[prost(string, tag = "1")]
    pub table: String,
    #[prost(uint64, repeated, tag = "2")]
    pub regions: Vec<u64>,
    #[prost(uint64, tag = "3")]
    pub boot: u64,
}

impl RegionSet {
    /// One for each table and boot.
    pub fn group<'a>(regions: impl IntoIterator<Item = (&'a RegionInfo, u64)>) -> impl Iterator<Item = Self> {
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        regions.into_iter().for_each(|(info, boot)| sets.entry((&info.table, boot)).or_default().push(info.id));
        sets.into_iter().map(|((table, boot), regions)| Self { table: table.to_string(), regions, boot })
    }
}

impl Member {
    /// `host:port`
    pub fn address(&self) -> String {
        format!("{}:{}", self.name.host_name, self.name.port())
    }

    /// As HBase prints it.
    pub fn server_name(&self) -> String {
        format!("{},{},{}", self.name.host_name, self.name.port(), self.name.start_code())
    }

    /// That of its etcd, or 0.
    pub fn epoch(&self) -> u64 {
        self.seat.map_or(0, |seat| seat.epoch)
    }
}

/// Each is on until it is switched off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, prost::Enumeration)]
pub enum Switch {
    Balancer = 0,
    Split = 1,
    Merge = 2,
    Normalizer = 3,
    SnapshotCleanup = 4,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Switched {
    #[prost(enumeration = "Switch", tag = "1")]
    pub switch: i32,
    #[prost(bool, tag = "2")]
    pub is_on: bool,
}

/// Written by each master, as it takes over and as it stops cleanly.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Cluster {
    #[prost(string, tag = "1")]
    pub id: String,
    /// Counts starts, from 1.
    #[prost(uint64, tag = "2")]
    pub boot: u64,
    /// Whether any server may still be answering reads.
    #[prost(bool, tag = "3")]
    pub is_serving: bool,
    /// No region, present or dropped, has had a greater one.
    #[prost(uint64, tag = "4")]
    pub last_region_id: u64,
    /// The master's `HOST:PORT`, for messages.
    #[prost(string, tag = "5")]
    pub server: String,
    /// Where it found the WALs, unless beside the catalog. A release that ignores this misses them, and refuses.
    #[prost(string, optional, tag = "6")]
    pub wal_location: Option<String>,
    /// That of the master's etcd. 0 for a lone server.
    #[prost(fixed64, tag = "7")]
    pub epoch: u64,
    /// The master's boot.
    #[prost(uint64, tag = "8")]
    pub master: u64,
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
    /// 0 until its boot is buried. A region passes from the dead to the living, so WALs are replayed in this order.
    #[prost(uint64, tag = "4")]
    pub burial: u64,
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
    /// Whether it stays closed although its table is enabled.
    #[prost(bool, tag = "5")]
    pub is_unassigned: bool,
    /// The boot that serves it. Unless that is a member, it waits to be assigned.
    #[prost(uint64, tag = "6")]
    pub owner: u64,
    /// The buried boots whose WALs may hold writes that its files lack.
    #[prost(uint64, repeated, tag = "7")]
    pub logs: Vec<u64>,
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

#[derive(Clone, PartialEq, prost::Message)]
pub struct Compaction {
    #[prost(string, tag = "1")]
    pub table: String,
    #[prost(uint64, tag = "2")]
    pub region: u64,
    #[prost(message, required, tag = "3")]
    pub compacted: Compacted,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Replacement {
    #[prost(string, tag = "1")]
    pub table: String,
    /// Ids, which `added` may use again.
    #[prost(uint64, repeated, tag = "2")]
    pub dropped: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    pub added: Vec<RegionRecord>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Snapshot {
    #[prost(message, required, tag = "1")]
    pub info: SnapshotInfo,
    #[prost(message, required, tag = "2")]
    pub table: TableRecord,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct SnapshotInfo {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub table: String,
    #[prost(int64, tag = "3")]
    pub created_at: Timestamp,
    /// 0 or less for none.
    #[prost(int64, tag = "4")]
    pub ttl_seconds: i64,
    #[prost(string, optional, tag = "5")]
    pub owner: Option<String>,
    #[prost(enumeration = "SnapshotKind", tag = "6")]
    pub kind: i32,
    /// If above 0, the `MAX_FILESIZE` of a table that is restored from it and has none.
    #[prost(int64, tag = "7")]
    pub max_file_bytes: i64,
    /// Those that the table had. A restore grants them if it is asked to.
    #[prost(message, repeated, tag = "8")]
    pub rights: Vec<Grant>,
}

/// The numbers are HBase's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum SnapshotKind {
    Disabled = 0,
    Flush = 1,
    /// It lacks what was only in memory.
    SkipFlush = 2,
}

impl Wal {
    /// The buried come first.
    pub fn replay_order(&self) -> (bool, u64, u64) {
        (self.burial == 0, self.burial, self.boot)
    }
}

impl RegionRecord {
    pub fn new(id: u64, (start_key, end_key): (Bytes, Bytes), flushed: Flushed) -> Self {
        Self { id, start_key, end_key, flushed, ..Self::default() }
    }
}

impl SnapshotInfo {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.ttl_seconds > 0 && self.created_at.saturating_add(self.ttl_seconds.saturating_mul(1000)) < now
    }
}
