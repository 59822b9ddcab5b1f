//! Takes, restores, clones and deletes snapshots. One is a copy of a table's references, and of no data.

use hbase_protos as pb;

use super::Node;
use crate::{
    catalog::{Change, Right, Scope, Snapshot, SnapshotInfo, SnapshotKind, Switch},
    error::{Error, Result},
    schema::{TableDescriptor, TableName, Values},
};

impl Node {
    pub async fn take_snapshot(&self, mut info: SnapshotInfo) -> Result<()> {
        let table = TableName::parse(&info.table)?;
        let _locks = (self.schema_locks.lock_snapshot(&info.name).await, self.schema_locks.lock_table(&table).await);
        if self.catalog.state().snapshots.contains_key(&info.name) {
            return Err(Error::SnapshotExists(info.name));
        }
        let is_enabled = self.catalog.state().tables.get(&table).map(|table| table.is_enabled);
        let missing = || Error::CannotSnapshot(format!("Table '{table}' doesn't exist, can't take snapshot."));
        if !is_enabled.ok_or_else(missing)? {
            info.set_kind(SnapshotKind::Disabled);
        } else if info.kind() != SnapshotKind::SkipFlush {
            self.flush_table(&table, &[]).await?;
        }
        info.rights =
            self.catalog.rights().in_scope(&Scope::Table(table.clone())).iter().map(Right::to_grant).collect();
        self.check_room_for_snapshot(&table, info.rights.len())?;
        self.catalog.commit(vec![Change::TakeSnapshot(info)]).await
    }

    #[cfg(test)]
    pub async fn delete_snapshot(&self, name: &str) -> Result<()> {
        self.delete_snapshot_if(name, |_| Ok(true)).await
    }

    /// A table that exists must be disabled, and stays so. One that does not is created, as a clone. `grants` is
    /// given the snapshot as it will be restored, and whether it is cloned.
    pub async fn restore_snapshot(
        &self,
        name: &str,
        table: &TableName,
        grants: impl FnOnce(&Snapshot, bool) -> Result<Vec<Change>>,
    ) -> Result<()> {
        let _locks = (self.schema_locks.lock_snapshot(name).await, self.lock_for_growth(table).await);
        let mut snapshot = self.catalog.state().snapshot(name)?.clone();
        if snapshot.info.has_expired(self.env().now()) {
            return Err(Error::SnapshotExpired(name.to_owned()));
        }
        let record = &mut snapshot.table;
        record.schema.table_name = Some(table.to_proto());
        // It spares a clone that is restored to another cluster a storm of splits.
        if snapshot.info.max_file_bytes > 0 && Values::of_table(&record.schema).get("MAX_FILESIZE").is_none() {
            let second = snapshot.info.max_file_bytes.to_string().into();
            record.schema.attributes.push(pb::BytesBytesPair { first: "MAX_FILESIZE".into(), second });
        }
        record.is_enabled = match self.is_enabled(table) {
            Ok(true) => return Err(Error::TableNotDisabled(table.to_string())),
            is_enabled => is_enabled.is_err(),
        };
        let replaced = self.catalog.state().tables.get(table).map_or(0, |table| table.regions.len());
        let start_keys: Vec<_> = record.regions.iter().map(|region| region.start_key.clone()).collect();
        let added = start_keys.len().saturating_sub(replaced);
        self.check_growth(&TableDescriptor::parse(record.schema.clone())?, &start_keys, added)?;
        record.regions.iter_mut().zip(self.new_region_ids(start_keys.len())).for_each(|(region, id)| region.id = id);
        let grants = grants(&snapshot, snapshot.table.is_enabled)?;
        self.change_table_with(table, Vec::new(), Change::PutTable(snapshot.table), grants).await
    }

    pub(super) async fn delete_expired_snapshots(&self) -> Result<()> {
        let has_expired = |info: &SnapshotInfo| info.has_expired(self.env().now());
        let expired: Vec<_> = {
            let state = self.catalog.state();
            let snapshots = state.snapshots.values().filter(|_| state.is_on(Switch::SnapshotCleanup));
            snapshots
                .filter(|snapshot| has_expired(&snapshot.info))
                .map(|snapshot| snapshot.info.name.clone())
                .collect()
        };
        for name in expired {
            self.delete_snapshot_if(&name, |info| Ok(has_expired(info))).await?;
        }
        Ok(())
    }

    pub async fn delete_snapshot_if(
        &self,
        name: &str,
        condition: impl Fn(&SnapshotInfo) -> Result<bool>,
    ) -> Result<()> {
        let _lock = self.schema_locks.lock_snapshot(name).await;
        if condition(&self.catalog.state().snapshot(name)?.info)? {
            self.catalog.commit(vec![Change::DropSnapshot(name.to_owned())]).await?;
            self.garbage_made.notify_one();
        }
        Ok(())
    }
}
