//! Gives a series of trees the transaction ids and versions by which clients tell what has changed.

use std::{collections::BTreeMap, sync::Arc};

use bytes::BufMut;

use super::{
    Tree,
    jute::Code,
    tree::Node,
    watches::Change::{self, Children, Created, Data, Deleted},
};

pub struct History {
    latest: Arc<View>,
}

/// One tree, with the past of each of its nodes.
#[derive(Default)]
pub struct View {
    tree: Arc<Tree>,
    pub(super) zxid: i64,
    stamps: BTreeMap<String, Stamps>,
}

#[derive(Clone, Copy)]
pub(super) struct Stamps {
    pub created: Stamp,
    pub data: Stamp,
    pub children: Stamp,
}

/// The last change to one aspect of a node.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub zxid: i64,
    time_ms: i64,
    version: i32,
}

impl History {
    /// Ids start from the clock, so that they go on rising across a restart.
    pub fn new(now_ms: i64) -> Self {
        Self { latest: Arc::new(View { zxid: now_ms << 20, ..View::default() }) }
    }

    /// Records `tree` as the latest, unless it already is.
    pub fn view(&mut self, tree: &Arc<Tree>, now_ms: i64) -> Arc<View> {
        if !Arc::ptr_eq(tree, &self.latest.tree) {
            self.latest = Arc::new(self.latest.followed_by(tree, now_ms));
        }
        Arc::clone(&self.latest)
    }
}

impl View {
    pub(super) fn node(&self, path: &str) -> Result<(&Node, &Stamps), Code> {
        self.tree.nodes.get(path).zip(self.stamps.get(path)).ok_or(Code::NoNode)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.stamps.keys().map(String::as_str)
    }

    /// What has happened since an earlier view.
    pub(super) fn changes_since<'a>(&'a self, earlier: &'a Self) -> Vec<(Change, &'a str)> {
        let mut changes = Vec::new();
        for path in earlier.paths() {
            if self.stamps.get(path).is_none_or(|stamps| stamps.created.zxid > earlier.zxid) {
                changes.push((Deleted, path));
            }
        }
        for (path, stamps) in &self.stamps {
            let aspects = [(Created, stamps.created), (Data, stamps.data), (Children, stamps.children)];
            let is_new = stamps.created.zxid > earlier.zxid;
            for (change, stamp) in aspects {
                if stamp.zxid > earlier.zxid && (change == Created || !is_new) {
                    changes.push((change, path.as_str()));
                }
            }
        }
        changes
    }

    /// Appends a node's `Stat`.
    pub(super) fn put_stat(&self, path: &str, out: &mut Vec<u8>) -> Result<(), Code> {
        let (node, Stamps { created, data, children }) = self.node(path)?;
        [created.zxid, data.zxid, created.time_ms, data.time_ms].into_iter().for_each(|field| out.put_i64(field));
        out.put_i32(data.version);
        out.put_i32(children.version);
        out.put_i32(0); // The ACL's version.
        out.put_i64(0); // The owner of an ephemeral node.
        out.put_i32(node.data.len() as i32);
        out.put_i32(node.children.len() as i32);
        out.put_i64(children.zxid);
        Ok(())
    }

    fn followed_by(&self, tree: &Arc<Tree>, time_ms: i64) -> Self {
        let zxid = self.zxid + 1;
        let first = Stamp { zxid, time_ms, version: 0 };
        let next =
            |last: Stamp, same| if same { last } else { Stamp { version: last.version.wrapping_add(1), ..first } };
        let stamps = tree.nodes.iter().map(|(path, node)| {
            let stamps = match self.node(path) {
                Ok((old, stamps)) => Stamps {
                    created: stamps.created,
                    data: next(stamps.data, old.data == node.data),
                    children: next(stamps.children, old.children == node.children),
                },
                Err(_) => Stamps { created: first, data: first, children: first },
            };
            (path.clone(), stamps)
        });
        Self { tree: Arc::clone(tree), zxid, stamps: stamps.collect() }
    }
}
