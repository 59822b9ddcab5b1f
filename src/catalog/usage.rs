//! How much storage tables and namespaces take, against their space quotas. The catalog knows every file, so no node
//! has to report. As in HBase, memstores and WALs do not count.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use hbase_protos::{self as pb, SpaceViolationPolicy};

use super::{State, Subject, Table};
use crate::{region::Reference, schema::TableName};

#[derive(Default)]
pub struct Usage {
    /// Of the tables that have a space quota, or whose namespace has. One that is exceeded comes first, and then the
    /// table's own.
    pub tables: BTreeMap<TableName, Level>,
    pub namespaces: BTreeMap<String, Level>,
    /// For each snapshot of such a table, the bytes that neither the table nor an earlier snapshot by name holds.
    pub snapshots: Vec<(TableName, String, u64)>,
    /// What each of `tables` may still take under both quotas.
    pub room_bytes: BTreeMap<TableName, u64>,
}

#[derive(Clone, Copy)]
pub struct Level {
    used_bytes: u64,
    quota: pb::SpaceQuota,
}

impl Level {
    pub fn policy(&self) -> SpaceViolationPolicy {
        self.quota.violation_policy()
    }

    pub fn violated_policy(&self) -> Option<SpaceViolationPolicy> {
        (self.used_bytes > self.quota.soft_limit()).then(|| self.policy())
    }

    pub fn to_proto(self) -> pb::SpaceQuotaSnapshot {
        let violation_policy = self.violated_policy().map(Into::into);
        let status = pb::SpaceQuotaStatus { violation_policy, in_violation: Some(violation_policy.is_some()) };
        let (quota_usage, quota_limit) = (Some(self.used_bytes), self.quota.soft_limit);
        pb::SpaceQuotaSnapshot { quota_status: Some(status), quota_usage, quota_limit }
    }
}

impl Table {
    pub fn size_bytes(&self) -> u64 {
        self.files().map(Reference::share_bytes).sum()
    }

    fn files(&self) -> impl Iterator<Item = &Reference> {
        self.regions.values().flat_map(|region| &region.flushed.files)
    }
}

impl Usage {
    pub fn of(state: &State) -> Self {
        let mut usage = Self::default();
        for (subject, settings) in &state.quotas.settings {
            if let (Subject::Namespace(name), Some(quota)) = (subject, settings.space) {
                usage.namespaces.insert(name.clone(), Level { used_bytes: 0, quota });
            }
        }
        let own_quota = |table: &TableName| state.quotas.space_limit(&Subject::Table(table.clone()));
        let is_limited =
            |table: &TableName| usage.namespaces.contains_key(table.namespace()) || own_quota(table).is_some();
        let limited = state.tables.iter().filter(|(name, _)| is_limited(name));
        let mut used: BTreeMap<_, _> = limited.map(|(name, table)| (name.clone(), table.size_bytes())).collect();

        let mut counted = HashMap::<TableName, HashSet<&String>>::default();
        for (name, snapshot) in &state.snapshots {
            let Some(table) = TableName::parse(&snapshot.info.table).ok().filter(is_limited) else { continue };
            let live = || state.tables.get(&table).into_iter().flat_map(Table::files).map(|file| &file.name).collect();
            let counted = counted.entry(table.clone()).or_insert_with(live);
            let files = snapshot.table.regions.iter().flat_map(|region| &region.flushed.files);
            let bytes = files.filter(|file| counted.insert(&file.name)).map(|file| file.size_bytes).sum();
            *used.entry(table.clone()).or_default() += bytes;
            usage.snapshots.push((table, name.clone(), bytes));
        }
        for (table, bytes) in &used {
            usage.namespaces.get_mut(table.namespace()).into_iter().for_each(|level| level.used_bytes += bytes);
        }
        for (table, used_bytes) in used.into_iter().filter(|(table, _)| state.tables.contains_key(table)) {
            let own = own_quota(&table).map(|quota| Level { used_bytes, quota });
            let levels = own.into_iter().chain(usage.namespaces.get(table.namespace()).copied());
            let room = levels.clone().map(|level| level.quota.soft_limit().saturating_sub(level.used_bytes)).min();
            usage.room_bytes.extend(room.map(|bytes| (table.clone(), bytes)));
            usage.tables.extend(levels.min_by_key(|level| level.violated_policy().is_none()).map(|it| (table, it)));
        }
        usage
    }
}
