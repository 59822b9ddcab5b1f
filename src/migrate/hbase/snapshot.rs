//! Reads the description and the manifest of one of HBase's snapshots.

use hbase_protos as pb;

use super::{
    Region, Table,
    layout::{MANIFEST, SNAPSHOT_INFO, SNAPSHOT_VERSION, SNAPSHOTS, decode, encoded_name, mob_region},
    store::Store,
};
use crate::{
    catalog::Right,
    error::{Error, Result},
    schema::TableName,
    storage::Folder,
};

pub struct Snapshot {
    pub table: TableName,
    /// Those that its table had.
    pub rights: Vec<Right>,
    manifest: pb::SnapshotDataManifest,
    place: String,
}

impl Snapshot {
    /// Without a name, the folder's only one.
    pub fn read(root: &Folder, name: Option<&str>) -> Result<Self> {
        let mut names = root.list(SNAPSHOTS)?;
        names.retain(|name| !name.starts_with('.'));
        let refuse = |why: String| Err(Error::Invalid(format!("{root} {why}")));
        let name = match (name, &names[..]) {
            (Some(name), _) if names.iter().any(|known| known == name) => name,
            (Some(name), _) => return refuse(format!("has no snapshot {name:?}. It has {names:?}")),
            (None, [only]) => only,
            (None, []) => return refuse(format!("has neither HBase's data/hbase/meta nor a snapshot in {SNAPSHOTS}")),
            (None, _) => return refuse(format!("has the snapshots {names:?}. Choose one with --snapshot")),
        };
        let [info, manifest] = [SNAPSHOT_INFO, MANIFEST].map(|file| format!("{SNAPSHOTS}/{name}/{file}"));
        let description: pb::SnapshotDescription = decode(&root.place(&info), &root.read(&info)?)?;
        let table = TableName::parse(description.table())
            .map_err(|_| Error::corrupt(root.place(&info), "it names no table"))?;
        if description.version() != SNAPSHOT_VERSION {
            return Err(Error::Unimplemented(format!("snapshots of version {}", description.version())));
        }
        let holders = description.users_and_permissions.iter().flat_map(|all| &all.user_permissions);
        let rights =
            holders.flat_map(|it| it.permissions.iter().map(|permission| Right::from_proto(&it.user, permission)));
        let (rights, place) = (rights.collect::<Result<_>>()?, root.place(&manifest));
        Ok(Self { table, rights, manifest: decode(&place, &root.read(&manifest)?)?, place })
    }

    pub fn to_table(&self) -> Result<Table> {
        let (schema, mut regions) = (self.manifest.table_schema.clone(), Vec::new());
        for pb::SnapshotRegionManifest { region_info: info, family_files } in &self.manifest.region_manifests {
            let (start_key, end_key) = (info.start_key.clone().unwrap_or_default(), info.end_key.clone());
            let region = encoded_name(&TableName::from_proto(&info.table_name)?, info.region_id, start_key.clone());
            // A split parent is listed only to keep its files, which its daughters refer to.
            if info.split() || info.replica_id() != 0 || region == mob_region(&self.table) {
                continue;
            }
            let mut files = Vec::new();
            let is_known = |name| schema.column_families.iter().any(|family| family.name == name);
            for listed in family_files.iter().filter(|listed| is_known(&listed.family_name)) {
                let store = Store { table: &self.table, region: &region, family: &listed.family_name };
                for file in &listed.store_files {
                    let damaged = || Error::corrupt(&self.place, format_args!("it lists {:.200?}", file.name));
                    let reference = || file.reference.clone().ok_or_else(damaged);
                    files.push(store.file(&file.name, reference)?.ok_or_else(damaged)?);
                }
            }
            regions.push(Region { start_key, end_key: end_key.unwrap_or_default(), files });
        }
        Ok(Table { name: self.table.clone(), schema, is_enabled: true, regions })
    }
}
