//! The state of this node that takes a look at every region, as `/metrics` and `/jmx` both report it.

use crate::{catalog::Wal, node::Node, region::CompactionState};

#[derive(Default)]
pub struct Vitals {
    /// With the system tables', on a master.
    pub regions: usize,
    pub stores: usize,
    pub files: usize,
    pub file_bytes: u64,
    pub most_files_in_a_region: usize,
    pub compacting_regions: usize,
    /// The rest are of the whole cluster, by this node's catalog.
    pub nodes: usize,
    pub tables: usize,
    pub servable_regions: usize,
    pub waiting_regions: usize,
    pub buried_wals: usize,
}

impl Vitals {
    pub fn of(node: &Node) -> Self {
        let mut vitals = Self::default();
        for region in node.all_regions() {
            let (files, bytes) = region.file_totals();
            vitals.regions += 1;
            vitals.stores += region.table.families.len();
            vitals.files += files;
            vitals.file_bytes += bytes;
            vitals.most_files_in_a_region = vitals.most_files_in_a_region.max(files);
            vitals.compacting_regions += usize::from(region.compaction_state() != CompactionState::default());
        }
        let state = node.catalog.state();
        Self {
            nodes: state.members.len(),
            tables: state.tables.len(),
            servable_regions: state.servable_regions().count(),
            waiting_regions: state.servable_regions().filter(|region| state.owner_of(region).is_none()).count(),
            buried_wals: state.wals.values().filter(|Wal { burial, .. }| *burial > 0).count(),
            ..vitals
        }
    }
}
