//! What the catalog's edits add up to.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bytes::Bytes;
use hbase_protos as pb;

use super::{
    Change, Cluster, Compaction, Flush, Member, QuotaRecord, Quotas, RegionRecord, Replacement, Rights, Scope,
    Snapshot, SnapshotInfo, Subject, Switch, Switched, TableRecord, ThrottleSwitches, Violation, Wal, claims::Claims,
};
use crate::{
    error::{Error, Result},
    region::{Flushed, NonceFile, Reference},
    schema::{DEFAULT_NAMESPACE, RegionInfo, SYSTEM_NAMESPACE, TableDescriptor, TableName},
};

pub struct State {
    pub cluster: Cluster,
    /// By boot.
    pub wals: BTreeMap<u64, Wal>,
    /// By boot.
    pub members: BTreeMap<u64, Member>,
    pub namespaces: BTreeMap<String, pb::NamespaceDescriptor>,
    pub tables: BTreeMap<TableName, Table>,
    /// By name.
    pub snapshots: BTreeMap<String, Snapshot>,
    pub claims: Claims,
    pub rights: Arc<Rights>,
    pub quotas: Arc<Quotas>,
    switched_off: BTreeSet<Switch>,
    /// Rises with each change that the system tables or the znodes show. Not stored.
    pub layout_version: u64,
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
    pub is_unassigned: bool,
    pub owner: u64,
    pub logs: Vec<u64>,
}

impl Default for State {
    fn default() -> Self {
        let namespace = |name: &'static str| {
            (name.to_owned(), pb::NamespaceDescriptor { name: Bytes::from(name), configuration: Vec::new() })
        };
        Self {
            cluster: Cluster::default(),
            wals: BTreeMap::new(),
            members: BTreeMap::new(),
            namespaces: [DEFAULT_NAMESPACE, SYSTEM_NAMESPACE].map(namespace).into(),
            tables: BTreeMap::new(),
            snapshots: BTreeMap::new(),
            claims: Claims::default(),
            rights: Arc::default(),
            quotas: Arc::default(),
            switched_off: BTreeSet::new(),
            layout_version: 0,
        }
    }
}

impl State {
    pub fn table(&self, name: &TableName) -> Result<&Table> {
        self.tables.get(name).ok_or_else(|| Error::TableNotFound(name.to_string()))
    }

    pub fn snapshot(&self, name: &str) -> Result<&Snapshot> {
        self.snapshots.get(name).ok_or_else(|| Error::SnapshotNotFound(name.to_owned()))
    }

    pub fn region(&self, info: &RegionInfo) -> Result<&StoredRegion> {
        self.table(&info.table)?.regions.get(&info.id).ok_or_else(|| Error::UnknownRegion(info.to_string()))
    }

    pub fn regions(&self) -> impl Iterator<Item = &StoredRegion> {
        self.tables.values().flat_map(|table| table.regions.values())
    }

    /// All that refers to files, each with the table or snapshot that it is of.
    pub fn holders(&self) -> impl Iterator<Item = (String, &Flushed)> {
        let snapshots = self.snapshots.iter().flat_map(|(name, snapshot)| {
            snapshot.table.regions.iter().map(move |region| (format!("snapshot {name}"), &region.flushed))
        });
        self.regions().map(|region| (format!("table {}", region.info.table), &region.flushed)).chain(snapshots)
    }

    /// The same state, but for what `amend` makes of each of its [`holders`](Self::holders).
    pub fn amended(&self, mut amend: impl FnMut(&mut Flushed)) -> Result<Self> {
        let mut state = Self::default();
        for mut change in self.to_changes() {
            if let Change::PutTable(table) | Change::PutSnapshot(Snapshot { table, .. }) = &mut change {
                table.regions.iter_mut().for_each(|region| amend(&mut region.flushed));
            }
            state.apply(change)?;
        }
        Ok(state)
    }

    pub fn is_on(&self, switch: Switch) -> bool {
        !self.switched_off.contains(&switch)
    }

