//! What `serve` prints once it serves: for a person, or as one line of JSON for the program that has started it.

use std::{io::Write, net::SocketAddr};

use super::settings::Settings;
use crate::node::Node;

pub fn greet(node: &Node, settings: &Settings, [zookeeper, rpc, http]: [SocketAddr; 3]) {
    if !settings.ignored.is_empty() {
        tracing::warn!("these settings mean nothing to Grampus, and are ignored: {:?}", settings.ignored);
    }
    let (version, location, name) = (env!("CARGO_PKG_VERSION"), node.host.storage.location(), &node.member.name);
    let host = if name.host_name.contains(':') { format!("[{}]", name.host_name) } else { name.host_name.clone() };
    let address = format!("{host}:{}", name.port());
    // Behind a mapping of ports, only the advertised one is known to be reachable. It answers ZooKeeper too.
    let is_mapped = name.port() != u32::from(rpc.port());
    let quorum = if is_mapped { address.clone() } else { format!("{host}:{}", zookeeper.port()) };
    let greeting = if settings.prints_json {
        let [zookeeper_port, rpc_port, http_port] = [zookeeper, rpc, http].map(|address| address.port());
        serde_json::json!({
            "version": version, "data": location, "quorum": quorum, "address": address,
            "zookeeper_port": zookeeper_port, "rpc_port": rpc_port, "http_port": http_port,
        })
        .to_string()
    } else {
        let scheme = if settings.policy.http_needs_tls { "https" } else { "http" };
        let memory = bytesize::ByteSize::b(settings.memory.total_bytes as u64);
        format!(
            "Grampus {version} is serving {location} with {memory} of memory\n  ZooKeeper  {zookeeper}\n  RPC        {rpc}\n  \
             HTTP       {scheme}://{http}/\nConnect with hbase.zookeeper.quorum={quorum}, or from HBase 3 with \
             hbase.client.bootstrap.servers={address}"
        )
    };
    // A closed standard output is no reason to stop serving.
    let _ = writeln!(std::io::stdout(), "{greeting}");
}
