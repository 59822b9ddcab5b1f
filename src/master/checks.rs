//! What a table's descriptor must be like, and how it may change. The rules are HBase's, most of them from its
//! `TableDescriptorChecker`.

use hbase_protos as pb;

use crate::{
    cell::{Escaped, MAX_FAMILY_LEN},
    error::{Error, Result},
    hfile::Compression,
    node::NormalizerSettings,
    schema::{TableDescriptor, Values},
};

const SANITY_CHECKS: &str = "hbase.table.sanity.checks";

pub const TRACKER: &str = "hbase.store.file-tracker.impl";
const COMPACTION_POLICY: &str = "hbase.hstore.defaultengine.compactionpolicy.class";
/// Each adds five cells to every row of the table in meta.
const MAX_REPLICAS: u32 = 16;

/// The server's settings for the checks that can be switched off. A table may override each.
#[derive(Clone, Copy, Debug)]
pub struct Sanity {
    pub is_checked: bool,
    pub least_max_file_bytes: i64,
    pub least_flush_bytes: i64,
}

pub fn check_table(table: &TableDescriptor, sanity: Sanity) -> Result<()> {
    if let Some(class) = table.foreign_coprocessors().next() {
        return Err(Error::Unimplemented(format!("Java coprocessors, such as {}", Escaped(class.as_bytes()))));
    }
    table.check_upkeep_settings()?;
    let schema = table.schema();
    for family in &schema.column_families {
        check_family_name(&family.name)?;
        if Values::of_family(family).get("ENCRYPTION").is_some() {
            return Err(Error::Unimplemented("the ENCRYPTION of a column family".into()));
        }
        check_fifo(Values::of_table(schema), family)?;
    }
    require(!schema.column_families.is_empty(), "Table should have at least one column family.")?;
    let values = Values::of_table(schema);
    require(table.replicas <= MAX_REPLICAS, format_args!("REGION_REPLICATION may be at most {MAX_REPLICAS}."))?;
    NormalizerSettings::HBASE.overridden_by(values)?;
    if values.is_true_or(SANITY_CHECKS, sanity.is_checked) {
        check_sanity(schema, sanity)
            .map_err(|error| Error::Invalid(format!("{error} Set {SANITY_CHECKS} to false to allow it.")))?;
    }
    Ok(())
}

/// `old` is `None` for a new table.
pub fn check_change(old: Option<&TableDescriptor>, new: &TableDescriptor) -> Result<()> {
    let is_migration = |tracker: &[u8]| tracker == b"MIGRATION";
    for family in &new.families {
        let (was, is) = (old.and_then(|old| tracker_of(old, &family.name)), tracker_of(new, &family.name));
        let is_allowed = match (was, is.unwrap_or_default()) {
            (None, is) => !is_migration(&is),
            (Some(was), is) => was == is || is_migration(&was) || is_migration(&is),
        };
        let name = Escaped(&family.name);
        require(is_allowed, format_args!("Only modifyTableStoreFileTracker may change {TRACKER} for family {name}."))?;
    }
    Ok(())
}

/// For a change that is not to reopen regions. Ours takes effect at once all the same, but it must not drop a family
/// where HBase would have refused to.
pub fn check_lazy_change(old: &pb::TableSchema, new: &pb::TableSchema) -> Result<()> {
    let fixed = |schema| {
        let values = Values::of_table(schema);
        (schema.column_families.len(), ["REGION_REPLICATION", "REGION_MEMSTORE_REPLICATION"].map(|key| values.get(key)))
    };
    require(fixed(old) == fixed(new), "Families and replicas can be added or removed only by reopening the regions.")
}

/// One that a table may be moved to.
pub fn check_tracker(name: &str) -> Result<()> {
    let is_known = [&b"DEFAULT"[..], b"FILE"].contains(&&*tracker_named(name.as_bytes()));
    require(is_known, format_args!("The store file tracker may be DEFAULT or FILE, not {name:.200}."))
}

/// `None` if there is no such family.
fn tracker_of(table: &TableDescriptor, family: &[u8]) -> Option<Vec<u8>> {
    let (schema, index) = (table.schema(), table.family_index(family)?);
    let name = Values::of_family(&schema.column_families[index]).get(TRACKER).or(Values::of_table(schema).get(TRACKER));
    Some(tracker_named(name.unwrap_or(b"DEFAULT")))
}

