//! Creates, alters, disables, enables, truncates and drops tables. Each is one commit to the catalog.

use bytes::Bytes;

use super::{Node, regions::record};
use crate::{
    catalog::{Change, TableRecord},
    cell::Escaped,
    error::{Error, Result},
    region::Flushed,
    schema::{TableDefaults, TableDescriptor, TableName},
};

impl Node {
    pub async fn create_table(&self, table: &TableDescriptor, mut split_keys: Vec<Bytes>) -> Result<()> {
        let name = &table.name;
        check_split_keys(&mut split_keys)?;
        let _lock = self.lock_for_growth(name).await;
        self.namespace(name.namespace())?;
        if self.system_region_of(name).is_some() || self.catalog.state().tables.contains_key(name) {
            return Err(Error::TableExists(name.to_string()));
        }
        self.check_growth(table, &split_keys, split_keys.len() + 1)?;
        self.put_table(table, &split_keys).await
    }

    /// `change` makes the new descriptor from the old, under the table's lock. Open regions are flushed and reopened.
    pub async fn modify_table(
        &self,
        name: &TableName,
        change: impl FnOnce(&TableDescriptor) -> Result<TableDescriptor>,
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
        let regions = self.regions_of(name);
        self.quiesce(&regions).await?;
        self.change_table(name, &regions, Change::AlterTable(new.schema().clone())).await
    }

    /// If they differ from those in force, every region is opened again to take them up.
    pub async fn set_table_defaults(&self, defaults: TableDefaults) -> Result<()> {
        let before = std::mem::replace(&mut *self.host.defaults.lock(), defaults);
        if before == defaults {
            return Ok(());
        }
        let names: Vec<_> = self.catalog.state().tables.keys().cloned().collect();
        for name in names {
            match self.modify_table(&name, |old| TableDescriptor::parse(old.schema().clone())).await {
                Ok(()) | Err(Error::TableNotFound(_)) => {}
                Err(error) => {
                    // Or a second try would find nothing to do.
                    *self.host.defaults.lock() = before;
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    pub async fn disable_table(&self, name: &TableName) -> Result<()> {
        if self.system_region_of(name).is_some() {
            return Err(Error::Constraint("Cannot disable catalog table".into()));
        }
        let _lock = self.schema_locks.lock_table(name).await;
        self.require_enabled(name)?;
        let regions = self.regions_of(name);
        self.quiesce(&regions).await?;
        self.change_table(name, &regions, Change::DisableTable(name.to_string())).await
    }

    pub async fn enable_table(&self, name: &TableName) -> Result<()> {
        let _lock = self.schema_locks.lock_table(name).await;
        self.require_disabled(name)?;
        self.change_table(name, &[], Change::EnableTable(name.to_string())).await
    }

    pub async fn delete_table(&self, name: &TableName) -> Result<()> {
        let _lock = self.schema_locks.lock_table(name).await;
        self.require_disabled(name)?;
        self.change_table(name, &[], Change::DropTable(name.to_string())).await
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
        self.put_table(&descriptor, &split_keys).await
    }

    /// A region flushes all its families together, so `families` are only checked.
    pub async fn flush_table(&self, name: &TableName, families: &[Bytes]) -> Result<()> {
        self.require_enabled(name)?;
        let regions = self.regions_of(name);
        if let Some(region) = regions.first() {
            families.iter().try_for_each(|family| region.family_index(family).map(drop))?;
        }
        self.flush_regions(&regions).await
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

    async fn put_table(&self, table: &TableDescriptor, split_keys: &[Bytes]) -> Result<()> {
        let keys = || split_keys.iter().cloned();
        let bounds = std::iter::once(Bytes::new()).chain(keys()).zip(keys().chain([Bytes::new()]));
        let regions = self.new_region_ids(split_keys.len() + 1).zip(bounds);
        let regions = regions.map(|(id, bounds)| record(id, bounds, Flushed::default())).collect();
        let record = TableRecord { schema: table.schema().clone(), is_enabled: true, regions };
        self.change_table(&table.name, &[], Change::PutTable(record)).await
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
