//! Creates, alters, disables, enables, truncates and drops tables. Each is one commit to the catalog.

use std::mem::ManuallyDrop;

use bytes::Bytes;

use super::{
    Node,
    errands::{Duty, Posted},
};
use crate::{
    catalog::{Change, RegionRecord, TableRecord},
    cell::Escaped,
    error::{Error, Result},
    region::Flushed,
    schema::{RegionInfo, TableDefaults, TableDescriptor, TableName},
};

impl Node {
    /// `grants` are part of the same commit, here and below.
    pub async fn create_table_with(
        &self,
        table: &TableDescriptor,
        mut split_keys: Vec<Bytes>,
        grants: Vec<Change>,
    ) -> Result<()> {
        let name = &table.name;
        check_split_keys(&mut split_keys)?;
        let _lock = self.lock_for_growth(name).await;
        self.namespace(name.namespace())?;
        if self.system_region_of(name).is_some() || self.catalog.state().tables.contains_key(name) {
            return Err(Error::TableExists(name.to_string()));
        }
        self.check_growth(table, &split_keys, split_keys.len() + 1)?;
        self.put_table(table, &split_keys, grants).await
    }

    /// `change` makes the new descriptor from the old, under the table's lock. Open regions are flushed and reopened.
    pub async fn modify_table(
        &self,
        name: &TableName,
        change: impl FnOnce(&TableDescriptor) -> Result<TableDescriptor>,
        grants: impl FnOnce(&TableDescriptor) -> Vec<Change>,
    ) -> Result<()> {
        if self.system_region_of(name).is_some() {
            return Err(Error::Unimplemented(format!("altering {name}, which is a view of the catalog")));
        }
        let _lock = self.schema_locks.lock_table(name).await;
        let old = self.catalog.state().table(name)?.descriptor.clone();
        let new = change(&old)?;
        if new.name != *name {
            return Err(Error::IllegalArgument(format!("The descriptor is of {}, and not of {name}", new.name)));
        }
        self.check_growth(&new, &[], 0)?;
        let closed = self.dispatch(Duty::Close, &self.servable_regions_of(name)).await?;
        self.change_table_with(name, closed, Change::AlterTable(new.schema().clone()), grants(&new)).await
    }

    /// If they differ from those in force, every region of this node is opened again to take them up.
    pub async fn set_table_defaults(&self, defaults: TableDefaults) -> Result<()> {
        let before = std::mem::replace(&mut *self.host.defaults.lock(), defaults);
        if before == defaults {
            return Ok(());
        }
        // Or a second try would find nothing to do.
        self.run_on_own_regions(Duty::Close).await.inspect_err(|_| *self.host.defaults.lock() = before)?;
        self.run_on_own_regions(Duty::Open).await.map(drop)
    }

    pub async fn disable_table(&self, name: &TableName) -> Result<()> {
        if self.system_region_of(name).is_some() {
            return Err(Error::Constraint("Cannot disable catalog table".into()));
        }
        let _lock = self.schema_locks.lock_table(name).await;
        self.require_enabled(name)?;
        let closed = self.dispatch(Duty::Evict, &self.servable_regions_of(name)).await?;
        self.change_table(name, closed, Change::DisableTable(name.to_string())).await
    }

    pub async fn enable_table(&self, name: &TableName) -> Result<()> {
        let _lock = self.schema_locks.lock_table(name).await;
        self.require_disabled(name)?;
        self.change_table(name, Vec::new(), Change::EnableTable(name.to_string())).await
    }

    pub async fn delete_table(&self, name: &TableName) -> Result<()> {
        let _lock = self.schema_locks.lock_table(name).await;
        self.require_disabled(name)?;
        self.change_table(name, Vec::new(), Change::DropTable(name.to_string())).await
    }

    /// Leaves the table enabled. Its new regions have new ids, so no record in a WAL is theirs.
    pub async fn truncate_table(&self, name: &TableName, preserves_splits: bool) -> Result<()> {
        let _lock = self.schema_locks.lock_table(name).await;
        self.require_disabled(name)?;
        let (descriptor, split_keys) = {
            let state = self.catalog.state();
            let table = state.table(name)?;
            let regions = table.regions_in_order().into_iter().skip(1).filter(|_| preserves_splits);
            (table.descriptor.clone(), regions.map(|region| region.info.start_key.clone()).collect::<Vec<_>>())
        };
        self.put_table(&descriptor, &split_keys, Vec::new()).await
    }

