//! Descriptors are maps of text that clients read, edit and send back whole. We keep the map as it came, and parse
//! the keys that we act on.

use std::str::FromStr;

use bytes::Bytes;
use hbase_protos as pb;

use super::{CompactionSettings, SplitSettings, TableName};
use crate::{
    cell::{Escaped, Timestamp},
    error::{Error, Result},
    hfile::{Bloom, Compression, Encoding, WriterOptions},
};

const MULTI_ROW_MUTATION: &str = "org.apache.hadoop.hbase.coprocessor.MultiRowMutationEndpoint";

/// In rising order of strength.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    SkipWal,
    AsyncWal,
    SyncWal,
    FsyncWal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeepDeleted {
    False,
    True,
    /// Until the delete marker outlives the family's TTL.
    Ttl,
}

/// The server's settings that a table may override.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableDefaults {
    pub flush_size_bytes: u64,
    /// 0 or less for no limit.
    pub max_cell_bytes: i64,
    pub max_row_bytes: u64,
    pub compaction: CompactionSettings,
    pub split: SplitSettings,
}

impl Default for TableDefaults {
    fn default() -> Self {
        Self {
            flush_size_bytes: 128 << 20,
            max_cell_bytes: 10 << 20,
            max_row_bytes: 1 << 30,
            compaction: CompactionSettings::HBASE,
            split: SplitSettings::HBASE,
        }
    }
}

#[derive(Debug)]
pub struct TableDescriptor {
    pub name: TableName,
    /// Sorted by name.
    pub families: Vec<FamilyDescriptor>,
    pub read_only: bool,
    pub is_compaction_enabled: bool,
    pub is_split_enabled: bool,
    pub is_merge_enabled: bool,
    /// How many names each region has, its own included. All reach the one region.
    pub replicas: u32,
    pub durability: Durability,
    flush_size_bytes: Option<u64>,
    max_cell_bytes: Option<i64>,
    max_row_bytes: Option<u64>,
    schema: pb::TableSchema,
}

impl TableDescriptor {
    /// Refuses only what cannot be understood. What may be created is the master's decision, and can change.
    pub fn parse(mut schema: pb::TableSchema) -> Result<Self> {
        let name = schema.table_name.as_ref().ok_or_else(|| Error::Invalid("The schema names no table".into()))?;
        let name = TableName::from_proto(name)?;
        schema.column_families.sort_by(|left, right| left.name.cmp(&right.name));
        if let Some([twice, _]) = schema.column_families.array_windows().find(|[left, right]| left.name == right.name) {
            return Err(Error::IllegalArgument(format!("Family '{}' is given twice", Escaped(&twice.name))));
        }
        let values = Values::of_table(&schema);
        let durability = values.decode("DURABILITY", |name| match &*name.to_ascii_uppercase() {
            "SKIP_WAL" => Some(Durability::SkipWal),
            "ASYNC_WAL" => Some(Durability::AsyncWal),
            "SYNC_WAL" | "USE_DEFAULT" => Some(Durability::SyncWal),
            "FSYNC_WAL" => Some(Durability::FsyncWal),
            _ => None,
        })?;
        Ok(Self {
            name,
            families: schema.column_families.iter().map(FamilyDescriptor::parse).collect::<Result<_>>()?,
            read_only: values.is_true("READONLY"),
            is_compaction_enabled: values.is_true_or("COMPACTION_ENABLED", true),
            is_split_enabled: values.is_true_or("SPLIT_ENABLED", true),
            replicas: values.parse::<i32>("REGION_REPLICATION").ok().flatten().map_or(1, |count| count.max(1) as u32),
            is_merge_enabled: values.is_true_or("MERGE_ENABLED", true),
            durability: durability.unwrap_or(Durability::SyncWal),
            flush_size_bytes: values.size("MEMSTORE_FLUSHSIZE")?.or(values.size("hbase.hregion.memstore.flush.size")?),
            max_cell_bytes: values.parse("hbase.server.keyvalue.maxsize")?,
            max_row_bytes: values.parse("hbase.table.max.rowsize")?,
            schema,
        })
    }

