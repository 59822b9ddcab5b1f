//! What the catalog's edits add up to.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use hbase_protos as pb;

use super::{Change, Cluster, Flush, RegionRecord, TableRecord, Wal};
use crate::{
    error::{Error, Result},
    region::Flushed,
    schema::{DEFAULT_NAMESPACE, RegionInfo, SYSTEM_NAMESPACE, TableDescriptor, TableName},
};

pub struct State {
    pub cluster: Cluster,
    /// By boot.
    pub wals: BTreeMap<u64, Wal>,
    pub namespaces: BTreeMap<String, pb::NamespaceDescriptor>,
    pub tables: BTreeMap<TableName, Table>,
    pub is_balancer_on: bool,
    /// Rises with each change that the system tables or the znodes show. Not stored.
    pub layout_version: u64,
    /// The files that edits have let go of. Not stored: a start looks for such files itself.
    pub(super) released: Vec<Released>,
}

pub struct Table {
    pub descriptor: Arc<TableDescriptor>,
    pub is_enabled: bool,
    /// By id.
    pub regions: BTreeMap<u64, StoredRegion>,
}

pub struct StoredRegion {
    pub info: RegionInfo,
    pub flushed: Flushed,
}

/// A file that a region no longer refers to.
pub struct Released {
    pub region: u64,
    pub name: String,
}

impl Default for State {
    fn default() -> Self {
        let namespace = |name: &'static str| {
            (name.to_owned(), pb::NamespaceDescriptor { name: Bytes::from(name), configuration: Vec::new() })
        };
        Self {
            cluster: Cluster::default(),
            wals: BTreeMap::new(),
            namespaces: [DEFAULT_NAMESPACE, SYSTEM_NAMESPACE].map(namespace).into(),
            tables: BTreeMap::new(),
            is_balancer_on: true,
            layout_version: 0,
            released: Vec::new(),
        }
    }
}

impl State {
    pub fn table(&self, name: &TableName) -> Result<&Table> {
        self.tables.get(name).ok_or_else(|| Error::TableNotFound(name.to_string()))
    }

    pub fn regions(&self) -> impl Iterator<Item = &StoredRegion> {
        self.tables.values().flat_map(|table| table.regions.values())
    }

    /// Whoever commits a change has checked it, so an error means that the catalog is damaged.
    pub(super) fn apply(&mut self, change: Change) -> Result<()> {
        match change {
            Change::Cluster(cluster) => {
                let last_region_id = cluster.last_region_id.max(self.cluster.last_region_id);
                self.cluster = Cluster { last_region_id, ..cluster };
            }
            Change::PutWal(wal) => drop(self.wals.insert(wal.boot, wal)),
            Change::DropWal(boot) => drop(self.wals.remove(&boot)),
            Change::PutNamespace(namespace) => {
                self.layout_version += 1;
                self.namespaces.insert(String::from_utf8_lossy(&namespace.name).into_owned(), namespace);
            }
            Change::DropNamespace(name) => {
                self.layout_version += 1;
                self.namespaces.remove(&name);
            }
            Change::PutTable(record) => self.put_table(record)?,
            Change::DropTable(name) => self.drop_table(&TableName::parse(&name)?),
            Change::EnableTable(name) => self.switch_table(&name, true)?,
            Change::DisableTable(name) => self.switch_table(&name, false)?,
            Change::Flush(flush) => self.add_flush(flush)?,
            Change::SwitchBalancer(is_on) => self.is_balancer_on = is_on,
        }
        Ok(())
    }

    /// Changes that build this state from the default one.
    pub(super) fn to_changes(&self) -> impl Iterator<Item = Change> {
        let region = |region: &StoredRegion| RegionRecord {
            id: region.info.id,
            start_key: region.info.start_key.clone(),
            end_key: region.info.end_key.clone(),
            flushed: region.flushed.clone(),
        };
        let table = move |table: &Table| TableRecord {
            schema: table.descriptor.schema().clone(),
            is_enabled: table.is_enabled,
            regions: table.regions.values().map(region).collect(),
        };
        [Change::Cluster(self.cluster.clone()), Change::SwitchBalancer(self.is_balancer_on)]
            .into_iter()
            .chain(self.wals.values().copied().map(Change::PutWal))
            .chain(self.namespaces.values().cloned().map(Change::PutNamespace))
            .chain(self.tables.values().map(table).map(Change::PutTable))
    }

    fn put_table(&mut self, record: TableRecord) -> Result<()> {
        let descriptor = Arc::new(TableDescriptor::parse(record.schema)?);
        let mut regions = BTreeMap::new();
        for RegionRecord { id, start_key, end_key, flushed } in record.regions {
            self.cluster.last_region_id = self.cluster.last_region_id.max(id);
            regions.insert(
                id,
                StoredRegion { info: RegionInfo::new(descriptor.name.clone(), id, start_key, end_key), flushed },
            );
        }
        self.drop_table(&descriptor.name);
        self.tables.insert(descriptor.name.clone(), Table { descriptor, is_enabled: record.is_enabled, regions });
        Ok(())
    }

    fn drop_table(&mut self, name: &TableName) {
        self.layout_version += 1;
        for (id, region) in self.tables.remove(name).into_iter().flat_map(|table| table.regions) {
            self.released.extend(region.file_names().map(|name| Released { region: id, name: name.to_owned() }));
        }
    }

    fn switch_table(&mut self, name: &str, is_enabled: bool) -> Result<()> {
        self.layout_version += 1;
        let table = self.tables.get_mut(&TableName::parse(name)?).ok_or_else(|| Error::TableNotFound(name.into()))?;
        table.is_enabled = is_enabled;
        Ok(())
    }

    fn add_flush(&mut self, Flush { table, region: id, flushed }: Flush) -> Result<()> {
        let region = self.tables.get_mut(&TableName::parse(&table)?).and_then(|table| table.regions.get_mut(&id));
        let stored = &mut region.ok_or_else(|| Error::UnknownRegion(format!("{table} has no region {id}")))?.flushed;
        let dropped = stored.nonce_files.drain(..).take_while(|old| Some(old) != flushed.nonce_files.first());
        self.released.extend(dropped.map(|file| Released { region: id, name: file.name }));
        let files = [std::mem::take(&mut stored.files), flushed.files].into_iter().flatten().collect();
        *stored = Flushed { files, ..flushed };
        Ok(())
    }
}

impl Table {
    pub fn regions_in_order(&self) -> Vec<&StoredRegion> {
        let mut regions: Vec<_> = self.regions.values().collect();
        regions.sort_by_key(|region| &region.info.start_key);
        regions
    }
}

impl StoredRegion {
    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        let Flushed { files, nonce_files, .. } = &self.flushed;
        files.iter().map(|file| &*file.name).chain(nonce_files.iter().map(|file| &*file.name))
    }
}
