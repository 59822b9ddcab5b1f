//! Writes a snapshot as HBase's `ExportSnapshot` would leave it: files in the archive, and a manifest that lists them.
//!
//! HBase's references can only halve a file, and only for a region that has a parent. So each reference of ours becomes
//! one whole HFile: a copy if that means the same to HBase, or else just the cells that we would read, with the
//! sequence ids that we would give them. HBase starts a region's read point above the ids that its files declare.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use bytesize::ByteSize;
use hbase_protos::{self as pb, snapshot_region_manifest as listing};
use md5::{Digest, Md5};
use prost::Message;

use super::{
    Export,
    cells::InputFile,
    hbase::layout::{ARCHIVE, MANIFEST, SNAPSHOT_INFO, SNAPSHOT_VERSION, SNAPSHOTS, encoded_name, store_path},
    progress::{Progress, count},
};
use crate::{
    catalog::{Grant, RegionRecord, Right, Snapshot},
    cell::{Cell, SequenceId},
    error::{Error, Result},
    node::Node,
    region::{ForeignFile, Reference, Region},
    schema::{RegionInfo, TableDescriptor},
    storage::Folder,
};

/// One file of the export.
struct Output<'a> {
    region: usize,
    reference: &'a Reference,
    input: InputFile,
    name: String,
    /// The sequence id that it is to declare, if it has to be rewritten.
    rewritten_at: Option<SequenceId>,
}

pub fn run(node: &Node, request: &Export, progress: &Progress) -> Result<()> {
    let (snapshot, table, _held) = hold(node, &request.snapshot)?;
    let root = Folder::for_writing(&request.destination, &node.external_roots, &node.host.storage)?;
    let name = &snapshot.info.name;
    let (unfinished, finished) = (format!("{SNAPSHOTS}/.tmp/{name}"), format!("{SNAPSHOTS}/{name}"));
    if root.open(&format!("{finished}/{SNAPSHOT_INFO}"))?.is_some() {
        return Err(Error::Invalid(format!(
            "{root} already has a snapshot {name}, and an export never overwrites one"
        )));
    }

    let regions = &snapshot.table.regions;
    let places =
        regions.iter().enumerate().flat_map(|(at, region)| (0..region.flushed.files.len()).map(move |file| (at, file)));
    let outputs = progress.map(&places.collect::<Vec<_>>(), |&(region, file)| plan(node, &snapshot, region, file))?;
    progress.total_bytes.store(outputs.iter().map(|output| output.reference.share_bytes()).sum(), Relaxed);
    // The description goes last, since it is what makes a folder a snapshot.
    let describe = |folder: &str, sizes: &[u64]| {
        let manifest = manifest(&snapshot, &table, &outputs, sizes);
        root.replace(&format!("{folder}/{MANIFEST}"), manifest.encode_to_vec().into())?;
        root.replace(&format!("{folder}/{SNAPSHOT_INFO}"), description(&snapshot).encode_to_vec().into())
    };

    // If HBase is running there, its cleaner deletes from the archive whatever no manifest lists.
    describe(&unfinished, &[])?;
    let sizes = progress.map(&outputs, |output| {
        let RegionRecord { id, start_key, .. } = &regions[output.region];
        let store =
            store_path(&table.name, &encoded_name(&table.name, *id, start_key.clone()), &output.reference.family)?;
        output.write(node, &table, &root, &format!("{ARCHIVE}/{store}/{}", output.name), progress)
    })?;
    describe(&finished, &sizes)?;
    root.delete(&[SNAPSHOT_INFO, MANIFEST].map(|file| format!("{unfinished}/{file}")))?;
    root.delete(&[unfinished])?;

    let rewritten = outputs.iter().filter(|output| output.rewritten_at.is_some()).count();
    let (regions, files) = (count(regions.len(), "region"), count(outputs.len(), "file"));
    let size = ByteSize::b(sizes.iter().sum());
    progress.say(format!("Exported {name} to {root}: {regions}, {size} in {files}, {rewritten} rewritten"));
    Ok(())
}

/// The regions are served to no one. They keep the files from being deleted, even if the snapshot is.
fn hold(node: &Node, name: &str) -> Result<(Snapshot, Arc<TableDescriptor>, Vec<Arc<Region>>)> {
    let state = node.catalog.state();
    let snapshot = state.snapshot(name)?.clone();
    if snapshot.info.has_expired(node.env().now()) {
        return Err(Error::SnapshotExpired(name.to_owned()));
    }
    let table = Arc::new(TableDescriptor::parse(snapshot.table.schema.clone())?);
    let open =
        |region: &RegionRecord| Region::open(node.host.clone(), table.clone(), info(&table, region), &region.flushed);
    let held = snapshot.table.regions.iter().map(open).collect();
    Ok((snapshot, table, held))
}