    pub fn schema(&self) -> &pb::TableSchema {
        &self.schema
    }

    #[inline]
    pub fn family_index(&self, name: &[u8]) -> Option<usize> {
        self.families.binary_search_by(|family| crate::cell::compare_bytes(&family.name, name)).ok()
    }

    /// Fails if a setting of compactions or splits cannot be understood. A stored table opens all the same.
    pub fn check_upkeep_settings(&self) -> Result<()> {
        let families = self.schema.column_families.iter().map(Values::of_family);
        let table = Values::of_table(&self.schema);
        families.chain([table]).try_for_each(|values| CompactionSettings::HBASE.overridden_by(values).map(drop))?;
        SplitSettings::HBASE.overridden_by(table).map(drop)
    }

    /// For each family, given the table's.
    pub fn compaction_settings(&self, table: CompactionSettings) -> Box<[CompactionSettings]> {
        let of_family = |family| table.overridden_by(Values::of_family(family)).unwrap_or(table);
        self.schema.column_families.iter().map(of_family).collect()
    }

    pub fn limits(&self, defaults: TableDefaults) -> TableDefaults {
        let values = Values::of_table(&self.schema);
        TableDefaults {
            compaction: defaults.compaction.overridden_by(values).unwrap_or(defaults.compaction),
            split: defaults.split.overridden_by(values).unwrap_or(defaults.split),
            flush_size_bytes: self.flush_size_bytes.unwrap_or(defaults.flush_size_bytes),
            max_cell_bytes: self.max_cell_bytes.unwrap_or(defaults.max_cell_bytes),
            max_row_bytes: self.max_row_bytes.unwrap_or(defaults.max_row_bytes),
        }
    }

    /// The classes that it names as coprocessors, other than the one that is built in.
    pub fn foreign_coprocessors(&self) -> impl Iterator<Item = &str> {
        // The value is `jar|class|priority|arguments`.
        let values = Values::of_table(&self.schema).all();
        let specs = values.filter(|(key, _)| key.to_ascii_lowercase().starts_with(b"coprocessor$"));
        let classes = specs.map(|(_, spec)| std::str::from_utf8(spec).unwrap_or_default());
        classes.map(|spec| spec.split('|').nth(1).unwrap_or(spec).trim()).filter(|class| *class != MULTI_ROW_MUTATION)
    }
}

#[derive(Debug)]
pub struct FamilyDescriptor {
    pub name: Bytes,
    pub max_versions: u32,
    pub min_versions: u32,
    ttl_seconds: i32,
    pub keep_deleted: KeepDeleted,
    pub new_version_behavior: bool,
    pub cache_blocks: bool,
    pub is_mob: bool,
    pub block_size_bytes: usize,
    pub bloom: Bloom,
    pub encoding: Encoding,
    pub compression: Compression,
    pub minor_compression: Compression,
    pub major_compression: Compression,
}

impl FamilyDescriptor {
    pub fn writer_options(&self) -> WriterOptions {
        let Self { block_size_bytes, bloom, encoding, compression, .. } = *self;
        WriterOptions { block_size_bytes, bloom, encoding, compression, ..WriterOptions::default() }
    }

