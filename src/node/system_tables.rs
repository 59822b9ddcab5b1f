//! The system tables: views of the catalog, brought up to date when they are first read after a change, and never
//! stored. `hbase:meta` and `hbase:namespace` are always there, and the others only with their features.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use hbase_protos as pb;
use parking_lot::Mutex;
use prost::Message;

use super::{
    Node,
    meta_rows::{MetaRows, Update},
    policy_rows::{acl_cells, quota_cells},
};
use crate::{
    catalog::{ACL_TABLE, QUOTA_TABLE, Rights, State},
    cell::{CellBlock, CellParts},
    log::Position,
    region::{Flushed, Host, Region},
    schema::{RegionInfo, TableDescriptor, TableName},
};

/// What the server has been told to keep to. The catalog holds rights and quotas either way.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub has_rights: bool,
    pub has_quotas: bool,
}

pub struct SystemTables {
    /// Meta's region, and that of the namespaces.
    basic: [Arc<Region>; 2],
    /// With the features' regions after those.
    featured: OnceLock<(Features, Vec<Arc<Region>>)>,
    shown: Mutex<Shown>,
}

/// What each table was last built from.
#[derive(Default)]
struct Shown {
    layout_version: Option<u64>,
    meta: MetaRows,
    rights: Option<Arc<Rights>>,
    quotas_at: Option<Position>,
}

impl SystemTables {
    pub fn new(host: &Arc<Host>) -> Self {
        let basic = [
            open(host, RegionInfo::meta(), &[("info", "3"), ("rep_barrier", "2147483647"), ("table", "3")]),
            open(host, only_region("hbase:namespace", 2), &[("info", "10")]),
        ];
        Self { basic, featured: OnceLock::new(), shown: Mutex::default() }
    }

    #[cfg(test)]
    pub fn forget(&self) {
        *self.shown.lock() = Default::default();
    }
}

fn only_region(table: &str, id: u64) -> RegionInfo {
    RegionInfo::new(TableName::parse(table).expect("the name is sound"), id, Bytes::new(), Bytes::new())
}

fn open(host: &Arc<Host>, info: RegionInfo, families: &[(&'static str, &'static str)]) -> Arc<Region> {
    Region::open(host.clone(), Arc::new(descriptor(&info.table, families)), info, &Flushed::default())
}

/// Each family comes with its VERSIONS.
fn descriptor(name: &TableName, families: &[(&'static str, &'static str)]) -> TableDescriptor {
    let pairs = |pairs: &[(&'static str, &'static str)]| {
        pairs.iter().map(|&(key, value)| pb::BytesBytesPair { first: key.into(), second: value.into() }).collect()
    };
    let family = |&(name, versions): &(&'static str, _)| pb::ColumnFamilySchema {
        name: name.into(),
        attributes: pairs(&[("VERSIONS", versions), ("IN_MEMORY", "true"), ("BLOCKSIZE", "8192")]),
        configuration: Vec::new(),
    };
    let schema = pb::TableSchema {
        table_name: Some(name.to_proto()),
        attributes: pairs(&[("READONLY", "true"), ("IS_META", if name.is_meta() { "true" } else { "false" })]),
        column_families: families.iter().map(family).collect(),
        configuration: Vec::new(),
    };
    TableDescriptor::parse(schema).expect("the schema is sound")
}

impl Node {
    /// To be called once, before any client is served.
    pub fn switch_on(&self, features: Features) {
        let mut regions = self.system.basic.to_vec();
        for (is_on, info, families) in [
            (features.has_rights, only_region(ACL_TABLE, 3), &[("l", "1")][..]),
            (features.has_quotas, only_region(QUOTA_TABLE, 4), &[("q", "1"), ("u", "1")]),
        ] {
            if is_on && self.catalog.state().tables.contains_key(&info.table) {
                tracing::warn!("a stored table is named {}, and hides the system table", info.table);
            } else if is_on {
                regions.push(open(&self.host, info, families));
            }
        }
        self.system.featured.get_or_init(|| (features, regions));
        self.system.shown.lock().layout_version = None;
    }

    pub fn has_quotas(&self) -> bool {
        self.system.featured.get().is_some_and(|(features, _)| features.has_quotas)
    }

    /// The one region of each system table, meta's first. Read their cells only through [`region`](Self::region).
    pub fn system_regions(&self) -> &[Arc<Region>] {
        self.system.featured.get().map_or(&self.system.basic, |(_, regions)| regions)
    }

    pub fn system_region_of(&self, table: &TableName) -> Option<&Arc<Region>> {
        self.system_regions().iter().find(|region| region.info.table == *table)
    }

    /// Brings it up to date. Only the master serves them.
    pub(super) fn system_region(&self, encoded_name: &[u8]) -> Option<Arc<Region>> {
        let regions = self.system_regions();
        let region = regions.iter().find(|it| it.info.encoded_name() == encoded_name && self.is_master())?;
        let (mut shown, position, state) = (self.system.shown.lock(), self.catalog.position(), self.catalog.state());
        match region.info.table.as_str() {
            ACL_TABLE if shown.rights.as_ref().is_none_or(|old| !Arc::ptr_eq(old, &state.rights)) => {
                shown.rights = Some(state.rights.clone());
                region.replace_cells(acl_cells(&state.rights).cells());
            }
            QUOTA_TABLE if shown.quotas_at.replace(position) != Some(position) => {
                region.replace_cells(quota_cells(&state).cells());
            }
            _ if shown.layout_version.replace(state.layout_version) != Some(state.layout_version) => {
                let [meta, namespaces] = &self.system.basic;
                let unlisted: Vec<_> = regions[1..].iter().map(|region| &region.info).collect();
                match shown.meta.update(&state, position, &unlisted) {
                    Update::Whole(cells) => meta.replace_cells(cells.cells()),
                    Update::Changes(cells) => meta.amend_cells(cells.cells()),
                }
                namespaces.replace_cells(namespace_cells(&state).cells());
            }
            _ => {}
        }
        Some(region.clone())
    }
}

fn namespace_cells(state: &State) -> CellBlock {
    let mut cells = CellBlock::default();
    for namespace in state.namespaces.values() {
        cells.push_parts(CellParts::put(&namespace.name, b"info", b"d", 0, &namespace.encode_to_vec()));
    }
    cells
}
