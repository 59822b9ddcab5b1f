//! Creates, changes and drops namespaces.

use hbase_protos as pb;

use super::{Node, growth::namespace_limits};
use crate::{
    catalog::Change,
    error::{Error, Result},
    schema::{DEFAULT_NAMESPACE, SYSTEM_NAMESPACE, check_namespace_name},
};

impl Node {
    pub fn namespace(&self, name: &str) -> Result<pb::NamespaceDescriptor> {
        self.catalog.state().namespaces.get(name).cloned().ok_or_else(|| Error::NamespaceNotFound(name.to_owned()))
    }

    pub async fn create_namespace(&self, namespace: pb::NamespaceDescriptor) -> Result<()> {
        let name = check_namespace_name(&namespace.name)?;
        namespace_limits(&namespace)?;
        let _lock = self.schema_locks.lock_namespace(name).await;
        if self.namespace(name).is_ok() {
            return Err(Error::NamespaceExists(format!("Namespace {name} already exists")));
        }
        self.catalog.commit(vec![Change::PutNamespace(namespace.clone())]).await
    }

    pub async fn modify_namespace(&self, namespace: pb::NamespaceDescriptor) -> Result<()> {
        let name = check_namespace_name(&namespace.name)?;
        namespace_limits(&namespace)?;
        let _lock = self.schema_locks.lock_namespace(name).await;
        self.namespace(name)?;
        self.catalog.commit(vec![Change::PutNamespace(namespace.clone())]).await
    }

    pub async fn delete_namespace(&self, name: &str) -> Result<()> {
        if [DEFAULT_NAMESPACE, SYSTEM_NAMESPACE].contains(&name) {
            return Err(Error::Constraint(format!("Reserved namespace {name} cannot be removed.")));
        }
        let _lock = self.schema_locks.lock_namespace(name).await;
        self.namespace(name)?;
        let tables = self.catalog.state().tables.keys().filter(|table| table.namespace() == name).count();
        if tables > 0 {
            let message = format!("Only empty namespaces can be removed. Namespace {name} has {tables} tables");
            return Err(Error::Constraint(message));
        }
        self.catalog.commit(vec![Change::DropNamespace(name.to_owned())]).await
    }
}
