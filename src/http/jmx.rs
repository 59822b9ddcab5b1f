//! `/jmx`, as Hadoop's `JMXJsonServlet` answers it, with the attributes of HBase's main beans that mean something here.

use std::collections::HashMap;

use axum::{
    extract::Query,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{Server, vitals::Vitals};
use crate::{
    catalog::Member,
    metrics::{self, DATA_METHODS, METHODS},
};

const MAX_PATTERN_BYTES: usize = 512;

/// Takes `qry`, a pattern for the beans' names, or `get`, which is a name, `::` and the one attribute wanted.
pub async fn answer(server: Server, Query(query): Query<HashMap<String, String>>) -> Response {
    server.render(move |server| select(beans(server), &query).unwrap_or_else(IntoResponse::into_response)).await
}

fn select(mut beans: Vec<Value>, query: &HashMap<String, String>) -> Result<Response, (StatusCode, &'static str)> {
    let refusal =
        (StatusCode::BAD_REQUEST, "give qry=DOMAIN:PROPERTIES or get=NAME::ATTRIBUTE, in at most 512 bytes\n");
    let (pattern, attribute) = match query.get("get") {
        Some(both) => both.split_once("::").map(|(name, attribute)| (name, Some(attribute))).ok_or(refusal)?,
        None => (query.get("qry").map_or("*:*", String::as_str), None),
    };
    if pattern.len() > MAX_PATTERN_BYTES || !pattern.contains(':') {
        return Err(refusal);
    }
    beans.retain(|bean| bean["name"].as_str().is_some_and(|name| is_named(name, pattern)));
    if let Some(attribute) = attribute {
        for bean in beans.iter_mut().filter_map(Value::as_object_mut) {
            bean.retain(|key, _| ["name", "modelerType", attribute].contains(&&**key));
        }
        if !beans.iter().any(|bean| bean.get(attribute).is_some()) {
            return Err((StatusCode::NOT_FOUND, "no such bean has that attribute\n"));
        }
    }
    Ok(super::json(&json!({ "beans": beans })))
}

fn beans(Server { node, .. }: &Server) -> Vec<Value> {
    let (host, vitals, member) = (&node.host, Vitals::of(node), &node.member);
    let bean = |name: &str, sub: &str, mut bean: Value| {
        bean["name"] = format!("Hadoop:service=HBase,name={name},sub={sub}").into();
        bean["modelerType"] = format!("{name},sub={sub}").into();
        bean["tag.Context"] = name.to_lowercase().into();
        bean["tag.Hostname"] = member.name.host_name.clone().into();
        bean
    };
    let [reads, writes, hits, misses] =
        [&metrics::ROWS_READ, &metrics::ROWS_WRITTEN, &metrics::CACHE_HITS, &metrics::CACHE_MISSES].map(|it| it.get());
    let calls = metrics::CALLS.each_ref().map(|calls| calls.get().count());
    let calls_of = |method: &str| METHODS.iter().position(|it| *it == method).map(|index| calls[index]);
    let (cached, cache_limit) = (host.cache.used_bytes(), host.cache.capacity_bytes());
    let server = json!({
        "tag.serverName": member.server_name(), "tag.clusterId": node.cluster_id(),
        "regionServerStartTime": member.name.start_code(),
        "regionCount": vitals.regions, "storeCount": vitals.stores,
        "storeFileCount": vitals.files, "storeFileSize": vitals.file_bytes, "memStoreSize": host.memstores.get(),
        "totalRequestCount": calls[..DATA_METHODS].iter().sum::<u64>(),
        "totalRowActionRequestCount": reads + writes, "readRequestCount": reads, "writeRequestCount": writes,
        "rpcGetRequestCount": calls_of("Get"), "rpcMutateRequestCount": calls_of("Mutate"),
        "rpcMultiRequestCount": calls_of("Multi"), "rpcScanRequestCount": calls_of("Scan"),
        "compactionQueueLength": vitals.compacting_regions,
        "blockCacheSize": cached, "blockCacheFreeSize": cache_limit.saturating_sub(cached),
        "blockCacheHitCount": hits, "blockCacheMissCount": misses,
        "blockCacheCountHitPercent": 100.0 * hits as f64 / (hits + misses).max(1) as f64,
        "flushedOutputBytes": metrics::FLUSHED_BYTES.get(), "compactedOutputBytes": metrics::COMPACTED_BYTES.get(),
    });
    let exceptions: u64 = metrics::FAILED_CALLS.iter().map(|failed| failed.get()).sum();
    let ipc = json!({ "exceptions": exceptions, "ProcessCallTime_num_ops": calls.iter().sum::<u64>() });
    let live: Vec<_> = node.catalog.state().members.values().map(|member| member.server_name()).collect();
    let mut master = json!({
        "tag.serverName": member.server_name(), "tag.clusterId": node.cluster_id(),
        "tag.isActiveMaster": node.is_master().to_string(), "masterStartTime": member.name.start_code(),
        "tag.liveRegionServers": live.join(";"), "numRegionServers": live.len(),
        "averageLoad": (vitals.servable_regions + node.system_regions().len()) as f64 / live.len().max(1) as f64,
    });
    // Only the master knows them.
    if let Ok(dead) = node.dead_servers() {
        let dead: Vec<_> = dead.into_iter().map(|name| Member { name, ..Default::default() }.server_name()).collect();
        (master["tag.deadRegionServers"], master["numDeadRegionServers"]) = (dead.join(";").into(), dead.len().into());
    }
    let used = host.memstores.get() as u64 + cached;
    let heap = json!({ "init": 0, "used": used, "committed": used, "max": host.memory.total_bytes });
    vec![
        bean("RegionServer", "Server", server),
        bean("RegionServer", "IPC", ipc),
        bean("Master", "Server", master),
        bean("Master", "AssignmentManager", json!({ "ritCount": vitals.waiting_regions })),
        json!({ "name": "java.lang:type=Memory", "HeapMemoryUsage": heap }),
    ]
}

/// By the rules of Java's `ObjectName`: properties in any order, with a last `*` for any others, and `*` in values.
fn is_named(name: &str, pattern: &str) -> bool {
    let (Some((domain, properties)), Some((wanted_domain, wanted))) = (name.split_once(':'), pattern.split_once(':'))
    else {
        return false;
    };
    let (open, wanted): (Vec<_>, Vec<_>) = wanted.split(',').partition(|property| *property == "*");
    fits(domain, wanted_domain)
        && wanted.iter().all(|wanted| properties.split(',').any(|property| fits(property, wanted)))
        && (!open.is_empty() || wanted.len() == properties.split(',').count())
}

fn fits(text: &str, pattern: &str) -> bool {
    let pattern = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    regex::Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(text))
}

#[test]
fn beans_are_named_as_in_java() {
    let name = "Hadoop:service=HBase,name=Master,sub=Server";
    for pattern in [name, "*:*", "Hadoop:*", "Hadoop:sub=Server,name=M*,service=HBase", "Had?op:name=Master,*"] {
        assert!(is_named(name, pattern), "{pattern}");
    }
    for pattern in ["", "java.lang:*", "Hadoop:name=Master", "Hadoop:name=RegionServer,*", "Hadoop:name=(,*"] {
        assert!(!is_named(name, pattern), "{pattern}");
    }
}
