//! Where things lie under HBase's root directory.
//!
//! ```text
//! data/<namespace>/<table>/.tabledesc/.tableinfo.<n>[.<length>]    "PBUF" TableSchema
//! data/<namespace>/<table>/<region>/<family>/<store file>          a region goes by its encoded name
//! archive/data/...                                                 files that only snapshots and links still need
//! mobdir/data/<namespace>/<table>/<MOB region>/<family>/<file>     large values
//! .hbase-snapshot/<name>/.snapshotinfo                             SnapshotDescription
//! .hbase-snapshot/<name>/data.manifest                             SnapshotDataManifest
//! ```

use bytes::Bytes;
use prost::Message;

use crate::{
    cell::Escaped,
    error::{Error, Result},
    schema::{RegionInfo, TableName},
};

pub const DATA: &str = "data";
pub const ARCHIVE: &str = "archive/data";
/// Where a file may be, in the order in which it moves.
pub const AREAS: [&str; 4] = [DATA, "mobdir/data", ".tmp/data", ARCHIVE];

pub const SNAPSHOTS: &str = ".hbase-snapshot";
pub const SNAPSHOT_INFO: &str = ".snapshotinfo";
pub const MANIFEST: &str = "data.manifest";
/// That of a snapshot with one manifest, as HBase has written since 0.98.
pub const SNAPSHOT_VERSION: i32 = 2;

/// Within an area.
pub fn table_path(table: &TableName) -> String {
    format!("{}/{}", table.namespace(), table.qualifier())
}

/// Within an area.
pub fn store_path(table: &TableName, region: &str, family: &[u8]) -> Result<String> {
    let name = std::str::from_utf8(family).ok().filter(|name| !name.starts_with('.') && !name.contains('/'));
    let name = name.ok_or_else(|| Error::Invalid(format!("no folder can be named '{}'", Escaped(family))))?;
    Ok(format!("{}/{region}/{name}", table_path(table)))
}

pub fn encoded_name(table: &TableName, id: u64, start_key: Bytes) -> String {
    String::from_utf8_lossy(RegionInfo::new(table.clone(), id, start_key, Bytes::new()).encoded_name()).into_owned()
}

/// The made-up region in whose folder a table keeps its MOB files.
pub fn mob_region(table: &TableName) -> String {
    encoded_name(table, 0, Bytes::from(".mob"))
}

/// `place` is for the message.
pub fn decode<M: Message + Default>(place: &str, bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|cause| Error::corrupt(place, cause))
}

/// Most messages that HBase stores follow a magic.
pub fn decode_marked<M: Message + Default>(place: &str, bytes: &[u8]) -> Result<M> {
    decode(place, bytes.strip_prefix(b"PBUF").ok_or_else(|| Error::corrupt(place, "it does not start with PBUF"))?)
}
