//! The master's calls that change tables and namespaces.

use bytes::Bytes;
use hbase_protos as pb;

use super::{
    Master, Subject,
    checks::{TRACKER, check_change, check_lazy_change, check_table, check_tracker},
    defaults::{with_defaults, with_family_defaults},
    procedure,
};
use crate::{
    cell::Escaped,
    error::{Error, Result},
    rpc::{Call, Reply},
    schema::{TableDescriptor, TableName},
};

/// As [`procedure`], for a request about the table in its field `table_name`.
macro_rules! on_table {
    ($master:expr, $call:expr, $class:expr, |$table:ident, $request:ident: $Request:ident| -> $Response:ident $work:block) => {
        procedure!($master, $call, $class, |$request: $Request| -> $Response, Subject::table(&$request.table_name), {
            let $table = &TableName::from_proto(&$request.table_name)?;
            $work
        })
    };
}

const MODIFY: &str = "procedure.ModifyTable";

impl Master {
    pub(super) async fn serve_schema(&self, call: &Call) -> Result<Option<Reply>> {
        let node = &self.node;
        Ok(Some(match &*call.method {
            "CreateTable" => procedure!(self, call, "procedure.CreateTable",
                |request: CreateTableRequest| -> CreateTableResponse,
                Subject::table(&request.table_schema.table_name.clone().unwrap_or_default()), {
                let table = TableDescriptor::parse(with_defaults(request.table_schema))?;
                check_table(&table, self.options.load().sanity)?;
                check_change(None, &table)?;
                let grants = self.access.owner_grants(&call.peer, &table.name, table.schema());
                node.create_table_with(&table, request.split_keys, grants).await
            }),
            "DeleteTable" => on_table!(self, call, "procedure.DeleteTable", |table,
                                                                             request: DeleteTableRequest|
             -> DeleteTableResponse {
                node.delete_table(table).await
            }),
            "truncateTable" => on_table!(self, call, "procedure.TruncateTable", |table,
                                                                                 request: TruncateTableRequest|
             -> TruncateTableResponse {
                node.truncate_table(table, request.preserve_splits()).await
            }),
            "EnableTable" => on_table!(self, call, "procedure.EnableTable", |table,
                                                                             request: EnableTableRequest|
             -> EnableTableResponse {
                self.quotas.check_enable(table)?;
                node.enable_table(table).await
            }),
            "DisableTable" => on_table!(self, call, "procedure.DisableTable", |table,
                                                                               request: DisableTableRequest|
             -> DisableTableResponse {
                node.disable_table(table).await
            }),
            "FlushTable" => on_table!(self, call, "procedure.FlushTable", |table,
                                                                           request: FlushTableRequest|
             -> FlushTableResponse {
                let families: Vec<_> = request.column_family.into_iter().filter(|name| !name.is_empty()).collect();
                node.flush_table(table, &families).await
            }),
            "ModifyTable" => {
                on_table!(self, call, MODIFY, |table, request: ModifyTableRequest| -> ModifyTableResponse {
                    let reopens_regions = request.reopen_regions();
                    self.modify(call, table, |schema| {
                        if !reopens_regions {
                            check_lazy_change(schema, &request.table_schema)?;
                        }
                        *schema = request.table_schema;
                        Ok(())
                    })
                    .await
                })
            }
            "AddColumn" => on_table!(self, call, MODIFY, |table, request: AddColumnRequest| -> AddColumnResponse {
                self.modify(call, table, |schema| add_family(schema, request.column_families)).await
            }),
            "ModifyColumn" => {
                on_table!(self, call, MODIFY, |table, request: ModifyColumnRequest| -> ModifyColumnResponse {
                    self.modify(call, table, |schema| replace_family(schema, request.column_families)).await
                })
            }
            "DeleteColumn" => {
                on_table!(self, call, MODIFY, |table, request: DeleteColumnRequest| -> DeleteColumnResponse {
                    self.modify(call, table, |schema| delete_family(schema, &request.column_name)).await
                })
            }
            "ModifyTableStoreFileTracker" => {
                on_table!(self, call, MODIFY, |table,
                                               request: ModifyTableStoreFileTrackerRequest|
                 -> ModifyTableStoreFileTrackerResponse {
                    self.set_tracker(table, None, request.dst_sft).await
                })
            }
            "ModifyColumnStoreFileTracker" => {
                on_table!(self, call, MODIFY, |table,
                                               request: ModifyColumnStoreFileTrackerRequest|
                 -> ModifyColumnStoreFileTrackerResponse {
                    self.set_tracker(table, Some(request.family), request.dst_sft).await
                })
            }
            "CreateNamespace" => procedure!(self, call, "procedure.CreateNamespace",
                |request: CreateNamespaceRequest| -> CreateNamespaceResponse,
                Subject::namespace(&request.namespace_descriptor.name),
                { node.create_namespace(request.namespace_descriptor).await }),
            "ModifyNamespace" => procedure!(self, call, "procedure.ModifyNamespace",
                |request: ModifyNamespaceRequest| -> ModifyNamespaceResponse,
                Subject::namespace(&request.namespace_descriptor.name),
                { node.modify_namespace(request.namespace_descriptor).await }),
            "DeleteNamespace" => procedure!(self, call, "procedure.DeleteNamespace",
                |request: DeleteNamespaceRequest| -> DeleteNamespaceResponse,
                Subject::namespace(&request.namespace_name),
                { node.delete_namespace(&request.namespace_name).await }),
            _ => return Ok(None),
        }))
    }