fn plan<'a>(node: &Node, snapshot: &'a Snapshot, region: usize, file: usize) -> Result<Output<'a>> {
    let (record, storage) = (&snapshot.table.regions[region], &node.host.storage);
    let (older, reference) = (&record.flushed.files[..file], &record.flushed.files[file]);
    let (name, size_bytes) = (format!("{}/{}", storage.location(), reference.name), reference.size_bytes);
    let stored = ForeignFile { name, size_bytes, source: storage.open(&reference.name) };
    let input = InputFile::open(stored, storage.disk().is_some())?;

    // Files of one bulk load share an id. We prefer the later, and HBase the smaller unless it declares a lesser id.
    let ties = older.iter().filter(|older| {
        older.sequence == reference.sequence && older.family == reference.family && older.overlaps(reference)
    });
    let ties = ties.count() as u64;
    let metadata = &input.metadata;
    let suffix = match reference.sequences() {
        _ if reference.part.is_some() || ties > 0 => None,
        None => (metadata.bulk_load_time.is_none() || metadata.keeps_sequences).then(String::new),
        Some((least, greatest)) if least == greatest && least.0 > 0 && !metadata.keeps_sequences => {
            Some(format!("_SeqId_{}_", least.0))
        }
        Some(_) => None,
    };
    let sequence = if reference.sequence == 0 && reference.sequences().is_none() {
        record.flushed.sequence
    } else {
        reference.sequence
    };
    let rewritten_at = suffix.is_none().then_some(SequenceId(sequence + ties));
    // Another run writes over this one's files, and no other snapshot has any of their names.
    let identity = format!(
        "{:?}",
        (node.cluster_id(), &snapshot.info.name, snapshot.info.created_at, &reference.name, region, file)
    );
    let name = format!("{:032x}{}", u128::from_be_bytes(Md5::digest(identity).into()), suffix.unwrap_or_default());
    Ok(Output { region, reference, input, name, rewritten_at })
}

impl Output<'_> {
    /// Returns its size.
    fn write(
        &self,
        node: &Node,
        table: &TableDescriptor,
        root: &Folder,
        path: &str,
        progress: &Progress,
    ) -> Result<u64> {
        let Self { reference, input, .. } = self;
        let (upload, meter) = (root.upload(path)?, &mut progress.meter(reference.share_bytes()));
        let Some(sequence) = self.rewritten_at else { return input.copy(upload, meter).map(|()| reference.size_bytes) };
        let family = table.family_index(&reference.family).expect("a table has files only of its families");
        let mut writer = input.writer(upload, &table.families[family], node.env().now());
        let (least, greatest) = reference.sequences().unwrap_or((SequenceId(0), SequenceId::MAX));
        input.visit(reference, meter, |cell, _| {
            writer.append(Cell::new(cell.key_value(), cell.tags(), cell.sequence().clamp(least, greatest)))
        })?;
        Ok(writer.finish(sequence)?.size_bytes)
    }
}

fn info(table: &TableDescriptor, region: &RegionRecord) -> RegionInfo {
    RegionInfo::new(table.name.clone(), region.id, region.start_key.clone(), region.end_key.clone())
}

/// `sizes` has one for each output, or none while they are unknown.
fn manifest(
    snapshot: &Snapshot,
    table: &TableDescriptor,
    outputs: &[Output<'_>],
    sizes: &[u64],
) -> pb::SnapshotDataManifest {
    let empty =
        |region| pb::SnapshotRegionManifest { region_info: info(table, region).to_proto(), family_files: vec![] };
    let mut region_manifests: Vec<_> = snapshot.table.regions.iter().map(empty).collect();
    for (index, Output { region, reference, name, .. }) in outputs.iter().enumerate() {
        let (families, family_name) = (&mut region_manifests[*region].family_files, reference.family.clone());
        let file = listing::StoreFile { name: name.clone(), reference: None, file_size: sizes.get(index).copied() };
        match families.iter_mut().find(|family| family.family_name == family_name) {
            Some(family) => family.store_files.push(file),
            None => families.push(listing::FamilyFiles { family_name, store_files: vec![file] }),
        }
    }
    pb::SnapshotDataManifest { table_schema: table.schema().clone(), region_manifests }
}

/// Without a TTL, which would have HBase delete it or refuse to clone it.
fn description(Snapshot { info, .. }: &Snapshot) -> pb::SnapshotDescription {
    let entry = |right: Right| {
        let pb::UserPermission { user, permission } = right.to_proto();
        pb::users_and_permissions::UserPermissions { user, permissions: vec![permission] }
    };
    let user_permissions: Vec<_> = info.rights.iter().flat_map(Grant::to_right).map(entry).collect();
    pb::SnapshotDescription {
        name: info.name.clone(),
        table: Some(info.table.clone()),
        creation_time: Some(info.created_at),
        r#type: Some(info.kind),
        version: Some(SNAPSHOT_VERSION),
        owner: info.owner.clone(),
        ttl: Some(0),
        max_file_size: Some(info.max_file_bytes),
        users_and_permissions: (!user_permissions.is_empty()).then_some(pb::UsersAndPermissions { user_permissions }),
    }
}
