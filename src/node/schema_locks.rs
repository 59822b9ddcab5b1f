//! Orders changes to the schema, so that what one has checked still holds when it commits.

use foldhash::HashSet;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::schema::TableName;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    Table(TableName),
    Namespace(String),
    /// Taken before its table's.
    Snapshot(String),
    /// Background commits, which have only to stay out of the way of a stop.
    Upkeep,
    Everything,
}

impl Scope {
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Everything, _) => true,
            (Self::Namespace(namespace), Self::Table(table)) => table.namespace() == namespace,
            _ => self == other,
        }
    }
}

#[derive(Default)]
pub struct SchemaLocks {
    held: Mutex<HashSet<Scope>>,
    released: Notify,
}

pub struct SchemaLock<'a> {
    locks: &'a SchemaLocks,
    scope: Scope,
}

impl SchemaLocks {
    pub async fn lock_table(&self, table: &TableName) -> SchemaLock<'_> {
        self.lock(Scope::Table(table.clone())).await
    }

    /// With all its tables.
    pub async fn lock_namespace(&self, namespace: &str) -> SchemaLock<'_> {
        self.lock(Scope::Namespace(namespace.to_owned())).await
    }

    pub async fn lock_snapshot(&self, name: &str) -> SchemaLock<'_> {
        self.lock(Scope::Snapshot(name.to_owned())).await
    }

    pub async fn lock_upkeep(&self) -> SchemaLock<'_> {
        self.lock(Scope::Upkeep).await
    }

    /// Waits for every other lock, and is never released.
    pub async fn lock_for_good(&self) {
        std::mem::forget(self.lock(Scope::Everything).await);
    }

    async fn lock(&self, scope: Scope) -> SchemaLock<'_> {
        loop {
            let released = self.released.notified();
            {
                let mut held = self.held.lock();
                if !held.iter().any(|other| other.covers(&scope) || scope.covers(other)) {
                    held.insert(scope.clone());
                    return SchemaLock { locks: self, scope };
                }
            }
            released.await;
        }
    }
}

impl Drop for SchemaLock<'_> {
    fn drop(&mut self) {
        self.locks.held.lock().remove(&self.scope);
        self.locks.released.notify_waiters();
    }
}
