//! The znodes that HBase's clients read. Their data is laid out by HBase's `ZKMetadata`:
//!
//! ```text
//! | 0xFF | len: i32 | the writer's name | "PBUF" | message |
//! ```

use std::collections::BTreeMap;

use hbase_protos as pb;
use prost::Message;

use super::jute::Writer;

/// Readers skip it, but gohbase insists that there be one.
const WRITER: &str = "grampus";

/// All that the znodes say.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// `zookeeper.znode.parent`, usually `/hbase`.
    pub parent: String,
    pub cluster_id: String,
    /// The master, which also serves `hbase:meta`.
    pub server: pb::ServerName,
    pub info_port: u16,
    /// Each table's name, and whether it is enabled. Only 1.x clients look here.
    pub tables: Vec<(String, bool)>,
}

#[derive(Debug, Default)]
pub struct Tree {
    /// By path. The ancestors of every node are here too.
    pub(super) nodes: BTreeMap<String, Node>,
}

#[derive(Debug, Default)]
pub(super) struct Node {
    pub data: Vec<u8>,
    /// Sorted names.
    pub children: Vec<String>,
}

impl Tree {
    pub fn new(cluster: &Cluster) -> Self {
        let Cluster { parent, cluster_id, server, info_port, tables } = cluster;
        let master = pb::Master { master: server.clone(), rpc_version: Some(0), info_port: Some((*info_port).into()) };
        let open = pb::region_state::State::Open.into();
        let meta = pb::MetaRegionServer { server: server.clone(), rpc_version: Some(0), state: Some(open) };

        let mut tree = Self::default();
        let mut add = |path: &str, data| tree.insert(&format!("{parent}/{path}"), data);
        add("hbaseid", znode_data(&pb::ClusterId { cluster_id: cluster_id.clone() }));
        add("master", znode_data(&master));
        add("meta-region-server", znode_data(&meta));
        add(&format!("rs/{},{},{}", server.host_name, server.port(), server.start_code()), Vec::new());
        add("backup-masters", Vec::new());
        add("table", Vec::new());
        for (table, enabled) in tables {
            use pb::deprecated_table_state::State;
            let state = if *enabled { State::Enabled } else { State::Disabled }.into();
            add(&format!("table/{table}"), znode_data(&pb::DeprecatedTableState { state }));
        }
        tree.nodes.values_mut().for_each(|node| node.children.sort());
        tree
    }

    /// Creates the ancestors that are missing, and ignores stray slashes.
    fn insert(&mut self, path: &str, data: Vec<u8>) {
        let mut at = String::from("/");
        for name in path.split('/').filter(|name| !name.is_empty()) {
            let child = format!("{}/{name}", at.trim_end_matches('/'));
            if !self.nodes.contains_key(&child) {
                self.nodes.entry(at).or_default().children.push(name.into());
            }
            at = child;
        }
        self.nodes.entry(at).or_default().data = data;
    }
}

fn znode_data(message: &impl Message) -> Vec<u8> {
    let mut data = vec![0xFF];
    data.put_buffer(WRITER);
    data.extend_from_slice(b"PBUF");
    message.encode_raw(&mut data);
    data
}
