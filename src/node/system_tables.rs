//! `hbase:meta` and `hbase:namespace`: views of the catalog, brought up to date when they are first read after a change, and never
//! stored.

use std::sync::Arc;

use bytes::Bytes;
use hbase_protos as pb;
use parking_lot::Mutex;
use prost::Message;

use super::{
    Node,
    meta_rows::{MetaRows, Update},
};
use crate::{
    catalog::State,
    cell::{CellBlock, CellParts},
    region::{Flushed, Host, Region},
    schema::{RegionInfo, TableDescriptor, TableName},
};

pub struct SystemTables {
    /// One for each table, meta's first.
    regions: [Arc<Region>; 2],
    /// The version of the catalog's layout that they show, and what meta holds.
    shown: Mutex<(Option<u64>, MetaRows)>,
}

impl SystemTables {
    pub fn new(host: &Arc<Host>) -> Self {
        let open = |info: RegionInfo, families: &[(&'static str, &'static str)]| {
            Region::open(host.clone(), Arc::new(descriptor(&info.table, families)), info, &Flushed::default())
        };
        let namespaces = TableName::parse("hbase:namespace").expect("the name is sound");
        let regions = [
            open(RegionInfo::meta(), &[("info", "3"), ("rep_barrier", "2147483647"), ("table", "3")]),
            open(RegionInfo::new(namespaces, 2, Bytes::new(), Bytes::new()), &[("info", "10")]),
        ];
        Self { regions, shown: Mutex::default() }
    }

    #[cfg(test)]
    pub fn forget(&self) {
        *self.shown.lock() = Default::default();
    }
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
    /// The one region of each system table, meta's first. Read their cells only through [`region`](Self::region).
    pub fn system_regions(&self) -> &[Arc<Region>] {
        &self.system.regions
    }

    pub fn system_region_of(&self, table: &TableName) -> Option<&Arc<Region>> {
        self.system_regions().iter().find(|region| region.info.table == *table)
    }

    /// Brings it up to date. Only the master serves them.
    pub(super) fn system_region(&self, encoded_name: &[u8]) -> Option<Arc<Region>> {
        let region =
            self.system_regions().iter().find(|it| it.info.encoded_name() == encoded_name && self.is_master())?;
        let (mut shown, position, state) = (self.system.shown.lock(), self.catalog.position(), self.catalog.state());
        if shown.0.replace(state.layout_version) != Some(state.layout_version) {
            let [meta, namespaces] = &self.system.regions;
            match shown.1.update(&state, position, &namespaces.info) {
                Update::Whole(cells) => meta.replace_cells(cells.cells()),
                Update::Changes(cells) => meta.amend_cells(cells.cells()),
            }
            namespaces.replace_cells(namespace_cells(&state).cells());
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
