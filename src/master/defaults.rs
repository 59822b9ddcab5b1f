//! The keys that HBase adds to a new table's descriptor. `describe` shows them, and tools that compare descriptors
//! expect them back.

use hbase_protos as pb;

use super::checks::TRACKER;
use crate::schema::Values;

const OF_TABLE: [(&str, &str); 1] = [(TRACKER, "DEFAULT")];
const OF_FAMILY: [(&str, &str); 12] = [
    ("BLOCKCACHE", "true"),
    ("BLOCKSIZE", "65536"),
    ("BLOOMFILTER", "ROW"),
    ("COMPRESSION", "NONE"),
    ("DATA_BLOCK_ENCODING", "NONE"),
    ("INDEX_BLOCK_ENCODING", "NONE"),
    ("IN_MEMORY", "false"),
    ("KEEP_DELETED_CELLS", "FALSE"),
    ("MIN_VERSIONS", "0"),
    ("REPLICATION_SCOPE", "0"),
    ("TTL", "2147483647"),
    ("VERSIONS", "1"),
];

pub fn with_defaults(mut schema: pb::TableSchema) -> pb::TableSchema {
    schema.attributes.extend(missing(Values::of_table(&schema), &OF_TABLE));
    with_family_defaults(schema)
}

/// For a changed descriptor, to whose own keys HBase adds none.
pub fn with_family_defaults(mut schema: pb::TableSchema) -> pb::TableSchema {
    for family in &mut schema.column_families {
        family.attributes.extend(missing(Values::of_family(family), &OF_FAMILY));
    }
    schema
}

fn missing(values: Values<'_>, defaults: &[(&'static str, &'static str)]) -> Vec<pb::BytesBytesPair> {
    let missing = defaults.iter().filter(|(key, _)| values.get(key).is_none());
    missing.map(|&(key, value)| pb::BytesBytesPair { first: key.into(), second: value.into() }).collect()
}