    fn parse(schema: &pb::ColumnFamilySchema) -> Result<Self> {
        let values = Values::of_family(schema);
        let count = |key, default| Ok::<_, Error>(values.parse::<i32>(key)?.map_or(default, |n| n.max(0) as u32));
        let keep_deleted = values.decode("KEEP_DELETED_CELLS", |name| match &*name.to_ascii_uppercase() {
            "FALSE" => Some(KeepDeleted::False),
            "TRUE" => Some(KeepDeleted::True),
            "TTL" => Some(KeepDeleted::Ttl),
            _ => None,
        })?;
        let compression = values.decode("COMPRESSION", Compression::from_name)?.unwrap_or(Compression::None);
        let compacted = |key| {
            let named = |key| values.decode(key, Compression::from_name).ok().flatten();
            named(key).or(named("COMPRESSION_COMPACT")).unwrap_or(compression)
        };
        let prefix_len = values.parse("RowPrefixBloomFilter.prefix_length")?;
        Ok(Self {
            name: schema.name.clone(),
            max_versions: count("VERSIONS", 1)?,
            min_versions: count("MIN_VERSIONS", 0)?,
            ttl_seconds: values.parse("TTL")?.unwrap_or(i32::MAX),
            keep_deleted: keep_deleted.unwrap_or(KeepDeleted::False),
            new_version_behavior: values.is_true("NEW_VERSION_BEHAVIOR"),
            is_mob: values.is_true("IS_MOB"),
            cache_blocks: values.is_true_or("BLOCKCACHE", true),
            block_size_bytes: count("BLOCKSIZE", 64 << 10)? as usize,
            bloom: values.decode("BLOOMFILTER", |name| Bloom::from_name(name, prefix_len))?.unwrap_or(Bloom::Row),
            encoding: values.decode("DATA_BLOCK_ENCODING", Encoding::from_name)?.unwrap_or(Encoding::None),
            compression,
            minor_compression: compacted("COMPRESSION_COMPACT_MINOR"),
            major_compression: compacted("COMPRESSION_COMPACT_MAJOR"),
        })
    }

    /// Cells stamped before this have outlived the family's TTL.
    pub fn oldest_unexpired(&self, now: Timestamp) -> Timestamp {
        match self.ttl_seconds {
            i32::MAX | -1 => Timestamp::MIN,
            seconds => now - i64::from(seconds) * 1000,
        }
    }
}

/// The attributes and configuration of a table or family, which HBase reads as one map.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    attributes: &'a [pb::BytesBytesPair],
    configuration: &'a [pb::NameStringPair],
}

impl<'a> Values<'a> {
    pub fn of_table(schema: &'a pb::TableSchema) -> Self {
        Self { attributes: &schema.attributes, configuration: &schema.configuration }
    }

    pub fn of_family(schema: &'a pb::ColumnFamilySchema) -> Self {
        Self { attributes: &schema.attributes, configuration: &schema.configuration }
    }

    pub fn get(self, key: &str) -> Option<&'a [u8]> {
        self.all().filter(|(name, value)| *name == key.as_bytes() && !value.is_empty()).last().map(|(_, value)| value)
    }

    pub fn parse<T: FromStr>(self, key: &str) -> Result<Option<T>> {
        self.decode(key, |text| text.parse().ok())
    }

    /// As Java reads a boolean: anything but "true" is false.
    pub fn is_true(self, key: &str) -> bool {
        self.is_true_or(key, false)
    }

    pub fn is_true_or(self, key: &str, default: bool) -> bool {
        self.get(key).map_or(default, |value| value.eq_ignore_ascii_case(b"true"))
    }

    /// HBase takes a size of 0 or less for none.
    pub(super) fn size(self, key: &str) -> Result<Option<u64>> {
        Ok(self.parse::<i64>(key)?.filter(|size| *size > 0).map(i64::cast_unsigned))
    }

    pub fn decode<T>(self, key: &str, decode: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let decoded = std::str::from_utf8(value).ok().and_then(|text| decode(text.trim()));
        decoded.map(Some).ok_or_else(|| Error::Invalid(format!("'{}' is not a usable value for {key}", Escaped(value))))
    }

    fn all(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let configuration = self.configuration.iter().map(|pair| (pair.name.as_bytes(), pair.value.as_bytes()));
        configuration.chain(self.attributes.iter().map(|pair| (&pair.first[..], &pair.second[..])))
    }
}
