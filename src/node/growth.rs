//! The limits on new tables and regions: those of their namespace, of memory, and of a name's length.

use bytes::Bytes;
use hbase_protos as pb;

use super::{Node, schema_locks::SchemaLock};
use crate::{
    cell::MAX_ROW_LEN,
    error::{Error, Result},
    schema::{TableDescriptor, TableName},
};

const MAX_TABLES: &str = "hbase.namespace.quota.maxtables";
const MAX_REGIONS: &str = "hbase.namespace.quota.maxregions";
/// What an idle region takes, with its row in meta, and what each of its families adds.
const REGION_BYTES: usize = 3 << 10;
const STORE_BYTES: usize = 448;
const SNAPSHOT_ENTRY_BYTES: usize = 384;
/// A region's name is a row of meta. Beside the table and start key it has two commas, the id, and the hash in dots.
const NAME_OVERHEAD_LEN: usize = 2 + 20 + 34;

/// The most tables and regions that a namespace may have.
pub(super) fn namespace_limits(namespace: &pb::NamespaceDescriptor) -> Result<[usize; 2]> {
    let limit = |key: &str| {
        let Some(pair) = namespace.configuration.iter().rfind(|pair| pair.name == key && !pair.value.is_empty()) else {
            return Ok(usize::MAX);
        };
        let limit = pair.value.trim().parse().ok().filter(|limit| *limit > 0);
        limit.ok_or_else(|| Error::Constraint(format!("{key} must be a number greater than zero")))
    };
    Ok([limit(MAX_TABLES)?, limit(MAX_REGIONS)?])
}

impl Node {
    /// The table's lock, or its whole namespace's if that has limits to keep.
    pub(super) async fn lock_for_growth(&self, table: &TableName) -> SchemaLock<'_> {
        if self.limits_of(table.namespace()).is_ok_and(|limits| limits != [usize::MAX; 2]) {
            self.schema_locks.lock_namespace(table.namespace()).await
        } else {
            self.schema_locks.lock_table(table).await
        }
    }

    /// For a table, new or not, that is to have this descriptor, these new start keys and so many more regions. Asked
    /// before the commit, since a table that does not fit in memory would stop every later start too.
    pub(super) fn check_growth(&self, table: &TableDescriptor, keys: &[Bytes], added: usize) -> Result<()> {
        let (name, namespace) = (&table.name, table.name.namespace());
        if name.as_str().len() + keys.iter().map(Bytes::len).max().unwrap_or(0) + NAME_OVERHEAD_LEN > MAX_ROW_LEN {
            let room = MAX_ROW_LEN - NAME_OVERHEAD_LEN;
            return Err(Error::Invalid(format!("A table's name and a split key may take {room} bytes together")));
        }
        let ([max_tables, max_regions], state) = (self.limits_of(namespace)?, self.catalog.state());
        let neighbours = state.tables.iter().filter(|(name, _)| name.namespace() == namespace);
        let (tables, regions) =
            neighbours.fold((0, 0), |(count, sum), (_, table)| (count + 1, sum + table.regions.len()));
        let exceeded = |what: &str, limit: usize| {
            Err(Error::QuotaExceeded(format!("The table {name} would exceed the {limit} {what} of its namespace")))
        };
        if tables >= max_tables && !state.tables.contains_key(name) {
            return exceeded("tables", max_tables);
        } else if added > 0 && regions + added > max_regions {
            return exceeded("regions", max_regions);
        }

        let cost = |table: &TableDescriptor, regions: usize| {
            regions * (REGION_BYTES * table.replicas as usize + table.families.len() * STORE_BYTES)
        };
        let held: usize = state.tables.values().map(|table| cost(&table.descriptor, table.regions.len())).sum();
        let (own, own_regions) =
            state.tables.get(name).map_or((0, 0), |old| (cost(&old.descriptor, old.regions.len()), old.regions.len()));
        // A start key is in the region's name, which each cell of its row in meta repeats.
        let needed = held - own + cost(table, own_regions + added) + 10 * keys.iter().map(Bytes::len).sum::<usize>();
        let limit = self.host.memory.idle_region_bytes() * state.members.len();
        if needed > limit.max(held) {
            return Err(Error::Invalid(format!(
                "Too many regions and families: idle, they would take {needed} bytes, of at most {limit}. Raise --memory"
            )));
        }
        Ok(())
    }

    /// Snapshots are held in memory, and written whole in each checkpoint.
    pub(super) fn check_room_for_snapshot(&self, table: &TableName, rights: usize) -> Result<()> {
        let state = self.catalog.state();
        let held = state.snapshots.values().flat_map(|snapshot| &snapshot.table.regions).map(|region| &region.flushed);
        let regions = held.chain(state.table(table)?.regions.values().map(|region| &region.flushed));
        let rights = rights + state.snapshots.values().map(|snapshot| snapshot.info.rights.len()).sum::<usize>();
        let entries = rights + regions.map(|flushed| 1 + flushed.files.len()).sum::<usize>();
        let limit = self.host.memory.snapshot_bytes() / SNAPSHOT_ENTRY_BYTES;
        if entries > limit {
            return Err(Error::CannotSnapshot(format!(
                "Snapshots would list {entries} regions, files and rights, of at most {limit}. Delete some, or raise \
                 --memory"
            )));
        }
        Ok(())
    }

    fn limits_of(&self, namespace: &str) -> Result<[usize; 2]> {
        Ok(namespace_limits(&self.namespace(namespace)?).unwrap_or([usize::MAX; 2]))
    }
}
