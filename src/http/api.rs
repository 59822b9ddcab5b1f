//! The JSON that the UI draws, and the process list that the shell asks for. Keys and values are escaped as the shell
//! prints them.

use std::collections::HashMap;

use axum::{
    Router,
    extract::{Path, Query},
    http::{HeaderMap, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use bytes::Bytes;
use hbase_protos as pb;
use serde_json::{Value, json};

use super::{Server, Started, json};
use crate::{
    catalog::{Member, Snapshot, Standing, State, StoredRegion, Table},
    cell::Escaped,
    master::LOAD_METHOD,
    schema::TableName,
    tasks::{Task, TaskKind},
};

const MAX_SHOWN_BYTES: usize = 200;
/// A table with more is drawn in runs of neighbours.
const MAX_REGIONS_SHOWN: usize = 2048;

pub fn routes() -> Router<Started> {
    let page = |render: fn(&Server) -> Value| get(async move |server: Server| json(&server.render(render).await));
    Router::new()
        .route("/api/server", page(server))
        .route("/api/tables", page(tables))
        .route("/api/activity", page(activity))
        .route("/api/snapshots", page(snapshots))
        .route("/api/nodes", get(async |server: Server| json(&nodes(&server).await)))
        .route("/api/regions", get(async |server: Server| regions(server, None).await))
        .route("/api/regions/{table}", get(async |server: Server, Path(table)| regions(server, Some(table)).await))
        .route("/rs-status", get(process_list))
}

fn server(Server { node, history, .. }: &Server) -> Value {
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "location": node.host.storage.location(),
        "isBucket": node.host.files.are_remote(),
        "address": node.member.address(),
        "uptime": node.env().uptime().as_secs_f64(),
        "memory": node.host.memory.total_bytes,
        "trouble": node.check_lease().and(node.host.check_space()).err().map(|error| error.to_string()),
        "history": history.to_json(),
    })
}

fn tables(Server { node, .. }: &Server) -> Value {
    let describe = |(name, table): (&TableName, &Table)| {
        let (schema, stored) = (table.descriptor.schema(), || table.regions.values().map(|region| &region.flushed));
        let family = |family: &pb::ColumnFamilySchema| {
            let settings = settings(&family.attributes, &family.configuration);
            json!({ "name": shown(&family.name), "settings": settings })
        };
        json!({
            "name": name.as_str(),
            "isEnabled": table.is_enabled,
            "regions": table.regions.len(),
            "files": stored().map(|flushed| flushed.files.len()).sum::<usize>(),
            "bytes": stored().map(|flushed| flushed.share_bytes()).sum::<u64>(),
            "settings": settings(&schema.attributes, &schema.configuration),
            "families": schema.column_families.iter().map(family).collect::<Value>(),
        })
    };
    node.catalog.state().tables.iter().map(describe).collect()
}

fn settings(attributes: &[pb::BytesBytesPair], configuration: &[pb::NameStringPair]) -> Value {
    let attributes = attributes.iter().map(|pair| (&pair.first[..], &pair.second[..]));
    let pairs = attributes.chain(configuration.iter().map(|pair| (pair.name.as_bytes(), pair.value.as_bytes())));
    pairs.map(|(name, value)| json!([shown(name), shown(value)])).collect()
}

fn activity(Server { node, slow_log, .. }: &Server) -> Value {
    let task = |task: Task| {
        let (state, status) = task.status();
        json!({
            "what": task.description, "state": state, "status": status,
            "start": task.started_at, "end": task.ended_at(),
        })
    };
    let call = |call: pb::SlowLogPayload| {
        json!({
            "start": call.start_time, "method": call.method_name, "millis": call.processing_time,
            "bytes": call.response_size, "client": call.client_address, "user": call.user_name, "what": call.param,
        })
    };
    json!({
        "now": node.env().now(),
        "tasks": node.host.tasks.list().into_iter().map(task).collect::<Value>(),
        "slowCalls": slow_log.latest().into_iter().map(call).collect::<Value>(),
    })
}

fn snapshots(Server { node, .. }: &Server) -> Value {
    let describe = |Snapshot { info, table }: &Snapshot| {
        json!({
            "name": info.name, "table": info.table, "created": info.created_at, "ttl": info.ttl_seconds,
            "regions": table.regions.len(),
            "bytes": table.regions.iter().map(|region| region.flushed.share_bytes()).sum::<u64>(),
        })
    };
    node.catalog.state().snapshots.values().map(describe).collect()
}

/// Of every node, in the order of their boots. One that does not answer has none.
async fn loads(server: &Server) -> Vec<(Member, Option<pb::ServerLoad>)> {
    let own = (server.node.member.clone(), Some(server.clone().render(|server| server.master.server_load()).await));
    let others = server.node.relay(LOAD_METHOD, Bytes::new()).await.into_iter();
    let mut loads: Vec<_> = others.map(|(member, load)| (member, load.ok())).chain([own]).collect();
    loads.sort_by_key(|(member, _)| member.boot);
    loads
}

