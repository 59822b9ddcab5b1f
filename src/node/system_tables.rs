//! `hbase:meta` and `hbase:namespace`: views of the catalog, built when they are first read after a change, and never
//! stored.

use std::sync::Arc;

use bytes::Bytes;
use hbase_protos as pb;
use parking_lot::Mutex;
use prost::Message;

use super::Node;
use crate::{
    catalog::State,
    cell::{CellBlock, CellParts},
    region::{Flushed, Host, Region},
    schema::{RegionInfo, TableDescriptor, TableName},
};

pub struct SystemTables {
    /// One for each table, meta's first.
    regions: [Arc<Region>; 2],
    /// The version of the catalog's layout that they show.
    shown: Mutex<Option<u64>>,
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

    /// Brings it up to date.
    pub(super) fn system_region(&self, encoded_name: &[u8]) -> Option<Arc<Region>> {
        let region = self.system_regions().iter().find(|region| region.info.encoded_name() == encoded_name)?;
        let (mut shown, state) = (self.system.shown.lock(), self.catalog.state());
        if shown.replace(state.layout_version) != Some(state.layout_version) {
            let [meta, namespaces] = &self.system.regions;
            meta.replace_cells(self.meta_cells(&state, &namespaces.info).cells());
            namespaces.replace_cells(namespace_cells(&state).cells());
        }
        Some(region.clone())
    }

    fn meta_cells(&self, state: &State, namespaces: &RegionInfo) -> CellBlock {
        let mut cells = CellBlock::default();
        self.push_table(&mut cells, &namespaces.table, true, 1, [(namespaces, false)].into_iter());
        for (name, table) in &state.tables {
            let regions = table.regions.values().map(|region| (&region.info, region.is_unassigned));
            self.push_table(&mut cells, name, table.is_enabled, table.descriptor.replicas, regions);
        }
        cells
    }

    /// Each region comes with whether it is unassigned.
    fn push_table<'a>(
        &self,
        cells: &mut CellBlock,
        name: &TableName,
        is_enabled: bool,
        replicas: u32,
        regions: impl Iterator<Item = (&'a RegionInfo, bool)>,
    ) {
        let (host, port, start_code) = (&self.name.host_name, self.name.port(), self.name.start_code());
        let (server, server_name) = (format!("{host}:{port}"), format!("{host},{port},{start_code}"));
        let table_state = if is_enabled { pb::table_state::State::Enabled } else { pb::table_state::State::Disabled };
        let table_state = pb::TableState { state: table_state.into() }.encode_to_vec();
        // Clients ask for this cell with a time range that ends at their own clock, and take a miss for no table.
        cells.push_parts(CellParts::put(name.as_str().as_bytes(), b"table", b"state", 0, &table_state));
        for (region, is_unassigned) in regions {
            let region_state = if is_enabled && !is_unassigned { "OPEN" } else { "CLOSED" };
            let mut push = |qualifier: &[u8], value: &[u8]| {
                cells.push_parts(CellParts::put(region.name(), b"info", qualifier, region.id.cast_signed(), value));
            };
            push(b"regioninfo", &[b"PBUF", &region.to_proto().encode_to_vec()[..]].concat());
            for (qualifier, value) in [
                // A client keeps the location with the greatest of these.
                ("seqnumDuringOpen", &self.host.boot.to_be_bytes()[..]),
                ("server", server.as_bytes()),
                ("serverstartcode", &start_code.to_be_bytes()),
                ("sn", server_name.as_bytes()),
                ("state", region_state.as_bytes()),
            ] {
                push(qualifier.as_bytes(), value);
                (1..replicas).for_each(|replica| push(format!("{qualifier}_{replica:04X}").as_bytes(), value));
            }
        }
    }
}

fn namespace_cells(state: &State) -> CellBlock {
    let mut cells = CellBlock::default();
    for namespace in state.namespaces.values() {
        cells.push_parts(CellParts::put(&namespace.name, b"info", b"d", 0, &namespace.encode_to_vec()));
    }
    cells
}
