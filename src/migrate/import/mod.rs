//! An import reads and checks all that it can first, then copies, and commits only when every file is in.

mod copy;
mod mob;
mod order;
mod plan;
mod policies;
mod receipts;
mod schemas;

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use bytesize::ByteSize;
use foldhash::{HashMap, HashSet};
use hbase_protos as pb;
pub use receipts::discard;

use self::{plan::TablePlan, policies::Lots, receipts::Receipt};
use super::{
    Import,
    hbase::Source,
    progress::{Progress, count},
};
use crate::{
    catalog::TableRecord,
    error::{Error, Result},
    node::Node,
    schema::TableName,
    storage::{Folder, Storage},
};

struct Copied {
    namespaces: BTreeMap<String, pb::NamespaceDescriptor>,
    tables: Vec<CopiedTable>,
    policies: Lots,
}

struct CopiedTable {
    name: TableName,
    record: TableRecord,
    /// Every data file with a receipt for this table. The record lacks those of a source that has since changed.
    files: Vec<String>,
    summary: String,
}

pub async fn run(node: Arc<Node>, request: Import, progress: Arc<Progress>) -> Result<()> {
    let (copier, shared) = (node.clone(), progress.clone());
    // One that skips tables may be a second run, which must not bring back rights that have been revoked since.
    let is_whole = request.tables.is_empty() && (!request.skips_existing || node.catalog.state().tables.is_empty());
    let mut copied = node.env().background(move || copy_all(&copier, &request, &shared)).await?;
    progress.check()?;
    let commit_wider = async |wider: Vec<_>| {
        let summary = policies::summary(&wider);
        if !wider.is_empty() {
            node.commit_everywhere(wider).await?;
        }
        summary.into_iter().for_each(|it| progress.say(format!("Imported {it} that are wider than a table")));
        Result::Ok(())
    };
    for (name, namespace) in copied.namespaces {
        match node.create_namespace(namespace).await {
            Err(Error::NamespaceExists(_)) => {}
            created => {
                created.map(|()| progress.say(format!("Created the namespace {name}")))?;
                commit_wider(copied.policies.take_namespace(&name)).await?;
            }
        }
    }
    // The import of some tables must give no rights to others that are here.
    let rest = copied.policies.take_rest();
    if is_whole {
        commit_wider(rest).await?;
    } else if let Some(summary) = policies::summary(&rest) {
        progress.say(format!("Left out {summary} that are wider than these tables"));
    }
    for CopiedTable { name, record, files, summary } in copied.tables {
        let used = record.regions.iter().flat_map(|region| region.flushed.claims());
        let used: HashSet<_> = used.map(|(name, _)| name).collect();
        let unused: Vec<_> = files.iter().filter(|file| !used.contains(file.as_str())).cloned().collect();
        let storage = node.host.storage.clone();
        let release = move || receipts::delete(&*storage, &files).and_then(|()| storage.delete(&unused));
        let policies = copied.policies.take_table(&name);
        let summary = [summary].into_iter().chain(policies::summary(&policies)).collect::<Vec<_>>().join(", ");
        node.adopt_table(record, policies, async { node.env().blocking(release).await }).await?;
        progress.say(format!("Imported {name}: {summary}"));
    }
    Ok(())
}

