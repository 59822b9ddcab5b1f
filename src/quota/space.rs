//! Space quotas. The master commits which tables are over theirs, so every node enforces the same policy, and it
//! outlasts a restart.

use std::collections::BTreeSet;

use hbase_protos::SpaceViolationPolicy::{self, Disable, NoInserts};

use super::QuotaKeeper;
use crate::{
    catalog::{Change, Usage, Violation},
    error::{Error, Result},
    region::{Mutation, MutationKind, Write},
    schema::TableName,
};

impl QuotaKeeper {
    pub fn check_write(&self, table: &TableName, write: &Write) -> Result<()> {
        let Some(policy) = self.policy_of(table) else { return Ok(()) };
        let only_deletes = |it: &Mutation| it.kind == MutationKind::Delete && !it.cells().any(|cell| cell.is_put());
        match write.mutations.iter().find(|it| policy != NoInserts || !only_deletes(it)) {
            Some(mutation) => {
                Err(limited(policy, format_args!("{:?}s are disallowed due to a space quota.", mutation.kind)))
            }
            None => Ok(()),
        }
    }

    /// Unlike a write, a load is refused before it takes the table over its quota.
    pub async fn check_load(&self, table: &TableName, size_bytes: u64) -> Result<()> {
        let usage = self.usage().await;
        match usage.tables.get(table).zip(usage.room_bytes.get(table)) {
            Some((level, &room_bytes)) if size_bytes > room_bytes => Err(limited(
                level.policy(),
                format_args!("The files take {size_bytes} bytes, and a space quota leaves {table} {room_bytes}."),
            )),
            _ => Ok(()),
        }
    }

    /// The class is HBase's choice.
    pub fn check_enable(&self, table: &TableName) -> Result<()> {
        match self.policy_of(table) {
            Some(Disable) => Err(Error::AccessDenied(format!("{table} stays disabled while it is over a space quota"))),
            _ => Ok(()),
        }
    }

    pub(super) fn policy_of(&self, table: &TableName) -> Option<SpaceViolationPolicy> {
        self.is_on().then(|| self.node.catalog.quotas().violations.get(table).copied()).flatten()
    }

    pub(super) async fn usage(&self) -> Usage {
        if !self.is_on() || self.node.catalog.quotas().settings.values().all(|settings| settings.space.is_none()) {
            return Usage::default();
        }
        let node = self.node.clone();
        self.node.env().blocking(move || Usage::of(&node.catalog.state())).await
    }

    /// A table is enabled before the end of its DISABLE is committed, and disabled after the start. So the next round
    /// finishes whatever a crash has cut short.
    pub(super) async fn apply_space_policies(&self) -> Result<()> {
        let (node, _turn) = (&self.node, self.changing.lock().await);
        let (usage, quotas) = (self.usage().await, node.catalog.quotas().clone());
        let (mut changes, mut to_disable) = (Vec::new(), Vec::new());
        for table in usage.tables.keys().chain(quotas.violations.keys()).collect::<BTreeSet<_>>() {
            let old = quotas.violations.get(table).copied();
            let new = usage.tables.get(table).and_then(|level| level.violated_policy());
            if new == Some(Disable) {
                to_disable.push(table);
            } else if old == Some(Disable) && node.is_enabled(table) == Ok(false) {
                node.enable_table(table).await?;
            }
            if new != old {
                match new {
                    Some(policy) => tracing::warn!("{table} is over a space quota: {}", policy.as_str_name()),
                    None => tracing::info!("{table} is within its space quotas again"),
                }
                changes.push(Change::Violation(Violation::new(table, new)));
            }
        }
        if !changes.is_empty() {
            node.commit_everywhere(changes).await?;
        }
        for table in to_disable.into_iter().filter(|table| node.is_enabled(table) == Ok(true)) {
            node.disable_table(table).await?;
        }
        Ok(())
    }
}

/// Clients read the policy out of the text.
fn limited(policy: SpaceViolationPolicy, why: std::fmt::Arguments<'_>) -> Error {
    Error::SpaceLimited(format!("{} {why}", policy.as_str_name()))
}
