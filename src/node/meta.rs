//! `hbase:meta`: a view of the catalog, built when it is first read after a change, and never stored.

use std::sync::{Arc, LazyLock};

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

pub struct MetaView {
    region: Arc<Region>,
    /// The version of the catalog's layout that the region shows.
    shown: Mutex<Option<u64>>,
}

impl MetaView {
    pub fn new(host: Arc<Host>) -> Self {
        Self {
            region: Region::open(host, meta_descriptor().clone(), RegionInfo::meta(), &Flushed::default()),
            shown: Mutex::default(),
        }
    }
}

pub fn meta_descriptor() -> &'static Arc<TableDescriptor> {
    static DESCRIPTOR: LazyLock<Arc<TableDescriptor>> = LazyLock::new(|| {
        let pairs = |pairs: &[(&'static str, &'static str)]| {
            pairs.iter().map(|&(key, value)| pb::BytesBytesPair { first: key.into(), second: value.into() }).collect()
        };
        let family = |(name, versions): (&'static str, _)| pb::ColumnFamilySchema {
            name: name.into(),
            attributes: pairs(&[("VERSIONS", versions), ("IN_MEMORY", "true"), ("BLOCKSIZE", "8192")]),
            configuration: Vec::new(),
        };
        let schema = pb::TableSchema {
            table_name: Some(TableName::meta().to_proto()),
            attributes: pairs(&[("IS_META", "true"), ("READONLY", "true")]),
            column_families: [("info", "3"), ("rep_barrier", "2147483647"), ("table", "3")].map(family).into(),
            configuration: Vec::new(),
        };
        Arc::new(TableDescriptor::parse(schema).expect("meta's schema is sound"))
    });
    &DESCRIPTOR
}

impl Node {
    pub fn meta_region(&self) -> Arc<Region> {
        let (mut shown, state) = (self.meta.shown.lock(), self.catalog.state());
        if shown.replace(state.layout_version) != Some(state.layout_version) {
            self.meta.region.replace_cells(self.meta_cells(&state).cells());
        }
        self.meta.region.clone()
    }

    fn meta_cells(&self, state: &State) -> CellBlock {
        let (host, port, start_code) = (&self.name.host_name, self.name.port(), self.name.start_code());
        let (server, server_name) = (format!("{host}:{port}"), format!("{host},{port},{start_code}"));
        let mut cells = CellBlock::default();
        for (name, table) in &state.tables {
            let (table_state, region_state) = match table.is_enabled {
                true => (pb::table_state::State::Enabled, "OPEN"),
                false => (pb::table_state::State::Disabled, "CLOSED"),
            };
            let table_state = pb::TableState { state: table_state.into() }.encode_to_vec();
            // Clients ask for this cell with a time range that ends at their own clock, and take a miss for no table.
            cells.push_parts(CellParts::put(name.as_str().as_bytes(), b"table", b"state", 0, &table_state));
            for region in table.regions.values() {
                let (row, created) = (region.info.name(), region.info.id.cast_signed());
                for (qualifier, value) in [
                    ("regioninfo", &[b"PBUF", &region.info.to_proto().encode_to_vec()[..]].concat()[..]),
                    // A client keeps the location with the greatest of these.
                    ("seqnumDuringOpen", &self.host.boot.to_be_bytes()),
                    ("server", server.as_bytes()),
                    ("serverstartcode", &start_code.to_be_bytes()),
                    ("sn", server_name.as_bytes()),
                    ("state", region_state.as_bytes()),
                ] {
                    cells.push_parts(CellParts::put(row, b"info", qualifier.as_bytes(), created, value));
                }
            }
        }
        cells
    }
}
