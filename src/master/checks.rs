//! What a new table must be like. The rules are those of HBase's `TableDescriptorChecker`.

use hbase_protos as pb;

use crate::{
    cell::{Escaped, MAX_FAMILY_LEN},
    error::{Error, Result},
    schema::{TableDescriptor, Values},
};

const SANITY_CHECKS: &str = "hbase.table.sanity.checks";

/// `checks_sanity` is the server's setting.
pub fn check_new_table(table: &TableDescriptor, checks_sanity: bool) -> Result<()> {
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
    }
    require(!schema.column_families.is_empty(), "Table should have at least one column family.")?;
    let values = Values::of_table(schema);
    if values.parse::<i32>("REGION_REPLICATION")? > Some(1) {
        return Err(Error::Unimplemented("region replicas (REGION_REPLICATION above 1)".into()));
    }
    if values.get(SANITY_CHECKS).map_or(checks_sanity, |_| values.is_true(SANITY_CHECKS)) {
        check_sanity(schema)
            .map_err(|error| Error::Invalid(format!("{error} Set {SANITY_CHECKS} to false to allow it.")))?;
    }
    Ok(())
}

fn check_sanity(schema: &pb::TableSchema) -> Result<()> {
    let values = Values::of_table(schema);
    for (key, setting, least) in [
        ("MAX_FILESIZE", "hbase.hregion.max.filesize", 2 << 20),
        ("MEMSTORE_FLUSHSIZE", "hbase.hregion.memstore.flush.size", 1 << 20),
    ] {
        let size = values.parse::<i64>(key)?.or(values.parse(setting)?);
        require(size.is_none_or(|size| size >= least), format_args!("{key} is too small: the least is {least}."))?;
    }
    let replicas = values.parse::<i32>("REGION_REPLICATION")?;
    require(replicas.is_none_or(|replicas| replicas >= 1), "Table region replication should be at least one.")?;

    for family in &schema.column_families {
        let (values, name) = (Values::of_family(family), Escaped(&family.name));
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