    /// `edit` is given the schema as it is while the table is locked, so that two changes never undo each other.
    async fn modify(
        &self,
        call: &Call,
        name: &TableName,
        edit: impl FnOnce(&mut pb::TableSchema) -> Result<()>,
    ) -> Result<()> {
        let sanity = self.options.load().sanity;
        let change = |old: &TableDescriptor| {
            let new = edited(old, edit)?;
            check_table(&new, sanity)?;
            check_change(Some(old), &new).map(|()| new)
        };
        self.node.modify_table(name, change, |new| self.access.owner_grants(&call.peer, name, new.schema())).await
    }

    /// The catalog tracks every file, whatever the descriptor says, so there is nothing to migrate.
    pub(super) async fn set_tracker(&self, table: &TableName, family: Option<Bytes>, tracker: String) -> Result<()> {
        check_tracker(&tracker)?;
        let edit = |schema: &mut pb::TableSchema| {
            match family {
                None => {
                    schema.attributes.retain(|pair| pair.first != TRACKER);
                    schema.attributes.push(pb::BytesBytesPair { first: TRACKER.into(), second: tracker.into() });
                }
                Some(family) => {
                    let missing =
                        || Error::NoSuchFamily { family: Escaped(&family).to_string(), region: table.to_string() };
                    let family = schema.column_families.iter_mut().find(|it| it.name == family).ok_or_else(missing)?;
                    family.attributes.retain(|pair| pair.first != TRACKER);
                    family.configuration.retain(|pair| pair.name != TRACKER);
                    family.configuration.push(pb::NameStringPair { name: TRACKER.into(), value: tracker });
                }
            }
            Ok(())
        };
        self.node.modify_table(table, |old: &TableDescriptor| edited(old, edit), |_| Vec::new()).await
    }
}

fn edited(old: &TableDescriptor, edit: impl FnOnce(&mut pb::TableSchema) -> Result<()>) -> Result<TableDescriptor> {
    let mut schema = old.schema().clone();
    edit(&mut schema)?;
    TableDescriptor::parse(with_family_defaults(schema))
}

fn add_family(schema: &mut pb::TableSchema, family: pb::ColumnFamilySchema) -> Result<()> {
    if position_of(schema, &family.name).is_ok() {
        return Err(family_error(&family.name, "exists already"));
    }
    schema.column_families.push(family);
    Ok(())
}

fn replace_family(schema: &mut pb::TableSchema, family: pb::ColumnFamilySchema) -> Result<()> {
    let position = position_of(schema, &family.name)?;
    schema.column_families[position] = family;
    Ok(())
}

fn delete_family(schema: &mut pb::TableSchema, name: &[u8]) -> Result<()> {
    schema.column_families.remove(position_of(schema, name)?);
    if schema.column_families.is_empty() {
        Err(family_error(name, "is the table's last, and must stay"))
    } else {
        Ok(())
    }
}

fn position_of(schema: &pb::TableSchema, name: &[u8]) -> Result<usize> {
    let position = schema.column_families.iter().position(|family| family.name == name);
    position.ok_or_else(|| family_error(name, "does not exist"))
}

fn family_error(name: &[u8], what: &str) -> Error {
    Error::InvalidFamilyOperation(format!("Family '{:.200}' {what}", Escaped(name).to_string()))
}
