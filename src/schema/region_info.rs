use std::fmt;

use bytes::Bytes;
use hbase_protos as pb;
use md5::{Digest, Md5};

use super::TableName;
use crate::cell::{Escaped, compare_bytes};

const META_NAME: &[u8] = b"hbase:meta,,1";
const META_ENCODED_NAME: &[u8] = b"1588230740";
const HASH_LEN: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegionInfo {
    pub table: TableName,
    /// The time of its creation, raised where needed so that no two regions ever share one.
    pub id: u64,
    pub start_key: Bytes,
    /// Empty for the table's last region.
    pub end_key: Bytes,
    name: Bytes,
}

impl RegionInfo {
    pub fn new(table: TableName, id: u64, start_key: Bytes, end_key: Bytes) -> Self {
        let name = with_hash([table.as_str().as_bytes(), &start_key, id.to_string().as_bytes()].join(&b','));
        Self { table, id, start_key, end_key, name }
    }

    pub fn meta() -> Self {
        Self { table: TableName::meta(), id: 1, start_key: Bytes::new(), end_key: Bytes::new(), name: META_NAME.into() }
    }

    /// `<table>,<start key>,<id>.<md5 of all before the dot>.`, which is its row in `hbase:meta`.
    pub fn name(&self) -> &Bytes {
        &self.name
    }

    pub fn encoded_name(&self) -> &[u8] {
        Self::encoded_part(&self.name)
    }

    /// The part of a region's name by which a server finds it. An encoded name is its own.
    pub fn encoded_part(name: &[u8]) -> &[u8] {
        match name.split_last_chunk::<{ HASH_LEN + 2 }>() {
            Some((_, [b'.', hash @ .., b'.'])) => hash,
            _ if name.starts_with(META_NAME) && !name.contains(&b'_') => META_ENCODED_NAME,
            _ => name,
        }
    }

    /// A replica's has `_<four hex digits>` after the id, and so another hash.
    pub fn replica_name(&self, replica: u32) -> Bytes {
        let stem = &self.name[..self.name.len() - HASH_LEN - 2];
        with_hash([stem, format!("_{replica:04X}").as_bytes()].concat())
    }

    /// Of a replica's whole name: its primary's name, and its number.
    pub fn replica_named(name: &[u8]) -> Option<(Bytes, u32)> {
        let (stem, [b'_', digits @ ..]) = name[..name.len().checked_sub(HASH_LEN + 2)?].split_last_chunk::<5>()? else {
            return None;
        };
        Some((with_hash(stem.to_vec()), u32::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()?))
    }

    /// The made-up region by which clients address all the MOB files of a table, if this is its name.
    pub fn mob_named(name: &[u8]) -> Option<Self> {
        let table = TableName::parse(std::str::from_utf8(name).ok()?.split_once(",.mob,0.")?.0).ok()?;
        Some(Self::new(table, 0, ".mob".into(), Bytes::new())).filter(|region| region.name() == name)
    }

    pub fn contains(&self, row: &[u8]) -> bool {
        compare_bytes(&self.start_key, row).is_le()
            && (self.end_key.is_empty() || compare_bytes(row, &self.end_key).is_lt())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.table == other.table && (self.contains(&other.start_key) || other.contains(&self.start_key))
    }

    pub fn to_proto(&self) -> pb::RegionInfo {
        pb::RegionInfo {
            region_id: self.id,
            table_name: self.table.to_proto(),
            start_key: Some(self.start_key.clone()),
            end_key: Some(self.end_key.clone()),
            offline: Some(false),
            split: Some(false),
            replica_id: Some(0),
        }
    }

    pub fn to_specifier(&self) -> pb::RegionSpecifier {
        let r#type = pb::region_specifier::RegionSpecifierType::RegionName.into();
        pb::RegionSpecifier { r#type, value: self.name.clone() }
    }
}

fn with_hash(mut stem: Vec<u8>) -> Bytes {
    let hash = u128::from_be_bytes(Md5::digest(&stem).into());
    stem.extend_from_slice(format!(".{hash:032x}.").as_bytes());
    stem.into()
}

impl fmt::Display for RegionInfo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.name).fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_ends_with_the_hash_of_its_start() {
        let region = RegionInfo::new(TableName::parse("t").unwrap(), 12, "a".into(), Bytes::new());
        assert_eq!(region.to_string(), "t,a,12.a94599a6e7a69c7460d3df788c942a61.");
        assert_eq!(region.encoded_name(), b"a94599a6e7a69c7460d3df788c942a61");
        assert_eq!(RegionInfo::encoded_part(b"hbase:meta,,1"), b"1588230740");
    }

    #[test]
    fn a_replicas_name_leads_to_its_primary() {
        let region = RegionInfo::new(TableName::parse("t").unwrap(), 12, "a_0001".into(), Bytes::new());
        assert!(region.replica_name(10).starts_with(b"t,a_0001,12_000A."));
        assert_eq!(RegionInfo::replica_named(&region.replica_name(10)), Some((region.name().clone(), 10)));
        assert_eq!(RegionInfo::replica_named(region.name()), None);
    }
}
