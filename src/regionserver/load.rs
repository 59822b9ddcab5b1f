//! What the status says of a region.

use std::sync::Arc;

use hbase_protos::{self as pb, get_region_info_response::CompactionState};

use crate::{
    node::Node,
    region::{Reference, Region, megabytes},
};

/// With one for each replica. A replica is only another name for its primary, so it holds and counts nothing.
pub fn region_loads(node: &Node, regions: &[Arc<Region>]) -> Vec<pb::RegionLoad> {
    let is_local = node.host.storage.disk().is_some();
    let mut loads = Vec::new();
    for region in regions {
        let sequence = node.catalog.state().region(&region.info).map(|stored| stored.flushed.sequence);
        loads.push(pb::RegionLoad { complete_sequence_id: sequence.ok(), ..region_load(region, is_local) });
        loads.extend((1..region.table.replicas).map(|id| pb::RegionLoad {
            region_specifier: pb::RegionSpecifier { value: region.info.replica_name(id), ..region.info.to_specifier() },
            stores: Some(region.table.families.len() as u32),
            ..Default::default()
        }));
    }
    loads
}

fn region_load(region: &Arc<Region>, is_local: bool) -> pb::RegionLoad {
    let mb = |bytes: u64| Some(megabytes(bytes) as u32);
    let ((files, file_bytes), memstore_bytes) = (region.file_totals(), region.unflushed().bytes as u64);
    let references = region.references();
    let total = |bytes: fn(&Reference) -> u64| references.iter().map(|file| file.share_of(bytes(file)) as u64).sum();
    let kb = |bytes: u64| Some(bytes.div_ceil(1 << 10) as u32);
    pb::RegionLoad {
        region_specifier: region.info.to_specifier(),
        store_uncompressed_size_mb: mb(total(|file| file.plain_bytes)),
        total_static_index_size_kb: kb(total(|file| file.index_bytes)),
        total_static_bloom_size_kb: kb(total(|file| file.bloom_bytes)),
        stores: Some(region.table.families.len() as u32),
        storefiles: Some(files as u32),
        // Spark skips a region whose files have no size, whatever is in its memstores.
        storefile_size_mb: mb(file_bytes.max(region.may_hold_rows().into())),
        mem_store_size_mb: mb(memstore_bytes),
        region_size_mb: mb(file_bytes + memstore_bytes),
        read_requests_count: Some(region.requests.reads()),
        filtered_read_requests_count: Some(region.requests.filtered()),
        write_requests_count: Some(region.requests.writes()),
        data_locality: Some(if is_local && files > 0 { 1.0 } else { 0.0 }),
        last_major_compaction_ts: Some(Reference::last_major_compaction(&references).cast_unsigned()),
        // The two enums have the same numbers.
        compaction_state: Some(compaction_state([region]).into()),
        ..Default::default()
    }
}

/// Of the regions together.
pub fn compaction_state<'a>(regions: impl IntoIterator<Item = &'a Arc<Region>>) -> CompactionState {
    let states = regions.into_iter().map(|region| region.compaction_state());
    match states.fold((false, false), |(minor, major), state| (minor || state.is_minor, major || state.is_major)) {
        (false, false) => CompactionState::None,
        (true, false) => CompactionState::Minor,
        (false, true) => CompactionState::Major,
        (true, true) => CompactionState::MajorAndMinor,
    }
}