    /// Whoever commits a change has checked it, so an error means that the catalog is damaged.
    pub fn apply(&mut self, change: Change) -> Result<()> {
        match change {
            Change::Cluster(cluster) => {
                let last_region_id = cluster.last_region_id.max(self.cluster.last_region_id);
                self.cluster = Cluster { last_region_id, boot: cluster.boot.max(self.cluster.boot), ..cluster };
                self.layout_version += 1;
            }
            // A member is given regions once it has a WAL.
            Change::PutWal(wal) => self.layout_version += u64::from(self.wals.insert(wal.boot, wal).is_none()),
            Change::DropWal(boot) => drop(self.wals.remove(&boot)),
            Change::PutNamespace(namespace) => {
                self.layout_version += 1;
                self.namespaces.insert(String::from_utf8_lossy(&namespace.name).into_owned(), namespace);
            }
            Change::DropNamespace(name) => {
                self.layout_version += 1;
                self.namespaces.remove(&name);
                self.drop_policies(&Scope::Namespace(name.clone()), &Subject::Namespace(name));
            }
            Change::PutTable(record) => self.put_table(record)?,
            Change::DropTable(name) => {
                let name = TableName::parse(&name)?;
                self.drop_table(&name);
                self.drop_policies(&Scope::Table(name.clone()), &Subject::Table(name));
            }
            Change::EnableTable(name) => self.switch_table(&name, true)?,
            Change::DisableTable(name) => self.switch_table(&name, false)?,
            Change::AlterTable(schema) => self.alter_table(schema)?,
            Change::ReplaceRegions(replacement) => self.replace_regions(replacement)?,
            Change::Flush(flush) => self.add_flush(flush)?,
            Change::Compaction(compaction) => self.add_compaction(compaction)?,
            Change::SwitchBalancer(is_on) => self.switch(Switch::Balancer, is_on),
            Change::Switch(switched) => self.switch(switched.switch(), switched.is_on),
            Change::TakeSnapshot(info) => self.take_snapshot(info)?,
            Change::PutSnapshot(snapshot) => self.put_snapshot(snapshot),
            Change::DropSnapshot(name) => self.drop_snapshot(&name),
            Change::PutMember(member) => self.put_member(member),
            Change::Bury(boot) => self.bury(boot),
            Change::Assign(set) => self.assign(&set),
            Change::Recovered(set) => self.change_each(&set, |region| region.logs.retain(|log| *log != set.boot)),
            Change::Received(receipt) => self.note_receipt(receipt),
            Change::SetStanding(new) => self.set_standing(new),
            Change::Garbage(name) => self.claims.release_unless_claimed(name),
            Change::Grant(grant) => Arc::make_mut(&mut self.rights).apply(&grant)?,
            Change::PutQuota(record) => Arc::make_mut(&mut self.quotas).put(record)?,
            Change::SwitchThrottles(switches) => Arc::make_mut(&mut self.quotas).switches = switches,
            Change::Violation(violation) => Arc::make_mut(&mut self.quotas).note(&violation)?,
        }
        Ok(())
    }

    /// Changes that build this state from the default one.
    pub(super) fn to_changes(&self) -> impl Iterator<Item = Change> {
        // Every checkpoint has one, so that a release which knows no narrowed reference refuses it.
        let switches = std::iter::once(Switch::Balancer).chain(self.switched_off.iter().copied());
        let Quotas { settings, switches: throttles, violations } = &*self.quotas;
        std::iter::once(Change::Cluster(self.cluster.clone()))
            .chain(switches.map(|switch| Change::Switch(Switched { switch: switch.into(), is_on: self.is_on(switch) })))
            .chain(self.wals.values().copied().map(Change::PutWal))
            .chain(self.members.values().cloned().map(Change::PutMember))
            .chain(self.namespaces.values().cloned().map(Change::PutNamespace))
            .chain(self.tables.values().map(Table::to_record).map(Change::PutTable))
            .chain(self.snapshots.values().cloned().map(Change::PutSnapshot))
            .chain(self.claims.released().cloned().map(Change::Garbage))
            .chain(self.rights.all().map(|right| Change::Grant(right.to_grant())))
            .chain(settings.iter().map(|(subject, it)| Change::PutQuota(QuotaRecord::new(subject, Some(*it)))))
            .chain((*throttles != ThrottleSwitches::default()).then_some(Change::SwitchThrottles(*throttles)))
            .chain(violations.iter().map(|(table, policy)| Change::Violation(Violation::new(table, Some(*policy)))))
    }

