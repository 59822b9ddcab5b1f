//! One session's watches, and the notifications that they send:
//!
//! ```text
//! | reply header, with xid and zxid -1 | change: i32 | state: i32 | path |
//! ```

use std::collections::BTreeSet;

use bytes::BufMut;

use super::{
    View,
    jute::{Code, Writer, put_reply},
};

/// For one session, counting each watch as its path and [`OVERHEAD_BYTES`]: about 10,000 watches.
const MAX_WATCH_BYTES: usize = 1 << 20;
/// Where callers must prove who they are, which here they do not. HBase's own tools set a handful.
const MAX_GUARDED_WATCH_BYTES: usize = 8 << 10;
const OVERHEAD_BYTES: usize = 64;
const STATE_CONNECTED: i32 = 3;

/// Numbered as `Watcher.Event.EventType` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Created = 1,
    Deleted = 2,
    Data = 3,
    Children = 4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Fires once, when the node is created or deleted or its data changes.
    Data,
    /// Fires once, when the node is deleted or its children change.
    Children,
    /// Fires at every change to the node.
    Persistent,
    /// Fires whenever the node or a descendant is created or deleted or its data changes.
    Recursive,
}

pub struct Watches {
    /// By [`Kind`].
    paths: [BTreeSet<String>; 4],
    bytes: usize,
    max_bytes: usize,
}

impl Watches {
    pub fn new(is_guarded: bool) -> Self {
        let max_bytes = if is_guarded { MAX_GUARDED_WATCH_BYTES } else { MAX_WATCH_BYTES };
        Self { paths: Default::default(), bytes: 0, max_bytes }
    }

    pub fn add(&mut self, kind: Kind, path: &str) -> Result<(), Code> {
        if !self.contains(kind, path) {
            let bytes = self.bytes + OVERHEAD_BYTES + path.len();
            if bytes > self.max_bytes {
                return Err(Code::BadArguments);
            }
            self.bytes = bytes;
            self.paths[kind as usize].insert(path.into());
        }
        Ok(())
    }

    pub fn contains(&self, kind: Kind, path: &str) -> bool {
        self.paths[kind as usize].contains(path)
    }

    pub fn remove(&mut self, kind: Kind, path: &str) -> bool {
        let removed = self.paths[kind as usize].remove(path);
        if removed {
            self.bytes -= OVERHEAD_BYTES + path.len();
        }
        removed
    }

    /// Notifies the client, once each, of the changes between two views that it watches.
    pub fn fire(&mut self, earlier: &View, view: &View, out: &mut Vec<u8>) {
        if self.bytes == 0 {
            return;
        }
        for (change, path) in view.changes_since(earlier) {
            let data = change != Change::Children && self.remove(Kind::Data, path);
            let children = matches!(change, Change::Children | Change::Deleted) && self.remove(Kind::Children, path);
            let recursive = change != Change::Children && lineage(path).any(|at| self.contains(Kind::Recursive, at));
            if data || children || recursive || self.contains(Kind::Persistent, path) {
                notify(change, path, out);
            }
        }
    }
}

/// A path and its ancestors.
pub fn lineage(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at.max(1)]).chain([path])
}

pub fn notify(change: Change, path: &str, out: &mut Vec<u8>) {
    let mut body = Vec::new();
    body.put_i32(change as i32);
    body.put_i32(STATE_CONNECTED);
    body.put_buffer(path);
    put_reply(out, -1, -1, Ok(&body));
}
