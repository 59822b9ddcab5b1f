//! The master's calls that only read the catalog. A list holds what the caller may see.

use std::sync::Arc;

use hbase_protos as pb;

use crate::{
    access::{Caller, MANAGE, Need},
    catalog::Actions,
    error::Result,
    filter::JavaRegex,
    node::Node,
    rpc::{Call, Reply},
    schema::{DEFAULT_NAMESPACE, TableDescriptor, TableName},
};

type Tables = Vec<Arc<TableDescriptor>>;

pub fn answer(node: &Node, call: &Call, caller: &Caller) -> Result<Reply> {
    let to_describe = |table: &TableDescriptor| Need::table(table.name.clone(), MANAGE);
    let schemas = |tables: Tables| {
        tables.iter().filter(|table| caller.has(&to_describe(table))).map(|table| table.schema().clone()).collect()
    };
    let names = |tables: Tables| {
        let seen = tables.iter().filter(|table| caller.has(&Need::Within(table.name.clone(), Actions::ALL)));
        seen.map(|table| table.name.to_proto()).collect()
    };
    Ok(match &*call.method {
        "GetTableDescriptors" => {
            let request: pb::GetTableDescriptorsRequest = call.decode()?;
            let is_by_name = request.regex.is_none() && !request.table_names.is_empty();
            let tables = select(node, request)?;
            tables.iter().filter(|_| is_by_name).try_for_each(|it| caller.require(&call.method, &to_describe(it)))?;
            Reply::new(&pb::GetTableDescriptorsResponse { table_schema: schemas(tables) })
        }
        "GetTableNames" => {
            let request: pb::GetTableNamesRequest = call.decode()?;
            let tables = in_namespace(node, request.namespace(), request.include_sys_tables())?;
            Reply::new(&pb::GetTableNamesResponse { table_names: names(matching(tables, request.regex)?) })
        }
        "ListTableDescriptorsByState" => {
            let tables = in_state(node, call.decode::<pb::ListTableDescriptorsByStateRequest>()?.is_enabled)?;
            Reply::new(&pb::ListTableDescriptorsByStateResponse { table_schema: schemas(tables) })
        }
        "ListTableNamesByState" => {
            let tables = in_state(node, call.decode::<pb::ListTableNamesByStateRequest>()?.is_enabled)?;
            Reply::new(&pb::ListTableNamesByStateResponse { table_names: names(tables) })
        }
        "ListTableDescriptorsByNamespace" => {
            let tables =
                in_namespace(node, &call.decode::<pb::ListTableDescriptorsByNamespaceRequest>()?.namespace_name, true)?;
            Reply::new(&pb::ListTableDescriptorsByNamespaceResponse { table_schema: schemas(tables) })
        }
        "ListTableNamesByNamespace" => {
            let tables =
                in_namespace(node, &call.decode::<pb::ListTableNamesByNamespaceRequest>()?.namespace_name, true)?;
            Reply::new(&pb::ListTableNamesByNamespaceResponse { table_name: names(tables) })
        }
        "GetTableState" => {
            use pb::table_state::State;
            let name = TableName::from_proto(&call.decode::<pb::GetTableStateRequest>()?.table_name)?;
            let state = if node.is_enabled(&name)? { State::Enabled } else { State::Disabled }.into();
            Reply::new(&pb::GetTableStateResponse { table_state: pb::TableState { state } })
        }
        "GetSchemaAlterStatus" => {
            let name = TableName::from_proto(&call.decode::<pb::GetSchemaAlterStatusRequest>()?.table_name)?;
            let total_regions =
                Some(node.catalog.state().tables.get(&name).map_or(0, |table| table.regions.len() as u32));
            Reply::new(&pb::GetSchemaAlterStatusResponse { yet_to_update_regions: Some(0), total_regions })
        }
        "GetNamespaceDescriptor" => {
            let namespace_descriptor =
                node.namespace(&call.decode::<pb::GetNamespaceDescriptorRequest>()?.namespace_name)?;
            Reply::new(&pb::GetNamespaceDescriptorResponse { namespace_descriptor })
        }
        "ListNamespaceDescriptors" => {
            let state = node.catalog.state();
            let seen = state.namespaces.iter().filter(|(name, _)| caller.has(&Need::namespace(name, Actions::ADMIN)));
            let namespace_descriptor = seen.map(|(_, namespace)| namespace.clone()).collect();
            Reply::new(&pb::ListNamespaceDescriptorsResponse { namespace_descriptor })
        }
        "ListNamespaces" => Reply::new(&pb::ListNamespacesResponse {
            namespace_name: node.catalog.state().namespaces.keys().cloned().collect(),
        }),
        _ => return Err(call.unimplemented()),
    })
}

pub fn select(node: &Node, request: pb::GetTableDescriptorsRequest) -> Result<Tables> {
    let tables = match &request.table_names[..] {
        [] => in_namespace(node, request.namespace(), request.include_sys_tables())?,
        names => named(node, names)?,
    };
    matching(tables, request.regex)
}

/// `""` is every namespace.
fn in_namespace(node: &Node, namespace: &str, includes_system: bool) -> Result<Tables> {
    if !namespace.is_empty() {
        node.namespace(namespace)?;
    }
    let mut tables: Tables = node.catalog.state().tables.values().map(|table| table.descriptor.clone()).collect();
    tables.extend(node.system_regions().iter().map(|region| region.table.clone()));
    // HBase sorts them as if `default:` were written out.
    tables.sort_by_cached_key(|table| format!("{}:{}", table.name.namespace(), table.name.qualifier()));
    tables.retain(|table| namespace.is_empty() || table.name.namespace() == namespace);
    tables.retain(|table| includes_system || !table.name.is_system());
    Ok(tables)
}

fn in_state(node: &Node, is_enabled: bool) -> Result<Tables> {
    let mut tables = in_namespace(node, "", false)?;
    tables.retain(|table| node.is_enabled(&table.name) == Ok(is_enabled));
    Ok(tables)
}

/// Those that do not exist are left out.
fn named(node: &Node, names: &[pb::TableName]) -> Result<Tables> {
    let (state, mut tables) = (node.catalog.state(), Tables::new());
    for name in names {
        let name = TableName::from_proto(name)?;
        let stored = state.tables.get(&name).map(|table| &table.descriptor);
        tables.extend(stored.or(node.system_region_of(&name).map(|region| &region.table)).cloned());
    }
    Ok(tables)
}

/// The regex must match a whole name, with or without the default namespace.
fn matching(tables: Tables, regex: Option<String>) -> Result<Tables> {
    let Some(regex) = regex else { return Ok(tables) };
    let (regex, mut matched) = (JavaRegex::new(&regex, 0)?, Tables::new());
    for table in tables {
        let (name, is_default) = (table.name.as_str(), table.name.namespace() == DEFAULT_NAMESPACE);
        if regex.matches_whole(name)? || (is_default && regex.matches_whole(&format!("{DEFAULT_NAMESPACE}:{name}"))?) {
            matched.push(table);
        }
    }
    Ok(matched)
}