async fn nodes(server: &Server) -> Value {
    let (loads, node) = (loads(server).await, &server.node);
    let (dead, state) = (node.dead_servers().unwrap_or_default(), node.catalog.state());
    let describe = |(member, load): (Member, Option<pb::ServerLoad>)| {
        let standing = state.members.get(&member.boot).map_or(Standing::Leaving, Member::standing);
        json!({
            "address": member.address(), "host": member.name.host_name, "httpPort": member.info_port,
            "started": member.name.start_code(),
            "isMaster": member.boot == state.cluster.master, "isThis": member.boot == node.boot(),
            "state": if load.is_some() { format!("{standing:?}") } else { "Silent".into() },
            "regions": state.regions_on(member.boot).count(),
            "rate": load.as_ref().map(|load| load.number_of_requests()),
            "usedMb": load.as_ref().map(|load| load.used_heap_mb()),
            "maxMb": load.as_ref().map(|load| load.max_heap_mb()),
        })
    };
    let dead = dead.into_iter().map(|name| Member { name, ..Member::default() });
    let dead = dead.map(|it| json!({ "address": it.address(), "started": it.name.start_code(), "state": "Dead" }));
    loads.into_iter().map(describe).chain(dead).collect()
}

async fn regions(server: Server, only: Option<String>) -> Response {
    let loads = loads(&server).await;
    let render = move |Server { node, .. }: &Server| {
        let listed = loads.iter().flat_map(|(_, load)| load).flat_map(|load| &load.region_loads);
        let by_name: HashMap<_, _> = listed.map(|load| (&load.region_specifier.value, load)).collect();
        let state = node.catalog.state();
        let describe = |(name, table): (&TableName, &Table)| {
            let regions = table.regions_in_order();
            let runs = regions.chunks(regions.len().div_ceil(MAX_REGIONS_SHOWN).max(1));
            let runs: Value = runs.map(|run| describe_run(run, table.is_enabled, &state, &by_name)).collect();
            json!({ "name": name.as_str(), "runs": runs })
        };
        let wanted = state.tables.iter().filter(|(name, _)| only.as_ref().is_none_or(|only| name.as_str() == only));
        json(&json!({ "at": node.env().uptime().as_secs_f64(), "tables": wanted.map(describe).collect::<Value>() }))
    };
    server.render(render).await
}

fn describe_run(
    run: &[&StoredRegion],
    is_enabled: bool,
    state: &State,
    loads: &HashMap<&Bytes, &pb::RegionLoad>,
) -> Value {
    let (first, last) = (run[0], run[run.len() - 1]);
    let total = |part: fn(&pb::RegionLoad) -> u64| {
        run.iter().filter_map(|region| loads.get(region.info.name())).map(|load| part(load)).sum::<u64>()
    };
    // Counts that were left out once would look like a burst when they came back.
    let is_known = run.iter().all(|region| loads.contains_key(region.info.name()));
    let node = match state.owner_of(first) {
        _ if !is_enabled || first.is_unassigned => "closed".into(),
        owner => owner.map_or("waiting".into(), Member::address),
    };
    json!({
        "id": shown(first.info.encoded_name()), "count": run.len(), "node": node,
        "start": shown(&first.info.start_key), "end": shown(&last.info.end_key),
        "files": run.iter().map(|region| region.flushed.files.len()).sum::<usize>(),
        "bytes": run.iter().map(|region| region.flushed.share_bytes()).sum::<u64>(),
        // A few bytes are reported as 1 MB, which over thousands of regions would add up to gigabytes.
        "memstoreMb": total(|load| load.mem_store_size_mb.filter(|mb| *mb > 1).unwrap_or(0).into()),
        "read": is_known.then(|| total(pb::RegionLoad::read_requests_count)),
        "written": is_known.then(|| total(pb::RegionLoad::write_requests_count)),
    })
}

async fn process_list(server: Server, headers: HeaderMap, Query(query): Query<HashMap<String, String>>) -> Response {
    // Java asks for HTML too, but the shell's `processlist` names a format.
    if query.is_empty() && headers.get(header::ACCEPT).is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html")) {
        return Redirect::temporary("/").into_response();
    }
    let is_wanted = |task: &Task| match query.get("filter").map_or("general", String::as_str) {
        "general" => task.kind == TaskKind::General,
        "handler" | "rpc" => task.kind != TaskKind::General,
        "operation" => task.kind == TaskKind::Operation,
        _ => true,
    };
    let describe = |task: Task| {
        let ((state, status), ended_at) = (task.status(), task.ended_at().unwrap_or(-1));
        json!({
            "description": task.description,
            "state": state,
            "status": status,
            "starttimems": task.started_at,
            "statetimems": ended_at,
            "statustimems": ended_at,
        })
    };
    json(&server.node.host.tasks.list().into_iter().filter(is_wanted).map(describe).collect())
}

fn shown(bytes: &[u8]) -> String {
    let more = if bytes.len() > MAX_SHOWN_BYTES { "…" } else { "" };
    format!("{}{more}", Escaped(&bytes[..bytes.len().min(MAX_SHOWN_BYTES)]))
}
