//! Creates, disables, enables, truncates and drops tables. Each is one commit to the catalog.

use std::sync::atomic::Ordering;

use bytes::Bytes;

use super::Node;
use crate::{
    catalog::{Change, RegionRecord, TableRecord},
    cell::{Escaped, MAX_ROW_LEN},
    error::{Error, Result},
    region::Flushed,
    schema::{TableDescriptor, TableName},
};

/// What an idle region takes, with its row in meta, and what each of its families adds.
const REGION_BYTES: usize = 3 << 10;
const STORE_BYTES: usize = 320;
/// A region's name is a row of meta. Beside the table and start key it has two commas, the id, and the hash in dots.
const NAME_OVERHEAD_LEN: usize = 2 + 20 + 34;

impl Node {
    pub async fn create_table(&self, table: &TableDescriptor, mut split_keys: Vec<Bytes>) -> Result<()> {
        let name = &table.name;
        check_split_keys(name, &mut split_keys)?;
        let _lock = self.schema_locks.lock_table(name).await;
        self.namespace(name.namespace())?;
        if self.system_region_of(name).is_some() || self.catalog.state().tables.contains_key(name) {
            return Err(Error::TableExists(name.to_string()));
        }
        self.check_room_for(table, &split_keys)?;
        self.put_table(table, &split_keys).await
    }

    pub async fn disable_table(&self, name: &TableName) -> Result<()> {
        if self.system_region_of(name).is_some() {
            return Err(Error::Constraint("Cannot disable catalog table".into()));
        }
        let _lock = self.schema_locks.lock_table(name).await;
        self.require_enabled(name)?;
        self.close_regions(&self.regions_of(name)).await?;
        self.change_layout(Change::DisableTable(name.to_string())).await
    }

    pub async fn enable_table(&self, name: &TableName) -> Result<()> {
        let _lock = self.schema_locks.lock_table(name).await;
        self.require_disabled(name)?;
        self.change_layout(Change::EnableTable(name.to_string())).await?;
        self.open_regions(name);
        Ok(())
    }

    pub async fn delete_table(&self, name: &TableName) -> Result<()> {
        let _lock = self.schema_locks.lock_table(name).await;
        self.require_disabled(name)?;
        self.change_layout(Change::DropTable(name.to_string())).await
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

    fn require_enabled(&self, name: &TableName) -> Result<()> {
        if self.is_enabled(name)? { Ok(()) } else { Err(Error::TableNotEnabled(name.to_string())) }
    }

    fn require_disabled(&self, name: &TableName) -> Result<()> {
        if self.is_enabled(name)? { Err(Error::TableNotDisabled(name.to_string())) } else { Ok(()) }
    }

    /// Asked before the commit, since a table that does not fit would stop every later start too.
    fn check_room_for(&self, table: &TableDescriptor, split_keys: &[Bytes]) -> Result<()> {
        let cost =
            |table: &TableDescriptor, regions: usize| regions * (REGION_BYTES + table.families.len() * STORE_BYTES);
        let held: usize =
            self.catalog.state().tables.values().map(|table| cost(&table.descriptor, table.regions.len())).sum();
        // A start key is in the region's name, which each cell of its row in meta repeats.
        let needed = cost(table, split_keys.len() + 1) + 10 * split_keys.iter().map(Bytes::len).sum::<usize>();
        let limit = self.host.memory.idle_region_bytes();
        if held + needed > limit {
            return Err(Error::Invalid(format!(
                "Too many regions and families: idle, they would take {} bytes, of at most {limit}. Raise --memory",
                held + needed
            )));
        }
        Ok(())
    }

    async fn put_table(&self, table: &TableDescriptor, split_keys: &[Bytes]) -> Result<()> {
        let (count, now) = (split_keys.len() as u64 + 1, self.env().now().cast_unsigned());
        let first_after = |last: u64| now.max(last + 1);
        let last =
            self.last_region_id.update(Ordering::Relaxed, Ordering::Relaxed, |last| first_after(last) + count - 1);
        let keys = || split_keys.iter().cloned();
        let bounds = std::iter::once(Bytes::new()).chain(keys()).zip(keys().chain([Bytes::new()]));
        let region = |((start_key, end_key), id)| RegionRecord { id, start_key, end_key, flushed: Flushed::default() };
        let regions = bounds.zip(first_after(last)..).map(region).collect();
        self.change_layout(Change::PutTable(TableRecord { schema: table.schema().clone(), is_enabled: true, regions }))
            .await?;
        self.open_regions(&table.name);
        Ok(())
    }

    async fn change_layout(&self, change: Change) -> Result<()> {
        self.catalog.commit(vec![change]).await?;
        self.layout_changed.send_replace(());
        self.garbage_made.notify_one();
        Ok(())
    }
}

fn check_split_keys(table: &TableName, keys: &mut [Bytes]) -> Result<()> {
    let longest = keys.iter().map(Bytes::len).max().unwrap_or(0);
    if table.as_str().len() + longest + NAME_OVERHEAD_LEN > MAX_ROW_LEN {
        let room = MAX_ROW_LEN - NAME_OVERHEAD_LEN;
        return Err(Error::Invalid(format!("A table's name and a split key may take {room} bytes together")));
    }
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