    /// Or they would pass to whatever next takes the name. As in HBase, users' own throttles there stay.
    fn drop_policies(&mut self, scope: &Scope, subject: &Subject) {
        if self.rights.has_any_in(scope) {
            Arc::make_mut(&mut self.rights).drop_scope(scope);
        }
        if self.quotas.settings.contains_key(subject) {
            Arc::make_mut(&mut self.quotas).settings.remove(subject);
        }
        if let Subject::Table(table) = subject
            && self.quotas.violations.contains_key(table)
        {
            Arc::make_mut(&mut self.quotas).violations.remove(table);
        }
    }

    fn switch(&mut self, switch: Switch, is_on: bool) {
        if is_on {
            self.switched_off.remove(&switch);
        } else {
            self.switched_off.insert(switch);
        }
    }

    fn put_table(&mut self, record: TableRecord) -> Result<()> {
        let descriptor = Arc::new(TableDescriptor::parse(record.schema)?);
        let regions = self.admit_regions(&descriptor.name, record.regions);
        self.drop_rights_to_lost_families(&descriptor);
        self.drop_table(&descriptor.name);
        self.tables.insert(descriptor.name.clone(), Table { descriptor, is_enabled: record.is_enabled, regions });
        Ok(())
    }

    fn drop_rights_to_lost_families(&mut self, new: &TableDescriptor) {
        if let Some(old) =
            self.tables.get(&new.name).filter(|_| self.rights.has_any_in(&Scope::Table(new.name.clone())))
        {
            Arc::make_mut(&mut self.rights).drop_families(&old.descriptor, new);
        }
    }

    fn admit_regions(&mut self, table: &TableName, records: Vec<RegionRecord>) -> BTreeMap<u64, StoredRegion> {
        self.layout_version += 1;
        let admit = |RegionRecord { id, start_key, end_key, flushed, is_unassigned, owner, logs }| {
            self.cluster.last_region_id = self.cluster.last_region_id.max(id);
            self.claims.add(Flushed::claims(&flushed));
            (
                id,
                StoredRegion {
                    info: RegionInfo::new(table.clone(), id, start_key, end_key),
                    flushed,
                    is_unassigned,
                    owner,
                    logs,
                },
            )
        };
        records.into_iter().map(admit).collect()
    }

    fn drop_table(&mut self, name: &TableName) {
        self.layout_version += 1;
        for region in self.tables.remove(name).into_iter().flat_map(|table| table.regions.into_values()) {
            self.claims.remove(region.flushed.claims());
        }
    }

    fn switch_table(&mut self, name: &str, is_enabled: bool) -> Result<()> {
        self.layout_version += 1;
        let table = table_mut(&mut self.tables, name)?;
        table.is_enabled = is_enabled;
        // Either way all are closed, and so flushed.
        for region in table.regions.values_mut() {
            (region.is_unassigned, region.owner, region.logs) = (false, 0, Vec::new());
        }
        Ok(())
    }

    fn alter_table(&mut self, schema: pb::TableSchema) -> Result<()> {
        let descriptor = TableDescriptor::parse(schema)?;
        self.drop_rights_to_lost_families(&descriptor);
        let table = table_mut(&mut self.tables, descriptor.name.as_str())?;
        for region in table.regions.values_mut() {
            let is_dropped = |file: &mut Reference| descriptor.family_index(&file.family).is_none();
            region.flushed.files.extract_if(.., is_dropped).for_each(|file| self.claims.remove([file.claim()]));
        }
        table.descriptor = Arc::new(descriptor);
        self.layout_version += 1;
        Ok(())
    }