    /// A region flushes all its families together, so `families` are only checked.
    pub async fn flush_table(&self, name: &TableName, families: &[Bytes]) -> Result<()> {
        self.require_enabled(name)?;
        let table = match self.system_region_of(name) {
            Some(region) => region.table.clone(),
            None => self.catalog.state().table(name)?.descriptor.clone(),
        };
        if let Some(family) = families.iter().find(|family| table.family_index(family).is_none()) {
            return Err(Error::NoSuchFamily { family: Escaped(family).to_string(), region: name.to_string() });
        }
        self.dispatch(Duty::Flush, &self.servable_regions_of(name)).await.map(drop)
    }

    pub fn is_enabled(&self, name: &TableName) -> Result<bool> {
        Ok(self.system_region_of(name).is_some() || self.catalog.state().table(name)?.is_enabled)
    }

    pub(super) fn require_enabled(&self, name: &TableName) -> Result<()> {
        if self.is_enabled(name)? { Ok(()) } else { Err(Error::TableNotEnabled(name.to_string())) }
    }

    fn require_disabled(&self, name: &TableName) -> Result<()> {
        if self.is_enabled(name)? { Err(Error::TableNotDisabled(name.to_string())) } else { Ok(()) }
    }

    pub(super) fn servable_regions_of(&self, name: &TableName) -> Vec<RegionInfo> {
        let state = self.catalog.state();
        state
            .tables
            .get(name)
            .into_iter()
            .flat_map(|table| table.servable_regions())
            .map(|it| it.info.clone())
            .collect()
    }

    /// Commits a change to a table whose lock is held, and waits until the regions that it opens or reopens are open.
    pub(super) async fn change_table(&self, table: &TableName, closed: Vec<Posted<'_>>, change: Change) -> Result<()> {
        self.change_table_with(table, closed, change, Vec::new()).await
    }

    /// A node that serves a region of the table has then seen `policies`, which are rights or quotas.
    pub(super) async fn change_table_with(
        &self,
        table: &TableName,
        closed: Vec<Posted<'_>>,
        change: Change,
        policies: Vec<Change>,
    ) -> Result<()> {
        let added: Option<Vec<_>> = match &change {
            Change::ReplaceRegions(replacement) => Some(replacement.added.iter().map(|region| region.id).collect()),
            _ => None,
        };
        self.commit_closed(closed, [change].into_iter().chain(policies).collect()).await?;
        let mut regions = self.servable_regions_of(table);
        regions.retain(|region| added.as_ref().is_none_or(|added| added.contains(&region.id)));
        self.dispatch(Duty::Open, &regions).await.map(drop)
    }

    /// If the commit fails, only the next master can say what has become of the regions, so they stay closed.
    pub(super) async fn commit_closed(&self, closed: Vec<Posted<'_>>, changes: Vec<Change>) -> Result<()> {
        let closed = ManuallyDrop::new(closed);
        self.catalog.commit(changes).await?;
        drop(ManuallyDrop::into_inner(closed));
        self.garbage_made.notify_one();
        Ok(())
    }

    async fn put_table(&self, table: &TableDescriptor, split_keys: &[Bytes], grants: Vec<Change>) -> Result<()> {
        let keys = || split_keys.iter().cloned();
        let bounds = std::iter::once(Bytes::new()).chain(keys()).zip(keys().chain([Bytes::new()]));
        let regions = self.new_region_ids(split_keys.len() + 1).zip(bounds);
        let regions = regions.map(|(id, bounds)| RegionRecord::new(id, bounds, Flushed::default())).collect();
        let record = TableRecord { schema: table.schema().clone(), is_enabled: true, regions };
        self.change_table_with(&table.name, Vec::new(), Change::PutTable(record), grants).await
    }
}

fn check_split_keys(keys: &mut [Bytes]) -> Result<()> {
    keys.sort();
    if keys.first().is_some_and(Bytes::is_empty) {
        return Err(Error::Invalid("Empty split key must not be passed in the split keys.".into()));
    }
    match keys.array_windows().find(|[left, right]| left == right) {
        Some([key, _]) => {
            Err(Error::Invalid(format!("All split keys must be unique, found duplicate: {}", Escaped(key))))
        }
        None => Ok(()),
    }
}