/// A tracker has a short name in any case, and the name of its class.
fn tracker_named(name: &[u8]) -> Vec<u8> {
    match name.strip_prefix(b"org.apache.hadoop.hbase.regionserver.storefiletracker.") {
        Some(b"DefaultStoreFileTracker") => b"DEFAULT".into(),
        Some(b"FileBasedStoreFileTracker") => b"FILE".into(),
        Some(b"MigrationStoreFileTracker") => b"MIGRATION".into(),
        _ => name.to_ascii_uppercase(),
    }
}

/// HBase's FIFO policy only ever drops expired files, so it refuses a family where that would not do.
fn check_fifo(table: Values<'_>, family: &pb::ColumnFamilySchema) -> Result<()> {
    let (values, name) = (Values::of_family(family), Escaped(&family.name));
    let policy = values.get(COMPACTION_POLICY).or(table.get(COMPACTION_POLICY));
    if policy.is_none_or(|class| !class.ends_with(b".FIFOCompactionPolicy")) {
        return Ok(());
    }
    let expires = values.parse("TTL")?.is_some_and(|ttl: i32| ttl != i32::MAX);
    let keeps_versions = values.parse::<i32>("MIN_VERSIONS")? > Some(0);
    require(expires && !keeps_versions, format_args!("For FIFO compaction, {name} needs a TTL and no MIN_VERSIONS."))?;
    let key = "hbase.hstore.blockingStoreFiles";
    let blocking_files = values.parse::<i64>(key)?.or(table.parse(key)?);
    require(
        blocking_files.is_none_or(|files| files >= 1000),
        format_args!("For FIFO compaction, {key} must be 1000 or more."),
    )
}

fn check_sanity(schema: &pb::TableSchema, sanity: Sanity) -> Result<()> {
    let values = Values::of_table(schema);
    for (key, setting, least) in [
        ("MAX_FILESIZE", "hbase.hregion.max.filesize", sanity.least_max_file_bytes),
        ("MEMSTORE_FLUSHSIZE", "hbase.hregion.memstore.flush.size", sanity.least_flush_bytes),
    ] {
        let least = values.parse(&format!("{setting}.limit"))?.unwrap_or(least);
        let size = values.parse::<i64>(key)?.or(values.parse(setting)?);
        require(size.is_none_or(|size| size >= least), format_args!("{key} is too small: the least is {least}."))?;
    }
    let replicas = values.parse::<i32>("REGION_REPLICATION")?;
    require(replicas.is_none_or(|replicas| replicas >= 1), "Table region replication should be at least one.")?;
    require(values.get("ERASURE_CODING_POLICY").is_none(), "ERASURE_CODING_POLICY needs HDFS.")?;

    for family in &schema.column_families {
        let (values, name) = (Values::of_family(family), Escaped(&family.name));
        for key in ["COMPRESSION_COMPACT", "COMPRESSION_COMPACT_MAJOR", "COMPRESSION_COMPACT_MINOR"] {
            values.decode(key, Compression::from_name)?;
        }
        values.decode("IN_MEMORY_COMPACTION", |name| {
            ["NONE", "BASIC", "EAGER", "ADAPTIVE"].contains(&name).then_some(())
        })?;
        let max_versions = values.parse("VERSIONS")?.unwrap_or(1);
        for (key, allowed) in [
            ("TTL", 1..=i32::MAX),
            ("BLOCKSIZE", 1 << 10..=16 << 20),
            ("MIN_VERSIONS", 0..=max_versions),
            ("REPLICATION_SCOPE", 0..=1),
            ("DFS_REPLICATION", 0..=i32::MAX),
        ] {
            let (is_allowed, least, most) =
                (values.parse(key)?.is_none_or(|value| allowed.contains(&value)), allowed.start(), allowed.end());
            require(is_allowed, format!("{key} for column family {name} must be from {least} to {most}."))?;
        }
    }
    Ok(())
}

fn check_family_name(name: &[u8]) -> Result<()> {
    let is_illegal = |byte: &u8| byte.is_ascii_control() || b":\\/".contains(byte);
    if (1..=MAX_FAMILY_LEN).contains(&name.len()) && name[0] != b'.' && !name.iter().any(is_illegal) {
        return Ok(());
    }
    Err(Error::IllegalArgument(format!(
        "Illegal family name <{:.200}>: use 1 to {MAX_FAMILY_LEN} bytes, with no leading '.', no ':', '/' or '\\', and no \
         control character",
        Escaped(name).to_string()
    )))
}

fn require(holds: bool, message: impl ToString) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(message.to_string())) }
}