    fn replace_regions(&mut self, Replacement { table, dropped, added }: Replacement) -> Result<()> {
        let added = self.admit_regions(&TableName::parse(&table)?, added);
        let regions = &mut table_mut(&mut self.tables, &table)?.regions;
        for id in dropped {
            self.claims.remove(regions.remove(&id).ok_or_else(|| no_region(&table, id))?.flushed.claims());
        }
        regions.extend(added);
        Ok(())
    }

    fn add_flush(&mut self, Flush { table, region, flushed }: Flush) -> Result<()> {
        let stored = flushed_mut(&mut self.tables, &table, region)?;
        self.claims.add(flushed.claims());
        self.claims.remove(stored.nonce_files.iter().map(NonceFile::claim));
        let files = [std::mem::take(&mut stored.files), flushed.files].into_iter().flatten().collect();
        let earliest_read_point = stored.earliest_read_point.max(flushed.earliest_read_point);
        *stored = Flushed { files, earliest_read_point, ..flushed };
        Ok(())
    }

    fn add_compaction(&mut self, Compaction { table, region, compacted }: Compaction) -> Result<()> {
        let stored = flushed_mut(&mut self.tables, &table, region)?;
        let inputs = compacted.apply_to(&mut stored.files, |file| file, |file| file);
        if inputs.len() != compacted.inputs.len() {
            return Err(Error::Invalid(format!("region {region} of {table} lacks a file that was compacted")));
        }
        stored.earliest_read_point = stored.earliest_read_point.max(compacted.earliest_read_point);
        self.claims.add(compacted.output.iter().map(Reference::claim));
        self.claims.remove(inputs.iter().map(Reference::claim));
        Ok(())
    }

    fn take_snapshot(&mut self, info: SnapshotInfo) -> Result<()> {
        let mut table = self.table(&TableName::parse(&info.table)?)?.to_record();
        for region in &mut table.regions {
            let bounds = (region.start_key.clone(), region.end_key.clone());
            *region = RegionRecord::new(region.id, bounds, region.flushed.files_alone());
        }
        self.put_snapshot(Snapshot { info, table });
        Ok(())
    }

    fn put_snapshot(&mut self, snapshot: Snapshot) {
        self.claims.add(snapshot.table.regions.iter().flat_map(|region| region.flushed.claims()));
        self.drop_snapshot(&snapshot.info.name);
        self.snapshots.insert(snapshot.info.name.clone(), snapshot);
    }

    fn drop_snapshot(&mut self, name: &str) {
        for region in self.snapshots.remove(name).into_iter().flat_map(|snapshot| snapshot.table.regions) {
            self.claims.remove(region.flushed.claims());
        }
    }
}

fn table_mut<'a>(tables: &'a mut BTreeMap<TableName, Table>, name: &str) -> Result<&'a mut Table> {
    tables.get_mut(&TableName::parse(name)?).ok_or_else(|| Error::TableNotFound(name.into()))
}

fn flushed_mut<'a>(tables: &'a mut BTreeMap<TableName, Table>, table: &str, id: u64) -> Result<&'a mut Flushed> {
    Ok(&mut table_mut(tables, table)?.regions.get_mut(&id).ok_or_else(|| no_region(table, id))?.flushed)
}

fn no_region(table: &str, id: u64) -> Error {
    Error::UnknownRegion(format!("{table} has no region {id}"))
}

impl Table {
    pub fn regions_in_order(&self) -> Vec<&StoredRegion> {
        let mut regions: Vec<_> = self.regions.values().collect();
        regions.sort_by_key(|region| &region.info.start_key);
        regions
    }

    pub fn to_record(&self) -> TableRecord {
        let regions = self.regions_in_order().into_iter().map(StoredRegion::to_record).collect();
        TableRecord { schema: self.descriptor.schema().clone(), is_enabled: self.is_enabled, regions }
    }
}

impl StoredRegion {
    pub fn to_record(&self) -> RegionRecord {
        let RegionInfo { id, start_key, end_key, .. } = self.info.clone();
        let record = RegionRecord::new(id, (start_key, end_key), self.flushed.clone());
        RegionRecord { is_unassigned: self.is_unassigned, owner: self.owner, logs: self.logs.clone(), ..record }
    }
}
