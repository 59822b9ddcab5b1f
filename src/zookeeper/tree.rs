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
    /// The master, which also serves `hbase:meta`, with its HTTP port.
    pub master: Option<(pb::ServerName, u32)>,
    /// All, each with whether it is decommissioned.
    pub servers: Vec<(pb::ServerName, bool)>,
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
        let Cluster { parent, cluster_id, master, servers, tables } = cluster;
        let master_data = |master: &pb::ServerName, info_port| {
            znode_data(&pb::Master { master: master.clone(), rpc_version: Some(0), info_port })
        };
        let mut tree = Self::default();
        let mut add = |path: &str, data| tree.insert(&format!("{parent}/{path}"), data);
        add("hbaseid", znode_data(&pb::ClusterId { cluster_id: cluster_id.clone() }));
        if let Some((server, info_port)) = master {
            let (server, state) = (server.clone(), Some(pb::region_state::State::Open.into()));
            add("master", master_data(&server, Some(*info_port)));
            add("meta-region-server", znode_data(&pb::MetaRegionServer { server, rpc_version: Some(0), state }));
        }
        add("rs", Vec::new());
        add("backup-masters", Vec::new());
        for (server, is_decommissioned) in servers {
            let name = format!("{},{},{}", server.host_name, server.port(), server.start_code());
            add(&format!("rs/{name}"), Vec::new());
            if master.as_ref().is_none_or(|(master, _)| master != server) {
                add(&format!("backup-masters/{name}"), master_data(server, None));
            }
            if *is_decommissioned {
                add(&format!("draining/{name}"), Vec::new());
            }
        }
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