fn copy_all(node: &Node, request: &Import, progress: &Progress) -> Result<Copied> {
    let host = &*node.host;
    let source = Source::open(request, |text| Folder::for_reading(text, &node.external_roots, &host.storage))?;
    let tables = schemas::choose(node, &source, request, progress)?;
    let plan = |(table, descriptor)| TablePlan::new(&source.folder, table, descriptor, progress);
    let plans = tables.into_iter().map(plan).collect::<Result<Vec<_>>>()?;
    let new_names = plans.iter().map(|plan| (&plan.source_name, &plan.descriptor.name)).collect();
    let policies = Lots::sort(source.policies()?, &new_names, &node.catalog.quotas());

    let earlier = receipts::load(node, progress)?;
    let finished: HashMap<_, _> = earlier.iter().map(|receipt| (&receipt.key[..], &receipt.file)).collect();
    let pieces = plans.iter().flat_map(|plan| plan.pieces.iter().map(move |piece| (plan, piece)));
    let mut due: Vec<_> = pieces.filter(|(_, piece)| !finished.contains_key(&piece.key[..])).collect();
    // The largest first, so that no thread is left with one at the end.
    due.sort_by_key(|(_, piece)| std::cmp::Reverse(piece.rows.share_bytes()));
    let total_bytes = due.iter().map(|(_, piece)| piece.rows.share_bytes()).sum();
    check_room(&*host.storage, total_bytes)?;
    progress.total_bytes.store(total_bytes, Relaxed);
    let new = progress.map(&due, |(plan, piece)| copy::take_in(host, &source.folder, plan, piece, progress))?;

    let mut by_table = HashMap::<&str, Vec<&Receipt>>::default();
    earlier.iter().chain(&new).for_each(|receipt| by_table.entry(&receipt.table).or_default().push(receipt));
    let table = |plan: &TablePlan| {
        let receipts = by_table.get(plan.descriptor.name.as_str()).map_or(&[][..], Vec::as_slice);
        let copies: HashMap<_, _> = receipts.iter().map(|receipt| (&receipt.key[..], &receipt.file)).collect();
        let copies: Vec<_> = plan.pieces.iter().map(|piece| copies[&piece.key[..]]).collect();
        let resumed = plan.pieces.iter().filter(|piece| finished.contains_key(&piece.key[..])).count();
        let rewritten = plan.pieces.iter().filter(|piece| piece.has_mob_references).count();
        let record = plan.to_record(&copies, host.env.now());
        let size = ByteSize::b(copies.iter().map(|copy| copy.size_bytes).sum());
        let mut summary =
            vec![count(record.regions.len(), "region"), format!("{size} in {}", count(copies.len(), "file"))];
        summary.extend((rewritten > 0).then(|| format!("{rewritten} rewritten to hold MOB values")));
        summary.extend((resumed > 0).then(|| format!("{resumed} copied by an earlier run")));
        summary.extend((!record.is_enabled).then(|| "disabled".into()));
        let files = receipts.iter().map(|receipt| receipt.file.name.clone()).collect();
        CopiedTable { name: plan.descriptor.name.clone(), record, files, summary: summary.join(", ") }
    };
    let tables: Vec<_> = plans.iter().map(table).collect();

    let mut namespaces = source.namespaces();
    if !request.tables.is_empty() {
        namespaces.retain(|name, _| tables.iter().any(|table| table.name.namespace() == name));
    }
    for name in tables.iter().map(|table| table.name.namespace().to_owned()) {
        namespaces.entry(name.clone()).or_insert(pb::NamespaceDescriptor { name: name.into(), configuration: vec![] });
    }
    Ok(Copied { namespaces, tables, policies })
}

/// Or it would fail late, and stop a running server's writes first. Some network file systems report no size.
fn check_room(storage: &dyn Storage, needed_bytes: u64) -> Result<()> {
    let usage = storage.disk().map(|disk| disk.usage()).transpose()?;
    let Some(usage) = usage.filter(|usage| usage.capacity_bytes > 0 && usage.free_bytes < needed_bytes) else {
        return Ok(());
    };
    let [needed, free] = [needed_bytes, usage.free_bytes].map(ByteSize::b);
    Err(Error::Invalid(format!("there is {needed} to copy, and the disk of {} has {free} free", storage.location())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Directory;

    #[test]
    fn more_than_the_disk_has_free_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Directory::lock(folder.path()).unwrap();
        assert_eq!(check_room(&storage, 1), Ok(()));
        assert!(check_room(&storage, 1 << 60).unwrap_err().to_string().contains("1.0 EiB to copy"));
    }
}
