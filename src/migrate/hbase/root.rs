//! Reads the tables of a stopped HBase. Only `hbase:meta` says which regions live: folders outlast them.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use hbase_protos as pb;
use pb::table_state::State;

use super::{
    Region, StoreFile, Table,
    layout::{DATA, decode, decode_marked, encoded_name, table_path},
    store::Store,
    system_table::read_column,
    wals,
};
use crate::{
    error::{Error, Result},
    migrate::progress::Progress,
    schema::{TableName, Values},
    storage::Folder,
};

const META_REGION: &str = "1588230740";
const NAMESPACE_TABLE: &str = "hbase:namespace";

pub struct Root {
    pub namespaces: BTreeMap<String, pb::NamespaceDescriptor>,
    pub tables: BTreeMap<TableName, Listed>,
}

/// What `hbase:meta` says of a table.
#[derive(Default)]
pub struct Listed {
    is_disabled: bool,
    regions: Vec<pb::RegionInfo>,
}

pub fn is_root(folder: &Folder) -> Result<bool> {
    Ok(!folder.list(&format!("{DATA}/{}/{META_REGION}", table_path(&TableName::meta())))?.is_empty())
}

impl Root {
    pub fn read(root: &Arc<Folder>) -> Result<Self> {
        let (meta, place) = (TableName::meta(), format!("hbase:meta in {root}"));
        // Before 2.3, HBase kept no schema for it.
        let schema = read_schema(root, &meta)?.unwrap_or_else(|| {
            let family = |name| pb::ColumnFamilySchema { name: Bytes::from(name), ..Default::default() };
            pb::TableSchema { column_families: ["info", "table"].map(family).into(), ..Default::default() }
        });
        let files = region_files(root, &meta, &schema, META_REGION)?;
        let (info, states): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.origin.family == "info");

        let mut tables = BTreeMap::<TableName, Listed>::new();
        for value in read_column(root, &info, "regioninfo")?.values() {
            let region: pb::RegionInfo = decode_marked(&place, value)?;
            if !region.split() && region.replica_id() == 0 {
                tables.entry(TableName::from_proto(&region.table_name)?).or_default().regions.push(region);
            }
        }
        let states: Vec<_> = states.into_iter().filter(|file| file.origin.family == "table").collect();
        for (name, value) in read_column(root, &states, "state")? {
            if let Some(table) = tables.get_mut(&TableName::parse(&String::from_utf8_lossy(&name))?) {
                let state = decode::<pb::TableState>(&place, &value)?.state();
                table.is_disabled = matches!(state, State::Disabled | State::Disabling);
            }
        }
        // A table that meta has lost is then refused by name, rather than left behind in silence.
        for path in wals::visible_in_all(root, &wals::visible_in_all(root, &[DATA.into()])?)? {
            if let Ok(name) = TableName::parse(&path[DATA.len() + 1..].replace('/', ":"))
                && !(name.is_system() || tables.contains_key(&name))
                && read_schema(root, &name)?.is_some()
            {
                tables.insert(name, Listed::default());
            }
        }

        let mut found = Self { namespaces: BTreeMap::new(), tables };
        let namespace_table = TableName::parse(NAMESPACE_TABLE)?;
        if found.tables.contains_key(&namespace_table) {
            for region in found.table(root, &namespace_table, &Progress::default())?.regions {
                for (name, value) in read_column(root, &region.files, "d")? {
                    let namespace = decode(&format!("{NAMESPACE_TABLE} in {root}"), &value)?;
                    found.namespaces.insert(String::from_utf8_lossy(&name).into_owned(), namespace);
                }
            }
            found.tables.remove(&namespace_table);
        }
        Ok(found)
    }

    pub fn table(&self, root: &Folder, name: &TableName, progress: &Progress) -> Result<Table> {
        let lacking =
            || Error::Invalid(format!("{root} lacks the schema of {name}, which is in its .tabledesc folder"));
        let (listed, schema) = (&self.tables[name], read_schema(root, name)?.ok_or_else(lacking)?);
        let regions = progress.map(&listed.regions, |info| {
            let (start_key, end_key) = (info.start_key.clone().unwrap_or_default(), info.end_key.clone());
            let files = region_files(root, name, &schema, &encoded_name(name, info.region_id, start_key.clone()))?;
            Ok(Region { start_key, end_key: end_key.unwrap_or_default(), files })
        })?;
        Ok(Table { name: name.clone(), schema, is_enabled: !listed.is_disabled, regions })
    }
}

fn region_files(root: &Folder, table: &TableName, schema: &pb::TableSchema, region: &str) -> Result<Vec<StoreFile>> {
    let folder = format!("{DATA}/{}/{region}", table_path(table));
    let entries = root.list(&folder)?;
    if entries.is_empty() {
        return Err(Error::Invalid(format!("{} is missing, though hbase:meta has that region", root.place(&folder))));
    }
    wals::check_region(root, &folder, &entries)?;
    let mut files = Vec::new();
    for family in &schema.column_families {
        let settings = [Values::of_family(family), Values::of_table(schema)];
        files.extend(Store { table, region, family: &family.name }.list(root, &settings)?);
    }
    Ok(files)
}

/// The file with the greatest number counts, unless it was cut short: its name says how long it should be.
fn read_schema(root: &Folder, table: &TableName) -> Result<Option<pb::TableSchema>> {
    let folder = format!("{DATA}/{}/.tabledesc", table_path(table));
    let mut damage = None;
    for name in root.list(&folder)?.iter().rev().filter(|name| name.starts_with(".tableinfo.")) {
        let path = format!("{folder}/{name}");
        let (place, bytes) = (root.place(&path), root.read(&path)?);
        let schema = match name.split('.').nth(3).and_then(|len| len.parse::<usize>().ok()) {
            Some(len) if len != bytes.len() => Err(Error::corrupt(place, "it is not as long as its name says")),
            _ => decode_marked(&place, &bytes),
        };
        match schema {
            Ok(schema) => return Ok(Some(schema)),
            Err(error) => damage = damage.or(Some(error)),
        }
    }
    damage.map_or(Ok(None), Err)
}
