//! Chooses the tables of an import, and refuses those that could not be served before anything is copied.

use hbase_protos as pb;

use crate::{
    catalog::{ACL_TABLE, QUOTA_TABLE},
    cell::Escaped,
    error::{Error, Result},
    master::{Sanity, check_table},
    migrate::{
        Import,
        hbase::{Source, Table},
        progress::Progress,
    },
    node::Node,
    schema::{TableDescriptor, TableName, Values},
};

const REPLICAS: &str = "REGION_REPLICATION";
/// HBase has accepted the table, so its sizes and counts stand.
const LENIENT: Sanity = Sanity { is_checked: false, least_max_file_bytes: 0, least_flush_bytes: 0 };

/// Each table with the descriptor that it is to have here. One error names all that are refused.
pub fn choose(
    node: &Node,
    source: &Source,
    request: &Import,
    progress: &Progress,
) -> Result<Vec<(Table, TableDescriptor)>> {
    let names = choose_names(source, request, progress)?;
    let new_name = request.new_name.as_deref().map(TableName::parse).transpose()?;
    if new_name.is_some() && names.len() != 1 {
        return Err(Error::Invalid("--as names one table. Choose it with --table".into()));
    }
    let (mut tables, mut refusals) = (Vec::new(), Vec::new());
    for name in &names {
        let own_name = new_name.as_ref().unwrap_or(name);
        match node.is_enabled(own_name) {
            _ if own_name.is_system() => refusals.push(format!("{own_name} is a system table. Rename it with --as")),
            Ok(_) if request.skips_existing => progress.say(format!("Skipped {own_name}, which exists")),
            Ok(_) => refusals.push(format!(
                "the table {own_name} exists, and an import never overwrites one. Use --as or --skip-existing, or drop it"
            )),
            Err(_) => {
                let table = source.table(name, progress)?;
                let start_keys: Vec<_> = table.regions.iter().map(|region| region.start_key.clone()).collect();
                let descriptor = adapt(table.schema.clone(), own_name, request);
                match descriptor.and_then(|descriptor| node.check_adoption(&descriptor, &start_keys).map(|()| descriptor)) {
                    Ok(descriptor) => tables.push((table, descriptor)),
                    Err(error) => refusals.push(format!("cannot import {name}: {error}")),
                }
            }
        }
    }
    if refusals.is_empty() { Ok(tables) } else { Err(Error::Invalid(refusals.join("\n"))) }
}

fn choose_names(source: &Source, request: &Import, progress: &Progress) -> Result<Vec<TableName>> {
    let known = source.table_names();
    if request.tables.is_empty() && request.new_name.is_some() && known.len() == 1 {
        return Ok(known);
    } else if request.tables.is_empty() {
        let (system, names): (Vec<_>, _) = known.into_iter().partition(TableName::is_system);
        let lacking = system.iter().filter(|name| ![ACL_TABLE, QUOTA_TABLE].contains(&name.as_str()));
        lacking.for_each(|name| progress.say(format!("Left out {name}, a system table that Grampus lacks")));
        return Ok(names);
    }
    let mut names = request.tables.iter().map(|name| TableName::parse(name.trim())).collect::<Result<Vec<_>>>()?;
    names.sort();
    names.dedup();
    match names.iter().find(|name| known.binary_search(name).is_err()) {
        Some(name) => Err(Error::Invalid(format!("{} has no table {name}", source.folder))),
        None => Ok(names),
    }
}

fn adapt(mut schema: pb::TableSchema, name: &TableName, request: &Import) -> Result<TableDescriptor> {
    schema.table_name = Some(name.to_proto());
    let refuse = |why: String| Err(Error::Invalid(why));
    if let Some(family) =
        schema.column_families.iter().find(|family| Values::of_family(family).get("ENCRYPTION").is_some())
    {
        return refuse(format!(
            "its family '{}' has ENCRYPTION, which Grampus lacks. In HBase, remove that and run a major compaction",
            Escaped(&family.name)
        ));
    }
    let table = TableDescriptor::parse(schema.clone())?;
    let classes: Vec<_> = table.foreign_coprocessors().collect();
    if !classes.is_empty() && !request.drops_coprocessors {
        return refuse(format!(
            "Grampus cannot run its coprocessors {classes:?}. If the table is right without them, use --drop-coprocessors"
        ));
    }
    if Values::of_table(&schema).parse::<i32>(REPLICAS)? > Some(1) && !request.drops_replicas {
        return refuse(format!("Grampus lacks the region replicas of its {REPLICAS}. Use --drop-replicas"));
    }
    let is_kept = |key: &[u8], value: &[u8]| {
        // The class is the whole value, or the second part of `jar|class|priority|arguments`.
        let is_foreign = || String::from_utf8_lossy(value).split('|').any(|part| classes.contains(&part.trim()));
        let is_dropped = key.to_ascii_lowercase().starts_with(b"coprocessor$") && is_foreign();
        !(is_dropped || (request.drops_replicas && key == REPLICAS.as_bytes()))
    };
    schema.attributes.retain(|pair| is_kept(&pair.first, &pair.second));
    schema.configuration.retain(|pair| is_kept(pair.name.as_bytes(), pair.value.as_bytes()));
    let table = TableDescriptor::parse(schema)?;
    check_table(&table, LENIENT).map(|()| table)
}
